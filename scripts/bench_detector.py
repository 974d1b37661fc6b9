"""The detector and the counter beside their peers, on one core."""

from collections.abc import Callable, Sized

import numpy as np

from doorsill import Detector, PeopleCounter
from doorsill.vision.camera import Depth
from peers import Paper, Pcl
from workloads import LAB_QUEUE, Workload, lab_queue, race, use_one_core, walkers


def compare(title: str, work: Workload) -> None:
    paper, detector, counter = Paper(work), Detector(work.camera), PeopleCounter(work.camera, [work.line])
    runners: dict[str, Callable[[Depth], object]] = {
        "reading the frame": paper.read_once,
        "the paper": paper.detect,
        "Detector.detect": work.warmed(detector.detect),
        "PeopleCounter.update": work.warmed(lambda depth, t: counter.update(depth, t).heads),
    }
    if Pcl.headers():
        runners["PCL"] = Pcl(work).detect
    costs_us = race(runners, work.busy)
    print(
        f"{title + ', ' + detector.kernels:38}{'us a frame':>12}{'speed / paper':>15}{'time / reading':>16}{'heads':>7}"
    )
    for name, cost_us in costs_us.items():
        found = [len(heads) if isinstance(heads, Sized) else heads for heads in map(runners[name], work.busy)]
        heads = "" if found[0] is None else f"{np.mean(np.array(found)):.1f}"
        ratios = f"{costs_us['the paper'] / cost_us:14.1f}x{cost_us / costs_us['reading the frame']:15.1f}x"
        print(f"  {name:36}{cost_us:12.0f}{ratios}{heads:>7}")


def main() -> None:
    use_one_core()
    compare("1280x720, four people, simulated", walkers(1280, 720))
    if LAB_QUEUE.is_dir():
        compare("640x480, lab-queue's busy part", lab_queue())
