"""Things of any shape, to be carried, pushed or left to roll by. Each stands on the floor over the origin."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from doorsill.simulator.figure import Triple
from scenery.catalogue import Model, Split, load, models
from scenery.meshes import Mesh, ball, box, drum, joined, lathed, stick

MADE_UP_SHARE = 0.55  # of the things in training, for more kinds of shape than the catalogue has
TRUE_SIZE_SHARE = 0.5  # of the models in training; the others are any model at any size


def any_thing(rng: Generator, split: Split, least_m: float, most: Triple, may_tip: bool = False) -> Mesh:
    """It is at least `least_m` long in some direction, or tall if it may not be tipped, and fits in a box of `most`.

    Only training has made-up shapes and models out of scale, so that the other splits hold nothing that it has seen.
    """
    is_training = split == "training"
    if is_training and rng.random() < MADE_UP_SHARE:
        mesh = _MADE_UP[rng.integers(len(_MADE_UP))](rng).grounded()
    else:
        choices = _fitting(split, least_m, most, may_tip)
        if is_training and rng.random() > TRUE_SIZE_SHARE:
            choices = _fitting(split, 0.0, (99, 99, 99), True)
        mesh = load(choices[rng.integers(len(choices))])
    if is_training:
        mesh = mesh.scaled(rng.uniform(0.85, 1.18, 3) * (1, rng.choice([-1, 1]), 1))
    if may_tip and rng.random() < 0.35:
        mesh = mesh.turned(int(rng.integers(2)), float(rng.choice([np.pi / 2, np.pi, rng.uniform(-0.8, 0.8)])))
    mesh = mesh.turned(2, np.pi / 2 * rng.integers(4) + (rng.uniform(0, 1.6) if rng.random() < 0.25 else 0))
    if mesh.size[1] > most[1] and mesh.size[1] > mesh.size[0]:  # it goes through the door end first
        mesh = mesh.turned(2, np.pi / 2)
    size = np.maximum(mesh.size, 0.01)
    length_m = size.max() if may_tip else size[2]
    if not least_m <= length_m <= 1.3 * most[2]:
        mesh = mesh.scaled(rng.uniform(least_m, most[2]) / length_m)
    return mesh.scaled(np.minimum(most / np.maximum(mesh.size, 0.01), 1)).grounded()


@cache
def _fitting(split: Split, least_m: float, most: Triple, may_tip: bool) -> list[Model]:
    """Those that need little or no scaling."""
    things = []
    for model in models(split):
        *plan, tall_m = model.size_m
        is_large = (max(model.size_m) if may_tip else tall_m) >= 0.7 * least_m
        fits = all(np.array([*sorted(plan), tall_m]) <= 1.3 * np.array([*sorted(most[:2]), most[2]]))
        if is_large and fits and not model.is_human:
            things.append(model)
    return things


def _lump(rng: Generator, centre: Triple, half: Triple) -> Mesh:
    style = rng.integers(5)
    if style < 3:
        return (ball, box, drum)[style](centre, half)
    rounding = rng.uniform(0.2, 0.9)
    radii = [1, 1, 0.92, 0.7, 0.35] if style == 3 else [rng.uniform(0.5, 1), 1, 1, rng.uniform(0.4, 1), 0.3]
    heights = [-1, 1 - rounding, 1 - 0.6 * rounding, 1 - 0.28 * rounding, 1 - 0.05 * rounding]
    return lathed(radii, heights).scaled(half).moved(centre)


def _tower(rng: Generator) -> Mesh:
    """A machine, a bin, a cooler or a robot: a few rounded or square sections, one on another."""
    ends_m = np.append(0, np.sort(rng.uniform(0.2, 1, rng.integers(1, 4))))
    ends_m *= rng.uniform(0.8, 1.8) / ends_m[-1]
    half = rng.uniform(0.13, 0.33) * rng.uniform(0.8, 1.2, 2)
    parts = []
    for low_m, high_m in pairwise(ends_m):
        parts.append(_lump(rng, (rng.normal(0, 0.02), 0, (low_m + high_m) / 2), (*half, (high_m - low_m) * 0.55)))
        half = half * rng.uniform(0.6, 1.2)
    return joined(parts)


def _robot(rng: Generator) -> Mesh:
    """A smooth column, perhaps with shelves, under a dome or a screen."""
    radius_m, top_m = rng.uniform(0.16, 0.32), rng.uniform(0.9, 1.7)
    cap = radius_m * rng.uniform((0.25, 0.5, 0.3), (1, 1, 0.8))
    column_m = top_m - cap[2] * rng.uniform(0.8, 2)
    parts = [_lump(rng, (rng.normal(0, 0.04), 0, top_m - cap[2]), tuple(cap))]
    if rng.random() < 0.6:
        return joined([*parts, _lump(rng, (0, 0, column_m / 2), (radius_m, radius_m, column_m / 2))])
    parts += [drum((0, 0, z), (radius_m, radius_m, 0.02)) for z in np.linspace(0.3, column_m, rng.integers(2, 6))]
    parts += [box((0, y, column_m / 2), (0.07, 0.025, column_m / 2)) for y in (-radius_m, radius_m)]
    return joined([*parts, drum((0, 0, 0.15), (radius_m, radius_m, 0.15))])


def _pole(rng: Generator) -> Mesh:
    """A lamp, a drip stand, a sign or balloons."""
    top_m = rng.uniform(1.1, 2.1)
    parts = [drum((0, 0, 0.08), (0.25, 0.25, 0.03)), stick((0, 0, 0), (0, 0, top_m - 0.05), rng.uniform(0.004, 0.03))]
    spread_m = rng.choice([0, 0.1, 0.18])
    for below_m in (0, *rng.exponential(0.25, rng.integers(4))):
        half = rng.uniform(0.05, 0.2) * rng.uniform((0.5, 0.7, 0.7), 1.4)
        parts.append(_lump(rng, (*rng.normal(0, spread_m, 2), top_m - below_m - half[2]), tuple(half)))
    return joined(parts)


def _plant(rng: Generator) -> Mesh:
    top_m, radius_m = rng.uniform(0.8, 2.0), rng.uniform(0.15, 0.45)
    tall_m, leaf_m = min(radius_m * rng.uniform(0.8, 2), top_m / 2.5), radius_m * rng.uniform(0.15, 0.7)
    pot = lathed([0.13, rng.uniform(0.14, 0.25)], [0, rng.uniform(0.25, 0.55)])
    parts = [pot, stick((0, 0, 0), (0, 0, top_m - tall_m), 0.02)]
    for _ in range(int(rng.uniform(0.5, 1.5) * (radius_m / leaf_m) ** 2) + 1):
        centre = rng.uniform(-1, 1, 3) * (radius_m - leaf_m, radius_m - leaf_m, tall_m) * 0.8 + (0, 0, top_m - tall_m)
        parts.append(ball(0, leaf_m * rng.uniform(0.5, 1.3, 3)).turned(1, rng.uniform(0, 3)).moved(centre))
    return joined(parts)


def _rail(rng: Generator) -> Mesh:
    """With clothes on it, from one to as many as fit."""
    long_m, top_m = rng.uniform(0.3, 0.8), rng.uniform(1.3, 1.9)
    parts = [stick((-long_m, 0, top_m), (long_m, 0, top_m), 0.015)]
    parts += [stick((x, 0, 0), (x, 0, top_m), 0.015) for x in (-long_m, long_m)]
    thick_m, kept, hook_m = rng.uniform(0.025, 0.08), rng.uniform(0.3, 1.3), rng.uniform(0, 0.12)
    for x in np.arange(0.08 - long_m, long_m - 0.05, thick_m * rng.uniform(1.6, 3)):
        if rng.random() < kept:
            drop_m = rng.uniform(0.3, 0.6)
            parts.append(_lump(rng, (x, 0, top_m - hook_m - drop_m), (thick_m, rng.uniform(0.18, 0.27), drop_m)))
    return joined(parts)


def _pile(rng: Generator) -> Mesh:
    """Sacks, boxes and rolls on a pallet or a barrow."""
    half_m, top_m = rng.uniform(0.15, 0.45, 2), rng.uniform(0.6, 1.7)
    parts = [box((0, 0, top_m * 0.25), (*half_m, top_m * 0.25))]
    for _ in range(rng.integers(2, 9)):
        half = rng.uniform(0.08, 0.3), rng.uniform(0.08, 0.3), rng.uniform(0.08, 0.3)
        x, y = rng.uniform(-0.7, 0.7, 2) * half_m
        parts.append(_lump(rng, (x, y, rng.uniform(0.45, 0.9) * top_m), half))
    return joined(parts)


def _chair(rng: Generator) -> Mesh:
    seat_m, back_m, bow = rng.uniform(0.42, 0.6), rng.uniform(0.35, 0.7), rng.uniform(0, 2.5)
    parts = [(box if rng.random() < 0.5 else drum)((0, 0, seat_m), (0.23, 0.23, 0.03))]
    parts += [stick((x, y, 0), (x, y, seat_m), 0.015) for x in (-0.19, 0.19) for y in (-0.19, 0.19)]
    thick_m = rng.uniform(0.012, 0.05)
    for y in np.linspace(-0.21, 0.21, 9):
        tall_m = back_m * (1 - bow * y * y) / 2
        parts.append(box((bow * y * y - 0.24, y, seat_m + tall_m), (thick_m, 0.03, tall_m)))
    return joined(parts)


def _pram(rng: Generator) -> Mesh:
    bed_m, handle_m = rng.uniform(0.5, 0.8), rng.uniform(0.98, 1.12)
    hood = ball((rng.choice([-0.2, 0.2]), 0, bed_m + 0.1), rng.uniform((0.17, 0.19, 0.2), (0.3, 0.25, 0.35)))
    parts = [_lump(rng, (0, 0, bed_m - 0.1), (0.42, 0.23, 0.17)), hood]
    parts += [stick((-0.3, y, bed_m), (-0.62, y, handle_m), 0.015) for y in (-0.22, 0.22)]
    return joined([*parts, stick((-0.62, -0.22, handle_m), (-0.62, 0.22, handle_m), 0.018), ball((0, 0, 0.1), 0.1)])


def _dog(rng: Generator) -> Mesh:
    """Standing or sitting."""
    tilt, scale = float(rng.choice([0, rng.uniform(0.7, 1.1)])), rng.uniform(0.85, 1.25)
    trunk = ball(0, (0.36, 0.13, 0.15)).turned(1, -tilt).moved((0, 0, 0.52 - 0.17 * tilt))
    head = np.array([0.42 - 0.22 * tilt, 0, 0.72 + 0.05 * tilt])
    legs = [stick((x, y, 0), (x, y, 0.45), 0.035) for x in (-0.25, 0.22) for y in (-0.08, 0.08)]
    muzzle = ball(np.add(head, (0.12, 0, -0.03)), (0.09, 0.045, 0.045))
    return joined([trunk, ball(head, (0.1, 0.08, 0.09)), muzzle, *legs]).scaled(scale)


def _frame(rng: Generator) -> Mesh:
    """A ladder, an easel or a bicycle: thin bars at any angle."""
    corners = rng.uniform((-0.6, -0.25, 0), (0.6, 0.25, rng.uniform(1, 2)), (rng.integers(4, 12), 3))
    return joined(stick(a, b, rng.uniform(0.012, 0.05)) for a, b in pairwise(corners))


def _slab(rng: Generator) -> Mesh:
    """A board, a mattress, a rolled carpet or a crate."""
    return _lump(rng, (0, 0, 0), tuple(rng.uniform((0.015, 0.1, 0.3), (0.3, 0.5, 1))))


_MADE_UP: list[Callable[[Generator], Mesh]] = [
    _tower,
    _robot,
    _robot,
    _robot,
    _robot,
    _pole,
    _pole,
    _plant,
    _plant,
    _rail,
    _rail,
    _pile,
    _chair,
    _pram,
    _dog,
    _frame,
    _slab,
]
