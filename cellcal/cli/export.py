from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def export(json: Json = False) -> Outcome:
    """Write a calibration for another tool."""
    raise BadInput("usage", "This command is not built yet.")
