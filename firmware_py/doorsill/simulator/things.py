"""What must never be counted."""

from itertools import product

import numpy as np
from numpy.random import Generator

from doorsill.simulator.figure import Figure

CAGE_M = 1.6


def block(kind: str, half_x_m: float, half_y_m: float, top_m: float, bottom_m: float = 0.0, dark: float = 0) -> Figure:
    thing = Figure(kind, top_m, half_x_m, half_x_m, half_y_m)
    thing.box((0, 0, (top_m + bottom_m) / 2), (half_x_m, half_y_m, (top_m - bottom_m) / 2), dark=dark)
    return thing


def _frame(kind: str, long_m: float, wide_m: float, top_m: float) -> Figure:
    """Four posts on a deck."""
    thing = Figure(kind, top_m, long_m, long_m, wide_m)
    thing.box((0, 0, 0.15), (long_m, wide_m, 0.03))
    for x, y in product((-long_m, long_m), (-wide_m, wide_m)):
        thing.box((x, y, top_m / 2), (0.013, 0.013, top_m / 2))
    return thing


def _rails(thing: Figure, z: float) -> None:
    for side in (-1, 1):
        thing.box((0, side * thing.half_width_m, z), (thing.front_m, 0.011, 0.011))
        thing.box((side * thing.front_m, 0, z), (0.011, thing.half_width_m, 0.011))


def _parcels(thing: Figure, rng: Generator, bottom_m: float, top_m: float) -> None:
    for x, y in product((-0.5, 0.5), repeat=2):
        tall_m = (top_m - bottom_m) / 2 * rng.uniform(0.4, 1)
        half = (thing.front_m * rng.uniform(0.35, 0.49), thing.half_width_m * rng.uniform(0.35, 0.49), tall_m)
        shape = (thing.box, thing.box, thing.cylinder, thing.ellipsoid)[rng.integers(4)]
        shape((x * thing.front_m, y * thing.half_width_m, bottom_m + tall_m), half)


def _round_goods(thing: Figure, rng: Generator, top_m: float) -> None:
    """Bags, balls and melons, some just the size of a head."""
    for _ in range(rng.integers(1, 4)):
        half = rng.uniform(0.08, 0.18) * rng.uniform(0.85, 1.15, 3)
        x, y = rng.uniform(-1, 1, 2) * (thing.front_m - half[0], thing.half_width_m - half[1])
        thing.ellipsoid((x, y, top_m + rng.uniform(-0.25, 0.2) - half[2]), tuple(half))


def trolley(rng: Generator) -> Figure:
    """A closed box or a basket, with or without goods."""
    long_m, wide_m, top_m = rng.uniform((0.3, 0.22, 0.75), (0.5, 0.32, 1.08))
    if rng.random() < 0.25:
        thing = block("trolley", long_m, wide_m, top_m, 0.12)
    else:
        thing = _frame("trolley", long_m, wide_m, top_m)
        _rails(thing, top_m)
        deck_m, mesh = rng.uniform(0.4, 0.65), rng.choice([0, 0.4])  # wire mesh reads in patches
        thing.box((0, 0, deck_m), (long_m, wide_m, 0.02))
        middle_m = (top_m + deck_m) / 2
        tall_m = (top_m - deck_m) / 2
        for side in (-1, 1):
            thing.box((0, side * wide_m, middle_m), (long_m, 0.01, tall_m), dark=mesh)
            thing.box((side * long_m, 0, middle_m), (0.01, wide_m, tall_m), dark=mesh)
        if rng.random() < 0.5:
            _parcels(thing, rng, deck_m, top_m + rng.uniform(-0.1, 0.2))
    if rng.random() < 0.5:
        handle_m = rng.uniform(1.0, 1.12)
        thing.rod((-long_m, -wide_m, handle_m), (-long_m, wide_m, handle_m), 0.02)
    if rng.random() < 0.55:
        _round_goods(thing, rng, top_m + 0.05)
    return thing


def roll_cage(rng: Generator) -> Figure:
    """Solid, empty or partly loaded."""
    long_m = rng.uniform(0.35, 0.42)
    wide_m = rng.uniform(0.28, 0.36)
    style = rng.integers(3)
    if style == 0:
        return block("roll cage", long_m, wide_m, CAGE_M, 0.12)
    thing = _frame("roll cage", long_m, wide_m, CAGE_M)
    for z in np.linspace(CAGE_M, 0.15, rng.integers(3, 7), endpoint=False):
        _rails(thing, z)
    for along, side in product(np.linspace(-1, 1, rng.choice([0, 5, 8])), (-1, 1)):
        thing.box((along * long_m, side * wide_m, CAGE_M / 2), (0.008, 0.008, CAGE_M / 2))
    if style == 1 or rng.random() < 0.3:
        load_m = rng.uniform(0.9, CAGE_M)
        if rng.random() < 0.7:
            _parcels(thing, rng, 0.18, load_m)
        else:
            thing.box(
                (0, 0, load_m / 2), (long_m * rng.uniform(0.5, 0.95), wide_m * rng.uniform(0.6, 0.95), load_m / 2)
            )
        if rng.random() < 0.3:
            _round_goods(thing, rng, load_m)
    return thing


