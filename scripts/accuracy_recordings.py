"""Scores the labelled recordings: as they are, mirrored, and played backwards."""

import json
import runpy
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from doorsill import Camera, Line, PeopleCounter, Pose
from doorsill.results import Result
from doorsill.sources.recording import Recording
from doorsill.vision.arrays import Depth
from shared_folder import SHARED

# The frames in which its people cross are missing from the first. The others must leave their line unwatched.
BEYOND_REACH = {"passing-frames-lost", "reflective-vests", "wrapped-range"}


class Clip(NamedTuple):
    camera: Camera
    frames: list[tuple[Depth, float]]
    lines: list[Line]
    counts: tuple[int, int]  # in, out

    @classmethod
    def read(cls, folder: Path) -> "Clip":
        truth = json.loads((folder / "truth.json").read_bytes())
        lines = [Line("main", truth["line"][:2], truth["line"][2:])] if "line" in truth else []
        with closing(Recording(folder)) as recording:
            return cls(recording.camera, list(recording.frames()), lines, (truth.get("in", 0), truth.get("out", 0)))

    def mirrored(self) -> "Clip":
        pose = self.camera.pose and replace(self.camera.pose, roll_deg=-self.camera.pose.roll_deg)
        camera = replace(self.camera, cx=self.camera.width - 1 - self.camera.cx, pose=pose)
        lines = [Line(it.name, (-it.end[0], it.end[1]), (-it.start[0], it.start[1])) for it in self.lines]
        return Clip(camera, [(np.fliplr(depth), t) for depth, t in self.frames], lines, self.counts)

    def backwards(self) -> "Clip":
        frames = [(depth, self.frames[-1][1] - t) for depth, t in self.frames[::-1]]
        return self._replace(frames=frames, counts=self.counts[::-1])

    def ways(self) -> list["Clip"]:
        return [self, self.mirrored(), self.backwards(), self.mirrored().backwards()]


class Played(NamedTuple):
    results: list[Result]
    conditions: list[str]
    counts: tuple[int, int]
    pose: Pose | None


def play(clip: Clip) -> Played:
    counter, results, conditions = PeopleCounter(clip.camera, clip.lines), [], []
    for depth, t in clip.frames:
        results.append(counter.update(depth, t))
        conditions.append(str(counter.detector.condition))
    ways = [crossing.direction for result in [*results, counter.finish()] for crossing in result.crossings]
    return Played(results, conditions, (ways.count("in"), ways.count("out")), counter.detector.pose)


def score_heads(folder: Path, results: list[Result]) -> tuple[int, int, int]:
    """Found, false and missed, by the scorer that is kept with the recordings."""
    frames = [{"frame": index, "heads": msgspec.to_builtins(it.heads)} for index, it in enumerate(results)]
    found, false, missed = runpy.run_path(str(SHARED / "score.py"))["score_heads"](folder, frames)
    return found, false, missed


def print_recordings() -> bool:
    """Whether every count is exact."""
    exact, heads = True, {}
    print("RECORDINGS: true in/out, then as counted plain, mirrored, backwards and both")
    for folder in sorted(path.parent for path in SHARED.glob("recordings/**/truth.json")):
        ways = Clip.read(folder).ways()
        played = [play(clip) for clip in ways]
        counts = [it.counts for it in played]
        if ways[0].lines:
            print(f"{folder.name:24}", *("{}/{}  ".format(*it) for it in (ways[0].counts, *counts)))
        exact &= folder.name in BEYOND_REACH or counts == [it.counts for it in ways]
        if (folder / "heads.csv").exists():
            heads[folder.name] = score_heads(folder, played[0].results)
    for name, (found, false, missed) in [*heads.items(), ("all", np.sum(list(heads.values()), axis=0))]:
        print(f"{name:24} {found + missed} heads -{missed} +{false}, F1 {2 * found / (2 * found + false + missed):.3f}")
    return exact
