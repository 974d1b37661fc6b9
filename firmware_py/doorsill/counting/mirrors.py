"""Notices a line that runs on into a wall mirror, where it counts each person twice.

Two people who walk abreast look just like one and a reflection, so nobody is dropped. It takes a run of such pairs.
"""

import math
from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from doorsill.results import Crossing
from doorsill.shapes import Line

PAIRS = 5  # running, with nobody alone between them
SAME_S, SAME_HEIGHT_M = 0.4, 0.06  # the time allows for a line that is not square to the mirror
SAME_GLASS_M = 0.12  # the middles of the pairs differ by no more
NEXT_PAIR_S = 1.0  # in a denser stream, strangers pair up by chance
LANES_M = 0.25  # pairs that are always about equally far apart are couples, or going through two gates
FORGET_AFTER = 20  # crossings with no reflection: the mirror has gone


class _Pass(NamedTuple):
    t: float
    along_m: float  # from the line's start
    height_m: float
    direction: str

    def is_twin_of(self, other: "_Pass") -> bool:
        is_alike = self.direction == other.direction and abs(self.height_m - other.height_m) <= SAME_HEIGHT_M
        return is_alike and abs(self.t - other.t) <= SAME_S


class _Watch:
    def __init__(self, line: Line) -> None:
        self.line = line
        self.glass_m: float | None = None  # along the line
        self._recent: deque[_Pass] = deque(maxlen=2 * PAIRS)
        self._unreflected = 0

    def add(self, new: _Pass) -> None:
        is_reflected = any(new.is_twin_of(other) and self._is_at_glass(new, other) for other in self._recent)
        self._unreflected = 0 if is_reflected else self._unreflected + 1
        self._recent.append(new)
        if (glass_m := _glass_between(sorted(self._recent))) is not None:
            self.glass_m, self._unreflected = glass_m, 0
        elif self._unreflected >= FORGET_AFTER:
            self.glass_m = None

    def _is_at_glass(self, one: _Pass, other: _Pass) -> bool:
        return self.glass_m is not None and abs((one.along_m + other.along_m) / 2 - self.glass_m) <= SAME_GLASS_M


class Mirrors:
    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self._watches: dict[str, _Watch] = {}
        self.configure(lines)

    def configure(self, lines: Iterable[Line]) -> None:
        """A line that has changed starts afresh."""
        known = {watch.line: watch for watch in self._watches.values()}
        self._watches = {line.name: known.get(line) or _Watch(line) for line in lines}

    def add(self, crossing: Crossing) -> None:
        watch = self._watches.get(crossing.line)
        if watch and (along_m := _along_m(watch.line, crossing)) is not None:
            watch.add(_Pass(crossing.t, along_m, crossing.height_m, crossing.direction))

    def problems(self) -> list[str]:
        return [_problem(watch.line, watch.glass_m) for watch in self._watches.values() if watch.glass_m is not None]


def _along_m(line: Line, crossing: Crossing) -> float | None:
    """Where its path last met the line."""
    for earlier, later in reversed([*pairwise(crossing.path)]):
        if meeting := line.meeting(earlier, later):
            return math.dist(line.start, meeting.place)
    return None


def _glass_between(passes: list[_Pass]) -> float | None:
    """The middle of these, in the order of their times, if they are all pairs to either side of one place."""
    pairs = list(zip(passes[::2], passes[1::2], strict=False))
    if len(pairs) < PAIRS or not all(one.is_twin_of(other) for one, other in pairs):
        return None
    if any(later.t - earlier.t < NEXT_PAIR_S for (earlier, _), (later, _) in pairwise(pairs)):
        return None
    middles_m = [(one.along_m + other.along_m) / 2 for one, other in pairs]
    gaps_m = [abs(one.along_m - other.along_m) for one, other in pairs]
    if max(middles_m) - min(middles_m) > SAME_GLASS_M or max(gaps_m) - min(gaps_m) < LANES_M:
        return None
    return sum(middles_m) / PAIRS


def _problem(line: Line, glass_m: float) -> str:
    share = glass_m / math.dist(line.start, line.end)
    x, y = (start + share * (end - start) for start, end in zip(line.start, line.end, strict=True))
    return f"Line {line.name!r} seems to run on into a mirror, and counts people twice; end it at {x:.1f}, {y:.1f}."
