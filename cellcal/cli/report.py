from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def report(json: Json = False) -> Outcome:
    """Write a result's report."""
    raise BadInput("usage", "This command is not built yet.")
