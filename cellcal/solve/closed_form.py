"""Answers that need no starting guess. The estimator starts from them."""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.result import Mount
from cellcal.solve.readings.pairs import between_parents


def _offset_and_point(rotations: Array, shifts: Array) -> tuple[Array, Array]:
    """Solve rotation · offset + shift = point. Callers check first that the poses turn enough."""
    minus_one = np.broadcast_to(-np.eye(3), rotations.shape)
    rows = np.concatenate([rotations, minus_one], axis=2).reshape(-1, 6)
    answer = np.asarray(np.linalg.lstsq(rows, -shifts.ravel())[0], dtype=float)
    return answer[:3], answer[3:]


def pivot(base_T_flange: Array) -> dict[str, Array]:
    tip, point = _offset_and_point(base_T_flange[:, :3, :3], base_T_flange[:, :3, 3])
    return {"tip": tip, "point": point}


def hand_eye(base_T_flange: Array, mount: Mount, camera_T_board: Array) -> dict[str, Array]:
    """Solve camera · camera_T_board = parents · board, rotations first, by Kronecker product."""
    parents = between_parents(base_T_flange, mount)
    product = np.einsum("nij,nkl->ikjl", parents[:, :3, :3], camera_T_board[:, :3, :3])
    left, _, right = np.linalg.svd(product.reshape(9, 9))
    pair = np.array([left[:, 0], right[0]]).reshape(2, 3, 3)
    camera_turn, board_turn = g.nearest_rotation(pair * np.sign(np.linalg.det(pair[0])))
    shifts = parents[:, :3, 3] - camera_T_board[:, :3, 3] @ camera_turn.T
    board_shift, camera_shift = _offset_and_point(parents[:, :3, :3], shifts)
    return {"camera": g.pose(camera_turn, camera_shift), "board": g.pose(board_turn, board_shift)}
