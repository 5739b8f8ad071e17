"""Setting a cell up, and faults in the middle of a command, through the real drivers."""

import os
import pty
import signal
import subprocess
import urllib.error
import urllib.request

import cv2
import numpy as np
import pytest
import rtde_control

from cellcal.records.cell import Cell
from tests.served_support import open_every_record, outcome, own_host, provokable, start
from tests.support import cellcal, codes, errors
from tests.ur_support import Observer, wait_until

UNLOCKED = ["camera-focus-unlocked", "camera-exposure-unlocked"]  # the camera is a stream


def as_real(folder):
    """The devices are still the served ones, on loopback."""
    path = folder / "cell.toml"
    path.write_text(path.read_text().replace("simulated = true\n", ""))


def joints(remote):
    remote("with served.live.now() as (machine, time_now): q = machine.joints(time_now)")
    return remote("q")


@pytest.mark.parametrize(
    ("fault", "exit_code", "code"),
    [
        (signal.SIGINT, 130, "interrupted"),
        ("served.controller.protective_stop()", 4, "protective-stop"),
        ("served.controller.freeze_stream(spare=1)", 4, "arm-lost"),
        ("served.probe.unplug()", 4, "probe-lost"),
        ("served.cameras[''].unplug()", 4, "camera-lost"),
    ],
)
def test_a_fault_leaves_the_arm_still_and_the_records_whole(folder, remote, fault, exit_code, code):
    with Observer(own_host()) as observer:
        process = start("calibrate", "--cell", folder, "--yes", "--json", start_new_session=True)
        wait_until(lambda: observer.speed() > 0.01, 60)
        if fault == signal.SIGINT:
            os.killpg(process.pid, fault)  # as a terminal does
        else:
            remote(fault)
        result = outcome(process)
        assert (result["exit_code"], codes(result)) == (
            exit_code,
            [code, *UNLOCKED, "resumable"],
        ), errors(result)
        wait_until(lambda: observer.speed() < 1e-5)
    open_every_record(folder)
    assert Cell(folder).unfinished_run().read_result().exit_code == exit_code


@pytest.mark.parametrize("paused", [False, True])
def test_a_program_keeps_the_arm(folder, remote, paused):
    before = joints(remote)
    remote(f"served.controller.run_program(paused={paused})")
    result = cellcal("calibrate", "--cell", folder, "--yes")
    assert (result["verdict"], result["exit_code"]) == ("skipped", 5)
    assert (joints(remote) == before).all()


def test_doctor_lists_every_fault_at_once_and_does_not_move(folder, remote):
    before = joints(remote)
    remote(
        "served.controller.set_local_mode(); served.cameras[''].unplug(); served.probe.deflect()"
    )
    (folder / "taught.toml").unlink()
    result = cellcal("doctor", "--cell", folder)
    assert (result["verdict"], result["exit_code"]) == ("error", 4)
    for words in ("emote", "camera", "reads triggered", "cellcal teach"):
        assert words in errors(result)
    assert (joints(remote) == before).all()


def test_doctor_reads_the_typed_tcp_back(demo, calibrated):
    with provokable(calibrated.folder, time_scale=1) as remote:
        assert "tcp-not-typed" in codes(cellcal("doctor", "--cell", calibrated.folder))
        typed = [*np.round(demo[1]["tcp"]["xyz_mm"], 2) / 1000, 0, 0, 0]
        remote("served.controller.set_tcp(typed)", typed=typed)
        assert "tcp-typed" in codes(cellcal("doctor", "--cell", calibrated.folder))


