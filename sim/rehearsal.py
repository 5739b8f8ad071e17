"""Worlds made to match a user's own cell."""

from dataclasses import replace

import numpy as np

from cellcal.arrays import Array
from cellcal.config.settings import Config, Taught
from cellcal.errors import BadInput
from cellcal.result import Intrinsics
from cellcal.sim.invent import MM, invent_world
from cellcal.sim.physics import carry, true_flange
from cellcal.sim.referee import PLATE_THICKNESS
from cellcal.sim.world import World


def taught_world(config: Config, taught: Taught) -> World:
    """The board lies on the table where the camera looks, and the ball stands under the tip."""
    draft = invent_world(config, 0, np.zeros(3), np.zeros(3))
    camera = true_flange(draft.arm, taught.view) @ draft.camera.flange_T_camera
    drop = camera[2, 3] - config.workspace.table_z - PLATE_THICKNESS
    if camera[2, 2] > -0.5 or drop < 50 * MM:
        raise BadInput(
            "cannot-rehearse",
            "From the taught `view`, a camera along the tool would not look down at the table. "
            "Run `cellcal plan` first, so that the dry run knows where camera and board are.",
        )
    middle = camera[:3, 3] - camera[:3, 2] * drop / camera[2, 2]
    beyond = draft.probe.tip_radius + 5 * MM + draft.reference.radius
    ball = carry(
        true_flange(draft.arm, taught.reference), draft.probe.tip + np.array([0, 0, beyond])
    )
    world = invent_world(config, 0, middle, ball)
    return replace(world, reference=replace(world.reference, centre=ball))


def surveyed_world(
    config: Config,
    controller_links: Array,
    tip: Array,
    ball: Array,
    flange_T_camera: Array,
    base_T_board: Array,
    lens: Intrinsics,
) -> World:
    """All that was surveyed is true. What it could not show is made up, as in any other world."""
    world = invent_world(config, 0, np.zeros(3), ball)
    focal, centre = lens.matrix.diagonal()[:2], lens.matrix[:2, 2]
    return replace(
        world,
        arm=replace(world.arm, controller_links=controller_links),
        probe=replace(world.probe, tip=tip),
        camera=replace(world.camera, flange_T_camera=flange_T_camera, focal=focal, centre=centre),
        board=replace(world.board, base_T_plate=base_T_board),
        reference=replace(world.reference, centre=ball),
    )
