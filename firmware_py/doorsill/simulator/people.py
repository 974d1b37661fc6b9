"""People of many builds, and what they wear and carry."""

import math
from collections.abc import Callable, Collection

import numpy as np
from numpy.random import Generator

from doorsill.simulator.figure import ROOT, Figure, Joint

HEADROOM_M = 2.1  # nobody reaches higher, so that all fit under a lintel
TRUNK, HEAD = 1, 2  # every person's first joints
OUTFITS = ("hat", "hood", "long hair", "backpack", "raised hand", "box")
CRUDE_SHARE = 0.25

Cast = Callable[[Generator, float | None, Collection[str], float | None], Figure]  # makes people, as `person` does


def adult_height(rng: Generator) -> float:
    return float(rng.triangular(1.5, 1.7, 2.0))


def any_outfit(rng: Generator) -> list[str]:
    """What someone in an ordinary crowd might have."""
    on_head = rng.choice(["", "hat", "hood", "long hair", "dark hair"], p=[0.55, 0.12, 0.08, 0.17, 0.08])
    carried = rng.choice(["", "backpack", "bag", "box", "raised hand"], p=[0.6, 0.16, 0.14, 0.05, 0.05])
    return [str(item) for item in (on_head, carried) if item]


def person(
    rng: Generator, height_m: float | None = None, outfit: Collection[str] = (), sway: float | None = None
) -> Figure:
    """Someone whose bare head tops out at `height_m` over the figure's origin.

    `outfit` takes OUTFITS, "dark hair", "bag", "coat", "stoop", "pushing", "pulling" and "wheelchair", which
    lowers the head.
    `sway` is 0 for a statue and 1 for a fidget.
    """
    height_m = height_m or adult_height(rng)
    sway = rng.uniform(0.1, 0.7) if sway is None else sway
    size = height_m / 1.75
    crude = rng.random() < CRUDE_SHARE
    girth = rng.triangular(0.82, 1.0, 1.45)
    wide_m = 0.215 * size * girth**0.45 * rng.uniform(0.92, 1.08)  # to the outside of the shoulders
    deep_m = 0.115 * size * girth
    skull = np.array([0.099, 0.08, 0.115]) * size**0.35 * rng.uniform(0.93, 1.1) * rng.uniform(0.96, 1.04, 3)
    if crude and rng.random() < 0.75:
        skull[:] = rng.uniform(0.09, 0.115) * size**0.35
    neck_m = rng.uniform(-0.02 if crude else 0.015, 0.07) * size
    if "coat" in outfit:
        neck_m = rng.uniform(-0.08, 0.03)
        padding_m = rng.uniform(0.01, 0.07)
        wide_m += padding_m
        deep_m += padding_m
    hip_m = height_m * (0.52 if height_m > 1.4 else 0.48)
    trunk_m = height_m - 2 * skull[2] - neck_m - hip_m  # from the hips to the top of the shoulders

    body = Figure("person", height_m, deep_m + 0.04, deep_m + 0.03, wide_m + 0.01)
    body.stride_m = height_m * rng.uniform(0.72, 0.9)
    body.bob_m = size * rng.uniform(0.015, 0.04)
    lean = 0.0 if crude else rng.triangular(-0.03, 0.03, 0.16)
    lag = rng.uniform(0, 7)
    nod = 0.0 if crude else rng.triangular(-0.15, 0.05, 0.55)
    if "stoop" in outfit:
        lean = rng.uniform(0.1, 0.4)
        nod = rng.uniform(0.2, 0.9)
    body.joints[ROOT] = Joint(
        ROOT, (0, 0, 0), swing=(rng.uniform(0.005, 0.02), 0, 0), fidget=(0.035 * sway, 0.035 * sway, 0.1 * sway)
    )
    body.joint(Joint(ROOT, (0, 0, hip_m), (0, lean, 0), bend=(0, 0.02, 0), swing=(0, 0, rng.uniform(0.03, 0.12))))
    look = (rng.normal(0, 0.05), nod, rng.normal(0, 0.2))
    body.joint(Joint(TRUNK, (0, 0, trunk_m), look, fidget=(0.05 * sway, 0.15 * sway, 0.7 * sway), lag=lag))
    head_centre = (0.0 if crude else 0.015, 0.0, neck_m + skull[2])
    _head(body, rng, head_centre[0], head_centre[2], tuple(skull), outfit, crude)
    if not crude or rng.random() < 0.5:
        body.rod((0, 0, -0.03), (0, 0, neck_m + 0.04), 0.052 * size**0.5, HEAD)

    if crude:
        _crude_trunk(body, rng, hip_m, trunk_m, wide_m, deep_m)
    else:
        _trunk(body, rng, trunk_m, wide_m, deep_m)
    if not crude or rng.random() < 0.5 or {"raised hand", "box", "bag", "pushing", "pulling"} & set(outfit):
        _arms(body, rng, hip_m, trunk_m, wide_m, 0.046 * size * girth**0.5, outfit)
    if "wheelchair" in outfit:
        _seat(body, rng, hip_m, wide_m)
    else:
        _legs(body, rng, hip_m, 0.075 * size * girth**0.6)
    _load(body, rng, trunk_m, deep_m, outfit)

    at_rest = body.skeleton(np.zeros(1), np.zeros((1, 5)))[0, HEAD] @ (*head_centre, 1)
    body.joints[ROOT] = body.joints[ROOT]._replace(offset=(-at_rest[0], 0, body.height_m - at_rest[2] - skull[2]))
    body.back_m += max(at_rest[0], 0) / 2
    return body


