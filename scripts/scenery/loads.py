"""Loads that look like a head or hide one, and things that stir, all made of solids."""

import numpy as np
from numpy.random import Generator

from doorsill.simulator import things
from doorsill.simulator.figure import ROOT, Figure, Joint
from doorsill.simulator.stage import Stage

HIGHEST_M = 2.25


def with_umbrella(stage: Stage) -> Figure:
    """The canopy is a shallow dome, of eight or more panels."""
    rng = stage.rng
    headroom_m = min(HIGHEST_M, stage.rig.pose.height_m - 0.3)
    if headroom_m < 1.85:
        headroom_m = HIGHEST_M  # the camera is beneath it
    body = stage.person(min(rng.uniform(1.5, 1.9), headroom_m - 0.2))
    radius_m, rise_m = rng.uniform(0.38, 0.58), rng.uniform(0.06, 0.28)
    top_m = min(body.height_m + rng.uniform(0.15, 0.42), headroom_m)
    at = (rng.uniform(-0.05, 0.2), rng.uniform(-0.15, 0.15), top_m)
    apex = body.joint(body.joints[0]._replace(offset=at, rest=(rng.normal(0, 0.08), rng.normal(0, 0.08), 0)))
    body.rod((0, 0, 0), (0, 0, -0.8), 0.008, apex)
    if rng.random() < 0.5:
        body.ellipsoid((0, 0, -rise_m / 1.5), (radius_m, radius_m, rise_m / 1.5), apex)
    else:
        for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False):
            slope = np.arctan2(rise_m, radius_m)
            panel = body.joint(body.joints[0]._replace(parent=apex, offset=(0, 0, 0), rest=(0, slope, angle)))
            body.ellipsoid((radius_m * 0.55, 0, 0), (radius_m * 0.58, radius_m * 0.3, 0.02), panel)
    body.back_m = body.front_m = radius_m
    body.under_cover = True
    return body


def with_rucksack(stage: Stage) -> Figure:
    """A tall pack, topped by a roll or a lid at about the height of the head."""
    rng = stage.rng
    body = stage.person()
    thick_m, wide_m = rng.uniform(0.1, 0.16), rng.uniform(0.14, 0.2)
    x, top_m = -rng.uniform(0.12, 0.17) - thick_m, body.height_m + rng.uniform(-0.14, 0.08)
    radius_m = rng.uniform(0.07, 0.125)
    pack_m = top_m - 1.7 * radius_m
    (body.box if rng.random() < 0.3 else body.ellipsoid)((x, 0, pack_m - 0.3), (thick_m, wide_m, 0.33))
    half_m = rng.choice([0.001, rng.uniform(0.03, 0.2)])
    body.rod((x, -half_m, top_m - radius_m), (x, half_m, top_m - radius_m), radius_m)
    body.back_m = thick_m - x
    return body


def with_chair(stage: Stage) -> Figure:
    """Held before the chest, by its seat."""
    rng = stage.rng
    body = stage.person(outfit=["pushing"])
    x, seat_m, back_m = body.front_m + 0.3, rng.uniform(0.85, 1.15), rng.uniform(0.35, 0.5)
    body.box((x, 0, seat_m), (0.21, 0.21, 0.02))
    body.box((x + rng.choice([-0.2, 0.2]), 0, seat_m + back_m / 2), (0.02, 0.21, back_m / 2))
    for ahead_m in (-0.19, 0.19):
        for aside_m in (-0.19, 0.19):
            body.rod((x + ahead_m, aside_m, seat_m), (x + ahead_m, aside_m, seat_m - 0.45), 0.015)
    body.front_m = x + 0.22
    return body


def mop_trolley(rng: Generator) -> Figure:
    """A cleaner's trolley, with a mop standing on its handle."""
    cart = things.trolley(rng)
    x, y = rng.uniform(-0.8, 0.8, 2) * (cart.front_m, cart.half_width_m)
    top_m, half = rng.uniform(1.4, 1.9), rng.uniform(0.08, 0.125) * rng.uniform(0.85, 1.2, 3)
    cart.rod((x, y, 0.5), (x, y, top_m - 0.1), rng.uniform(0.012, 0.022))
    cart.ellipsoid((x, y, top_m - half[2]), tuple(half))
    return cart


def curtain(rng: Generator, width_m: float, top_m: float) -> Figure:
    """Folds that hang from a rail along y, and swing in a wave."""
    thing = Figure("curtain", top_m, 0.05, 0.05, width_m / 2)
    swing, blown, waves_per_m = rng.uniform(0.08, 0.35), rng.uniform(-0.2, 0.2), rng.uniform(1, 5)
    fold_m, half_m, phase = rng.uniform(0.02, 0.05), (top_m - 0.1) / 4, rng.uniform(0, 7)
    for y in np.arange(-width_m / 2, width_m / 2, 1.5 * fold_m):
        lag = phase + y * waves_per_m
        upper = thing.joint(Joint(ROOT, (0, y, top_m), (0, blown, 0), fidget=(0.03, swing, 0), lag=lag))
        lower = thing.joint(Joint(upper, (0, 0, -2 * half_m), fidget=(0.05, swing * 0.6, 0), lag=lag - 1))
        for joint in (upper, lower):
            thing.rod((0, 0, 0), (0, 0, -2 * half_m), fold_m, joint)
    return thing


def bush(rng: Generator) -> Figure:
    top_m, radius_m = rng.uniform(0.9, 1.7), rng.uniform(0.12, 0.35)
    thing = Figure("bush", top_m, radius_m, radius_m, radius_m)
    for x, y, z in rng.uniform(
        (-radius_m, -radius_m, 0.4), (radius_m, radius_m, top_m - 0.1), (rng.integers(6, 25), 3)
    ):
        branch = thing.joint(Joint(ROOT, (0, 0, 0), fidget=(0.07, 0.07, 0.3), lag=rng.uniform(0, 7)))
        thing.ellipsoid((x, y, z), tuple(rng.uniform(0.05, 0.18, 3)), branch, rng.uniform(0, 0.35))
    return thing
