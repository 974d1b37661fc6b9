"""The examples that the verdict is trained on: tops as the detector finds them, each with whose it truly is."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from doorsill import Camera, Pose
from doorsill.results import Head
from doorsill.simulator.figure import Figure
from doorsill.simulator.mounts import downward, stereo_camera
from doorsill.simulator.people import Cast, person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.scenes import set_stage
from doorsill.simulator.scripts import Script
from doorsill.simulator.stage import Stage
from doorsill.vision.arrays import Floats
from doorsill.vision.native import SHAPE, NativeDetector, native_tops
from scenery.awkward import LOADS, STIRRING, press, streams
from scenery.bodies import Body
from scenery.cast import Modelled
from scenery.faults import FaultyRig
from scenery.handling import ALONE, POSTURES, WITH_THINGS, furnish
from scenery.scenes import ALL_SCRIPTS, MOUNTS

# How often each script and mount is drawn. No real crowd's paths and no real recording are used.
PLAIN_SCRIPTS = {"traffic": 4, "child": 4, "dark-hair": 5, "throng": 2, "crush": 3, "toddlers": 4, "coats": 5}
PLAIN_SCRIPTS |= dict.fromkeys(["abreast", "passing", "file", "runner", "bodies-only", "jamb", "through-door"], 1)
PLAIN_SCRIPTS |= dict.fromkeys(["outfits", "carts", "carts-alone", "wheelchairs", "lamp-later", "flicker"], 2)
PLAIN_SCRIPTS = dict.fromkeys([*LOADS, *STIRRING], 2) | {"ghost": 1, "furniture": 1, "chairs": 4} | PLAIN_SCRIPTS
OPEN_FLOORS = {"streams": Script(streams, "wide"), "press": Script(press, "wide")}  # many pass along the picture's edge
PLAIN_SCRIPTS |= {"streams": 14, "press": 12}
SCRIPT_WEIGHTS = PLAIN_SCRIPTS | dict.fromkeys(WITH_THINGS, 7) | dict.fromkeys(POSTURES, 5) | dict.fromkeys(ALONE, 56)
SCRIPT_WEIGHTS |= {"hugging": 10, "wheeled": 16, "pushed": 16}
MOUNT_WEIGHTS = {"facing": 4, "oblique": 3, "overhead": 4, "low": 3, "tof": 4, "close": 3, "high": 2}
MOUNT_WEIGHTS |= {"level": 2, "lowest": 1, "steep": 2, "narrow": 1}
CAPSULE_SHARE = 0.3  # of the people in plain scripts, so that the verdict cannot lean on one model of a body
# Some scenes have only those, with many children and unread heads among them, since such figures are much like things.
ODD_SCENE_SHARE, ODD_CHILD_SHARE, ODD_DARK_SHARE = 0.15, 0.35, 0.3
ODD_SCRIPTS = {"streams": 4, "traffic": 3, "passing": 1, "through-door": 1, "outfits": 1, "ghost": 1}
EVERY_S, LONGEST_S = 0.25, 24
OWN_WITHIN_M = 0.6  # the top that is nearest to a person is theirs, if it is this near
EITHER_WITHIN_M = 0.25  # another top this near to them may be judged either way, since the two are then joined
KEPT_PLAIN = 0.4  # of sure heads


class Examples(NamedTuple):
    pictures: NDArray[np.int8]
    measures: NDArray[np.float32]
    # Whether it is a person's own top: 1, 0, or NaN for either. Then the metres from it to the nearest person: to the
    # camera's right, away from the camera, and up.
    truths: NDArray[np.float32]


def _choose(rng: Generator, weights: dict[str, int]) -> str:
    return str(rng.choice(list(weights), p=np.array(list(weights.values())) / sum(weights.values())))


def _steep(rng: Generator) -> Rig:
    camera, pose = stereo_camera(rng, 424, 240), Pose(rng.uniform(2.3, 4.5), rng.uniform(42, 78), rng.uniform(-8, 8))
    away_m = (pose.height_m - 1.1) / math.tan(math.radians(pose.tilt_deg))
    return Rig(camera, pose, Sensor.stereo(rng, camera), (rng.uniform(-0.4, 0.4), away_m), 180 + rng.uniform(-8, 8))


def _narrow(rng: Generator) -> Rig:
    """A square picture from above, as from most time-of-flight cameras."""
    focal_px = rng.uniform(75, 125)
    camera = Camera(160, 132, focal_px, focal_px, 80, 66)
    return downward(rng, camera, Sensor.stereo(rng, camera), rng.uniform(2.3, 3.8), 8, 4)


def any_rig(rng: Generator) -> Rig:
    """Its pictures are no larger than the detector samples them, and have faults of many kinds."""
    rig = (MOUNTS | {"steep": _steep, "narrow": _narrow})[_choose(rng, MOUNT_WEIGHTS)](rng)
    camera, sensor, faults = rig.camera, rig.sensor, {}
    if sensor.shadow_px_m:
        shrink = min(rng.choice([rng.uniform(95, 145), 212], p=[0.75, 0.25]) / camera.fx, 1)
        optics = shrink * camera.fx, shrink * camera.fy, shrink * camera.cx, shrink * camera.cy
        camera = Camera(round(camera.width * shrink), round(camera.height * shrink), *optics)
        sensor = replace(
            sensor,
            shadow_px_m=sensor.shadow_px_m * shrink * rng.uniform(0.8, 1.8),
            edge_px=round(sensor.edge_px * shrink),
            grain_px=round(sensor.grain_px * shrink),
        )
        kind = rng.choice(["stereo", "passive", "time of flight"], p=[0.55, 0.2, 0.25])
        if kind == "passive":
            noise_per_m = sensor.noise_per_m * rng.uniform(1, 2.5 if rig.pose.height_m < 4 else 1)
            rough = {"edge_px": int(rng.integers(1, 4)), "grain_px": int(rng.integers(1, 5))}
            sensor = replace(sensor, noise_per_m=noise_per_m, holes=rng.uniform(0, 0.5) ** 2, **rough)
            faults["ragged_rad"] = rng.uniform(0, 0.014 if rig.pose.height_m < 4 else 0.005)
        elif kind == "time of flight":
            sensor = replace(Sensor.time_of_flight(rng), far_m=sensor.far_m, root_steps=0, edge_px=int(rng.integers(2)))
        else:
            faults["ragged_rad"] = float(rng.choice([0, rng.uniform(0, 0.005)]))
    if not sensor.shadow_px_m and rng.random() < 0.3:
        faults |= {"blur_rad": rng.uniform(0.005, 0.04), "blur_share": rng.uniform(0.1, 0.9)}
    return FaultyRig(camera, rig.pose, sensor, rig.position, rig.heading_deg, **faults)


def _mixed_cast(rng: Generator, height_m: float | None, outfit: Collection[str], sway: float | None) -> Figure:
    return (person if rng.random() < CAPSULE_SHARE else Modelled("training"))(rng, height_m, outfit, sway)


def _odd_cast(rng: Generator, height_m: float | None, outfit: Collection[str], sway: float | None) -> Figure:
    if rng.random() < ODD_CHILD_SHARE:
        height_m = height_m or rng.uniform(0.95, 1.45)
    return person(rng, height_m, ["dark hair"] if rng.random() < ODD_DARK_SHARE else outfit, sway)


def _people(stage: Stage, times: Floats) -> Floats:
    """(time, person, xyz) in the camera's floor frame. Someone who is not there is far away."""
    places = [np.full((len(times), 3), 99.0)]
    for actor in stage.world.actors:
        if actor.is_person:
            figure, states = actor.figure, actor.path.states(times)
            plain = np.column_stack([states[:, :2], np.full(len(times), figure.height_m)])
            anchors = figure.anchors(times, states) if isinstance(figure, Body) else plain
            places.append(np.where(actor.present(times)[:, None], anchors, 99.0))
    xyz = np.stack(places, axis=1)
    flat = (xyz[..., 0] + 1j * xyz[..., 1] - complex(*stage.rig.position)) / 1j ** (stage.rig.heading_deg / 90)
    return np.stack([flat.real, flat.imag, xyz[..., 2]], axis=-1)


