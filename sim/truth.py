"""How wrong a result really is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cellcal.arrays import Array
from cellcal.result import Intrinsics, Truth
from cellcal.sim.operator_model import corner_of, plate_at
from cellcal.sim.physics import (
    carry,
    dh_links,
    joints_for,
    middle_of,
    reported_flange,
    rigid,
    to_pixels,
    true_camera,
    true_flange,
)
from cellcal.sim.random_world import FACE_UP
from cellcal.sim.world import Plate, TrueCamera, World

OUT_OF_SIGHT = 1.0  # m: the miss of a part that is not in the picture at all
LEAST_CORNERS = 6


def flange_error(world: World) -> Array:
    """The link errors that move with the tool, and so are part of its true offset.

    Those are all of the last link's, and the part of the one before that lies along joint 6.
    """
    arm = world.arm
    along, last = arm.link_errors[4] * [0, 0, 1, 0, 0, 1], arm.link_errors[5]
    link = dh_links(arm.factory_dh, np.zeros(6))[5]
    return np.asarray(
        np.linalg.inv(link) @ rigid(along[:3], along[3:]) @ link @ rigid(last[:3], last[3:])
    )


@dataclass(frozen=True)
class Job:
    """At a station: the joints for each camera's view, and joints with the touch's orientation."""

    station: str
    views: Mapping[str, Array]
    touch: Array


@dataclass(frozen=True)
class RegionJobs:
    """Parts [n, 3] among the stations, with the joints [n, 6] for seeing and for touching each."""

    parts: Array
    views: Array
    touches: Array


@dataclass(frozen=True)
class Belief:
    """What is being judged. `flange` gives the pose that is believed for some joints."""

    tip: Array | None
    direction: Array | None
    cameras: Mapping[str, tuple[Array, Intrinsics]]  # each one's pose in its parent, and its lens
    flange: Callable[[Array], Array]
    on_a_plane: bool = False  # whether depth comes from the height, and not from the pattern


def compare(
    world: World, belief: Belief, jobs: Sequence[Job], regions: Mapping[str, RegionJobs]
) -> Truth:
    """With several cameras, each figure is that of the worst."""
    figures, flange_T_true = {}, flange_error(world)
    if belief.tip is not None:
        figures["tcp_error_mm"] = 1000 * np.linalg.norm(
            belief.tip - carry(flange_T_true, world.probe.tip)
        )
    if belief.direction is not None:
        cosine = belief.direction @ flange_T_true[:3, :3] @ world.probe.direction
        figures["tcp_error_deg"] = np.degrees(np.arccos(np.minimum(cosine, 1)))
    errors = [
        np.linalg.inv(pose) @ in_parent(world, world.cameras[name])
        for name, (pose, _) in belief.cameras.items()
    ]
    if errors:
        figures["camera_error_mm"] = 1000 * max(np.linalg.norm(error[:3, 3]) for error in errors)
        figures["camera_error_deg"] = np.degrees(
            Rotation.from_matrix(np.array(errors)[:, :3, :3]).magnitude().max()
        )
    if jobs:
        figures["worst_miss_mm"] = 1000 * max(
            _miss(world, belief, job, name) for job in jobs for name in job.views
        )
        figures["region_p95_mm"] = 1000 * max(
            region_p95(world, belief, region, name) for name, region in regions.items()
        )
    return Truth.model_validate(figures)


def region_p95(world: World, belief: Belief, region: RegionJobs, camera: str) -> float:
    misses = list(_region_misses(world, belief, region, camera))
    return float(np.percentile(misses or [OUT_OF_SIGHT], 95))


def in_parent(world: World, camera: TrueCamera) -> Array:
    if camera.stand is None:
        return flange_error(world) @ camera.flange_T_camera
    return np.asarray(np.linalg.inv(base_error(world)) @ camera.stand @ camera.flange_T_camera)


def base_error(world: World) -> Array:
    """The errors that are where the base stands: those of the first link that lie along joint 1."""
    link, error = dh_links(world.arm.factory_dh, np.zeros(6))[0], world.arm.link_errors[0]
    along = error.reshape(2, 3) @ link[:3, :3].T * [0, 0, 1]
    return rigid(along[0] + world.arm.base_shift, along[1])


def _miss(world: World, belief: Belief, job: Job, name: str) -> float:
    """Without noise: locate a flat, true-size part at the station, and send the tip to it."""
    plate, surface = plate_at(world, job.station), world.stations[job.station]
    part = plate.base_T_plate
    if len(world.tiles) < 2:  # it has been moved on since
        part = surface @ FACE_UP @ rigid(-middle_of(plate), np.zeros(3))
    view = job.views[name]
    flanges = true_flange(world.arm, view), belief.flange(view)
    if (seen := _located(world, belief, name, flanges, plate, part)) is None:
        return OUT_OF_SIGHT
    (located, eye), goal = seen, carry(part, _aim(world, plate))
    reached = _sent_to(world, belief, job.touch, located)
    if belief.on_a_plane:
        ray, normal = located - eye, surface[:3, 2]
        cut = located + ray * ((goal - reached) @ normal) / (ray @ normal)
        reached = _sent_to(world, belief, job.touch, cut)
    return float(np.linalg.norm(reached - goal))


def _region_misses(world: World, belief: Belief, region: RegionJobs, name: str) -> Iterator[float]:
    """The same for each job of the region, with a part that lies as the nearest station does.

    A job whose part is out of sight is none that production would attempt.
    """
    views, touches = region.views, region.touches
    assert belief.tip is not None
    # These joints put the tip so near each part that the arm errs there as it does here.
    tip_errors = carry(true_flange(world.arm, touches), world.probe.tip)
    tip_errors -= carry(belief.flange(touches), belief.tip)
    viewing = zip(true_flange(world.arm, views), belief.flange(views), strict=True)
    for goal, flanges, tip_error in zip(region.parts, viewing, tip_errors, strict=True):
        distances = {at: np.linalg.norm(pose[:3, 3] - goal) for at, pose in world.stations.items()}
        station = min(distances, key=distances.__getitem__)
        plate, part = plate_at(world, station), world.stations[station] @ FACE_UP
        part[:3, 3] = goal - part[:3, :3] @ _aim(world, plate)
        if seen := _located(world, belief, name, flanges, plate, part):
            located, eye = seen
            miss = located + tip_error - goal
            if belief.on_a_plane:
                ray, normal = located - eye, part[:3, 2]
                miss -= ray * (miss @ normal) / (ray @ normal)
            yield float(np.linalg.norm(miss))


def _aim(world: World, plate: Plate) -> Array:
    """What is touched, in the plate's frame."""
    if plate.ball and world.probe.senses:
        return carry(np.linalg.inv(plate.base_T_plate), plate.ball.centre)
    return np.append(corner_of(plate) * plate.square, 0)


