from itertools import combinations, islice, pairwise, product

import numpy as np
import pytest

from doorsill import Camera, DoorsillError, Line, Pose
from doorsill.results import Crossing
from doorsill.simulator import things
from doorsill.simulator.figure import Figure
from doorsill.simulator.hall import build_hall
from doorsill.simulator.mounts import MOUNTS
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.scenes import build_scene
from doorsill.simulator.scripts import SCRIPTS
from doorsill.simulator.truth import match, true_crossings
from doorsill.simulator.world import Actor, Trajectory, World
from doorsill.sources import open_source
from scenery.crowds import facing_rigs

CAMERA = Camera(424, 240, 212, 212, 212, 120)
FLOOR = Actor(things.block("floor", 20, 20, 0, -0.1), Trajectory.still(0, 0))


def photograph(rig, *actors):
    return next(rig.film(World([FLOOR], [], list(actors)), np.zeros(1)))


def points(rig, depth):
    """Every reading, in the floor frame."""
    v, u = np.nonzero(depth)
    return (rig.camera.rays(u, v) * depth[v, u, None] / 1000) @ rig.pose.rotation().T + (0, 0, rig.pose.height_m)


@pytest.mark.parametrize("pose", [Pose(2.4, 30, 5), Pose(3, 88, 140)])
@pytest.mark.parametrize("shape", ["ellipsoid", "box", "cylinder", "rod"])
def test_a_perfect_sensor_reads_points_on_the_surface(pose, shape):
    rig = Rig(CAMERA, pose, position=(3, -1), heading_deg=90)
    ahead_m = 2 if pose.tilt_deg < 45 else 0.3
    figure, half = Figure("thing", 2, 0, 0, 0), np.array([0.3, 0.2, 0.4])
    if shape == "rod":
        figure.rod((-0.3, 0, 1), (0.3, 0, 1), 0.1)
    else:
        getattr(figure, shape)((0, 0, 1), half)
    seen = points(rig, photograph(rig, Actor(figure, Trajectory.still(3 - ahead_m, -1, np.pi / 2))))
    assert abs(seen[seen[:, 2] < 0.3, 2]).max() < 0.002
    offset = seen[seen[:, 2] > 0.3] - (0, ahead_m, 1)
    x, y, z = abs(offset / half).T
    size = {
        "ellipsoid": np.sqrt(x**2 + y**2 + z**2),
        "box": np.max([x, y, z], axis=0),
        "cylinder": np.maximum(np.hypot(x, y), z),
        "rod": np.linalg.norm(offset - offset.clip((-0.3, 0, 0), (0.3, 0, 0)), axis=1) / 0.1,
    }[shape]
    assert len(size) > 500
    assert size == pytest.approx(1, abs=0.01)


def test_people_are_as_tall_as_the_truth_says_and_stand_where_it_says():
    rng, rig = np.random.default_rng(0), Rig(CAMERA, Pose(3, 90))
    for height_m in np.linspace(1.05, 2, 30):
        seen = points(
            rig, photograph(rig, Actor(person(rng, height_m, sway=0), Trajectory.still(0.1, 0.2, height_m * 9)))
        )
        assert seen[:, 2].max() == pytest.approx(height_m, abs=0.02)
        assert seen[seen[:, 2] > height_m - 0.06, :2].mean(axis=0) == pytest.approx((0.1, 0.2), abs=0.04)


def test_stereo_noise_grows_with_the_square_of_range():
    near, far = (photograph(Rig(CAMERA, Pose(z, 90), Sensor(noise_per_m=0.004, grain_px=1))).std() for z in (2, 4))
    assert (near, far) == pytest.approx((16, 64), rel=0.1)


def test_a_stereo_shadow_lies_to_the_left_and_is_as_wide_as_the_step_in_disparity():
    table = Actor(things.block("furniture", 0.2, 0.2, 2), Trajectory.still(0, 0))
    row = photograph(Rig(CAMERA, Pose(3, 90), Sensor(shadow_px_m=12)), table)[120, 10:]
    shadow, top = np.flatnonzero(row == 0), np.flatnonzero(row == 1000)
    assert shadow[-1] + 1 == top[0]
    assert len(shadow) == pytest.approx(12 / 1 - 12 / 3, abs=1)


def test_a_seed_gives_the_same_pictures():
    first, again, other = (
        np.concatenate([depth.ravel() for depth, _ in build_scene("file", "tof", seed).frames()]) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_nothing_passes_through_anything_else():
    worlds = [build_scene(name, mount, 7).world for name, mount in product(SCRIPTS, ("oblique", "tof"))]
    for world in [*worlds, build_hall(facing_rigs(np.random.default_rng(0)), 0, 20).world]:
        assert not any(a.hits(b) for a, b in [*combinations(world.actors, 2), *product(world.actors, world.fixtures)])


@pytest.mark.parametrize(
    ("route", "directions"),
    [
        ([(0, -2), (0, 2)], ["in"]),
        ([(0, 2), (0, -0.7), 1.0, (0, 2)], ["out", "in"]),
        ([(0, -2), (0, 0.4), 1.0, (0, -2)], []),
        ([(1.2, -2), (1.2, 2)], []),
    ],
)
def test_the_truth_follows_the_crossing_rule(route, directions):
    world = World(actors=[Actor(person(np.random.default_rng(0)), Trajectory.walk(route, 1))])
    assert [it.direction for it in true_crossings(world, Line("main", (-1, 0), (1, 0)))] == directions


def test_a_miss_never_cancels_a_false_count():
    first, *_, last = truth = build_scene("runner", "tof", 0).crossings
    counted = [Crossing("main", it.direction, 1, t, 1.7, []) for it, t in ((first, first.t), (last, last.t + 5))]
    pairs, missed, false = match(truth, counted)
    assert (pairs, missed, false) == ([(first, counted[0])], truth[1:], counted[1:])


@pytest.mark.slow
@pytest.mark.parametrize("spec", [*(f"door?mount={mount}&seed=3" for mount in MOUNTS), "hall?camera=2"])
def test_the_source_runs_evenly_from_one_episode_to_the_next(spec):
    source = open_source(f"simulator:{spec}")
    times = [t for _, t in islice(source.frames(), 700)]
    assert np.diff(times) == pytest.approx(1 / source.camera.fps)
    assert all(a.to_t <= b.to_t for a, b in pairwise(islice(source.crossings(), 30)))


@pytest.mark.parametrize("spec", ["garden", "door?seed=-1", "door?mount=roof", "hall?camera=3", "door?sede"])
def test_a_wrong_simulator_is_refused_with_an_example(spec):
    with pytest.raises(DoorsillError, match="write simulator:door"):
        open_source(f"simulator:{spec}")
