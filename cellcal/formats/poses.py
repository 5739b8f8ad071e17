"""The plain pose file: x,y,z,rx,ry,rz as UR reports them, and optionally image and q1 to q6."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.table import Table, read_table
from cellcal.kinematics.chain import Chain
from cellcal.kinematics.models import ArmModel
from cellcal.solve.readings.arm import ArmPoses

POSITION = ("x", "y", "z")
ROTATION = ("rx", "ry", "rz")
JOINTS = ("q1", "q2", "q3", "q4", "q5", "q6")

MAX_METRES = 20.0
MAX_RADIANS = 2 * np.pi + 0.01  # UR's rotation vectors can be longer than π
# Factory calibration moves a flange by up to 8 mm and 0.9° from the nominal model's.
MODEL_MISMATCH = (25 * g.MM, np.radians(3))


@dataclass(frozen=True)
class PoseFile:
    table: Table
    poses: Array

    @classmethod
    def read(cls, path: Path) -> Self:
        table = read_table(path, POSITION + ROTATION)
        positions, rotations = table.numbers(POSITION), table.numbers(ROTATION)
        _require_within(table, positions, MAX_METRES, "position", "metres", "millimetres (mm)")
        _require_within(table, rotations, MAX_RADIANS, "rotation vector", "radians", "degrees")
        return cls(table, g.pose(g.turn(rotations), positions))

    def arm(self, model: ArmModel | None) -> ArmPoses:
        if model is None or not set(JOINTS) & set(self.table.header):
            return ArmPoses(self.poses)
        joints = self.table.numbers(JOINTS)
        _require_within(
            self.table, joints, 4 * MAX_RADIANS, "set of joint angles", "radians", "degrees"
        )
        arm = ArmPoses(self.poses, joints, Chain.nominal(model))
        # A constant difference is only an active TCP. Any other means the wrong arm or frame.
        offsets = arm.chain_T_reported
        usual = np.median(offsets, axis=0)
        shifts = np.linalg.norm(offsets[:, :3, 3] - usual[:3, 3], axis=1)
        wrong = (shifts > MODEL_MISMATCH[0]) | (g.angle_between(offsets, usual) > MODEL_MISMATCH[1])
        if wrong.any():
            raise self.table.fault(
                int(wrong.argmax()),
                f"these joint angles do not give this pose on a {model.name}. Check the model, "
                "and that poses are in the base frame, or leave out --robot.",
            )
        return arm

    def require_count(self, count: int, of: str) -> None:
        if len(self.poses) != count:
            raise BadInput(
                "count-mismatch",
                f"{self.table.path} has {len(self.poses)} poses, but there are {count} {of}. "
                "They pair one to one, so remove each that has lost its partner.",
            )


def _require_within(
    table: Table, vectors: Array, limit: float, what: str, unit: str, likely: str
) -> None:
    too_long = np.linalg.norm(np.clip(vectors, -2 * limit, 2 * limit), axis=1) > limit
    if too_long.any():
        raise table.fault(
            int(too_long.argmax()),
            f"this {what} is too large to be in {unit}. It looks like {likely}: convert it to "
            f"{unit}.",
        )
