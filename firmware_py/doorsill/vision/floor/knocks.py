"""Notices when the floor is no longer where the pose has it."""

import math

from doorsill.vision.floor.planes import Tolerance, coincide, could_be_floor, find_flat_floors, likely_floors
from doorsill.vision.native import NativeDetector, Plane

SEARCH_EVERY_S = 1.0
HIDDEN_FOR_S = 2.5  # longer than a passing group hides most of the floor
LOST_FOR_S = 20.0  # longer than the whole floor is hidden with no head in sight
CONFIRMATIONS = 3  # a time-of-flight sensor has frames that are wrong all over, but not so many running
UNCHANGED = Tolerance(1.2, 0.05)
AS_TYPED = Tolerance(2.5, 0.12)  # a pose that the owner gave yields only to a clear difference
KNOCKED = Tolerance(25, 0.2)
# Shares of the most floor that has been seen.
STILL_SEEN = 0.3  # with more, the floor is still in sight
WORTH_A_FIT = 0.9  # with less, it is fitted again
AS_GOOD = 0.5  # another plane needs this much to replace it
SEEN_THROUGH, NOISE_SHARE = 0.4, 0.05  # with so much more beneath it, and this share of the picture, it is disproved
BETTER_BY = 1.2  # more floor than a second fit finds by chance
WIDE_REACH_M, NARROW_REACH_M = 0.2, 0.1


class KnockWatch:
    """Watches the plane that is in use as the floor."""

    def __init__(self, native: NativeDetector, plane: Plane, is_typed: bool, now_s: float) -> None:
        self.plane = plane  # with its shares at the last tally
        self.most_on = 0.0
        self.suspicions = 0
        self._native = native
        self._is_typed = is_typed
        self._least_below = 1.0
        self._sees_heads = False
        self._suspect: Plane | None = None
        self._seen_s = self._used_s = now_s
        self._searched_s = -math.inf

    def tally(self, now_s: float, sees_heads: bool) -> None:
        """Measure how much of the last frame lies on the plane, and how much beneath it."""
        plane = self.plane = self._native.fit_plane(self.plane, 0)
        self.most_on = max(self.most_on, plane.on)
        self._least_below = min(self._least_below, plane.below)
        self._sees_heads = sees_heads
        if plane.on > STILL_SEEN * self.most_on:
            self._seen_s = self._used_s = now_s
        elif sees_heads:
            self._used_s = now_s

    def better_floor(self, now_s: float, is_settling: bool) -> Plane | None:
        """Return another plane for the floor, once several checks running have found the same one."""
        before = self._suspect
        self._suspect = self._search(now_s, is_settling)
        if not self._suspect:
            self.suspicions = 0
        else:
            self.suspicions = self.suspicions + 1 if before and coincide(before, self._suspect, UNCHANGED) else 1
        return self._suspect if self.suspicions >= CONFIRMATIONS - is_settling else None

    def _search(self, now_s: float, is_settling: bool) -> Plane | None:
        plane = self.plane
        is_eager = is_settling or self.suspicions
        same = AS_TYPED if self._is_typed else UNCHANGED
        if plane.on < (AS_GOOD if self._sees_heads else WORTH_A_FIT) * self.most_on or is_eager:
            nearby = self._native.fit_plane(plane, WIDE_REACH_M)
            if nearby.on > max(BETTER_BY * plane.on, AS_GOOD * self.most_on) and could_be_floor(nearby):
                return None if coincide(nearby, plane, same) else self._native.fit_plane(nearby, NARROW_REACH_M)
        is_seen_through = plane.below > self._least_below + NOISE_SHARE + SEEN_THROUGH * self.most_on
        is_disproved = is_seen_through or now_s - self._used_s > LOST_FOR_S
        is_hidden = now_s - self._seen_s > (0 if is_settling else HIDDEN_FOR_S)
        if not (is_disproved or is_hidden) or not (is_eager or now_s - self._searched_s >= SEARCH_EVERY_S):
            return None
        self._searched_s = now_s
        any_will_do = not self._is_typed and (is_disproved or is_settling)
        for floor in likely_floors(find_flat_floors(self._native)):
            is_similar = coincide(floor.plane, plane, KNOCKED) and floor.plane.on > AS_GOOD * self.most_on
            if not coincide(floor.plane, plane, same) and (is_similar or any_will_do):
                return floor.plane
        return None
