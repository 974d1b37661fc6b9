"""A space's estimate, kept across restarts as a snapshot and the events since."""

import datetime
import math
import time

from doorsill.errors import DoorsillError
from doorsill.ledger.local_time import Calendar, SystemZone
from doorsill.ledger.spaces import Event, SavedEstimate, SpaceRecords
from doorsill.occupancy.hours import OpeningHours
from doorsill.occupancy.occupancy import Estimate, Occupancy
from doorsill.station.clock import STEP_S

LATEST_S = 7 * 86400  # a crossing that comes later than this counts as that late
DAY_S = 86400


class StoredEstimate:
    def __init__(self, records: SpaceRecords) -> None:
        self.problem = ""
        self._records = records
        self._calendar = Calendar()
        self._hours: OpeningHours | None = None
        self._reset_time: datetime.time | None = None
        self._occupancy = Occupancy()
        self._corrections_before = 0  # under earlier estimates
        self._until_unix = 0.0
        self._revised_from_unix = self._reset_unix = math.inf

    def configure(self, calendar: Calendar, hours: OpeningHours | None, reset_time: datetime.time | None) -> None:
        if (calendar.zone, hours) != (self._calendar.zone, self._hours):
            self._occupancy.configure(calendar.zone or SystemZone(), hours)
        self._calendar, self._hours, self._reset_time = calendar, hours, reset_time
        self._schedule_reset(self.now_unix())

    def forget_sensor(self) -> None:
        """Or the last word of one that has been taken away would hold for good."""
        if self._occupancy.has_sensor:
            self.revise(self.now_unix())
            self._occupancy.forget_sensor(self.now_unix())
            self.take_snapshot(self.now_unix())

    def load(self, stopped_unix: float | None) -> None:
        """With `stopped_unix`, the last moment that the last run saved, a new run begins now."""
        snapshot, events = self._records.read()
        self._resume(snapshot or SavedEstimate(None, time.time(), 0, 0, time.time()), events)
        if stopped_unix is not None:
            self.take_snapshot(max([stopped_unix, self._until_unix, *(event.start_unix for event in events)]))
        self._schedule_reset(self.now_unix())

    def take_snapshot(self, until_unix: float, with_resets: bool = True) -> None:
        """Of all up to that moment. From then until now, nothing was observed."""
        self.revise(until_unix)
        self._occupancy.forget_before(until_unix - LATEST_S)
        last = self._at(until_unix)
        snapshot = SavedEstimate(self._occupancy.dumps(), until_unix, last.count, last.corrections, time.time())
        self._records.replace(snapshot)
        if abs(snapshot.resumed_unix - until_unix) > 1:
            self._resume(snapshot, [], with_resets)
            self._schedule_reset(self.now_unix())

    def now_unix(self) -> float:
        """Never before what it knows already, since a board may start a little before the time that it stopped."""
        return max(time.time(), self._until_unix)

    def now(self) -> Estimate:
        return self._at(self.now_unix())

    def reset_if_due(self) -> None:
        if self.now_unix() >= self._reset_unix:
            self.add(Event("set", self._reset_unix, reason="daily reset"))
            self._schedule_reset(self.now_unix())

    def add(self, event: Event) -> None:
        self._apply(event)
        self._records.add(event)

    def revise(self, until_unix: float) -> None:
        """Write the peaks and the changes, from the earliest moment that any event has touched."""
        from_unix = min(max(self._revised_from_unix, until_unix - LATEST_S), until_unix)
        changes = [it for it in self._occupancy.changes(from_unix, until_unix) if it.before != it.after]
        self._records.revise(from_unix, until_unix, self._occupancy.quarters(from_unix, until_unix), changes)
        self._revised_from_unix = until_unix

    def _at(self, time_unix: float) -> Estimate:
        it = self._occupancy.at(time_unix)
        return Estimate(it.count, it.low, it.high, it.corrections + self._corrections_before)

    def _resume(self, snapshot: SavedEstimate, events: list[Event], with_resets: bool = True) -> None:
        zone, until_unix, resumed_unix = self._calendar.zone or SystemZone(), snapshot.until_unix, snapshot.resumed_unix
        loaded = None
        if snapshot.estimate and until_unix <= resumed_unix + STEP_S:  # or the clock has gone back, past all it knows
            try:
                loaded = Occupancy.loads(snapshot.estimate, zone, self._hours)
            except DoorsillError as error:
                self.problem = f"what it had learnt cannot be read ({error}), so it learns afresh; check the disk"
        self._occupancy = loaded or Occupancy(zone, self._hours)
        if loaded is None:
            until_unix = min(until_unix, resumed_unix)
            if snapshot.inside:  # all that comes later, however late, adds to that
                self._occupancy.set(until_unix - 1, snapshot.inside, "carried over")
                self._occupancy.forget_before(until_unix)
        self._corrections_before = snapshot.corrections - self._occupancy.at(until_unix).corrections
        self._until_unix = self._revised_from_unix = until_unix
        if resumed_unix > until_unix:
            self._occupancy.unobserved(until_unix, resumed_unix)
        if self._reset_time and with_resets:  # the last one that fell while the device was off
            due_unix = self._calendar.next_occurrence(self._reset_time, max(until_unix, resumed_unix - DAY_S))
            if due_unix <= resumed_unix:
                self._occupancy.set(due_unix, 0, "daily reset")
        for event in events:
            self._apply(event)

    def _apply(self, event: Event) -> None:
        occupancy, start_unix = self._occupancy, event.start_unix
        self._revised_from_unix = min(self._revised_from_unix, start_unix)
        match event.kind:
            case "crossing":
                occupancy.add(start_unix, event.number)
            case "missed":
                occupancy.add_missed(start_unix, max(event.end_unix, start_unix), event.number, event.went_out)
            case "set":
                occupancy.set(start_unix, event.number, event.reason)
            case "presence":
                occupancy.presence(start_unix, bool(event.number))
            case "unobserved":
                occupancy.unobserved(start_unix, max(event.end_unix, start_unix))

    def _schedule_reset(self, after_unix: float) -> None:
        self._reset_unix = (
            self._calendar.next_occurrence(self._reset_time, after_unix) if self._reset_time else math.inf
        )
