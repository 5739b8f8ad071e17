"""What a procedure may do: move through the gate, journal samples, and report progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import numpy as np

from cellcal.arrays import Array
from cellcal.drivers.protocols import ArmState, Devices
from cellcal.errors import BadInput, DeviceFault, explain
from cellcal.plan.fixtures import Target
from cellcal.plan.routes import Stop, Tour, route
from cellcal.plan.survey import typed_scene
from cellcal.procedures.gate import STILL, Gate
from cellcal.records.cell import Cell
from cellcal.records.journal import Sample, Stage
from cellcal.records.run import Kind, Run
from cellcal.report.page import render_report
from cellcal.result import Result

T = TypeVar("T")


class Engine:
    def __init__(self, run: Run, devices: Devices) -> None:
        self.run, self.config = run, run.config
        self.gate = Gate(devices, typed_scene(run.config, run.taught, run.chain))
        self._devices = devices
        self._started = devices.clock.now()

    def counted(self, stage: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self._devices.operator.progress(stage, done, len(items))
            yield item
        self._devices.operator.progress(stage, len(items), len(items))

    def go_to(self, joints: Array, speed: float = np.inf) -> None:
        self.gate.travel(route(self.gate.scene, self.gate.joints, joints), speed)

    def follow(self, stage: str, tour: Tour) -> Iterator[Stop]:
        """Drive a tour from `park`, and hand over at each stop."""
        for stop in self.counted(stage, tour.stops):
            self.gate.travel(stop.route_rad)
            yield stop
        self.gate.travel(tour.home_rad)

    def view(self, stage: Stage, name: str) -> Sample:
        """Settle, then journal an image with the pose that the arm held while it was exposed."""
        before = self.gate.settle()
        frame = self._devices.camera.frame(after=before.time)
        after = self._devices.arm.state()
        if np.abs(after.joints - before.joints).max() > 2 * STILL:
            raise DeviceFault(
                "arm-moved", "The arm moved while an image was taken. Check what shakes it."
            )
        if frame.image.shape[::-1] != self.config.camera.size:
            height, width = frame.image.shape
            raise BadInput(
                "camera-size", f"The camera gives {width}x{height}. Correct camera.size_px."
            )
        return self._record(
            "view", stage, name, after, self.run.store_image(frame.image), frame.time
        )

    def touch(self, stage: Stage, name: str, end: Array, target: Target) -> Sample:
        tripped, state = self.gate.touch(end, target)
        return self._record("contact" if tripped else "no-contact", stage, name, state)

    def _record(
        self,
        kind: Literal["view", "contact", "no-contact"],
        stage: Stage,
        name: str,
        state: ArmState,
        image: str | None = None,
        exposed: float | None = None,
    ) -> Sample:
        time, image_time = state.time - self._started, exposed and exposed - self._started
        sample = Sample(
            kind, stage, name, time, state.joints, state.base_T_flange, image, image_time
        )
        self.run.record(sample)
        return sample


def conduct(
    cell: Cell, devices: Devices, kind: Kind, procedure: Callable[[Engine], Result]
) -> Result:
    """Run a procedure in a new run folder. However it ends, that gets a result and a report."""
    arm = devices.arm.identity()
    if arm.model != cell.config.robot.model.name:
        raise BadInput("wrong-arm", f"The arm is a {arm.model}. Correct robot.model in cell.toml.")
    run = Run.start(cell, kind, arm.model, arm.serial, arm.links_m)
    started = devices.clock.now()
    try:
        result = procedure(Engine(run, devices))
    except (Exception, KeyboardInterrupt) as error:
        devices.arm.stop()
        result = Result().ended_by(explain(error))
    result = result.updated(
        simulated=run.config.simulated,
        robot_time_s=devices.clock.now() - started,
        run_dir=str(run.folder),
    )
    try:
        run.store_result(result)
        run.store_report(render_report(result, run.config, run.facts()))
        if kind == "calibrate" and result.verdict == "pass":
            cell.activate(run)
    except BadInput as error:
        return result.ended_by(error)
    return result
