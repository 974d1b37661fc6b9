"""Ways to write a small file."""

import contextlib
import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """A power cut leaves it old or new. Only its owner can read it, since settings hold passwords."""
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


def overwrite_json(path: Path, content: bytes) -> None:
    """In place, unsynced and if possible: it needs no free space, and spares the card."""
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDWR | os.O_CREAT, 0o644), "r+b") as file:
        file.write(content.ljust(os.fstat(file.fileno()).st_size))
