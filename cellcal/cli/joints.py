from cellcal.cli.options import Json, Outcome
from cellcal.errors import BadInput


def joints(json: Json = False) -> Outcome:
    """Turn wanted poses into corrected joint targets."""
    raise BadInput("usage", "This command is not built yet.")
