"""The touch test alone, on a calibration that was made earlier."""

from dataclasses import replace

from cellcal.errors import BadInput, Refusal
from cellcal.plan.planner import Plan
from cellcal.plan.stations import plan_stations
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import UNDER_TEST
from cellcal.procedures.planning import show_plan
from cellcal.procedures.scout import what_endangers
from cellcal.procedures.touch_test import touch_test
from cellcal.records.approval import changes, terms_of
from cellcal.records.run import Run
from cellcal.result import Result, info
from cellcal.solve.calibration import Calibration

# The numbers under test hold only while these stay.
EQUIPMENT = (
    "the arm's ",
    "camera.size_px",
    "camera.focus",
    "probe.tool",
)
_TESTED = ("flange_T_camera", "base_T_board", "tcp", "intrinsics", "board_scale", "mount")


def verify(engine: Engine, calibrated: Run) -> Result:
    run = engine.run
    changed = changes(terms_of(calibrated, calibrated.info.arm), terms_of(run, run.info.arm))
    watched = (*EQUIPMENT, f"tools.{run.config.probe.tool}.tip_")
    if equipment := [key for key in changed if key.startswith(watched)]:
        raise BadInput(
            "cell-changed",
            f"Since the calibration, {', '.join(equipment)} changed. Run `cellcal calibrate`.",
        )
    stored = calibrated.read_result()
    source = info(
        "under-test", f"The calibration under test is that of run {calibrated.folder.name}."
    )
    fitted = Result().updated(source, **{key: getattr(stored, key) for key in _TESTED})
    Calibration.from_result(fitted)  # refuse a damaged one before the arm moves
    run.store_result(fitted, UNDER_TEST)

    plan = _plan(engine, calibrated)
    run.store_plan(plan)
    if danger := what_endangers(engine, plan.survey, show_plan(engine, plan.test_only())):
        raise Refusal(
            "cell-moved",
            f"{danger}, so the planned paths are not safe. If the board or the ball was moved, run "
            "`cellcal plan`. If the camera or the stylus was, run `cellcal calibrate`.",
        )
    engine.use(plan.survey)
    return touch_test(engine, plan.stations, fitted)


def _plan(engine: Engine, calibrated: Run) -> Plan:
    """The newest plan, with its stations planned anew if its approval no longer holds."""
    approval = engine.cell.approval()
    if approval and not approval.voided_by(engine.run, engine.run.info.arm):
        return approval.plan
    plan = calibrated.read_plan()
    engine.use(plan.survey)
    return replace(plan, stations=plan_stations(engine.gate.scene, plan.survey))
