"""Write a stored calibration for other tools, if it is fit to be used or was asked for anyway."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats.arm_export import ros_calibration
from cellcal.formats.exports import FORMATS, Export
from cellcal.formats.ros_frames import RosFrames
from cellcal.records import storage
from cellcal.result import Result, warning
from cellcal.stored.results import Stored


def export_files(
    stored: Stored,
    names: Sequence[str],
    folder: Path,
    frames: RosFrames,
    tcp_rotation: Array | None,
    *,
    allow_failed: bool,
    allow_simulated: bool,
) -> Result:
    """With no `names`, every format that the result has numbers for."""
    result = stored.result
    names = [name.lower().replace("_", "-") for name in names]
    names = (
        names
        or [name for name, each in FORMATS.items() if each.unasked and each.suits(result)]
        or ["json"]
    )
    for name in names:
        if name not in FORMATS:
            raise BadInput(
                "usage", f"{name[:40]!r} is no format. Give any of {', '.join(FORMATS)}."
            )
        if not FORMATS[name].suits(result):
            raise BadInput(
                "nothing-to-export",
                f"{stored.path} has no {' or '.join(FORMATS[name].needs)}, so it cannot be "
                f"exported as {name}. Give a result that has.",
            )
    doubts = {}
    if result.exit_code or result.verdict not in ("pass", "unproven"):
        doubts["--allow-failed"] = f"did not pass (its verdict is {result.verdict})", allow_failed
    elif stored.doubts:
        doubts["--allow-failed"] = "is in doubt since it passed", allow_failed
    if result.simulated:
        doubts["--allow-simulated"] = "is simulated", allow_simulated
    said = f"The result of {stored.name} {' and '.join(why for why, _ in doubts.values())}."
    said = " ".join([said, *(doubt.message for doubt in stored.doubts)])
    if not all(allowed for _, allowed in doubts.values()):
        raise BadInput("not-exportable", f"{said} To export it anyway, give {' '.join(doubts)}.")

    if tcp_rotation is None:
        tcp_rotation = stored.run.info.arm.active_tcp[3:] if stored.run else np.zeros(3)
    chain = stored.run.chain if stored.run else None
    export = Export(
        result, stored.name, f"{stored.date:%Y-%m-%dT%H:%M:%SZ}", frames, tcp_rotation, chain
    )
    texts = {folder.resolve() / FORMATS[name].file: FORMATS[name].write(export) for name in names}
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        storage.write_whole(path, text.encode())
    return Result(
        files=list(map(str, texts)),
        findings=[warning("exported-anyway", said)] * bool(doubts)
        + (ros_calibration(result, chain)[1] if "ros-ur" in names else []),
        simulated=result.simulated,
        outcome=f"Exported {stored.name}, whose verdict is {export.verdict}.",
    )
