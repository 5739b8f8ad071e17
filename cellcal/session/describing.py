"""Describe a cell through a form: each change is checked, and drawn before it is used."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from cellcal.config.camera_wiring import DEVICE_WORDS
from cellcal.config.editing import edited
from cellcal.config.form import Field, FormInterviewer, fields_of, mistakes_by_key
from cellcal.config.questions import interview
from cellcal.config.settings import Config
from cellcal.config.to_workcell import to_workcell
from cellcal.errors import BadInput
from cellcal.formats.files import read_text
from cellcal.motion.plausibility import require_consistent, shape_warnings
from cellcal.records import storage
from cellcal.records.cell import Cell
from cellcal.report.view import View
from cellcal.session.viewing import view_of_cell, view_of_description


@dataclass(frozen=True)
class Form:
    fields: list[Field]
    mistakes: dict[str, str] = field(default_factory=dict)  # by field
    doubts: list[str] = field(default_factory=list)  # of the cell as a whole
    view: View | None = None
    text: str = ""


def questions(answers: Mapping[str, object]) -> Form:
    """The questions that these answers lead to, and the cell that they describe so far."""
    ask = FormInterviewer(answers)
    found = interview(ask)
    try:
        config = storage.parse(found.text, Config, "These answers", tomllib.loads, remedy="")
    except BadInput as error:
        return Form(ask.fields, ask.mistakes, [error.message])
    return Form(ask.fields, ask.mistakes, view=view_of_description(to_workcell(config)))


def settings(folder: Path) -> Form:
    """A cell's settings. If they cannot be read, there is still their text to correct."""
    cell = Cell(folder)
    text = read_text(cell.folder / "cell.toml", storage.MAX_TOML_BYTES)
    try:
        doubts = [finding.message for finding in shape_warnings(cell.workcell)]
    except BadInput as error:
        return Form([], doubts=[error.message], text=text)
    try:
        require_consistent(cell.workcell)
    except BadInput as error:
        doubts.append(error.message)
    fields = fields_of(text)
    typed = {each.key for each in fields}
    fields += [each for each in _addresses(cell) if each.key not in typed]
    return Form(fields, doubts=doubts, view=view_of_cell(cell), text=text)


def _addresses(cell: Cell) -> list[Field]:
    """Those that a new cell.toml leaves for later."""
    if cell.config.simulated:
        return []
    devices = [
        Field(camera.key("camera.device"), "", words)
        for camera in cell.workcell.cameras
        if (words := DEVICE_WORDS.get(cell.config.every_camera[camera.name].driver))
    ]
    return [Field("robot.host", "", "the controller's address"), *devices]


def edit(folder: Path, values: Mapping[str, Any]) -> Form:
    """Set these dotted keys and keep the comments. If any is a mistake, nothing is written."""
    cell = Cell(folder)
    try:
        text = edited(read_text(cell.folder / "cell.toml"), values)
    except (TOMLKitError, LookupError, ValueError, TypeError, AttributeError):
        raise BadInput(
            "bad-key", "cell.toml has no place for that change. Reload the page, and try again."
        ) from None
    if values and (mistakes := mistakes_by_key(text, list(values))):
        return Form([], {key: f"{words} It is not stored yet." for key, words in mistakes.items()})
    cell.with_text(text)
    return settings(folder)


def rewrite(folder: Path, text: str, replaces: str) -> Form:
    """Replace the whole of cell.toml, unless it is no longer the text that was edited."""
    cell = Cell(folder)
    if read_text(cell.folder / "cell.toml") != replaces:
        message = (
            "cell.toml has changed since it was shown, so it was not replaced. Copy your text, "
            "discard the changes, and edit it again."
        )
        return Form([], {"text": message})
    try:
        cell.with_text(text)
    except BadInput as error:
        return Form([], {"text": error.message})
    return settings(folder)
