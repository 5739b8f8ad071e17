"""How text and signs of life are put on a terminal. In a pipe or a log, both stay plain."""

import re
import textwrap

from rich.console import Console
from rich.control import Control
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.segment import ControlType
from rich.text import Text

WIDEST = 100  # longer lines are hard to read
_NO_BREAK = "\N{NO-BREAK SPACE}"


def plain_console(*, stderr: bool = True) -> Console:
    """A console that takes no text for markup, since users' words pass through it."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(console: Console, text: str, label: str = "", style: str = "") -> None:
    """Print text. Lines break between words, and never inside a path or a `command`."""
    text = f"{label} {text}" if label else text
    if console.is_terminal:
        width = min(console.width, WIDEST)
        text = "\n".join(_wrapped(line, width, hanging=bool(label)) for line in text.split("\n"))
    shown = Text(text)
    shown.stylize(style, 0, len(label))
    clear_line(console)
    console.print(shown, soft_wrap=True)


def clear_line(console: Console) -> None:
    """A spinner may be there. It draws itself again below what is printed next."""
    if console.is_interactive:
        console.control(Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2)))


def _wrapped(line: str, width: int, *, hanging: bool) -> str:
    indent = len(line) - len(line.lstrip())
    return textwrap.fill(
        re.sub("`[^`]*`", lambda quoted: quoted[0].replace(" ", _NO_BREAK), line),
        width,
        subsequent_indent=" " * (indent + 2 if hanging or indent else 0),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace(_NO_BREAK, " ")


def working(what: str) -> Progress:
    """A spinner and a clock, for a step that cannot be counted. It leaves nothing behind."""
    console = plain_console()
    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=console,
        refresh_per_second=3,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    display.add_task(what, total=None)
    return display


def counting(what: str, total: int) -> Progress:
    """A bar, whose last state stays on the screen."""
    console = plain_console()
    display = Progress(
        TextColumn("{task.description:<24}", markup=False),
        *([BarColumn()] if console.is_interactive else []),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        auto_refresh=console.is_interactive,
        refresh_per_second=1,
        redirect_stdout=False,
    )
    display.add_task(what, total=total)
    return display
