"""How many are inside a space: a function of its events in the order of their own times."""

import math
import zlib
from bisect import bisect_left, bisect_right, insort
from datetime import timezone, tzinfo
from operator import attrgetter
from typing import Any, SupportsFloat
from zoneinfo import ZoneInfo

from msgspec import MsgspecError, Struct, convert, msgpack

from doorsill.errors import DoorsillError
from doorsill.migrations.estimate import migrate_estimate
from doorsill.occupancy.estimator import Change, Replay, SpaceRules, Trace
from doorsill.occupancy.events import Events, Mark, Readings, Times
from doorsill.occupancy.hours import OpeningHours
from doorsill.occupancy.model import REVIEW_S, Model
from doorsill.occupancy.presence import PresenceSensor, SensorState
from doorsill.occupancy.sensor_payloads import Reading
from doorsill.results import MAX_OCCUPANCY

__all__ = ["QUARTER_S", "Change", "Estimate", "Occupancy", "Quarter", "SensorState"]

QUARTER_S = 900
MAX_TIME_S = 1e13  # beyond this a float no longer tells milliseconds apart
MAX_MISSED = 10**12
MAX_MISSED_SHARES = 96  # missed crossings are booked a share each quarter hour, or in this many if that is fewer
# A late event is replayed from the checkpoint before it. The last few reviews each have one; older ones are sparse.
RECENT_CHECKPOINTS = 4
CHECKPOINT_S = 36 * 3600
# A dump is this header, and then a `SavedOccupancy` as compressed MessagePack. A renamed field needs a migration.
FORMAT = b"occupancy 6\n"

_played_until = attrgetter("t")


class Estimate(Struct, frozen=True, gc=False):
    """The truth is from `low` to `high` nine times in ten."""

    count: int
    low: int
    high: int
    corrections: int  # exits so far that found it at 0


class Quarter(Struct, frozen=True, gc=False):
    number: int  # t // QUARTER_S
    peak: int
    person_s: float


class SavedOccupancy(Struct):
    horizon: float
    latest_t: float
    checkpoint: Replay
    events: Events

    def __post_init__(self) -> None:
        if not self.checkpoint.model.is_valid():
            raise ValueError("what was learnt is not valid")


