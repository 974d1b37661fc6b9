"""`Detector` as a program calls it, on a simulated walker."""

import math
from dataclasses import replace

import numpy as np
import pytest

from doorsill import Camera, Detector, DoorsillError, Pose
from doorsill.simulator import things
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory, World
from doorsill.vision.native import available_kernels
from helpers.marks import usually

TIMES = np.arange(0, 4, 0.1)


def camera_of(width, height):
    return Camera(width, height, 0.55 * width, 0.55 * width, width / 2, height / 2, fps=10)


def room(y_m, seed, wall_y_m=None, still_s=0.0):
    """Someone 1.75 m tall, in view from the first frame, who walks slowly from x = -0.4 to 0.4."""
    world = World([Actor(things.block("floor", 12, 12, 0, -0.1), Trajectory.still(0, 0))])
    if wall_y_m:
        world.fixtures.append(Actor(things.block("wall", 10, 0.05, 4), Trajectory.still(0, wall_y_m)))
    walk = Trajectory(
        np.array([0, still_s + 1e-3, still_s + 4]), np.array([-0.4, -0.4, 0.4]), np.full(3, y_m), np.zeros(3)
    )
    world.actors.append(Actor(person(np.random.default_rng(seed), 1.75, sway=0), walk))
    return world


def rig_of(camera, pose, seed=0, turn_deg=0.0):
    """It looks along the world's y, whatever its roll does to its own floor frame."""
    x, y, _ = pose.rotation()[:, 2]
    heading_deg = math.degrees(math.atan2(x, y)) if pose.tilt_deg < 90 else 0
    return Rig(camera, pose, Sensor.stereo(np.random.default_rng(seed), camera), (0, 0), heading_deg + turn_deg)


def film(world, camera, pose, seed, times=TIMES, turn_deg=0.0):
    return list(zip(rig_of(camera, pose, seed, turn_deg).film(world, times), times, strict=True))


def assert_follows(detector, frames, pose, y_m, from_s=0.0):
    """The head is found in nine frames of ten, and nothing else ever is."""
    rig, found = rig_of(detector.camera, pose), []
    for depth, t in frames:
        heads = [(head.x, head.y, head.z) for head in detector.detect(depth, t)]
        if t >= from_s:
            assert heads in ([], [pytest.approx((*rig.to_floor(0.2 * t - 0.4, y_m), 1.75), abs=0.1)])
            found.append(len(heads))
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize(
    ("size", "pose", "y_m"),
    [
        ((1280, 720), Pose(2.4, 35), 2.5),
        ((848, 480), Pose(2.0, 0), 3.0),
        ((640, 480), Pose(2.5, 30, 180), 2.5),
        ((640, 480), Pose(2.5, 45, -60), 1.5),
        ((333, 251), Pose(2.8, 65, 20), 0.8),
        ((100, 100), Pose(2.6, 90), 0.0),
    ],
)
@usually(3, of=7)
def test_any_size_tilt_and_roll_with_someone_in_the_first_frame(size, pose, y_m, seed):
    camera = camera_of(*size)
    detector = Detector(camera)
    assert_follows(detector, film(room(y_m, seed), camera, pose, seed), pose, y_m)
    assert detector.pose.down() @ pose.down() > math.cos(math.radians(2))
    assert detector.pose.height_m == pytest.approx(pose.height_m, abs=0.08)


@usually(3, of=7)
def test_people_show_which_plane_is_the_floor_for_a_camera_upside_down(seed):
    camera, pose = camera_of(424, 240), Pose(2.4, 30, 180)
    detector = Detector(camera)
    frames = film(room(2.2, seed, wall_y_m=3.2), camera, pose, seed, np.arange(120) / 30)
    assert_follows(detector, frames, pose, 2.2, from_s=3.8)


@usually(4, of=7)
def test_a_rubbish_first_second_is_forgotten(seed):
    camera, pose = camera_of(424, 240), Pose(2.4, 35)
    frames = film(room(2.5, seed, wall_y_m=4), camera, pose, seed)
    frames[:8] = [(np.full_like(depth, 3000), t) for depth, t in frames[:8]]
    detector = Detector(camera)
    assert_follows(detector, frames, pose, 2.5, from_s=3)
    assert detector.condition == "ok"


@usually(3, of=7)
def test_someone_who_stands_still_is_never_swallowed(seed):
    camera, pose = camera_of(424, 240), Pose(2.4, 35)
    detector = Detector(camera)
    frames = film(room(2.5, seed, still_s=100), camera, pose, seed, np.arange(0, 60, 0.5))
    assert {len(detector.detect(depth, t)) for depth, t in frames} == {1}


