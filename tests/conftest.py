import os

# Before numpy loads: the matrices are small, and the tests already run in parallel.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import shutil

import pytest

from cellcal.records.cell import Cell
from cellcal.sim.folder import create_demo_cell
from tests.support import cellcal


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One whole demo, for reading only: its folder and its result."""
    folder = tmp_path_factory.mktemp("demo") / "a cell"
    return folder, cellcal("demo", folder, "--seed", 3)


@pytest.fixture
def calibrated(demo, tmp_path):
    """A copy of the demo's cell, in another place."""
    return Cell(shutil.copytree(demo[0], tmp_path / "moved cell"))


@pytest.fixture
def taught(tmp_path):
    """A simulated cell that is taught, and nothing more."""
    return create_demo_cell(tmp_path / "cell", seed=5)
