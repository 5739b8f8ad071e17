"""What a plan will ask of the cell: its moves, its time and its least clearance."""

from dataclasses import dataclass, replace

import numpy as np

from cellcal import geometry as g
from cellcal.plan.planner import Plan, reference
from cellcal.plan.probing import Visit
from cellcal.plan.proof import provability, rehearsed_station
from cellcal.plan.scene import Scene
from cellcal.plan.stations import FIRST_DOUBT, typed_target
from cellcal.result import PlanSummary
from cellcal.solve.calibration import Calibration

USUAL_TILE_DOUBT = 5 * g.MM  # between that of the first side touches and that of the last
COMMAND_TIME = 0.15
VIEW_TIME = 0.5  # to settle and take an image


@dataclass(frozen=True)
class Outlook:
    summary: PlanSummary
    speed_mm_s: float
    proof: str

    def __str__(self) -> str:
        plan = self.summary
        what = (
            f"The reference ball in {plan.orientations} orientations, {plan.views} views of the "
            "board, and five stations."
        )
        expected = (
            f"Expected RMS errors: TCP {plan.tcp_sigma_mm:.2f} mm, camera "
            f"{plan.camera_sigma_mm:.2f} mm, and between them {plan.miss_sigma_mm:.2f} mm"
        )
        lines = [
            *([what, expected] if plan.views else ["The touch test, at five stations."]),
            f"Time: about {plan.duration_s / 60:.1f} min, at up to {self.speed_mm_s:.0f} mm/s",
            f"Clearance: {plan.clearance_mm:.0f} mm or more, except for the stylus as it probes",
            self.proof,
        ]
        return "\n  ".join(lines)


def outlook(scene: Scene, plan: Plan) -> Outlook:
    """It checks every path again on the way, so a stored plan cannot skip that."""
    config = scene.config
    travel = [move for tour in plan.tours for move in tour.moves(scene)]
    visits = [Visit(scene, stop.joints, reference(scene)) for stop in plan.touches.stops]
    visits += [
        Visit(
            scene,
            tour.stops[-1].joints,
            replace(typed_target(config, name), doubt=USUAL_TILE_DOUBT),
        )
        for name, tour in plan.stations.items()
    ]
    moves = travel + [move for visit in visits for move in visit.moves()]
    long_touches = len(plan.stations) * 2 * FIRST_DOUBT / config.probe.speed
    views = len(plan.views.stops) + len(plan.stations)
    surveyed = Calibration(plan.survey.tip_m, plan.survey.flange_T_camera_m, plan.survey.lens)
    rehearsed = [
        rehearsed_station(scene, surveyed, *(stop.joints for stop in tour.stops))
        for tour in plan.stations.values()
    ]
    worst = max(rehearsed, key=lambda station: (station and station.uncertainty_mm) or 0)
    summary = PlanSummary(
        orientations=len(plan.touches.stops[1:]),
        views=len(plan.views.stops[1:]),
        duration_s=sum(move.duration + COMMAND_TIME for move in moves)
        + long_touches
        + views * VIEW_TIME,
        clearance_mm=float(np.min([move.clearance for move in travel])) / g.MM,
        tcp_sigma_mm=plan.expected_tcp_sigma_m / g.MM,
        camera_sigma_mm=plan.expected_camera_sigma_m / g.MM,
        test_uncertainty_mm=worst.uncertainty_mm if worst else None,
        miss_sigma_mm=plan.expected_miss_sigma_m / g.MM,
    )
    return Outlook(summary, config.robot.speed / g.MM, provability(config, worst))
