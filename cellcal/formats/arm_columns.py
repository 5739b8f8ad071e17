"""Numbers from a table by what its columns mean, in metres and radians whatever they are in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.columns import MAX_COLUMNS, Column, column_named, pick
from cellcal.formats.conventions import METRES, RADIANS
from cellcal.formats.files import read_text
from cellcal.formats.table import Table, find_table


@dataclass(frozen=True)
class Columns:
    table: Table
    columns: list[Column]

    @classmethod
    def find(cls, path: Path, required: Sequence[str]) -> Self | None:
        """None if no header has all of these."""

        def named(header: list[str]) -> list[Column]:
            return [column_named(name) for name in header[:MAX_COLUMNS] if name]

        table = find_table(
            path, read_text(path), lambda names: set(required) <= {c.role for c in named(names)}
        )
        return cls(table, named(table.header)) if table else None

    @property
    def roles(self) -> set[str]:
        return {column.role for column in self.columns}

    def lengths(self, roles: Sequence[str], limit: float, *, blanks: bool = False) -> Array:
        return self._numbers(roles, METRES, limit, "millimetres", "mm", blanks)

    def angles(self, roles: Sequence[str], limit: float, *, blanks: bool = False) -> Array:
        return self._numbers(roles, RADIANS, limit, "degrees", "deg", blanks)

    def _numbers(
        self,
        roles: Sequence[str],
        units: Mapping[str, float],
        limit: float,
        likely: str,
        short: str,
        blanks: bool,
    ) -> Array:
        """With `blanks`, a row may leave all these columns empty, and is then NaN."""
        table, picked = self.table, [pick(self.table, self.columns, role) for role in roles]
        if odd := [column.name for column in picked if column.unit not in (None, *units)]:
            raise BadInput(
                "bad-header", f"{table.path}: give {odd[0][:40]!r} in {' or '.join(units)}."
            )
        names = [column.name for column in picked]
        cells = zip(*map(table.text, names), strict=True)
        given = [row for row, some in enumerate(cells) if any(some) or not blanks]
        numbers = np.full((len(table.rows), len(names)), np.nan)
        if given:
            lines, rows = [table.lines[row] for row in given], [table.rows[row] for row in given]
            numbers[given] = replace(table, lines=lines, rows=rows).numbers(names)
        numbers *= [units.get(column.unit or "", 1) for column in picked]
        if (too_large := np.argwhere(np.abs(numbers) > limit)).size:
            row, column = too_large[0]
            raise table.fault(
                row,
                f"{roles[column]} is too large. Correct it or, if these columns are in {likely}, "
                f"name them `{roles[column]} [{short}]` and so on.",
            )
        return numbers
