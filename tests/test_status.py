"""A calibration that is no longer good is never handed out as a plain pass, nor driven unattended.

Each case starts from the cell that the last release stored, and goes through the real commands.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks import quick
from cellcal import api
from cellcal.errors import explain
from cellcal.records.cell import Cell
from cellcal.records.run import Run
from cellcal.result.drift import Drift
from cellcal.sim import devices
from cellcal.sim.folder import read_world
from tests.released_cells import released_cell
from tests.status_support import (
    assert_check_passes,
    assert_check_stays_still,
    assert_status,
    backup,
    calibration_begun,
    causes,
    command,
    end,
)
from tests.support import codes, errors, said
from tests.watch_support import require

# The unattended check


@pytest.fixture
def cell(tmp_path):
    return released_cell(tmp_path)


@pytest.mark.parametrize("event", ["tool", "collision", "remastering"])
def test_after_an_event_that_may_block_its_paths_the_check_does_not_move(cell, event):
    command(cell, "history", "--event", event)
    assert event in errors(assert_check_stays_still(cell, "not-approved"))
    assert_status(cell, "suspect", "event")


def test_a_person_approves_again_and_then_the_check_runs_until_the_next_collision(cell):
    command(cell, "history", "--event", "collision")
    assert command(cell, "check", "--approve")["exit_code"] == 2
    assert_check_stays_still(cell, "not-approved")
    assert command(cell, "check", "--approve", "--yes")["status"] == "suspect"
    assert assert_check_passes(cell)["status"] == "suspect"
    command(cell, "history", "--event", "collision")
    assert_check_stays_still(cell, "not-approved")


def test_after_any_other_event_the_check_runs_and_settles_nothing(cell):
    command(cell, "history", "--event", "lens")
    assert assert_check_passes(cell)["status"] == "suspect"


def test_a_withdrawn_approval_stays_dead_when_it_is_restored(cell):
    plans = [path.relative_to(cell.folder) for path in cell.folder.glob("plans/*")]
    restore = backup(cell, "approved-check.json", "history.jsonl", *plans)
    command(cell, "sim", "disturb", "board-moved=30")
    assert command(cell, "plan", "--yes")["exit_code"] == 0
    restore()
    assert_check_stays_still(cell, "not-approved")


def test_a_replaced_approval_stays_dead_when_its_calibration_is_restored_too(cell):
    restore = backup(cell, "approved-check.json", "active.json")
    run = calibration_begun(cell)
    cell.store_approval(run, cell.approval("approved-check"), "approved-check")
    end(cell, run, cell.active_run().read_result())
    assert_status(cell, "valid")
    restore()
    assert_check_stays_still(cell, "not-approved")
    assert cell.approval("approved-check") is None
    assert_status(cell, "suspect", "not-proved")


def test_a_move_a_comment_and_a_default_written_out_change_nothing(any_cell, tmp_path):
    cell = Cell(any_cell.folder.rename(tmp_path / "moved"))
    cell.with_settings({"workspace.clearance_mm": 10, "camera.delay_ms": 100})
    with (cell.folder / "cell.toml").open("a") as file:
        file.write("# Checked by the night shift.\n")
    assert_status(cell, "valid")
    assert_check_passes(cell)


def test_a_git_clone_with_windows_line_endings_changes_nothing(any_cell, tmp_path):
    git = [require("git"), "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "A cell"]):
        subprocess.run([*git, *arguments], cwd=any_cell.folder, check=True, capture_output=True)
    clone = ["clone", "--config", "core.autocrlf=true", any_cell.folder, tmp_path / "clone"]
    subprocess.run([*git, *clone], check=True, capture_output=True)
    cell = Cell(tmp_path / "clone")
    assert b"\r\n" in (cell.folder / "history.jsonl").read_bytes()
    assert_status(cell, "valid")
    assert_check_passes(cell)


# Something may have moved


def test_a_reference_that_is_not_found_raises_doubt_and_stops_the_next_check(cell):
    command(cell, "sim", "disturb", "tcp-offset=12")
    result = command(cell, "check")
    assert (result["exit_code"], result["alarms"][0]) == (4, "needs-proof")
    assert_status(cell, "suspect", "contact-fault")
    assert_check_stays_still(cell, "not-approved")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["check"], "simulated-incident"),
        (["check", "--approve", "--yes"], "no-contact"),
        (["plan", "--yes"], "unexpected-contact"),
        (["spin", "--yes"], "protective-stop"),
        (["verify", "--corrected", "--yes"], "reference-not-found"),
        (["calibrate", "--yes"], "protective-stop"),
    ],
)
def test_a_contact_fault_in_any_kind_of_run_raises_doubt(cell, monkeypatch, arguments, code):
    def strike(*_):
        raise api.DeviceFault(code, "It hit something.")

    with monkeypatch.context() as patch:
        patch.setattr(devices.SimArm, "move", strike)
        assert code in codes(command(cell, *arguments))
    assert causes(cell) == ["contact-fault"]
    assert_check_stays_still(cell, "not-approved")


def test_a_check_that_lost_the_reference_in_one_touch_raises_doubt(cell, monkeypatch):
    touch = quick.QuickRig.touch
    found = iter([True] * 8)
    monkeypatch.setattr(
        quick.QuickRig, "touch", lambda *args: touch(*args) if next(found, False) else None
    )
    assert quick.run_check(cell).verdict == "refused"
    assert "contact-fault" in causes(cell)


def test_a_resumed_calibration_that_finds_the_cell_moved_raises_doubt(cell):
    end(cell, calibration_begun(cell), api.Result().ended_by(explain(KeyboardInterrupt())))
    assert_status(cell, "valid")
    restore = backup(cell, "history.jsonl")
    command(cell, "sim", "disturb", "board-moved=10")
    assert "cell-moved" in codes(command(cell, "calibrate", "--resume", "--yes"))
    assert_status(cell, "suspect", "cell-moved")
    restore()
    assert causes(cell) == ["lost-history", "cell-moved"]


def test_drift_gets_one_answer_by_every_route(cell, tmp_path):
    run = cell.active_run()
    copy = shutil.copytree(run.folder, tmp_path / "copy")
    saved = shutil.copy(run.folder / "result.json", tmp_path / "saved.json")
    command(cell, "sim", "disturb", "camera-slip=0.3")
    assert command(cell, "check", "--camera-only")["verdict"] == "fail"
    assert_status(cell, "suspect", "drift")

    for source in (copy, saved, *cell.folder.glob("runs/*-verify")):
        exported = command(cell, "export", "--allow-simulated", "--from", source)
        assert said(exported, "not-exportable").count("is suspect") == 1
    forced = command(cell, "export", "urscript", "--allow-simulated", "--allow-failed")
    assert "drift-stands" in Path(forced["files"][0]).read_text()
    assert "drift-stands" in codes(command(cell, "doctor"))
    page = Path(command(cell, "report")["files"][0]).read_text()
    assert re.search("<title>SUSPECT.*not fit to use: the check of", page, re.S)
    sample = run.samples[0]
    with pytest.warns(UserWarning, match="simulated"), pytest.warns(UserWarning, match="suspect"):
        api.corrected_joints(cell.folder, [sample.base_T_flange_m], sample.joints_rad)


def test_a_shift_over_the_tolerance_raises_doubt_whatever_the_checks_limit(cell):
    cell.with_settings({"check.drift_mm": 5})
    command(cell, "sim", "disturb", "tcp-offset=1.5")
    result = command(cell, "check")
    assert (result["verdict"], result["alarms"][0]) == ("pass", "drift-stands")
    assert "No drift" not in result["said"]
    assert_status(cell, "suspect", "drift")


def without_its_last_line(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    "lose",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(bytes(path.stat().st_size)),
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-20]),
        without_its_last_line,
    ],
    ids=["emptied", "zero-filled", "deleted", "cut short", "last line gone"],
)
def test_lost_history_raises_doubt_and_forgets_no_collision(cell, lose):
    command(cell, "history", "--event", "collision")
    lose(cell.folder / "history.jsonl")
    assert {"lost-history", "event"} <= set(causes(cell))
    assert_check_stays_still(cell, "not-approved")
    assert_status(cell, "suspect", *causes(cell))


def test_history_that_was_lost_before_the_upgrade_raises_doubt_until_a_touch_test(cell):
    (cell.folder / "history.jsonl").unlink()
    assert_status(cell, "suspect", "not-proved", "lost-history")
    (verified,) = map(Run, cell.folder.glob("runs/*-verify"))
    end(cell, verified, verified.read_result())
    assert_status(cell, "valid")


# The settings or the numbers are not those that were proved


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tools.stylus.tip_mm", [0, 0, 180]),
        ("camera.size_px", [1920, 1080]),
        ("camera.focus", 60),
        ("robot.model", "ur10e"),
        ("test.places_mm.max_reach", [790, 270, 12]),
    ],
)
def test_a_setting_that_the_proof_rests_on_is_named_until_it_is_changed_back(cell, key, value):
    restore = backup(cell, "cell.toml")
    cell.with_settings({key: value})
    assert_status(cell, "invalid", "settings-changed")
    assert key in errors(assert_check_stays_still(cell, "cell-changed"))
    restore()
    assert_status(cell, "valid")


def test_a_setting_that_only_changes_motion_leaves_the_calibration_valid(cell):
    cell.with_settings({"robot.speed_mm_s": 100, "workspace.keep_out": []})
    assert_status(cell, "valid")
    assert_check_stays_still(cell, "cell-changed")


def test_the_proof_is_judged_by_the_present_tolerance(cell):
    (verified,) = cell.folder.glob("runs/*-verify")
    points = api.load_result(verified).touch_test.points
    least_mm = max(point.distance_mm + point.uncertainty_mm for point in points)
    for tolerance_mm in (2, least_mm + 0.01):
        assert_status(cell.with_settings({"tolerance_mm": tolerance_mm}), "valid")
    for tolerance_mm in (least_mm - 0.01, 0.05):
        cell.with_settings({"tolerance_mm": tolerance_mm})
        assert_status(cell, "invalid", "tolerance-not-met")
    assert_check_stays_still(cell, "calibration-invalid")


def timeout_minutes(cell):
    (service,) = cell.folder.glob("schedule/*-full.service")
    return int(re.search(r"TimeoutStartSec=(\d+)min", service.read_text())[1])


def test_the_schedulers_timeout_follows_the_plan(cell):
    write = "schedule", "write", "--full", "--scheduler", "systemd"
    command(cell, *write)
    assert timeout_minutes(cell) == 30
    cell.with_settings({"robot.speed_mm_s": 5})
    assert "schedule-too-short" in codes(command(cell, "schedule"))
    command(cell, *write)
    assert timeout_minutes(cell) > 2 * 47  # which a full check takes at this speed
    assert "schedule-too-short" not in codes(command(cell, "schedule"))


@pytest.mark.xfail("tcp_shift_mm" not in Drift.model_fields, reason="no such key", strict=True)
def test_the_shift_of_a_bent_tool_is_a_key(cell):
    tip = read_world(cell).probe.tip
    command(cell, "sim", "disturb", "tcp-offset=1")
    shift_mm = 1000 * (read_world(cell).probe.tip - tip)
    assert quick.run_check(cell).drift.tcp_shift_mm == pytest.approx(shift_mm, abs=0.15)
