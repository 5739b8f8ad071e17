"""What a procedure may do: move through the gate, journal samples, and report progress."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.drivers.protocols import ArmState, Devices, Step
from cellcal.errors import BadInput, DeviceFault, explain
from cellcal.kinematics.chain import Chain
from cellcal.kinematics.identity import ArmIdentity
from cellcal.plan.escape import way_out, way_to_park
from cellcal.plan.fixtures import Target
from cellcal.plan.planner import Plan
from cellcal.plan.routes import Stop, Tour, route
from cellcal.plan.survey import SCOUT_SPEED, Survey, typed_scene
from cellcal.procedures.gate import ARRIVED, STILL, Gate
from cellcal.procedures.reporting import write_report
from cellcal.records.approval import Approval, changes, terms_of
from cellcal.records.cell import Approved, BoardPlace, Cell
from cellcal.records.journal import Sample, SampleKind, Stage
from cellcal.records.run import Kind, Run
from cellcal.result import Finding, Result, info
from cellcal.watch.recording import record_run

T = TypeVar("T")

STAND_CLEAR = "Stand clear of the cell, and keep the emergency stop within reach."


class Engine:
    def __init__(self, cell: Cell, run: Run, devices: Devices) -> None:
        self.cell, self.run, self.config = cell, run, run.config
        self._scene = typed_scene(run.config, run.taught, run.chain)
        self.gate, self.operator = Gate(devices, self._scene), devices.operator
        self.clock, self.sensors = devices.clock, devices.sensors
        self.board: BoardPlace = cell.outfit().board if self.keeps_records else "home"
        self._board_off = False
        notes = (*devices.camera.notes, *devices.probe.notes)
        self.findings = [note for note in notes if note.severity == "warning"]
        self._devices = devices
        self._started = devices.clock.now() - (run.samples[-1].time_s if run.samples else 0)

    @property
    def elapsed(self) -> float:
        return self._devices.clock.now() - self._started

    @property
    def keeps_records(self) -> bool:
        """Whether this run may change what the cell's folder says of the cell."""
        return self.run.info.kind != "dry-run"

    def keep_approval(self, plan: Plan, of: Approved) -> None:
        """With the arm as it is now: its payload follows a board that comes off."""
        approval = Approval.given_in(
            self.run, self._devices.arm.identity(), plan, self.clock.wall()
        )
        self.cell.store_approval(self.run, approval, of)

    def use(self, survey: Survey) -> None:
        """From here on, check paths against the cell as surveyed."""
        self._scene = survey.scene(self.config, self.run.taught, self.run.chain)
        self.gate.scene = self._scene.bare if self._board_off else self._scene

    def carry_out(self, step: Step) -> None:
        before = self.gate.joints
        self.gate.hand_over(step)
        if np.abs(self.gate.joints - before).max() > ARRIVED:
            raise DeviceFault(
                "arm-moved", "The arm was moved during that step. Leave it still, and start again."
            )

    def release_board(self) -> None:
        """Have it taken off the flange, if it comes off. What is on record may be out of date."""
        if self.config.board.removable and not self._board_off:
            self._note_board("unknown")
            text = "Take the board and its bracket off the flange, and enter the new payload."
            self.carry_out(Step("board-off", "", text))
            self._note_board("away")
            self.without_board()

    def without_board(self) -> None:
        """Once it is known to be off the flange."""
        self._board_off, self.gate.scene = True, self._scene.bare

    def have_laid(self, station: str, text: str) -> None:
        is_board = self.config.test.tiles == "board"
        if is_board or self.config.board.removable:
            self._note_board("away" if is_board else self.board, laid=True)
        self.carry_out(Step("place", station, text))

    def return_board(self) -> None:
        if self.board != "home":
            place = (
                "Put the board back on the flange, and enter the payload that goes with it."
                if self.config.camera.is_fixed
                else "Put the board back where it lay for `view`, within 5 mm, and fix it."
            )
            self._board_off, self.gate.scene = False, self._scene
            self._note_board("unknown", laid=self.config.test.tiles == "board")
            self.carry_out(Step("board-home", "", place))
            self._note_board("home")

    def _note_board(self, place: BoardPlace, *, laid: bool = False) -> None:
        """Before a step it is unknown, since the step may be cut off half done."""
        self.board, outfit = place, self.cell.outfit()
        if self.keeps_records:
            run = self.run.folder.name if laid else outfit.board_laid_in
            self.cell.store_outfit(replace(outfit, board=place, board_laid_in=run))

    def approve(self, motion: str) -> None:
        """A prompt can last an hour. What was shown must still be true when it ends."""
        before, arm = self.gate.joints, self.run.info.arm
        if self.config.board.removable:  # the payload follows the board
            arm = replace(arm, payload_kg=self._devices.arm.identity().payload_kg)
        self.gate.approve(f"{motion}\n{STAND_CLEAR}")
        now = Cell(self.cell.folder, self.run.other_tool)
        changed = changes(terms_of(self.run, arm), terms_of(now, self._devices.arm.identity()))
        if np.abs(self.gate.joints - before).max() > ARRIVED:
            changed.append("the arm's pose")
        _require_unchanged(changed)

    def set_off(self, motion: str) -> None:
        """Find a way to `park` from where the arm stands, ask, and go there slowly."""
        if self.config.probe and not (self.gate.has_tripped or self.run.info.simulated):
            self.gate.test_probe_by_hand()
        scene, here = self.gate.scene, self.gate.joints
        out = way_out(scene, here)
        to_park = way_to_park(scene, out[-1] if len(out) else here)
        first = "First the tool backs slowly out along its own axis. " if len(out) else ""
        self.approve(first + motion)
        if self.run.info.kind == "calibrate":
            self.cell.mark_unfinished(self.run)
        self.gate.withdraw(out)
        self.gate.travel(to_park, SCOUT_SPEED)

    def counted(self, stage: str, items: Sequence[T]) -> Iterator[T]:
        """With no name, it is part of a stage that is being counted already."""
        if not stage:
            yield from items
            return
        for done, item in enumerate(items):
            self.operator.progress(stage, done, len(items))
            yield item
        self.operator.progress(stage, len(items), len(items))

    def go_to(self, joints: Array, speed: float = np.inf) -> None:
        self.gate.travel(route(self.gate.scene, self.gate.joints, joints), speed)

    def follow(self, stage: str, tour: Tour, done: Container[str] = ()) -> Iterator[Stop]:
        """Drive a tour from `park`, and hand over at each stop that is not `done` already."""
        if all(stop.name in done for stop in tour.stops):
            return
        now = Cell(self.cell.folder, self.run.other_tool)
        _require_unchanged(changes(*(terms_of(of, self.run.info.arm) for of in (self.run, now))))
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

    def rest(self, stage: Stage, name: str) -> Sample:
        """Journal the pose in which a person says that the tip is on its mark."""
        return self._record("contact", stage, name, self.gate.settle())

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


