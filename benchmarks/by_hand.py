"""Does a pass of the touch test by hand hold between its stations?

A simulated person records 12 views with a wrist camera, then the TCP, then the touch test, with
rendered images. The tolerances lie evenly from 1 to 3 mm. In every second run, the camera slips
before the test by 0.5 to 1.5 times the tolerance. The true miss is that of jobs among the stations,
viewed and touched as that person does it.

Arguments: runs on each kind of arm, first seed.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from cellcal import geometry as g
from cellcal.sim import physics, truth
from tests.hand_support import PLACES, TEST_LEANS, Hand
from tests.watched_support import MovedByOthers

TOLERANCES_MM = (1, 3)
JOBS = 100


def true_p95_mm(hand, result):
    moved, jobs = hand.moved, []
    shares = moved.random.dirichlet(np.full(len(PLACES), 2 / len(PLACES)), JOBS)
    for place in shares @ list(PLACES.values()):
        hand.lay_and_view(place)
        view, board = moved.joints, moved.world.board
        part = physics.carry(board.base_T_plate, physics.middle_of(board))
        hand.set_tip(part, TEST_LEANS[moved.random.integers(len(TEST_LEANS))])
        jobs.append((part, view, moved.joints))
    region = truth.RegionJobs(*map(np.array, zip(*jobs, strict=True)))
    cameras = {"": (result.flange_T_camera.matrix_m, result.intrinsics)}
    flange = partial(physics.reported_flange, moved.world.arm)
    belief = truth.Belief(result.tcp.xyz_mm * g.MM, None, cameras, flange)
    return truth.region_p95(moved.world, belief, region, "") / g.MM


def run(folder, arm_kind, seed):
    """The verdict, and the true and the stated 95th percentile as shares of the tolerance."""
    hand = Hand(MovedByOthers(folder / "world", seed=seed, arm_kind=arm_kind))
    random = hand.moved.random
    tolerance_mm = round(random.uniform(*TOLERANCES_MM), 2)
    cell = hand.moved.watched_cell(folder / "cell", tolerance_mm=tolerance_mm)
    hand.record(cell, "hand-eye", views=12)
    hand.record(cell, "tcp")
    if seed % 2:
        hand.moved.slip(random.uniform(0.5, 1.5) * tolerance_mm * g.unit(random.normal(size=3)))
    result = hand.record(cell, "test")
    true, stated = true_p95_mm(hand, result), result.touch_test.region.p95_mm
    print(
        f"{seed} {arm_kind}: {result.verdict} at {tolerance_mm} mm. True p95 {true:.2f} mm, "
        f"stated {stated:.2f} mm.",
        flush=True,
    )
    return result.verdict, true / tolerance_mm, stated / tolerance_mm


def main(count=25, first_seed=0):
    false_passes = 0
    for arm_kind in ("ordinary", "rough"):
        rows = []
        for seed in range(first_seed, first_seed + count):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(run(Path(folder), arm_kind, seed))
        verdicts, true, stated = map(np.array, zip(*rows, strict=True))
        passed = verdicts == "pass"
        false_passes += np.sum(passed & (true > 1))
        print(
            f"The {arm_kind} arm: {passed.sum()} of {count} pass, with a true p95 of at most "
            f"{true[passed].max(initial=0):.2f} T. {np.sum(true > 1)} were truly over. The stated "
            f"p95 was {np.min(stated / true):.2f} to {np.max(stated / true):.2f} times the true "
            f"one, and at least that in {np.sum(stated >= true)}."
        )
    return int(false_passes > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
