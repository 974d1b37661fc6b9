"""Small files that a power cut leaves either old or new."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Only its owner can read the result, since settings hold passwords."""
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
