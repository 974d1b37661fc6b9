import numpy as np
import psutil
import pytest
from PIL import Image

from doorsill import Camera, DoorsillError, Line, Pose, Zone
from doorsill.cli.animation import Animation
from doorsill.results import Crossing, Head, Person, Result, ZoneCount
from doorsill.vision.pictures import colourise

CAMERA, POSE = Camera(320, 240, 160, 160, 160, 120), Pose(3, 90)
FLOOR = np.full((240, 320), 3000, np.uint16)
LINES = [Line("main", (-1, 0), (1, 0)), Line("far away", (-9000, 9000), (9000, -9000))]
ZONES = [Zone("queue", ((1, 1), (2, 1), (2, 2)))]
CROSSING = Crossing("main", "in", 1, 0, 1.8, [])


def walker(y):
    u, v, _ = CAMERA.project(POSE, (0.5, y, 1.8))
    return Result([Head(u, v, 0.5, y, 1.8, 1)], [Person(1, 0.5, y, 1.8)], [], {"queue": ZoneCount(0, 0)}, [])


def pictures(path):
    with Image.open(path) as gif:
        for index in range(gif.n_frames):
            gif.seek(index)
            yield np.asarray(gif.convert("RGB")), gif.info["duration"]


def test_near_is_bright_and_no_reading_is_black():
    depth = np.array([[0, 500, 2000, 5000, 65535]], np.uint16)
    none, *brightness = np.asarray(colourise(depth, 0.001).convert("L"))[0]
    assert none == 0 and brightness == sorted(set(brightness), reverse=True) and brightness[-1] > 0


@pytest.mark.parametrize("fps", [5, 30, 90])
def test_it_plays_in_real_time_with_lines_and_heads_in_their_places(tmp_path, fps):
    with Animation(tmp_path / "a.GIF", CAMERA, LINES, ZONES) as animation:
        for frame in range(fps + 1):
            animation.add(FLOOR, frame / fps, walker(0.3), POSE)
    *playing, (last, _) = pictures(tmp_path / "a.GIF")
    assert sum(duration for _, duration in playing) == pytest.approx(1000, abs=20)
    assert min(duration for _, duration in playing) >= 20
    assert (last[239:242, 260] == (0x40, 0xFF, 0x80)).all(axis=1).any()
    rows, columns = np.nonzero((last[100:] == 255).all(axis=2))
    assert (columns.mean(), rows.mean() + 100) == pytest.approx((453, 160), abs=5)


def test_the_last_picture_has_the_crossings_that_the_end_settles(tmp_path):
    for name, settled in ("none.gif", []), ("one.gif", [CROSSING]):
        with Animation(tmp_path / name, CAMERA, LINES) as animation:
            animation.add(FLOOR, 0, walker(0), None)
            animation.add(FLOOR, 1, walker(0), POSE)
            animation.count(settled)
    pairs = zip(pictures(tmp_path / "none.gif"), pictures(tmp_path / "one.gif"), strict=True)
    assert [np.array_equal(a, b) for (a, _), (b, _) in pairs] == [True, False]


def test_memory_does_not_grow(tmp_path):
    with Animation(tmp_path / "a.gif", CAMERA, LINES) as animation:
        for frame in range(150):
            animation.add(FLOOR, frame / 30, walker(frame / 300), POSE)
            if frame == 20:
                before = psutil.Process().memory_info().rss
        assert psutil.Process().memory_info().rss - before < 10e6  # holding the pictures would take 40 MB


def test_another_format_is_refused(tmp_path):
    with pytest.raises(DoorsillError, match=r"a\.mp4.*\.gif"):
        Animation(tmp_path / "a.mp4", CAMERA, LINES)


def test_a_bent_line_is_drawn_through_its_bend(tmp_path):
    with Animation(tmp_path / "a.gif", CAMERA, [Line("corner", (-1, 1), (1, -1), bends=((1, 1),))]) as animation:
        animation.add(FLOOR, 0, Result([], [], [], {}, []), POSE)
    [(picture, _)] = pictures(tmp_path / "a.gif")
    is_green = (picture == (0x40, 0xFF, 0x80)).all(axis=2)
    assert is_green[131:136, 380].any() and is_green[300, 424:430].any() and not is_green[230:250, 310:330].any()
