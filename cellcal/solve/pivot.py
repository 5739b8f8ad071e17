"""The TCP from poses that hold the tip on one point."""

import numpy as np
from numpy.typing import NDArray

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import Refusal
from cellcal.result import Result, warning
from cellcal.solve import closed_form
from cellcal.solve.describe import describe_point, rms
from cellcal.solve.model import Block, Values
from cellcal.solve.noise import EXPECTED, for_people
from cellcal.solve.readings.touches import Pivots
from cellcal.solve.screen import consensus, require_majority, screened_fit
from cellcal.solve.turns import require_turns, weak_turns

MIN_POSES = 4
MOST_LOST = 0.4  # a hand-held pointer can be off its point for a third of a recording
NEVER_GROSS = 1 * g.MM
LARGE_SCATTER = 1.5 * g.MM
NO_PIVOT = 10 * g.MM
OFFSET = "the tip's offset"
ONE_POINT = "Hold the tip on one and the same point for every pose, and check the poses' units."


def solve_pivot(base_T_flange: Array) -> Result:
    count = len(base_T_flange)
    if count < MIN_POSES:
        raise Refusal(
            "too-few-poses",
            f"A TCP needs {MIN_POSES} poses or more, not {count}. Add poses that hold the tip on "
            "the same point, with the tool tilted by 30° or more about two different axes.",
        )
    require_turns(base_T_flange, OFFSET)
    pivots = Pivots(base_T_flange)

    def misses(values: Values) -> Array:
        return np.asarray(np.linalg.norm(pivots.rows(values).residual, axis=1))

    def scatter(subset: NDArray[np.intp]) -> Array:
        return misses(closed_form.pivot(base_T_flange[subset]))

    plausible = consensus(base_T_flange, scatter, NEVER_GROSS)
    start = closed_form.pivot(base_T_flange[plausible])
    model = {name: Block.of_vector(value) for name, value in start.items()}
    fit = screened_fit(model, [pivots], EXPECTED, [plausible])
    kept = fit.kept[0]
    miss = rms(misses(fit.values)[kept])
    require_majority(kept, MOST_LOST, "poses", ONE_POINT)
    require_turns(base_T_flange[kept], OFFSET)
    if miss > NO_PIVOT:
        message = f"No tip stays on one point: the best one wanders by {miss / g.MM:.0f} mm RMS."
        raise Refusal("no-pivot", f"{message} {ONE_POINT}")
    fit.require_answer("Add poses with the tool tilted by 30° or more about two different axes.")

    findings = weak_turns(base_T_flange[kept])
    if lost := int(np.sum(~kept)):
        message = f"In {lost} of {count} poses the tip is off the point, so they are left out."
        findings.append(warning("outliers", message))
    if miss > LARGE_SCATTER:
        message = (
            f"The tip wanders by {miss / g.MM:.1f} mm RMS, and the sigmas are widened to suit. "
            "Check that the tip stayed seated, and the arm's own accuracy."
        )
        findings.append(warning("large-scatter", message))
    return Result(
        findings=findings,
        tcp=describe_point(fit, "tip"),
        pivot_point=describe_point(fit, "point"),
        observability=fit.observability(),
        samples=count,
        excluded=np.flatnonzero(~kept).tolist(),
        residual={"tip_mm": miss / g.MM},
        noise=for_people(fit.levels),
    )
