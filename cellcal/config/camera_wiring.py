"""The keys of cell.toml that say how a camera is read."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationInfo,
    model_validator,
)

from cellcal.config.fields import Section
from cellcal.config.wiring import FROM_MS

STREAM_SCHEMES = ("http", "https", "rtsp", "rtsps")
IMAGE_FILE = "{file}"  # in a command
OWN_CLASS = "module:class"

# The keys that each driver takes.
DRIVER_KEYS = {
    "opencv": {"device", "delay_ms", "timeout_ms", "exposure", "focus", "pixel_format"},
    "realsense": {"device", "delay_ms", "timeout_ms", "exposure", "options"},
    "basler": {"device", "timeout_ms", "exposure", "options"},
    "command": {"command", "delay_ms", "timeout_ms"},
    OWN_CLASS: {"options"},
}
_SERIAL_NUMBER = "its serial number, if there are several of its make"
DEVICE_WORDS = {
    "opencv": "a number, a path, or a stream's URL",
    "realsense": _SERIAL_NUMBER,
    "basler": _SERIAL_NUMBER,
}


def _driver(driver: str) -> str:
    module, _, name = driver.partition(":")
    is_class = all(part.isidentifier() for part in (*module.split("."), name))
    if not (is_class or driver in DRIVER_KEYS):
        raise ValueError(f"should be one of {', '.join(DRIVER_KEYS)}")
    return driver


def _device(device: object, key: ValidationInfo) -> int | str:
    if key.data.get("driver", "opencv") != "opencv":
        if not isinstance(device, int | str) or device == "":
            raise ValueError("should be the camera's serial number")
        return str(device)
    if not isinstance(device, int | str) or device == "":
        raise ValueError("should be a camera's number, its device path or a stream's URL")
    if re.fullmatch(r"-?[0-9]+", str(device)):
        if not 0 <= int(device) < 100:
            raise ValueError(
                "should be a camera's number from 0 to 99. A serial number goes with a `driver`"
            )
        return int(device)
    scheme, is_url, _ = str(device).partition("://")
    if is_url and scheme not in STREAM_SCHEMES:
        raise ValueError(f"should be a live stream, over one of {', '.join(STREAM_SCHEMES)}")
    return device


def _command(command: object) -> list[str]:
    words = command if isinstance(command, list) else []
    is_text = all(isinstance(word, str) and "\0" not in word for word in words)
    if not (is_text and any(IMAGE_FILE in word for word in words[1:])):
        raise ValueError(
            f"should list a program and its arguments, with {IMAGE_FILE} where the image is to be "
            f'written, as in ["grab", "--out", "{IMAGE_FILE}"]'
        )
    return words


class CameraWiring(Section):
    driver: Annotated[str, AfterValidator(_driver)] = "opencv"
    device: Annotated[int | str, PlainValidator(_device)] | None = None
    command: Annotated[list[str], PlainValidator(_command)] | None = None
    delay: Annotated[float, Field(ge=10, le=5000), FROM_MS] = Field(100, alias="delay_ms")
    timeout: Annotated[float, Field(ge=200, le=60_000), FROM_MS] = Field(5000, alias="timeout_ms")
    pixel_format: Literal["YUYV", "MJPG"] | None = None
    # In the camera's own units, and by its own names.
    focus: Annotated[int, Field(strict=True, ge=0, le=65_535)] | None = None
    exposure: Annotated[int, Field(strict=True, ge=-20, le=1_000_000)] | None = None
    options: dict[str, StrictBool | StrictInt | StrictFloat | str] = Field({}, max_length=100)

    @property
    def runs(self) -> str | None:
        """The user's own command or class, if the camera is read by one."""
        if self.command:
            return " ".join(self.command)
        return self.driver if ":" in self.driver else None

    def code_in(self, folder: Path) -> list[Path]:
        """The files in a cell's folder that the command or the class names."""
        names = self.command or []
        if ":" in self.driver:
            module = self.driver.partition(":")[0].replace(".", "/")
            names = [f"{module}.py"]
        # Unlike Path's own methods, these do not raise on a word that is too long for a name.
        paths = (Path(os.path.realpath(folder / name)) for name in names)
        return [path for path in filter(os.path.isfile, paths) if path.is_relative_to(folder)]

    @model_validator(mode="after")
    def _keys_suit_the_driver(self) -> Self:
        fields = CameraWiring.model_fields
        given = {fields[name].alias or name for name in self.model_fields_set & fields.keys()}
        taken = DRIVER_KEYS[OWN_CLASS if ":" in self.driver else self.driver]
        # A stray key usually means that `driver` was forgotten.
        if stray := given - taken - {"driver"}:
            key = min(stray)
            owners = " or ".join(f'"{name}"' for name, keys in DRIVER_KEYS.items() if key in keys)
            raise ValueError(f'should have {key} only with driver = {owners}, not "{self.driver}"')
        if self.driver == "command" and not self.command:
            raise ValueError('should have command, since its driver is "command"')
        return self
