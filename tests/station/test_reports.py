"""Reports and calendars, under a clock that the test turns."""

import csv
import datetime

import pytest

from doorsill.ledger.report import report
from helpers.appliance import LINE
from helpers.clock import BERLIN, HOUR
from helpers.stations import cross, running, write_config

OPEN = LINE + '[occupancy]\nhours = ["Mon-Sun 09:00-10:00"]\n'


def a_morning(path, clock, day, visitors):
    """From 08:30 to 10:30. One comes before it opens, and the rest stay from 09:00 to 09:30."""
    clock.set(*day, 8, 30)
    with running(path, ticking=False) as station:
        for directions in (["in"], ["out"] + ["in"] * visitors, ["out"] * visitors, []):
            cross(station, *directions)
            clock.run(station, HOUR / 2, 2, watched=True)
    return station


@pytest.mark.parametrize(
    "span, before, a_year_ago",
    [
        pytest.param("day", (2027, 3, 27), (2026, 3, 29), marks=pytest.mark.slow),
        ("week", (2027, 3, 15), (2026, 3, 23)),
        pytest.param("month", (2027, 2, 1), (2026, 3, 31), marks=pytest.mark.slow),
    ],
)
def test_a_period_stands_beside_the_one_before_and_last_years(tmp_path, clock, span, before, a_year_ago):
    path = write_config(tmp_path, settings=OPEN, top=BERLIN)
    for day, visitors in ((a_year_ago, 2), (before, 4), ((2027, 3, 28), 9)):  # on the last, the clocks go forward
        station = a_morning(path, clock, day, visitors)
    config = station.station.settings.config

    def make(now_unix):
        calendar, day = config.calendar, datetime.date(2027, 3, 28)
        return report(station.ledger_path, "", span, day, now_unix, calendar, config.occupancy.opening_hours)

    made = make(clock.wall_s + 30 * 24 * HOUR)
    figures = [
        (it.visits, it.visits_while_open, it.groups, it.peak, it.mean_stay_s)
        for it in (made.this, made.before, made.last_year)
    ]
    assert figures == [(10, 9, 10, 9, 1800), (5, 4, 5, 4, 1800), (3, 2, 3, 2, 1800)]
    hours = {"day": 23, "week": 167, "month": 743}[span]
    assert made.this.observed == pytest.approx(2 / hours, abs=1e-4) and not made.is_partial
    assert made.this.per_hour[6][7:12] == [None, 1, 9, 0, None] and made.this.per_hour[0] == [None] * 24
    assert make(clock.wall_s).is_partial
    assert (make(clock.wall_s).last_year.visits is None) == (span == "month")  # that was on the 31st


def test_days_weeks_and_months_begin_at_the_hour_that_is_set(tmp_path, clock, doorsill):
    path = write_config(tmp_path, top=BERLIN + '\nday_starts_at = "05:00"')
    for moment in ((2027, 2, 1, 4, 59), (2027, 2, 1, 5, 0)):  # a Monday
        clock.set(*moment)
        with running(path, ticking=False) as station:
            cross(station, "in")
            assert station.snapshot().today == (1, 0)
    for by, first in (("day", "01-31"), ("week", "01-25"), ("month", "01-01")):
        said = doorsill("export", "--config", path, "--by", by).stdout
        rows = [(row["start"], row["in"]) for row in csv.DictReader(said.splitlines()) if row["in"]]
        assert rows == [(f"2027-{first}T05:00:00+01:00", "1"), ("2027-02-01T05:00:00+01:00", "1")]


def test_a_gap_does_not_lower_an_hours_visits(tmp_path, clock):
    clock.set(2027, 6, 1, 9)
    with running(write_config(tmp_path, top=BERLIN), ticking=False) as station:
        for is_watched in [True] * 4 + [True, False, False, True] + [False] * 4:  # by the quarter hour
            cross(station, *["in"] * 5 * is_watched)
            clock.run(station, HOUR / 4, 2 if is_watched else HOUR / 4, watched=is_watched)
    calendar = station.station.settings.config.calendar
    made = report(station.ledger_path, "", "day", datetime.date(2027, 6, 1), clock.wall_s, calendar, None)
    assert made.this.per_hour[1][9:12] == [20, 20, None]
