"""What a broker is sent, and how fast. Some have limits that they do not tell, so those are learnt."""

import math
import time

# mosquitto drops what a subscriber has not taken beyond 1,000 messages, and tells nobody.
FULL_RATE_PER_S = 250.0
SLOWEST_PER_S = 2.0
STEP = 3.2  # from the full rate, this lands just under the common limits of 100 and 10 a second
BURST_S = 0.1
RELAX_AFTER_S = 600.0  # the limit may have been lifted
LARGE_BYTES = 1000  # only discovery and rows are larger, and health with many problems


class Pace:
    """Kept across reconnections, because a broker shows its limit by hanging up."""

    def __init__(self) -> None:
        self.rate_per_s = FULL_RATE_PER_S
        self.max_bytes = math.inf
        self.barred: dict[str, str] = {}  # topics and patterns at which it hangs up, each with its problem
        self._free_at = -math.inf
        self._relax_at = math.inf

    @property
    def is_slowed(self) -> bool:
        return self.rate_per_s < FULL_RATE_PER_S

    @property
    def next_at(self) -> float:
        """When another message may go."""
        return self._free_at - BURST_S

    def relax_if_due(self) -> None:
        if time.monotonic() >= self._relax_at:
            self.rate_per_s = min(self.rate_per_s * STEP, FULL_RATE_PER_S)
            self.max_bytes = math.inf
            self.barred = {}
            self._relax_at = time.monotonic() + RELAX_AFTER_S if self.is_slowed else math.inf

    def allowance(self) -> int:
        now = time.monotonic()
        return max(math.floor((now + BURST_S - max(self._free_at, now)) * self.rate_per_s) + 1, 0)

    def spend(self) -> None:
        self._free_at = max(self._free_at, time.monotonic()) + 1 / self.rate_per_s

    def slow_down(self) -> None:
        self.rate_per_s = max(self.rate_per_s / STEP, SLOWEST_PER_S)
        self._relax_at = time.monotonic() + RELAX_AFTER_S

    def keep_well_under(self, size_bytes: int) -> None:
        self.max_bytes = max(size_bytes // 2, LARGE_BYTES)
        self._relax_at = time.monotonic() + RELAX_AFTER_S

    def bar(self, name: str, problem: str) -> None:
        self.barred[name] = problem
        self._relax_at = time.monotonic() + RELAX_AFTER_S