def _head(
    body: Figure, rng: Generator, x: float, z: float, skull: tuple[float, ...], outfit: Collection[str], crude: bool
) -> None:
    long_m, wide_m, tall_m = skull
    dark = float(rng.choice([1.0, 1.0, rng.uniform(0.6, 0.95)])) if "dark hair" in outfit else 0.0
    face_too = crude or rng.random() < 0.5
    body.ellipsoid((x, 0, z), (long_m, wide_m, tall_m), HEAD, dark * face_too)
    if not crude:
        hair_m = rng.triangular(0.003, 0.008, 0.03)
        body.ellipsoid((x + long_m * 0.35, 0, z - tall_m * 0.5), (0.06, 0.055, 0.06), HEAD, dark * face_too)  # jaw
        half = (long_m + hair_m, wide_m + hair_m, tall_m * 0.85)
        body.ellipsoid((x - 0.015, 0, z + tall_m * 0.15 + 0.006), half, HEAD, dark)
    if "long hair" in outfit:
        fall_m = rng.uniform(0.16, 0.25)
        half = (long_m * 0.9, wide_m + rng.uniform(0.015, 0.045), fall_m)
        body.pill((x - 0.045, 0, z + tall_m - fall_m - 0.01), half, 0.1, HEAD, dark)
    if "hood" in outfit:
        loose_m = rng.uniform(0.02, 0.045)
        body.pill((x - 0.025, 0, z - 0.03), (long_m + loose_m, wide_m + loose_m, tall_m + 0.06), 0.12, HEAD)
        body.ellipsoid((x - 0.07, 0, z - tall_m), (0.1, 0.14, 0.08), HEAD)
    if "hat" in outfit:
        band_z = z + tall_m * 0.4
        top_z = z + tall_m + min(rng.uniform(0.015, 0.08), HEADROOM_M - body.height_m)
        style = rng.integers(4)
        brim_m = rng.uniform(0.14, 0.21)
        if style == 0:  # flat on top
            body.cylinder((x, 0, (band_z + top_z) / 2), (long_m + 0.01, wide_m + 0.012, (top_z - band_z) / 2), HEAD)
        else:
            body.ellipsoid((x, 0, band_z), (long_m + 0.015, wide_m + 0.018, top_z - band_z), HEAD)
        if style < 2:
            body.cylinder((x, 0, band_z), (brim_m, brim_m * 0.92, 0.006), HEAD)
        elif style == 2:  # a peak
            body.ellipsoid((x + long_m, 0, band_z), (0.085, 0.08, 0.012), HEAD)


