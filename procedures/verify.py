"""The touch test alone, on a calibration that was made earlier."""

from dataclasses import replace
from fnmatch import fnmatchcase

from cellcal import geometry as g
from cellcal.errors import BadInput
from cellcal.plan.stations import plan_stations
from cellcal.procedures.ball import check_probe
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import UNDER_TEST
from cellcal.procedures.touch_test import touch_test
from cellcal.records.approval import changes, terms_of
from cellcal.records.run import Run
from cellcal.result import Result, info

# The numbers under test, and the survey that keeps the arm clear, hold only while these stay.
EQUIPMENT = (
    "the arm's *",
    "board.spec",
    "camera.size_px",
    "camera.focus",
    "probe.tool",
    "probe.reference_ball_mm",
    "tools.*.tip_mm",
    "view_deg",
    "reference_deg",
)
_TESTED = ("flange_T_camera", "base_T_board", "tcp", "intrinsics", "board_scale", "mount")


def verify(engine: Engine, calibrated: Run) -> Result:
    run = engine.run
    changed = changes(terms_of(calibrated, calibrated.info.arm), terms_of(run, run.info.arm))
    if equipment := [key for key in changed if any(fnmatchcase(key, part) for part in EQUIPMENT)]:
        raise BadInput(
            "cell-changed",
            f"Since the calibration, {', '.join(equipment)} changed. Run `cellcal calibrate`.",
        )
    stored, plan = calibrated.read_result(), calibrated.read_plan()
    source = info(
        "under-test", f"The calibration under test is that of run {calibrated.folder.name}."
    )
    fitted = Result().updated(source, **{key: getattr(stored, key) for key in _TESTED})
    run.store_result(fitted, UNDER_TEST)

    engine.use(plan.survey)
    if changed:
        plan = replace(plan, stations=plan_stations(engine.gate.scene, plan.survey))
    run.store_plan(plan)
    replanned = f" They are planned anew, since {', '.join(changed)} changed." if changed else ""
    engine.set_off(
        f"Touch test, at up to {run.config.robot.speed / g.MM:.0f} mm/s: the reference ball once, "
        f"then five stations.{replanned}"
    )
    check_probe(engine, "start")
    return touch_test(engine, plan.stations, fitted)
