"""Local hours, days, weeks and months, some of which are short or long."""

import datetime
import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

QUARTER_S = 900  # every time zone's hours and days begin on a quarter
DAY_QUARTERS = 96
WEEK_QUARTERS = 7 * DAY_QUARTERS

Interval = Literal["quarter", "hour", "day", "week", "month", "year"]
TimeZone = datetime.tzinfo | None  # None is the system's

# From a period's start, this much later is always in the next one.
_INTO_NEXT_S: dict[Interval, int] = {
    "quarter": QUARTER_S,
    "hour": 3600,
    "day": 36 * 3600,
    "week": 10 * 86400,
    "month": 45 * 86400,
    "year": 400 * 86400,
}


class SystemZone(datetime.tzinfo):
    """The system's time zone as an object, for code to which None would mean UTC."""

    def utcoffset(self, moment: datetime.datetime | None) -> datetime.timedelta | None:
        return moment.replace(tzinfo=None).astimezone().utcoffset() if moment else None

    def fromutc(self, moment: datetime.datetime) -> datetime.datetime:
        time_unix = moment.replace(tzinfo=datetime.timezone.utc).timestamp()
        return datetime.datetime.fromtimestamp(time_unix).replace(tzinfo=self)

    def dst(self, moment: datetime.datetime | None) -> None:
        return None

    def tzname(self, moment: datetime.datetime | None) -> None:
        return None


def system_zone_name() -> str:
    """The name of the system's zone, such as "Europe/Berlin", or "" where it does not say."""
    name = os.environ.get("TZ", "").lstrip(":") or os.path.realpath("/etc/localtime")
    return name.rpartition("zoneinfo/")[2].removeprefix("/etc/localtime")


class Calendar(NamedTuple):
    """A day, and with it each week, month and year, begins at `day_start`."""

    zone: TimeZone = None
    day_start: datetime.time = datetime.time()

    def day_of(self, time_unix: float) -> datetime.date:
        day = datetime.datetime.fromtimestamp(time_unix, self.zone).date()
        return day if time_unix >= self.start_of(day) else day - datetime.timedelta(1)

    def start_of(self, day: datetime.date) -> int:
        return int(datetime.datetime.combine(day, self.day_start, self.zone).timestamp())

    def period_start(self, time_unix: float, by: Interval) -> int:
        if by == "quarter":
            return int(time_unix // QUARTER_S * QUARTER_S)
        if by == "hour":  # they begin at the same minute as the day does, so that none lies in two days
            local = datetime.datetime.fromtimestamp(int(time_unix), self.zone)
            return int(time_unix) - (local.minute - self.day_start.minute) % 60 * 60 - local.second
        day = self.day_of(time_unix)
        if by == "week":
            day -= datetime.timedelta(day.weekday())
        elif by != "day":
            day = day.replace(day=1, month=day.month if by == "month" else 1)
        return self.start_of(day)

    def period_end(self, start_unix: int, by: Interval) -> int:
        return self.period_start(start_unix + _INTO_NEXT_S[by], by)

    def periods(self, start_unix: float, end_unix: float, by: Interval) -> Iterator[tuple[int, int]]:
        """The start and the end of each period that overlaps that time."""
        start = self.period_start(start_unix, by)
        while start < end_unix:
            end = self.period_end(start, by)
            yield start, end
            start = end

    def local(self, time_unix: float) -> datetime.datetime:
        return datetime.datetime.fromtimestamp(time_unix, datetime.timezone.utc).astimezone(self.zone)

    def iso_time(self, time_unix: float) -> str:
        return self.local(time_unix).isoformat(timespec="seconds")

    def next_occurrence(self, time_of_day: datetime.time, after_unix: float) -> float:
        """The next moment with that time of day. It comes once a day, even when the clocks skip or repeat it."""
        today = self.local(after_unix).date()
        days = (today + datetime.timedelta(ahead) for ahead in range(3))
        moments = (datetime.datetime.combine(day, time_of_day, self.zone).timestamp() for day in days)
        return next(moment for moment in moments if moment > after_unix)
