import sqlite3
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import closing
from itertools import count, islice, pairwise

import numpy as np
import pytest

from doorsill import DoorsillError
from doorsill.appliance.sensing import MOST_HELD
from doorsill.sources import open_source
from helpers.awake_clock import CLOCK

rs = pytest.importorskip("pyrealsense2")
from helpers.software_realsense import USB2_MODES, SoftwareCamera, write_file  # noqa: E402


@pytest.fixture
def plug(monkeypatch):
    """Plug in a streaming camera, whose frames are all 1234 unless it is `stalled`."""
    context, stop, threads = rs.context(), threading.Event(), []
    monkeypatch.setattr(rs, "context", lambda: context)

    def plug(clock=time.time, **options):
        camera = SoftwareCamera(**options)
        camera.stalled = False
        camera.plug(context)

        def picture(mode):
            return None if camera.stalled else np.full((mode.height(), mode.width()), 1234, np.uint16)

        threads.append(camera.stream(picture, stop, clock))
        return camera

    yield plug
    stop.set()
    for thread in threads:
        thread.join()


@pytest.fixture(autouse=True)
def patience_with_files(monkeypatch):
    monkeypatch.setattr("doorsill.sources.realsense.time", CLOCK)


def test_usb_3_gives_the_best_mode_and_the_frames_own_unit(plug):
    plug(unit_m=0.00025)
    with closing(open_source("realsense")) as source:
        camera, (depth, _) = source.camera, next(source.frames())
        assert (camera.width, camera.height, camera.fps, camera.fx, camera.depth_unit_m) == (848, 480, 30, 424, 0.00025)
        assert depth.shape == (480, 848) and depth.dtype == np.uint16 and (depth == 1234).all()
        assert source.live and not source.warnings


def test_frames_that_are_held_stay_as_they_were(tmp_path):
    write_file(tmp_path / "a.db3", [(np.full((48, 64), n + 1, np.uint16), n / 30) for n in range(40)])
    held = deque(maxlen=MOST_HELD + 1)
    with closing(open_source(str(tmp_path / "a.db3"))) as source:
        for number, (depth, _) in enumerate(source.frames(), 1):
            held.append((number, depth))
            assert all((depth == number).all() for number, depth in held)
    assert held[-1][0] == 40


def test_usb_2_keeps_the_rate_and_says_so(plug):
    plug(modes=USB2_MODES, usb="2.1")
    with closing(open_source("realsense")) as source:
        assert (source.camera.width, source.camera.fps) == (640, 30)
        assert "USB 2" in source.warnings[0]


def test_times_ignore_steps_of_the_wall_clock(plug):
    steps = (offset for number in count() for offset in [[0, 14 * 86400, -14 * 86400, -0.02][number % 4]] * 3)
    plug(clock=lambda: time.time() + next(steps))
    with closing(open_source("realsense")) as source:
        start = time.monotonic()
        times = [t for _, t in islice(source.frames(), 30)]
    assert all(a < b for a, b in pairwise([start - 0.31, *times, time.monotonic()]))


def test_frames_that_waited_keep_their_spacing(plug, monkeypatch):
    monkeypatch.setattr("doorsill.sources.live_clock.MAX_LAG_S", 600)
    stamps = count(1000, 0.03)
    camera = plug(clock=lambda: next(stamps))
    with closing(open_source("realsense")) as source:
        frames = source.frames()
        next(frames)
        start, enough = time.monotonic(), camera.sent + 7
        while camera.sent < enough or time.monotonic() < start + 0.2:
            time.sleep(0.01)
        assert min(np.diff([t for _, t in islice(frames, 4)])) > 0.029


def test_cameras_are_told_apart_by_serial_number(plug):
    with pytest.raises(DoorsillError, match="no RealSense camera is connected"):
        open_source("realsense")
    plug(serial="111"), plug(serial="f222", modes=[(640, 480, 30)])
    for uri in ("realsense", "realsense:333"):
        with pytest.raises(DoorsillError, match="realsense:111 or realsense:f222"):
            open_source(uri)
    for uri in ("RealSense:F222", "realsense:usbf222"):
        with closing(open_source(uri)) as source:
            assert source.camera.width == 640


