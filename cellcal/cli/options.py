"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from cellcal.errors import BadInput
from cellcal.sim.catalogue import EXAMPLES, FOR_MOUNT, require_example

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
Seed = Annotated[
    int, typer.Option(min=0, metavar="N", help="Fixes the cell's hidden errors and all noise.")
]
Tool = Annotated[
    str | None, typer.Option(metavar="NAME", help="A tool of cell.toml other than the usual one.")
]
Example = Annotated[
    str | None, typer.Option(metavar="NAME", help=f"The kind of cell: {', '.join(EXAMPLES)}.")
]
CellMount = Annotated[
    MountName | None,
    typer.Option(metavar="M", help="eye-in-hand or eye-to-hand. It picks the example."),
]
Faults = Annotated[
    list[str] | None,
    typer.Option("--fault", metavar="NAME[=SIZE]", help="A fault from the list below. Repeatable."),
]


def chosen_example(example: str | None, mount: MountName | None) -> str:
    if example is None:
        return FOR_MOUNT[mount or MountName.EYE_IN_HAND]
    if mount and EXAMPLES[require_example(example)].mount != mount:
        raise BadInput("usage", f"The example {example} is not {mount}. Leave --mount out.")
    return require_example(example)
