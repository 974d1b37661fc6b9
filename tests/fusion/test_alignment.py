"""Places and clocks from made-up heads. test_accuracy.py finds them through the detector."""

import itertools
import math

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from doorsill.fusion.placement import Placement
from doorsill.fusion.places import Places, SavedPlaces
from doorsill.fusion.site import Plan, Site
from doorsill.shapes import Line
from helpers.grids import assert_near, grid_of, stream, wander
from helpers.marks import rest_slow, usually

ROW = {"a": Placement((0, 0), 0), "b": Placement((3, 0.2), 97), "c": Placement((6, -0.1), -170)}
PAIR = {name: ROW[name] for name in "ab"}
LINES = [Line("ab", (1.5, 2), (1.5, -2)), Line("bc", (4.5, 2), (4.5, -2))]
SLIP = Placement((0.3, -0.25), 4)


def assert_still(placements, before):
    """Solving with one fit fewer may move the others by the noise of the fits."""
    assert placements.keys() == before.keys()
    assert all(place.distance_m(before[name]) < 0.03 for name, place in placements.items())


class Floor:
    """A site, and where its cameras really are."""

    def __init__(self, true, given=None, pinned=(), saved=b"{}"):
        self.true, self.runs, self.lags_s = dict(true), dict.fromkeys(true, 1), dict.fromkeys(true, 0.0)
        self.site = Site(
            Plan(dict.fromkeys(true) | (given or {}), LINES, pinned=frozenset(pinned)),
            Places(msgspec.json.decode(saved, type=SavedPlaces)),
        )
        self.alignment, self.places = self.site.alignment, self.site.places
        self._now, self._random = 0.0, np.random.default_rng(0)

    def saved(self):
        return msgspec.json.encode(self.places.saved())

    def configure(self, given):
        self.true = {name: self.true[name] for name in given}
        self.site.configure(Plan(given, LINES))

    def walk(self, walk, aligning=True):
        """Returns the crossings of each line."""
        crossings, start, arrivals = [], self._now + 0.1, []
        for t, people in walk:
            for name, place in self.true.items():
                seen = [(point + complex(*self._random.normal(0, 0.03, 2)), z) for point, z in people]
                grid = grid_of(start + t, seen, place, self.runs[name])
                arrivals.append((start + t + self.lags_s[name], name, grid))
        for self._now, name, grid in sorted(arrivals, key=lambda arrival: arrival[0]):
            self.site.timeline.add(name, grid, self._now)
            crossings += [one.line for moment in self.site.moments(self._now) for one in moment.result.crossings]
            if aligning:
                self.alignment.catch_up(self._now)
        crossings += [one.line for moment in self.site.moments(math.inf) for one in moment.result.crossings]
        crossings += [one.line for one in self.site.finish().crossings]
        return [crossings.count(line.name) for line in LINES]

    def wander(self, seed=1, seconds=30, people=8):
        self.walk(wander(seed, people, 10, 4, seconds))
        return self

    def assert_placed(self):
        assert self.places.placements.keys() == self.true.keys()
        for name, true in self.true.items():
            assert_near(self.places.placements[name], true)


@pytest.mark.parametrize("people", [2, 12])
def test_a_chain_is_placed_from_its_one_known_end(people):
    Floor(ROW, {"c": ROW["c"]}).wander(1, 120 / people + 20, people).assert_placed()


def test_a_chain_is_placed_to_its_end_after_the_walking_has_stopped():
    floor = Floor(ROW | {"d": Placement((9, 0), 40)})
    floor.walk(wander(1, 10, 13, 4, 40), aligning=False)
    floor.walk((t / 10, []) for t in range(50))
    floor.assert_placed()


@pytest.mark.slow
def test_a_dense_one_way_crowd_places_them():
    floor = Floor(ROW)
    floor.walk(stream(1, 200, 0.1, (0.9, 1.0)))
    floor.assert_placed()


def two_way_corridor(seed):
    """A dense flow towards +x, and beside it a thin one towards -x."""
    flows = zip(stream(seed, 50, 0.3, (1.35, 1.45)), stream(seed + 100, 12, 1.5), strict=False)
    for (t, forth), (_, back) in flows:
        yield t, [(at.real + 0.5j * at.imag - 0.8j, z) for at, z in forth] + [(6 - at.real + 0.8j, z) for at, z in back]


