"""The questions that turn one of the examples into the user's own cell.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Protocol

import numpy as np

from cellcal.config.editing import edited
from cellcal.config.outlines import Outline, gripper_box, outlines, wrist_camera_box
from cellcal.model.arm_model import MODELS, arm_model

USUAL_KIT = "wrist-camera"
KITS = {
    "glass-tile": "wrist camera, stylus probe, and one tile of glass",
    "gripper": "wrist camera, a gripper that holds a pin, and a paper board",
    "torch": "a bent torch on a tool setter, and no camera",
    "webcam": "wrist camera, a pin, and a paper board",
    "moved-tile": "the same as glass-tile, with a paper tile and a raised ball",
    "tool-setter": "fixed camera, and a pin on a tool setter",
    "wrist-camera": "wrist camera, stylus probe, and five certified tiles",
    "fixed-camera": "fixed camera, stylus probe, and five certified tiles",
}
DRIVERS = {
    "opencv": "a USB camera or a network stream",
    "realsense": "a RealSense, through its maker's SDK",
    "basler": "a Basler camera, through pylon",
}
REALSENSE_SIZE = [1280, 720]  # every model of the D400 series offers it
OTHER = "other"
# Motion is checked against these, so the user is told of each that no question covered.
SAFETY_KEYS = (
    "envelope_mm",
    "cylinders_mm",
    "direction",
    "shank_mm",
    "tip_mm",
    "body_diameter_mm",
    "extension_mm",
    "overtravel_mm",
    "reference_ball_mm",
    "pad_mm",
    "ball_mm",
)

Keys = dict[str, Any]


class Interviewer(Protocol):
    """Each method asks again until the answer is one that it may return."""

    def choice(self, question: str, options: Mapping[str, str], default: str) -> str:
        """One of the options' keys. Their values describe them."""

    def number(self, question: str, default: float, least: float, most: float) -> float: ...

    def text(self, question: str) -> str:
        """It may be empty."""


@dataclass(frozen=True)
class Answers:
    kit: str
    keys: Keys  # to set in the kit's file, or to remove where they are None
    unasked: list[str]  # sizes that are still the example's

    @property
    def text(self) -> str:
        """The cell.toml, without the example's reminders of keys that now have a value."""
        text = example_text(self.kit)
        for key, value in self.keys.items():
            if value is not None:
                name = re.escape(key.rpartition(".")[2])
                text = re.sub(rf"^# {name} = .*\n", "", text, flags=re.MULTILINE)
        return edited(text, self.keys)


def example_text(kit: str) -> str:
    return files("cellcal.examples").joinpath(f"{kit}.toml").read_text(encoding="utf-8")


def interview(ask: Interviewer) -> Answers:
    kit = ask.choice("Which kit is nearest to your cell?", KITS, USUAL_KIT)
    example = tomllib.loads(example_text(kit))
    models = dict.fromkeys(MODELS, "")
    model = ask.choice("Which arm is it?", models, example["robot"]["model"])
    keys: Keys = {
        "robot.model": model,
        "robot.host": ask.text("The controller's address, if you know it yet") or None,
        "tolerance_mm": ask.number(
            "The tolerance to prove, in mm", example["tolerance_mm"], 0.1, 20
        ),
    }
    keys |= _tool(ask, example)
    keys |= _camera(ask, example)
    keys |= _suggested_places(example, model)
    return Answers(kit, keys, _unasked(example, keys))


def _tool(ask: Interviewer, example: Keys) -> Keys:
    (name, tool), *others = example["tools"].items()
    keys: Keys = {f"tools.{other}": None for other, _ in others}
    if "boxes_mm" in tool:
        return keys | {f"tools.{name}.{key}": value for key, value in _gripper(ask, tool).items()}
    if "direction" not in tool:
        length = ask.number("From the flange to the tip, in mm", tool["tip_mm"][2], 20, 1000)
        keys[f"tools.{name}.tip_mm"] = [0, 0, length]
    return keys


