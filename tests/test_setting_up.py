"""`init`'s questions, and describing a cell by pointing the tool at it."""

import os
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from cellcal import geometry as g
from cellcal import session
from cellcal.config import pointing
from cellcal.config.editing import edited
from cellcal.config.outlines import outlines
from cellcal.config.questions import KITS
from cellcal.errors import BadInput
from cellcal.records.cell import Cell
from cellcal.sim.catalogue import EXAMPLES
from cellcal.sim.folder import create_demo_cell
from tests.support import cellcal, codes, errors

GRIPPER_ANSWERS = {
    "Which kit": "gripper",
    "Which gripper": "robotiq-2f-85",
    "Which camera": "realsense-d435",
    "held pin's point": 225,
}


class Answering:
    """Takes the default wherever it has no answer, and counts the numbers that it is asked for."""

    def __init__(self, answers):
        self.answers, self.numbers = answers, 0

    def _answer(self, question, default):
        return next((a for words, a in self.answers.items() if words in question), default)

    def choice(self, question, options, default):
        answer = self._answer(question, default)
        assert answer in options
        return answer

    def number(self, question, default, least, most):
        self.numbers += 1
        answer = self._answer(question, default)
        assert least <= answer <= most
        return answer

    def text(self, question):
        self.numbers += 1  # an address, or a camera's number
        return ""


@pytest.mark.parametrize("kit", KITS)
def test_each_kit_gives_a_cell_that_moves_no_arm_until_it_is_taught(kit, tmp_path):
    result = session.init_by_questions(
        tmp_path, Answering({"Which kit": kit, "Which arm": "ur10e"})
    )
    cell = Cell(tmp_path)
    assert cell.workcell.arm.model.name == "ur10e"
    assert kit in EXAMPLES
    assert ("example-sizes" in codes(result.model_dump())) == (kit != "gripper")
    cell.store_taught({name: np.zeros(6) for name in ("park", "view", "reference")})
    with pytest.raises(BadInput, match="only a suggestion for the table"):
        _ = cell.taught


def test_a_gripper_cell_takes_at_most_twelve_numbers(tmp_path):
    session.init_by_questions(tmp_path, person := Answering(GRIPPER_ANSWERS))
    assert person.numbers <= 12
    workcell = Cell(tmp_path).workcell
    (body,) = workcell.tool.solids
    assert (2 * body.half / g.MM >= outlines("grippers")["robotiq-2f-85"].size_mm).all()
    assert workcell.tool.tip / g.MM == pytest.approx([0, 0, 225])
    assert (workcell.tool.tip + workcell.tool.tcp_offset) / g.MM == pytest.approx([0, 0, 152.8])
    assert 2 * workcell.cameras[0].envelope.half[0] / g.MM > 90


@pytest.mark.parametrize(
    ("answers", "driver", "size"),
    [
        (GRIPPER_ANSWERS, "realsense", (1280, 720)),
        ({"Which kit": "fixed-camera", "camera read": "realsense"}, "realsense", (1280, 720)),
        ({"Which kit": "fixed-camera", "camera read": "basler"}, "basler", (2448, 2048)),
        ({"Which kit": "webcam"}, "opencv", (1280, 720)),
    ],
)
def test_the_camera_that_is_picked_brings_its_driver(answers, driver, size, tmp_path):
    session.init_by_questions(tmp_path, Answering(answers))
    camera = Cell(tmp_path).config.camera
    assert (camera.driver, camera.size) == (driver, size)


def test_the_file_reminds_only_of_what_was_left_open(tmp_path):
    class WithAnAddress(Answering):
        def text(self, question):
            return "cell-7" if "controller" in question else ""

    session.init_by_questions(tmp_path, WithAnAddress({"Which kit": "webcam"}))
    text = (tmp_path / "cell.toml").read_text()
    assert Cell(tmp_path).config.robot.host == "cell-7"
    assert "# host = " not in text
    assert "# device = " in text


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize("typed", ["webcam\n\n\nnan\n1,500\n1,5 mm\n" + "\n" * 20, "webcam\n\x04"])
def test_in_a_terminal_init_asks_again_after_a_bad_answer_and_writes_nothing_if_left(
    typed, tmp_path
):
    ours, theirs = os.openpty()
    os.write(ours, typed.encode())
    command = [sys.executable, "-m", "cellcal", "init", "--cell", tmp_path]
    done = subprocess.run(
        command, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE, text=True, timeout=60
    )
    os.close(ours)
    os.close(theirs)
    if typed.endswith("\x04"):
        assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    else:
        assert "Give a number from" in done.stderr
        assert "Give a number, such as" in done.stderr
        assert Cell(tmp_path).workcell.tolerance == pytest.approx(1.5 * g.MM)


