"""Whole clips from their first frame, with every search for the floor in them: the mean frame, and the worst."""

import time
from collections.abc import Sequence

import numpy as np

from accuracy_recordings import Clip
from doorsill import PeopleCounter
from doorsill.vision.arrays import Depth, Floats
from peers import Paper
from shared_folder import SHARED
from workloads import Workload, race, standers, use_one_core, walkers

RECORDINGS = ("lab-queue", "overhead-tof", "patio-stereo")  # the others are too small for the paper's detector
RUNS = 5


def costs_us(clip: Clip) -> tuple[Floats, PeopleCounter]:
    """Each frame's median over identical runs, which keeps the code's peaks and drops the machine's."""
    costs = np.empty((RUNS, len(clip.frames)))
    for row in costs:
        counter = PeopleCounter(clip.camera, clip.lines)
        for index, (depth, t) in enumerate(clip.frames):
            start_ns = time.thread_time_ns()
            counter.update(depth, t)
            row[index] = (time.thread_time_ns() - start_ns) / 1000
    return np.median(costs, axis=0), counter


def report(title: str, clip: Clip, empty: Sequence[Depth] = (), first: int = 0) -> None:
    """The mean is taken from the `first` frame on. With no `empty` frames, the paper's background is the median."""
    costs, counter = costs_us(clip)
    depths = [depth for depth, _ in clip.frames[first:]]
    assert counter.detector.pose
    paper = Paper(Workload(clip.camera, counter.detector.pose, clip.lines[0], empty or depths[::10], depths))
    paper_us = race({"paper": paper.detect}, depths, laps=RUNS)["paper"]
    mean_us, worst_us = costs[first:].mean(), costs[round(clip.camera.fps) :].max()
    print(f"  {title:46}{mean_us:8.0f}{paper_us / mean_us:8.1f}x{worst_us:10.0f}{worst_us / paper_us:8.1f}")


def _after_an_empty_room(work: Workload, frames: Sequence[Depth]) -> Clip:
    depths = [*work.empty] * 8 + [*frames]
    return Clip(work.camera, [(it, index / work.camera.fps) for index, it in enumerate(depths)], [work.line], (0, 0))


def main() -> None:
    use_one_core()
    print(f"{'':48}{'mean us':>8}{'/ paper':>9}{'worst us':>10}  in the paper's frames, after the first second")
    for name in RECORDINGS if SHARED.is_dir() else ():
        report(name, Clip.read(SHARED / "recordings" / name))
    work = walkers(1280, 720)
    report("1280x720, four people walk for a minute", _after_an_empty_room(work, [*work.busy] * 12), work.empty)
    work = standers(1280, 720)
    clip = _after_an_empty_room(work, work.busy[:90])
    report("1280x720, four appear and stand, for 3 s", clip, work.empty, first=len(clip.frames) - 90)
