"""Which lines and zones the camera cannot watch, and why. Health, `doctor`, `count` and the history all ask this."""

from collections.abc import Sequence

import numpy as np

from doorsill.errors import BLIND, NO_FLOOR, UNCERTAIN
from doorsill.results import BlindSpots
from doorsill.shapes import Line, Zone
from doorsill.vision.arrays import Floats
from doorsill.vision.detector import Detector
from doorsill.vision.sight import BODY_HEIGHTS_M, IGNORED, STEP_M, approaches, is_ignored, is_watched

ZONE_STEPS = 15
REACH_M = 8.0  # nothing is seen farther from the foot of the camera
NARROWEST_M = 0.3  # of a line that is watched
HIDDEN_BELOW = 0.6  # of what has been seen of it before
DOWN_DEG, HEADROOM_M = 60.0, 1.9  # no adult could pass under a lower camera that looks down

TOO_LOW = f"the camera looks down from under {HEADROOM_M} m; mount it higher, or check its height and depth_unit_m"
OUT_OF_VIEW = "it is out of the camera's view; draw it where people are seen, in metres on the floor"
HIDDEN = "something stands between it and the camera; clear the view"


class _ToShape:
    """From the camera to the places of one shape. `places` is (place, side, xy), and each side must be seen."""

    def __init__(self, detector: Detector, places: Floats, fewest: int) -> None:
        assert detector.pose
        camera = detector.sample_camera
        self._fewest = fewest
        self._most_seen = 0
        ground_m = np.reshape([detector.ground_m(x, y) for x, y in places.reshape(-1, 2)], places.shape[:2])
        points = np.stack([np.dstack([places, ground_m + z_m]) for z_m in BODY_HEIGHTS_M])
        u, v, depth_m = np.moveaxis(camera.project(detector.pose, points), -1, 0)
        self._framed = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
        self._framed &= (depth_m > 0) & (depth_m < camera.range_m(detector.pose))
        self._samples = (v * self._framed).astype(int), (u * self._framed).astype(int)
        self._depths = depth_m / camera.depth_unit_m
        self._is_framed = is_watched(self._framed).sum() >= fewest

    def cause(self, detector: Detector) -> str | None:
        if not self._is_framed:
            return OUT_OF_VIEW
        seen = int(is_watched(self._framed & (self._depths < detector.limit[self._samples])).sum())
        self._most_seen = max(self._most_seen, seen)
        return HIDDEN if seen < max(self._fewest, HIDDEN_BELOW * self._most_seen) else None


class Sightlines:
    def __init__(self, lines: Sequence[Line], zones: Sequence[Zone], ignored: Sequence[Zone]) -> None:
        self._lines = lines
        self._zones = zones
        self._ignored_lines = {line.name: IGNORED for line in lines if is_ignored(line, ignored)}
        self._ignored_zones = {zone.name: IGNORED for zone in zones if is_ignored(zone, ignored)}
        self._aimed_for: object = None
        self._to_lines: dict[str, _ToShape] = {}
        self._to_zones: dict[str, _ToShape] = {}

    def unwatched(self, detector: Detector) -> BlindSpots:
        if cause := _cause_for_all(detector):
            return BlindSpots({it.name: cause for it in self._lines}, {it.name: cause for it in self._zones})
        if self._aimed_for is not detector.pose:
            self._aimed_for = detector.pose
            self._to_lines = {line.name: _to_line(detector, line) for line in self._lines}
            self._to_zones = {zone.name: _to_zone(detector, zone) for zone in self._zones}
        lines = _causes(self._to_lines, detector) | self._ignored_lines
        zones = _causes(self._to_zones, detector) | self._ignored_zones
        return BlindSpots(lines, zones)


def _cause_for_all(detector: Detector) -> str | None:
    if detector.pose is None:
        return NO_FLOOR
    if detector.is_blind:
        return BLIND
    if detector.condition == "uncertain":
        return UNCERTAIN
    return TOO_LOW if detector.pose.tilt_deg > DOWN_DEG and detector.pose.height_m < HEADROOM_M else None


def _causes(sightlines: dict[str, _ToShape], detector: Detector) -> dict[str, str]:
    return {name: cause for name, each in sightlines.items() if (cause := each.cause(detector))}


def _to_line(detector: Detector, line: Line) -> _ToShape:
    narrowest_m = min(NARROWEST_M, sum(leg.length_m for leg in line.legs) / 2)
    return _ToShape(detector, approaches(line, REACH_M), max(round(narrowest_m / STEP_M), 1))


def _to_zone(detector: Detector, zone: Zone) -> _ToShape:
    """A lattice over the part of its bounds that is in view, and its own corners for a zone that is thin."""
    assert detector.pose
    view = [corner for z_m in BODY_HEIGHTS_M for corner in detector.camera.footprint(detector.pose, z_m)] or [(0, 0)]
    low = np.maximum(np.min(zone.points, axis=0), np.min(view, axis=0))
    high = np.minimum(np.max(zone.points, axis=0), np.max(view, axis=0))
    xs, ys = np.linspace(low, high, ZONE_STEPS).T.tolist()
    inside = [(x, y) for x in xs for y in ys if zone.contains(x, y)]
    return _ToShape(detector, np.array([*inside, *zone.points])[:, None], 1)
