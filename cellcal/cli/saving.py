"""What is checked of a file that a command will write, before it does its work."""

from pathlib import Path

from cellcal.errors import BadInput


def require_apart(output: Path | None, *inputs: Path | str | None) -> None:
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise BadInput("usage", f"{output} cannot be written. Name a file in a folder that exists.")
    if any(Path(given).resolve() == output.resolve() for given in inputs if given):
        raise BadInput("usage", f"{output} is an input too. Write to another file.")
