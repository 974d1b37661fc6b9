"""The times of a live camera's frames."""

import time

MAX_LAG_S = 0.3
CATCH_UP = 1.001  # more than a camera's clock drifts


class LiveClock:
    """Follows the monotonic clock. A camera's own stamps step and wrap, so they only space out frames that waited."""

    def __init__(self) -> None:
        self._t = self._stamp_s = 0.0

    def time_of(self, stamp_s: float) -> float:
        now = time.monotonic()
        spaced = self._t + (stamp_s - self._stamp_s) * CATCH_UP if stamp_s > self._stamp_s else now
        self._t = min(max(spaced, now - MAX_LAG_S), now)
        self._stamp_s = stamp_s
        return self._t
