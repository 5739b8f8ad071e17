"""What a plan will ask of the cell: its moves, its time and its least clearance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cellcal import geometry as g
from cellcal.evaluate.region_forecast import expected_p95, prospect
from cellcal.evaluate.uncertainty_forecast import planned_uncertainty, provability
from cellcal.motion.coarse_calibration import with_extension
from cellcal.motion.plan import Plan
from cellcal.motion.preview import Leg
from cellcal.motion.probing import NEW_ORIENTATION_UNCERTAINTY, TouchPattern
from cellcal.motion.routes import NO_TOUR, Tour
from cellcal.motion.scene import Move, Scene
from cellcal.motion.stations import scene_at, tight_stations, typed_target
from cellcal.result import PlanSummary

USUAL_TILE_UNCERTAINTY = 2 * g.MM  # between that of the first side touches and that of the last
POLE_TRAVEL = 15 * g.MM  # at a station: the long first touch, and the second
REPLAYED_SHARE = 0.6  # of a whole visit to the reference
COMMAND_TIME = 0.15
VIEW_TIME = 0.5  # to settle and take an image


@dataclass(frozen=True)
class PlanDescription:
    summary: PlanSummary
    text: str
    legs: list[Leg]


def describe_plan(scene: Scene, plan: Plan) -> PlanDescription:
    """It checks every path again on the way, so a stored plan cannot skip that."""
    workcell = scene.workcell
    legs = [Leg.of(*each) for each in tours_in_their_scenes(scene, plan)]
    travel = [move for leg in legs for move in leg.moves]
    views = sum(len(tour.stops) for tour in (*plan.viewing, *plan.scale_views.values()))
    views += len(plan.stations) * len(workcell.cameras)
    worst, p95 = planned_uncertainty(scene, plan), expected_p95(scene, plan)
    cameras = plan.cameras.values()
    summary = PlanSummary(
        orientations=len(plan.touches.stops[1:]),
        views=sum(len(own.views.stops[1:]) for own in cameras),
        duration_s=_duration(travel) + _touching_time(scene, plan) + views * VIEW_TIME,
        clearance_mm=min(move.clearance for move in travel) / g.MM,
        tcp_sigma_mm=plan.expected_tcp_sigma / g.MM,
        camera_sigma_mm=max((own.expected_sigma for own in cameras), default=0) / g.MM,
        miss_sigma_mm=max((own.expected_miss_sigma for own in cameras), default=0) / g.MM,
        test_uncertainty_mm=worst.uncertainty_mm if worst else None,
        expected_p95_mm=None if p95 is None else p95 / g.MM,
    )
    yours = ", and your own steps" if workcell.job_needs_operator else ""
    lines = [
        f"The job: {', '.join(_parts(scene, plan, summary))}.",
        *_expected_errors(summary),
        f"Time: about {summary.duration_s / 60:.1f} min at up to {workcell.arm.speed / g.MM:.0f} "
        f"mm/s{yours}",
        f"Clearance: {summary.clearance_mm:.0f} mm or more, except for the tip as it touches",
        provability(workcell, worst),
    ]
    if p95 is not None:
        lines.append(prospect(workcell, plan, p95))
    if tight := tight_stations(scene, plan.stations):
        lines.append(
            f"There is little room at these stations: {', '.join(tight)}. If a tile or board lies "
            "off its typed place there, the arm stops short of it. Lay it exactly, or move the "
            "station into the open."
        )
    if plan.tcp_correction_limit:
        lines.append(
            f"If a check finds the tip bent by up to {plan.tcp_correction_limit / g.MM:g} mm, it "
            "drives the touches again, unattended."
        )
    return PlanDescription(summary, "\n  ".join(lines), legs)


def tours_in_their_scenes(scene: Scene, plan: Plan) -> Iterator[tuple[str, Scene, Tour]]:
    """Each tour in the usual order, with its name and the cell as it is arranged for it."""
    return (each for each in _every_tour(scene, plan) if each[-1].stops)


def _every_tour(scene: Scene, plan: Plan) -> Iterator[tuple[str, Scene, Tour]]:
    at_home, touching = scene.arranged(board_is_on=True, board_stations=()), scene.for_touching
    yield "TCP", touching, plan.touches
    if plan.extension.stops:
        yield "Second tip", with_extension(touching), plan.extension
    for name, own in plan.cameras.items():
        yield f"Hand-eye {name}".strip(), at_home, own.views
    for name, tour in plan.arm.items():
        yield f"The arm, at {name}", scene.with_board_at(name), tour
    for name, tour in plan.scale_views.items():
        yield f"Scale, at {name}", scene.with_board_at(name), tour
    if plan.shortcuts and (test := scene.workcell.test):
        yield "Stations", scene.with_board_at(), plan.through_stations(test)
    else:
        for name, tour in plan.stations.items():
            yield f"Station {name}", scene_at(scene, name), tour
    yield "Test touches", touching, plan.tip_test
    for name, own in plan.cameras.items():
        yield f"Views again {name}".strip(), at_home, own.replay
    yield "Touches again", touching, plan.replayed_touches


def _touching_time(scene: Scene, plan: Plan) -> float:
    workcell, touching = scene.workcell, scene.for_touching
    seconds = _at_the_reference(touching, plan.touches) + _at_the_reference(touching, plan.tip_test)
    seconds += REPLAYED_SHARE * _at_the_reference(touching, plan.replayed_touches)
    if plan.extension.stops:
        seconds += _at_the_reference(with_extension(touching), plan.extension)
    for station in workcell.stations:
        there = scene.with_board_at(station.name)
        target = replace(typed_target(workcell, station), uncertainty=USUAL_TILE_UNCERTAINTY)
        for_the_arm = plan.arm.get(station.name, NO_TOUR).joints[1:]
        for hover in (plan.stations[station.name].joints[-1], *for_the_arm):
            seconds += _duration(TouchPattern(there, hover, target).moves())
        seconds += POLE_TRAVEL / target.touch_speed
    return seconds


def _at_the_reference(scene: Scene, tour: Tour) -> float:
    if not tour.stops:
        return 0.0
    target = scene.reference_target(min(scene.uncertainty, NEW_ORIENTATION_UNCERTAINTY))
    return sum(_duration(TouchPattern(scene, hover, target).moves()) for hover in tour.joints)


def _duration(moves: list[Move]) -> float:
    return sum(move.duration + COMMAND_TIME for move in moves)


def _parts(scene: Scene, plan: Plan, summary: PlanSummary) -> Iterator[str]:
    if (reference := scene.workcell.reference) and summary.orientations:
        yield f"{reference.name} in {summary.orientations} orientations"
    if plan.extension.stops:
        yield "the same with the second tip"
    if summary.views:
        yield f"{summary.views} views of the board" + ("s" if len(plan.cameras) > 1 else "")
    if plan.arm:
        yield "the tiles' balls, for the arm itself"
    if plan.stations:
        yield f"{len(plan.stations)} stations"
    if plan.tip_test.stops:
        when = ", only after a bump" if plan.stations else ""
        yield f"test touches in {len(plan.tip_test.stops)} new orientations{when}"
    yield "a few poses again"


def _expected_errors(summary: PlanSummary) -> Iterator[str]:
    errors = {
        "TCP": summary.tcp_sigma_mm,
        "camera": summary.camera_sigma_mm,
        "at the work": summary.miss_sigma_mm,
    }
    if summary.views or summary.orientations:
        listed = ", ".join(f"{what} {sigma:.2f} mm" for what, sigma in errors.items() if sigma)
        yield f"Expected RMS errors: {listed}"
