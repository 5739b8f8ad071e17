"""YAML, JSON and XML as one tree of dicts, lists and text, and the named arrays in such a tree.

The tree is built from the parsers' events, so that nesting is refused before anything recurses,
no tag is acted on, and OpenCV's own tags do no harm.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias
from xml.parsers import expat

import cv2
import yaml

from cellcal.errors import BadInput
from cellcal.formats.files import IMAGE_SUFFIXES, natural_order
from cellcal.formats.named_array import NUMBER, NamedArray, Origin, bad_row, from_records

MAX_BYTES = 10_000_000
MAX_NODES = 250_000
MAX_DEPTH = 20
MAX_BRACKETS = 2000  # OpenCV's parser recurses, and deep nesting would overflow its stack
MIN_NUMBERED_KEYS = 3
_LIST_AS_TEXT = re.compile(rf"(?:p?[\[(] ?)?({NUMBER}(?:[,;\s]+{NUMBER}){{2,}}) ?[\])]?")


class Text(str):
    """Text that knows its line."""

    line: int


Node: TypeAlias = "str | list[Node] | dict[str, Node]"


class _Builder:
    """Each open collection is a list of its items. A mapping's keys and values alternate."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes = 0
        self.stack: list[list[Node]] = [[]]

    def fault(self, line: int, message: str) -> BadInput:
        return BadInput("bad-syntax", f"{self.path}, line {line}: {message}.")

    def count(self, at_least: int = 0) -> None:
        self.nodes += 1
        if max(self.nodes, at_least) > MAX_NODES or len(self.stack) > MAX_DEPTH:
            raise BadInput(
                "too-large",
                f"{self.path} has over {MAX_NODES} values, or nests deeper than {MAX_DEPTH}. "
                "Check that it is the right file.",
            )

    def text(self, value: str, line: int) -> None:
        self.count()
        text = Text(value)
        text.line = line
        self.stack[-1].append(text)

    def open(self) -> None:
        self.count()
        self.stack.append([])

    def close(self, *, as_mapping: bool, line: int) -> None:
        items = self.stack.pop()
        mapping: dict[str, Node] = {}
        for key, value in zip(items[::2], items[1::2], strict=True) if as_mapping else ():
            if not isinstance(key, Text) or key in mapping:
                raise self.fault(
                    getattr(key, "line", line), "this key is repeated or no name. Correct it"
                )
            mapping[key] = value
        self.stack[-1].append(mapping if as_mapping else items)


def read_tree(path: Path, text: str) -> Node:
    """Several YAML documents, as `ros2 topic echo` prints them, make a list."""
    if len(text) > MAX_BYTES:
        raise BadInput(
            "too-large", f"{path} is over {MAX_BYTES / 1e6:g} MB. Check that it is the right file."
        )
    text = _without_base64(path, text)
    builder = _Builder(path)
    builder.count(at_least=text.count(","))  # spares parsing up to the limit
    read = _read_xml if text.lstrip().startswith("<") else _read_yaml
    read(builder, text)
    documents = [document for document in builder.stack[0] if document]
    return documents[0] if len(documents) == 1 else documents


def _without_base64(path: Path, text: str) -> str:
    """The text, with any Base64 matrices of OpenCV's FileStorage written out as numbers."""
    if not re.search(r'\$base64\$|!!binary|type_id="binary"', text):
        return text
    if len(re.findall(r"[\[{<]", text)) > MAX_BRACKETS:
        raise BadInput("too-large", f"{path} has too many Base64 matrices. Write it as text.")
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = {name: storage.getNode(name) for name in storage.root().keys()}  # noqa: SIM118
        sizes = {name: node.real() for name, node in nodes.items() if node.isInt()}
        matrices = {
            name: node.mat().ravel().tolist() for name, node in nodes.items() if node.isMap()
        }
    except (cv2.error, SystemError, AttributeError):
        raise BadInput(
            "bad-intrinsics", f"{path}: OpenCV cannot read its Base64 matrices. Write it again."
        ) from None
    return json.dumps(sizes | matrices)


