"""Gather the evidence of a run's touch test, have it judged, and name the causes of a miss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from cellcal import geometry as g
from cellcal.estimate.calibration import Calibration
from cellcal.estimate.statistics import rms
from cellcal.evaluate.changes import Change
from cellcal.evaluate.diagnosis import MATTERS, Symptoms, diagnose
from cellcal.evaluate.fitting import named, samples_in_the_fit
from cellcal.evaluate.miss import Miss
from cellcal.evaluate.recording import Recording
from cellcal.evaluate.region_test import RegionTest, over_tolerance
from cellcal.evaluate.repeats import Repeats
from cellcal.evaluate.scope import joint_scope, scope_of
from cellcal.evaluate.stations import MISPLACED, NOT_FOUND, StationMisses
from cellcal.evaluate.temperature import temperature_findings
from cellcal.evaluate.tip_test import tip_test_points
from cellcal.evaluate.verdict import DriftEvidence, TouchEvidence, decide
from cellcal.model.camera import Camera
from cellcal.result import (
    Agreement,
    Finding,
    FitResult,
    Result,
    StationResult,
    TouchTest,
    problem,
    warning,
)
from cellcal.result.touch_test import Judgement, RegionResult

# What a run that fits nothing repeats of the calibration that it tests.
_TESTED = (
    *("flange_T_camera", "base_T_board", "base_T_camera", "flange_T_board"),
    *("tcp", "flange_T_tcp", "tool_direction", "intrinsics", "board_scale", "mount"),
)
_WORST_FIRST: tuple[Judgement, ...] = ("fail", "unproven", "pass")


def judge_run(
    run: Recording, fitted: Result, drift: DriftEvidence | None = None, *, has_ended: bool = False
) -> Result:
    """The calibration in `fitted`, with the verdict of this run's touch test on it.

    A calibration that `has_ended` must also have taken its first poses again.
    """
    trials = [Trial(run, fitted, camera) for camera in run.workcell.cameras or [None]]
    evidence = TouchEvidence(
        run.workcell.tolerance,
        [point for trial in trials for point in trial.points],
        "stations" if trials[0].stations else "test touches",
        [trial.change for trial in trials if trial.change],
        any(trial.scale_conflict for trial in trials),
        lacks_its_replay=has_ended and run.under_test() is None and _lacks_its_replay(run),
        lacks_its_stations=bool(run.workcell.test) and not trials[0].stations,
        regions=[bound for trial in trials for bound in trial.region_bounds],
    )
    verdict = decide(evidence, drift)
    result = fitted if run.under_test() is None else as_tested(run, fitted)
    tests = {trial.name: trial.report() for trial in trials}
    findings = [named(finding, name) for name, (_, own) in tests.items() for finding in own]
    if run.under_test() is None:
        findings += temperature_findings(run.samples)
    result = result.updated(*{finding.message: finding for finding in findings}.values())
    if result.cameras:
        cameras = {
            name: part.updated(touch_test=tests[name][0]) for name, part in result.cameras.items()
        }
        result = result.updated(cameras=cameras, agreement=_agreement(trials) or None)
    if reports := [test for test, _ in tests.values() if test]:
        result = result.updated(touch_test=_worst_of(reports, decide(evidence).outcome))
    return verdict.applied_to(result)


@dataclass(frozen=True)
class Trial:
    """One camera's part in the touch test, or the whole of it in a cell with none."""

    run: Recording
    fitted: Result
    camera: Camera | None

    @property
    def name(self) -> str:
        return self.camera.name if self.camera else ""

    @cached_property
    def stations(self) -> StationMisses | None:
        """None where there are none, or where the tip alone was measured and tested again."""
        if not (self.camera and self.run.workcell.test) or self.run.taken("tip-test"):
            return None
        return StationMisses(self.run, self.fitted, self.camera, self.run.is_corrected)

    @cached_property
    def outcomes(self) -> dict[str, Miss | Finding]:
        stations = self.stations
        return (
            {each.name: stations.miss(each) for each in self.run.workcell.stations}
            if stations
            else {}
        )

    @property
    def misses(self) -> dict[str, Miss]:
        return {name: each for name, each in self.outcomes.items() if isinstance(each, Miss)}

    @property
    def points(self) -> list[StationResult]:
        return self._measured[0]

    @cached_property
    def _measured(self) -> tuple[list[StationResult], list[Finding]]:
        workcell = self.run.workcell
        if workcell.reference and not self.stations:
            calibration = Calibration.from_result(
                self.fitted, workcell, corrected=self.run.is_corrected
            )
            return tip_test_points(self.run, calibration)
        points = [_point(name, each, workcell.tolerance) for name, each in self.outcomes.items()]
        return points, [each for each in self.outcomes.values() if isinstance(each, Finding)]

    @cached_property
    def region(self) -> RegionResult | None:
        """None unless every station was measured."""
        if not (self.camera and self.misses and len(self.misses) == len(self.outcomes)):
            return None
        return RegionTest(self.run, self.fitted, self.camera).result(self.misses)

    @property
    def region_bounds(self) -> list[float]:
        return [self.region.p95_mm * g.MM] if self.region else []

    @cached_property
    def change(self) -> Change | None:
        """Since the fit. A run that fits nothing has taken over the samples that it needs."""
        run, camera = self.run, self.camera
        then = samples_in_the_fit(run, self.fitted if run.under_test() is None else Result())
        calibration = Calibration.from_result(self.fitted, run.workcell)
        repeats = Repeats(run, calibration, then, run.taken("replay"))
        if camera is None:
            return repeats.change(None)
        known = ["board"] if run.workcell.board_is_handled(camera) else []
        return repeats.change(repeats.views(camera), known)

    @cached_property
    def scale_conflict(self) -> str | None:
        test = self.run.workcell.test
        if not (self.stations and test):
            return None
        return self.stations.scale_conflict(test.station(test.scale_station))

    def report(self) -> tuple[TouchTest | None, list[Finding]]:
        """What it measured, judged as if it were the whole test, and its findings."""
        workcell, changes = self.run.workcell, [self.change] if self.change else []
        alone = TouchEvidence(
            workcell.tolerance,
            self.points,
            "",
            changes,
            bool(self.scale_conflict),
            regions=self.region_bounds,
        )
        verdict = decide(alone)
        causes = self._causes() if verdict.exit_code else {}
        say = problem if verdict.outcome == "fail" else warning
        findings = [
            *self._measured[1],
            *filter(None, (self._explain(point) for point in self.points)),
            *self._of_the_region(),
            *(say(f"cause-{cause}", words) for cause, words in causes.items()),
        ]
        if not self.points:
            return None, findings
        measured_tiles = (
            map(self.stations.measured_tile, workcell.stations) if self.stations else []
        )
        as_measured = self.stations.as_measured if self.stations else workcell
        test = TouchTest.model_validate(
            {
                "tolerance_mm": workcell.tolerance / g.MM,
                "tool": workcell.tool.name,
                "points": self.points,
                "verdict": verdict.outcome,
                "region": self.region,
                "repeatability_mm": as_measured.arm.repeatability / g.MM,
                "scope": scope_of(self.run, self.camera, self.points, list(self.misses.values())),
                "tiles": list(filter(None, measured_tiles)),
                "causes": list(causes),
            }
        )
        return test, findings

    def _explain(self, point: StationResult) -> Finding | None:
        which = f"The {point.name} station" if self.stations else f"The point `{point.name}`"
        return explain_point(point, which, self.run.workcell.tolerance)

    def _of_the_region(self) -> list[Finding]:
        """What the cell holds is worth saying only if nothing has gone wrong with it."""
        region, tolerance = self.region, self.run.workcell.tolerance
        if region is None or region.p95_mm * g.MM <= tolerance or self.scale_conflict:
            return []
        if self.change and self.change.least_miss > MATTERS * tolerance:
            moved = "Between the stations, the miss may reach {:.2f} mm, as something has moved."
            return [warning("region-over-tolerance", moved.format(region.p95_mm))]
        return [over_tolerance(region, self.points, tolerance)]

    def _causes(self) -> dict[str, str]:
        unreached = sum(finding.code in (NOT_FOUND, MISPLACED) for finding in self._measured[1])
        measured = sum(point.miss_mm is not None for point in self.points)
        has_changed = self.change and self.change.least_miss > 0
        if not (self.scale_conflict or has_changed or measured + unreached > 2):
            return {}
        # A station that was not seen has its own finding. The others' small misses need no cause.
        misses_matter = unreached or measured == len(self.points) or self._has_a_doubtful_miss
        if not (self.scale_conflict or has_changed or misses_matter):
            return {}
        symptoms = Symptoms(
            self.camera,
            self.fitted.by_camera()[self.name],
            list(self.misses.values()),
            self._through_the_corrected_arm(),
            self.change,
            unreached,
            self.scale_conflict,
        )
        return diagnose(self.run.workcell, symptoms)

    @property
    def _has_a_doubtful_miss(self) -> bool:
        return any(point.verdict != "pass" for point in self.points if point.miss_mm is not None)

    def _through_the_corrected_arm(self) -> list[Miss]:
        if not self.stations or self.stations.corrected or self.fitted.corrected_arm is None:
            return []
        outcomes = map(replace(self.stations, corrected=True).miss, self.run.workcell.stations)
        return [outcome for outcome in outcomes if isinstance(outcome, Miss)]


