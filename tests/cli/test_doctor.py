import re
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from doorsill import Camera
from doorsill.cli import checkup
from doorsill.config.file import load
from doorsill.sources.writer import RecordingWriter
from helpers.appliance import Appliance
from helpers.broker import Broker, free_port
from helpers.maixsense_emulator import Emulator

LINES = "".join(
    f'[[line]]\nname = "{name}"\npoints = {points}\n'
    for name, points in {"good": [[-0.3, 0], [0.3, 0]], "long": [[-2, 0], [2, 0]], "lost": [[5, 5], [6, 5]]}.items()
)
GOOD_LINE = LINES[: LINES.index("[[line]]", 1)]


def floor(_):
    return np.full((100, 100), 2400, np.uint16)


def record(folder, depth):
    with RecordingWriter(folder, Camera(100, 100, 75, 75, 50, 50, fps=10)) as writer:
        for frame in range(10):
            writer.add(depth, frame / 10)
    return folder


def says(done, pattern):
    assert "Traceback" not in done.stderr, done.stderr
    return re.search(f"(?m)^{pattern}", re.sub(" +", " ", done.stdout))


def test_a_sound_installation_passes_and_nothing_is_written(tmp_path, doorsill):
    with Broker(tmp_path) as broker, Emulator(tmp_path / "tty", floor) as sensor:
        appliance = Appliance(tmp_path, broker, f"serial:{sensor.path}", GOOD_LINE)
        done = doorsill("doctor", "--config", appliance.config)
    assert done.returncode == 0 and not appliance.state.exists(), done.stdout + done.stderr
    for row in "camera .*100x100", "link", r"floor 2\.4", "coverage .*x = -0.4", "line .*100%", "broker", "disk":
        assert says(done, f"ok {row}"), done.stdout
    assert says(done, r"ok speed \d+\.\d+ ms") and says(done, "(ok|warning) clock")


def test_each_fault_comes_with_its_remedy(tmp_path, doorsill):
    appliance = Appliance(tmp_path, f"mqtt://127.0.0.1:{free_port()}", record(tmp_path / "clip", floor(0)), LINES)
    appliance.state.touch()
    done = doorsill("doctor", "--config", appliance.config)
    assert done.returncode == 1 and done.stderr.endswith("line, broker, disk\n"), done.stderr
    for row in (
        "warning line .*'long'; move",
        "FAULT line .*'lost'.*; draw",
        "FAULT broker .*; check",
        "FAULT disk .*; ",
    ):
        assert says(done, row), done.stdout


@pytest.mark.parametrize(
    ("depth_mm", "subject", "remedy"),
    [
        (None, "camera", "plug the sensor in"),
        (0, "floor", "aim it lower"),
        (1900, "coverage", "mount the camera higher"),
    ],
)
def test_a_camera_that_is_absent_blind_or_too_low(tmp_path, depth_mm, subject, remedy):
    source = f"serial:{tmp_path}/tty" if depth_mm is None else record(tmp_path / "clip", floor(0) * 0 + depth_mm)
    findings = checkup.check_all(load(Appliance(tmp_path, "", source, "").config))
    assert [(it.subject, remedy in it.text) for it in findings if it.verdict == "FAULT"] == [(subject, True)]


def test_a_hung_driver_and_a_full_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(checkup, "OPEN_S", 0.5)
    monkeypatch.setattr(checkup, "open_source", lambda _: time.sleep(600))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e6))
    findings = checkup.check_all(load(Appliance(tmp_path, "", f"serial:{tmp_path}/tty").config))
    camera, disk = (finding.text for finding in findings if finding.verdict == "FAULT")
    assert "hangs" in camera and "5 MB free" in disk


def test_a_running_service_is_asked_and_left_undisturbed(tmp_path, doorsill):
    with (
        Broker(tmp_path) as broker,
        Emulator(tmp_path / "tty", floor) as sensor,
        Appliance(tmp_path, broker, f"serial:{sensor.path}", GOOD_LINE) as appliance,
    ):
        heard = broker.listen("doorsill/#")
        heard.wait("doorsill/door/health", lambda health: health["counting"])
        commands = len(sensor.commands)
        done = doorsill("doctor", "--config", appliance.config)
        assert says(done, "ok service") and says(done, r"ok floor 2\.4") and says(done, "ok line"), done.stdout
        assert done.returncode == 0 and len(sensor.commands) == commands
        assert set(heard.payloads("doorsill/door/status")) == {b"online"}
        sensor.unplug()
        heard.wait("doorsill/door/health", lambda health: "tty" in str(health["problems"]))
        assert says(doorsill("doctor", "--config", appliance.config), "FAULT service .*tty")