@pytest.mark.parametrize("knocked", [Pose(2.4, 39, 2), Pose(2.4, 35)])
@usually(7, of=10)
def test_the_floor_frame_stays_put_through_a_knock_and_a_restart(knocked, seed):
    camera, world = camera_of(424, 240), room(2.5, seed, wall_y_m=3.8, still_s=100)
    world.fixtures.append(Actor(things.block("wall", 0.05, 10, 4), Trajectory.still(1.5, 0)))
    after = film(world, camera, knocked, seed, TIMES + 4, turn_deg=4)
    detector = Detector(camera)
    for depth, t in film(world, camera, Pose(2.4, 35), seed) + after:
        detector.detect(depth, t)
    assert detector.condition == "moved"
    true_pixel = camera.project(knocked, (*rig_of(camera, knocked, turn_deg=4).to_floor(-0.4, 2.5), 1.75))[:2]
    for each in (detector, Detector(camera, remembered=detector.pose)):
        each.detect(after[-1][0], 8)
        assert camera.project(each.pose, (-0.4, 2.5, 1.75))[:2] == pytest.approx(true_pixel, abs=5)  # or 6 cm


@pytest.mark.parametrize("seed", range(2))
def test_kernels_and_array_layouts_agree(monkeypatch, seed):
    camera = replace(camera_of(640, 480), pose=Pose(2.4, 35))
    frames = film(room(2.5, seed), camera, camera.pose, seed)

    def heads(detector, change=lambda depth: depth):
        return [(detector.detect(change(depth), t), detector.tops) for depth, t in frames]

    usual = heads(Detector(camera))
    assert heads(Detector(camera), np.asfortranarray) == usual
    monkeypatch.setenv("DOORSILL_KERNELS", "scalar")
    assert Detector(camera).kernels == "scalar" != available_kernels()[0]
    assert heads(Detector(camera)) == usual


@usually(3, of=7)
def test_a_finer_unit_of_depth_gives_the_same_head(seed):
    camera = replace(camera_of(640, 480), pose=Pose(2.4, 35))
    frames = film(room(2.5, seed), camera, camera.pose, seed)
    finer = Detector(replace(camera, depth_unit_m=0.00025))
    assert_follows(finer, [(depth * 4, t) for depth, t in frames], camera.pose, 2.5)


@pytest.mark.parametrize(
    ("depth", "words"),
    [
        (np.zeros((48, 64), np.float32), "float32"),
        (np.zeros((48, 64), np.uint8), "uint8"),
        (np.zeros((48, 64), ">u2"), ">u2"),
        (np.zeros((64, 48), np.uint16), r"\(48, 64\), not uint16 of shape \(64, 48\)"),
        (np.zeros((48, 64, 1), np.uint16), r"\(48, 64, 1\)"),
        ([[0] * 64] * 48, "list"),
    ],
)
def test_a_wrong_array_is_refused(depth, words):
    with pytest.raises(DoorsillError, match=words):
        Detector(camera_of(64, 48)).detect(depth, 0)


def test_unknown_kernels_are_refused():
    with pytest.raises(DoorsillError, match="scalar"):
        Detector(camera_of(64, 48), kernels="mmx")


def test_no_floor_is_said_and_a_lens_covered_from_the_start_too():
    blank = np.zeros((240, 424), np.uint16)
    unposed, posed = Detector(camera_of(424, 240)), Detector(replace(camera_of(424, 240), pose=Pose(2.4, 35)))
    assert not any(detector.detect(blank, t) for t in TIMES for detector in (unposed, posed))
    assert (unposed.pose, unposed.condition, posed.condition) == (None, "no floor", "degraded")


@pytest.mark.parametrize(("apart_m", "least_share"), [(0.23, 0.33), (0.27, 0.5)])
def test_heads_of_one_height_that_nearly_touch_are_often_told_apart_in_a_crowd(apart_m, least_share):
    camera, pose, shares = camera_of(212, 120), Pose(3.0, 90), []
    for seed in range(16):
        world, rng = room(0.6, seed), np.random.default_rng(seed)
        world.actors.clear()
        for x_m, y_m in [(0, -apart_m / 2), (0, apart_m / 2), (0.6, 0)]:
            xs_m = x_m + np.array([-9, -9, -0.6, 0])
            walk = Trajectory(np.array([0, 1, 1.001, 4]), xs_m, np.full(4, y_m), np.zeros(4))
            world.actors.append(Actor(person(rng, 1.75, sway=0), walk))
        detector = Detector(camera)
        found = [len(detector.detect(depth, t)) for depth, t in film(world, camera, pose, seed)][15:]
        assert max(found) <= 3
        shares.append(found.count(3) / len(found))
    assert np.mean(shares) > least_share, shares
