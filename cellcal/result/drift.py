"""What a result says about changes since a calibration."""

from cellcal.result.parts import Part


class Drift(Part):
    """`causes` are all that the data cannot rule out, likeliest first."""

    worst_mm: float
    limit_mm: float
    causes: list[str]


class DriftKeys(Part):
    drift: Drift | None = None
    joint_temperatures_c: list[float] | None = None
