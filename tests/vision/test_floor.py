"""A floor that people prove, and a counter that knows what it cannot see."""

from dataclasses import replace

import numpy as np
import pytest

from doorsill import Camera, Detector, Line, PeopleCounter, Pose, Zone
from doorsill.simulator import things
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory, World
from doorsill.vision.floor.proof import SEARCHES_PER_PIECE
from doorsill.vision.native import NativeDetector
from helpers.marks import usually
from scenery.scenes import build

CAMERA = Camera(212, 120, 112, 112, 106, 60, fps=10)
LINE = Line("main", (-1, 0), (1, 0))
SENSOR = Sensor.stereo(np.random.default_rng(1), CAMERA)


def sensor_of(seed):
    return Sensor.stereo(np.random.default_rng(seed), CAMERA)


def room(*fixtures, dark_floor=0):
    floor = Actor(things.block("floor", 12, 12, 0, -0.1, dark_floor), Trajectory.still(0, 0))
    return World([floor], list(fixtures))


def box(x, y, half_m, top_m, bottom_m=0):
    return Actor(things.block("furniture", half_m, half_m, top_m, bottom_m), Trajectory.still(x, y))


def walked_through(world, start=(0, -3), end=(0, 3), seed=2):
    return replace(world, actors=[Actor(person(np.random.default_rng(seed), 1.75), Trajectory.walk([start, end], 1.2))])


def show(counter, rig, world, start_s, seconds):
    """Returns the directions that were counted."""
    times = np.arange(0, seconds, 0.1)
    results = [counter.update(depth, start_s + t) for depth, t in zip(rig.film(world, times), times, strict=True)]
    return [crossing.direction for result in results for crossing in result.crossings]


@pytest.mark.parametrize(("pose", "y_m"), [(Pose(2.5, 35), 2.2), (Pose(1.1, 2), 3), (Pose(2.8, 90), 0)])
@usually(3, of=6)
def test_people_show_a_floor_that_gives_no_reading_at_all(pose, y_m, seed):
    counter, rig = PeopleCounter(CAMERA, [Line("main", (-1, y_m), (1, y_m))]), Rig(CAMERA, pose, SENSOR)
    show(counter, rig, room(dark_floor=1), 0, 1)
    assert counter.detector.condition == "no floor"
    assert show(counter, rig, walked_through(room(dark_floor=1), (0.2, y_m + 3), (0.2, y_m - 2), seed), 1, 6) == ["out"]
    assert counter.detector.pose.height_m == pytest.approx(pose.height_m, abs=0.4)  # a guess from one body is rough
    assert counter.detector.pose.down() @ pose.down() > np.cos(np.radians(7))


@pytest.mark.parametrize("height_m", [6, 7])
def test_a_high_mount_finds_its_floor_and_counts(height_m):
    camera = Camera(848, 480, 424, 424, 424, 240, fps=10)
    sensor = replace(Sensor.stereo(np.random.default_rng(1), camera), far_m=10)
    counter, rig = PeopleCounter(camera, [LINE]), Rig(camera, Pose(height_m, 88), sensor)
    show(counter, rig, room(), 0, 1)
    assert show(counter, rig, walked_through(room(), (0, -4), (0, 3)), 1, 6) == ["in"]
    assert (counter.detector.condition, counter.unwatched().lines) == ("ok", {})
    assert counter.detector.pose.height_m == pytest.approx(height_m, abs=0.15)


def dark_mat(y_m):
    return Actor(things.block("floor", 3, 0.85, 0.01, 0, dark=1), Trajectory.still(0, y_m))


@pytest.mark.parametrize(("pose", "y_m"), [(Pose(2.8, 90), 0), (Pose(2.5, 50), 1.6)])
@usually(3, of=6)
def test_a_dark_mat_is_degraded_only_until_people_are_seen_on_it(pose, y_m, seed):
    counter, rig = PeopleCounter(CAMERA, [Line("main", (-1, y_m), (1, y_m))]), Rig(CAMERA, pose, sensor_of(seed))
    show(counter, rig, room(), 0, 3)
    show(counter, rig, room(dark_mat(y_m)), 3, 20)
    assert counter.detector.condition == "degraded"
    for number, x in enumerate((-0.4, 0.4, 0)):
        world = walked_through(room(dark_mat(y_m)), (x, y_m - 3), (x, y_m + 3), seed=3 * seed + number)
        assert show(counter, rig, world, 23 + 6 * number, 6) == ["in"]
    show(counter, rig, room(dark_mat(y_m)), 41, 30)
    assert (counter.detector.condition, counter.unwatched().lines) == ("ok", {})
    assert counter.detector.pose.height_m == pytest.approx(pose.height_m, abs=0.05)


