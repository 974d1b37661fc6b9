"""Books crossings and watched time in the ledger and the spaces, commits them, and then has them published."""

import logging
import math
import time
from collections.abc import Collection, Sequence

from doorsill.config.schema import MAX_SHAPES, Config, LineConfig
from doorsill.ledger.days import Series, line_series
from doorsill.ledger.heat import Cells, Heat
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.publisher import Publisher
from doorsill.results import ALL_WATCHED, Crossing, Person, Result, Unwatched, ZoneCount
from doorsill.station.clock import ClockWatch
from doorsill.station.pause import Pause
from doorsill.station.spaces.spaces import Spaces
from doorsill.station.spaces.visits import Door, Missed, Passage
from doorsill.station.walk_tests import WalkTests

SILENCE_S = 3.0  # after which the last result says nothing of the present
# A crossing is saved at once. The rest waits, to spare the card.
SAVE_EVERY_S = 60.0
SAVE_NEWS_AFTER_S = 5.0
# Other devices' counts can be fetched again, so they wait longer after a large commit, as in a building of many doors.
REST_S_PER_ROW = 0.5  # for each row that the last commit wrote
LONGEST_REST_S = 300.0
RETRY_SAVE_AFTER_S = 1.0
SAVE_HEAT_EVERY_S = 120.0
TIDY_EVERY_S = 3600.0
KEPT_GROUPS = 256

log = logging.getLogger(__name__)


