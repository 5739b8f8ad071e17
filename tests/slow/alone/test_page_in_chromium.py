"""Whole jobs with no terminal: real Chromium, no network, and cellcal from its wheel."""

import json
import os
import re
import subprocess
import sys
from functools import partial

import pytest
import rtde_control

from cellcal.records.cell import Cell, Outfit
from cellcal.session import truth_about
from cellcal.sim.folder import OPERATOR, create_demo_cell
from tests.browser_support import CHROMIUM, Person, chromium, person_at
from tests.page_support import ui
from tests.released_cells import released_cell
from tests.served_support import own_host, sim_serve
from tests.support import cellcal
from tests.test_packaging import built_wheel

SHORT_JOB = {"plan.views": 10, "plan.orientations": 4}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def installed_ui(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    site = folder / "site"
    install = ["pip", "install", "--no-index", "--no-deps", "--target", site, built_wheel(folder)]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    options = {"cwd": site / "bin", "env": os.environ | {"PYTHONPATH": str(site)}}
    where = [sys.executable, "-c", "import cellcal.web; print(cellcal.web.__file__)"]
    assert subprocess.check_output(where, text=True, **options).startswith(str(site))
    return partial(ui, command=[site / "bin" / "cellcal"], **options)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def exported_tcp(person):
    person.press("Next: Export")
    person.press("Export the simulated result")
    person.sees("For the pendant")
    person.look("export")
    with person.page.expect_download() as download:
        person.main.get_by_role("link", name=".json").click()
    return json.loads(download.value.path().read_text())["tcp"]["xyz_mm"]


def require_true_pass(person, folder):
    word, said = person.verdict()
    assert word == "PASS", said
    person.look("result")
    cell = Cell(folder)
    result = cell.active_run().read_result()
    assert truth_about(cell, result).worst_miss_mm < result.touch_test.tolerance_mm
    assert exported_tcp(person) == pytest.approx(result.tcp.xyz_mm, abs=1e-3)


def test_the_gripper_cell_goes_from_an_empty_folder_to_an_export(installed_ui, browser, tmp_path):
    folder = tmp_path / "gripper cell"
    with installed_ui(folder) as url, person_at(browser, url) as person:
        person.sees("No robot at hand?")
        person.look("kit")
        person.press("Try it with a simulated cell")

        tip = person.main.get_by_label("Tip (mm), Z")
        tip.fill("100")
        person.sees("should have its tip clear of its body")
        person.page.reload()
        person.sees("should have its tip clear of its body")
        person.look("describe")
        assert tip.input_value() == "100"
        tip.fill("223")
        person.main.get_by_text("should have its tip clear").wait_for(state="hidden")

        person.press("Next: Print")
        person.press("Make the PDFs")
        person.sees("board.pdf")
        person.press("Next: Connect")
        person.press("Check the devices")
        person.sees("Every device answers.")
        person.look("connect")
        person.press("Next: Teach")
        person.press("Teach all")
        person.sees("All the poses are taught.")
        person.look("teach")
        person.press("Next: Rehearse")
        person.press("Rehearse the job")
        person.sees("The dry run drove")
        assert person.verdict()[0] == "PASS"
        person.look("rehearse")

        person.press("Next: Run")
        person.press("Show me the motion")
        person.approve("Scout,")
        person.sees("The job:")
        person.page.reload()
        person.page.get_by_role("button", name="Closest approach").click()
        person.approve("The job:")
        person.page.get_by_text("corners · about").wait_for()
        person.look("running")
        require_true_pass(person, folder)

    plan = Cell(folder).active_run().view_path("plan")
    with person_at(browser, plan.as_uri()) as person:
        person.sees("TCP · 0:00 of")
        person.page.get_by_role("slider").press("End")
        person.sees("again · ")
        person.look("file")
    with person_at(browser, plan.with_name("report.html").as_uri()) as person:
        person.page.set_viewport_size({"width": 820, "height": 1180})
        person.sees("95% of the region")
        person.look("report")


def test_a_served_cell_is_stopped_resumed_and_exported(installed_ui, browser, tmp_path):
    folder = tmp_path / "served"
    with (
        sim_serve(folder, "--time-scale", 50),
        installed_ui(folder) as url,
        person_at(browser, url) as person,
    ):
        Cell(folder).with_settings(SHORT_JOB)
        person.go_to("Run")
        person.press("Show me the motion")
        person.approve("Scout,")
        person.approve("The job:")
        person.sees("TCP: 1 of")
        person.page.keyboard.press("Escape")
        person.sees("stopped from the page")
        person.look("stopped")
        person.press("Resume")
        person.main.get_by_text("Calibration, resumed").wait_for()
        person.approve("This resumes")
        require_true_pass(person, folder)


def test_a_faulty_cell_ends_on_its_cause(installed_ui, browser, tmp_path):
    with installed_ui(tmp_path / "bumped") as url, person_at(browser, url) as person:
        person.main.get_by_label("Kit", exact=True).select_option("wrist-camera")
        person.main.get_by_label("A fault to find").select_option("camera-slip")
        person.press("Try it with a simulated cell")
        person.sees("Every path is checked")
        Cell(tmp_path / "bumped").with_settings(SHORT_JOB)
        person.go_to("Teach")
        person.press("Teach all")
        person.sees("All the poses are taught.")
        person.go_to("Run")
        person.press("Show me the motion")
        person.approve("Scout,")
        person.approve("The job:")
        word, said = person.verdict()
        person.look("failed")
        assert word == "FAIL"
        assert "camera" in person.main.locator(".findings .error").first.inner_text(), said
        person.go_to("Export")
        person.sees("Only a calibration that passed can be exported")


def test_a_person_teaches_carries_out_a_step_and_jogs_by_key(installed_ui, browser, tmp_path):
    folder = tmp_path / "by hand"
    with (
        sim_serve(folder, "--example", "gripper", "--time-scale", 50),
        installed_ui(folder) as url,
        person_at(browser, url) as person,
    ):
        (folder / OPERATOR).unlink()  # so that the page is asked, and not the simulated person
        Cell(folder).with_settings(SHORT_JOB).store_outfit(Outfit(board="unknown"))
        person.go_to("Teach")
        person.main.get_by_role("button", name="view", exact=True).click()
        person.sees("corners · about")
        person.look("teach-view")
        person.press("Give up")
        person.sees("was not confirmed")

        person.go_to("Run")
        person.press("Show me the motion")
        person.sees("Put the board back")
        person.look("step")
        person.press("Done, and everyone is clear")
        person.approve("Scout,")
        person.approve("The job:")
        person.sees("jog the tip until")
        person.page.keyboard.press("1")
        person.page.keyboard.down("d")
        person.sees("So far: X +2.0, Y +0.0, Z +0.0 mm")
        person.page.keyboard.down("d")  # still held
        person.page.keyboard.press("f")
        person.sees("So far: X +2.0, Y +0.0, Z −0.5 mm")
        person.look("jog")

        second = person.page.context.new_page()
        second.goto(url)
        second.get_by_text("Another tab is in control").wait_for()
        Person(second).look("second-tab")
        second.get_by_role("button", name="Stop").click()
        person.sees("stopped from the page")


def test_a_recording_draws_its_hint_on_the_live_picture(installed_ui, browser, tmp_path):
    folder = tmp_path / "watched"
    with sim_serve(folder, "--time-scale", 5), installed_ui(folder) as url:
        driver = rtde_control.RTDEControlInterface(own_host())
        try:
            assert driver.moveJ(Cell(folder).taught.views[""], 0.3, 1.0)
        finally:
            driver.disconnect()
        with person_at(browser, url) as person:
            person.go_to("Run")
            person.press("Record the camera")
            person.sees("of the picture")
            person.sees("fills the dashed outline")
            person.look("record")
            person.page.keyboard.press("Escape")
            person.sees("stopped from the page")
            person.main.get_by_role("button", name="Resume", exact=True).wait_for()
    assert len(Cell(folder).unfinished_run().taken("hand-eye")) == 1


def test_a_blocked_move_is_drawn_and_a_name_stays_text(installed_ui, browser, tmp_path):
    name = "<img src=x onerror=alert(1)>"
    cell = create_demo_cell(tmp_path / name, seed=5)
    cell.with_settings(
        {"workspace.keep_out": [{"min_mm": [450, -60, 300], "max_mm": [600, 60, 420]}]}
    )
    with installed_ui(cell.folder) as url, person_at(browser, url) as person:
        person.sees(name)
        person.go_to("Rehearse")
        person.press("Rehearse the job")
        person.sees("must stay free")
        person.page.get_by_role("img", name=re.compile("Blocked: .* keep-out")).wait_for()
        person.look("blocked")


def test_drift_shows_in_the_status_and_bars_the_export(installed_ui, browser, tmp_path):
    cell = released_cell(tmp_path)
    assert cellcal("sim", "disturb", "camera-slip", "--cell", cell.folder)["exit_code"] == 0
    with installed_ui(cell.folder) as url, person_at(browser, url) as person:
        person.sees("is fit to use")
        person.press("Check for drift")
        person.press("Move the arm now")
        person.main.get_by_text("FAIL", exact=True).wait_for()
        person.look("drift")
        person.go_to("Status")
        person.sees("Something may have moved")
        person.page.get_by_role("img", name="Drift over time").evaluate("plot => plot.decode()")
        person.look("status")
        person.go_to("Export")
        assert person.main.get_by_role("button", name="Export the").is_disabled()