def _trunk(body: Figure, rng: Generator, trunk_m: float, wide_m: float, deep_m: float) -> None:
    slope_m = trunk_m * rng.uniform(0.04, 0.11)
    round_m = wide_m * rng.uniform(0.23, 0.3)
    body.pill((0, 0, trunk_m * 0.62), (deep_m, wide_m * 0.8, trunk_m * 0.38), trunk_m * 0.3, TRUNK)
    belly = (deep_m * rng.uniform(0.9, 1.15), wide_m * rng.uniform(0.7, 0.88), trunk_m * 0.42)
    body.pill((0.01, 0, trunk_m * 0.2), belly, trunk_m * 0.25, TRUNK)
    for side in (-1, 1):
        tip = (-0.005, side * (wide_m - round_m), trunk_m - round_m - slope_m)
        body.rod((-0.015, 0, trunk_m - round_m + 0.01), tip, round_m, TRUNK)
    if rng.random() < 0.25:  # a coat
        body.pill((0, 0, trunk_m * 0.1), (deep_m * 1.2, wide_m * 0.92, trunk_m * 0.8), trunk_m * 0.4, TRUNK)


def _crude_trunk(body: Figure, rng: Generator, hip_m: float, trunk_m: float, wide_m: float, deep_m: float) -> None:
    hem_z = -hip_m * rng.choice([0.15, 0.95])
    centre = (0, 0, (trunk_m + hem_z) / 2)
    tall_m = (trunk_m - hem_z) / 2
    style = rng.integers(4)
    if style == 0:
        radius_m = wide_m * rng.uniform(0.75, 0.95)
        body.pill(centre, (radius_m, radius_m, tall_m), radius_m, TRUNK)
        body.back_m = body.front_m = radius_m + 0.01
    elif style == 1:
        body.cylinder(centre, (deep_m, wide_m, tall_m), TRUNK)
    else:
        body.pill(centre, (deep_m * 1.1, wide_m, tall_m), tall_m * rng.uniform(0.12, 0.6), TRUNK)


def _arms(
    body: Figure, rng: Generator, hip_m: float, trunk_m: float, wide_m: float, radius_m: float, outfit: Collection[str]
) -> None:
    upper_m = body.height_m * 0.175
    fore_m = body.height_m * 0.22
    shoulder_z = trunk_m * 0.92 - radius_m
    busy_side = rng.choice([-1, 1])
    swing = rng.uniform(0.1, 0.45)
    reach = rng.uniform(0.25, 1.1)
    ball_hands = rng.random() < 0.25
    for side in (-1, 1):
        shoulder = Joint(TRUNK, (0, side * (wide_m - radius_m), shoulder_z), (side * 0.06, 0, 0), lag=side * np.pi / 2)
        bent = -rng.uniform(0.1, 0.4)
        if "box" in outfit or "pushing" in outfit:
            shoulder = shoulder._replace(rest=(0, -reach, 0))
            bent = 1.3 * reach - 1.65
        elif "pulling" in outfit and side == -1:
            shoulder = shoulder._replace(rest=(-0.15, 0.45, 0))
            bent = 0.0
        elif "raised hand" in outfit and side == busy_side:
            # The forearm points up from an upper arm that is lifted as far as the headroom allows.
            room = (HEADROOM_M - hip_m - shoulder_z - fore_m - radius_m) / upper_m
            lift = min(rng.uniform(1.5, 2.9), math.acos(-min(room, 1)))
            rest = (0, -lift, side * rng.uniform(0.1, 1.7))
            body.half_width_m += upper_m * math.sin(lift) * abs(math.sin(rest[2]))
            body.front_m = max(body.front_m, upper_m * math.sin(lift) * math.cos(rest[2]) + radius_m)
            shoulder = shoulder._replace(rest=rest, fidget=(0.15, 0, 0.2))
            bent = (lift - np.pi) * rng.uniform(0.6, 1)
        else:
            shoulder = shoulder._replace(swing=(0, swing, 0))
        upper = body.joint(shoulder)
        fore = body.joint(Joint(upper, (0, 0, -upper_m), (0, bent, 0), bend=(0, -shoulder.swing[1], 0)))
        body.rod((0, 0, 0), (0, 0, -upper_m), radius_m, upper)
        body.rod((0, 0, 0), (0, 0, 0.08 - fore_m), radius_m * 0.8, fore)
        body.ellipsoid((0, 0, 0.06 - fore_m), (0.055,) * 3 if ball_hands else (0.045, 0.028, 0.085), fore)
        if "bag" in outfit and side == busy_side:
            body.pill((0, side * 0.03, -fore_m - 0.14), (rng.uniform(0.12, 0.2), 0.07, 0.17), 0.05, fore)
            body.half_width_m += 0.06


