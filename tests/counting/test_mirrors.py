"""A line that runs on into a wall mirror counts each person once, and people abreast are not taken for a mirror."""

import numpy as np
import pytest

from doorsill import Line, PeopleCounter
from doorsill.counting.mirrors import FORGET_AFTER, PAIRS, Mirrors
from doorsill.counting.tracker import Pass
from doorsill.results import Mirror
from doorsill.simulator import people
from doorsill.simulator.hall import open_floor
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory
from doorsill.sources.writer import RecordingWriter
from doorsill.vision.camera import Pose
from helpers.appliance import Appliance
from helpers.marks import usually

LINE = Line("main", (-1.6, 2.3), (1.6, 2.3))
GLASS_X = 0.5
KNOWN = Mirror(GLASS_X, 2.3, reach_m=0.75)
GAPS_M = [0.8, 1.2, 1.0, 1.5, 0.9]
UNRECOGNISED = PAIRS - 1  # reflections that are counted before the mirror is found


def beside_a_mirror(seed, walks=8):
    """To a depth camera a mirror is an opening, with everyone's double walking behind it."""
    rng, world = np.random.default_rng(seed), open_floor()
    for number in range(walks):
        body, speed_m_s = people.person(rng), rng.uniform(1.1, 1.6)
        near_m, far_m = rng.uniform(0.35, 0.95, 2)
        for side in (-1, 1):
            route = [(GLASS_X + side * near_m, -0.3), (GLASS_X + side * far_m, 5.5)][:: 1 if number % 2 else -1]
            world.actors.append(Actor(body, Trajectory.walk(route, speed_m_s).later(1 + 5 * number)))
    camera, times = stereo_camera(rng, 212, 120, 10), np.arange(0, 2 + 5 * walks, 0.1)
    frames = Rig(camera, Pose(2.6, 35), Sensor.stereo(rng, camera)).film(world, times, seed)
    return camera, zip(frames, times.tolist(), strict=True)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    camera, frames = beside_a_mirror(0)
    with RecordingWriter(folder, camera) as writer:
        for depth, t in frames:
            writer.add(depth, t, wait=True)
    return folder


def twins(gaps_m):
    return [(5 * number, GLASS_X + side * gap_m / 2, 1.75) for number, gap_m in enumerate(gaps_m) for side in (-1, 1)]


def couples(count):
    rng = np.random.default_rng(1)
    for t in range(0, 5 * count, 5):
        middle, gap_m = rng.normal(GLASS_X, 0.2), rng.uniform(0.5, 0.8)
        for side in (-1, 1):
            yield t + rng.normal(0, 0.15), middle + side * gap_m / 2, rng.normal(1.72, 0.09)


def judged(passes, remembered=()):
    """Of each time, x and height, whether it is dropped; and the mirrors that are known at the end."""
    mirrors = Mirrors(remembered)
    mirrors.configure([LINE])
    dropped = [mirrors.is_double(Pass(LINE, "in", t, (x, 2.3)), height_m) for t, x, height_m in passes]
    return dropped, mirrors.by_line


@usually(3, of=7)
def test_the_glass_is_found_and_then_each_person_counts_once(seed):
    camera, frames = beside_a_mirror(seed)
    counter = PeopleCounter(camera, [LINE, Line("short", LINE.start, (GLASS_X, 2.3))])
    lines = [crossing.line for depth, t in frames for crossing in counter.update(depth, t).crossings]
    assert (lines.count("main"), lines.count("short")) == (8 + UNRECOGNISED, 8)
    assert list(counter.mirrors) == ["main"] and counter.mirrors["main"].x == pytest.approx(GLASS_X, abs=0.05)

    counter.configure([Line("longer", (-2, 2.3), (2, 2.3)), Line("short", LINE.start, (GLASS_X + 0.05, 2.3))])
    assert list(counter.mirrors) == ["longer"]


def test_count_says_so(recording, doorsill):
    said = doorsill("count", recording, "--line=-1.6,2.3,1.6,2.3").stderr
    assert "'main' seems to run on into a mirror" in said and "end it at 0.5, 2.3" in said


def test_an_appliance_knows_the_mirror_after_a_restart(tmp_path, broker, recording):
    appliance, heard, topic = (
        Appliance(tmp_path, broker, recording, speed=1000),
        broker.listen(),
        "doorsill/door/line/main",
    )
    with appliance:
        appliance.finish()
    assert "end it at 0.5, 2.3" in appliance.said
    heard.wait(topic, lambda totals: (totals["in"], totals["out"]) == (6, 6))
    with appliance:
        appliance.finish()
    totals = broker.listen().wait(topic)
    assert (totals["in"], totals["out"]) == (6 + 4, 6 + 4)


def test_two_abreast_beside_a_mirror_are_two_and_someone_alone_behind_it_is_one():
    abreast = [(0, GLASS_X + off_m, 1.75) for off_m in (-0.2, -0.7, 0.7, 0.2)]
    assert judged([*abreast, (9, GLASS_X + 0.5, 1.75)], [KNOWN])[0] == [False, False, True, True, False]


def test_a_mirror_that_is_taken_away_is_forgotten():
    alone = [(100 + 5 * number, 0, 1.75) for number in range(FORGET_AFTER)]
    assert judged(twins(GAPS_M) + alone[:-1])[1]
    assert not judged(twins(GAPS_M) + alone)[1]


def test_people_too_far_from_the_glass_to_be_reflected_do_not_make_it_forgotten():
    assert judged([(5 * number, -1, 1.75) for number in range(5 * FORGET_AFTER)], [KNOWN])[1]


def test_couples_do_not_keep_alive_a_mirror_that_has_gone():
    dropped, mirrors = judged(couples(200), [KNOWN])
    assert not mirrors and sum(dropped) < 2 * FORGET_AFTER


def test_two_gates_and_a_day_of_couples_are_no_mirror():
    assert not any(judged(twins([0.9] * 20))[0])
    assert not any(judged(couples(1000))[0])


def test_the_glass_is_found_as_soon_when_a_crossing_is_settled_late():
    passes = twins(GAPS_M)
    late = passes.pop(-3)
    passes.insert(-1, late)
    dropped, mirrors = judged(passes)
    assert dropped[-1] and list(mirrors) == ["main"]
