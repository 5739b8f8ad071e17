"""From a run's folder to its result. Live runs go this way too, so solving again gives the same."""

from collections.abc import Collection, Sequence

import numpy as np

from cellcal import geometry as g
from cellcal.config.choices import NO_CHOICES, Choices
from cellcal.config.settings import STATIONS
from cellcal.errors import BadInput, Refusal
from cellcal.formats.images import detect_in_files
from cellcal.plan.fixtures import TILE_PLACE_DOUBT
from cellcal.records.journal import Sample
from cellcal.records.run import Run
from cellcal.result import Finding, Result, StationResult, TouchTest, problem, warning
from cellcal.solve.calibration import Calibration
from cellcal.solve.cell import solve_cell
from cellcal.solve.handeye import HandEye
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.touch_test import (
    CONTACTS_NEEDED,
    TileSighting,
    judge_test,
    measure_station,
    sight_tile,
)

UNDER_TEST = "calibration.json"  # a verify run's copy of the result that it tests
EXIT_CODES = {"pass": 0, "fail": 1, "unproven": 3}
CUT_SHORT = "station-not-measured"
MAX_TILE_TILT = np.radians(10)


def arm_poses(run: Run, samples: Sequence[Sample]) -> ArmPoses:
    flanges = np.array([sample.base_T_flange_m for sample in samples])
    return ArmPoses(flanges, np.array([sample.joints_rad for sample in samples]), run.chain)


def board_views(run: Run, samples: Sequence[Sample], choices: Choices = NO_CHOICES) -> HandEye:
    board = run.config.board.spec
    size, pixels = detect_in_files([run.folder / str(sample.image) for sample in samples], board)
    return HandEye.from_pixels(
        arm_poses(run, samples), run.config.camera.mount, board, size, pixels, choices=choices
    )


def solve_run(run: Run, exclude: Collection[int] = (), choices: Choices = NO_CHOICES) -> Result:
    if run.info.kind == "verify" and (exclude or choices.blocks):
        raise BadInput(
            "bad-exclude", "A verify run fits nothing, so give no option that changes a fit."
        )
    fitted = (
        run.read_result(UNDER_TEST) if run.info.kind == "verify" else fit_run(run, exclude, choices)
    )
    robot_time = run.samples[-1].time_s if run.samples else 0.0
    return judge_run(run, fitted).updated(
        simulated=run.info.simulated, run_dir=str(run.folder), robot_time_s=robot_time
    )


def fit_run(run: Run, exclude: Collection[int] = (), choices: Choices = NO_CHOICES) -> Result:
    """The calibration. Neither the scout's samples nor the touch test's enter it."""
    plan, choices = run.read_plan(), choices.overriding(run.config.solve.choices)
    kinds = {row: (sample.stage, sample.kind) for row, sample in enumerate(run.samples)}
    fitted = [("hand-eye", "view"), ("tcp", "contact")]
    for row in exclude:
        if kinds.get(row) not in fitted:
            raise BadInput(
                "bad-exclude",
                f"Row {row} is not a sample of the fit. Give a hand-eye view or a tcp contact, "
                "counting the lines of journal.jsonl from 0.",
            )
    views, contacts = (
        [r for r in kinds if kinds[r] == kind and r not in exclude] for kind in fitted
    )
    if not (views and contacts):
        raise Refusal(
            "incomplete-run",
            "The run ended before it had both contacts and views. Run `cellcal calibrate`.",
        )
    result = solve_cell(
        run.config,
        board_views(run, [run.samples[row] for row in views], choices),
        arm_poses(run, [run.samples[row] for row in contacts]),
        plan.survey.tip_m,
        plan.survey.ball_m,
        plan.region,
        choices,
    )
    rows = views + contacts
    return result.updated(
        excluded=sorted({*exclude, *(rows[index] for index in result.excluded or [])}),
        per_sample=[
            sample.model_copy(update={"row": rows[sample.row]})
            for sample in result.per_sample or []
        ],
    )


