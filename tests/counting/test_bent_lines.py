"""Lines with bends: their two sides, who crosses them, and which are refused."""

import contextlib

import numpy as np
import pytest
from test_counter import directions, play, walk

from doorsill import Camera, DoorsillError, Line, PeopleCounter, Pose
from doorsill.counting.counter import Counter
from doorsill.results import Step
from doorsill.simulator.hall import open_floor
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory
from doorsill.vision.sight import Sight
from helpers.marks import usually


def line_through(*points):
    return Line("main", points[0], points[-1], bends=points[1:-1])


CORNER = line_through((0.5, 1.1), (0.5, -0.2), (-1.3, -0.2))  # the door is at about (-1.3, 1.1), on the "out" side


@pytest.mark.parametrize("fps", [5, 30])
@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ([(0, -1, 0.8), (3, 1.5, 0.8)], ["in"]),
        ([(0, -0.8, 1), (3, -0.8, -1.5)], ["in"]),
        ([(0, 1.5, -1.2), (3, -0.5, 0.8)], ["out"]),  # exactly through the bend
        ([(0, -1, 0.8), (3, 1.5, 0.8), (5, 1.5, -1), (7, -0.6, -1), (9, -0.6, 1)], ["in", "out"]),
        ([(0, 1.5, 1.2), (3, -1, -1.3)], []),  # cuts the corner
        ([(0, 1.2, 1.5), (4, -2.1, -0.85)], []),  # cuts it deeply
        ([(0, 1.5, -1), (3, 1.5, 1), (4, 1, 2), (6, -1, 2)], []),  # round an end
        ([(0, 1.5, -0.5), (3, -1.5, -0.5)], []),  # past the outside of the bend
        ([(0, 1.2, 1.5), (2, -0.4, 0.35)], ["out"]),  # starts across the corner, and is not seen again
    ],
)
def test_a_line_round_a_corner_door(corners, expected, fps):
    assert directions(walk(*corners), lines=[CORNER], fps=fps) == expected


def count_from_above(line, routes, gap_s, seconds, seed):
    rng, world, times = np.random.default_rng(seed), open_floor(), np.arange(0, seconds, 0.1)
    for number, route in enumerate(routes):
        world.actors.append(Actor(person(rng), Trajectory.walk(route, 1.2).later(1 + gap_s * number)))
    camera = stereo_camera(rng, 212, 120, 10)
    counter, frames = (
        PeopleCounter(camera, [line]),
        Rig(camera, Pose(3, 90), Sensor.stereo(rng, camera)).film(world, times),
    )
    return [it.direction for depth, t in zip(frames, times, strict=True) for it in counter.update(depth, t).crossings]


@pytest.mark.parametrize("seed", range(2))
def test_a_camera_counts_those_who_use_a_corner_door_and_not_those_who_cut_past_it(seed):
    routes = [[(2.5, 2.2), (-2.2, -2)], [(-3, 0.5), (3, 0.5)], [(-2.2, -2), (2.5, 2.2)], [(-0.6, -3), (-0.6, 3)]]
    assert count_from_above(CORNER, routes, 5, 21, seed) == ["in", "out"]


@usually(2, of=4)
def test_a_camera_counts_six_who_stand_in_a_lift(seed):
    places = [(x, y) for y in (0.95, 0.3) for x in (-0.6, 0.6, 0)]
    routes = [[(x, -3), (x, y), 33.0 - 3 * number, (x, -3)] for number, (x, y) in enumerate(places)]
    assert count_from_above(Line("sill", (-1, 0), (1, 0)), routes, 1.5, 42, seed) == ["in"] * 6 + ["out"] * 6


def test_a_line_may_close_into_a_ring():
    ring = line_through((0, 0), (6, -1), (6, 1), (0, 0))
    assert directions(walk((0, -1, 1.5), (3, -1, -1.5)), lines=[ring]) == []  # past the point where it closes
    assert directions(walk((0, -1, 0.4), (4, 4, 0)), lines=[ring]) == ["in"]


@pytest.mark.parametrize(
    "points",
    [
        [(0, 0), (1, 1), (1, 0), (0, 1)],
        [(0, 0), (2, 0), (1, 0)],
        [(0, 0), (1, 0), (0, 0)],
        [(0, 0), (2, 0), (2, 1), (1, 0)],
        [(0, 0), (1, 0), (2, 1), (2, -1), (1, 0), (0, 1)],
    ],
)
def test_a_line_that_meets_itself_is_refused(points):
    with pytest.raises(DoorsillError, match="'main' crosses itself"):
        line_through(*points)


@pytest.mark.parametrize("seed", range(20))
def test_a_walk_over_any_leg_of_any_line_is_counted_the_right_way(seed):
    rng, line = np.random.default_rng(seed), None
    while not line:
        with contextlib.suppress(DoorsillError):
            line = line_through(*map(tuple, rng.uniform(-200, 200, (rng.integers(2, 7), 2))))
    for leg in line.legs:
        for along_m, turn in rng.uniform((0, 0.7), (leg.length_m, 2.4), (5, 2)):
            middle, half = leg.start + leg.ahead * along_m, leg.ahead * np.exp(1j * turn)
            if all(other.distance_m(middle) > 5 for other in line.legs if other != leg):
                start, end = ((it.real, it.imag) for it in (middle - half, middle + half))
                assert directions(walk((0, *start), (2, *end), (4, *start)), lines=[line], until_s=4) == ["in", "out"]


def test_a_step_over_either_leg_is_told_at_once_and_again_while_they_stand_there():
    walks = [walk((0, -0.2, 0.8), (1, 0.6, 0.8), (9, 0.6, 0.8)), walk((0, -1, -1), (1.3, -1, -0.1), (9, -1, -0.1))]
    results = play(Counter([CORNER]), walks, until_s=2.2)
    assert [step for it in results for step in it.steps] == [Step("main", "in"), Step("main", "out")] * 2
    assert not any(it.crossings for it in results)


def test_what_is_seen_of_a_line_follows_its_bends():
    camera = Camera(212, 120, 112, 112, 106, 60, pose=Pose(3, 90))
    dips_into_view = Line("dips", (-3, 5), (3, 5), bends=((-1, 0), (1, 0)))
    goes_round = Line("round", (-5, 0), (5, 0), bends=((0, 6),))
    counter, sight = PeopleCounter(camera, [dips_into_view, goes_round]), Sight.of_camera(camera, camera.pose)
    counter.update(np.full((120, 212), 3000, np.uint16), 0)
    assert set(counter.unwatched().lines) == {"round"}
    assert sight.covered_share(dips_into_view) > 0.2 and sight.covered_share(goes_round) == 0
    assert sight.problem(line_through((-1, 0.5), (0, -0.3), (1, 0.5))) is None
