"""An Orbbec camera, such as a Gemini 335."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.sources.source import missing_extra
from doorsill.sources.usb_camera import Listed, UsbCamera, mode_shortfall
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera


@contextmanager
def _no_standard_output() -> Iterator[None]:
    kept = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


try:
    with _no_standard_output():  # the SDK prints a line as it loads, which would end up among the counts
        import pyorbbecsdk as ob
except ImportError as error:
    advice = "`pip install --no-deps pyorbbecsdk2`, which leaves out what only its examples need"
    raise missing_extra("Orbbec cameras and files", "orbbec", error, advice) from None

__all__ = ["SDK_ERRORS", "DepthPipeline", "Orbbec", "context", "ob"]

SETTINGS = Path(__file__).with_name("orbbec.xml")
SDK_ERRORS = (ob.OBError, RuntimeError)
# The oldest that the SDK supports, by USB product: the Gemini 2, and the Gemini 330 series.
LEAST_FIRMWARE = {0x0670: "1.4.92"} | dict.fromkeys(range(0x0800, 0x0808), "1.2.20")
MAY_NOT_OPEN = (
    "an Orbbec camera is plugged in, but this user may not open it; "
    "install its udev rule and join the group `video` (docs/reference/cameras.md), then replug it"
)


@cache
def context() -> Any:
    """The SDK's context. Call this first: one that the SDK makes itself searches the network and writes logs."""
    return ob.Context(str(SETTINGS.resolve(strict=True)))


class Orbbec(UsbCamera):
    make = "Orbbec"
    advice_if_none = "plug one in by USB, since the network is not searched"
    sdk_errors = SDK_ERRORS

    @classmethod
    def listed(cls, serial: str = "") -> list[Listed]:
        """List the cameras without opening any, so that those of other doors are left alone."""
        devices = context().query_devices()
        serials = [devices.get_device_serial_number_by_index(index) for index in range(devices.get_count())]
        # The SDK lists a camera that it may not open with an empty serial number.
        if "" in serials and not (serial and serial.lower() in map(str.lower, serials)):
            raise DoorsillError(MAY_NOT_OPEN)
        return [Listed((found,), found) for found in serials if found]

    def _open(self, entry: Any) -> Any:
        return context().query_devices().get_device_by_serial_number(entry)

    def _start(self, device: Any) -> "DepthPipeline":
        return DepthPipeline(device)

    def _reboot(self, device: Any) -> None:
        device.reboot()

    def _is_on_usb_2(self, device: Any) -> bool:
        return bool(device.get_device_info().get_connection_type().startswith("USB2"))

    def _firmware_advice(self, device: Any) -> str:
        about = device.get_device_info()
        firmware = about.get_firmware_version()
        least = LEAST_FIRMWARE.get(about.get_pid(), "")
        if _numbers(firmware) and _numbers(firmware) < _numbers(least):
            return f"its firmware {firmware} is too old; bring it to {least} or later with Orbbec Viewer"
        return ""


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


class DepthPipeline:
    def __init__(self, device: Any) -> None:
        self._pipeline = ob.Pipeline(device)
        config = ob.Config()
        config.enable_stream(best_mode(self._pipeline.get_stream_profile_list(ob.OBSensorType.DEPTH_SENSOR)))
        self._pipeline.start(config)

    def next(self, timeout_s: float) -> Any | None:
        frames = self._pipeline.wait_for_frames(round(timeout_s * 1000))
        return None if frames is None else frames.get_depth_frame()

    @staticmethod
    def camera(frame: Any) -> Camera:
        mode = frame.get_stream_profile().as_video_stream_profile()
        lens = mode.get_intrinsic()
        unit_m = float(f"{frame.get_depth_scale() / 1000:.6g}")  # it was a float32, in millimetres
        return Camera(frame.get_width(), frame.get_height(), lens.fx, lens.fy, lens.cx, lens.cy, unit_m, mode.get_fps())

    @staticmethod
    def read(frame: Any) -> tuple[Depth, float]:
        depth = np.frombuffer(frame.get_data(), np.uint16).reshape(frame.get_height(), frame.get_width())
        return depth, frame.get_timestamp_us() / 1e6

    def stop(self) -> None:
        with suppress(*SDK_ERRORS):  # unplugged
            self._pipeline.stop()


def best_mode(profiles: Any) -> Any:
    modes = [profiles.get_stream_profile_by_index(at).as_video_stream_profile() for at in range(profiles.get_count())]
    # The SDK unpacks these to 16 bits. A Gemini 2 offers only Y14 and RLE.
    formats = (ob.OBFormat.Y16, ob.OBFormat.Z16, ob.OBFormat.Y14, ob.OBFormat.RLE, ob.OBFormat.Y12, ob.OBFormat.Y11)
    if not (usable := [mode for mode in modes if mode.get_format() in formats]):
        raise DoorsillError("this Orbbec offers no 16-bit depth; use a Gemini 2, 335 or 336")
    return min(usable, key=lambda mode: mode_shortfall(mode.get_width(), mode.get_height(), mode.get_fps()))
