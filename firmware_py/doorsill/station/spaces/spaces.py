"""All of a device's spaces. Each crossing goes to those that have its door."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial

from msgspec import Struct, field

from doorsill.config import Config
from doorsill.errors import DoorsillError
from doorsill.ledger import history
from doorsill.ledger.database import ALL_LINES, OWN_SPACE, SPACES
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.local_time import Calendar
from doorsill.ledger.spaces import SavedEstimate, SpaceRecords, rename_space
from doorsill.mqtt.publisher import Publisher
from doorsill.occupancy.door_account import Missed
from doorsill.occupancy.names import repeated_lines
from doorsill.station.spaces.space import Door, DoorCrossing, Space, SpaceState, Visits

REVISE_EVERY_S = 60.0
SNAPSHOT_EVERY_S = 6 * 3600.0
MOST_PROBLEMS = 5
LONGEST_TICK_S = 3.0  # after a longer one, the time between was not observed

Signs = dict[Door, int]  # as `Visits.doors`


class _Stored(Struct):
    saved_unix: float = 0.0
    doors: dict[str, list[Door]] = {}  # of each space, by which one that is renamed is known


class _Version1Occupancy(Struct):
    """Where doorsill 0.1 keeps the device's own count. It is kept up, in case that comes back."""

    count: int = 0
    corrections: int = 0
    next_reset_unix: float | None = field(default=None, name="next_reset_s")
    is_copy: bool = False  # 0.1 drops this when it runs


