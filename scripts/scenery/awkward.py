"""Scenes in awkward places, with awkward loads, and beside things that stir."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from doorsill.shapes import Line
from doorsill.simulator import things
from doorsill.simulator.figure import Figure
from doorsill.simulator.hall import open_floor
from doorsill.simulator.people import any_outfit
from doorsill.simulator.rig import textures
from doorsill.simulator.scripts import Script, family, hang_leaf, keep_clear_of, walkers, with_cart
from doorsill.simulator.stage import Stage
from doorsill.simulator.world import Actor, Trajectory
from doorsill.vision.arrays import Floats
from scenery import loads
from scenery.crowds import WORN, read_crowd

PASSERS = 12
TILE_M, TILES = 0.2, 50
EMPTY_S = 2.0  # before a real crowd begins, for the floor to be found
OPEN_LINE = Line("main", (-10, 0), (10, 0))


def _tile_floor(stage: Stage, shiny_share: float, mirrors: bool) -> None:
    """Patches of floor give no reading, or show the ceiling as far beneath it as that is above."""
    field = np.roll(textures(TILES, TILES, 1)[1], stage.rng.integers(TILES, size=2), (0, 1))
    floor = Figure("floor", 0, 0, 0, 0)
    for row, column in product(range(TILES), repeat=2):
        if field[row, column] > shiny_share:
            floor.box(((column - TILES / 2) * TILE_M, (row - TILES / 2) * TILE_M, 0), (TILE_M / 2, TILE_M / 2, 0.001))
    ceiling_m = stage.rig.pose.height_m + stage.rng.uniform(0.05, 0.4)
    floor.box((0, 0, -ceiling_m if mirrors else -0.01), (20, 20, 0.001), dark=0 if mirrors else 1)
    stage.world.shell[0] = Actor(floor, Trajectory.still(0, 0))
    if mirrors:
        stage.rig = replace(stage.rig, sensor=replace(stage.rig.sensor, far_m=stage.rig.sensor.far_m * 1.5))


def shiny_floor(stage: Stage, shares: tuple[float, float], mirrors: bool = False) -> None:
    _tile_floor(stage, stage.rng.uniform(*shares), mirrors)
    walkers(stage, PASSERS)


def upside_down(stage: Stage) -> None:
    rig = stage.rig
    pose = replace(rig.pose, roll_deg=rig.pose.roll_deg % 360 - 180)
    stage.rig = replace(rig, camera=replace(rig.camera, pose=None), pose=pose, heading_deg=rig.heading_deg + 180)
    walkers(stage, PASSERS)


def wall_close(stage: Stage) -> None:
    """The line is drawn so near the wall that people are last seen just past it."""
    y = stage.wall_y + 0.25
    stage.line = replace(stage.line, start=(stage.line.start[0], y), end=(stage.line.end[0], y))
    walkers(stage, PASSERS)


def stairs(stage: Stage, rises: bool = False, starts_m: tuple[float, float] | None = None) -> None:
    """A flight between two walls. It passes beneath a camera that looks down.

    From a tilted one it falls away or `rises`, and starts somewhere between these distances before the line.
    """
    rng, (camera_x, camera_y) = stage.rng, stage.rig.position
    looks_down = stage.rig.pose.tilt_deg > 60
    run_m, rise_m, steps = rng.uniform(0.26, 0.32), rng.uniform(0.14, 0.18), int(rng.integers(8, 15))
    way = stage.side() if looks_down else -1 if rises else 1
    start_y = rng.uniform(*starts_m) if starts_m else 0.6
    middle_y = rng.uniform(-0.3, 0.3) if looks_down else start_y - steps * run_m / 2

    def climb_m(y: Floats) -> Floats:
        return np.asarray(np.clip(way * (y - middle_y) / run_m, -steps / 2, steps / 2) * rise_m)

    def ground_m(y: Floats) -> Floats:
        return np.asarray(climb_m(y) - climb_m(np.array(camera_y)))

    flight = Figure("floor", 0, 0, 0, 0)
    for y in middle_y + np.arange(-30.5 - steps % 2 / 2, 30) * run_m:
        flight.box((0, y, float(ground_m(y)) - 2), (8, run_m / 2, 2))
    stage.world.shell, stage.world.fixtures = [Actor(flight, Trajectory.still(0, 0))], []
    for side in (-1, 1):
        x = side * (max(stage.jamb_m, side * camera_x) + rng.uniform(0.2, 0.8))
        stage.world.fixtures.append(Actor(things.block("wall", 0.05, 9, 5, -4), Trajectory.still(x, 0)))
    walkers(stage, PASSERS)
    stage.world.actors = [replace(actor, ground_m=ground_m) for actor in stage.world.actors]


def carriers(stage: Stage, make: Callable[[Stage], Figure]) -> None:
    for _ in range(4):
        stage.send_one(make(stage))


def _in_winter(stage: Stage) -> Figure:
    """Broad and hunched, or bowed over a phone."""
    return stage.person(outfit=[*any_outfit(stage.rng), *stage.rng.choice(["coat", "stoop"], 2)])


def toddlers(stage: Stage) -> None:
    for _ in range(2):
        stage.send(partial(family, stage, stage.rng.uniform(0.83, 0.95)))
    stage.send_one(stage.person(stage.rng.uniform(0.83, 0.95)), speed_m_s=stage.rng.uniform(0.5, 1))


def mop_trolleys(stage: Stage) -> None:
    for _ in range(4):
        stage.send(partial(with_cart, stage, loads.mop_trolley), gap_s=3)


def arm_in_arm(stage: Stage) -> None:
    """Shoulder to shoulder, with their heads leaning together."""

    def make() -> list[Actor]:
        pair = [stage.person(), stage.person()]
        for body in pair:
            body.half_width_m *= stage.rng.uniform(0.75, 1)
        path = stage.walk(stage.side(), stage.lane() * 0.3, stage.rng.uniform(0.6, 1.3))
        return [Actor(body, path.beside(0, side * body.half_width_m)) for side, body in zip((-1, 1), pair, strict=True)]

    for _ in range(3):
        stage.send(make)


def crowd(stage: Stage, speeds_m_s: tuple[float, float], gaps_m: tuple[float, float]) -> None:
    """Three files, shoulder to shoulder."""
    rng, way, speed = stage.rng, stage.side(), stage.rng.uniform(*speeds_m_s)
    for lane in (-1, 0, 1):
        path = stage.walk(way, lane * min(rng.uniform(0.32, 0.45), stage.lane_m), speed)
        path = path.later(stage.empty_s - path.t[0])
        for behind_m in np.cumsum(rng.uniform(*gaps_m, 5)):
            body = stage.person(outfit=[str(rng.choice(WORN))])
            sway_m = 0.04 * np.sin(path.t * rng.uniform(1, 4) + rng.uniform(0, 7)) + rng.uniform(-0.05, 0.05)
            stage.world.actors.append(Actor(body, replace(path, x=path.x + sway_m).later(behind_m / speed)))


def streams(stage: Stage) -> None:
    """Files of people cross an open floor in any direction, so that many pass along the picture's edge."""
    rng, actors = stage.rng, []
    heading = np.exp(1j * rng.choice([np.pi / 2, rng.uniform(0, np.pi)]))
    is_dense = rng.random() < 0.5
    lanes_m = np.cumsum(rng.uniform(0.4, 0.65 if is_dense else 1.2, rng.integers(3, 6)))
    way, speed_m_s = stage.side(), rng.uniform(0.5, 1.5)
    for lane_m in lanes_m - lanes_m.mean() + rng.uniform(-1, 1):
        if not is_dense:
            way, speed_m_s = stage.side(), rng.uniform(0.7, 1.7)
        for behind_m in np.cumsum(rng.uniform(0.35, 0.9 if is_dense else 2.0, 4 if is_dense else 2)):
            ends = (heading * complex(way * along_m, lane_m + rng.normal(0, 0.05)) for along_m in (-2.5, 2.5))
            path = Trajectory.walk([(end.real, end.imag) for end in ends], speed_m_s)
            actors.append(Actor(stage.person(outfit=[str(rng.choice(WORN))]), path.later(0.5 + behind_m / speed_m_s)))
    stage.world = open_floor(actors)
    stage.end_s = 0.0


