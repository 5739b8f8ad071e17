from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli.options import CellFolder, Json, Outcome


def init(
    folder: CellFolder = Path(),
    robot: Annotated[str, typer.Option(metavar="MODEL", help="The arm, such as ur10e.")] = "ur5e",
    json: Json = False,
) -> Outcome:
    """Write a cell.toml to fill in."""
    from cellcal.kinematics.models import arm_model
    from cellcal.records.cell import Cell
    from cellcal.result import Result

    path = Cell.create(folder, {"robot.model": arm_model(robot).name}).folder / "cell.toml"
    return Result(
        files=[str(path)], outcome="Fill it in. Next: `cellcal board`, then `cellcal teach`."
    )
