"""A site's recordings, as the ticks that its aggregator would have had."""

import heapq
import math
from collections.abc import Iterable, Iterator

from doorsill.fusion.timeline import MAX_LEAP_S, Tick, Timeline
from doorsill.people_counter import PeopleCounter
from doorsill.vision.camera import Camera, Depth
from doorsill.vision.evidence import GridEncoder
from doorsill.vision.grid import Grid, decode


def grids_of(camera: Camera, frames: Iterable[tuple[Depth, float]]) -> list[bytes]:
    """What an appliance would publish."""
    counter = PeopleCounter(camera)
    encoder = GridEncoder(counter.detector, replayed=True)
    payloads = []
    for depth, t in frames:
        counter.update(depth, t)
        if payload := encoder.encode(t):
            payloads.append(payload)
    return payloads


def ticks_of(payloads: dict[str, list[bytes]]) -> Iterator[Tick]:
    """On the first recording's clock. One whose clock is far from it is taken to have started with it."""
    starts = [decode(messages[0]).t for messages in payloads.values()]

    def timed(name: str, start: float) -> Iterator[tuple[str, Grid]]:
        for grid in map(decode, payloads[name]):
            grid.t += starts[0] - start if abs(start - starts[0]) > MAX_LEAP_S else 0
            yield name, grid

    timeline = Timeline([*payloads])
    for name, grid in heapq.merge(*map(timed, payloads, starts), key=lambda named: named[1].t):
        timeline.add(name, grid, grid.t)
        yield from timeline.ticks(grid.t)
    yield from timeline.ticks(math.inf)
