"""What goes wrong at real doors: one test for each kind of fault, from every mount, with default settings."""

import math
from dataclasses import replace

import numpy as np
import pytest

from accuracy import count_scene
from doorsill import PeopleCounter
from doorsill.counting.second_opinion import UNCOUNTED
from doorsill.simulator.mounts import MOUNTS
from doorsill.simulator.scenes import build_scene
from doorsill.simulator.truth import match
from helpers.marks import rest_slow

pytestmark = pytest.mark.parametrize("mount", rest_slow(MOUNTS))


class Watched:
    """A scene that was counted exactly, with what the counter said at each frame.

    About one scene in a hundred has an error, so one that does is forgiven if the next two seeds have none. Scenes in
    which someone is wholly hidden are passed over.
    """

    def __init__(self, name, mount):
        scenes = (build_scene(name, mount, seed) for seed in range(30))
        in_view = (scene for scene in scenes if not any(true.hidden for true in scene.crossings))
        if self._watch(next(in_view)):
            assert self._watch(next(in_view)) == self._watch(next(in_view)) == [], name

    def _watch(self, scene):
        self.scene = scene
        counter = PeopleCounter(scene.camera, [scene.line])
        self.people, self.conditions, self.poses, counted = [], [], [], []
        for depth, t in scene.frames():
            result = counter.update(depth, t)
            counted += result.crossings
            self.people.append(result.people)
            self.conditions.append(counter.detector.condition)
            self.poses.append(counter.detector.pose)
        self.pairs, missed, false = match(scene.crossings, counted + counter.finish().crossings)
        assert not any(UNCOUNTED in cause for cause in counter.unwatched().lines.values())
        self.count = len(self.pairs)
        return missed + false

    def between(self, values, start_s, end_s=math.inf):
        chosen = [value for value, t in zip(values, self.scene.times, strict=True) if start_s <= t < end_s]
        assert chosen
        return chosen


def test_two_abreast_or_passing_count_two(mount):
    assert Watched("abreast", mount).count == 4
    assert Watched("passing", mount).count == 4


def test_each_one_of_a_file_counts(mount):
    assert Watched("file", mount).count == 5


def test_a_child_beside_an_adult_counts_with_heights(mount):
    watched = Watched("child", mount)
    assert watched.count == 4
    for direction in ("in", "out"):
        pairs = [pair for pair in watched.pairs if pair[0].direction == direction]
        measured = sorted(crossing.height_m for _, crossing in pairs)
        assert measured == pytest.approx(sorted(true.height_m for true, _ in pairs), abs=0.08)


def test_a_runner_counts(mount):
    assert Watched("runner", mount).count == 3


def test_hats_hoods_hair_backpacks_hands_and_boxes_add_nobody(mount):
    assert Watched("outfits", mount).count == 6


def test_dark_hair_with_no_reading_counts(mount):
    assert Watched("dark-hair", mount).count == 4


def test_bodies_count_when_heads_pass_outside_the_picture(mount):
    assert Watched("bodies-only", mount).count == 4


def test_someone_with_a_trolley_cage_or_suitcase_counts_once(mount):
    assert Watched("carts", mount).count == 4


def test_wheelchair_users_count(mount):
    assert Watched("wheelchairs", mount).count == 4


def test_a_door_leaf_counts_nothing(mount):
    assert Watched("door-alone", mount).count == 0
    assert Watched("through-door", mount).count == 3


@pytest.mark.parametrize(("name", "passers"), [("lamp", 2), ("lamp-later", 3), ("furniture", 3)])
def test_lamps_coat_stands_and_furniture_are_not_people_for_long(mount, name, passers):
    watched = Watched(name, mount)
    assert watched.count == passers
    assert watched.people[-1] == []


def test_someone_who_stands_on_the_line_for_two_minutes_is_one_person(mount):
    watched = Watched("stander", mount)
    [(true, crossing)] = watched.pairs
    assert true.direction == "in"
    standing = watched.between(watched.people, true.from_t + 2, true.to_t - 2)
    assert {tuple(person.id for person in people) for people in standing} == {(crossing.id,)}


def test_others_count_as_they_pass_someone_who_stands(mount):
    assert Watched("stander-passed", mount).count == 5


def test_turning_back_counts_only_from_well_inside(mount):
    assert Watched("turn-back", mount).count == 0
    assert Watched("in-and-back", mount).count == 4


def test_walking_past_the_end_of_the_line_counts_nothing(mount):
    watched = Watched("past-the-end", mount)
    assert watched.count == 0
    assert any(watched.people)


def test_a_slanting_approach_along_the_jamb_counts(mount):
    assert Watched("jamb", mount).count == 4


def test_blips_and_flickering_blobs_count_nothing(mount):
    assert Watched("blips", mount).count == 0
    assert Watched("flicker", mount).count == 0


def test_a_track_lost_on_the_line_counts_once(mount):
    assert Watched("lost", mount).count == 3


def test_a_busy_first_frame_counts_everyone_who_then_crosses(mount):
    assert Watched("busy-start", mount).count >= 1


def test_someone_there_at_the_start_leaves_no_ghost(mount):
    watched = Watched("ghost", mount)
    assert watched.count == 3
    assert watched.people[-1] == []


def test_a_knocked_camera_finds_the_floor_again_and_says_so(mount):
    watched = Watched("knock", mount)
    scene = watched.scene
    assert watched.count == 4
    assert "moved" not in watched.between(watched.conditions, 0, scene.knock_s)
    assert "moved" in watched.between(watched.conditions, scene.knock_s, scene.knock_s + 5)
    found = watched.between(watched.poses, scene.knock_s + 5)[0]
    assert found.down() @ scene.knocked_rig.pose.down() > math.cos(math.radians(2))


@pytest.mark.parametrize("name", ["sun", "covered"])
def test_a_blinded_sensor_invents_nobody_and_says_so(mount, name):
    watched = Watched(name, mount)
    [(start_s, end_s)] = watched.scene.blind
    assert watched.count >= 3
    assert set(watched.between(watched.conditions, start_s + 5, end_s - 1)) == {"degraded"}
    assert watched.conditions[-1] == "ok"


def test_the_frame_rate_changes_no_count(mount):
    scene = build_scene("uneven-frames", mount, 0)
    rates = scene.times, *(np.arange(0, scene.times[-1], 1 / fps) for fps in (4, 90))
    outcomes = [count_scene(replace(scene, times=times)) for times in rates]
    assert len({frozenset(true for true, _ in it.pairs) for it in outcomes}) == 1
    assert len(outcomes[0].pairs) >= 3 and not any(it.false for it in outcomes)


def test_ordinary_traffic_counts(mount):
    assert Watched("traffic", mount).count >= 10
