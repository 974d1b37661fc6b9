"""Opening hours, as people write them: "Mon-Fri 09:00-20:00", "Sat, Sun 10:00-14:00, 15:00-02:00", "daily 6-22"."""

import datetime
import re
from collections.abc import Iterable

from doorsill.errors import DoorsillError

DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MIN = 24 * 60
WEEK_MIN = 7 * DAY_MIN

_DASH = r"\s*(?:-|\u2013|\u2014|to)\s*"
_TIME = r"(\d{1,2})(?:[:.](\d\d))?"


class OpeningHours:
    """A time that ends before it starts runs past midnight."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._is_open = bytearray(WEEK_MIN)
        for entry in entries:
            try:
                self._add(entry.lower())
            except ValueError:
                example = '"Mon-Fri 09:00-20:00"'
                raise DoorsillError(f"the hours {entry[:64]!r} are not understood; write them like {example}") from None

    def open_share(self, local: datetime.datetime, minutes: int = 1) -> float:
        """How much of the next so many minutes it is open for."""
        first = local.weekday() * DAY_MIN + local.hour * 60 + local.minute
        return sum(self._is_open[minute % WEEK_MIN] for minute in range(first, first + minutes)) / minutes

    def _add(self, entry: str) -> None:
        days, digit, rest = re.split(r"(\d)", entry, maxsplit=1)
        for day in _days(days.strip(" :")):
            for span in (digit + rest).split(","):
                start, end = _minutes(span)
                for minute in range(start, end if end > start else end + DAY_MIN):
                    self._is_open[(day * DAY_MIN + minute) % WEEK_MIN] = 1


def _days(text: str) -> list[int]:
    if text in ("", "daily"):
        return list(range(7))
    days = []
    for part in text.split(","):
        first, *others = map(_day, re.split(_DASH, part.strip(), maxsplit=1))
        days += [(first + step) % 7 for step in range(((others or [first])[0] - first) % 7 + 1)]
    return days


def _day(text: str) -> int:
    (number,) = (number for number, name in enumerate(DAY_NAMES) if len(text) > 1 and name.startswith(text))
    return number


def _minutes(span: str) -> tuple[int, int]:
    if not (match := re.fullmatch(_TIME + _DASH + _TIME, span.strip())):
        raise ValueError(span)
    start_hour, start_minute, end_hour, end_minute = (int(number or 0) for number in match.groups())
    start, end = start_hour * 60 + start_minute, end_hour * 60 + end_minute
    # "9-5" could as well end in the afternoon as in the night.
    is_ambiguous = match[4] is None and end <= start < DAY_MIN / 2
    if max(start_minute, end_minute) > 59 or start >= DAY_MIN or end > DAY_MIN or is_ambiguous:
        raise ValueError(span)
    return start, end
