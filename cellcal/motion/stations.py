"""The touch test's poses, and the working region that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import PathBlocked
from cellcal.estimate.region import Region
from cellcal.model.camera import BOARD_UNCERTAINTY
from cellcal.model.stations import PLACEMENT_UNCERTAINTY, Station, StationTest
from cellcal.model.targets import Target
from cellcal.model.workcell import Workcell
from cellcal.motion.aiming import facing, random_tilts, reach, reach_one, seeking_a_pose, tilted
from cellcal.motion.coarse_calibration import CoarseCalibration
from cellcal.motion.probing import TouchPattern, hover_poses
from cellcal.motion.routes import Stop, Tour, quickest_indices, route, tour
from cellcal.motion.scene import Scene
from cellcal.motion.viewing import CarriedCamera, Tilts, Viewing, viewing

JOBS = 150
USUAL_TILT = np.radians(25)  # of the work, in a cell with no touch test


@dataclass(frozen=True)
class _Style:
    """Rolls are shares of the allowed one, and the azimuth is the view's, in degrees."""

    view_roll: float
    touch_roll: float
    azimuth: float
    side_of_image: tuple[int, int]


# An error shared by camera and tip hides wherever view and touch have one orientation, and a
# rolled camera hides at the image's centre. So each station is met in another way.
_STYLES = (
    _Style(-0.6, 0.4, 0, (1, 1)),
    _Style(0.7, -0.3, 144, (-1, 1)),
    _Style(0.2, -0.8, 288, (1, -1)),
    _Style(-0.2, 0.8, 72, (-1, -1)),
    _Style(0.5, -0.5, 216, (1, 1)),
)
_NEXT_ROUND = 27  # degrees of azimuth, each time that the styles are used again
_TOUCH_AZIMUTH = 120  # degrees from the view's
# Where the wanted pose is blocked: other azimuths first, then less roll, but never none.
_ALTERNATIVES = np.array(
    list(product((1, 0.75, 0.5), (0, 30, -30, 60, -60, 100, -100, 140, -140, 180)))
)
_TILT_SHARES = (1, 0.7, 0.4)
# Then less tilt, or less room for a tile that is off its position: the gate stops what goes past
# that. Each is a share of the tilt, and a share of the room.
_CONCESSIONS = (
    (1, 1),
    (0.7, 1),
    (1, 0.5),
    (0.7, 0.5),
    (0.4, 1),
    (0.4, 0.5),
    (1, 0),
    (0.7, 0),
    (0.4, 0),
)


def scene_at(scene: Scene, station: str) -> Scene:
    """As the arm comes to a station: a board that is laid there may still lie at the one before."""
    assert scene.workcell.test
    return scene.with_board_at(station, scene.workcell.test.before(station).name)


def plan_stations(scene: Scene, coarse: CoarseCalibration) -> dict[str, Tour]:
    """For each station, a tour through each camera's view to the hover over what is touched."""
    workcell, tours = scene.workcell, {}
    # A drift check drives to the view of a camera whose board comes off, and no further.
    cameras = sorted(workcell.cameras, key=lambda camera: not camera.board_comes_off)
    for number, station in enumerate(workcell.stations):
        here, style, poses = scene_at(scene, station.name), _style(number), []
        for camera in cameras:
            tilts = _alternatives(workcell, style.view_roll, style.azimuth, _TILT_SHARES)
            aim = viewing(here, camera, coarse.cameras[camera.name])
            distance = f"{aim.work_distance / g.MM:.0f} mm"
            with seeking_a_pose(
                f"viewing the {station.name} station from its view_mm of {distance}"
            ):
                poses.append(aim.station_view(station, tilts, np.array(style.side_of_image)))
        poses.append(station_hover(scene, number))
        names = [camera.view_name for camera in cameras]
        tours[station.name] = tour(here, [*names, "hover"], poses)
    return tours


def plan_shortcuts(
    scene: Scene, stations: Mapping[str, Tour], scale_views: Mapping[str, Tour]
) -> list[Stop]:
    """From station to station in a quick order, after those whose tile is prepared from `park`."""
    test = scene.workcell.test
    if test is None or test.tiles_are_laid:
        return []
    from_park = [
        station.name
        for station in test.visiting_order
        if station.name in scale_views or station.is_reversed_here
    ] or [test.visiting_order[0].name]
    names = [name for name in stations if name not in from_park]
    views = np.reshape([stations[name].joints[0] for name in names], (-1, 6))
    last, shortcuts = stations[from_park[-1]].joints[-1], []
    for index in quickest_indices(scene, views, start=last):
        name = names[index]
        try:
            way = route(scene_at(scene, name), last, views[index])
        except PathBlocked:
            return []
        shortcuts.append(Stop(name, way))
        last = stations[name].joints[-1]
    return shortcuts


def plan_scale_views(scene: Scene, coarse: CoarseCalibration) -> dict[str, Tour]:
    """Straight moves above each tile whose size is not certified, and above one that is."""
    test, camera = scene.workcell.test, scene.workcell.scale_camera
    if not (test and test.measures_depth and camera):
        return {}
    tours = {}
    for station in test.stations:
        name, is_certified = station.name, station.tile.scale_sigma is not None
        if name != (test.scale_station if is_certified else station.measured_at):
            continue
        here = scene.with_board_at(name)
        try:
            with seeking_a_pose(f"measuring the size of {station.tile.name}"):
                poses = CarriedCamera(here, camera, coarse.cameras[camera.name]).scale_views(
                    station
                )
                tours[name] = tour(here, [name] * len(poses), poses)
        except PathBlocked:
            if not is_certified:
                raise
    return tours


