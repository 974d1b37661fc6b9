"""Which way is down on a flight of stairs.

Seen from its side, a straight flight is one outline. Every reading across its width measures that outline again, so
their median shows treads that noise hides in the picture.
"""

import numpy as np

from doorsill._native import ffi, lib
from doorsill.vision.arrays import Floats

BEAM_RAD, FEWEST_IN_BEAM = 0.006, 3  # about as fine as the samples, and enough for a median
LEANS_DEG = np.arange(15, 44, 0.5)  # of a plane through a flight, which a landing bends towards the level
RISES_M = np.arange(0.12, 0.22, 0.004)  # stairs are built within these
FARTHEST_M = 100.0  # of any reading


def outline_of(points: Floats, normal: Floats, along: Floats) -> Floats:
    """The median reading in each of a fan of thin beams, moved sideways into the plane of those two directions."""
    side_view = points @ normal + 1j * (points @ along)
    beams = np.floor(np.angle(side_view) / BEAM_RAD)
    order = np.argsort(beams * FARTHEST_M + abs(side_view))
    starts = np.flatnonzero(np.diff(beams[order], prepend=-np.inf))
    counts = np.diff(starts, append=len(order))
    medians = side_view[order[(starts + counts // 2)[counts >= FEWEST_IN_BEAM]]]
    return np.asarray(np.outer(medians.real, normal) + np.outer(medians.imag, along))


def down_of_treads(outline: Floats, normal: Floats, uphill: Floats) -> Floats:
    """The way down that puts most pairs of points on one tread or landing. The directions are those of the slope."""
    angles = np.radians(LEANS_DEG)
    downs = np.outer(np.cos(angles), normal) - np.outer(np.sin(angles), uphill)
    side_view = np.ascontiguousarray(outline @ np.transpose([normal, uphill]), np.float32)
    levelness = np.zeros(len(angles), np.float32)
    ways = np.cos(angles).tolist(), (-np.sin(angles)).tolist(), len(angles)
    lib.ds_weigh_treads(
        ffi.from_buffer("float[]", side_view), len(outline), *ways, ffi.from_buffer("float[]", levelness)
    )
    # The nearer a tilt is to the slope itself, the more pairs are level by chance.
    return np.asarray(downs[np.argmax(levelness * np.sin(angles))])


def evenness(heights_m: Floats) -> float:
    """1 if the heights differ by whole numbers of one rise, as treads do, and near 0 if they are scattered."""
    return float(abs(np.exp(2j * np.pi * heights_m / RISES_M[:, None]).mean(axis=1)).max())
