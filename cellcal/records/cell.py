"""A cell's folder. It names nothing outside itself, so it can be moved or kept in git."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import tomlkit

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.records import storage
from cellcal.records.run import Run, Settings


@dataclass(frozen=True)
class Pointer:
    run: str
    format: Literal[1] = 1


class Cell(Settings):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if not (folder / "cell.toml").exists():
            raise BadInput(
                "not-a-cell",
                f"{folder / 'cell.toml'} does not exist. Give a cell's folder with --cell, or make "
                "a simulated cell with `cellcal demo`.",
            )

    def active_run(self) -> Run:
        """The run whose calibration is in force."""
        path = self.folder / "active.json"
        if not path.exists():
            raise BadInput(
                "no-calibration",
                f"{self.folder} has no calibration that passed. Run `cellcal calibrate`.",
            )
        run = Run(self.folder / "runs" / storage.read_json(path, Pointer).run)
        if run.config.simulated != self.config.simulated:
            raise BadInput(
                "no-calibration",
                "The active calibration and cell.toml differ in `simulated`. Run `cellcal "
                "calibrate`.",
            )
        return run

    def store_taught(self, poses: Mapping[str, Array]) -> None:
        degrees = {
            f"{name}_deg": np.degrees(joints).round(4).tolist() for name, joints in poses.items()
        }
        text = tomlkit.dumps({"format": storage.FORMAT, **degrees})
        storage.write_whole(self.folder / "taught.toml", text.encode())

    def activate(self, run: Run) -> None:
        storage.write_whole(self.folder / "active.json", storage.to_json(Pointer(run.folder.name)))
