"""What passes between the supervisor and its sensing process, and how."""

import contextlib
import socket
import struct
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from doorsill.results import BlindSpots, Condition, Head, Mirror, Result
from doorsill.shapes import Line, Zone
from doorsill.vision.camera import Camera, Pose

Incoming = TypeVar("Incoming")

READ_BYTES = 1 << 16
_LENGTH = struct.Struct("=I")


class Playback(Struct, frozen=True):
    """The settings of the source. To change one takes a new sensing process."""

    uri: str
    loop: bool
    speed: float


class Start(Struct, frozen=True):
    source: Playback
    reset_device: bool = False
    remembered: Pose | None = None
    position: int = 0  # how many frames of a recording an earlier process has reported
    landmarks: bytes = b""  # those that go with the remembered pose
    mirrors: tuple[Mirror, ...] = ()


class SensingRequest(Struct, frozen=True):
    """All that the supervisor wants, sent whole whenever a part changes."""

    start: Start
    shapes: tuple[list[Line], list[Zone], list[Zone]]
    typed_pose: tuple[float, float, float] | None
    relearn_count: int = 0
    wants_grids: bool = False
    wants_preview: bool = False
    clip: str = ""  # the folder to record into
    stop: bool = False


class CameraState(Struct, frozen=True):
    camera: Camera | None = None
    pose: Pose | None = None
    condition: Condition = "no floor"
    warnings: tuple[str, ...] = ()  # the source's
    is_blind: bool = False
    unwatched: BlindSpots = BlindSpots()
    mirrors: dict[str, Mirror] = {}  # by line


class ClipState(Struct, frozen=True):
    folder: str = ""
    newest: tuple[float, float] | None = None  # a recent frame's time in the clip, and on the monotonic clock
    dropped: int = 0
    is_closed: bool = False
    failure: str = ""


class Preview(Struct, frozen=True):
    camera: Camera
    depth: bytes  # uint16, row by row
    heads: list[Head]  # with u and v in this picture's pixels
    background: bytes  # as `depth` would be with nobody there


class Update(Struct, tag=True, omit_defaults=True):
    """Sent ten times a second while anyone is about, and at once for a crossing. Its times are monotonic instants."""

    result: Result
    frames: int
    dropped: int
    position: int  # how many frames of this pass through a recording are accounted for
    state: CameraState | None = None  # only when it has changed
    clip: ClipState | None = None  # the same
    landmarks: bytes | None = None  # the same, and only of a live camera
    grid: bytes | None = None
    preview: Preview | None = None


class Ended(Struct, tag=True):
    failure: str = ""


class ReplayJob(Struct):
    """What the process that counts a clip again is given."""

    folder: str
    pose: Pose | None
    lines: list[Line]
    ignored: list[Zone]
    mirrors: list[Mirror]


class Channel(Generic[Incoming]):
    """One end of a socket. It never waits, so neither process can hold up the other."""

    def __init__(self, link: socket.socket, decoder: msgspec.msgpack.Decoder[Incoming]) -> None:
        self.link = link
        self.link.setblocking(False)
        self.unsent = bytearray()
        self._unread = bytearray()
        self._decoder, self._encoder = decoder, msgspec.msgpack.Encoder(enc_hook=float)  # numpy's scalars

    def send(self, message: Struct) -> None:
        encoded = self._encoder.encode(message)
        self.unsent += _LENGTH.pack(len(encoded)) + encoded
        self.flush()

    def flush(self) -> None:
        if self.unsent:
            with contextlib.suppress(OSError):  # it is full; or the other end is gone, which `receive` finds out
                del self.unsent[: self.link.send(self.unsent)]

    def receive(self) -> list[Incoming]:
        """The messages that have come whole. Raises EOFError once the other end is gone."""
        try:
            if not (data := self.link.recv(READ_BYTES)):
                raise EOFError
        except BlockingIOError:
            return []
        except OSError:
            raise EOFError from None
        self._unread += data
        messages = []
        while len(self._unread) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._unread)[0]
            if len(self._unread) < end:
                break
            messages.append(self._decoder.decode(self._unread[_LENGTH.size : end]))
            del self._unread[:end]
        return messages
