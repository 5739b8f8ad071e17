"""A cell's folder. It names nothing outside itself, so it can be moved or kept in git."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from tomlkit.exceptions import TOMLKitError

from cellcal.arrays import Array
from cellcal.config.editing import edited
from cellcal.config.questions import example_text
from cellcal.config.settings import Config
from cellcal.config.watched import NEW_CELL, WatchedConfig
from cellcal.errors import BadInput
from cellcal.formats.files import read_text
from cellcal.records import storage
from cellcal.records.approval import Approval
from cellcal.records.run import Run
from cellcal.records.settings import Settings

# The plan for the next calibration, and the one that drift checks replay.
Approved = Literal["approved", "approved-check"]
BoardPlace = Literal["home", "away", "unknown"]
RunName = Annotated[str, Field(pattern=r"^\w[\w -]*$")]


@dataclass(frozen=True)
class Pointer:
    """Names a run. "The latest" never comes from sorting times, since clocks step."""

    run: RunName
    format: Literal[1] = 1


@dataclass(frozen=True)
class Outfit:
    """What a person last confirmed: the tool on the flange, and where the board is."""

    tool: str | None = None  # None is the usual one, and "" is unknown
    board: BoardPlace = "home"
    board_station: str | None = None  # where it is away: "" is out of the cell, and None unknown
    board_laid_in: RunName | None = None  # the run that last moved what the camera watches
    format: Literal[1] = 1


@dataclass(frozen=True)
class Tries:
    """The runs that began a touch test since the last pass."""

    runs: list[RunName]
    format: Literal[1] = 1


def _write_settings(folder: Path, text: str, kind: type = Config) -> None:
    """Settings that could not be read again are refused, and the file stays as it was."""
    path = folder / "cell.toml"
    storage.parse(text, kind, f"{path} was not changed", tomllib.loads, remedy="")
    storage.write_whole(path, text.encode())


class Cell(Settings):
    def __init__(self, folder: Path, tool: str | None = None) -> None:
        """The cell with this tool, or with the usual one. Each has its own plan and calibration."""
        super().__init__(folder, tool)
        if not (folder / "cell.toml").exists():
            raise BadInput(
                "not-a-cell",
                f"{self.folder} has no cell.toml. Give a cell's folder with --cell, or make "
                "one with `cellcal init`.",
            )

    @staticmethod
    def require_none_in(folder: Path) -> None:
        if (folder / "cell.toml").exists():
            raise BadInput(
                "cell-exists",
                f"{folder.resolve()} is a cell already. Edit its cell.toml, or give a new folder.",
            )

    @classmethod
    def create(cls, folder: Path, values: Mapping[str, Any], example: str = "wrist-camera") -> Self:
        """A new cell from an example, with these keys set."""
        return cls.from_text(folder, edited(example_text(example), values))

    @classmethod
    def create_watched(cls, folder: Path, values: Mapping[str, Any]) -> Self:
        """A new cell that cellcal only watches, with these keys."""
        return cls.from_text(folder, edited(NEW_CELL, values), WatchedConfig)

    @classmethod
    def from_text(cls, folder: Path, text: str, kind: type = Config) -> Self:
        """A new cell with this cell.toml."""
        cls.require_none_in(folder)
        folder.mkdir(parents=True, exist_ok=True)
        _write_settings(folder, text, kind)
        return cls(folder)

    def with_settings(self, values: Mapping[str, Any]) -> "Cell":
        _write_settings(self.folder, edited(read_text(self.folder / "cell.toml"), values))
        return Cell(self.folder, self._tool)

    def with_text(self, text: str) -> "Cell":
        """With this as the whole of cell.toml."""
        _write_settings(self.folder, text)
        return Cell(self.folder, self._tool)

    def store_taught(self, poses: Mapping[str, Array]) -> None:
        """By names such as `park` or `view wrist`. Those not given stay as they were taught."""
        path = self.folder / "taught.toml"
        text = read_text(path) if path.exists() else f"format = {storage.FORMAT}\n"
        try:
            for label, joints in poses.items():
                name, _, camera = label.partition(" ")
                keys: dict[str, Any] = {f"{name}_deg": np.degrees(joints).round(4).tolist()}
                within = ("cameras", camera) if camera else ()
                if name == "reference":
                    keys["reference_sizes_mm"] = list(self.workcell.reference_sizes_mm)
                    within = ("tools", self.other_tool) if self.other_tool else ()
                text = edited(text, keys, within)
            storage.write_whole(path, text.encode())
        except TOMLKitError as error:
            raise BadInput(
                "bad-syntax", f"{path} is malformed: {error}. Correct it, or delete it."
            ) from None

    def _path(self, name: str) -> Path:
        """The tool's own file of this name. Another tool's has its name added, in hexadecimal."""
        if self.other_tool and name != "unfinished.json":
            name = name.replace(".", f"-{self.other_tool.encode().hex()}.")
        return self.folder / name

    def _pointed(self, name: str) -> str | None:
        path = self._path(name)
        return storage.read_json(path, Pointer).run if path.exists() else None

    def _point(self, name: str, run: Run) -> None:
        storage.write_whole(self._path(name), storage.to_json(Pointer(run.folder.name)))

    def active_run(self) -> Run | None:
        """The run whose calibration is in force. A simulated one never is, in a real cell."""
        name = self._pointed("active.json")
        run = Run(self.folder / "runs" / name) if name else None
        return run if run and run.info.simulated == self.stated.simulated else None

    def require_active_run(self) -> Run:
        if (run := self.active_run()) is None:
            of = f" of the tool {self.other_tool}" if self.other_tool else ""
            raise BadInput(
                "no-calibration",
                f"{self.folder} has no calibration{of} that passed. Run `cellcal calibrate`.",
            )
        return run

    def activate(self, run: Run) -> None:
        self._point("active.json", run)

    def latest_run(self) -> Run | None:
        """The last calibration that was solved, whatever its touch test said."""
        name = self._pointed("latest.json")
        run = Run(self.folder / "runs" / name) if name else None
        return run if run and run.info.simulated == self.stated.simulated else self.active_run()

    def mark_latest(self, run: Run) -> None:
        self._point("latest.json", run)

    def outfit(self) -> Outfit:
        path = self.folder / "outfit.json"
        return storage.read_json(path, Outfit) if path.exists() else Outfit()

    def store_outfit(self, outfit: Outfit) -> None:
        storage.write_whole(self.folder / "outfit.json", storage.to_json(outfit))

    def tries(self) -> list[str]:
        path = self._path("tries.json")
        return storage.read_json(path, Tries).runs if path.exists() else []

    def store_tries(self, runs: list[str]) -> None:
        storage.write_whole(self._path("tries.json"), storage.to_json(Tries(runs)))

    def unfinished_run(self) -> Run | None:
        name = self._pointed("unfinished.json")
        return Run(self.folder / "runs" / name) if name else None

    def is_unfinished(self, run: Run) -> bool:
        return self._pointed("unfinished.json") == run.folder.name

    def mark_unfinished(self, run: Run) -> None:
        self._point("unfinished.json", run)

    def mark_finished(self) -> None:
        (self.folder / "unfinished.json").unlink(missing_ok=True)

    def approval(self, of: Approved = "approved") -> Approval | None:
        """The last approval, which changes may have voided by now.

        None if it was withdrawn or replaced, or if it cannot be read.
        """
        try:
            name = self._pointed(f"{of}.json")
            if name is None or _withdrawal(self._plan_path(name, of)).exists():
                return None
            approval = storage.read_json(self._plan_path(name, of), Approval)
            _ = approval.plan
        except BadInput as error:
            if error.code == "newer-format":
                raise
            return None
        return approval

    def store_approval(self, run: Run, approval: Approval, of: Approved = "approved") -> None:
        """Keep an approval, in place of the tool's last one."""
        path = self._plan_path(run.folder.name, of)
        path.parent.mkdir(exist_ok=True)
        storage.write_whole(path, storage.to_json(approval))
        _withdrawal(path).unlink(missing_ok=True)  # a run that resumes may approve again
        self._point(f"{of}.json", run)
        self._mark_withdrawn(of)

    def withdraw_approval(self, of: Approved) -> None:
        self._path(f"{of}.json").unlink(missing_ok=True)
        self._mark_withdrawn(of)

    def withdraw_every_check(self) -> None:
        """Withdraw the approval of checks, for all tools."""
        for path in self._pointers("approved-check"):
            path.unlink()
        self._mark_withdrawn("approved-check")

    def _mark_withdrawn(self, of: Approved) -> None:
        """Mark each approval that no tool points to, so that no restored pointer revives it."""
        current = set()
        for pointer in self._pointers(of):
            with suppress(BadInput):
                current.add(self._plan_path(storage.read_json(pointer, Pointer).run, of))
        for path in self.folder.glob("plans/*.json"):
            kind = "approved-check" if path.stem.endswith("-check") else "approved"
            if kind == of and path not in current and not _withdrawal(path).exists():
                with suppress(BadInput):  # a full disk must not hide why it was withdrawn
                    storage.write_whole(_withdrawal(path), b'{"format":1}\n')

    def _pointers(self, of: Approved) -> list[Path]:
        """The files that name each tool's approval."""
        paths = self.folder.glob(f"{of}*.json")
        return [path for path in paths if re.fullmatch(rf"{of}(-[0-9a-f]+)?", path.stem)]

    def _plan_path(self, run: str, of: Approved) -> Path:
        return self.folder / "plans" / f"{run}{of.removeprefix('approved')}.json"


def _withdrawal(plan: Path) -> Path:
    """The file whose presence says that this approval no longer holds."""
    return plan.with_suffix(".withdrawn")
