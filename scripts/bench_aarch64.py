"""Instructions a frame on aarch64, counted under QEMU: all of `update`, with its Python, beside the paper's C."""

import pickle
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import astuple
from pathlib import Path

from peers import BUILD, HERE, paper_setup
from workloads import LAB_QUEUE, Workload, lab_queue, walkers

PROJECT = HERE.parents[1]
PACKAGE = "build/board/package3.10"
QEMU = ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu", "-d", "in_asm,exec,nochain"]
PAPER_FRAMES = 5
WARM_UP_FRAMES, COUNTED_FRAMES = 96, 48  # the floor is proved within the first
# QEMU lists each block's instructions as it translates them, and then logs every run of the block with its address.
RUN = re.compile(rb"Trace \d+: \w+ \[\w+/(\w+)/")


def count(command: list[str], given: bytes) -> tuple[Counter[int], str]:
    """The instructions that it runs from each block's address, between its two marks. Also what it prints."""
    lengths: dict[int, int] = {}
    runs: Counter[bytes] = Counter()
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given)
        stdin.seek(0)
        with subprocess.Popen(QEMU + command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as qemu:
            assert qemu.stderr and qemu.stdout
            is_counting, rest = False, b""
            while chunk := qemu.stderr.read(1 << 22):
                text, mark, after = (rest + chunk).rpartition(b"\nTrace")
                rest = mark + after
                for block in text.split(b"\nIN: ")[1:]:
                    listing = block[: block.find(b"\nTrace")] if b"\nTrace" in block else block
                    addresses = re.findall(rb"\n0x(\w+):", listing)
                    lengths[int(addresses[0], 16)] = len(addresses)
                _, started, counted = text.rpartition(b"start counting")
                is_counting |= bool(started)
                counted, stopped, _ = counted.partition(b"stop counting")
                runs.update(RUN.findall(counted) if is_counting else ())
                is_counting &= not stopped
            printed = qemu.stdout.read().decode()
    if qemu.returncode:
        raise subprocess.CalledProcessError(qemu.returncode, command)
    return Counter({int(at, 16): times * lengths[int(at, 16)] for at, times in runs.items()}), printed


def by_file(instructions: Counter[int], memory_map: str) -> Counter[str]:
    files: Counter[str] = Counter()
    for start, end, path in re.findall(r"(?m)^(\w+)-(\w+) r-x.* (/.*)$", memory_map):
        addresses = range(int(start, 16), int(end, 16))
        files[Path(path).name.partition(".")[0]] += sum(it for at, it in instructions.items() if at in addresses)
    return files


def compare(title: str, work: Workload) -> None:
    frames = work.busy[:: len(work.busy) // PAPER_FRAMES]
    given = b"".join([paper_setup(work), *(depth.tobytes() for depth in [work.background(), *frames])])
    paper = count([str(BUILD / "replay"), str(len(frames))], given)[0].total() / len(frames)

    empty, busy = ([depth.tobytes() for depth in part] for part in (work.empty, work.busy))
    warm_up, counted = (busy * 3)[:WARM_UP_FRAMES], (busy * 3)[WARM_UP_FRAMES:][:COUNTED_FRAMES]
    given = pickle.dumps((astuple(work.camera)[:8], (work.line.start, work.line.end), empty * 3 + warm_up, counted))
    python = PROJECT / PACKAGE / "opt/doorsill/bin/python"
    script = PROJECT / "scripts/emulated_counter.py"
    instructions, memory_map = count([str(python), "-I", str(script)], given)
    total = instructions.total()
    ours = total / len(counted)
    shares = ", ".join(f"{name} {it / total:.0%}" for name, it in by_file(instructions, memory_map).most_common(3))
    print(f"{title}: the paper {paper:,.0f}, update {ours:,.0f}, which is {paper / ours:.1f}x fewer ({shares})")


def main() -> None:
    subprocess.check_call(["make", "--silent", f"{PACKAGE}/DEBIAN/control"], cwd=PROJECT)
    BUILD.mkdir(parents=True, exist_ok=True)
    flags = ["-O3", "-march=armv8-a", "-static", "-fno-math-errno", "-fno-trapping-math"]
    subprocess.check_call(["aarch64-linux-gnu-gcc", *flags, HERE / "replay.c", "-lm", "-o", BUILD / "replay"])
    if LAB_QUEUE.is_dir():
        compare("640x480, lab-queue's busy part", lab_queue())
    else:
        compare("848x480, four people, simulated", walkers(848, 480))
