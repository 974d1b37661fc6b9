"""On stairs the pose is right or is not trusted, and people have their height over their own step."""

from dataclasses import replace

import numpy as np
import pytest

from doorsill import PeopleCounter
from doorsill.simulator.truth import match
from scenery.scenes import build


def count(scene, camera):
    """Returns the last condition, and the median error in height. No trusted pose may be 3° off."""
    counter, counted = PeopleCounter(camera, [scene.line]), []
    for depth, t in scene.frames():
        counted += counter.update(depth, t).crossings
        if counter.detector.condition in ("ok", "moved"):
            assert counter.detector.pose.down() @ scene.rig.pose.down() > np.cos(np.radians(3))
    pairs, missed, false = match(scene.crossings, counted + counter.finish().crossings)
    assert (missed, false) == ([], [])
    return counter.detector.condition, np.median([abs(true.height_m - it.height_m) for true, it in pairs])


@pytest.mark.parametrize(
    ("name", "mount", "seed"),
    [
        ("stairs", "overhead", 0),
        ("stairs", "facing", 0),  # no landing is seen
        ("stairs", "facing", 9),
        ("stairs", "facing", 7003),  # a plane fits the landing and the flight together
        ("stairs", "facing", 7004),  # mostly the landing is seen
        ("stairs", "facing", 3),  # a wall is close by
        ("stairs", "facing", 7005),
        ("stairs", "oblique", 2),
        ("stairs", "oblique", 7000),
        ("stairs-down", "oblique", 1),  # from over the flight
        ("stairs-down", "oblique", 600),  # in the first frame, the treads seem to lean
        ("stairs-down", "oblique", 604),
        ("stairs", "facing", 616),
        ("stairs-up", "facing", 1),
        ("stairs-up", "oblique", 1),
    ],
)
def test_treads_give_the_pose_and_each_has_their_height_over_their_own_step(name, mount, seed):
    scene = build(name, mount, seed)
    condition, error_m = count(scene, scene.camera)
    assert condition == "ok" and error_m < 0.07


@pytest.mark.parametrize(("name", "mount"), [("stairs", "overhead"), ("stairs-up", "facing")])
def test_a_flight_is_measured_under_a_typed_pose(name, mount):
    scene = build(name, mount, 0)
    condition, error_m = count(scene, replace(scene.camera, pose=scene.rig.pose))
    assert condition == "ok" and error_m < 0.07


@pytest.mark.parametrize("seed", [6002, 9009])
def test_treads_too_blurred_to_settle_the_pose_leave_it_uncertain_and_people_counted(seed):
    scene = build("stairs", "facing", seed)
    condition, error_m = count(scene, scene.camera)
    assert condition == "uncertain" and error_m < 0.1


@pytest.mark.parametrize(("mount", "seed"), [("facing", 606), ("oblique", 607)])
@pytest.mark.parametrize("is_typed", [False, True])
def test_beside_blurred_stairs_only_a_typed_pose_is_trusted_and_no_landing_or_guess(mount, seed, is_typed):
    scene = build("stairs", mount, seed)
    counter, conditions = PeopleCounter(replace(scene.camera, pose=scene.rig.pose if is_typed else None)), set()
    for depth, t in scene.frames():
        counter.update(depth, t)
        conditions.add(counter.detector.condition)
    assert conditions - {"no floor"} == {"ok" if is_typed else "uncertain"}


def test_people_prove_no_plane_that_cuts_through_a_landing_and_its_flight():
    scene = build("stairs", "facing", 9006)
    assert count(scene, scene.camera)[0] == "ok"
