"""The manual names every finding, links only to what exists, and its commands parse."""

import ast
import re
import shlex
from pathlib import Path

import pytest
import typer.main

from cellcal.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [
    path
    for folder in ("cellcal", "drivers", "procedures", "sim")
    for path in (ROOT / folder).rglob("*.py")
]
MAKERS = {
    *("BadInput", "Refusal", "DeviceFault", "CellBusy", "Interrupted", "CellcalError"),
    *("info", "warning", "problem", "at_most"),
}


def stated_codes():
    """Those that the source writes out where it makes a finding."""
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            named = isinstance(node, ast.Call) and ast.unparse(node.func)
            if named in MAKERS and node.args and isinstance(node.args[0], ast.Constant):
                yield node.args[0].value


def test_every_finding_is_listed():
    listed = set(re.findall(r"`([a-z0-9-]+)`", (ROOT / "docs/findings.md").read_text("utf-8")))
    assert set(stated_codes()) - listed == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_name_only_options_that_exist(page):
    for line in re.findall(r"(?:^|`)cellcal ([a-z][^`#\n]*)", page.read_text("utf-8"), re.M):
        command, words = typer.main.get_command(app), shlex.split(line.replace("'s", ""))
        if words[0] not in command.commands:
            continue  # a sentence about cellcal
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {"--help", *(option for parameter in command.params for option in parameter.opts)}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= known, line
