from pathlib import Path

from cellcal.cli.options import CellFolder, Json, Outcome, Yes


def plan(folder: CellFolder = Path(), yes: Yes = False, json: Json = False) -> Outcome:
    """Scout the cell slowly, then show the job's path and take its approval."""
    from cellcal.cli.connect import wired
    from cellcal.procedures.engine import conduct, start_run
    from cellcal.procedures.planning import plan_only
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    with wired(cell, approved=yes) as wiring:
        devices = wiring.devices(to_move=True)
        return conduct(cell, start_run(cell, devices, "plan"), devices, plan_only)
