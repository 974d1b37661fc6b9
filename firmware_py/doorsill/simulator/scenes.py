"""A script, played at a mount, with its truth."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.random import Generator

from doorsill.shapes import Line
from doorsill.simulator.mounts import ALL_MOUNTS
from doorsill.simulator.people import Cast, person
from doorsill.simulator.rig import Rig, textures
from doorsill.simulator.scripts import SCRIPTS, Script, traffic
from doorsill.simulator.stage import Stage, Unstageable
from doorsill.simulator.truth import TrueCrossing, relative, true_crossings
from doorsill.simulator.world import Position, Span, World
from doorsill.vision.arrays import Depth, Floats
from doorsill.vision.camera import Camera

KNOCK_DEG = 4.0
CHEST_M, CHEST_SHARE = 1.2, 0.75
SEEN_M2 = 0.015  # about half a head


@dataclass(frozen=True)
class Scene:
    """`line` and `placements` are in the camera's floor frame; `world` and `rig` have a frame of their own."""

    seed: int
    rig: Rig
    world: World
    line: Line
    times: Floats
    crossings: list[TrueCrossing]
    knock_s: float = math.inf
    glare: Sequence[tuple[Span, float]] = ()
    blind: Sequence[Span] = ()  # when the sun or a cover blinds the sensor

    @property
    def camera(self) -> Camera:
        return self.rig.camera

    @property
    def knocked_rig(self) -> Rig:
        return self.rig.knocked(KNOCK_DEG, np.random.default_rng(self.seed).uniform(0, 2 * np.pi))

    def placements(self, t: float) -> list[Position]:
        return [Position(*it[:2], *self.rig.to_floor(it.x, it.y), it.z) for it in self.world.placements(t)]

    def frames(self) -> Iterator[tuple[Depth, float]]:
        """(depth, seconds), the same on every call. Each picture is the caller's to keep."""
        before = self.times < self.knock_s
        pictures = self.rig.film(self.world, self.times[before], self.seed)
        if not before.all():
            pictures = chain(pictures, self.knocked_rig.film(self.world, self.times[~before], self.seed))
        for depth, t in zip(pictures, self.times.tolist(), strict=True):
            for (start_s, end_s), share in self.glare:
                if start_s <= t < end_s:
                    depth *= self._sunless(share * min((t - start_s) / 0.5, (end_s - t) / 0.5, 1), t)
            yield depth, t

    def _sunless(self, share: float, t: float) -> np.ndarray:
        """Broad patches go blank, with edges that sparkle."""
        height = self.camera.height
        width = self.camera.width
        patches = np.roll(textures(height, width, width // 16)[0], 37 * self.seed, axis=1)
        field = patches + 0.4 * np.roll(textures(height, width, 1)[0], int(t * 7919))
        return np.asarray(field > np.quantile(field[::5, ::5], share))


def _mark_hidden(stage: Stage, crossings: Sequence[TrueCrossing]) -> list[TrueCrossing]:
    """Someone is hidden unless some of their head or trunk shows twice on each side of the line, within 1.2 m of it.

    So is anyone whose chest passes outside the picture.
    """
    distances_m = np.arange(0.2, 1.21, 0.2)
    moments = []
    for crossing in crossings:
        path = stage.world.actors[crossing.id].path
        away_m = abs(relative(path, stage.line)[1])
        on_line = int(np.searchsorted(path.t, crossing.t))
        for part in (slice(on_line, None, -1), slice(on_line, None)):
            furthest_m = np.maximum.accumulate(away_m[part])
            moments.append(path.t[part][np.searchsorted(furthest_m, distances_m).clip(max=len(furthest_m) - 1)])
    if not moments:
        return []
    t = np.concatenate(moments)
    who = np.repeat([crossing.id for crossing in crossings], 2 * len(distances_m))
    shows = (stage.rig.exposure(stage.world, t)[np.arange(len(t)), who] >= SEEN_M2) & (t >= stage.start_s)
    seen = (shows.reshape(-1, 2, len(distances_m)).sum(axis=2) >= 2).all(axis=1)
    seen &= stage.rig.frames_points(np.array([_chest_on_line(stage, crossing) for crossing in crossings]))
    return [
        it._replace(required=it.required and bool(ok), hidden=it.required and not ok)
        for it, ok in zip(crossings, seen, strict=True)
    ]


def _chest_on_line(stage: Stage, crossing: TrueCrossing) -> tuple[float, float, float]:
    actor = stage.world.actors[crossing.id]
    x, y = actor.path.states(np.array(crossing.t))[:2]
    return x, y, min(CHEST_SHARE * crossing.height_m, CHEST_M) + (float(actor.ground_m(y)) if actor.ground_m else 0)


def build_scene(name: str, mount: str, seed: int) -> Scene:
    """Play one of SCRIPTS at one of ALL_MOUNTS."""
    return shoot(set_stage(SCRIPTS[name], ALL_MOUNTS[mount], dice(name, mount, seed)))


def dice(name: str, mount: str, seed: int) -> Generator:
    return np.random.default_rng([seed, zlib.crc32(f"{name} {mount}".encode())])


def set_stage(script: Script, mount: Callable[[Generator], Rig], rng: Generator, cast: Cast = person) -> Stage:
    """Build a room and play a script in it. Random choices that collide are drawn again."""
    while True:
        rig = mount(rng)
        rig = replace(rig, camera=replace(rig.camera, fps=float(rng.choice(script.fps))))
        for _ in range(6):
            with suppress(Unstageable):
                stage = Stage(rng, rig, script.door, cast)
                script.play(stage)
                return stage


def endless_traffic(mount: str, seed: int) -> Iterator[Scene]:
    """One scene after another at the same door. Each starts and ends with nobody about, and hides nobody."""
    rng = np.random.default_rng(seed)
    room = None
    while room is None or not room.walled:
        with suppress(Unstageable):
            room = Stage(rng, ALL_MOUNTS[mount](rng), "wide")
    while True:
        stage = copy(room)
        stage.world = replace(room.world, actors=[])
        with suppress(Unstageable):
            traffic(stage, 6, (1.5, 4))
            scene = shoot(stage)
            if not any(crossing.hidden for crossing in scene.crossings):
                yield scene


def shoot(stage: Stage) -> Scene:
    """The scene that has been set on this stage."""
    excused = [*stage.blind, (stage.stop_s - 2, math.inf)]
    crossings = [
        crossing._replace(required=not any(a - 1 < crossing.t < b + 1 for a, b in excused))
        for crossing in true_crossings(stage.world, stage.line)
        if stage.start_s < crossing.t and crossing.from_t < stage.stop_s
    ]
    crossings = _mark_hidden(stage, crossings)
    seed = int(stage.rng.integers(1 << 20))
    rig = stage.rig
    end_s = min(max(stage.end_s, stage.last_move_s() + 0.5), stage.stop_s)
    times = np.arange(stage.start_s, end_s, 1 / rig.camera.fps) if stage.times is None else stage.times
    line = rig.line_on_floor(stage.line)
    return Scene(seed, rig, stage.world, line, times[times < end_s], crossings, stage.knock_s, stage.glare, stage.blind)
