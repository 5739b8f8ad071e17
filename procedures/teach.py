"""Record the three taught poses. It only reads the arm: a person moves it."""

from collections.abc import Callable, Sequence
from functools import partial

from cellcal.arrays import Image
from cellcal.drivers.protocols import Devices
from cellcal.errors import BadInput, DeviceFault
from cellcal.kinematics.chain import Chain
from cellcal.plan.survey import require_upright
from cellcal.procedures.engine.conduct import fit_tool
from cellcal.procedures.steps.look import Look, look
from cellcal.records.cell import Cell
from cellcal.result import Result, info

INSTRUCTIONS = {
    "park": "Put the arm in the open above the work, tool down, elbow and wrist well bent.",
    "view": "Put the whole board in sight, with 100 mm free around all that is on the flange.",
    "reference": "Put the tip 5 mm above {}, with the tool upright.",
}
REFERENCES = {
    "ball": "the top of the reference ball",
    "pad": "the middle of the tool setter",
    "mark": "a sharp mark on something flat, such as a corner near the board's middle",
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
    arm.require_model(cell.config.robot.model)
    findings = []
    if "reference" in poses:
        fit_tool(cell, devices)
    for name in poses:
        if not at_once:
            devices.operator.pose(
                name,
                INSTRUCTIONS[name].format(REFERENCES[cell.config.touching]),
                partial(_feedback, cell, devices, show),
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
            require_upright(cell.config, Chain(arm.links_m).flange(joints))
        cell.store_taught({name: joints})
        findings.append(info("taught", f"`{name}` is taught."))
    return Result(
        findings=findings, outcome="Once all three poses are taught, run `cellcal doctor`."
    )


def _feedback(cell: Cell, devices: Devices, show: Callable[[Image, Look], None]) -> str:
    image = devices.camera.frame(after=devices.clock.now()).image
    seen = look(cell, image)
    show(image, seen)
    probe = "TRIPPED" if devices.probe.read().triggered else "clear"
    return f"Board: {seen}." + (f" Probe: {probe}." if cell.config.probe else "")
