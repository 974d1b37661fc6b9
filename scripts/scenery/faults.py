"""What real lenses and sensors do to a picture, beyond the simulator's noise, edges and holes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from doorsill.simulator.rig import Canvas, Picture, textures
from doorsill.simulator.world import World
from doorsill.vision.arrays import Floats
from scenery.drawing import MeshCanvas, MeshRig


@dataclass(frozen=True)
class FaultyRig(MeshRig):
    ragged_rad: float = 0.0  # outlines wander by about this, as in passive stereo
    blur_rad: float = 0.0  # a soft or greasy lens spreads light this far...
    blur_share: float = 0.0  # ...and this share of it

    def canvas(self, world: World) -> Canvas:
        return _FaultyCanvas(self, world)


class _FaultyCanvas(MeshCanvas):
    def __init__(self, rig: FaultyRig, world: World) -> None:
        super().__init__(rig, world)
        self._rig = rig
        self._rng = np.random.default_rng(0)
        self._rows, self._columns = np.indices((rig.camera.height, rig.camera.width), np.float32)

    def pictures(self, times: Floats, names_actors: bool = False) -> Iterator[Picture]:
        if names_actors:  # who could be seen is judged without the faults
            return super().pictures(times, True)
        return map(self._spoilt, super().pictures(times))

    def _spoilt(self, picture: Picture) -> Picture:
        rig, focal_px = self._rig, self._rig.camera.fx
        if rig.ragged_rad:
            noise = textures(*self._rows.shape, max(round(focal_px / 70), 1))[0] * np.float32(rig.ragged_rad * focal_px)
            across, down = (np.roll(noise, self._rng.integers(noise.size)) for _ in range(2))
            places = self._columns + across, self._rows + down
            for layer in picture:
                layer[:] = cv2.remap(layer, *places, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        if rig.blur_share:
            nearness = np.maximum(picture[0], 0.1)
            light, weighted = (
                it + rig.blur_share * (cv2.GaussianBlur(it, (0, 0), rig.blur_rad * focal_px) - it)
                for it in (nearness**2, nearness)
            )
            picture[0] = light / weighted
        return picture
