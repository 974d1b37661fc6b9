"""Files on the real SDK, and cameras on a fake."""

import itertools
import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import astuple, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from doorsill import Camera, DoorsillError
from doorsill.sources import open_source
from helpers import fake_orbbec
from helpers.counts import crossings, directions, door, refusal
from helpers.namespaces import ran_isolated
from helpers.orbbec_file import FEMTO_BOLT, write_orbbec_file
from helpers.usb_bus import GEMINI_335, OLD_ASTRA
from helpers.walkers import walkers

needs_sdk = pytest.mark.skipif(not find_spec("pyorbbecsdk"), reason="pyorbbecsdk2 is not installed")
SMALL = Camera(64, 48, 50, 50, 32, 24)


@needs_sdk
def test_a_file_gives_the_crossings_of_the_pngs(tmp_path):
    camera, frames, counted = door()
    assert crossings(write_orbbec_file(tmp_path / "femto.bag", camera, frames, FEMTO_BOLT)) == counted
    # The SDK takes specks out of a Gemini's frames, which may move a crossing by a frame.
    assert directions(write_orbbec_file(tmp_path / "gemini.bag", camera, frames)) == directions(walkers())


@needs_sdk
def test_a_real_queue_is_counted_from_a_geminis_file(tmp_path, recordings, doorsill):
    source = open_source(str(recordings / "lab-queue"))
    write_orbbec_file(tmp_path / "queue.BAG", source.camera, source.frames())
    done = doorsill("count", "queue.BAG", "--line=-1.6,2.3,1.6,2.3", cwd=tmp_path, check=True)
    assert done.stdout.splitlines()[1:] == ["main: 6 in, 6 out"] and not done.stderr
    assert os.listdir(tmp_path) == ["queue.BAG"]


@needs_sdk
def test_every_frame_comes_once_however_fast_the_sdk_plays_and_however_slowly_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("doorsill.sources.orbbec_file.FIRST_FPS", 1e6)
    times = [number / 30 + 20 * (number > 70) for number in range(100)]
    frames = [(np.full((48, 64), 1000 + number, np.uint16), t) for number, t in enumerate(times)]
    source = open_source(str(write_orbbec_file(tmp_path / "a.bag", SMALL, frames, FEMTO_BOLT)))
    for pause_s in (0, 0.002):
        played = [(depth, t, time.sleep(pause_s)) for depth, t in source.frames()]
        assert np.array_equal([depth for depth, *_ in played], [depth for depth, _ in frames])
        assert [t for _, t, _ in played] == pytest.approx(times, abs=1e-5)


@needs_sdk
def test_a_files_own_unit_and_optics_are_used(tmp_path):
    camera = replace(SMALL, depth_unit_m=0.0002, fx=55.5)
    path = write_orbbec_file(tmp_path / "a.bag", camera, [(np.full((48, 64), 9000, np.uint16), 0)])
    assert astuple(open_source(str(path)).camera) == astuple(camera)


@needs_sdk
def test_a_damaged_file_is_never_counted_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr("doorsill.sources.orbbec_file.MOST_TRIES", 2)
    camera, frames, _ = door()
    whole = write_orbbec_file(tmp_path / "a.bag", camera, frames).read_bytes()
    middle = len(whole) // 2
    for content in (whole[:middle], whole[:middle] + bytes(100) + whole[middle + 100 :]):
        (tmp_path / "a.bag").write_bytes(content)
        assert refusal(tmp_path / "a.bag").startswith(f"{tmp_path}/a.bag is") and "cut off" in refusal(tmp_path)


