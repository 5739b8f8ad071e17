"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from cellcal.errors import BadInput

# Typer evaluates a command's return type, and importing the real one would slow --help.
if TYPE_CHECKING:
    from cellcal.result import Result
else:
    Result = object
Outcome: TypeAlias = Result


class MountName(StrEnum):
    EYE_IN_HAND = "eye-in-hand"
    EYE_TO_HAND = "eye-to-hand"


CellFolder = Annotated[Path, typer.Option("--cell", metavar="DIR", help="The cell's folder.")]
Yes = Annotated[bool, typer.Option("--yes", help="Confirm the motion without being asked.")]
# `main` acts on it, so that even a mistyped command line gets its JSON object.
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes the cell's hidden errors and all noise.")]


def require_wrist_camera(mount: MountName) -> None:
    if mount is not MountName.EYE_IN_HAND:
        raise BadInput(
            "mount-not-driven",
            "Only cells with a wrist camera can be driven. For a fixed camera, record poses and "
            "images, and use `cellcal solve handeye --mount eye-to-hand`.",
        )
