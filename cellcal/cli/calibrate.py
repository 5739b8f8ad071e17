from pathlib import Path

from cellcal.cli.options import CellFolder, Json, Outcome, Yes


def calibrate(folder: CellFolder = Path(), yes: Yes = False, json: Json = False) -> Outcome:
    """Find the TCP, the lens and the hand-eye transform, and prove them by touch."""
    from cellcal.cli.connect import connect
    from cellcal.procedures.calibrate import calibrate
    from cellcal.procedures.engine import conduct
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    with connect(cell, approved=yes) as devices:
        return conduct(cell, devices, "calibrate", calibrate)
