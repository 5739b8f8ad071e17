"""What board the images do show, when it is not the one that was described."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array, Image
from cellcal.errors import BadInput
from cellcal.vision.boards import MAX_SIDE, Board
from cellcal.vision.detect import detect, usable

# The largest of each family holds the smaller ones' markers.
FAMILIES = (
    *(f"DICT_{side}X{side}_1000" for side in "4567"),
    *(f"DICT_APRILTAG_{code}" for code in ("36h11", "36h10", "25h9", "16h5")),
    "DICT_ARUCO_ORIGINAL",
    "DICT_ARUCO_MIP_36h12",
)
FEWEST_MARKERS = 5
LONGEST_SIDE = 1600  # px: larger images are shrunk, to keep a refusal quick
ON_GRID = 0.15  # of a square


def spec_of(board: Board) -> str:
    spec = f"{board.kind}:{board.columns}x{board.rows}:{board.pitch / g.MM:g}"
    if board.kind != "charuco":
        return spec
    return f"{spec}:{board.marker / g.MM:.5g}:{board.dictionary}{':legacy' * board.legacy}"


def what_images_show(images: Iterable[Image], stated: Board) -> str | None:
    """In words, with the option to give. None if they show the stated board, or none at all."""
    shown = Counter(filter(None, (_board_in(_shrunk(image), stated) for image in images)))
    if not shown or stated in shown:
        return None
    # A view of a part of the board shows too few rows, never too many.
    board = max(shown, key=lambda board: (shown[board], board.columns * board.rows))
    differences = ", and ".join(_differences(board, stated))
    return (
        f"The images show another board than {spec_of(stated)}: {differences}. "
        f"Give --board {spec_of(board)}, once you have checked its sizes with a ruler."
    )


def _differences(board: Board, stated: Board) -> Iterator[str]:
    if board.kind != stated.kind:
        yield f"its kind is {board.kind}"
        return
    if (size := (board.columns, board.rows)) != (stated.columns, stated.rows):
        counted = {"charuco": "squares", "chessboard": "inner corners"}.get(board.kind, "circles")
        swapped = ", so columns and rows are swapped" * (size == (stated.rows, stated.columns))
        yield f"it has {board.columns}x{board.rows} {counted}{swapped}"
    if board.dictionary != stated.dictionary:
        yield f"its markers are of the dictionary {board.dictionary}"
    if board.legacy != stated.legacy:
        yield f"it {'has' if board.legacy else 'lacks'} the legacy pattern of OpenCV before 4.6"
    if board.marker != stated.marker:
        yield f"its markers are {board.marker / board.pitch:.0%} of a square"


def _shrunk(image: Image) -> Image:
    factor = min(1.0, LONGEST_SIDE / max(image.shape))
    size = np.maximum(np.multiply(image.shape[::-1], factor), 1).astype(int).tolist()
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), dtype=np.uint8)


def _board_in(image: Image, stated: Board) -> Board | None:
    if min(image.shape) < 64 or image.std() < 2:
        return None
    try:
        return charuco_in(image, stated) or _chessboard(image, stated) or _circles(image, stated)
    except BadInput:  # what was seen is no board that can be described
        return None


def charuco_in(image: Image, stated: Board, others: Sequence[int] = ()) -> Board | None:
    """`others` are the ids of markers that belong to something else in the image."""

    def markers(family: str) -> tuple[Array, Array, str]:
        codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, family))
        corners, ids, _ = cv2.aruco.ArucoDetector(codes).detectMarkers(image)
        quads: Array = np.reshape(corners, (-1, 4, 2))
        found: Array = np.ravel([] if ids is None else ids)
        own = ~np.isin(found, others)
        return quads[own], found[own], family

    corners, ids, family = max(map(markers, FAMILIES), key=lambda found: len(found[1]))
    if len(ids) < FEWEST_MARKERS:
        return None
    layouts = (
        _layout(corners, ids, *each) for each in product(range(3, MAX_SIDE + 1), (False, True))
    )
    on_grid, columns, legacy, rows, ratio = max(layouts, key=lambda layout: layout[0])
    if on_grid < max(FEWEST_MARKERS, 0.7 * len(ids)):
        return None
    # The last rows may be out of sight, so a stated count that could be right stands.
    likely = stated.rows if columns == stated.columns else stated.columns * (columns == stated.rows)
    rows = max(rows, likely)
    rows += legacy and rows % 2
    count, name = columns * rows // 2, family.upper()
    if name.endswith("_1000"):
        stem = name.removesuffix("1000")
        least = next(f"{stem}{size}" for size in (50, 100, 250, 1000) if size >= min(count, 1000))
        name = (
            stated.dictionary
            if stated.dictionary.startswith(stem) and len(stated.codes().bytesList) >= count
            else least
        )
    near = abs(stated.marker / stated.pitch - ratio) < 0.1
    marker = stated.marker if near else round(ratio * stated.pitch, 4)
    # With an odd number of rows, the legacy pattern is the same as the present one.
    return Board(
        "charuco",
        columns,
        rows,
        stated.pitch,
        marker,
        name,
        legacy or (stated.legacy and rows % 2 == 1),
    )


def _layout(
    corners: Array, ids: Array, columns: int, legacy: bool
) -> tuple[int, int, bool, int, float]:
    """How many markers lie where this layout has them, the rows that takes, and their size."""
    pair, within = np.divmod(ids.astype(int), columns)
    in_first = (columns + legacy) // 2
    second = within >= in_first
    squares = np.column_stack(
        [2 * (within - second * in_first) + (second == legacy), 2 * pair + second]
    )
    to_board, _ = cv2.findHomography(
        corners.mean(axis=1), squares.astype(float), cv2.RANSAC, ON_GRID, maxIters=30
    )
    if to_board is None:
        return 0, columns, legacy, 0, 0.0
    placed = cv2.perspectiveTransform(corners.reshape(-1, 1, 2).astype(float), to_board).reshape(
        -1, 4, 2
    )
    ratio = float(np.median(placed[:, 1, 0] - placed[:, 0, 0]))
    expected = squares[:, None] + ratio / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    good = (np.abs(placed - expected).max(axis=(1, 2)) < ON_GRID) & (ratio > 0.2)
    return int(good.sum()), columns, legacy, int(squares[good, 1].max(initial=0)) + 1, ratio


def _chessboard(image: Image, stated: Board) -> Board | None:
    found, corners, meta = cv2.findChessboardCornersSBWithMeta(image, (3, 3), cv2.CALIB_CB_LARGER)
    if not (found and _are_corners(image, np.reshape(corners, (*meta.shape, 2)))):
        return None
    sides = sorted(meta.shape, reverse=stated.columns >= stated.rows)
    # A ChArUco board whose markers are too small to read looks like a chessboard.
    if stated.kind == "charuco" and sides == [stated.columns - 1, stated.rows - 1]:
        return None
    return Board("chessboard", sides[0], sides[1], stated.pitch)


def _are_corners(image: Image, grid: Array) -> bool:
    """Dark and light squares meet at a corner. The finder also takes the gaps between circles."""
    corners = grid[:-1, :-1]
    along, across = grid[:-1, 1:] - corners, grid[1:, :-1] - corners

    def contrast(reach: float) -> float:
        ends = (corners + reach * (along + side * across) for side in (1, -1))
        places = (np.clip(end, 0, np.subtract(image.shape[::-1], 1)).astype(int) for end in ends)
        first, second = (image[place[..., 1], place[..., 0]].astype(int) for place in places)
        return float(np.median(np.abs(first - second)))

    return contrast(0.12) > 0.4 * max(contrast(0.25), contrast(0.5))


def _circles(image: Image, stated: Board) -> Board | None:
    """A grid is found whole or not at all, so each size that suits the blobs is tried."""
    options = cv2.SimpleBlobDetector.Params()
    options.maxArea = image.size / 9
    blobs = len(cv2.SimpleBlobDetector.create(options).detect(image))
    sizes = [
        (stated.columns + more, stated.rows + most) for more, most in product((0, 1, -1), repeat=2)
    ]
    sizes += [(columns, blobs // columns) for columns in range(3, MAX_SIDE) if blobs % columns == 0]
    sizes = [
        size
        for size in dict.fromkeys([*sizes, (stated.rows, stated.columns)])
        if min(size) >= 3 and max(size) <= MAX_SIDE and 0.7 * blobs <= size[0] * size[1] <= blobs
    ]
    kinds = sorted(("circles", "acircles"), key=lambda kind: kind != stated.kind)
    for (columns, rows), kind in product(
        sorted(sizes, key=lambda size: -size[0] * size[1])[:6], kinds
    ):
        board = Board(kind, columns, rows, stated.pitch)
        if usable(pixels := detect(image, board), board) and _is_flat_view(board, pixels):
            return board
    return None


def _is_flat_view(board: Board, pixels: Array) -> bool:
    """The grid finder also numbers circles that are not the grid that it was asked for."""
    places = board.points[:, :2] / board.pitch
    to_board, _ = cv2.findHomography(pixels, places)
    if to_board is None:
        return False
    return bool(
        np.abs(cv2.perspectiveTransform(pixels[:, None], to_board)[:, 0] - places).max()
        < 2 * ON_GRID
    )
