"""What a plan will ask of the cell: its moves, its time and its least clearance."""

from dataclasses import dataclass

import numpy as np

from cellcal import geometry as g
from cellcal.plan.planner import Plan, reference
from cellcal.plan.probing import Visit
from cellcal.plan.scene import Scene
from cellcal.plan.stations import FIRST_DOUBT, typed_target
from cellcal.result import PlanSummary

COMMAND_TIME = 0.15
VIEW_TIME = 0.5  # to settle and take an image


@dataclass(frozen=True)
class Outlook:
    summary: PlanSummary
    tolerance_mm: float
    speed_mm_s: float

    def __str__(self) -> str:
        plan = self.summary
        return (
            f"The reference ball in {plan.orientations} orientations, {plan.views} views of the "
            f"board, and five stations.\n  Time: about {plan.duration_s / 60:.1f} min, at up to "
            f"{self.speed_mm_s:.0f} mm/s\n  Clearance: {plan.clearance_mm:.0f} mm or more, except "
            f"for the stylus as it probes\n  Expected, RMS: TCP within {plan.tcp_sigma_mm:.2f} "
            f"mm, and a miss of {plan.miss_sigma_mm:.2f} mm against a tolerance of "
            f"{self.tolerance_mm:g} mm"
        )


def outlook(scene: Scene, plan: Plan) -> Outlook:
    """It checks every path again on the way, so a stored plan cannot skip that."""
    config = scene.config
    travel = [move for tour in plan.tours for move in tour.moves(scene)]
    visits = [Visit(scene, stop.joints, reference(scene)) for stop in plan.touches.stops]
    visits += [
        Visit(scene, tour.stops[-1].joints, typed_target(config, name))
        for name, tour in plan.stations.items()
    ]
    moves = travel + [move for visit in visits for move in visit.moves()]
    long_touches = len(plan.stations) * 2 * FIRST_DOUBT / config.probe.speed
    views = len(plan.views.stops) + len(plan.stations)
    summary = PlanSummary(
        orientations=len(plan.touches.stops),
        views=len(plan.views.stops),
        duration_s=sum(move.duration + COMMAND_TIME for move in moves)
        + long_touches
        + views * VIEW_TIME,
        clearance_mm=float(np.min([move.clearance for move in travel])) / g.MM,
        tcp_sigma_mm=plan.expected_tcp_sigma_m / g.MM,
        miss_sigma_mm=plan.expected_miss_sigma_m / g.MM,
    )
    return Outlook(summary, config.tolerance / g.MM, config.robot.speed / g.MM)
