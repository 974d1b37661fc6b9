"""A site's recordings, as the ticks that its aggregator would have had."""

import heapq
import math
from collections.abc import Iterable, Iterator
from itertools import repeat

from doorsill.counting.people_counter import PeopleCounter
from doorsill.fusion.site import Moment, Site
from doorsill.fusion.timeline import Tick, Timeline
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera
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


def _arrivals(payloads: dict[str, list[bytes]]) -> Iterator[tuple[str, Grid]]:
    streams = (zip(repeat(name), map(decode, messages)) for name, messages in payloads.items())
    return heapq.merge(*streams, key=lambda named: named[1].t)


def ticks_of(payloads: dict[str, list[bytes]]) -> Iterator[Tick]:
    """The appliances' grids must share a clock, to half a second."""
    timeline = Timeline([*payloads])
    for name, grid in _arrivals(payloads):
        timeline.add(name, grid, grid.t)
        yield from timeline.ticks(grid.t)
    yield from timeline.ticks(math.inf)


def play(site: Site, payloads: dict[str, list[bytes]]) -> Iterator[Moment]:
    """As if the grids came live, to an aggregator with time to spare."""
    for name, grid in _arrivals(payloads):
        site.timeline.add(name, grid, grid.t)
        yield from site.moments(grid.t)
        site.alignment.catch_up(grid.t)
    yield from site.moments(math.inf)
