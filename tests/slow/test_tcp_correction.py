"""After a small bump, a check measures the TCP again and offers it."""

import json
import shutil

import numpy as np
import pytest

from cellcal.records.cell import Cell
from cellcal.sim.folder import create_demo_cell, read_world
from cellcal.sim.physics import carry
from cellcal.sim.truth import flange_error
from tests.support import cellcal, codes, said


def calibrated_torch(folder):
    create_demo_cell(folder, 2, "torch").with_settings({"check.tcp_correction_mm": 2})
    assert cellcal("calibrate", "--yes", "--cell", folder)["verdict"] == "pass"
    return folder


@pytest.fixture
def torch(once, tmp_path):
    return Cell(shutil.copytree(once("a torch", calibrated_torch), tmp_path / "torch"))


def true_tip_mm(cell):
    world = read_world(cell)
    return 1000 * carry(flange_error(world), world.probe.tip)


def bend(cell, millimetres):
    """Gives how far the tip has really moved, in mm."""
    before = true_tip_mm(cell)
    assert not cellcal("sim", "disturb", f"tcp-offset={millimetres}", "--cell", cell.folder)[
        "exit_code"
    ]
    return true_tip_mm(cell) - before


def test_a_small_bend_gives_a_new_tcp_that_only_the_user_puts_in_force(torch):
    old = torch.active_run()
    shift = bend(torch, 1.5)
    checked = cellcal("check", "--cell", torch.folder)
    assert (checked["verdict"], checked["exit_code"]) == ("fail", 1)
    assert checked["drift"]["tcp_shift_mm"] == pytest.approx(shift, abs=0.3)
    offered = checked["offered"]
    assert offered["verdict"] == "pass"
    assert offered["tcp"]["xyz_mm"] == pytest.approx(true_tip_mm(torch), abs=0.25)
    assert torch.active_run().folder == old.folder
    assert cellcal("status", "--cell", torch.folder)["status"] == "suspect"

    again = cellcal("solve", "run", torch.folder / "runs" / offered["run"])
    assert (again["verdict"], again["tcp"]) == ("pass", offered["tcp"])
    assert not cellcal("history", "--activate", offered["run"], "--cell", torch.folder)["exit_code"]
    assert cellcal("status", "--cell", torch.folder)["status"] == "valid"
    assert cellcal("check", "--cell", torch.folder)["verdict"] == "pass"


def test_a_bend_beyond_the_limit_fails_and_measures_nothing(torch):
    bend(torch, 2.8)
    checked = cellcal("check", "--cell", torch.folder)
    assert checked["exit_code"] == 1
    assert "offered" not in checked
    assert "beyond check.tcp_correction_mm" in said(checked, "tcp-not-measured")


def test_a_limit_that_was_raised_after_the_approval_is_not_used(torch):
    torch.with_settings({"check.tcp_correction_mm": 3.5})
    bend(torch, 2.8)
    checked = cellcal("check", "--cell", torch.folder)
    assert "offered" not in checked
    assert "cellcal check --approve" in said(checked, "tcp-not-measured")


def test_a_slipped_joint_gets_no_new_tcp(torch):
    cellcal("sim", "disturb", "joint-zero=0.1", "--cell", torch.folder)
    checked = cellcal("check", "--cell", torch.folder)
    assert checked["exit_code"] == 1
    assert "tcp-offered" not in codes(checked)


def test_the_whole_tcp_of_a_bent_tool_is_exported(torch):
    frame = np.array(torch.active_run().read_result().flange_T_tcp.matrix_m)
    result = cellcal("export", "--allow-simulated", "--cell", torch.folder)
    folder = torch.active_run().folder / "export"
    assert result["exit_code"] == 0
    (joint,) = json.loads((folder / "cellcal.json").read_text())["ros"]
    assert np.array(joint["matrix_m"]) == pytest.approx(frame)
    pendant = (folder / "cellcal_pendant.txt").read_text()
    (about_x,) = (float(line.split()[1]) for line in pendant.splitlines() if line.startswith("RX"))
    assert np.degrees(about_x) == pytest.approx(-35, abs=2)
    assert "measured with a second tip" in pendant
