"""What `Occupancy` makes of weeks of crossings, of outages, and of a presence sensor."""

import json

import pytest

from accuracy_occupancy import BASELINE, SEEDS, TOLERANCE, TOLERANCE_SHARE, building_nights, mean_score, score_weeks
from doorsill import Occupancy
from doorsill.occupancy.hours import OpeningHours
from simulated_weeks import FAULTS, MONDAY_UNIX, simulate


def at(day, hour):
    return MONDAY_UNIX + (24 * day + hour) * 3600


def played(place, fault, days, lost=(0, 0), **options):
    weeks, occupancy = simulate(place, FAULTS[fault], seed=7, days=days), Occupancy(**options)
    for t, change in weeks.crossings():
        if not lost[0] <= t < lost[1]:
            occupancy.add(t, change)
    return occupancy, weeks


def cross(occupancy, t, change, people=1):
    for _ in range(people):
        occupancy.add(t, change)


@pytest.mark.parametrize(
    ("place", "fault"),
    [("double bedroom", "poor"), ("meeting room", "misses exits"), ("shop", "false counts"), ("gym", "misses entries")],
)
def test_it_beats_a_nightly_reset_and_keeps_to_its_baseline(place, fault):
    score = mean_score(score_weeks(simulate(place, FAULTS[fault], seed)) for seed in SEEDS)
    assert score.error < 0.7 * score.reset_error
    assert score.in_range >= 0.9
    assert score.error <= json.loads(BASELINE.read_bytes())[f"{place}, {fault}"] * (1 + TOLERANCE_SHARE) + TOLERANCE


@pytest.mark.parametrize("place", ["bedroom", "office", "hotel", "ward", "clinic"])
def test_a_faultless_counter_is_left_alone(place):
    assert score_weeks(simulate(place, FAULTS["none"], SEEDS[0])).error < 0.1


@pytest.mark.parametrize(
    ("place", "fault", "seed"),
    [
        pytest.param("factory", "poor", 0, id="shifts with days off"),
        pytest.param("call centre", "poor", 3, id="shifts that go home together"),
        pytest.param("dormitory", "poor", 1, id="residents who go out by day"),
        pytest.param("hostel", "poor", 1, id="guests who go out by day"),
        pytest.param("petrol station", "false counts", 2, id="a level far above the daily rise"),
    ],
)
def test_drift_is_not_taken_for_people_moving_in(place, fault, seed):
    score = score_weeks(simulate(place, FAULTS[fault], seed))
    assert score.error < 0.6 * score.reset_error


@pytest.mark.parametrize(
    ("place", "seed"),
    [
        pytest.param("hotel", 13, id="a hotel that fills up"),
        pytest.param("hotel", 1, id="guests who are no shift"),
        pytest.param("ward", 19, id="a ward that fills up"),
        pytest.param("call centre", 19, id="a night shift"),
        pytest.param("all-night pharmacy", 6, id="a night clerk"),
        pytest.param("clinic", 2, id="fewer at night than the traffic suggests"),
    ],
)
def test_real_people_are_not_taken_for_drift(place, seed):
    assert score_weeks(simulate(place, FAULTS["none"], seed)).error < 0.1


def test_the_range_has_room_for_a_clerk_who_may_be_an_early_error():
    assert score_weeks(simulate("all-night pharmacy", FAULTS["misses exits"], seed=1)).in_range >= 0.9


def test_frequent_bursts_do_not_hide_a_wrong_bias():
    score = score_weeks(simulate("mall", FAULTS["bursts"], seed=0))
    assert score.error < score.reset_error
    assert score.width < 3 * score.error


@pytest.mark.parametrize(("place", "hour"), [("cinema", 15), ("meeting room", 9)])
def test_the_ghosts_of_a_burst_after_the_days_low_do_not_come_back(place, hour):
    occupancy, _ = played(place, "bursts", days=21)
    cross(occupancy, at(21, hour), 1, people=30)
    cross(occupancy, at(21, hour + 1.5), -1, people=18)
    assert occupancy.at(at(21, hour + 1.6)).count >= 10
    assert max(quarter.peak for quarter in occupancy.quarters(at(21, hour + 4), at(22, hour))) <= 1


def test_the_ghosts_of_a_burst_in_the_last_rush_are_gone_before_morning():
    occupancy, _ = played("cinema", "misses exits", days=21)
    cross(occupancy, at(21, 23.7), 1, people=90)
    cross(occupancy, at(22, 2.2), -1, people=50)
    assert occupancy.at(at(22, 2.21)).count >= 35
    assert occupancy.at(at(22, 7)).count <= 1


