"""Stands in for Orbbec's SDK where no file can: finding, stalling, unplugging and rebooting. Its state is in files, so
that it outlasts the process that uses it.

A camera is plugged in while `SERIAL.plugged` exists. One with `SERIAL.stalled` sends nothing until it is rebooted.
One with `SERIAL.forbidden` may not be opened, and `SERIAL.firmware` holds a version.
"""

import sys
import time
from types import SimpleNamespace as Thing

FORMATS = ("Y16", "Z16", "Y14", "RLE", "Y12", "Y11", "RVL")


class OBError(Exception):
    pass


def getters(**values):
    return Thing(**{f"get_{name}": lambda value=value: value for name, value in values.items()})


def install(folder, camera, film, link="USB3.2"):
    """`film` is an iterator of the pictures of `camera`, whose mode is the best that is on offer."""

    def plugged():
        return sorted(path.stem for path in folder.glob("*.plugged"))

    def mode(width, height, fps, format):
        profile = getters(width=width, height=height, fps=fps, format=format, intrinsic=camera)
        profile.as_video_stream_profile = lambda: profile
        return profile

    best = mode(camera.width, camera.height, 30, "Y16")
    modes = [mode(848, 480, 30, "RVL"), mode(848, 480, 10, "Y16"), best, mode(1280, 800, 30, "Y16")]

    def device(serial):
        if (folder / f"{serial}.busy").exists():
            raise OBError("uvc_open failed:\nbusy")
        file = folder / f"{serial}.firmware"
        firmware = file.read_text() if file.exists() else "1.4.60"
        opened = getters(device_info=getters(connection_type=link, pid=0x0800, firmware_version=firmware))
        opened.serial, opened.reboot = serial, lambda: (folder / f"{serial}.stalled").unlink(missing_ok=True)
        return opened

    def query_devices():
        serials = ["" if (folder / f"{serial}.forbidden").exists() else serial for serial in plugged()]
        by_index = serials.__getitem__
        return Thing(
            get_count=serials.__len__, get_device_serial_number_by_index=by_index, get_device_by_serial_number=device
        )

    class Config:
        def enable_stream(self, profile):
            assert profile is best

    class Pipeline:
        def __init__(self, device):
            self._serial = device.serial

        def get_stream_profile_list(self, _):
            return Thing(get_count=modes.__len__, get_stream_profile_by_index=modes.__getitem__)

        def start(self, _):
            pass

        def stop(self):
            if self._serial not in plugged():
                raise OBError("the device is disconnected")

        def wait_for_frames(self, timeout_ms):
            if self._serial not in plugged() or (folder / f"{self._serial}.stalled").exists():
                return time.sleep(timeout_ms / 1000)
            time.sleep(1 / 30)
            picture = {"data": next(film).tobytes(), "width": camera.width, "height": camera.height}
            frame = getters(stream_profile=best, depth_scale=1.0, timestamp_us=time.monotonic() * 1e6, **picture)
            return getters(depth_frame=frame)

    sys.modules["pyorbbecsdk"] = Thing(
        Context=lambda _: Thing(query_devices=query_devices),
        Config=Config,
        Pipeline=Pipeline,
        OBError=OBError,
        OBFormat=Thing(**{name: name for name in FORMATS}),
        OBSensorType=Thing(DEPTH_SENSOR=3),
    )
