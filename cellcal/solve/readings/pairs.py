"""Pose pairs: the flange's pose with the board's pose in the camera."""

from dataclasses import dataclass

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.result import Mount
from cellcal.solve.model import Rows, Values
from cellcal.solve.readings.arm import ArmPoses


def between_parents(base_T_flange: Array, mount: Mount) -> Array:
    """The pose of what holds the board, in the frame of what holds the camera."""
    return g.invert(base_T_flange) if mount == "eye-in-hand" else base_T_flange


def predict_boards(base_T_flange: Array, mount: Mount, values: Values) -> Array:
    return g.invert(values["camera"]) @ between_parents(base_T_flange, mount) @ values["board"]


def board_offsets(arm: ArmPoses, mount: Mount, camera_T_board: Array, values: Values) -> Rows:
    """The predicted pose's offset from `camera_T_board`, with the arm's noise but no other."""
    flange = arm.flange(values)
    predicted = predict_boards(flange.pose, mount, values)
    rotation = predicted[:, :3, :3]
    turned = g.rotation_vector(rotation @ camera_T_board[:, :3, :3].mT)
    by_board = g.diagonal_blocks(rotation, np.linalg.solve(g.turn_by_vector(-turned), rotation))
    if mount == "eye-in-hand":
        by_flange = -g.adjoint(g.invert(values["board"]) @ flange.pose)
    else:
        by_flange = g.adjoint(g.invert(values["board"]))
    return flange.rows(
        residual=np.hstack([predicted[:, :3, 3] - camera_T_board[:, :3, 3], turned]),
        by_twist=by_board @ by_flange,
        jacobian={"board": by_board, "camera": -by_board @ g.adjoint(g.invert(predicted))},
        noise={},
    )


@dataclass(frozen=True)
class Pairs:
    """A camera knows depth and tilt less well than place and spin, so each has its own level."""

    arm: ArmPoses
    mount: Mount
    camera_T_board: Array

    def rows(self, values: Values) -> Rows:
        offsets = board_offsets(self.arm, self.mount, self.camera_T_board, values)
        sight = g.unit(self.camera_T_board[:, :3, 3] + 1e-9 * g.UP)
        along = sight[:, :, None] * sight[:, None, :]
        across, none = np.eye(3) - along, 0 * along
        noise = {
            "target_side": np.concatenate([across, none], axis=1),
            "target_depth": np.concatenate([along, none], axis=1),
            "target_tilt": np.concatenate([none, across], axis=1),
            "target_spin": np.concatenate([none, along], axis=1),
        }
        return Rows(offsets.residual, offsets.jacobian, {**offsets.noise, **noise})
