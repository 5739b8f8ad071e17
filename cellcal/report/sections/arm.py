"""The arm's own errors."""

from cellcal.report.table import Table, numbers
from cellcal.result import Result


def tables(result: Result) -> list[Table]:
    if not (arm := result.corrected_arm):
        return []
    rows = [
        [str(joint + 1), *numbers(shift, 3), *numbers(arm.link_turn_deg[joint], 4)]
        for joint, shift in enumerate(arm.link_shift_mm)
    ]
    header = ["Joint", "X, mm", "Y", "Z", "X, deg", "Y", "Z"]
    return [Table("Link errors", header, rows, is_detail=True)]