def test_teach_works_in_local_mode_with_live_feedback_and_a_picture(folder, remote):
    remote("served.controller.set_local_mode()")
    old = Cell(folder).taught
    keyboard, terminal = pty.openpty()
    arguments = "teach", "view", "--picture", "--cell", folder, "--json"
    with start(*arguments, stdin=terminal, stderr=subprocess.PIPE) as process:
        url = next(line for line in process.stderr if b"Live picture" in line).split()[-1].decode()

        def fetch(address):
            try:
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    address
                ) as reply:
                    return reply.read()
            except urllib.error.HTTPError as error:
                error.close()
                return None

        picture = cv2.imdecode(
            np.frombuffer(wait_until(lambda: fetch(url + "frame.jpg"), 30), np.uint8), 1
        )
        assert picture.shape == (720, 1280, 3)
        assert np.sum(picture[..., 1] > picture[..., 2] + 100.0) > 2000  # the corners, in green
        assert fetch(url.rsplit("/", 2)[0] + "/frame.jpg") is None
        os.write(keyboard, b"\n")
        assert codes(outcome(process)) == ["taught"]
    os.close(keyboard)
    os.close(terminal)
    new = Cell(folder).taught
    assert new.views[""] == pytest.approx(joints(remote), abs=1e-5)
    assert (new.reference == old.reference).all()


def test_a_dry_run_uses_no_device_and_approves_and_activates_nothing(folder):
    with provokable(folder, time_scale=1):
        Cell(folder).with_settings({"plan.views": 10, "plan.orientations": 4})
    as_real(folder)
    result = cellcal("calibrate", "--cell", folder, "--dry-run")
    assert (result["verdict"], result["simulated"]) == ("pass", True), errors(result)
    assert (Cell(folder).active_run(), Cell(folder).approval()) == (None, None)


def test_a_dry_run_drives_the_approved_plan(taught):
    taught.with_settings({"plan.views": 10, "plan.orientations": 4})
    planned = cellcal("plan", "--cell", taught.folder, "--yes")
    assert planned["plan"]["clearance_mm"] >= 10
    assert "Stand clear" in planned["said"]
    assert cv2.imread(f"{planned['run_dir']}/plan.png").std() > 5
    result = cellcal("calibrate", "--cell", taught.folder, "--dry-run")
    assert result["verdict"] == "pass", errors(result)
    assert "the approved plan" in result["said"]
    assert result["robot_time_s"] == pytest.approx(planned["plan"]["duration_s"], rel=0.1)


def test_a_new_cell_opens_and_doctor_says_what_it_still_needs(folder):
    assert cellcal("init", "--cell", folder, "--robot", "UR10e")["exit_code"] == 0
    assert Cell(folder).config.robot.model.name == "ur10e"
    assert all(path.endswith(".pdf") for path in cellcal("board", "--cell", folder)["files"])
    result = cellcal("doctor", "--cell", folder)
    assert result["exit_code"] == 2
    for words in ("robot.host", "device", "port", "cellcal teach"):
        assert words in errors(result)


def test_the_served_controller_says_why_it_has_stopped(folder):
    with start("sim", "serve", folder, "--host", own_host(), stderr=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline().startswith(b"ready")
            program = rtde_control.RTDEControlInterface(own_host())
            program.setWatchdog(20)
            wait_until(lambda: not program.isProgramRunning(), 20)
            program.disconnect()
        finally:
            server.terminate()
        assert b"protective stop, as the RTDE watchdog" in server.stderr.read()


def test_the_simulator_serves_on_loopback_only(folder):
    assert codes(cellcal("sim", "serve", folder, "--host", "not an address")) == ["not-loopback"]
    assert not folder.exists()


def test_at_a_terminal_the_probe_is_tested_by_hand_and_no_means_no_motion(folder, remote):
    as_real(folder)
    before = joints(remote)
    keyboard, terminal = pty.openpty()
    with start(
        "plan", "--cell", folder, "--json", stdin=terminal, stderr=subprocess.PIPE
    ) as process:
        assert b"Push the stylus" in process.stderr.readline()
        remote("served.probe.deflect()")
        assert b"Scout" in process.stderr.readline()
        os.write(keyboard, b"n\n")
        assert codes(outcome(process)) == ["not-confirmed"]
    os.close(keyboard)
    os.close(terminal)
    assert (joints(remote) == before).all()
