"""Reads, writes and locks the small files of the state folder."""

import contextlib
import fcntl
import os
from pathlib import Path
from typing import IO, TypeVar

import msgspec

T = TypeVar("T")


def read_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def decode_or_none(stored: bytes | None, kind: type[T]) -> T | None:
    """Decode stored JSON. Returns None if there is none, or if it is damaged."""
    try:
        return msgspec.json.decode(stored or b"", type=kind)
    except (msgspec.DecodeError, UnicodeError):
        return None


def try_lock(file: IO[str], mode: int = fcntl.LOCK_EX) -> bool:
    """Lock the file until it is closed. Returns False if another process holds the lock."""
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file, so that a power cut leaves it old or new. Only its owner can read it."""
    draft = path.with_name(path.name + ".new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in the state folder atomically. What root writes there goes to the folder's owner."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, content)
    if os.geteuid() == 0:
        owner = path.parent.parent.stat()
        for made in (path.parent, path):
            os.chown(made, owner.st_uid, owner.st_gid, follow_symlinks=False)


def overwrite_json(path: Path, content: bytes) -> None:
    """Overwrite a file in place, with no sync, so that it needs no free space. A failure is ignored."""
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+b") as file:
        file.write(content.ljust(os.fstat(file.fileno()).st_size))
