"""A walk test's clip: played, counted again with other lines, and downloaded."""

import threading
from http import HTTPStatus
from typing import Annotated

import msgspec
import numpy as np
import tomlkit
from msgspec import Meta

from doorsill.appliance.clips import KEPT_CLIPS
from doorsill.appliance.saved_clip import SavedClip
from doorsill.appliance.supervisor import Supervisor
from doorsill.config.changes import as_written
from doorsill.config.schema import MAX_SHAPES, AreaConfig, Config, LineConfig
from doorsill.counting.scoring import TimedPass, score
from doorsill.station.commands import Commands
from doorsill.station.walk_tests import Clip, WalkTest
from doorsill.web.messages import Refusal, Request, Response, download, json_response
from doorsill.web.preview import png_of, view_of
from doorsill.web.walk_tests import Which, find_test
from doorsill.web.zipping import zipped

PICTURE_WIDTH = 424
CUT_OFF_S = 1.0  # someone who crosses this near a clip's end is not seen to get past the line


class _Frame(Which):
    t: float


class _Replay(Which):
    line: Annotated[tuple[LineConfig, ...], Meta(max_length=MAX_SHAPES)]
    ignore: Annotated[tuple[AreaConfig, ...], Meta(max_length=MAX_SHAPES)] = ()


class ClipPage:
    def __init__(self, commands: Commands, supervisor: Supervisor) -> None:
        self._commands = commands
        self._supervisor = supervisor
        self._opened: SavedClip | None = None
        self._replaying = threading.Lock()

    def describe(self, request: Request) -> Response:
        _, clip, saved = self._find(request.parameters(Which).test)
        span = {"first_t": clip.clock[0][1], "last_t": clip.clock[-1][1]}
        return json_response(span | {"view": view_of(saved.camera, clip.pose)})

    def frame(self, request: Request) -> Response:
        wanted = request.parameters(_Frame)
        _, clip, saved = self._find(wanted.test)
        clip_times, test_times = zip(*clip.clock, strict=True)
        depth = saved.frame_at(float(np.interp(wanted.t, test_times, clip_times)))
        step = max(saved.camera.width // PICTURE_WIDTH, 1)
        return Response(png_of(depth[::step, ::step], saved.camera), "image/png")

    def replay(self, request: Request) -> Response:
        """Each line's score against the taps, over the part of the test that the clip holds."""
        wanted = request.json(_Replay)
        test, clip, saved = self._find(wanted.test)
        lines, _, ignored = Config(line=wanted.line, ignore=wanted.ignore).shapes()
        mirrors = self._commands.call(self._supervisor.camera_state).mirrors
        if not self._replaying.acquire(blocking=False):
            raise Refusal(HTTPStatus.CONFLICT, "Another replay is running; wait for it to end")
        try:
            crossings = saved.replay(clip.pose, lines, ignored, [*mirrors.values()])
        finally:
            self._replaying.release()
        clip_times, test_times = zip(*clip.clock, strict=True)
        end_t = min(test.end_t or test.now_t, test_times[-1] - CUT_OFF_S)
        counts: dict[str, list[TimedPass]] = {line.name: [] for line in lines}
        for crossing in crossings:
            counts[crossing.line].append(
                TimedPass(crossing.direction, float(np.interp(crossing.t, clip_times, test_times)))
            )
        scores = [{"line": name, "score": score(test.tapped(), found, end_t)} for name, found in counts.items()]
        return json_response({"scores": scores, "paths": [crossing.path for crossing in crossings]})

    def download(self, request: Request) -> Response:
        test, _, saved = self._find(request.parameters(Which).test)
        shapes = msgspec.to_builtins(as_written(Config(line=(test.line,), ignore=test.ignore)))
        extras = {"lines.toml": tomlkit.dumps(shapes)}
        return download(f"doorsill-clip-{test.id}.zip", "application/zip", zipped(saved.folder, extras))

    def _find(self, test_id: int) -> tuple[WalkTest, Clip, SavedClip]:
        test = find_test(self._commands, test_id)
        folder = self._supervisor.clips.folder_of(test_id)
        if test.clip and test.clip.is_open:
            raise Refusal(HTTPStatus.CONFLICT, "The clip is still being recorded")
        if not (test.clip and test.clip.clock and (folder / "times.txt").exists()):
            raise Refusal(
                HTTPStatus.NOT_FOUND, f"Its clip is gone: a card keeps its last {KEPT_CLIPS}, and a backup none"
            )
        saved = self._opened
        if not (saved and saved.folder == folder):
            saved = self._opened = SavedClip(folder)
        return test, test.clip, saved
