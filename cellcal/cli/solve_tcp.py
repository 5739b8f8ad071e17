from pathlib import Path
from typing import Annotated

import typer

from cellcal.cli.options import Json, Outcome


def solve_tcp(
    poses: Annotated[
        Path, typer.Option(metavar="FILE", help="Flange in base: x,y,z,rx,ry,rz in m and rad.")
    ],
    json: Json = False,
) -> Outcome:
    """Find the TCP from poses that hold the tip on one point."""
    from cellcal.formats.poses import PoseFile
    from cellcal.solve.pivot import solve_pivot

    return solve_pivot(PoseFile.read(poses).poses)