def press(stage: Stage) -> None:
    """A knot of people shuffle over an open floor, so close that their heads nearly touch."""
    rng, actors = stage.rng, []
    heading = np.exp(1j * rng.choice([np.pi / 2, -np.pi / 2, rng.uniform(0, 2 * np.pi)]))
    apart_m, speed_m_s = rng.uniform(0.19, 0.33), rng.uniform(0.35, 0.7)
    spots: list[complex] = []
    for x, y in rng.uniform(-1, 1, (rng.integers(4, 30), 2)) * rng.uniform(0.3, 0.8, 2):
        if all(abs(complex(x, y) - other) > apart_m for other in spots):
            spots.append(complex(x, y))
    for spot in spots:
        ends = (heading * (spot + along_m + complex(*rng.normal(0, 0.025, 2))) for along_m in (-2, 2))
        path = Trajectory.walk([(end.real, end.imag) for end in ends], speed_m_s)
        actors.append(Actor(stage.person(outfit=[str(rng.choice(WORN))]), path.later(0.5)))
    stage.world = open_floor(actors)
    stage.end_s = 0.0


def real_crowd(stage: Stage, path: Path, length_s: float) -> None:
    """The start of a real crowd's paths, on an open floor. Whoever crosses outside the view is among the hidden."""
    stage.world = open_floor(read_crowd(path, stage.rng, -EMPTY_S, length_s - EMPTY_S, stage.cast))
    stage.line = OPEN_LINE
    stage.stop_s = length_s


