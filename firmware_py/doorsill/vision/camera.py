"""A depth camera's optics, and how it hangs over the floor.

Reading the settings needs the limits here, and should not wait for numpy, so the methods import that themselves.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from doorsill.errors import DoorsillError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from doorsill.vision.arrays import Floats

# The least and the most that a pose may have.
HEIGHT_M = (0.3, 10.0)
TILT_DEG = (-30.0, 120.0)
ROLL_DEG = (-360.0, 360.0)
USUAL_RANGE_M, LONGEST_RANGE_M = 4.5, 7.5  # the bounds of `Camera.range_m`
POSE_KEYS = ("height_m", "tilt_deg", "roll_deg")
MAX_FILE_BYTES = 1_000_000


def _require(owner: object, key: str, low: float, high: float) -> None:
    value = getattr(owner, key)
    if not low <= value <= high:
        raise DoorsillError(f"{key} is {value}, but must be from {low:g} to {high:g}")


@dataclass(frozen=True)
class Pose:
    """Tilt is 0 for a level camera and 90 straight down. Yaw is 0 until a knock turns the camera over its floor."""

    height_m: float
    tilt_deg: float
    roll_deg: float = 0.0
    yaw_deg: float = 0.0

    def __post_init__(self) -> None:
        _require(self, "height_m", *HEIGHT_M)
        _require(self, "tilt_deg", *TILT_DEG)
        _require(self, "roll_deg", *ROLL_DEG)
        _require(self, "yaw_deg", -360, 360)

    @classmethod
    def from_down(cls, down: Iterable[float], height_m: float, yaw_deg: float = 0.0) -> Pose:
        x, y, z = down
        tilt, roll = math.atan2(z, math.hypot(x, y)), math.atan2(x, y)
        return cls(float(height_m), math.degrees(tilt), math.degrees(roll), yaw_deg)

    def down(self) -> Floats:
        """The unit vector towards the floor, in camera axes (x right, y down, z ahead)."""
        import numpy as np

        return np.array(self._down())

    def turn_rad(self, other: Pose) -> float:
        """Roughly by how much the camera turns from this pose to the other."""
        return math.dist(self._down(), other._down()) + math.radians(abs(self.yaw_deg - other.yaw_deg))

    def _down(self) -> tuple[float, float, float]:
        tilt, roll = math.radians(self.tilt_deg), math.radians(self.roll_deg)
        return math.cos(tilt) * math.sin(roll), math.cos(tilt) * math.cos(roll), math.sin(tilt)

    def rotation(self) -> Floats:
        """The matrix that turns camera axes into floor axes."""
        import numpy as np

        up = -self.down()
        right = np.array([1.0, 0.0, 1e-9])  # the trace of z decides for a level camera that lies on its side
        right -= up * (right @ up)
        right /= np.linalg.norm(right)
        ahead = np.cross(up, right)
        cos, sin = math.cos(math.radians(self.yaw_deg)), math.sin(math.radians(self.yaw_deg))
        return np.array([cos * right - sin * ahead, sin * right + cos * ahead, up])


@dataclass(frozen=True)
class Camera:
    """A pinhole depth camera. Without a `pose`, the detector finds the floor itself."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    depth_unit_m: float = 0.001
    fps: float = 30.0
    pose: Pose | None = None

    def __post_init__(self) -> None:
        _require(self, "width", 16, 4096)
        _require(self, "height", 16, 4096)
        _require(self, "fx", self.width / 10, self.width * 10)
        _require(self, "fy", self.height / 10, self.height * 10)
        _require(self, "cx", 0, self.width)
        _require(self, "cy", 0, self.height)
        _require(self, "depth_unit_m", 0.00005, 0.05)
        _require(self, "fps", 0.1, 1000)

    @classmethod
    def from_file(cls, path: str | Path) -> Camera:
        """Read a `camera.json`."""
        return read_camera_file(path)[0]

    def to_json(self) -> str:
        """The text of a `camera.json`."""
        keys = asdict(self)
        pose = keys.pop("pose") or {}
        return json.dumps(keys | {key: pose[key] for key in POSE_KEYS if pose}, indent=1) + "\n"

    def with_pose(self, pose: tuple[float, float, float] | None) -> Camera:
        """This camera with the height, tilt and roll that its owner typed, if they typed any."""
        return replace(self, pose=Pose(*pose)) if pose else self

    def thinned(self, step: int) -> Camera:
        """The optics of a picture that has only every `step`th row and column."""
        optics = {key: getattr(self, key) / step for key in ("fx", "fy", "cx", "cy")}
        return replace(self, width=-(-self.width // step), height=-(-self.height // step), **optics)

    def rays(self, u: ArrayLike, v: ArrayLike) -> Floats:
        """The points at a depth of 1 m behind pixels, in camera axes along the last dimension."""
        import numpy as np

        x, y = np.broadcast_arrays((np.asarray(u) - self.cx) / self.fx, (np.asarray(v) - self.cy) / self.fy)
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def project(self, pose: Pose, points_m: ArrayLike) -> Floats:
        """(u, v, depth in metres) of floor-frame points. u and v mean nothing where the depth is not positive."""
        import numpy as np

        x, y, z = np.moveaxis((np.asarray(points_m) - np.array([0, 0, pose.height_m])) @ pose.rotation(), -1, 0)
        ahead = np.maximum(z, 1e-6)
        return np.stack([x / ahead * self.fx + self.cx, y / ahead * self.fy + self.cy, z], axis=-1)

    def range_m(self, pose: Pose) -> float:
        """The depth to which people are seen. A high camera looks farther, if its pixels are fine enough."""
        from doorsill._native import lib

        return float(lib.ds_range_m(min(self.fx, self.fy), pose.height_m))

    def footprint(self, pose: Pose, z_m: float) -> list[tuple[float, float]]:
        """The convex polygon over which something at height `z_m` is seen; empty if it is seen nowhere."""
        import numpy as np

        corners = self.rays([0, self.width, self.width, 0], [0, 0, self.height, self.height]) * self.range_m(pose)
        far = corners @ pose.rotation().T
        edges = [(np.zeros(3), corner) for corner in far] + list(zip(far, np.roll(far, 1, axis=0), strict=True))
        level = z_m - pose.height_m
        cuts = [
            (a + (b - a) * (level - a[2]) / (b[2] - a[2]))[:2] for a, b in edges if (a[2] < level) != (b[2] < level)
        ]
        if not cuts:
            return []
        x0, y0 = np.mean(cuts, axis=0)
        return sorted(((float(x), float(y)) for x, y in cuts), key=lambda p: math.atan2(p[1] - y0, p[0] - x0))


def read_camera_file(path: str | Path, as_unit_m: float | None = None) -> tuple[Camera, float]:
    """A `camera.json`, and its `depth_unit_m`. With `as_unit_m` the camera has that unit, and the file's may be any."""
    try:
        with open(path, "rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise DoorsillError(f"it is over {MAX_FILE_BYTES / 1e6:g} MB")
        written = msgspec.convert(json.loads(text), dict[str, object])
        keys = {key.lower(): value for key, value in written.items() if value is not None}
        # A guess at either would give wrong counts without a sign.
        scales = msgspec.convert(keys, _Scales, strict=False)
        pose = {key: keys[key] for key in POSE_KEYS if key in keys}
        keys |= {"pose": pose or None, "depth_unit_m": as_unit_m or scales.depth_unit_m}
        return msgspec.convert(keys, Camera, strict=False), scales.depth_unit_m
    except OSError as error:
        raise DoorsillError(f"{path}: {error.strerror}; it must give the camera's size and optics") from None
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise DoorsillError(f"{path}: {problem}; correct it as docs/reference/commands.md describes") from None


@dataclass
class _Scales:
    depth_unit_m: float
    fps: float

    def __post_init__(self) -> None:
        _require(self, "depth_unit_m", 1e-9, 1000)
