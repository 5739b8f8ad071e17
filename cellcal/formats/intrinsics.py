"""Find a lens among a file's named arrays: its camera matrix, distortion and image size."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.files import read_saved_text, require_small
from cellcal.formats.named_array import NamedArray, is_number, to_number
from cellcal.formats.pose_table import as_label
from cellcal.formats.sources import read_file, split_wanted
from cellcal.formats.tree import read_tree, tree_arrays
from cellcal.vision.detect import MIN_IMAGE_SIDE
from cellcal.vision.lens import Lens

MAX_BYTES = 1_000_000
MAX_BARE_NUMBERS = 25  # a matrix, 14 distortion terms and a size
MAX_TANGENTIAL = 0.05
MAX_REFIT_PX = 0.5
MAX_IMAGE_SIDE = 100_000
REMEDY = "or leave out --intrinsics."
DISTORTION_COUNTS = (4, 5, 8, 12, 14)
_MATRIX = r"camera_?matrix|k|mtx"
_DERIVED = r"new|optimal|undist|rectif"  # the matrix of images that were undistorted
_DISTORTION = r"d|dist|distortion|dist(ortion)?[_.]?(coef|param)\w*|coeffs|kc"
_TERMS = ("k1|kud", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_PINHOLES = (("fx", "fy", "cx", "cy"), ("px", "py", "u0", "v0"), ("fx", "fy", "ppx", "ppy"))

Arrays = Sequence[NamedArray]


def read_intrinsics(path: Path, size: tuple[int, int] | None, *, rectified: bool = False) -> Lens:
    """The lens in the file, which must be for images of this size, if one is given."""
    path, wanted = split_wanted(path)
    try:
        arrays = [each for each in _arrays(path) if wanted.lower() in as_label(each.name).lower()]
        lens = _lens(path, arrays, size, rectified)
    except BadInput as error:
        message = f"{error.message.removesuffix('.')}, {REMEDY}"
        raise BadInput(error.code, message) from None
    return lens


def stated_size(arrays: Arrays) -> tuple[int, int] | None:
    """The images' width and height, if the file has them."""
    widths = _named(arrays, r"((image|img)_?)?width|w")
    heights = _named(arrays, r"((image|img)_?)?height|h")
    sizes = [np.array([w[0], h[0]]) for w, h in zip(widths, heights, strict=False)]
    for size in (*sizes, *_named(arrays, r"((image|img)_?)?size(_px)?|resolution")):
        if len(size) == 2 and size.min() >= MIN_IMAGE_SIDE and size.max() < MAX_IMAGE_SIDE:
            return int(size[0]), int(size[1])
    return None


def _arrays(path: Path) -> Arrays:
    require_small(path, MAX_BYTES)
    with suppress(BadInput):  # a lens is often YAML, whatever its file's name
        arrays = list(tree_arrays(path, read_tree(path, read_saved_text(path))))
        if _pinholes(arrays):
            return arrays
    return [part for array in read_file(path).arrays for part in _parted(array)]


def _parted(array: NamedArray) -> list[NamedArray]:
    """Bare numbers hold a camera matrix, or fx, fy, cx and cy, with any distortion and size."""
    cells = array.cells
    if array.key or len(cells) > MAX_BARE_NUMBERS or not all(map(is_number, cells)):
        return [array]

    def part(key: str, own: list[str]) -> NamedArray:
        return NamedArray(key, [own], array.origins[:1], array.title)

    for key, count in (("k", 9), ("intrinsics", 4)):
        for start in range(len(cells) - count + 1):
            pinhole = part(key, cells[start : start + count])
            rest = cells[:start] + cells[start + count :]
            size = [cell for cell in rest if cell.isdigit() and to_number(cell) >= MIN_IMAGE_SIDE]
            terms = [cell for cell in rest if cell not in size]
            is_pinhole = any(min(values) > 1 for values in _pinholes([pinhole]))
            if is_pinhole and len(size) in (0, 2) and len(terms) in (0, *DISTORTION_COUNTS):
                parts = pinhole, part("d", terms), part("size", size)
                return [each for each in parts if each.cells]
    return [array]


def _bad_intrinsics(path: Path, message: str) -> BadInput:
    return BadInput("bad-intrinsics", f"{path}: {message}")


def _fisheye(path: Path) -> BadInput:
    return _bad_intrinsics(path, "it is a fisheye model. Give rectified images with --rectified")


