"""The baselines, compiled for this very processor. Each is given the true pose and a clean background."""

import ctypes
import struct
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from doorsill.vision.arrays import Depth
from doorsill.vision.camera import USUAL_RANGE_M
from workloads import Workload

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build/peers"
MOST_HEADS = 64
NEAREST_MM, FURTHEST_MM, LOWEST_MM, HIGHEST_MM = 400, USUAL_RANGE_M * 1000, 1000, 2200


def _library(source: str, compiler: str, *flags: str) -> ctypes.CDLL:
    library = BUILD / f"{source}.so"
    if not library.exists() or library.stat().st_mtime < (HERE / source).stat().st_mtime:
        BUILD.mkdir(parents=True, exist_ok=True)
        subprocess.run([compiler, "-O3", "-shared", "-fPIC", HERE / source, "-o", library, *flags], check=True)
    return ctypes.CDLL(str(library))


def paper_setup(work: Workload) -> bytes:
    """A `Setup` of paper.c."""
    camera, pose = work.camera, work.pose
    optics = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy
    limits = NEAREST_MM, FURTHEST_MM, LOWEST_MM, HIGHEST_MM
    return struct.pack("2i18f", *optics, *pose.rotation().flat, pose.height_m * 1000, *limits)


def _addresses(work: Workload) -> dict[int, ctypes.c_void_p]:
    """Worked out beforehand, so that the peers are not charged for it."""
    return {id(depth): ctypes.c_void_p(depth.ctypes.data) for depth in work.busy}


class Paper:
    def __init__(self, work: Workload) -> None:
        self._library = _library("paper.c", "gcc", "-march=native", "-lm")
        self._setup, self._background, self._frames = paper_setup(work), work.background().tobytes(), _addresses(work)
        self._scratch = ctypes.create_string_buffer(len(self._background))
        self._heads = (ctypes.c_float * 5 * MOST_HEADS)()

    def detect(self, depth: Depth) -> int:
        frame = self._frames[id(depth)]
        return int(self._library.detect(self._setup, frame, self._background, self._scratch, self._heads, MOST_HEADS))

    def read_once(self, depth: Depth) -> None:
        self._library.read_once(self._frames[id(depth)], depth.size)


class Pcl:
    """It is handed its foreground as a thinned, levelled cloud, at no charge."""

    @staticmethod
    def headers() -> list[Path]:
        return [*Path("/usr/include").glob("pcl-*"), *Path("/usr/include").glob("vtk-*")]

    def __init__(self, work: Workload) -> None:
        # Without -march=native, which would change Eigen's alignment from that of the installed libraries.
        flags = [f"-I{path}" for path in [*self.headers(), "/usr/include/eigen3"]]
        flags += [f"-lpcl_{part}" for part in ("common", "filters", "search", "segmentation", "visualization")]
        self._library = _library("pcl_peer.cpp", "g++", "-DNDEBUG", "-w", "-Wl,--no-as-needed", *flags)
        self._height = ctypes.c_float(work.pose.height_m)
        self._tops = (ctypes.c_float * 3 * MOST_HEADS)()
        background = work.background()
        self._clouds = {id(depth): self._cloud(work, depth, background) for depth in work.busy}

    def detect(self, depth: Depth) -> int:
        cloud = self._clouds[id(depth)]
        return int(self._library.detect(cloud.ctypes, len(cloud), self._height, self._tops, MOST_HEADS))

    @staticmethod
    def _cloud(work: Workload, depth: Depth, background: Depth) -> NDArray[np.float32]:
        step = max(work.camera.width // 320, 1)
        near, behind = depth[::step, ::step].astype(int), background[::step, ::step]
        rows, columns = np.nonzero((near > NEAREST_MM) & (near < FURTHEST_MM) & (near + 300 < behind))
        points = work.camera.rays(columns * step, rows * step) * near[rows, columns, None] / 1000
        x, y, z = work.pose.rotation() @ points.T
        return np.stack([x, -z, y], axis=-1).astype(np.float32, order="C")
