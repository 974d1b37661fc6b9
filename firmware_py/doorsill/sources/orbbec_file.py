"""The `.bag` files that Orbbec's SDK and viewer write. Only the SDK can turn every model's raw frames into depth."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from doorsill.errors import DoorsillError
from doorsill.sources.orbbec import SDK_ERRORS, DepthPipeline, context, ob
from doorsill.sources.ros1_index import read_times_s
from doorsill.sources.source import Source, damaged
from doorsill.vision.arrays import Depth

FRAME_TOPICS, DEPTH_TOPIC = "/cam/sensor_", "/cam/sensor_3/frameType_3"
BATCH_FRAMES = 24
# The pace, in frames a second, rises with each whole batch and falls when a frame is lost.
FIRST_FPS, SLOWEST_FPS, FASTEST_FPS = 600.0, 5.0, 2000.0
SPEED_UP, SLOW_DOWN = 1.15, 0.7
PATIENCE_S, MOST_TRIES = 0.2, 7  # for one frame; it doubles with each try
SAME_MOMENT_S = 0.0005


class OrbbecFile(Source):
    """The SDK plays by the clock and drops what it cannot deliver, so each frame is checked against the index."""

    def __init__(self, path: Path) -> None:
        self._path = path
        times_s = read_times_s(path, FRAME_TOPICS)
        if DEPTH_TOPIC not in times_s:
            raise DoorsillError(f"{path} holds no depth frames; record it with the depth stream on")
        self._stamps_s = times_s[DEPTH_TOPIC]
        self._start_s = min(times[0] for times in times_s.values())
        self.frame_count = len(self._stamps_s)
        with closing(self._play(batch_frames=1)) as frames:
            self.camera = DepthPipeline.camera(next(frames))

    def frames(self) -> Iterator[tuple[Depth, float]]:
        for frame in self._play(BATCH_FRAMES):
            depth, stamp_s = DepthPipeline.read(frame)
            yield depth, round(stamp_s - self._stamps_s[0], 6)

    def _play(self, batch_frames: int) -> Generator[Any, None, None]:
        stamps_s = self._stamps_s
        taken = 0
        tries = 0
        pace_fps = FIRST_FPS
        period_s = (stamps_s[-1] - stamps_s[0]) / len(stamps_s) or 1.0
        stream = None
        try:
            context()
            device = ob.PlaybackDevice(str(self._path))
            while taken < len(stamps_s):
                if stream is None:
                    device.pause()  # or it plays before the pipeline is ready
                    stream = DepthPipeline(device)
                # A pause loses the frame that was next.
                device.seek(max(int((stamps_s[taken] - self._start_s) * 1000) - 1, 0))
                device.set_playback_rate(rate := pace_fps * period_s)
                device.resume()
                wanted_s = stamps_s[taken : taken + batch_frames]
                gap_s = max((later - earlier for earlier, later in pairwise(wanted_s)), default=0)
                batch = list(_frames_at(wanted_s, stream, gap_s / rate + PATIENCE_S * 2**tries))
                if len(batch) == len(wanted_s):
                    device.pause()
                    pace_fps = min(pace_fps * SPEED_UP, FASTEST_FPS)
                else:
                    stream.stop()
                    stream = None
                    pace_fps = max(pace_fps * SLOW_DOWN, SLOWEST_FPS)
                taken += len(batch)
                tries = 0 if batch else tries + 1
                if tries == MOST_TRIES:
                    raise damaged(self._path, f"frame {taken} does not play")
                yield from batch
        except SDK_ERRORS as error:
            raise damaged(self._path, error) from None
        finally:
            if stream:
                stream.stop()


def _frames_at(stamps_s: list[float], stream: DepthPipeline, timeout_s: float) -> Iterator[Any]:
    """Yield the frames with these times, and stop at the first that is lost."""
    for wanted_s in stamps_s:
        while (frame := stream.next(timeout_s)) is not None:
            late_s = frame.get_timestamp_us() / 1e6 - wanted_s
            if late_s > -SAME_MOMENT_S:
                break
        if frame is None or late_s > SAME_MOMENT_S:
            return
        yield frame
