"""A line that people pass uncounted is not vouched for, and one that is counted rightly always is."""

from dataclasses import replace

import numpy as np
import pytest

from accuracy_recordings import Clip
from doorsill import Line, PeopleCounter, Pose
from doorsill.counting.second_opinion import BLURRED, DWARFS, GIANTS, UNREAD
from doorsill.simulator import things
from doorsill.simulator.hall import open_floor
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.scenes import Scene
from doorsill.simulator.world import Actor, Trajectory
from doorsill.sources.writer import RecordingWriter
from doorsill.vision.sightlines import TOO_LOW
from helpers.appliance import Appliance
from helpers.marks import usually
from sensor_faults import FAULTS

OVERHEAD, TILTED = (Pose(3, 88), 0), (Pose(2.5, 35), 2.3)  # and the line's y
GAP_S = 3


def eight_pass(mount, seed, make=person):
    (pose, line_y), rng, world = mount, np.random.default_rng(seed), open_floor()
    for number in range(8):
        x = rng.uniform(0.3, 0.6) * (-1) ** number
        route = [(x, line_y - 2.6), (x, line_y + 2.6)][:: (-1) ** number]
        world.actors.append(Actor(make(rng), Trajectory.walk(route, 1.3).later(1.5 + GAP_S * number)))
    camera = stereo_camera(rng, 212, 120, 10)
    rig, line = Rig(camera, pose, Sensor.stereo(rng, camera)), Line("main", (-1.2, line_y), (1.2, line_y))
    return Scene(seed, rig, world, line, np.arange(0, 4 + 8 * GAP_S, 0.1), [])


def watch(counter, frames, start_s=0):
    """How many were counted, and each cause that was given."""
    count, causes = 0, set()
    for depth, t in frames:
        count += len(counter.update(depth, start_s + t).crossings)
        causes.update(counter.unwatched().lines.values())
    return count, causes


@pytest.mark.parametrize(
    ("fault", "mount", "cause"),
    [
        ("vests", OVERHEAD, UNREAD),
        ("vests", TILTED, UNREAD),
        ("grease", (Pose(3.4, 88), 0), BLURRED),
        ("unit-doubled", (Pose(2.5, 88), 0), GIANTS),
        ("unit-halved", (Pose(3.5, 88), 0), TOO_LOW),
        ("unit-halved", (Pose(3.2, 45), 2.6), DWARFS),
    ],
    ids=["vests from above", "vests from the front", "grease", "doubled", "halved and low", "halved"],
)
@usually(4, of=8)
def test_a_fault_is_named_within_eight_people(fault, mount, cause, seed):
    camera, line, frames = FAULTS[fault](eight_pass(mount, seed))
    assert cause in watch(PeopleCounter(camera, [line]), frames)[1]


def test_only_the_line_that_is_passed_is_unwatched_and_it_recovers():
    scene = eight_pass(OVERHEAD, 0)
    counter = PeopleCounter(scene.camera, [scene.line, Line("aside", (1.2, -0.5), (1.2, 0.5))])
    watch(counter, FAULTS["vests"](scene).frames)
    assert list(counter.unwatched().lines) == ["main"]
    assert watch(counter, scene.frames(), start_s=scene.times[-1] + 0.1)[0] == 8
    assert not counter.unwatched().lines


@pytest.mark.parametrize("mount", [OVERHEAD, TILTED], ids=["above", "front"])
@pytest.mark.parametrize("make", [things.trolley, things.roll_cage, things.suitcase])
@usually(2, of=4)
def test_things_that_keep_passing_alone_are_no_fault(make, mount, seed):
    scene = eight_pass(mount, seed, make)
    assert watch(PeopleCounter(scene.camera, [scene.line]), scene.frames()) == (0, set())


def test_adults_at_a_line_for_children_are_no_fault():
    scene = eight_pass(OVERHEAD, 0)
    assert watch(PeopleCounter(scene.camera, [replace(scene.line, max_height_m=1.3)]), scene.frames()) == (0, set())


@pytest.mark.parametrize("name", ["reflective-vests", "wrapped-range"])
def test_recordings_that_are_miscounted_end_unwatched(recordings, name):
    clip = Clip.read(recordings / "awkward" / name)
    counter = PeopleCounter(clip.camera, clip.lines)
    watch(counter, clip.frames)
    assert counter.unwatched().lines == {"main": UNREAD}


def test_health_and_count_say_what_was_seen(tmp_path, broker, doorsill):
    camera, _, frames = FAULTS["vests"](eight_pass(OVERHEAD, 0))
    with RecordingWriter(tmp_path / "vests", camera) as writer:
        for depth, t in frames:
            writer.add(depth, t, wait=True)
    assert UNREAD in doorsill("count", tmp_path / "vests", "--line=-1.2,0,1.2,0").stderr
    heard = broker.listen()
    with Appliance(
        tmp_path, broker, tmp_path / "vests", "[[line]]\npoints = [[-1.2, 0], [1.2, 0]]\n", loop=True, speed=20
    ):
        health = heard.wait("doorsill/door/health", lambda health: UNREAD in str(health["problems"]))
    assert (health["state"], health["unwatched"]["lines"]) == ("warning", ["main"])


@pytest.mark.slow
def test_vests_are_named_at_a_line_beyond_which_the_room_gives_no_reading():
    """There a hole is first seen close to the line, so it has passed before it has walked far."""
    named = 0
    for seed in range(20):
        scene = eight_pass(TILTED, seed)
        scene = replace(scene, rig=replace(scene.rig, sensor=replace(scene.rig.sensor, far_m=5.15)))
        camera, line, frames = FAULTS["vests"](scene)
        named += UNREAD in watch(PeopleCounter(camera, [line]), frames)[1]
    assert named >= 9
