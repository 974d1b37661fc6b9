"""The sensing process: camera, detector and counter. It can be killed at any moment, and frames never leave it."""

import contextlib
import ctypes
import math
import select
import signal
import socket
import sys
import time
from collections import deque
from pathlib import Path

import msgspec
from msgspec.structs import replace

from doorsill.appliance.clip_writer import ClipWriter
from doorsill.appliance.messages import CameraState, Channel, ClipState, Ended, Preview, SensingRequest, Start, Update
from doorsill.board.reservations import taken
from doorsill.counting.people_counter import PeopleCounter
from doorsill.errors import DoorsillError, no_floor
from doorsill.results import Result
from doorsill.sources import open_source
from doorsill.sources.depth_check import check_range
from doorsill.sources.source import Source
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera
from doorsill.vision.detector import Detector
from doorsill.vision.evidence import GridEncoder

BUSY_UPDATE_S = 0.09  # so that at 30 frames a second, every third is reported
HEARTBEAT_S = 0.5  # with nobody about
# After a sleep the caches are cold, and a frame costs several times what the next does. So the frames of one update
# are counted in one go, unless that would delay a crossing or a grid.
MOST_HELD = 3
JUDGE_EVERY_S = 0.9  # of what can be seen
PREVIEW_EVERY_S = 0.08
PREVIEW_WIDTH = 320
FALLEN_BEHIND_S = 1.0  # a recording does not hurry to make up for more than this
TRIM_EVERY_S = 4.0  # a search for the floor frees over 10 MB, which glibc would otherwise keep
PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)


class _Requests:
    """The channel to the supervisor, with the latest request that it has sent."""

    def __init__(self, descriptor: int) -> None:
        self.channel = Channel(socket.socket(fileno=descriptor), msgspec.msgpack.Decoder(SensingRequest))
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        while not (first := self.channel.receive()):
            self._poll.poll()
        self.latest: SensingRequest = first[-1]

    def wait(self, seconds: float) -> None:
        """Wait for so long, or until a request comes."""
        self.channel.flush()
        if self._poll.poll(seconds * 1000) and (requests := self.channel.receive()):
            self.latest = requests[-1]


