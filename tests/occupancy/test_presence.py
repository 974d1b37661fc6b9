"""What `Occupancy` makes of a presence sensor, sound or faulty."""

import pytest

from doorsill import Occupancy
from doorsill.occupancy.occupancy import SensorState
from simulated_weeks import MONDAY_UNIX


def at(day, hour):
    return MONDAY_UNIX + (24 * day + hour) * 3600


def cross(occupancy, t, change, people=1):
    for _ in range(people):
        occupancy.add(t, change)


def visit(occupancy, start, end):
    occupancy.add(start, 1)
    occupancy.add(end, -1)


def test_a_sensor_that_stays_off_clears_a_ghost():
    occupancy = Occupancy()
    occupancy.presence(at(0, 10), True)
    cross(occupancy, at(0, 10), 1)
    occupancy.presence(at(0, 11), False)
    assert [occupancy.at(at(0, hour)).count for hour in (11.2, 11.6)] == [1, 0]
    assert [change.reason for change in occupancy.changes(at(0, 0), at(1, 0))] == ["no presence"]


def test_a_sensor_that_is_on_finds_a_missed_entry_but_doubles_nobody():
    occupancy = Occupancy()
    occupancy.presence(at(0, 10) - 2, True)
    cross(occupancy, at(0, 10) + 1, 1)
    cross(occupancy, at(0, 11) - 60, -1)
    occupancy.presence(at(0, 11) + 60, False)
    occupancy.presence(at(0, 14), True)
    assert [occupancy.at(at(0, hour)).count for hour in (10.5, 11.01, 13, 14.2)] == [1, 0, 0, 1]


def test_a_dead_sensor_empties_nothing():
    occupancy = Occupancy()
    occupancy.presence(at(0, 8), True)
    occupancy.presence(at(0, 8) + 60, False)
    cross(occupancy, at(0, 10), 1, people=3)
    assert occupancy.at(at(0, 18)).count == 3


@pytest.mark.parametrize(("bedtime", "first_safe_day"), [(23, 0), (9, 1)])
def test_a_motion_sensor_leaves_a_sleeper_in(bedtime, first_safe_day):
    """Someone who sleeps by day is lost once, and then known."""
    occupancy = Occupancy()
    for day in range(20):
        for hour, change in ((bedtime, 1), (bedtime + 8, -1)):
            occupancy.presence(at(day, hour - 0.2 * (change < 0)), True)
            cross(occupancy, at(day, hour), change)
            occupancy.presence(at(day, hour + 0.1), False)
    assert {occupancy.at(at(day, bedtime + 7)).count for day in range(first_safe_day, 20)} == {1}


@pytest.mark.parametrize(("empty_after_s", "wait_s"), [(None, 12 * 3600), (0, 0), (90, 90), (400_000, 400_000)])
def test_the_owner_says_how_long_to_wait_and_it_is_kept_to_the_second(empty_after_s, wait_s):
    occupancy, off = Occupancy(), at(0, 22) + 300
    occupancy.presence(at(0, 21), True)
    cross(occupancy, at(0, 21), 1)
    occupancy.presence(off, False)
    occupancy.presence(off + 30, False)
    occupancy.configure(None, None, empty_after_s)
    for asked in (occupancy, Occupancy.loads(occupancy.dumps(), empty_after_s=empty_after_s)):
        assert [asked.at(off + wait_s + step_s).count for step_s in (-1, 0, 3600)] == [1, 0, 0]


def test_the_wait_starts_again_when_someone_stirs_and_never_undoes_a_later_entry_or_the_owner():
    occupancy = Occupancy(empty_after_s=120)
    cross(occupancy, at(0, 9), 1)
    for step_s in range(0, 3600, 130):
        occupancy.presence(at(0, 9) + step_s, True)
        occupancy.presence(at(0, 9) + step_s + 20, False)
    cross(occupancy, at(0, 11), 1)
    occupancy.presence(at(0, 11) + 3, True)
    occupancy.presence(at(0, 12), False)
    occupancy.set(at(0, 12) + 60, 4)
    assert [(change.t, change.after) for change in occupancy.changes(at(0, 0), at(1, 0))] == [
        (at(0, 9) + 3510 + 20 + 120, 0),
        (at(0, 12) + 60, 4),
    ]


