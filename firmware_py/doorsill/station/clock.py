"""Notices when the wall clock is set. A board with no clock battery starts at the time that it was switched off."""

import ctypes
import time

JUMP_S = 120.0  # a smaller change hardly moves a count to another quarter hour
# What was counted follows the clock for this long after the start: an hour, or a week if it is not yet synchronised.
UNCERTAIN_S, LONGEST_UNCERTAIN_S = 3600.0, 7 * 86400.0
_TIME_ERROR = 5  # adjtimex's answer for a clock that nothing keeps right


def is_synchronised() -> bool:
    return ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(1024)) not in (_TIME_ERROR, -1)  # zeros only read


class ClockWatch:
    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._offset_s = time.time() - self._started_at

    @property
    def is_settled(self) -> bool:
        """Whether the clock has been trusted for so long that a jump should no longer move what was counted."""
        if time.monotonic() - self._started_at < UNCERTAIN_S:
            return False
        return is_synchronised() or time.monotonic() - self._started_at > LONGEST_UNCERTAIN_S

    def jump_s(self) -> float:
        """How far the clock has been set forward since the last call; usually 0."""
        before_s = self._offset_s
        self._offset_s = time.time() - time.monotonic()
        jump_s = self._offset_s - before_s
        return jump_s if abs(jump_s) > JUMP_S else 0.0
