"""Real time. Every real driver stamps its readings with `time.monotonic`."""

import time


class RealClock:
    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
