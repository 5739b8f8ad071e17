"""The machine on a running clock, shared by the servers' threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cellcal.sim.machine import Machine


class LiveMachine:
    def __init__(self, machine: Machine, time_scale: float = 1.0) -> None:
        self.world = machine.world
        self._machine, self._scale = machine, time_scale
        self._lock = threading.RLock()
        self._time, self._wall = 0.0, time.monotonic()

    @contextmanager
    def now(self) -> Iterator[tuple[Machine, float]]:
        """Sole use of the machine, and the simulated time. Hold it only briefly."""
        with self._lock:
            wall = time.monotonic()
            self._time += (wall - self._wall) * self._scale
            self._wall = wall
            yield self._machine, self._time
