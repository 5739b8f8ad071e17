"""The sections of cell.toml that describe hardware, and the room that it stands in."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cellcal.arrays import Array, shaped
from cellcal.config.fields import (
    FROM_DEG,
    FROM_MM,
    BoardSpec,
    ModelName,
    Place,
    Section,
    Sigma,
    Size,
    require_millimetres,
)
from cellcal.config.wiring import CameraWiring, ProbeWiring
from cellcal.geometry import MM
from cellcal.result import Mount

MAX_SPEED_MM_S = 250
BRAKING = 1.0  # m/s²: what a driver's `stop` must reach at the tool
MAX_KEEP_OUTS = 100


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