def suitcase(rng: Generator) -> Figure:
    """Tipped forward on its wheels, with the handle drawn out."""
    thick_m, wide_m, tall_m = rng.uniform((0.1, 0.17, 0.26), (0.15, 0.24, 0.38))
    thing = Figure("suitcase", 2 * tall_m, thick_m + 0.05, 0.45, wide_m)
    thing.joints[0] = thing.joints[0]._replace(rest=(0, rng.uniform(0.3, 0.6), 0))
    thing.box((0, 0, tall_m + 0.06), (thick_m, wide_m, tall_m))
    for side in (-1, 1):
        thing.box((thick_m, side * 0.07, 0.55), (0.01, 0.01, 0.5))
    return thing


def door_leaf(width_m: float, height_m: float) -> Figure:
    """Hinged at its origin."""
    thing = Figure("door", height_m, 0.0, width_m, 0.025)
    thing.box((width_m / 2, 0, height_m / 2), (width_m / 2, 0.022, height_m / 2))
    thing.box((width_m - 0.12, 0, 1.03), (0.06, 0.07, 0.012))
    return thing


def _stand(kind: str, top_m: float, radius_m: float) -> Figure:
    thing = Figure(kind, top_m, radius_m, radius_m, radius_m)
    thing.cylinder((0, 0, 0.02), (0.15, 0.15, 0.02))
    thing.cylinder((0, 0, top_m / 2), (0.018, 0.018, top_m / 2))
    return thing


def globe_lamp(rng: Generator) -> Figure:
    top_m = rng.uniform(1.45, 1.85)
    radius_m = rng.uniform(0.09, 0.15)
    thing = _stand("lamp", top_m, 0.15)
    thing.ellipsoid((0, 0, top_m - radius_m), (radius_m, radius_m, radius_m))
    return thing


def coat_stand(rng: Generator) -> Figure:
    top_m = rng.uniform(1.65, 1.9)
    thing = _stand("coat stand", top_m, 0.22)
    thing.ellipsoid((0, 0, top_m - 0.04), (0.04, 0.04, 0.04))
    for angle in np.arange(4) * np.pi / 2:
        x, y = np.cos(angle), np.sin(angle)
        thing.rod((0, 0, top_m - 0.25), (0.17 * x, 0.17 * y, top_m - 0.1), 0.012)
        if rng.random() < 0.45:
            drop_m = rng.uniform(0.35, 0.55)
            half = (0.08 + 0.07 * abs(y), 0.08 + 0.07 * abs(x), drop_m)
            thing.pill((0.12 * x, 0.12 * y, top_m - 0.14 - drop_m), half, 0.25)
    return thing


def cabinet(rng: Generator) -> Figure:
    return block("furniture", rng.uniform(0.18, 0.3), rng.uniform(0.2, 0.35), rng.uniform(0.8, 1.9))


def furniture(rng: Generator) -> Figure:
    """A cabinet, a table or a potted plant."""
    style = rng.integers(3)
    if style == 0:
        return cabinet(rng)
    if style == 1:
        thing = _frame("furniture", rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.4), rng.uniform(0.7, 1.05))
        thing.box((0, 0, thing.height_m), (thing.front_m, thing.half_width_m, 0.02))
        return thing
    thing = _stand("furniture", rng.uniform(0.9, 1.7), 0.3)
    thing.cylinder((0, 0, 0.2), (0.18, 0.18, 0.2))
    for x, y, z in rng.uniform((-0.17, -0.17, 0.5), (0.17, 0.17, thing.height_m), (9, 3)):
        thing.ellipsoid((x, y, z), tuple(rng.uniform(0.04, 0.16, 3)), dark=0.25)
    return thing


def blob(rng: Generator) -> Figure:
    """A ragged false reading at head height, as blinds or a shiny floor make."""
    thing = Figure("blob", rng.uniform(1.3, 1.9), 0, 0, 0)
    for x, y, z in rng.normal(0, 0.05, (rng.integers(1, 4), 3)):
        thing.ellipsoid((x, y, z + thing.height_m - 0.1), tuple(rng.uniform(0.05, 0.15, 3)), dark=rng.uniform(0, 0.3))
    return thing
