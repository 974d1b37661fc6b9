"""The C detector, with its memory owned by Python."""

import os
import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from doorsill._native import ffi, lib
from doorsill.errors import DoorsillError
from doorsill.results import Head
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import LONGEST_RANGE_M, USUAL_RANGE_M, Camera, Pose

assert (lib.ds_range_m(1, 0), lib.ds_range_m(1e4, 100)) == (USUAL_RANGE_M, LONGEST_RANGE_M)

HEAD_SCORE: float = lib.DS_HEAD_PERCENT / 100
_KERNELS = {"avx2": lib.DS_AVX2, "neon": lib.DS_NEON, "scalar": lib.DS_SCALAR}
_PIXELS = ffi.typeof("uint16_t[]")
_TOP = struct.Struct("7f?3x")  # a DsTop; tops.c asserts its layout
LANDMARK_BYTES = 12
_PICTURE_VALUES = lib.DS_SHAPE_PIXELS * lib.DS_SHAPE_LAYERS
SHAPE = np.dtype([("picture", np.int16, _PICTURE_VALUES), ("measures", np.float32, ffi.sizeof("DsMeasures") // 4)])

NativeList = Any  # has a C array as `items`, and how many of them are in use as `count`


def empty_list(c_type: str, room: int) -> NativeList:
    return SimpleNamespace(items=ffi.new(f"{c_type}[]", room), count=0)


def heads_of(tops: NativeList) -> list[Head]:
    if not (count := tops.count):
        return []
    return list(starmap(Head, _TOP.iter_unpack(ffi.buffer(tops.items, count * _TOP.size))))


def native_tops(tops: Sequence[Head]) -> NativeList:
    return SimpleNamespace(items=ffi.new("DsTop[]", list(map(astuple, tops))), count=len(tops))


def available_kernels() -> list[str]:
    """The kernel sets that this processor runs, fastest first."""
    return [name for name, code in _KERNELS.items() if lib.ds_kernels_available(code)]


class Plane(NamedTuple):
    """A plane in camera axes, and the shares of the picture that lie on it and beneath it."""

    down: tuple[float, float, float]
    height_m: float
    on: float = 0.0
    below: float = 0.0

    @classmethod
    def of(cls, pose: Pose) -> "Plane":
        return cls(tuple(pose.down()), pose.height_m)

    def pose(self, yaw_deg: float = 0.0) -> Pose:
        return Pose.from_down(self.down, self.height_m, yaw_deg)


class View(NamedTuple):
    """Shares of the picture, as `DsView` in cext/detector/api.h explains them."""

    readable: float
    close: float
    covered: float
    blocked: float
    stirred: float


class Stairs(NamedTuple):
    """A flight in the floor frame, as `DsStairs` explains it."""

    up_x: float
    up_y: float
    slope: float
    origin_m: float
    low_m: float
    high_m: float
    left_m: float
    right_m: float


class NativeDetector:
    def __init__(self, camera: Camera, kernels: str | None = None) -> None:
        available = available_kernels()
        self.kernels = (kernels or os.environ.get("DOORSILL_KERNELS") or available[0]).lower()
        if self.kernels not in available:
            raise DoorsillError(f"no {self.kernels!r} kernels here; set DOORSILL_KERNELS to {' or '.join(available)}")
        optics = (camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, camera.depth_unit_m)
        handle = lib.ds_detector_new(ffi.new("DsCamera *", optics), _KERNELS[self.kernels])
        if handle == ffi.NULL:
            raise MemoryError
        self._handle = ffi.gc(handle, lib.ds_detector_free)
        self.tops = empty_list("DsTop", lib.DS_MAX_TOPS)  # those last found
        self.heads = empty_list("DsTop", lib.DS_MAX_TOPS)
        self.movers = empty_list("DsMover", lib.DS_MAX_MOVERS)

        grid = lib.ds_grid(self._handle)
        sampled = {key: getattr(grid.camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
        self.camera = replace(camera, pose=None, **sampled)
        self.samples, self.limit = self._view(grid.samples, grid.stride), self._view(grid.limit, grid.stride)
        self.background = self._view(grid.background, grid.stride)

    def _view(self, layer: Any, stride: int) -> Depth:
        handle = self._handle
        owned = ffi.gc(layer, lambda _: handle)  # a view keeps the detector's memory alive
        memory = ffi.buffer(owned, 2 * stride * self.camera.height)
        return np.frombuffer(memory, np.uint16).reshape(-1, stride)[:, : self.camera.width]

    def set_pose(self, pose: Pose, stairs: Stairs | None = None) -> None:
        """Use this pose from now on, and forget the background."""
        flight = ffi.new("DsStairs *", stairs) if stairs else ffi.NULL
        lib.ds_set_pose(self._handle, pose.rotation().ravel().tolist(), pose.height_m, flight)

    def ground_m(self, x: float, y: float) -> float:
        return float(lib.ds_ground_m(self._handle, x, y))

    def sample(self, depth: Depth) -> None:
        lib.ds_sample(self._handle, ffi.from_buffer(_PIXELS, depth))

    def find_tops(self) -> None:
        self.tops.count = lib.ds_find_tops(self._handle, self.tops.items)

    def pick_heads(self) -> None:
        self.heads.count = lib.ds_pick_heads(self.tops.items, self.tops.count, self.heads.items)

    def find_movers(self) -> None:
        self.movers.count = lib.ds_find_movers(self._handle, self.movers.items)

    def learn_background(self, elapsed_s: float, held: NativeList) -> None:
        lib.ds_learn_background(self._handle, elapsed_s, held.items, held.count)

    def start_background(self, samples: Depth) -> None:
        """Take a subsampled picture for the background. Call it after `set_pose`. The picture may be too large."""
        frame = self.samples.copy()
        self.samples[:] = samples[: self.camera.height, : self.camera.width]
        self.learn_background(0, native_tops([]))
        self.samples[:] = frame

    def fit_plane(self, near: Plane, reach_m: float) -> Plane:
        plane = ffi.new("DsPlane *", near)
        lib.ds_fit_plane(self._handle, plane, reach_m)
        return Plane(tuple(plane.down), plane.height_m, plane.on, plane.below)

    def look_over(self) -> View:
        view = lib.ds_look_over(self._handle)
        return View(view.readable, view.close, view.covered, view.blocked, view.stirred)

    def find_landmarks(self) -> bytes:
        xyz = ffi.new("float[]", 3 * lib.DS_MAX_LANDMARKS)
        return bytes(ffi.buffer(xyz, LANDMARK_BYTES * lib.ds_find_landmarks(self._handle, xyz)))

    def match_landmarks(self, landmarks: bytes, turn_deg: float, slack_m: float) -> tuple[float, float]:
        """The shares of the landmarks that would be in place, and gone, if the pose had this much more yaw."""
        xyz = ffi.from_buffer("float[]", landmarks)
        count = len(landmarks) // LANDMARK_BYTES
        match = lib.ds_match_landmarks(self._handle, xyz, count, turn_deg, slack_m)
        return match.fit, match.gone

    def find_shapes(self) -> tuple[list[Head], NDArray[np.void]]:
        """For training: the tops before any verdict, and the `SHAPE` of each."""
        shapes = np.empty(lib.DS_MAX_TOPS, SHAPE)
        count = self.tops.count = lib.ds_find_shapes(
            self._handle, self.tops.items, ffi.from_buffer("DsShape[]", shapes)
        )
        return heads_of(self.tops), shapes[:count]
