"""The live drivers under the real commands, through a stall, an unplug and a replug."""

import os
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from doorsill.appliance.status import read_status
from doorsill.ledger.ledger import Ledger
from doorsill.sources import open_source, usb_camera
from helpers import fake_orbbec, usb_bus
from helpers.appliance import Appliance
from helpers.broker import Broker, wait_for
from helpers.doorway_film import A010, D435, assert_counts_a_walk, doorway, pictures
from helpers.maixsense_emulator import Emulator
from helpers.serial_bridge import Bridge


def install_realsense(folder):
    """Runs in the command's own process, and obeys the files `unplugged` and `stalled`. Only a reset ends a stall."""
    import pyrealsense2 as rs

    from helpers.software_realsense import SoftwareCamera

    if "record" in sys.orig_argv:  # which does not start again after a pause of this machine
        usb_camera.FIRST_FRAME_S = usb_camera.STALL_S = 120
    context, film = rs.context(), pictures(D435, folder)
    camera = SoftwareCamera(modes=[(424, 240, 30)], usb="2.1")
    rs.context, rs.device.hardware_reset = lambda: context, lambda _: (folder / "stalled").unlink(missing_ok=True)
    if not (folder / "unplugged").exists():
        camera.plug(context)
    faults = [folder / "stalled", folder / "unplugged"]
    camera.stream(lambda _: None if any(map(Path.exists, faults)) else next(film), threading.Event())


def install_orbbec(folder):
    fake_orbbec.install(folder, D435, pictures(D435, folder))


def with_camera(make, folder):
    """The environment that gives a software camera to any process that captures, and to each a bus of its own."""
    if make == "realsense":
        pytest.importorskip("pyrealsense2")
    (folder / "sitecustomize.py").write_text(
        "import pathlib, sys\n"
        "from helpers.usb_bus import UsbBus\n"
        "UsbBus(folder := pathlib.Path(__file__).parent).install()\n"
        "if 'record' in sys.orig_argv or 'doorsill.appliance.sensing' in str(sys.orig_argv):\n"
        "    import test_live_sensors\n"
        f"    test_live_sensors.install_{make}(folder)\n"
    )
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parent}:{Path(__file__).parents[1]}"}


@contextmanager
def running(folder, uri, camera, **environment):
    """Yields a wait for health. On leaving, people walk, and must be counted exactly."""
    scene = doorway(camera)
    line = f"[[line]]\npoints = {[list(scene.line.start), list(scene.line.end)]}\n"
    with Broker(folder) as broker, Appliance(folder, broker, uri, line).start(**environment) as appliance:
        heard = broker.listen("doorsill/#")

        seen = 0

        def until(counting, words="", meanwhile=lambda: None):
            """Any health since the last that was waited for will do, since a state may soon be over."""
            nonlocal seen

            def find():
                later = enumerate(heard.payloads("doorsill/door/health")[seen:], seen + 1)
                fitting = (at for at, it in later if it["counting"] == counting and words in str(it["problems"]))
                return next(fitting, None) or meanwhile()

            seen = wait_for(find, 120, lambda: heard.last("doorsill/door/health"))

        yield until
        totals = assert_counts_a_walk(camera, folder, heard, "door")
        appliance.stop()
        assert tuple(heard.last("doorsill/door/line/main")[way] for way in ("in", "out")) == totals


@pytest.mark.slow
def test_run_outlasts_a_realsenses_faults(tmp_path):
    (tmp_path / "unplugged").touch()
    with running(tmp_path, "realsense", D435, **with_camera("realsense", tmp_path)) as until:
        until(False, "no RealSense camera is connected")
        (tmp_path / "unplugged").unlink()
        until(True, "USB 2")
        (tmp_path / "stalled").touch()
        until(False, "sent no frame")
        wait_for(lambda: not (tmp_path / "stalled").exists(), 120, "a reset")
        until(True)
        (tmp_path / "unplugged").touch()
        until(False, "no RealSense camera is connected")
        (tmp_path / "unplugged").unlink()
        until(True)


@pytest.mark.slow
def test_run_outlasts_a_maixsenses_faults(tmp_path):
    film = pictures(A010, tmp_path)
    with (
        Emulator(tmp_path / "tty", lambda _: next(film)) as sensor,
        running(tmp_path, f"serial:{sensor.path}", A010) as until,
    ):
        until(True)
        sensor.stalled = True
        until(False, "sent no frame")
        sensor.stalled = False
        until(True)
        sensor.unplug()
        until(False, "does not exist")
        sensor.plug()
        until(True)


@pytest.mark.slow
def test_run_with_no_uri_takes_an_orbbec_and_outlasts_its_faults(tmp_path):
    with running(tmp_path, "", D435, **with_camera("orbbec", tmp_path)) as until:
        until(False, "no camera is connected")
        (tmp_path / "CP1.plugged").touch()
        usb_bus.UsbBus(tmp_path).plug("2-1", usb_bus.GEMINI_335, "CP1")
        until(True)
        (tmp_path / "CP1.stalled").touch()
        until(False, "Orbbec CP1 sent no frame")
        until(True)
        (tmp_path / "CP1.plugged").unlink()
        until(False, "no Orbbec camera is connected")
        (tmp_path / "CP1.plugged").touch()
        until(True)


@pytest.mark.slow
def test_run_outlasts_a_bridges_faults(tmp_path):
    film = pictures(A010, tmp_path)
    with (
        Emulator(tmp_path / "tty", lambda _: next(film), uart=True, BAUD=5) as sensor,
        Bridge(sensor.path) as bridge,
        running(tmp_path, bridge.uri, A010) as until,
    ):
        until(True)
        until(False, "dropped the connection", meanwhile=bridge.drop)
        until(True)


def test_no_uri_keeps_to_the_realsense_and_the_pose_that_an_older_release_remembered(tmp_path):
    bus, environment = usb_bus.UsbBus(tmp_path), with_camera("realsense", tmp_path)
    bus.plug("2-1", usb_bus.D435, "usb1234")
    bus.plug("2-2", usb_bus.GEMINI_335, "CP1")
    appliance, pose = Appliance(tmp_path, "", ""), replace(doorway(D435).rig.pose, yaw_deg=7)
    appliance.config.write_text(appliance.config.read_text().replace('uri = ""\n', ""))
    appliance.state.mkdir()
    with closing(Ledger(appliance.state)) as ledger:
        ledger.remember("mount", {"uri": "realsense", "pose": pose, "landmarks": b""})
        ledger.commit()
    with appliance.start(**environment):
        found = wait_for(
            lambda: (status := read_status(appliance.state)) and status.camera.pose, what=lambda: appliance.said
        )
    assert found.yaw_deg == 7  # no view of the floor could tell that


def test_record_takes_a_realsense_by_default(tmp_path, doorsill):
    done = doorsill("record", tmp_path / "out", "--seconds", 1, env=os.environ | with_camera("realsense", tmp_path))
    assert done.returncode == 0 and "USB 2" in done.stderr, done.stderr
    recording = open_source(str(tmp_path / "out"))
    depth, t = list(recording.frames())[-1]
    assert recording.camera == D435 and 0 <= t < 1 and np.array_equal(depth, next(pictures(D435, tmp_path)))
