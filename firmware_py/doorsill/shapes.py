"""What users draw on the floor."""

import math
from dataclasses import dataclass
from itertools import combinations, pairwise

from doorsill.errors import DoorsillError

Point = tuple[float, float]
Polygon = tuple[Point, ...]

MIN_LINE_M = 0.05
MAX_COORDINATE_M = 10_000.0
MAX_CORNERS = 64
MAX_LINE_POINTS = 16


def _point(owner: str, given: Point) -> Point:
    """As plain floats, whether it came as a tuple, a list or an array."""
    try:
        x, y = map(float, given)
    except (TypeError, ValueError):
        x = y = math.nan
    if not (abs(x) <= MAX_COORDINATE_M and abs(y) <= MAX_COORDINATE_M):
        raise DoorsillError(f"{owner}: each point must be x and y in metres, within {MAX_COORDINATE_M:g} of the origin")
    return x, y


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
        if not self.min_height_m < self.max_height_m:
            raise DoorsillError(f"line {self.name!r} could count nobody; make min_height_m less than max_height_m")

    @property
    def points(self) -> tuple[Point, ...]:
        return self.start, *self.bends, self.end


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
            x0, y0 = x1, y1
        return inside

    def has_crossed_edges(self) -> bool:
        edges = list(zip(self.points, (*self.points[1:], self.points[0]), strict=True))
        return any(_straddles(one, other) and _straddles(other, one) for one, other in combinations(edges, 2))


def _straddles(edge: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
    """Whether the ends of `other` lie to either side of the straight line through `edge`."""
    (x0, y0), (x1, y1) = edge
    first, second = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in other)
    return first * second < 0
