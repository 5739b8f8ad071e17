"""Why a board that is in front of the camera may not be found: it is not the one described."""

from cellcal.arrays import Image
from cellcal.errors import BadInput
from cellcal.model.camera import Camera
from cellcal.model.workcell import Workcell
from cellcal.vision.identify import charuco_in, spec_of


def other_board(camera: Camera, image: Image, workcell: Workcell | None = None) -> str | None:
    """In words, with the remedy. None if the image shows no board but those of the cell."""
    stations, cameras = (workcell.stations, workcell.cameras) if workcell else ((), (camera,))
    stated, key = camera.pattern, camera.key("board.spec")
    tiles = [station.tile.pattern for station in stations if station.tile.pattern != stated]
    of_tiles = [marker for pattern in tiles for marker in pattern.marker_ids]
    try:
        shown = charuco_in(image, stated, of_tiles)
    except BadInput:  # what was seen is no board that can be described
        return None
    if shown is None or shown in (each.pattern for each in cameras):
        return None
    return (
        f"The camera seems to see {spec_of(shown)}, and {key} is {spec_of(stated)}. "
        f"If that is your board, measure it, and correct {key} in cell.toml."
    )
