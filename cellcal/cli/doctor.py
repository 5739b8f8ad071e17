from pathlib import Path

from cellcal.cli.options import CellFolder, Json, Outcome


def doctor(folder: CellFolder = Path(), json: Json = False) -> Outcome:
    """Check every device and setting, without moving."""
    from cellcal.cli.connect import wired
    from cellcal.procedures.doctor import doctor
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    with wired(cell) as wiring:
        return doctor(cell, wiring.clock, wiring.arm, wiring.camera, wiring.probe)
