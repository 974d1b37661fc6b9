"""What `Occupancy` makes of weeks of crossings and of outages.

Some runs go badly by chance, so each test judges a mean or a median over a range of seeds, with room to spare.
"""

import json
from statistics import mean, median

import pytest

import accuracy_occupancy
from accuracy_occupancy import (
    building_nights,
    mean_score,
    read_rooms,
    score_room,
    score_weeks,
    worst_faultless_error,
)
from doorsill import Occupancy
from doorsill.occupancy.hours import OpeningHours
from simulated_weeks import FAULTS, MONDAY_UNIX, simulate

pytestmark = pytest.mark.slow
SEEDS = range(9)
SAMPLES = accuracy_occupancy.SAMPLES[::7]


def at(day, hour):
    return MONDAY_UNIX + (24 * day + hour) * 3600


def played(place, fault, seed, days, lost=(0, 0), **options):
    weeks, occupancy = simulate(place, FAULTS[fault], seed, days), Occupancy(**options)
    for t, change in weeks.crossings():
        if not lost[0] <= t < lost[1]:
            occupancy.add(t, change)
    return occupancy, weeks


def runs(place, fault, days, **options):
    return (played(place, fault, seed, days, **options) for seed in SEEDS)


def scores(place, fault):
    return [score_weeks(simulate(place, FAULTS[fault], seed), SAMPLES) for seed in SEEDS]


def cross(occupancy, t, change, people=1):
    for _ in range(people):
        occupancy.add(t, change)


@pytest.fixture
def people(recordings):
    return recordings.parent / "people"


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("double bedroom", "misses exits"),
        ("shop", "false counts"),
        pytest.param("factory", "misses exits", id="shifts with days off"),
        pytest.param("dormitory", "misses exits", id="residents who go out by day"),
        pytest.param("station toilet", "poor", id="traffic at all hours"),
    ],
)
def test_it_beats_a_nightly_reset(place, fault):
    found = scores(place, fault)
    assert median(score.error for score in found) < 0.7 * median(score.reset_error for score in found)
    assert median(score.in_range for score in found) >= 0.85


def test_it_beats_a_nightly_reset_even_where_shifts_hide_a_poor_counters_drift_for_weeks():
    score = mean_score(scores("factory", "poor"))
    assert score.error < score.reset_error


@pytest.mark.parametrize(("place", "fault"), [("meeting room", "misses exits"), ("all-night diner", "poor")])
def test_it_keeps_to_its_baseline(place, fault):
    score = mean_score(score_weeks(simulate(place, FAULTS[fault], seed)) for seed in accuracy_occupancy.SEEDS)
    baseline = json.loads(accuracy_occupancy.BASELINE.read_bytes())
    assert not accuracy_occupancy.is_worse(score.error, baseline[f"{place}, {fault}"])


def test_a_faultless_counter_is_left_alone_where_real_people_look_like_drift():
    """About one such run in 500 is off by more than 1."""
    places = ("home", "ward", "dormitory", "hostel", "call centre", "fire station", "all-night pharmacy")
    errors = [worst_faultless_error(simulate(place, FAULTS["none"], seed)) for place in places for seed in SEEDS]
    assert sum(error > 1 for error in errors) <= 2


def test_a_faultless_counter_is_exact_in_real_rooms(people):
    for name, room in read_rooms(people / "room-occupancy.csv.gz").items():
        weeks = accuracy_occupancy.count_room(room, FAULTS["none"], seed=0)  # with no faults, nothing is random
        assert worst_faultless_error(weeks, room.days) == 0, name


def test_real_rooms_beat_a_nightly_reset_and_seldom_read_empty_while_occupied(people):
    rooms = read_rooms(people / "room-occupancy.csv.gz")
    del rooms["gym"]  # it would take as long as all the others
    found = (score_room(room, FAULTS["misses exits"], seed) for room in rooms.values() for seed in SEEDS[:5])
    score = mean_score(found)
    assert score.error < 0.85 * score.reset_error
    assert score.seems_empty < 0.02 * score.occupied


@pytest.mark.parametrize("is_spread", [True, False])
def test_a_real_building_empties_at_night(people, is_spread):
    nights = building_nights(people / "building-counts.csv.gz", is_spread)
    assert sum(count <= 5 for count in nights) >= 0.9 * len(nights) > 90


def test_the_range_has_room_for_a_clerk_who_may_be_an_early_error():
    assert median(score.in_range for score in scores("all-night pharmacy", "misses exits")) >= 0.85


@pytest.mark.parametrize(("place", "hour"), [("cinema", 15), ("meeting room", 9)])
def test_the_ghosts_of_a_burst_after_the_days_low_do_not_come_back(place, hour):
    peaks = []
    for occupancy, _ in runs(place, "poor", days=21):
        cross(occupancy, at(21, hour), 1, people=30)
        cross(occupancy, at(21, hour + 1.5), -1, people=18)
        peaks.append(max(quarter.peak for quarter in occupancy.quarters(at(21, hour + 6), at(22, hour))))
    assert median(peaks) <= 1


