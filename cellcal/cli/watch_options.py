"""Options that `record` and `listen` share."""

import re
from typing import Annotated

import typer

from cellcal.cli.options import MountName
from cellcal.errors import BadInput

CameraDevice = Annotated[
    str | None,
    typer.Option(
        "--camera",
        metavar="DEVICE",
        help="For a new cell: a number, a path, a URL, realsense or basler. With several: a name.",
    ),
]
BoardSpec = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="For a new cell: such as charuco:9x7:20:15:DICT_5X5_250."),
]
NewMount = Annotated[MountName | None, typer.Option(help="For a new cell: where the camera is.")]
Size = Annotated[
    str | None,
    typer.Option(metavar="WxH", help="For a new cell: the picture's size, if not 1280x720."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Carry on with an unfinished recording.")]
Accept = Annotated[
    bool, typer.Option("--accept-unproven", help="Put a result in force without a touch test.")
]


def pixels(size: str | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,5})x([0-9]{1,5})", size)):
        raise BadInput("usage", "Give --size as width and height in pixels, such as 1920x1080.")
    return int(found[1]), int(found[2])


def announce(what: str) -> None:
    """Scripts wait for this line."""
    from cellcal.console import clear_line, plain_console

    clear_line(plain_console())
    print(f"ready: {what}", flush=True)