def test_sun_that_flickers_is_not_taken_for_a_dark_mat():
    counter, rig = PeopleCounter(CAMERA, [LINE]), Rig(CAMERA, Pose(2.8, 90), SENSOR)
    show(counter, rig, room(), 0, 3)
    rng, times, conditions = np.random.default_rng(0), np.arange(0, 6, 0.1), []
    for start_s in range(3, 33, 6):
        for depth, t in zip(rig.film(walked_through(room(), (0, -3), (0, 3)), times), times, strict=True):
            is_floor = depth > 2500
            depth[is_floor & (rng.random(depth.shape) < 0.7)] = 0
            depth[:, 100:112] *= ~is_floor[:, 100:112]  # only here does the floor never show
            counter.update(depth, start_s + t)
            conditions.append(counter.detector.condition)
    assert set(conditions[30:]) == {"degraded"}


def test_sun_over_half_of_the_picture_stays_degraded_though_people_are_counted_beside_it():
    counter, rig = PeopleCounter(CAMERA, [LINE]), Rig(CAMERA, Pose(2.8, 90), SENSOR)
    show(counter, rig, room(), 0, 3)
    times, crossings = np.arange(0, 6, 0.1), []
    for start_s in range(3, 33, 6):
        for depth, t in zip(rig.film(walked_through(room(), (0.5, -3), (0.5, 3)), times), times, strict=True):
            depth[:, : 115 + round(t * 10) % 8] = 0
            crossings += counter.update(depth, start_s + t).crossings
    assert (len(crossings), counter.detector.condition) == (5, "degraded")


@pytest.mark.parametrize("roll_deg", [60, 100, 140, 180])
def test_people_settle_the_floor_of_a_room_too_low_for_their_heads_to_be_seen(roll_deg):
    counter, rig = PeopleCounter(CAMERA), Rig(CAMERA, Pose(2, 74, roll_deg), SENSOR)
    show(counter, rig, room(), 0, 1)
    assert counter.detector.condition == "uncertain"
    for start_s in (1, 7, 13):
        show(counter, rig, walked_through(room(), (-3, 0), (3, 0)), start_s, 6)
    assert (counter.detector.condition, counter.detector.pose.height_m) == ("ok", pytest.approx(2, abs=0.05))


def test_people_overrule_a_typed_pose_that_is_wrong():
    counter = PeopleCounter(CAMERA.with_pose((2.0, 60, 0)), [Line("main", (-1, 2.2), (1, 2.2))])
    rig = Rig(CAMERA, Pose(2.6, 30), SENSOR)
    assert show(counter, rig, walked_through(room(), (0, 6), (0, 0)), 0, 6) == ["out"]
    assert counter.detector.condition == "moved"
    assert counter.detector.pose.height_m == pytest.approx(2.6, abs=0.05)


@pytest.mark.parametrize(("name", "seed"), [("wheelchairs", 1), ("chairs", 1)])
def test_bodies_that_lean_make_no_stairs_of_a_noisy_level_floor(name, seed):
    scene = build(name, "oblique", seed)
    counter = PeopleCounter(scene.camera)
    for depth, t in scene.frames():
        counter.update(depth, t)
    assert counter.detector.condition == "ok"
    assert counter.detector.pose.down() @ scene.rig.pose.down() > np.cos(np.radians(2))


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("landmark", [box(1.3, 0.2, 0.25, 1.2), box(-1.5, -0.6, 0.3, 0.45), box(3.2, 0, 2, 2.5)])
@usually(3, of=5)
def test_the_lines_follow_an_overhead_camera_that_is_put_back_the_other_way_round(landmark, restarts, seed):
    counter, rig, world = PeopleCounter(CAMERA, [LINE]), Rig(CAMERA, Pose(3, 88), sensor_of(seed)), room(landmark)
    show(counter, rig, world, 0, 3)
    if restarts:
        counter = PeopleCounter(CAMERA, [LINE], remembered=counter.detector.pose, landmarks=counter.detector.landmarks)
    turned = replace(rig, heading_deg=180, position=(0.03, -0.02))
    show(counter, turned, world, 3, 5)
    assert counter.detector.condition == "moved"
    assert show(counter, turned, walked_through(world), 8, 6) == ["in"]


def test_a_landmark_that_is_taken_away_turns_nothing():
    counter, rig, walls = PeopleCounter(CAMERA), Rig(CAMERA, Pose(3, 88), SENSOR), [box(x, 0, 2, 2.5) for x in (-4, 4)]
    show(counter, rig, room(*walls, box(1, 0.3, 0.4, 1.2)), 0, 3)
    show(counter, rig, room(*walls), 3, 8)
    assert (counter.detector.condition, counter.detector.pose.yaw_deg) == ("ok", 0)


