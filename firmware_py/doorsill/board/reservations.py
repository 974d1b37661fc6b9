"""Which door of a board has which camera. A note in each door's folder reserves one, and a lock keeps it."""

import contextlib
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from doorsill.errors import DoorsillError
from doorsill.files import read_or_empty, try_lock, write_atomically
from doorsill.sources.plugged import choose_camera, plugged_in
from doorsill.uris import DEVICE_KINDS, is_device, split_uri

# A further door's settings are doors/KEY/doorsill.toml, in the first door's state folder.
DOORS_FOLDER = "doors"
DOOR_FILE = "doorsill.toml"
NOTE_FILE = "camera"
LOCKS_FOLDER = "camera-locks"

_SERIAL_PORT = r"/dev/(tty(USB|ACM|AMA|THS)\d+|serial\d|serial/by-(id|path)/\w[\w.:+-]*)"
_BRIDGE = r"socket://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\]):(?P<port>[1-9]\d{0,4})"


def one_camera(text: str) -> str:
    """Check a camera's uri from the page, and return its proper form. It must not be able to name any other file."""
    kind, name = split_uri(text.strip())
    if kind == "serial" and (bridge := re.fullmatch(_BRIDGE, name.lower(), re.ASCII)) and int(bridge["port"]) < 65536:
        return f"serial:{name.lower()}"
    if kind in DEVICE_KINDS:
        pattern = _SERIAL_PORT if kind == "serial" else r"\w{1,64}"
        if re.fullmatch(pattern, name, re.ASCII):
            return f"{kind}:{name}"
    raise DoorsillError(
        "the camera must be realsense:SERIAL, orbbec:SERIAL, serial:/dev/ttyUSB0 or serial:socket://HOST:PORT"
    )


def identity(uri: str) -> str:
    """A name for a camera that is the same for every spelling, and for every link to one serial port."""
    kind, name = split_uri(uri)
    return f"{kind}:{os.path.realpath(name) if name.startswith('/') else name.lower()}"


def reserved_by(state_dir: Path) -> str:
    """The camera that a door names or last had, or ""."""
    return read_or_empty(state_dir / NOTE_FILE).decode(errors="replace")


def reserve(state_dir: Path, uri: str) -> None:
    if uri != reserved_by(state_dir):
        write_atomically(state_dir / NOTE_FILE, uri.encode())


def further_doors(first_state_dir: Path) -> list[Path]:
    return sorted(path.parent for path in first_state_dir.glob(f"{DOORS_FOLDER}/*/{DOOR_FILE}"))


def cameras_of_other_doors(state_dir: Path) -> list[str]:
    """The uris of the cameras that are plugged in and reserved by this board's other doors."""
    reserved = _reserved_by_others(state_dir)
    return [camera.uri for camera in plugged_in() if identity(camera.uri) in reserved]


@contextlib.contextmanager
def taken(uri: str, state_dir: Path) -> Iterator[str]:
    """Keeps a camera from the board's other doors, and gives the uri to open. It may hang in an SDK."""
    camera = _find(uri, state_dir) if is_device(uri) else ""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):  # a full card must not stop the counting
            if camera and not _take(camera, state_dir, held):
                raise DoorsillError(f"{uri} belongs to another door of this board; give this one a camera of its own")
            if not is_device(uri):
                reserve(state_dir, "")
        has_rivals = len(plugged_in()) > 1 or other_doors(state_dir)
        yield camera if camera and has_rivals and not split_uri(uri)[1] else uri


def _take(camera: str, state_dir: Path, held: contextlib.ExitStack) -> bool:
    """Reserve and lock a camera, or return False. The door that reserved it first keeps it, even while unplugged."""
    if identity(camera) != identity(reserved_by(state_dir)):
        reserve(state_dir, "")  # so that two doors can swap
        if identity(camera) in _reserved_by_others(state_dir):
            return False
    locks = _first_door(state_dir) / LOCKS_FOLDER
    locks.mkdir(exist_ok=True)
    lock = held.enter_context((locks / quote(_by_address(identity(camera)), safe="")).open("a"))
    if not try_lock(lock):
        return False
    reserve(state_dir, camera)
    return True


def _reserved_by_others(state_dir: Path) -> set[str]:
    return {identity(reserved_by(door)) for door in other_doors(state_dir)}


def _first_door(state_dir: Path) -> Path:
    is_further = state_dir.parent.name == DOORS_FOLDER and (state_dir / "web").is_symlink()
    return state_dir.parents[1] if is_further else state_dir


def other_doors(state_dir: Path) -> list[Path]:
    first = _first_door(state_dir)
    return [door for door in (first, *further_doors(first)) if door != state_dir]


def _find(uri: str, state_dir: Path) -> str:
    """The uri of the one camera that is meant. A door that is alone may get "", which leaves the choice to the SDK."""
    kind, name = split_uri(uri)
    plugged = [camera.uri for camera in plugged_in() if kind in ("any", split_uri(camera.uri)[0])]
    if name:
        return _by_usb_serial(uri, plugged) if kind == "realsense" and plugged else uri
    others = cameras_of_other_doors(state_dir)
    free = [camera for camera in plugged if camera not in others]
    try:
        return choose_camera(free, reserved_by(state_dir), if_none="this door's camera is not connected; plug it in")
    except DoorsillError:
        if other_doors(state_dir):
            raise
        return ""


def _by_usb_serial(uri: str, plugged: list[str]) -> str:
    """Convert the serial number on a RealSense's label to its USB one. Only its SDK knows both."""
    if identity(uri) in map(identity, plugged):
        return uri
    from doorsill.sources.realsense import RealSense

    with contextlib.suppress(*RealSense.sdk_errors):
        for camera in RealSense.listed():
            names = {identity(f"realsense:{serial}") for serial in camera.serials}
            if identity(uri) in names:
                return next((other for other in plugged if identity(other) in names), uri)
    return uri


def _by_address(camera: str) -> str:
    """Replace a serial bridge's host name with its address, since it may have several names."""
    if bridge := re.fullmatch(f"serial:{_BRIDGE}", camera):
        with contextlib.suppress(OSError, UnicodeError):
            return f"serial:socket://{socket.gethostbyname(bridge[1])}:{bridge['port']}"
    return camera
