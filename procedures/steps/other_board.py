"""Why a board that is in front of the camera may not be found: it is not the one described."""

from cellcal.arrays import Image
from cellcal.config.settings import Config
from cellcal.errors import BadInput
from cellcal.vision.identify import charuco_in, spec_of


def other_board(config: Config, image: Image) -> str | None:
    """In words, with the remedy. None if the image shows no other board."""
    stated, tile = config.board.spec, config.test.tile
    of_tiles = [n for board in tile.boards.values() for n in board.marker_ids] if tile else []
    try:
        shown = charuco_in(image, stated, of_tiles)
    except BadInput:  # what was seen is no board that can be described
        return None
    if shown is None or shown == stated:
        return None
    return (
        f"The camera seems to see {spec_of(shown)}, and board.spec is {spec_of(stated)}. "
        "If that is your board, measure it, and correct board.spec in cell.toml."
    )
