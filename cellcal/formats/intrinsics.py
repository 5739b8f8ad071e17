"""Intrinsics in OpenCV's FileStorage format."""

from pathlib import Path

import cv2
import numpy as np

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.files import read_text
from cellcal.result import Intrinsics
from cellcal.vision.lens import Lens

MAX_BYTES = 1_000_000
MAX_BRACKETS = 2000  # OpenCV's parser recurses, and deep nesting would overflow its stack
_MATRIX_NAMES = ("camera_matrix", "cameramatrix", "k", "mtx")
_DISTORTION_NAMES = ("distortion_coefficients", "distcoeffs", "dist_coeffs", "d", "dist")


def read_intrinsics(path: Path, size: tuple[int, int]) -> Lens:
    """The lens in the file, which must be for images of this size."""

    def fault(message: str) -> BadInput:
        return BadInput("bad-intrinsics", f"{path}: {message}")

    nodes = _read_nodes(read_text(path, MAX_BYTES))
    matrix = next((nodes[name] for name in _MATRIX_NAMES if name in nodes), np.empty(0))
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise fault(
            "it has no 3x3 camera_matrix that OpenCV's FileStorage can read. "
            "Write it with cv2.FileStorage, or leave out --intrinsics."
        )
    terms = next((nodes[name] for name in _DISTORTION_NAMES if name in nodes), np.zeros(5)).ravel()
    if len(terms) < 4 or terms[5:].any() or not (np.abs(terms) < 1e4).all():
        raise fault(
            "distortion_coefficients must be k1, k2, p1, p2, k3. Correct it, or leave out "
            "--intrinsics."
        )
    stated = tuple(
        nodes.get(name, side)
        for name, side in zip(("image_width", "image_height"), size, strict=True)
    )
    focal, centre = matrix.diagonal()[:2] / max(size), matrix[:2, 2] / size
    plausible = ((focal > 0.1) & (focal < 100) & (np.abs(centre - 0.5) < 0.2)).all()
    if not plausible or not all(np.array_equal(*sides) for sides in zip(stated, size, strict=True)):
        raise fault(
            f"its camera_matrix or image size is not for images of {size[0]}x{size[1]}. "
            "Give the intrinsics for that size, or leave out --intrinsics."
        )
    distortion = np.append(terms, 0)[:5]
    return Lens.from_intrinsics(Intrinsics(matrix=matrix, distortion=distortion, size=size))


def _read_nodes(text: str) -> dict[str, Array]:
    """The top-level numbers and matrices, by lower-case name. Nothing, if it cannot be parsed."""
    if sum(map(text.count, ("[", "{", "<", "- ", ":"))) > MAX_BRACKETS:
        return {}
    nodes = {}
    try:
        storage = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        for name in storage.root().keys():  # noqa: SIM118 (a FileNode is no dict)
            node = storage.getNode(name)
            if node.isInt() or node.isReal():
                nodes[name.lower()] = np.array(node.real())
            elif node.isMap() and name.lower() in _MATRIX_NAMES + _DISTORTION_NAMES:
                nodes[name.lower()] = np.asarray(node.mat(), dtype=float)
    except (cv2.error, SystemError):
        return {}
    return nodes