def _require_unchanged(changed: list[str]) -> None:
    if changed:
        raise BadInput(
            "cell-changed",
            f"Since the approval was asked for, {', '.join(changed)} changed. Run the command "
            "again, to approve again.",
        )


def require_model(config: Config, arm: ArmIdentity) -> None:
    arm.require_model(config.robot.model)


def fit_tool(cell: Cell, devices: Devices) -> None:
    """Have the cell's chosen tool put on, unless that is the one last confirmed."""
    if (outfit := cell.outfit()).tool != cell.other_tool:
        name = cell.config.tool_name
        devices.operator.require_presence(f"The tool {name} must be put on")
        cell.store_outfit(replace(outfit, tool=""))
        text = (
            f"Put the tool {name} on the flange, and enter its payload. Leave the camera as it is."
        )
        devices.operator.carry_out(Step("fit-tool", name, text))
        cell.store_outfit(replace(outfit, tool=cell.other_tool))


def start_run(cell: Cell, devices: Devices, kind: Kind, *, corrected: bool = False) -> Run:
    """A new run, once the arm is known to be the right one and the cell to be taught."""
    arm = devices.arm.identity()
    require_model(cell.config, arm)
    typed_scene(cell.config, cell.taught, Chain(arm.links_m))
    if kind in ("calibrate", "verify") and cell.config.test_needs_operator:
        devices.operator.require_presence("This cell's touch test needs a person")
    if kind not in ("dry-run", "check") and cell.outfit().tool != cell.other_tool:
        fit_tool(cell, devices)
        arm = devices.arm.identity()
    return Run.start(cell, kind, arm, devices.clock.wall(), corrected=corrected)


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
    measured = any(sample.source is None for sample in run.samples)
    if not (measured or engine.gate.has_moved or cell.is_unfinished(run)):
        run.discard()
        return result
    if result.verdict in ("error", "skipped") and cell.is_unfinished(run):
        message = "The samples so far are kept. `cellcal calibrate --resume` carries on from them."
        engine.findings.append(info("resumable", message))
    result = result.updated(
        *engine.findings,
        *_active_tcp(run),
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
            cell.mark_latest(run)
            cell.mark_finished()
    except BadInput as error:
        result = result.ended_by(error)
    return record_run(Cell(cell.folder), result)


def _active_tcp(run: Run) -> Iterator[Finding]:
    if run.info.kind == "calibrate" and (offset := run.info.arm.active_tcp[:3]).any():
        yield info(
            "active-tcp",
            f"The controller has an active TCP of {np.round(1000 * offset, 2).tolist()} mm. It was "
            "taken out of every pose, so these results are from the flange.",
        )
