from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli.options import CellFolder, Json, Outcome, Yes
from cellcal.errors import BadInput


def calibrate(
    folder: CellFolder = Path(),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Rehearse in the simulator, connecting to no device.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on with an interrupted run.")
    ] = False,
    yes: Yes = False,
    json: Json = False,
) -> Outcome:
    """Find the TCP, the lens and the hand-eye transform, and prove them by touch."""
    from cellcal.cli.connect import wired
    from cellcal.cli.dry_run import rehearse
    from cellcal.procedures import calibrate as procedure
    from cellcal.procedures.engine import conduct, start_run
    from cellcal.records.cell import Cell

    cell = Cell(folder)
    if dry_run and resume:
        raise BadInput(
            "usage", "A dry run cannot be resumed. Give --dry-run or --resume, not both."
        )
    if dry_run:
        return rehearse(cell)
    with wired(cell, approved=yes) as wiring:
        devices = wiring.devices(to_move=True)
        if resume:
            run = procedure.run_to_resume(cell, devices.arm.identity())
            return conduct(cell, run, devices, procedure.resume)
        return conduct(cell, start_run(cell, devices, "calibrate"), devices, procedure.calibrate)