def _read_yaml(builder: _Builder, text: str) -> None:
    # OpenCV's first line is not YAML.
    text = re.sub(r"^([ \t]*)%YAML", r"\1#", text, count=1, flags=re.MULTILINE)
    # Nor are JSON's halves of a character, or the comments that people add to it.
    text = re.sub(r"\\u[dD][89a-fA-F]\w\w|^ *//.*", "", text, flags=re.MULTILINE)
    text = text.replace("\u00a0", " ")
    if re.match(r"\s*\{.*\} *\n\s*\{", text):  # JSON with a record on each line
        text = re.sub(r"^(?=\{)", "--- ", text, flags=re.MULTILINE)
    try:
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.ScalarEvent):
                builder.text(event.value, line)
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.open()
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close(as_mapping=isinstance(event, yaml.MappingEndEvent), line=line)
            elif isinstance(event, yaml.AliasEvent):
                raise builder.fault(line, "aliases are not read. Write the value out")
    except yaml.MarkedYAMLError as error:
        mark, opened = error.problem_mark, error.context_mark
        within = f", in what starts at line {opened.line + 1}" if opened else ""
        raise builder.fault(
            mark.line + 1 if mark else 1, f"{error.problem}{within}. Correct the file"
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise builder.fault(line, f"{error.reason}. Save the file again as plain text") from None


def _read_xml(builder: _Builder, text: str) -> None:
    """An element is its words, or else a mapping of its attributes and children.

    Children of one name make a list.
    """
    parser = expat.ParserCreate()
    parser.buffer_text = True
    words: list[str] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(re.findall(r"\d\.\d", "".join(words)[:2000])) >= 3:
            line = parser.CurrentLineNumber
            raise builder.fault(line, "numbers before this tag lie in no tag of their own. Add it")
        builder.text(name, parser.CurrentLineNumber)
        builder.open()
        for key, value in attributes.items():
            start(key, {})
            words.append(value)
            end(key)
        words.clear()

    def end(_name: str) -> None:
        line = parser.CurrentLineNumber
        items = builder.stack[-1]
        children: dict[str, list[Node]] = {}
        for key, child in zip(items[::2], items[1::2], strict=True):
            children.setdefault(str(key), []).append(child)
        items.clear()
        if own := "".join(words).replace(",", " ").split(maxsplit=MAX_NODES):
            for word in own:
                builder.text(word, line)
        else:
            for key, same in children.items():
                builder.text(key, line_of(same) or line)
                items.append(same if len(same) > 1 else same[0])
        words.clear()
        builder.close(as_mapping=not own, line=line)

    def refuse(*_: object) -> None:
        raise builder.fault(parser.CurrentLineNumber, "a DOCTYPE is not read. Remove it")

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = words.append
    parser.StartDoctypeDeclHandler = refuse
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        message = f"{expat.ErrorString(error.code)}. Correct the file, or save it again"
        raise builder.fault(error.lineno, message) from None
    del builder.stack[0][0]  # the root's name


def tree_arrays(path: Path, node: Node, name: str = "") -> Iterator[NamedArray]:
    """The arrays in a tree. The items of a list, or values under numbered keys, are their rows."""
    if isinstance(node, dict):
        _require_whole_matrix(path, node)
        numbered = _numbered_keys(node)
        for pattern, keys in numbered.items():
            yield from _rows(path, [node[key] for key in keys], _joined(name, pattern, {}))
            if keys[0].lower().endswith(IMAGE_SUFFIXES):
                yield from _rows(path, keys, "mentioned")
        listed = {key for keys in numbered.values() for key in keys}
        for key, value in node.items():
            if key not in listed:
                yield from tree_arrays(path, value, _joined(name, key, value))
    elif isinstance(node, str) or all(map(_is_one_value, node)):
        yield from _rows(path, [node], name)
    elif len(node) == 1:
        yield from tree_arrays(path, node[0], name)
    elif len(node) == 2 and all(map(_is_long_list, node)):  # as in `(flanges, boards)`
        yield from tree_arrays(path, dict(zip(("first", "second"), node, strict=True)), name)
    else:
        yield from _rows(path, node, name)


def _require_whole_matrix(path: Path, node: dict[str, Node]) -> None:
    """OpenCV and ROS state the size of a pose or a camera matrix beside its values."""
    rows, columns, data = (node.get(key) for key in ("rows", "cols", "data"))
    if not (data and rows in ("3", "4") and columns in ("3", "4")):
        return
    count = len(_cells(data))
    if count < int(str(rows)) * int(str(columns)):
        raise bad_row(
            f"{path}, line {line_of(data) or 1}",
            f"this matrix is {rows} by {columns}, but has only {count} values. Correct it.",
        )


def _is_one_value(node: Node) -> bool:
    return isinstance(node, str) and len(_numbers_in(node)) == 1


def _is_long_list(node: Node) -> bool:
    return isinstance(node, list) and len(node) > 4 and not isinstance(node[0], str)


def _joined(name: str, key: str, value: Node) -> str:
    # OpenCV, ROS and others keep a matrix's values under `data`.
    is_matrix = key.lower() == "data" and isinstance(value, list) and bool(name)
    return name if is_matrix else f"{name}.{key[:80]}".strip(".")


def _numbered_keys(node: dict[str, Node]) -> dict[str, list[str]]:
    """Keys such as `shot1` and `shot2`, in natural order, under the pattern that they share."""
    series: dict[str, list[str]] = {}
    for key, value in node.items():
        is_single = isinstance(value, str) or (len(value) == 1 and isinstance(value, list))
        if re.search(r"\d", key) and not (is_single and len(_cells(value)) == 1):
            series.setdefault(re.sub(r"\d+", "*", key), []).append(key)
    series = {pattern: keys for pattern, keys in series.items() if len(keys) >= MIN_NUMBERED_KEYS}
    for pattern, keys in list(series.items()):
        # In `T1_7` and `T2_7`, the first number says which list it is.
        starts = [re.split(r"(?<=\d)(?=\D)", key)[0] for key in keys]
        if re.match(r"[A-Za-z]+\*.*\*", pattern) and len(set(starts)) <= len(keys) / 2:
            del series[pattern]
            for start, key in zip(starts, keys, strict=True):
                series.setdefault(start + pattern.partition("*")[2], []).append(key)
    return {pattern: sorted(keys, key=natural_order) for pattern, keys in series.items()}


def _rows(path: Path, records: Sequence[Node], name: str) -> list[NamedArray]:
    first_line = line_of(list(records))

    def place(row: int, node: Node) -> str:
        line = line_of(node) or first_line
        return f"{path}, line {line}" if line else f"{path}, {name} row {row}".replace("  ", " ")

    fields = [
        [
            NamedArray(key, [cells], [Origin(place(row, cells[0]))])
            for key, cells in _fields(record, name).items()
        ]
        for row, record in enumerate(records)
    ]
    return from_records(fields, [place(row, record) for row, record in enumerate(records)])


def _fields(record: Node, name: str) -> dict[str, list[str]]:
    """All values of a record by their keys, however its lists nest."""
    fields: dict[str, list[str]] = {}

    def add(node: Node, name: str) -> None:
        if isinstance(node, str):
            fields.setdefault(name, []).extend(_numbers_in(node))
        elif isinstance(node, list):
            for item in node:
                add(item, name)
        else:
            for key, value in node.items():
                add(value, _joined(name, key, value))

    add(record, name)
    return fields


def _numbers_in(value: str) -> list[str]:
    """The value itself, or each of the numbers in one such as "0.4, 0.1, 0.3"."""
    if len(value) > 2000 or not (match := _LIST_AS_TEXT.fullmatch(value)):
        return [value]
    cells = [Text(cell) for cell in re.split(r"[,;\s]+", match[1])]
    for cell in cells:
        cell.line = line_of(value)
    return list(cells)


def _cells(node: Node) -> list[str]:
    return [cell for cells in _fields(node, "").values() for cell in cells]


def line_of(node: Node) -> int:
    """The first line of a node, or 0 in a binary file."""
    if isinstance(node, str):
        return getattr(node, "line", 0)
    return next((line_of(item) for item in node if item not in ([], {})), 0)


def entry(path: Path, node: Node, key: str) -> Node:
    if not (isinstance(node, dict) and key in node):
        place = f"{path}, line {line_of(node) or 1}"
        raise bad_row(place, f"{key} is missing here. Add it, or remove the entry.")
    return node[key]
