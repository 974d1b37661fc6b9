"""What the board adds to `health`, read from folders that stand for the kernel's and the image's."""

import math

import pytest

from doorsill.board import health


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
