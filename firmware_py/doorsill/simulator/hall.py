"""A hall of 5 by 4 m round the origin, which several sensors watch together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from doorsill.shapes import Line, Point
from doorsill.simulator import things
from doorsill.simulator.people import any_outfit, person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.truth import TrueCrossing, true_crossings
from doorsill.simulator.world import Actor, Position, Trajectory, World
from doorsill.vision.arrays import Depth, Floats
from doorsill.vision.camera import Camera, Pose

FPS = 10
HALF_LENGTH_M = 2.5
ELBOW_ROOM_M = 0.55
WAIT_FRAMES = 20 * FPS  # how long someone waits for a way through
LINE = Line("main", (0.6, 2.0), (0.6, -2.0))  # "in" is towards +x, where two views overlap


def overhead_rigs(rng: Generator) -> list[Rig]:
    """Three wide sensors of 376x240 in a row, 3 m up."""
    camera = Camera(376, 240, 160.0, 160.0, 187.5, 119.5, fps=FPS)
    return [
        Rig(
            camera,
            Pose(3.0, rng.uniform(86, 90), rng.uniform(-180, 180)),
            Sensor.stereo(rng, camera),
            (x, rng.uniform(-0.15, 0.15)),
            rng.choice([-90, 90]) + rng.uniform(-8, 8),
        )
        for x in (-1.25, 0.0, 1.25)
    ]


@dataclass(frozen=True)
class Hall:
    """Everything here is in the site's frame."""

    seed: int
    rigs: Sequence[Rig]
    world: World
    line: Line
    times: Floats
    crossings: list[TrueCrossing]

    def frames(self, index: int) -> Iterator[tuple[Depth, float]]:
        """What one of the rigs sees."""
        pictures = self.rigs[index].film(self.world, self.times, self.seed * len(self.rigs) + index)
        return zip(pictures, self.times.tolist(), strict=True)

    def people(self, t: float) -> list[Position]:
        """Everyone, in view or not."""
        return [placement for placement in self.world.placements(t) if placement.kind == "person"]


def _stroll(rng: Generator) -> Trajectory:
    """A walk in at one end, by way of a few places that are well clear of the line, and out at either end."""
    side = rng.choice([-1, 1])
    route: list[Point | float] = [(side * 4.5, rng.uniform(-1.5, 1.5))]
    for _ in range(rng.integers(1, 4)):
        side = side if rng.random() < 0.3 else -side
        route.append((rng.uniform(1.5, 2.1) if side > 0 else rng.uniform(-2.0, -0.3), rng.uniform(-1.4, 1.4)))
        if rng.random() < 0.3:
            route.append(rng.uniform(1, 5))
    route.append((rng.choice([-4.5, 4.5]), rng.uniform(-1.5, 1.5)))
    return Trajectory.walk(route, rng.uniform(0.7, 1.5))


def _places(track: Trajectory, times: Floats) -> NDArray[np.complex64]:
    return np.interp(times, track.t, track.x + 1j * track.y, np.nan, np.nan).astype(np.complex64)


def _clear_starts(taken: NDArray[np.complex64], path: NDArray[np.complex64], people: int) -> NDArray[np.intp]:
    """The frames at which a path can begin without meeting anyone or overfilling the floor, earliest first."""
    starts = np.arange(len(taken) - len(path))
    full = (abs(taken.real) < HALF_LENGTH_M).sum(axis=1) >= people
    for step in range(0, len(path), 2):
        blocked = (abs(taken[starts + step] - path[step]) < ELBOW_ROOM_M).any(axis=1)
        starts = starts[~(blocked | full[starts + step] & (abs(path[step].real) < HALF_LENGTH_M + 0.3))]
        if not len(starts):
            break
    return starts


def open_floor(actors: Iterable[Actor] = ()) -> World:
    """A world with no walls or furniture."""
    return World([Actor(things.block("floor", 12, 12, 0, -0.1), Trajectory.still(0, 0))], [], list(actors))


def build_hall(
    rigs: Sequence[Rig], seed: int, duration_s: float = 50, people: int = 10, furnished: bool = True
) -> Hall:
    """Up to `people` on the floor at once. It starts empty, and everyone has left by the end."""
    rng = np.random.default_rng(seed)
    world = open_floor()
    for side in (-1, 1):
        world.fixtures.append(Actor(things.block("wall", 6, 0.05, 3), Trajectory.still(0, side * 2.6)))
        if furnished:
            world.fixtures.append(Actor(things.furniture(rng), Trajectory.still(rng.uniform(-2, 2), side * 2.15)))
    times = np.arange(0, duration_s, 1 / FPS)
    taken = np.empty((len(times), 0), np.complex64)  # where each person is at each time, or NaN
    for due in np.linspace(-WAIT_FRAMES / 2, len(times), int(duration_s * people / 2), dtype=int):
        track = _stroll(rng)
        path = _places(track, times[times <= track.t[-1]])
        first = max(due, FPS)
        window = taken[first : min(due + WAIT_FRAMES + len(path), len(times) - FPS)]
        starts = first + _clear_starts(window[:, np.isfinite(window).any(axis=0)], path, people)
        if len(starts):
            figure = person(rng, rng.uniform(1.05, 1.45) if rng.random() < 0.08 else None, any_outfit(rng))
            if world.admit([Actor(figure, track)], times[starts[:5]].tolist()) is not None:
                taken = np.column_stack([taken, _places(world.actors[-1].path, times)])
    return Hall(seed, rigs, world, LINE, times, true_crossings(world, LINE))