def test_a_stall_is_an_error_and_reopening_with_a_reset_cures_it(plug, monkeypatch):
    camera, resets = plug(), []
    with closing(open_source("realsense")) as source, pytest.raises(DoorsillError, match="1234 sent no frame"):
        camera.stalled = True
        with monkeypatch.context() as impatient:
            impatient.setattr("doorsill.sources.usb_camera.STALL_S", 0.2)
            for _ in source.frames():
                pass

    def hardware_reset(_):
        """The software device has none; a real one leaves the bus and returns."""
        resets.append(camera.unplug())
        threading.Timer(2.5, plug).start()

    monkeypatch.setattr(rs.device, "hardware_reset", hardware_reset)
    with closing(open_source("realsense", reset=True)) as source:
        assert next(source.frames()) and len(resets) == 1


def test_a_camera_that_refuses_a_reset_is_still_used_but_not_twice(plug):
    plug()
    with closing(open_source("realsense", reset=True)) as source:
        with pytest.raises(DoorsillError, match="other program"):
            open_source("realsense")
        assert len(list(islice(source.frames(), 12))) == 12


def test_a_db3_file_plays_every_pixel_of_every_frame_however_slowly_it_is_read(tmp_path):
    depths = np.random.default_rng(1).integers(0, 65536, (40, 48, 64), np.uint16)
    stamps = [1e9 + number / 25 - 3600 * (number >= 30) for number in range(40)]
    write_file(tmp_path / "a.db3", list(zip(depths, stamps, strict=True)), unit_m=0.0001)
    with closing(open_source(str((tmp_path / "a.db3").rename(tmp_path / "Tür 1.DB3")))) as source:
        assert source.camera.depth_unit_m == 0.0001 and not source.live
        for pause_s in (0, 0.02):
            played = [(depth.copy(), t, time.sleep(pause_s)) for depth, t in source.frames()]
            assert np.array_equal([depth for depth, *_ in played], depths)
            assert [t for _, t, _ in played] == pytest.approx(np.arange(40) / 25, abs=0.01)


@pytest.mark.timeout(120, method="thread")
def test_a_file_can_be_left_while_its_reader_waits(tmp_path):
    write_file(tmp_path / "a.db3", [(np.full((48, 64), n, np.uint16), n / 30) for n in range(40)])
    with closing(open_source(str(tmp_path / "a.db3"))) as source:
        for _ in range(3):
            with closing(source.frames()) as frames:
                assert next(frames)[0][0, 0] == 0
                time.sleep(0.1)  # the queue fills


def test_a_real_bag_file_plays(recordings):
    with closing(open_source(str(recordings / "realsense/d435-two-frames.bag"))) as source:
        assert source.camera.fx == pytest.approx(390.43, abs=0.01)
        assert [t for _, t in source.frames()] == pytest.approx([0, 1 / 6], abs=0.001)


@pytest.mark.parametrize(("name", "keep"), [("cut.db3", 0.5), ("empty.db3", 0), ("cut.bag", 0.9)])
def test_a_damaged_file_is_one_line(tmp_path, doorsill, name, keep):
    write_file(tmp_path / "a.db3", [(np.full((48, 64), n, np.uint16), n / 30) for n in range(20)])
    whole = (tmp_path / "a.db3").read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * keep)])
    done = doorsill("record", tmp_path / "out", "--source", tmp_path / name)
    assert done.returncode == 1 and name in done.stderr and done.stderr.count("\n") == 1, done.stderr


def test_without_the_sdk_the_message_says_how_to_get_it(tmp_path):
    program = "import sys; sys.modules['pyrealsense2'] = None; from doorsill.cli.main import main; main()"
    command = [sys.executable, "-c", program, "record", tmp_path, "--source", "realsense"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "pip install pyrealsense2" in done.stderr and done.stderr.count("\n") == 1


def test_damage_in_the_middle_does_not_pass_for_the_end(tmp_path):
    write_file(tmp_path / "a.db3", [(np.full((48, 64), n, np.uint16), n / 30) for n in range(30)])
    with closing(sqlite3.connect(tmp_path / "a.db3")) as file, file:
        (middle,) = file.execute("SELECT max(id) * 3 / 4 FROM messages").fetchone()
        file.execute("UPDATE messages SET data = x'00', timestamp = timestamp + 10000000000 WHERE id > ?", [middle])
    with pytest.raises(DoorsillError, match=r"a\.db3 is damaged"):
        list(open_source(str(tmp_path / "a.db3")).frames())
