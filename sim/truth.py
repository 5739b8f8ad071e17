"""How wrong a result really is."""

from collections.abc import Mapping

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from cellcal.arrays import Array
from cellcal.result import Intrinsics, Result, Truth
from cellcal.sim.physics import (
    carry,
    dh_links,
    joints_for,
    reported_flange,
    rigid,
    to_pixels,
    true_flange,
)
from cellcal.sim.world import Plate, World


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


def compare(
    world: World, result: Result, stations: Mapping[str, tuple[Array, Array]]
) -> Truth | None:
    """`stations` gives each one's joints for the view, and joints with the touch's orientation."""
    if not (result.tcp and result.flange_T_camera and result.intrinsics):
        return None
    tip, camera = result.tcp.xyz_mm / 1000, result.flange_T_camera.matrix_m
    true_camera = flange_error(world) @ world.camera.flange_T_camera
    misses = [
        _miss(world, tile, tip, camera, result.intrinsics, *stations[tile.name])
        for tile in world.tiles
    ]
    return Truth(
        tcp_error_mm=1000
        * float(np.linalg.norm(tip - carry(flange_error(world), world.probe.tip))),
        camera_error_mm=1000 * float(np.linalg.norm((camera - true_camera)[:3, 3])),
        camera_error_deg=float(
            np.degrees(Rotation.from_matrix(camera[:3, :3].T @ true_camera[:3, :3]).magnitude())
        ),
        worst_miss_mm=1000 * max(misses),
    )


def _miss(
    world: World,
    tile: Plate,
    tip: Array,
    camera: Array,
    lens: Intrinsics,
    view: Array,
    touch: Array,
) -> float:
    """Without noise: locate a flat, true-size part in the tile's place, and send the tip to it."""
    columns, rows = tile.squares
    corners = np.array([(x, y, 0) for y in range(1, rows) for x in range(1, columns)]) * tile.square
    goal = tile.ball.centre if tile.ball else tile.base_T_plate[:3, 3]
    true_camera = true_flange(world.arm, view) @ world.camera.flange_T_camera
    pixels = to_pixels(world.camera, carry(np.linalg.inv(true_camera) @ tile.base_T_plate, corners))
    inside = ((pixels > 0) & (pixels < world.camera.size)).all(axis=1)
    if inside.sum() < 6:
        return float("inf")
    _, turn, shift = cv2.solvePnP(corners[inside], pixels[inside], lens.matrix, lens.distortion)
    located = (
        reported_flange(world.arm, view)
        @ camera
        @ rigid(*np.array([shift, turn], dtype=float)[..., 0])
    )

    command = reported_flange(world.arm, touch)
    command[:3, 3] = carry(located @ np.linalg.inv(tile.base_T_plate), goal) - command[:3, :3] @ tip
    reached = carry(true_flange(world.arm, joints_for(world.arm, command, touch)), world.probe.tip)
    return float(np.linalg.norm(reached - goal))
