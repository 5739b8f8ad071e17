"""From typed sizes and three taught poses to a survey of the cell, slowly."""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.plan.fixtures import reference_target
from cellcal.plan.probing import NARROW, WIDE
from cellcal.plan.routes import route
from cellcal.plan.shapes import Solid
from cellcal.plan.survey import (
    REFERENCE_DOUBT,
    RULER,
    RULER_DOUBT,
    Survey,
    scout_hovers,
    scout_tilt,
    scout_views,
    typed_scene,
)
from cellcal.procedures.ball import touch_reference
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import arm_poses, board_views
from cellcal.solve.cell import ball_blocks, contact_radius
from cellcal.solve.estimator import fit
from cellcal.solve.handeye import fit_handeye
from cellcal.solve.model import Values
from cellcal.solve.readings.touches import Contacts
from cellcal.vision.lens import Lens

SPEED = 50 * g.MM
LEAST_DOUBT = 1 * g.MM
LENS_BEYOND_ENVELOPE = 15 * g.MM  # the scout's own error, on a poor camera


def scout(engine: Engine) -> Survey:
    run, gate = engine.run, engine.gate
    views, hovers = scout_views(gate.scene), scout_hovers(gate.scene)
    # Refuse now, rather than half way, what is already known to be blocked.
    for pose in (gate.joints, views[0], hovers[0]):
        route(gate.scene, pose, run.taught.park)
    gate.approve(
        f"Scout, at up to {min(SPEED, run.config.robot.speed) / g.MM:.0f} mm/s: {len(views)} "
        "views near the taught view, then the reference ball. Stand clear, with the stop within "
        "reach."
    )
    engine.go_to(run.taught.park, SPEED)
    camera = _find_camera(engine, views)
    gate.scene = typed_scene(run.config, run.taught, run.chain, camera["board"])
    tip, ball, doubt = _find_tip(engine, hovers)
    engine.go_to(run.taught.park, SPEED)
    lens = Lens(camera["pinhole"], camera["distortion"], run.config.camera.size)
    return Survey(tip, ball, doubt, camera["camera"], camera["board"], lens.to_intrinsics())


def _find_camera(engine: Engine, poses: list[Array]) -> Values:
    samples = []
    for number, joints in enumerate(engine.counted("Scouting the board", poses), start=1):
        engine.go_to(joints, SPEED)
        samples.append(engine.view("scout", f"view {number}"))
    values = fit_handeye(board_views(engine.run, samples)).values
    box, lens = engine.config.camera.envelope, values["camera"][:3, 3]
    if Solid.box("envelope", box.min, box.max).distance(lens) > LENS_BEYOND_ENVELOPE:
        raise BadInput(
            "camera-outside-envelope",
            f"The camera was found at {np.round(lens / g.MM).tolist()} mm in the flange's frame, "
            "outside camera.envelope_mm, so paths cannot be checked. Correct the envelope, or the "
            "board's size.",
        )
    return values


def _find_tip(engine: Engine, hovers: list[Array]) -> tuple[Array, Array, float]:
    """The tip, the reference ball, and how far off they may still be."""
    config, run, typed = engine.config, engine.run, engine.gate.scene
    ball, measuring = typed.ball, []
    for number, hover in enumerate(engine.counted("Scouting the ball", hovers)):
        engine.go_to(hover, SPEED)
        if number == 0:
            ball = touch_reference(
                engine, "scout", "search", reference_target(config, ball, REFERENCE_DOUBT), NARROW
            )
        # Tilting swings the ruler's error round with the tool.
        doubt = max(LEAST_DOUBT, scout_tilt(config) * RULER_DOUBT)
        name = f"orientation {number + 1}"
        centre = touch_reference(engine, "scout", name, reference_target(config, ball, doubt), WIDE)
        ball = centre if number == 0 else ball
        measuring += [
            s for s in run.samples if (s.stage, s.name, s.kind) == ("scout", name, "contact")
        ]

    model = ball_blocks(typed.tip, ball, contact_radius(config, config.probe.reference_ball))
    contacts = arm_poses(run, measuring)
    found = fit(
        model | {"tip": model["tip"].believed(RULER)} | contacts.blocks(), [Contacts(contacts)]
    )
    tip, doubt = (
        found.values["tip"],
        max(LEAST_DOUBT, 3 * float(found.sigma({"tip": np.eye(3)}).max())),
    )
    if np.abs(tip - typed.tip).max() > RULER + doubt:
        raise BadInput(
            "tip-not-as-typed",
            f"The tip was found at {np.round(tip / g.MM).tolist()} mm, more than "
            f"{RULER / g.MM:.0f} mm from tools.{config.probe.tool}.tip_mm. Check which tool is "
            "mounted, and correct tip_mm.",
        )
    # As the controller's own poses see it, since they are what the gate drives to.
    return tip, ball + contacts.base_T_flange[0, :3, :3] @ (tip - typed.tip), doubt
