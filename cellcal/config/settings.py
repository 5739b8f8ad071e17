"""What the user states about a cell: cell.toml, and the poses that they taught.

Keys carry their unit, millimetres or degrees. Once read, values are metres and radians.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cellcal.arrays import Array, Joints, shaped
from cellcal.config.checking import Checking
from cellcal.config.choices import Choices
from cellcal.config.fields import (
    FROM_DEG,
    FROM_MM,
    BoardSpec,
    ModelName,
    Place,
    Section,
    Sigma,
    Size,
    as_value_error,
    require_millimetres,
)
from cellcal.config.proving import BOARD, Piece, Test
from cellcal.config.wiring import CameraWiring, ProbeWiring
from cellcal.errors import BadInput
from cellcal.geometry import MM
from cellcal.result import Mount

MAX_SPEED_MM_S = 250
BRAKING = 1.0  # m/s²: what a driver's `stop` must reach at the tool
JOG_SPEED = 5 * MM
MAX_KEEP_OUTS = 100
LEAST_VIEWS, LEAST_ORIENTATIONS = 8, 4

# A ball that a stylus probes, the pad of a tool setter, or a mark that a person jogs the tip onto.
Touching = Literal["ball", "pad", "mark"]


class Box(Section):
    min: Place
    max: Place

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not (self.min < self.max).all():
            raise ValueError("should have its min below its max along X, Y and Z")
        require_millimetres(np.array([self.min, self.max]))
        return self


class KeepOut(Box):
    min: Place = Field(alias="min_mm")
    max: Place = Field(alias="max_mm")


class Robot(Section):
    model: ModelName
    host: str | None = None
    speed: Annotated[float, Field(ge=5, le=MAX_SPEED_MM_S), FROM_MM] = Field(alias="speed_mm_s")
    wrist3_range: Annotated[Array, shaped(2), FROM_DEG] = Field(
        np.array([-90, 90]), alias="wrist3_range_deg"
    )
    stated_repeatability: Sigma | None = Field(None, alias="repeatability_mm")
    link_error: Sigma = Field(0.1, alias="link_error_mm")

    @property
    def repeatability(self) -> float:
        return self.stated_repeatability or self.model.repeatability

    @model_validator(mode="after")
    def _range_holds_the_view(self) -> Self:
        if not self.wrist3_range[0] < 0 < self.wrist3_range[1]:
            raise ValueError("should have wrist3_range_deg run from below 0 to above 0")
        return self


class Camera(CameraWiring):
    mount: Mount
    size: tuple[Annotated[int, Field(ge=160, le=8000)], Annotated[int, Field(ge=120, le=8000)]] = (
        Field(alias="size_px")
    )
    envelope: Box = Field(alias="envelope_mm")  # in the flange's frame or, if fixed, in the base

    @property
    def is_fixed(self) -> bool:
        return self.mount == "eye-to-hand"


class BoardSection(Section):
    spec: BoardSpec
    envelope: Box | None = Field(None, alias="envelope_mm")
    removable: bool = False


class Shank(Section):
    diameter: Annotated[float, Field(ge=0.3, le=100), FROM_MM]
    length: Size


class Tool(Section):
    """A shank along the flange's Z axis, on a round body that reaches back to the flange.

    A shank that is thicker than the tip is a cone, which narrows to the tip over its length.
    """

    tip: Place = Field(alias="tip_mm")
    tip_diameter: Size = Field(alias="tip_diameter_mm")
    shank: Shank = Field(alias="shank_mm")
    body_diameter: Annotated[float, Field(ge=3, le=1000), FROM_MM] = Field(alias="body_diameter_mm")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.shank.length < self.tip[2] <= 1:
            raise ValueError("should have tip_mm's Z longer than the shank, and at most 1000")
        if self.shank.diameter - self.tip_diameter > self.shank.length / 2:
            raise ValueError("should have a shank that is twice as long as it is thick, or more")
        return self

    @property
    def is_pointed(self) -> bool:
        return self.shank.diameter >= self.tip_diameter


class Probe(ProbeWiring):
    mount: Literal["flange", "fixed"]
    tool: str
    overtravel: Annotated[float, Field(ge=2, le=50), FROM_MM] = Field(alias="overtravel_mm")
    reference_ball: Annotated[float, Field(ge=10, le=100), FROM_MM] | None = Field(
        None, alias="reference_ball_mm"
    )
    pad: Annotated[float, Field(ge=20, le=200), FROM_MM] | None = Field(None, alias="pad_mm")
    speed: Annotated[float, Field(ge=0.5, le=10), FROM_MM] = Field(5, alias="speed_mm_s")
    repeatability: Sigma = Field(0.01, alias="repeatability_mm")
    pre_travel: Sigma = Field(0.03, alias="pre_travel_mm")

    @property
    def stoppable_speed(self) -> float:
        """The fastest that still stops within the overtravel, after the longest delay."""
        lag = BRAKING * self.delay
        return float(np.sqrt(lag**2 + 2 * BRAKING * 0.8 * self.overtravel) - lag)

    @model_validator(mode="after")
    def _has_its_target(self) -> Self:
        on_flange = self.mount == "flange"
        if (self.reference_ball is not None, self.pad is None) != (on_flange, on_flange):
            raise ValueError(
                'should have reference_ball_mm with mount = "flange", or pad_mm with "fixed"'
            )
        return self

    @model_validator(mode="after")
    def _can_stop(self) -> Self:
        if self.speed > self.stoppable_speed:
            raise ValueError(
                f"should have speed_mm_s at most {self.stoppable_speed / MM:.1f}, "
                "to stop within overtravel_mm after delay_ms"
            )
        return self


class Workspace(Section):
    table_z: Annotated[float, Field(ge=-5000, le=5000), FROM_MM] = Field(alias="table_z_mm")
    clearance: Annotated[float, Field(ge=5, le=100), FROM_MM] = Field(10, alias="clearance_mm")
    keep_out: list[KeepOut] = Field([], max_length=MAX_KEEP_OUTS)


class Planning(Section):
    views: int = Field(default=20, ge=LEAST_VIEWS, le=100)
    orientations: int = Field(default=7, ge=LEAST_ORIENTATIONS, le=30)
    arm_poses: int = Field(default=0, ge=0, le=200)
    view_tilt: Annotated[float, Field(ge=0, le=45), FROM_DEG] = Field(45, alias="view_tilt_deg")


class Solving(Section):
    free: list[str] = Field(default_factory=list)
    fix: list[str] = Field(default_factory=list)
    known: list[str] = Field(default_factory=list)

    @cached_property
    def choices(self) -> Choices:
        return Choices.parse(self.free, self.fix, self.known, "cell.toml")

    @model_validator(mode="after")
    def _parses(self) -> Self:
        with as_value_error():
            named = self.choices.blocks
        if "point" in named or any(
            block == "pinhole" and value is None for block, value, _ in self.choices.fixed
        ):
            raise ValueError("should not name `point`, nor fix the pinhole without its values")
        return self


class Config(Section):
    format: Literal[1]
    simulated: bool = False
    tolerance: Annotated[float, Field(ge=0.01, le=20), FROM_MM] = Field(alias="tolerance_mm")
    named_tool: str | None = Field(None, alias="tool")
    robot: Robot
    camera: Camera
    board: BoardSection
    tools: dict[str, Tool] = Field(min_length=1, max_length=50)
    probe: Probe | None = None
    workspace: Workspace
    test: Test
    plan: Planning = Planning.model_validate({})
    solve: Solving = Solving()
    check: Checking = Checking.model_validate({})

    @property
    def tool_name(self) -> str:
        return self.named_tool or (self.probe.tool if self.probe else next(iter(self.tools)))

    @property
    def tool(self) -> Tool:
        return self.tools[self.tool_name]

    def using(self, name: str) -> Self:
        """The cell with this tool on the flange. A stylus's probe comes off with it."""
        if name not in self.tools:
            raise BadInput(
                "unknown-tool", f"No tool is called {name!r}. Use one of {', '.join(self.tools)}."
            )
        keeps = self.probe and (self.probe.mount == "fixed" or self.probe.tool == name)
        return self.model_copy(update={"named_tool": name, "probe": self.probe if keeps else None})

    @property
    def touching(self) -> Touching:
        """What the tip is brought to, for its TCP."""
        if self.probe is None:
            return "mark"
        return "ball" if self.probe.mount == "flange" else "pad"

    @property
    def reference_diameter(self) -> float:
        return (self.probe and self.probe.reference_ball) or 0.0

    @property
    def touch_speed(self) -> float:
        return self.probe.speed if self.probe else JOG_SPEED

    @property
    def carried(self) -> Box:
        """Around the camera or the board, whichever is on the flange."""
        return self.board.envelope or self.camera.envelope

    @property
    def reverses(self) -> bool:
        """Only a stylus touches the ball whose place reversal finds."""
        return bool(self.touching == "ball" and self.test.tile and self.test.tile.reversal)

    @property
    def test_needs_operator(self) -> bool:
        by_itself = self.touching == "ball" and self.test.tiles == "mounted"
        return not by_itself or self.reverses or self.board.removable

    def piece(self, station: str) -> Piece:
        if (tile := self.test.tile) is None:
            points = self.board.spec.points
            middle = points[np.linalg.norm(points - self.board.spec.centre, axis=1).argmin()]
            return Piece(BOARD, self.board.spec, 0.0, middle, middle)
        name = f"the {station} tile" if self.test.tiles == "mounted" else "the tile"
        aim = tile.ball_in_tile if self.touching == "ball" else tile.spec.points[0]
        pattern = tile.boards[station] if self.test.tiles == "mounted" else tile.boards["near"]
        return Piece(name, pattern, tile.ball, tile.ball_in_tile, aim)

    @property
    def reference_sizes_mm(self) -> list[float]:
        """What the taught `reference` pose holds for: the tip, its diameter, and the ball's."""
        sizes = np.array([*self.tool.tip, self.tool.tip_diameter, self.reference_diameter])
        return [round(float(size), 3) for size in sizes / MM]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if fault := next(self._faults(), None):
            raise ValueError(fault)
        return self

    def _faults(self) -> Iterator[str]:
        names, fixed, test = ", ".join(self.tools), self.camera.is_fixed, self.test
        if self.probe and self.probe.tool not in self.tools:
            yield f"probe.tool should name one of the tools: {names}"
        if self.probe and self.named_tool:
            yield "Remove the key tool: probe.tool names the usual one, and --tool any other"
        if self.tool_name not in self.tools or (
            self.tools.keys() - {self.tool_name} and not (self.probe or self.named_tool)
        ):
            yield f"The key tool should name the usual one of the tools: {names}"
        if self.touching == "ball" and self.tool.is_pointed:
            yield f"tools.{self.tool_name} should have a shank that is thinner than the tip"
        if self.touching == "ball" and not test.tile:
            yield 'A stylus needs tiles with balls. Set test.tiles to "mounted" or "moved"'
        if (
            self.probe
            and self.probe.input is not None
            and self.probe.input == self.check.cell_clear_input
        ):
            yield "check.cell_clear_input should be another input than probe.input"
        if test.tile and test.tile.reversal and self.touching != "ball":
            yield "test.tile.reversal finds the place of a ball, which only a stylus touches"
        if fixed != (self.board.envelope is not None) or (self.board.removable and not fixed):
            yield (
                'With camera.mount = "eye-to-hand" the board is on the flange, and needs '
                "board.envelope_mm. With the other mount, remove that key and board.removable"
            )
        if fixed and test.tiles == "board" and not self.board.removable:
            yield "To lay the board at the stations, set board.removable = true"
        if fixed and test.depth == "pattern" and not test.certified:
            yield (
                "A fixed camera cannot measure the size of what lies at the stations. Give "
                'test.tile.scale_sigma_percent from a certificate, or set test.depth = "plane"'
            )
        if (self.carried.max - self.carried.min).max() > 1:
            yield f"{'board' if fixed else 'camera'}.envelope_mm should be at most 1000 each way"
        board, tile = self.board.spec, test.tile
        if (
            tile
            and board.dictionary.rpartition("_")[0] == tile.spec.dictionary.rpartition("_")[0]
            and tile.first_id < board.marker_ids.stop
        ):
            yield (
                f"test.tile.first_id should be {board.marker_ids.stop} or more, past the board's "
                "markers"
            )


TaughtJoints = Annotated[Joints, FROM_DEG]


class Reference(Section):
    reference: TaughtJoints = Field(alias="reference_deg")
    reference_sizes: tuple[float, float, float, float, float] | None = Field(
        None, alias="reference_sizes_mm"
    )


class Taught(Reference):
    format: Literal[1]
    park: TaughtJoints = Field(alias="park_deg")
    view: TaughtJoints = Field(alias="view_deg")
    tools: dict[str, Reference] = Field(default_factory=dict)  # other than the usual one

    def using(self, name: str) -> Self:
        if name not in self.tools:
            raise BadInput(
                "not-taught",
                f"`reference` is not taught for {name}. Run `cellcal teach reference --tool` with "
                "that name.",
            )
        return self.model_copy(update=dict(self.tools[name]))
