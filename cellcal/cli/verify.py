from pathlib import Path

from cellcal.cli.options import CellFolder, Json, Outcome, Yes
from cellcal.errors import BadInput


def verify(folder: CellFolder = Path(), yes: Yes = False, json: Json = False) -> Outcome:
    """Run the five-point touch test on the active calibration."""
    from cellcal.cli.connect import wired
    from cellcal.procedures.engine import conduct, start_run
    from cellcal.procedures.verify import verify
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    with wired(cell, approved=yes) as wiring:
        devices, calibrated = wiring.devices(to_move=True), cell.active_run()
        if calibrated is None:
            raise BadInput(
                "no-calibration",
                f"{cell.folder} has no calibration that passed. Run `cellcal calibrate`.",
            )
        run = start_run(cell, devices, "verify")
        return conduct(cell, run, devices, lambda engine: verify(engine, calibrated))
