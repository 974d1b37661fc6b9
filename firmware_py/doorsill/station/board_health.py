"""What the board itself adds to `health`: its power supply, and the outcome of an update from a web server."""

import math
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from doorsill.files import decode_or_none, read_or_empty

MONITORS = Path("/sys/class/hwmon")
UPDATE_OUTCOME = Path("/run/doorsill-update.json")  # the image writes it
# The kernel's alarm lasts two seconds. A longer warning is more likely to be seen, but outlasts the repair.
UNDERVOLTAGE_SHOWN_S = 3600
UNDERVOLTAGE = "The supply's voltage has dropped, which can stop the camera; use a stronger supply or a shorter cable."

_undervoltage_at = -math.inf


class UpdateOutcome(msgspec.Struct, frozen=True):
    text: str = ""
    is_problem: bool = False


def problems() -> list[str]:
    """Call it every second, so that no dip of the supply is missed."""
    global _undervoltage_at
    if is_voltage_low():
        _undervoltage_at = time.monotonic()
    found = [UNDERVOLTAGE] if time.monotonic() - _undervoltage_at < UNDERVOLTAGE_SHOWN_S else []
    update = update_outcome()
    return [*found, update.text] if update.is_problem else found


def details() -> dict[str, object]:
    """Further fields of `health`. There are none on a device that has never looked for an update."""
    text = update_outcome().text
    return {"update": text} if text else {}


def is_voltage_low() -> bool | None:
    """None on a board that cannot tell. Raspberry Pi OS and doorsill's image both have a monitor called rpi_volt."""
    for alarm in MONITORS.glob("*/in0_lcrit_alarm"):
        with suppress(OSError):
            if alarm.with_name("name").read_text().strip() == "rpi_volt":
                return alarm.read_text().strip() == "1"
    return None


def update_outcome() -> UpdateOutcome:
    return decode_or_none(read_or_empty(UPDATE_OUTCOME), UpdateOutcome) or UpdateOutcome()
