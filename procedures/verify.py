"""The touch test alone, on a calibration that was made earlier."""

from dataclasses import replace

from cellcal import geometry as g
from cellcal.errors import BadInput
from cellcal.plan.routes import route
from cellcal.plan.stations import plan_stations
from cellcal.procedures.engine import Engine
from cellcal.procedures.evaluate import UNDER_TEST
from cellcal.procedures.touch_test import touch_test
from cellcal.records.run import Run
from cellcal.result import Result, info


def verify(engine: Engine, calibrated: Run) -> Result:
    run, gate = engine.run, engine.gate
    _require_same_equipment(calibrated, run)
    kept = ("flange_T_camera", "base_T_board", "tcp", "intrinsics", "board_scale", "mount")
    stored = calibrated.read_result()
    source = info(
        "under-test", f"The calibration under test is that of run {calibrated.folder.name}."
    )
    fitted = Result().updated(source, **{key: getattr(stored, key) for key in kept})
    run.store_result(fitted, UNDER_TEST)

    plan = calibrated.read_plan()
    gate.scene = plan.survey.scene(run.config, run.taught, run.chain)
    plan = replace(plan, stations=plan_stations(gate.scene, plan.survey))
    run.store_plan(plan)
    to_park = route(gate.scene, gate.joints, run.taught.park)
    gate.approve(
        f"Touch test, at up to {run.config.robot.speed / g.MM:.0f} mm/s: {len(plan.stations)} "
        "stations. Stand clear, with the stop within reach."
    )
    gate.travel(to_park)
    return touch_test(engine, plan.stations, fitted)


def _require_same_equipment(then: Run, now: Run) -> None:
    """The survey that keeps the arm clear, and the numbers under test, hold for these alone."""

    def facts(run: Run) -> dict[str, object]:
        config = run.config
        return {
            "the arm's serial number": run.info.arm_serial,
            "camera.size_px": config.camera.size,
            "board.spec": config.board.spec,
            "probe.tool": config.probe.tool,
            "tip_mm": config.stylus.tip.tolist(),
            "the taught view": run.taught.view.tolist(),
            "the taught reference": run.taught.reference.tolist(),
        }

    if changed := [key for key, value in facts(now).items() if value != facts(then)[key]]:
        raise BadInput(
            "cell-changed",
            f"Changed since the calibration: {', '.join(changed)}. Run `cellcal calibrate` again.",
        )
