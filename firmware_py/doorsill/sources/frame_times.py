"""The times of a recording's frames."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from doorsill.errors import DoorsillError

Frame = TypeVar("Frame")

UNITS_S = (1.0, 1e-3, 1e-6, 1e-9)
AGREES_WITHIN = 3.0  # times the rate that `fps` gives
BELIEVED_STEP_S = (1 / 240, 2.0)  # times this far apart are seconds, whatever `fps` says
MAX_LINE_BYTES = 200


def read_times(path: Path, frame_count: int, fps: float) -> Sequence[float]:
    """A `times.txt`, in seconds. Its unit is the one that agrees with `fps`."""
    written = _numbers_in(path, frame_count)
    if len(written) != frame_count:
        raise DoorsillError(f"{path} has {len(written)} times for {frame_count} frames; give one for each frame")
    if frame_count == 1:
        return written
    times, starts, repeats = np.unique(written, return_index=True, return_counts=True)
    if len(times) == 1:
        raise DoorsillError(f"{path} gives every frame the same time; correct it, or delete it to go by `fps`")
    steps = np.diff(times) / repeats[:-1]
    step = float(np.median(steps))
    candidates_s = (*UNITS_S, 1 / fps) if step == 1 else UNITS_S  # the last is for frame numbers
    units_s = [unit_s for unit_s in candidates_s if 1 / AGREES_WITHIN <= step * unit_s * fps <= AGREES_WITHIN]
    if not units_s and not BELIEVED_STEP_S[0] <= step <= BELIEVED_STEP_S[1]:
        raise DoorsillError(
            f"{path} has times {step:.3g} apart, but `fps` in camera.json is {fps:g}; write seconds, or correct `fps`"
        )
    # A coarse clock gives several frames one time. They are spread up to the next, unless that follows a pause.
    steps = np.append(np.where(steps < 2 * step, steps, step), step)
    since_start = (np.arange(frame_count) - np.repeat(starts, repeats)) * np.repeat(steps, repeats)
    times_s: list[float] = ((np.array(written) + since_start) * (units_s or UNITS_S)[0]).tolist()
    return times_s


def from_zero(stamped: Iterable[tuple[Frame, float]], fps: float) -> Iterator[tuple[Frame, float]]:
    """The frames of a bag, with times that start at 0 and go forward even where its clock was set back."""
    t = 0.0
    last_stamp_s = None
    for frame, stamp_s in stamped:
        if last_stamp_s is not None:
            t += stamp_s - last_stamp_s if stamp_s > last_stamp_s else 1 / fps
        last_stamp_s = stamp_s
        yield frame, round(t, 6)


def _numbers_in(path: Path, frame_count: int) -> list[float]:
    if path.stat().st_size > MAX_LINE_BYTES * (frame_count + 1000):
        raise DoorsillError(f"{path} is far too long for {frame_count} frames; give one time for each frame")
    times: list[float] = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            time = float(line)
        except ValueError:
            time = math.nan
        if not abs(time) < 1e20:
            raise DoorsillError(f"{path}, line {number}: {line[:40]!r} is no time; write seconds in UTF-8, like 0.033")
        if times and time < times[-1]:
            raise DoorsillError(f"{path}, line {number}: time runs backwards; list the times in the frames' order")
        times.append(time)
    return times
