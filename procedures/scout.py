"""From typed sizes and three taught poses to a survey of the cell, slowly."""

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.images import detect_in_files
from cellcal.plan.fixtures import BOARD_DOUBT
from cellcal.plan.proof import provability, typed_uncertainty
from cellcal.plan.shapes import Solid
from cellcal.plan.survey import (
    LEAST_DOUBT,
    REFERENCE_DOUBT,
    RULER,
    SCOUT_SPEED,
    Survey,
    scout_poses,
    swung_doubt,
    typed_scene,
)
from cellcal.procedures.ball import Toucher, check_probe, search_reference, touch_reference
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import arm_poses, board_views
from cellcal.records.journal import Sample, Stage
from cellcal.solve.cell import ball_blocks, contact_radius
from cellcal.solve.estimator import Fit, fit
from cellcal.solve.handeye import fit_handeye
from cellcal.solve.readings.touches import Contacts
from cellcal.vision.board_pose import locate_boards
from cellcal.vision.detect import usable
from cellcal.vision.lens import Lens

LENS_BEYOND_ENVELOPE = 15 * g.MM  # the scout's own error, on a poor camera
MOVED = 7.0  # times the arm's repeatability


def scout(engine: Engine) -> Survey:
    run, gate = engine.run, engine.gate
    gate.scene = typed_scene(run.config, run.taught, run.chain)
    views, hovers = scout_poses(gate.scene)
    engine.set_off(
        f"Scout, at up to {min(SCOUT_SPEED, run.config.robot.speed) / g.MM:.0f} mm/s: by `park` to "
        f"{len(views)} views near the taught `view`, then to the reference ball.\n"
        f"{provability(run.config, typed_uncertainty(gate.scene))}"
    )
    samples = []
    for number, joints in enumerate(engine.counted("Scouting the board", views), start=1):
        engine.go_to(joints, SCOUT_SPEED)
        samples.append(engine.view("scout", f"view {number}"))
    found = _find_camera(engine, samples)
    camera, noise = found.values, (found.levels["pixel"], found.levels["pattern"])
    lens = Lens(camera["pinhole"], camera["distortion"], run.config.camera.size)
    board = _sight_board(engine, samples[0], camera["camera"], lens)
    if board is None:
        raise BadInput(
            "board-not-seen", "The board is not in sight from the taught `view`. Teach it again."
        )

    gate.scene = typed_scene(run.config, run.taught, run.chain, board)
    tip, ball, doubt = _find_tip(engine, hovers)
    engine.go_to(run.taught.park, SCOUT_SPEED)
    return Survey(tip, ball, doubt, camera["camera"], board, lens.to_intrinsics(), *noise)


def what_moved(engine: Engine, survey: Survey, motion: str) -> str | None:
    """Repeat the scout's first view and first touches, and say what is no longer as surveyed."""
    limit = MOVED * engine.config.robot.repeatability
    shift = _set_off_warily(engine, survey, motion)
    if shift is None:
        return "The board is no longer in sight"
    if shift > limit:
        return f"The board or the camera has moved by {shift / g.MM:.1f} mm"
    engine.go_to(scout_poses(engine.gate.scene)[1][0], SCOUT_SPEED)
    shift = float(
        np.linalg.norm(_ball_for(survey.tip_m, _touch_upright(engine, "recheck")) - survey.ball_m)
    )
    if shift > limit:
        return f"The reference ball or the stylus has moved by {shift / g.MM:.1f} mm"
    engine.go_to(engine.run.taught.park, SCOUT_SPEED)
    return None


def what_endangers(engine: Engine, survey: Survey, motion: str) -> str | None:
    """The same, for changes that the survey's margins do not cover. The board may be gone."""
    shift = _set_off_warily(engine, survey, motion) or 0.0
    if shift > BOARD_DOUBT:
        return f"The board or the camera has moved by {shift / g.MM:.0f} mm"
    apart = _ball_for(survey.tip_m, check_probe(engine, "start", SCOUT_SPEED)) - survey.ball_m
    shift = float(np.linalg.norm(apart))
    if abs(apart[2]) > engine.config.probe.overtravel / 2 or shift > 2 * REFERENCE_DOUBT:
        return f"The reference ball or the stylus has moved by {shift / g.MM:.1f} mm"
    return None


