"""The ways that an installer hangs a sensor at a door.

The world's origin is the middle of the counting line, which runs along x. "In" is towards +y, away from the door.
"""

import math
from collections.abc import Callable

from numpy.random import Generator

from doorsill.simulator.rig import Rig, Sensor
from doorsill.vision.camera import Camera, Pose


def stereo_camera(rng: Generator, width: int, height: int, fps: float = 15) -> Camera:
    """With the optics of a RealSense D435, whose narrower modes crop the sides."""
    focal = max(width / 2, height * 0.8) * rng.uniform(0.99, 1.02)
    return Camera(width, height, focal, focal, width / 2 + rng.uniform(-3, 3), height / 2 + rng.uniform(-3, 3), fps=fps)


def _any_stereo_camera(rng: Generator) -> Camera:
    sizes = [(424, 240), (480, 270), (320, 240), (848, 480), (640, 480)]
    return stereo_camera(rng, *sizes[rng.choice(5, p=[0.6, 0.1, 0.15, 0.1, 0.05])])


def _tilted(rng: Generator, aside_deg: float) -> Rig:
    camera = _any_stereo_camera(rng)
    pose = Pose(rng.uniform(2.2, 2.7), rng.uniform(25, 45), rng.uniform(-4, 4))
    half_view = math.atan(camera.height / 2 / camera.fy)
    top, bottom = math.radians(pose.tilt_deg) - half_view, math.radians(pose.tilt_deg) + half_view
    # Some floor shows before the line, and an average head is in the picture on it.
    nearest_m = max(pose.height_m / math.tan(bottom) + 0.4, 1.3)
    furthest_m = min((pose.height_m - 1.7) / math.tan(max(top, 0.01)), 3.0)
    distance_m = rng.uniform(nearest_m, max(furthest_m, nearest_m))
    aside = math.radians(aside_deg)
    position = (-distance_m * math.sin(aside), distance_m * math.cos(aside))
    return Rig(camera, pose, Sensor.stereo(rng, camera), position, 180 + aside_deg + rng.uniform(-4, 4))


def downward(rng: Generator, camera: Camera, sensor: Sensor, height_m: float, askew_deg: float, turns: int) -> Rig:
    pose = Pose(height_m, 90 - rng.uniform(0, askew_deg), rng.uniform(-180, 180))
    x, y, z = pose.rotation()[:, 2]
    heading_deg = 360 / turns * int(rng.integers(turns)) + rng.uniform(-6, 6)
    # The middle of the picture is near the middle of the line at chest height.
    aim = complex(x, y) / -z * (height_m - 1.3) * complex(0, 1) ** (heading_deg / 90)
    return Rig(
        camera, pose, sensor, (rng.uniform(-0.08, 0.08) - aim.real, rng.uniform(-0.08, 0.08) - aim.imag), heading_deg
    )


def _overhead(rng: Generator) -> Rig:
    camera = _any_stereo_camera(rng)
    height_m = rng.uniform(2.6, 3.5)
    return downward(rng, camera, Sensor.stereo(rng, camera), height_m, 10, 4 if height_m > 3 else 2)


def _low_ceiling(rng: Generator) -> Rig:
    camera = _any_stereo_camera(rng)
    return downward(rng, camera, Sensor.stereo(rng, camera), 2.3, 5, 2)


def _time_of_flight(rng: Generator) -> Rig:
    optics = (100, 100, 75.0, 75.0, rng.uniform(47, 53), rng.uniform(47, 53))
    rig = downward(rng, Camera(*optics, fps=15), Sensor.time_of_flight(rng), rng.uniform(2.3, 2.55), 4, 4)
    if rig.pose.height_m < 2.42:
        return rig
    told = Camera(*optics, fps=15, pose=rig.pose)  # much of the floor is out of range
    return Rig(told, rig.pose, rig.sensor, rig.position, rig.heading_deg)


def _level(rng: Generator) -> Rig:
    camera = _any_stereo_camera(rng)
    pose = Pose(rng.uniform(1.0, 1.6), rng.uniform(-2, 8), rng.uniform(-4, 4))
    position = (rng.uniform(-0.5, 0.5), rng.uniform(2.4, 3.2))
    return Rig(camera, pose, Sensor.stereo(rng, camera), position, 180 + rng.uniform(-4, 4))


def _close(rng: Generator) -> Rig:
    """A coarse time-of-flight sensor on the door frame, just over people's heads."""
    focal = rng.uniform(50, 58)
    camera = Camera(80, 60, focal, focal, 39.5, 29.5, fps=15)
    return downward(rng, camera, Sensor.scattering(rng), rng.uniform(2.15, 2.4), 6, 2)


MOUNTS: dict[str, Callable[[Generator], Rig]] = {
    "facing": lambda rng: _tilted(rng, rng.uniform(-6, 6)),
    "oblique": lambda rng: _tilted(rng, rng.choice([-1, 1]) * rng.uniform(25, 55)),
    "overhead": _overhead,
    "low": _low_ceiling,
    "tof": _time_of_flight,
}
ALL_MOUNTS = MOUNTS | {"level": _level, "close": _close}  # with those that no installer should choose
