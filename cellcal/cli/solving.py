"""The options of the commands that solve: the parameter list, and what to judge the fit by."""

from typing import TYPE_CHECKING, Annotated

import typer

from cellcal.errors import BadInput

if TYPE_CHECKING:
    from cellcal.config.choices import Choices
    from cellcal.solve.checks import Budget

Free = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Fit this parameter too. Repeatable.")
]
Fix = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[=VALUES]", help="Hold it, as in board_scale=1.002 or intrinsics. Repeatable."
    ),
]
Known = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[.AXIS]=VALUES:SIGMA",
        help="Outside knowledge, as in tcp.z=150.2:0.05. Repeatable.",
    ),
]
Tolerance = Annotated[
    float | None, typer.Option(metavar="MM", help="The accuracy needed, for the checks.")
]
Repeatability = Annotated[
    float | None,
    typer.Option(metavar="MM", help="How well one measured place repeats, for the checks."),
]


def choices(free: Free, fix: Fix, known: Known) -> "Choices":
    from cellcal.config.choices import Choices

    return Choices.parse(free or (), fix or (), known or (), "the command line")


def budget(tolerance_mm: Tolerance, repeatability_mm: Repeatability) -> "Budget":
    from cellcal.solve.checks import Budget

    stated = tolerance_mm, repeatability_mm
    if not all(mm is None or 0 < mm < 1000 for mm in stated):
        raise BadInput("usage", "Give --tolerance-mm and --repeatability-mm as lengths above zero.")
    return Budget(*(mm and mm / 1000 for mm in stated))