@pytest.mark.parametrize("example", ["gripper", "wrist-camera"])
def test_pointing_puts_the_table_and_the_stations_where_they_are(example, tmp_path):
    cell = create_demo_cell(tmp_path, 1, example, taught=False)
    true = cell.workcell
    wrong = {"workspace.table_z_mm": -80, "test.places_mm.far": [500, 500, 90]}
    cell.with_settings(wrong | {"to_teach": ["table", "stations"]})
    assert cellcal("teach", "--cell", tmp_path)["exit_code"] == 0
    taught = Cell(tmp_path)
    assert taught.is_taught
    assert abs(taught.workcell.base_T_table[2, 3]) < 5 * g.MM
    assert np.abs(taught.workcell.test.positions - true.test.positions).max() < 5 * g.MM
    assert "# of any point" in (tmp_path / "cell.toml").read_text()


def test_pointing_adds_a_keep_out_box_that_holds_the_obstacle(tmp_path):
    cell = create_demo_cell(tmp_path / "first", 1, "gripper")
    low, high = [300, 380, 0], [420, 470, 150]
    cell.with_settings({"workspace.keep_out": [{"min_mm": low, "max_mm": high}]})
    cell, _ = session.simulated_copy(cell.folder, tmp_path / "second", 1)
    assert cellcal("teach", "keep-out", "--cell", cell.folder)["exit_code"] == 0
    typed, taught = Cell(cell.folder).config.workspace.keep_out
    for spare in (typed.min - taught.min, taught.max - typed.max):
        assert ((spare > -1 * g.MM) & (spare < 11 * g.MM)).all()


def test_a_sloping_station_gets_its_normal(tmp_path):
    cell = create_demo_cell(tmp_path / "first", 1, "wrist-camera")
    normal = g.unit(np.array([-0.3, 0.1, 1]))
    keys = pointing.station_keys(cell.config, "ramp", np.array([0.7, -0.2, 0.04]), normal)
    cell, _ = session.simulated_copy(cell.with_settings(keys).folder, tmp_path / "second", 1)
    cell.with_settings({"test.stations.5.normal": None})
    assert (
        cellcal("teach", "--station", "ramp", "--sloping", "--cell", cell.folder)["exit_code"] == 0
    )
    taught = Cell(cell.folder).workcell.test.station("ramp")
    assert np.degrees(g.angle_between_vectors(taught.normal, normal)) < 1.5


def test_a_table_over_the_base_sets_the_direction_of_gravity(taught):
    points = np.array([[0.3, 0, 1], [0.6, 0.2, 1], [0.6, -0.2, 1]])
    workcell = taught.with_settings(pointing.table_keys(taught.config, points, g.Z_AXIS)).workcell
    assert workcell.table_normal == pytest.approx(-g.Z_AXIS)
    assert workcell.arm.up == pytest.approx(-g.Z_AXIS)


def test_points_in_one_line_are_refused(taught):
    points = np.array([[0.3, 0, 0], [0.5, 0.02, 0], [0.7, 0, 0]])
    with pytest.raises(BadInput, match="nearly in one line"):
        pointing.table_keys(taught.config, points, -g.Z_AXIS)


def test_a_station_that_cannot_be_stored_leaves_the_file_as_it_was(taught):
    before = (taught.folder / "cell.toml").read_bytes()
    result = cellcal("teach", "--station", "a, b", "--now", "--cell", taught.folder)
    assert result["exit_code"] == 2
    assert "no comma" in errors(result)
    assert (taught.folder / "cell.toml").read_bytes() == before


def test_editing_a_list_of_tables_keeps_the_comments_of_the_others():
    text = '[[test.stations]]\nname = "a"  # the first\n\n[[test.stations]]\nname = "b"\n'
    changed = edited(text, {"test.stations.1": {"name": "c"}, "test.stations.2": {"name": "d"}})
    assert [each["name"] for each in tomllib.loads(changed)["test"]["stations"]] == ["a", "c", "d"]
    assert "# the first" in changed
