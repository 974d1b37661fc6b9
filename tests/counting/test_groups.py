"""Who crossed together."""

import numpy as np
import pytest

from accuracy_groups import SETS, score_groups
from doorsill import Line
from doorsill.counting.counter import Counter
from doorsill.results import Head
from doorsill.vision.native import native_tops

WIDE = Line("main", (-4, 0), (4, 0))


def groups(*walkers, lines=(WIDE,)):
    """Each walker is (x, when they are on the line, their velocity). Returns the crossings' groups, in order."""
    counter, crossings = Counter(lines), []
    for t in np.arange(0, max(at_s for _, at_s, _ in walkers) + 3, 1 / 15).tolist():
        places = [(x, (t - at_s) * speed) for x, at_s, speed in walkers]
        tops = [Head(0, 0, x, y, 1.75, 1, 1) for x, y in places if abs(y) < 1.5]
        crossings += counter.update(native_tops(tops), t).crossings
    return [crossing.group for crossing in crossings]


@pytest.mark.parametrize(
    ("walkers", "expected"),
    [
        pytest.param([(0, 2, 1.2), (0.7, 2.1, 1.2)], [1, 1], id="abreast"),
        pytest.param([(0, 2, 1.2), (0.1, 2.7, 1.2)], [1, 1], id="in file"),
        pytest.param([(-0.9, 2, 1.2), (0.9, 2.1, 1.2), (0, 2.3, 1.2)], [1, 1, 1], id="the middle one last"),
        pytest.param([(0, 2, 1.2), (0, 4, 1.2)], [1, 2], id="seconds apart"),
        pytest.param([(-1, 2, 1.2), (1, 2, 1.2)], [1, 2], id="metres apart"),
        pytest.param([(0, 2, 0.9), (0.7, 2, 1.6)], [1, 2], id="overtaking"),
        pytest.param([(0, 2, 1.2), (0.7, 2, -1.2)], [1, 2], id="meeting"),
        pytest.param([(0, 2, 1.2), (0.7, 2, 1.2), (0, 9, 1.2), (0.7, 9, 1.2)], [1, 1, 2, 2], id="two couples"),
    ],
)
def test_companions_share_a_group(walkers, expected):
    assert groups(*walkers) == expected


def test_each_line_has_its_own_groups():
    lines = [WIDE, Line("inner", (-4, 0.4), (4, 0.4))]
    assert groups((0, 2, 1.2), (0.7, 2, 1.2), lines=lines) == [1, 1, 2, 2]


def test_a_steady_stream_is_not_one_group():
    assert len(set(groups(*((0.6 * (n % 2), 2 + 0.7 * n, 1.2) for n in range(30))))) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("name", SETS)
def test_real_groups_through_the_detector(recordings, name):
    score = score_groups(recordings.parent / "people" / f"{name}.csv.gz", "high", seed=1)
    assert score["pairs"] > 30
    assert score["f1"] >= 0.85
