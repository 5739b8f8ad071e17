"""Whole commands against a served cell that is set up as real ones are."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest

from cellcal.records.cell import Cell
from cellcal.sim.folder import read_world
from cellcal.sim.physics import reported_flange
from tests.released_cells import RELEASED
from tests.served_support import command
from tests.support import codes, errors
from tests.test_bundle import contents

WITHOUT_UR_RTDE = """
import sys
sys.modules.update(dict.fromkeys(["rtde_control", "rtde_receive"]))
from cellcal.cli.main import main
main()
"""


def look(remote, expression):
    remote(f"with served.controller.state() as state: seen = {expression}")
    return remote("seen")


def without_ur_rtde(*arguments):
    words = [sys.executable, "-c", WITHOUT_UR_RTDE, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(words, capture_output=True).stdout)


def test_doctor_names_all_that_would_stop_the_first_move_and_the_bundle_shows_it(folder, remote):
    remote("served.controller.enable_fieldbus(); served.controller.set_speed_slider(0.5)")
    ready = command("doctor", "--cell", folder)
    assert ready["exit_code"] == 0
    assert {"upper-registers", "speed-slider"} <= set(codes(ready))

    remote("served.controller.set_version(5, 23); served.controller.close_port(30003)")
    remote("served.controller.set_local_mode(); served.controller.set_speed_slider(0)")
    blocked = command("doctor", "--cell", folder, "--bundle")
    assert blocked["exit_code"] == 4
    for words in ("Remote Control", "port 30003", "input_int_register_0", "slider is at 0%"):
        assert words in errors(blocked)
    assert not look(remote, "any(state.registers.values())")

    files = contents(blocked["files"][0])
    packets = np.genfromtxt(io.BytesIO(files["bundle/controller-rtde.csv"]), names=True)
    assert np.ptp(packets["timestamp"]) > 2
    assert packets["actual_q_1"] == pytest.approx(look(remote, "state.machine.destination[1]"))
    assert files["bundle/controller-version.txt"] == b"5.23.0"
    assert b"is in remote control -> false" in files["bundle/controller-dashboard.txt"]
    assert b"URControl" in files["bundle/controller-primary.bin"]
    assert files["bundle/probe.txt"].count(rb"0\n") > 100
    assert sum(name.endswith(".png") for name in files) == 4

    remote("running.close()")
    replayed = without_ur_rtde("doctor", "--replay", blocked["files"][0])
    assert (replayed["exit_code"], errors(replayed)) == (4, errors(blocked))


@pytest.mark.parametrize("limit", ["plane", "joint"])
def test_the_arm_does_not_set_off_towards_a_safety_limit(folder, remote, limit):
    cell = Cell(folder)
    park, reference = cell.taught.park, cell.taught.reference
    if limit == "plane":
        start, end = reported_flange(read_world(cell).arm, np.array([park, reference]))[:, :3, 3]
        remote("served.controller.add_safety_plane(*plane)", plane=(end, start - end))
        remote("served.controller.set_tcp([0, 0, 0.05, 0, 0, 0])")
    else:
        remote("served.controller.limit_joint(0, *span)", span=(park[0] - 0.2, park[0] + 0.2))
    before = look(remote, "state.machine.destination")

    result = command("calibrate", "--cell", folder, "--yes")
    assert (result["exit_code"], codes(result)) == (2, ["safety-limits"])
    assert (look(remote, "state.machine.destination") == before).all()
    assert look(remote, "state.safety.name, state.runtime.name") == ("NORMAL", "STOPPED")


def test_without_ur_rtde_files_are_solved_and_doctor_says_what_to_install(folder, remote):
    run = RELEASED / "cell/runs/20261229T035121Z-calibrate"
    assert without_ur_rtde("solve", "run", run)["tcp"]
    result = without_ur_rtde("doctor", "--cell", folder)
    assert result["exit_code"] == 2
    assert "pip install ur_rtde==1.6.5" in errors(result)
