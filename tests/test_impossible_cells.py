"""A cell that cannot be worked is refused at the desk, with its part, obstacle and remedy."""

import pytest

from cellcal.config.editing import edited
from cellcal.config.questions import example_text
from tests.support import cellcal, errors


def stations(**first):
    places = [360, 0, 0], [660, 0, 0], [480, 260, 0], [480, -260, 0], [640, 230, 0]
    listed = [
        {"name": name, "place_mm": place} for name, place in zip("ABCDE", places, strict=True)
    ]
    return {"test.places_mm": None, "test.stations": [listed[0] | first, *listed[1:]]}


def keep_out(low, high):
    return {"workspace.keep_out": [{"min_mm": low, "max_mm": high}]}


@pytest.mark.parametrize(
    ("example", "settings", "words"),
    [
        ("gripper", stations(place_mm=[360, 0, -80]), ["A station", "inside the table", "Move"]),
        ("gripper", stations(normal=[0, 0, -1]), ["A station", "faces down", "Give a normal"]),
        ("gripper", stations(place_mm=[1500, 0, 0]), ["A station", "out of reach", "Move"]),
        (
            "gripper",
            stations() | keep_out([300, -50, -50], [400, 50, 50]),
            ["A station", "inside keep-out box 1", "Move"],
        ),
        (
            "torch",
            keep_out([-2000, -2000, 300], [2000, 2000, 400]),
            ["no room to hold the tool", "keep-out box 1", "Move"],
        ),
        (
            "torch",
            keep_out([-99, -99, 0], [99, 99, 999]),
            ["shoulder", "keep-out box 1", "Correct"],
        ),
        ("torch", {"tools.torch.direction": [0, -1, 1]}, ["shank", "its body", "Check tip_mm"]),
        (
            "wrist-camera",
            {"test.tile.first_id": 200},
            ["for its tiles", "DICT_5X5_250 has too few", "Name a larger dictionary"],
        ),
        ("torch", {"robot.up": [0, 0, -1]}, ["table's normal", "robot.up", "Give"]),
        (
            "fixed-camera",
            {"board.envelope_mm": {"min": [-20, -60, 0], "max": [20, -30, 20]}},
            ["the board", "does not fit in board.envelope_mm", "Give a box"],
        ),
    ],
)
def test_it_is_refused_before_any_motion(tmp_path, example, settings, words):
    (tmp_path / "cell.toml").write_text(edited(example_text(example), settings))
    result = cellcal("calibrate", "--dry-run", "--cell", tmp_path)

    assert result["exit_code"] == 2
    assert [each for each in words if each not in errors(result)] == [], errors(result)
    assert not (tmp_path / "runs").exists()
