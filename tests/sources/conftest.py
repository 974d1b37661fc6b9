import pytest

from helpers.awake_clock import CLOCK
from helpers.usb_bus import UsbBus


@pytest.fixture(autouse=True)
def bus(tmp_path_factory, monkeypatch):
    """An empty one, whatever is plugged into this computer."""
    return UsbBus(tmp_path_factory.mktemp("bus")).install(monkeypatch.setattr)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """So that a pause of this machine is not taken for a stalled camera. A test of a stall shortens the limit again."""
    monkeypatch.setattr("doorsill.sources.maixsense.time", CLOCK)
    for limit in ("FIRST_FRAME_S", "STALL_S", "RESET_S"):
        monkeypatch.setattr(f"doorsill.sources.usb_camera.{limit}", 120)
