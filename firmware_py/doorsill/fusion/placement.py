"""Where one floor frame lies in another."""

from __future__ import annotations

import cmath
import math

from msgspec import Struct

from doorsill.counting.shapes import Point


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

    def __matmul__(self, inner: Placement) -> Placement:
        return Placement.of(self.origin + self.turn * inner.origin, self.turn * inner.turn)

    def inverse(self) -> Placement:
        return Placement.of(-self.origin / self.turn, 1 / self.turn)
