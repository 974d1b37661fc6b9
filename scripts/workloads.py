"""The frames that the benchmarks run on, and how they are timed."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from doorsill import Camera, Line, Pose
from doorsill.simulator import things
from doorsill.simulator.mounts import stereo_camera
from doorsill.simulator.people import person
from doorsill.simulator.rig import Rig, Sensor
from doorsill.simulator.world import Actor, Trajectory, World
from doorsill.sources.recording import Recording
from doorsill.vision.arrays import Depth
from shared_folder import SHARED

LAB_QUEUE = SHARED / "recordings/lab-queue"
LAP_S, FPS = 5, 30

Step = Callable[[Depth, float], object]


@dataclass
class Workload:
    """`busy` is played over and over. It is larger than the processor's caches at 640x480 and above."""

    camera: Camera
    pose: Pose
    line: Line
    empty: Sequence[Depth]
    busy: Sequence[Depth]

    def background(self) -> Depth:
        return np.asarray(np.median(self.empty, axis=0), np.uint16)

    def warmed(self, step: Step) -> Callable[[Depth], object]:
        """Show `step` the empty room and one lap, and from then on keep its time."""
        times = itertools.count(0, 1 / self.camera.fps)
        for depth in [*self.empty] * 8 + [*self.busy]:
            step(depth, next(times))
        return lambda depth: step(depth, next(times))


def walkers(width: int, height: int) -> Workload:
    """Four people walk round a circle at 1.25 m/s, over a line, before a camera like the paper's."""
    circles = [(2.5j, 1j**quarter) for quarter in range(4)]
    return _simulate(width, height, Pose(2.4, 35), circles, Line("main", (-1.5, 2.5), (1.5, 2.5)))


def standers(width: int, height: int) -> Workload:
    """Four people shift about on the spot, before the same camera."""
    circles = [(2.5j + 1j**quarter * (0.7 + 0.4j), 0.05) for quarter in range(4)]
    return _simulate(width, height, Pose(2.4, 35), circles, Line("main", (-1.5, 2.5), (1.5, 2.5)))


def crowd(people: int) -> Workload:
    """Up to 40 people shuffle round together beneath a high camera."""
    places = sorted((complex(x * 0.6, y * 0.55) for x in np.arange(-3.5, 4) for y in range(-2, 3)), key=abs)
    return _simulate(848, 480, Pose(4.3, 90), [(at, 0.3) for at in places[:people]], Line("main", (-2, 0), (2, 0)))


def lab_queue() -> Workload:
    """The real frames in which three to five heads are in view."""
    recording = Recording(LAB_QUEUE)
    depths = [depth for depth, _ in recording.frames()]
    line = Line("main", (-1.6, 2.3), (1.6, 2.3))
    return Workload(recording.camera, Pose(2.36, 27.2, -11.3), line, depths[10:19], depths[42:90])


def _simulate(width: int, height: int, pose: Pose, circles: Iterable[tuple[complex, complex]], line: Line) -> Workload:
    """A circle is its centre, and its walker's place from there at the start."""
    rng, lap = np.random.default_rng(1), np.arange(LAP_S * FPS) / FPS
    camera = stereo_camera(rng, width, height, FPS)
    rig = Rig(camera, pose, Sensor.stereo(rng, camera))
    world = World([Actor(things.block("floor", 10, 10, 0, -0.1), Trajectory.still(0, 0))])
    world.fixtures.append(Actor(things.block("wall", 10, 0.1, 2.6), Trajectory.still(0, 4.2)))
    empty = list(rig.film(world, lap[:9]))
    t = np.arange(-1, LAP_S + 1, 1 / FPS)
    for centre, start in circles:
        arm = start * np.exp(2j * np.pi * t / LAP_S)
        track = Trajectory(t, (centre + arm).real, (centre + arm).imag, np.unwrap(np.angle(1j * arm)))
        world.actors.append(Actor(person(rng), track))
    return Workload(camera, pose, line, empty, list(rig.film(world, lap, seed=1)))


def use_one_core() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def race(runners: Mapping[str, Callable[[Depth], object]], frames: Sequence[Depth], laps: int = 10) -> dict[str, float]:
    """Each one's mean CPU microseconds a frame. They take turns lap by lap, so all meet the same disturbances."""
    spent_s = dict.fromkeys(runners, 0.0)
    for _, (name, run) in itertools.product(range(laps), runners.items()):
        start_s = time.thread_time()
        for depth in frames:
            run(depth)
        spent_s[name] += time.thread_time() - start_s
    return {name: seconds * 1e6 / laps / len(frames) for name, seconds in spent_s.items()}
