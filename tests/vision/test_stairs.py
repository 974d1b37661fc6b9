"""On stairs the pose is right or is not trusted, and people have their height over their own step.

A few cameras in a hundred see too little of their treads, so these tests ask for a rate over a run of seeds.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from doorsill import PeopleCounter
from doorsill.simulator.truth import match
from scenery.scenes import build

VIEWS = [
    ("stairs", "overhead"),
    ("stairs", "facing"),
    ("stairs", "oblique"),
    ("stairs-down", "oblique"),
    ("stairs-up", "facing"),
    ("stairs-up", "oblique"),
]


class Outcome(NamedTuple):
    is_trusted: bool
    off_deg: float
    wrong: int
    height_error_m: float

    @property
    def is_right(self):
        return self.off_deg < 3 and self.wrong == 0 and self.height_error_m < 0.07


def count(name, mount, seed, is_typed=False):
    scene = build(name, mount, seed)
    counter = PeopleCounter(replace(scene.camera, pose=scene.rig.pose if is_typed else None), [scene.line])
    counted = [crossing for depth, t in scene.frames() for crossing in counter.update(depth, t).crossings]
    pairs, missed, false = match(scene.crossings, counted + counter.finish().crossings)
    return Outcome(
        counter.detector.condition in ("ok", "moved"),
        np.degrees(np.linalg.norm(counter.detector.pose.down() - scene.rig.pose.down())),
        len(missed + false),
        np.median([abs(true.height_m - it.height_m) for true, it in pairs]),
    )


@pytest.mark.parametrize(("name", "mount"), VIEWS)
def test_treads_give_the_pose_and_each_has_their_height_over_their_own_step(name, mount):
    """It stops at the first camera that is right."""
    outcomes = (count(name, mount, seed) for seed in range(4))
    assert any(it.is_trusted and it.is_right for it in outcomes)


@pytest.mark.parametrize(("name", "mount"), [("stairs", "overhead"), ("stairs-up", "facing")])
def test_a_flight_is_measured_under_a_typed_pose(name, mount):
    outcomes = (count(name, mount, seed, is_typed=True) for seed in range(4))
    assert any(it.is_trusted and it.is_right for it in outcomes)


@pytest.mark.slow
def test_nearly_every_camera_on_stairs_counts_rightly_and_hardly_any_trusts_a_wrong_pose():
    outcomes = [count(name, mount, seed) for name, mount in VIEWS for seed in range(6)]
    print(*outcomes, sep="\n")
    assert np.mean([it.is_trusted and it.is_right for it in outcomes]) >= 0.7
    assert np.mean([it.is_trusted and it.off_deg > 4 for it in outcomes]) <= 0.1
    assert sum(it.wrong for it in outcomes) <= 0.03 * 12 * len(outcomes)
