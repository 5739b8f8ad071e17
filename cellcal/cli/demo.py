from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellcal.cli.calibrate import calibrate
from cellcal.cli.options import Json, MountName, Outcome, Seed, require_wrist_camera

if TYPE_CHECKING:
    from cellcal.records.cell import Cell
    from cellcal.result import Truth


def demo(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A new folder for the cell. Default: demo-cell."),
    ] = None,
    seed: Seed = 0,
    mount: Annotated[MountName, typer.Option(help="Where the camera is.")] = MountName.EYE_IN_HAND,
    json: Json = False,
) -> Outcome:
    """Run the whole job in a new simulated cell."""
    from cellcal.sim.folder import create_demo_cell

    require_wrist_camera(mount)
    names = (Path("demo-cell" if number == 1 else f"demo-cell-{number}") for number in count(1))
    cell = create_demo_cell(folder or next(name for name in names if not name.exists()), seed)
    result = calibrate(cell.folder, yes=True)
    return result.updated(truth=truth_about(cell, result))


def truth_about(cell: "Cell", result: Outcome) -> "Truth | None":
    from cellcal.records.run import Run
    from cellcal.sim.folder import read_world
    from cellcal.sim.truth import compare

    if not (result.tcp and result.run_dir):
        return None
    stations = Run(Path(result.run_dir)).read_plan().stations
    poses = {name: (tour.stops[0].joints, tour.stops[1].joints) for name, tour in stations.items()}
    return compare(read_world(cell), result, poses)
