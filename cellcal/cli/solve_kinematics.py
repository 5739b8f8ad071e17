from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def solve_kinematics(json: Json = False) -> Outcome:
    """Calibrate the arm itself."""
    raise BadInput("usage", "This command is not built yet.")
