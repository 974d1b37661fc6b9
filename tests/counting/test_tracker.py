"""The C tracker by itself. test_counter.py has what it counts."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from doorsill._native import ffi, lib
from scipy.optimize import linear_sum_assignment

TRACKER = Path(__file__).parents[2] / "cext" / "tracker"


@pytest.mark.parametrize("is_tied", [False, True])
def test_the_choice_of_pairs_gains_as_much_as_scipys(is_tied):
    rng = np.random.default_rng(0)
    for _ in range(500):
        shape = rng.integers(1, 14, 2)
        gains = (rng.integers(1, 4, shape) if is_tied else rng.random(shape)) * (rng.random(shape) < rng.random())
        listed = ffi.new("DsPairing[]", [(row, column, gains[row, column]) for row, column in np.argwhere(gains)])
        chosen = [(it.track, it.top, it.gain) for it in listed[0 : lib.ds_assign(listed, len(listed))]]
        assert len({row for row, _, _ in chosen}) == len({column for _, column, _ in chosen}) == len(chosen)
        assert sum(gain for _, _, gain in chosen) == pytest.approx(gains[linear_sum_assignment(gains, True)].sum())


@pytest.mark.slow
def test_random_crowds_and_lines_are_clean_under_the_sanitizers(tmp_path):
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", f"-I{TRACKER}"]
    sources = [Path(__file__).with_name("tracker_check.c"), *TRACKER.glob("*.c")]
    subprocess.run(["gcc", *flags, *sources, "-lm", "-o", tmp_path / "check"], check=True)
    done = subprocess.run([tmp_path / "check"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(int(count) > 1000 for count in done.stdout.split())
