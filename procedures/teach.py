"""Record the taught poses and places. It only reads the arm: a person moves it."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from cellcal.arrays import Array, Image
from cellcal.drivers.protocols import Devices
from cellcal.errors import BadInput, CellcalError, DeviceFault, explain
from cellcal.model.camera import Camera
from cellcal.model.chain import Chain
from cellcal.model.workcell import Workcell
from cellcal.motion.coarse_calibration import require_upright
from cellcal.procedures.engine.running import fit_tool
from cellcal.procedures.point import Pointing
from cellcal.procedures.steps.look import Look, look
from cellcal.procedures.steps.other_board import other_board
from cellcal.records.cell import Cell
from cellcal.result import Finding, Result, info

PLACES = ("table", "stations", "keep-out")  # which are pointed at, and go into cell.toml
POSES = ("park", "view", "reference")
STILL = 1e-3  # rad
STILL_FOR = 0.1
MORE_TRIES = 2
MENDED_BY_MOVING = ("arm-moved", "board-not-seen", "bad-reference")
INSTRUCTIONS = {
    "park": "Put the arm in the open above the work, tool down, elbow and wrist well bent.",
    "view": "Put the whole of {board} in sight, with 100 mm free around all that is on the flange.",
    "reference": "Put the tip 5 mm above {reference}, with the tool upright.",
}
Show = Callable[[Image, Look], None]


@dataclass(frozen=True)
class _Pose:
    name: str
    camera: Camera | None = None  # for a view

    @property
    def label(self) -> str:
        return self.camera.view_name if self.camera else self.name


@dataclass(frozen=True)
class Lesson:
    """What is to be taught, and how."""

    subjects: Sequence[str]  # from PLACES and POSES
    at_once: bool = False  # as the arm stands, with nothing asked
    camera: str | None = None  # whose view, if not that of each
    stations: Sequence[str] = ()  # which, if not all
    sloping: bool = False  # whether the stations' slopes are taught too


def teach(cell: Cell, devices: Devices, lesson: Lesson, show: Show) -> Result:
    """Those subjects that this cell has. `show` is given each image, for a live picture."""
    arm = devices.arm.identity()
    arm.require_model(cell.workcell.arm.model)
    places = [name for name in PLACES if name in lesson.subjects]
    names = [name for name in lesson.subjects if name in POSES]
    poses = _poses_of(cell.workcell, names, lesson.camera) if names else []
    if lesson.at_once and len(poses) > 1:
        raise BadInput("usage", "--now records one pose. Name its camera with --camera.")
    if places and not cell.workcell.tool.tip_radius:
        raise BadInput(
            "usage",
            f"The tool has no tip to point with. Give it a tip_mm, or type the {places[0]} into "
            "cell.toml.",
        )
    if places or any(pose.name == "reference" for pose in poses):
        fit_tool(cell, devices)
    teacher, result = _Teacher(devices, Chain(arm.links_m), lesson, show), Result()
    try:
        for finding in itertools.chain(teacher.places(cell, places), teacher.poses(cell, poses)):
            result = result.updated(finding)
    except (CellcalError, KeyboardInterrupt) as error:
        return result.ended_by(explain(error))  # so that it says what is kept
    return result.updated(outcome=_what_next(cell))


@dataclass(frozen=True)
class _Teacher:
    devices: Devices
    chain: Chain
    lesson: Lesson
    show: Show

    def places(self, cell: Cell, places: Sequence[str]) -> Iterator[Finding]:
        def ask(name: str, instruction: str) -> Array:
            return self._joints(cell, _Pose(name), instruction, {})

        pointing = Pointing(cell, self.chain, ask)
        if "table" in places:
            yield from pointing.table()
        if "stations" in places:
            yield from pointing.stations(self.lesson.stations, sloping=self.lesson.sloping)
        if "keep-out" in places:
            yield from pointing.keep_out()

    def poses(self, cell: Cell, poses: Sequence[_Pose]) -> Iterator[Finding]:
        cell = Cell(cell.folder, cell.other_tool)  # its table may just have been taught
        taught: dict[str, Array] = {}
        for pose in poses:
            taught[pose.label] = self._joints(cell, pose, _instruction(cell.workcell, pose), taught)
            cell.store_taught({pose.label: taught[pose.label]})
            yield info("taught", f"`{pose.label}` is taught.")

    def _joints(
        self, cell: Cell, pose: _Pose, instruction: str, taught: Mapping[str, Array]
    ) -> Array:
        read = partial(_suitable_joints, cell, self.devices, self.chain, pose, taught)
        feedback = partial(_feedback, cell, self.devices, pose.camera, self.show)
        ask = partial(self.devices.operator.pose, pose.label, feedback=feedback)
        return read() if self.lesson.at_once else _asked_for(instruction, ask, read)


def _poses_of(workcell: Workcell, names: Sequence[str], camera: str | None) -> list[_Pose]:
    views = [_Pose("view", each) for each in workcell.cameras if camera in (None, each.name)]
    reference = [_Pose("reference")] if workcell.reference else []
    every = [_Pose("park"), *views, *reference]
    if poses := [pose for name in names for pose in every if pose.name == name]:
        return poses
    known = [_Pose("park"), *(_Pose("view", each) for each in workcell.cameras), *reference]
    listed = ", ".join(f"`{pose.label}`" for pose in known)
    raise BadInput("usage", f"This cell has no such pose to teach. It has {listed}.")


def _instruction(workcell: Workcell, pose: _Pose) -> str:
    return INSTRUCTIONS[pose.name].format(
        board=pose.camera.board_label if pose.camera else "",
        reference=workcell.reference.where_to_teach if workcell.reference else "",
    )


def _asked_for(instruction: str, ask: Callable[[str], None], read: Callable[[], Array]) -> Array:
    """A slip that moving the arm can mend is named, and the pose is asked for again."""
    ask(instruction)
    for _ in range(MORE_TRIES):
        try:
            return read()
        except CellcalError as error:
            if error.code not in MENDED_BY_MOVING:
                raise
            ask(f"{error.message}\n{instruction}")
    return read()


def _suitable_joints(
    cell: Cell, devices: Devices, chain: Chain, pose: _Pose, just_taught: Mapping[str, Array]
) -> Array:
    """The arm's, if they will do for this pose."""
    before = devices.arm.state().joints
    devices.clock.sleep(STILL_FOR)
    joints = devices.arm.state().joints
    if abs(joints - before).max() > STILL:
        raise DeviceFault(
            "arm-moved", f"The arm is moving, so `{pose.label}` was not taught. Let it rest."
        )
    if pose.camera:
        _require_board(cell, devices, pose.camera)
    if pose.name == "reference":
        require_upright(cell.workcell, chain.flange(joints))
        for other, earlier in just_taught.items():
            if other != pose.label and abs(joints - earlier).max() < STILL:
                raise BadInput(
                    "bad-reference",
                    f"The arm is still at `{other}`, so `reference` was not taught. Move it "
                    "first, with the pendant or in freedrive.",
                )
    return joints


