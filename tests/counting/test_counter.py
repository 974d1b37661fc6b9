"""Tracking, lines and zones, on walks given as corners in time."""

import random

import numpy as np
import pytest

from doorsill import DoorsillError, Line, Zone
from doorsill.counting.counter import Counter
from doorsill.results import Head
from doorsill.station.spaces.space import STEP_HOLDS_S
from doorsill.vision.native import native_tops

MAIN = Line("main", (-1, 0), (1, 0))
SQUARE = Zone("mat", ((-1, -1), (1, -1), (1, 1), (-1, 1)))


def walk(*corners, z=1.75, hidden=(0, 0), **looks):
    """Corners are (t, x, y)."""
    ts, xs, ys = zip(*corners, strict=True)

    def at(t):
        if ts[0] <= t <= ts[-1] and not hidden[0] <= t < hidden[1]:
            return Head(0, 0, np.interp(t, ts, xs), np.interp(t, ts, ys), z, **({"score": 1.0, "body": 1.0} | looks))

    return at


def play(counter, walks, until_s=12, fps=15, start_s=0):
    times = np.arange(start_s, until_s, 1 / fps).tolist()
    return [counter.update(native_tops([head for at in walks if (head := at(t))]), t) for t in times]


def directions(*walks, lines=(MAIN,), ignored=(), **options):
    counter = Counter(lines, ignored=ignored)
    return [c.direction for result in [*play(counter, walks, **options), counter.finish()] for c in result.crossings]


@pytest.mark.parametrize("fps", [4, 15, 90])
@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ([(0, 0, -1), (2, 0, 1)], ["in"]),
        ([(0, 0, 1), (2, 0, -1)], ["out"]),
        ([(0, 0, -1), (2, 0, 1), (4, 0, -1)], ["in", "out"]),
        ([(0, 0, -1), (1.5, 0, 0.3), (5, 0, 0.3), (6.5, 0, -1)], []),
        ([(0, 0, -1), (1.5, 0, 0.25)], ["in"]),
        ([(0, 0, -1), (1.5, 0, 0.1)], []),
        ([(0, 1.2, -1), (2, 1.2, 1)], []),
        ([(0, 1.3, -1), (1.3, 1.3, 0.3), (2.3, 0.5, 0.3), (3.6, 0.5, -1)], []),
        ([(0, 1.3, -1), (2, 1.3, 1), (3, 0.5, 1), (5, 0.5, -1)], ["out"]),
    ],
)
def test_the_crossing_rule(corners, expected, fps):
    assert directions(walk(*corners), fps=fps) == expected


@pytest.mark.parametrize(
    ("past_m", "stay_s", "expected"), [(0.25, 11, ["in", "out"]), (0.3, 60, ["in", "out"]), (0.3, 8, []), (0.2, 60, [])]
)
def test_standing_a_little_past_a_line_for_ten_seconds_crosses_it(past_m, stay_s, expected):
    visit = walk((0, 0, -1), (1.5, 0, past_m), (1.5 + stay_s, 0, past_m), (3 + stay_s, 0, -1))
    assert directions(visit, until_s=stay_s + 5) == expected


def test_someone_hidden_on_the_line_counts_once():
    assert directions(walk((0, 0, -1.5), (1.5, 0, 0), (3, 0, 0), (4.5, 0, 1.5), hidden=(1.8, 3.2))) == ["in"]


def test_a_thing_never_counts_and_a_headless_body_does():
    assert directions(walk((0, 0, -1), (2, 0, 1), score=0.0, body=-1.0)) == []
    assert directions(walk((0, 0, -1), (2, 0, 1), score=0.0)) == ["in"]


def test_an_ignored_area_counts_nobody():
    assert directions(walk((0, 0, -2), (4, 0, 2)), ignored=[Zone("all", ((-3, -3), (3, -3), (3, 3), (-3, 3)))]) == []


