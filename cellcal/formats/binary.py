"""The named arrays in NumPy's, MATLAB's and Excel's files. Nothing in a file is ever run."""

import csv
import io
import math
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellcal.errors import BadInput
from cellcal.formats.files import MAX_TEXT_BYTES
from cellcal.formats.layouts import share_of_rotations
from cellcal.formats.mat_layout import unpacked_sizes
from cellcal.formats.named_array import NamedArray, require_few, require_few_cells
from cellcal.formats.table import require_modest
from cellcal.formats.text import text_arrays
from cellcal.formats.tree import MAX_NODES, Node, tree_arrays

SUFFIXES = (".npy", ".npz", ".mat", ".xlsx", ".pkl", ".pickle")
_SAVE_AGAIN = "Save the plain numbers with numpy.save (.npy), or as CSV or JSON."
_PICKLE = f"holds a pickle, which is never loaded, since it can run any code. {_SAVE_AGAIN}"
_REFUSED = {
    b"\x80": _PICKLE,
    b"MATLAB 7.3": "is in MATLAB's format 7.3. Save it again with the option -v7.",
    b"\xd0\xcf\x11\xe0": "is an old or locked workbook. Save it as .xlsx or CSV, with no password.",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
}


def binary_arrays(path: Path) -> list[NamedArray] | None:
    """The file's arrays, or None if it is text."""
    with path.open("rb") as file:
        start = file.read(16)
    is_pickle = path.suffix.lower() in (".pkl", ".pickle")
    for magic, message in _REFUSED.items():
        if start.startswith(magic) or is_pickle:
            raise BadInput("bad-syntax", f"{path} {message}")
    if not start.startswith((b"\x93NUMPY", b"PK\x03\x04", b"MATLAB 5")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            if start.startswith(b"MATLAB"):
                contents = _load_matlab(path)
            elif start.startswith(b"PK") and _is_workbook(path):
                return _workbook_arrays(path)
            else:
                contents = _load_numpy(path)
            return list(tree_arrays(path, _Tree(path).of(contents)))
    except BadInput:
        raise
    except Exception as error:  # on a damaged file, these libraries raise errors of many kinds
        cause = f"is damaged, or no file of plain numbers. {_SAVE_AGAIN}"
        raise BadInput(
            "bad-syntax", f"{path} {_PICKLE if 'pickle' in str(error) else cause}"
        ) from None


def unknown_format(path: Path) -> BadInput:
    return BadInput(
        "bad-syntax",
        f"{path} is in a format that cellcal does not read. Unpack it if it is an archive, or "
        "save it as text, JSON, YAML, .xlsx, .mat (with -v7), .npy or .npz.",
    )


def _require_small_unpacked(path: Path, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise BadInput(
            "too-large", f"{path} unpacks to over {MAX_TEXT_BYTES / 1e6:g} MB. Keep fewer poses."
        )


def _is_workbook(path: Path) -> bool:
    """Whether the archive is Excel's and not NumPy's. Either is refused if it is too large."""
    with zipfile.ZipFile(path) as archive:
        _require_small_unpacked(path, sum(member.file_size for member in archive.infolist()))
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        contents = b"".join(map(archive.read, sheets))
        require_few(contents.count(b"</row>"), path)
        require_few_cells(sum(map(contents.count, (b"<c ", b"<c>", b"<c/>"))), path)
        if not (sheets or any(name.endswith(".npy") for name in archive.namelist())):
            raise unknown_format(path)
        return bool(sheets)


def _load_numpy(path: Path) -> object:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)


def _load_matlab(path: Path) -> object:
    from scipy.io import loadmat  # slow to import, and seldom needed

    unpacked = 0
    for count, size in enumerate(unpacked_sizes(path.read_bytes())):
        unpacked += size
        _require_small_unpacked(path, unpacked)
        _require_few_parts(path, count)
    variables = loadmat(path, appendmat=False, simplify_cells=True)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _require_few_parts(path: Path, count: int) -> None:
    if count >= MAX_NODES:
        raise BadInput("too-large", f"{path} has over {MAX_NODES} parts. Keep fewer poses.")


def _workbook_arrays(path: Path) -> list[NamedArray]:
    """Each sheet is read as a text table, so its rows are that text's lines."""
    import openpyxl  # slow to import, and seldom needed

    arrays = []
    cells = 0
    book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        rows = []
        for values in sheet.values:
            require_few_cells(cells := cells + max(len(values), 5), path)
            rows.append(["" if value is None else " ".join(str(value).split()) for value in values])
        width = max(map(len, rows), default=0)
        require_few_cells(width * len(rows), path)
        text = io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerows(row + [""] * (width - len(row)) for row in rows)
        require_modest(path, text.getvalue())
        own = text_arrays(Path(f"{path}, sheet {sheet.title}"), text.getvalue())
        arrays += [replace(a, title=f"{sheet.title}.{a.title}".strip(".")) for a in own]
    return arrays


class _Tree:
    """Turns what NumPy or SciPy loaded into a tree, within the limit on cells."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cells = 0

    def of(self, value: object) -> Node:
        if isinstance(value, dict):
            return {str(key): self.of(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.of(item) for item in value]
        if hasattr(value, "_fieldnames"):  # a struct in a cell array
            return {name: self.of(getattr(value, name)) for name in value._fieldnames}
        array = np.asarray(value)
        if array.dtype.names:
            return {name: self.of(array[name]) for name in array.dtype.names}
        require_few_cells(self.cells + math.prod(max(1, n) for n in array.shape), self.path)
        self.cells += max(1, array.size)
        if array.dtype.kind == "O" and array.ndim:
            return self.of(array.tolist())
        if array.dtype.kind in "fiu":
            array = _with_records_first(array.astype(float).squeeze())
            if array.ndim > 1 and array.size:
                rows_in_a_pose = 1 if array[0].size >= 6 else 4
                require_few(len(array) // rows_in_a_pose, self.path)
        elif array.dtype.kind != "U":
            return []
        cells: Node = array.astype(str).tolist()
        return cells


def _with_records_first(array: np.ndarray) -> np.ndarray:
    """The array with a pose or a view along its first axis. MATLAB's users put them last."""
    last_first = np.moveaxis(array, -1, 0) if array.ndim else array
    if array.ndim == 3:
        is_pixels = array.shape[1] == 2 and array.shape[2] > 4
        if is_pixels or share_of_rotations(last_first) > share_of_rotations(array):
            return last_first
    elif array.ndim == 2 and array.shape[0] in (3, 6, 7) and array.shape[1] > 8:
        columns = 3 if array.shape[1] == 9 else 4
        is_matrix = array.shape[1] in (9, 12, 16)
        if not (is_matrix and share_of_rotations(array.reshape(len(array), -1, columns)) > 0.5):
            return last_first
    return array