def curtain(stage: Stage) -> None:
    """It hangs along or across the way, to one side, and blows about."""
    side, width_m = stage.side(), stage.rng.uniform(0.8, 2.2)
    cloth = loads.curtain(stage.rng, width_m, min(stage.rng.uniform(1.9, 2.4), max(stage.rig.pose.height_m - 0.2, 2)))
    if stage.rng.random() < 0.5:
        spot = Trajectory.still(side * stage.rng.uniform(0.55, 1), stage.rng.uniform(-0.3, 0.3))
    else:
        spot = Trajectory.still(side * (0.2 + width_m / 2), stage.rng.uniform(-0.6, 0.6), np.pi / 2)
    if stage.rng.random() < 0.4:  # right across a way that nobody takes
        spot = Trajectory.still(0, stage.side() * stage.rng.uniform(0.1, 0.8), np.pi / 2)
    else:
        keep_clear_of(stage, side, 2, 6)
    stage.world.actors.append(Actor(cloth, spot))
    stage.end_s = 16


def bush(stage: Stage) -> None:
    """Leaves that stir, and give a reading only now and then."""
    side, rng = stage.side(), stage.rng
    keep_clear_of(stage, side, 2, 4)
    stage.end_s = 16
    spot = Trajectory.still(side * rng.uniform(0.4, 1.1), rng.uniform(-0.6, 0.8))
    starts_s = np.cumsum(rng.uniform(0.3, 2.5, 20))
    spans = [(start_s, start_s + rng.uniform(0.2, 2)) for start_s in starts_s]
    stage.world.actors.append(Actor(loads.bush(rng), spot, only=spans))


def leaf_ajar(stage: Stage) -> None:
    """A door leaf swings in beneath the camera, and stays a while."""
    if stage.rig.pose.tilt_deg < 60:
        opening_s = 1.0
    else:
        opening_s, stage.wall_y = stage.rng.uniform(0.5, 2), -stage.rng.uniform(0.5, 1.3)
    knots = [(0.0, 0.0)]
    for _ in range(3):
        start_s, angle = knots[-1][0] + 1, stage.rng.uniform(25, 100)
        knots += [(start_s, 0), (start_s + opening_s, angle), (start_s + 4, angle * 0.9), (start_s + 5, 0)]
    stage.world.fixtures = []
    hang_leaf(stage, 1, knots)


PLACES = {
    "floor-unread": Script(partial(shiny_floor, shares=(0.85, 0.95)), "any", (10,)),
    "floor-mirrors": Script(partial(shiny_floor, shares=(0.25, 0.45), mirrors=True), "any", (10,)),
    "wall-close": Script(wall_close, "any", (10,)),
    "stairs": Script(stairs, "wide", (10,)),
    "upside-down": Script(upside_down, "any", (10,)),
    "passers": Script(partial(walkers, count=PASSERS), "any", (10,)),
}
FLIGHTS = {  # for tilted cameras, which see much of a landing, or none
    "stairs-down": Script(partial(stairs, starts_m=(-0.3, 2.5)), "wide", (10,)),
    "stairs-up": Script(partial(stairs, rises=True, starts_m=(-0.6, 1.2)), "wide", (10,)),
}
LOADS = {
    "umbrellas": Script(partial(carriers, make=loads.with_umbrella), "wide", (10, 15)),
    "toddlers": Script(toddlers, "wide", (10, 15)),
    "rucksacks": Script(partial(carriers, make=loads.with_rucksack), "any", (10, 15)),
    "chairs": Script(partial(carriers, make=loads.with_chair), "any", (10, 15)),
    "coats": Script(partial(carriers, make=_in_winter), "wide", (10, 15)),
    "mop-trolleys": Script(mop_trolleys, "wide", (10, 15)),
    "arm-in-arm": Script(arm_in_arm, "wide", (10, 15)),
}
CROWDS = {
    "throng": Script(partial(crowd, speeds_m_s=(0.5, 1.2), gaps_m=(0.48, 0.9)), "wide", (10,)),
    "crush": Script(partial(crowd, speeds_m_s=(0.25, 0.45), gaps_m=(0.27, 0.45)), "wide", (10,)),
}
STIRRING = {
    "curtain": Script(curtain, "wide", (10,)),
    "bush": Script(bush, "wide", (10,)),
    "leaf-ajar": Script(leaf_ajar, "leaf", (10,)),
}
