"""Plays a space's events in order. Crossings move the count at once, and a review every few minutes may correct it."""

import math
from bisect import bisect_right
from copy import copy
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from msgspec import Struct, field

from doorsill._native import ffi, lib
from doorsill.occupancy.events import Events, Mark
from doorsill.occupancy.hours import OpeningHours
from doorsill.occupancy.presence import PresenceSensor

REVIEW_S: int = lib.OCCUPANCY_REVIEW_S
# Reviews fall at an odd moment, so that none coincides with a crossing that is stamped with a round time.
REVIEW_PHASE_S = 0.371
# After three days without an event nothing is left to conclude, and a gap of years must cost no more.
MAX_IDLE_REVIEWS = 3 * 86400 // REVIEW_S
LAST_DATE_S = 2e11  # Python knows no dates much later, and some systems none before 1970


class Schedule(NamedTuple):
    zone: tzinfo
    hours: OpeningHours | None


class Change(Struct, frozen=True, gc=False):
    """A move of the count that is not a crossing's own step."""

    t: float
    reason: str
    before: int
    after: int


class Trace(Struct):
    """What a replay did: the count after each move, and the changes among them."""

    counts: list[tuple[float, int]] = []
    changes: list[Change] = []


def _new_estimator() -> bytearray:
    estimator = bytearray(lib.occupancy_size())
    lib.occupancy_start(ffi.from_buffer(estimator))
    return estimator


