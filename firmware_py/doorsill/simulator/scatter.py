"""Light that strays inside a time-of-flight camera, so that each pixel reads a mixture of its own depth and others.

The constants are fitted to real clips from an 80x60 sensor at 2.2 m. With a head 0.3 m from the lens, the floor reads
about 0.65 m nearer one pixel from the body, 0.3 m at six pixels and 0.15 m at twenty, and 0.9 m in a dim corner.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from doorsill.vision.arrays import Floats
from doorsill.vision.camera import Camera

BLUR_RAD, BLUR_SHARE = 0.018, 0.25  # the lens's own softness
HALO_RAD = 0.25
FLOOR_M = 2.2
FLOOR_NOISE_M = 0.02  # where the picture is brightest
DAZZLED_WITHIN_M = 0.55  # anything nearer reads nearer still, in patches


def _blur(size: int, sigma_px: float) -> Floats:
    offsets = np.subtract.outer(np.arange(size), np.arange(size))
    return np.asarray(np.exp(-0.5 * (offsets / sigma_px) ** 2) / (sigma_px * np.sqrt(2 * np.pi)))


class Scatter:
    """`share` of all light goes into a broad halo."""

    def __init__(self, camera: Camera, share: float, rng: Generator) -> None:
        self._rng = rng
        self._shape = (camera.height, camera.width)
        self._spreads = [
            (weight * _blur(camera.height, radians * camera.fy), _blur(camera.width, radians * camera.fx))
            for weight, radians in ((BLUR_SHARE, BLUR_RAD), (share, HALO_RAD))
        ]
        self._patches = _blur(camera.height, 4), _blur(camera.width, 4)
        v, u = np.indices(self._shape)
        aim_x, aim_y = rng.uniform(-0.25, 0.25, 2)  # the lamp is never quite in line with the lens
        self._lamp = (1 + ((u - camera.cx) / camera.fx - aim_x) ** 2 + ((v - camera.cy) / camera.fy - aim_y) ** 2) ** -3
        self._dazzle = rng.uniform(0, 0.8)

    def apply(self, nearness: NDArray[np.float32]) -> NDArray[np.float32]:
        depth_m = 1 / np.maximum(nearness, 0.1)
        rows, columns = self._patches
        patches = rows @ self._rng.standard_normal(self._shape) @ columns
        depth_m -= self._dazzle * np.maximum(DAZZLED_WITHIN_M - depth_m, 0) * (1 + 0.5 * patches / patches.std())
        depth_m = np.maximum(depth_m, 0.1)
        own = self._lamp * np.clip(nearness, 0.1, 4) ** 2
        both = np.stack([own, own * depth_m])
        light, weighted = both + sum(rows @ both @ columns for rows, columns in self._spreads)
        noise_m = FLOOR_NOISE_M / FLOOR_M / np.sqrt(light) * self._rng.standard_normal(self._shape)
        return np.asarray(1 / np.maximum(weighted / light + noise_m, 0.1), np.float32)
