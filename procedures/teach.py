"""Record the three taught poses. It only reads the arm: a person moves it."""

from collections.abc import Callable, Sequence
from functools import partial

from cellcal.arrays import Image
from cellcal.drivers.protocols import Devices
from cellcal.errors import BadInput, DeviceFault
from cellcal.kinematics.chain import Chain
from cellcal.plan.survey import require_upright
from cellcal.procedures.engine import require_model
from cellcal.procedures.look import Look, look
from cellcal.records.cell import Cell
from cellcal.result import Result, info

INSTRUCTIONS = {
    "park": "Put the arm in the open above the work, tool down, elbow and wrist well bent.",
    "view": "Put the whole board in sight, with 100 mm free around tool and camera.",
    "reference": "Put the tip 5 mm above the top of the reference ball, with the stylus upright.",
}


def teach(
    cell: Cell,
    devices: Devices,
    poses: Sequence[str],
    *,
    at_once: bool,
    show: Callable[[Image, Look], None],
) -> Result:
    """`show` is given each image, for a live picture."""
    arm = devices.arm.identity()
    require_model(cell.config, arm)
    findings = []
    for name in poses:
        if not at_once:
            devices.operator.pose(
                f"{name}: {INSTRUCTIONS[name]}", partial(_feedback, cell, devices, show)
            )
        before = devices.arm.state().joints
        seen = look(cell, devices.camera.frame(after=devices.clock.now()).image)
        joints = devices.arm.state().joints
        if abs(joints - before).max() > 1e-3:
            raise DeviceFault(
                "arm-moved", f"The arm is moving. Let it rest, and teach `{name}` again."
            )
        if name == "view" and len(seen.corners) < seen.total / 2:
            raise BadInput(
                "board-not-seen",
                f"The board is {seen}, so `view` was not taught. Move until all of it is seen, and "
                "check board.spec, the focus and the light.",
            )
        if name == "reference":
            require_upright(Chain(arm.links_m).flange(joints))
        cell.store_taught({name: joints})
        findings.append(info("taught", f"`{name}` is taught."))
    return Result(
        findings=findings, outcome="Once all three poses are taught, run `cellcal doctor`."
    )


def _feedback(cell: Cell, devices: Devices, show: Callable[[Image, Look], None]) -> str:
    image = devices.camera.frame(after=devices.clock.now()).image
    seen = look(cell, image)
    show(image, seen)
    return f"Board: {seen}. Probe: {'TRIPPED' if devices.probe.read().triggered else 'clear'}."
