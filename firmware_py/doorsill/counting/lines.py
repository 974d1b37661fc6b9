"""When a track has crossed a line."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from doorsill.shapes import Line, Point, Zone

PAST_M = 0.5  # a crossing is settled this far beyond the line, so that stepping over and back is nothing
LAST_SEEN_PAST_M = 0.15  # or this far, for someone who is not seen again
STOOD_PAST_M = 0.23  # or this far on average: 0.25 m, less what a head's place is usually out by...
STOOD_PAST_S = 10.0  # ...for this long, as in a lift
NEARLY_PAST_M = 0.3  # from here, a brisk walker settles it within a tenth of a second
LINGER_S = 0.3  # someone who stops on the line crosses when they walk on
CORNER_M = 3.0  # someone who is heading to cross a bent line again within this distance is only cutting its corner
NEAR_M = 1.0  # a step no longer than this can cross only a line that is this near
SQUARE_M = 1.0  # the floor is cut into squares, each with its list of the lines that are near
FEW_LINES = 2  # it is quicker to try so few than to look them up
MOST_WAITING = 4  # crossings for each line, since something doubtful may swing over one all day

Lines = tuple[Line, ...]


class LineMap:
    """The lines, looked up by place, so that those far away cost nothing."""

    def __init__(self, lines: Iterable[Line], ignored: Iterable[Zone] = ()) -> None:
        self.lines, self.ignored = tuple(lines), list(ignored)
        self._near: dict[Point, Lines] = {}
        self._choices: dict[Lines, Lines] = {self.lines: self.lines}  # so that equal ones are one object

    def near(self, before: Point, after: Point) -> Lines:
        """All the lines that a step could cross, and some that it could not."""
        if len(self.lines) <= FEW_LINES or math.dist(before, after) > NEAR_M:
            return self.lines
        square = after[0] // SQUARE_M, after[1] // SQUARE_M
        if square not in self._near:
            x, y = ((index + 0.5) * SQUARE_M for index in square)
            near = tuple(line for line in self.lines if line.distance_m(x, y) < NEAR_M + SQUARE_M / math.sqrt(2))
            self._near[square] = self._choices.setdefault(near, near)
        return self._near[square]

    def ignores(self, x: float, y: float) -> bool:
        return any(area.contains(x, y) for area in self.ignored)


@dataclass(slots=True)
class _Approach:
    """The state of one track relative to one line."""

    line: Line
    is_in: bool  # whether it started on the "in" side, or was last counted there
    past_m: float  # how far it is beyond the line, from that side; negative while it is still there
    is_over: bool = False
    crossed: Point | None = None  # where it went over, unless that was round an end or in an ignored area
    crossed_t: float = 0.0
    stood_s: float = 0.0  # how long it has been clear of the line without settling
    stood_m_s: float = 0.0  # the same, weighted by how far past it was

    @property
    def is_crossing(self) -> bool:
        return self.is_over and self.crossed is not None

    def has_stood_past(self, elapsed_s: float) -> bool:
        """Take in the time since the last step."""
        if self.past_m < LAST_SEEN_PAST_M:
            self.stood_s = self.stood_m_s = 0.0
            return False
        kept = min(STOOD_PAST_S / (self.stood_s + elapsed_s), 1.0)
        self.stood_s = (self.stood_s + elapsed_s) * kept
        self.stood_m_s = (self.stood_m_s + elapsed_s * self.past_m) * kept
        return kept < 1 and self.stood_m_s >= STOOD_PAST_M * self.stood_s

    def is_cutting_a_corner(self, place: Point) -> bool:
        if not (self.line.bends and self.crossed):
            return False
        walked = complex(*place) - complex(*self.crossed)
        ahead = complex(*place) + walked * CORNER_M / max(abs(walked), PAST_M)
        return self.line.meeting(place, (ahead.real, ahead.imag)) is not None


class Settled(NamedTuple):
    line: Line
    is_in: bool
    t: float
    place: Point


class Passage:
    """The crossings of one track. They wait in `settled` until the track is known to be a person."""

    def __init__(self, x: float, y: float, t: float) -> None:
        self.settled: list[Settled] = []
        self._place = x, y
        self._t = t
        self._near: Lines = ()
        self._approaches: list[_Approach] = []

    @property
    def is_crossing(self) -> bool:
        return any(approach.is_crossing for approach in self._approaches)

    @property
    def is_nearly_past(self) -> bool:
        return any(approach.past_m > NEARLY_PAST_M for approach in self._approaches)

    def advance(self, lines: LineMap, x: float, y: float, t: float) -> None:
        """Step to a new place. In a new map, the lines that have not changed keep any crossing in progress."""
        place = x, y
        near = lines.near(self._place, place)
        if near is not self._near:
            self._attend_to(near)
        for approach in self._approaches:
            offset_m = approach.line.offset_m(x, y)
            approach.past_m = -offset_m if approach.is_in else offset_m
            if (offset_m > 0) == approach.is_in:
                approach.is_over = False
            else:
                self._go_over(approach, lines, place, t)
        self._place = place
        self._t = t

    def lose(self) -> None:
        """The last place was the last that it is seen at."""
        for approach in self._approaches:
            if approach.past_m >= LAST_SEEN_PAST_M:
                self._settle(approach)

    def _go_over(self, approach: _Approach, lines: LineMap, place: Point, t: float) -> None:
        elapsed_s = t - self._t
        if not approach.is_over:
            meeting = approach.line.meeting(self._place, place)
            approach.is_over = True
            approach.crossed = meeting.place if meeting and not lines.ignores(*meeting.place) else None
            approach.crossed_t = self._t + elapsed_s * meeting.share if meeting else t
            approach.stood_s = approach.stood_m_s = 0.0
        elif approach.past_m < LAST_SEEN_PAST_M:
            approach.crossed_t = max(approach.crossed_t, t - LINGER_S)
        is_well_past = approach.past_m >= PAST_M and not approach.is_cutting_a_corner(place)
        if is_well_past or (elapsed_s > 0 and approach.has_stood_past(elapsed_s)):
            self._settle(approach)
            del self.settled[: -MOST_WAITING * len(lines.lines)]

    def _attend_to(self, near: Lines) -> None:
        self._approaches = [approach for approach in self._approaches if approach.is_crossing or approach.line in near]
        known = [approach.line for approach in self._approaches]
        for line in near:
            if line not in known:
                offset_m = line.offset_m(*self._place)
                self._approaches.append(_Approach(line, offset_m > 0, -abs(offset_m)))
        self._near = near

    def _settle(self, approach: _Approach) -> None:
        approach.is_in = not approach.is_in
        approach.is_over = False
        approach.past_m = -approach.past_m
        if approach.crossed:
            self.settled.append(Settled(approach.line, approach.is_in, approach.crossed_t, approach.crossed))
