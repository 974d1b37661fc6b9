"""`doorsill doctor`'s checks of the board. Each is silent on a board that cannot tell, or where it does not matter."""

from collections.abc import Iterator
from pathlib import Path

from doorsill.cli.checkup import Finding
from doorsill.sources.plugged import plugged_in
from doorsill.station.board_health import is_voltage_low

USB_MEMORY = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
USB_MEMORY_MB = 128  # the package's udev rule sets the same
FULL_USB_CURRENT = Path("/proc/device-tree/chosen/power/usb_max_current_enable")  # a Pi 5 has it


def check_board() -> Iterator[Finding]:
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
