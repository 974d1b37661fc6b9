"""The appliance's producer: keeps the sensing process alive, and hands what it sees to the recorder."""

import contextlib
import logging
import math
import time
from pathlib import Path

from msgspec.structs import replace

from doorsill.appliance.clips import Clips
from doorsill.appliance.health import CameraHealth
from doorsill.appliance.messages import CameraState, Ended, Playback, Preview, SensingRequest, Start, Update
from doorsill.appliance.saved_pose import SavedPose, last_camera
from doorsill.appliance.sensing_process import SensingProcess
from doorsill.appliance.status import StatusFile
from doorsill.board.reservations import cameras_of_other_doors
from doorsill.config.schema import Config
from doorsill.counting.mirrors import advice
from doorsill.errors import DoorsillError
from doorsill.mqtt.grid_requests import GridRequests
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.sources.plugged import default_uri
from doorsill.station.health import Health
from doorsill.station.producer import Producer, ProducerHealth
from doorsill.station.recorder import SILENCE_S, Recorder
from doorsill.station.walk_tests import Clip
from doorsill.uris import is_device

OPEN_S = 45.0  # for a first picture
HUNG_S = 6.0
STOP_S = 1.0  # for the crossings in progress
RETRY_STEP_S, LONGEST_RETRY_S = 0.5, 5.0
STEADY_S = 30.0  # after which earlier failures are forgotten
RESET_EVERY = 3  # tries
RECORDING_TRIES = 6
VIEWER_GONE_S = 2.0
COUNTS_ONLY = "An aggregator wants this camera's grids, but it is set to counts only; give the site its lines as doors."

log = logging.getLogger(__name__)


