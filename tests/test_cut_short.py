"""A run that ended early, or that cannot resolve its limit, never counts as a pass."""

from pathlib import Path

from benchmarks import quick
from cellcal import geometry as g
from cellcal.sim.folder import read_world, store_resting
from cellcal.sim.world import Resting
from tests.support import cellcal, change_world, codes, errors, resting_joints


def solved_up_to(folder, stage, kept):
    """As if it had been killed after this many samples of a stage."""
    journal = Path(folder) / "journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    first = next(row for row, line in enumerate(lines) if f'"stage":"{stage}"' in line)
    journal.write_text("".join(lines[: first + kept]))
    return cellcal("solve", "run", folder)


def test_a_check_that_ended_after_one_view_is_not_no_drift(calibrated):
    result = solved_up_to(quick.run_check(calibrated).run_dir, "check", 1)
    assert (result["verdict"], codes(result)) == ("refused", ["check-blind"])


def test_a_calibration_that_ended_within_its_replay_is_unproven(calibrated):
    result = solved_up_to(calibrated.active_run().folder, "replay", 4)
    assert (result["verdict"], result["exit_code"]) == ("unproven", 3)
    assert "not-trusted" in codes(result)


def test_a_limit_below_the_arms_repeatability_is_refused(calibrated):
    result = quick.run_check(calibrated.with_settings({"check.drift_mm": 0.02}))
    assert (result.verdict, "check.drift_mm" in result.findings[-1].message) == ("refused", True)


def test_a_run_that_finds_the_cell_rearranged_ends_unattended_checks(calibrated):
    raised = g.pose(position=[0, 0, 0.05]) @ read_world(calibrated).board.base_T_plate
    change_world(calibrated, "board", base_T_plate=raised)
    assert "cell-moved" in codes(cellcal("spin", "--yes", "--cell", calibrated.folder))

    store_resting(calibrated, Resting(calibrated.taught.park))
    result = cellcal("check", "--cell", calibrated.folder)
    assert (result["exit_code"], "check --approve" in errors(result)) == (2, True)
    assert (resting_joints(calibrated) == calibrated.taught.park).all()
