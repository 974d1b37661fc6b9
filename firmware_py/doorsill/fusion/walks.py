"""Who one appliance has lately seen walking, in its own floor frame. Floor points are complex numbers."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from doorsill.vision.grid import TICK_S, top_table
from doorsill.vision.native import HEAD_SCORE

Indices = NDArray[np.intp]

# A row for each moving top, in order of time. `looks` is the share of an independent look that it is worth.
ROW = np.dtype(
    [("t", "f8"), ("at", "c8"), ("velocity", "c8"), ("z", "f4"), ("looks", "f4"), ("head", "?"), ("cut", "?")]
)
Rows = NDArray[np.void]

MOST_ROWS = 4000  # minutes of one walker, or a quarter of a minute of a crush
MOST_FRAMES = 600  # that wait to be turned into rows
SLOW_S = 0.25  # between frames
VELOCITY_FRAMES = 5  # over fewer, a head's jitter would pass for speed
FASTEST_M_S = 4.5
FURTHEST_M = 8.0  # that any camera sees; a top beyond it is nonsense, and would swell the search
SLOWEST_M_S = 0.12  # whatever stands still would give the same look again and again
LOOK_M = 0.25  # a walker's errors are alike over this distance
CUT_LOOKS = 0.3  # a head at the picture's edge is roughly placed, but a thin overlap has no others
HEIGHT_STEP_M = 0.03
GAP_S = 2.0  # without a grid, after which the appliance may have missed someone


def within(times: NDArray[np.float64], sorted_times: NDArray[np.float64], reach_s: float) -> tuple[Indices, Indices]:
    """Every pair of indices, one into each array, whose times are within reach of each other."""
    first = np.searchsorted(sorted_times, times - reach_s)
    counts = np.searchsorted(sorted_times, times + reach_s) - first
    i = np.repeat(np.arange(len(times)), counts)
    return i, np.arange(len(i)) - (np.cumsum(counts) - counts - first)[i]


class Walks:
    """Adding a frame costs next to nothing; the work is done when the rows are read."""

    def __init__(self) -> None:
        self.since = math.inf  # from this time on, the rows hold everyone that it saw
        self.latest = -math.inf
        self.interval_s = TICK_S  # between its frames
        self._busy_s = 0.0
        self._frames: deque[tuple[float, bytes]] = deque(maxlen=MOST_FRAMES)
        self._rows: Rows = np.empty(0, ROW)
        self._read = -math.inf

    def add(self, t: float, tops: bytes) -> None:
        if t > self.latest:
            if t > self.latest + GAP_S:
                self.since = t
            self.latest = t
            self._frames.append((t, tops))
            if len(self._frames) == MOST_FRAMES:
                self.rows()

    def forget_before(self, t: float) -> None:
        rows = self.rows()
        self._rows = rows[rows["t"] >= t]
        self.since = max(self.since, t)

    def busy_s(self) -> float:
        """For how long anyone has walked in view."""
        self.rows()
        return self._busy_s

    def correlation(self, other: "Walks") -> float:
        """How alike the times and heights of their heads are: a cheap hint that two cameras share some floor."""
        ours, theirs = self._moments(), other._moments()
        return len(np.intersect1d(ours, theirs, assume_unique=True)) / math.sqrt(len(ours) * len(theirs) + 1)

    def _moments(self) -> NDArray[np.float64]:
        heads = self.rows()[self.rows()["head"]]
        return np.unique(np.floor(heads["t"]) * 100 + np.floor(heads["z"] / HEIGHT_STEP_M))

    def rows(self) -> Rows:
        if self.latest > self._read:
            if len(self._frames) > 1 and any(tops for _, tops in self._frames):
                self._extend()
            self._read = self.latest
            while len(self._frames) > VELOCITY_FRAMES:
                self._frames.popleft()
        return self._rows

    def _extend(self) -> None:
        times = np.array([t for t, _ in self._frames])
        tables = [top_table(tops) for _, tops in self._frames]
        frames = np.repeat(np.arange(len(times)), [len(table) for table in tables])
        x_mm, y_mm, z_mm, score, _, cut = np.concatenate(tables).T
        t = times[frames]
        at = x_mm / 1000 + 1j * (y_mm / 1000)
        z = z_mm / 1000
        self.interval_s = min(float(np.median(np.diff(times))), GAP_S)

        # Each top comes from the likest one in the frame before, or else from itself.
        i, j = within(frames.astype(float) - 1, frames.astype(float), 0.5)
        steps_m = abs(at[i] - at[j]) + abs(z[i] - z[j])
        order = np.argsort(-steps_m)
        order = order[steps_m[order] < FASTEST_M_S * self.interval_s]
        before = np.arange(len(t))
        before[i[order]] = j[order]
        origin = before
        for _ in range(VELOCITY_FRAMES - 1):
            origin = before[origin]

        rows = np.empty(len(t), ROW)
        rows["t"] = t
        rows["at"] = at
        rows["z"] = z
        rows["head"] = score >= 100 * HEAD_SCORE
        rows["cut"] = cut
        # Jitter that a place shared with its velocity would pass for a lag, but a slow camera has no frame to spare.
        end = before if self.interval_s < SLOW_S else np.arange(len(t))
        rows["velocity"] = (at[end] - at[origin]) / np.maximum(t[end] - t[origin], TICK_S / 2)
        speeds = abs(rows["velocity"])
        rows["looks"] = np.minimum(speeds * self.interval_s / LOOK_M, 1) * np.where(cut, CUT_LOOKS, 1)
        rows = rows[(t > self._read) & (speeds > SLOWEST_M_S) & (abs(at) < FURTHEST_M)]
        self._busy_s += len(np.unique(rows["t"][rows["head"]])) * self.interval_s
        self._rows = np.concatenate([self._rows, rows])[-MOST_ROWS:]
        if len(self._rows) == MOST_ROWS:
            self.since = max(self.since, self._rows["t"][0])
