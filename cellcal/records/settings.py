"""The settings in a folder, read once and as far as they are needed."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from cellcal.config.settings import Config
from cellcal.config.taught import Taught
from cellcal.config.to_workcell import to_workcell
from cellcal.config.watched import WatchedConfig, describes_motion
from cellcal.errors import BadInput
from cellcal.model.watched import WatchedCell
from cellcal.model.workcell import TaughtPoses, Workcell
from cellcal.records import storage


class Settings:
    """A folder with a cell's settings: the cell itself, or a run's copy of them."""

    def __init__(self, folder: Path, tool: str | None = None) -> None:
        self.folder, self._tool = folder.resolve(), tool

    @property
    def cell_folder(self) -> Path:
        """Where the files lie that the settings name."""
        return self.folder

    @cached_property
    def _as_written(self) -> Config:
        if "workspace" not in self._document and self._is_whole_for_watching():
            raise BadInput(
                "watch-only",
                f"{self.folder / 'cell.toml'} describes a cell that cellcal only watches, with "
                "`record` and `listen`. To let it move the arm, describe the tool and the table "
                "too: `cellcal init` does so in a new folder.",
            )
        return storage.read_toml(self.folder / "cell.toml", Config)

    @cached_property
    def _document(self) -> dict[str, Any]:
        return storage.read_toml(self.folder / "cell.toml", dict[str, Any])

    @cached_property
    def for_watching(self) -> WatchedConfig:
        return storage.read_toml(self.folder / "cell.toml", WatchedConfig)

    def _is_whole_for_watching(self) -> bool:
        with suppress(BadInput):
            return bool(self.for_watching.every_camera) and "probe" not in self._document
        return False

    @cached_property
    def stated(self) -> Config | WatchedConfig:
        """The settings of any cell. `config` is there only if they let cellcal move the arm."""
        return self.config if describes_motion(self._document) else self.for_watching

    @property
    def is_as_read(self) -> bool:
        """Whether cell.toml still says what it said when it was first read."""
        return self._document == Settings(self.folder)._document

    def watched(self, camera: str) -> WatchedCell:
        return self.for_watching.to_model(camera, self.stated.tool_name)

    @property
    def other_tool(self) -> str | None:
        """The tool in use, unless it is the usual one."""
        return self._tool if self._tool and self._tool != self._as_written.tool_name else None

    @cached_property
    def config(self) -> Config:
        return self._as_written.using(self.other_tool) if self.other_tool else self._as_written

    @cached_property
    def workcell(self) -> Workcell:
        return to_workcell(self.config)

    @property
    def is_taught(self) -> bool:
        return (self.folder / "taught.toml").exists() and not self.config.to_teach

    @cached_property
    def taught(self) -> TaughtPoses:
        path = self.folder / "taught.toml"
        if subjects := self.config.to_teach:
            raise BadInput(
                "not-taught",
                f"cell.toml has only a suggestion for the {' and the '.join(subjects)}. Run "
                "`cellcal teach`, or type in your own numbers and remove the key to_teach.",
            )
        if not path.exists():
            raise BadInput("not-taught", f"{path} does not exist. Run `cellcal teach`.")
        taught = storage.read_toml(path, Taught, "Correct it there, or run `cellcal teach`.")
        return taught.poses(self.workcell, self.other_tool)
