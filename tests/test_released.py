"""What users stored with a release opens in every later one. Never edit released/.

released/1 is a small demo cell that commit 48ceedf wrote, in format 1. The scout's images, the
pictures and the report are left out, and so is the run's absolute path.
"""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks import quick
from cellcal.formats.intrinsics import read_intrinsics
from cellcal.records.cell import Cell
from tests.support import cellcal, codes, errors

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def cell(tmp_path):
    return Cell(shutil.copytree(RELEASED / "1", tmp_path / "cell"))


def keys_of(value, prefix=""):
    if isinstance(value, dict):
        return {
            k
            for key, inner in value.items()
            for k in (prefix + key, *keys_of(inner, f"{prefix}{key}."))
        }
    return (
        set().union(*(keys_of(inner, prefix) for inner in value))
        if isinstance(value, list)
        else set()
    )


def test_its_run_solves_to_the_same_answer_with_every_key_that_it_had(cell):
    run = cell.active_run()
    then, now = (
        json.loads((run.folder / "result.json").read_text()),
        cellcal("solve", "run", run.folder),
    )
    assert (now["verdict"], now["exit_code"]) == ("pass", 0), now["findings"]
    assert keys_of(then) - keys_of(now) <= {
        "findings.code",
        "findings.severity",
        "findings.message",
    }
    assert now["tcp"]["xyz_mm"] == pytest.approx(then["tcp"]["xyz_mm"], abs=0.1)
    assert np.array(now["flange_T_camera"]["matrix_m"]) == pytest.approx(
        np.array(then["flange_T_camera"]["matrix_m"]), abs=1e-3
    )
    assert keys_of(json.loads(run.read_result().to_json())) >= keys_of(then)


def test_its_approval_holds_and_its_calibration_is_listed_reported_and_exported(cell):
    approval = cell.approval()
    assert approval.voided_by(cell, approval.arm) == []
    for command in (["doctor"], ["history"], ["report"], ["export", "--allow-simulated"]):
        result = cellcal(*command, "--cell", cell.folder)
        assert result["exit_code"] == 0, errors(result)


def test_it_can_be_watched_for_drift_once_that_is_approved(cell):
    where = "--cell", cell.with_settings({"check.cell_clear_input": 0}).folder
    assert codes(cellcal("check", *where))[0] == "not-approved"
    assert cellcal("check", *where, "--approve", "--yes")["exit_code"] == 0
    assert quick.run_check(Cell(cell.folder)).verdict == "pass"
    cellcal("sim", "disturb", "camera-slip", *where)
    assert quick.run_check(Cell(cell.folder)).drift.causes == ["camera"]


@pytest.mark.parametrize("suffix", ["yaml", "xml", "json"])
def test_intrinsics_in_base64_are_read(tmp_path, suffix):
    path, matrix = (
        tmp_path / f"lens.{suffix}",
        np.array([[600.0, 0, 320], [0, 610, 240], [0, 0, 1]]),
    )
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE_BASE64)
    storage.write("camera_matrix", matrix)
    storage.write("distortion_coefficients", np.array([[-0.1, 0.02, 0, 0, 0]]))
    storage.release()
    lens = read_intrinsics(path, (640, 480))
    assert (lens.matrix.tolist(), lens.distortion[0]) == (matrix.tolist(), -0.1)
