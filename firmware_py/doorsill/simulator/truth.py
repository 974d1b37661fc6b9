"""The crossings that really happened, and how a counter's compare."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from doorsill._native import ffi, lib
from doorsill.results import Crossing, Direction
from doorsill.shapes import Line
from doorsill.simulator.world import Trajectory, World
from doorsill.vision.arrays import Floats

PAST_M = 0.5
TOLERANCE_S = 0.4


class TrueCrossing(NamedTuple):
    t: float  # when the person was last on the line
    direction: Direction
    id: int
    height_m: float
    from_t: float  # the person was within PAST_M of the line from this time
    to_t: float  # to this one
    required: bool = True  # not while the sensor is blinded, nor if hidden
    hidden: bool = False  # the camera sees next to nothing of the person on one side of the line


def relative(path: Trajectory, line: Line) -> tuple[Floats, Floats]:
    """How far along the line each step is, from 0 to 1, and how many metres to its "in" side."""
    start, end = complex(*line.start), complex(*line.end)
    place = (path.x + 1j * path.y - start) / (end - start)
    return place.real, place.imag * abs(end - start)


def true_crossings(world: World, line: Line) -> list[TrueCrossing]:
    """Everyone who went from well on one side, through the segment, to well on the other. In order of time."""
    crossings = []
    for index, actor in enumerate(world.actors):
        if not actor.is_person:
            continue
        t = actor.path.t
        along, inside_m = relative(actor.path, line)
        clear = np.flatnonzero(abs(inside_m) >= PAST_M)
        for change in np.flatnonzero(np.diff(np.sign(inside_m[clear]))):
            first, last = clear[change], clear[change + 1]
            on_line = first + np.flatnonzero(inside_m[first:last] * inside_m[last] <= 0)[-1]
            if 0 <= along[on_line] <= 1:
                direction: Direction = "in" if inside_m[last] > 0 else "out"
                height_m = float(actor.figure.height_m)
                crossings.append(
                    TrueCrossing(float(t[on_line]), direction, index, height_m, float(t[first]), float(t[last]))
                )
    return sorted(crossings)


class Match(NamedTuple):
    pairs: list[tuple[TrueCrossing, Crossing]]
    missed: list[TrueCrossing]
    false: list[Crossing]


def match(truth: Sequence[TrueCrossing], counted: Iterable[Crossing]) -> Match:
    """Pair as many as possible that agree in direction and time, so that a miss never cancels a false count."""
    crossings = sorted(counted, key=lambda crossing: crossing.t)
    pairings = [
        (row, column, gain)
        for row, crossing in enumerate(crossings)
        for column, true in enumerate(truth)
        if (gain := _gain(true, crossing))
    ]
    listed = ffi.new("DsPairing[]", pairings)
    chosen = {it.track: it.top for it in listed[0 : lib.ds_assign(listed, len(listed))]}
    return Match(
        [(truth[column], crossings[row]) for row, column in chosen.items()],
        [true for column, true in enumerate(truth) if true.required and column not in chosen.values()],
        [crossing for row, crossing in enumerate(crossings) if row not in chosen],
    )


def _gain(true: TrueCrossing, crossing: Crossing) -> float:
    """Any pair is better than none. Then the nearest in time are best, and those that must be counted."""
    in_time = true.from_t - TOLERANCE_S <= crossing.t <= true.to_t + TOLERANCE_S
    if not in_time or true.direction != crossing.direction:
        return 0.0
    return 1000 + true.required * TOLERANCE_S - min(abs(true.t - crossing.t), 2)
