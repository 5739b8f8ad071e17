"""Real time. Every real driver stamps its readings with `time.monotonic`."""

import time
from datetime import UTC, datetime


class RealClock:
    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wall(self) -> datetime:
        return datetime.now(UTC)
