"""The plan of a whole calibration, in joint space, with every path checked."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import LEAST_ORIENTATIONS, LEAST_VIEWS, STATIONS, Config
from cellcal.errors import PathBlocked
from cellcal.plan.aiming import leaning, looking_at, random_leans, reach
from cellcal.plan.fixtures import Target, reference_target
from cellcal.plan.information import Forecast
from cellcal.plan.probing import WIDE, Visit, over_reference
from cellcal.plan.routes import Tour, quickest_order, route, tour
from cellcal.plan.scene import Scene
from cellcal.plan.stations import plan_stations, working_region
from cellcal.plan.survey import Survey
from cellcal.solve.camera import camera_blocks
from cellcal.solve.cell import reference_blocks
from cellcal.solve.export import region_gains
from cellcal.solve.model import Block, Model, Values, values_of
from cellcal.solve.noise import Levels
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.touches import Contacts
from cellcal.solve.readings.views import Sightings, Views
from cellcal.solve.region import Region
from cellcal.solve.touch_test import stated_levels

VIEW_CANDIDATES, ORIENTATION_CANDIDATES = 2500, 400
VIEW_TILT, TOUCH_TILT = np.radians(45), np.radians(40)
LEAST_SQUARE_PX = 25
LEAST_SHARE_SEEN = 0.4
STEEPEST_SIGHT = np.radians(60)
LINK_TURN_PER_METRE = 1.5  # rad of a link's angular error, for a metre of its shift
MAX_REJECTIONS = 40


@dataclass(frozen=True)
class Plan:
    survey: Survey
    touches: Tour
    views: Tour
    stations: dict[str, Tour]
    region: Region
    expected_tcp_sigma_m: float
    expected_camera_sigma_m: float
    expected_miss_sigma_m: float
    format: Literal[1] = 1

    def __post_init__(self) -> None:
        if tuple(self.stations) != STATIONS or any(
            len(tour.stops) != 2 for tour in self.stations.values()
        ):
            raise ValueError("A plan should have a view and a hover for each of the five stations")

    def test_only(self) -> "Plan":
        nothing = Tour([], self.touches.home_rad[-1:])
        return replace(self, touches=nothing, views=nothing)

    @property
    def tours(self) -> list[Tour]:
        return [tour for tour in (self.touches, self.views, *self.stations.values()) if tour.stops]


def reference(scene: Scene) -> Target:
    return reference_target(scene.config, scene.ball, scene.doubt)


def make_plan(scene: Scene, survey: Survey) -> Plan:
    stations, region = plan_stations(scene, survey), working_region(scene, survey)
    forecast = Forecast(_model(scene, survey), _levels(scene.config, survey))
    tcp, miss = {"tip": np.eye(3)}, _miss(scene, survey, region, forecast.model)
    hovers = _choose_orientations(scene, forecast, tcp)
    views = _choose_views(scene, survey, forecast, miss)

    def visiting(what: str, poses: Array) -> Tour:
        """The first pose is taken again at the end, as a measure of noise that needs no model."""
        ordered = quickest_order(scene, poses)
        names = [f"{what} {number + 1}" for number in range(len(poses))]
        return tour(scene, [*names, f"{what} 1 again"], [*ordered, ordered[0]])

    tours = visiting("orientation", hovers), visiting("view", views)
    camera = forecast.rms({"camera": np.eye(3, 6)})
    return Plan(survey, *tours, stations, region, forecast.rms(tcp), camera, forecast.rms(miss))


def _levels(config: Config, survey: Survey) -> Levels:
    """The noise to plan for: the camera's as the scout found it, and the rest as stated."""
    links = {
        "link_shift": config.robot.link_error,
        "link_turn": LINK_TURN_PER_METRE * config.robot.link_error,
    }
    return {
        **stated_levels(config),
        **links,
        "pixel": survey.pixel_noise,
        "pattern": survey.pattern_noise,
    }


def _model(scene: Scene, survey: Survey) -> Model:
    config = scene.config
    # The scout's distortion is loose, and would fold far-off points back into the image.
    lens = replace(survey.lens, distortion=np.zeros(5))
    return {
        "camera": Block.of_pose(survey.flange_T_camera_m),
        "board": Block.of_pose(survey.base_T_board_m),
        **camera_blocks(config.board.spec, lens),
        **reference_blocks(config, scene.tip, scene.ball),
        **ArmPoses.at_joints(scene.chain, scene.taught.view[None]).blocks(),
    }


def _miss(scene: Scene, survey: Survey, region: Region, model: Model) -> dict[str, Array]:
    """How the miss over the working region, with the exported numbers, depends on the model."""
    values, tile = values_of(model), scene.config.test.tile.spec
    seen, touched = region.seen(scene.chain, values), region.touched(scene.chain, values)
    gains = region_gains(region, scene.chain, model, "links")
    return {
        "camera": seen["camera"],
        "tip": -touched["tip"],
        "links": seen["camera"] @ gains["camera"] - touched["tip"] @ gains["tip"],
        **region.seen_by_lens(scene.chain, values, survey.lens, tile.points - tile.centre),
    }


