from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def schedule(json: Json = False) -> Outcome:
    """Run checks on a schedule."""
    raise BadInput("usage", "This command is not built yet.")
