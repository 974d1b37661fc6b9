"""A sensor hung in a world, and the pictures that it takes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from doorsill._native import ffi, lib
from doorsill.shapes import Line, Point
from doorsill.simulator.figure import MARK, turn
from doorsill.simulator.people import HEAD, TRUNK
from doorsill.simulator.scatter import Scatter
from doorsill.simulator.world import Actor, World
from doorsill.vision.arrays import Depth, Floats
from doorsill.vision.camera import Camera, Pose

Picture = NDArray[np.float32]
_SLACK_PX = 128  # how far a frame's window can shift over a texture
_BATCH = 48  # frames posed at once


@dataclass(frozen=True)
class Sensor:
    """A sensor's faults, as `sim_sensor` in cext/simulator/api.h explains them. The defaults are a perfect one."""

    near_m: float = 0.1
    far_m: float = 10.0
    noise_per_m: float = 0.0
    noise_m: float = 0.0
    step_per_m: float = 0.0
    root_steps: float = 0.0
    shadow_px_m: float = 0.0
    edge_px: int = 0
    edge_fat: float = 0.0
    edge_sharpness: float = 1.0
    holes: float = 0.0
    grain_px: int = 0  # over how many pixels the noise is alike
    scatter: float = 0.0  # the share of light that strays, as scatter.py explains

    @classmethod
    def stereo(cls, rng: Generator, camera: Camera) -> Sensor:
        """Like a RealSense D435: a baseline of 50 mm, and an error of 0.4 to 1% at 2 m."""
        scale = max(round(camera.fx / 212), 1)
        return cls(
            near_m=0.105 * camera.fx / 212 + rng.uniform(0, 0.08),
            far_m=rng.uniform(5, 6),
            noise_per_m=rng.uniform(0.002, 0.005),
            step_per_m=1 / (rng.choice([8, 32, 32]) * 0.05 * max(camera.fx, 424)),
            shadow_px_m=0.05 * camera.fx,
            edge_px=int(rng.integers(2 * scale + 1)),
            edge_fat=rng.uniform(0.3, 0.8),
            edge_sharpness=rng.uniform(1.5, 6),
            holes=rng.uniform(0, 0.15) ** 2,
            grain_px=int(rng.integers(3 * scale + 1)),
        )

    @classmethod
    def time_of_flight(cls, rng: Generator) -> Sensor:
        """Like a MaixSense-A010, which reports 5.1 times the square root of millimetres in a byte."""
        return cls(
            near_m=0.2,
            far_m=2.495,
            noise_per_m=rng.uniform(0.001, 0.004),
            noise_m=rng.uniform(0.003, 0.008),
            root_steps=5.1 * math.sqrt(1000),
            edge_px=1,
            edge_fat=rng.uniform(0.1, 0.5),
            edge_sharpness=1.2,
            holes=rng.uniform(0, 0.12) ** 2,
        )

    @classmethod
    def scattering(cls, rng: Generator) -> Sensor:
        """A time-of-flight sensor with the stray light and the noise of a real one."""
        return cls(near_m=0.1, far_m=5, scatter=rng.uniform(0.004, 0.025))


@lru_cache(maxsize=16)
def textures(height: int, width: int, grain_px: int) -> tuple[Picture, Picture]:
    """Two smooth random fields: a standard normal one, and one that is uniform from 0 to 1."""
    fields = np.random.default_rng(grain_px).standard_normal((2, height, width))
    if grain_px:
        frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
        fields = np.fft.irfft2(np.fft.rfft2(fields) * np.exp(-2 * (np.pi * grain_px * frequency) ** 2), (height, width))
    normal, other = fields / fields.std()
    shares = np.linspace(1e-5, 1 - 1e-5, 101)
    uniform = np.interp(other, [NormalDist().inv_cdf(share) for share in shares], shares)
    return normal.astype(np.float32), uniform.astype(np.float32)


def _pointer(array: NDArray[np.generic], kind: str = "float") -> object:
    return ffi.from_buffer(f"{kind}[]", array)


