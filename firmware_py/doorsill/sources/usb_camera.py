"""What RealSense and Orbbec cameras share: finding one, choosing its mode, noticing a stall, and resetting it."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any, NamedTuple, Protocol

from doorsill.errors import DoorsillError
from doorsill.sources.live_clock import LiveClock
from doorsill.sources.plugged import choose_camera
from doorsill.sources.source import Source
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera

BEST_FPS = 30
BEST_PIXELS = 848 * 480
FIRST_FRAME_S = 5.0
STALL_S = 2.0  # shorter takes a busy board for a stalled camera; longer misses more people before the restart
# After a reset, a camera leaves the bus and comes back.
LEAVE_BUS_S = 2.0
RESET_S = 10.0
LOOK_EVERY_S = 0.5
IF_REFUSED = "stop any other program that uses it, check the right to open it (docs/reference/cameras.md), or replug it"


class Listed(NamedTuple):
    serials: tuple[str, ...]  # any of them names it; the first is on its label
    entry: Any  # what the SDK opens it by


class DepthStream(Protocol):
    """A device's best depth mode, started. Frames are the SDK's own."""

    def next(self, timeout_s: float) -> Any | None: ...
    def camera(self, frame: Any) -> Camera: ...
    def read(self, frame: Any) -> tuple[Depth, float]: ...
    def stop(self) -> None: ...


class UsbCamera(Source):
    """An SDK can hang in any call once a stream has stalled, so use this in a process that can be killed."""

    live = True
    make: str
    advice_if_none: str
    sdk_errors: tuple[type[Exception], ...]

    @classmethod
    @abstractmethod
    def listed(cls, serial: str = "") -> list[Listed]:
        """The depth cameras that the SDK sees. `serial` is the one that is wanted, if any."""

    def _open(self, entry: Any) -> Any:
        return entry

    @abstractmethod
    def _start(self, device: Any) -> DepthStream: ...

    @abstractmethod
    def _reboot(self, device: Any) -> None: ...

    @abstractmethod
    def _is_on_usb_2(self, device: Any) -> bool: ...

    def _firmware_advice(self, device: Any) -> str:
        """What to do if the firmware is too old for the SDK, and otherwise ""."""
        return ""

    def __init__(self, serial: str = "", reset: bool = False) -> None:
        self._name = f"{self.make} {serial}".strip()
        self._advice = ""
        with self._in_plain_words():
            device = self._reset(serial) if reset else self._find(serial)
            self._advice = self._firmware_advice(device)
            is_slow = self._is_on_usb_2(device)
            self._stream = self._start(device)
            try:
                self.camera = self._stream.camera(self._next(FIRST_FRAME_S))
            except BaseException:
                self.close()
                raise
        self.warnings = [f"{self._name}: {self._advice}"] if self._advice else []
        if is_slow:
            mode = f"{self.camera.width}x{self.camera.height} at {self.camera.fps:g} frames a second"
            self.warnings.append(f"{self._name} is on USB 2, so it gives {mode}; use a USB 3 port and cable")

    def frames(self) -> Iterator[tuple[Depth, float]]:
        clock = LiveClock()
        last_t = None
        with self._in_plain_words():
            while True:
                depth, stamp_s = self._stream.read(self._next(STALL_S))
                t = clock.time_of(stamp_s)
                if last_t is not None:
                    self.dropped += max(round((t - last_t) * self.camera.fps) - 1, 0)
                last_t = t
                yield depth, t

    def close(self) -> None:
        close_stream(self._stream)

    def _next(self, timeout_s: float) -> Any:
        if (frame := self._stream.next(timeout_s)) is None:
            remedy = self._advice or "check its cable and the power supply"
            raise DoorsillError(f"{self._name} sent no frame for {timeout_s:g} s; {remedy}")
        return frame

    def _find(self, serial: str) -> Any:
        cameras = self.listed(serial)
        by_uri = {f"{self.make.lower()}:{camera.serials[0]}": camera for camera in cameras}
        named = [uri for uri, it in by_uri.items() if not serial or serial.lower() in map(str.lower, it.serials)]
        if cameras and not named:
            choices = " or ".join(sorted(by_uri))
            raise DoorsillError(f"{self.make} {serial} is not connected; plug it in, or name {choices}")
        camera = by_uri[choose_camera(named, if_none=f"no {self.make} camera is connected; {self.advice_if_none}")]
        self._name = f"{self.make} {camera.serials[0]}"
        return self._open(camera.entry)

    def _reset(self, serial: str) -> Any:
        """Restart the camera's firmware, and find it again once it is back on the bus."""
        with suppress(*self.sdk_errors):  # one that refuses may still stream
            self._reboot(self._find(serial))
            give_up_at = time.monotonic() + RESET_S
            time.sleep(LEAVE_BUS_S)  # until then the old entry may still be listed
            while time.monotonic() < give_up_at:
                with suppress(DoorsillError, *self.sdk_errors):
                    return self._find(serial)
                time.sleep(LOOK_EVERY_S)
        return self._find(serial)

    @contextmanager
    def _in_plain_words(self) -> Iterator[None]:
        try:
            yield
        except self.sdk_errors as error:
            raise DoorsillError(f"{self._name}: {' '.join(str(error).split())}; {self._advice or IF_REFUSED}") from None


def mode_shortfall(width: int, height: int, fps: int) -> tuple[int, int]:
    """Rank a mode, lowest first. Rate comes before size, since on USB 2 a D435 gives 848x480 only slowly."""
    return abs(fps - BEST_FPS), abs(width * height - BEST_PIXELS)


def close_stream(stream: DepthStream) -> None:
    """Stop a stream without hanging. A file's reader waits for room in the queue, and a stalled camera for ever."""
    stopper = Thread(target=stream.stop, daemon=True)
    give_up_at = time.monotonic() + STALL_S
    stopper.start()
    while stopper.is_alive() and time.monotonic() < give_up_at:
        stream.next(0.005)
