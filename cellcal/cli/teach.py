import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli.options import CellFolder, Json, Outcome, Tool
from cellcal.errors import BadInput


class PoseName(StrEnum):
    PARK = "park"
    VIEW = "view"
    REFERENCE = "reference"


def teach(
    poses: Annotated[
        list[PoseName] | None, typer.Argument(help="Which to teach. Default: all three.")
    ] = None,
    folder: CellFolder = Path(),
    now: Annotated[
        bool, typer.Option("--now", help="Record one pose as the arm stands, unasked.")
    ] = False,
    picture: Annotated[
        bool, typer.Option("--picture", help="Serve a live picture on loopback.")
    ] = False,
    tool: Tool = None,
    json: Json = False,
) -> Outcome:
    """Record the poses that you put the arm in. It never moves the arm."""
    from cellcal.cli.connect import wired
    from cellcal.cli.live_picture import LivePicture
    from cellcal.procedures.teach import teach
    from cellcal.records.cell import Cell

    names = [pose.value for pose in poses or ([PoseName.REFERENCE] if tool else PoseName)]
    if now and len(names) != 1:
        raise BadInput(
            "usage", "--now records one pose. Name it, as in `cellcal teach park --now`."
        )
    cell = Cell(folder, tool)
    with wired(cell) as wiring, ExitStack() as stack:
        devices = wiring.devices(to_move=False)
        live = stack.enter_context(LivePicture()) if picture else None
        if live:
            print(f"Live picture: {live.url}", file=sys.stderr)
        return teach(cell, devices, names, at_once=now, show=live.show if live else lambda *_: None)
