"""A RealSense camera, and the `.bag` and `.db3` files that its SDK writes."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.sources.frame_times import from_zero
from doorsill.sources.source import Source, damaged, linked_as, missing_extra
from doorsill.sources.usb_camera import Listed, UsbCamera, close_stream, mode_shortfall
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera

try:
    import pyrealsense2 as rs
except ImportError as error:
    advice = "`pip install pyrealsense2` and `apt install libusb-1.0-0`. On a Pi it needs Python 3.10 or 3.12"
    raise missing_extra("RealSense cameras and files", "realsense", error, advice) from None

QUEUE_FRAMES = 8  # rides out a hiccup, and stays within the SDK's pool of 16
FILE_STALL_S = 15.0
FILE_TAIL_S = 3.0  # other streams may outlast the depth by this much in a sound file


class RealSense(UsbCamera):
    make = "RealSense"
    advice_if_none = (
        "plug in a D400 by USB. No port helps an L515, which pyrealsense2 no longer supports, "
        "and a D555 on Ethernet is not found since the network is not searched"
    )
    sdk_errors = (RuntimeError,)

    @classmethod
    def listed(cls, serial: str = "") -> list[Listed]:
        devices = rs.context().query_devices()
        cameras = []
        for index in range(len(devices)):
            try:
                if _depth_modes(device := devices[index]):
                    # USB, and so `plugged_in`, gives the serial number of its processor.
                    names = ("serial_number", "asic_serial_number", "firmware_update_id")
                    serials = tuple(_info(device, name) for name in names)
                    cameras.append(Listed(serials, device))
            except RuntimeError:  # some backends cannot even list a camera that another program holds
                if not serial or len(devices) == 1:
                    raise
        return cameras

    def _start(self, device: Any) -> "_DepthStream":
        return _DepthStream(device)

    def _reboot(self, device: Any) -> None:
        device.hardware_reset()

    def _is_on_usb_2(self, device: Any) -> bool:
        return _info(device, "usb_type_descriptor").startswith("2")


class RealSenseFile(Source):
    def __init__(self, path: Path, suffix: str) -> None:
        self._path = path
        self._suffix = suffix
        with closing(self._play()) as frames:
            if (first := next(frames, None)) is None:
                raise DoorsillError(f"{path} holds no depth frames; record it with the depth stream on")
            self.camera = _DepthStream.camera(first)

    def frames(self) -> Iterator[tuple[Depth, float]]:
        yield from from_zero(map(_DepthStream.read, self._play()), self.camera.fps)

    def _play(self) -> Generator[Any, None, None]:
        stack = ExitStack()
        try:
            link = stack.enter_context(linked_as(self._path, f"recording{self._suffix}"))
            playback = rs.context().load_device(str(link))
            playback.set_real_time(False)  # or frames are dropped
            if not _depth_modes(playback):
                return
            stack.callback(_await_reader, playback)
            stream = _DepthStream(playback)
            stack.callback(close_stream, stream)
            position_s = None
            last_frame_at = time.monotonic()
            while time.monotonic() < last_frame_at + FILE_STALL_S:
                stopped = playback.current_status() == rs.playback_status.stopped  # also true before it starts
                if (frame := stream.next(0.05)) is not None:
                    position_s = max(position_s or 0.0, playback.get_position() / 1e9)
                    yield frame
                    last_frame_at = time.monotonic()
                elif stopped and position_s is not None:
                    break
            # Damage ends playback just as the end of the file does.
            if position_s is None or position_s <= playback.get_duration().total_seconds() - FILE_TAIL_S:
                raise damaged(self._path, f"its depth ends early, at {position_s or 0:.1f} s")
        except RuntimeError as error:
            raise damaged(self._path, error) from None
        finally:
            stack.close()


def _await_reader(playback: Any) -> None:
    """Wait for the file's reader, since the SDK crashes if it still has tasks. A seek waits for those before it."""
    with suppress(RuntimeError):
        for _ in range(2):  # one of those tasks may have queued another
            playback.seek(timedelta(0))


class _DepthStream:
    """Streams from the sensor itself, which needs none of a pipeline's threads and waits."""

    def __init__(self, device: Any) -> None:
        self._device = device  # which keeps its context alive
        self._sensor, mode = min(_depth_modes(device), key=lambda choice: _shortfall(choice[1]))
        self._queue = rs.frame_queue(QUEUE_FRAMES)
        self._sensor.open(mode)
        self._sensor.start(queue=self._queue)  # unnamed, it passes for a Python callback and deadlocks on the GIL

    def next(self, timeout_s: float) -> Any | None:
        arrived, frame = self._queue.try_wait_for_frame(round(timeout_s * 1000))
        return frame if arrived else None

    @staticmethod
    def camera(frame: Any) -> Camera:
        mode = frame.get_profile().as_video_stream_profile()
        lens = mode.get_intrinsics()
        unit_m = float(f"{frame.as_depth_frame().get_units():.6g}")  # it was a float32
        return Camera(lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy, unit_m, mode.fps())

    @staticmethod
    def read(frame: Any) -> tuple[Depth, float]:
        return np.asarray(frame.get_data()), frame.get_timestamp() / 1000

    def stop(self) -> None:
        for step in (self._sensor.stop, self._sensor.close):
            with suppress(RuntimeError):  # unplugged, or at the end of its file
                step()


def _depth_modes(device: Any) -> list[tuple[Any, Any]]:
    return [
        (sensor, mode.as_video_stream_profile())
        for sensor in device.query_sensors()
        for mode in sensor.get_stream_profiles()
        if mode.stream_type() == rs.stream.depth and mode.format() == rs.format.z16
    ]


def _shortfall(mode: Any) -> tuple[int, int]:
    return mode_shortfall(mode.width(), mode.height(), mode.fps())


def _info(device: Any, name: str) -> str:
    key = getattr(rs.camera_info, name)
    return str(device.get_info(key)) if device.supports(key) else ""
