"""What a service needs of the system: a lock on its state folder, an id, a log, and reports to systemd."""

import contextlib
import fcntl
import logging
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from doorsill.errors import DoorsillError
from doorsill.files import try_lock, write_atomically

SCRATCH_PREFIX = "scratch-"


@contextlib.contextmanager
def claim(state_dir: Path) -> Iterator[None]:
    """Lock the state folder, so that no second doorsill uses it."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        lock = (state_dir / "lock").open("a")
    except OSError as error:
        raise DoorsillError(f"{state_dir}: {error.strerror}; set state_dir to a folder that can be written") from None
    with lock:
        if not try_lock(lock):
            raise DoorsillError(f"{state_dir} is in use by another doorsill; stop it, or set state_dir")
        for left_by_a_kill in state_dir.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        yield


def is_claimed(state_dir: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), (state_dir / "lock").open() as lock:
        return not try_lock(lock, fcntl.LOCK_SH)
    return False


def stored_id(state_dir: Path) -> str:
    """The id that was made up on the first run, or ""."""
    path = state_dir / "id"
    match = re.fullmatch(rb"([\w-]{1,64})\s*", path.read_bytes()) if path.exists() else None
    return match[1].decode() if match else ""


def default_id(state_dir: Path) -> str:
    if not stored_id(state_dir):
        write_atomically(state_dir / "id", f"doorsill-{secrets.token_hex(4)}\n".encode())
    return stored_id(state_dir)


def start_log() -> None:
    """News goes to standard output, and trouble to standard error."""
    news = logging.StreamHandler(sys.stdout)
    trouble = logging.StreamHandler()
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    trouble.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", level=logging.INFO, handlers=[news, trouble])


@contextlib.contextmanager
def scratch_folder(state_dir: Path) -> Iterator[Path]:
    """A temporary folder on the card, since /tmp may be in memory."""
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=state_dir) as folder:
        yield Path(folder)


def notify_systemd(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message, socket.MSG_DONTWAIT, re.sub("^@", "\0", address))


def python_command(module: str) -> list[str]:
    """A command that runs the module's `main`. With `-m`, Python would import from the working directory."""
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path[:] = filter(None, sys.path); from {module} import main; main()",
    ]
