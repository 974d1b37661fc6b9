"""The cameras that are plugged in, as the kernel lists them. This opens none, and loads neither numpy nor an SDK."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from doorsill.errors import DoorsillError
from doorsill.files import read_or_empty
from doorsill.uris import split_uri

USB_DEVICES = Path("/sys/bus/usb/devices")
SERIAL_PORTS = Path("/dev/serial/by-id")

REALSENSE_VENDORS = (0x8086, 0x38E5)
ORBBEC_VENDOR = 0x2BC5
MAIXSENSE_FIRST_PORT = "usb-*Meta_Sense_Lite*-if00*"
# These are on the bus, but today's pyrealsense2 does not know them.
RETIRED_REALSENSES = {0x0B64: "L515", 0x0B3D: "L515", 0x0AA5: "SR300", 0x0B48: "SR305", 0x0B37: "T265"}
ORBBEC_PRODUCTS = {  # those that Orbbec's SDK 2 drives
    *(0x065B, 0x065E, 0x0660),  # Astra Mini Pro, Mini S Pro and 2
    *(0x0669, 0x066B),  # Femto Mega and Bolt
    *(0x0670, 0x0673, 0x06D0, 0x06D1),  # Gemini 2, 2 L, 2R and 2RL, but not the XL, I or VL
    *range(0x0800, 0x0900),  # later Geminis
    *(0x0A12, 0x0A13),  # DaBai A and AL
}
NO_CAMERA = (
    "no camera is connected; plug in a RealSense D400, an Orbbec Gemini or a MaixSense-A010 by USB, or name a source. "
    "The network is not searched, so a camera on Ethernet, such as a D555, is not found"
)


class Plugged(NamedTuple):
    uri: str  # the same in any port, and after a replug
    model: str


class _UsbDevice(NamedTuple):
    vendor: int
    product: int
    name: str
    serial: str


def plugged_in() -> list[Plugged]:
    """List the cameras. A RealSense goes by its USB serial number, which differs from its label. Either opens it."""
    ports = SERIAL_PORTS.glob(MAIXSENSE_FIRST_PORT)
    cameras = [Plugged(f"serial:{port}", "Sipeed MaixSense-A010") for port in ports]
    for device in _usb_devices():
        if kind := _kind(device):
            cameras.append(Plugged(f"{kind}:{device.serial}" if device.serial else kind, device.name))
    return sorted(cameras)


def choose_camera(uris: Sequence[str], last_used: str = "", if_none: str = NO_CAMERA) -> str:
    """The camera that was used last, or else the only one. A guess would put the lines on the wrong door."""
    if last_used in uris:
        return last_used
    if not uris:
        raise DoorsillError(_why_unsupported() or if_none)
    if len(uris) > 1:
        raise DoorsillError(f"{len(uris)} cameras are connected; name one as the source: {' or '.join(sorted(uris))}")
    return uris[0]


def default_uri(last_used: str, reserved: Collection[str] = ()) -> str:
    """What an appliance with no `uri` opens, or "". It names only the make, which is what a pose is saved under."""
    free = [it.uri for it in plugged_in() if it.uri not in reserved]
    with suppress(DoorsillError):  # the sensing process meets the same trouble, and reports it
        return choose_camera([uri if uri.startswith("serial:") else split_uri(uri)[0] for uri in free], last_used)
    return ""


def _why_unsupported() -> str:
    """What is wrong with a camera that is plugged in but can never be opened, or "" if there is none."""
    for device in _usb_devices():
        if device.vendor in REALSENSE_VENDORS and device.product in RETIRED_REALSENSES:
            model = RETIRED_REALSENSES[device.product]
            return f"the RealSense {model} is plugged in, but pyrealsense2 no longer supports it; use a D400 camera"
        if device.vendor == ORBBEC_VENDOR and not _kind(device):
            return f"{device.name} is plugged in, but Orbbec's SDK 2 does not support it; use a Gemini 2, 335 or 336"
    return ""


def _kind(device: _UsbDevice) -> str:
    if device.vendor in REALSENSE_VENDORS and "RealSense" in device.name and device.product not in RETIRED_REALSENSES:
        return "realsense"
    return "orbbec" if device.vendor == ORBBEC_VENDOR and device.product in ORBBEC_PRODUCTS else ""


def _usb_devices() -> list[_UsbDevice]:
    devices = []
    for folder in sorted(USB_DEVICES.glob("*")):
        vendor, product, name, serial = (_read(folder / key) for key in ("idVendor", "idProduct", "product", "serial"))
        if vendor and product:
            name = name.replace("(R)", "").replace("(TM)", "") or f"USB device {vendor}:{product}"
            devices.append(_UsbDevice(int(vendor, 16), int(product, 16), name, serial))
    return devices


def _read(attribute: Path) -> str:
    return " ".join(read_or_empty(attribute).decode(errors="replace").split())
