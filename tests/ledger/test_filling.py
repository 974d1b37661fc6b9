"""Gaps are filled beside the measured counts, and never among them."""

import csv
import datetime

import numpy as np
import pytest

from doorsill.ledger.csv_files import Selection, spaces_csv
from doorsill.ledger.days import line_series, space_series
from doorsill.ledger.filling import filled
from doorsill.ledger.history import History, of_line
from doorsill.ledger.ledger import Ledger
from doorsill.local_time import DAY_QUARTERS, QUARTER_S
from helpers.appliance import LINE
from helpers.building import CALENDAR, FIRST, FIRST_DAY, UTC, opened, put_counts, real_counts
from helpers.clock import BERLIN, DAY, Clock
from helpers.pages import served
from helpers.stations import running, write_config

DAYS = 35
LAST_DAY = FIRST_DAY + datetime.timedelta(DAYS - 1)
BUILDING = '[[space]]\nname = "hall"\ndoors = [{appliance = "north"}, {appliance = "south", reversed = true}]\n'


def office(per_quarter, days=DAYS):
    """Open from 09:00 to 17:00 UTC on weekdays. One fewer goes out than in."""
    counts = np.zeros((2, days, DAY_QUARTERS), int)
    counts[:, np.isin(np.arange(days) % 7, range(1, 6)), 36:68] = [[[per_quarter]], [[per_quarter - 1]]]
    return counts.reshape(2, -1)


def observed_but(*days):
    return np.repeat(~np.isin(np.arange(DAYS), days), DAY_QUARTERS)


def rows_of(text, *columns):
    return [tuple(int(row[it]) if row[it] else None for it in columns) for row in csv.DictReader(text.splitlines())]


def hidden_tenth(rng, length):
    """In runs of two hours to two weeks."""
    is_hidden = np.zeros(length, bool)
    while left := length // 10 - is_hidden.sum():
        run = min(left, round(np.exp(rng.uniform(np.log(8), np.log(14 * DAY_QUARTERS)))))
        start = rng.integers(1, length - run + 1)
        is_hidden[start : start + run] = True
    return is_hidden


@pytest.mark.slow
def test_a_real_buildings_total_is_within_two_per_cent_nine_times_in_ten(tmp_path, recordings):
    counts, rng, errors = real_counts(recordings), np.random.default_rng(0), []
    subjects, end_unix = {"": of_line("main")}, (FIRST + counts.shape[1]) * QUARTER_S
    (ledger := Ledger(tmp_path)).close()
    with opened(ledger.path) as database:
        for _ in range(300):
            is_observed = ~hidden_tenth(rng, counts.shape[1])
            put_counts(database, line_series("main"), counts * is_observed, is_observed)
            history = History(database)
            days = history.periods(subjects, FIRST * QUARTER_S, end_unix, "day", CALENDAR)
            total = sum(day.estimates[""][0] for day in filled(history, subjects, days, CALENDAR))
            errors.append(abs(total / counts[0].sum() - 1))
    print(f"within 2%: {np.mean(np.array(errors) < 0.02):.1%}; nine in ten within {np.quantile(errors, 0.9):.2%}")
    assert np.quantile(errors, 0.9) < 0.02


