"""A run's folder. It holds all that is needed to solve the run again."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field

from cellcal.arrays import Array, Image
from cellcal.errors import BadInput
from cellcal.estimate.choices import Choices
from cellcal.evaluate.recording import Recording, views_by
from cellcal.formats.images import detect_in_files
from cellcal.model.chain import Chain
from cellcal.model.identity import ArmIdentity
from cellcal.model.sample import Sample, Stage
from cellcal.motion.plan import Plan
from cellcal.records import storage
from cellcal.records.journal import append_sample, drop_torn_line, read_samples
from cellcal.records.plan_file import StoredPlan
from cellcal.records.settings import Settings
from cellcal.result import CameraIdentity, Result
from cellcal.vision.boards import Board

Kind = Literal["calibrate", "verify", "plan", "dry-run", "check", "spin"]
UNDER_TEST = "calibration.json"  # a run's copy of the result that it tests or checks
EARLIER = "earlier.json"  # of the result whose TCP it measures again, after a bump
SETTINGS_FILES = ("cell.toml", "taught.toml")


@dataclass(frozen=True)
class RunInfo:
    kind: Kind
    started: datetime
    cellcal: str
    simulated: bool
    identity: Annotated[ArmIdentity | None, Field(alias="arm")]  # None if it only sent poses
    tool: str | None = None  # if it is not the usual one
    corrected: bool = False  # whether its touch test goes through the corrected arm
    cameras: dict[str, CameraIdentity] = field(default_factory=dict)  # of those that have one
    watched_by: str | None = None  # the camera's name, if cellcal did not move the arm
    format: Literal[1] = 1

    @property
    def is_watched(self) -> bool:
        return self.watched_by is not None

    def require_driven(self) -> None:
        """Raise if cellcal did not move the arm in this run, and so has no paths to repeat."""
        if self.is_watched:
            raise BadInput(
                "watched-run",
                "This builds on a run that `record` or `listen` made, which has no planned paths. "
                "Go on with the command that made it, or start afresh with `cellcal calibrate`.",
            )

    @property
    def arm(self) -> ArmIdentity:
        if self.identity is None:
            self.require_driven()
            raise BadInput("bad-key", f"run.json names no arm. {storage.RESTORE}")
        return self.identity


class Run(Settings, Recording):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if not (folder / "run.json").is_file():
            raise BadInput(
                "not-a-run",
                f"{folder} has no run.json. Give one of the folders under a cell's runs/.",
            )
        self.info = storage.read_json(self.folder / "run.json", RunInfo)
        self._tool = self.info.tool
        self._plan: Plan | None = None
        self._detected: dict[tuple[str, Board], Array] = {}

    @classmethod
    def start(
        cls,
        cell: Settings,
        kind: Kind,
        arm: ArmIdentity | None,
        started: datetime | None = None,
        *,
        corrected: bool = False,
        within: Path | None = None,
        cameras: Mapping[str, CameraIdentity] | None = None,
        watched_by: str | None = None,
    ) -> Self:
        """A new run with a copy of the cell's settings, in its runs/ or in that of `within`."""
        runs = (within or cell.folder) / "runs"
        started = started or datetime.now(UTC)
        name = f"{started:%Y%m%dT%H%M%SZ}-{kind}"
        # So marked, it is never taken for proof of the calibration in force.
        if cell.other_tool and kind != "check":
            name += "-tool"
        if corrected:
            name += "-corrected"
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        folder = next(path for name in names if not (path := runs / name).exists())
        # Built aside, so that no crash leaves a run that cannot be opened.
        draft = folder.with_name(f".{folder.name}")
        (draft / "images").mkdir(parents=True, exist_ok=True)
        for file in SETTINGS_FILES if watched_by is None else ["cell.toml"]:
            storage.write_whole(draft / file, (cell.folder / file).read_bytes())
        storage.write_whole(draft / "journal.jsonl", b"")
        simulated = cell.stated.simulated or kind == "dry-run"
        info = RunInfo(
            kind,
            started,
            version("cellcal"),
            simulated,
            arm,
            cell.other_tool,
            corrected,
            dict(cameras or {}),
            watched_by,
        )
        storage.write_whole(draft / "run.json", storage.to_json(info, indent=1))
        return cls(storage.rename(draft, folder))

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.info.arm.links_m, up=self.stated.robot.up)

    @property
    def knows_the_arm(self) -> bool:
        return self.info.identity is not None

    @property
    def choices(self) -> Choices:
        return self.stated.solve.choices

    @property
    def camera_identities(self) -> Mapping[str, CameraIdentity]:
        return self.info.cameras

    @property
    def cell_folder(self) -> Path:
        return self.folder.parents[1]

    @property
    def is_corrected(self) -> bool:
        return self.info.corrected

    @property
    def is_check(self) -> bool:
        return self.info.kind == "check"

    def reopen(self) -> None:
        """Make an interrupted run ready for more samples."""
        drop_torn_line(self.folder / "journal.jsonl")

    def discard(self) -> None:
        shutil.rmtree(self.folder)

    @cached_property
    def samples(self) -> list[Sample]:
        return read_samples(self.folder / "journal.jsonl")

    def record(self, sample: Sample) -> None:
        samples = self.samples
        append_sample(self.folder / "journal.jsonl", sample)
        samples.append(sample)

    def pixels(self, views: Sequence[Sample], pattern: Board) -> Array:
        """The pattern's corners [n, k, 2] in these views, with NaN for each that is not seen."""
        new = [v.image for v in views if v.image and (v.image, pattern) not in self._detected]
        if new:
            _, found = detect_in_files([self.folder / name for name in new], pattern)
            self._detected |= {(name, pattern): row for name, row in zip(new, found, strict=True)}
        pixels = np.full((len(views), len(pattern.points), 2), np.nan)
        for row, view in zip(pixels, views, strict=True):
            if view.image:
                row[:] = self._detected[view.image, pattern]
            for index, *pixel in view.corners_px or []:
                row[index : index + 1] = pixel
        return pixels

    def adopt(
        self,
        source: "Run",
        samples: Sequence[Sample],
        pattern: Board | None = None,
        stage: Stage | None = None,
    ) -> None:
        """Take over another run's samples, so that this one can be solved from its folder alone.

        A view brings the corners of its camera's board, unless another `pattern` is given.
        """
        time = self.samples[-1].time_s if self.samples else 0.0
        corners = {}
        for name, camera in self.stated.every_camera.items():
            views = views_by(samples, name)
            for view, pixels in zip(
                views, source.pixels(views, pattern or camera.board.spec), strict=True
            ):
                corners[id(view)] = [
                    (i, u, v) for i, (u, v) in enumerate(pixels.tolist()) if math.isfinite(u)
                ]
        for sample in samples:
            own = replace(sample, stage=stage or sample.stage, time_s=time, image=None)
            origin = sample.source or source.folder.name
            self.record(replace(own, source=origin, corners_px=corners.get(id(sample))))

    def store_image(self, image: Image, found: Mapping[Board, Array] | None = None) -> str:
        """Write the image of the next sample, before its journal line. Returns its name.

        Corners that were `found` in it already are not looked for again.
        """
        name = f"images/{len(self.samples):04d}.png"
        self._detected |= {(name, pattern): pixels for pattern, pixels in (found or {}).items()}
        storage.write_whole(self.folder / name, cv2.imencode(".png", image)[1].tobytes())
        return name

    @property
    def has_plan(self) -> bool:
        return (self.folder / "plan.json").exists()

    def read_plan(self) -> Plan:
        if self._plan is None:
            self.info.require_driven()
            if not self.has_plan:
                raise BadInput(
                    "no-plan", f"{self.folder} ended before it had a plan. Run `cellcal calibrate`."
                )
            plan = storage.read_json(self.folder / "plan.json", StoredPlan).to_model()
            if plan.cameras.keys() != {camera.name for camera in self.workcell.cameras}:
                raise BadInput(
                    "bad-key",
                    f"{self.folder}: plan.json is for other cameras than cell.toml. "
                    f"{storage.RESTORE}",
                )
            self._plan = plan
        return self._plan

    def store_plan(self, plan: Plan) -> None:
        storage.write_whole(self.folder / "plan.json", storage.to_json(StoredPlan.of(plan)))
        self._plan = None

    def under_test(self) -> Result | None:
        return None if self.info.kind in ("calibrate", "dry-run") else self.read_result(UNDER_TEST)

    def earlier(self) -> Result | None:
        return self.read_result(EARLIER) if self.is_offer else None

    @property
    def is_offer(self) -> bool:
        """Whether a check made this calibration, which only the user then puts in force."""
        return (self.folder / EARLIER).exists()

    def store_picture(self, png: bytes) -> Path:
        storage.write_whole(self.folder / "plan.png", png)
        return self.folder / "plan.png"

    def view_path(self, name: str) -> Path:
        """Of the 3D view of a motion, such as the `scout` or the `plan`."""
        return self.folder / f"{name}.html"

    def read_result(self, name: str = "result.json") -> Result:
        return storage.read_json(self.folder / name, Result)

    def store_result(self, result: Result, name: str = "result.json") -> None:
        storage.write_whole(self.folder / name, result.to_json().encode() + b"\n")

    def store_report(self, page: str) -> None:
        storage.write_whole(self.folder / "report.html", page.encode())

    def facts(self) -> dict[str, str]:
        named = "One whose own program sent its poses"
        if arm := self.info.identity:
            named = f"{arm.model}, serial {arm.serial}, payload {arm.payload_kg:g} kg"
        return {
            "Run": self.folder.name,
            "Started": f"{self.info.started:%Y-%m-%d %H:%M} UTC",
            "Arm": named,
            "Made by": f"cellcal {self.info.cellcal}",
        }