def test_height_bands_and_what_a_crossing_keeps():
    counter = Counter([Line("children", (-1, 0), (1, 0), max_height_m=1.3), Line("adults", (-1, 0), (1, 0), 1.3)])
    walks = [walk((0, -0.3, -1), (2, -0.3, 1), z=1.1), walk((0, 0.3, -1), (2, 0.3, 1))]
    crossings = {c.line: c for result in play(counter, walks) for c in result.crossings}
    assert {name: crossing.height_m for name, crossing in crossings.items()} == {"children": 1.1, "adults": 1.75}
    assert crossings["adults"].t == pytest.approx(1, abs=0.05)
    assert crossings["adults"].path[0] == (0.3, -1) and crossings["adults"].path[-1][1] >= 0.5


def test_a_zone_gives_a_live_count_and_one_visit():
    results = play(Counter([], [SQUARE]), [walk((0, 0, -2), (2, 0, 0), (6, 0, 0), (8, 0, 2))])
    assert results[75].zones["mat"].count == 1 and results[75].zones["mat"].dwell_s == pytest.approx(4, abs=0.2)
    assert results[-1].zones["mat"].count == 0
    assert [visit.dwell_s for result in results for visit in result.visits] == [pytest.approx(6, abs=0.2)]


def test_a_change_of_lines_loses_no_crossing_in_progress():
    counter, walks = Counter([MAIN]), [walk((0, 0, -1), (2, 0, 1))]
    play(counter, walks, until_s=1.2)
    counter.configure([Line("other", (5, 5), (6, 6)), MAIN])
    assert [c.line for result in play(counter, walks, start_s=1.2) for c in result.crossings] == ["main"]


@pytest.mark.parametrize("jump_s", [-14 * 86400, 14 * 86400])
def test_a_jump_of_the_clock_changes_no_count(jump_s):
    counter, at = Counter([MAIN]), walk((0, 0, -1), (2, 0, 1))
    results = [counter.update(native_tops([at(n / 15)]), n / 15 + jump_s * (n >= 15)) for n in range(30)]
    assert [c.direction for result in [*results, counter.finish()] for c in result.crossings] == ["in"]


def test_two_lines_of_one_name_are_refused():
    with pytest.raises(DoorsillError, match="two lines are called 'main'"):
        Counter([MAIN, MAIN])


@pytest.mark.parametrize("seed", range(10))
def test_lanes_of_walkers_are_counted_exactly_through_noise_and_dropouts(seed):
    dice, walks, expected = random.Random(seed), [], []
    for lane in (-0.8, -0.25, 0.3, 0.85):
        sign, speed, start_s = dice.choice([1, -1]), dice.uniform(0.6, 1.8), 0
        for _ in range(4):
            start_s += dice.uniform(0.65, 1.5) / speed
            walks.append(
                walk((start_s, lane, -2 * sign), (start_s + 4 / speed, lane, 2 * sign), z=dice.uniform(1.1, 2))
            )
            expected.append("in" if sign > 0 else "out")

    def shaky(at):
        def seen(t):
            if (head := at(t)) and dice.random() > 0.1:
                head.x, head.y = dice.gauss(head.x, 0.03), dice.gauss(head.y, 0.03)
                return head

        return seen

    assert sorted(directions(*map(shaky, walks), until_s=20)) == sorted(expected)


def test_nobody_is_joined_up_across_an_ignored_line():
    strip = Zone("strip", ((-2, -0.3), (2, -0.3), (2, 0.3), (-2, 0.3)))
    counter = Counter([MAIN], ignored=[strip])
    results = [*play(counter, [walk((0, 0, -2), (3, 0, 2))]), counter.finish()]
    assert not any(result.crossings for result in results)
    assert not any(strip.contains(person.x, person.y) for result in results for person in result.people)


def test_a_crossing_is_kept_while_its_person_walks_far_along_the_line():
    assert directions(walk((0, 0, -1), (1.3, 0, 0.3), (6, 6, 0.3), (7, 6, 1.3))) == ["in"]


def test_each_of_many_lines_counts_a_long_walk_once():
    lines = [Line(str(y), (-1, y), (1, y)) for y in np.arange(-6, 6, 0.7)]
    assert directions(walk((0, 0, -8), (11, 0, 8)), lines=lines) == ["in"] * len(lines)


