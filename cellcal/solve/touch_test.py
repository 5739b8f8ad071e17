"""The touch test's measurement, its own uncertainty, and the decision rule.

The camera says where a tile's ball is, and the probe finds it. Both use the exported numbers
with the controller's poses, as production will. The calibration's sigma plays no part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import STATIONS, Config
from cellcal.result import StationResult
from cellcal.solve.calibration import Calibration
from cellcal.solve.cell import RADIUS_SIGMA, ball_blocks, contact_radius
from cellcal.solve.estimator import fit
from cellcal.solve.noise import EXPECTED
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.touches import Contacts
from cellcal.vision.board_pose import (
    locate_boards,
    pixel_errors,
    pixels_by_offset,
    points_by_offset,
)
from cellcal.vision.detect import seen, usable

Judgement = Literal["pass", "fail", "unproven"]

COVERAGE = 2.0
CONTACTS_NEEDED = 5
# Real corners share errors that their scatter does not show.
LEAST_PIXEL_NOISE = 0.05
# Pre-travel is larger sideways than lengthways, which shifts a fitted ball by this times as much.
PRE_TRAVEL_BIAS = 1.4
BALL_SHADOW = 0.35  # of a square: corners this near the ball's outline are not trusted


@dataclass(frozen=True)
class TileSighting:
    base_T_tile: Array
    ball: Array  # in the base
    covariances: dict[str, Array]  # of the ball's place, by error term


def stated_levels(config: Config) -> dict[str, float]:
    """The stated repeatabilities. The arm's is noise in each joint that gives it at full reach."""
    joint = config.robot.repeatability / config.robot.model.reach
    return {
        **EXPECTED,
        "joint": joint,
        "flange_shift": 0.0,
        "flange_turn": 0.0,
        "probe": config.probe.repeatability,
    }


def sight_tile(
    config: Config, calibration: Calibration, arm: ArmPoses, pixels: Array
) -> TileSighting | None:
    """Where one view puts a tile and its ball. None if too little of the tile is seen."""
    tile, lens = config.test.tile, calibration.lens
    points, ball = tile.spec.points, tile.ball_in_tile
    if not usable(pixels, tile.spec):
        return None
    rough = locate_boards(lens, points, pixels[None])[0]
    in_camera = g.place(rough, ball)
    outline = (tile.ball / 2 + BALL_SHADOW * tile.spec.pitch) * lens.pinhole[0] / in_camera[2]
    shaded = np.linalg.norm(pixels - lens.project(in_camera), axis=1) < outline
    pixels = np.where(shaded[:, None], np.nan, pixels)
    found = seen(pixels)
    if found.sum() < len(points) / 2:
        return None

    camera_T_tile = locate_boards(lens, points, pixels[None])[0]
    errors = pixel_errors(lens, points, pixels, camera_T_tile)
    noise = max(np.sqrt(np.sum(errors**2) / (2 * found.sum() - 6)), LEAST_PIXEL_NOISE)
    by_offset = pixels_by_offset(lens, points[found], camera_T_tile).reshape(-1, 6)
    base_T_flange = arm.base_T_flange[0]
    base_T_camera = base_T_flange @ calibration.flange_T_camera
    to_base = base_T_camera[:3, :3]
    ball_in_flange = g.place(calibration.flange_T_camera @ camera_T_tile, ball)
    by_joints = g.point_by_twist(base_T_flange, ball_in_flange) @ arm.flange({}).noise["joint"][0]
    spreads = {
        "pixels": noise
        * to_base
        @ points_by_offset(ball[None], camera_T_tile)[0]
        @ np.linalg.pinv(by_offset),
        "arm": stated_levels(config)["joint"] * by_joints,
        "tile scale": tile.scale_sigma * to_base @ g.place(camera_T_tile, ball)[:, None],
        "ball place": tile.ball_sigma * np.eye(3),
    }
    covariances = {term: spread @ spread.T for term, spread in spreads.items()}
    return TileSighting(
        base_T_camera @ camera_T_tile, g.place(base_T_flange, ball_in_flange), covariances
    )


def measure_station(
    config: Config, calibration: Calibration, name: str, sighting: TileSighting, contacts: ArmPoses
) -> StationResult:
    # The mean of the contacts lies inside the ball, and owes nothing to the camera.
    tips = g.place(contacts.base_T_flange, calibration.tip_in_flange)
    radius, axis = contact_radius(config, config.test.tile.ball), contacts.base_T_flange[0, :3, 2]
    model = ball_blocks(calibration.tip_in_flange, tips.mean(axis=0) + axis * radius / 2, radius)
    model |= {"tip": model["tip"].fixed(), "radius": model["radius"].believed(RADIUS_SIGMA)}
    found = fit(model, [Contacts(contacts)], stated_levels(config), noise="hold")
    # Contacts that scatter more than stated, as after a false trip, widen the uncertainty.
    misfit = (
        np.sum(found.groups[0].residual ** 2)
        + ((found.values["radius"][0] - radius) / RADIUS_SIGMA) ** 2
    )
    excess = max(1.0, misfit / (len(contacts) - 3))
    bias = PRE_TRAVEL_BIAS * config.probe.pre_travel / COVERAGE * axis
    covariances = sighting.covariances | {
        "probing": excess * found.covariance({"ball": np.eye(3)}),
        "pre-travel": np.outer(bias, bias),
    }
    miss = sighting.ball - found.values["ball"]
    uncertainty = _expanded(np.sum(list(covariances.values()), axis=0))
    return StationResult(
        name=name,
        verdict=judge_station(float(np.linalg.norm(miss)), uncertainty, config.tolerance),
        miss_mm=miss / g.MM,
        uncertainty_mm=uncertainty / g.MM,
        uncertainty_terms_mm={term: _expanded(part) / g.MM for term, part in covariances.items()},
    )


def _expanded(covariance: Array) -> float:
    """Two sigmas along the worst direction."""
    return float(COVERAGE * np.sqrt(np.linalg.eigvalsh(covariance)[-1]))


def judge_station(miss: float, uncertainty: float, tolerance: float) -> Judgement:
    """The guard band of ISO 14253-1. A NaN is neither a pass nor a fail."""
    if miss + uncertainty <= tolerance:
        return "pass"
    return "fail" if miss - uncertainty > tolerance else "unproven"


def judge_test(points: Sequence[StationResult]) -> Judgement:
    if any(point.verdict == "fail" for point in points):
        return "fail"
    passed = {point.name for point in points if point.verdict == "pass"}
    return "pass" if passed == set(STATIONS) else "unproven"
