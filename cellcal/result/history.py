"""What a result says about a cell over time: its history, and its schedules."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, FiniteFloat

from cellcal.errors import Verdict
from cellcal.result.parts import Part

EntryKind = Literal["calibrate", "verify", "check", "event", "activate"]
Scope = Literal["quick", "camera-only", "full"]
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)


class Entry(Part):
    """One line of history.jsonl."""

    format: Literal[1] = 1
    time: AwareDatetime = Field(ge=_EARLIEST, lt=_LATEST)
    kind: EntryKind
    verdict: Verdict | None = None
    run: str | None = None
    calibration: str | None = None  # the run that was in force afterwards
    scope: Scope | None = None
    scheduled: bool = False
    simulated: bool | None = None
    worst_mm: FiniteFloat | None = None
    limit_mm: FiniteFloat | None = None
    causes: tuple[str, ...] = ()
    touch_test: Literal["pass", "fail", "unproven"] | None = None
    miss_mm: FiniteFloat | None = None  # at the worst station
    joint_temperatures_c: Annotated[tuple[FiniteFloat, ...], Field(max_length=6)] = ()
    code: str | None = None  # of the event, or of the error that ended the run
    note: str | None = None
    adopted: bool = False  # read from a run's folder, as the run itself wrote no line

    @property
    def label(self) -> str:
        return self.kind if self.scope in (None, "quick") else f"{self.scope} check"

    @property
    def is_conclusive(self) -> bool:
        return self.verdict in ("pass", "fail")


class Trend(Part):
    mm_per_day: float
    checks: int
    crosses_limit: AwareDatetime


class ScheduleSummary(Part):
    name: str
    scope: Scope
    scheduler: str
    when: str
    installed: bool | None  # None where the scheduler could not be asked
    files: list[str]