class Spaces:
    def __init__(self, ledger: Ledger, publisher: Publisher) -> None:
        self._ledger, self._publisher = ledger, publisher
        self._stored = ledger.recall("spaces", _Stored) or _Stored()
        self._spaces: dict[str, Space] = {}  # by key
        self._all_lines = Visits(ledger, ALL_LINES)
        self._by_door: dict[Door, list[Visits]] = {}
        self._lost_lines: list[str] = []
        self._changed: set[Space] = set()
        self._copied: _Version1Occupancy | None = None
        self._ticked_at = self._revised_at = self._snapshot_at = time.monotonic()
        self._take_over_from_version_1()

    @property
    def doors(self) -> Collection[Door]:
        return self._by_door.keys()

    @property
    def own(self) -> Space:
        return self._spaces[OWN_SPACE]

    def states(self) -> tuple[SpaceState, ...]:
        """The device's own comes first."""
        return tuple(space.state() for space in self._spaces.values())

    def problems(self) -> list[str]:
        troubled = [space for space in self._spaces.values() if space.estimate.problem]
        return [*self._lost_lines, *(f"In {space.name!r}, {space.estimate.problem}." for space in troubled)][
            :MOST_PROBLEMS
        ]

    def with_presence(self) -> dict[str, list[Space]]:
        """By the sensor's topic."""
        found = defaultdict(list)
        for space in self._spaces.values():
            if space.settings.presence:
                found[space.settings.presence].append(space)
        return found

    def configure(self, config: Config, renamed_lines: Mapping[str, str]) -> None:
        calendar, doors = Calendar(config.tzinfo, config.day_start), _doors_of(config, renamed_lines)
        self._follow_renames(doors)
        before, self._spaces = self._spaces, {}
        for key, settings in {OWN_SPACE: config.occupancy, **{it.name: it for it in config.space}}.items():
            space = self._spaces[key] = before.get(key) or Space(self._ledger, key)
            space.doors = doors[key]
            space.configure(key or config.id, settings, calendar)
            if key not in before:
                space.estimate.load(self._stored.saved_unix)
                self._fill_history(space, config)
            if not settings.presence:
                space.estimate.forget_sensor()
        self._all_lines.doors = doors[ALL_LINES]
        if not before:
            self._fill_history(self._all_lines, config)
        self._by_door = defaultdict(list)
        for visits in (*self._spaces.values(), self._all_lines):
            for door in visits.doors:
                self._by_door[door].append(visits)
        self._lost_lines = [
            f"The space {key!r} has the door {door.line!r}, but there is no such line; correct its doors."
            for key, space in self._spaces.items()
            for door in space.doors
            if not door.appliance and door not in doors[ALL_LINES]
        ]
        self._stored.doors = {key: sorted(doors[key]) for key in self._spaces}
        self._changed = set(self._spaces.values())
        self._remember()

    def cross(self, passage: DoorCrossing) -> None:
        for visits in self._touching(passage.door):
            visits.cross(passage)

    def miss(self, door: Door, missed: Missed) -> None:
        for visits in self._touching(door):
            visits.miss(door, missed)

    def step(self, door: Door, is_in: bool) -> None:
        for space in self._touching(door):
            if isinstance(space, Space):
                space.step(door, is_in)

    def set_count(self, count: float, name: str) -> None:
        space = self._spaces.get(name) or (self.own if name == self.own.name else None)
        if space is None:
            raise DoorsillError(f"there is no space {name[:64]!r}")
        space.set_count(count)
        self._changed.add(space)

    def note_presence(self, space: Space, is_present: bool) -> None:
        space.note_presence(is_present)
        self._changed.add(space)

    def forget_people(self) -> None:
        for visits in (*self._spaces.values(), self._all_lines):
            visits.forget_people()

    def tick(self, watched: Collection[Door]) -> None:
        now, now_unix = time.monotonic(), time.time()
        everything = (*self._spaces.values(), self._all_lines)
        if (elapsed_s := now - self._ticked_at) < LONGEST_TICK_S:
            keys = frozenset(visits.key for visits in everything if visits.is_watched)
            self._ledger.bookings.observe(SPACES, keys, now_unix - elapsed_s, now_unix)
        self._ticked_at = now
        for visits in everything:
            visits.note_watched(bool(visits.doors) and all(door in watched for door in visits.doors))
        for space in self._spaces.values():
            space.estimate.reset_if_due()
            self._changed.add(space)
        if now - self._revised_at >= REVISE_EVERY_S:
            self.revise()
        if now - self._snapshot_at >= SNAPSHOT_EVERY_S and self._ledger.bookings_this_run is None:
            self._snapshot_at = now
            for space in self._spaces.values():
                space.estimate.take_snapshot(space.estimate.now_unix())

    def revise(self, step_s: float = 0.0) -> None:
        """Bring the history up to this moment: by the clock as it was, if it has just been set by `step_s`."""
        self._revised_at, until_unix = time.monotonic(), time.time() - step_s
        for space in self._spaces.values():
            space.note_unwatched_time(until_unix, step_s)
            space.estimate.revise(until_unix)
        self._remember()

    def note_clock_step(self, step_s: float, has_moved: bool) -> None:
        """It resets nothing. But if this run `has_moved`, a reset may now fall in the time that the device was off."""
        for space in self._spaces.values():
            if has_moved:
                space.estimate.load(None)
            else:
                space.estimate.take_snapshot(time.time() - step_s, with_resets=False)
        self._changed.update(self._spaces.values())

    def remember(self) -> None:
        """Call it before each commit."""
        now = self.own.estimate.now()
        if (copy := _Version1Occupancy(now.count, now.corrections, is_copy=True)) != self._copied:
            self._copied = copy
            self._ledger.remember("occupancy", copy)

    def publish(self) -> None:
        while self._changed:
            space = self._changed.pop()
            self._publisher.space(space.key, space.state().fields())

    def _touching(self, door: Door) -> list[Visits]:
        found = self._by_door.get(door, [])
        self._changed.update(space for space in found if isinstance(space, Space))
        return found

    def _remember(self) -> None:
        self._stored.saved_unix = time.time()
        self._ledger.remember("spaces", self._stored)

    def _follow_renames(self, doors: Mapping[str, Signs]) -> None:
        """A space that has gone, and a new one with the same doors, are one."""
        new = {key: sorted(doors[key]) for key in doors.keys() - self._stored.doors.keys() - {OWN_SPACE, ALL_LINES}}
        for old_key in self._stored.doors.keys() - doors.keys():
            if new_key := next((key for key, its in new.items() if its == self._stored.doors[old_key]), None):
                del new[new_key]
                with contextlib.suppress(DoorsillError):  # health tells of the disk
                    self._ledger.rename(partial(rename_space, old_key, new_key))
            else:
                SpaceRecords(self._ledger, old_key).forget()

    def _fill_history(self, visits: Visits, config: Config) -> None:
        if any(door.appliance for door in visits.doors):
            return
        signs = {door.line: sign for door, sign in visits.doors.items()}
        lines = [line.shape() for line in config.line if line.name in signs]
        if visits is self._all_lines:  # with those that have since been deleted
            signs = dict.fromkeys(history.names(self._ledger.path), 1)
        repeated = repeated_lines(lines)
        visits.records.fill_from_lines({name: sign for name, sign in signs.items() if name not in repeated})

    def _take_over_from_version_1(self) -> None:
        old, now_unix = self._ledger.recall("occupancy", _Version1Occupancy), time.time()
        if old and not old.is_copy:
            is_reset_due = old.next_reset_unix is not None and now_unix >= old.next_reset_unix
            count = 0 if is_reset_due else old.count
            SpaceRecords(self._ledger, OWN_SPACE).replace(
                SavedEstimate(None, now_unix, count, old.corrections, now_unix)
            )
            if is_reset_due and old.count:
                reset = "INSERT INTO corrections VALUES (?, 'daily reset', ?, 0)"
                self._ledger.write_later(reset, (round(now_unix * 1000), old.count))
            self._ledger.remember("occupancy", _Version1Occupancy(count, old.corrections, is_copy=True))
            self._ledger.commit()


def _doors_of(config: Config, renamed_lines: Mapping[str, str]) -> dict[str, Signs]:
    others = {Door(appliance.id, line): 1 for appliance in config.appliance for line in appliance.doors}
    doors = {
        OWN_SPACE: {Door("", line.name): 1 for line in config.line if line.occupancy} | others,
        ALL_LINES: {Door("", line.name): 1 for line in config.line} | others,
    }
    for space in config.space:
        doors[space.name] = {}
        for it in space.doors:
            is_own = it.appliance in ("", config.id)
            door = Door("", renamed_lines.get(it.line, it.line)) if is_own else Door(it.appliance, it.line)
            doors[space.name][door] = -1 if it.reversed else 1
    return doors
