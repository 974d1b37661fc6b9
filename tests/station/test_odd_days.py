"""Alerts for counts that look wrong: on a real building, and on made-up shops."""

import datetime

import numpy as np
import pytest

from doorsill.ledger.days import line_series, space_series
from doorsill.ledger.history import History, of_line
from doorsill.ledger.ledger import Ledger
from doorsill.local_time import DAY_QUARTERS
from doorsill.station.alerts.odd_days import check_balance, check_usual
from helpers.appliance import LINE
from helpers.building import CALENDAR, FIRST_DAY, UTC, opened, put_counts, real_counts
from helpers.clock import DAY
from helpers.marks import usually
from helpers.stations import running, write_config

DOOR = of_line("main")
DAYS = 105


@pytest.fixture
def database(tmp_path):
    (ledger := Ledger(tmp_path)).close()
    with opened(ledger.path) as connection:
        yield connection


def raisings(database, check, days):
    """The days at whose end the alert is raised."""
    history, is_raised, found = History(database), False, []
    for day in days:
        wrong = check(history, DOOR, FIRST_DAY + datetime.timedelta(day + 1), CALENDAR)
        if wrong and not is_raised:
            found.append(day)
        is_raised = is_raised if wrong is None else bool(wrong)
    return found


def alarms(database, days):
    return sorted(raisings(database, check_usual, days) + raisings(database, check_balance, days))


def thinned(counts, from_day, rng, shares=(0.5, 0.5)):
    is_faulty = np.arange(counts.shape[1]) >= from_day * DAY_QUARTERS
    return np.where(is_faulty, rng.binomial(counts, np.array(shares)[:, None]), counts)


def shop(rng, visits, spread, days=DAYS):
    """Open from nine to five. `spread` is how much its days differ, as with the weather."""
    rates = np.zeros((days, DAY_QUARTERS))
    rates[:, 36:68] = visits / 32 * rng.lognormal(0, spread, (days, 1))
    ins = rng.poisson(rates).ravel()
    return np.array([ins, np.roll(ins, 1)])


def test_the_real_building_raises_at_most_one_false_alarm_a_month(database, recordings):
    put_counts(database, DOOR.series, real_counts(recordings))
    found = alarms(database, range(DAYS))
    print("false alarms on days", found)
    assert len(found) <= 3


@pytest.mark.parametrize("shares, days", [((0.5, 0.5), 3), ((0.5, 1), 3), ((1, 0.5), 5)])
def test_a_real_door_that_misses_half_is_named_within_days(database, recordings, shares, days):
    counts, rng, late = real_counts(recordings), np.random.default_rng(0), []
    onsets = range(14, DAYS - days + 1)  # from when there are two weeks to go by
    for onset in onsets:
        put_counts(database, DOOR.series, thinned(counts, onset, rng, shares)[:, : (onset + days) * DAY_QUARTERS])
        if not alarms(database, range(onset, onset + days)):
            late.append(onset)
    print("late for", late)
    assert len(late) <= 2


@pytest.mark.parametrize("visits, spread, most", [(20, 0.1, 4), (100, 0.15, 16), (2000, 0.05, 2), (2000, 0.25, 24)])
def test_a_shop_is_not_nagged_however_small_or_changeable(database, visits, spread, most):
    put_counts(database, DOOR.series, shop(np.random.default_rng(0), visits, spread, days=365))
    found = alarms(database, range(365))
    print("false alarms", len(found))
    assert len(found) <= most


@pytest.mark.parametrize("factor", [0, 2, 5])
@usually(8, of=10)
def test_a_door_that_stops_or_counts_too_many_is_named_once(database, factor, seed):
    counts = shop(np.random.default_rng(seed), 300, 0.1)
    counts[:, 70 * DAY_QUARTERS :] *= factor
    put_counts(database, DOOR.series, counts)
    assert alarms(database, range(70, 91)) == [72 if factor == 2 else 70]


@usually(3, of=5)
def test_time_that_was_not_observed_is_no_fall(database, seed):
    counts = shop(np.random.default_rng(seed), 300, 0.05)
    observed = np.ones((DAYS, DAY_QUARTERS))
    observed[:, :30] = observed[20:23] = observed[40, :55] = observed[60:90] = 0
    put_counts(database, DOOR.series, counts * observed.ravel(), observed.ravel())
    assert alarms(database, range(DAYS)) == []


def test_a_station_raises_them_keeps_them_through_a_restart_and_clears_them(tmp_path, clock):
    street = LINE.replace("main", "street") + 'role = "passing"\n'
    path = write_config(tmp_path, settings=LINE + street, top=UTC)
    counts = 4 * (shop(np.random.default_rng(0), 10_000, 0, days=35) > 0)  # four in each open quarter hour
    counts[1, 21 * DAY_QUARTERS : 24 * DAY_QUARTERS] = 0

    def found_after(day):
        clock.wall_s = CALENDAR.start_of(FIRST_DAY) + (day + 1) * DAY + 60
        with running(path, ticking=False) as station:
            clock.run(station, 10, 5)
            return {key.partition(":")[0]: text for key, text in station.health().alerts.items()}

    with running(path, ticking=False) as station, opened(station.ledger_path) as database:
        main, street = (line_series(line.key) for line in station.config().line)
        for series in (main, space_series("")):
            put_counts(database, series, counts)
        put_counts(database, street, counts * [[3], [0]] * (np.arange(counts.shape[1]) < 20 * DAY_QUARTERS))
    assert found_after(20) == {}
    found = found_after(23)
    assert found.keys() == {"balance", "unusual"}
    assert " in and 0 out in 3 days" in found["balance"] and "Line 'main' had" in found["unusual"]
    assert found_after(60) == found  # nothing has been observed since
    assert found_after(30) == {}
    assert "balance" in found_after(23)
    path.write_text(path.read_text().replace(LINE, LINE + "occupancy = false\n"))  # it is rightly one-way
    assert "balance" not in found_after(23)