def explain_point(point: StationResult, which: str, tolerance: float) -> Finding | None:
    """Why a point that was measured did not pass. `which` names it."""
    if point.miss_mm is None or point.verdict == "pass":
        return None
    measured = f"{which} misses by {point.distance_mm:.2f} ± {point.uncertainty_mm:.2f} mm"
    limit = f"the tolerance of {tolerance / g.MM:g} mm"
    if point.verdict == "fail":
        return problem("miss-over-tolerance", f"{measured}, over {limit}.")
    term, size = max(point.uncertainty_terms_mm.items(), key=lambda item: item[1])
    return warning(
        "undecided",
        f"{measured}, too near {limit} to decide. The test's largest uncertainty is "
        f"{term}, at {size:.2f} mm. Reduce that, or the miss.",
    )


def _point(name: str, outcome: Miss | Finding, tolerance: float) -> StationResult:
    if isinstance(outcome, Miss):
        return outcome.judged(name, tolerance)
    return StationResult(name=name, verdict="fail" if outcome.code == NOT_FOUND else "unproven")


def _worst_of(tests: Sequence[TouchTest], verdict: str) -> TouchTest:
    """The whole cell's test: at each station, the point of the camera that does worst there."""

    def badness(point: StationResult) -> tuple[int, float]:
        at_most = (point.distance_mm or 0) + (point.uncertainty_mm or 0)
        return -_WORST_FIRST.index(point.verdict), at_most

    points = [max(same, key=badness) for same in zip(*(test.points for test in tests), strict=True)]
    causes = list(dict.fromkeys(cause for test in tests for cause in test.causes))
    scope = joint_scope([test.scope for test in tests if test.scope])
    regions = [test.region for test in tests if test.region]
    region = max(regions, key=lambda each: each.p95_mm) if len(regions) == len(tests) else None
    whole = {"points": points, "causes": causes, "scope": scope, "region": region}
    return tests[0].model_copy(update=whole | {"verdict": verdict})