def test_the_ghosts_of_a_burst_in_the_last_rush_are_gone_before_morning():
    at_once, by_morning = [], []
    for occupancy, _ in runs("cinema", "misses exits", days=21):
        cross(occupancy, at(21, 23.7), 1, people=90)
        cross(occupancy, at(22, 2.2), -1, people=50)
        at_once.append(occupancy.at(at(22, 2.21)).count)
        by_morning.append(occupancy.at(at(22, 7)).count)
    assert median(at_once) >= 35
    assert median(by_morning) <= 1


def test_every_move_is_a_crossing_or_a_recorded_change_and_the_first_days_have_no_corrections():
    for occupancy, weeks in runs("bar", "poor", days=12):
        changes = occupancy.changes(at(0, 0), at(12, 0))
        assert all(change.t > at(4, 0) for change in changes if change.reason == "counting errors")
        crossed = sum(change for t, change in weeks.crossings() if t <= at(12, 0))
        assert crossed + sum(change.after - change.before for change in changes) == occupancy.at(at(12, 0)).count
        before = occupancy.at(at(10, 20)).count
        occupancy.add(at(10, 20), 1)
        assert occupancy.at(at(10, 20)).count == before + 1


def test_a_night_long_event_is_not_taken_for_ghosts():
    counts = []
    for occupancy, _ in runs("shop", "misses exits", days=21):
        cross(occupancy, at(20, 21), 1, people=20)
        counts.append(occupancy.at(at(21, 6)).count)
    assert median(counts) >= 15


def test_an_outage_widens_the_range_and_its_ghosts_go_that_night():
    start, end = at(15, 16), at(15, 21)
    lows, ghosts = [], []
    for occupancy, weeks in runs("cafe", "none", days=17, lost=(start, end)):
        occupancy.unobserved(start, end)
        during = occupancy.at(end - 600)
        assert during.count == weeks.truth(start)
        lows.append(during.low)
        ghosts.append(occupancy.at(at(16, 3)).count)
    assert median(lows) == median(ghosts) == 0


def test_crossings_booked_from_totals_leave_a_faultless_count_exact():
    start, end = at(15, 10), at(15, 15)
    for occupancy, weeks in runs("cafe", "none", days=17, lost=(start, end)):
        lost = [change for t, change in weeks.crossings() if start <= t < end]
        occupancy.add_missed(start, end, lost.count(1), lost.count(-1))
        for t in (end, end + 7200, at(16, 15)):
            assert occupancy.at(t).count == weeks.truth(t)


def test_an_owners_counts_teach_the_bias_of_a_place_that_never_empties():
    def error_after_a_week(reason):
        errors = []
        for occupancy, weeks in runs("hotel", "poor", days=21):
            for day in range(1, 14):
                occupancy.set(at(day, 12), weeks.truth(at(day, 12)), reason)
            errors.append(abs(occupancy.at(at(20, 12)).count - weeks.truth(at(20, 12))))
        return mean(errors)

    assert error_after_a_week("set") < 0.75 * error_after_a_week("daily reset")


def test_residents_who_were_in_before_the_counter_stay_once_the_owner_has_counted_them():
    errors = []
    for occupancy, weeks in runs("care home", "slight", days=35, lost=(0, at(7, 0))):
        occupancy.set(at(14, 12), weeks.truth(at(14, 12)), "set")
        errors.append(abs(occupancy.at(at(34, 3)).count - weeks.truth(at(34, 3))))
    assert median(errors) <= 4


def test_opening_hours_in_the_spaces_own_zone_clear_ghosts_sooner():
    def person_s_while_closed(zone):
        found = runs("cafe", "poor", days=12, zone=zone, hours=OpeningHours(["daily 8am-7pm"]))
        evenings = (occupancy.quarters(at(day, 18.5), at(day, 21)) for occupancy, _ in found for day in range(6, 12))
        return sum(quarter.person_s for evening in evenings for quarter in evening)

    assert person_s_while_closed("Europe/Paris") < person_s_while_closed("America/New_York")


def test_a_busy_week_is_small_when_saved_and_keeps_what_was_learnt():
    occupancy, _ = played("library", "poor", SEEDS[0], days=14)
    occupancy.forget_before(at(7, 0))
    dumped = occupancy.dumps()
    assert len(dumped) < 200_000
    changes = Occupancy.loads(dumped).changes(at(7, 0), at(14, 0))
    assert changes == occupancy.changes(at(7, 0), at(14, 0))
    assert any(change.reason == "counting errors" for change in changes)
