"""The committed accuracy figures. After a change that betters them: `scripts/accuracy.py --write-baseline`."""

import json

import pytest

from accuracy import BASELINE, Tally, count_scene, run_baseline
from doorsill.simulator.mounts import MOUNTS
from doorsill.simulator.scenes import build_scene

HELD = {group: Tally(**figures) for group, figures in json.loads(BASELINE.read_bytes()).items()}
SLACK = 1  # another processor's numpy rounds differently, which can tip one close call


@pytest.mark.slow
@pytest.mark.parametrize("group", HELD)
def test_no_more_is_wrong_than_in_the_baseline(group, recordings):
    now, held = run_baseline(group), HELD[group]
    assert now.crossings >= held.crossings - SLACK
    assert now.missed + now.false <= held.missed + held.false + SLACK


@pytest.mark.slow
def test_few_carts_that_pass_alone_are_counted():
    scenes = [build_scene("carts-alone", mount, seed) for mount in MOUNTS for seed in range(3)]
    carts = sum(len(scene.world.actors) for scene in scenes)
    assert sum(len(count_scene(scene).false) for scene in scenes) <= 0.05 * carts
