"""The named arrays in plain text: tables, rows of bare numbers, labelled lines and logs.

A run of numbers belongs to the words before it on its line. Without any, it belongs to the title
above it. Counters and dates are no part of a name, so `Touch 1` and `Touch 2` are one array.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from cellcal.errors import BadInput
from cellcal.formats import names
from cellcal.formats.columns import lacking, names_other_vectors, names_poses
from cellcal.formats.lines import Line, Run, parse_line, tokens
from cellcal.formats.named_array import NUMBER, NamedArray, Origin, require_few, require_few_cells
from cellcal.formats.table import Table, find_table, is_comment

MAX_TABLES = 10
POSE_WIDTHS = (6, 7, 12, 16)
_LINES_IN_A_POSE = {1: 6, 2: 3, 3: 2, 4: 4}  # by the numbers in a line
_WRAPPED_LIST = re.compile(r"\[[^][\n;]{1,99}(?:\n[^][\n;]{1,99}){1,5}\][], )]{0,9}$", re.MULTILINE)


def text_arrays(path: Path, text: str) -> list[NamedArray]:
    """The arrays of each table, and of the lines before, between and after the tables."""
    lines = text.split("\n")
    arrays: list[NamedArray] = []
    start = 0  # how many lines are read
    for _ in range(MAX_TABLES):
        # Empty lines stand for those that were read, so that the others keep their numbers.
        table = _next_table(path, "\n" * start + "\n".join(lines[start:]))
        if table is None:
            break
        above = lines[start : table.start - 1]
        arrays += _free_arrays(path, above, start)
        title = _title_among(above)
        if start and any(array.title == title for array in arrays):
            title = f"{title} from line {table.start}".strip()
        arrays += table.arrays(title)
        if table.end is None:
            return arrays
        start = table.end - 1
        if _goes_on(table, lines[start:]):
            start -= 1
            lines[start : start + 2] = [lines[start + 1], lines[table.start - 1]]
    return arrays + _free_arrays(path, lines[start:], start)


def _next_table(path: Path, text: str) -> Table | None:
    if table := find_table(path, text, names_poses):
        return table
    with suppress(BadInput):  # a title can pass for such a header, and then suits no row
        return find_table(path, text, names_other_vectors)
    return None


def _goes_on(table: Table, lines: list[str]) -> bool:
    """Whether these lines are a new title, and then more rows for the table's header."""
    filled = (line.split(table.separator) for line in lines if line.strip(" \t,;|"))
    title, row = [*islice(filled, 2), [], []][:2]
    return len(row) == len(table.header) and not (names_poses(title) or names_poses(row))


def _title_among(lines: list[str]) -> str:
    parsed = (parse_line(line.lstrip("# ")) for line in lines[::-1])
    return next((line.wording for line in parsed if line.is_title), "")


