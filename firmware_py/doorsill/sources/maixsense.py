"""Sipeed's MaixSense-A010, a 100x100 time-of-flight camera on a serial port or behind a serial-to-network bridge."""

import errno
import itertools
import re
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import numpy as np
import serial

from doorsill.errors import DoorsillError
from doorsill.sources.live_clock import LiveClock
from doorsill.sources.source import Source
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera

SIDE = 100
FPS = 15
SETTINGS = {"ISP": 1, "BINN": 1, "UNIT": 0, "FPS": FPS}  # running, full size, and the depth scale of DEPTH_MM
DEPTH_MM = np.array([round((code / 5.1) ** 2) for code in range(255)] + [0], np.uint16)  # 255 is out of range
SLOW_BAUD = 115_200
FAST_BAUD = 921_600
FAST_BAUD_INDEX = 5
TO_LCD, TO_USB, TO_UART = 1, 2, 4  # the bits of DISP, which says where frames go
WAKE_S = 6.0
REPLY_S = 1.2
FIRST_FRAME_S = 3.0
STALL_S = 2.0  # shorter takes a busy network for a stalled sensor; longer misses more people before the restart
# Gaps in the frames' numbers are normal, since a slow link carries only some. They count as lost after such a pause.
PAUSE_S = 0.5
LEAST_FPS = 2
RATE_S = 3.0  # a link's rate is taken over seconds, since a network delivers frames in bunches
FRAME_IDS = 4096
REPLY_BYTES = 4096
SET_BAUD = f"set both the bridge and the sensor to {FAST_BAUD} baud, as docs/reference/cameras.md describes"

# A frame is a header, the pixels, a checksum and a tail. START is the magic number and the length of a full frame.
HEADER_BYTES = 20
FRAME_BYTES = HEADER_BYTES + SIDE * SIDE + 2
START = b"\x00\xff" + (FRAME_BYTES - 6).to_bytes(2, "little")