def _vectors(array: NamedArray) -> list[Array]:
    """The array's numbers as one vector, or as one for each camera or message that it lists."""
    numbers = array.taking(row for row, cells in enumerate(array.rows) if any(cells)).numbers()
    is_one = array.width == 1 or numbers.shape in ((3, 3), (3, 4))
    return [numbers.ravel()] if is_one else list(numbers)


def _arrays_named(arrays: Arrays, pattern: str) -> list[NamedArray]:
    """Those whose name ends so, the least nested first."""

    def name(array: NamedArray) -> str:
        return re.sub(r"[^\w.]+", "_", array.name.lower()).strip("_")

    found = [array for array in arrays if re.fullmatch(rf"(.*\.)?({pattern})", name(array))]
    return sorted(found, key=lambda array: array.name.count("."))


def _named(arrays: Arrays, pattern: str) -> list[Array]:
    """The vectors of those arrays that hold numbers."""
    found = [array for array in _arrays_named(arrays, pattern) if any(map(is_number, array.cells))]
    return [vector for array in found for vector in _vectors(array)]


def _lens(path: Path, arrays: Arrays, size: tuple[int, int] | None, rectified: bool) -> Lens:
    models = " ".join(array.cells[0] for array in arrays if "model" in array.name.lower())
    if not rectified and re.search("equidistant|fisheye|kannala", models.lower()):
        raise _fisheye(path)
    terms: Array
    if rectified:
        projections = [p for p in _named(arrays, "projection_matrix|p") if p.size == 12]
        if not projections:
            raise _bad_intrinsics(path, "it has no projection_matrix. Leave out --rectified")
        pinhole = projections[0][[0, 5, 2, 6]]
        terms = np.zeros(5)
    else:
        pinhole = _one_pinhole(path, arrays)
        terms = _distortion(path, arrays)
    if len(terms) not in DISTORTION_COUNTS or not (np.abs(terms) < 1e4).all():
        raise _bad_intrinsics(path, "distortion_coefficients must start k1, k2, p1, p2. Correct it")

    stated = stated_size(arrays)
    width, height = np.clip(2 * pinhole[2:] + 1, 1, MAX_IMAGE_SIDE).astype(int).tolist()
    size = size or stated or (width, height)
    focal = pinhole[:2] / max(size)
    centre = pinhole[2:] / size
    plausible = ((focal > 0.1) & (focal < 100) & (np.abs(centre - 0.5) < 0.2)).all()
    if not plausible or stated not in (None, size, size[::-1]):
        made_for = f"is for {stated[0]}x{stated[1]}, and " if stated else ""
        raise _bad_intrinsics(
            path,
            f"its camera matrix {made_for}does not suit images of {size[0]}x{size[1]}. Give the "
            "intrinsics for that size",
        )
    lens = Lens(pinhole, np.append(terms, 0)[:5], size)
    return _with_five_terms(path, lens, terms) if terms[5:].any() else lens


def _pinholes(arrays: Arrays) -> dict[tuple[float, ...], str]:
    """Each distinct fx, fy, cx and cy, with its name. A matrix is known by its shape."""
    whole = [array for array in arrays if all(map(is_number, array.cells))]

    def matrices(among: Arrays) -> dict[tuple[float, ...], str]:
        found = {}
        for array in among:
            for k in _vectors(array) if len(array.cells) % 9 == 0 else ():
                if k.size == 9 and k[[2, 5, 8]].tolist() == [0, 0, 1]:  # column by column
                    k = k.reshape(3, 3).T.ravel()
                if k.size == 9 and k[[3, 6, 7, 8]].tolist() == [0, 0, 0, 1] and k[0] > 1:
                    found[tuple(k[[0, 4, 2, 5]])] = array.name
        return found

    even = [array for array in whole if len(array.cells) == len(array) * array.width]
    usual = [array for array in even if re.fullmatch(rf"(?i)(.*\.)?({_MATRIX})", array.name)]
    original = [array for array in even if not re.search(_DERIVED, array.name.lower())]
    if found := matrices(usual) or matrices(original) or matrices(even):
        return found
    focals = _named(arrays, "focal_?lengths?")
    for focal, centre in zip(focals, _named(arrays, "principal_?point"), strict=False):
        if focal.size <= centre.size == 2:
            found[focal[0], focal[-1], *centre] = "focal_length"
    by_name = {array.name.lower(): array for array in arrays}
    for name, array in by_name.items():
        if name.endswith("intrinsics") and len(array.cells) == 4:
            found[tuple(_vectors(array)[0])] = array.name
        for keys in _PINHOLES:
            parent = name.removesuffix(keys[0])
            if parent != name and all(parent + key in by_name for key in keys):
                rows = zip(*(_vectors(by_name[parent + key])[0] for key in keys), strict=False)
                # ViSP lists its model with distortion last.
                found |= dict.fromkeys(list(rows)[-1 if keys[0] == "px" else 0 :], parent)
    return found


