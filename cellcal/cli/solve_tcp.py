from cellcal.cli import solving
from cellcal.cli.options import Json, Outcome


def solve_tcp(
    poses: solving.Poses,
    pose_format: solving.PoseFormat = "",
    free: solving.Free = None,
    fix: solving.Fix = None,
    known: solving.Known = None,
    tolerance_mm: solving.Tolerance = None,
    repeatability_mm: solving.Repeatability = None,
    out: solving.Out = None,
    json: Json = False,
) -> Outcome:
    """Find the TCP from poses that hold the tip on one point."""
    from cellcal.offline import tcp

    choices = solving.choices(free, fix, known)
    budget = solving.budget(tolerance_mm, repeatability_mm)
    return solving.kept_in(out, lambda: tcp.solve_tcp(poses, pose_format, choices, budget))
