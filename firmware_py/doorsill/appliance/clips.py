"""The clips of walk tests: when one is recorded, how it ended, and which are kept."""

import contextlib
import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from doorsill.appliance.messages import ClipState
from doorsill.station.walk_tests import WalkTests

LONGEST_CLIP_S = 300.0
KEPT_CLIPS = 3
CLOSES_WITHIN_S = 60.0  # of the end of its test


class Clips:
    def __init__(self, state_dir: Path, tests: WalkTests) -> None:
        self._folder = state_dir / "clips"
        self._tests = tests

    def folder_of(self, test_id: int) -> Path:
        return self._folder / str(test_id)

    def make_room(self) -> None:
        with contextlib.suppress(OSError):  # the writer says why
            self._folder.mkdir(mode=0o700)
        numbers = sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdecimal())
        for number in numbers[: 1 - KEPT_CLIPS]:
            shutil.rmtree(self.folder_of(number), ignore_errors=True)

    def wanted(self) -> str:
        """The folder to record into now, or ""."""
        test = self._tests.latest
        if test and test.is_open and test.clip and test.clip.is_open and not test.clip.cut_by:
            return str(self.folder_of(test.id))
        return ""

    def end_if_overdue(self) -> None:
        test = self._tests.latest
        if not (test and test.clip and test.clip.is_open):
            return
        now_t = self._tests.time_of(time.monotonic())
        if not test.is_open and now_t > test.now_t + CLOSES_WITHIN_S:
            self.abandon("the camera stalled")
        elif self.wanted() and now_t >= LONGEST_CLIP_S:
            self._tests.note_clip(replace(test.clip, cut_by=f"a clip may last {LONGEST_CLIP_S / 60:g} minutes"))

    def note(self, written: ClipState) -> None:
        test = self._tests.latest
        if not (test and test.clip and test.clip.is_open and written.folder == str(self.folder_of(test.id))):
            return
        clock = test.clip.clock
        if written.newest and not (clock and clock[-1][0] == written.newest[0]):
            clock += ((written.newest[0], self._tests.time_of(written.newest[1])),)
        cut_by = written.failure or test.clip.cut_by
        clip = replace(test.clip, clock=clock, is_open=not written.is_closed, cut_by=cut_by, dropped=written.dropped)
        self._tests.note_clip(clip)

    def abandon(self, cause: str) -> None:
        """End the clip that is being written, and note why."""
        test = self._tests.latest
        if test and test.clip and test.clip.is_open:
            self._tests.note_clip(replace(test.clip, is_open=False, cut_by=test.clip.cut_by or cause))

    def erase(self) -> None:
        self.abandon("the device was set to counts only")
        shutil.rmtree(self._folder, ignore_errors=True)
