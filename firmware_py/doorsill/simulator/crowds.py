"""Real people's paths, walked by simulated bodies."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from doorsill.simulator import things
from doorsill.simulator.people import Cast, person
from doorsill.simulator.world import Actor, Trajectory, World

SHORTEST_S = 1.0
WORN = ("", "", "", "", "hat", "hood", "long hair")  # a load would stick into the next person of a dense crowd


def read_crowd(path: Path, rng: Generator, start_s: float, end_s: float, cast: Cast = person) -> list[Actor]:
    """Those of a gzipped CSV of `id,t,x,y` and perhaps `height_m` who are about in that span, timed from its start."""
    rows_by_id = defaultdict(list)
    with gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows_by_id[row["id"]].append([float(row.get(key) or 0) for key in ("t", "x", "y", "height_m")])
    actors = []
    for rows in rows_by_id.values():
        t, x, y, heights_m = np.array(rows).T
        if t[0] < end_s and t[-1] > start_s and t[-1] - t[0] >= SHORTEST_S:
            body = cast(rng, float(heights_m[0]) or None, [str(rng.choice(WORN))], None)
            actors.append(Actor(body, Trajectory.through(t - start_s, x, y, smooth_steps=4)))
    return actors


def open_floor(actors: Iterable[Actor] = ()) -> World:
    """With no walls or furniture."""
    return World([Actor(things.block("floor", 12, 12, 0, -0.1), Trajectory.still(0, 0))], [], list(actors))