@pytest.mark.parametrize("visits_a_day", [0, 5])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_sensor_that_freezes_on_is_set_aside_until_it_goes_off(visits_a_day, is_repeated):
    occupancy = Occupancy()
    occupancy.presence(at(0, 7), True)
    visit(occupancy, at(0, 7), at(0, 8))
    for day in range(10):
        for hour in range(10, 10 + visits_a_day):
            visit(occupancy, at(day, hour), at(day, hour + 0.5))
        if is_repeated:  # as after each restart
            occupancy.sensor_offline(at(day, 17))
            occupancy.presence(at(day, 17.01), True)
    assert (occupancy.sensor_at(at(0, 9)), occupancy.at(at(0, 9)).count) == (SensorState.PRESENT, 1)
    nights = {(occupancy.sensor_at(at(day, 1)), occupancy.at(at(day, 1)).count) for day in range(1, 11)}
    assert nights == {(SensorState.FROZEN_ON, 0)}
    assert occupancy.at(at(5, 10.2)).count == min(visits_a_day, 1)
    occupancy.presence(at(11, 9), False)
    occupancy.presence(at(11, 10), True)
    assert (occupancy.sensor_at(at(11, 11)), occupancy.at(at(11, 11)).count) == (SensorState.PRESENT, 1)


def test_a_sensor_that_freezes_on_over_a_ghost_is_set_aside_too():
    occupancy = Occupancy()
    occupancy.presence(at(0, 7), True)
    cross(occupancy, at(0, 7), 1)
    assert [occupancy.sensor_at(at(day, 7)) for day in (1, 2)] == [SensorState.PRESENT, SensorState.FROZEN_ON]


def test_a_sensor_is_believed_for_weeks_in_a_place_that_never_empties():
    occupancy = Occupancy()
    occupancy.presence(at(0, 7), True)
    cross(occupancy, at(0, 7), 1, people=2)
    for day in range(21):
        visit(occupancy, at(day, 10), at(day, 11))
    assert (occupancy.sensor_at(at(21, 0)), occupancy.at(at(21, 0)).count) == (SensorState.PRESENT, 2)


def test_a_sensor_that_goes_offline_neither_holds_nor_clears_anyone():
    occupancy = Occupancy(empty_after_s=600)
    occupancy.presence(at(0, 8), True)
    occupancy.sensor_offline(at(0, 9))
    assert [occupancy.at(at(0, 9) + step_s).count for step_s in (-1, 0, 86400)] == [1, 0, 0]
    assert occupancy.sensor_at(at(1, 9)) is SensorState.OFFLINE
    occupancy.presence(at(2, 8), True)
    cross(occupancy, at(2, 8), 1)
    occupancy.presence(at(2, 9), False)
    occupancy.sensor_offline(at(2, 9) + 60)
    assert occupancy.at(at(2, 12)).count == 1
    occupancy.presence(at(2, 12), False)
    assert (occupancy.sensor_at(at(2, 12)), occupancy.at(at(2, 12) + 600).count) == (SensorState.ABSENT, 0)


def test_a_sensor_that_is_silent_or_stays_off_is_set_aside_and_its_retained_word_clears_nobody():
    occupancy = Occupancy(empty_after_s=60)
    assert occupancy.sensor_at(at(0, 7)) is SensorState.SILENT
    occupancy.presence(at(0, 8), True)
    occupancy.presence(at(0, 8.1), False)
    for hour in range(9, 17):
        cross(occupancy, at(0, hour), 1)
    occupancy.sensor_offline(at(0, 17))
    occupancy.presence(at(0, 17.1), False)
    assert [occupancy.sensor_at(at(0, hour)) for hour in (11, 18)] == [SensorState.ABSENT, SensorState.FROZEN_OFF]
    assert occupancy.at(at(0, 18)).count == 8
    occupancy.presence(at(0, 19), True)
    assert occupancy.sensor_at(at(0, 19)).is_believed


def test_a_wait_goes_on_when_the_clock_is_set_back():
    occupancy = Occupancy(empty_after_s=900)
    occupancy.presence(at(400, 8), True)
    cross(occupancy, at(400, 8), 1)
    occupancy.presence(at(400, 9), False)
    occupancy.at(at(400, 9) + 300)
    occupancy = Occupancy.loads(occupancy.dumps(), empty_after_s=900)
    occupancy.go_back(at(3, 0))
    assert [occupancy.at(at(3, 0) + step_s).count for step_s in (599, 601)] == [1, 0]
