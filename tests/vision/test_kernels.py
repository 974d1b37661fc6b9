"""The C detector: the same bits from every set of kernels, and nothing that a sanitizer objects to."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import pytest
from doorsill._native import lib
from scipy.optimize import least_squares

DETECTOR = Path(__file__).parents[2] / "cext" / "detector"
SOURCES = [Path(__file__).with_name("kernel_check.c"), *DETECTOR.glob("*.c")]
FLAGS = ["-O2", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off", f"-I{DETECTOR}"]


def check(folder, compiler, *flags, emulator=(), cameras=40):
    program = folder / compiler
    subprocess.run([compiler, *FLAGS, *flags, *SOURCES, "-lm", "-o", program], check=True)
    done = subprocess.run([*emulator, program, str(cameras)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    kernels, tops, digest = done.stdout.split()
    assert int(tops) > 200
    return kernels, digest


@pytest.mark.slow
def test_random_and_extreme_frames_are_clean_under_the_sanitizers(tmp_path):
    sanitize = "-fsanitize=address,undefined,float-cast-overflow"
    kernels, _ = check(tmp_path, "gcc", sanitize, "-fno-sanitize-recover=all", cameras=120)
    assert kernels != "scalar"


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="NEON runs natively here")
def test_neon_under_qemu_gives_the_same_bits_as_avx2(tmp_path):
    kernels, digest = check(tmp_path, "aarch64-linux-gnu-gcc", "-static", emulator=["qemu-aarch64-static"])
    assert (kernels, digest) == ("neon", check(tmp_path, "gcc")[1])


@pytest.mark.parametrize("seed", range(30))
def test_the_parabola_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    count = random.integers(5, 12)
    x = (np.arange(count) - count // 2) * 0.033
    height = -random.uniform(3, 14) * (x - random.uniform(-0.03, 0.03)) ** 2 + random.normal(0, 0.004, count)
    height -= height.max()
    wanted = least_squares(lambda p: p[0] * (x - p[1]) ** 2 - height, [-5, 0], method="lm")
    fit = lib.ds_fit_parabola(x.tolist(), height.tolist(), count)
    assert fit.curvature == pytest.approx(wanted.x[0], rel=0.01)
    assert fit.vertex == pytest.approx(wanted.x[1], abs=0.0005)
    assert fit.rms == pytest.approx(np.sqrt(np.mean(wanted.fun**2)), abs=0.0001)
