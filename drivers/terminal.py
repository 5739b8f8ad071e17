"""The operator at a terminal. Everything goes to standard error."""

import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

import numpy as np
import typer
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.prompt import Confirm

from cellcal.arrays import Array
from cellcal.drivers.protocols import JOG_STEPS, Step
from cellcal.errors import BadInput, DeviceFault

DEFLECT_WITHIN = 180.0
JOG_KEYS = {
    "d": (1, 0, 0),
    "a": (-1, 0, 0),
    "w": (0, 1, 0),
    "s": (0, -1, 0),
    "r": (0, 0, 1),
    "f": (0, 0, -1),
}
JOG_HELP = (
    "  Along the base: d and a for X, w and s for Y, r up, f down. One step for each press.\n"
    "  Steps: 1 for 2 mm, 2 for 0.5 mm (as now, and the most downward), 3 for 0.1 mm.\n"
    "  Enter when the tip is there, or q to give up."
)


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _require_terminal(reason: str, instead: str) -> None:
    if not _has_terminal():
        raise BadInput(
            "needs-confirmation",
            f"{reason}, and there is no terminal to ask at. Run this in a terminal, or give "
            f"{instead}.",
        )


def _agrees(question: str) -> bool:
    try:
        return Confirm.ask(question, console=Console(stderr=True), default=False)
    except EOFError:
        return False


def _discard_typed_keys() -> None:
    """A key that was pressed while the arm moved must not move it, or confirm anything."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


class TerminalOperator:
    def __init__(self, *, approved: bool) -> None:
        self._approved = approved
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar: tuple[Progress, TaskID] | None = None
        self._jogging, self._step = "", JOG_STEPS[1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, _error: object, _trace: TracebackType | None) -> None:
        self._end_stage()

    def approve(self, plan: str) -> None:
        self._end_stage()
        if _has_terminal() and not self._approved:
            _discard_typed_keys()
        self._console.print(plan, soft_wrap=True)
        if self._approved:
            return
        _require_terminal("The arm moves only after a person confirms", "--yes")
        if not _agrees("Do you approve this motion?"):
            raise BadInput("not-confirmed", "The plan was not confirmed, so it was not driven.")

    def require_presence(self, reason: str) -> None:
        if not _has_terminal():
            raise BadInput(
                "needs-operator",
                f"{reason}, and there is no terminal to ask at. Run this in a terminal: --yes "
                "never answers for a hand that may be in the cell.",
            )

    def carry_out(self, step: Step) -> None:
        self.require_presence("The next step needs a person")
        self._end_stage()
        _discard_typed_keys()
        self._console.print(f"The arm is stopped. {step.text}", soft_wrap=True)
        if not _agrees("Is that done, and is everyone clear of the cell?"):
            raise BadInput("not-confirmed", "The step was not confirmed, so the arm stays still.")

    def jog(self, station: str | None, instruction: str) -> Array | None:
        self.require_presence("The tip is jogged by keyboard")
        self._end_stage()
        if instruction != self._jogging:
            self._jogging = instruction
            self._console.print(f"{instruction}\n{JOG_HELP}", soft_wrap=True)
        while True:
            _discard_typed_keys()
            try:
                key = typer.getchar()
            except EOFError:
                key = "q"
            if key == "q":
                raise BadInput("not-confirmed", "Jogging was given up, so the arm stays still.")
            if key in ("\r", "\n"):
                self._jogging, self._step = "", JOG_STEPS[1]
                return None
            if key in JOG_KEYS:
                return np.multiply(self._step, JOG_KEYS[key], dtype=float)
            if key in ("1", "2", "3"):
                self._step = JOG_STEPS[int(key) - 1]
                self._console.print(f"Steps of {1000 * self._step:g} mm")

    def deflect(self, tripped: Callable[[], bool]) -> bool:
        if self._approved or not _has_terminal():
            return False
        self._console.print(
            "The arm will not move yet. Push the stylus or the setter by hand, as a test."
        )
        deadline = time.monotonic() + DEFLECT_WITHIN
        while not tripped():
            if time.monotonic() > deadline:
                raise DeviceFault(
                    "probe-dead", "The probe was not seen to trip. Check its cable and its wiring."
                )
            time.sleep(0.01)
        return True

    def pose(self, name: str, instruction: str, feedback: Callable[[], str]) -> None:
        _require_terminal("Teaching asks for each pose", "one pose's name and --now")
        self._console.print(f"{name}: {instruction} Then press Enter.")
        entered = threading.Thread(target=sys.stdin.readline, daemon=True)
        with Live(
            console=self._console, auto_refresh=False, redirect_stdout=False, transient=True
        ) as line:
            entered.start()
            while entered.is_alive():
                line.update(feedback(), refresh=True)
                entered.join(0.05)

    def progress(self, stage: str, done: int, total: int) -> None:
        if self._bar is None:
            columns = (
                TextColumn("{task.description:<24}", markup=False),
                BarColumn(),
                MofNCompleteColumn(),
            )
            bar = Progress(
                *columns, console=self._console, auto_refresh=False, redirect_stdout=False
            )
            bar.start()
            self._bar = bar, bar.add_task(stage)
        bar, task = self._bar
        bar.update(task, description=stage, completed=done, total=total, refresh=True)
        if done == total:
            self._end_stage()

    def _end_stage(self) -> None:
        if self._bar:
            self._bar[0].stop()
            self._bar = None
