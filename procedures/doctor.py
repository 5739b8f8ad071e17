"""Check every device and setting without moving, and list all that is wrong."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.drivers.protocols import Arm, Camera, Clock, Diagnostics, Probe, identities
from cellcal.errors import BadInput, CellcalError, DeviceFault, explain
from cellcal.evaluate.uncertainty_forecast import can_prove, provability, typed_uncertainty
from cellcal.model import camera as model
from cellcal.model.chain import Chain
from cellcal.model.identity import ArmIdentity
from cellcal.motion.coarse_calibration import typed_scene
from cellcal.motion.escape import way_out, way_to_park
from cellcal.motion.plausibility import require_possible, shape_warnings
from cellcal.motion.scene import Scene
from cellcal.motion.scouting import scout_poses
from cellcal.procedures.steps.look import look
from cellcal.procedures.steps.other_board import other_board
from cellcal.records.cell import Cell
from cellcal.records.storage import RUN_MEGABYTES
from cellcal.records.terms import camera_changes
from cellcal.result import Finding, Result, info, warning

TYPED_WITHIN = 0.011  # mm: the pendant shows two decimals
BLURRED_PX = 2.5
AT_POSE = np.radians(1)
AT_WORKING_DISTANCE = 0.25  # as a share of it


@dataclass
class Examination:
    """Each check runs whatever became of the others. The first error sets the exit code."""

    cell: Cell
    clock: Clock
    findings: list[Finding] = field(default_factory=list)
    errors: list[CellcalError] = field(default_factory=list)
    arm: ArmIdentity | None = None
    joints: Array | None = None
    is_approved: bool = False

    def attempt(self, check: Callable[[], Iterator[Finding]]) -> None:
        try:
            for finding in check():
                self.findings.append(finding)
        except (CellcalError, OSError) as error:
            self._note(explain(error))

    def _note(self, error: CellcalError) -> None:
        """Two checks may fail for one reason."""
        if all(error.message != known.message for known in self.errors):
            self.errors.append(error)

    def result(self) -> Result:
        result = Result(findings=self.findings, simulated=self.cell.config.simulated)
        if not self.errors:
            step = "calibrate" if self.is_approved else "plan"
            return result.updated(
                outcome=f"Nothing stands in the way of a run. Next: `cellcal {step}`."
            )
        for error in self.errors:
            result = result.ended_by(error)
        first, count = self.errors[0], len(self.errors)
        which = "the error" if count == 1 else f"the {count} errors"
        outcome = f"Put {which} right, and run `cellcal doctor` again."
        return result.updated(verdict=first.verdict, exit_code=first.exit_code, outcome=outcome)

    def check_arm(self, arm: Arm) -> Iterator[Finding]:
        identity = arm.identity()
        yield info(
            "arm",
            f"The arm is a {identity.model}, serial {identity.serial}, carrying "
            f"{identity.payload_kg:g} kg.",
        )
        if identity.payload_kg <= 0:
            yield warning(
                "no-payload",
                "The payload is zero. Enter the tool's and camera's mass on the pendant.",
            )
        # First, since another arm's paths mean nothing.
        identity.require_model(self.cell.workcell.arm.model)
        self.arm = identity
        self.attempt(lambda: self._check_typed_tcp(identity))
        self.attempt(lambda: self._check_start(arm, identity))
        if not isinstance(arm, Diagnostics):
            arm.require_free()
        elif faults := list(arm.faults()):
            for fault in faults:
                self._note(fault)
        else:
            yield from arm.remarks()

    def _check_typed_tcp(self, identity: ArmIdentity) -> Iterator[Finding]:
        run = self.cell.active_run()
        if run and (position := run.read_result().tcp_position_mm()) is not None:
            typed, wanted = identity.active_tcp[:3] / g.MM, np.round(position, 2).tolist()
            if np.abs(typed - position).max() <= TYPED_WITHIN:
                yield info("tcp-typed", "The controller's active TCP is the calibrated one.")
            else:
                yield warning(
                    "tcp-not-typed",
                    f"The controller's active TCP is {np.round(typed, 2).tolist()} mm, and the "
                    f"calibrated one is {wanted} mm. To use the tool in a program, type that in "
                    "on the pendant.",
                )

    def _check_start(self, arm: Arm, identity: ArmIdentity) -> Iterator[Finding]:
        if self.cell.is_taught:
            scene = typed_scene(self.cell.workcell, self.cell.taught, Chain(identity.links_m))
            self.joints = arm.state().joints
            out = way_out(scene, self.joints)
            way_to_park(scene, out[-1] if len(out) else self.joints)
            if len(out):
                yield info(
                    "near-fixture", "The tool is near a fixture, and will first back out slowly."
                )

    def check_camera(
        self, camera: model.Camera, open_camera: Callable[[str], Camera]
    ) -> Iterator[Finding]:
        device = open_camera(camera.name)
        yield from device.notes
        if run := self.cell.active_run():
            now = identities({camera.name: device})
            if changed := ", ".join(camera_changes(run.camera_identities, now)):
                message = f"Since the calibration, {changed} changed. Run `cellcal calibrate`."
                yield warning("cell-changed", message)
        image = device.frame(after=self.clock.now()).image
        seen, works = look(self.cell, camera, image), f"{camera.label.capitalize()} works."
        is_at_view = False
        if self.joints is not None:
            is_at_view = bool(
                np.abs(self.joints - self.cell.taught.views[camera.name]).max() < AT_POSE
            )
        if seen.distance is not None:
            yield info("camera", f"{works} Board: {seen}.")
        elif remedy := other_board(camera, image, self.cell.workcell):
            yield warning("board-not-seen", remedy)
        elif is_at_view:
            yield warning(
                "board-not-seen",
                f"The arm is at `{camera.view_name}`, and the board is not in sight. Uncover it "
                "and check the focus and the light, or run `cellcal teach view`.",
            )
        else:
            yield info("camera", f"{works} The board is not in sight from this pose.")
        # Elsewhere, as at `reference` just after teaching, a well focused camera is blurred too.
        is_at_work = False
        if seen.distance and camera.view_distance:
            is_at_work = abs(seen.distance / camera.view_distance - 1) < AT_WORKING_DISTANCE
        if (is_at_work or is_at_view) and seen.blur_px and seen.blur_px > BLURRED_PX:
            yield warning(
                "blurred",
                "The board's edges are blurred. Focus the camera at its working distance.",
            )
        if seen.washed_out:
            yield warning(
                "overexposed",
                "The board's white is clipped, which moves its corners. Lower the exposure.",
            )

    def check_probe(self, probe: Probe) -> Iterator[Finding]:
        yield from probe.notes
        if probe.read().triggered:
            raise DeviceFault(
                "probe-stuck",
                "The probe reads triggered. Check that the stylus is free, and its cable and "
                "polarity.",
            )
        yield info(
            "probe",
            "The probe reads clear. To see it trip, deflect the stylus during `cellcal teach`.",
        )

    def check_poses(self) -> Iterator[Finding]:
        workcell = self.cell.workcell
        chain = Chain(self.arm.links_m) if self.arm else Chain.nominal(workcell.arm.model)
        yield from shape_warnings(workcell)
        scene = typed_scene(workcell, self.cell.taught, chain)
        self.attempt(lambda: self._check_the_test(scene))
        scout_poses(scene)
        yield info("poses", "The scout has a clear path among the taught poses.")
        if self.arm and (approval := self.cell.approval()):
            changed = ", ".join(approval.voided_by(self.cell, self.arm))
            self.is_approved = not changed
            void = f"The last approval is void, since {changed} changed. Run `cellcal plan`."
            yield (
                warning("approval-void", void)
                if changed
                else info("approval", "The approved plan holds.")
            )

    def _check_the_test(self, scene: Scene) -> Iterator[Finding]:
        require_possible(scene)
        if scene.workcell.stations:
            yield info("stations", "The tool can reach and touch every station.")
        worst = typed_uncertainty(scene)
        words = provability(scene.workcell, worst)
        if worst and not can_prove(scene.workcell, worst):
            raise BadInput("cannot-prove", f"{words} Reduce that, or raise tolerance_mm.")
        yield info("provable", words)

    def check_disk(self) -> Iterator[Finding]:
        try:
            tempfile.TemporaryFile(dir=self.cell.folder).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.cell.folder)) from None
        if (free := shutil.disk_usage(self.cell.folder).free / 1e6) < RUN_MEGABYTES:
            yield warning(
                "disk-low",
                f"{self.cell.folder} has {free:.0f} MB free, and a run needs {RUN_MEGABYTES}. "
                "Make room.",
            )


def doctor(
    cell: Cell,
    clock: Clock,
    arm: Callable[[], Arm],
    camera: Callable[[str], Camera],
    probe: Callable[[], Probe],
) -> Result:
    """Each device is opened by its own check, so that one that fails hides no other."""
    exam = Examination(cell, clock)
    exam.attempt(lambda: exam.check_arm(arm()))
    for each in cell.workcell.cameras:
        exam.attempt(partial(exam.check_camera, each, camera))
    if cell.workcell.probe:
        exam.attempt(lambda: exam.check_probe(probe()))
    if not any(error.code == "wrong-robot" for error in exam.errors):
        exam.attempt(exam.check_poses)
    exam.attempt(exam.check_disk)
    return exam.result()
