from pathlib import Path

from cellcal.cli.options import CellFolder, Json, Outcome, Yes


def verify(folder: CellFolder = Path(), yes: Yes = False, json: Json = False) -> Outcome:
    """Run the five-point touch test on the active calibration."""
    from cellcal.cli.connect import connect
    from cellcal.procedures.engine import conduct
    from cellcal.procedures.verify import verify
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    with connect(cell, approved=yes) as devices:
        calibrated = cell.active_run()
        return conduct(cell, devices, "verify", lambda engine: verify(engine, calibrated))