def _free_arrays(path: Path, texts: list[str], offset: int) -> list[NamedArray]:
    """The arrays in lines that are no table. `offset` lines of the file come before them."""
    text = _WRAPPED_LIST.sub(_on_one_line, "\n".join(texts))
    require_few_cells(text.count(","), path)
    if filled := [line for line in texts if re.match(r"[^#]*?\d", line)]:
        typical = parse_line(filled[len(filled) // 2])
        require_few(len(filled) // _LINES_IN_A_POSE.get(typical.count, 1), path)
    lines = list(map(parse_line, text.split("\n")))
    _require_no_broken_header(path, lines, offset)
    _mend_broken_rows(lines)
    _mend_named_values(lines)
    _mend_broken_paragraphs(lines)
    found: dict[tuple[str, str], NamedArray] = {}
    for title, key, cells, origin in _rows(path, lines, offset):
        # One letter's case can matter, as in R and r. A word's is a slip of typing.
        spelling = key.lower().rstrip(".") if len(key) > 2 else key
        array = found.setdefault((title, spelling), NamedArray(key, [], [], title))
        array.rows.append(cells)
        array.origins.append(origin)
    return [_by_paragraph(_without_counters(array)) for array in found.values()]


def _rows(
    path: Path, lines: list[Line], offset: int
) -> Iterator[tuple[str, str, list[str], Origin]]:
    """Each run of numbers and each image's name, after the title and the key of its array."""
    title = side = comment = label = ""
    block = 1
    open_brackets = 0  # of the list that `label` began
    for index, line in enumerate(lines):
        if is_comment(line.text.strip()):
            is_continued = index and is_comment(lines[index - 1].text.strip())
            if not (is_continued and names.sides_in(comment)) or names.sides_in(line.text):
                comment = line.text.strip("# \t")[:200]
        elif line.is_title:
            title = line.wording
            side = title if names.side_of(title) else side
            open_brackets = 0
        elif index and lines[index - 1].runs and not line.runs:
            block += 1
            open_brackets = 0
        if not (line.runs or line.images):
            continue
        headings = (title, side, comment, line.wording, f"block {block}")
        origin = Origin(f"{path}, line {offset + index + 1}", headings)
        for run in line.runs:
            if run.label or open_brackets <= 0:
                label = run.key
                open_brackets = 0
            # A label outranks a title, but an old result must not join the rows of its label.
            has_title = not label or names.has_word(title, names.RESULT_WORDS)
            yield title if has_title else "", label, run.cells, origin
        if label and not line.is_title:
            open_brackets += line.text.count("[") - line.text.count("]")
        for column, name in enumerate(line.images):
            is_first = line.runs and line.text.lstrip("\"' [(").startswith(name)
            yield "", "image" if is_first else f"mentioned {column}", [name], origin


def _on_one_line(match: re.Match[str]) -> str:
    """A list that NumPy wrapped, whose last line is the shortest, on one line again."""
    counts = [len(re.findall(NUMBER, line)) for line in match[0].split("\n")]
    if 0 < counts[-1] < counts[0]:
        return match[0].replace("\n", " ") + "\n" * (len(counts) - 1)
    return match[0]


def _mend_broken_rows(lines: list[Line]) -> None:
    """Put a damaged row back among its like, so that it is refused and not silently left out."""
    wordings = Counter(line.wording for line in lines if line.runs)
    for index, line in enumerate(lines):
        if not (line.words and line.count >= 3 and wordings[line.wording] == 1):
            continue
        rows = [
            other
            for other in lines[max(0, index - 2) : index + 3]
            if len(other.runs) == 1
            and wordings[other.wording] > 1
            and other.count == line.count + 1
        ]
        if like := next((row for row in rows if _has_a_word_for_a_number(line, row)), None):
            line.runs = [replace(like.runs[0], cells=tokens(line.text)[len(like.words) :])]
        elif len(rows) > 2 and len(line.runs) == 1:  # it is among them, and has lost its start
            line.runs = [replace(rows[0].runs[0], cells=line.runs[0].cells)]


def _mend_named_values(lines: list[Line]) -> None:
    """Give an empty value to a line such as `X= Y=2 Z=3 …`, whose like have them all."""
    wordings = Counter(line.wording for line in lines if len(line.runs) >= min(POSE_WIDTHS))
    for index, line in enumerate(lines):
        if len(line.runs) < min(POSE_WIDTHS) - 1 or wordings[line.wording] > 1:
            continue
        own = {run.last_word: run.cells for run in line.runs}
        for like in lines[max(0, index - 2) : index + 3]:
            missing = {run.last_word for run in like.runs} - own.keys()
            if wordings[like.wording] > 1 and len(missing) == 1:
                line.runs = [replace(run, cells=own.get(run.last_word, [""])) for run in like.runs]
                break


def _mend_broken_paragraphs(lines: list[Line]) -> None:
    """Where poses have one number on each line, a word in a number's place is no title."""
    groups = groupby(lines, key=lambda line: bool(line.runs or line.words))
    paragraphs = [list(group) for is_filled, group in groups if is_filled]
    sound = Counter(len(each) for each in paragraphs if all(map(_is_a_lone_number, each)))
    for paragraph in paragraphs:
        others = [line for line in paragraph if not _is_a_lone_number(line)]
        if len(paragraph) in POSE_WIDTHS and sound[len(paragraph)] > 1 and len(others) == 1:
            others[0].runs = [Run("", [others[0].text.strip()])]
            others[0].words = []


def _is_a_lone_number(line: Line) -> bool:
    return line.count == 1 and not line.words


def _has_a_word_for_a_number(line: Line, whole: Line) -> bool:
    has_one_more_word = len(line.words) == len(whole.words) + 1
    return has_one_more_word and line.text.count(":") == whole.text.count(":")


def _require_no_broken_header(path: Path, lines: list[Line], offset: int) -> None:
    first = next((index for index, line in enumerate(lines) if line.count >= 3), 0)
    above = [index for index in range(first) if lines[index].words]
    if not above or lines[first].words:
        return
    text = lines[above[-1]].text
    header = re.split(r"[,;\t|]", text)
    if missing := lacking(header if len(header) > 1 else text.split()):
        raise BadInput(
            "bad-header",
            f"{path}, line {offset + above[-1] + 1}: the header has no column for "
            f"{', '.join(missing)}. Give it x,y,z,rx,ry,rz, or the whole of another rotation such "
            "as qx,qy,qz,qw.",
        )


def _without_counters(array: NamedArray) -> NamedArray:
    """The array without a count or a size above it, or lines that number its rows or columns."""
    wide = [row for row, cells in enumerate(array.rows) if len(cells) >= 3]
    if not wide or array.key:
        return array
    numbering = [str(column) for column in range(len(array.rows[wide[0]]))]
    first = wide[0] + 1 if array.rows[wide[0]] == numbering and wide[1:] else wide[0]
    rows = islice(enumerate(array.rows), first, None)
    kept = [row for row, cells in rows if not (len(cells) == 1 and cells[0].isdigit())]
    return array.taking(kept)


def _by_paragraph(array: NamedArray) -> NamedArray:
    """The array with a row for each paragraph, if each holds one pose in several short lines."""
    if array.key or array.width > 3:
        return array
    blocks = groupby(range(len(array)), key=lambda row: array.origins[row].headings[-1])
    parts = [array.taking(rows) for _, rows in blocks]
    origins = [part.origins[0] for part in parts]
    merged = replace(array, rows=[part.cells for part in parts], origins=origins)
    return merged if len(parts) > 1 and merged.width in POSE_WIDTHS else array
