"""`cellcal ui` can move a machine: who may ask it, what it refuses, and what stops the arm."""

import multiprocessing
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cellcal import session
from cellcal.drivers import clock
from cellcal.drivers.protocols import Jog
from cellcal.errors import DeviceFault
from cellcal.geometry import MM
from cellcal.records.cell import Cell
from cellcal.session import describing
from cellcal.sim.folder import create_demo_cell
from cellcal.web.link import SILENCE_LIMIT, Answer, Outbox, Signals
from cellcal.web.operator import PageOperator
from tests.page_support import Tab, ui
from tests.support import cellcal, codes, resting_joints


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    cell = create_demo_cell(tmp_path_factory.mktemp("page") / "cell", seed=5)
    with ui(cell.folder) as url:
        yield cell, url


@pytest.fixture
def tab(served):
    made = Tab(served[1])
    made.post("control")
    return made


@pytest.fixture
def asked(served, tab):
    """The scout waits for approval. Whatever a test does, the arm must not have moved."""
    before = resting_joints(served[0])
    tab.post("start", job="calibrate")
    yield tab.until("question")
    tab.post("stop")
    assert codes(tab.result()) == ["stopped"]
    assert np.abs(resting_joints(served[0]) - before).max() < 1e-9


def test_no_request_from_elsewhere_is_answered_or_approves(tab, asked):
    approval = {"tab": tab.name, "question": asked["id"], "plan": asked["plan"], "value": True}
    wrong = tab.token[::-1]
    for path in ("/", "/?token=", f"/?token={wrong}", "/?token=%C3%A9", "/page/main.js", "//cell"):
        assert tab.request(path)[0] == 403, path
    for path in ("/answer", f"/{wrong}/answer", f"/answer?token={tab.token}"):
        assert tab.request(path, approval)[0] == 403, path
    for path, body in ((f"/?token={tab.token}", None), (f"/{tab.token}/answer", approval)):
        for host in ("cell.example", f"cell.example:{tab.port}", f"127.0.0.1:{tab.port + 1}"):
            assert tab.request(path, body, Host=host)[0] == 421
        for origin in ("http://cell.example", "null", f"http://127.0.0.1:{tab.port + 1}"):
            assert tab.request(path, body, Origin=origin)[0] == 403
    assert tab.request(f"/?token={tab.token}", Origin=f"http://127.0.0.1:{tab.port}")[0] == 200
    assert tab.post("poll")["question"] == asked


def test_an_approval_must_name_the_question_and_the_plan_that_are_shown(tab, asked):
    assert tab.get("view")["name"] == asked["plan"]
    for question, plan in ((asked["id"], "0" * 12), (asked["id"], None), ("old", asked["plan"])):
        assert (
            tab.post("answer", question=question, plan=plan, value=True)["code"] == "stale-answer"
        )

    # The same motion is asked for again, and the earlier approval does not hold for it.
    tab.post("answer", question=asked["id"], plan=asked["plan"], value=False)
    assert codes(tab.result()) == ["not-confirmed"]
    tab.post("start", job="calibrate")
    assert tab.until("question")["plan"] == asked["plan"]
    refusal = tab.post("answer", question=asked["id"], plan=asked["plan"], value=True)
    assert refusal["code"] == "stale-answer"


def test_only_the_tab_in_control_acts_and_nothing_is_edited_during_a_job(served, tab, asked):
    other = Tab(served[1], "second")
    answer = {"question": asked["id"], "plan": asked["plan"], "value": True}
    assert other.post("answer", **answer)["code"] == "not-in-control"
    assert other.post("start", job="verify")["code"] == "not-in-control"
    assert tab.post("start", job="verify")["code"] == "cell-busy"
    assert tab.post("edit", values={"tolerance_mm": 3})["code"] == "cell-busy"

    other.post("control")
    assert other.post("poll")["question"] == asked
    assert tab.post("answer", **answer)["code"] == "not-in-control"