class Replay(Struct, array_like=True):
    t: float = -math.inf  # of the last thing played; all events until then are in
    crossed_t: float = -math.inf  # of the last crossing or mark
    review_t: float = math.inf  # of the next review, which is never while nothing happens
    idle_reviews: int = 0
    count: int = 0
    below: int = 0  # how far the range reaches from the count
    above: int = 0
    corrections: int = 0
    owed: int = 0  # exits that found it at 0 while missed entries may be still to come
    # Since the estimator was last told:
    went_in: int = 0
    went_out: int = 0
    has_hit_floor: bool = False
    estimator: bytearray = field(default_factory=_new_estimator)  # the state of cext/occupancy
    sensor: PresenceSensor = field(default_factory=PresenceSensor)

    def copy(self) -> "Replay":
        other = copy(self)
        other.estimator, other.sensor = self.estimator.copy(), copy(self.sensor)
        return other

    def is_valid(self) -> bool:
        is_whole = len(self.estimator) == lib.occupancy_size()
        return bool(is_whole and lib.occupancy_is_valid(ffi.from_buffer(self.estimator)))

    def move_clock(self, old_t: float, new_t: float) -> None:
        """The moment that was called `old_t`, up to which all has been played, is now called `new_t`."""
        self.t = new_t
        self.crossed_t += new_t - old_t
        self.sensor.on_t += new_t - old_t
        if self.review_t < math.inf:
            self.review_t = _review_after(new_t)

    def play(self, events: Events, calendar: Schedule, until: float, trace: Trace | None = None) -> bool:
        """Go on to that moment, or only through the next review if that comes first. True in that case."""
        if self.review_t == math.inf:
            first_t = events.first_after(self.t)
            if first_t > until:
                return False
            self.review_t, self.idle_reviews = _review_after(first_t), 0
            self._play_events(events, first_t, trace)
            self.t = first_t
        self._play_events(events, min(until, self.review_t), trace)
        if until < self.review_t:
            return False
        self._review(events, calendar, trace)
        return True

    def _play_events(self, events: Events, until: float, trace: Trace | None) -> None:
        while events.marks and (mark_t := events.next_mark_t(self.t)) <= until:
            self._play_crossings(events, mark_t, trace)
            self.t = self.crossed_t = mark_t
            self._play_marks(events.marks_at(mark_t), events.missed.end_of(mark_t) <= mark_t, trace)
        self._play_crossings(events, until, trace)

    def _play_crossings(self, events: Events, until: float, trace: Trace | None) -> None:
        entries = events.entries[bisect_right(events.entries, self.t) : bisect_right(events.entries, until)]
        exits = events.exits[bisect_right(events.exits, self.t) : bisect_right(events.exits, until)]
        if not (entries or exits):
            return
        self.t = self.crossed_t = max(entries[-1:] + exits[-1:])
        self.went_in += len(entries)
        self.went_out += len(exits)
        if trace is None and len(exits) <= self.count:
            self.count += len(entries) - len(exits)
            return
        for t, is_exit in sorted([(t, False) for t in entries] + [(t, True) for t in exits]):
            if is_exit and self.count == 0:
                self._exit_at_zero(t, events.missed.end_of(t) >= t, trace)
                continue
            self.count += -1 if is_exit else 1
            if trace:
                trace.counts.append((t, self.count))

    def _exit_at_zero(self, t: float, may_be_owed: bool, trace: Trace | None) -> None:
        if may_be_owed:
            self.owed += 1
            return
        self.corrections += 1
        self.has_hit_floor = True
        if trace:
            trace.changes.append(Change(t, "below zero", -1, 0))

    def _play_marks(self, marks: list[Mark], is_all_booked: bool, trace: Trace | None) -> None:
        if not marks[0].is_setting:
            self._book_missed(sum(mark.went_in for mark in marks), sum(mark.went_out for mark in marks), trace)
        if is_all_booked and self.owed:
            if trace:
                trace.changes.append(Change(self.t, "below zero", -self.owed, 0))
            self.corrections += self.owed
            self.owed, self.has_hit_floor = 0, True
        for mark in marks:
            if mark.is_setting:
                self._change(mark.number, mark.reason, trace)
                self._start_from_count(is_seen=mark.reason == "set")

    def _book_missed(self, went_in: int, went_out: int, trace: Trace | None) -> None:
        balance = self.count - self.owed + went_in - went_out
        self.went_in += went_in
        self.went_out += went_out
        self.owed = max(-balance, 0)
        if max(balance, 0) != self.count:
            self._change(max(balance, 0), "missed crossings", trace)

    def _start_from_count(self, is_seen: bool) -> None:
        self.below = self.above = self.owed = 0
        lib.occupancy_set(ffi.from_buffer(self.estimator), self._take_period(), is_seen)

    def _take_period(self) -> Any:
        """Exits that are owed wait for a later one."""
        period = ffi.new(
            "occupancy_period *", (self.went_in, self.went_out - self.owed, self.count, self.has_hit_floor)
        )
        self.went_in, self.went_out, self.has_hit_floor = 0, self.owed, False
        return period

    def _review(self, events: Events, calendar: Schedule, trace: Trace | None) -> None:
        t = self.t = self.review_t
        since = t - REVIEW_S
        local = datetime.fromtimestamp(min(max(since, 0), LAST_DATE_S), calendar.zone)
        period = self._take_period()
        period.half_hour = (local.weekday() * 24 + local.hour) * 2 + local.minute // 30
        period.is_closed = calendar.hours is not None and calendar.hours.open_share(local, REVIEW_S // 60) == 0
        if events.unobserved.starts or events.missed.starts:
            period.is_untimed = max(events.unobserved.end_of(t), events.missed.end_of(t)) > since
            period.lost = max(events.unobserved.overlap_s(since, t) - events.missed.overlap_s(since, t), 0) / REVIEW_S
        estimate = lib.occupancy_review(ffi.from_buffer(self.estimator), period)
        count, reason = estimate.count, "counting errors"
        self.below, self.above = count - estimate.low, estimate.high - count

        if events.sensor_on:
            was_on = events.sensor_on.last_until(t) > since or events.is_present(since)
            self.sensor.review(t, local.hour, was_on, self.count, period.went_in > 0)
            if self.sensor.says_empty(t, self.crossed_t):
                count, reason = 0, "no presence"
            elif count == 0 and self.sensor.says_occupied(events, t, self.crossed_t):
                count, reason = 1, "presence"
        if count != self.count:
            self._change(count, reason, trace)
        if reason != "counting errors":
            self._start_from_count(is_seen=False)

        is_idle = self.crossed_t <= since and events.sensor_on.last_until(t) <= since
        self.idle_reviews = self.idle_reviews + 1 if is_idle else 0
        self.review_t = _review_after(t + 1) if self.idle_reviews < MAX_IDLE_REVIEWS else math.inf

    def _change(self, count: int, reason: str, trace: Trace | None) -> None:
        if trace:
            trace.counts.append((self.t, count))
            trace.changes.append(Change(self.t, reason, self.count, count))
        self.count = count


def _review_after(t: float) -> float:
    return ((t - REVIEW_PHASE_S) // REVIEW_S + 1) * REVIEW_S + REVIEW_PHASE_S