@pytest.mark.parametrize(("bystanders", "cut", "count"), [(2, False, 1), (1, False, 0), (2, True, 0)])
def test_someone_first_seen_just_past_the_line_has_crossed_if_a_crowd_hid_them(bystanders, cut, count):
    crowd = [walk((0, x, -0.3), (5, x, -0.3)) for x in (-0.35, 0.35)[:bystanders]]
    results = play(Counter([MAIN], must_walk=True), [*crowd, walk((2, 0, 0.2), (4, 0, 1.8), z=1.55, cut=cut)])
    assert [it.direction for result in results for it in result.crossings] == ["in"] * count


def test_the_next_in_a_file_is_not_taken_for_one_who_has_walked_out_of_view():
    first, second = walk((0, 0, -1), (1.4, 0, 0.4), cut=True), walk((3, 0, -0.1), (4, 0, 0.9), cut=True)
    results = play(Counter([MAIN]), [first, second])
    assert len({person.id for result in results for person in result.people}) == 2


def test_what_has_never_walked_is_not_a_person():
    results = play(Counter([], must_walk=True), [walk((0, 0, 0), (6, 0.1, 0), (8, 0.1, 2))], until_s=7)
    assert not any(result.people for result in results[:90]) and results[-1].people


@pytest.mark.parametrize(
    ("behind_m", "aside_m", "body", "count"), [(0.3, 0, 0.6, 1), (0.3, 0, 1, 2), (0.6, 0, 0.6, 2), (0, 0.3, 0.6, 2)]
)
def test_an_unsure_head_that_follows_too_close_for_a_person_is_a_load(behind_m, aside_m, body, count):
    second = walk((0, aside_m, -2 - behind_m), (4, aside_m, 2.8 - behind_m), z=1.7, body=body)
    assert directions(walk((0, 0, -2), (4, 0, 2.8)), second) == ["in"] * count


@pytest.mark.parametrize("seed", range(5))
def test_random_tops_never_give_two_people_one_id(seed):
    rng, counter, seen = np.random.default_rng(seed), Counter([MAIN], [SQUARE]), 0
    places = rng.uniform(-1, 1, (8, 2))
    for frame in range(600):
        places = (places + rng.normal(0.04, 0.06, places.shape) + 1) % 2 - 1
        looks = rng.uniform((1.4, 0, -0.8), (1.9, 1, 2), (8, 3)).clip(max=(2, 1, 1))
        tops = [Head(0, 0, *row) for row in np.hstack([places, looks]).tolist() if rng.random() < 0.8]
        ids = [person.id for person in counter.update(native_tops(tops), frame / 10).people]
        assert len(set(ids)) == len(ids) and 0 not in ids
        seen += len(ids)
    assert seen


def test_no_step_is_told_of_someone_who_goes_round_an_end_and_back_over_the_line():
    results = play(Counter([MAIN]), [walk((0, 1.5, -1), (1, 1.5, 0.3), (2, 0, 0.3), (3, 0, -1))])
    assert any(it.people for it in results) and not any(it.steps for it in results)


def test_a_step_is_told_often_enough_to_keep_a_space_occupied():
    results = play(Counter([MAIN]), [walk((0, 0, -1), (1, 0, 0.1), (9, 0, 0.1))], until_s=9)
    told_s = [index / 15 for index, it in enumerate(results) if it.steps]
    assert told_s[0] < 1.1 and 2 * np.diff([*told_s, 9]).max() < STEP_HOLDS_S


@pytest.mark.parametrize("seen_way", [1, -1])
def test_two_who_show_as_one_in_a_hug_each_go_on_whichever_the_track_leaves_with(seen_way):
    seen = walk((0, 0, -1.6), (1.5, 0, -0.05), (5, 0, -0.05), (7, 0.2, 2 * seen_way))
    hidden = walk((0, 0.1, 1.7), (1.5, 0.1, 0.15), (5, 0.1, 0), (7, -0.2, -2 * seen_way), hidden=(1.5, 5.15))
    assert sorted(directions(seen, hidden)) == ["in", "out"]