class _Sensing:
    def __init__(self, source: Source, requests: _Requests) -> None:
        self._source = source
        self._requests = requests
        self._request = requests.latest
        start = self._request.start
        self._speed = 1.0 if source.live else start.source.speed
        self._counter = PeopleCounter(self._camera(), *self._request.shapes, mirrors=start.mirrors)
        self._clips = ClipWriter()
        self._encoder: GridEncoder | None = None
        self._sent_state = CameraState()
        self._sent_clip = ClipState()
        self._sent_result = Result()
        self._frames = self._position = 0
        self._resume_after = 0 if source.live else start.position
        self._sent_landmarks = b""
        self._held: deque[tuple[Depth, float]] = deque()
        self._batch_size = min(BUSY_UPDATE_S * source.camera.fps * min(self._speed, 1), MOST_HELD)
        self._is_urgent = False
        self._t = self._sent_t = self._sent_at = self._judged_at = self._previewed_at = self._trimmed_at = -math.inf
        self._zero_at: float | None = None  # when t would have been 0

    def run(self) -> None:
        source = self._request.start.source
        try:
            while self._one_pass():
                if source.loop:
                    self._position = 0
                self._send(self._counter.finish())
                if not source.loop:
                    if (detector := self._counter.detector).pose is None:
                        check_range(source.uri, detector.samples, detector.sample_camera.depth_unit_m)
                        raise no_floor(source.uri)
                    return
        finally:
            self._sense_held()
            if self._source.live and self._frames:  # those last seen past a line will not be seen again
                self._send(self._counter.finish())
            elif self._frames:
                self._send(_without_news(self._sent_result))  # so that every frame is accounted for
            self._clips.finish()

    def _one_pass(self) -> bool:
        """Count from the first frame to the last, as `doorsill count` would. Returns False if told to stop."""
        live = self._source.live
        period_s = 1 / self._source.camera.fps
        self._start_detector(self._request.start if live else None)
        shift_s = None
        for depth, t in self._source.frames():
            if shift_s is None:
                shift_s = 0.0 if self._t == -math.inf else self._t + period_s - t
            self._t = t + shift_s
            self._held.append((depth, self._t))
            if self._can_hold():
                continue
            if live or self._position < self._resume_after:
                self._requests.wait(0)
            else:
                self._wait_for(self._t)
            if self._requests.latest is not self._request:
                self._take(self._requests.latest)
            if self._request.stop:
                return False
            self._sense_held()
        self._sense_held()
        self._resume_after = 0
        return True

    def _can_hold(self) -> bool:
        is_update_due = self._sent_result.people and self._t - self._sent_t >= BUSY_UPDATE_S * self._speed
        is_grid_due = self._request.wants_grids and (not self._encoder or self._encoder.is_due(self._t))
        return len(self._held) < self._batch_size and not (self._is_urgent or is_update_due or is_grid_due)

    def _sense_held(self) -> None:
        while self._held:
            self._sense(*self._held.popleft())
        self._is_urgent = self._counter.is_about_to_count

    def _sense(self, depth: Depth, t: float) -> None:
        """Count one frame, and send the result if it is due. This is where crossings are found."""
        result = self._counter.update(depth, t)
        self._position += 1
        if self._position <= self._resume_after:  # an earlier process has reported these frames
            self._send_if_due(Result())
            return
        self._frames += 1
        grid = self._grid(t) if self._request.wants_grids else None
        if not self._held or grid or _has_news(result):
            self._send_if_due(result, grid)
        self._clips.add(depth, t)

    def _wait_for(self, t: float) -> None:
        now = time.monotonic()
        if self._zero_at is None or now > self._zero_at + t / self._speed + FALLEN_BEHIND_S:
            self._zero_at = now - t / self._speed
        due_at = self._zero_at + t / self._speed
        self._requests.wait(min(max(due_at - now, 0), HEARTBEAT_S))
        while (wait_s := due_at - time.monotonic()) > 0 and not self._requests.latest.stop:
            self._send_if_due(_without_news(self._sent_result))
            self._requests.wait(min(wait_s, HEARTBEAT_S))

    def _grid(self, t: float) -> bytes | None:
        if self._encoder is None:
            self._encoder = GridEncoder(self._counter.detector, replayed=not self._source.live)
        return self._encoder.encode(t)

    def _send_if_due(self, result: Result, grid: bytes | None = None) -> None:
        is_busy = result.people or self._sent_result.people or self._request.wants_preview
        is_due = time.monotonic() - self._sent_at >= (BUSY_UPDATE_S if is_busy else HEARTBEAT_S)
        has_changed = grid or self._counter.detector.condition != self._sent_state.condition
        is_backed_up = self._requests.channel.unsent  # then only what cannot be sent later goes
        if _has_news(result) or ((is_due or has_changed) and not is_backed_up):
            self._send(result, grid)

    def _send(self, result: Result, grid: bytes | None = None) -> None:
        now = time.monotonic()
        detector = self._counter.detector
        crossings = [replace(it, t=now - (self._t - it.t) / self._speed) for it in result.crossings]
        position = max(self._position, self._resume_after)
        update = Update(
            replace(result, heads=[], crossings=crossings), self._frames, self._source.dropped, position, grid=grid
        )
        has_changed = (detector.pose, detector.condition) != (self._sent_state.pose, self._sent_state.condition)
        if has_changed or self._counter.mirrors != self._sent_state.mirrors or now - self._judged_at >= JUDGE_EVERY_S:
            self._judged_at = now
            self._add_news_of_camera(update)
        if (clip := self._clips.state) != self._sent_clip:
            self._sent_clip = update.clip = clip
        if self._request.wants_preview and now - self._previewed_at >= PREVIEW_EVERY_S:
            self._previewed_at = now
            update.preview = _preview(detector, result)
        self._sent_result = result
        self._sent_t = self._t
        self._sent_at = now
        self._requests.channel.send(update)
        if now - self._trimmed_at >= TRIM_EVERY_S and hasattr(_libc, "malloc_trim"):
            self._trimmed_at = now
            _libc.malloc_trim(0)

    def _add_news_of_camera(self, update: Update) -> None:
        detector = self._counter.detector
        warnings = tuple(self._source.warnings)
        unwatched = self._counter.unwatched()
        mirrors = self._counter.mirrors
        state = CameraState(
            detector.camera, detector.pose, detector.condition, warnings, detector.is_blind, unwatched, mirrors
        )
        if state != self._sent_state:
            self._sent_state = update.state = state
        if self._source.live and detector.landmarks != self._sent_landmarks:
            self._sent_landmarks = update.landmarks = detector.landmarks

    def _take(self, request: SensingRequest) -> None:
        before = self._request
        self._request = request
        self._judged_at = -math.inf
        if request.shapes != before.shapes:
            self._counter.configure(*request.shapes)
        if request.typed_pose != before.typed_pose:
            self._send(self._counter.finish())
            self._start_detector(None)
        elif request.relearn_count != before.relearn_count:
            self._counter.detector.relearn()
        if request.clip != before.clip:
            self._clips.finish()
            if request.clip:
                self._clips.start(request.clip, self._camera())

    def _camera(self) -> Camera:
        return self._source.camera.with_pose(self._request.typed_pose)

    def _start_detector(self, start: Start | None) -> None:
        remembered, landmarks = (start.remembered, start.landmarks) if start else (None, b"")
        self._counter.detector = Detector(self._camera(), remembered, landmarks=landmarks)
        self._encoder = None


def _has_news(result: Result) -> bool:
    """Whether a result holds events, which must be sent exactly once."""
    return bool(result.crossings or result.visits or result.steps)


def _without_news(result: Result) -> Result:
    return replace(result, crossings=[], visits=[], steps=[])


def _preview(detector: Detector, result: Result) -> Preview:
    full = detector.camera
    step = math.ceil(detector.sample_camera.width / PREVIEW_WIDTH)
    small = detector.sample_camera.thinned(step)
    scale = small.fx / full.fx
    heads = [replace(head, u=head.u * scale, v=head.v * scale) for head in result.heads]
    depth, background = (picture[::step, ::step].tobytes() for picture in (detector.samples, detector.background))
    return Preview(small, depth, heads, background)


def main() -> None:
    # Even hung in a driver, it must not outlive the supervisor and keep the camera.
    if sys.platform == "linux":
        _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    with contextlib.suppress(EOFError):  # the supervisor has hung up
        requests = _Requests(int(sys.argv[1]))
        ended = Ended()
        try:
            start = requests.latest.start
            with (
                taken(start.source.uri, Path(sys.argv[2])) as uri,
                contextlib.closing(open_source(uri, start.reset_device)) as source,
            ):
                _Sensing(source, requests).run()
        except (DoorsillError, OSError) as error:
            ended.failure = str(error)
        requests.channel.send(ended)
        while True:  # until the supervisor has read all
            requests.wait(BUSY_UPDATE_S)
