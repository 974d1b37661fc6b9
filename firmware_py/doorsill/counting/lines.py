"""When a track has crossed a line."""

import math
from dataclasses import dataclass

from doorsill.counting.shapes import Line
from doorsill.counting.track import Track
from doorsill.results import Crossing

PAST_M = 0.5
LAST_SEEN_PAST_M = 0.15


@dataclass(slots=True)
class _Approach:
    """One track's dealings with one line. Offsets are positive on the "in" side."""

    line: Line
    along_x: float
    along_y: float
    length_m: float
    home: float = 0.0  # the side that it was last counted on, as 1 or -1
    offset_m: float = 0.0
    crossed_t: float | None = None  # when it left its home side through the segment


class Passage:
    """One track's crossings. They wait here until the track is known to be a person."""

    def __init__(self, track: Track, lines: list[Line]) -> None:
        self._track = track
        self._x, self._y, self._t = track.x, track.y, track.seen_t
        self._approaches: list[_Approach] = []
        self.settled: list[tuple[Line, float, float]] = []  # line, side reached, time
        self.watch(lines)

    def watch(self, lines: list[Line]) -> None:
        """Take new lines, and keep any crossing in progress on those that have not changed."""
        known = {approach.line: approach for approach in self._approaches}
        self._approaches = [known.get(line) or self._approach(line) for line in lines]

    def _approach(self, line: Line) -> _Approach:
        (x0, y0), (x1, y1), length_m = line.start, line.end, math.dist(line.start, line.end)
        approach = _Approach(line, (x1 - x0) / length_m, (y1 - y0) / length_m, length_m)
        approach.offset_m = approach.along_x * (self._y - y0) - approach.along_y * (self._x - x0)
        approach.home = math.copysign(1, approach.offset_m)
        return approach

    def advance(self) -> None:
        """Follow the track to where it has just been seen."""
        x, y, t = self._track.x, self._track.y, self._track.seen_t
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
            if offset_m * home <= -PAST_M:
                self._settle(approach)
        self._x, self._y, self._t = x, y, t

    def lose(self) -> None:
        """The track is out of sight."""
        for approach in self._approaches:
            if approach.offset_m * approach.home <= -LAST_SEEN_PAST_M:
                self._settle(approach)

    def _settle(self, approach: _Approach) -> None:
        approach.home = -approach.home
        if approach.crossed_t is not None:
            self.settled.append((approach.line, approach.home, approach.crossed_t))

    def take_crossings(self, later_s: float) -> list[Crossing]:
        track, settled, self.settled = self._track, self.settled, []
        path = [(round(x, 2), round(y, 2)) for x, y in (*track.trail, (track.x, track.y))]
        return [
            Crossing(line.name, "in" if side > 0 else "out", track.id, t + later_s, round(track.height_m, 2), path)
            for line, side, t in settled
            if line.min_height_m <= track.height_m < line.max_height_m
        ]
