"""What the camera's state means for the counts."""

import math
import time
from collections import deque
from collections.abc import Iterable

from msgspec import Struct

from doorsill.appliance.messages import CameraState
from doorsill.errors import BLIND, NO_FLOOR, UNCERTAIN, sentence
from doorsill.results import ALL_WATCHED, Condition, Unwatched
from doorsill.shapes import Line
from doorsill.station.producer import ProducerHealth
from doorsill.station.recorder import SILENCE_S

FLOOR_GRACE_S = 3.0  # at a recording's seam, or on relearning, the floor is lost for a moment only
RATE_OVER_S = 4.0

CONDITIONS = {
    "no floor": sentence(NO_FLOOR),
    "uncertain": sentence(UNCERTAIN),
    "moved": "The camera has moved. Counting goes on; check the lines, then tell it to relearn.",
    "degraded": "The picture is degraded, so people may be missed; uncover the lens, or shade it from the sun.",
}


def problems_of(state: CameraState) -> list[str]:
    """What keeps the counts from being trusted, as sentences with their remedies."""
    if state.is_blind:
        return [sentence(BLIND)]
    problems = [] if state.condition == "ok" else [CONDITIONS[state.condition]]
    if state.condition not in ("no floor", "uncertain"):
        for kind, causes in (("Line", state.unwatched.lines), ("Zone", state.unwatched.zones)):
            problems += (f"{kind} {name!r} is unwatched: {cause}." for name, cause in causes.items())
    return problems


class CameraDetails(Struct, frozen=True):
    """An appliance's further fields of `health`."""

    fps: float
    frames: int
    dropped: int
    restarts: int
    condition: Condition
    unwatched: Unwatched


class CameraHealth:
    def __init__(self) -> None:
        self.state = CameraState()
        self.failure = ""  # of the sensing process, or of the camera in it
        self.frames = self.dropped = self.restarts = 0
        self._was_watching = False
        self._floor_lost_at = -math.inf
        self._frame_counts = deque([(-math.inf, 0)])  # when, and how many by then

    @property
    def unwatched(self) -> Unwatched:
        if self._is_finding_floor():
            return ALL_WATCHED
        return Unwatched.of(self.state.unwatched.lines, self.state.unwatched.zones)

    def unobserved(self, lines: Iterable[Line]) -> Unwatched:
        """The shapes whose time goes into the history as unobserved. A degraded picture may miss people on any line."""
        if self.state.condition != "degraded":
            return self.unwatched
        return Unwatched.of((line.name for line in lines), self.unwatched.zones)

    def note(self, state: CameraState) -> None:
        if self.state.pose or not self.state.camera:
            self._floor_lost_at = time.monotonic()
        self.state = state

    def count(self, frames: int, dropped: int) -> None:
        """Count the frames of an update. That one has come shows that any failure is over."""
        now = time.monotonic()
        self.failure = ""
        self.frames += frames
        self.dropped += dropped
        self._frame_counts.append((now, self.frames))
        while now - self._frame_counts[0][0] > RATE_OVER_S:
            self._frame_counts.popleft()

    def fail(self, failure: str) -> None:
        self.failure = failure
        self._was_watching = False

    def judge_watching(self) -> bool:
        """Whether people were being counted up to this update."""
        is_counting = self.state.pose is not None and not self.state.is_blind
        self._was_watching = is_counting or (self._was_watching and self._is_finding_floor())
        return self._was_watching

    def report(self) -> ProducerHealth:
        state = self.state
        if self.failure:
            problems = [self.failure]
        elif state.camera and not self._is_finding_floor():
            problems = [*problems_of(state), *state.warnings]
        else:
            problems = [*state.warnings]
        details = CameraDetails(self._fps(), self.frames, self.dropped, self.restarts, state.condition, self.unwatched)
        return ProducerHealth(tuple(problems), details)

    def _is_finding_floor(self) -> bool:
        return self.state.condition == "no floor" and time.monotonic() - self._floor_lost_at < FLOOR_GRACE_S

    def _fps(self) -> float:
        first_at, first = self._frame_counts[0]
        last_at, last = self._frame_counts[-1]
        if last_at == first_at or time.monotonic() - last_at > SILENCE_S:
            return 0.0
        return round((last - first) / (last_at - first_at), 1)
