"""A run's folder. It holds all that is needed to solve the run again."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Literal, Self

import cv2

from cellcal.arrays import Image
from cellcal.config.settings import Config, Taught
from cellcal.errors import BadInput
from cellcal.kinematics.chain import Chain
from cellcal.kinematics.identity import ArmIdentity
from cellcal.plan.planner import Plan
from cellcal.records import storage
from cellcal.records.journal import Sample, append_sample, drop_torn_line, read_samples
from cellcal.result import Result

Kind = Literal["calibrate", "verify", "plan", "dry-run"]
SETTINGS_FILES = ("cell.toml", "taught.toml")


@dataclass(frozen=True)
class RunInfo:
    kind: Kind
    started: datetime
    cellcal: str
    simulated: bool
    arm: ArmIdentity
    format: Literal[1] = 1


class Settings:
    """A folder with a cell's settings: the cell itself, or a run's copy of them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @cached_property
    def config(self) -> Config:
        return storage.read_toml(self.folder / "cell.toml", Config)

    @cached_property
    def taught(self) -> Taught:
        path = self.folder / "taught.toml"
        if not path.exists():
            raise BadInput("not-taught", f"{path} does not exist. Run `cellcal teach`.")
        return storage.read_toml(path, Taught, "Correct it there, or run `cellcal teach`.")


class Run(Settings):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        if not (folder / "run.json").is_file():
            raise BadInput(
                "not-a-run",
                f"{folder} has no run.json. Give one of the folders under a cell's runs/.",
            )
        self.info = storage.read_json(self.folder / "run.json", RunInfo)
        self.chain = Chain(self.info.arm.links_m)

    @classmethod
    def start(cls, cell: Settings, kind: Kind, arm: ArmIdentity) -> Self:
        started = datetime.now(UTC)
        name = f"{started:%Y%m%dT%H%M%SZ}-{kind}"
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        folder = next(path for name in names if not (path := cell.folder / "runs" / name).exists())
        # Built aside, so that no crash leaves a run that cannot be opened.
        draft = folder.with_name(f".{folder.name}")
        (draft / "images").mkdir(parents=True, exist_ok=True)
        for file in SETTINGS_FILES:
            storage.write_whole(draft / file, (cell.folder / file).read_bytes())
        storage.write_whole(draft / "journal.jsonl", b"")
        info = RunInfo(
            kind, started, version("cellcal"), cell.config.simulated or kind == "dry-run", arm
        )
        storage.write_whole(draft / "run.json", storage.to_json(info, indent=1))
        return cls(draft.rename(folder))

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

    def store_image(self, image: Image) -> str:
        """Write the image of the next sample, before its journal line. Returns its name."""
        name = f"images/{len(self.samples):04d}.png"
        storage.write_whole(self.folder / name, cv2.imencode(".png", image)[1].tobytes())
        return name

    @property
    def has_plan(self) -> bool:
        return (self.folder / "plan.json").exists()

    def read_plan(self) -> Plan:
        if not self.has_plan:
            raise BadInput(
                "no-plan", f"{self.folder} ended before it had a plan. Run `cellcal calibrate`."
            )
        return storage.read_json(self.folder / "plan.json", Plan)

    def store_plan(self, plan: Plan) -> None:
        storage.write_whole(self.folder / "plan.json", storage.to_json(plan))

    def store_picture(self, png: bytes) -> Path:
        storage.write_whole(self.folder / "plan.png", png)
        return self.folder / "plan.png"

    def read_result(self, name: str = "result.json") -> Result:
        return storage.read_json(self.folder / name, Result)

    def store_result(self, result: Result, name: str = "result.json") -> None:
        storage.write_whole(self.folder / name, result.to_json().encode() + b"\n")

    def store_report(self, page: str) -> None:
        storage.write_whole(self.folder / "report.html", page.encode())

    def facts(self) -> dict[str, str]:
        arm = self.info.arm
        return {
            "Run": self.folder.name,
            "Started": f"{self.info.started:%Y-%m-%d %H:%M} UTC",
            "Arm": f"{arm.model}, serial {arm.serial}, payload {arm.payload_kg:g} kg",
            "Made by": f"cellcal {self.info.cellcal}",
        }
