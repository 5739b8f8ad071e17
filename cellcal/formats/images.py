"""Image files: which goes with which pose, and the board's pixels in each."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from cellcal.arrays import Array, Image
from cellcal.errors import BadInput
from cellcal.formats.files import require_file
from cellcal.formats.poses import PoseFile
from cellcal.vision.boards import Board
from cellcal.vision.detect import detect

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
MAX_IMAGES = 2000
MAX_PIXELS = 65_000_000
DETECTORS = 2  # each holds an image, so memory does not grow with the number of cores


def paired_images(folder: Path, poses: PoseFile) -> list[Path]:
    """By the pose file's `image` column or, without one, in natural order: 2 before 10."""
    if not folder.is_dir():
        raise BadInput(
            "missing-file", f"{folder} is not a folder. Give the folder that holds the images."
        )
    if len(poses.poses) > MAX_IMAGES:
        raise BadInput(
            "too-large", f"{poses.table.path} lists over {MAX_IMAGES} images. Keep fewer."
        )
    if "image" not in poses.table.header:
        files = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES]
        files = [path for path in files if not path.name.startswith(".")]
        poses.require_count(len(files), f"images in {folder}")
        return sorted(files, key=_natural_order)
    names = poses.table.text("image")
    for row, name in enumerate(names):
        if not (folder / name).is_file():
            raise poses.table.fault(
                row, f"{folder} has no image {name!r}. Correct the name, or remove the row."
            )
        if name in names[:row]:
            raise poses.table.fault(row, f"{name!r} is listed twice. Give each pose its own image.")
    return [folder / name for name in names]


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(30) for part in re.split(r"(\d+)", path.name.lower())]


def image_size(path: Path) -> tuple[int, int]:
    """From the header alone, so that a wrong or huge file is refused before it is decoded."""
    require_file(path)
    try:
        with PIL.Image.open(path) as image:
            size = image.size
    except PIL.Image.DecompressionBombError:
        size = (MAX_PIXELS, 2)
    except (OSError, ValueError):
        raise _unreadable(path) from None
    if size[0] * size[1] > MAX_PIXELS:
        raise BadInput(
            "too-large", f"{path} has over {MAX_PIXELS / 1e6:g} megapixels. Record smaller images."
        )
    return size


def read_image(path: Path) -> Image:
    # The sensor's own rows and columns: the lens does not turn with an orientation tag.
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.fromfile(path, dtype=np.uint8), flags)
    if image is None:
        raise _unreadable(path)
    return np.asarray(image, dtype=np.uint8)


def _unreadable(path: Path) -> BadInput:
    return BadInput(
        "bad-image", f"{path} cannot be read as an image. Replace it, or remove it and its pose."
    )


def detect_in_files(paths: Sequence[Path], board: Board) -> tuple[tuple[int, int], Array]:
    """The images' common size, and the board's pixels [n, k, 2]."""
    size = image_size(paths[0])
    for path in paths[1:]:
        if (other := image_size(path)) != size:
            raise BadInput(
                "bad-image",
                f"{path} is {other[0]}x{other[1]}, but {paths[0].name} is {size[0]}x{size[1]}. "
                "Use images from one camera at one size.",
            )
    with ThreadPoolExecutor(DETECTORS) as pool:
        return size, np.array(list(pool.map(lambda path: detect(read_image(path), board), paths)))
