"""Read a user's file, within a limit, or say why not."""

import re
from pathlib import Path

from cellcal.errors import BadInput

MAX_TEXT_BYTES = 20_000_000
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")


def require_file(path: Path) -> None:
    if not path.is_file():
        kind = "is not a file" if path.exists() else "does not exist"
        raise BadInput("missing-file", f"{path} {kind}. Check the path and its spelling.")


def require_small(path: Path, limit: int = MAX_TEXT_BYTES) -> None:
    require_file(path)
    if path.stat().st_size > limit:
        raise BadInput(
            "too-large", f"{path} is over {limit / 1e6:g} MB. Check that it is the right file."
        )


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    require_small(path, limit)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput("not-utf-8", f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if not text.strip():
        raise BadInput("empty-file", f"{path} is empty. Save or export it again.")
    return text


def natural_order(path: Path) -> list[str]:
    """A sort key that puts 2 before 10."""
    return [part.zfill(30) for part in re.split(r"(\d+)", path.name.lower())]