def _agreement(trials: Sequence[Trial]) -> list[Agreement]:
    agreements = []
    for one, other in combinations(trials, 2):
        shared = [name for name in one.misses if name in other.misses]
        if not shared:
            continue
        differences = [one.misses[name].vector - other.misses[name].vector for name in shared]
        apart = np.linalg.norm(differences, axis=1) / g.MM
        agreements.append(
            Agreement(
                cameras=(one.name, other.name),
                worst_mm=apart.max(),
                rms_mm=rms(apart),
                stations=len(shared),
            )
        )
    return agreements


def as_tested(run: Recording, stored: Result) -> Result:
    keys = [*_TESTED, "corrected_arm"] if run.is_corrected else _TESTED

    def numbers(part: FitResult) -> dict[str, object]:
        return {key: getattr(part, key) for key in keys}

    cameras = {
        name: FitResult().updated(**numbers(part)) for name, part in (stored.cameras or {}).items()
    }
    source = [finding for finding in stored.findings if finding.code == "under-test"]
    return Result().updated(*source, **numbers(stored), cameras=cameras or None)


def _lacks_its_replay(run: Recording) -> bool:
    plan = run.read_plan()
    planned = {("", stop.name) for stop in plan.replayed_touches.stops}
    # A board that came off the flange is not put back for a pass.
    for camera in run.workcell.cameras:
        if not camera.board_comes_off:
            planned |= {(camera.name, stop.name) for stop in plan.cameras[camera.name].replay.stops}
    return not planned <= {(sample.camera, sample.name) for sample in run.taken("replay")}
