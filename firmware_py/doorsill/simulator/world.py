"""Who is where, and when."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorsill.shapes import Point
from doorsill.simulator.figure import MARK, SHOWN, Figure, Solids
from doorsill.vision.arrays import Floats

FOREVER_S = 1e9
STEP_S = 1 / 30
Span = tuple[float, float]
Route = Sequence[Point | float]  # a number among the points is a wait, in seconds


def during(spans: Iterable[Span], t: Floats) -> NDArray[np.bool_]:
    inside = np.zeros(t.shape, bool)
    for start, end in spans:
        inside |= (t >= start) & (t < end)
    return inside


def _smooth(values: Floats, steps: int) -> Floats:
    """Round the corners, and leave steady motion as it is, to its very ends."""
    window = np.hanning(2 * steps + 1)
    return np.convolve(np.pad(values, steps, "reflect", reflect_type="odd"), window / window.sum(), "valid")


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A path through time. Whoever follows it is in the world from its first moment to its last."""

    t: Floats
    x: Floats
    y: Floats
    heading: Floats

    @classmethod
    def still(cls, x: float, y: float, heading: float = 0.0) -> Trajectory:
        return cls(np.array([-FOREVER_S, FOREVER_S]), np.full(2, x), np.full(2, y), np.full(2, heading))

    @classmethod
    def walk(cls, route: Route, speed_m_s: float) -> Trajectory:
        """Go through the route's points from time 0."""
        knots: list[tuple[float, ...]] = []
        for step in route:
            if not isinstance(step, tuple):
                knots.append((knots[-1][0] + step, *knots[-1][1:]))
            else:
                knots.append((knots[-1][0] + math.dist(step, knots[-1][1:]) / speed_m_s if knots else 0.0, *step))
        times, xs, ys = np.array(knots).T
        return cls.through(times, xs, ys, smooth_steps=12)

    @classmethod
    def through(cls, times: Floats, xs: Floats, ys: Floats, smooth_steps: int) -> Trajectory:
        """Go through these places at these times, facing the way."""
        t = np.arange(times[0], times[-1], STEP_S)
        x, y = _smooth(np.interp(t, times, xs), smooth_steps), _smooth(np.interp(t, times, ys), smooth_steps)
        dx = np.gradient(x)
        dy = np.gradient(y)
        moving = np.flatnonzero(np.hypot(dx, dy) > 0.1 * STEP_S)
        if not len(moving):
            return cls(t, x, y, np.zeros(len(t)))
        last_move = np.maximum(np.searchsorted(moving, np.arange(len(t)), "right") - 1, 0)
        return cls(t, x, y, _smooth(np.unwrap(np.arctan2(dy, dx)[moving])[last_move], 12))

    def later(self, seconds: float) -> Trajectory:
        return replace(self, t=self.t + seconds)

    def beside(self, ahead_m: float, left_m: float = 0.0) -> Trajectory:
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return replace(self, x=self.x + ahead_m * cos - left_m * sin, y=self.y + ahead_m * sin + left_m * cos)

    def part(self, start_s: float, end_s: float, before: bool = False, after: bool = False) -> Trajectory:
        """Only that span, and standing still for ever `before` or `after` it."""
        rows = np.stack([self.t, self.x, self.y, self.heading], axis=-1)[(self.t >= start_s) & (self.t <= end_s)]
        rows = np.vstack([(-FOREVER_S, *rows[0, 1:])] * before + [rows] + [(FOREVER_S, *rows[-1, 1:])] * after)
        return Trajectory(*rows.T.copy())

    @cached_property
    def _columns(self) -> tuple[Floats, ...]:
        steps_m = np.hypot(np.diff(self.x), np.diff(self.y))
        speed = steps_m / np.diff(self.t)
        # A quicker pace is half longer strides, and half more of them.
        paces_m = np.cumsum(steps_m / np.sqrt(np.maximum(speed, 0.3) / 1.3))
        return self.x, self.y, self.heading, np.append(0, paces_m), np.append(speed, speed[-1])

    def states(self, t: Floats) -> Floats:
        """Rows of x, y, heading, distance in ordinary paces, and speed."""
        return np.stack([np.interp(t, self.t, column) for column in self._columns], axis=-1)


