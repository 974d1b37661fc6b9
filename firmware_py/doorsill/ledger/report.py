"""A space's day, week, month or year, beside the one before and last year's."""

import datetime
import sqlite3
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from doorsill.ledger.database import QUARTER_S
from doorsill.ledger.history import reading_history
from doorsill.ledger.local_time import Calendar
from doorsill.occupancy.hours import OpeningHours

ReportSpan = Literal["day", "week", "month", "year"]

WEEK_QUARTERS = 7 * 96
A_MONDAY = datetime.datetime(1970, 1, 5)
LEAST_WATCHED_S = 900  # of an hour of the week, for its mean to be given

_BY_QUARTER_OF_THE_WEEK = f"""
SELECT (quarter + ?) % {WEEK_QUARTERS} AS place, sum(went_in), sum(went_out), sum(observed_s), sum(groups), max(peak),
    sum(person_s), total(went_in) FILTER (WHERE person_s NOT NULL), count(*) FILTER (WHERE groups IS NULL AND went_in),
    sum(went_in) FILTER (WHERE observed_s > 0)
FROM space_history WHERE space = ? AND quarter >= ? AND quarter < ? GROUP BY place
"""


class Figures(Struct):
    """None wherever nothing is known."""

    first_day: datetime.date
    last_day: datetime.date
    observed: float = 0.0  # the share of the time
    visits: int | None = None
    visits_while_open: int | None = None
    groups: int | None = None
    peak: int | None = None
    mean_stay_s: float | None = None
    per_hour: list[list[float | None]] = []  # mean visits, by weekday from Monday and by hour


class PeriodReport(Struct):
    is_partial: bool  # it has not ended, so the others are cut off at the same point
    this: Figures
    before: Figures
    last_year: Figures | None  # for a year, that is the one before


def report(
    path: Path,
    key: str,
    span: ReportSpan,
    day: datetime.date,
    now_unix: float,
    calendar: Calendar,
    hours: OpeningHours | None,
) -> PeriodReport:
    start_unix = calendar.period_start(calendar.start_of(day), span)
    is_partial = now_unix < calendar.period_end(start_unix, span)
    first_day = calendar.day_of(start_unix)
    # A day or a week is set against the same weekdays.
    a_year_ago = first_day - datetime.timedelta(364 if span in ("day", "week") else 350)

    def figures(database: sqlite3.Connection, within_unix: float) -> Figures:
        its_start_unix = calendar.period_start(within_unix, span)
        its_end_unix = calendar.period_end(its_start_unix, span)
        found = Figures(calendar.day_of(its_start_unix), calendar.day_of(its_end_unix - 1))
        cut_unix = min(its_start_unix + now_unix - start_unix, its_end_unix) if is_partial else its_end_unix
        if cut_unix > its_start_unix:
            _fill(found, _rows(database, key, its_start_unix, cut_unix, calendar), cut_unix - its_start_unix, hours)
        return found

    with reading_history(path) as database:
        last_year = None if span == "year" else figures(database, calendar.start_of(a_year_ago))
        return PeriodReport(is_partial, figures(database, start_unix), figures(database, start_unix - 1), last_year)


class _Row(Struct):
    place: int  # the quarter of the local week
    went_in: int
    went_out: int
    observed_s: float
    groups: int | None
    peak: int | None
    person_s: float | None
    went_in_with_stay: float
    quarters_without_groups: int
    went_in_while_watched: int | None


def _rows(
    database: sqlite3.Connection, key: str, start_unix: int, end_unix: float, calendar: Calendar
) -> Iterator[_Row]:
    """SQLite sums each stretch between two changes of the clocks."""

    def offset_quarters(quarter: int) -> int:
        return int(
            (calendar.local(quarter * QUARTER_S).utcoffset() or datetime.timedelta()).total_seconds() // QUARTER_S
        )

    first, beyond = start_unix // QUARTER_S, int(-(-end_unix // QUARTER_S))
    while first < beyond:
        offset = offset_quarters(first)
        weeks = range(first, beyond + WEEK_QUARTERS, WEEK_QUARTERS)
        changed_by = min(next((it for it in weeks if offset_quarters(it) != offset), beyond), beyond)
        last = first + bisect_left(range(first, changed_by), True, key=lambda it: offset_quarters(it) != offset)
        from_monday = offset + 3 * 96  # Unix time begins on a Thursday
        yield from (_Row(*row) for row in database.execute(_BY_QUARTER_OF_THE_WEEK, (from_monday, key, first, last)))
        first = last


def _fill(figures: Figures, found: Iterator[_Row], length_s: float, hours: OpeningHours | None) -> None:
    if not (rows := list(found)):
        return
    figures.observed = round(min(sum(row.observed_s for row in rows) / length_s, 1), 4)
    figures.visits = sum(row.went_in for row in rows)
    if hours:
        starts = (A_MONDAY + datetime.timedelta(seconds=row.place * QUARTER_S) for row in rows)
        figures.visits_while_open = round(
            sum(row.went_in * hours.open_share(start, 15) for row, start in zip(rows, starts, strict=True))
        )
    if not any(row.quarters_without_groups for row in rows):
        figures.groups = sum(row.groups or 0 for row in rows)
    figures.peak = max((row.peak for row in rows if row.peak is not None), default=None)
    if visits_with_stay := sum(row.went_in_with_stay for row in rows):  # by Little's law
        figures.mean_stay_s = round(sum(row.person_s or 0 for row in rows) / visits_with_stay)
    visits, watched_s = [0] * (7 * 24), [0.0] * (7 * 24)
    for row in rows:
        visits[row.place // 4] += row.went_in_while_watched or 0
        watched_s[row.place // 4] += row.observed_s
    means = [
        round(count * 3600 / max(seconds, 3600), 1) if seconds >= LEAST_WATCHED_S or count else None
        for count, seconds in zip(visits, watched_s, strict=True)
    ]
    figures.per_hour = [means[weekday * 24 : weekday * 24 + 24] for weekday in range(7)]