class FrameParser:
    """Picks whole, fresh frames out of a stream that also holds text and damage. Pixels may look like a start."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self.last_id = -1

    def bytes_wanted(self) -> int:
        return FRAME_BYTES - len(self._buffer)

    def feed(self, data: bytes) -> list[Depth]:
        frames = []
        buffer = self._buffer
        buffer += data
        while 0 <= (start := buffer.find(START)) <= len(buffer) - FRAME_BYTES:
            frame = buffer[start : start + FRAME_BYTES]
            codes = np.frombuffer(frame, np.uint8)
            whole = frame[-1] in (0xDD, 0xCC) and frame[14] == frame[15] == SIDE and codes[:-2].sum() % 256 == frame[-2]
            del buffer[: start + (FRAME_BYTES if whole else 1)]
            frame_id = int.from_bytes(frame[16:18], "little")
            if whole and frame_id != self.last_id:
                self.last_id = frame_id
                frames.append(DEPTH_MM[codes[HEADER_BYTES:-2]].reshape(SIDE, SIDE))
        del buffer[: start if start >= 0 else 1 - len(START)]
        return frames


class MaixSense(Source):
    live = True

    def __init__(self, device: str) -> None:
        self._name = f"serial:{device}"
        self._parser = FrameParser()
        self._is_bridged = "://" in device
        self._port = serial.serial_for_url(
            _bridge_url(device) if self._is_bridged else device,
            do_not_open=True,
            baudrate=SLOW_BAUD,
            timeout=0.05,
            write_timeout=REPLY_S,
            exclusive=True,
        )
        try:
            with self._port_errors():
                self._port.open()
                self._silence()
                self.camera = self._read_optics()
                for name, value in SETTINGS.items():
                    self._ensure(name, value)
                if self._is_bridged:
                    self._start_bridged_stream()
                else:
                    self._start_stream()
        except BaseException:
            self.close()
            raise

    def frames(self) -> Iterator[tuple[Depth, float]]:
        clock = LiveClock()
        number = 0
        last_id = self._parser.last_id
        heard_at = time.monotonic()
        with self._port_errors():
            while (depth := self._next(STALL_S)) is not None:
                step = min((self._parser.last_id - last_id) % FRAME_IDS, round(STALL_S * FPS))
                if time.monotonic() - heard_at > PAUSE_S:
                    self.dropped += step - 1
                number += step
                last_id = self._parser.last_id
                heard_at = time.monotonic()
                yield depth, clock.time_of(number / FPS)
        raise self._fault(f"sent no frame for {STALL_S:g} s")

    def close(self) -> None:
        self._port.close()

    def _silence(self) -> None:
        """Stop the stream. The sensor may be booting or streaming, and at either speed if it has kept its power."""
        deadline = time.monotonic() + WAKE_S
        for baud in itertools.cycle((SLOW_BAUD, FAST_BAUD)):
            self._port.baudrate = baud
            self._port.write(b"\r")  # ends any half-sent command
            if self._ask(f"DISP={TO_LCD}", rb"OK\r\n"):
                return
            if time.monotonic() > deadline:
                remedy = SET_BAUD if self._is_bridged else "of a MaixSense-A010's two ports, name the first"
                raise DoorsillError(f"{self._name} does not answer; {remedy}")

    def _read_optics(self) -> Camera:
        # Some firmware puts an OK before the JSON, and some does not.
        reply = self._ask("COEFF?", rb'(?s)\{[^{}]*"fx"[^{}]*\}')
        numbers = dict(re.findall(rb'"(\w+)"\s*:\s*(\d{1,12})', reply[0])) if reply else {}
        try:
            fx, fy, cx, cy = (int(numbers[key]) / 2**18 for key in (b"fx", b"fy", b"u0", b"v0"))
            return Camera(SIDE, SIDE, fx, fy, cx, cy, fps=FPS)
        except (KeyError, DoorsillError):
            raise self._fault("gave no usable optics") from None

    def _ensure(self, name: str, value: int) -> None:
        """Set a value only if it differs. A change restarts the image processor, which has been seen to stick."""
        query = f"{name}?"
        answer = rb"\+%b= *%d\s" % (name.encode(), value)
        reply = self._ask(query, rb"\+%b= *-?\d+\s" % name.encode())
        if not (reply and re.match(answer, reply[0])):
            self._ask(f"{name}={value}", rb"OK\r\n")
            if not self._ask(query, answer):
                raise self._fault(f"did not accept {name}={value}")

    def _start_stream(self) -> None:
        """Try streaming to USB and then to the UART, since nothing tells which of them this port is."""
        if not self._streams_to(TO_USB):
            self._ask(f"BAUD={FAST_BAUD_INDEX}", rb"OK\r\n")  # the slow rate carries one frame a second
            self._port.baudrate = FAST_BAUD
            if not self._streams_to(TO_UART):
                raise self._fault("answers, but sends no frames")

    def _start_bridged_stream(self) -> None:
        """Start the stream at the present speed. A bridge keeps its own, so changing the sensor's would cut it off."""
        if not (self._streams_to(TO_UART) or self._streams_to(TO_USB)):
            raise self._fault("answers, but sends no frames")
        deadline = time.monotonic() + RATE_S
        if any(self._next(deadline - time.monotonic()) is None for _ in range(round(LEAST_FPS * RATE_S))):
            raise DoorsillError(f"{self._name} gives under {LEAST_FPS} frames a second, too few to count; {SET_BAUD}")

    def _streams_to(self, output: int) -> bool:
        self._port.write(b"\rAT+DISP=%d\r" % output)
        return self._next(FIRST_FRAME_S) is not None

    def _ask(self, command: str, pattern: bytes) -> re.Match[bytes] | None:
        """Send a command, and look for its reply among whatever else arrives."""
        self._port.write(f"AT+{command}\r".encode())
        heard = b""
        deadline = time.monotonic() + REPLY_S
        while not (reply := re.search(pattern, heard)) and time.monotonic() < deadline:
            wanted = REPLY_BYTES if self._is_bridged else self._port.in_waiting or 1  # a socket does not say how many
            heard = heard[-REPLY_BYTES:] + self._port.read(wanted)
            if b"ISP is busy" in heard:
                raise self._fault("is stuck, saying that its ISP is busy")
        return reply

    def _next(self, timeout_s: float) -> Depth | None:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            if frames := self._parser.feed(self._port.read(self._parser.bytes_wanted())):
                return frames[0]
        return None

    def _fault(self, problem: str) -> DoorsillError:
        link = "the bridge and its network" if self._is_bridged else "its cable"
        return DoorsillError(f"{self._name} {problem}; unplug the sensor for a moment, and check {link}")

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error) as error:
            if self._is_bridged:
                wrapped = error.__context__ or error  # by pyserial
                cause = getattr(wrapped, "strerror", None) or wrapped
                problem = "has dropped the connection" if self._port.is_open else f"cannot be reached ({cause})"
                raise DoorsillError(f"{self._name} {problem}; check the bridge's power, address and network") from None
            problems: dict[object, str] = {
                errno.ENOENT: "does not exist; plug the sensor in, and name its port as /dev/serial/by-id lists it",
                errno.EACCES: "may not be opened by this user; add the user to the group `dialout`",
                errno.EAGAIN: "is in use; stop the other program",
            }
            problem = problems.get(error.args[0], "is unplugged, or is no serial port; check the cable")
            raise DoorsillError(f"{self._name} {problem}") from None


def _bridge_url(typed: str) -> str:
    """Accept only socket://HOST:PORT, since pyserial knows other kinds of URL, some of which write files."""
    with suppress(ValueError):
        url = urlsplit(typed)
        if url.scheme == "socket" and url.hostname and url.port and not (url.path.strip("/") or url.query):
            return f"socket://{url.netloc}"
    raise DoorsillError(f"serial:{typed} names no bridge; write serial:socket://HOST:PORT")
