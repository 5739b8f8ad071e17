"""What a person sees and answers: wrapped text, signs of life, teaching, and `doctor`'s advice."""

import io
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import typer.main
from rich.console import Console
from serial.tools import list_ports

from cellcal.cli.main import app, run
from cellcal.console import say
from cellcal.drivers.probes.port import open_port
from cellcal.drivers.terminal import TerminalOperator
from cellcal.errors import BadInput, DeviceFault
from cellcal.procedures.teach import Lesson, teach
from cellcal.records.cell import Cell
from cellcal.report.terminal import print_summary
from cellcal.result import Result, info, problem, warning
from cellcal.session.devices import connect
from cellcal.sim.folder import create_demo_cell, store_resting
from cellcal.sim.world import Resting
from tests.support import cellcal, codes, errors, said

ERASE_LINE = "\x1b[2K"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_on_a_terminal_lines_break_between_words_and_never_in_a_path_or_command(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    path, command = "/a/long-path" * 5, "`cellcal calibrate --resume`"
    text = f"The samples so far are kept in {path}, and then {command} carries on from them."
    shown = {}
    for file in (Terminal(), io.StringIO()):
        say(Console(file=file, width=40, color_system=None), text, "info:")
        before, _, printed = file.getvalue().rpartition(ERASE_LINE)
        assert before == ("\r" if file.isatty() else "")  # where a spinner may have been
        shown[file.isatty()] = printed.splitlines()
    assert shown[False] == [f"info: {text}"]
    assert " ".join(shown[True]).split() == f"info: {text}".split()
    assert all(len(line) <= 40 or line.strip(" ,") == path for line in shown[True])
    assert any(command in line for line in shown[True])


@pytest.mark.parametrize("screen", [Terminal, io.StringIO])
def test_a_terminal_shows_life_between_bars_and_a_log_gets_one_line_a_stage(screen, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", file := screen())
    with TerminalOperator(approved=True) as operator:
        operator.progress("Planning", 0, 0)
        for done in range(4):
            operator.progress("Views", done, 3)
    if file.isatty():
        assert re.search("Working.*Planning.*Views.*3/3.*Working", file.getvalue(), re.S)
    else:
        assert re.fullmatch(r"Views +3/3 \d:\d\d:\d\d\n", file.getvalue())


def test_a_cause_comes_before_its_effects(capsys):
    effects = [problem("miss-over-tolerance", "It misses."), problem("not-found", "It is gone.")]
    findings = [*effects, problem("cause-camera", "The camera slipped.")]
    print_summary(Result(findings=findings, verdict="fail", exit_code=1), to_stderr=False)
    said = [line for line in capsys.readouterr().out.splitlines() if line.startswith("error:")]
    assert said == ["error: The camera slipped.", "error: It is gone."]


def test_the_error_comes_first_and_the_way_on_last(capsys, tmp_path):
    findings = [warning("w", "Mind."), info("resumable", "Resume."), problem("e", "It broke.")]
    result = Result(findings=findings, verdict="error", exit_code=4, run_dir=str(tmp_path))
    print_summary(result, to_stderr=False)
    starts = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line]
    assert starts == ["error:", "warning:", "ERROR", "Next:"]


def test_a_slip_that_began_nothing_gets_its_message_alone(tmp_path):
    result = cellcal("doctor", "--cell", tmp_path)
    assert result["said"].strip() == f"error: {errors(result)}"


def test_no_summary_in_the_help_is_cut_short(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    commands = typer.main.get_command(app).commands
    for group in ([], *([name] for name in commands if hasattr(commands[name], "commands"))):
        assert run([*group, "-h"]) == 0
        assert "..." not in capsys.readouterr().out.partition("Commands:")[2]


def test_the_end_of_input_teaches_nothing(monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal(""))
    with pytest.raises(BadInput, match="`park` was not confirmed"):
        TerminalOperator(approved=False).pose("park", "", lambda: "")


@pytest.fixture
def untaught(tmp_path):
    return create_demo_cell(tmp_path / "cell", seed=5, taught=False)


class Hasty:
    """Presses Enter without moving the arm, the first `slips` times that `reference` is asked."""

    def __init__(self, careful, slips):
        self.careful, self.slips, self.told = careful, slips, []

    def pose(self, name, instruction, feedback):
        self.told.append(instruction)
        if name == "reference" and self.slips:
            self.slips -= 1
        else:
            self.careful.pose(name, instruction, lambda: "")


@pytest.mark.parametrize(("slips", "last"), [(2, "taught"), (3, "bad-reference")])
def test_a_slip_while_teaching_is_named_and_the_pose_asked_for_again(untaught, slips, last):
    with connect(untaught) as connection:
        devices = connection.devices(to_move=False)
        devices = replace(devices, operator=(person := Hasty(devices.operator, slips)))
        result = teach(untaught, devices, Lesson(["park", "reference"]), show=None)
    assert [finding.code for finding in result.findings] == ["taught", last]
    assert ["still at `park`" in text for text in person.told] == [False, False, True, True]
    assert ("reference_deg" in (untaught.folder / "taught.toml").read_text()) == (last == "taught")


def test_a_board_that_is_not_as_described_is_named_among_the_tiles(taught):
    taught.with_settings({"board.spec": "charuco:9x13:20:15:DICT_4X4_250"})
    result = cellcal("teach", "view", "--now", "--cell", taught.folder)
    assert "seems to see charuco:13x9:20:15:DICT_5X5_" in said(result, "board-not-seen")


def test_doctor_warns_of_a_board_out_of_sight_only_at_view(taught):
    away = taught.taught.park + np.radians([-90, 0, 0, 0, 0, 0])
    store_resting(taught, Resting(away))
    assert "board-not-seen" not in codes(cellcal("doctor", "--cell", taught.folder))
    taught.store_taught({"view": away})
    assert "teach view" in said(cellcal("doctor", "--cell", taught.folder), "board-not-seen")


def test_doctor_blames_no_path_on_the_wrong_model(taught):
    Cell(taught.folder).with_settings({"robot.model": "ur10e"})
    findings = cellcal("doctor", "--cell", taught.folder)["findings"]
    assert [f["code"] for f in findings if f["severity"] == "error"] == ["wrong-robot"]


def test_doctor_asks_for_a_new_focus_only_at_the_working_distance(taught, monkeypatch):
    monkeypatch.setattr("cellcal.procedures.doctor.BLURRED_PX", 0.1)
    store_resting(taught, Resting(taught.taught.views[""] + np.radians([2, 0, 0, 0, 0, 0])))
    seen = said(cellcal("doctor", "--cell", taught.folder), "camera")
    distance = int(re.search(r"about (\d+) mm", seen)[1])
    for working, warned in ((distance, True), (2 * distance, False)):
        taught.with_settings({"test.view_mm": working})
        assert ("blurred" in codes(cellcal("doctor", "--cell", taught.folder))) == warned


def test_after_another_tools_pass_the_next_step_exports_that_run(capsys, tmp_path):
    for name, names_it in (("1-calibrate", False), ("2-calibrate-tool", True)):
        result = Result(verdict="pass", run_dir=str(tmp_path / name), samples=9, outcome="Done.")
        print_summary(result, to_stderr=False)
        assert ("export --from" in capsys.readouterr().out) == names_it


def test_a_port_that_is_not_there_is_named_once_with_those_that_are(monkeypatch, tmp_path):
    monkeypatch.setattr(list_ports, "comports", lambda: [SimpleNamespace(device="COM7")])
    with pytest.raises(DeviceFault, match="has the serial ports COM7") as fault:
        open_port(name := str(tmp_path / "tty"), 9600).__enter__()
    assert fault.value.message.count(name) == 1
