"""The layout of a MAT-file, checked before SciPy reads it.

SciPy trusts the sizes that a file claims, and its compiled reader crashes where an array's numbers
are missing.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from itertools import islice

import numpy as np

from cellcal.formats.files import MAX_TEXT_BYTES
from cellcal.formats.tree import MAX_DEPTH

_HEADER_BYTES = 128
# The types of elements.
_MATRIX = 14
_COMPRESSED = 15
_PLAIN = {*range(1, 8), 9, 12, 13, 16, 17, 18}
_TYPES = _PLAIN | {_MATRIX, _COMPRESSED}
# The classes of arrays. Text, sparse and numeric ones hold this many elements of plain data.
_DATA_ELEMENTS = {4: 1, 5: 3, **dict.fromkeys(range(6, 16), 1)}
_OPAQUE = 17
_COMPLEX_FLAG = 0x800


def unpacked_sizes(content: bytes) -> Iterator[int]:
    """The bytes that each element unpacks to. It raises if the file is damaged."""
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    return _sizes(memoryview(content)[_HEADER_BYTES:], order, 0)


def _sizes(content: memoryview, order: str, depth: int) -> Iterator[int]:
    if depth > MAX_DEPTH:
        raise ValueError("the elements nest too deeply")
    for kind, body in _elements(content, order):
        if kind == _COMPRESSED:
            inner = zlib.decompressobj().decompress(body, MAX_TEXT_BYTES + 1)
            yield len(inner)
            yield from _sizes(memoryview(inner), order, depth + 1)
        elif kind == _MATRIX and body:
            claimed = _claimed_values(body, order)
            yield claimed if claimed > len(body) else 0
            yield from _sizes(body, order, depth + 1)
        else:
            yield 0


def _elements(content: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(content):
        kind, size = struct.unpack_from(f"{order}II", content, at)
        if kind >> 16:  # a small element, which lies within its tag
            kind, size = kind & 0xFFFF, 0
        body = content[at + 8 : at + 8 + size]
        if len(body) < size or kind not in _TYPES:
            raise ValueError("an element is cut short, or of no known type")
        yield kind, body
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _claimed_values(array: memoryview, order: str) -> int:
    """How many values an array claims. Its flags, shape and name must be followed by its data."""
    (_, flags), (_, shape), _name, *data = islice(_elements(array, order), 7)
    bits, _ = struct.unpack(f"{order}II", flags)
    array_class = bits & 0xFF
    if array_class == _OPAQUE:  # MATLAB's own objects have no shape
        return 0
    if array_class in _DATA_ELEMENTS:
        needed = _DATA_ELEMENTS[array_class] + bool(bits & _COMPLEX_FLAG)
        if len(data) < needed or any(kind not in _PLAIN for kind, _ in data):
            raise ValueError("an array lacks its data")
    lengths = np.frombuffer(shape, f"{order}i4").tolist()
    if len(lengths) < 2:
        raise ValueError("an array has no shape")
    return math.prod(max(1, abs(length)) for length in lengths)
