"""The one judgement of what can be seen, as health, the zone topics, the history, the page and `doctor` give it."""

import csv

import numpy as np
import pytest

from doorsill.appliance.status import read_status
from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.maixsense_emulator import Emulator
from helpers.pages import Client

HEALTH, MAT, FAR = (f"doorsill/door/{name}" for name in ("health", "zone/mat", "zone/far"))
SHAPES = """
[[line]]
name = "main"
points = [[-1, 0], [1, 0]]
[[zone]]
name = "mat"
points = [[-1, -1], [1, -1], [0, 1]]
"""
OUT_OF_VIEW = """
[[line]]
name = "pixels"
points = [[0, 240], [640, 240]]
[[zone]]
name = "far"
points = [[8, 8], [9, 8], [9, 9]]
"""


@pytest.fixture
def picture():
    """What the sensor sees, in millimetres: a floor with a cabinet at one side. A test may change it."""
    depth_mm = np.random.default_rng(1).normal(2200, 5, (100, 100))
    depth_mm[30:55, :18] -= 600
    return depth_mm


@pytest.fixture
def sensor(tmp_path, picture):
    with Emulator(tmp_path / "tty", lambda _: picture) as emulator:
        yield f"serial:{emulator.path}"


def observed_s(appliance):
    rows = list(csv.DictReader(Client(appliance.page_url).get("/counts.csv").text.splitlines()))
    return {name: sum(float(row["observed_s"]) for row in rows if row["line"] == name) for name in ("main", "pixels")}


def test_shapes_out_of_view_are_no_data_everywhere(tmp_path, broker, sensor, doorsill):
    heard = broker.listen()
    with Appliance(tmp_path, broker, sensor, SHAPES + OUT_OF_VIEW, page=True) as appliance:
        health = heard.wait(HEALTH, lambda health: health["counting"] and health["unwatched"]["lines"])
        assert (health["state"], health["unwatched"]) == ("warning", {"lines": ["pixels"], "zones": ["far"]})
        assert "Line 'pixels' is unwatched: it is out of the camera's view" in health["problems"][0]
        heard.wait(MAT, lambda zone: zone["count"] == 0)
        assert {zone["count"] for zone in heard.payloads(FAR)} == {None}
        assert Client(appliance.page_url).json("/api/live")["unwatched"] == health["unwatched"]
        checked = doorsill("doctor", "--config", appliance.config)
        assert checked.returncode == 1 and "'far' is unwatched" in checked.stdout
        appliance.stop()
    with appliance:
        assert observed_s(appliance)["main"] > 0 == observed_s(appliance)["pixels"]


def test_counting_goes_on_in_sun_and_stops_behind_a_board(tmp_path, broker, sensor, picture):
    heard = broker.listen()
    with Appliance(tmp_path, broker, sensor, SHAPES):
        heard.wait(HEALTH, lambda health: health["state"] == "ok")
        picture[:, 35:] = 0
        health = heard.wait(HEALTH, lambda health: health["condition"] == "degraded")
        assert (health["state"], health["counting"]) == ("warning", True)
        picture[:] = 800
        health = heard.wait(HEALTH, lambda health: "covered" in str(health["problems"]) and not health["counting"])
        assert health["unwatched"] == {"lines": ["main"], "zones": ["mat"]}
        wait_for(lambda: heard.last(MAT)["count"] is None)


def test_a_camera_turned_while_it_was_off_is_noticed(tmp_path, broker, sensor, picture):
    heard, appliance = broker.listen(), Appliance(tmp_path, broker, sensor, SHAPES, page=True)
    with appliance:
        client = Client(appliance.page_url)
        wait_for(lambda: float(client.get("/metrics").text.partition("\ndoorsill_frames_total ")[2].split()[0]) > 60)
        appliance.stop()
    picture[:] = np.roll(np.rot90(picture, 2), (8, -4), (0, 1))  # about its optical centre
    with appliance:
        heard.wait(HEALTH, lambda health: health["condition"] == "moved")
        assert wait_for(lambda: (status := read_status(appliance.state)) and abs(status.camera.pose.yaw_deg) > 170)
