"""A network that stalls, and a broker that is full of other things."""

import logging
import signal

import pytest

from helpers.world import Device


def test_stalls_of_the_network_are_not_taken_for_a_rate_limit(world):
    door, heard = Device(world, "door").start(), world.broker.listen("doorsill/door/grid")
    link = door.station.link
    for _ in range(4):
        world.wait(8)
        world.broker.process.send_signal(signal.SIGSTOP)
        door.count(3)
        for _ in range(32):
            world.wall_s += 0.5
            world.monotonic_s += 0.5
            if link.is_connected:
                link.work(False)
        world.broker.process.send_signal(signal.SIGCONT)
    world.wait(8)
    for number in range(100):
        door.station.recorder.publisher.grid(b"%d" % number)
        world.wait(0.05, 0.05)
    heard.wait("doorsill/door/grid", lambda grid: grid == b"99")
    assert len(heard.messages) == 100 and door.commands.health().backlog == 0 and link.connections == 5


@pytest.mark.slow
def test_every_space_hears_of_its_door_among_1250_retained_lines(world):
    doors = [f"door{number}" for number in range(250)]
    speaker = world.broker.listen("nothing")
    for door in doors:
        for line in ("a", "b", "c", "d", "main"):
            totals = b'{"in": 5, "out": 2, "ledger": "1", "seq": 7}'
            speaker.client.publish(f"doorsill/{door}/line/{line}", totals, retain=True)
        speaker.client.publish(f"doorsill/{door}/health", b'{"counting": true}', retain=True)
        speaker.client.publish(f"doorsill/{door}/status", b"online", retain=True)
    speaker.publish("nothing", "all has been sent")
    spaces = "".join(f'[[space]]\nname = "{door}"\ndoors = [{{appliance = "{door}"}}]\n' for door in doors)
    site = Device(world, "site", spaces, "site").start()
    world.wait(20, 0.1)
    assert site.problems() == "" and not [space.name for space in site.commands.spaces()[1:] if space.uncertain]


def test_20000_malformed_messages_make_one_line_of_log(world, caplog):
    site = Device(world, "site", '[[space]]\nname = "all"\ndoors = [{appliance = "door"}]\n', "site").start()
    world.wait(3)
    speaker = world.broker.listen("nothing")
    caplog.clear()
    for batch in range(40):
        for number in range(500):
            speaker.client.publish(f"doorsill/door/{('crossing', 'health', 'line/a')[batch % 3]}", f"{{{number}")
        speaker.publish("nothing", "these have been sent")
        world.deliver()
    assert [record.levelno for record in caplog.records if "message" in record.getMessage()] == [logging.WARNING]
    assert site.commands.health().broker
