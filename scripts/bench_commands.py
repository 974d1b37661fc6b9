"""Saving frames; `doorsill count` and `--help` as whole processes, start-up included."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from doorsill.sources.writer import RecordingWriter
from workloads import FPS, walkers

DOORSILL = Path(sys.executable).with_name("doorsill")
OPENCV = """
import glob, sys, time, cv2, workloads
workloads.use_one_core()
start, cpu = time.perf_counter(), time.process_time()
for path in sorted(glob.glob(sys.argv[1] + "/depth/*.png")):
    cv2.imread(path, cv2.IMREAD_UNCHANGED)
print(time.perf_counter() - start, time.process_time() - cpu)
"""


def measure(*command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak resident MB. The kernel's own peak for a child includes its parent's."""
    start_s, cpu_before_s, peak_mb = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), 0.0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        while child.returncode is None:
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak_mb = int(peak[1]) / 1024
            with suppress(subprocess.TimeoutExpired):
                _, errors = child.communicate(timeout=0.05)
    if child.returncode:
        sys.exit(errors.decode())
    return time.perf_counter() - start_s, sum(psutil.Process().cpu_times()[2:4]) - cpu_before_s, peak_mb


def main() -> None:
    work = walkers(848, 480)
    line = "--line={},{},{},{}".format(*work.line.start, *work.line.end)
    with tempfile.TemporaryDirectory() as folder:
        for frames in 90, 900:
            cpu_before_s = time.process_time()
            with RecordingWriter(f"{folder}/{frames}", work.camera) as writer:
                for number, depth in enumerate(islice(cycle(work.busy), frames)):
                    writer.add(depth, number / FPS, wait=True)
        print(f"saving 848x480: {(time.process_time() - cpu_before_s) * 1000 / frames:.1f} ms of CPU a frame")
        decode = [sys.executable, "-c", OPENCV, f"{folder}/900"]
        theirs, ours = [], []
        for _ in range(2):
            theirs.append(list(map(float, subprocess.check_output(decode, cwd=Path(__file__).parent).split())))
            ours.append(measure(DOORSILL, "count", f"{folder}/900", line))
        (opencv_s, opencv_cpu_s), (wall_s, cpu_s, peak_mb) = min(theirs), min(ours)
        *_, short_peak_mb = measure(DOORSILL, "count", f"{folder}/90", line)
    print(f"OpenCV decodes 900 frames of 848x480 on one core in {opencv_s:.2f} s; {opencv_cpu_s:.2f} s of CPU")
    print(f"count: {wall_s:.2f} s ({wall_s / opencv_s:.2f}x); {cpu_s:.2f} s of CPU ({cpu_s / opencv_cpu_s:.2f}x)")
    print(f"count's peak memory: {peak_mb:.0f} MB, and {short_peak_mb:.0f} MB on a tenth of the frames")
    print(f"--help: {min(measure(DOORSILL, '--help')[0] for _ in range(5)) * 1000:.0f} ms")
