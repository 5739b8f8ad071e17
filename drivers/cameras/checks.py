"""What the camera drivers all require, in the same words."""

import warnings
from collections.abc import Mapping
from importlib import import_module
from typing import Any, TypeVar

from cellcal.config.equipment import Camera
from cellcal.errors import BadInput, DeviceFault
from cellcal.result import Finding, info, warning

Device = TypeVar("Device")


def import_sdk(module: str, extra: str) -> Any:
    """A maker's library, which is imported only to connect."""
    try:
        # pypylon's binding warns as it loads, and crashes Python if warnings are errors.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return import_module(module)
    except ModuleNotFoundError:
        why, remedy = "is not installed", f"Run `pip install 'cellcal[{extra}]'`."
    except ImportError as error:
        why = f"cannot be loaded ({error})"
        remedy = "Install what it lacks. On Debian and Ubuntu, that is usually libusb-1.0-0."
    raise BadInput("camera-extra", f"This camera needs {module}, which {why}. {remedy}")


def choose_device(found: Mapping[str, Device], settings: Camera, maker: str) -> Device:
    """Of the cameras `found`, by serial number, the stated one or else the only one."""
    serials = ", ".join(found) or "none"
    if settings.device is None and len(found) > 1:
        raise BadInput(
            "camera-device",
            f"There are several {maker} cameras: {serials}. Set camera.device in cell.toml to the "
            "serial number of this one.",
        )
    serial = str(settings.device or next(iter(found), ""))
    if serial not in found:
        which = f" with the serial number {serial}" if serial else ""
        raise DeviceFault(
            "camera-unreachable",
            f"No {maker} camera{which} is connected (found: {serials}). Check camera.device, the "
            "cable and the power, and that the maker's own viewer finds it.",
        )
    return found[serial]


def require_size(size: tuple[int, int], settings: Camera) -> None:
    if size != settings.size:
        raise BadInput(
            "camera-size",
            "The camera gives {}x{}, not {}x{}. ".format(*size, *settings.size)
            + "Set camera.size_px to a size that it offers.",
        )


def lock_note(control: str, value: int, stated: int | None) -> Finding:
    """That the focus or the exposure is held, and whether cell.toml says at what."""
    if stated is not None:
        return info(f"camera-{control}", f"The {control} is locked at {value}.")
    return warning(
        f"camera-{control}-unstated",
        f"The {control} is held as it was found. Set camera.{control} = {value} before you "
        "calibrate, so that every run uses the same.",
    )


def not_taken(setting: str, value: object, why: object) -> BadInput:
    return BadInput(
        "camera-unlocked",
        f"The camera does not take {setting} = {value} ({why}). Give a name and a value that its "
        "maker's viewer offers, and close other programs that control the camera.",
    )


def not_held(setting: str, value: object, wanted: object) -> BadInput:
    return BadInput(
        "camera-unlocked",
        f"The camera's {setting} is {value}, not {wanted}. Give a value that it takes, and close "
        "other programs that control the camera.",
    )


def lost(camera: str, what: str, link: str = "cable") -> DeviceFault:
    return DeviceFault(
        "camera-lost",
        f"The camera {camera} {what}. Check its {link} and its power, and that no other program "
        "uses it.",
    )
