"""Where one floor frame lies in another."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from doorsill.shapes import Point
from doorsill.vision.arrays import Points

LEVER_M = 2.0  # about as far from a camera as the people that it sees
SAME_PLACE_M = 0.015  # a smaller change is noise, or rounding for the site file


def as_points(corners: Iterable[Point]) -> Points:
    return np.array([complex(*corner) for corner in corners], complex)


def as_corners(points: Points) -> tuple[Point, ...]:
    return tuple((point.real, point.imag) for point in points.tolist())


def covers(footprint: Points, points: Points, margin_m: float = 0.0) -> NDArray[np.bool_]:
    """Which points are in a convex polygon whose corners run anticlockwise, or within a margin of its edges."""
    edges = np.roll(footprint, -1) - footprint
    inside = ((points - footprint[:, None]) * edges.conj()[:, None]).imag >= -margin_m * abs(edges)[:, None]
    return np.asarray(inside.all(axis=0) & (len(footprint) > 2))


class Placement(Struct, frozen=True):
    """The point x + iy of the inner frame is at `origin + turn * (x + iy)` in the outer."""

    position: Point
    heading_deg: float

    @classmethod
    def of(cls, origin: complex, turn: complex) -> Placement:
        return cls((float(origin.real), float(origin.imag)), math.degrees(cmath.phase(turn)))

    @property
    def origin(self) -> complex:
        return complex(*self.position)

    @property
    def turn(self) -> complex:
        return cmath.rect(1, math.radians(self.heading_deg))

    def rounded(self) -> tuple[float, float, float]:
        return round(self.position[0], 2), round(self.position[1], 2), round(self.heading_deg, 1)

    def distance_m(self, other: Placement) -> float:
        """A turn counts as what it moves a point LEVER_M from the camera."""
        return math.hypot(abs(self.origin - other.origin), LEVER_M * abs(self.turn - other.turn))

    def carry(self, points: Points) -> Points:
        return self.origin + self.turn * points

    def __matmul__(self, inner: Placement) -> Placement:
        return Placement.of(self.origin + self.turn * inner.origin, self.turn * inner.turn)

    def inverse(self) -> Placement:
        return Placement.of(-self.origin / self.turn, 1 / self.turn)


ORIGIN = Placement((0.0, 0.0), 0.0)
