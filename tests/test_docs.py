"""The manual lists the source's findings, links only to what exists, and its commands run."""

import ast
import re
import shlex
import shutil
from fnmatch import filter as matching
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer.main

from cellcal import api
from cellcal import geometry as g
from cellcal.cli.main import app
from cellcal.config.equipment import Probe, Robot, Workspace
from cellcal.config.settings import Config, Planning
from cellcal.estimate.measurements.pairs import predict_boards
from cellcal.records.cell import Cell
from cellcal.vision.boards import Board
from tests import arm_support, promises
from tests.arm_support import coarse_curves  # noqa: F401
from tests.released_cells import released_cell
from tests.support import TOOL_DOWN, UR5E, cellcal, errors, write_poses
from tests.test_mistakes import BOARD, BOARDS, CAMERA, FLANGES, TIP, drawn
from tests.test_watch_schedule import home  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
SOURCES = [
    path
    for folder in ("cellcal", "drivers", "procedures", "sim")
    for path in (ROOT / folder).rglob("*.py")
]
# Each takes a finding's code as its first argument that is text.
MAKERS = {
    *("BadInput", "Refusal", "DeviceFault", "CellBusy", "Interrupted", "CellcalError"),
    *("info", "warning", "problem", "at_most", "_fault", "_noted", "Mispairing"),
}
CODE = re.compile(r"[a-z0-9*]+(-[a-z0-9*]+)*")


def texts(tree):
    """Its strings, with a * for each part that an f-string fills in."""
    if isinstance(tree, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "*" for part in tree.values)
    elif isinstance(tree, ast.Constant) and isinstance(tree.value, str):
        yield tree.value
    else:
        for child in ast.iter_child_nodes(tree):
            yield from texts(child)


def made_codes(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Call(func) if ast.unparse(func).rpartition(".")[2] in MAKERS:
                yield from [text for part in node.args[:2] for text in texts(part)][:1]
            case ast.Assign([ast.Name("code")], value):
                yield from texts(value)
            case ast.Tuple([ast.Constant(str(code)), message]) if "-" in code:
                if any(text.endswith(".") for text in texts(message)):
                    yield code


def test_the_page_of_findings_has_the_codes_of_the_source_and_a_remedy_for_each():
    page = (ROOT / "docs/reference/findings.md").read_text("utf-8")
    rows = re.findall(r"^\| (`.*) \| \S.* \| \S.* \|$", page, re.M)
    listed = re.findall("`(.*?)`", " ".join(rows))
    trees = [ast.parse(path.read_text("utf-8")) for path in SOURCES]
    made = {code for tree in trees for code in made_codes(tree) if CODE.fullmatch(code)}
    causes = [code.removeprefix("cause-") for code in listed]  # a diagnosis names them bare
    assert {code for code in made if not matching(listed + causes, code)} == set()

    written = {text for tree in trees for text in texts(tree)}
    built = {code for pattern in (*made, "cause-*") for code in matching(listed, pattern)}
    assert set(listed) - written - built == set()


def test_the_reference_has_every_command_and_json_key():
    page = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    for name, command in typer.main.get_command(app).commands.items():
        for words in [f"{name} {inner}" for inner in getattr(command, "commands", {})] or [name]:
            assert re.search(rf"`{words}\b", page) or name == "schedule", words
    assert [key for key in api.Result.model_fields if f"`{key}`" not in page] == []


def test_the_manual_has_every_key_of_a_cell_with_its_true_default():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    keys = {key.rpartition(".")[2] for key in promises.keys(Config) if " = " not in key}
    assert {key for key in keys if not re.search(rf"[`.\[]{key}\b", manual)} == set()

    page = (ROOT / "docs/reference/cell.md").read_text("utf-8")
    sections = {"robot": Robot, "probe": Probe, "workspace": Workspace, "plan": Planning}
    for name, section in sections.items():
        table = page.partition(f"## `[{name}]`")[2].partition("\n## ")[0]
        defaults = {each.alias or key: each.default for key, each in section.model_fields.items()}
        stated = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", table, re.M)
        assert stated
        assert [key for key, number in stated if float(number) != defaults[key]] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_two_headings_share_an_anchor(page):
    assert len(anchors(page)) == len(set(anchors(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_within_a_sentence_name_only_options_that_exist(page):
    for line in re.findall(r"(?:`|\$ )cellcal ([a-z][^`\n]*[^`\n\\])", page.read_text("utf-8")):
        command, words = typer.main.get_command(app), shlex.split(line)
        assert words[0] in command.commands, line
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known, line


def commands(page):
    """Those after a `$` need a robot. tests/slow runs the tutorial's against a served one."""
    blocks = re.findall(r"^```.*?\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    return re.findall(r"^cellcal (.*)$", "".join(blocks), re.M)


def lay_out_recordings():
    """The files that the manual's examples name."""
    write_poses(Path("poses.csv"), FLANGES)
    write_poses(Path("target_poses.csv"), BOARDS)
    write_poses(Path("pivot.csv"), g.pose_with_point_at(TIP, FLANGES[:, :3, :3], np.ones(3) / 2))
    write_poses(Path("wanted.csv"), UR5E.flange(TOOL_DOWN[None] + 0.1))
    joints = arm_support.some_joints(14)
    rows = arm_support.measured(joints, arm_support.target(joints))
    arm_support.write_rows(Path("tracker.csv"), arm_support.POSITIONS, rows)
    Path("images").mkdir()
    boards = predict_boards(FLANGES, "eye-in-hand", {"camera": CAMERA, "board": BOARD})
    for n, pose in enumerate(boards):
        cv2.imwrite(f"images/{n}.png", drawn(Board("chessboard", 7, 5, 0.02), pose))


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_every_command_in_a_block_runs(page, home, monkeypatch):  # noqa: F811
    """In order, in a calibrated cell unless the page makes its own, with stand-in schedulers."""
    lines, folder = commands(page), home / "cell"
    if lines[0].startswith("init"):
        start, *lines = lines
        assert cellcal(*shlex.split(start, comments=True), "--cell", folder)["exit_code"] == 0
        Cell(folder).with_settings({"plan.views": 10, "plan.orientations": 4})  # to save time
    else:
        run = released_cell(home).active_run().folder
        for earlier in re.findall(r"\d{8}T\d{6}Z", " ".join(lines)):
            shutil.copytree(run, run.with_name(f"{earlier}-calibrate"))
    monkeypatch.chdir(folder)
    lay_out_recordings()
    for line in lines:
        words = shlex.split(line, comments=True)
        answers = {"calibrate": ["--yes"], "export": ["--allow-simulated"]}.get(words[0], [])
        result = cellcal(*words, *answers)
        stated = re.search(r"# exits (\d)", line)
        assert result["exit_code"] == (int(stated[1]) if stated else 0), (line, errors(result))