def _legs(body: Figure, rng: Generator, hip_m: float, radius_m: float) -> None:
    swing = rng.uniform(0.3, 0.42)
    for side in (-1, 1):
        lag = -side * np.pi / 2
        hip = Joint(ROOT, (0, side * radius_m * 1.15, hip_m), bend=(0, -0.12, 0), swing=(0, swing, 0), lag=lag)
        thigh = body.joint(hip)
        shin = body.joint(Joint(thigh, (0, 0, -hip_m / 2), bend=(0, 0.4, 0), swing=(0, 0.38, 0), lag=lag - 1.3))
        body.rod((0, 0, -0.03), (0, 0, -hip_m / 2), radius_m, thigh)
        body.rod((0, 0, 0), (0, 0, 0.08 - hip_m / 2), radius_m * 0.72, shin)
        body.ellipsoid((0.05, 0, 0.04 - hip_m / 2), (hip_m * 0.15, 0.05, 0.045), shin)


def _seat(body: Figure, rng: Generator, hip_m: float, wide_m: float) -> None:
    """A wheelchair, and the legs of someone who sits in it."""
    seat_m = rng.uniform(0.52, 0.62)
    floor_z = hip_m - seat_m
    body.height_m -= floor_z
    body.bob_m = 0.0
    body.back_m = max(body.back_m, 0.35)
    body.front_m = 0.6
    body.half_width_m = wide_m + 0.1
    body.box((-0.18, 0, hip_m + 0.12), (0.02, wide_m, rng.uniform(0.15, 0.3)))
    for side in (-1, 1):
        knee = (hip_m / 2, side * 0.1, hip_m + 0.03)
        body.rod((0, side * 0.1, hip_m), knee, 0.08)
        body.rod(knee, (hip_m / 2 + 0.08, side * 0.1, floor_z + 0.15), 0.055)
        body.ellipsoid((0, side * (wide_m + 0.06), floor_z + 0.3), (0.3, 0.025, 0.3))
        body.box((0.08, side * (wide_m + 0.03), hip_m + 0.16), (0.2, 0.025, 0.015))


def _load(body: Figure, rng: Generator, trunk_m: float, deep_m: float, outfit: Collection[str]) -> None:
    if "backpack" in outfit:
        thick_m = rng.uniform(0.07, 0.13)
        tall_m = trunk_m * rng.uniform(0.35, 0.55)
        centre = (-deep_m - thick_m * 0.8, 0, trunk_m * rng.uniform(0.85, 1.12) - tall_m)
        body.pill(centre, (thick_m, body.half_width_m * 0.72, tall_m), rng.uniform(0.05, 0.12), TRUNK)
        body.back_m += 1.8 * thick_m
    if "box" in outfit:
        long_m, wide_m, tall_m = rng.uniform((0.13, 0.16, 0.1), (0.23, 0.3, 0.24))
        shape = body.ellipsoid if rng.random() < 0.2 else body.box
        shape((deep_m + long_m + 0.02, 0, trunk_m * rng.uniform(0.1, 0.45) + tall_m), (long_m, wide_m, tall_m), TRUNK)
        body.front_m += 2 * long_m
        body.half_width_m = max(body.half_width_m, wide_m)
