"""What users draw on the floor."""

import math
from dataclasses import dataclass

from doorsill.errors import DoorsillError

Point = tuple[float, float]
Polygon = tuple[Point, ...]

MIN_LINE_M = 0.05
MAX_COORDINATE_M = 10_000.0
MAX_CORNERS = 64


def _check_points(what: str, points: Polygon) -> None:
    if not all(len(point) == 2 and all(abs(value) <= MAX_COORDINATE_M for value in point) for point in points):
        raise DoorsillError(f"{what}: each point must be x and y in metres, within {MAX_COORDINATE_M:g} of the origin")


@dataclass(frozen=True)
class Line:
    """Stand on `start` and face `end`: "in" is from your right to your left.

    It counts people whose height is at least `min_height_m` and less than `max_height_m`.
    """

    name: str
    start: Point
    end: Point
    min_height_m: float = 0.0
    max_height_m: float = math.inf

    def __post_init__(self) -> None:
        _check_points(f"line {self.name!r}", (self.start, self.end))
        if math.dist(self.start, self.end) < MIN_LINE_M:
            raise DoorsillError(f"line {self.name!r} has zero length; move its points at least {MIN_LINE_M} m apart")
        if not self.min_height_m < self.max_height_m:
            raise DoorsillError(f"line {self.name!r} could count nobody; make min_height_m less than max_height_m")


@dataclass(frozen=True)
class Zone:
    """A polygon: one to count people in, or one to ignore."""

    name: str
    points: Polygon

    def __post_init__(self) -> None:
        _check_points(f"area {self.name!r}", self.points)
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