def _one_pinhole(path: Path, arrays: Arrays) -> Array:
    found = _pinholes(arrays)
    if len(set(found.values())) > 1:
        listed = ", ".join(f"'{as_label(name)}' (fx {k[0]:.1f})" for k, name in found.items())
        raise _bad_intrinsics(
            path,
            f"it holds several cameras: {listed[:400]}. Choose one by a part of its name, as in "
            f"--intrinsics {path}#NAME",
        )
    if len(found) != 1:
        raise _bad_intrinsics(
            path,
            "it should hold one 3x3 camera_matrix, or fx, fy, cx and cy. Give one camera's file",
        )
    return np.array(next(iter(found)))


def _distortion(path: Path, arrays: Arrays) -> Array:
    found = _named(arrays, _DISTORTION) or _from_single_terms(path, arrays)
    if not found and (radial := _named(arrays, "radial_?distortion")):  # MATLAB's
        tangential = _named(arrays, "tangential_?distortion") or [np.zeros(2)]
        found = [np.concatenate([radial[0][:2], tangential[0], radial[0][2:]])]
    # OpenCV's matrices may have any name, and NumPy's none.
    typed = {array.name.removesuffix(".dt") for array in arrays if array.name.endswith(".dt")}
    found = found or [
        _vectors(array)[0]
        for array in arrays
        if len(array.cells) in (4, 5, 8, 14)
        and (array.name in typed or re.search(r"^arr_\d|(?i:dist)", array.name))
        and any(map(is_number, array.cells))
    ]
    found = found or [_vectors(array)[0] for array in arrays if _could_be_distortion(array)]
    if len({tuple(terms) for terms in found}) > 1:
        raise _bad_intrinsics(
            path, "several nodes could be the distortion. Name one distortion_coefficients"
        )
    return found[0] if found else np.zeros(5)


def _from_single_terms(path: Path, arrays: Arrays) -> list[Array]:
    """The distortion, if each term has its own name. A broken one must not count as zero."""
    terms = {}
    for name in _TERMS:
        filled = [array for array in _arrays_named(arrays, name) if any(array.cells)]
        if filled:
            terms[name] = _vectors(filled[0])[0][-1]
    if terms.get("k4") and "p1" not in terms:
        raise _fisheye(path)
    return [np.array([terms.get(name, 0) for name in _TERMS])] if _TERMS[0] in terms else []


def _could_be_distortion(array: NamedArray) -> bool:
    """Whether it is as long as OpenCV's terms, with small tangential ones. One may be broken."""
    broken = [cell for cell in array.cells if not is_number(cell)]
    if len(array.cells) not in (5, 8, 14) or len(broken) > 1:
        return False
    return not any(abs(to_number(cell)) >= MAX_TANGENTIAL for cell in array.cells[2:4])


def _with_five_terms(path: Path, lens: Lens, terms: Array) -> Lens:
    """The five terms that bend rays most nearly as a rational or thin-prism model does."""
    pixels = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1).T * lens.size
    rays = cv2.undistortPoints(pixels[:, None], lens.matrix, terms).reshape(-1, 2)
    points = np.column_stack([np.clip(np.nan_to_num(rays), -9, 9), np.ones(len(rays))])
    wanted = cv2.projectPoints(points, np.zeros(3), np.zeros(3), lens.matrix, terms)[0]
    ideal = Lens(lens.pinhole, np.zeros(5), lens.size)
    bend = np.nan_to_num(wanted.reshape(-1, 2) - ideal.project(points)).ravel()
    by_terms = ideal.parameter_jacobian(points)[..., 4:].reshape(-1, 5)
    five = np.linalg.lstsq(by_terms, bend)[0]
    miss = float(np.sqrt(2 * np.mean((by_terms @ five - bend) ** 2)))
    if not miss < MAX_REFIT_PX:
        raise _bad_intrinsics(
            path,
            f"k1, k2, p1, p2 and k3 miss its {len(terms)} distortion terms by {miss:.1f} px RMS. "
            "Give rectified images with --rectified",
        )
    return Lens(lens.pinhole, np.asarray(five, dtype=float), lens.size)
