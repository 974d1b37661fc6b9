"""One room, floor or building: who comes and goes by its doors, and how many are inside."""

import math
import time

from msgspec import Struct

from doorsill.config.schema import OccupancyConfig
from doorsill.errors import DoorsillError
from doorsill.ledger.days import space_series
from doorsill.ledger.estimates import EstimateEvent, EstimateRecords
from doorsill.local_time import Calendar
from doorsill.occupancy.presence import SensorState
from doorsill.occupancy.sensor_payloads import Reading
from doorsill.results import MAX_OCCUPANCY
from doorsill.station.spaces.estimate import StoredEstimate
from doorsill.station.spaces.visits import Bookkeeper, Door, DoorGroup, Missed, Passage

STEP_HOLDS_S = 2.0  # a step over a line is repeated sooner than this, until it is a crossing or taken back


class SpaceState(Struct, frozen=True):
    key: str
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
        """The count for the page, or None while it may be hours out of date."""
        return None if self.uncertain and not self.is_vouched_for else self.count

    def fields(self) -> dict[str, object]:
        """The payload of the space's MQTT topic."""
        keys = ("count", "low", "high", "occupied", "uncertain", "corrections")
        return {key: getattr(self, key) for key in (*keys, "full", "capacity") if getattr(self, key) is not None}

    def described(self) -> dict[str, object]:
        """The space's entry in /spaces.json."""
        return {"name": self.name, "key": self.key} | self.fields() | {"time": round(time.time() * 1000)}


class Space(DoorGroup):
    def __init__(self, bookkeeper: Bookkeeper, key: str) -> None:
        super().__init__(bookkeeper, space_series(key))
        self.key = self.name = key
        self.estimate = StoredEstimate(EstimateRecords(bookkeeper.ledger, key))
        self.settings = OccupancyConfig()
        self._reading: Reading | None = None
        self._is_vouched_for = False
        self._stepped_at: dict[Door, float] = {}
        self._unwatched_since_unix: float | None = time.time()

    def configure(self, name: str, settings: OccupancyConfig, calendar: Calendar) -> None:
        if self.settings.presence and settings.presence != self.settings.presence:
            self._reading = None
            self.estimate.forget_sensor()
        self.name = name
        self.settings = settings
        self.estimate.configure(calendar, settings)

    def cross(self, passage: Passage) -> int:
        self._stepped_at.pop(passage.door, None)
        if change := super().cross(passage):
            self.estimate.add(
                EstimateEvent(
                    "remote crossing" if passage.door.device else "crossing", passage.time_unix, number=change
                )
            )
        return change

    def miss(self, door: Door, missed: Missed) -> tuple[int, int]:
        went_in, went_out = super().miss(door, missed)
        self.estimate.add(EstimateEvent("remote missed", missed.start_unix, missed.end_unix, went_in, went_out))
        return went_in, went_out

    def step(self, door: Door, is_in: bool) -> None:
        """Someone has stepped over a door, so the space is occupied already, though they are not yet counted."""
        if is_in == (self.doors[door].sign > 0):
            self._stepped_at[door] = time.monotonic()

    def set_count(self, count: float) -> None:
        if not (0 <= count <= MAX_OCCUPANCY and count == int(count)):
            raise DoorsillError(f"occupancy must be a whole number from 0 to {MAX_OCCUPANCY}")
        self.estimate.add(EstimateEvent("set", self.estimate.now_unix(), number=int(count), reason="set"))
        self._is_vouched_for = not self.is_watched

    def note_reading(self, reading: Reading) -> None:
        if reading != self._reading:
            self._reading = reading
            kind = "sensor offline" if reading is Reading.OFFLINE else "presence"
            self.estimate.add(EstimateEvent(kind, self.estimate.now_unix(), number=int(reading is Reading.PRESENT)))

    def note_watched(self, is_watched: bool) -> None:
        if is_watched != self.is_watched:
            self.note_unwatched_time(time.time())
            self._is_vouched_for = False
            self.is_watched = is_watched
            self._unwatched_since_unix = None if is_watched else time.time()

    def note_unwatched_time(self, until_unix: float, jump_s: float = 0.0) -> None:
        """Tell the estimate of the unwatched time so far. `jump_s` is by how much the clock was then set."""
        if (since_unix := self._unwatched_since_unix) is not None:
            if until_unix > since_unix and (self.doors or not self.has_all_doors):
                self.estimate.add(EstimateEvent("unobserved", since_unix, until_unix))
            self._unwatched_since_unix = until_unix + jump_s

    def state(self) -> SpaceState:
        now = self.estimate.now()
        is_stepping_in = time.monotonic() - max(self._stepped_at.values(), default=-math.inf) < STEP_HOLDS_S
        is_sensed = bool(self.settings.presence) and self.estimate.sensor() is SensorState.PRESENT
        occupied = now.count > 0 or is_stepping_in or is_sensed
        capacity = self.settings.capacity
        return SpaceState(
            self.key,
            self.name,
            now.count,
            now.low,
            now.high,
            occupied,
            not self.is_watched,
            now.corrections,
            capacity,
            bool(self.doors) or not self.has_all_doors,
            self._is_vouched_for,
        )
