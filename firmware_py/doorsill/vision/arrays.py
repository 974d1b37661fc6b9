"""The kinds of array that pass between modules."""

import numpy as np
from numpy.typing import NDArray

Depth = NDArray[np.uint16]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Points = NDArray[np.complex128]  # on the floor, as x + iy


def percentiles(values: Floats, *percents: float) -> Floats:
    """As numpy's own, which takes ten times as long on a short list."""
    ranks = np.array(percents) * (len(values) - 1) / 100
    return np.asarray(np.interp(ranks, np.arange(len(values)), np.sort(values)))
