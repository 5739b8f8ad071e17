"""What voids an approval or a calibration, and what may put one in force."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from benchmarks import quick
from cellcal import geometry as g
from cellcal.config.editing import edited
from cellcal.config.equipment import Workspace
from cellcal.config.settings import Config
from cellcal.errors import BadInput
from cellcal.procedures.calibrate import measure
from cellcal.procedures.engine.running import start_run
from cellcal.records import terms
from cellcal.records.approval import Approval
from cellcal.records.cell import Cell
from cellcal.records.run import Run
from cellcal.records.terms import CAMERA_TERMS, require_same
from cellcal.session.runs import execute
from cellcal.sim.folder import simulated_devices
from tests.released_cells import released_cell
from tests.support import Agreeable
from tests.watch_support import touched

BOX = {"min_mm": [900, 900, 0], "max_mm": [1000, 1000, 100]}


@pytest.fixture
def cell(tmp_path):
    return released_cell(tmp_path)


@pytest.fixture
def approval(cell):
    stored = cell.approval()
    return Approval.given_in(cell, stored.arm, stored.plan, datetime.now(UTC))


def test_a_setting_that_is_changed_added_or_removed_voids_it(cell, approval):
    changes = {
        "workspace.keep_out": [BOX],
        "workspace.clearance_mm": 5,
        "tools.stylus.body_diameter_mm": 60,
        "plan.views": None,
    }
    cell.store_taught({"park": cell.taught.park + 0.001})
    changed = approval.voided_by(cell.with_settings(changes), approval.arm)
    assert set(changed) == {*changes, "park_deg"}


@pytest.mark.parametrize(
    "rewritten",
    [
        {"workspace.clearance_mm": 10, "test.tilt_deg": 25.0, "board.removable": False},
        {"robot.wrist3_range_deg": None, "probe.wiring": None},
        {"robot.repeatability_mm": 0.03, "probe.delay_ms": 60, "robot.model": "UR5e"},
        {"robot.host": "127.0.0.9", "check.drift_mm": 0.1, "solve.free": ["sag"]},
    ],
    ids=["defaults written", "defaults left out", "derived defaults", "no motion"],
)
def test_what_changes_no_value_or_no_motion_voids_nothing(cell, rewritten):
    approval = cell.approval()
    assert approval.voided_by(cell.with_settings(rewritten), approval.arm) == []


def test_a_key_that_a_later_release_adds_voids_it_only_away_from_its_default(cell, monkeypatch):
    class LaterWorkspace(Workspace):
        floor_mm: float = -800

    class LaterConfig(Config):
        workspace: LaterWorkspace

    monkeypatch.setitem(terms._MODELS, "cell.toml", LaterConfig)
    for module in ("settings", "cell"):
        monkeypatch.setattr(f"cellcal.records.{module}.Config", LaterConfig)
    approval = cell.approval()
    assert approval.voided_by(cell, approval.arm) == []
    for floor_mm, changed in ((-800, []), (-700, ["workspace.floor_mm"])):
        path = cell.folder / "cell.toml"
        path.write_text(edited(path.read_text(), {"workspace.floor_mm": floor_mm}))
        assert approval.voided_by(Cell(cell.folder), approval.arm) == changed


def test_a_tool_may_have_a_dot_in_its_name(cell):
    path = cell.folder / "cell.toml"
    text = path.read_text().replace("[tools.stylus]", '[tools."M4.5"]')
    path.write_text(text.replace('tool = "stylus"', 'tool = "M4.5"'))
    old = cell.approval()
    approval = Approval.given_in(Cell(cell.folder), old.arm, old.plan, old.approved)
    path.write_text(path.read_text().replace("body_diameter_mm = 45", "body_diameter_mm = 50"))
    assert approval.voided_by(Cell(cell.folder), old.arm) == ["tools.M4.5.body_diameter_mm"]


def test_withdrawing_one_tools_approval_leaves_anothers(cell):
    tool = {"tip_mm": [0, 0, 99], "tip_diameter_mm": 1, "body_diameter_mm": 30}
    cell = cell.with_settings({"tools.pin": tool | {"shank_mm": {"diameter": 3, "length": 30}}})
    other = Cell(cell.folder, "pin")
    approval = cell.approval("approved-check")
    other.store_approval(Run.start(other, "plan", approval.arm), approval, "approved-check")
    cell.withdraw_approval("approved-check")
    assert (cell.approval("approved-check"), bool(other.approval("approved-check"))) == (None, True)
    assert cell.approval() is not None
    cell.withdraw_every_check()
    assert other.approval("approved-check") is None


def test_another_arm_payload_or_active_tcp_voids_it(cell, approval):
    arm, links = approval.arm, approval.arm.links_m.copy()
    links[2, 0, 3] += 0.1 * g.MM
    other = replace(
        arm,
        serial="1",
        links_m=links,
        payload_kg=arm.payload_kg + 0.01,
        active_tcp=arm.active_tcp + 0.1 * g.MM * np.eye(6)[2],
    )
    assert approval.voided_by(cell, other) == [
        "the arm's serial number",
        "the arm's kinematics",
        "the payload",
        "the active TCP",
    ]


def test_a_calibration_does_not_hold_at_another_focus(cell):
    calibrated = cell.active_run()
    later = Run.start(cell.with_settings({"camera.focus": 40}), "verify", calibrated.info.arm)
    with pytest.raises(BadInput, match=r"camera\.focus changed"):
        require_same(calibrated, later, CAMERA_TERMS)


@pytest.mark.parametrize(
    ("kind", "verdict"),
    [("calibrate", "pass"), ("calibrate", "unproven"), ("calibrate", "fail"), ("verify", "pass")],
)
def test_only_a_calibration_that_passes_is_put_in_force(cell, monkeypatch, kind, verdict):
    def procedure(engine):
        engine.rest("test", "near")
        return touched(verdict)

    monkeypatch.setattr("cellcal.session.runs.report_of_run", lambda *_: "")
    old, devices = cell.active_run(), simulated_devices(cell, Agreeable())
    run = start_run(cell, devices, kind)
    assert execute(cell, run, devices, procedure).verdict == verdict
    in_force = run if (kind, verdict) == ("calibrate", "pass") else old
    assert Cell(cell.folder).active_run().folder == in_force.folder


def test_a_simulated_calibration_is_not_in_force_once_the_cell_is_real(cell):
    assert cell.active_run().info.simulated
    assert cell.with_settings({"simulated": False}).active_run() is None


def test_a_rehearsal_that_passes_approves_no_check(cell):
    calibrated, engine = cell.active_run(), quick.QuickEngine(cell, "dry-run")
    cell.withdraw_approval("approved-check")
    engine.run.store_plan(plan := calibrated.read_plan())
    taken = calibrated.taken("tcp") + calibrated.taken("hand-eye")
    engine.run.adopt(calibrated, taken, cell.config.board.spec)
    assert measure(engine, plan).verdict == "pass"
    assert cell.approval("approved-check") is None
