"""The numbers to use with the controller's own poses.

The controller knows nothing of the fitted link errors. So the camera, board and tip each move a
little from their fitted places, to take up as much of those errors as they can.
"""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.kinematics.chain import Chain
from cellcal.solve.estimator import Fit
from cellcal.solve.handeye import HandEye
from cellcal.solve.model import Values
from cellcal.solve.readings.pairs import board_offsets
from cellcal.solve.region import Region
from cellcal.vision.board_pose import points_by_offset

# The miss between camera and tip matters most. Each must also be right alone, at this weight,
# or they could share an error that the miss does not show.
ALONE = 0.5
_PART = 0.1 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])


def _least_squares(columns: Array, wanted: Array) -> Array:
    rows = columns.reshape(-1, columns.shape[-1])
    return np.asarray(np.linalg.lstsq(rows, wanted.reshape(len(rows), -1))[0], dtype=float)


def region_gains(region: Region, chain: Chain, values: Values) -> dict[str, Array]:
    """Matrices from the link errors to the changes of `camera` and `tip` that stand in for them."""
    seen, touched = region.seen(chain, values), region.touched(chain, values)
    # Moving the whole world with the base changes no miss, so that part needs no taking up.
    base = g.point_by_twist(np.eye(4), region.points_m)
    by_sight = np.concatenate([seen["camera"], 0 * touched["tip"], base, seen["links"]], axis=-1)
    by_touch = np.concatenate([0 * seen["camera"], touched["tip"], base, touched["links"]], axis=-1)
    rows = np.concatenate([by_sight - by_touch, ALONE * by_sight, ALONE * by_touch])
    gains = _least_squares(rows[..., :15], rows[..., 15:])
    return {"camera": gains[:6], "tip": gains[6:9]}


def export_changes(views: HandEye, fit: Fit, region: Region | None = None) -> dict[str, Array]:
    """Each block's change. Without a region, the views stand for where the arm will work."""
    values, kept = fit.values, fit.kept[0]
    if views.arm.chain is None:
        return {}
    gains = region_gains(region, views.arm.chain, values) if region else {}
    changes = {name: gain @ values["links"] for name, gain in gains.items()}

    boards = views.measured_boards(values)[kept]
    points = views.camera.sightings.board.points if views.camera else _PART
    by_offset = points_by_offset(points[:: 1 + len(points) // 30], boards)
    offsets = board_offsets(views.arm[kept], views.mount, boards, values)
    by_block = {name: by_offset @ part[:, None] for name, part in offsets.jacobian.items()}
    wanted = by_block["links"] @ values["links"]
    if region:
        wanted -= by_block["camera"] @ changes["camera"]
    loose = [name for name in ("camera", "board") if name not in changes]
    found = _least_squares(np.concatenate([by_block[name] for name in loose], axis=-1), wanted)
    return changes | dict(zip(loose, found.reshape(-1, 6), strict=True))
