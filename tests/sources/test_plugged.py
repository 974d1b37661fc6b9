import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from doorsill import DoorsillError
from doorsill.sources import open_source
from doorsill.sources.plugged import default_uri, plugged_in
from helpers.maixsense_emulator import Emulator
from helpers.usb_bus import D435, GEMINI_335, HUB, L515, OLD_ASTRA


def test_only_supported_cameras_are_listed_and_each_once(bus):
    for port, device in enumerate([D435, L515, GEMINI_335, OLD_ASTRA, HUB]):
        bus.plug(f"2-{port}", device, f"S{port}")
    for port in (bus.maixsense_port(0), bus.maixsense_port(1), bus.ports / "usb-SIPEED_JTAG_Debugger-if00-port0"):
        port.touch()
    assert plugged_in() == [
        ("orbbec:S2", "Orbbec Gemini 335"),
        ("realsense:S0", "Intel RealSense Depth Camera 435"),
        (f"serial:{bus.maixsense_port()}", "Sipeed MaixSense-A010"),
    ]


def test_the_orbbecs_that_are_listed_are_those_that_its_sdk_drives(bus):
    driven = ["0670", "0673", "06d0", "06d1", "0803", "0a12", "0a13"]
    for product in [*driven, "0671", "0672", "0674", "0675"]:
        bus.plug(product, ("2bc5", product, "Orbbec"), product)
    assert [camera.uri for camera in plugged_in()] == [f"orbbec:{product}" for product in driven]


def test_listing_loads_no_heavy_library():
    program = "import sys; from doorsill.sources.plugged import plugged_in; plugged_in(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pyrealsense2", "pyorbbecsdk", "serial"} & set(loaded)


def test_no_uri_takes_the_only_camera_and_never_guesses(bus):
    with pytest.raises(DoorsillError, match="no camera is connected"):
        open_source("")
    with Emulator(bus.maixsense_port(), lambda _: np.full((100, 100), 900)), closing(open_source("")) as source:
        assert source.camera.width == 100
        bus.plug("2-1", GEMINI_335, "CP1")
        with pytest.raises(DoorsillError, match=r"2 cameras are connected; name one .*orbbec:CP1 or serial:/"):
            open_source("")


def test_an_appliance_keeps_to_its_camera_when_another_is_added(bus):
    bus.plug("2-1", D435, "831")
    assert default_uri("") == default_uri("orbbec") == "realsense"
    bus.plug("2-2", GEMINI_335, "CP1")
    assert [default_uri(before) for before in ("", "realsense", "orbbec")] == ["", "realsense", "orbbec"]


@pytest.mark.parametrize("uri", ["", "realsense"])
def test_cameras_that_no_port_would_help_are_told_why(bus, uri):
    pytest.importorskip("pyrealsense2")
    with pytest.raises(DoorsillError, match="network is not searched") as unseen:
        open_source(uri)
    bus.plug("2-1", L515, "f01")
    with pytest.raises(DoorsillError, match="L515 is plugged in, but pyrealsense2 no longer supports it") as retired:
        open_source(uri)
    assert "D555" in str(unseen.value) and "USB 3" not in f"{unseen.value} {retired.value}"