@pytest.mark.parametrize("seed", rest_slow(range(5), 2))
@pytest.mark.parametrize("typed", [False, True])
def test_a_shift_along_a_corridor_does_not_pass_for_a_lag(seed, typed):
    floor = Floor(PAIR, PAIR if typed else None)
    floor.walk(two_way_corridor(seed))
    floor.assert_placed()
    assert abs(floor.places.lags_s["b"]) < 0.05


@usually(2, of=5)
def test_a_lag_that_passed_for_a_shift_is_mended_once_people_walk_both_ways(seed):
    floor = Floor(PAIR)
    floor.lags_s["b"] = 0.45
    floor.walk(stream(seed, 80, 0.4, (1.35, 1.45)))
    floor.wander(seed).assert_placed()


@pytest.mark.slow
def test_a_hall_of_twenty_is_placed():
    hall = {f"{x}/{y}": Placement((3 * x, 3 * y), 90 * (x + y) + 5 * x) for x in range(5) for y in range(4)}
    floor = Floor(hall)
    floor.walk(wander(2, 30, 16, 13, 45))
    found = floor.places.placements
    for (one, here), (other, there) in itertools.combinations(hall.items(), 2):
        if abs(here.origin - there.origin) < 4:
            assert_near(found[one].inverse() @ found[other], here.inverse() @ there)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "people"), [(0, 2), (1, 2), (2, 20)])
@pytest.mark.parametrize("typed", [False, True])
def test_views_that_share_no_floor_are_never_joined(seed, people, typed):
    apart = {"a": ROW["a"], "c": Placement((4.3, 0), 180)}
    floor = Floor(apart, apart if typed else None).wander(seed, 40, people)
    assert floor.places.placements == (apart if typed else {"a": ROW["a"]})


def test_a_file_in_step_does_not_join_two_views_of_one_corridor():
    random = np.random.default_rng(3)
    walkers = [(1.2 * 2 * n, random.uniform(-0.8, 0.8), random.uniform(1.6, 1.85)) for n in range(40)]
    floor = Floor({"a": ROW["a"], "b": Placement((7.2, 0), 0)})
    floor.walk((n / 10, [(complex(0.12 * n - back, y), z) for back, y, z in walkers]) for n in range(600))
    assert [*floor.places.placements] == ["a"]


def test_nonsense_moves_nothing():
    floor, random = Floor(PAIR, PAIR), np.random.default_rng(5)
    for tick in range(150):
        for name in PAIR:
            tops = random.integers(-1, 2, (48, 6)) * random.choice([1, 100, 2000, 32000], (48, 6))
            grid = replace(grid_of(tick / 10), tops=tops.astype("<i2").tobytes())
            floor.site.timeline.add(name, grid, tick / 10)
        assert all(np.isfinite(one.x) for moment in floor.site.moments(tick / 10) for one in moment.result.people)
        floor.alignment.catch_up(tick / 10)
    floor.assert_placed()


def test_the_one_that_overlaps_nothing_is_named_in_the_end():
    floor = Floor(PAIR | {"far": Placement((9, 0), 0)})
    floor.walk(wander(4, 16, 13, 4, 140))
    assert [name for name in floor.true if floor.alignment.overlaps_nothing(name)] == ["far"]


@pytest.mark.parametrize("wrong", rest_slow(ROW))
@pytest.mark.parametrize("slip", [SLIP, Placement((0, 0), 180)])
def test_the_one_wrong_guess_is_corrected_and_the_others_stay(wrong, slip):
    Floor(ROW, ROW | {wrong: ROW[wrong] @ slip}).wander().assert_placed()


def test_a_pinned_place_stays_and_a_guess_gives_way():
    floor = Floor(PAIR, PAIR | {"a": SLIP}, pinned="b").wander()
    floor.assert_placed()
    assert floor.places.placements["b"] == ROW["b"]


