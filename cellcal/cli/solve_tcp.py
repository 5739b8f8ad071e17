from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli import solving
from cellcal.cli.options import Json, Outcome


def solve_tcp(
    poses: Annotated[
        Path, typer.Option(metavar="FILE", help="Flange in base: x,y,z,rx,ry,rz in m and rad.")
    ],
    free: solving.Free = None,
    fix: solving.Fix = None,
    known: solving.Known = None,
    tolerance_mm: solving.Tolerance = None,
    repeatability_mm: solving.Repeatability = None,
    json: Json = False,
) -> Outcome:
    """Find the TCP from poses that hold the tip on one point."""
    from cellcal.formats.poses import PoseFile
    from cellcal.solve.pivot import solve_pivot

    choices, budget = (
        solving.choices(free, fix, known),
        solving.budget(tolerance_mm, repeatability_mm),
    )
    return solve_pivot(PoseFile.read(poses).poses, choices, budget)
