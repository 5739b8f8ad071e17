"""The run of a cell that cellcal only watches: how it begins, and how samples enter it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cellcal.arrays import Array
from cellcal.drivers.protocols import NO_SCREEN, Camera, Clock, Frame, Screen, identities
from cellcal.errors import BadInput, Refusal
from cellcal.formats.images import read_image
from cellcal.model.identity import ArmIdentity
from cellcal.model.sample import Sample, Sent, Stage
from cellcal.model.watched import WatchedCell
from cellcal.procedures.steps.other_board import other_board
from cellcal.records.cell import Cell
from cellcal.records.run import UNDER_TEST, Kind, Run
from cellcal.result import CameraIdentity, Result
from cellcal.vision.detect import detect, usable

MOST_SAMPLES = 500


@dataclass(frozen=True)
class Reported:
    """Where the arm says that its flange is."""

    base_T_flange: Array
    joints: Array = field(default_factory=lambda: np.zeros(0))
    sent: Sent | None = None


@dataclass(frozen=True)
class Picture:
    frame: Frame
    pixels: Array  # [k, 2]: the board's corners


@dataclass(frozen=True)
class Bench:
    """What stays the same from one recording to the next."""

    cell: Cell
    watched: WatchedCell
    camera: Camera
    clock: Clock
    arm: ArmIdentity | None = None
    screen: Screen = NO_SCREEN

    @property
    def camera_identities(self) -> dict[str, CameraIdentity]:
        return identities({self.watched.camera.name: self.camera})

    def picture(self, frame: Frame) -> Picture:
        """The frame with the board's corners, or a refusal if it shows too few of them."""
        camera = self.watched.camera
        camera.require_size_of(frame.image)
        self.screen.show_picture(camera.name, frame.image)
        pixels = detect(frame.image, camera.pattern)
        if not usable(pixels, camera.pattern):
            message = other_board(camera, frame.image) or (
                "Too little of the board is in the picture. If all of it should be, check "
                f"{camera.key('board.spec')}, the focus and the light."
            )
            raise Refusal("board-not-seen", message)
        return Picture(frame, pixels)


@dataclass
class Recorder:
    """One run, which gets its folder with its first sample of its own."""

    bench: Bench
    kind: Kind = "calibrate"
    source: Run | None = None
    carried: Sequence[Sample] = ()  # of the `source`, which the run begins with
    under_test: Result | None = None
    run: Run | None = None

    @property
    def samples(self) -> Sequence[Sample]:
        return self.run.samples if self.run else self.carried

    def taken(self, stage: Stage) -> list[Sample]:
        return [sample for sample in self.samples if sample.stage == stage]

    def add(self, stage: Stage, name: str, pose: Reported, picture: Picture | None = None) -> None:
        """Journal a view or, with no picture, a contact. It is on the disk when this returns."""
        if len(self.samples) >= MOST_SAMPLES:
            raise BadInput(
                "too-large", f"A recording holds {MOST_SAMPLES} samples. Solve it, or start anew."
            )
        run, camera = self.opened(), self.bench.watched.camera
        started = self._started
        time = self.bench.clock.now() - started
        sample = Sample(
            "contact", stage, name, time, pose.joints, pose.base_T_flange, sent=pose.sent
        )
        if picture:
            sample = replace(
                sample,
                kind="view",
                image=run.store_image(picture.frame.image, {camera.pattern: picture.pixels}),
                image_time_s=picture.frame.time - started,
                camera=camera.name,
            )
        run.record(sample)

    def opened(self) -> Run:
        if self.run:
            return self.run
        bench = self.bench
        run = Run.start(
            bench.cell,
            self.kind,
            bench.arm,
            bench.clock.wall(),
            cameras=bench.camera_identities,
            watched_by=bench.watched.camera.name,
        )
        if self.under_test:
            run.store_result(self.under_test, UNDER_TEST)
        if source := self.source:
            for sample in self.carried:
                image = sample.image and run.store_image(read_image(source.folder / sample.image))
                run.record(replace(sample, image=image, source=sample.source or source.folder.name))
        if self.kind != "check":
            bench.cell.mark_unfinished(run)
        self.run = run
        return run

    @cached_property
    def _started(self) -> float:
        """A second before the first new sample, so that its image's time follows the last one."""
        return self.bench.clock.now() - 1 - (self.samples[-1].time_s if self.samples else 0)
