"""What a procedure may do: move through the gate, journal samples, and report progress."""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import TypeVar

import numpy as np

from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.drivers.protocols import ArmState, Devices
from cellcal.errors import BadInput, DeviceFault, explain
from cellcal.kinematics.chain import Chain
from cellcal.kinematics.identity import ArmIdentity
from cellcal.plan.escape import way_out, way_to_park
from cellcal.plan.fixtures import Target
from cellcal.plan.routes import Stop, Tour, route
from cellcal.plan.survey import SCOUT_SPEED, Survey, typed_scene
from cellcal.procedures.gate import ARRIVED, STILL, Gate
from cellcal.procedures.reporting import write_report
from cellcal.records.approval import changes, terms_of
from cellcal.records.cell import Cell
from cellcal.records.journal import Sample, SampleKind, Stage
from cellcal.records.run import Kind, Run
from cellcal.result import Result, info

T = TypeVar("T")

STAND_CLEAR = "Stand clear of the cell, and keep the emergency stop within reach."


class Engine:
    def __init__(self, cell: Cell, run: Run, devices: Devices) -> None:
        self.cell, self.run, self.config = cell, run, run.config
        self.gate = Gate(devices, typed_scene(run.config, run.taught, run.chain))
        notes = (*devices.camera.notes, *devices.probe.notes)
        self.findings = [note for note in notes if note.severity == "warning"]
        self._devices = devices
        self._started = devices.clock.now() - (run.samples[-1].time_s if run.samples else 0)

    @property
    def elapsed(self) -> float:
        return self._devices.clock.now() - self._started

    def use(self, survey: Survey) -> None:
        """From here on, check paths against the cell as surveyed."""
        self.gate.scene = survey.scene(self.config, self.run.taught, self.run.chain)

    def approve(self, motion: str) -> None:
        """A prompt can last an hour. What was shown must still be true when it ends."""
        before = self.gate.joints
        self.gate.approve(f"{motion}\n{STAND_CLEAR}")
        changed = changes(
            terms_of(self.run, self.run.info.arm), terms_of(self.cell, self._devices.arm.identity())
        )
        if np.abs(self.gate.joints - before).max() > ARRIVED:
            changed.append("the arm's pose")
        if changed:
            raise BadInput(
                "cell-changed",
                f"While the approval was asked for, {', '.join(changed)} changed. Run the command "
                "again.",
            )

    def set_off(self, motion: str) -> None:
        """Find a way to `park` from where the arm stands, ask, and go there slowly."""
        if not (self.gate.has_tripped or self.run.info.simulated):
            self.gate.test_probe_by_hand()
        scene, here = self.gate.scene, self.gate.joints
        out = way_out(scene, here)
        to_park = way_to_park(scene, out[-1] if len(out) else here)
        first = "First the stylus backs slowly out along its own axis. " if len(out) else ""
        self.approve(first + motion)
        if self.run.info.kind == "calibrate":
            self.cell.mark_unfinished(self.run)
        self.gate.withdraw(out)
        self.gate.travel(to_park, SCOUT_SPEED)

    def counted(self, stage: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self._devices.operator.progress(stage, done, len(items))
            yield item
        self._devices.operator.progress(stage, len(items), len(items))

    def go_to(self, joints: Array, speed: float = np.inf) -> None:
        self.gate.travel(route(self.gate.scene, self.gate.joints, joints), speed)

    def follow(self, stage: str, tour: Tour, done: Container[str] = ()) -> Iterator[Stop]:
        """Drive a tour from `park`, and hand over at each stop that is not `done` already."""
        if all(stop.name in done for stop in tour.stops):
            return
        # Stops that are done are driven through, so that the path is still the approved one.
        for stop in self.counted(stage, tour.stops):
            self.gate.travel(stop.route_rad)
            if stop.name not in done:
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
        image = self.run.store_image(frame.image)
        return self._record("view", stage, name, after, image, frame.time - self._started)

    def touch(self, stage: Stage, name: str, end: Array, target: Target) -> Sample:
        tripped, state = self.gate.touch(end, target)
        return self._record("contact" if tripped else "no-contact", stage, name, state)

    def _record(
        self,
        kind: SampleKind,
        stage: Stage,
        name: str,
        state: ArmState,
        image: str | None = None,
        image_time: float | None = None,
    ) -> Sample:
        time = state.time - self._started
        sample = Sample(
            kind, stage, name, time, state.joints, state.base_T_flange, image, image_time
        )
        self.run.record(sample)
        return sample


def require_model(config: Config, arm: ArmIdentity) -> None:
    if arm.model != config.robot.model.name:
        raise BadInput(
            "wrong-robot", f"The arm is a {arm.model}. Correct robot.model in cell.toml."
        )


def start_run(cell: Cell, devices: Devices, kind: Kind) -> Run:
    """A new run, once the arm is known to be the right one and the cell to be taught."""
    arm = devices.arm.identity()
    require_model(cell.config, arm)
    typed_scene(cell.config, cell.taught, Chain(arm.links_m))
    return Run.start(cell, kind, arm)


def conduct(
    cell: Cell, run: Run, devices: Devices, procedure: Callable[[Engine], Result]
) -> Result:
    """However the procedure ends, the arm is stopped and the run gets a result and a report."""
    engine = Engine(cell, run, devices)
    try:
        result = procedure(engine)
    except (Exception, KeyboardInterrupt) as error:
        devices.arm.stop()
        result = Result().ended_by(explain(error))
    devices.arm.release()
    if not (run.samples or engine.gate.has_moved or cell.is_unfinished(run)):
        run.discard()
        return result
    if result.verdict in ("error", "skipped") and cell.is_unfinished(run):
        message = "The samples so far are kept. `cellcal calibrate --resume` carries on from them."
        engine.findings.append(info("resumable", message))
    result = result.updated(
        *engine.findings,
        simulated=run.info.simulated,
        robot_time_s=engine.elapsed,
        run_dir=str(run.folder),
    )
    try:
        run.store_result(result)
        write_report(run, result)
        if run.info.kind == "calibrate" and result.touch_test:
            if result.verdict == "pass":
                cell.activate(run)
            cell.mark_finished()
    except BadInput as error:
        return result.ended_by(error)
    return result
