"""Rigid transforms as 4x4 arrays, stacked along any leading axes. Metres and radians.

`a_T_b` takes points from frame b into frame a, so `a_T_b @ b_T_c` is `a_T_c`.
A twist is six numbers, shift then turn, in the frame that it moves: see `step`.

The two rotation conversions are written out, since importing scipy's takes a fifth of the time
of a whole `solve handeye`. The tests hold them to scipy's.
"""

import numpy as np
from numpy.typing import ArrayLike

from cellcal.arrays import Array

MM = 1e-3
UP = np.array([0.0, 0.0, 1.0])


def turn(rotation_vector: ArrayLike) -> Array:
    vector = np.asarray(rotation_vector, dtype=float)
    cross, halves = skew(vector), np.linalg.norm(vector, axis=-1)[..., None, None] / np.pi
    return np.asarray(
        np.eye(3) + np.sinc(halves) * cross + np.sinc(halves / 2) ** 2 / 2 * cross @ cross
    )


def rotation_vector(rotation: Array) -> Array:
    """By way of the quaternion q, which is the largest column of q qᵀ and so exact at any angle."""
    trace = np.trace(rotation, axis1=-2, axis2=-1)[..., None, None]
    outer = np.empty((*rotation.shape[:-2], 4, 4))
    outer[..., :3, :3] = rotation + rotation.mT + (1 - trace) * np.eye(3)
    outer[..., 3, :3] = outer[..., :3, 3] = (rotation - rotation.mT)[..., [2, 0, 1], [1, 2, 0]]
    outer[..., 3:, 3:] = 1 + trace
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)[..., None, None]
    quaternion = unit(np.take_along_axis(outer, largest, axis=-2)[..., 0, :])
    axis, cosine = quaternion[..., :3], quaternion[..., 3:]
    half = np.arctan2(np.linalg.norm(axis, axis=-1, keepdims=True), np.abs(cosine))
    return np.asarray(np.copysign(2, cosine) * axis / np.sinc(half / np.pi))


def angle_between(first: Array, second: Array) -> Array:
    """The angle between two rotations, or between the rotations of two poses."""
    chord = np.linalg.norm(first[..., :3, :3] - second[..., :3, :3], axis=(-2, -1))
    return np.asarray(2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1)))


def nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return np.asarray(left @ right)


def pose(rotation: ArrayLike | None = None, position: ArrayLike = (0, 0, 0)) -> Array:
    rotation = np.eye(3) if rotation is None else np.asarray(rotation)
    position = np.asarray(position)
    result = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], position.shape[:-1]), 4, 4))
    result[..., :3, :3] = rotation
    result[..., :3, 3] = position
    result[..., 3, 3] = 1
    return result


def from_vector(vector: Array) -> Array:
    """From x, y, z and a rotation vector, as UR writes a pose."""
    return pose(turn(vector[..., 3:]), vector[..., :3])


def to_vector(a_T_b: Array) -> Array:
    return np.concatenate([a_T_b[..., :3, 3], rotation_vector(a_T_b[..., :3, :3])], axis=-1)


def holding(point: Array, rotation: Array, at: Array) -> Array:
    """The pose with this rotation that puts its own `point` at the place `at`."""
    return pose(rotation, at - times(rotation, point))


def times(matrix: Array, vector: Array) -> Array:
    return np.asarray(matrix @ vector[..., None])[..., 0]


def invert(a_T_b: Array) -> Array:
    rotation = a_T_b[..., :3, :3].mT
    return pose(rotation, -times(rotation, a_T_b[..., :3, 3]))


def place(a_T_b: Array, point_in_b: Array) -> Array:
    """One point for each pose, in frame a."""
    return times(a_T_b[..., :3, :3], point_in_b) + a_T_b[..., :3, 3]


def place_all(a_T_b: Array, points_in_b: Array) -> Array:
    """A set of points [..., k, 3] for each pose, in frame a."""
    # Each coordinate lies together in memory, which numpy works through several times faster.
    return (a_T_b[..., :3, :3] @ points_in_b.mT + a_T_b[..., :3, 3:]).mT


def unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector, axis=-1, keepdims=True))


def step(a_T_b: Array, twist: Array) -> Array:
    return a_T_b @ from_vector(twist)


def difference(start: Array, end: Array) -> Array:
    """The twist for which `step(start, twist)` is `end`."""
    return to_vector(invert(start) @ end)


def skew(vector: Array) -> Array:
    """The matrix that takes the cross product with `vector`."""
    result = np.zeros((*vector.shape, 3))
    result[..., [2, 0, 1], [1, 2, 0]] = vector
    return result - result.mT


def diagonal_blocks(shift: Array, turning: Array) -> Array:
    result = np.zeros((*np.broadcast_shapes(shift.shape, turning.shape)[:-2], 6, 6))
    result[..., :3, :3] = shift
    result[..., 3:, 3:] = turning
    return result


def adjoint(a_T_b: Array) -> Array:
    """Re-express a small twist of frame b as a twist of the attached frame a."""
    rotation = a_T_b[..., :3, :3]
    result = diagonal_blocks(rotation, rotation)
    result[..., :3, 3:] = skew(a_T_b[..., :3, 3]) @ rotation
    return result


def point_by_twist(a_T_b: Array, point_in_b: Array) -> Array:
    """The derivative [..., 3, 6] of `place` by a twist of frame b."""
    rotation = a_T_b[..., :3, :3]
    by_turn = -rotation @ skew(point_in_b)
    return np.concatenate([np.broadcast_to(rotation, by_turn.shape), by_turn], axis=-1)


def turn_by_vector(vector: Array) -> Array:
    """The body-frame turn caused by a change of a rotation vector (the right Jacobian)."""
    # Below the floor both factors are at their limits, and their formulas lose precision.
    angle = np.maximum(np.linalg.norm(vector, axis=-1), 1e-4)[..., None, None]
    cross = skew(vector)
    first, second = (1 - np.cos(angle)) / angle**2, (angle - np.sin(angle)) / angle**3
    return np.asarray(np.eye(3) - first * cross + second * cross @ cross)


def step_by_twist(twist: Array) -> Array:
    """The twist at the end of a `step`, for a change of the twist that it took."""
    return diagonal_blocks(turn(-twist[..., 3:]), turn_by_vector(twist[..., 3:]))