def _located(
    world: World, belief: Belief, name: str, flanges: tuple[Array, Array], plate: Plate, part: Array
) -> tuple[Array, Array] | None:
    """Where a camera puts the point to be touched, and where that camera is believed to be.

    `flanges` are the true and the believed pose at the view. The part is like `plate`.
    """
    camera, (columns, rows) = world.cameras[name], plate.squares
    corners = plate.square * np.mgrid[1:columns, 1:rows, :1].reshape(3, -1).T
    base_T_camera = true_camera(world, camera, flanges[0])
    pixels = to_pixels(camera, carry(np.linalg.inv(base_T_camera) @ part, corners))
    inside = ((pixels > 0) & (pixels < camera.size)).all(axis=1)
    if inside.sum() < LEAST_CORNERS:
        return None
    believed, lens = belief.cameras[name]
    _, rotation, translation = cv2.solvePnP(
        corners[inside], pixels[inside], lens.matrix, lens.distortion
    )
    if camera.stand is None:
        believed = flanges[1] @ believed
    camera_T_part = rigid(*np.array([translation, rotation], dtype=float)[..., 0])
    return carry(believed @ camera_T_part, _aim(world, plate)), believed[:3, 3]


def _sent_to(world: World, belief: Belief, near: Array, position: Array) -> Array:
    """Where the tip really goes."""
    assert belief.tip is not None
    joints = near
    for _ in range(2):
        command = reported_flange(world.arm, joints)
        command[:3, 3] += position - carry(belief.flange(joints), belief.tip)
        joints = joints_for(world.arm, command, joints)
    return carry(true_flange(world.arm, joints), world.probe.tip)