def sight_station(run: Run, calibration: Calibration, view: Sample) -> TileSighting | Finding:
    """Where the camera puts a station's tile, or why it must not be touched."""
    test, name = run.config.test, view.name
    _, pixels = detect_in_files([run.folder / str(view.image)], test.tile.boards[name])
    sighting = sight_tile(run.config, calibration, arm_poses(run, [view]), pixels[0])
    if sighting is None:
        return problem(
            "tile-not-seen",
            f"Too little of the {name} tile was seen. Check its place, its marker ids and the "
            "light.",
        )
    middle = g.place(sighting.base_T_tile, test.tile.spec.centre)
    misplaced = (np.abs(middle - test.places.by_station()[name]) > TILE_PLACE_DOUBT).any()
    if misplaced or sighting.base_T_tile[2, 2] > -np.cos(MAX_TILE_TILT):
        return problem(
            "tile-misplaced",
            f"The camera puts the {name} tile at {np.round(middle / g.MM).tolist()} mm. It is not "
            "level or not near its typed place, so it was not touched. If it is really there, "
            "correct test.places_mm. If not, the camera has moved: calibrate again.",
        )
    return sighting


def judge_run(run: Run, fitted: Result) -> Result:
    """The calibration in `fitted`, with the verdict of this run's touch test on it."""
    calibration = Calibration.from_result(fitted)
    points, findings = zip(
        *(_judge_station(run, calibration, name) for name in STATIONS), strict=True
    )
    verdict = judge_test(points)
    test = TouchTest(
        tolerance_mm=run.config.tolerance / g.MM, tool=run.config.probe.tool, points=list(points)
    )
    return fitted.updated(
        *filter(None, findings), touch_test=test, verdict=verdict, exit_code=EXIT_CODES[verdict]
    )


def counts_against(run: Run, calibration: Calibration, station: str) -> bool:
    """Whether the journal holds an outcome for this station other than a pass."""
    _, finding = _judge_station(run, calibration, station)
    return finding is not None and finding.code != CUT_SHORT


def _judge_station(
    run: Run, calibration: Calibration, name: str
) -> tuple[StationResult, Finding | None]:
    taken = [s for s in run.samples if s.stage in ("test", "probe-check") and s.name == name]
    # A station that was interrupted is begun again, with a new view.
    starts = [row for row, sample in enumerate(taken) if sample.kind == "view"]
    unmeasured = StationResult(name=name, verdict="unproven")
    cut_short = problem(CUT_SHORT, f"The run ended before it had measured the {name} station.")
    if not starts:
        return unmeasured, cut_short
    view, *touches = taken[starts[-1] :]
    sighting = sight_station(run, calibration, view)
    if isinstance(sighting, Finding):
        return unmeasured, sighting
    contacts = [touch for touch in touches if (touch.stage, touch.kind) == ("test", "contact")]
    if len(contacts) >= CONTACTS_NEEDED:
        point = measure_station(run.config, calibration, name, sighting, arm_poses(run, contacts))
        return point, _explain(point, run.config.tolerance / g.MM)
    # Only a probe that was then seen to be alive shows that the ball was not there.
    if any((touch.stage, touch.kind) == ("probe-check", "contact") for touch in touches):
        return StationResult(name=name, verdict="fail"), problem(
            "ball-not-found",
            f"The probe works, but the {name} ball is not within "
            f"{run.config.probe.overtravel / 2 / g.MM:g} mm of where the camera puts it. Check "
            "the camera's mount and the stylus, and calibrate again.",
        )
    return unmeasured, cut_short


def _explain(point: StationResult, tolerance_mm: float) -> Finding | None:
    miss = f"{point.distance_mm:.2f} ± {point.uncertainty_mm:.2f} mm"
    measured = f"The {point.name} station misses by {miss}"
    if point.verdict == "fail":
        return problem(
            "miss-over-tolerance",
            f"{measured}, over the tolerance of {tolerance_mm:g} mm. Check that the stylus, the "
            "camera's mount and its focus are tight, and calibrate again.",
        )
    if point.verdict == "unproven":
        largest = max(point.uncertainty_terms_mm.items(), key=lambda term: term[1])
        return warning(
            "undecided",
            f"{measured}, too near the tolerance of {tolerance_mm:g} mm to decide. The test's "
            f"largest uncertainty is {largest[0]}, at {largest[1]:.2f} mm. Reduce that, or the "
            "miss.",
        )
    return None
