"""Real doors and awkward places, each also mirrored and played backwards."""

import json

import numpy as np
import pytest

from accuracy_recordings import Clip, play
from doorsill import PeopleCounter, Zone

PLACES = [f"awkward/{name}" for name in ("floor-unread", "floor-mirrors-ceiling", "staircase", "level-camera")]
LOADS = [f"awkward/{name}" for name in ("umbrellas", "toddlers", "rucksacks", "mop-trolley")]
THINGS = [f"awkward/{name}" for name in ("robot", "clothes-rail", "plants-and-coolers")]
LOW_TOF = [f"low-tof/{name}" for name in ("one", "arm-in-arm", "in-file", "passing", "lingering")]
EMPTY = ["low-tof/door-leaf", "low-tof/glitches", "awkward/curtain"]


@pytest.mark.parametrize("name", [*PLACES, *LOADS, *LOW_TOF, *EMPTY, "level-kinect", "patio-start", "lab-queue"])
def test_the_count_the_pose_and_the_people_are_right(recordings, name):
    truth = json.loads((recordings / name / "truth.json").read_text())
    ways = Clip.read(recordings / name).ways()
    for clip in ways:
        played = play(clip)
        assert played.counts == clip.counts
        assert "moved" not in played.conditions and played.conditions[-1] == "ok"
        assert played.pose.height_m == pytest.approx(truth["height_m"], abs=0.12)
        assert played.pose.tilt_deg == pytest.approx(truth.get("tilt_deg", played.pose.tilt_deg), abs=3)
        most_people = 0 if name in EMPTY else truth.get("most_people", sum(clip.counts))
        assert max(len(result.people) for result in played.results) <= most_people
        assert most_people or not any(result.heads for result in played.results)


@pytest.mark.parametrize("name", ["low-tof/chair", *THINGS])
def test_things_are_not_counted_and_those_who_move_them_are(recordings, name):
    for clip in Clip.read(recordings / name).ways():
        assert play(clip).counts == clip.counts


def test_a_bush_is_nobody_once_the_walker_has_left(recordings):
    clip = Clip.read(recordings / "patio-start")
    for each in (clip, clip.mirrored()):
        assert not any(result.people or result.heads for result in play(each).results[125:])


def test_heads_close_to_the_lens_are_found(recordings):
    results = play(Clip.read(recordings / "low-tof/passing")).results
    assert sum(len(result.heads) for result in results[58:64]) >= 10  # of 12


def test_a_head_at_the_lens_is_no_knock_whenever_the_camera_starts(recordings):
    clip = Clip.read(recordings / "low-tof/lingering")
    for start in range(0, 120, 6):
        assert "moved" not in play(clip._replace(frames=clip.frames[start:])).conditions


@pytest.mark.parametrize("name", ["awkward/floor-unread", "awkward/level-camera"])
def test_a_wall_is_never_trusted_as_the_floor(recordings, name):
    clip, truth = Clip.read(recordings / name), json.loads((recordings / name / "truth.json").read_text())
    counter = PeopleCounter(clip.camera, clip.lines)
    for depth, t in clip.frames[:80]:
        counter.update(depth, t)
        if counter.detector.condition == "ok":
            assert counter.detector.pose.tilt_deg == pytest.approx(truth["tilt_deg"], abs=3)
        else:
            assert "main" in counter.unwatched().lines


def test_a_wall_that_nobody_walks_on_is_never_ok(recordings):
    for clip in Clip.read(recordings / "level-realsense").ways():
        assert not {"ok", "moved"} & set(play(clip).conditions)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lab-queue", "low-tof/one", "overhead-tof"])
@pytest.mark.parametrize("board_mm", [400, 800, 1200])
def test_a_board_before_the_lens_is_said_until_it_is_gone(recordings, name, board_mm):
    clip = Clip.read(recordings / name)
    counter, (room, start_s) = PeopleCounter(clip.camera, clip.lines), clip.frames[-1]
    for depth, t in clip.frames:
        counter.update(depth, t)
    board, pose = np.full_like(room, board_mm), counter.detector.pose
    for t in np.arange(0.5, 100, 0.5):
        result = counter.update(board, start_s + t)
        if t > 5:
            assert counter.detector.condition == "degraded" and "main" in counter.unwatched().lines
            assert not result.people
    for t in np.arange(100, 104, 0.2):
        counter.update(room, start_s + t)
    assert (counter.detector.condition, counter.detector.pose, counter.unwatched().lines) == ("ok", pose, {})


def test_heads_in_an_ignored_area_are_found_but_nobody_is_followed_there(recordings):
    clip = Clip.read(recordings / "lab-queue")
    counter = PeopleCounter(clip.camera, clip.lines, ignored=[Zone("all", ((-9, -9), (9, -9), (9, 9), (-9, 9)))])
    results = [counter.update(depth, t) for depth, t in clip.frames]
    assert max(len(result.heads) for result in results) >= 3
    assert not any(result.people or result.crossings for result in results)
