"""The touch test's poses, and the working region that they stand for."""

from itertools import product

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.errors import PathBlocked
from cellcal.kinematics.inverse import inverse
from cellcal.plan.aiming import (
    leaning,
    looking_at,
    posing,
    random_leans,
    reach,
    reach_one,
    view_turned_to,
)
from cellcal.plan.fixtures import TILE_PLACE_DOUBT, Target, tile_name, tile_target
from cellcal.plan.probing import Visit, hover_poses
from cellcal.plan.routes import Tour, tour
from cellcal.plan.scene import Scene
from cellcal.plan.survey import Survey
from cellcal.solve.cell import contact_radius
from cellcal.solve.region import Region

JOBS = 150
# Where the camera puts a ball, it may be this far off at first, and after three touches.
FIRST_DOUBT = 10 * g.MM
TILE_DOUBT = 3 * g.MM

# An error shared by camera and tip hides wherever view and touch have one orientation, and a
# rolled camera hides at the image's centre. So for each station: the view's roll and the
# touch's, as shares of the allowed roll; the view's azimuth; and the tile's side of the image.
_STYLES = (
    (-0.6, 0.4, 0, (1, 1)),
    (0.7, -0.3, 144, (-1, 1)),
    (0.2, -0.8, 288, (1, -1)),
    (-0.2, 0.8, 72, (-1, -1)),
    (0.5, -0.5, 216, (1, 1)),
)
_TOUCH_AZIMUTH = 120  # degrees from the view's
# Where the wanted pose is blocked: other azimuths first, then less roll, but never none.
_GIVE = np.array(list(product((1, 0.75, 0.5), (0, 30, -30, 60, -60, 100, -100, 140, -140, 180))))


def _roll_range(scene: Scene) -> Array:
    roll = scene.config.test.roll
    return np.clip(scene.config.robot.wrist3_range, -roll, roll)


def plan_stations(scene: Scene, survey: Survey) -> dict[str, Tour]:
    """For each station, a tour of two stops: the view, and the hover over its ball."""
    tours = {}
    places = scene.config.test.places.by_station()
    for (name, place), (view_roll, touch_roll, azimuth, side) in zip(
        places.items(), _STYLES, strict=True
    ):
        with posing(f"viewing {tile_name(name)}"):
            view = _view(scene, survey, place, view_roll, azimuth, np.array(side))
        with posing(f"touching {tile_name(name)}"):
            hover = _hover(scene, name, place, touch_roll, azimuth + _TOUCH_AZIMUTH)
        tours[name] = tour(scene, ["view", "hover"], [view, hover])
    return tours


def _choices(scene: Scene, rotation: Array, roll: float, azimuth: float) -> Array:
    """The wanted orientation first."""
    rolls = abs(roll) * _roll_range(scene)[int(roll > 0)] * _GIVE[:, 0]
    tilts = np.full(len(_GIVE), scene.config.test.tilt)
    return leaning(rotation, -g.UP, tilts, np.radians(azimuth + _GIVE[:, 1]), rolls)


def _view(
    scene: Scene, survey: Survey, place: Array, roll: float, azimuth: float, side: Array
) -> Array:
    test, lens, near = scene.config.test, survey.lens, view_turned_to(scene, place)
    rotations = _choices(
        scene, (scene.chain.flange(near) @ survey.flange_T_camera_m)[:3, :3], roll, azimuth
    )
    # As far off centre as keeps the tile's corners in sight, wherever exactly it lies.
    field = test.view * np.array(lens.size) / 2 / lens.pinhole[:2]
    spare = 1 - (test.tile.spec.size.max() / 2 + TILE_PLACE_DOUBT[0]) / field
    spots = np.tile(side * np.clip(spare, 0, 0.45), (len(rotations), 1))
    cameras = looking_at(lens, rotations, place, np.full(len(rotations), test.view), spots)
    poses = cameras @ g.invert(survey.flange_T_camera_m)
    joints, allowed = reach(scene, poses, near)
    if allowed.any():
        return np.asarray(joints[allowed][0])
    return reach_one(scene, poses[0], near)


def typed_target(config: Config, station: str) -> Target:
    """A station's ball at its typed place, with the doubt that the first side touches have."""
    place = config.test.places.by_station()[station]
    base_T_tile = g.holding(config.test.tile.spec.centre, np.diag([1.0, -1.0, -1.0]), place)
    return tile_target(config, station, base_T_tile, contact_radius(config, config.test.tile.ball))


def _hover(scene: Scene, name: str, place: Array, roll: float, azimuth: float) -> Array:
    target, near = typed_target(scene.config, name), view_turned_to(scene, place)
    rotations = _choices(scene, scene.chain.flange(near)[:3, :3], roll, azimuth)
    top = target.centre[2] + target.radius + TILE_PLACE_DOUBT[2]
    # The tile may lie anywhere near its typed place, and the run must not stall there.
    shifts = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * TILE_PLACE_DOUBT
    reasons = []
    for pose in hover_poses(scene, rotations, target.centre, top):
        try:
            hover = reach_one(scene, pose, near)
            Visit(scene, hover, target).moves()
            for shift in shifts:
                Visit(scene, hover, target.at(target.centre + shift)).check_touches()
        except PathBlocked as blocked:
            reasons.append(blocked)
        else:
            return hover
    raise reasons[0]


def working_region(scene: Scene, survey: Survey) -> Region:
    """Random jobs among the stations, in the test's orientations. They are never driven."""
    test, random = scene.config.test, np.random.default_rng(0)
    places = np.array(list(test.places.by_station().values()))
    points = random.dirichlet(np.full(len(places), 0.4), JOBS) @ places
    near = view_turned_to(scene, points)
    upright = scene.chain.flange(near)

    def leaned(frames: Array) -> Array:
        return leaning(
            frames[:, :3, :3], -g.UP, *random_leans(random, JOBS, test.tilt, _roll_range(scene))
        )

    distances, spots = (
        test.view * random.uniform(0.9, 1.2, JOBS),
        random.uniform(-0.6, 0.6, (JOBS, 2)),
    )
    cameras = looking_at(
        survey.lens, leaned(upright @ survey.flange_T_camera_m), points, distances, spots
    )
    views, can_view = inverse(scene.chain, cameras @ g.invert(survey.flange_T_camera_m), near)
    touches, can_touch = inverse(scene.chain, g.holding(scene.tip, leaned(upright), points), near)
    both = can_view & can_touch
    if both.sum() < JOBS / 5:
        raise PathBlocked(
            "Most of the area among the tiles is out of reach. Move them nearer the base."
        )
    return Region(points[both], views[both], touches[both])
