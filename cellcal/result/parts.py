"""What every kind of result is made of."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from cellcal.arrays import Array, Pose, Vector, shaped

Mount = Literal["eye-in-hand", "eye-to-hand"]

# The camera's key, then the board's.
TRANSFORM_KEYS: dict[Mount, tuple[str, str]] = {
    "eye-in-hand": ("flange_T_camera", "base_T_board"),
    "eye-to-hand": ("base_T_camera", "flange_T_board"),
}


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)  # most commands use few of them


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


class Frames(Part):
    flange_T_camera: Transform | None = None
    base_T_board: Transform | None = None
    base_T_camera: Transform | None = None
    flange_T_board: Transform | None = None
    tcp: Point | None = None

    def transforms(self) -> dict[str, Transform]:
        keys = [key for pair in TRANSFORM_KEYS.values() for key in pair]
        return {key: value for key in keys if (value := getattr(self, key))}
