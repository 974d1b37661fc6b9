"""A line that is drawn on into a wall mirror is named, and people who only walk abreast are not taken for one."""

import numpy as np
import pytest

from doorsill import Line, PeopleCounter
from doorsill.counting.mirrors import FORGET_AFTER, Mirrors
from doorsill.results import Crossing
from doorsill.simulator import people
from doorsill.simulator.crowds import open_floor
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory
from doorsill.sources.writer import RecordingWriter
from doorsill.vision.camera import Pose

LINE = Line("main", (-1.6, 2.3), (1.6, 2.3))
GLASS_X = 0.5
GAPS_M = [0.8, 1.2, 1.0, 1.5, 0.9]


def beside_a_mirror(seed, walks=6):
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


def passing(t, x, height_m=1.75):
    return Crossing("main", "in", round(100 * (t + x)), t, height_m, [(x, 1.8), (x, 2.8)])


def twins(gaps_m):
    return [passing(5 * number, GLASS_X + side * gap_m / 2) for number, gap_m in enumerate(gaps_m) for side in (-1, 1)]


def told(crossings):
    """After each crossing, whether a mirror is suspected."""
    mirrors = Mirrors([LINE])
    return [bool(mirrors.add(crossing) or mirrors.problems()) for crossing in crossings]


@pytest.mark.parametrize("seed", range(3))
def test_the_glass_is_found_and_a_line_that_ends_there_counts_each_once(seed):
    lines = [LINE, Line("short", LINE.start, (GLASS_X, 2.3))]
    camera, frames = beside_a_mirror(seed)
    counter, mirrors = PeopleCounter(camera, lines), Mirrors(lines)
    crossings = [crossing for depth, t in frames for crossing in counter.update(depth, t).crossings]
    for crossing in crossings:
        mirrors.add(crossing)
    assert mirrors.problems() == [
        "Line 'main' seems to run on into a mirror, and counts people twice; end it at 0.5, 2.3."
    ]
    assert [crossing.line for crossing in crossings].count("short") == 6


def test_count_says_so(tmp_path, doorsill):
    camera, frames = beside_a_mirror(0)
    with RecordingWriter(tmp_path, camera) as writer:
        for depth, t in frames:
            writer.add(depth, t, wait=True)
    assert "'main' seems to run on into a mirror" in doorsill("count", tmp_path, "--line=-1.6,2.3,1.6,2.3").stderr


def test_a_mirror_that_is_taken_away_is_forgotten():
    alone = [passing(100 + 5 * number, 0) for number in range(FORGET_AFTER)]
    assert told(twins(GAPS_M) + alone) == [False] * 9 + [True] * FORGET_AFTER + [False]


def test_two_gates_and_a_day_of_couples_are_no_mirror():
    assert not any(told(twins([0.9] * 20)))
    rng, couples = np.random.default_rng(1), []
    for t in range(0, 5000, 5):
        middle, gap_m = rng.normal(0, 0.2), rng.uniform(0.5, 0.8)
        couples += [
            passing(t + rng.normal(0, 0.15), middle + side * gap_m / 2, rng.normal(1.72, 0.09)) for side in (-1, 1)
        ]
    assert not any(told(couples))