def test_estimates_stand_beside_the_counts_and_add_up_by_any_step(tmp_path):
    observed = observed_but(9, 14).astype(float)  # a Tuesday and a Sunday
    observed[10 * DAY_QUARTERS : 11 * DAY_QUARTERS] = 0.25
    counts = office(4) + np.random.default_rng(0).poisson(0.05, (2, DAYS * DAY_QUARTERS)) * [[0], [1]]
    with served(tmp_path, top=UTC) as (station, client), opened(station.ledger_path) as database:
        put_counts(database, line_series(station.config().line[0].key), counts * observed, observed)
        days = f"from={FIRST_DAY - datetime.timedelta(1)}&to={LAST_DAY}"

        def rows(by, *columns):
            return rows_of(client.get(f"/counts.csv?{days}&by={by}&fill=true").text, *columns)

        before, *by_day = rows("day", "in", "estimated_in")
        assert before == (None, None)  # nothing is made up for the time before it first counted
        assert [by_day[day] for day in (8, 9, 10, 14)] == [(128, 128), (None, 128), (32, 128), (None, 0)]
        totals = {sum(out or 0 for (out,) in rows(by, "estimated_out")) for by in ("quarter", "hour", "day")}
        assert len(totals) == 1
        plain, full = (client.get(f"/counts.csv?{days}{more}").text.splitlines() for more in ("", "&fill=true"))
        assert [line.rsplit(",", 2)[0] for line in full] == plain
        tomorrow = datetime.date.today() + datetime.timedelta(2)
        to_come = client.get(f"/counts.csv?from={tomorrow}&to={tomorrow}&by=day&fill=true").text
        assert rows_of(to_come, "estimated_in") == [(None,)]


@pytest.fixture
def after_five_weeks(monkeypatch):
    Clock(monkeypatch).wall_s = FIRST * QUARTER_S + DAYS * DAY + 60


def space_rows(station, name, by="day"):
    wish = Selection(FIRST * QUARTER_S, FIRST * QUARTER_S + DAYS * DAY, by, CALENDAR, fill=True)
    text = "".join(spaces_csv(station.ledger_path, wish, station.config(), "door", name))
    return rows_of(text, "in", "estimated_in", "estimated_out")


def test_a_building_with_a_dead_door_is_filled_door_by_door(tmp_path, after_five_weeks):
    with running(write_config(tmp_path, settings=BUILDING, top=UTC), "site", ticking=False) as station:
        station.station.recorder.spaces.bind(lambda span: (("main",), True))
        station.save()
        north, is_alive = office(2), observed_but(*range(22, DAYS))
        north[:, 30 * DAY_QUARTERS : 31 * DAY_QUARTERS] *= 5  # which the building's usual day would not show
        with opened(station.ledger_path) as database:
            put_counts(database, line_series("main", "north"), north)
            put_counts(database, line_series("main", "south"), office(4) * is_alive, is_alive)
        key = station.config().space[0].key
        by_day = space_rows(station, key)
        assert [by_day[day] for day in (16, 23, 30)] == [(160, 160, 160), (64, 160, 160), (320, 416, 288)]
        assert space_rows(station, key, "year")[0][1] == 25 * 160 + 256


def test_what_one_line_counts_while_another_is_blind_is_not_counted_twice(tmp_path, after_five_weeks):
    with running(write_config(tmp_path, top=UTC), ticking=False) as station, opened(station.ledger_path) as database:
        is_observed = observed_but(9)
        put_counts(database, space_series(""), np.where(is_observed, office(4), office(3)), is_observed)
        assert space_rows(station, "")[9] == (96, 128, 96)


def test_export_fills_by_local_time_and_leaves_a_deleted_line_alone(tmp_path, doorsill):
    path = write_config(tmp_path, settings=LINE + LINE.replace("main", "old").replace("1", "7"), top=BERLIN)
    first = FIRST + 84 * DAY_QUARTERS  # a Sunday; the clocks go back two weeks later
    counts = np.zeros((2, 21, DAY_QUARTERS), int)
    counts[:, :14, 28] = 6  # at 09:00 in Berlin
    is_observed = np.arange(21 * DAY_QUARTERS) < 14 * DAY_QUARTERS
    with running(path) as station, opened(station.ledger_path) as database:
        for line in station.config().line:
            put_counts(database, line_series(line.key), counts.reshape(2, -1), is_observed, first)
    write_config(tmp_path, top=BERLIN)
    said = doorsill("export", "--config", path, "--from", "2025-10-28", "--to", "2025-10-28", "--fill").stdout
    assert [row for row in said.splitlines()[1:] if not row.endswith(",0,0")] == [
        "2025-10-28T09:00:00+01:00,main,,,0,3600,6,6"
    ]
    assert ",old," not in said
