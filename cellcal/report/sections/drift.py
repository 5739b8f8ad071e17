"""Changes since a calibration."""

from cellcal.report.sections import history
from cellcal.report.table import Table
from cellcal.result import Result


def tables(result: Result) -> list[Table]:
    return [_drift(result), *history.tables(result)]


def _drift(result: Result) -> Table:
    rows = []
    if drift := result.drift:
        rows = [
            ["Largest shift", f"{drift.worst_mm:.3f} mm"],
            ["Limit", f"{drift.limit_mm:g} mm"],
            ["Causes that fit", ", ".join(drift.causes) or "none"],
        ]
        if drift.not_seen:
            rows.append(["Cannot be seen", ", ".join(drift.not_seen)])
        if temperatures := result.joint_temperatures_c:
            rows.append(["Joints, °C", ", ".join(f"{value:.1f}" for value in temperatures)])
    return Table("Drift", [], rows)