class Recorder:
    def __init__(self, ledger: Ledger, publisher: Publisher, config: Config) -> None:
        self.ledger = ledger
        self.publisher = publisher
        self.pause = Pause(ledger)
        self.walk_tests = WalkTests(ledger)
        self._clock = ClockWatch()
        self._latest = Result()
        self._unwatched = ALL_WATCHED
        self._group_leaders: dict[tuple[str, int], int] = {}  # by ledger id and group: the seq of its first crossing
        self._lines: dict[str, LineConfig] = {}  # by name
        self._earlier_lines: dict[str, LineConfig] = {}
        self._taken_at = self._watched_at = -math.inf
        self._saved_at = self._heat_saved_at = self._tidied_at = time.monotonic()
        self._has_remote_news = False
        self.recall(config)

    def recall(self, config: Config) -> None:
        """Read the spaces and the heat map from the ledger, at the start and after a restore."""
        self.spaces = Spaces(self.ledger, self.publisher)
        self.heat = Heat(self.ledger.recall("heat", Cells) or [])
        self._use(config)

    def configure(self, config: Config) -> None:
        self._use(config)
        if config.counts_only:
            self.heat = Heat([])
            self.ledger.erase_details()

    @property
    def is_watching(self) -> bool:
        return time.monotonic() - self._watched_at < SILENCE_S and not self.pause.left_s

    @property
    def people(self) -> Sequence[Person]:
        return self._latest.people if time.monotonic() - self._taken_at < SILENCE_S else ()

    def zones(self) -> dict[str, ZoneCount | None]:
        known = self._latest.zones if self.is_watching else {}
        names = (zone.name for zone in self._config.zone)
        return {name: None if name in self._unwatched.zones else known.get(name) for name in names}

    def take(self, result: Result, t: float, watching: bool = True, unwatched: Unwatched = ALL_WATCHED) -> None:
        """Book a result. `t` is the present on the crossings' clock. Unless `watching`, the time is left unobserved."""
        self.follow_clock()
        now_unix = time.time()
        now = time.monotonic()
        config = self._config
        if self.pause.left_s:
            result = Result()
            watching = False
        if watching and (elapsed_s := now - self._watched_at) < SILENCE_S:
            self.ledger.history.observe(self._watched_series(unwatched), now_unix - elapsed_s, now_unix)
            if result.people and not config.counts_only:
                self.heat.add(result.people, elapsed_s)
        self._latest = result
        self._unwatched = unwatched
        self._taken_at = now
        self._watched_at = now if watching else -math.inf
        for crossing in result.crossings:
            age_s = max(t - crossing.t, 0)
            # The line may have been renamed while this crossing was on its way here.
            if line := self._lines.get(crossing.line) or self._earlier_lines.get(crossing.line):
                self._add(line, crossing, now_unix - age_s)
                self.walk_tests.count(line.key, crossing.direction, now - age_s)
        if result.crossings and not self.ledger.failure:
            self.save()
        for step in result.steps:
            if line := self._lines.get(step.line):
                self.publisher.step(step.line, step.direction)
                self.step(Door("", line.key), step.direction == "in")
        if not watching and not result.people:  # their ids may now be given to others
            self.spaces.forget_people()
            self._group_leaders.clear()
        for visit in result.visits:
            self.publisher.visit(visit)
        self._publish_present()

    def lose_sight(self) -> None:
        self.take(Result(), 0.0, watching=False)

    def step(self, door: Door, is_in: bool) -> None:
        """Someone has stepped over a door, and may yet turn back."""
        if not self.pause.left_s:
            self.spaces.step(door, is_in)
            self.spaces.publish()

    def cross_elsewhere(self, passage: Passage) -> None:
        """Count a crossing at another device. The commit can wait, since that device's totals survive a power cut."""
        self.follow_clock()
        if not self.pause.left_s:
            self.spaces.cross(passage)
            self.spaces.publish()
        self._has_remote_news = True

    def miss(self, door: Door, missed: Missed) -> None:
        """Count crossings of another device that were never heard one by one."""
        if not self.pause.left_s:
            self.spaces.miss(door, missed)
            self.spaces.publish()
        self._has_remote_news = True

    def tick(self, watched_elsewhere: Collection[Door]) -> None:
        now = time.monotonic()
        ledger = self.ledger
        ledger.check_file()
        if now - self._tidied_at >= TIDY_EVERY_S:
            self.heat.fade(now - self._tidied_at)
            ledger.tidy()
            self._tidied_at = now
            if self._clock.is_settled:
                ledger.history_this_run = None
            if ledger.history_this_run is None:
                self.spaces.take_snapshots()
        lines = self._lines.values() if self.is_watching else ()
        watched_keys = {line.key for line in lines if line.name not in self._unwatched.lines}
        self.walk_tests.tick(watched_keys)
        watched = {Door("", key) for key in watched_keys}
        self.spaces.tick(() if self.pause.left_s else watched.union(watched_elsewhere))
        if now - self._saved_at >= self._save_after_s():
            if now - self._heat_saved_at >= SAVE_HEAT_EVERY_S:
                self.remember_heat()
            self.save()
        self.spaces.publish()
        self._publish_present()

    def save_all(self) -> None:
        """Save, after bringing the spaces' history up to date, which otherwise happens once a minute."""
        self.follow_clock()
        self.spaces.revise()
        self.save()

    def remember_heat(self) -> None:
        self._heat_saved_at = time.monotonic()
        if self.heat.is_changed:
            self.heat.is_changed = False
            self.ledger.remember("heat", self.heat.cells())

    def save(self) -> None:
        """Commit, and then publish what is on disk."""
        self.ledger.commit()
        self._saved_at = time.monotonic()
        self._has_remote_news = False
        self.publisher.totals(self.ledger.saved, self.ledger.published)
        self.spaces.publish()

    def follow_clock(self) -> None:
        """Move what has been counted if the clock has been set. Call it before booking anything by the wall clock."""
        if not (jump_s := self._clock.jump_s()):
            return
        log.info("The clock has been set by %+.0f s.", jump_s)
        self.spaces.revise(jump_s)
        has_moved = self.ledger.move_this_run(jump_s)
        self.pause.note_clock_jump()
        self.spaces.note_clock_jump(jump_s, has_moved)
        self.save()

    def _use(self, config: Config) -> None:
        self._config = config
        lines = {line.name: line for line in config.line}
        if lines != self._lines:
            self._earlier_lines = self._earlier_lines | self._lines
            self._lines = lines
            self._earlier_lines = dict([*self._earlier_lines.items()][-2 * MAX_SHAPES :])
        self._series = (ALL_WATCHED, frozenset(line_series(line.key) for line in config.line))
        self.spaces.configure(config)
        self.walk_tests.configure(config)

    def _watched_series(self, unwatched: Unwatched) -> frozenset[Series]:
        if self._series[0] != unwatched:
            watched = (line for line in self._config.line if line.name not in unwatched.lines)
            self._series = unwatched, frozenset(line_series(line.key) for line in watched)
        return self._series[1]

    def _add(self, line: LineConfig, crossing: Crossing, time_unix: float) -> None:
        """Book one crossing: in the totals and the log, in the history of its line, and in its spaces."""
        run = self.ledger.state.run
        leaders = self._group_leaders
        leader_seq = leaders.setdefault((run.ledger, crossing.group), run.seq + 1) if crossing.group else run.seq + 1
        if len(leaders) > KEPT_GROUPS:
            del leaders[next(iter(leaders))]
        self.ledger.add(line.key, crossing, time_unix, leader_seq, self._config.counts_only)
        is_in = crossing.direction == "in"
        is_visit = line.role == "visitors"
        passage = Passage(Door("", line.key), time_unix, is_in, leader_seq > run.seq, is_visit, crossing.id)
        passage = self.spaces.bookkeeper.judged(passage, is_staff_line=line.role == "staff")
        self.spaces.bookkeeper.book(line_series(line.key), passage)
        self.spaces.cross(passage)

    def _save_after_s(self) -> float:
        if self.ledger.failure:
            return RETRY_SAVE_AFTER_S
        if self.ledger.has_news:
            return SAVE_NEWS_AFTER_S
        rest_s = min(REST_S_PER_ROW * self.ledger.rows_last_written, LONGEST_REST_S)
        return max(SAVE_NEWS_AFTER_S if self._has_remote_news else SAVE_EVERY_S, rest_s)

    def _publish_present(self) -> None:
        self.publisher.heads(self.people)
        if self._config.zone:
            self.publisher.zones(self.zones())