def test_pins_that_people_contradict_are_named_and_one_person_is_still_one():
    given = PAIR | {"b": ROW["b"] @ SLIP}
    floor = Floor(PAIR, given, pinned="ab").wander()
    assert (floor.places.placements, floor.places.missed_pins()) == (given, {"b": "a"})
    assert floor.walk(stream(2, 20, 0.8))[0] == 20


@pytest.mark.parametrize("seed", rest_slow(range(6), 2))
def test_until_two_views_agree_one_person_in_both_is_one(seed):
    slip = 0.4 * np.exp(1j * seed)
    floor = Floor(PAIR, PAIR | {"b": ROW["b"] @ Placement((slip.real, slip.imag), 3)})
    assert floor.walk(stream(seed, 20, 0.8), aligning=False)[0] == 20


@pytest.mark.parametrize("slow", "ab")
def test_a_late_clock_is_learnt_and_runners_count_once(slow):
    floor = Floor(PAIR, PAIR)
    floor.lags_s[slow] = 0.3
    floor.wander().assert_placed()
    assert floor.places.lags_s["b"] == pytest.approx(floor.lags_s["b"] - floor.lags_s["a"], abs=0.03)
    assert floor.walk(stream(3, 20, 0.5, (3, 4)))[0] == 20


@pytest.fixture
def aligned():
    return Floor(ROW).wander()


@pytest.mark.parametrize("removed", ROW)
def test_the_others_stay_when_one_is_removed_and_after_a_restart(aligned, removed):
    kept = {name: place for name, place in aligned.places.placements.items() if name != removed}
    aligned.configure(dict.fromkeys(kept))
    assert_still(aligned.places.placements, kept)
    again = Floor(aligned.true, saved=aligned.saved())
    assert_still(again.places.placements, kept)
    again.wander(2).assert_placed()


@pytest.mark.parametrize("dragged", rest_slow(ROW))
def test_a_dragged_one_moves_alone_and_is_brought_back(aligned, dragged):
    before, guess = aligned.places.placements, Placement((0.8, 0), 0) @ ROW[dragged]
    aligned.configure(dict.fromkeys(ROW) | {dragged: guess})
    assert_still(aligned.places.placements, {name: place for name, place in before.items() if name != dragged})
    assert aligned.places.nodes[dragged].shown == guess
    aligned.wander(2).assert_placed()


def test_the_only_given_place_is_found_again_from_the_others():
    floor = Floor(ROW, {"b": ROW["b"]}).wander()
    others = {name: floor.places.placements[name] for name in "ac"}
    floor.configure(dict.fromkeys(ROW))
    floor.places.realign("b")
    assert_still(floor.places.placements, others)
    floor.wander(2).assert_placed()


@pytest.mark.slow
@pytest.mark.parametrize("moved", ROW)
@pytest.mark.parametrize("move", [Placement((0.1, 0.15), 2), SLIP, Placement((0.2, 0.5), 140)])
def test_a_camera_that_is_moved_without_a_sign_is_placed_again(aligned, moved, move):
    aligned.true[moved] = ROW[moved] @ move
    aligned.wander(2, 50).assert_placed()
    assert aligned.walk(stream(4, 15, 0.8)) == [15, 15]


@pytest.mark.parametrize("moved", rest_slow(PAIR))
def test_of_two_the_one_that_restarted_is_the_one_that_moved(moved):
    floor = Floor(PAIR).wander()
    floor.true[moved], floor.runs[moved] = PAIR[moved] @ Placement((0.3, 0.4), 60), 2
    floor.wander(2).assert_placed()


def test_one_that_is_moved_out_of_every_overlap_has_no_place(aligned):
    aligned.true["a"], aligned.runs["a"] = Placement((6, 5), 0), 2
    aligned.walk(wander(2, 16, 10, 9, 40))
    assert [*aligned.places.placements] == ["b", "c"]
    assert_near(aligned.places.placements["b"], ROW["b"])
    assert [*Floor(ROW, saved=aligned.saved()).places.placements] == ["b", "c"]


def test_the_frame_does_not_creep_over_many_restarts(aligned):
    floor = aligned
    for seed in range(8):
        floor = Floor(ROW, saved=floor.saved()).wander(seed, 20)
    floor.assert_placed()
    assert floor.places.placements["a"].distance_m(ROW["a"]) < 0.06
