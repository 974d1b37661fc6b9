"""How many are inside a space: a function of its events in the order of their own times."""

import math
import zlib
from bisect import bisect_left, bisect_right, insort
from datetime import timezone, tzinfo
from operator import attrgetter
from typing import SupportsFloat
from zoneinfo import ZoneInfo

from msgspec import MsgspecError, Struct, msgpack

from doorsill.errors import DoorsillError
from doorsill.occupancy.estimator import REVIEW_S, Change, Replay, Schedule, Trace
from doorsill.occupancy.events import Events, Mark, Times
from doorsill.occupancy.hours import OpeningHours
from doorsill.results import MAX_OCCUPANCY

__all__ = ["QUARTER_S", "Change", "Estimate", "Occupancy", "Quarter"]

QUARTER_S = 900
MAX_TIME_S = 1e13  # beyond this a float no longer tells milliseconds apart
MAX_MISSED = 10**12
MAX_MISSED_SHARES = 96  # missed crossings are booked a share each quarter hour, or in this many if that is fewer
# A late event is replayed from the checkpoint before it. The last few reviews each have one; older ones are sparse.
RECENT_CHECKPOINTS = 4
CHECKPOINT_S = 36 * 3600
FORMAT = b"occupancy 5\n"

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


class Occupancy:
    """Times are Unix seconds, and events may be told in any order. It has no clock, disk or network."""

    def __init__(self, zone: tzinfo | str | None = None, hours: OpeningHours | None = None) -> None:
        self._events = Events()
        self._horizon = -math.inf  # all before it is forgotten, and summed up in the first checkpoint
        self._latest_t = -math.inf  # the latest moment that it has been asked about
        self._checkpoints = [Replay()]
        self.configure(zone, hours)

    def configure(self, zone: tzinfo | str | None, hours: OpeningHours | None) -> None:
        """It holds for all that is not yet forgotten."""
        self._calendar = Schedule(_time_zone(zone), hours)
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
        entries, exits = _whole(went_in, "went_in", MAX_MISSED), _whole(went_out, "went_out", MAX_MISSED)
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
        insort(self._events.sensor_on if is_present else self._events.sensor_off, self._reopen(_time(t)))

    @property
    def has_sensor(self) -> bool:
        return bool(self._events.sensor_on)

    def forget_sensor(self, t: SupportsFloat) -> None:
        """It has been taken away. What it did until then stands, so all before that moment is forgotten too."""
        self.forget_before(t)
        del self._events.sensor_on[:], self._events.sensor_off[:], self._checkpoints[1:]
        self._head = None

    def unobserved(self, start: SupportsFloat, end: SupportsFloat) -> None:
        """Some door was not watched."""
        first, last = _span(start, end)
        if last > max(first, self._horizon):
            self._events.unobserved.add(self._reopen(first), last)

    def at(self, t: SupportsFloat) -> Estimate:
        """It includes the events at that very moment."""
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
            peak, person_s = count, 0.0
            while pending and pending[-1][0] < stop:
                t, new_count = pending.pop()
                person_s += count * (t - since)
                since, count, peak = t, new_count, max(peak, new_count)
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
        now, latest_t = _time(t), max(self._latest_t, self._horizon, self._events.last_t())
        if now >= latest_t:
            return
        replay = self._play(latest_t)
        replay.move_clock(latest_t, _just_before(now))
        events = Events()
        if self._events.sensor_on:
            events.sensor_on.append(self._events.sensor_on[-1] + now - latest_t)
            events.sensor_off.extend(off_t + now - latest_t for off_t in self._events.sensor_off[-1:])
        self._events = events
        self._checkpoints = [replay]
        self._head = None
        self._horizon = self._latest_t = now

    def dumps(self) -> bytes:
        state = (self._horizon, self._checkpoints[0], self._events)
        return FORMAT + zlib.compress(msgpack.encode(state, enc_hook=Times.packed), 1)

    @classmethod
    def loads(cls, dumped: bytes, zone: tzinfo | str | None = None, hours: OpeningHours | None = None) -> "Occupancy":
        occupancy = cls(zone, hours)
        try:
            if dumped[: len(FORMAT)] != FORMAT:
                raise ValueError("unknown format")
            occupancy._horizon, occupancy._checkpoints[0], occupancy._events = msgpack.decode(
                zlib.decompress(dumped[len(FORMAT) :]),
                type=tuple[float, Replay, Events],
                dec_hook=lambda _, packed: Times.unpacked(packed),
            )
            if not occupancy._checkpoints[0].is_valid():
                raise ValueError("the estimator's state is not valid")
        except (MsgspecError, TypeError, ValueError, zlib.error) as error:
            raise DoorsillError(f"the saved occupancy is damaged, or from another release: {error}") from None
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
        head, checkpoints = self._head, self._checkpoints
        if until > self._latest_t:
            self._latest_t = until
        nearest = checkpoints[max(bisect_right(checkpoints, until, key=_played_until) - 1, 0)]
        if head is None or not nearest.t <= head.t <= until:
            head = self._head = nearest.copy()
        while head.play(self._events, self._calendar, until):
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
        replay, trace = self._play(_just_before(start)), Trace()
        count = replay.count
        while replay.play(self._events, self._calendar, end, trace):
            pass
        return count, trace


def _just_before(t: float) -> float:
    return math.nextafter(t, -math.inf)


def _number(value: SupportsFloat) -> float:
    """NaN for whatever is not one."""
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
