"""Tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.files import read_text

MAX_ROWS = 50_000
SEPARATORS = ",;\t| "
HEADER_WITHIN = 30  # rows that are not empty


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]  # in lower case
    lines: list[int]  # each row's line in the file
    rows: list[list[str]]

    def fault(self, row: int, message: str) -> BadInput:
        return BadInput("bad-row", f"{self.path}, line {self.lines[row]}: {message}")

    def text(self, name: str) -> list[str]:
        if self.header.count(name) != 1:
            raise BadInput(
                "bad-header",
                f"{self.path} has {self.header.count(name)} columns named {name!r}. Give it "
                "exactly one.",
            )
        column = self.header.index(name)
        return [row[column] for row in self.rows]

    def numbers(self, names: Sequence[str]) -> Array:
        columns = [
            [self._number(row, name, cell) for row, cell in enumerate(self.text(name))]
            for name in names
        ]
        return np.array(columns).T

    def _number(self, row: int, name: str, cell: str) -> float:
        try:
            # Metres and radians never reach the thousands, so a comma can only be a decimal one.
            value = float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.fault(
                row, f"{name} is {cell[:40]!r}. Write a number there, or remove the row."
            )
        return value


def read_table(path: Path, required: Sequence[str]) -> Table:
    """The rows below the header that names the `required` columns, whatever the separator."""
    text = read_text(path)
    for separator in SEPARATORS:
        rows = _rows(path, text, separator)
        for _, cells in islice(rows, HEADER_WITHIN):
            header = [cell.lower().lstrip("# ") for cell in cells]
            if set(required) <= set(header):
                return _collect(path, header, rows)
    raise BadInput(
        "bad-header",
        f"{path} has no header that names the columns {','.join(required)}. "
        f"Its first line is {text.strip().partition(chr(10))[0][:80]!r}. Put that header above "
        "the numbers.",
    )


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise BadInput(
            "bad-row", f"{path}, line {reader.line_num}: {error}. Save the file again as CSV."
        ) from None


def _collect(path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Table:
    while not header[-1]:
        header.pop()
    table = Table(path, header, [], [])
    for line, cells in rows:
        # A spreadsheet's #VALUE! is a broken row, not a comment.
        if cells[0].startswith("#") and not re.fullmatch(r"#[A-Z/0]+[!?]?", cells[0]):
            continue
        if len(table.rows) == MAX_ROWS:
            raise BadInput("too-large", f"{path} has over {MAX_ROWS} rows. Keep fewer of them.")
        table.lines.append(line)
        table.rows.append(cells)
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise table.fault(
                -1,
                f"it has {len(cells)} values, but the header names {len(header)}. "
                "Give each column one value, or remove the row.",
            )
    if not table.rows:
        raise BadInput("empty-file", f"{path} has a header but no rows. Add a row for each pose.")
    return table