def _truths(tops: Floats, people: Floats) -> Floats:
    places = tops[:, 0] + 1j * tops[:, 1]
    ways = people[:, 0] + 1j * people[:, 1] - places[:, None]
    nearest = abs(ways).argmin(axis=1)
    way = ways[np.arange(len(tops)), nearest]
    is_own = (abs(way) < OWN_WITHIN_M) & (abs(way) <= np.where(nearest == nearest[:, None], abs(way), 99).min(axis=1))
    labels = np.where(is_own, 1, np.where(abs(way) < EITHER_WITHIN_M, np.nan, 0))
    way = way * abs(places) / places
    return np.column_stack([labels, -way.imag, way.real, people[nearest, 2] - tops[:, 2]])


def examples(seed: int) -> Examples:
    """Those of one random scene. The true people hold the background, so earlier weights play no part."""
    rng = np.random.default_rng([seed, 21])
    is_odd = rng.random() < ODD_SCENE_SHARE
    name = _choose(rng, ODD_SCRIPTS if is_odd else SCRIPT_WEIGHTS)
    script = (ALL_SCRIPTS | OPEN_FLOORS)[name]
    is_plain_script = name in PLAIN_SCRIPTS
    cast: Cast = _odd_cast if is_odd else _mixed_cast if is_plain_script else Modelled("training")
    stage = set_stage(script, any_rig, rng, cast)
    if not is_plain_script:
        furnish(stage)
    times = np.arange(0, min(max(stage.end_s, stage.last_move_s()), LONGEST_S), EVERY_S)
    rig, people = stage.rig, _people(stage, times)
    # The pose that the detector finds is never exact.
    error = rng.normal(0, (0.03, 1, 1)) * (1, 1, rig.pose.tilt_deg < 60)
    believed = Pose(*np.add((rig.pose.height_m, rig.pose.tilt_deg, rig.pose.roll_deg), error))
    people = (people - (0, 0, rig.pose.height_m)) @ rig.pose.rotation() @ believed.rotation().T + (
        0,
        0,
        believed.height_m,
    )
    detector = NativeDetector(rig.camera)
    kept_shapes, kept_truths = [np.zeros(0, SHAPE)], [np.zeros((0, 4))]
    detector.set_pose(believed)
    for index, depth in enumerate(rig.film(stage.world, times, seed)):
        detector.sample(depth)
        tops, shapes = detector.find_shapes()
        if tops:
            truths = _truths(np.array([(top.x, top.y, top.z) for top in tops]), people[index])
            is_plain = (truths[:, 0] == 1) & (np.array([top.score for top in tops]) > 0.9)
            is_kept = rng.random(len(tops)) < np.where(is_plain, KEPT_PLAIN, 1)
            kept_shapes.append(shapes[is_kept])
            kept_truths.append(truths[is_kept])
        held = [Head(0, 0, x, y, z, 1) for x, y, z in people[index].tolist() if max(abs(x), abs(y)) < 8]
        detector.learn_background(EVERY_S, native_tops(held))
    shapes = np.concatenate(kept_shapes)
    return Examples(
        shapes["picture"].astype(np.int8), shapes["measures"], np.concatenate(kept_truths, dtype=np.float32)
    )
