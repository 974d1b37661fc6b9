"""What the board adds to `health` and `doctor`, read from folders that stand for the kernel's and the image's."""

import math

import pytest

from doorsill.cli import doctor
from doorsill.station import board_health as health
from helpers.usb_bus import GEMINI_335, UsbBus
from helpers.world import Device


@pytest.fixture(autouse=True)
def board(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "MONITORS", tmp_path)
    monkeypatch.setattr(health, "UPDATE_OUTCOME", tmp_path / "update.json")
    monkeypatch.setattr(health, "_undervoltage_at", -math.inf)


def monitor(folder, name, alarm):
    folder.mkdir(exist_ok=True)
    (folder / "name").write_text(f"{name}\n")
    (folder / "in0_lcrit_alarm").write_text(f"{alarm}\n")


def test_a_board_with_no_monitor_of_its_supply_says_nothing(tmp_path):
    monitor(tmp_path / "hwmon0", "nct6775", 1)  # a PC's unconnected inputs are often in alarm
    assert (health.is_voltage_low(), health.problems(), health.details()) == (None, [], {})


def test_a_dip_of_the_supply_outlasts_the_kernels_alarm(tmp_path, monkeypatch):
    for alarm, expected in ((0, []), (1, [health.UNDERVOLTAGE]), (0, [health.UNDERVOLTAGE])):
        monitor(tmp_path / "hwmon1", "rpi_volt", alarm)
        assert health.problems() == expected
    monkeypatch.setattr(health, "UNDERVOLTAGE_SHOWN_S", 0)
    assert health.problems() == []


def test_doctor_names_a_low_voltage_and_the_usb_settings_that_a_stereo_camera_needs(tmp_path, monkeypatch):
    bus = UsbBus(tmp_path).install(monkeypatch.setattr)
    monkeypatch.setattr(doctor, "USB_MEMORY", tmp_path / "memory")
    monkeypatch.setattr(doctor, "FULL_USB_CURRENT", tmp_path / "current")

    def findings(alarm, memory_mb, has_full_current):
        monitor(tmp_path / "hwmon0", "rpi_volt", alarm)
        (tmp_path / "memory").write_text(f"{memory_mb}\n")
        (tmp_path / "current").write_bytes(has_full_current.to_bytes(4, "big"))
        return list(doctor.check_board())

    assert [finding[:2] for finding in findings(1, 16, False)] == [("FAULT", "power")]
    bus.plug("2-1", GEMINI_335, "CP1")
    power, current, memory = findings(0, 16, False)
    assert power.verdict == "ok" and "usb_max_current_enable=1" in current.text and "memory_mb=128" in memory.text
    assert findings(0, 128, True) == findings(0, 0, True) == [power]


def test_the_supply_and_the_last_update_reach_the_published_health(world, tmp_path):
    monitor(tmp_path / "hwmon0", "rpi_volt", 1)
    health.UPDATE_OUTCOME.write_text('{"text": "0.3.1 is installed."}')
    Device(world, "door").start()
    world.wait(4)
    published = world.retained("doorsill/door/health")["doorsill/door/health"]
    assert (published["state"], published["problems"]) == ("warning", [health.UNDERVOLTAGE])
    assert published["update"] == "0.3.1 is installed."
