"""Faults that make a camera miss people while its picture of the room stays good."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from doorsill import Camera, Line
from doorsill.simulator.scenes import Scene
from doorsill.vision.arrays import Depth

VEST_M, VEST_HALO_RAD = (1.0, 1.5), 0.12
GREASE_RAD, GREASE_SHARE = 0.1, 0.9


class Spoilt(NamedTuple):
    camera: Camera
    line: Line
    frames: Iterator[tuple[Depth, float]]


def vests(scene: Scene) -> Spoilt:
    """Reflective vests dazzle a time-of-flight sensor, which reads nothing on and round them."""
    camera, pose = scene.camera, scene.rig.pose
    rows, columns = np.indices((camera.height, camera.width))
    descent = camera.rays(columns, rows) @ pose.down() * camera.depth_unit_m
    room = next(scene.frames())[0].astype(int)
    side = 2 * round(VEST_HALO_RAD * camera.fx) + 1
    halo = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))

    def spoil(depth: Depth) -> Depth:
        height_m = pose.height_m - descent * depth
        is_vest = (depth > 0) & ((depth < 0.85 * room) | (room == 0)) & (height_m > VEST_M[0]) & (height_m < VEST_M[1])
        solid = cv2.erode(is_vest.astype(np.uint8), np.ones((5, 5), np.uint8))
        return np.asarray(depth * (cv2.dilate(solid, halo) == 0))

    return _each_frame(scene, spoil)


def grease(scene: Scene) -> Spoilt:
    """A greasy lens mixes the depth of each point with those of its neighbours."""

    def spread(picture: np.ndarray) -> np.ndarray:
        return np.asarray(
            picture + GREASE_SHARE * (cv2.GaussianBlur(picture, (0, 0), GREASE_RAD * scene.camera.fx) - picture)
        )

    def spoil(depth: Depth) -> Depth:
        is_read = (depth > 0).astype(np.float32)
        return np.asarray(is_read * spread(depth.astype(np.float32)) / (spread(is_read) + 1e-6), np.uint16)

    return _each_frame(scene, spoil)


def wrong_unit(scene: Scene, factor: float) -> Spoilt:
    """The line is where the page would show the door."""
    pose = scene.camera.pose and replace(scene.camera.pose, height_m=factor * scene.camera.pose.height_m)
    camera = replace(scene.camera, depth_unit_m=factor * scene.camera.depth_unit_m, pose=pose)
    start, end = ((factor * x, factor * y) for x, y in scene.line.points)
    return Spoilt(camera, replace(scene.line, start=start, end=end), scene.frames())


def _each_frame(scene: Scene, spoil: Callable[[Depth], Depth]) -> Spoilt:
    return Spoilt(scene.camera, scene.line, ((spoil(depth), t) for depth, t in scene.frames()))


FAULTS: dict[str, Callable[[Scene], Spoilt]] = {
    "vests": vests,
    "grease": grease,
    "unit-doubled": lambda scene: wrong_unit(scene, 2),
    "unit-halved": lambda scene: wrong_unit(scene, 0.5),
}
