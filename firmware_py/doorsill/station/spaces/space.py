"""One room, floor or building: who comes and goes by its doors, and how many are inside."""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from doorsill.config.schema import OccupancyConfig
from doorsill.errors import DoorsillError
from doorsill.ledger.bookings import quarters_of
from doorsill.ledger.database import QUARTER_S, SPACES
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.local_time import Calendar
from doorsill.ledger.spaces import Event, SpaceRecords
from doorsill.occupancy.door_account import Missed
from doorsill.results import MAX_OCCUPANCY
from doorsill.station.spaces.estimate import StoredEstimate

SAME_PASSAGE_S = 15.0
STEP_HOLDS_S = 2.0  # a step over a line is repeated sooner than this, until it is a crossing or taken back
MOST_QUARTERS = 3 * 366 * 96


class Door(NamedTuple):
    appliance: str  # "" for this device
    line: str


class DoorCrossing(NamedTuple):
    """One person's crossing of one door."""

    door: Door
    time_unix: float
    is_in: bool
    leads_group: bool
    person: int | None = None  # known for this device's own lines


class SpaceState(Struct, frozen=True):
    name: str
    count: int
    low: int
    high: int
    occupied: bool
    uncertain: bool  # one of its doors is not watched
    corrections: int
    capacity: int | None
    has_doors: bool
    is_vouched_for: bool = False  # its owner has set its count since it became uncertain

    @property
    def full(self) -> bool | None:
        return None if self.capacity is None else self.count >= self.capacity

    @property
    def shown_count(self) -> int | None:
        """For the page, which shows no number that may be hours out of date."""
        return None if self.uncertain and not self.is_vouched_for else self.count

    def fields(self) -> dict[str, object]:
        """The payload of its topic."""
        keys = ("count", "low", "high", "occupied", "uncertain", "corrections")
        return {key: getattr(self, key) for key in (*keys, "full", "capacity") if getattr(self, key) is not None}


class Visits:
    """The ins and outs through some doors, in which someone who passes several lines of a doorway counts once."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self.key = key
        self.doors: Mapping[Door, int] = {}  # each with 1 if its "in" leads in, and -1 if it leads out
        self.is_watched = False
        self.records = SpaceRecords(ledger, key)
        self._ledger = ledger
        self._passages: dict[int, tuple[DoorCrossing, int]] = {}  # each person's last, with its change; oldest first

    def cross(self, passage: DoorCrossing) -> int:
        """Returns the change to the count."""
        change = self.doors[passage.door] * (1 if passage.is_in else -1)
        if passage.person is not None:
            self._forget_passages_before(passage.time_unix - SAME_PASSAGE_S)
            last, last_change = self._passages.get(passage.person, (passage, 0))
            if last_change == change and last.door != passage.door:
                return 0
            self._passages.pop(passage.person, None)
            self._passages[passage.person] = passage, change
        went_in, went_out = (1, 0) if change > 0 else (0, 1)
        groups = went_in if passage.leads_group else 0
        self._ledger.bookings.count(SPACES, self.key, passage.time_unix, went_in, went_out, groups)
        return change

    def miss(self, door: Door, missed: Missed) -> tuple[int, int]:
        """Spread them evenly over their time. Returns how many went in and out."""
        counts = missed.went_in, missed.went_out
        went_in, went_out = counts if self.doors[door] > 0 else counts[::-1]
        start_unix = max(min(missed.start_unix, missed.end_unix - 1e-3), missed.end_unix - MOST_QUARTERS * QUARTER_S)
        quarters = quarters_of(start_unix, missed.end_unix)
        length_s, passed_s, booked_in, booked_out = sum(seconds for _, seconds in quarters), 0.0, 0, 0
        for quarter, seconds in quarters:
            passed_s += seconds
            more_in = round(went_in * passed_s / length_s) - booked_in
            more_out = round(went_out * passed_s / length_s) - booked_out
            if more_in or more_out:
                middle_unix = min(max((quarter + 0.5) * QUARTER_S, start_unix), missed.end_unix - 1e-3)
                self._ledger.bookings.count(SPACES, self.key, middle_unix, more_in, more_out, groups=more_in)
            booked_in, booked_out = booked_in + more_in, booked_out + more_out
        return went_in, went_out

    def note_watched(self, is_watched: bool) -> None:
        self.is_watched = is_watched

    def forget_people(self) -> None:
        """Their ids may now be given to others."""
        self._passages.clear()

    def _forget_passages_before(self, time_unix: float) -> None:
        while self._passages and next(iter(self._passages.values()))[0].time_unix < time_unix:
            del self._passages[next(iter(self._passages))]


class Space(Visits):
    def __init__(self, ledger: Ledger, key: str) -> None:
        super().__init__(ledger, key)
        self.estimate = StoredEstimate(self.records)
        self.settings = OccupancyConfig()
        self.name = key
        self._is_present: bool | None = None
        self._is_vouched_for = False
        self._stepped_at: dict[Door, float] = {}
        self._unwatched_since_unix: float | None = time.time()

    def configure(self, name: str, settings: OccupancyConfig, calendar: Calendar) -> None:
        if settings.presence != self.settings.presence:
            self._is_present = None
        self.name, self.settings = name, settings
        self.estimate.configure(calendar, settings.opening_hours, settings.reset_time)

    def cross(self, passage: DoorCrossing) -> int:
        self._stepped_at.pop(passage.door, None)
        if change := super().cross(passage):
            self.estimate.add(Event("crossing", passage.time_unix, number=change))
        return change

    def miss(self, door: Door, missed: Missed) -> tuple[int, int]:
        went_in, went_out = super().miss(door, missed)
        self.estimate.add(Event("missed", missed.start_unix, missed.end_unix, went_in, went_out))
        return went_in, went_out

    def step(self, door: Door, is_in: bool) -> None:
        if is_in == (self.doors[door] > 0):
            self._stepped_at[door] = time.monotonic()

    def set_count(self, count: float) -> None:
        if not (0 <= count <= MAX_OCCUPANCY and count == int(count)):
            raise DoorsillError(f"occupancy must be a whole number from 0 to {MAX_OCCUPANCY}")
        self.estimate.add(Event("set", self.estimate.now_unix(), number=int(count), reason="set"))
        self._is_vouched_for = not self.is_watched

    def note_presence(self, is_present: bool) -> None:
        if is_present != self._is_present:
            self._is_present = is_present
            self.estimate.add(Event("presence", self.estimate.now_unix(), number=int(is_present)))

    def note_watched(self, is_watched: bool) -> None:
        if is_watched != self.is_watched:
            self.note_unwatched_time(time.time())
            self._is_vouched_for = False
            self.is_watched, self._unwatched_since_unix = is_watched, None if is_watched else time.time()

    def note_unwatched_time(self, until_unix: float, step_s: float = 0.0) -> None:
        """Tell the estimate of it so far. The clock may then have been set by `step_s`."""
        if (since_unix := self._unwatched_since_unix) is not None:
            if until_unix > since_unix and self.doors:
                self.estimate.add(Event("unobserved", since_unix, until_unix))
            self._unwatched_since_unix = until_unix + step_s

    def state(self) -> SpaceState:
        now = self.estimate.now()
        is_stepping_in = time.monotonic() - max(self._stepped_at.values(), default=-math.inf) < STEP_HOLDS_S
        occupied = now.count > 0 or is_stepping_in or bool(self._is_present)
        capacity = self.settings.capacity
        return SpaceState(
            self.name,
            now.count,
            now.low,
            now.high,
            occupied,
            not self.is_watched,
            now.corrections,
            capacity,
            bool(self.doors),
            self._is_vouched_for,
        )
