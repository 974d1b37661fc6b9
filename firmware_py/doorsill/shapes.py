"""What users draw on the floor."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple

from doorsill.errors import DoorsillError

Point = tuple[float, float]
Polygon = tuple[Point, ...]

MIN_LINE_M = 0.05
NARROWEST_AREA_M = 0.04
MAX_COORDINATE_M = 10_000.0
MAX_CORNERS = 64
MAX_LINE_POINTS = 16


def _point(owner: str, given: Point) -> Point:
    """Check a point, and return it as plain floats, whether it came as a tuple, a list or an array."""
    try:
        x, y = map(float, given)
    except (TypeError, ValueError):
        x = y = math.nan
    if not (abs(x) <= MAX_COORDINATE_M and abs(y) <= MAX_COORDINATE_M):
        raise DoorsillError(f"{owner}: each point must be x and y in metres, within {MAX_COORDINATE_M:g} of the origin")
    return x, y


class Leg(NamedTuple):
    """One straight part of a line. Places and directions are complex numbers, x + iy."""

    start: complex
    ahead: complex  # of length 1
    length_m: float

    @property
    def end(self) -> complex:
        return self.start + self.ahead * self.length_m

    def relative(self, place: complex) -> complex:
        """The real part is metres along the leg, and the imaginary part metres to its "in" side."""
        return (place - self.start) / self.ahead

    def distance_m(self, place: complex) -> float:
        relative = self.relative(place)
        return abs(relative - min(max(relative.real, 0), self.length_m))


@dataclass(frozen=True)
class Line:
    """Stand on `start` and face `end`: "in" is from your right to your left.

    It passes through its `bends` on the way, and "in" is from right to left along the whole of it.
    It counts people whose height is at least `min_height_m` and less than `max_height_m`.
    """

    name: str
    start: Point
    end: Point
    min_height_m: float = 0.0
    max_height_m: float = math.inf
    bends: tuple[Point, ...] = ()

    def __post_init__(self) -> None:
        for key in ("start", "end"):
            object.__setattr__(self, key, _point(f"line {self.name!r}", getattr(self, key)))
        for key in ("min_height_m", "max_height_m"):
            object.__setattr__(self, key, float(getattr(self, key)))
        object.__setattr__(self, "bends", tuple(_point(f"line {self.name!r}", bend) for bend in self.bends))
        if len(self.points) > MAX_LINE_POINTS:
            raise DoorsillError(f"line {self.name!r} has {len(self.points)} points; give it 2 to {MAX_LINE_POINTS}")
        if any(math.dist(*segment) < MIN_LINE_M for segment in pairwise(self.points)):
            raise DoorsillError(f"line {self.name!r} has zero length; move its points at least {MIN_LINE_M} m apart")
        if self._meets_itself():
            raise DoorsillError(f"line {self.name!r} crosses itself, so it has no two sides; move or remove a point")
        if not self.min_height_m < self.max_height_m:
            raise DoorsillError(f"line {self.name!r} could count nobody; make min_height_m less than max_height_m")

    @property
    def points(self) -> tuple[Point, ...]:
        return self.start, *self.bends, self.end

    @cached_property
    def legs(self) -> tuple[Leg, ...]:
        corners = [complex(*point) for point in self.points]
        return tuple(Leg(start, (end - start) / abs(end - start), abs(end - start)) for start, end in pairwise(corners))

    def distance_m(self, x: float, y: float) -> float:
        return min(leg.distance_m(complex(x, y)) for leg in self.legs)

    def _meets_itself(self) -> bool:
        """A line may end where it starts, but otherwise its legs may touch only at their bends."""
        if any(_cross(*pair) for pair in combinations(pairwise(self.points), 2)):
            return True
        corners = [complex(*point) for point in self.points]
        if self.start == self.end:
            corners.pop()
        touches = sum(leg.distance_m(corner) < MIN_LINE_M / 10 for leg in self.legs for corner in corners)
        return touches > 2 * len(self.legs) or len(corners) < 3 <= len(self.points)


@dataclass(frozen=True)
class Zone:
    """A polygon: one to count people in, or one to ignore."""

    name: str
    points: Polygon

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", tuple(_point(f"area {self.name!r}", point) for point in self.points))
        if not 3 <= len(self.points) <= MAX_CORNERS:
            raise DoorsillError(f"area {self.name!r} has {len(self.points)} points; give it 3 to {MAX_CORNERS}")

    def contains(self, x: float, y: float) -> bool:
        inside = False
        x0, y0 = self.points[-1]
        for x1, y1 in self.points:
            if (y0 > y) != (y1 > y) and x < x0 + (x1 - x0) * (y - y0) / (y1 - y0):
                inside = not inside
            x0 = x1
            y0 = y1
        return inside

    def is_flat(self) -> bool:
        """Whether it is, on the whole, too narrow for anyone to be found in it."""
        edges = list(pairwise((*self.points, self.points[0])))
        area_m2 = abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in edges)) / 2
        half_outline_m = sum(math.dist(*edge) for edge in edges) / 2
        return area_m2 <= NARROWEST_AREA_M * half_outline_m

    def has_crossed_edges(self) -> bool:
        edges = list(zip(self.points, (*self.points[1:], self.points[0]), strict=True))
        return any(_cross(*pair) for pair in combinations(edges, 2))


def _cross(edge: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    return _straddles(edge, other) and _straddles(other, edge)


def _straddles(edge: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    """Whether the ends of `other` lie to either side of the straight line through `edge`."""
    (x0, y0), (x1, y1) = edge
    first, second = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in other)
    return first * second < 0
