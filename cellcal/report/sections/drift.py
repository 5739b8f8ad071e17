"""Changes since a calibration."""

from cellcal.report.table import Table
from cellcal.result import Result


def tables(result: Result) -> list[Table]:
    if not (drift := result.drift):
        return []
    rows = [
        ["Largest shift", f"{drift.worst_mm:.3f} mm"],
        ["Limit", f"{drift.limit_mm:g} mm"],
        ["Causes that fit", ", ".join(drift.causes) or "none"],
    ]
    return [Table("Drift", [], rows)]
