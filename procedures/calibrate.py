"""The whole job: scout, plan, measure, solve, and prove the result by touch."""

from cellcal import geometry as g
from cellcal.plan.planner import Plan, make_plan, reference
from cellcal.plan.scene import Scene
from cellcal.procedures.ball import touch_reference
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import fit_run
from cellcal.procedures.scout import scout
from cellcal.procedures.touch_test import touch_test
from cellcal.result import Result


def calibrate(engine: Engine) -> Result:
    run, gate = engine.run, engine.gate
    survey = scout(engine)
    gate.scene = survey.scene(run.config, run.taught, run.chain)
    plan = make_plan(gate.scene, survey)
    run.store_plan(plan)
    gate.approve(_describe(gate.scene, plan))

    for stop in engine.follow("TCP", plan.touches):
        touch_reference(engine, "tcp", stop.name, reference(gate.scene))
    for stop in engine.follow("Hand-eye", plan.views):
        engine.view("hand-eye", stop.name)
    return touch_test(engine, plan.stations, fit_run(run))


def _describe(scene: Scene, plan: Plan) -> str:
    tours = [plan.touches, plan.views, *plan.stations.values()]
    moves = [move for tour in tours for move in tour.moves(scene)]
    return (
        f"Plan, at up to {scene.config.robot.speed / g.MM:.0f} mm/s: the reference ball in "
        f"{len(plan.touches.stops)} orientations, {len(plan.views.stops)} views of the board, and "
        f"{len(plan.stations)} stations. Its {len(moves)} travel moves keep "
        f"{min(move.clearance for move in moves) / g.MM:.0f} mm clear or more."
    )
