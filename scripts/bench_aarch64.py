"""Instructions a frame on aarch64, counted under QEMU: all of `update`, with its Python, beside the paper's C."""

import pickle
import re
import subprocess
from collections import Counter
from dataclasses import astuple
from pathlib import Path

from peers import BUILD, HERE, paper_setup
from workloads import LAB_QUEUE, Workload, lab_queue, walkers

PROJECT = HERE.parents[1]
PACKAGE = "build/board/package3.10"
PLUGIN = BUILD / "count_instructions.so"
QEMU = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu", "-plugin", str(PLUGIN)]
WARM_UP_LAPS, COUNTED_LAPS = 3, 5  # the floor is proved within the first


def count(command: list[str], given: bytes) -> tuple[Counter[int], str]:
    """The instructions that it runs from each block's address, between its two marks. Also what it prints."""
    ran = subprocess.run(QEMU + command, input=given, capture_output=True, check=True)
    instructions: Counter[int] = Counter()
    for address, number in re.findall(rb"block (\w+) (\d+)", ran.stderr):
        instructions[int(address, 16)] += int(number)
    return instructions, ran.stdout.decode()


def by_file(instructions: Counter[int], memory_map: str) -> Counter[str]:
    files: Counter[str] = Counter()
    for start, end, path in re.findall(r"(?m)^(\w+)-(\w+) r-x.* (/.*)$", memory_map):
        addresses = range(int(start, 16), int(end, 16))
        files[Path(path).name.partition(".")[0]] += sum(it for at, it in instructions.items() if at in addresses)
    return files


def compare(title: str, work: Workload) -> None:
    frames = work.busy
    given = b"".join([paper_setup(work), *(depth.tobytes() for depth in [work.background(), *frames])])
    paper = count([str(BUILD / "replay"), str(len(frames))], given)[0].total() / len(frames)

    empty, busy = ([depth.tobytes() for depth in part] for part in (work.empty, work.busy))
    warm_up, counted = busy * WARM_UP_LAPS, busy * COUNTED_LAPS
    given = pickle.dumps((astuple(work.camera)[:8], (work.line.start, work.line.end), empty * 3 + warm_up, counted))
    python = PROJECT / PACKAGE / "opt/doorsill/bin/python"
    script = PROJECT / "scripts/emulated_counter.py"
    instructions, memory_map = count([str(python), "-I", str(script)], given)
    total = instructions.total()
    ours = total / len(counted)
    shares = ", ".join(f"{name} {it / total:.0%}" for name, it in by_file(instructions, memory_map).most_common(3))
    print(f"{title}: the paper {paper:,.0f}, update {ours:,.0f}, which is {paper / ours:.1f}x fewer ({shares})")


def main() -> None:
    subprocess.check_call([PROJECT / "scripts/apt-install", "qemu-user"])  # the static one takes no plug-ins
    subprocess.check_call(["make", "--silent", f"{PACKAGE}/DEBIAN/control"], cwd=PROJECT)
    BUILD.mkdir(parents=True, exist_ok=True)
    qemu_major = int(re.findall(r"version (\d+)", subprocess.check_output([QEMU[0], "--version"], text=True))[0])
    version = f"-DPLUGIN_VERSION={1 if qemu_major < 9 else 2}"
    subprocess.check_call(["gcc", "-O2", "-shared", "-fPIC", version, HERE / "count_instructions.c", "-o", PLUGIN])
    flags = ["-O3", "-march=armv8-a", "-static", "-fno-math-errno", "-fno-trapping-math"]
    subprocess.check_call(["aarch64-linux-gnu-gcc", *flags, HERE / "replay.c", "-lm", "-o", BUILD / "replay"])
    if LAB_QUEUE.is_dir():
        compare("640x480, lab-queue's busy part", lab_queue())
    else:
        compare("848x480, four people, simulated", walkers(848, 480))
