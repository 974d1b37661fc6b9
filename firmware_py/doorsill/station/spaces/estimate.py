"""A space's estimate, kept across restarts as a snapshot and the events since."""

import contextlib
import datetime
import math
import time
from collections.abc import Sequence

from doorsill.config.schema import OccupancyConfig
from doorsill.errors import DoorsillError
from doorsill.ledger.estimates import EstimateEvent, EstimateRecords, SavedEstimate
from doorsill.local_time import Calendar, SystemZone
from doorsill.occupancy.hours import OpeningHours
from doorsill.occupancy.occupancy import Estimate, Occupancy
from doorsill.occupancy.presence import SensorState
from doorsill.station.clock import JUMP_S

SYSTEM_ZONE = SystemZone()
DAY_S = 86400
LATEST_S = 7 * DAY_S  # a crossing that comes later than this counts as that late
# A start takes no snapshot unless the last is this old, so that after a failed update the last release can read it.
OLDEST_SNAPSHOT_S = 2 * DAY_S


class StoredEstimate:
    def __init__(self, records: EstimateRecords) -> None:
        self.problem = ""
        self._records = records
        self._calendar = Calendar()
        self._settings = OccupancyConfig()
        self._occupancy = Occupancy(*self._rules)
        self._snapshot = SavedEstimate(None, 0.0, 0, 0, 0.0)
        self._earlier: list[EstimateEvent] = []  # since the snapshot, in earlier runs
        self._this_run: list[EstimateEvent] | None = None  # kept while the clock may yet be set
        self._off = EstimateEvent("off", 0.0)  # from the last stop to this start
        self._corrections_before = 0  # under earlier estimates
        self._until_unix = 0.0
        self._revised_from_unix = self._reset_unix = math.inf

    def configure(self, calendar: Calendar, settings: OccupancyConfig) -> None:
        before = self._rules
        self._calendar = calendar
        self._settings = settings
        if self._rules != before:
            self._occupancy.configure(*self._rules)
        self._schedule_reset()

    def load(self, events: Sequence[EstimateEvent], stopped_unix: float) -> None:
        """Rebuild the estimate at a start, from its snapshot and these events. The last run ended at `stopped_unix`."""
        now_unix = time.time()
        snapshot = self._records.snapshot()
        self._snapshot = snapshot or SavedEstimate(None, now_unix, 0, 0, now_unix)
        if snapshot is None:
            self._records.replace(self._snapshot, events)
        self._earlier = list(events)
        self._replay(self._earlier)
        stopped_unix = max(stopped_unix if snapshot else 0.0, self._until_unix)
        self._revised_from_unix = max(stopped_unix - JUMP_S, self._until_unix)
        if abs(stopped_unix - self._snapshot.until_unix) > OLDEST_SNAPSHOT_S:
            self.take_snapshot(stopped_unix)
        self._off = EstimateEvent("off", stopped_unix, now_unix)
        for event in self._while_off():
            self.add(event)
        self._this_run = []
        self._schedule_reset()

    def note_clock_jump(self, jump_s: float, moves_this_run: bool) -> None:
        """Follow a clock that has been set. A daily reset happens only if it now falls while the device was off."""
        now_unix = time.time()
        if moves_this_run and self._this_run is not None:
            self._records.revise(self._off.end_unix, now_unix - jump_s, (), ())
            self._off = self._off._replace(end_unix=self._off.end_unix + jump_s)
            self._this_run = [
                it._replace(start_unix=it.start_unix + jump_s, end_unix=it.end_unix and it.end_unix + jump_s)
                for it in self._this_run
            ]
            events = [*self._earlier, *self._while_off(), *self._this_run]
            self._records.replace(self._snapshot, events)
            self._replay(events)
            self._revised_from_unix = min(self._off.start_unix, self._off.end_unix)
        else:
            self.add(EstimateEvent("off", now_unix - jump_s, now_unix))
        self._schedule_reset()

    def take_snapshot(self, until_unix: float) -> None:
        self.revise(until_unix)
        self._occupancy.forget_before(until_unix - LATEST_S)
        last = self._at(until_unix)
        self._snapshot = SavedEstimate(self._occupancy.dumps(), until_unix, last.count, last.corrections, until_unix)
        self._records.replace(self._snapshot)
        self._earlier = []
        self._this_run = None

    @property
    def snapshot_age_s(self) -> float:
        return abs(time.time() - self._snapshot.until_unix)

    def now_unix(self) -> float:
        """The time, but never before the last event: a board may start a little before the time that it stopped."""
        return max(time.time(), self._until_unix)

    def now(self) -> Estimate:
        return self._at(self.now_unix())

    def sensor(self) -> SensorState:
        return self._occupancy.sensor_at(self.now_unix())

    def forget_sensor(self) -> None:
        """Call it when the sensor is taken away, or its last reading would hold for good."""
        if self._occupancy.has_sensor:
            self.revise(self.now_unix())
            self.add(EstimateEvent("no sensor", self.now_unix()))

    def reset_if_due(self) -> None:
        if self.now_unix() >= self._reset_unix:
            self.add(EstimateEvent("set", self._reset_unix, reason="daily reset"))
            self._schedule_reset()

    def add(self, event: EstimateEvent) -> None:
        self._apply(event)
        self._records.add(event)
        if self._this_run is not None:
            self._this_run.append(event)

    def revise(self, until_unix: float) -> None:
        """Write the peaks and the changes, from the earliest moment that any event has touched."""
        from_unix = min(max(self._revised_from_unix, until_unix - LATEST_S), until_unix)
        changes = [it for it in self._occupancy.changes(from_unix, until_unix) if it.before != it.after]
        self._records.revise(from_unix, until_unix, self._occupancy.quarters(from_unix, until_unix), changes)
        self._revised_from_unix = until_unix

    @property
    def _rules(self) -> tuple[datetime.tzinfo, OpeningHours | None, int | None]:
        return self._calendar.zone or SYSTEM_ZONE, self._settings.opening_hours, self._settings.empty_after_s

    def _at(self, time_unix: float) -> Estimate:
        it = self._occupancy.at(time_unix)
        return Estimate(it.count, it.low, it.high, it.corrections + self._corrections_before)

    def _while_off(self) -> list[EstimateEvent]:
        """The events for the time that the device was off: the gap itself, and the last daily reset within it."""
        if reset_time := self._settings.reset_time:
            due_unix = self._calendar.next_occurrence(reset_time, max(self._off.start_unix, self._off.end_unix - DAY_S))
            if due_unix <= self._off.end_unix:
                return [self._off, EstimateEvent("set", due_unix, reason="daily reset")]
        return [self._off]

    def _replay(self, events: Sequence[EstimateEvent]) -> None:
        snapshot = self._snapshot
        loaded = None
        if snapshot.estimate:
            try:
                loaded = Occupancy.loads(snapshot.estimate, *self._rules)
            except DoorsillError as error:
                self.problem = f"what it had learnt cannot be read ({error}), so it learns afresh; check the disk"
        self._occupancy = loaded or Occupancy(*self._rules)
        if loaded is None and snapshot.inside:  # all that comes later, however late, adds to that
            self._occupancy.set(snapshot.until_unix - 1, snapshot.inside, "carried over")
            self._occupancy.forget_before(snapshot.until_unix)
        self._corrections_before = snapshot.corrections - self._occupancy.at(snapshot.until_unix).corrections
        for event in (EstimateEvent("off", snapshot.until_unix, snapshot.resumed_unix), *events):
            with contextlib.suppress(DoorsillError):  # a bit has flipped where SQLite cannot see it
                self._apply(event)

    def _apply(self, event: EstimateEvent) -> None:
        """Pass one event to the estimate. Release 0.2 skips the "remote" kinds, and finds those itself."""
        occupancy = self._occupancy
        start_unix = event.start_unix
        end_unix = max(event.end_unix, event.start_unix)
        self._revised_from_unix = min(self._revised_from_unix, start_unix)
        match event.kind.removeprefix("remote "):
            case "crossing":
                occupancy.add(start_unix, event.number)
            case "missed":
                occupancy.add_missed(start_unix, end_unix, event.number, event.went_out)
            case "set":
                occupancy.set(start_unix, event.number, event.reason)
            case "presence":
                occupancy.presence(start_unix, bool(event.number))
            case "sensor offline":
                occupancy.sensor_offline(start_unix)
            case "no sensor":
                occupancy.forget_sensor(start_unix)
            case "unobserved":
                occupancy.unobserved(start_unix, end_unix)
            case "off" if event.end_unix < start_unix - JUMP_S:
                occupancy.at(start_unix)
                occupancy.go_back(event.end_unix)
                self._until_unix = self._revised_from_unix = event.end_unix
            case "off":
                occupancy.unobserved(start_unix, end_unix)
                self._until_unix = end_unix

    def _schedule_reset(self) -> None:
        reset_time = self._settings.reset_time
        self._reset_unix = self._calendar.next_occurrence(reset_time, self.now_unix()) if reset_time else math.inf
