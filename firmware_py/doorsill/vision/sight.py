"""Whether the camera can follow people across a line. This is advice, from the optics; `sightlines` judges health."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorsill.shapes import Line, Polygon, Zone
from doorsill.vision.camera import Camera, Pose

HEAD_HEIGHT_M = 1.75
CHEST_HEIGHT_M = 1.1
APPROACH_M = 0.3  # someone must be in view this far to each side, to be found before the line and seen to pass it
MIN_COVERED = 0.7
OVERHANG_M = 0.4  # lines are drawn past the door's sides, where nobody walks


class Sight(NamedTuple):
    """Over which floor heads are in view, and over which any part of a person is."""

    heads: list[Zone]
    people: list[Zone]

    @classmethod
    def of_camera(cls, camera: Camera, pose: Pose) -> "Sight":
        heads, chests = (tuple(camera.footprint(pose, height_m)) for height_m in (HEAD_HEIGHT_M, CHEST_HEIGHT_M))
        return cls(_areas([heads]), _areas([heads, chests]))

    @classmethod
    def of_heads(cls, footprints: Sequence[Polygon]) -> "Sight":
        return cls(_areas(footprints), _areas(footprints))

    def sees_head(self, x: float, y: float) -> bool:
        return any(area.contains(x, y) for area in self.heads)

    def sees_person(self, x: float, y: float) -> bool:
        return any(area.contains(x, y) for area in self.people)

    def covered_share(self, line: Line) -> float:
        """Along how much of the line people are seen on both approaches."""
        dx, dy = np.subtract(line.end, line.start) * APPROACH_M / math.dist(line.start, line.end)
        places = _places_on(line)
        return sum(self.sees_person(x - dy, y + dx) and self.sees_person(x + dy, y - dx) for x, y in places) / len(
            places
        )

    def problem(self, line: Line) -> str | None:
        """What keeps this line from counting well, with the remedy; None if nothing does."""
        if (covered := self.covered_share(line)) < MIN_COVERED:
            share = f"only {covered:.0%}" if covered else "none"
            return (
                f"people are in view {APPROACH_M} m to both sides along {share} of line {line.name!r}; "
                "move it towards the middle of the view, shorten it, or mount the camera higher"
            )
        if not any(self.sees_head(x, y) for x, y in _places_on(line)):
            return (
                f"heads are out of the picture at line {line.name!r}, so heights there will be wrong; "
                "move it towards the middle of the view, or mount the camera higher"
            )
        return None


def _areas(footprints: Sequence[Polygon]) -> list[Zone]:
    return [Zone("view", polygon) for polygon in footprints if len(polygon) >= 3]


def _places_on(line: Line) -> list[list[float]]:
    overhang = min(OVERHANG_M / math.dist(line.start, line.end), 0.25) * np.subtract(line.end, line.start)
    places: list[list[float]] = np.linspace(line.start + overhang, line.end - overhang, 50).tolist()
    return places
