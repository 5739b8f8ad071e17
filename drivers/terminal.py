"""The operator at a terminal. Everything goes to standard error."""

import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.prompt import Confirm

from cellcal.errors import BadInput, DeviceFault

DEFLECT_WITHIN = 180.0


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _require_terminal(reason: str, instead: str) -> None:
    if not _has_terminal():
        raise BadInput(
            "needs-confirmation",
            f"{reason}, and there is no terminal to ask at. Run this in a terminal, or give "
            f"{instead}.",
        )


class TerminalOperator:
    def __init__(self, *, approved: bool) -> None:
        self._approved = approved
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar: tuple[Progress, TaskID] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, _error: object, _trace: TracebackType | None) -> None:
        self._end_stage()

    def approve(self, plan: str) -> None:
        self._end_stage()
        self._console.print(plan, soft_wrap=True)
        if self._approved:
            return
        _require_terminal("The arm moves only after a person confirms", "--yes")
        try:
            agreed = Confirm.ask(
                "Do you approve this motion?", console=Console(stderr=True), default=False
            )
        except EOFError:
            agreed = False
        if not agreed:
            raise BadInput("not-confirmed", "The plan was not confirmed, so it was not driven.")

    def deflect(self, tripped: Callable[[], bool]) -> bool:
        if self._approved or not _has_terminal():
            return False
        self._console.print(
            "The arm will not move yet. Push the stylus by hand, to test the probe."
        )
        deadline = time.monotonic() + DEFLECT_WITHIN
        while not tripped():
            if time.monotonic() > deadline:
                raise DeviceFault(
                    "probe-dead", "The probe was not seen to trip. Check its cable and its wiring."
                )
            time.sleep(0.01)
        return True

    def pose(self, instruction: str, feedback: Callable[[], str]) -> None:
        _require_terminal("Teaching asks for each pose", "one pose's name and --now")
        self._console.print(f"{instruction} Then press Enter.")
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
