"""Tables of joint angles: with a tracker's measurements, with wanted poses, or to be driven to."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput, Refusal
from cellcal.formats.poses import MAX_RADIANS, POSITION, ROTATION
from cellcal.formats.table import Table, read_table
from cellcal.solve.arm_samples import ArmSamples

MAX_METRES = 100.0  # a tracker may stand far off
MAX_SPREAD = 20.0


def joint_names(count: int) -> list[str]:
    return [f"q{joint + 1}" for joint in range(count)]


def read_samples(path: Path, count: int, *, one_point: bool = False) -> ArmSamples:
    """For an arm of `count` joints. A row whose x, y and z are all blank was not measured."""
    table = read_table(path, joint_names(count))
    if f"q{count + 1}" in table.header:
        raise BadInput(
            "bad-header",
            f"{path} has a column q{count + 1}, but the arm has {count} joints. Check --robot.",
        )
    joints, every = _joints(table, count), np.arange(len(table.rows))
    if one_point:
        return ArmSamples(every, joints)
    if not set(POSITION) & set(table.header):
        raise Refusal(
            "nothing-measured",
            f"{path} has joint angles but no columns x,y,z, and an arm learns nothing from its own "
            "encoders. Add a tracker's positions or, if the tip was held on one point in every "
            "row, give --one-point.",
        )
    positions = _where_given(table, POSITION)
    rows = every[np.isfinite(positions[:, 0])]
    if not rows.size:
        raise Refusal("nothing-measured", f"{path} has x,y,z blank in every row. Fill them in.")
    middle = np.median(positions[rows], axis=0)
    _require_within(table, positions, MAX_METRES, "position", "metres", "millimetres")
    if np.median(np.linalg.norm(positions[rows] - middle, axis=1)) > MAX_SPREAD:
        raise BadInput("bad-row", f"{path}: the positions look like millimetres. Give metres.")
    if len(rows) > 1 and not np.ptp(positions[rows], axis=0).any():
        return ArmSamples(rows, joints[rows])  # one point, whose place is then of no use
    turns = (
        _where_given(table, ROTATION) if set(ROTATION) & set(table.header) else positions * np.nan
    )
    _require_within(table, turns, MAX_RADIANS, "rotation vector", "radians", "degrees")
    rotations = g.turn(turns[rows]) if np.isfinite(turns[rows]).any() else None
    return ArmSamples(rows, joints[rows], positions[rows], rotations)


def read_starts(path: Path) -> Array:
    """The joints beside each wanted pose."""
    try:
        table = read_table(path, ["q1"])
    except BadInput:
        raise BadInput(
            "usage",
            "Several sets of joints reach a pose. Give --near-deg, or add the columns q1, q2... "
            f"to {path}, with joints near those that you want.",
        ) from None
    return _joints(table, len(set(joint_names(len(table.header))) & set(table.header)))


def _joints(table: Table, count: int) -> Array:
    joints = table.numbers(joint_names(count))
    _require_within(table, joints, 2 * MAX_RADIANS, "set of joint angles", "radians", "degrees")
    return joints


def _where_given(table: Table, names: Sequence[str]) -> Array:
    """NaN in the rows that leave all these columns blank."""
    given = [
        row for row, cells in enumerate(zip(*map(table.text, names), strict=True)) if any(cells)
    ]
    numbers = np.full((len(table.rows), len(names)), np.nan)
    if given:
        lines, rows = [table.lines[row] for row in given], [table.rows[row] for row in given]
        numbers[given] = replace(table, lines=lines, rows=rows).numbers(names)
    return numbers


def _require_within(
    table: Table, vectors: Array, limit: float, what: str, unit: str, likely: str
) -> None:
    if (too_large := (np.abs(vectors) > limit).any(axis=1)).any():
        raise table.fault(
            int(too_large.argmax()),
            f"this {what} is too large to be in {unit}. If it is in {likely}, convert it.",
        )


def joints_csv(joints: Array, **more: Sequence[str]) -> bytes:
    """In radians, with any more columns after them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*joint_names(joints.shape[1]), *more])
    writer.writerows(
        [*(f"{angle:z.8f}" for angle in row), *rest]
        for row, *rest in zip(joints, *more.values(), strict=True)
    )
    return text.getvalue().encode()
