"""A cell's calibration: ball contacts and views of the board, in one fit of one arm."""

from collections.abc import Iterator

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.choices import NO_CHOICES, Choices
from cellcal.config.settings import Config
from cellcal.result import Check, Result, warning
from cellcal.solve import checks
from cellcal.solve.checks import Budget
from cellcal.solve.describe import answer_points, describe_handeye, describe_samples
from cellcal.solve.estimator import Fit
from cellcal.solve.handeye import HandEye
from cellcal.solve.model import Block
from cellcal.solve.moved_board import fit_allowing_a_move
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.touches import Contacts
from cellcal.solve.region import Region
from cellcal.solve.screen import require_majority
from cellcal.solve.statistics import rms
from cellcal.solve.turns import require_turns

MOST_LOST = 0.25
# Pre-travel and latency shrink the radius by less than this.
RADIUS_SIGMA = 0.1 * g.MM
CHECK_BALL = (
    "Check that the reference ball is clean and firmly fixed, and that the stylus is tight."
)


def contact_radius(config: Config, ball_diameter: float) -> float:
    return (ball_diameter + config.stylus.tip_diameter) / 2


def ball_blocks(tip: Array, ball: Array, radius: float) -> dict[str, Block]:
    starts = {"tip": tip, "ball": ball, "radius": np.array([radius])}
    return {name: Block.of_vector(value) for name, value in starts.items()}


def reference_blocks(config: Config, tip: Array, ball: Array) -> dict[str, Block]:
    blocks = ball_blocks(tip, ball, contact_radius(config, config.probe.reference_ball))
    return blocks | {
        "pre_travel": Block.of_vector(np.zeros(1), 0.01 * g.MM).believed(config.probe.pre_travel)
    }


def solve_cell(
    config: Config,
    views: HandEye,
    contacts: ArmPoses,
    tip: Array,
    ball: Array,
    region: Region,
    choices: Choices = NO_CHOICES,
) -> Result:
    """`tip` and `ball` are only a start. Rows count the views, then the contacts."""
    require_turns(contacts.base_T_flange, "the tip's offset")
    blocks = reference_blocks(config, tip, ball)
    views, fit = fit_allowing_a_move(views, blocks, [Contacts(contacts)], choices)
    kept, budget = fit.kept[1], Budget(config.tolerance, config.robot.repeatability)
    require_majority(kept, MOST_LOST, "contacts", CHECK_BALL)

    result = describe_handeye(views, fit, region, budget)
    rows, misfit = views.total + np.arange(len(kept)), Contacts(contacts).rows(fit.values).residual
    movements = checks.movements(fit, 1, answer_points(views, fit))
    if lost := int(np.sum(~kept)):
        message = f"{lost} of {len(kept)} contacts disagree with the rest, and are left out."
        result = result.updated(warning("bad-contacts", f"{message} {CHECK_BALL}"))
    return result.checked(
        *_contact_checks(config, fit, contacts[kept], misfit[kept], budget)
    ).updated(
        samples=views.total + len(kept),
        excluded=[*(result.excluded or []), *rows[~kept].tolist()],
        residual={**(result.residual or {}), "contact_mm": rms(misfit[kept]) / g.MM},
        per_sample=[
            *(result.per_sample or []),
            *describe_samples(fit, 1, rows, np.abs(misfit[:, 0]), movements),
        ],
    )


def _contact_checks(
    config: Config, fit: Fit, contacts: ArmPoses, misfit: Array, budget: Budget
) -> Iterator[Check]:
    flanges, values = contacts.base_T_flange, fit.values
    repeated = checks.repeat_scatter(flanges, misfit)
    # The stated repeatability is a distance, and a contact feels one direction of it.
    stated = config.robot.repeatability / np.sqrt(3)
    yield from checks.against_noise(
        "touch", rms(misfit), repeated, stated, config.probe.repeatability
    )

    # For each orientation, the reported pose that would put the tip at the ball's centre.
    tips = g.place(flanges, values["tip"])
    normals = g.unit(tips - values["ball"])
    alike = g.angle_between(flanges[:, None], flanges) < np.radians(1)
    centred = []
    for group in np.unique(alike, axis=0):
        if group.sum() > 3:
            gaps = np.linalg.norm(tips[group] - values["ball"], axis=1) - values["radius"]
            centre = values["ball"] + np.linalg.lstsq(normals[group], gaps)[0]
            centred.append(g.holding(values["tip"], flanges[group][0, :3, :3], centre))
    if centred:
        yield from checks.tip_outside_the_fit(np.array(centred), budget)
