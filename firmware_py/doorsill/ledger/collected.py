"""The devices whose history a ledger holds: its own, and those that it has collected."""

import contextlib
import datetime
import time
import zoneinfo
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from doorsill.config.labels import Label, distinct_names
from doorsill.ledger import days
from doorsill.ledger.days import ALL_LINES, Series
from doorsill.ledger.history import History
from doorsill.local_time import QUARTER_S, Calendar

SAME_WATCH = 0.005  # periods are compared only if the shares of them that were observed differ by less


class StoredDevice(NamedTuple):
    id: str
    name: str
    calendar: Calendar
    lines: Mapping[str, Label]  # by key
    series_id: str  # under which its history is stored: its id, or "" for this device
    is_dismissed: bool = False

    @property
    def line_names(self) -> dict[str, str]:
        return distinct_names(self.lines)


class VisitCount(Struct, frozen=True):
    count: int
    observed: float  # the share of the time


class Comparison(Struct, frozen=True):
    period: VisitCount | None  # None where there is no data
    before: VisitCount | None
    change: float | None  # as a share; None where a gap would pass for one


def calendar_of(timezone: str, day_starts_at: str) -> Calendar:
    """The calendar that another device reports. A part that cannot be understood is left at its default."""
    zone = None
    day_start = datetime.time()
    with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        zone = zoneinfo.ZoneInfo(timezone)
    with contextlib.suppress(ValueError):
        hour, minute = map(int, day_starts_at.split(":")[:2])
        day_start = datetime.time(hour, minute - minute % 15)
    return Calendar(zone, day_start)


def compare(history: History, device: StoredDevice, first: datetime.date, last: datetime.date) -> Comparison:
    """Set a device's visits on these local days against the period before, up to the same point in both."""
    beyond = last + datetime.timedelta(1)
    start_unix, end_unix, before_unix = map(device.calendar.start_of, (first, beyond, _day_before(first, beyond)))
    now_unix = time.time()
    before_end_unix = start_unix if now_unix >= end_unix else min(before_unix + now_unix - start_unix, start_unix)
    period = _visits(history, device, start_unix, min(end_unix, now_unix))
    before = _visits(history, device, before_unix, before_end_unix)
    if period and before and before.count and abs(period.observed - before.observed) < SAME_WATCH:
        return Comparison(period, before, round(period.count / before.count - 1, 4))
    return Comparison(period, before, None)


def _day_before(first: datetime.date, beyond: datetime.date) -> datetime.date:
    """The first day of the period before. Whole months are compared with as many whole months."""
    if first.day == beyond.day == 1:
        month = 2 * (first.year * 12 + first.month - 1) - (beyond.year * 12 + beyond.month - 1)
        return datetime.date(month // 12, month % 12 + 1, 1)
    return first - (beyond - first)


def _visits(history: History, device: StoredDevice, start_unix: float, end_unix: float) -> VisitCount | None:
    if end_unix <= start_unix:
        return None
    first, beyond = int(start_unix // QUARTER_S), -int(-end_unix // QUARTER_S)
    count, observed_ms = days.visits_and_observed_ms(
        history.database, Series(ALL_LINES, device.series_id), first, beyond
    )
    observed = round(min(observed_ms / 1000 / (end_unix - start_unix), 1), 4)
    return VisitCount(count, observed) if count or observed_ms else None