class Supervisor(Producer):
    def __init__(self, recorder: Recorder, subscriptions: Subscriptions, state_dir: Path) -> None:
        self.clips = Clips(state_dir, recorder.walk_tests)
        self._recorder = recorder
        self._status = StatusFile(state_dir)
        self._grid_requests = GridRequests(subscriptions)
        self._camera = CameraHealth()
        self._child: SensingProcess | None = None
        self._preview: Preview | None = None
        self._failures = self._failures_without_a_frame = self._relearn_count = 0
        self._retry_at = math.inf
        self._viewed_at = -math.inf

    def start(self, config: Config) -> None:
        self._use(config)
        self._saved_pose = SavedPose(self._recorder.ledger, config.source.uri)
        self._camera.note(CameraState())
        self._camera.fail("")
        self._retry_at = 0.0
        self._failures = 0
        self._failures_without_a_frame = 0

    def configure(self, config: Config) -> None:
        if _playback(config) != _playback(self._config):
            self.stop(is_final=True)
            self.start(config)
        self._use(config)
        if config.counts_only:
            self.clips.erase()
        self._ask()

    def stop(self, is_final: bool) -> None:
        if child := self._child:
            child.ask(replace(child.request, stop=True))
            give_up_at = time.monotonic() + (STOP_S if child.has_spoken else 0)
            with contextlib.suppress(EOFError):
                while (wait_s := give_up_at - time.monotonic()) > 0 and not self._take_all(child, wait_s):
                    pass
            self._let_go(child)
        self._retry_at = math.inf
        if is_final:  # only a kill leaves a recording to be taken up where it was
            self._saved_pose.forget_position()

    def health(self) -> ProducerHealth:
        health = self._camera.report()
        if not self._grid_requests.are_wanted(self._config.id):
            return health
        if self._config.counts_only:
            return replace(health, problems=(*health.problems, COUNTS_ONLY))
        return replace(health, feeds_a_site=True)

    def note_health(self, health: Health) -> None:
        self._status.note(health, self._camera.state)
        self.clips.end_if_overdue()
        self._ask()

    def camera_state(self) -> CameraState:
        return self._camera.state

    def relearn(self) -> None:
        self._relearn_count += 1
        self._ask()

    def preview(self) -> Preview | None:
        """The latest picture. The sensing process makes pictures only for as long as this keeps being called."""
        self._viewed_at = time.monotonic()
        self._ask()
        return self._preview

    def prepare_clip(self) -> Clip:
        if self._config.counts_only:
            raise DoorsillError("this device is set to counts only, so it stores no pictures")
        if self._camera.failure or not self._camera.state.camera:
            raise DoorsillError("the camera gives no picture to record; see its health")
        self.clips.make_room()
        return Clip(self._camera.state.pose)

    def file(self) -> tuple[int, bool] | None:
        return self._child.file() if self._child else None

    def due_at(self) -> float:
        if self._grid_requests.has_news:
            return 0.0
        if child := self._child:
            is_reported = self._camera.failure or not child.has_spoken
            return child.heard_at + (self._patience_s(child) if is_reported else SILENCE_S)
        return self._retry_at

    def work(self, is_readable: bool) -> None:
        if self._grid_requests.has_news:
            self._grid_requests.has_news = False
            self._ask()
        if child := self._child:
            self._follow(child)
        elif time.monotonic() >= self._retry_at:
            self._start_child()

    def _start_child(self) -> None:
        source = _playback(self._config)
        ledger = self._recorder.ledger
        state_dir = Path(self._config.state_dir)
        if not source.uri:  # another camera may have been plugged in since the last try
            source = replace(source, uri=default_uri(last_camera(ledger), cameras_of_other_doors(state_dir)))
            self._saved_pose = SavedPose(ledger, source.uri)
        memory = self._saved_pose
        reset_device = self._failures % RESET_EVERY == RESET_EVERY - 1
        start = Start(source, reset_device, memory.pose, memory.position, memory.landmarks, memory.mirrors)
        self._child = SensingProcess(self._request(start), state_dir)

    def _use(self, config: Config) -> None:
        self._config = config
        self._shapes = config.shapes()

    def _request(self, start: Start) -> SensingRequest:
        config = self._config
        may_send_grids = not (config.counts_only or self._recorder.pause.left_s)
        return SensingRequest(
            start,
            self._shapes,
            config.source.pose,
            self._relearn_count,
            wants_grids=may_send_grids and self._grid_requests.are_wanted(config.id),
            wants_preview=time.monotonic() - self._viewed_at < VIEWER_GONE_S,
            clip=self.clips.wanted(),
        )

    def _ask(self) -> None:
        if child := self._child:
            child.ask(self._request(child.request.start))
            if not child.request.wants_preview:
                self._preview = None

    def _patience_s(self, child: SensingProcess) -> float:
        """How long the process may stay silent. It grows with each failure, so that a slow board gets through."""
        factor = 1 if child.frames else 1 << min(self._failures_without_a_frame, 3)
        return factor * (HUNG_S if child.has_spoken else OPEN_S)

    def _follow(self, child: SensingProcess) -> None:
        uri = child.request.start.source.uri
        camera = f"The camera {uri}".strip()
        try:
            ended = self._take_all(child)
        except EOFError:
            return self._retry(child, f"{camera} crashed its process, which is being started again.")
        silent_s = time.monotonic() - child.heard_at
        stalled = f"{camera} has stalled; if that goes on, check its cable and power."
        if ended and is_device(uri):
            self._retry(child, ended.failure)
        elif ended:
            self._end(child, ended.failure)
        elif silent_s >= self._patience_s(child):
            unopened = f"{camera} gives no first picture; check its cable and power."
            self._retry(child, stalled if child.has_spoken else unopened)
        elif silent_s >= SILENCE_S and child.has_spoken:
            self._camera.fail(stalled)

    def _take_all(self, child: SensingProcess, wait_s: float = 0.0) -> Ended | None:
        for message in child.receive(wait_s):
            if isinstance(message, Ended):
                return message
            self._take(message, child)
        return None

    def _take(self, update: Update, child: SensingProcess) -> None:
        """Hand one update of the sensing process to the recorder, and save what it has learnt of the camera."""
        camera = self._camera
        recorder = self._recorder
        if update.state:
            camera.note(update.state)
        camera.count(update.frames - child.frames, update.dropped - child.dropped)
        child.frames = update.frames
        child.dropped = update.dropped
        self._saved_pose.note_position(update.position, bool(update.result.crossings))
        recorder.take(update.result, child.heard_at, camera.judge_watching(), camera.unobserved(self._shapes[0]))
        if update.grid and child.request.wants_grids:
            recorder.publisher.grid(update.grid)
        if update.state and update.state.pose and self._saved_pose.note_pose(update.state.pose):
            recorder.save()
        if update.landmarks and self._saved_pose.note_landmarks(update.landmarks):
            recorder.save()
        if update.state and self._saved_pose.note_mirrors(update.state.mirrors.values()):
            recorder.save()
            for name, mirror in update.state.mirrors.items():
                log.warning(advice(name, mirror))
        self._preview = update.preview or self._preview
        if update.clip:
            self.clips.note(update.clip)
        if child.heard_at - child.started_at > STEADY_S:
            self._failures = 0

    def _retry(self, child: SensingProcess, failure: str) -> None:
        uri = self._config.source.uri
        self._failures += 1
        self._failures_without_a_frame = 0 if child.frames else self._failures_without_a_frame + 1
        if self._failures_without_a_frame >= RECORDING_TRIES and not is_device(uri):
            return self._end(child, f"{uri} crashes or hangs the counter every time; try `doorsill count` on it")
        self._let_go(child)
        self._camera.fail(failure)
        if child.has_spoken:
            self._camera.restarts += 1
        self._recorder.lose_sight()
        self._retry_at = time.monotonic() + min(RETRY_STEP_S * self._failures, LONGEST_RETRY_S)

    def _end(self, child: SensingProcess, failure: str) -> None:
        self._let_go(child)
        self._saved_pose.forget_position()
        self._recorder.save()
        self.has_ended = True
        self.failure = failure

    def _let_go(self, child: SensingProcess) -> None:
        child.kill()
        self.clips.abandon("the camera restarted")
        self._child = None
        self._preview = None
        self._retry_at = math.inf


def _playback(config: Config) -> Playback:
    return Playback(config.source.uri, config.source.loop, config.source.speed)
