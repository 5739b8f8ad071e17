"""Write a stored calibration for other tools, if it is fit to be used or was asked for anyway."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.formats import conventions
from cellcal.formats.arm_export import factory_calibration, ros_calibration
from cellcal.formats.exports import FORMATS, Export
from cellcal.formats.ros_frames import RosFrames
from cellcal.records import storage
from cellcal.records.results import StoredResult
from cellcal.result import Finding, Result, warning

LARGEST_NUMBER = 7  # a larger one is in millimetres or degrees


def export(
    folder: Path,
    formats: Sequence[str] = (),
    *,
    source: Path | None = None,
    out: Path | None = None,
    base_frame: str = "base",
    flange_frame: str = "tool0",
    camera_link: bool = False,
    optical_in_link: Sequence[float] | Array | None = None,
    rename: dict[str, str] | None = None,
    tcp_rotation: Sequence[float] | Array | None = None,
    allow_failed: bool = False,
    allow_simulated: bool = False,
) -> Result:
    """Export `source`, or else the calibration in force. With no `formats`, all that apply."""
    link_T_optical = None if optical_in_link is None else _optical_pose(optical_in_link)
    frames = RosFrames(base_frame, flange_frame, link_T_optical, rename or {}, as_link=camera_link)
    rotation = None if tcp_rotation is None else _numbers(tcp_rotation, "--tcp-rotation", 3)

    if source:
        stored = StoredResult.open(source, folder)
    else:
        stored = StoredResult.active(folder, "give one of its runs with --from and --allow-failed")
    if optical_in_link is not None and len(stored.result.by_camera()) > 1:
        raise BadInput("usage", "--optical-in-link is of one camera, and this result has several.")
    findings = _objections(stored, allow_failed=allow_failed, allow_simulated=allow_simulated)

    if rotation is None:
        rotation = tcp_rotation_of(stored)
    chain = stored.run.chain if stored.run and stored.run.knows_the_arm else None
    date = f"{stored.date:%Y-%m-%dT%H:%M:%SZ}"
    exported = Export(stored.result, stored.name, date, frames, rotation, chain)
    out = (out or stored.path.parent / "export").resolve()
    parts = exported.by_folder()
    for part in parts.values():
        part.frames.require_distinct(part.every_joint)
    names = _format_names(stored, list(parts.values()), formats)
    texts = {
        out / folder / FORMATS[name].file: FORMATS[name].write(part)
        for folder, part in parts.items()
        for name in names
        if FORMATS[name].suits(part)
    }
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        storage.write_whole(path, text.encode())
    if "ros-factory" in names and exported.factory_arm:
        findings += factory_calibration(exported.factory_arm)[1]
    if "ros-ur" in names:
        findings += ros_calibration(stored.result, chain)[1]
    result = Result(
        files=[str(path) for path in texts],
        findings=[*findings, *stored.remarks],
        simulated=stored.result.simulated,
        outcome=f"Exported {stored.name}, whose verdict is {exported.verdict}."
        + stored.status_in_words,
    )
    return stored.status.stated_in(result) if stored.status else result


def tcp_rotation_of(stored: StoredResult) -> Array:
    """The tool's own. One with no direction keeps the rotation that the controller had."""
    if stored.result.tool_direction and stored.result.flange_T_tcp:
        return g.rotation_vector(stored.result.flange_T_tcp.matrix_m[:3, :3])
    arm = stored.run.info.identity if stored.run else None
    return arm.active_tcp[3:] if arm else np.zeros(3)


def _format_names(stored: StoredResult, parts: list[Export], asked: Sequence[str]) -> list[str]:
    names = [name.lower().replace("_", "-") for name in asked]
    if not names:
        usual = (name for name, each in FORMATS.items() if each.unasked)
        with_frames = [part for part in parts if part.joints]
        names = [name for name in usual if any(map(FORMATS[name].suits, with_frames))] or ["json"]
    for name in names:
        if name not in FORMATS:
            raise BadInput(
                "usage", f"{name[:40]!r} is no format. Give any of {', '.join(FORMATS)}."
            )
        if not any(map(FORMATS[name].suits, parts)):
            raise BadInput(
                "nothing-to-export",
                f"{stored.path} has no {' or '.join(FORMATS[name].needs)}, so it cannot be "
                f"exported as {name}. Give a result that has.",
            )
    return names


def _objections(
    stored: StoredResult, *, allow_failed: bool, allow_simulated: bool
) -> list[Finding]:
    """What speaks against the export, as a warning. It raises unless the user has allowed that."""
    result = stored.result
    objections = {}
    # Where a later touch test has proved an undecided calibration, its status says so.
    is_proved = stored.name == result.in_force and result.proved
    if stored.reasons:
        objections["--allow-failed"] = " ".join(doubt.message for doubt in stored.doubts)
    elif not is_proved and (result.exit_code or result.verdict not in ("pass", "unproven")):
        objections["--allow-failed"] = (
            f"The result of {stored.name} did not pass (its verdict is {result.verdict})."
        )
    if result.simulated:
        objections["--allow-simulated"] = f"The result of {stored.name} is simulated."
    if not objections:
        return []
    message = " ".join(objections.values())
    allowed = {"--allow-failed": allow_failed, "--allow-simulated": allow_simulated}
    if not all(allowed[option] for option in objections):
        raise BadInput(
            "not-exportable", f"{message} To export it anyway, give {' '.join(objections)}."
        )
    return [warning("exported-anyway", message)]


def _numbers(values: Sequence[float] | Array, option: str, count: int) -> Array:
    numbers = np.asarray(values, dtype=float)
    if numbers.shape != (count,) or not (np.abs(numbers) < LARGEST_NUMBER).all():
        raise BadInput("usage", f"Give {option} as {count} numbers, in metres and radians.")
    return numbers


def _optical_pose(values: Sequence[float] | Array) -> Array:
    numbers = _numbers(values, "--optical-in-link", 7)
    if abs(np.linalg.norm(numbers[3:]) - 1) > 0.02:
        raise BadInput("usage", "End --optical-in-link with a quaternion x,y,z,w of length 1.")
    return np.asarray(conventions.to_poses(numbers[None], conventions.parse("ros"))[0])
