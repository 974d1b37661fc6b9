"""Which way is down on a flight of stairs.

Seen from its side, a straight flight is one outline. Every reading across its width measures that outline again, so
their median shows treads that noise hides in the picture.
"""

import numpy as np

from doorsill.vision.arrays import Floats

BEAM_RAD, FEWEST_IN_BEAM = 0.006, 3  # about as fine as the samples, and enough for a median
LEANS_DEG = np.arange(15, 44, 0.5)  # of a plane through a flight, which a landing bends towards the level
RISES_M = np.arange(0.12, 0.22, 0.004)  # stairs are built within these
LEVEL_M = 0.02  # two points of a tread's outline differ in height by less
APART_M = (0.07, 0.3)  # nearer points are level at any tilt, and beyond a tread's length a pair counts no more


def outline_of(points: Floats, normal: Floats, along: Floats) -> Floats:
    """The median reading in each of a fan of thin beams, moved sideways into the plane of those two directions."""
    side_view = points @ normal + 1j * (points @ along)
    beams = np.angle(side_view) // BEAM_RAD
    order = np.lexsort((abs(side_view), beams))
    _, starts, counts = np.unique(beams[order], return_index=True, return_counts=True)
    medians = side_view[order[(starts + counts // 2)[counts >= FEWEST_IN_BEAM]]]
    return np.asarray(np.outer(medians.real, normal) + np.outer(medians.imag, along))


def down_of_treads(outline: Floats, normal: Floats, uphill: Floats) -> Floats:
    """The way down that puts most pairs of points on one tread or landing. The directions are those of the slope."""
    angles = np.radians(LEANS_DEG)
    downs = np.outer(np.cos(angles), normal) - np.outer(np.sin(angles), uphill)
    depths_m = (downs @ outline.T).astype(np.float32)
    # Most pairs are level at no tilt, which the first and the last show.
    gentle_m, steep_m = (np.subtract.outer(row, row) for row in depths_m[[0, -1]])
    may_be_level = (np.minimum(gentle_m, steep_m) < LEVEL_M) & (np.maximum(gentle_m, steep_m) > -LEVEL_M)
    first, second = np.nonzero(np.triu(may_be_level, 1))
    lengths_m, ranges_m = np.linalg.norm(outline[first] - outline[second], axis=1), np.linalg.norm(outline, axis=1)
    weights = (lengths_m.clip(*APART_M) - APART_M[0]) / (ranges_m[first] * ranges_m[second]) ** 2  # noise grows so
    levelness = (LEVEL_M - abs(depths_m[:, first] - depths_m[:, second])).clip(0) @ weights
    # The nearer a tilt is to the slope itself, the more pairs are level by chance.
    return np.asarray(downs[np.argmax(levelness * np.sin(angles))])


def evenness(heights_m: Floats) -> float:
    """1 if they all lie a whole number of one rise apart, as treads do, and near 0 if they are scattered."""
    return float(abs(np.exp(2j * np.pi * heights_m / RISES_M[:, None]).mean(axis=1)).max())
