"""The part of `cellcal check` that moves the arm."""

from cellcal.errors import BadInput
from cellcal.records.cell import Cell
from cellcal.result import Result


def run_check(cell: Cell, *, full: bool, camera_only: bool) -> Result:
    raise BadInput("usage", "This command is not built yet.")
