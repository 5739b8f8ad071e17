"""Forward kinematics of a serial arm, with its derivatives by joints and by link errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.kinematics.models import ArmModel


def _about_z(angle: Array) -> Array:
    result = np.zeros((*angle.shape, 4, 4))
    result[..., 0, 0] = result[..., 1, 1] = np.cos(angle)
    result[..., 1, 0] = np.sin(angle)
    result[..., 0, 1] = -result[..., 1, 0]
    result[..., 2, 2] = result[..., 3, 3] = 1
    return result


@dataclass(frozen=True)
class Chain:
    """base_T_flange = links[0] · Rz(q₁) · links[1] · Rz(q₂) · … · links[-1].

    A link's error is a twist applied just before its joint turns. So of each link's six
    error terms, the last is that joint's zero.
    """

    links: Array

    @classmethod
    def nominal(cls, model: ArmModel) -> Self:
        twists = g.turn(np.outer(model.alpha, [1, 0, 0]))
        offsets = np.column_stack([model.a, np.zeros_like(model.a), model.d])
        return cls(np.concatenate([np.eye(4)[None], g.pose(twists, offsets)]))

    def with_errors(self, errors: Array) -> "Chain":
        return Chain(
            np.concatenate([g.step(self.links[:-1], errors.reshape(-1, 6)), self.links[-1:]])
        )

    def frames(self, joints: Array) -> Array:
        """Each joint's frame after it has turned, then the flange: [..., joints + 1, 4, 4]."""
        turned = self.links[:-1] @ _about_z(joints)
        frames = [turned[..., 0, :, :]]
        for index in range(1, joints.shape[-1]):
            frames.append(frames[-1] @ turned[..., index, :, :])
        return np.stack([*frames, frames[-1] @ self.links[-1]], axis=-3)

    def flange(self, joints: Array) -> Array:
        return self.frames(joints)[..., -1, :, :]

    def by_joints(self, joints: Array) -> tuple[Array, Array]:
        """The flange's pose, and its twist [..., 6, joints] for a turn of each joint."""
        frames = self.frames(joints)
        flange_T_joint = g.invert(frames[..., -1:, :, :]) @ frames[..., :-1, :, :]
        axes = flange_T_joint[..., :3, 2]
        twists = np.concatenate([np.cross(flange_T_joint[..., :3, 3], axes), axes], axis=-1)
        return frames[..., -1, :, :], twists.mT

    def by_errors(self, joints: Array, errors: Array) -> tuple[Array, Array]:
        """The flange's pose with these link errors, and its twist [..., 6, 6·joints] by them."""
        frames = self.with_errors(errors).frames(joints)
        flange_T_link = (
            g.invert(frames[..., -1:, :, :]) @ frames[..., :-1, :, :] @ _about_z(-joints)
        )
        twists = g.adjoint(flange_T_link) @ g.step_by_twist(errors.reshape(-1, 6))
        columns = np.moveaxis(twists, -3, -2).reshape(*joints.shape[:-1], 6, -1)
        return frames[..., -1, :, :], columns
