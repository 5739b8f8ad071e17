from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def history(json: Json = False) -> Outcome:
    """Show calibrations and checks."""
    raise BadInput("usage", "This command is not built yet.")
