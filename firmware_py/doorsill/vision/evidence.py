"""An appliance's evidence for an aggregator: for each floor cell, how well a person there explains the picture."""

import math
import random

import numpy as np
from numpy.typing import NDArray

from doorsill._native import ffi, lib
from doorsill.vision import grid
from doorsill.vision.camera import Pose
from doorsill.vision.detector import Detector

STATURES_M = (1.1, 1.4, 1.65, 1.85)
assert len(STATURES_M) == lib.FUSION_STATURES
FOOTPRINT_HEIGHT_M = 1.6  # the middle of a usual head
BODY_HEIGHTS_M = (0.8, 1.3, 1.8)  # a grid holds every cell that is in view at one of these
REACH_CELLS = grid.MAX_SIDE // 2 - 1
EARLY_S = grid.TICK_S / 4  # a grid is due this much early, so that a camera at ten frames a second loses none to jitter

# The person model. Heights on the body are shares of the stature, and the torso widens with its square root.
USUAL_STATURE_M = 1.75
HEAD_RADIUS_M = 0.1
HEAD_CENTRE_M = 0.11  # beneath the top of the head
TORSO_RADIUS_M = 0.18
HIPS, TORSO_AXIS = 0.55, (0.6, 0.74)
NATS_PER_M2 = 66.0  # so that a body in plain view earns about the most that a cell holds
SURFACE_SPREAD_M = 0.07  # of clothes, build and a sensor's noise


def _person_model() -> NDArray[np.float32]:
    """The nats that a square metre of foreground earns, by height, squared distance from the axis, and stature.

    A person is a ball on an upright capsule. Legs earn nothing: luggage and furniture are at their height.
    """
    z = (np.arange(lib.FUSION_MODEL_HEIGHTS)[:, None, None] + 0.5) / lib.FUSION_MODEL_HEIGHTS_PER_M
    squared = (np.arange(lib.FUSION_MODEL_RADII)[:, None] + 0.5) / lib.FUSION_MODEL_RADII
    r = np.sqrt(squared) * lib.FUSION_MODEL_REACH_MM / 1000
    stature = np.array(STATURES_M)
    girth = np.sqrt(stature / USUAL_STATURE_M)
    head = np.hypot(r, z - (stature - HEAD_CENTRE_M)) - HEAD_RADIUS_M
    torso = np.hypot(r, z - np.clip(z, TORSO_AXIS[0] * stature, TORSO_AXIS[1] * stature)) - TORSO_RADIUS_M * girth
    fit = np.exp(-0.5 * (np.minimum(head, torso) / SURFACE_SPREAD_M) ** 2) * (z > HIPS * stature)
    fit[:, -1] = 0  # stands for everything further out
    return np.ascontiguousarray(fit * NATS_PER_M2 / girth**2, np.float32)


class GridEncoder:
    """Makes `grid` messages from what a Detector has just seen."""

    def __init__(self, detector: Detector, replayed: bool = False) -> None:
        self._detector = detector
        self._replayed = replayed
        self._run = random.getrandbits(32)
        self._due_t = -math.inf
        self._pose: Pose | None = None
        self._images = [ffi.cast("uint16_t *", image.ctypes.data) for image in (detector.samples, detector.limit)]
        self._model = ffi.from_buffer("float[]", _person_model())
        self._statures = ffi.new("float[]", STATURES_M)
        self._scratch = ffi.new("float[]", grid.MAX_SIDE**2 * len(STATURES_M))

    def is_due(self, t: float) -> bool:
        return not self._due_t - 2 * grid.TICK_S < t < self._due_t  # any earlier, and the clock has been set back

    def encode(self, t: float) -> bytes | None:
        """Call it after every frame. Gives ten messages a second at most, and none until the floor is found."""
        detector = self._detector
        if detector.pose is None or not self.is_due(t):
            return None
        is_on_time = 0 <= t - self._due_t < grid.TICK_S
        self._due_t = (self._due_t if is_on_time else t - EARLY_S) + grid.TICK_S
        if detector.pose != self._pose:
            self._aim(detector.pose)
        tops = grid.pack_tops(detector.tops)
        owners = ffi.from_buffer("fusion_top[]", tops)
        person = self._statures, self._model
        lib.fusion_evidence(
            self._camera, *self._images, *person, owners, len(owners), self._window, self._scratch, self._cells
        )
        cells = ffi.buffer(self._cells)[:]
        degraded = detector.condition not in ("ok", "moved")
        return grid.encode(
            grid.Grid(self._run, t, self._replayed, degraded, self._window, cells, tops, self._footprint)
        )

    def _aim(self, pose: Pose) -> None:
        camera = self._detector.sample_camera
        self._pose = pose
        rotation = pose.rotation().ravel().tolist()
        stride = self._detector.samples.strides[0] // 2
        optics = {key: getattr(camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy", "depth_unit_m")}
        mount = {"height_m": pose.height_m, "range_m": camera.range_m(pose), "rotation": rotation}
        self._camera = ffi.new("fusion_camera *", {"stride": stride, **optics, **mount})
        self._footprint = grid.pack_footprint(camera.footprint(pose, FOOTPRINT_HEIGHT_M))
        seen = np.array([corner for z_m in BODY_HEIGHTS_M for corner in camera.footprint(pose, z_m)] or [(0, 0)])
        low = np.floor(seen.min(axis=0) / grid.CELL_M - 1).clip(-REACH_CELLS, REACH_CELLS)
        size = np.ceil(seen.max(axis=0) / grid.CELL_M + 1).clip(-REACH_CELLS, REACH_CELLS) - low + 1
        self._window = int(low[0]), int(low[1]), int(size[0]), int(size[1])
        self._cells = ffi.new("int8_t[]", int(size.prod()))