@needs_sdk
def test_nothing_is_sent_to_the_network_and_no_log_is_written(request, tmp_path):
    if ran_isolated(request):
        return
    for command in ("link add near type veth peer name far", "addr add 192.0.2.1/24 dev near", "link set near up"):
        subprocess.run(["ip", *command.split()], check=True)
    subprocess.run(["ip", "link", "set", "far", "up"], check=True)
    write_orbbec_file(tmp_path / "a.bag", SMALL, [(np.full((48, 64), 900, np.uint16), 0)])
    said = ""
    for uri in ("orbbec", "a.bag"):
        command = [sys.executable, "-m", "doorsill", "record", "out", "--source", uri]
        said += subprocess.run(
            command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ).stdout
    assert "no Orbbec camera is connected" in said and "Saved 1 frames" in said
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    assert dict(zip(names, values, strict=True))["OutRequests"] == "0"
    assert sorted(os.listdir(tmp_path)) == ["a.bag", "out"]


@pytest.fixture
def cameras(tmp_path, monkeypatch):
    """The folder whose files say which fake cameras are plugged in."""
    modules = ("pyorbbecsdk", "doorsill.sources.orbbec")
    real = {name: sys.modules.pop(name) for name in modules if name in sys.modules}
    fake_orbbec.install(tmp_path, SMALL, itertools.repeat(np.full((48, 64), 1234, np.uint16)), "USB2.1")
    for name in ("STALL_S", "LEAVE_BUS_S"):
        monkeypatch.setattr(f"doorsill.sources.usb_camera.{name}", 0.05)
    yield tmp_path
    for name in modules:
        sys.modules.pop(name, None)
    sys.modules.update(real)


def test_cameras_are_found_and_told_apart(cameras, bus):
    bus.plug("1-1", OLD_ASTRA)
    with pytest.raises(DoorsillError, match="SDK 2 does not support it"):
        open_source("orbbec")
    bus.plug("2-1", GEMINI_335, "CP1")
    (cameras / "CP1.plugged").touch()
    for uri in ("", "orbbec", "Orbbec: cp1"):
        with closing(open_source(uri)) as source:
            assert source.camera == SMALL and (next(source.frames())[0] == 1234).all()
            assert "Orbbec CP1 is on USB 2" in source.warnings[0]
    (cameras / "CP2.plugged").touch()
    (cameras / "CP2.busy").touch()
    for uri, words in {
        "orbbec": "orbbec:CP1 or orbbec:CP2",
        "orbbec:CP3": "not connected",
        "orbbec:CP2": "busy; stop",
    }.items():
        with pytest.raises(DoorsillError, match=words):
            open_source(uri)


def test_a_camera_that_may_not_be_opened_is_not_called_absent_or_busy(cameras, bus):
    bus.plug("2-1", GEMINI_335, "CP1")
    for name in ("CP1.plugged", "CP1.forbidden", "CP2.plugged"):
        (cameras / name).touch()
    for uri in ("", "orbbec", "orbbec:CP1"):
        with pytest.raises(DoorsillError, match="may not open it; install its udev rule"):
            open_source(uri)
    open_source("orbbec:CP2").close()


def test_old_firmware_is_named_whether_or_not_frames_come(cameras, monkeypatch):
    monkeypatch.setattr("doorsill.sources.usb_camera.FIRST_FRAME_S", 0.05)
    (cameras / "CP1.plugged").touch()
    for firmware, is_old in (("1.2.20", False), ("1.10.0", False), ("", False), ("1.2.3", True)):
        (cameras / "CP1.firmware").write_text(firmware)
        with closing(open_source("orbbec")) as source:
            assert ("bring it to 1.2.20" in str(source.warnings)) == is_old
    (cameras / "CP1.stalled").touch()
    with pytest.raises(DoorsillError, match=r"sent no frame.*firmware 1\.2\.3 is too old"):
        open_source("orbbec")


def test_a_stall_is_an_error_and_a_reboot_cures_it(cameras):
    (cameras / "CP1.plugged").touch()
    with closing(open_source("orbbec")) as source, pytest.raises(DoorsillError, match="CP1 sent no frame"):
        (cameras / "CP1.stalled").touch()
        list(source.frames())
    with closing(open_source("orbbec", reset=True)) as source:
        assert next(source.frames())
