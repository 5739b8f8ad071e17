"""The one record behind every output: `--json`, result.json, the summary and the report.

People read it, so its numbers are millimetres and degrees unless the key says otherwise.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from cellcal.arrays import Array, Pose, Vector, shaped
from cellcal.errors import CellcalError, Verdict

Mount = Literal["eye-in-hand", "eye-to-hand"]

# The camera's key, then the board's.
TRANSFORM_KEYS: dict[Mount, tuple[str, str]] = {
    "eye-in-hand": ("flange_T_camera", "base_T_board"),
    "eye-to-hand": ("base_T_camera", "flange_T_board"),
}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class Finding(Part):
    code: str
    severity: Literal["info", "warning", "error"]
    message: str


def info(code: str, message: str) -> Finding:
    return Finding(code=code, severity="info", message=message)


def warning(code: str, message: str) -> Finding:
    return Finding(code=code, severity="warning", message=message)


def problem(code: str, message: str) -> Finding:
    return Finding(code=code, severity="error", message=message)


class Transform(Part):
    """Sigmas lie along the parent frame's axes."""

    matrix_m: Pose
    sigma_mm: Vector
    sigma_deg: Vector


class Point(Part):
    xyz_mm: Vector
    sigma_mm: Vector


class Intrinsics(Part):
    matrix: Annotated[Array, shaped(3, 3)]
    distortion: Annotated[Array, shaped(5)]
    size: tuple[PositiveInt, PositiveInt]

    @model_validator(mode="after")
    def _has_focal_lengths(self) -> Self:
        if not (self.matrix.diagonal() > 0).all():
            raise ValueError("should have focal lengths above zero")
        return self


class Observability(Part):
    rank: int
    parameters: int
    condition: float
    amplification: (
        float  # one over the least singular value: the loosest direction's sigma, in units
    )


class Parameter(Part):
    """One block of the model. Values and sigmas are in `unit`."""

    name: str
    status: Literal["free", "fixed", "absent"]
    unit: str = ""
    value: list[float] | None = None
    sigma: list[float] | None = None
    source: str | None = None
    # An error of this size, in its worst number, would move the camera or the tip this far.
    error_of: float | None = None
    costs_mm: float | None = None
    # What freeing it would gain. By chance alone the two are about equal.
    chi_square: float | None = None
    freedom: int | None = None
    weak: bool = False
    absorbed_by: list[str] = Field(default_factory=list)
    separated_by: str | None = None


class Check(Part):
    """It has no limit where the user stated nothing to judge it by, and advice only if it fails."""

    name: str
    value: float
    unit: str
    limit: float | None = None
    advice: str | None = None


class SampleResult(Part):
    row: int
    kept: bool
    miss_mm: float
    surprise: float  # against a fit of the others, in sigmas: about 1 by chance
    movement_mm: float  # of the answer, if this sample were left out


class Frames(Part):
    flange_T_camera: Transform | None = None
    base_T_board: Transform | None = None
    base_T_camera: Transform | None = None
    flange_T_board: Transform | None = None
    tcp: Point | None = None

    def transforms(self) -> dict[str, Transform]:
        keys = [key for pair in TRANSFORM_KEYS.values() for key in pair]
        return {key: value for key in keys if (value := getattr(self, key))}


class CorrectedArm(Frames):
    """Fitted link errors, a row for each joint, and the frames that go with them."""

    link_shift_mm: Annotated[Array, shaped(6, 3)]
    link_turn_deg: Annotated[Array, shaped(6, 3)]


class PeerAnswer(Part):
    """The camera's pose by one of OpenCV's methods, and how far it is from ours."""

    method: str
    matrix_m: Annotated[Array, shaped(4, 4)] | None = None
    apart_mm: float | None = None
    apart_deg: float | None = None


class StationResult(Part):
    """The miss is where the camera sends the tip, less where the ball is, along the base's axes."""

    name: str
    verdict: Literal["pass", "fail", "unproven"]
    miss_mm: Vector | None = None
    uncertainty_mm: float | None = None
    uncertainty_terms_mm: dict[str, float] = {}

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


class Result(Frames):
    format: Literal[1] = 1
    verdict: Verdict = "unproven"
    exit_code: int = 0
    findings: list[Finding] = Field(default_factory=list)
    outcome: str | None = None  # in words, from a command that solves nothing
    files: list[str] | None = None
    plan: PlanSummary | None = None
    simulated: bool | None = None
    mount: Mount | None = None
    touch_test: TouchTest | None = None
    intrinsics: Intrinsics | None = None
    board_scale: float | None = None
    pivot_point: Point | None = None
    corrected_arm: CorrectedArm | None = None
    observability: Observability | None = None
    samples: int | None = None
    excluded: list[int] | None = None
    residual: dict[str, float] | None = None
    noise: dict[str, float] | None = None
    opencv: list[PeerAnswer] | None = None
    parameters: list[Parameter] | None = None
    assumptions: list[str] | None = None
    checks: list[Check] | None = None
    per_sample: list[SampleResult] | None = None
    robot_time_s: float | None = None
    run_dir: str | None = None
    truth: Truth | None = None

    def updated(self, *findings: Finding, **fields: object) -> Self:
        """A copy with these findings added and these fields replaced."""
        return self.model_validate(
            {**dict(self), "findings": [*self.findings, *findings], **fields}
        )

    def checked(self, *checks: Check) -> Self:
        failed = [warning(check.name, check.advice) for check in checks if check.advice]
        return self.updated(*failed, checks=[*(self.checks or []), *checks])

    def ended_by(self, error: CellcalError) -> Self:
        finding = problem(error.code, error.message)
        return self.updated(finding, verdict=error.verdict, exit_code=error.exit_code)

    def to_json(self) -> str:
        """Keys that do not apply are left out. A value that was not measured is null."""

        def absent(frames: Frames) -> dict[str, bool]:
            return {key: True for key, value in frames if value is None}

        nested = {"corrected_arm": absent(self.corrected_arm)} if self.corrected_arm else {}
        return self.model_dump_json(indent=2, exclude={**absent(self), **nested})