@dataclass(frozen=True)
class Rig:
    """`camera` is what the product is told. `position` and `heading_deg` place its floor frame, as in a site's file."""

    camera: Camera
    pose: Pose
    sensor: Sensor = Sensor()
    position: Point = (0.0, 0.0)
    heading_deg: float = 0.0

    @cached_property
    def _heading(self) -> Floats:
        return turn(2, math.radians(self.heading_deg))

    def to_floor(self, x: float, y: float) -> Point:
        """From the world's frame to this camera's floor frame."""
        ahead = np.array([x - self.position[0], y - self.position[1], 0]) @ self._heading
        return float(ahead[0]), float(ahead[1])

    def line_on_floor(self, line: Line) -> Line:
        start, *bends, end = (self.to_floor(*point) for point in line.points)
        return replace(line, start=start, end=end, bends=tuple(bends))

    def frames_points(self, points_m: Floats) -> NDArray[np.bool_]:
        """Which points of the world are in the picture and in the sensor's range, hidden or not."""
        projected = self.camera.project(self.pose, (points_m - (*self.position, 0)) @ self._heading)
        u, v, depth = np.moveaxis(projected, -1, 0)
        inside = (u >= self.sensor.shadow_px_m / np.maximum(depth, 1e-6)) & (u < self.camera.width)
        inside &= (v >= 0) & (v < self.camera.height)
        return np.asarray(inside & (depth > self.sensor.near_m) & (depth < self.sensor.far_m))

    def knocked(self, degrees: float, axis_rad: float) -> Rig:
        """Turned about a level axis."""
        axis = turn(2, axis_rad)
        rotation = axis @ turn(0, math.radians(degrees)) @ axis.T @ self.pose.rotation()
        yaw_deg = math.degrees(math.atan2(rotation[1, 0], rotation[0, 0]))
        return replace(self, pose=Pose.from_down(-rotation[2], self.pose.height_m, yaw_deg))

    def canvas(self, world: World) -> Canvas:
        return Canvas(self, world)

    def film(self, world: World, times: Floats, seed: int = 0) -> Iterator[Depth]:
        """A new picture for each of the times."""
        camera = self.camera
        rng = np.random.default_rng(seed)
        canvas = self.canvas(world)
        settings = asdict(self.sensor) | {"unit_m": camera.depth_unit_m}
        scatter = Scatter(camera, self.sensor.scatter, rng) if settings.pop("scatter") else None
        stride = camera.width + _SLACK_PX
        jitter, chance = textures(camera.height + _SLACK_PX, stride, settings.pop("grain_px"))
        sensor = ffi.new("sim_sensor *", settings)
        scratch = ffi.new("float[]", 2 * camera.width)
        for start in range(0, len(times), _BATCH):
            batch = times[start : start + _BATCH]
            shifts = rng.integers(_SLACK_PX, size=(len(batch), 2, 2)) @ (stride, 1)
            for (exact, lost), (first, second) in zip(canvas.pictures(batch), shifts, strict=True):
                nearness = _pointer(scatter.apply(exact) if scatter else exact)
                marks = _pointer(lost)
                noise = _pointer(jitter.ravel()[first:]), _pointer(chance.ravel()[second:])
                depth = np.empty((camera.height, camera.width), np.uint16)
                lib.sim_sense(
                    canvas.view, sensor, nearness, marks, *noise, stride, scratch, _pointer(depth, "uint16_t")
                )
                yield depth

    def exposure(self, world: World, times: Floats) -> Floats:
        """The square metres of each actor's head and trunk that give a reading, as (time, actor)."""
        fine = self.camera
        shrink = max(self.camera.fx / 75, 1)
        width, height = round(fine.width / shrink), round(fine.height / shrink)
        coarse = Camera(width, height, fine.fx / shrink, fine.fy / shrink, fine.cx / shrink, fine.cy / shrink)
        pictures = replace(self, camera=coarse).canvas(world).pictures(times, names_actors=True)
        far_m = min(self.sensor.far_m, fine.range_m(self.pose))
        areas = np.zeros((len(times), len(world.actors) + 1))
        for row, (nearness, marks) in zip(areas, pictures, strict=True):
            read = (marks >= 1) & (nearness * far_m > 1) & (nearness * self.sensor.near_m < 1)
            row += np.bincount(marks[read].astype(int), (nearness[read] * coarse.fx) ** -2, len(row))
        return areas[:, 1:]


class Canvas:
    """Exact pictures of what moves, over a room that is drawn once."""

    def __init__(self, rig: Rig, world: World) -> None:
        view = {key: getattr(rig.camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
        view["rotation"] = (rig._heading @ rig.pose.rotation()).tolist()
        self.view = ffi.new("sim_view *", view | {"position": (*rig.position, rig.pose.height_m)})
        self.actors = world.actors
        self._room = np.zeros((2, rig.camera.height, rig.camera.width), np.float32)
        self._picture = self._room.copy()
        self._room = next(self.paint(world.shell + world.fixtures, np.zeros(1), False)).copy()

    def pictures(self, times: Floats, names_actors: bool = False) -> Iterator[Picture]:
        """Nearness and marks, each good until the next. A mark is the share of readings that are lost.

        With `names_actors` it is the actor's number from 1, wherever a head or trunk gives a reading.
        """
        return self.paint(self.actors, times, names_actors)

    def paint(self, actors: list[Actor], times: Floats, names_actors: bool) -> Iterator[Picture]:
        posed = [np.zeros((len(times), 0, 4, 4), np.float32)]
        for number, actor in enumerate(actors, 1):
            if actor.figure.part_joints and actor.present(times).any():
                posed.append(solids := actor.solids(times))
                if names_actors:
                    is_telling = np.isin(actor.figure.part_joints, (HEAD, TRUNK)) | actor.figure.under_cover
                    solids[MARK] = (is_telling & (solids[MARK] < 0.5)) * number
        for solids in np.concatenate(posed, axis=1):
            np.copyto(self._picture, self._room)
            lib.sim_draw(self.view, _pointer(solids, "sim_solid"), len(solids), *map(_pointer, self._picture))
            yield self._picture
