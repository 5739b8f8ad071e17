"""A cell's calibration: ball contacts and views of the board, in one fit of one arm."""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.result import Result, warning
from cellcal.solve.describe import describe_handeye, rms
from cellcal.solve.handeye import HandEye, fit_handeye
from cellcal.solve.model import Block
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.touches import Contacts
from cellcal.solve.region import Region
from cellcal.solve.screen import require_majority
from cellcal.solve.turns import require_turns

MOST_LOST = 0.25
# Pre-travel and latency shrink the radius by less than this.
RADIUS_SIGMA = 0.1 * g.MM


def contact_radius(config: Config, ball_diameter: float) -> float:
    return (ball_diameter + config.stylus.tip_diameter) / 2


def ball_blocks(tip: Array, ball: Array, radius: float) -> dict[str, Block]:
    starts = {"tip": tip, "ball": ball, "radius": np.array([radius])}
    return {name: Block.of_vector(value) for name, value in starts.items()}


def solve_cell(
    config: Config, views: HandEye, contacts: ArmPoses, tip: Array, ball: Array, region: Region
) -> Result:
    """`tip` and `ball` are only a start. `excluded` counts the views, then the contacts."""
    require_turns(contacts.base_T_flange, "the tip's offset")
    blocks = ball_blocks(tip, ball, contact_radius(config, config.probe.reference_ball))
    fit = fit_handeye(views, blocks, [Contacts(contacts)])
    kept = fit.kept[1]
    remedy = (
        "Check that the reference ball is clean and firmly fixed, and that the stylus is tight."
    )
    require_majority(kept, MOST_LOST, "contacts", remedy)

    result = describe_handeye(views, fit, region)
    lost = np.flatnonzero(~kept)
    message = (
        f"{len(lost)} of {len(kept)} contacts disagree with the rest, and are left out. {remedy}"
    )
    misfit = rms(Contacts(contacts).rows(fit.values).residual[kept])
    return result.updated(
        *([warning("bad-contacts", message)] if len(lost) else []),
        samples=views.total + len(kept),
        excluded=[*(result.excluded or []), *(views.total + lost).tolist()],
        residual={**(result.residual or {}), "contact_mm": misfit / g.MM},
    )
