"""The operator at a terminal. Everything goes to standard error."""

import sys
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.prompt import Confirm

from cellcal.errors import BadInput


class TerminalOperator:
    def __init__(self, *, approved: bool) -> None:
        self._approved = approved
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._bar: tuple[Progress, TaskID] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, _error: object, _trace: TracebackType | None) -> None:
        self._end_stage()

    def approve(self, plan: str) -> None:
        self._end_stage()
        self._console.print(plan)
        if self._approved:
            return
        if not sys.stdin.isatty():
            raise BadInput(
                "needs-confirmation",
                "The arm moves only after a person confirms, and there is no terminal to ask at. "
                "Run this in a terminal, or give --yes.",
            )
        try:
            agreed = Confirm.ask("Move the arm?", console=Console(stderr=True), default=False)
        except EOFError:
            agreed = False
        if not agreed:
            raise BadInput("not-confirmed", "The plan was not confirmed, so it was not driven.")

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
