"""Which of a site's lines and zones nobody is watching, so that they read as "no data" and never as empty."""

from collections.abc import Collection, Sequence

import numpy as np

from doorsill.fusion.placement import as_points, covers
from doorsill.fusion.places import Places
from doorsill.shapes import Line, Zone
from doorsill.vision.arrays import Points
from doorsill.vision.camera import LONGEST_RANGE_M
from doorsill.vision.sight import is_ignored

LINE_SPOTS = 32  # along each straight part of a line
ZONE_SPOTS = 16  # along each side of a zone's bounds
REACH_M = 2 * LONGEST_RANGE_M  # of any footprint from its camera
# The share that must be in view. A line is drawn from wall to wall or beyond, so any part will do.
LEAST_OF_LINE = 0.0
LEAST_OF_ZONE = 0.7


def _spots_of(shape: Line | Zone) -> Points:
    if isinstance(shape, Line):
        return np.concatenate([np.linspace(leg.start, leg.end, LINE_SPOTS) for leg in shape.legs])
    xs, ys = (np.linspace(min(axis), max(axis), ZONE_SPOTS).tolist() for axis in zip(*shape.points, strict=True))
    return as_points([*shape.points, *((x, y) for x in xs for y in ys if shape.contains(x, y))])


class ShapeWatch:
    """Tries spots along some lines, or within some zones, against the footprints of the cameras."""

    def __init__(self, shapes: Sequence[Line | Zone], ignored: Sequence[Zone]) -> None:
        self.ignored_names = frozenset(shape.name for shape in shapes if is_ignored(shape, ignored))
        spots = [_spots_of(shape) for shape in shapes]
        self._shapes = shapes
        self._spots = np.concatenate([as_points([]), *spots])
        self._ends = np.cumsum([len(of_shape) for of_shape in spots], dtype=int)

    def unwatched(self, places: Places, watchers: Collection[str]) -> frozenset[str]:
        """The shapes that the `watchers` see too little of, or of which a part is seen only by some other appliance."""
        if not self._shapes:
            return frozenset()
        seen, missed = np.zeros((2, len(self._spots)), bool)
        for name, node in places.nodes.items():
            if place := places.placements.get(name, node.prior):
                near = np.flatnonzero(abs(self._spots - place.origin) < REACH_M)
                covered = covers(place.carry(as_points(node.footprint)), self._spots[near])
                if name in watchers:
                    seen[near] |= covered
                else:
                    missed[near] |= covered if node.footprint else True
        parts = zip(self._shapes, np.split(seen, self._ends), np.split(missed & ~seen, self._ends), strict=False)
        return self.ignored_names.union(
            shape.name
            for shape, is_seen, is_missed in parts
            if is_missed.any() or is_seen.mean() <= (LEAST_OF_LINE if isinstance(shape, Line) else LEAST_OF_ZONE)
        )
