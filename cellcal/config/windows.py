"""Times of the week, on the wall clock of the computer that drives the cell."""

import re
from dataclasses import dataclass
from typing import Self

DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EVERY_DAY = tuple(range(7))
DAY_MINUTES = 24 * 60

_TO = r"\s*(?:-|\u2013|\.\.)\s*"
_TIME = r"[0-9]{1,2}:[0-9]{2}"


def _day(name: str) -> int:
    for day, whole in enumerate(DAY_NAMES):
        if name.strip().title() in (whole, whole[:3]):
            return day
    raise ValueError(f"should name days as in Mon-Fri or Sat,Sun, and not {name.strip()!r}")


def parse_days(text: str) -> tuple[int, ...]:
    """Monday is 0. A range may run over the weekend."""
    days: set[int] = set()
    for part in text.split(","):
        ends = [_day(name) for name in re.split(_TO, part, maxsplit=1)]
        days.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    return tuple(sorted(days))


def parse_time(text: str) -> int:
    """Minutes since midnight."""
    if re.fullmatch(_TIME, text):
        hours, minutes = map(int, text.split(":"))
        if minutes < 60 and 60 * hours + minutes <= DAY_MINUTES:
            return 60 * hours + minutes
    raise ValueError(f"should give a time on the 24-hour clock, as in 02:30, and not {text!r}")


def days_text(days: tuple[int, ...]) -> str:
    return ",".join(DAY_NAMES[day][:3] for day in days)


def time_text(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"


@dataclass(frozen=True)
class Window:
    """It opens on each of `days`, and may close after midnight."""

    text: str
    days: tuple[int, ...]
    opens: int
    minutes: int

    @classmethod
    def parse(cls, text: object) -> Self:
        plain = " ".join(text.split()) if isinstance(text, str) else ""
        found = re.fullmatch(rf"(?:(.+) )?({_TIME}){_TO}({_TIME})", plain)
        if not found:
            raise ValueError('should be like "02:00-04:00" or "Mon-Fri 22:30-01:00"')
        opens, closes = parse_time(found[2]), parse_time(found[3])
        if opens in (closes, DAY_MINUTES):
            raise ValueError("should open before it closes. A whole day is 00:00-24:00")
        days = parse_days(found[1]) if found[1] else EVERY_DAY
        return cls(plain, days, opens, closes - opens + DAY_MINUTES * (closes < opens))

    def holds(self, day: int, minute: int) -> bool:
        return any(
            ((day - opening) * DAY_MINUTES + minute - self.opens) % (7 * DAY_MINUTES) < self.minutes
            for opening in self.days
        )
