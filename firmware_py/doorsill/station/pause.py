"""A pause in the counting, which outlasts a restart."""

import time

from msgspec import Struct

from doorsill.errors import DoorsillError
from doorsill.ledger.ledger import Ledger

MAX_PAUSE_S = 86400


class _Stored(Struct):
    until_unix: float = 0.0
    length_s: float = 0.0


class Pause:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._inherited: _Stored | None = ledger.recall("pause", _Stored) or _Stored()
        self._until = 0.0
        self.note_clock_jump()

    @property
    def left_s(self) -> float:
        return max(self._until - time.monotonic(), 0.0)

    def set(self, seconds: float) -> None:
        if not 0 <= seconds <= MAX_PAUSE_S:
            raise DoorsillError(f"a pause lasts from 0 (resume) to {MAX_PAUSE_S} seconds")
        self._inherited = None
        self._until = time.monotonic() + seconds
        self._ledger.remember("pause", _Stored(time.time() + seconds, seconds))

    def note_clock_jump(self) -> None:
        """A pause from before a restart ends by the wall clock. A later one lasts its length in any case."""
        if self._inherited is None:
            self.set(self.left_s)
        elif self.left_s or not self._until:
            left_s = min(self._inherited.until_unix - time.time(), self._inherited.length_s)
            self._until = time.monotonic() + left_s
