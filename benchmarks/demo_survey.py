"""The demo cell as a perfect scout would find it, which is all that the planner needs."""

import tempfile
from pathlib import Path

import numpy as np

from cellcal.kinematics.chain import Chain
from cellcal.plan.survey import Survey
from cellcal.sim.folder import create_demo_cell, read_world
from cellcal.sim.physics import controller_links
from cellcal.vision.lens import Lens

DOUBT = 1.5e-3  # of the tip's and the ball's places, as a real scout leaves it


def surveyed_demo(seed=0):
    """The scene and the survey."""
    with tempfile.TemporaryDirectory() as folder:
        cell = create_demo_cell(Path(folder), seed)
        world, config, taught = read_world(cell), cell.config, cell.taught
    camera = world.camera
    lens = Lens(np.concatenate([camera.focal, camera.centre]), np.zeros(5), camera.size)
    poses = camera.flange_T_camera, world.board.base_T_plate
    survey = Survey(
        world.probe.tip, world.reference.centre, DOUBT, *poses, lens.to_intrinsics(), 0.05, 0.05
    )
    return survey.scene(config, taught, Chain(controller_links(world.arm))), survey
