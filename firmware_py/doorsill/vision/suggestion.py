"""Suggests a line across the paths that people have walked: just inside the doorway, where their heads are seen.

Points are complex numbers, and are turned so that the real part runs along the traffic and the imaginary across it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from doorsill.errors import DoorsillError
from doorsill.shapes import Line, Point
from doorsill.vision.arrays import Points
from doorsill.vision.sight import Sight

MIN_PASSES, ENOUGH_TO_DOUBT = 3, 10
CLEARANCE_M = 0.35  # a path must reach this far on both sides for a line to be sure of it
NEARLY_ALL = 0.8  # of the passes at the busiest place
PLACES = 120  # that are tried along the traffic
STRIDE_POINTS = 4  # a direction is taken over this many, since heads sway
# A height is measured over some steps, so the line keeps as far inside the view of heads as it can.
HEAD_MARGINS_M = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.0)
OVERHANG_M = 0.5  # past the outermost path
BEYOND_VIEW_M = 0.1  # someone half out of the picture is still followed
JAMB_REACH_M = 1.2  # a door's sides are no further than this from the outermost path
JAMB_DEPTH_M = 0.2
INSIDE_M = 0.3  # of the doorway, whose frame hides those beyond it
TOO_FEW = f"walk through {MIN_PASSES} times with this page open, then ask again"


class _Doorway(NamedTuple):
    place: float
    low: float  # its two sides
    high: float


def suggest_line(walks: Sequence[Sequence[Point]], standing: Sequence[Point], sight: Sight) -> Line:
    """Suggest a line across the paths of these walks. `standing` are the places of walls and furniture."""
    paths = [_as_points(walk) for walk in walks if len(walk) > 1]
    if not paths:
        raise DoorsillError(TOO_FEW)
    ahead = _main_direction(paths)
    paths = [path / ahead for path in paths]

    def on_floor(place: float, side: float) -> Point:
        point = complex(place, side) * ahead
        return round(point.real, 2), round(point.imag, 2)

    def has_heads(place: float, margin_m: float) -> bool:
        side = float(np.median(passes[place]))
        return all(sight.sees_head(*on_floor(place + way * margin_m, side)) for way in (-1, 1))

    passes, doorway = _busy_places(paths, _as_points(standing) / ahead)
    well_seen = ([place for place in passes if has_heads(place, margin_m)] for margin_m in HEAD_MARGINS_M)
    choices = next(filter(None, well_seen), [*passes])
    aim = doorway.place - math.copysign(INSIDE_M, doorway.place) if doorway else (choices[0] + choices[-1]) / 2
    place = min(choices, key=lambda place: abs(place - aim))

    low, high = min(passes[place]), max(passes[place])
    first, last = low - OVERHANG_M, high + OVERHANG_M
    if doorway:  # people who have yet to come will use all its width
        first, last = min(first, doorway.low - INSIDE_M), max(last, doorway.high + INSIDE_M)
    sides = np.linspace(first, last, PLACES).tolist()
    seen = [side for side in sides if low <= side <= high or sight.sees_person(*on_floor(place, side))] or sides
    start, end = on_floor(place, seen[0] - BEYOND_VIEW_M), on_floor(place, seen[-1] + BEYOND_VIEW_M)
    # As drawn, "in" runs against `ahead`. It should lead from a doorway to the camera, and otherwise up the plan.
    is_flipped = doorway.place < 0 if doorway else start[0] > end[0]
    return Line("suggested", end, start) if is_flipped else Line("suggested", start, end)


def _busy_places(paths: list[Points], obstacles: Points) -> tuple[dict[float, list[float]], _Doorway | None]:
    """The places that nearly everyone passes, on this side of any doorway, each with how far to the side they do."""
    along = np.concatenate(paths).real
    places = np.linspace(along.min(), along.max(), PLACES).tolist()
    passes = {place: [side for path in paths for side in _passes(path, place)] for place in places}
    busy = _busiest(passes)
    obstacles = obstacles[(obstacles.real >= places[0]) & (obstacles.real <= places[-1])]
    doorway = _find_doorway(obstacles, [side for sides in busy.values() for side in sides])
    if doorway is None:
        return busy, None
    inside = {place: sides for place, sides in passes.items() if (place - doorway.place) * doorway.place <= 0}
    # Some walks are seen only in part, so it takes many to show that the traffic does not use this doorway.
    most = _most(passes)
    most_inside = _most(inside)
    if most >= ENOUGH_TO_DOUBT and most_inside < most / 2:
        return busy, None
    return _busiest(inside), doorway


def _most(passes: dict[float, list[float]]) -> int:
    return max(map(len, passes.values()), default=0)


def _busiest(passes: dict[float, list[float]]) -> dict[float, list[float]]:
    if (most := _most(passes)) < MIN_PASSES:
        raise DoorsillError(TOO_FEW)
    return {place: sides for place, sides in passes.items() if len(sides) >= max(NEARLY_ALL * most, MIN_PASSES)}


def _as_points(points: Sequence[Point]) -> Points:
    return np.array([complex(*point) for point in points], np.complex128)


def _main_direction(paths: list[Points]) -> complex:
    """The direction along which most steps go. Doubling their angles makes coming and going agree."""
    strides = np.concatenate([np.diff(np.append(path[::STRIDE_POINTS], path[-1])) for path in paths])
    return complex(np.exp(0.5j * np.angle(np.sum(strides**2))))


def _passes(path: Points, place: float) -> list[float]:
    """How far to the side it is each time that it gets from well before this place to well past it, or back."""
    offsets = path.real - place
    clear = np.flatnonzero(np.abs(offsets) >= CLEARANCE_M)
    turns = np.flatnonzero(np.diff(offsets[clear] > 0))
    return [float(path[clear[turn]].imag + path[clear[turn + 1]].imag) / 2 for turn in turns]


def _find_doorway(obstacles: Points, sides: list[float]) -> _Doorway | None:
    """The narrowest place that has something to both sides of the traffic."""
    low, high = np.quantile(sides, [0.1, 0.9])
    left = obstacles[(obstacles.imag < low) & (obstacles.imag > low - JAMB_REACH_M)]
    right = obstacles[(obstacles.imag > high) & (obstacles.imag < high + JAMB_REACH_M)]
    gaps = right - left[:, None]
    widths_m = np.where(np.abs(gaps.real) <= JAMB_DEPTH_M, gaps.imag, np.inf)
    if not np.isfinite(widths_m).any():
        return None
    one, other = np.unravel_index(np.argmin(widths_m), widths_m.shape)
    return _Doorway(float(left[one].real + right[other].real) / 2, float(left[one].imag), float(right[other].imag))
