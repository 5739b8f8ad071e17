"""What the user states about a cell: cell.toml, and the poses that they taught.

Keys carry their unit, millimetres or degrees. Once read, values are metres and radians.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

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
)
from cellcal.config.wiring import CameraWiring, ProbeWiring
from cellcal.geometry import MM
from cellcal.vision.boards import Board

MAX_SPEED_MM_S = 250
BRAKING = 1.0  # m/s²: what a driver's `stop` must reach at the tool
STATIONS = ("near", "far", "left", "right", "max reach")
MAX_KEEP_OUTS = 100
LEAST_VIEWS, LEAST_ORIENTATIONS = 8, 4


class Box(Section):
    min: Place
    max: Place

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not (self.min < self.max).all():
            raise ValueError("should have its min below its max along X, Y and Z")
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
    mount: Literal["eye-in-hand"]
    size: tuple[Annotated[int, Field(ge=160, le=8000)], Annotated[int, Field(ge=120, le=8000)]] = (
        Field(alias="size_px")
    )
    envelope: Box = Field(alias="envelope_mm")


class BoardSection(Section):
    spec: BoardSpec


class Shank(Section):
    diameter: Annotated[float, Field(ge=0.3, le=100), FROM_MM]
    length: Size


class Tool(Section):
    """A stylus along the flange's Z axis, on a round body that reaches back to the flange."""

    tip: Place = Field(alias="tip_mm")
    tip_diameter: Size = Field(alias="tip_diameter_mm")
    shank: Shank = Field(alias="shank_mm")
    body_diameter: Annotated[float, Field(ge=3, le=1000), FROM_MM] = Field(alias="body_diameter_mm")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.shank.length < self.tip[2] <= 1:
            raise ValueError("should have tip_mm's Z longer than the shank, and at most 1000")
        if self.shank.diameter >= self.tip_diameter:
            raise ValueError("should have a shank that is thinner than the tip")
        return self


class Probe(ProbeWiring):
    mount: Literal["flange"]
    tool: str
    overtravel: Annotated[float, Field(ge=2, le=50), FROM_MM] = Field(alias="overtravel_mm")
    reference_ball: Annotated[float, Field(ge=10, le=100), FROM_MM] = Field(
        alias="reference_ball_mm"
    )
    speed: Annotated[float, Field(ge=0.5, le=10), FROM_MM] = Field(5, alias="speed_mm_s")
    repeatability: Sigma = Field(0.01, alias="repeatability_mm")
    pre_travel: Sigma = Field(0.03, alias="pre_travel_mm")

    @property
    def stoppable_speed(self) -> float:
        """The fastest that still stops within the overtravel, after the longest delay."""
        lag = BRAKING * self.delay
        return float(np.sqrt(lag**2 + 2 * BRAKING * 0.8 * self.overtravel) - lag)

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


class Tile(Section):
    """The tiles' drawing. The spec holds their certified size."""

    spec: BoardSpec
    first_id: int = Field(ge=0)
    scale_sigma: Annotated[
        float, Field(gt=0, le=5), AfterValidator(lambda percent: percent / 100)
    ] = Field(alias="scale_sigma_percent")
    ball: Size = Field(alias="ball_mm")
    ball_height: Size = Field(alias="ball_height_mm")
    ball_sigma: Sigma = Field(alias="ball_sigma_mm")

    @cached_property
    def boards(self) -> dict[str, Board]:
        """Marker ids run on from one station's tile to the next."""
        count = len(self.spec.marker_ids)
        return {
            name: replace(self.spec, first_id=self.first_id + count * index)
            for index, name in enumerate(STATIONS)
        }

    @property
    def ball_in_tile(self) -> Array:
        return np.append(self.spec.centre[:2], -self.ball_height)

    @model_validator(mode="after")
    def _has_ids(self) -> Self:
        with as_value_error():
            _ = self.boards
        return self


class Places(Section):
    """The middle of each tile's face, roughly."""

    near: Place
    far: Place
    left: Place
    right: Place
    max_reach: Place

    def by_station(self) -> dict[str, Array]:
        return {name: getattr(self, name.replace(" ", "_")) for name in STATIONS}


class Test(Section):
    tiles: Literal["mounted"]
    view: Annotated[float, Field(ge=50, le=2000), FROM_MM] = Field(alias="view_mm")
    tilt: Annotated[float, Field(ge=15, le=35), FROM_DEG] = Field(25, alias="tilt_deg")
    roll: Annotated[float, Field(ge=30, le=180), FROM_DEG] = Field(90, alias="roll_deg")
    places: Places = Field(alias="places_mm")
    tile: Tile


class Planning(Section):
    views: int = Field(default=20, ge=LEAST_VIEWS, le=100)
    orientations: int = Field(default=7, ge=LEAST_ORIENTATIONS, le=30)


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
    robot: Robot
    camera: Camera
    board: BoardSection
    tools: dict[str, Tool]
    probe: Probe
    workspace: Workspace
    test: Test
    plan: Planning = Planning()
    solve: Solving = Solving()
    check: Checking = Checking.model_validate({})

    @property
    def stylus(self) -> Tool:
        return self.tools[self.probe.tool]

    @property
    def reference_sizes_mm(self) -> list[float]:
        """What the taught `reference` pose holds for: the tip, its diameter, and the ball's."""
        sizes = np.array([*self.stylus.tip, self.stylus.tip_diameter, self.probe.reference_ball])
        return [round(float(size), 3) for size in sizes / MM]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.probe.tool not in self.tools:
            raise ValueError(f"probe.tool should name one of the tools: {', '.join(self.tools)}")
        board, tile = self.board.spec, self.test.tile
        same_family = board.dictionary.rpartition("_")[0] == tile.spec.dictionary.rpartition("_")[0]
        if same_family and tile.first_id < board.marker_ids.stop:
            raise ValueError(
                f"test.tile.first_id should be {board.marker_ids.stop} or more, past the board's "
                "markers"
            )
        if (self.camera.envelope.max - self.camera.envelope.min).max() > 1:
            raise ValueError("camera.envelope_mm should be at most 1000 along each side")
        return self


TaughtJoints = Annotated[Joints, FROM_DEG]


class Taught(Section):
    format: Literal[1]
    park: TaughtJoints = Field(alias="park_deg")
    view: TaughtJoints = Field(alias="view_deg")
    reference: TaughtJoints = Field(alias="reference_deg")
    reference_sizes: tuple[float, float, float, float, float] | None = Field(
        None, alias="reference_sizes_mm"
    )
