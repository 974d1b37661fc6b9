"""What `Occupancy` promises whatever it has learnt."""

import math
import random

import numpy as np
import pytest

from doorsill import DoorsillError, Occupancy
from doorsill.occupancy.occupancy import Change, Quarter

DAY = 86400
START = 20_000 * DAY


def filled(calls, **settings):
    occupancy = Occupancy(**settings)
    for name, *arguments in calls:
        getattr(occupancy, name)(*arguments)
    return occupancy


def random_calls(rng, days):
    """Visits with lost crossings, and every other kind of event. Round times make many coincide."""
    calls = []
    for _ in range(30 * days):
        t = START + rng.randrange(days) * DAY + rng.randrange(8 * 6, 18 * 6) * 600
        calls += [call for call in [("add", t, 1), ("add", t + rng.randrange(9) * 450, -1)] if rng.random() > 0.05]
    for _ in range(3):
        times = [START + rng.randrange(days * 144) * 600 for _ in range(5)]
        calls += [
            ("set", times[0], rng.randrange(5), rng.choice(["set", "daily reset"])),
            ("add_missed", times[1], times[1] + rng.randrange(20_000), rng.randrange(9), rng.randrange(9)),
            ("unobserved", times[2], times[2] + rng.randrange(20_000)),
            ("presence", times[3], True),
            ("presence", times[3] + rng.randrange(3) * 1800, False),
            ("sensor_offline", times[3] + rng.randrange(4) * 1800),
        ]
    return sorted(calls, key=lambda call: call[1])


def answers(occupancy, start, end):
    estimates = [occupancy.at(t) for t in range(start, end, 3000)]
    sensor_states = [occupancy.sensor_at(t) for t in range(start, end, 3000)]
    return estimates, sensor_states, occupancy.changes(start, end), occupancy.quarters(start, end)


def test_at_first_it_is_in_less_out_with_a_floor():
    occupancy = filled(("add", START + t, change) for t, change in [(0, -1), (10, 1), (20, 1), (30, -1)])
    assert [occupancy.at(START + t).count for t in (-1, 0, 10, 29, 30, DAY)] == [0, 0, 1, 2, 1, 1]
    assert occupancy.at(START + 30).corrections == 1
    assert occupancy.changes(START, START + DAY) == [Change(START, "below zero", -1, 0)]


def test_at_one_moment_entries_go_first_and_a_setting_last():
    occupancy = filled([("add", START, -1), ("add", START, 1), ("set", START + 1, 7), ("add", START + 1, 1)])
    assert (occupancy.at(START).count, occupancy.at(START).corrections) == (0, 0)
    assert occupancy.changes(START, START + 1) == [Change(START + 1, "set", 1, 7)]


def test_quarters_hold_the_peak_and_the_integral():
    occupancy = filled(("add", START + t, change) for t, change in [(100, 1), (800, 1), (900, -1), (1900, 1)])
    first = START // 900
    expected = [Quarter(first, 2, 900), Quarter(first + 1, 1, 900), Quarter(first + 2, 2, 300)]
    assert occupancy.quarters(START + 500, START + 2000) == expected
    assert occupancy.quarters(START, START + 900) == expected[:1]


@pytest.mark.parametrize("seed", range(4))
def test_answers_depend_on_neither_the_order_of_calls_nor_earlier_questions(seed):
    rng = random.Random(seed)
    calls = random_calls(rng, days=12)
    expected = answers(filled(calls), START, START + 13 * DAY)
    rng.shuffle(calls)
    occupancy = Occupancy()
    for name, *arguments in calls:
        getattr(occupancy, name)(*arguments)
        if rng.random() < 0.05:
            occupancy.at(arguments[0] + rng.choice([-600, 0, 1, 600, DAY]))
    assert answers(occupancy, START, START + 13 * DAY) == expected
    assert all(0 <= now.low <= now.count <= now.high for now in expected[0])