def _require_board(cell: Cell, devices: Devices, camera: Camera) -> None:
    image = devices.cameras[camera.name].frame(after=devices.clock.now()).image
    if len((seen := look(cell, camera, image)).corners) >= seen.total / 2:
        return
    how = "not in sight" if seen.distance is None else f"only partly in sight ({seen})"
    remedy = other_board(camera, image, cell.workcell) or (
        f"Move until all of it is seen, and check {camera.key('board.spec')}, the focus and the "
        "light."
    )
    raise BadInput(
        "board-not-seen", f"The board is {how}, so `{camera.view_name}` was not taught. {remedy}"
    )


def _what_next(cell: Cell) -> str:
    try:
        _ = Cell(cell.folder, cell.other_tool).taught
    except BadInput:
        return "Once all is taught, run `cellcal doctor`."
    step = f"calibrate --tool {cell.other_tool}" if cell.other_tool else "doctor"
    return f"All the poses are taught. Next: `cellcal {step}`."


def _feedback(cell: Cell, devices: Devices, camera: Camera | None, show: Show) -> str:
    """What the pose's own camera sees, or else the first, and what the probe reads."""
    said = []
    if camera := camera or next(iter(cell.workcell.cameras), None):
        image = devices.cameras[camera.name].frame(after=devices.clock.now()).image
        seen = look(cell, camera, image)
        show(image, seen)
        devices.screen.show_picture(camera.name, image)
        said.append(f"Board: {seen}.")
    else:
        devices.clock.sleep(STILL_FOR)
    if cell.workcell.probe:
        said.append(f"Probe: {'TRIPPED' if devices.probe.read().triggered else 'clear'}.")
    return " ".join(said)
