import os
import random
import socket
from contextlib import closing
from itertools import islice, pairwise

import numpy as np
import pytest

from doorsill import DoorsillError
from doorsill.sources import open_source
from doorsill.sources.maixsense import DEPTH_MM, FRAME_BYTES, START, FrameParser
from helpers.maixsense_emulator import Emulator, packet
from helpers.serial_bridge import Bridge


def ramp(number):
    """Depth rises to the right, past the sensor's range; the first pixel numbers the frame."""
    depth_mm = np.tile(np.arange(100) * 30.0, (100, 1))
    depth_mm[0, 0] = ((50 + number % 200) / 5.1) ** 2
    return depth_mm


def assert_reads_the_ramp(source):
    frames = list(islice(source.frames(), 15))  # the frame id wraps among these
    numbers = [round(5.1 * float(depth[0, 0]) ** 0.5) for depth, _ in frames]
    assert [(b - a) % 200 for a, b in pairwise(numbers)] == [1] * 14
    assert all(a < b for (_, a), (_, b) in pairwise(frames))
    for depth, _ in frames:
        assert depth.dtype == np.uint16 and np.abs(depth[1:, :83] - ramp(0)[1:, :83]).max() <= 11
        assert not depth[:, 84:].any()


@pytest.mark.parametrize(
    "quirks",
    [
        {},
        {"DISP": 3, "prefixed": False},
        {"DISP": 7, "UNIT": 4, "BINN": 2, "FPS": 19},
        {"ISP": 0, "boot_s": 1.5},
        {"uart": True, "DISP": 5},
        {"uart": True, "DISP": 4, "BAUD": 5},
    ],
    ids=str,
)
def test_it_starts_from_any_state(tmp_path, quirks):
    with Emulator(tmp_path / "tty", ramp, **quirks) as sensor, closing(open_source(f"serial:{sensor.path}")) as source:
        assert (source.camera.fx, source.camera.cx, source.camera.cy) == pytest.approx((75, 47.3667, 53.4833), abs=1e-3)
        assert_reads_the_ramp(source)
        assert not {"AT+ISP=0", "AT+Save"} & set(sensor.commands)


@pytest.mark.parametrize("fault", ["stalled", "frozen", "unplugged"])
def test_a_fault_is_an_error_and_a_replug_cures_it(tmp_path, fault):
    with Emulator(tmp_path / "tty", ramp) as sensor:
        with closing(open_source(f"serial:{sensor.path}")) as source:
            sensor.unplug() if fault == "unplugged" else setattr(sensor, fault, True)
            with pytest.raises(DoorsillError, match="tty is unplugged" if fault == "unplugged" else "sent no frame"):
                list(source.frames())
        sensor.unplug()
        sensor.stalled = sensor.frozen = False
        sensor.plug()
        with closing(open_source(f"Serial: {sensor.path}")) as source:
            assert_reads_the_ramp(source)


def test_a_slow_sensor_drops_nothing_but_a_pause_does(tmp_path, monkeypatch):
    monkeypatch.setattr("doorsill.sources.maixsense.PAUSE_S", 60)  # whatever else this computer is doing
    with Emulator(tmp_path / "tty", ramp, fps=7) as sensor, closing(open_source(f"serial:{sensor.path}")) as source:
        frames = source.frames()
        assert len(list(islice(frames, 7))) == 7 and source.dropped == 0
        monkeypatch.setattr("doorsill.sources.maixsense.PAUSE_S", 0)
        assert next(frames) and source.dropped == 1


def test_a_bridge_that_drops_or_goes_silent_is_an_error_and_reconnecting_cures_it(tmp_path):
    with Emulator(tmp_path / "tty", ramp, uart=True, BAUD=5, DISP=4) as sensor, Bridge(sensor.path) as bridge:
        for fault, words in [
            (bridge.drop, "dropped the connection"),
            (lambda: setattr(bridge, "silent", True), "no frame"),
        ]:
            with closing(open_source(bridge.uri)) as source:
                assert_reads_the_ramp(source)
                fault()
                with pytest.raises(DoorsillError, match=f"{words}.*bridge"):
                    list(source.frames())


def test_a_slow_bridge_is_refused_and_the_sensors_speed_is_left_alone(tmp_path):
    with Emulator(tmp_path / "tty", ramp, uart=True, fps=1.1) as sensor, Bridge(sensor.path, 115_200) as bridge:
        with pytest.raises(DoorsillError, match="too few to count; set both the bridge and the sensor to 921600"):
            open_source(bridge.uri)
        assert sensor.settings["BAUD"] == 2


def test_a_wrong_address_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(DoorsillError, match=r"cannot be reached \(Connection refused\)"):
            open_source(f"serial:socket://127.0.0.1:{deaf.getsockname()[1]}")
    for url in ("socket://127.0.0.1", "socket://:1", "socket://127.0.0.1:99999", "socket://[", "loop://"):
        with pytest.raises(DoorsillError, match="write serial:socket://HOST:PORT"):
            open_source(f"serial:{url}")


def test_a_stuck_sensor_asks_for_a_power_cycle(tmp_path):
    with Emulator(tmp_path / "tty", ramp, busy=True), pytest.raises(DoorsillError, match=r"busy.*unplug"):
        open_source(f"serial:{tmp_path}/tty")


def test_a_second_reader_is_refused_and_the_first_goes_on(tmp_path):
    with Emulator(tmp_path / "tty", ramp) as sensor, closing(open_source(f"serial:{sensor.path}")) as source:
        with pytest.raises(DoorsillError, match="in use"):
            open_source(f"serial:{sensor.path}")
        assert_reads_the_ramp(source)


def test_wrong_ports_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("doorsill.sources.maixsense.WAKE_S", 0.1)
    (tmp_path / "file").touch()
    master, silent = os.openpty()
    for uri, message in {
        f"serial:{tmp_path}/none": "none does not exist",
        f"serial:{tmp_path}/file": "no serial port",
        f"serial:{os.ttyname(silent)}": "does not answer",
        os.ttyname(silent): "write serial:/dev/",
    }.items():
        with pytest.raises(DoorsillError, match=message):
            open_source(uri)
    os.close(master)
    os.close(silent)


@pytest.mark.parametrize("seed", range(30))
def test_the_parser_finds_every_whole_frame_and_no_other(seed):
    chance, stream, whole = random.Random(seed), b"", []
    for frame_id in range(30):
        pixels = bytearray(chance.randbytes(10_000))
        for at in chance.sample(range(9990), 5):
            pixels[at : at + 4] = START
        codes = np.frombuffer(pixels, np.uint8).reshape(100, 100)
        frame, at = packet(codes, frame_id), chance.randrange(FRAME_BYTES)
        flipped = frame[:at] + bytes([frame[at] ^ 1 << chance.randrange(8)]) + frame[at + 1 :]
        damage = [frame[:at], frame[at + 1 :], flipped, START * 99, chance.randbytes(at), packet(codes[::2, ::2], 0)]
        stream += chance.choice(damage)
        if repeats := chance.randrange(3):
            stream += frame * repeats
            whole.append(DEPTH_MM[codes])
    parser, found, stream = FrameParser(), [], stream + bytes(FRAME_BYTES)
    while stream:
        size = chance.choice([1, 3, 500, parser.bytes_wanted(), 30_000])
        found += parser.feed(stream[:size])
        stream = stream[size:]
        assert parser.bytes_wanted() > 0  # so it holds less than one frame
    assert np.array_equal(found, whole)
