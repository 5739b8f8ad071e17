"""A few of the job's poses again, and what has changed since they were last taken."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.proving import STATIONS
from cellcal.plan.fixtures import reference_target
from cellcal.plan.planner import Plan, Replay
from cellcal.plan.probing import WIDE
from cellcal.plan.routes import Stop, Tour
from cellcal.procedures.ball import Toucher, no_contact
from cellcal.procedures.engine import Engine
from cellcal.records.journal import Sample, Stage
from cellcal.records.run import Run
from cellcal.result import TRANSFORM_KEYS, Result
from cellcal.solve.calibration import Calibration
from cellcal.solve.cell import contact_radius
from cellcal.solve.changes import Change, Repeated, compare
from cellcal.solve.readings.arm import ArmPoses
from cellcal.vision.board_pose import locate_boards
from cellcal.vision.boards import Board
from cellcal.vision.detect import usable

TOUCHES = 3  # the pole, and two neighbouring sides
# A pole that is further off than this may mean a ball that stands in the way to its sides.
SIDES_WITHIN = 0.5 * g.MM
BUMPED = 3 * g.MM  # how far the reference may be from where it was
SAME_VIEW, SAME_TURN = 5e-3, np.radians(0.5)
SAME_SIDE = 7 * g.MM


def view_again(engine: Engine, stage: Stage, replay: Replay) -> None:
    for stop in engine.follow("Views again", replay.views):
        engine.view(stage, stop.name)


def view_where_it_lies(engine: Engine, stage: Stage, plan: Plan) -> None:
    """For a fixed camera and a board that is off the flange: the last station's piece."""
    for stop in engine.follow("", _there_and_back(engine, plan.stations[STATIONS[-1]].stops[0])):
        engine.view(stage, stop.name)


def touch_again(engine: Engine, stage: Stage, plan: Plan, replay: Replay) -> None:
    doubt = BUMPED
    for stop in engine.follow("Touches again", replay.touches):
        toucher = _toucher(engine, stage, stop.name, plan, doubt)
        pole, *sides = toucher.visit.normals(WIDE)[:TOUCHES]
        if not (toucher.touch(pole) or engine.gate.has_tripped):
            raise no_contact(toucher)
        if toucher.contacts and toucher.surprise < SIDES_WITHIN:
            for normal in sides:
                toucher.touch(normal)
        toucher.leave()
        if len(toucher.contacts) > len(sides) and toucher.surprise < SIDES_WITHIN / 2:
            doubt = min(plan.survey.doubt_m + toucher.surprise, BUMPED)


def prove_probe(engine: Engine, name: str, plan: Plan) -> None:
    """See it trip on the reference, by a path that is approved for unattended runs too."""
    first = (plan.replay.touches if plan.replay else plan.touches).stops[0]
    for _ in engine.follow("", _there_and_back(engine, first)):
        toucher = _toucher(engine, "probe-check", name, plan, BUMPED)
        if not toucher.touch(toucher.visit.normals(WIDE)[0]):
            raise no_contact(toucher)
        toucher.leave()


def _there_and_back(engine: Engine, first: Stop) -> Tour:
    return Tour([first], np.vstack([first.route_rad[-2::-1], engine.run.taught.park]))


def _toucher(engine: Engine, stage: Stage, name: str, plan: Plan, doubt: float) -> Toucher:
    """It expects the reference where this orientation found it before, as a poor arm differs."""
    scene, centre = engine.gate.scene, plan.survey.ball_m
    earlier = [
        s for s in engine.run.samples if s.stage in ("tcp", "baseline") and s.kind == "contact"
    ]
    poses = engine.run.arm_poses(earlier).base_T_flange
    alike = poses[g.angle_between(poses, scene.chain.flange(engine.gate.joints)) < SAME_TURN]
    if len(alike):
        outward = g.place(alike, scene.tip) - centre
        normals = (
            g.unit(outward) if engine.config.touching == "ball" else np.tile(g.UP, (len(alike), 1))
        )
        radius = contact_radius(engine.config, engine.config.reference_diameter)
        centre = (
            centre + np.linalg.lstsq(normals, np.sum(outward * normals, axis=1) - radius, 0.1)[0]
        )
    return Toucher(engine, stage, name, reference_target(engine.config, centre, doubt))


def change_between(
    run: Run,
    fitted: Result,
    then: Sequence[Sample],
    now: Sequence[Sample],
    *,
    anyway: Collection[str] = (),
    lying: bool = False,
) -> Change | None:
    """None if no reading has an earlier self. If `lying`, the views are of a station's piece."""
    config, plan, calibration = run.config, run.read_plan(), Calibration.from_result(fitted)
    pattern = config.piece(STATIONS[-1]).pattern if lying else config.board.spec
    views = paired(then, now, "view")
    pixels = [run.pixels(side, pattern) for side in views]
    shared = np.array([usable(view, pattern) for view in pixels[0] + pixels[1]], dtype=bool)
    contacts = paired(then, now, "contact")
    if not (shared.any() or contacts[0]):
        return None
    poses = [run.arm_poses(side)[shared] for side in views]
    board = fitted.transforms()[TRANSFORM_KEYS[calibration.mount][1]].matrix_m
    if lying and shared.any():
        poses = [ArmPoses(np.tile(np.eye(4), (len(side), 1, 1))) for side in poses]
        board = _lying_at(calibration, pattern, pixels[0][shared])
    elif fitted.board_scale and not lying:
        pattern = replace(pattern, pitch=pattern.pitch * fitted.board_scale)
    repeated = Repeated(
        pattern,
        (poses[0], poses[1]),
        (pixels[0][shared], pixels[1][shared]),
        (run.arm_poses(contacts[0]), run.arm_poses(contacts[1])),
    )
    return compare(
        config,
        calibration,
        board,
        plan.survey.ball_m,
        plan.region,
        run.chain,
        repeated,
        anyway=anyway,
    )


def _lying_at(calibration: Calibration, pattern: Board, pixels: Array) -> Array:
    return np.asarray(
        calibration.camera @ locate_boards(calibration.lens, pattern.points, pixels)[0]
    )


def paired(
    then: Sequence[Sample], now: Sequence[Sample], kind: str
) -> tuple[list[Sample], list[Sample]]:
    """By pose and not by name, since the two may come from different plans."""

    def alike(old: Sample, new: Sample) -> bool:
        if kind == "view":
            return bool(np.abs(old.joints_rad - new.joints_rad).max() < SAME_VIEW)
        apart = np.linalg.norm((old.base_T_flange_m - new.base_T_flange_m)[:3, 3])
        turn = g.angle_between(old.base_T_flange_m, new.base_T_flange_m)
        return bool(apart < SAME_SIDE and turn < SAME_TURN)

    earlier, pairs = [old for old in then if old.kind == kind], []
    for new in (new for new in now if new.kind == kind):
        if matches := [old for old in earlier if alike(old, new)]:
            nearest = min(matches, key=lambda old: np.abs(old.joints_rad - new.joints_rad).max())
            earlier = [old for old in earlier if old is not nearest]
            pairs.append((nearest, new))
    return [old for old, _ in pairs], [new for _, new in pairs]