def _gripper(ask: Interviewer, tool: Keys) -> Keys:
    sides = "Across the open fingers", "Across the body the other way"
    across, other_way, length = _outline(ask, "gripper", outlines("grippers"), sides).size_mm
    length = ask.number("From the flange to the fingertips, by ruler, in mm", length, 20, 800)
    axes = dict.fromkeys("xy", "")
    opens_along = ask.choice("Along which axis of the flange do the fingers open?", axes, "x")
    tip = ask.number(
        "From the flange to the held pin's point, in mm", length + 60, length + 30, 1000
    )
    diameter = ask.number("The pin's diameter, in mm", tool["shank_mm"]["diameter"], 1, 15)
    tcp = ask.number("From the flange to the TCP of production, in mm", length - 10, 0, 1000)
    return {
        "tip_mm": [0, 0, tip],
        "shank_mm": {"diameter": diameter, "length": round(tip - length, 1)},
        "boxes_mm": [gripper_box([across, other_way, length], opens_along)],
        "tcp_offset_mm": [0, 0, round(tcp - tip, 1)],
    }


def _camera(ask: Interviewer, example: Keys) -> Keys:
    if "camera" not in example:
        return {}
    keys: Keys = {}
    driver = None
    if example["camera"]["mount"] == "eye-in-hand":
        sides = "Its width", "Its height", "Its depth"
        outline = _outline(ask, "camera", outlines("cameras"), sides)
        driver = outline.driver
        front = [
            ask.number(
                f"The middle of its front, along the flange's {axis}, in mm", usual, -500, 500
            )
            for axis, usual in (("X", 0), ("Y", -70), ("Z", 60))
        ]
        keys["camera.envelope_mm"] = wrist_camera_box(outline.size_mm, front)
    keys |= _connection(ask, driver or ask.choice("How is the camera read?", DRIVERS, "opencv"))
    question = "From the camera to the work in production, in mm"
    keys["test.view_mm"] = ask.number(question, example["test"]["view_mm"], 50, 3000)
    return keys


def _connection(ask: Interviewer, driver: str) -> Keys:
    if driver == "opencv":
        device = ask.text("The camera's number, path or URL, if you know it yet")
        return {"camera.device": device or None}
    serial = ask.text("The camera's serial number, if there are several of its make")
    keys: Keys = {"camera.driver": driver, "camera.device": serial or None}
    if driver == "realsense":
        keys["camera.size_px"] = REALSENSE_SIZE
    return keys


def _outline(
    ask: Interviewer, thing: str, known: Mapping[str, Outline], sides: tuple[str, ...]
) -> Outline:
    """A known one. For any other, `sides` are asked for, and the rest is the first one's."""
    options = {
        name: f"{' x '.join(f'{side:.0f}' for side in outline.size_mm)} mm: confirm that by ruler"
        for name, outline in known.items()
    }
    name = ask.choice(f"Which {thing} is it?", options | {OTHER: "give its sizes"}, OTHER)
    if name != OTHER:
        return known[name]
    usual = next(iter(known.values())).size_mm
    typed = [ask.number(f"{side}, in mm", round(usual[n]), 5, 600) for n, side in enumerate(sides)]
    return Outline(typed + usual[len(typed) :], source="typed")


def _suggested_places(example: Keys, model: str) -> Keys:
    """The example's table and stations, sized to this arm. They serve a dry run until taught."""
    keys: Keys = {"workspace.keep_out": None, "to_teach": ["table"]}
    if "test" in example:
        scale = arm_model(model).reach / arm_model(example["robot"]["model"]).reach
        for name, (x, y, z) in example["test"]["places_mm"].items():
            place = np.rint([scale * x, scale * y, z])
            keys[f"test.places_mm.{name}"] = place.astype(int).tolist()
        keys["to_teach"].append("stations")
    return keys


def _unasked(table: Keys, answered: Keys, prefix: str = "") -> list[str]:
    found = []
    for key, value in table.items():
        if prefix + key in answered:
            continue
        if key in SAFETY_KEYS:
            found.append(prefix + key)
        elif isinstance(value, dict):
            found += _unasked(value, answered, f"{prefix}{key}.")
    return found
