"""The whole job: plan, measure, solve, and prove the result by touch."""

from collections import Counter

from cellcal.errors import BadInput, Refusal
from cellcal.kinematics.identity import ArmIdentity
from cellcal.plan.planner import Plan
from cellcal.procedures.ball import touch_reference
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import fit_run
from cellcal.procedures.planning import plan_afresh, show_plan
from cellcal.procedures.scout import what_moved
from cellcal.procedures.touch_test import touch_test
from cellcal.records.approval import changes, terms_of
from cellcal.records.cell import Cell
from cellcal.records.run import Run
from cellcal.result import Result, info
from cellcal.solve.touch_test import CONTACTS_NEEDED


def calibrate(engine: Engine) -> Result:
    return measure(engine, _approved_plan(engine) or plan_afresh(engine))


def measure(engine: Engine, plan: Plan) -> Result:
    """From `park`. Whatever the journal holds already is not measured again."""
    engine.use(plan.survey)
    taken = Counter(
        (sample.kind, sample.name)
        for sample in engine.run.samples
        if sample.stage in ("tcp", "hand-eye")
    )
    touched = {
        name
        for (kind, name), count in taken.items()
        if kind == "contact" and count >= CONTACTS_NEEDED
    }
    viewed = {name for kind, name in taken if kind == "view"}

    for stop in engine.follow("TCP", plan.touches, touched):
        touch_reference(engine, "tcp", stop.name, plan.survey.ball_m, plan.survey.doubt_m)
    for stop in engine.follow("Hand-eye", plan.views, viewed):
        engine.view("hand-eye", stop.name)
    return touch_test(engine, plan.stations, fit_run(engine.run))


def _approved_plan(engine: Engine) -> Plan | None:
    """The cell's approved plan, if neither its settings nor the cell itself have changed since."""
    run, approval = engine.run, engine.cell.approval()
    if approval is None:
        return None
    if changed := approval.voided_by(run, run.info.arm):
        reason: str | None = f"Since the last plan was approved, {', '.join(changed)} changed"
    else:
        reason = what_moved(engine, approval.plan.survey, show_plan(engine, approval.plan))
    if reason:
        engine.findings.append(
            info("planned-again", f"{reason}, so the cell was scouted and planned again.")
        )
        return None
    run.store_plan(approval.plan)
    return approval.plan


def run_to_resume(cell: Cell, arm: ArmIdentity) -> Run:
    run = cell.unfinished_run()
    if run is None:
        raise BadInput(
            "nothing-to-resume", "No calibration is unfinished here. Run `cellcal calibrate`."
        )
    if changed := changes(terms_of(run, run.info.arm), terms_of(cell, arm)):
        raise BadInput(
            "cell-changed",
            f"Since the run began, {', '.join(changed)} changed. Change it back, or start "
            "again with `cellcal calibrate`.",
        )
    run.reopen()
    return run


def resume(engine: Engine) -> Result:
    run = engine.run
    engine.findings.append(
        info("resumed", f"The run was resumed after {len(run.samples)} samples.")
    )
    if not run.has_plan:
        return calibrate(engine)
    plan = run.read_plan()
    if moved := what_moved(engine, plan.survey, f"Resume: {show_plan(engine, plan)}"):
        engine.cell.mark_finished()
        raise Refusal(
            "cell-moved",
            f"{moved} since the run began, so new samples cannot join the old. Run `cellcal "
            "calibrate`.",
        )
    return measure(engine, plan)
