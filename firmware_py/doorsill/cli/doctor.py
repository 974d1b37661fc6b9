"""`doorsill doctor`, and its checks of the board. Those of the camera and the settings are in `checkup`."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import click

from doorsill.cli.checkup import Finding, check_all
from doorsill.config.file import load
from doorsill.errors import DoorsillError
from doorsill.sources.plugged import plugged_in
from doorsill.station.board_health import is_voltage_low

INSTALLED = Path("/var/lib/doorsill/appliance/doorsill.toml")
USB_MEMORY = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
USB_MEMORY_MB = 128  # the package's udev rule sets the same
FULL_USB_CURRENT = Path("/proc/device-tree/chosen/power/usb_max_current_enable")  # a Pi 5 has it
COLOURS = {"ok": "green", "warning": "yellow", "FAULT": "red"}


@click.command()
@click.option("--config", type=click.Path(dir_okay=False), help=f"By default {INSTALLED}, where that is installed.")
def doctor(config: str | None) -> None:
    """Check the camera, floor, coverage, speed, broker, clock, disk and power.

    Each row is ok, a warning or a FAULT, and a FAULT makes the exit status 1. A running appliance holds its camera, so
    it is asked for its own health instead. The broker is sent one message, on doorsill/ID/test. Nothing is changed.
    """
    settings = load(config or (INSTALLED if INSTALLED.parent.exists() else os.devnull))
    faults = []
    for verdict, subject, text in chain(check_all(settings), check_board()):
        click.echo(f"{click.style(f'{verdict:8}', COLOURS[verdict])} {subject:9} {text}")
        if verdict == "FAULT":
            faults.append(subject)
    if faults:
        raise DoorsillError(f"put right what is marked FAULT: {', '.join(dict.fromkeys(faults))}")


def check_board() -> Iterator[Finding]:
    """Each check is silent on a board that cannot tell, or where it does not matter."""
    is_low = is_voltage_low()
    if is_low:
        yield Finding("FAULT", "power", "the voltage is too low; use a stronger supply or a shorter cable")
    elif is_low is not None:
        yield Finding("ok", "power", "the voltage is high enough just now")
    if all(camera.uri.startswith("serial:") for camera in plugged_in()):  # a MaixSense needs neither setting
        return
    if FULL_USB_CURRENT.exists() and not any(FULL_USB_CURRENT.read_bytes()):
        remedy = "add usb_max_current_enable=1 to /boot/firmware/config.txt and restart, or use a 5 A supply"
        yield Finding("warning", "usb", f"its ports give only 600 mA, too little for a stereo camera; {remedy}")
    if USB_MEMORY.exists() and 0 < (memory_mb := int(USB_MEMORY.read_text())) < USB_MEMORY_MB:  # 0 is no limit
        remedy = f"add usbcore.usbfs_memory_mb={USB_MEMORY_MB} to the kernel's command line"
        yield Finding("warning", "usb", f"cameras may use only {memory_mb} MB, too little for two; {remedy}")
