"""All of a device's spaces. Each crossing goes to those that have its door."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.days import ALL_LINES, Series
from doorsill.ledger.earlier_visits import fill_from_lines
from doorsill.ledger.estimates import forget_estimates, read_events
from doorsill.ledger.history import OWN_SPACE
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.spans import SPANS_KEY, STOPPED_KEY, DoorSpan, DoorSpans, spans_after
from doorsill.ledger.tally import EARLIER
from doorsill.local_time import QUARTER_S
from doorsill.mqtt.publisher import Publisher
from doorsill.occupancy.sensor_payloads import Reading
from doorsill.station.spaces.space import Space, SpaceState
from doorsill.station.spaces.visits import Bookkeeper, Door, DoorGroup, Membership, Missed, Passage

REVISE_EVERY_S = 60.0
SNAPSHOT_EVERY_S = 6 * 3600.0
MOST_PROBLEMS = 5
LONGEST_TICK_S = 3.0  # after a longer one, the time between was not observed

Signs = dict[tuple[str, str], int]  # by device and name; for this device's own lines, by "" and key
Binding = Callable[[DoorSpan], tuple[tuple[str, ...], bool]]


class Spaces:
    def __init__(self, ledger: Ledger, publisher: Publisher) -> None:
        self.bookkeeper = Bookkeeper(ledger)
        self._ledger = ledger
        self._publisher = publisher
        self._stopped_unix = ledger.recall(STOPPED_KEY, float) or 0.0
        self._spans: DoorSpans = ledger.recall(SPANS_KEY, DoorSpans) or {}
        self._spaces: dict[str, Space] = {}  # by key
        self._all_lines = DoorGroup(self.bookkeeper, Series(ALL_LINES))
        self._own_doors: dict[DoorGroup, dict[Door, Membership]] = {}
        self._by_door: dict[Door, list[DoorGroup]] = {}
        self._observed: frozenset[Series] = frozenset()
        self._lost_lines: list[str] = []
        self._changed: set[Space] = set()
        self._ticked_at = self._revised_at = time.monotonic()

    @property
    def has_doors(self) -> bool:
        return bool(self._by_door or self.remote_spans())

    @property
    def own(self) -> Space:
        return self._spaces[OWN_SPACE]

    def all(self) -> Collection[Space]:
        """Every space, with the device's own first."""
        return self._spaces.values()

    def states(self) -> tuple[SpaceState, ...]:
        return tuple(space.state() for space in self.all())

    def remote_spans(self) -> list[DoorSpan]:
        return [span for group in self._own_doors for span in self._open_spans(group)]

    def remote_doors(self) -> list[Door]:
        return [door for door in self._by_door if door.device]

    def problems(self) -> list[str]:
        troubled = [f"In {space.name!r}, {space.estimate.problem}." for space in self.all() if space.estimate.problem]
        return [*self._lost_lines, *troubled][:MOST_PROBLEMS]

    def configure(self, config: Config) -> None:
        """Make the spaces, and give them this device's own doors. `bind` then adds those on other devices."""
        calendar = config.calendar
        wanted = {OWN_SPACE: (config.id, config.occupancy)} | {it.key: (it.name, it) for it in config.space}
        before = self._spaces
        self._spaces = {}
        events = read_events(self._ledger) if wanted.keys() - before.keys() else {}
        forget_estimates(self._ledger, (before.keys() | events.keys()) - wanted.keys())
        for key, (name, settings) in wanted.items():
            space = self._spaces[key] = before.get(key) or Space(self.bookkeeper, key)
            space.configure(name, settings, calendar)
            if key not in before:
                space.estimate.load(events.get(key, ()), self._stopped_unix)
            if not settings.presence:
                space.estimate.forget_sensor()
        known = set(self._own_doors)
        self._own_doors = {}
        self._lost_lines = []
        lines = {line.key: line for line in config.line}
        for group, signs in self._signs(config).items():
            own = {key: sign for (device, key), sign in signs.items() if not device}
            doors = {key: sign for key, sign in own.items() if key not in lines or lines[key].role != "passing"}
            self._own_doors[group] = {Door("", key): Membership(sign) for key, sign in doors.items()}
            self._note_doors(group, {door: sign for door, sign in signs.items() if door[0]}, bool(doors))
            if group not in known:
                with_deleted = dict.fromkeys(self._ledger.state.books.labels.line, 1)
                fill_from_lines(
                    self._ledger, group.series, with_deleted if group is self._all_lines else doors, config.line
                )
        for it in config.space:
            for door in (door for door in it.doors if door.appliance in ("", config.id) and door.key not in lines):
                self._lost_lines.append(
                    f"The space {it.name!r} has the door {door.line!r}, but there is no such line; correct its doors."
                )
        self._changed = set(self.all())
        self.bind(lambda span: (span.keys, False))
        self._ledger.remember(STOPPED_KEY, time.time())

    def bind(self, binding: Binding) -> dict[Door, Door]:
        """Give each space its doors on other devices. Returns the new doors, each with the one that it replaces.

        `binding` returns the keys of a span's lines, and whether the last of them counts for a space.
        """
        replaced: dict[Door, Door] = {}
        self._by_door = defaultdict(list)
        for group, own_doors in self._own_doors.items():
            doors = dict(own_doors)
            group.has_all_doors = True
            spans = self._spans.get(group.series.name, [])
            for place, span in enumerate(spans):
                if span.device and not span.beyond:
                    keys, is_counted = binding(span)
                    if keys != span.keys:
                        spans[place] = replace(span, keys=keys)
                        self._ledger.remember(SPANS_KEY, self._spans)
                        if span.keys:
                            replaced[Door(span.device, keys[-1])] = Door(span.device, span.key)
                    if is_counted:
                        doors[Door(span.device, keys[-1])] = Membership(span.sign, span.first * QUARTER_S)
                    group.has_all_doors &= is_counted
            group.doors = doors
            for door in doors:
                self._by_door[door].append(group)
        return replaced

    def cross(self, passage: Passage) -> None:
        for group in self._touching(passage.door):
            group.cross(passage)

    def miss(self, door: Door, missed: Missed) -> None:
        for group in self._touching(door):
            group.miss(door, missed)

    def step(self, door: Door, is_in: bool) -> None:
        for space in self._touching(door):
            if isinstance(space, Space):
                space.step(door, is_in)

    def set_count(self, count: float, name: str) -> None:
        space = next((it for it in reversed(self._spaces.values()) if it.name == name), None) if name else self.own
        if space is None:
            raise DoorsillError(f"there is no space {name[:64]!r}")
        space.set_count(count)
        self._changed.add(space)

    def note_reading(self, space: Space, reading: Reading) -> None:
        space.note_reading(reading)
        self._changed.add(space)

    def forget_people(self) -> None:
        self.bookkeeper.forget_people()
        for group in self._own_doors:
            group.forget_people()

    def tick(self, watched: Collection[Door]) -> None:
        now = time.monotonic()
        now_unix = time.time()
        if (elapsed_s := now - self._ticked_at) < LONGEST_TICK_S:
            self._ledger.history.observe(self._observed, now_unix - elapsed_s, now_unix)
        self._ticked_at = now
        observed = []
        for group in self._own_doors:
            group.note_watched(
                group.has_all_doors and bool(group.doors) and all(door in watched for door in group.doors)
            )
            booked_here = [door for door, membership in group.doors.items() if now_unix < membership.rows_from_unix]
            if booked_here and all(door in watched for door in booked_here):
                observed.append(group.series)
        self._observed = frozenset(observed)
        for space in self.all():
            space.estimate.reset_if_due()
            self._changed.add(space)
        if now - self._revised_at >= REVISE_EVERY_S:
            self.revise()

    def take_snapshots(self) -> None:
        """Call it only once the clock has settled, since a snapshot cannot be moved in time."""
        for space in self.all():
            if space.estimate.snapshot_age_s >= SNAPSHOT_EVERY_S:
                space.estimate.take_snapshot(space.estimate.now_unix())

    def revise(self, jump_s: float = 0.0) -> None:
        """Bring the history up to this moment: by the clock as it was, if it has just been set by `jump_s`."""
        self._revised_at = time.monotonic()
        until_unix = time.time() - jump_s
        for space in self.all():
            space.note_unwatched_time(until_unix, jump_s)
            space.estimate.revise(until_unix)
        self._ledger.remember_unhurried(STOPPED_KEY, time.time())

    def note_clock_jump(self, jump_s: float, moves_this_run: bool) -> None:
        for space in self.all():
            space.estimate.note_clock_jump(jump_s, moves_this_run)
        self._changed.update(self.all())

    def publish(self) -> None:
        while self._changed:
            space = self._changed.pop()
            self._publisher.space(space.name if space.key else "", space.state().fields())

    def _touching(self, door: Door) -> list[DoorGroup]:
        """Return the groups that have this door, and mark their spaces to be published."""
        found = self._by_door.get(door, [])
        self._changed.update(space for space in found if isinstance(space, Space))
        return found

    def _open_spans(self, group: DoorGroup) -> Iterable[DoorSpan]:
        return (span for span in self._spans.get(group.series.name, ()) if span.device and not span.beyond)

    def _signs(self, config: Config) -> dict[DoorGroup, Signs]:
        """For each group, its doors in the settings: 1 where "in" leads in, and -1 where it leads out."""
        others = {(appliance.id, line): 1 for appliance in config.appliance for line in appliance.doors}
        signs: dict[DoorGroup, Signs] = {
            self.own: {("", line.key): 1 for line in config.line if line.occupancy} | others,
            self._all_lines: {("", line.key): 1 for line in config.line} | others,
        }
        for space in config.space:
            signs[self._spaces[space.key]] = {
                ("", it.key) if it.appliance in ("", config.id) else (it.appliance, it.line): -1 if it.reversed else 1
                for it in space.doors
            }
        return signs

    def _note_doors(self, group: DoorGroup, remote: Signs, has_own: bool) -> None:
        """Record which doors a group has from now on, so that its history is read from the right lines."""
        before = self._spans.get(group.series.name, [])
        if not (remote or before):
            return
        query = "SELECT day FROM days WHERE device = '' AND series = ? AND writer = ? LIMIT 1"
        has_own_past = bool(self._ledger.query(query, (group.series.name, EARLIER), tuple[int]))
        after = spans_after(before, remote | ({("", ""): 1} if has_own else {}), time.time(), has_own_past)
        if after != before:
            self._spans[group.series.name] = after
            self._ledger.remember(SPANS_KEY, self._spans)
