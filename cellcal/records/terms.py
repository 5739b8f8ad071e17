"""The terms on which a plan was approved or a calibration made, and what has changed in them.

A term is a setting by its dotted key, something that a device says of itself, or a file that a
camera runs. Settings are compared as parsed, with their defaults filled in, so the way that they
are written plays no part.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from pydantic import BaseModel

from cellcal.config.settings import Config
from cellcal.config.taught import Taught
from cellcal.errors import BadInput
from cellcal.model.chain import Chain
from cellcal.model.identity import ArmIdentity
from cellcal.records import storage
from cellcal.records.run import Run
from cellcal.records.settings import Settings
from cellcal.result import CameraIdentity

Terms = dict[str, Any]
Document = dict[str, Any]


class ArmTerm(StrEnum):
    """What the controller says of itself. The values are keys of a stored approval."""

    SERIAL = "the arm's serial number"
    KINEMATICS = "the arm's kinematics"
    PAYLOAD = "the payload"
    ACTIVE_TCP = "the active TCP"


# Each of these patterns matches the keys that start with it.
ARM_TERMS = (ArmTerm.SERIAL, ArmTerm.KINEMATICS, "robot.model")
CAMERA_TERMS = (
    "camera*.mount",
    "camera*.size_px",
    "camera*.focus",
    "camera*.driver",
    "the *camera's",
)
TOOL_TERMS = ("probe.tool", "tools.*.tip_", "tools.*.direction", "tools.*.tcp_offset_mm")
# A calibration's numbers rest on the equipment. Its proof also rests on what was seen, and where.
EQUIPMENT_TERMS = (*ARM_TERMS, *CAMERA_TERMS, *TOOL_TERMS)
TEST_TERMS = ("*board.spec", "test.places_mm", "test.stations")
# Where a device is plugged in, and how samples are solved or checked, change no motion.
_WITHOUT_MOTION = ("robot.host", "camera*.device", "probe.port", "solve.", "check.")

_CODE = "the file "  # opens the key of a file that a camera runs

_MODELS: dict[str, Any] = {"cell.toml": Config, "taught.toml": Taught}
_TAUGHT_KEYS = {field.alias for field in Taught.model_fields.values()}


def terms_of(settings: Settings, arm: ArmIdentity) -> Terms:
    """All that bears on motion: the arm, cell.toml and taught.toml."""
    parsed = _parsed_terms(_documents(settings), settings)
    return _arm_terms(arm) | _bearing_on_motion(parsed, settings)


def written_terms(settings: Settings, arm: ArmIdentity) -> Terms:
    """The same as the user wrote them, which is how an approval stores them."""
    written = _bearing_on_motion(_written(_documents(settings)), settings)
    return _arm_terms(arm) | written | _code_terms(settings)


def changes(then: Terms, now: Terms, *, among: tuple[str, ...] = ("",)) -> list[str]:
    """The keys whose values differ, of those that match a pattern."""
    changed = [key for key in then | now if then.get(key) != now.get(key)]
    key = ArmTerm.KINEMATICS
    if key in changed and _same_kinematics(then.get(key), now.get(key)):
        changed.remove(key)
    return [key for key in changed if _matches(key, among)]


def changes_since(stored: Terms, settings: Settings, arm: ArmIdentity) -> list[str]:
    """The keys that differ from those that `written_terms` once gave."""
    stored = _bearing_on_motion(stored, settings)
    rewritten = changes(stored, written_terms(settings, arm))
    unwritten = [key for key in rewritten if key in tuple(ArmTerm) or key.startswith(_CODE)]
    if rewritten == unwritten:
        return rewritten
    documents = _documents(settings)
    now = _parsed_terms(documents, settings)
    for key in rewritten:
        if key not in unwritten:
            _restore(documents, key, stored.get(key))
    try:
        then = _parsed_terms(documents, settings)
    except BadInput:  # the old settings do not go with the rest of the new ones
        return rewritten
    differing = changes(_bearing_on_motion(then, settings), _bearing_on_motion(now, settings))
    return unwritten + differing


def changed_settings(then: Settings, now: Settings, among: tuple[str, ...]) -> list[str]:
    """The keys of cell.toml that differ, of those that match a pattern."""
    if (then.folder / "cell.toml").read_bytes() == (now.folder / "cell.toml").read_bytes():
        return []
    before, after = (
        _bearing_on_motion(_parsed_terms(_documents(each, "cell.toml"), each), each)
        for each in (then, now)
    )
    return changes(before, after, among=among)


def require_same(then: Run, now: Run, among: tuple[str, ...]) -> None:
    """Raise unless what one run measured holds in another, as it does while these terms stay."""
    then.info.require_driven()
    changed = changes(terms_of(then, then.info.arm), terms_of(now, now.info.arm), among=among)
    of_cameras = camera_changes(then.camera_identities, now.camera_identities)
    changed += [key for key in of_cameras if _matches(key, among)]
    if changed:
        raise BadInput(
            "cell-changed",
            f"Since the calibration, {', '.join(changed)} changed. Run `cellcal calibrate`.",
        )


def camera_changes(
    then: Mapping[str, CameraIdentity], now: Mapping[str, CameraIdentity]
) -> list[str]:
    """What the cameras no longer say of themselves."""
    changed = []
    for name in sorted(then.keys() & now.keys()):
        camera = f"the {name} camera" if name else "the camera"
        changed += [f"{camera}'s {key}" for key in now[name].changes_since(then[name])]
    return changed


def _code_terms(settings: Settings) -> Terms:
    """A digest of each file that a camera runs. git may change its line endings."""
    folder, terms = settings.cell_folder, {}
    for camera in settings.config.every_camera.values():
        for path in camera.code_in(folder):
            digest = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n"))
            terms[_CODE + path.relative_to(folder).as_posix()] = digest.hexdigest()
    return terms


def _arm_terms(arm: ArmIdentity) -> Terms:
    # Adding zero turns -0.0 into 0.0.
    return {
        ArmTerm.SERIAL: arm.serial,
        ArmTerm.KINEMATICS: (np.round(arm.links_m, 6) + 0).tolist(),
        ArmTerm.PAYLOAD: round(arm.payload_kg, 3),
        ArmTerm.ACTIVE_TCP: (np.round(arm.active_tcp, 5) + 0).tolist(),
    }


def _same_kinematics(first: Any, second: Any) -> bool:
    """Whether two chains move alike. They may put their frames in other places along the axes."""
    if not np.shape(first) == np.shape(second) == (7, 4, 4):
        return False
    joints = np.random.default_rng(0).uniform(-np.pi, np.pi, (8, 6))
    apart = Chain(np.array(first)).flange(joints) - Chain(np.array(second)).flange(joints)
    return bool(np.abs(apart).max() < 1e-5)


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(key, f"{pattern}*") for pattern in patterns)


def _bearing_on_motion(terms: Terms, settings: Settings) -> Terms:
    """Without what changes no motion, and without the tools that are not on the flange."""
    mounted = f"tools.{settings.stated.tool_name}."
    return {
        key: value
        for key, value in terms.items()
        if key.startswith(mounted) or not _matches(key, (*_WITHOUT_MOTION, "tools."))
    }


def _documents(settings: Settings, *names: str) -> dict[str, Document]:
    return {name: storage.read_toml(settings.folder / name, Document) for name in names or _MODELS}


def _written(documents: Mapping[str, Document]) -> Terms:
    return {key: value for document in documents.values() for key, value in _flattened(document)}


def _parsed_terms(documents: Mapping[str, Document], settings: Settings) -> Terms:
    models = _MODELS | {"cell.toml": type(settings.stated)}
    parsed = {
        name: storage.validate(document, models[name], str(settings.folder / name))
        for name, document in documents.items()
    }
    terms = _written({name: _plain(model) for name, model in parsed.items()})
    # The usual tool's name need not be written where there is only one.
    return terms | {"tool": parsed["cell.toml"].tool_name}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _plain(value: Any) -> Any:
    """A parsed value as tables, lists and numbers, which `==` can compare."""
    if isinstance(value, BaseModel):
        return {
            field.alias or name: _plain(_value_in_use(value, name))
            for name, field in type(value).model_fields.items()
        }
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if is_dataclass(value):
        return [_plain(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return round(value, 12) if isinstance(value, float) else value


def _value_in_use(section: BaseModel, field: str) -> Any:
    """A field's value. For `stated_x`, which may be left out, that of the property `x`."""
    return getattr(section, field.removeprefix("stated_"), getattr(section, field))


def _restore(documents: Mapping[str, Document], key: str, value: Any) -> None:
    """Give a dotted key this value, or remove it for None, in the file that it belongs to."""
    is_taught = key.rpartition(".")[2] in _TAUGHT_KEYS
    table = documents["taught.toml" if is_taught else "cell.toml"]
    while "." in key:
        # A tool's name may hold a dot, so the tables that exist are tried first.
        existing = (name for name in table if key.startswith(f"{name}."))
        name = next(existing, key.partition(".")[0])
        if not isinstance(table.get(name), dict):
            table[name] = {}
        table = table[name]
        key = key.removeprefix(f"{name}.")
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value
