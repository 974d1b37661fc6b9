"""Real people's paths, walked by simulated bodies through an opening along y = 0."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from doorsill import Line, Pose
from doorsill.shapes import Point
from doorsill.simulator.hall import FPS, Hall, open_floor
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.people import Cast, person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.truth import true_crossings
from doorsill.simulator.world import Actor, Trajectory

OPENING = Line("main", (-3.0, 0.0), (3.0, 0.0))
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


def _opening_rig(rng: Generator, pose: Pose, position: Point, heading_deg: float) -> Rig:
    camera = stereo_camera(rng, 424, 240, FPS)
    return Rig(camera, pose, Sensor.stereo(rng, camera), position, heading_deg + rng.uniform(-8, 8))


def rigs_above_opening(rng: Generator) -> list[Rig]:
    """Two sensors side by side, 3 m up."""
    return [
        _opening_rig(rng, Pose(3.0, rng.uniform(86, 90)), (x, rng.uniform(-0.1, 0.1)), rng.choice([0, 180]))
        for x in (-0.7, 0.7)
    ]


def rigs_facing_opening(rng: Generator) -> list[Rig]:
    """Two tilted sensors, one on each side of it."""
    return [
        _opening_rig(rng, Pose(*rng.uniform((2.5, 32, -3), (2.8, 37, 3))), (rng.uniform(-0.4, 0.4), y), heading_deg)
        for y, heading_deg in ((-2.4, 0), (2.4, 180))
    ]


def build_opening(rigs: Sequence[Rig], seed: int, crowd: list[Actor]) -> Hall:
    """Until the last of the crowd has gone."""
    world = open_floor(crowd)
    times = np.arange(0, max(actor.path.t[-1] for actor in crowd) + 1, 1 / FPS)
    return Hall(seed, rigs, world, OPENING, times, true_crossings(world, OPENING))


def facing_rigs(rng: Generator) -> list[Rig]:
    """Two tilted sensors that face each other across a hall."""
    camera = stereo_camera(rng, 424, 240, FPS)
    return [
        Rig(
            camera,
            Pose(rng.uniform(2.4, 2.6), rng.uniform(32, 37), rng.uniform(-3, 3)),
            Sensor.stereo(rng, camera),
            (side * 2.6, rng.uniform(-0.4, 0.4)),
            side * 90 + rng.uniform(-8, 8),
        )
        for side in (-1, 1)
    ]
