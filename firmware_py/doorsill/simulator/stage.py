"""A room round a mount, and the means to send people through its door. The frame is that of mounts.py."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Literal

import numpy as np
from numpy.random import Generator

from doorsill.shapes import Line, Point
from doorsill.simulator import things
from doorsill.simulator.figure import Figure
from doorsill.simulator.people import HEADROOM_M, Cast, person
from doorsill.simulator.rig import Rig
from doorsill.simulator.world import Actor, Route, Span, Trajectory, World
from doorsill.vision.arrays import Floats

DoorKind = Literal["any", "wide", "leaf"]  # "wide" takes two abreast
WALL_M = 0.07  # half its thickness
_ELBOW_M = 0.36  # from a walker's middle to the jamb


class Unstageable(Exception):
    """These random choices do not fit together."""


class Stage:
    def __init__(self, rng: Generator, rig: Rig, door: DoorKind, cast: Cast = person) -> None:
        self.rng = rng
        self.rig = rig
        self.world = World()
        self.cast = cast
        self.view_m = self._seen_lane(1.3)  # a chest is in the picture this far to either side
        narrow = door == "leaf" or (door == "any" and rng.random() < 0.3)
        self.lane_m = rng.uniform(0.08, 0.14) if narrow else min(rng.uniform(0.33, 0.8), self.view_m - 0.1)
        if not narrow and self.lane_m < 0.33:
            raise Unstageable
        self.jamb_m = self.lane_m + _ELBOW_M
        self.wall_y = -rng.uniform(0.6, 0.85 if door == "leaf" else 1.2)
        self.lintel_m = HEADROOM_M + rng.uniform(0, 0.08)
        self.walled = door == "leaf" or rng.random() < 0.75
        half_line_m = self.jamb_m + rng.uniform(0.1, 0.4)
        self.line = Line("main", (-half_line_m, 0.0), (half_line_m, 0.0))
        self._build_room()

        self.clock_s = self.start_s = 0.0  # when the next party may reach the line, and when the camera starts
        self.empty_s = rng.uniform(1, 2)  # nobody comes before this
        self.end_s = 0.0  # the scene lasts at least this long
        self.stop_s = math.inf  # and no longer than this
        self.times: Floats | None = None  # of the frames, if they are uneven
        self.knock_s = math.inf
        self.glare: list[tuple[Span, float]] = []  # the share of the picture that is blank
        self.blind: list[Span] = []  # when a miss is no fault

    def _seen_lane(self, z_m: float) -> float:
        x = np.arange(0, 2, 0.02)
        corners = np.array([(side, y, z) for side in (-1, 1) for y in (-0.3, 0.3) for z in (0.9, z_m)])
        points = np.stack([corners * (reach_m, 1, 1) for reach_m in x])
        return float(x[self.rig.frames_points(points).all(axis=1).cumprod().sum() - 1])

    def _build_room(self) -> None:
        rng = self.rng
        world = self.world
        # Beyond half the doors, nothing is in range.
        edge_y = self.wall_y - rng.uniform(0.1, 0.6) if self.walled and rng.random() < 0.5 else -10
        floor = things.block("floor", 10, 10, 0, -0.1, dark=rng.choice([0, 0, rng.uniform(0, 0.15)]))
        world.shell.append(Actor(floor, Trajectory.still(0, edge_y + 10)))
        if self.walled:
            top_m = max(self.rig.pose.height_m + 0.1, 2.4)
            lintel = things.block("wall", self.jamb_m, WALL_M, top_m, self.lintel_m)
            world.shell.append(Actor(lintel, Trajectory.still(0, self.wall_y)))
            for side in (-1, 1):
                wall = things.block("wall", 4, WALL_M, top_m)
                world.fixtures.append(Actor(wall, Trajectory.still(side * (self.jamb_m + 4), self.wall_y)))
                if rng.random() < 0.25:
                    x = side * (max(self.jamb_m, side * self.rig.position[0]) + rng.uniform(0.5, 1.2))
                    world.fixtures.append(
                        Actor(things.block("wall", WALL_M, 4, top_m), Trajectory.still(x, self.wall_y + 4))
                    )
        for _ in range(rng.integers(4)):
            piece = things.furniture(rng)
            x = self.side() * (self.jamb_m + 0.35 + piece.front_m + rng.uniform(0, 1))
            actor = Actor(piece, Trajectory.still(x, rng.uniform(self.wall_y, 1.5)))
            in_the_way = piece.height_m > 1.1 and x * self.rig.position[0] > 0 and abs(self.rig.position[0]) > 0.5
            if world.has_room([actor]) and not in_the_way:
                world.fixtures.append(actor)

    def person(self, height_m: float | None = None, outfit: Collection[str] = (), sway: float | None = None) -> Figure:
        return self.cast(self.rng, height_m, outfit, sway)

    def side(self) -> int:
        """-1 or 1. As a way to go, 1 is in."""
        return int(self.rng.choice([-1, 1]))

    def lane(self) -> float:
        return self.rng.uniform(-self.lane_m, self.lane_m)

    def pace(self) -> float:
        return float(self.rng.triangular(0.6, 1.25, 1.9))

    def offstage(self, start: Point, angle: float, margin_m: float = 0.6) -> Point:
        """Where someone who walks on from `start` is well out of sight. An angle of 0 is in, and pi is out."""
        way = np.array([math.sin(angle), math.cos(angle), 0])
        distances_m = np.arange(0, 7, 0.1)
        body = np.array([(start[0] + x, start[1], z) for x in (-0.5, 0, 0.5) for z in (0, 0.7, 1.4, 2)])
        seen = self.rig.frames_points(body + distances_m[:, None, None] * way).any(axis=1)
        x, y, _ = way * (distances_m[seen].max(initial=0) + margin_m)
        return start[0] + x, start[1] + y

    def approach(self, side: int, x: float, margin_m: float = 0.6) -> list[Point | float]:
        """A route from out of sight to near the line, from inside (1) or through the door (-1)."""
        if side > 0:
            return [self.offstage((x, 0.7), self.rng.normal(0, 0.15), margin_m), (x, 0.7)]
        clear = (x, self.wall_y - margin_m)
        return [self.offstage(clear, math.pi + self.rng.normal(0, 0.15), margin_m), clear, (x, self.wall_y)]

    def walk(
        self,
        way: int,
        x: float,
        speed_m_s: float,
        middle: Route = (),
        back: bool = False,
        margin_m: float = 0.6,
    ) -> Trajectory:
        """A path in or out along a lane, by way of `middle`, and perhaps back. It is nearest the line at time 0."""
        leave = self.approach(-way if back else way, x, margin_m)[::-1]
        return self.timed(Trajectory.walk([*self.approach(-way, x, margin_m), *middle, *leave], speed_m_s))

    @staticmethod
    def timed(path: Trajectory) -> Trajectory:
        return path.later(-path.t[np.argmax(abs(path.y) <= abs(path.y).min() + 0.1)])

    def send(self, make: Callable[[], Sequence[Actor]], gap_s: float | None = None, wait_s: float = 8) -> list[Actor]:
        """Have a party reach the line as soon as its way is clear; the next may follow `gap_s` later."""
        for _ in range(12):
            party = make()
            first_s = min(actor.path.t[actor.path.t > -1e6].min() for actor in party)
            earliest_s = max(self.clock_s, self.empty_s - first_s)
            when_s = self.world.admit(party, np.arange(earliest_s, earliest_s + wait_s, 0.25))
            if when_s is not None:
                self.clock_s = when_s + (self.rng.uniform(1.6, 2.6) if gap_s is None else gap_s)
                return self.world.actors[-len(party) :]
        raise Unstageable

    def send_one(self, figure: Figure, gap_s: float | None = None, speed_m_s: float | None = None) -> Actor:
        def make() -> list[Actor]:
            return [Actor(figure, self.walk(self.side(), self.lane(), speed_m_s or self.pace()))]

        return self.send(make, gap_s)[0]

    def place(self, actor: Actor) -> Actor:
        """Add someone or something that cannot wait."""
        if self.world.admit([actor], [0.0]) is None:
            raise Unstageable
        return self.world.actors[-1]

    def last_move_s(self) -> float:
        return max((actor.path.t[actor.path.t < 1e6].max() for actor in self.world.actors), default=0.0)