class _Vetting:
    """Accepts poses that have a route from `park`, and keeps the reasons for the others."""

    def __init__(self, scene: Scene, poses: Array, target: Target | None = None) -> None:
        self.scene, self.poses, self.target = scene, poses, target
        self.reasons: list[str] = []

    def __call__(self, index: int) -> bool:
        if len(self.reasons) >= MAX_REJECTIONS:
            return False
        try:
            if self.target:
                Visit(self.scene, self.poses[index], self.target).moves()
            route(self.scene, self.scene.taught.park, self.poses[index])
        except PathBlocked as blocked:
            self.reasons.append(blocked.message)
            return False
        return True

    def require(self, chosen: list[int], least: int, what: str, remedy: str) -> Array:
        if len(chosen) < least:
            reason = self.reasons[0] if self.reasons else remedy
            raise PathBlocked(
                f"Only {len(chosen)} {what} can be reached, and {least} are needed. {reason}"
            )
        return self.poses[chosen]


def _choose_orientations(scene: Scene, forecast: Forecast, goal: Values) -> Array:
    near, target = scene.taught.reference, reference(scene)
    rolls = scene.taught.view[5] + scene.config.robot.wrist3_range - near[5]
    leans = random_leans(np.random.default_rng(0), ORIENTATION_CANDIDATES, TOUCH_TILT, rolls)
    rotations = leaning(scene.chain.flange(near)[:3, :3], -g.UP, *leans)
    hovers, allowed = reach(scene, over_reference(scene, rotations), near)
    hovers, values = hovers[allowed], values_of(forecast.model)

    vetting, chosen = _Vetting(scene, hovers, target), []
    if len(hovers):
        visits = [Visit(scene, hover, target) for hover in hovers]
        tips = np.concatenate([target.centre + v.contact_radius * v.normals(WIDE) for v in visits])
        each = len(tips) // len(hovers)
        # The hover's joints are near enough to the contacts' to stand in for them.
        poses = g.holding(scene.tip, np.repeat(rotations[allowed], each, axis=0), tips)
        rows = Contacts(ArmPoses(poses, np.repeat(hovers, each, axis=0), scene.chain)).rows(values)
        candidates = forecast.whitened(rows).reshape(len(hovers), each, -1)
        chosen = forecast.choose(candidates, goal, scene.config.plan.orientations, vetting)
    remedy = "Give the reference ball more free space, or a taller post."
    return vetting.require(chosen, LEAST_ORIENTATIONS, "orientations at the reference ball", remedy)


def _choose_views(scene: Scene, survey: Survey, forecast: Forecast, goal: Values) -> Array:
    config, values = scene.config, values_of(forecast.model)
    board, lens = config.board.spec, replace(survey.lens, distortion=values["distortion"])
    random, count = np.random.default_rng(0), VIEW_CANDIDATES
    taught = scene.chain.flange(scene.taught.view) @ values["camera"]
    middle = g.place(values["board"], board.centre)
    ranges = config.test.view, float(np.linalg.norm(taught[:3, 3] - middle))
    distances = random.uniform(0.9 * min(ranges), 1.3 * max(ranges), count)
    leans = random_leans(random, count, VIEW_TILT, config.robot.wrist3_range)
    rotations = leaning(taught[:3, :3], values["board"][:3, 2], *leans)
    cameras = looking_at(lens, rotations, middle, distances, random.uniform(-0.6, 0.6, (count, 2)))

    camera_T_board = g.invert(cameras) @ values["board"]
    points = g.place_all(camera_T_board, board.points)
    pixels, ranges_seen = lens.project(points), np.linalg.norm(points, axis=-1)
    facing = np.sum(points * camera_T_board[:, None, :3, 2], axis=-1) / ranges_seen
    square = board.pitch * lens.pinhole[0] / ranges_seen
    # A corner is found only with the markers beside it.
    inside = (np.minimum(pixels, np.array(lens.size) - pixels) > square[..., None]).all(axis=-1)
    found = (
        inside
        & (points[..., 2] > 0)
        & (facing > np.cos(STEEPEST_SIGHT))
        & (square > LEAST_SQUARE_PX)
    )
    good = found.mean(axis=1) >= (LEAST_SHARE_SEEN if board.kind == "charuco" else 1)
    joints, allowed = reach(scene, cameras[good] @ g.invert(values["camera"]), scene.taught.view)
    views, joints = np.flatnonzero(good)[allowed], joints[allowed]

    vetting, chosen = _Vetting(scene, joints), []
    if len(views):
        pixels = np.where(found[..., None], pixels, np.nan)[views]
        sightings = Sightings(board, lens.size, pixels, camera_T_board[views], np.ones(len(views)))
        arm = ArmPoses.at_joints(scene.chain, joints)
        rows = Views.from_sightings(sightings, arm, config.camera.mount, values).rows(values)
        chosen = forecast.choose(forecast.whitened(rows), goal, config.plan.views, vetting)
    remedy = "Give the board more free space, or use one whose size suits the viewing distance."
    return vetting.require(chosen, LEAST_VIEWS, "views of the board", remedy)
