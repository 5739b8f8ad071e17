from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def check(json: Json = False) -> Outcome:
    """Look for drift."""
    raise BadInput("usage", "This command is not built yet.")
