"""Writes a clip, in the sensing process."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from doorsill.appliance.messages import ClipState
from doorsill.errors import DoorsillError
from doorsill.vision.arrays import Depth
from doorsill.vision.camera import Camera

if TYPE_CHECKING:
    from doorsill.sources.writer import RecordingWriter

NEWS_EVERY_S = 1.0


class ClipWriter:
    def __init__(self) -> None:
        self.state = ClipState()
        self._writer: RecordingWriter | None = None
        self._first_t: float | None = None
        self._newest: tuple[float, float] | None = None

    def start(self, folder: str, camera: Camera) -> None:
        from doorsill.sources.writer import RecordingWriter  # Pillow is loaded only for a clip

        self._first_t = self._newest = None
        try:
            self._writer = RecordingWriter(folder, camera)
            self.state = ClipState(folder)
        except DoorsillError as error:
            self.state = ClipState(folder, is_closed=True, failure=_cause(error, folder))

    def add(self, depth: Depth, t: float) -> None:
        if not self._writer:
            return
        try:
            self._writer.add(depth, t)
        except DoorsillError:  # closing it says why
            return self.finish()
        if self._first_t is None:
            self._first_t = t
        self._newest = round(t - self._first_t, 3), time.monotonic()
        if not self.state.newest or self._newest[1] - self.state.newest[1] >= NEWS_EVERY_S:
            self.state = replace(self.state, newest=self._newest, dropped=self._writer.dropped)

    def finish(self) -> None:
        """Close the clip on a thread, so that no frame waits for the card."""
        if writer := self._writer:
            self._writer = None
            last = ClipState(self.state.folder, self._newest, writer.dropped, is_closed=True)
            threading.Thread(target=self._close, args=[writer, last]).start()

    def _close(self, writer: RecordingWriter, last: ClipState) -> None:
        try:
            writer.close()
        except DoorsillError as error:
            last = replace(last, failure=_cause(error, last.folder))
        if self.state.folder == last.folder:
            self.state = last


def _cause(error: DoorsillError, folder: str) -> str:
    """The cause of a writer's error, without the folder and the remedy, which the owner did not choose."""
    return f"the card took no more ({str(error).removeprefix(folder).strip(': ').partition(';')[0]})"