@dataclass(frozen=True, eq=False)
class Actor:
    figure: Figure
    path: Trajectory
    unread: Sequence[Span] = ()  # when the sensor gets no reading from it
    only: Sequence[Span] | None = None  # an apparition is there only then, and is in nobody's way
    ground_m: Callable[[Floats], Floats] | None = None  # the height of the stairs at each y

    @property
    def is_person(self) -> bool:
        return self.figure.kind == "person"

    def later(self, seconds: float) -> Actor:
        unread = [(start + seconds, end + seconds) for start, end in self.unread]
        return replace(self, path=self.path.later(seconds), unread=unread)

    def present(self, t: Floats) -> NDArray[np.bool_]:
        return during([(self.path.t[0], self.path.t[-1])] if self.only is None else self.only, t)

    def solids(self, t: Floats) -> Solids:
        states = self.path.states(t)
        solids = self.figure.solids(t, states)
        if self.ground_m:
            solids[..., 2, 3] += self.ground_m(states[:, 1])[:, None]
        solids[SHOWN] = self.present(t)[:, None]
        solids[MARK][during(self.unread, t)] = 1
        return solids

    def _rectangle(self, t: Floats) -> tuple[NDArray[np.complex128], NDArray[np.complex128], float, float]:
        x, y, heading = (np.interp(t, self.path.t, row) for row in (self.path.x, self.path.y, self.path.heading))
        ahead = np.exp(1j * heading)
        back_m = self.figure.back_m
        front_m = self.figure.front_m
        return x + 1j * y + ahead * (front_m - back_m) / 2, ahead, (front_m + back_m) / 2, self.figure.half_width_m

    def hits(self, other: Actor) -> bool:
        """Whether their rectangles of floor ever overlap."""
        start = max(self.path.t[0], other.path.t[0])
        end = min(self.path.t[-1], other.path.t[-1])
        if start > end or self.only is not None or other.only is not None:
            return False
        t = np.concatenate([self.path.t[::2], other.path.t[::2]])
        t = np.append(t[(t > start) & (t < end)], (start, end))
        centre, ahead, long_a, wide_a = self._rectangle(t)
        to, facing, long_b, wide_b = other._rectangle(t)
        from_a = (to - centre) / ahead
        from_b = (to - centre) / facing
        between = facing / ahead
        cos, sin = abs(between.real), abs(between.imag)
        apart = abs(from_a.real) > long_a + long_b * cos + wide_b * sin
        apart |= abs(from_a.imag) > wide_a + long_b * sin + wide_b * cos
        apart |= abs(from_b.real) > long_b + long_a * cos + wide_a * sin
        apart |= abs(from_b.imag) > wide_b + long_a * sin + wide_a * cos
        return not apart.all()


class Position(NamedTuple):
    """For a person, x and y are under the head, and z is its top without a hat."""

    id: int
    kind: str
    x: float
    y: float
    z: float


@dataclass
class World:
    shell: list[Actor] = field(default_factory=list)  # floor and lintel, which are in nobody's way
    fixtures: list[Actor] = field(default_factory=list)  # walls, and all else that never moves
    actors: list[Actor] = field(default_factory=list)

    def has_room(self, party: Iterable[Actor]) -> bool:
        return not any(new.hits(old) for new in party for old in self.actors[::-1] + self.fixtures)

    def admit(self, party: Sequence[Actor], delays_s: Iterable[float]) -> float | None:
        """Add the party at the first of these delays at which it runs into nothing, and return that delay."""
        if any(new.hits(old) for new in party for old in self.fixtures):
            return None
        for delay_s in delays_s:
            delayed = [actor.later(delay_s) for actor in party]
            if not any(new.hits(old) for old in reversed(self.actors) for new in delayed):
                self.actors += delayed
                return delay_s
        return None

    def placements(self, t: float) -> list[Position]:
        """Everyone and everything but the walls. Ids are places in `actors`, and then in `fixtures`."""
        positions = []
        for index, actor in enumerate(self.actors + self.fixtures):
            path = actor.path
            is_there = path.t[0] <= t <= path.t[-1] and (actor.only is None or actor.present(np.array(t)))
            if is_there and actor.figure.kind != "wall":
                x, y = (float(np.interp(t, path.t, along)) for along in (path.x, path.y))
                positions.append(Position(index, actor.figure.kind, x, y, actor.figure.height_m))
        return positions
