"""A space's day, week, month or year, beside the one before and last year's."""

import datetime
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from doorsill.ledger import days
from doorsill.ledger.days import GROUPS_IN, IN, OBSERVED_MS, UNGROUPED
from doorsill.ledger.filling import fill
from doorsill.ledger.history import History, Subject, of_space, open_shares, reading_history
from doorsill.ledger.levels import UNKNOWN
from doorsill.local_time import QUARTER_S, WEEK_QUARTERS, Calendar
from doorsill.occupancy.hours import OpeningHours

ReportSpan = Literal["day", "week", "month", "year"]

LEAST_WATCHED_S = 900  # of an hour of the week, for its mean to be given


class Figures(Struct):
    """The figures of one period. Each is None where nothing is known."""

    first_day: datetime.date
    last_day: datetime.date
    observed: float = 0.0  # the share of the time
    known: float = 0.0  # the share that was observed or could be filled
    visits: int | None = None
    estimated_visits: int | None = None  # with gaps filled
    visits_while_open: int | None = None
    groups: int | None = None
    peak: int | None = None
    mean_stay_s: float | None = None
    per_hour: list[list[float | None]] = []  # mean visits, by weekday from Monday and by hour


class PeriodReport(Struct):
    is_partial: bool  # it is in progress, so the others are cut off at the same point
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
    is_partial = start_unix <= now_unix < calendar.period_end(start_unix, span)
    first_day = calendar.day_of(start_unix)
    # A day or a week is set against the same weekdays.
    a_year_ago = first_day - datetime.timedelta(364 if span in ("day", "week") else 350)

    def figures(history: History, within_unix: float) -> Figures:
        its_start_unix = calendar.period_start(within_unix, span)
        its_end_unix = calendar.period_end(its_start_unix, span)
        found = Figures(calendar.day_of(its_start_unix), calendar.day_of(its_end_unix - 1))
        cut_unix = min(its_start_unix + now_unix - start_unix if is_partial else now_unix, its_end_unix)
        if cut_unix > its_start_unix:
            _add_up(found, history, of_space(key), its_start_unix, cut_unix, calendar, hours)
        return found

    with reading_history(path) as history:
        last_year = None if span == "year" else figures(history, calendar.start_of(a_year_ago))
        return PeriodReport(is_partial, figures(history, start_unix), figures(history, start_unix - 1), last_year)


def _add_up(
    figures: Figures,
    history: History,
    subject: Subject,
    start_unix: int,
    end_unix: float,
    calendar: Calendar,
    hours: OpeningHours | None,
) -> None:
    first, beyond = start_unix // QUARTER_S, int(-(-end_unix // QUARTER_S))
    quarters = history.quarters(subject, first, beyond)
    visits = quarters[IN]
    observed_s = quarters[OBSERVED_MS] / 1000
    has_data = days.has_data(quarters)
    filling = fill(history, subject, first, beyond, calendar)
    if (has_data | filling.is_known).any():
        known_s = np.where(filling.is_known, QUARTER_S, observed_s)
        figures.known = round(min(float(known_s.sum()) / (end_unix - start_unix), 1), 4)
        figures.estimated_visits = int(visits.sum() + filling.missed[0].sum())
    if not has_data.any():
        return
    places = days.local_quarters(calendar, first, beyond) % WEEK_QUARTERS
    figures.observed = round(min(float(observed_s.sum()) / (end_unix - start_unix), 1), 4)
    figures.visits = int(visits.sum())
    if hours:
        figures.visits_while_open = round(float(visits @ open_shares(hours)[places]))
    if not quarters[UNGROUPED].any():
        figures.groups = int(quarters[GROUPS_IN].sum())
    peaks, person_s = history.levels(subject, first, beyond)
    if (is_estimated := has_data & (peaks != UNKNOWN)).any():
        figures.peak = int(peaks[is_estimated].max())
    if visits_with_stay := int(visits[is_estimated].sum()):  # by Little's law
        figures.mean_stay_s = round(int(person_s[is_estimated].sum()) / visits_with_stay)
    starts_unix = np.arange(first, beyond) * QUARTER_S
    due_s = np.minimum(end_unix - starts_unix, QUARTER_S) * (starts_unix >= starts_unix[has_data][0])
    sums = (visits * (observed_s > 0), observed_s, due_s)
    means = list(map(_hourly_mean, *(np.bincount(places // 4, it, 7 * 24).tolist() for it in sums)))
    figures.per_hour = [means[weekday * 24 : weekday * 24 + 24] for weekday in range(7)]


def _hourly_mean(visits: float, observed_s: float, due_s: float) -> float | None:
    """`due_s` of that hour of the week have passed since counting began. A gap in them must not lower the mean."""
    if observed_s >= LEAST_WATCHED_S:
        return round(visits * min(due_s, 3600) / observed_s, 1)
    return visits if visits and due_s - observed_s < LEAST_WATCHED_S else None