def test_no_file_outside_the_cell_is_served(served, tab):
    folder = served[0].folder
    outside = folder.parent / "outside.txt"
    outside.write_text("private")
    (folder / "link.txt").symlink_to(outside)
    paths = ("../outside.txt", "%2e%2e%2foutside.txt", str(outside), "link.txt", "a%00b", "")
    for path in (*(f"files/{path}" for path in paths), "runs/..", "runs/%2e%2e%2f..", "page/../x"):
        status, content = tab.request(f"/{tab.token}/{path}")
        assert status in (400, 404), path
        assert b"private" not in content
    assert tab.request(f"/{tab.token}/files/cell.toml")[1] == (folder / "cell.toml").read_bytes()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("start", {"job": "format-disk"}),
        ("start", {"job": "calibrate", "options": {"kit": "gripper"}}),
        ("start", {"job": "simulate", "options": {"kit": "../pyproject"}}),
        ("answer", {"question": "", "value": {"axis": 2, "sign": -100, "size": 0}}),
        ("answer", {"question": "", "value": "yes"}),
    ],
)
def test_a_request_that_the_page_would_not_make_is_refused(tab, path, body):
    assert tab.post(path, **body)["code"] == "usage"
    assert not tab.post("poll")["running"]


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cellcal("ui", "--cell", tmp_path, "--port", taken.getsockname()[1], "--no-browser")
    assert codes(result) == ["port-in-use"]


class InMidMove(PageOperator):
    """Approves, attends for the first polls of the first move, and then does something else."""

    def __init__(self, then):
        self.page, pipe = multiprocessing.Pipe()
        self.signals, self.polls, self.then = Signals(), 0, then
        super().__init__(pipe, Outbox(pipe), self.signals)

    def approve(self, plan):
        pass

    def watch(self, state):
        self.polls += 1
        self.signals.heard.value = clock.now()
        if self.polls >= 60:
            self.joints = state().joints
            self.then(self.signals)
        super().watch(state)


def press_stop(signals):
    signals.stop.value = True


def fall_silent(signals):
    signals.heard.value -= 1.01 * SILENCE_LIMIT


@pytest.mark.parametrize(("then", "code"), [(press_stop, "stopped"), (fall_silent, "page-silent")])
def test_stop_and_silence_halt_the_arm_at_the_next_poll_and_the_run_can_resume(taught, then, code):
    operator = InMidMove(then)
    result = session.calibrate(taught.folder, session.Supplied(operator=operator, screen=operator))

    assert (result.exit_code, operator.polls) == (4, 60)
    assert {code, "resumable"} <= {finding.code for finding in result.findings}
    assert 0 < np.abs(resting_joints(taught) - operator.joints).max() < np.radians(0.5)
    assert taught.unfinished_run()


def test_a_jog_is_one_step_along_the_surface_and_takes_no_earlier_press():
    page, pipe = multiprocessing.Pipe()
    operator = PageOperator(pipe, Outbox(pipe), Signals())
    wall = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
    with ThreadPoolExecutor() as pool:
        step = pool.submit(operator.jog, Jog(None, "Jog.", wall, np.zeros(3)))
        question = page.recv()["question"]["id"]
        page.send(Answer("earlier", {"axis": 0, "sign": 1, "size": 0}))
        page.send(Answer(question, {"axis": 2, "sign": -1, "size": 2}))
        assert step.result() / MM == pytest.approx([-0.1, 0, 0])

        step = pool.submit(operator.jog, Jog(None, "Jog.", wall, np.zeros(3)))
        page.recv()
        page.close()
        with pytest.raises(DeviceFault, match="has ended"):
            step.result()


def test_a_new_cell_is_asked_for_what_its_own_camera_needs(tmp_path):
    Cell.create(tmp_path, {"camera.driver": "realsense"}, "gripper")
    (device,) = [each for each in describing.settings(tmp_path).fields if "device" in each.key]
    assert "serial number" in device.help