@pytest.mark.parametrize("empty_after_s", [None, 0, 120])
@pytest.mark.parametrize("seed", range(4))
def test_nor_do_they_with_a_busy_sensor_that_is_asked_forgotten_and_reloaded(seed, empty_after_s):
    rng, calls = random.Random(seed), []
    kinds = [("add", 1), ("add", 1), ("add", -1), ("presence", True), ("presence", False), ("sensor_offline",)]
    for name, *arguments in rng.choices([*kinds, ("set", 2)], weights=[2, 2, 4, 6, 6, 1, 1], k=500):
        calls.append((name, START + rng.randrange(DAY // 120) * 120, *arguments))
    expected = answers(filled(calls, empty_after_s=empty_after_s), START + DAY // 2, START + 2 * DAY)
    occupancy = Occupancy(empty_after_s=empty_after_s)
    for name, *arguments in sorted(calls, key=lambda call: call[1] + rng.randrange(1000)):
        getattr(occupancy, name)(*arguments)
        occupancy.at(arguments[0] + rng.choice([-60, 0, 120]))
        if rng.random() < 0.02:
            occupancy.forget_before(min(arguments[0] - 1000, START + DAY // 2))
            occupancy = Occupancy.loads(occupancy.dumps(), empty_after_s=empty_after_s)
    assert answers(occupancy, START + DAY // 2, START + 2 * DAY) == expected


@pytest.mark.parametrize("seed", range(4))
def test_forgetting_and_reloading_change_no_later_answer(seed):
    calls = random_calls(random.Random(seed), days=12)
    occupancy = Occupancy()
    for index, (name, *arguments) in enumerate(calls):
        getattr(occupancy, name)(*arguments)
        occupancy.at(arguments[0])
        if index % 20 == 0:
            occupancy.forget_before(arguments[0] - 3 * DAY)
        if index % 70 == 0:
            occupancy = Occupancy.loads(occupancy.dumps())
    assert answers(occupancy, START + 10 * DAY, START + 13 * DAY) == answers(
        filled(calls), START + 10 * DAY, START + 13 * DAY
    )


def test_an_event_from_forgotten_time_counts_at_its_end():
    occupancy = filled([("add", START, 1), ("forget_before", START + 100), ("add", START + 5, 1)])
    assert [occupancy.at(START + t).count for t in (99, 100)] == [1, 2]


def test_missed_crossings_lose_nobody_to_the_floor():
    occupancy = filled(
        [
            ("add_missed", START, START + 3600, 0, 3_000_000),
            ("add_missed", START + 1800, START + 9000, 3_000_010, 0),
            *[("add", START + 60, -1)] * 4,
        ]
    )
    now = occupancy.at(START + 9000)
    assert (now.count, now.corrections) == (6, 0)
    assert max(quarter.peak for quarter in occupancy.quarters(START, START + 9001)) == 6


def test_huge_counts_and_gaps():
    occupancy = filled([("add", 5, 1), ("set", START, 1_000_000), ("add", START + 1, -1)])
    assert [occupancy.at(t).count for t in (START - 1, START, 1e12)] == [1, 1_000_000, 999_999]


def test_numpy_scalars_serve():
    occupancy = filled([("add", np.float64(START), np.int8(1)), ("presence", np.int64(START), np.True_)])
    assert occupancy.at(np.int64(START)).count == 1


@pytest.mark.parametrize(
    "call",
    [
        ("add", math.nan, 1),
        ("add", "5", 1),
        ("add", START, 7),
        ("at", math.inf),
        ("set", START, -1),
        ("set", START, 1.5),
        ("add_missed", START, START - 1, 1, 1),
        ("add_missed", START, START + 1, -1, 1),
        ("unobserved", None, START),
        ("presence", START, "off"),
        ("configure", "Mars/Olympus", None),
        ("configure", None, None, -1),
        ("configure", None, None, "60"),
        ("sensor_offline", math.nan),
        ("go_back", None),
        ("loads", b""),
        ("loads", Occupancy().dumps()[:-3]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(DoorsillError):
        filled([call])


@pytest.mark.parametrize(("is_removed", "counts"), [(False, [1, 0]), (True, [0, 0])])
def test_a_sensor_that_is_stuck_or_removed_holds_nobody_for_good(is_removed, counts):
    occupancy = filled([("presence", START, True)])
    assert occupancy.at(START + 1800).count == 1
    if is_removed:
        occupancy.forget_sensor(START + 1800)
        assert occupancy.at(START + 1801).count == 1
    for day, count in enumerate(counts):
        occupancy.set(START + day * DAY + 3600, 0)
        assert occupancy.at(START + day * DAY + 7200).count == count


@pytest.mark.parametrize("back_s", [180, 3 * DAY + 5000, 365 * DAY])
def test_a_clock_that_is_set_back_changes_no_count(back_s):
    occupancy, end = filled(random_calls(random.Random(0), days=12)), START + 13 * DAY
    occupancy.set(end - 10, 7)
    before = occupancy.at(end)
    now = end - back_s
    occupancy.go_back(now)
    for going_on in (Occupancy.loads(occupancy.dumps()), occupancy):
        assert going_on.at(now) == before
        going_on.add(now, 1)
        going_on.add(now - 60, 1)
        assert going_on.at(now).count == 9
        assert going_on.quarters(now, now + 1) == [Quarter(now // 900, 9, 9)]


def test_going_back_to_a_later_moment_changes_nothing():
    calls = random_calls(random.Random(0), days=3)
    occupancy = filled([*calls, ("go_back", START + 4 * DAY)])
    assert answers(occupancy, START, START + 5 * DAY) == answers(filled(calls), START, START + 5 * DAY)


def test_after_going_back_whole_weeks_it_answers_as_if_the_clock_had_run_on():
    reasons = [go_back_whole_weeks(seed) for seed in range(6)]
    assert any("counting errors" in of_seed for of_seed in reasons)  # or nothing that was learnt was needed


def go_back_whole_weeks(seed):
    calls, end, back_s = random_calls(random.Random(seed), days=20), START + 12 * DAY + 7 * 3600, 364 * DAY
    calls = [call for call in calls if call[0] in ("add", "presence")]
    occupancy = filled(call for call in calls if call[1] <= end)
    occupancy.at(end)
    occupancy.go_back(end - back_s)
    occupancy = Occupancy.loads(occupancy.dumps())
    for name, t, value in calls:
        if t > end:
            getattr(occupancy, name)(t - back_s, value)
    steady, times = filled(calls), range(end, end + 8 * DAY, 3000)
    assert [occupancy.at(t - back_s) for t in times] == [steady.at(t) for t in times]
    return {change.reason for change in steady.changes(end, end + 8 * DAY)}