def test_shapes_out_of_view_are_unwatched():
    lines = [LINE, Line("pixels", (0, 240), (640, 240)), Line("long", (-900, 0), (900, 0))]
    zones = [Zone("hall", ((-50, -50), (50, -50), (0, 50))), Zone("far", ((5, 5), (6, 5), (6, 6)))]
    counter = PeopleCounter(CAMERA, lines, zones)
    show(counter, Rig(CAMERA, Pose(3, 90), SENSOR), room(), 0, 1)
    assert (set(counter.unwatched().lines), set(counter.unwatched().zones)) == ({"pixels"}, {"far"})


def test_a_sign_hung_over_half_of_a_line_leaves_it_unwatched():
    counter, rig = PeopleCounter(CAMERA, [LINE]), Rig(CAMERA, Pose(3, 90), SENSOR)
    show(counter, rig, room(), 0, 2)
    assert not counter.unwatched().lines
    show(counter, rig, room(box(0.25, 0, 0.3, 2.4, 2.38)), 2, 10)
    assert "stands between" in counter.unwatched().lines["main"]


def test_a_small_sensor_that_reads_nothing_is_not_ok():
    detector, blank = Detector(Camera(100, 100, 75, 75, 50, 50, pose=Pose(2.5, 90))), np.zeros((100, 100), np.uint16)
    for t in np.arange(0, 3, 0.1):
        detector.detect(blank, t)
    assert detector.condition == "degraded" and detector.is_blind


def test_numpy_numbers_and_lists_serve_as_floats_and_tuples_do():
    rig, world, times = Rig(CAMERA, Pose(3, 90), SENSOR), walked_through(room()), np.arange(0, 6, 0.125)
    corners = [(-1, -1), (1, -1), (0, 1)]
    plain = PeopleCounter(CAMERA, [LINE], [Zone("mat", tuple(corners))])
    loose = PeopleCounter(CAMERA, [Line("main", [-1, 0], np.float32([1, 0]))], [Zone("mat", np.array(corners))])
    crossings = []
    for depth, t in zip(rig.film(world, times), times, strict=True):
        result = plain.update(depth, float(t))
        assert loose.update(depth, np.float32(t)) == result
        crossings += result.crossings
    assert len(crossings) == 1


def test_a_rippled_surface_at_any_angle_and_distance_is_no_error():
    """Such as a corrugated ceiling, over which no camera could have a pose."""
    rng = np.random.default_rng(0)
    rays = CAMERA.rays(*np.meshgrid(range(CAMERA.width), range(CAMERA.height)))
    for _ in range(40):
        normal, along = np.linalg.qr(rng.normal(size=(3, 2)))[0].T
        facing = np.maximum(rays @ normal, 0.01)
        flat_m = rng.choice([0.25, 0.7, 2]) / facing
        depth_m = flat_m + 0.03 * np.sin(flat_m * (rays @ along) * 2 * np.pi / 0.33) / facing
        detector = Detector(CAMERA)
        assert detector.detect(np.where(depth_m < 8, depth_m * 1000, 0).astype(np.uint16), 0.0) == []


def searches_in_each_frame(monkeypatch, world, seconds):
    """For heads. One is of the frame itself, and any others are of a trial of the floor."""
    searches, find_tops = [], NativeDetector.find_tops

    def counted(native):
        searches[-1] += 1
        find_tops(native)

    monkeypatch.setattr(NativeDetector, "find_tops", counted)
    counter, times = PeopleCounter(CAMERA, [LINE]), np.arange(0, seconds, 0.1)
    for depth, t in zip(Rig(CAMERA, Pose(3, 90), SENSOR).film(world, times), times, strict=True):
        searches.append(0)
        counter.update(depth, t)
    return searches


def test_a_trial_of_the_floor_is_spread_over_frames(monkeypatch):
    searches = searches_in_each_frame(monkeypatch, walked_through(room()), 8)
    assert 1 < max(searches) <= SEARCHES_PER_PIECE + 1


@usually(3, of=5)
def test_people_who_only_stand_about_start_no_trial(monkeypatch, seed):
    rng, world = np.random.default_rng(seed), room()
    world.actors += [Actor(person(rng), Trajectory.still(x, 0.2), only=[(2, 99)]) for x in (-0.8, 0, 0.8)]
    assert max(searches_in_each_frame(monkeypatch, world, 8)) == 1


def test_a_trial_that_is_under_way_when_the_frames_end_still_counts_its_walker():
    counter, rig = PeopleCounter(CAMERA, [LINE]), Rig(CAMERA, Pose(2.8, 90), SENSOR)
    show(counter, rig, room(dark_floor=1), 0, 1)
    assert show(counter, rig, walked_through(room(dark_floor=1), (0.2, -2), (0.2, 2)), 1, 2.4) == []
    assert [crossing.direction for crossing in counter.finish().crossings] == ["in"]
