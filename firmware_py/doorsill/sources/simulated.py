"""Endless simulated traffic: `simulator:door?mount=facing&seed=0`, or `simulator:hall?camera=0&seed=0`."""

from collections.abc import Iterator
from itertools import count
from typing import Annotated, Literal, NamedTuple
from urllib.parse import parse_qsl

import msgspec
import numpy as np

from doorsill.errors import DoorsillError
from doorsill.shapes import Line
from doorsill.simulator import hall
from doorsill.simulator.mounts import ALL_MOUNTS
from doorsill.simulator.rig import Rig
from doorsill.simulator.scenes import endless_traffic
from doorsill.simulator.truth import TrueCrossing
from doorsill.sources.source import Source
from doorsill.vision.arrays import Depth

HALL_CAMERAS = 3
HALL_PEOPLE = 4


class _Spec(msgspec.Struct, forbid_unknown_fields=True):
    place: Literal["door", "hall"]
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    mount: str = "facing"
    camera: Annotated[int, msgspec.Meta(ge=0, lt=HALL_CAMERAS)] = 0


class _Episode(NamedTuple):
    """Traffic that starts and ends with nobody about, timed from 0."""

    rig: Rig
    line: Line
    frames: Iterator[tuple[Depth, float]]
    crossings: list[TrueCrossing]
    length_s: float


class Simulated(Source):
    """`line` is where the truth is counted, in the camera's floor frame."""

    def __init__(self, spec: _Spec) -> None:
        self._spec = spec
        first = next(self._episodes())
        self.rig = first.rig
        self.camera = first.rig.camera
        self.line = first.line

    def _episodes(self) -> Iterator[_Episode]:
        spec = self._spec
        if spec.place == "door":
            for scene in endless_traffic(spec.mount, spec.seed):
                length_s = len(scene.times) / scene.camera.fps
                yield _Episode(scene.rig, scene.line, scene.frames(), scene.crossings, length_s)
        rigs = hall.overhead_rigs(np.random.default_rng(spec.seed))
        rig = rigs[spec.camera]
        for seed in count(spec.seed << 32):
            floor = hall.build_hall(rigs, seed, 40, HALL_PEOPLE, furnished=False)
            yield _Episode(rig, rig.line_on_floor(floor.line), floor.frames(spec.camera), floor.crossings, 40)

    def frames(self) -> Iterator[tuple[Depth, float]]:
        start_s = 0.0
        for episode in self._episodes():
            yield from ((depth, start_s + t) for depth, t in episode.frames)
            start_s += episode.length_s

    def crossings(self) -> Iterator[TrueCrossing]:
        """The truth, in the order in which a counter can settle it."""
        start_s = 0.0
        for episode in self._episodes():
            for it in sorted(episode.crossings, key=lambda crossing: crossing.to_t):
                yield it._replace(t=start_s + it.t, from_t=start_s + it.from_t, to_t=start_s + it.to_t)
            start_s += episode.length_s


def open_simulated(spec: str) -> Simulated:
    """`spec` is what follows `simulator:`."""
    place, _, query = spec.lower().partition("?")
    try:
        keys = dict(parse_qsl(query, keep_blank_values=True)) | {"place": place or "door"}
        chosen = msgspec.convert(keys, _Spec, strict=False)
        if chosen.mount not in ALL_MOUNTS:
            raise ValueError(f"the mount must be one of {', '.join(ALL_MOUNTS)}")
    except (ValueError, msgspec.ValidationError) as error:
        remedy = "write simulator:door?mount=facing&seed=0 or simulator:hall?camera=0&seed=0"
        raise DoorsillError(f"simulator:{spec}: {error}; {remedy}") from None
    return Simulated(chosen)
