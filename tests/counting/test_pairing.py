import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from doorsill.counting.pairing import Pairer


@pytest.mark.parametrize("is_tied", [False, True])
def test_the_choice_of_pairs_gains_as_much_as_scipys(is_tied):
    rng = np.random.default_rng(0)
    for _ in range(500):
        shape = rng.integers(1, 14, 2)
        gains = (rng.integers(1, 4, shape) if is_tied else rng.random(shape)) * (rng.random(shape) < rng.random())
        chosen = list(Pairer().choose([(row, column, gains[row, column]) for row, column in np.argwhere(gains)]))
        assert len({row for row, _, _ in chosen}) == len({column for _, column, _ in chosen}) == len(chosen)
        assert sum(gain for _, _, gain in chosen) == pytest.approx(gains[linear_sum_assignment(gains, True)].sum())
