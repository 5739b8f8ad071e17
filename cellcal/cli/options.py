"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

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