class Occupancy:
    """Times are Unix seconds, and events may be told in any order. It has no clock, disk or network.

    At one moment, entries come before exits, and a `set` comes last. The time zone is UTC by default.
    """

    def __init__(
        self,
        zone: tzinfo | str | None = None,
        hours: OpeningHours | None = None,
        empty_after_s: SupportsFloat | None = None,
    ) -> None:
        self._events = Events()
        self._horizon = -math.inf  # all before it is forgotten, and summed up in the first checkpoint
        self._latest_t = -math.inf  # the latest moment that it has been asked about
        self._checkpoints = [Replay()]
        self.configure(zone, hours, empty_after_s)

    def configure(
        self, zone: tzinfo | str | None, hours: OpeningHours | None, empty_after_s: SupportsFloat | None = None
    ) -> None:
        """Change the rules, also for the past that is not yet forgotten.

        The count becomes 0 once a presence sensor has been off for `empty_after_s`. With None, that wait is learnt.
        """
        wait_s = None if empty_after_s is None else _number(empty_after_s)
        if wait_s is not None and not wait_s >= 0:
            raise DoorsillError(f"empty_after_s must be a number of seconds, 0 or more, not {empty_after_s!r:.40}")
        self._settings = SpaceRules(_time_zone(zone), hours, wait_s)
        del self._checkpoints[1:]
        self._head: Replay | None = None

    def add(self, t: SupportsFloat, change: SupportsFloat) -> None:
        """A crossing: +1 for an entry, -1 for an exit."""
        step = _number(change)
        if step not in (1, -1):
            raise DoorsillError(f"a crossing's change must be +1 or -1, not {change!r:.40}")
        insort(self._events.entries if step > 0 else self._events.exits, self._reopen(_time(t)))

    def add_missed(
        self, start: SupportsFloat, end: SupportsFloat, went_in: SupportsFloat, went_out: SupportsFloat
    ) -> None:
        """Crossings that are known only from a door's totals. They are spread evenly over that time."""
        entries = _whole(went_in, "went_in", MAX_MISSED)
        exits = _whole(went_out, "went_out", MAX_MISSED)
        first, last = _span(start, end)
        if not (entries or exits):
            return
        first, last = self._reopen(first), max(last, self._horizon)
        self._events.missed.add(first, last)
        shares = min(int((last - first) // QUARTER_S) + 1, MAX_MISSED_SHARES)
        both_ways = min(entries, exits)
        for share in range(1, shares + 1):
            # The surplus is shared out on its own, so that rounding never makes the count go to and fro.
            pairs, more_in, more_out = (
                total * share // shares - total * (share - 1) // shares
                for total in (both_ways, entries - both_ways, exits - both_ways)
            )
            t = last - (last - first) * (shares - share) / shares
            insort(self._events.marks, Mark(t, False, pairs + more_in, pairs + more_out))

    def set(self, t: SupportsFloat, count: SupportsFloat, reason: str = "set") -> None:
        """An owner's correction ("set"), which is learnt from, or a scheduled one such as "daily reset"."""
        number = _whole(count, "occupancy", MAX_OCCUPANCY)
        insort(self._events.marks, Mark(self._reopen(_time(t)), True, reason=str(reason), number=number))

    def presence(self, t: SupportsFloat, is_present: bool) -> None:
        """A motion or presence sensor's new state."""
        if is_present not in (True, False):
            raise DoorsillError(f"is_present must be true or false, not {is_present!r:.40}")
        self._events.readings.add(self._reopen(_time(t)), Reading.PRESENT if is_present else Reading.ABSENT)

    def sensor_offline(self, t: SupportsFloat) -> None:
        """The sensor has gone offline, or can no longer be heard. It is set aside until its next `presence`."""
        self._events.readings.add(self._reopen(_time(t)), Reading.OFFLINE)

    def sensor_at(self, t: SupportsFloat) -> SensorState:
        """What the sensor says at that moment, or why it is set aside. It is SILENT until it first speaks."""
        return self._play(_time(t)).sensor.state

    @property
    def has_sensor(self) -> bool:
        return bool(self._events.readings.said or self._checkpoints[0].sensor.reading)

    def forget_sensor(self, t: SupportsFloat) -> None:
        """The sensor has been taken away. What it did until then stands, so all before that moment is forgotten too."""
        self.forget_before(t)
        self._events.readings = Readings()
        del self._checkpoints[1:]
        self._checkpoints[0].sensor = PresenceSensor()
        self._head = None

    def unobserved(self, start: SupportsFloat, end: SupportsFloat) -> None:
        """Note that some door was not watched in that time."""
        first, last = _span(start, end)
        if last > max(first, self._horizon):
            self._events.unobserved.add(self._reopen(first), last)

    def at(self, t: SupportsFloat) -> Estimate:
        """The estimate at that moment, including the events at that very moment."""
        replay = self._play(_time(t))
        count = replay.count
        return Estimate(count, max(count - replay.below, 0), count + replay.above, replay.corrections)

    def quarters(self, start: SupportsFloat, end: SupportsFloat) -> list[Quarter]:
        """Each quarter hour that overlaps that time, from its own start and up to `end`. Forgotten time is left out."""
        first, last = _span(start, end)
        first = max(first, self._horizon)
        if first > last:
            return []
        since = max(first // QUARTER_S * QUARTER_S, self._horizon)
        count, trace = self._trace(since, last)
        moves = dict(trace.counts)  # of several at one moment, only the last count ever held
        count = moves.pop(since, count)
        pending = list(reversed(moves.items()))
        quarters = []
        for number in range(int(first // QUARTER_S), math.ceil(last / QUARTER_S)):
            stop = (number + 1) * QUARTER_S
            if pending and pending[-1][0] == since:
                count = pending.pop()[1]
            peak = count
            person_s = 0.0
            while pending and pending[-1][0] < stop:
                t, new_count = pending.pop()
                person_s += count * (t - since)
                since = t
                count = new_count
                peak = max(peak, new_count)
            quarters.append(Quarter(number, peak, person_s + count * (min(stop, last) - since)))
            since = stop
        return quarters

    def changes(self, start: SupportsFloat, end: SupportsFloat) -> list[Change]:
        """Every move in that time, ends included, that is not a crossing's own step."""
        return self._trace(*_span(start, end))[1].changes

    def forget_before(self, t: SupportsFloat) -> None:
        """Free memory. From now on, an event with an earlier time counts as at this one."""
        horizon = _time(t)
        if horizon <= self._horizon:
            return
        first = self._play(_just_before(horizon)).copy()
        self._checkpoints = [first, *(later for later in self._checkpoints if later.t >= horizon)]
        self._events.forget_before(horizon, 2 * REVIEW_S)
        self._horizon = horizon

    def go_back(self, t: SupportsFloat) -> None:
        """The clock has been set back to `t`. Go on from there, with the count and all that has been learnt.

        The count is that of the latest moment that it has been told of or asked about. All events so far are
        forgotten, so take their `quarters` and `changes` first. If it knows of nothing after `t`, nothing changes.
        """
        now = _time(t)
        latest_t = max(self._latest_t, self._horizon, self._events.last_t())
        if now >= latest_t:
            return
        replay = self._play(latest_t)
        replay.move_clock(latest_t, _just_before(now))
        self._events = Events()
        self._checkpoints = [replay]
        self._head = None
        self._horizon = self._latest_t = now

    def dumps(self) -> bytes:
        """Encode the whole state, which `loads` restores exactly."""
        saved = SavedOccupancy(self._horizon, self._latest_t, self._checkpoints[0], self._events)
        return FORMAT + zlib.compress(msgpack.encode(saved, enc_hook=_to_plain), 1)

    @classmethod
    def loads(
        cls,
        dumped: bytes,
        zone: tzinfo | str | None = None,
        hours: OpeningHours | None = None,
        empty_after_s: SupportsFloat | None = None,
    ) -> "Occupancy":
        occupancy = cls(zone, hours, empty_after_s)
        try:
            if dumped[: len(FORMAT)] == FORMAT:
                fields = msgpack.decode(zlib.decompress(dumped[len(FORMAT) :]))
            else:
                fields = migrate_estimate(dumped)
            saved = convert(fields, SavedOccupancy, dec_hook=lambda kind, plain: kind(plain))
        except (MsgspecError, LookupError, OverflowError, TypeError, ValueError, zlib.error) as error:
            raise DoorsillError(f"the saved occupancy is damaged, or from a later release: {error}") from None
        occupancy._horizon = saved.horizon
        occupancy._latest_t = saved.latest_t
        occupancy._checkpoints = [saved.checkpoint]
        occupancy._events = saved.events
        return occupancy

    def _reopen(self, t: float) -> float:
        """Drop all that was concluded from that moment on. Returns the time at which an event then counts."""
        t = max(t, self._horizon)
        if self._head and self._head.t >= t:
            self._head = None
        if self._checkpoints[-1].t >= t:
            del self._checkpoints[bisect_left(self._checkpoints, t, key=_played_until) :]
        return t

    def _play(self, until: float) -> Replay:
        head = self._head
        checkpoints = self._checkpoints
        if until > self._latest_t:
            self._latest_t = until
        nearest = checkpoints[max(bisect_right(checkpoints, until, key=_played_until) - 1, 0)]
        if head is None or not nearest.t <= head.t <= until:
            head = self._head = nearest.copy()
        while head.play(self._events, self._settings, until):
            if head.t > checkpoints[-1].t:
                self._add_checkpoint(head, until)
        return head

    def _add_checkpoint(self, head: Replay, until: float) -> None:
        checkpoints = self._checkpoints
        if until - head.t > RECENT_CHECKPOINTS * REVIEW_S and head.t - checkpoints[-1].t < CHECKPOINT_S:
            return
        checkpoints.append(head.copy())
        aged = len(checkpoints) - RECENT_CHECKPOINTS - 1
        if aged > 0 and checkpoints[aged].t - checkpoints[aged - 1].t < CHECKPOINT_S:
            del checkpoints[aged]

    def _trace(self, start: float, end: float) -> tuple[int, Trace]:
        """The count just before that time, and all that happened in it."""
        replay = self._play(_just_before(start))
        trace = Trace()
        count = replay.count
        while replay.play(self._events, self._settings, end, trace):
            pass
        return count, trace


def _to_plain(value: Times | Model) -> Any:
    return value.fields() if isinstance(value, Model) else value.tolist()


def _just_before(t: float) -> float:
    return math.nextafter(t, -math.inf)


def _number(value: SupportsFloat) -> float:
    """The value as a float, or NaN if it is no number."""
    try:
        return value.__float__()
    except (AttributeError, OverflowError, TypeError, ValueError):
        return math.nan


def _time(value: SupportsFloat) -> float:
    t = _number(value)
    if not -MAX_TIME_S < t < MAX_TIME_S:
        raise DoorsillError(f"a time must be a number of Unix seconds, not {value!r:.40}")
    return t


def _span(start: SupportsFloat, end: SupportsFloat) -> tuple[float, float]:
    first, last = _time(start), _time(end)
    if last < first:
        raise DoorsillError(f"the end, {last}, is before the start, {first}")
    return first, last


def _whole(value: SupportsFloat, name: str, most: int) -> int:
    number = _number(value)
    if not (0 <= number <= most and number == int(number)):
        raise DoorsillError(f"{name} must be a whole number from 0 to {most}")
    return int(number)


def _time_zone(zone: tzinfo | str | None) -> tzinfo:
    if zone is None or isinstance(zone, tzinfo):
        return zone or timezone.utc
    try:
        return ZoneInfo(zone)
    except (KeyError, OSError, TypeError, ValueError):
        raise DoorsillError(f'{zone!r:.64} is not a time zone; name one like "Europe/Paris"') from None