@pytest.mark.parametrize("is_spread", [True, False])
def test_a_real_building_empties_at_night(recordings, is_spread):
    nights = building_nights(recordings.parent / "people" / "building-counts.csv.gz", is_spread)
    assert sum(count <= 5 for count in nights) >= 0.9 * len(nights) > 90


def test_every_move_is_a_crossing_or_a_recorded_change_and_the_first_days_have_no_corrections():
    occupancy, weeks = played("bar", "poor", days=12)
    changes = occupancy.changes(at(0, 0), at(12, 0))
    assert min(change.t for change in changes if change.reason == "counting errors") > at(4, 0)
    crossed = sum(change for t, change in weeks.crossings() if t <= at(12, 0))
    assert crossed + sum(change.after - change.before for change in changes) == occupancy.at(at(12, 0)).count
    for t, change in [(at(10, 20), 1), (at(11, 22), -1)]:
        before = occupancy.at(t).count
        occupancy.add(t, change)
        assert occupancy.at(t).count == before + change


def test_a_night_long_event_is_not_taken_for_ghosts():
    occupancy, _ = played("shop", "misses exits", days=21)
    cross(occupancy, at(20, 21), 1, people=20)
    assert occupancy.at(at(21, 6)).count >= 15


def test_an_outage_widens_the_range_and_its_ghosts_go_that_night():
    start, end = at(15, 16), at(15, 21)
    occupancy, weeks = played("library", "none", days=17, lost=(start, end))
    for minute in range(300):
        occupancy.unobserved(start + 60 * minute, start + 60 * minute + 60)
    during = occupancy.at(end - 600)
    assert during.count == weeks.truth(start) > 50
    assert during.low < 10
    assert occupancy.at(at(16, 3)).count == 0
    assert abs(occupancy.at(at(16, 17)).count - weeks.truth(at(16, 17))) <= 2


def test_crossings_booked_from_totals_leave_a_faultless_count_exact():
    start, end = at(15, 10), at(15, 15)
    occupancy, weeks = played("library", "none", days=17, lost=(start, end))
    lost = [change for t, change in weeks.crossings() if start <= t < end]
    occupancy.add_missed(start, end, lost.count(1), lost.count(-1))
    for t in (end, end + 7200, at(16, 15)):
        assert occupancy.at(t).count == weeks.truth(t)


def test_an_owners_counts_teach_the_bias_of_a_place_that_never_empties():
    def error_after_a_week(reason):
        occupancy, weeks = played("hotel", "poor", days=21)
        for day in range(1, 14):
            occupancy.set(at(day, 12), weeks.truth(at(day, 12)), reason)
        return abs(occupancy.at(at(20, 12)).count - weeks.truth(at(20, 12)))

    assert error_after_a_week("set") < error_after_a_week("daily reset") / 2


def test_residents_who_were_in_before_the_counter_stay_once_the_owner_has_counted_them():
    occupancy, weeks = played("care home", "slight", days=35, lost=(0, at(7, 0)))
    occupancy.set(at(14, 12), weeks.truth(at(14, 12)), "set")
    assert occupancy.at(at(14, 11)).count < weeks.truth(at(14, 11)) - 10
    assert abs(occupancy.at(at(34, 3)).count - weeks.truth(at(34, 3))) <= 3


def test_opening_hours_in_the_spaces_own_zone_clear_ghosts_sooner():
    def person_s_while_closed(zone):
        occupancy, _ = played("library", "misses exits", days=12, zone=zone, hours=OpeningHours(["daily 10:00-21:00"]))
        return sum(it.person_s for day in range(6, 12) for it in occupancy.quarters(at(day, 20.5), at(day, 23)))

    assert person_s_while_closed("Europe/Paris") < person_s_while_closed("America/New_York")


def test_a_busy_week_is_small_when_saved_and_keeps_what_was_learnt():
    occupancy, _ = played("library", "misses exits", days=14)
    occupancy.forget_before(at(7, 0))
    dumped = occupancy.dumps()
    assert len(dumped) < 150_000
    changes = Occupancy.loads(dumped).changes(at(7, 0), at(14, 0))
    assert changes == occupancy.changes(at(7, 0), at(14, 0))
    assert changes[0].t < at(8, 0)
