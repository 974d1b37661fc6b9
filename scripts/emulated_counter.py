"""Plays frames through `PeopleCounter.update`, for `bench_aarch64.py`. It runs under the arm64 package's Python."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np

from doorsill import Camera, Line, PeopleCounter


def main() -> None:
    optics, ends, warm_up, counted = pickle.load(sys.stdin.buffer)
    camera = Camera(*optics)
    counter = PeopleCounter(camera, [Line("main", *ends)])
    frames = [np.frombuffer(it, np.uint16).reshape(camera.height, -1) for it in warm_up + counted]
    for index, depth in enumerate(frames):
        if index == len(warm_up):
            os.getppid()  # the mark for peers/count_instructions.c
        counter.update(depth, index / camera.fps)
    os.getppid()
    print(Path("/proc/self/maps").read_text())
    sys.stdout.flush()
    os._exit(0)  # tidying up would take long in the emulator


if __name__ == "__main__":
    main()
