"""The tool's orientations at the reference, chosen for what they tell of the TCP."""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import LEAST_ORIENTATIONS
from cellcal.plan.aiming import leaning, random_leans, reach
from cellcal.plan.fixtures import REFERENCES
from cellcal.plan.information import Forecast
from cellcal.plan.probing import WIDE, Visit, over_reference, reference
from cellcal.plan.scene import Scene
from cellcal.plan.vetting import Vetting
from cellcal.solve.cell import tip_readings
from cellcal.solve.model import Values, values_of
from cellcal.solve.readings.arm import ArmPoses

CANDIDATES = 400
# A person must see the tip on a mark, and a pad shows the tool's length only when far tilted.
TILTS = {"ball": np.radians(40), "pad": np.radians(45), "mark": np.radians(35)}
PER_PAD = 2  # times as many orientations, since each gives one number and not three


def choose_orientations(scene: Scene, forecast: Forecast, goal: Values, count: int) -> Array:
    scene, config = scene.bare, scene.config
    near, target = scene.taught.reference, reference(scene)
    rolls = scene.taught.view[5] + config.robot.wrist3_range - near[5]
    tilts, *others = random_leans(np.random.default_rng(0), CANDIDATES, TILTS[target.kind], rolls)
    if target.kind == "pad":
        tilts[::8], count = 0, PER_PAD * count
    rotations = leaning(scene.chain.flange(near)[:3, :3], -g.UP, tilts, *others)
    hovers, allowed = reach(scene, over_reference(scene, rotations), near)
    hovers, values = hovers[allowed], values_of(forecast.model)

    vetting, chosen = Vetting(scene, hovers, target), []
    if len(hovers):
        visits = [Visit(scene, hover, target) for hover in hovers]
        tips = np.concatenate([target.centre + v.contact_radius * v.normals(WIDE) for v in visits])
        each = len(tips) // len(hovers)
        # The hover's joints are near enough to the contacts' to stand in for them.
        poses = g.holding(scene.tip, np.repeat(rotations[allowed], each, axis=0), tips)
        arm = ArmPoses(poses, np.repeat(hovers, each, axis=0), scene.chain)
        rows = forecast.whitened(tip_readings(config, arm).rows(values))
        chosen = forecast.choose(
            rows.reshape(len(hovers), -1, rows.shape[-1]), goal, count, vetting
        )
    name = REFERENCES[target.kind]
    remedy = f"Give {name} more free space, or raise it."
    return vetting.require(chosen, LEAST_ORIENTATIONS, f"orientations at {name}", remedy)
