"""A presence sensor on a real mosquitto, sound or faulty, and what a station makes of it."""

import pytest

from helpers.appliance import LINE
from helpers.clock import HOUR
from helpers.world import Device

TOPIC = "zigbee2mqtt/hall sensor"


class Room:
    def __init__(self, world, settings=""):
        self.world = world
        self.sensor = world.broker.listen("doorsill/door/occupancy")
        self.door = Device(world, "door", f'{LINE}[occupancy]\npresence = "{TOPIC}"\n{settings}').start()
        world.wait(2)

    def hear(self, payload, subtopic=""):
        self.sensor.publish(TOPIC + subtopic, payload, retain=True)
        self.world.wait(2)

    def wait(self, seconds):
        self.world.wait(seconds, step_s=min(seconds, 240))

    def published(self):
        """The count, and whether it is occupied."""
        said = self.world.retained("doorsill/door/occupancy")["doorsill/door/occupancy"]
        return said["count"], said["occupied"]


@pytest.mark.parametrize(
    ("settings", "on", "off"),
    [
        ("", {"Switch1": "ON"}, {"Switch1": "OFF"}),
        ("", {"value": 8}, {"value": 0}),
        ("", {"occupancy": None, "state": "presence"}, {"occupancy": None, "state": "none"}),
        ("", "2", "0"),
        ('presence_field = "radar.target"', {"radar": {"target": 1}}, {"state": "ON", "radar": {"target": 0}}),
    ],
)
def test_each_make_is_followed(world, settings, on, off):
    room = Room(world, settings)
    for payload, is_occupied in ((on, True), (off, False)):
        room.hear(payload)
        assert (room.published(), room.door.problems()) == ((0, is_occupied), "")


def test_a_payload_that_is_not_understood_is_named_until_its_field_is(world):
    room = Room(world)
    room.hear({"target": True})
    assert "presence_field" in room.door.problems()
    room.door.change(occupancy={"presence": TOPIC, "presence_field": "target"})
    world.wait(2)
    assert (room.published(), room.door.problems()) == ((0, True), "")


def test_one_that_never_speaks_is_named(world):
    room = Room(world)
    assert not room.door.problems()
    room.wait(120)
    assert f"{TOPIC} has said nothing" in room.door.problems()


@pytest.mark.parametrize("is_restarted", [False, True])
def test_one_that_goes_offline_is_set_aside_until_it_is_back(world, is_restarted):
    room = Room(world)
    room.hear("ON")
    room.wait(HOUR)
    assert room.published() == (1, True)
    room.hear({"state": "offline"}, "/availability")
    if is_restarted:
        room.door.restart()
        world.wait(2)
    assert room.published() == (0, False)
    assert f"{TOPIC} is offline" in room.door.problems()
    room.hear({"state": "online"}, "/availability")
    assert (room.published(), room.door.problems()) == ((0, True), "")


def test_one_that_freezes_on_is_set_aside_and_a_restart_does_not_bring_it_back(world):
    room = Room(world)
    room.hear("ON")
    room.wait(13 * HOUR)
    for _ in range(2):
        assert room.published() == (0, False)
        assert f"{TOPIC} has stayed on" in room.door.problems()
        room.door.restart()
        world.wait(2)
    room.hear("OFF")
    assert not room.door.problems()


def test_the_owner_says_how_long_to_wait_after_a_missed_exit_at_night(world):
    world.wall_s += 13 * HOUR  # 22:00
    room = Room(world, "empty_after_s = 300")
    room.door.count(went_in=1)
    room.hear("ON")
    room.wait(240)
    room.hear("OFF")
    room.wait(240)
    assert room.published() == (1, True)
    room.wait(65)
    assert room.published() == (0, False)
