"""Follow a probe in a thread, so that each edge is stamped as it comes and none is missed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from cellcal.config.wiring import MS, ProbeWiring
from cellcal.drivers import clock
from cellcal.drivers.probes.port import lost
from cellcal.drivers.protocols import ProbeState
from cellcal.errors import DeviceFault
from cellcal.result import Finding

TICK = 1 * MS
# A device that reports only changes cannot prove that it is alive.
PROOF_OF_LIFE = 3


@dataclass(frozen=True)
class Report:
    triggered: bool
    age: float = 0.0  # when it was collected


class Source(Protocol):
    sampled: bool  # a change shows only in the next regular report

    def collect(self) -> list[Report]:
        """All that has come since the last call, without waiting."""

    def advice(self) -> str:
        """What to check if no reports come."""


class WatchedProbe:
    def __init__(self, source: Source, settings: ProbeWiring, notes: list[Finding]) -> None:
        self.notes = notes
        self._source, self._settings = source, settings
        self._news = threading.Condition()
        self._state = ProbeState(True, clock.now())
        self._unread_trip: ProbeState | None = None
        self._heard_at = -float("inf")
        self._steady_reports = 0
        self._failure: Exception | None = None

    def read(self) -> ProbeState:
        """A trip since the last read is given once, with its first edge, even if it is over.

        Only if a report is overdue does this wait, and then within the silence limit. Our own
        computing may have held the thread up, and that says nothing against the probe.
        """
        limit = self._settings.silence_limit
        grace = (limit - self._settings.period) * 2 / 3
        with self._news:
            fresh = self._news.wait_for(
                lambda: self._failure or self._unread_trip or self._silence() < limit - grace, grace
            )
            self._require_link()
            if not fresh:
                raise DeviceFault(
                    "probe-stale",
                    f"The probe has not reported for {self._silence() / MS:.0f} ms. Check its "
                    "cable and its power. If this PC is too busy, raise probe.delay_ms, which "
                    "slows the moves near a target.",
                )
            state, self._unread_trip = self._unread_trip or self._state, None
            return state

    def await_reports(self) -> None:
        patience = self._settings.boot + PROOF_OF_LIFE * self._settings.period
        with self._news:
            alive = self._news.wait_for(
                lambda: self._failure or self._steady_reports >= PROOF_OF_LIFE, patience
            )
            self._require_link()
            # A board's pins may float while it starts.
            self._unread_trip = None
        if not alive:
            raise DeviceFault(
                "probe-silent",
                f"The probe on {self._settings.port} did not report regularly within "
                f"{patience:.1f} s. {self._source.advice()}",
            )

    def follow(self, closing: threading.Event) -> None:
        try:
            while not closing.is_set():
                if reports := self._source.collect():
                    self._take(reports, clock.now())
                time.sleep(TICK)
        except Exception as error:
            with self._news:
                self._failure = error
                self._news.notify_all()

    def _take(self, reports: list[Report], now: float) -> None:
        with self._news:
            gap = now - self._heard_at
            steady = gap < self._settings.silence_limit
            self._steady_reports = self._steady_reports + 1 if steady else 1
            for report in reports:
                if report.triggered == self._state.triggered:
                    continue
                since = max(now - report.age, self._state.since)
                if report.triggered and self._source.sampled:
                    # It tripped at some time between two samples.
                    since = max(now - min(gap, self._settings.silence_limit) / 2, self._state.since)
                self._state = ProbeState(report.triggered, since)
                if report.triggered and self._unread_trip is None:
                    self._unread_trip = self._state
            self._heard_at = now
            self._news.notify_all()

    def _silence(self) -> float:
        return clock.now() - self._heard_at

    def _require_link(self) -> None:
        if self._failure:
            raise lost(str(self._settings.port), self._failure)


@contextmanager
def watch(source: Source, settings: ProbeWiring, notes: list[Finding]) -> Iterator[WatchedProbe]:
    probe, closing = WatchedProbe(source, settings, notes), threading.Event()
    thread = threading.Thread(target=probe.follow, args=(closing,), name="probe", daemon=True)
    thread.start()
    try:
        probe.await_reports()
        yield probe
    finally:
        closing.set()
        thread.join(timeout=1)
