"""The controller's factory calibration, as a chain whose frames lie where the arm's joints do.

Between nearly parallel axes, a calibrated DH table puts its frames hundreds of metres away. The
axes themselves are right, and they alone decide the flange's pose. So each nominal frame is moved
the shortest way onto its calibrated axis, which is exact and needs no iteration.
"""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import DeviceFault
from cellcal.kinematics.chain import Chain
from cellcal.kinematics.models import MODELS, ArmModel

# Published calibrations move a link by a few millimetres. The closest models differ by 19.
LARGEST_CORRECTION = 12 * g.MM
HOME = np.zeros(6)


def recognise(dh_table: Array, expected: ArmModel) -> tuple[ArmModel, Chain]:
    """The model that the table [theta, a, d, alpha] fits, preferring `expected`, and its chain."""
    if np.isfinite(dh_table).all():
        for model in (expected, *MODELS.values()):
            nominal = Chain.nominal(model)
            chain = _on_axes(nominal, _as_given(dh_table))
            if np.linalg.norm((chain.links - nominal.links)[:, :3, 3], axis=1).max() < (
                LARGEST_CORRECTION
            ):
                return model, chain
    raise DeviceFault(
        "unknown-robot",
        f"The controller's kinematics fit none of {', '.join(MODELS)}. If the arm is one of "
        "these, power it on and check its calibration on the pendant.",
    )


def _as_given(dh_table: Array) -> Chain:
    theta, a, d, alpha = dh_table
    turns = g.pose(g.turn(np.outer(theta, [0, 0, 1])))
    twists = g.pose(g.turn(np.outer(alpha, [1, 0, 0])), np.column_stack([a, 0 * a, d]))
    return Chain(np.concatenate([np.eye(4)[None], turns @ twists]))


def _on_axes(nominal: Chain, calibrated: Chain) -> Chain:
    wanted, given = nominal.frames(HOME)[:-1], calibrated.frames(HOME)
    z, on_axis = given[:-1, :3, 2], given[:-1, :3, 3]
    origins = on_axis + z * np.vecdot(wanted[:, :3, 3] - on_axis, z)[:, None]
    y = g.unit(np.cross(z, wanted[:, :3, 0]))
    joints = g.pose(np.stack([np.cross(y, z), y, z], axis=-1), origins)
    frames = np.concatenate([np.eye(4)[None], joints, given[-1:]])
    # The chain is stored and compared, and the last digits depend on the processor.
    return Chain(np.round(g.invert(frames[:-1]) @ frames[1:], 11) + 0.0)
