"""When a way across the floor has crossed a line."""

import math
from dataclasses import dataclass

from doorsill.shapes import Line

PAST_M = 0.5
LAST_SEEN_PAST_M = 0.15
LINGER_S = 0.3  # someone who stops on the line crosses when they walk on


@dataclass(slots=True)
class _Approach:
    """One way's dealings with one line. Offsets are positive on the "in" side."""

    line: Line
    along_x: float
    along_y: float
    length_m: float
    home: float = 0.0  # the side that it was last counted on, as 1 or -1
    offset_m: float = 0.0
    crossed_t: float | None = None  # when it left its home side, unless that was round an end


class Passage:
    """The crossings of one track. They wait in `settled` until the track is known to be a person."""

    def __init__(self, x: float, y: float, t: float) -> None:
        self.settled: list[tuple[Line, float, float]] = []  # line, side reached, time
        self._x, self._y, self._t = x, y, t
        self._lines: list[Line] = []
        self._approaches: list[_Approach] = []

    def advance(self, lines: list[Line], x: float, y: float, t: float) -> None:
        """Step to a new place. In a new list of lines, those that have not changed keep any crossing in progress."""
        if lines is not self._lines:
            known = {approach.line: approach for approach in self._approaches}
            self._lines, self._approaches = lines, [known.get(line) or self._approach(line) for line in lines]
        for approach in self._approaches:
            x0, y0 = approach.line.start
            before_m, home = approach.offset_m, approach.home
            approach.offset_m = offset_m = approach.along_x * (y - y0) - approach.along_y * (x - x0)
            if offset_m * home >= 0:
                continue
            if before_m * home >= 0:
                back = offset_m / (offset_m - before_m)
                on_x, on_y = x - back * (x - self._x), y - back * (y - self._y)
                through = 0 <= approach.along_x * (on_x - x0) + approach.along_y * (on_y - y0) <= approach.length_m
                approach.crossed_t = t - back * (t - self._t) if through else None
            elif approach.crossed_t is not None and offset_m * home > -LAST_SEEN_PAST_M:
                approach.crossed_t = max(approach.crossed_t, t - LINGER_S)
            if offset_m * home <= -PAST_M:
                self._settle(approach)
        self._x, self._y, self._t = x, y, t

    def lose(self) -> None:
        """The last place was the last that it is seen at."""
        for approach in self._approaches:
            if approach.offset_m * approach.home <= -LAST_SEEN_PAST_M:
                self._settle(approach)

    def _approach(self, line: Line) -> _Approach:
        (x0, y0), (x1, y1), length_m = line.start, line.end, math.dist(line.start, line.end)
        approach = _Approach(line, (x1 - x0) / length_m, (y1 - y0) / length_m, length_m)
        approach.offset_m = approach.along_x * (self._y - y0) - approach.along_y * (self._x - x0)
        approach.home = math.copysign(1, approach.offset_m)
        return approach

    def _settle(self, approach: _Approach) -> None:
        approach.home = -approach.home
        if approach.crossed_t is not None:
            self.settled.append((approach.line, approach.home, approach.crossed_t))
            del self.settled[: -4 * len(self._lines)]  # something doubtful may swing all day
