"""The cells that releases stored. They are calibrated, and ready at once."""

import shutil
from pathlib import Path

from cellcal.records.cell import Cell

RELEASED = Path(__file__).with_name("released")


def released_cell(folder, name="1b"):
    return Cell(shutil.copytree(RELEASED / name, folder / "cell"))
