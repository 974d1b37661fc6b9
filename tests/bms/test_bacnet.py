"""A real process, as an independent BACnet stack sees it. Its broadcasts stay within a network namespace."""

import asyncio
import random
import signal
import socket

import pytest

from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.controllers import space_table, watching_door
from helpers.namespaces import ran_isolated

bacnet = pytest.importorskip("rusty_bacnet", reason="it needs Python 3.11")
Id, Type, Property = bacnet.ObjectIdentifier, bacnet.ObjectType, bacnet.PropertyIdentifier

SETTINGS = '[bacnet]\nlisten = "0.0.0.0:47808"\ndevice_id = 1234\n'
ADDRESS = "127.0.0.1:47808"
DEVICE, TRUSTED, COUNT = Id(Type.DEVICE, 1234), Id(Type.BINARY_VALUE, 0), Id(Type.ANALOG_VALUE, 2)
NO_FAULT = 0
UNRELIABLE_OTHER = 7
WRITE_ACCESS_DENIED = 40
SEGMENTATION_NOT_SUPPORTED = 4


def ask(method, *arguments, **options):
    async def run():
        async with bacnet.BACnetClient(port=0, apdu_timeout_ms=2000) as client:
            return await getattr(client, method)(ADDRESS, *arguments, **options)

    return asyncio.run(run())


def read(identifier, name=Property.PRESENT_VALUE):
    """None while there is no answer."""
    try:
        return ask("read_property", identifier, name).value
    except (bacnet.BacnetTimeoutError, bacnet.BacnetAbortError):
        return None


def objects():
    """Each one's value, by its name."""
    listed = [it for it in read(DEVICE, Property.OBJECT_LIST) if it != DEVICE]
    wanted = [(Property.OBJECT_NAME, None), (Property.PRESENT_VALUE, None)]
    answers = ask("read_property_multiple", [(it, wanted) for it in listed])
    return {it["results"][0]["value"].value: it["results"][1]["value"].value for it in answers}


def test_a_door_gives_its_objects_follows_its_settings_and_refuses_writes(request, tmp_path):
    if ran_isolated(request):
        return
    with watching_door(tmp_path, "", SETTINGS + space_table("Küche")) as door:
        wait_for(lambda: read(TRUSTED) == 1, what=lambda: door.said)
        values = objects()
        assert len(values) == 12
        assert [values[f"door: {name}"] for name in ("trusted", "count", "occupied", "in", "out")] == [1, 1, 1, 2, 1]
        assert read(Id(Type.ANALOG_VALUE, 102), Property.OBJECT_NAME) == "Küche: count"
        assert read(COUNT, Property.RELIABILITY) == NO_FAULT
        wait_for(lambda: read(Id(Type.ANALOG_VALUE, 1)) > values["door: heartbeat"])
        for answer in ask("read_property_multiple", [(it, [(Property.ALL, None)]) for it in (DEVICE, TRUSTED, COUNT)]):
            assert len(answer["results"]) >= 8 and not any(it["error"] for it in answer["results"])
        wanted = [(it, [(Property.PRESENT_VALUE, None)]) for it in (COUNT, Id(Type.ANALOG_VALUE, 992))]
        assert [bool(it["results"][0]["error"]) for it in ask("read_property_multiple", wanted)] == [False, True]

        nine = bacnet.PropertyValue.real(9)
        with pytest.raises(bacnet.BacnetProtocolError) as refusal:
            ask("write_property", COUNT, Property.PRESENT_VALUE, nine)
        assert refusal.value.error_code == WRITE_ACCESS_DENIED
        with pytest.raises(bacnet.BacnetRejectError):
            ask("write_property_multiple", [(COUNT, [(Property.PRESENT_VALUE, nine, None, None)])])
        with socket.socket(type=socket.SOCK_DGRAM) as rude:
            for length in range(4, 60):
                nonsense = bytes([0x81, 0x0A, 0, length + 2, 1, 0]) + random.Random(length).randbytes(length - 4)
                rude.sendto(nonsense, ("127.0.0.1", 47808))
        assert read(COUNT) == 1

        revision = read(DEVICE, Property.DATABASE_REVISION)
        lost = "".join(space_table(f"room {number}", '{appliance = "gone"}') for number in range(60))
        door.config.write_text(door.config.read_text().replace("Küche", "kitchen") + lost)
        door.process.send_signal(signal.SIGHUP)
        wait_for(lambda: read(Id(Type.ANALOG_VALUE, 102), Property.OBJECT_NAME) == "kitchen: count")
        assert read(DEVICE, Property.DATABASE_REVISION) != revision
        with pytest.raises(bacnet.BacnetAbortError) as too_long:
            ask("read_property", DEVICE, Property.OBJECT_LIST)
        assert too_long.value.reason == SEGMENTATION_NOT_SUPPORTED
        length = ask("read_property", DEVICE, Property.OBJECT_LIST, 0).value
        assert ask("read_property", DEVICE, Property.OBJECT_LIST, length).value == Id(Type.ANALOG_VALUE, 706)
        assert read(Id(Type.BINARY_VALUE, 110)) == 0
        assert read(Id(Type.ANALOG_VALUE, 112), Property.RELIABILITY) == UNRELIABLE_OTHER
        door.stop()


def test_an_aggregator_is_found_by_broadcast_and_names_a_device_that_has_its_id(request, tmp_path):
    if ran_isolated(request):
        return

    async def discover():
        async with bacnet.BACnetClient(port=0) as client:
            await client.who_is_directed("127.255.255.255:47808")
            await asyncio.sleep(0.3)
            return [it.object_identifier for it in await client.discovered_devices()]

    with Appliance(tmp_path, "", None, SETTINGS, id="site") as site:
        assert wait_for(lambda: asyncio.run(discover()), what=lambda: site.said) == [DEVICE]
        assert read(DEVICE, Property.OBJECT_NAME) == "site (doorsill)"
        i_am_1234 = bytes.fromhex("810b0014 0100 1000 c4020004d2 2205c4 9103 2107")
        with socket.socket(type=socket.SOCK_DGRAM) as twin:
            twin.sendto(i_am_1234, ("127.0.0.1", 47808))
        who_is_from_network_5 = bytes.fromhex("810b000c 0108 0005 0109 1008")
        with socket.socket(type=socket.SOCK_DGRAM) as router:
            router.settimeout(60)
            router.sendto(who_is_from_network_5, ("127.0.0.1", 47808))
            assert bytes.fromhex("0120 0005 0109 ff 1000 c4020004d2") in router.recv(99)
        wait_for(lambda: "has this [bacnet] device_id too" in site.said)
        site.stop()
