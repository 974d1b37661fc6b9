import shutil
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from doorsill import Camera, DoorsillError, Pose
from doorsill.sources import open_source
from doorsill.sources.writer import BACKLOG_FRAMES, RecordingWriter
from helpers.broker import wait_for
from helpers.maixsense_emulator import Emulator

CAMERA = Camera(64, 48, 50, 51, 32, 24, 0.00025, 15, Pose(2.5, 80, 3))
# The command, with limits that no pause of this machine reaches.
PATIENT = """from doorsill.sources import maixsense
maixsense.REPLY_S = maixsense.FIRST_FRAME_S = maixsense.STALL_S = 120
from doorsill.cli.main import main
main()"""
DEPTHS = np.random.default_rng(1).integers(0, 65536, (100, 48, 64), np.uint16)


def read(folder):
    depths, times = zip(*open_source(str(folder)).frames(), strict=True)
    return np.array(depths), list(times)


@pytest.fixture
def original(tmp_path):
    borrowed = np.empty_like(DEPTHS[0])
    with RecordingWriter(tmp_path / "original", CAMERA) as writer:
        for number, borrowed[:] in enumerate(DEPTHS):
            writer.add(borrowed, 5000 + number / 8, wait=True)
    return writer.folder


def test_a_copy_has_the_same_camera_pixels_and_times(original, tmp_path, doorsill):
    done = doorsill("record", tmp_path / "new/copy", "--source", original, "--seconds", 10)
    assert "Saved 80 frames" in done.stdout and not done.stderr
    depths, times = read(tmp_path / "new/copy")
    assert np.array_equal(depths, DEPTHS[:80]) and times == [number / 8 for number in range(80)]
    assert Camera.from_file(tmp_path / "new/copy/camera.json") == CAMERA


@pytest.mark.parametrize("target", [".", "camera.json", "camera.json/below"])
def test_nothing_is_overwritten(original, doorsill, target):
    done = doorsill("record", original / target, "--source", original)
    assert done.returncode == 1 and str(original) in done.stderr and done.stderr.count("\n") == 1
    assert np.array_equal(read(original)[0], DEPTHS)


def test_a_slow_disk_drops_frames_but_never_holds_up_the_camera(tmp_path, monkeypatch):
    disk_ready = threading.Event()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk_ready.wait() and SimpleNamespace(free=1e12))
    with RecordingWriter(tmp_path, CAMERA) as writer:
        for number, depth in enumerate(DEPTHS):
            writer.add(depth, number)
        disk_ready.set()
    assert writer.dropped == 100 - BACKLOG_FRAMES and np.array_equal(read(tmp_path)[0], DEPTHS[:BACKLOG_FRAMES])


def test_a_filling_disk_stops_it_and_leaves_a_valid_recording(tmp_path, monkeypatch):
    free = iter([1e9] * 7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free, 1e6)))
    with pytest.raises(DoorsillError, match=r"7 frames.*MB is free"), RecordingWriter(tmp_path, CAMERA) as writer:
        for number, depth in enumerate(DEPTHS):
            writer.add(depth, number, wait=True)
    assert np.array_equal(read(tmp_path)[0], DEPTHS[:7])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "unplug"])
def test_a_live_recording_is_kept_however_it_ends(tmp_path, ending):
    with Emulator(tmp_path / "tty", lambda _: np.full((100, 100), 1600)) as sensor:
        command = [sys.executable, "-c", PATIENT, "record", tmp_path / "out", "--source", f"serial:{sensor.path}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
            wait_for((tmp_path / "out/depth/000005.png").exists, 60)
            sensor.unplug() if ending == "unplug" else recorder.send_signal(ending)
            errors = recorder.stderr.read().splitlines()
    assert recorder.returncode == len(errors) == (ending == "unplug")
    depths, times = read(tmp_path / "out")
    assert len(depths) > 5 and (depths == 1600).all() and times[0] == 0


def test_an_endless_source_is_recorded_for_a_minute(tmp_path, doorsill):
    assert doorsill("record", tmp_path, "--source", "simulator:door?mount=tof").returncode == 0
    assert read(tmp_path)[1][-1] == pytest.approx(60, abs=0.1)
