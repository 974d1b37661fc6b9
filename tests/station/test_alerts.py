"""Alerts are raised once and cleared once, on the device and on an aggregator."""

import time

import pytest

from doorsill.station.alerts import alerts
from helpers.broker import wait_for
from helpers.stations import running, write_config
from helpers.world import Device


@pytest.fixture(autouse=True)
def set_clock(monkeypatch):
    monkeypatch.setattr(alerts, "is_synchronised", lambda: True)


@pytest.fixture
def impatient(monkeypatch):
    for name in ("LOOK_EVERY_S", "RAISE_AFTER_S", "CLEAR_AFTER_S"):
        monkeypatch.setattr(alerts, name, 0)


def test_a_fault_that_lasts_is_raised_once_and_outlasts_a_restart(tmp_path, clock):
    path = write_config(tmp_path)
    with running(path, ticking=False) as station:
        for _ in range(3):
            clock.run(station, 240, 10)
            assert station.health().alerts == {}
            clock.run(station, 10, 2, watched=True)
        clock.run(station, 330, 10)
        assert [*station.health().alerts] == ["counting"]
    with running(path, ticking=False) as station:
        for is_watched in (True, False, True):
            clock.run(station, 40, 2, watched=is_watched)
            assert [*station.health().alerts] == ["counting"]
        clock.run(station, 40, 2, watched=True)
        assert station.health().alerts == {}
    with running(path, ticking=False) as station:
        assert station.health().alerts == {}


def test_a_clock_that_was_never_set_is_named_and_one_that_lost_its_server_is_not(tmp_path, clock, monkeypatch):
    with running(write_config(tmp_path), ticking=False) as station:
        for is_synchronised, keys in ((False, ["clock"]), (True, []), (False, [])):
            monkeypatch.setattr(alerts, "is_synchronised", lambda answer=is_synchronised: answer)
            clock.run(station, 330, 2, watched=True)
            assert [*station.health().alerts] == keys


def say_health(heard, device, **fields):
    health = {
        "state": "ok",
        "counting": True,
        "role": "appliance",
        "name": device.title(),
        "time": time.time_ns() // 10**6,
    }
    heard.publish(f"doorsill/{device}/health", health | fields)


def test_an_aggregator_names_its_devices_and_passes_their_alerts_on(tmp_path, broker, impatient):
    heard, path = broker.listen(), write_config(tmp_path, broker.url, "", "collect = true", id="office")
    theirs = {"unusual:main": "Few came.", "broker": "It was away.", "office/clock": "An echo."}

    def until(station, *keys):
        def is_so():
            say_health(heard, "north", alerts=theirs)
            return sorted(station.health().alerts) == sorted(keys)

        wait_for(is_so, what=station.health)

    with running(path, "site") as station:
        until(station, "north/unusual:main")
        say_health(heard, "south", counting=False, state="down", alerts={"balance:": "Nobody left."})
        say_health(heard, "west", counting=False, state="paused")
        until(station, "north/unusual:main", "south/counting", "south/balance:")
        heard.publish("doorsill/south/status", b"offline")
        said = heard.wait("doorsill/office/health", lambda it: "silent" in it["alerts"].get("south/counting", ""))
        assert said["alerts"]["north/unusual:main"] == "North: Few came." and len(said["alerts"]) == 3
    with running(path, "site") as station:
        assert {"north/unusual:main", "south/counting", "south/balance:"} <= station.health().alerts.keys()
        theirs.clear()
        until(station, "south/counting", "south/balance:", "west/counting")


def test_a_buildings_doors_are_watched_and_a_lost_broker_is_one_alert(world):
    north, south = (Device(world, name).start() for name in ("north", "south"))
    doors = '[[space]]\nname = "hall"\ndoors = [{appliance = "north"}, {appliance = "south"}]\n'
    hall = Device(world, "office", doors, "site").start()

    def keys_after(seconds):
        world.wait(seconds, 2.5)
        return sorted(hall.station.alerts.active)

    assert keys_after(10) == []
    world.stop_broker()
    assert keys_after(320) == ["broker"]
    world.broker.start()
    assert keys_after(150) == []
    north.kill()
    south.change(line=[{"name": "other", "points": [[7, 7], [8, 7]]}])
    assert keys_after(320) == ["north/counting", "south/counting"]
    assert "no line 'main'" in hall.station.alerts.active["south/counting"]
    north.start()
    assert keys_after(80) == ["south/counting"]
