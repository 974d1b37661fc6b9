"""Who came together: real people's paths, walked by simulated bodies, filmed, detected and counted."""

import csv
import gzip
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import linear_sum_assignment

from doorsill import PeopleCounter, Pose
from doorsill.results import Crossing
from doorsill.simulator.hall import open_floor
from doorsill.simulator.mounts import MOUNTS, stereo_camera
from doorsill.simulator.rig import Rig, Sensor
from scenery.awkward import EMPTY_S
from scenery.awkward import OPEN_LINE as LINE
from scenery.crowds import read_crowd

SETS = ("shop-street", "tram-stop")
NEAR_M = 2.5  # only the time in which someone is this near the line is filmed
SAME_S, SAME_M = 0.6, 0.45  # a counted crossing this near a true one is that person's


class Walker(NamedTuple):
    t: float
    x: float
    direction: str
    group: str  # as labelled, and empty for someone alone


def _high(rng: Generator) -> Rig:
    """It sees nearly the whole pavement, where the usual mounts see a door's width of it."""
    camera = stereo_camera(rng, 424, 240)
    return Rig(camera, Pose(4.5, 90, 0), Sensor.stereo(rng, camera), (0.2, 0.0))


RIGS: dict[str, Callable[[Generator], Rig]] = {
    "high": _high,
    "overhead": MOUNTS["overhead"],
    "facing": MOUNTS["facing"],
}


def read_walkers(path: Path) -> list[Walker]:
    steps, groups = defaultdict(list), {}
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            steps[row["id"]].append([float(row[key]) for key in "txy"])
            groups[row["id"]] = row["group"]
    walkers = []
    for name, rows in steps.items():
        for before, after in zip(np.array(rows[:-1]), np.array(rows[1:]), strict=True):
            if (before[2] < 0) != (after[2] < 0):
                t, x, _ = before + (after - before) * before[2] / (before[2] - after[2])
                walkers.append(Walker(t + EMPTY_S, x, "in" if before[2] < 0 else "out", groups[name]))
    return walkers


def count_crowd(path: Path, rig: Rig, rng: Generator, length_s: float) -> Iterator[Crossing]:
    world = open_floor(read_crowd(path, rng, -EMPTY_S, length_s))
    near_t = np.sort(np.concatenate([actor.path.t[abs(actor.path.y) < NEAR_M] for actor in world.actors]))
    times = np.arange(0, min(near_t[-1], length_s), 1 / rig.camera.fps)
    times = times[(times < EMPTY_S) | (near_t[np.searchsorted(near_t, times)] - times < 1)]
    counter = PeopleCounter(rig.camera, [rig.line_on_floor(LINE)])
    for depth, t in zip(rig.film(world, times), times.tolist(), strict=True):
        yield from counter.update(depth, t).crossings
    yield from counter.finish().crossings


def identify(crossings: Sequence[Crossing], walkers: Sequence[Walker], rig: Rig) -> dict[int, Walker]:
    """By the crossing's index. A false count has nobody."""

    def distance(crossing: Crossing, walker: Walker) -> float:
        if crossing.direction != walker.direction or abs(crossing.t - walker.t) > SAME_S:
            return math.inf
        aside_m = min(math.dist(point, rig.to_floor(walker.x, 0)) for point in crossing.path)
        return math.hypot((crossing.t - walker.t) / SAME_S, aside_m / SAME_M)

    costs = np.minimum([[distance(crossing, walker) for walker in walkers] for crossing in crossings], 2)
    return {
        row: walkers[column]
        for row, column in zip(*linear_sum_assignment(costs), strict=True)
        if costs[row, column] < 2
    }


def tally_pairs(groups: Sequence[int], walkers: dict[int, Walker]) -> tuple[int, int, int]:
    """Among the counted crossings: pairs rightly joined, all that were joined, and all that came together."""
    joined = {(a, b) for a, b in combinations(range(len(groups)), 2) if groups[a] == groups[b]}
    together = {
        (a, b)
        for a, b in combinations(sorted(walkers), 2)
        if walkers[a].group and (walkers[a].group, walkers[a].direction) == (walkers[b].group, walkers[b].direction)
    }
    return len(joined & together), len(joined), len(together)


def score_groups(path: Path, mount: str, seed: int, length_s: float = math.inf) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    rig = RIGS[mount](rng)
    crossings = list(count_crowd(path, rig, rng, length_s))
    walkers = identify(crossings, read_walkers(path), rig)
    right, joined, together = tally_pairs([crossing.group for crossing in crossings], walkers)
    return {"counted": len(crossings), "pairs": together, "f1": 2 * right / (joined + together)}