def station_hover(
    scene: Scene, number: int, concessions: Sequence[tuple[float, float]] = _CONCESSIONS
) -> Array:
    """The joints over a station's target, in the first orientation with room for its touches."""
    workcell, style = scene.workcell, _style(number)
    station = workcell.stations[number]
    coming, there = scene_at(scene, station.name), scene.with_board_at(station.name)
    target, near = typed_target(workcell, station), facing(scene, station.position)
    reasons = []
    with seeking_a_pose(f"touching the {station.name} station"):
        for tilt, room in concessions:
            tilts = _alternatives(
                workcell, style.touch_roll, style.azimuth + _TOUCH_AZIMUTH, [tilt]
            )
            poses = station_hovers(
                scene, station, tilted(scene.base_R_tool(near), -station.normal, *tilts)
            )
            hovers, allowed = reach(coming, poses, near)
            for hover in hovers[allowed]:
                try:
                    TouchPattern(there, hover, target).require_room(room * PLACEMENT_UNCERTAINTY)
                except PathBlocked as blocked:
                    reasons.append(blocked)
                else:
                    return np.asarray(hover)
        if not reasons:
            reach_one(coming, poses[0], near)
        raise (
            reasons[-1]
            if reasons
            else PathBlocked("There is no room above it. Move it into the open.")
        )


def tight_stations(scene: Scene, tours: Mapping[str, Tour]) -> list[str]:
    """Those that were planned with less room than a tile that is off its position may need."""
    tight = []
    for station in scene.workcell.stations:
        there, hover = scene.with_board_at(station.name), tours[station.name].joints[-1]
        try:
            TouchPattern(there, hover, typed_target(scene.workcell, station)).require_room(
                PLACEMENT_UNCERTAINTY
            )
        except PathBlocked:
            tight.append(station.name)
    return tight


def typed_target(workcell: Workcell, station: Station) -> Target:
    """A station's target above its typed position, as uncertain as its first touches find it."""
    target = station.tile.target.transformed(station.base_T_tile)
    height = (target.centre - station.position) @ station.normal
    # The tile may be turned any way about its middle.
    half = target.stand.half
    widened = replace(
        target.stand, half=np.append(np.full(2, max(station.tile.reach, *half[:2])), half[2])
    )
    target = replace(target, stand=widened, neighbours=())
    uncertainty = target.first_uncertainty(workcell.contact_radius(target))
    return target.at(station.position + height * station.normal, uncertainty)


def station_hovers(scene: Scene, station: Station, base_R_tool: Array) -> Array:
    target = typed_target(scene.workcell, station)
    top = max(station.tile.height, BOARD_UNCERTAINTY) + PLACEMENT_UNCERTAINTY[2]
    height = top - (target.centre - station.position) @ station.normal
    return hover_poses(scene, base_R_tool, target, height)


def working_region(aim: Viewing) -> Region:
    """Random jobs among the stations, in the test's orientations. They are never driven."""
    scene, test, random = aim.scene, aim.scene.workcell.test, np.random.default_rng(0)
    # Each job lies among two or three stations. Among more, all jobs would be near the middle.
    weights = random.dirichlet(np.full(len(aim.work), 2 / max(len(aim.work), 5)), JOBS)
    points = weights @ aim.work
    if test is None:
        base_T_camera = aim.seen.in_base(scene.chain.flange(aim.taught))
        tilts = random_tilts(random, JOBS, USUAL_TILT, scene.workcell.arm.wrist3_range)
        views, reached = aim.job_views(points, -base_T_camera[:3, 2], tilts, random)
        touches = None
    else:
        normals = g.unit(weights @ [station.normal for station in test.stations])
        rolls = _roll_range(scene.workcell, test)
        views, reached = aim.job_views(
            points, normals, random_tilts(random, JOBS, test.tilt, rolls), random
        )
        near = facing(scene, points)
        rotations = tilted(
            scene.base_R_tool(near), -normals, *random_tilts(random, JOBS, test.tilt, rolls)
        )
        touches, can_touch = scene.inverse(scene.flange_with_tip_at(rotations, points), near)
        reached &= can_touch
        touches = touches[reached]
    if reached.sum() < JOBS / 5:
        raise PathBlocked(
            "Most of the area that the camera is to work in is out of reach. Move the stations "
            "and the board nearer the base."
        )
    return Region(points[reached], views[reached], touches, aim.camera.parent)


def _style(number: int) -> _Style:
    rounds, index = divmod(number, len(_STYLES))
    return replace(_STYLES[index], azimuth=_STYLES[index].azimuth + rounds * _NEXT_ROUND)


def _roll_range(workcell: Workcell, test: StationTest) -> Array:
    return np.clip(workcell.arm.wrist3_range, -test.roll, test.roll)


def _alternatives(
    workcell: Workcell, roll: float, azimuth: float, tilt_shares: Sequence[float]
) -> Tilts:
    """The wanted orientation first."""
    assert workcell.test
    roll_shares, offsets = np.tile(_ALTERNATIVES, (len(tilt_shares), 1)).T
    tilts = workcell.test.tilt * np.repeat(tilt_shares, len(_ALTERNATIVES))
    farthest = _roll_range(workcell, workcell.test)[int(roll > 0)]
    return tilts, np.radians(azimuth + offsets), abs(roll) * farthest * roll_shares
