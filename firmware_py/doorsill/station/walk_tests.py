"""Walk tests: a person's taps beside one line's counts, both timed by the device, and kept in the ledger."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

import doorsill
from doorsill.config.schema import AreaConfig, Config, LineConfig
from doorsill.counting.scoring import WINDOW_S, Score, TimedPass, score
from doorsill.errors import DoorsillError
from doorsill.files import decode_or_none
from doorsill.ledger.ledger import Ledger
from doorsill.results import Direction
from doorsill.vision.camera import Pose

LONGEST_TEST_S = 4 * 3600.0
CLOCK_SLACK_S = 2.0  # a page's idea of the device's clock may be this far ahead
MAX_TAPS = 2000
MAX_COUNTS = 10_000
MAX_ID = 2**63 - 1  # SQLite's
_OPEN = "walk test"  # the key in the ledger's memory


class Tap(TimedPass, frozen=True):
    id: Annotated[str, Meta(max_length=32)]  # the page's own, so that one which is sent twice counts once
    is_undone: bool = False


class Clip(Struct, frozen=True):
    pose: Pose | None = None  # the camera's, as it began
    clock: tuple[tuple[float, float], ...] = ()  # moments of it: the time in the clip, and that in the test
    is_open: bool = True  # it is still being written
    cut_by: str = ""  # why it ends before the test does
    dropped: int = 0


class WalkTest(Struct, frozen=True):
    """One test of one line. Its times are seconds from its start."""

    id: int  # when it started, in Unix milliseconds
    place: str
    device: str
    version: str
    timezone: str
    line: LineConfig
    ignore: tuple[AreaConfig, ...]
    clip: Clip | None = None
    taps: tuple[Tap, ...] = ()
    counts: tuple[TimedPass, ...] = ()
    now_t: float = 0.0  # how far it has got
    end_t: float | None = None
    is_open: bool = True  # it is for a little while after the end, since a count comes later than its crossing
    unwatched_s: float = 0.0
    was_line_changed: bool = False
    was_abandoned: bool = False
    line_key: str = ""
    late_taps: tuple[Tap, ...] = ()  # made after its end, or sent after it closed; they are never scored

    def tapped(self) -> list[Tap]:
        return [tap for tap in self.taps if not tap.is_undone]

    def late_count(self) -> int:
        """Taps, and undoings of taps, that came too late to change the score."""
        scored = {tap.id for tap in self.tapped()}
        return sum(tap.is_undone == (tap.id in scored) for tap in self.late_taps)

    def score(self) -> Score:
        """While the test runs, its last few seconds are left out, since a tap or a count may still find its match."""
        return score(self.tapped(), self.counts, self.now_t - WINDOW_S if self.end_t is None else self.end_t)


class WalkTests:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.latest = ledger.recall(_OPEN, WalkTest)  # None until one is open in this run
        self._zero_at = time.monotonic()
        if test := self.latest:
            now_t = max(time.time() - test.id / 1000, test.now_t)
            self._zero_at -= now_t
            clip = test.clip
            if clip and clip.is_open:
                clip = replace(clip, is_open=False, cut_by=clip.cut_by or "the device restarted")
            self.latest = replace(test, clip=clip)

    def time_of(self, moment_at: float) -> float:
        return round(moment_at - self._zero_at, 3)

    def now(self) -> WalkTest | None:
        test = self.latest
        return replace(test, now_t=self.time_of(time.monotonic())) if test and test.is_open else test

    def start(self, config: Config, line_name: str, prepare_clip: Callable[[], Clip] | None) -> WalkTest:
        line = next((line for line in config.line if line.name == line_name), None)
        if line is None:
            raise DoorsillError(f"there is no line {line_name[:64]!r}; draw one in Set-up, and save it")
        before = self.latest
        if before and before.end_t is None:
            raise DoorsillError("a walk test is running already; finish it first")
        clip = prepare_clip() if prepare_clip else None
        if before:
            self._store(replace(before, is_open=False, clip=before.clip and replace(before.clip, is_open=False)))
        newest = self._ledger.query("SELECT coalesce(max(id), 0) FROM walk_tests", [], tuple[int])
        test_id = max(round(time.time() * 1000), newest[0][0] + 1 if newest else 0)  # the clock may have gone back
        place = config.shown_name
        self._zero_at = time.monotonic()
        test = WalkTest(
            test_id, place, config.id, doorsill.__version__, config.timezone, _plain(line), config.ignore, clip
        )
        test = replace(test, line_key=line.key)
        self._store(test)
        return test

    def note(self, test_id: int, taps: Sequence[Tap], end_t: float | None) -> None:
        """Take taps, and perhaps the end, from a page. They may come late, or twice."""
        test = self.now()
        if not (test and test.id == test_id):
            self._keep_if_closed(_with_taps(self._kept(test_id), taps))
            return
        if test.end_t is None and end_t is not None:
            test = replace(test, end_t=min(max(end_t, 0), test.now_t + CLOCK_SLACK_S))
        self._store(replace(_with_taps(test, taps), now_t=self._ticked_t))

    def count(self, line_key: str, direction: Direction, crossed_at: float) -> None:
        test = self.latest
        if test and test.is_open and line_key == test.line_key and len(test.counts) < MAX_COUNTS:
            self._store(replace(test, counts=(*test.counts, TimedPass(direction, self.time_of(crossed_at)))))

    def note_clip(self, clip: Clip) -> None:
        if self.latest:
            self._store(replace(self.latest, clip=clip))

    def configure(self, config: Config) -> None:
        test = self.latest
        if test and test.end_t is None:
            keys = {it.name: it.key for it in config.line}
            test = replace(test, line_key=test.line_key or keys.get(test.line.name, ""))
            line = replace(test.line, name=next((name for name in keys if keys[name] == test.line_key), test.line.name))
            is_same = line.shape() in config.shapes()[0] and config.ignore == test.ignore
            self._store(replace(test, line=line, was_line_changed=test.was_line_changed or not is_same))

    def tick(self, watched_keys: Collection[str]) -> None:
        test = self.now()
        if not (test and test.is_open):
            return
        if test.end_t is None and test.now_t >= LONGEST_TEST_S:  # nobody was there to tap after the last one
            test = replace(test, end_t=max((tap.t for tap in test.tapped()), default=0.0), was_abandoned=True)
        if test.end_t is not None:
            test = replace(test, is_open=test.now_t < test.end_t + WINDOW_S)
        elif test.line_key not in watched_keys:
            test = replace(test, unwatched_s=test.unwatched_s + test.now_t - self._ticked_t)
        self._store(test)

    @property
    def _ticked_t(self) -> float:
        """The stored time moves only with `tick`, which has accounted for all before it."""
        return self.latest.now_t if self.latest else 0.0

    def _kept(self, test_id: int) -> WalkTest:
        if 0 <= test_id <= MAX_ID:
            query = "SELECT CAST(test AS BLOB) FROM walk_tests WHERE id = ?"
            for (stored,) in self._ledger.query(query, [test_id], tuple[bytes]):
                if test := decode_or_none(stored, WalkTest):
                    return test
        raise DoorsillError("this device has no such walk test, so the taps that were waiting cannot be used")

    def _store(self, test: WalkTest) -> None:
        self.latest = test
        self._ledger.remember(_OPEN, test if test.is_open else None)
        self._keep_if_closed(test)

    def _keep_if_closed(self, test: WalkTest) -> None:
        if not test.is_open:
            self._ledger.write_later("REPLACE INTO walk_tests VALUES (?, ?)", (test.id, msgspec.json.encode(test)))


def _with_taps(test: WalkTest, taps: Sequence[Tap]) -> WalkTest:
    """Add taps to a test. Once it has closed they are not scored, since its certificate may have been printed."""
    known = {tap.id: tap for tap in test.taps}
    late = {tap.id: tap for tap in test.late_taps}
    last_t = LONGEST_TEST_S if test.end_t is None else test.end_t
    for tap in taps:
        if earlier := late.get(tap.id) or known.get(tap.id):
            if earlier.is_undone or not tap.is_undone:
                continue  # it was sent twice
            tap = replace(earlier, is_undone=True)
        is_in_time = test.is_open and (tap.id in known or 0 <= tap.t <= last_t)
        (known if is_in_time else late)[tap.id] = tap
    if len(known) > MAX_TAPS:
        test = replace(test, end_t=min(last_t, [*known.values()][MAX_TAPS - 1].t))
    return replace(test, taps=tuple(known.values())[:MAX_TAPS], late_taps=tuple(late.values())[:MAX_TAPS])


def _plain(line: LineConfig) -> LineConfig:
    """The line without its key and role, which play no part in a test."""
    return replace(line, key="", role="visitors")