def _set_off_warily(engine: Engine, survey: Survey, motion: str) -> float | None:
    """With the scout's speed and margins, to the taught view. Gives the board's shift."""
    run = engine.run
    engine.gate.scene = typed_scene(run.config, run.taught, run.chain, survey.base_T_board_m)
    scout_poses(engine.gate.scene)
    engine.set_off(
        f"{motion}\nIt begins with a slow view and touch, to check that nothing has moved."
    )
    engine.go_to(run.taught.view, SCOUT_SPEED)
    board = _sight_board(
        engine, engine.view("recheck", "view"), survey.flange_T_camera_m, survey.lens
    )
    if board is None:
        return None
    shifts = g.place_all(board - survey.base_T_board_m, run.config.board.spec.points)
    return float(np.linalg.norm(shifts, axis=1).max())


def _sight_board(engine: Engine, view: Sample, flange_T_camera: Array, lens: Lens) -> Array | None:
    board = engine.config.board.spec
    _, pixels = detect_in_files([engine.run.folder / str(view.image)], board)
    if not usable(pixels[0], board):
        return None
    return np.asarray(
        view.base_T_flange_m @ flange_T_camera @ locate_boards(lens, board.points, pixels)[0]
    )


def _find_camera(engine: Engine, samples: list[Sample]) -> Fit:
    found = fit_handeye(board_views(engine.run, samples))
    box, lens = engine.config.camera.envelope, found.values["camera"][:3, 3]
    if Solid.box("envelope", box.min, box.max).distance(lens) > LENS_BEYOND_ENVELOPE:
        raise BadInput(
            "camera-outside-envelope",
            f"The camera was found at {np.round(lens / g.MM).tolist()} mm in the flange's frame, "
            "outside camera.envelope_mm, so paths cannot be checked. Correct the envelope, or the "
            "board's size.",
        )
    return found


def _touch_upright(engine: Engine, stage: Stage) -> Toucher:
    return touch_reference(
        engine, stage, "upright", search_reference(engine, stage, "search"), LEAST_DOUBT
    )


def _ball_for(tip: Array, upright: Toucher) -> Array:
    """The ball's place by the controller's own poses, which are what the gate drives to."""
    return upright.centre + upright.visit.rotation @ (tip - upright.visit.scene.tip)


def _find_tip(engine: Engine, hovers: list[Array]) -> tuple[Array, Array, float]:
    """The tip, the reference ball, and how far off they may still be."""
    config, typed = engine.config, engine.gate.scene.tip
    swung = swung_doubt(config)
    visits: list[Toucher] = []
    for hover in engine.counted("Scouting the ball", hovers):
        engine.go_to(hover, SCOUT_SPEED)
        if visits:
            visits.append(
                touch_reference(engine, "scout", f"tilt {len(visits)}", visits[0].centre, swung)
            )
        else:
            visits.append(_touch_upright(engine, "scout"))

    contacts = arm_poses(engine.run, [contact for visit in visits for contact in visit.contacts])
    model = ball_blocks(
        typed, visits[0].centre, contact_radius(config, config.probe.reference_ball)
    )
    found = fit(
        model | {"tip": model["tip"].believed(RULER)} | contacts.blocks(), [Contacts(contacts)]
    )
    tip, doubt = (
        found.values["tip"],
        max(LEAST_DOUBT, 3 * float(found.sigma({"tip": np.eye(3)}).max())),
    )
    if np.abs(tip - typed).max() > RULER + doubt:
        raise BadInput(
            "tip-not-as-typed",
            f"The tip was found at {np.round(tip / g.MM).tolist()} mm, more than "
            f"{RULER / g.MM:.0f} mm from tools.{config.probe.tool}.tip_mm. Check which tool is "
            "mounted, correct tip_mm, and teach `reference` again.",
        )
    return tip, _ball_for(tip, visits[0]), doubt
