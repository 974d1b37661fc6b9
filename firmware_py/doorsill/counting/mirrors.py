"""Counts each person once on a line that runs on into a wall mirror.

Two people who walk abreast look just like one and a reflection, so it takes a run of such pairs to find a mirror.
After that, the later of each pair is dropped. Someone who crosses alone always counts, on either side of the glass.
"""

import math
from collections import deque
from collections.abc import Iterable
from itertools import combinations, pairwise

from msgspec import Struct

from doorsill.counting.tracker import Pass
from doorsill.results import Mirror
from doorsill.shapes import Line

# To find a mirror.
PAIRS = 5  # running, with nobody alone between them
SAME_S, SAME_HEIGHT_M = 0.4, 0.06  # the time allows for a line that is not square to the mirror
SAME_GLASS_M = 0.12  # the middles of the pairs differ by no more
NEXT_PAIR_S = 1.0  # in a denser stream, strangers pair up by chance
LANES_M = 0.25  # pairs that are always about equally far apart are couples, or going through two gates
# Once it is found, a reflection that is partly hidden or out of the picture must be recognised too.
ROUGHLY_S, ROUGH_HEIGHT_M, ROUGH_GLASS_M = 0.6, 0.25, 0.2
FORGET_AFTER = 20  # doubts, of which each person near the glass raises one: the mirror has gone
PAIR_MAKES_UP_FOR = 3  # doubts; so a third of the people must have an exact reflection


class _Figure(Struct, gc=False):
    """A person who has crossed, or their reflection."""

    t: float
    is_in: bool
    height_m: float
    place: complex

    def is_like(self, other: "_Figure", within_s: float, within_m: float) -> bool:
        is_as_tall = abs(self.height_m - other.height_m) <= within_m
        return is_as_tall and self.is_in == other.is_in and abs(self.t - other.t) <= within_s


class _Watch:
    def __init__(self, line: Line, known: Iterable[Mirror]) -> None:
        self.line = line
        self.mirror = next((it for it in known if _runs_into(line, it)), None)
        self._unpaired: deque[_Figure] = deque(maxlen=2 * PAIRS)
        self._doubts = 0

    def is_double(self, new: _Figure) -> bool:
        if not self.mirror:
            may_be_paired = any(new.is_like(it, SAME_S, SAME_HEIGHT_M) for it in self._unpaired)
            self._unpaired.append(new)
            if may_be_paired:
                self.mirror = _mirror_between(sorted(self._unpaired, key=lambda it: it.t))
            if self.mirror:
                self._unpaired.clear()
            return bool(self.mirror)
        glass = complex(self.mirror.x, self.mirror.y)
        if twins := [other for other in self._unpaired if _is_reflected(new, other, glass)]:
            twin = min(twins, key=lambda other: _off_m(new, other, glass))
            self._unpaired.remove(twin)
            # Couples are roughly alike too, so only an exact pair shows that the mirror is still there.
            if new.is_like(twin, SAME_S, SAME_HEIGHT_M) and _off_m(new, twin, glass) <= SAME_GLASS_M / 2:
                self._doubts = max(self._doubts - PAIR_MAKES_UP_FOR, 0)
            return True
        self._unpaired.append(new)
        if abs(new.place - glass) <= self.mirror.reach_m:
            self._doubts += 1
        if self._doubts >= FORGET_AFTER:
            self.mirror = None
            self._doubts = 0
        return False


class Mirrors:
    def __init__(self, remembered: Iterable[Mirror] = ()) -> None:
        self._remembered = tuple(remembered)  # kept until there are lines to give them to
        self._watches: dict[str, _Watch] = {}

    @property
    def by_line(self) -> dict[str, Mirror]:
        return {name: watch.mirror for name, watch in self._watches.items() if watch.mirror}

    def configure(self, lines: Iterable[Line]) -> None:
        """A line that is renamed or redrawn keeps its mirror, if it still runs into it."""
        unchanged = {watch.line: watch for watch in self._watches.values()}
        known = [*self.by_line.values(), *self._remembered]
        self._watches = {line.name: unchanged.get(line) or _Watch(line, known) for line in lines}
        if self._watches:
            self._remembered = ()

    def is_double(self, crossing: Pass, height_m: float) -> bool:
        """Take a crossing, and say whether its person has just been counted on the other side of a mirror."""
        new = _Figure(crossing.t, crossing.direction == "in", height_m, complex(*crossing.place))
        return self._watches[crossing.line.name].is_double(new)


def advice(line_name: str, mirror: Mirror) -> str:
    return (
        f"Line {line_name!r} seems to run on into a mirror, so reflections are now left out of its count; "
        f"it is safest to end it at {mirror.x:.1f}, {mirror.y:.1f}."
    )


def _runs_into(line: Line, mirror: Mirror) -> bool:
    ends_there = any(math.dist(end, (mirror.x, mirror.y)) <= ROUGH_GLASS_M for end in (line.start, line.end))
    return not ends_there and line.distance_m(mirror.x, mirror.y) <= ROUGH_GLASS_M


def _off_m(one: _Figure, other: _Figure, glass: complex) -> float:
    return abs((one.place + other.place) / 2 - glass)


def _is_reflected(one: _Figure, other: _Figure, glass: complex) -> bool:
    off_m = _off_m(one, other, glass)
    is_glass_between = off_m < abs(one.place - other.place) / 2
    return is_glass_between and off_m <= ROUGH_GLASS_M and one.is_like(other, ROUGHLY_S, ROUGH_HEIGHT_M)


def _mirror_between(passes: list[_Figure]) -> Mirror | None:
    """If these, in the order of their times, are all pairs to either side of one place."""
    pairs = list(zip(passes[::2], passes[1::2], strict=False))
    if len(pairs) < PAIRS or not all(one.is_like(other, SAME_S, SAME_HEIGHT_M) for one, other in pairs):
        return None
    if any(later.t - earlier.t < NEXT_PAIR_S for (earlier, _), (later, _) in pairwise(pairs)):
        return None
    middles = [(one.place + other.place) / 2 for one, other in pairs]
    gaps_m = [abs(one.place - other.place) for one, other in pairs]
    if any(abs(one - other) > SAME_GLASS_M for one, other in combinations(middles, 2)):
        return None
    if max(gaps_m) - min(gaps_m) < LANES_M:
        return None
    glass = sum(middles) / PAIRS
    return Mirror(glass.real, glass.imag, reach_m=max(gaps_m) / 2)
