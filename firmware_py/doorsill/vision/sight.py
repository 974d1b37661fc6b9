"""Whether people can be followed across a line, by where the cameras point. `sightlines` adds what is in the way."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorsill.shapes import Line, Polygon, Zone
from doorsill.vision.arrays import Floats, Mask
from doorsill.vision.camera import Camera, Pose

HEAD_HEIGHT_M = 1.75
BODY_HEIGHTS_M = (1.1, HEAD_HEIGHT_M)  # someone is seen if either their chest or their head is
APPROACH_M = 0.2  # someone must be in view this far to each side, to be found before the line and seen to pass it
STEP_M = 0.05  # between the places that are tried along a line
MOST_PLACES = 2000  # on a longer line they are farther apart
LEAST_COVERED = 0.7  # of a line, less its ends
OVERHANG_M = 0.4  # lines are drawn past the door's sides, where nobody walks
MOST_OVERHANG = 0.25  # of a short line's length

IGNORED = "an ignored area hides it; move that area away from it"


def approaches(line: Line, within_m: float = math.inf) -> Floats:
    """Pairs of places to either side of a line, as (place, side, xy), in order along it.

    A line is watched wherever people are seen at both. Parts that are not `within_m` of the origin may be left out.
    """
    spans = []
    for leg in line.legs:
        nearest_m = leg.relative(0).real
        spans.append((leg, max(nearest_m - within_m, 0), min(nearest_m + within_m, leg.length_m)))
    step_m = max(sum(last_m - first_m for _, first_m, last_m in spans) / MOST_PLACES, STEP_M)
    sides = np.array([-1j, 1j]) * APPROACH_M
    places = np.concatenate(
        [
            leg.start + leg.ahead * (np.arange(first_m + step_m / 4, last_m, step_m)[:, None] + sides)
            for leg, first_m, last_m in spans
        ]
    )
    return np.stack([places.real, places.imag], axis=-1)


def is_watched(seen: Mask) -> Mask:
    """For each place, whether someone is seen on both sides of it. `seen` is by height, place and side."""
    return np.asarray(np.all(np.any(seen, axis=0), axis=1))


def is_ignored(shape: Line | Zone, ignored: Sequence[Zone]) -> bool:
    """Whether ignored areas hide too much of a line for it to count, or the whole of a zone."""
    if not ignored:
        return False
    if isinstance(shape, Zone):
        return any(all(area.contains(x, y) for x, y in shape.points) for area in ignored)
    sides = _walked_approaches(shape)
    places = np.concatenate([sides, sides.mean(axis=1, keepdims=True)], axis=1).tolist()
    clear = [not any(area.contains(x, y) for area in ignored for x, y in across) for across in places]
    return sum(clear) < LEAST_COVERED * len(clear)


class Sight(NamedTuple):
    """The floor over which heads are in view, and that over which any part of a person is."""

    heads: list[Zone]
    people: list[Zone]

    @classmethod
    def of_camera(cls, camera: Camera, pose: Pose) -> "Sight":
        chests, heads = (tuple(camera.footprint(pose, height_m)) for height_m in BODY_HEIGHTS_M)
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
        seen = [[self.sees_person(x, y) for x, y in sides] for sides in _walked_approaches(line).tolist()]
        return float(is_watched(np.array([seen])).mean())

    def problem(self, line: Line) -> str | None:
        """What keeps this line from counting well, with the remedy; None if nothing does."""
        if (covered := self.covered_share(line)) < LEAST_COVERED:
            part = f"{1 - covered:.0%} of " if covered else ""
            return (
                f"people cannot be seen on both sides of {part}line {line.name!r}; "
                "move it towards the middle of the view, shorten it, or mount the camera higher"
            )
        if not any(self.sees_head(x, y) for x, y in _walked_approaches(line).mean(axis=1).tolist()):
            return (
                f"heads are out of the picture at line {line.name!r}, so heights there will be wrong; "
                "move it towards the middle of the view, or mount the camera higher"
            )
        return None


def _areas(footprints: Sequence[Polygon]) -> list[Zone]:
    return [Zone("view", polygon) for polygon in footprints if len(polygon) >= 3]


def _walked_approaches(line: Line) -> Floats:
    """Up to a hundred of the line's approaches, without those at its overhanging ends."""
    places = approaches(line)
    length_m = sum(leg.length_m for leg in line.legs)
    overhang = int(len(places) * min(OVERHANG_M / length_m, MOST_OVERHANG))
    return places[overhang : len(places) - overhang : math.ceil(len(places) / 100)]
