"""Modelled people, dressed and posed to play the simulator's scripts."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from doorsill.simulator.figure import ROOT, Figure
from doorsill.simulator.people import HEADROOM_M, adult_height
from scenery.bodies import CHEST_JOINT, HEAD_JOINT, NECK, Arm, Body, Posture, any_body
from scenery.catalogue import Split, load, models
from scenery.drawing import MeshFigure
from scenery.meshes import Mesh, ball, box, drum, joined, lathed, stick

DOWN = (0.0, 0.1, -1.0)


@dataclass(frozen=True)
class Modelled:
    """A cast for a stage. It takes what `doorsill.simulator.people.person` takes."""

    split: Split

    def __call__(
        self, rng: Generator, height_m: float | None = None, outfit: Collection[str] = (), sway: float | None = None
    ) -> Body:
        padding_m = rng.uniform(0.015, 0.05) if "coat" in outfit else rng.triangular(0, 0.003, 0.025)
        dark_hair = float(rng.choice([1.0, 1.0, rng.uniform(0.6, 0.95)])) if "dark hair" in outfit else 0.0
        body = any_body(rng, height_m or adult_height(rng), self.split, padding_m, dark_hair)
        body.sway = rng.uniform(0.1, 0.7) if sway is None else sway
        _dress_head(body, rng, outfit, dark_hair)
        posture = Posture(rng.triangular(-0.05, 0.02, 0.14), rng.triangular(-0.15, 0.05, 0.5))
        if "stoop" in outfit:
            posture = Posture(rng.uniform(0.1, 0.45), rng.uniform(0.2, 0.8))
        posture = _busy_arms(body, rng, posture, outfit)
        if "wheelchair" in outfit:
            seat(body, rng, posture, _wheelchair(rng, body.half_width_m), rng.uniform(0.05, 0.13))
        else:
            body.take_posture(posture)
        return body


def reaching(rng: Generator, lift: float) -> Arm:
    """Forward, with the upper arm lifted from hanging by `lift` radians, and the forearm about level."""
    upper = np.sin(lift), rng.uniform(0, 0.3), -np.cos(lift)
    return upper, (1.0, rng.uniform(-0.4, 0.1), rng.uniform(-0.4, 0.3))


def raised(rng: Generator) -> Arm:
    upper = rng.uniform(0, 1), rng.uniform(0.1, 1), rng.uniform(-0.2, 1.2)
    return upper, (rng.uniform(-0.2, 0.4), rng.uniform(-0.5, 0.3), 1.0)


def seat(body: Body, rng: Generator, posture: Posture, chair: Mesh, raised_m: float) -> None:
    body.strides = False
    lap = reaching(rng, rng.uniform(0, 0.4))
    seated = posture._replace(hips=rng.uniform(1.2, 1.5), knees=rng.uniform(-0.35, 0), left_arm=lap, right_arm=lap)
    body.take_posture(seated, raised_m=raised_m)
    body.attach(chair.moved((body.shift[0], 0, 0)), ROOT)


def _wheelchair(rng: Generator, half_width_m: float) -> Mesh:
    parts = [
        box((-0.17, 0, 0.7), (0.025, half_width_m, rng.uniform(0.15, 0.35))),
        box((0.25, 0, 0.45), (0.35, 0.2, 0.03)),
    ]
    for side in (-1, 1):
        parts.append(ball((0, side * (half_width_m + 0.05), 0.3), (0.3, 0.025, 0.3)))
        parts.append(box((0.08, side * (half_width_m + 0.02), 0.7), (0.2, 0.025, 0.015)))
        parts.append(stick((-0.17, side * 0.2, 0.92), (-0.33, side * 0.2, 0.92), 0.015))
    return joined(parts)


def _dress_head(body: Body, rng: Generator, outfit: Collection[str], dark_hair: float) -> None:
    assert body.skull
    (x, _, top_m), (long_m, wide_m, _) = body.crown, np.minimum(body.skull.size / 2, 0.11)
    room = body.back_m, body.front_m, body.half_width_m
    if "long hair" in outfit:
        fall_m = rng.uniform(0.15, 0.25)
        half = long_m * 0.9, wide_m + rng.uniform(0.01, 0.04), fall_m
        body.attach(ball((x - 0.04, 0, top_m - fall_m - 0.01), half), HEAD_JOINT, dark_hair)
        if rng.random() < 0.3:
            bun = x - rng.uniform(0.03, 0.11), 0, top_m - rng.uniform(0, 0.06)
            body.attach(ball(bun, np.full(3, rng.uniform(0.035, 0.06))), HEAD_JOINT, dark_hair)
    if "hood" in outfit:
        loose_m = rng.uniform(0.015, 0.045)
        body.attach(ball((x - 0.02, 0, top_m - 0.14), (long_m + loose_m, wide_m + loose_m, 0.17)), HEAD_JOINT)
    if "hood" in outfit or ("coat" in outfit and rng.random() < 0.6):  # a collar, a scarf, or a hood that is down
        collar = body.rest[NECK] + (rng.uniform(-0.09, 0), 0, rng.uniform(-0.02, 0.04))
        body.attach(ball(collar, rng.uniform((0.08, 0.1, 0.05), (0.13, 0.16, 0.1))), CHEST_JOINT)
    if "hat" in outfit or "wide hat" in outfit:
        brim_m = rng.uniform(0.2, 0.38) if "wide hat" in outfit else float(rng.choice([0, rng.uniform(0.13, 0.21)]))
        tall_m = min(rng.uniform(0.01, 0.2 if "wide hat" in outfit else 0.08), max(HEADROOM_M - top_m, 0.01))
        body.attach(_hat(rng, long_m + 0.012, brim_m, tall_m).moved((x, 0, top_m)), HEAD_JOINT)
    body.back_m, body.front_m, body.half_width_m = room


def _hat(rng: Generator, radius_m: float, brim_m: float, tall_m: float) -> Mesh:
    """Over a crown at the origin."""
    band_m = -0.07
    styles = [
        drum((0, 0, (tall_m + band_m) / 2), (radius_m, radius_m * 0.9, (tall_m - band_m) / 2)),
        ball((0, 0, band_m), (radius_m * 1.1, radius_m, tall_m - band_m)),
        ball((0, 0, band_m), (radius_m * 1.25, radius_m * 1.15, tall_m - band_m)),
    ]
    parts = [styles[rng.integers(3)]]
    if brim_m:
        parts.append(lathed([brim_m, radius_m], [band_m - rng.uniform(0, 0.3) * brim_m, band_m + 0.01]))
    elif rng.random() < 0.5:
        parts.append(ball((radius_m, 0, band_m), (0.085, 0.08, 0.012)))
    return joined(parts)


def _busy_arms(body: Body, rng: Generator, posture: Posture, outfit: Collection[str]) -> Posture:
    height_m, side = body.height_m, str(rng.choice(["left_arm", "right_arm"]))
    arms: dict[str, Arm] = {}
    if "backpack" in outfit:
        thick_m, tall_m = rng.uniform(0.07, 0.13), height_m * rng.uniform(0.1, 0.16)
        centre = -0.12 - thick_m * 0.8, 0, height_m * rng.uniform(0.78, 0.87) - tall_m
        body.attach((box if rng.random() < 0.3 else ball)(centre, (thick_m, 0.16, tall_m)), CHEST_JOINT)
    if "bag" in outfit:
        y = (body.half_width_m + 0.04) * (1 if side == "left_arm" else -1)
        body.attach(box((0, y, height_m * rng.uniform(0.3, 0.55)), (rng.uniform(0.12, 0.2), 0.06, 0.17)), ROOT)
        arms[side] = DOWN, DOWN
    if "box" in outfit:
        half = rng.uniform((0.13, 0.16, 0.1), (0.23, 0.3, 0.24))
        body.attach(box((0.16 + half[0], 0, height_m * rng.uniform(0.55, 0.66) + half[2]), half), CHEST_JOINT)
    if "box" in outfit or "pushing" in outfit:
        arms["left_arm"] = arms["right_arm"] = reaching(rng, rng.uniform(0.1, 0.5 if "box" in outfit else 1.2))
    if "pulling" in outfit:
        arms["right_arm"] = (-0.5, 0.15, -1.0), (-0.4, 0.1, -1.0)
    if "raised hand" in outfit:
        arms[side] = raised(rng)
        body.half_width_m += 0.12
    if not arms and rng.random() < 0.2:  # a phone, at the chest or at the ear
        arms[side] = (0.4, 0.2, -1.0), (rng.uniform(0, 1), -0.4, rng.uniform(0.2, 1.5))
    return posture._replace(left_arm=arms.get("left_arm"), right_arm=arms.get("right_arm"))


def statue(rng: Generator, split: Split) -> Figure:
    """One of the catalogue's clothed people, who glides along without moving a limb."""
    standing = [it for it in models(split) if it.is_human and it.size_m[2] > 1.5 and "Mannequin" not in it.name]
    mesh = load(standing[rng.integers(len(standing))])
    mesh = mesh.scaled(adult_height(rng) / mesh.size[2] * np.append(rng.uniform(0.9, 1.2, 2), 1))
    head = mesh.vertices[mesh.vertices[:, 2] > mesh.high[2] - 0.13].mean(axis=0)
    figure = MeshFigure.thing(mesh.moved((-head[0], -head[1], 0)))
    figure.kind = "person"
    figure.meshes[0].is_telling[:] = True
    return figure
