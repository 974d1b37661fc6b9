"""Takes results into the ledger, and then to the broker."""

import contextlib
import logging
import math
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from doorsill.config import Config
from doorsill.counting.steps import Steps
from doorsill.errors import DoorsillError
from doorsill.ledger.clock_steps import move_this_run
from doorsill.ledger.heat import Cells, Heat
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.publisher import Publisher
from doorsill.occupancy.door_account import Missed
from doorsill.results import ALL_WATCHED, Crossing, Person, Result, Unwatched, ZoneCount
from doorsill.station.clock import ClockWatch
from doorsill.station.line_names import follow_renamed_lines
from doorsill.station.pause import Pause
from doorsill.station.spaces.space import Door, DoorCrossing
from doorsill.station.spaces.spaces import Spaces
from doorsill.station.walk_tests import WalkTests

SILENCE_S = 3.0  # after which the last result says nothing of the present
# A crossing is saved at once. The rest waits, to spare the card.
SAVE_EVERY_S = 60.0
SAVE_NEWS_AFTER_S = 5.0
RETRY_SAVE_AFTER_S = 1.0
SAVE_HEAT_EVERY_S = 120.0
TIDY_EVERY_S = 3600.0
KEPT_GROUPS = 256

log = logging.getLogger(__name__)


NOBODY = Result(heads=[], people=[], crossings=[], zones={}, visits=[])


class Recorder:
    def __init__(self, ledger: Ledger, publisher: Publisher, config: Config) -> None:
        self.ledger, self.publisher = ledger, publisher
        self.pause = Pause(ledger)
        self.walk_tests = WalkTests(ledger)
        self._clock = ClockWatch()
        self._latest, self._unwatched = NOBODY, ALL_WATCHED
        self._group_leaders: dict[int, int] = {}  # by group: the number, in this run, of its first crossing
        self._taken_at = self._watched_at = -math.inf
        self._saved_at = self._heat_saved_at = self._tidied_at = time.monotonic()
        self.recall(config)

    def recall(self, config: Config) -> None:
        self.spaces = Spaces(self.ledger, self.publisher)
        self.heat = Heat(self.ledger.recall("heat", Cells) or [])
        self._use(config)

    def configure(self, config: Config) -> None:
        self._use(config)
        if config.counts_only:
            self.heat = Heat([])
            with contextlib.suppress(DoorsillError):  # health tells of the disk, and the next start tries again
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
        """`t` is now, on the clock of the result's crossings. Without `watching`, the time is unobserved."""
        self.follow_clock()
        now_unix, now, config = time.time(), time.monotonic(), self._config
        if self.pause.left_s:
            result, watching = NOBODY, False
        if watching and (elapsed_s := now - self._watched_at) < SILENCE_S:
            self.ledger.observe(self._lines.difference(unwatched.lines), now_unix - elapsed_s, now_unix)
            if result.people and not config.counts_only:
                self.heat.add(result.people, elapsed_s)
        self._latest, self._unwatched = result, unwatched
        self._taken_at, self._watched_at = now, now if watching else -math.inf
        for crossing in result.crossings:
            age_s = max(t - crossing.t, 0)
            if crossing.line in self._renamed_lines:  # it was on its way
                crossing = replace(crossing, line=self._renamed_lines[crossing.line])
            self._add(crossing, now_unix - age_s)
            self.walk_tests.count(crossing.line, crossing.direction, now - age_s)
        if result.crossings and not self.ledger.failure:
            self.save()
        for line, direction in self._steps.update(result.people, result.crossings, now):
            self.publisher.step(line, direction)
            self.step(Door("", line), direction == "in")
        if not watching and not result.people:  # their ids may now be given to others
            self.spaces.forget_people()
            self._group_leaders.clear()
        for visit in result.visits:
            self.publisher.visit(visit)
        self._publish_present()

    def lose_sight(self) -> None:
        self.take(NOBODY, 0.0, watching=False)

    def step(self, door: Door, is_in: bool) -> None:
        if not self.pause.left_s:
            self.spaces.step(door, is_in)
            self.spaces.publish()

    def cross_elsewhere(self, passage: DoorCrossing) -> None:
        """It is not saved at once, since after a power cut that device's totals make up for it."""
        self.follow_clock()
        if not self.pause.left_s:
            self.spaces.cross(passage)
            self.spaces.publish()

    def miss(self, door: Door, missed: Missed) -> None:
        if (missed.went_in or missed.went_out) and not self.pause.left_s:
            self.spaces.miss(door, missed)
            self.spaces.publish()

    def tick(self, watched_elsewhere: Collection[Door]) -> None:
        now, ledger = time.monotonic(), self.ledger
        ledger.check_file()
        if now - self._tidied_at >= TIDY_EVERY_S:
            self.heat.fade(now - self._tidied_at)
            ledger.tidy()
            self._tidied_at = now
            if self._clock.is_settled:
                ledger.bookings_this_run = None
        watched_lines = self._lines.difference(self._unwatched.lines) if self.is_watching else frozenset()
        self.walk_tests.tick(watched_lines)
        watched = {Door("", line) for line in watched_lines}
        self.spaces.tick(() if self.pause.left_s else watched.union(watched_elsewhere))
        if now - self._saved_at >= self._save_after_s():
            if now - self._heat_saved_at >= SAVE_HEAT_EVERY_S:
                self.remember_heat()
            self.save()
        self.spaces.publish()
        self._publish_present()

    def save_all(self) -> None:
        """With what is otherwise brought up to date only now and then."""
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
        self.spaces.remember()
        self.ledger.commit()
        self._saved_at = time.monotonic()
        self.publisher.totals(self.ledger.saved, self._renamed_lines)
        self.spaces.publish()

    def follow_clock(self) -> None:
        """Call it before anything is booked by the wall clock."""
        if not (step_s := self._clock.step_s()):
            return
        log.info("The clock has been set by %+.0f s.", step_s)
        self.spaces.revise(step_s)
        self.ledger.commit()
        has_moved = False
        if self.ledger.bookings_this_run is not None:
            with contextlib.suppress(DoorsillError):  # health tells of the disk
                move_this_run(self.ledger, step_s)
                has_moved = True
        if not has_moved:
            self.ledger.bookings_this_run = None
        self.pause.note_clock_step()
        self.spaces.note_clock_step(step_s, has_moved)
        self.save()

    def _use(self, config: Config) -> None:
        self._config, self._lines = config, frozenset(line.name for line in config.line)
        self._steps = Steps(line.shape() for line in config.line)
        self._renamed_lines = follow_renamed_lines(self.ledger, config)
        self.spaces.configure(config, self._renamed_lines)
        self.walk_tests.configure(config, self._renamed_lines)

    def _add(self, crossing: Crossing, time_unix: float) -> None:
        number, leaders = self.ledger.crossings_this_run, self._group_leaders
        behind = number - leaders.setdefault(crossing.group, number) if crossing.group else 0
        if len(leaders) > KEPT_GROUPS:
            del leaders[next(iter(leaders))]
        self.ledger.add(crossing, time_unix, behind, self._config.counts_only)
        self.spaces.cross(
            DoorCrossing(Door("", crossing.line), time_unix, crossing.direction == "in", not behind, crossing.id)
        )

    def _save_after_s(self) -> float:
        if self.ledger.failure:
            return RETRY_SAVE_AFTER_S
        return SAVE_NEWS_AFTER_S if self.ledger.has_news else SAVE_EVERY_S

    def _publish_present(self) -> None:
        self.publisher.heads(self.people)
        if self._config.zone:
            self.publisher.zones(self.zones())
