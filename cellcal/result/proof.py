"""What a result says about the touch test, and the plan that led to it."""

from typing import Literal

import numpy as np
from pydantic import Field

from cellcal.arrays import Vector
from cellcal.result.parts import Part


class StationResult(Part):
    """The miss is where the camera sends the tip, less where the ball is, along the base's axes."""

    name: str
    verdict: Literal["pass", "fail", "unproven"]
    miss_mm: Vector | None = None
    uncertainty_mm: float | None = None
    uncertainty_terms_mm: dict[str, float] = Field(default_factory=dict)

    @property
    def distance_mm(self) -> float | None:
        return None if self.miss_mm is None else float(np.linalg.norm(self.miss_mm))


class TouchTest(Part):
    tolerance_mm: float
    tool: str
    points: list[StationResult]


class PlanSummary(Part):
    orientations: int
    views: int
    duration_s: float
    clearance_mm: float
    tcp_sigma_mm: float
    camera_sigma_mm: float
    miss_sigma_mm: float
    test_uncertainty_mm: float | None


class Truth(Part):
    """What only the simulator knows."""

    tcp_error_mm: float
    camera_error_mm: float
    camera_error_deg: float
    worst_miss_mm: float
