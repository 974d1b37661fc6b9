"""Plays a space's events in order. Crossings move the count at once, and a review every few minutes may correct it."""

import math
from bisect import bisect_right
from copy import copy
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from msgspec import Struct, field

from doorsill._native import ffi
from doorsill.occupancy.events import Events, Mark
from doorsill.occupancy.hours import OpeningHours
from doorsill.occupancy.model import REVIEW_S, Model
from doorsill.occupancy.presence import LEAD_S, PresenceSensor

# Reviews fall at an odd moment, so that none coincides with a crossing that is stamped with a round time.
REVIEW_PHASE_S = 0.371
# After three days without an event nothing is left to conclude, and a gap of years must cost no more.
MAX_IDLE_REVIEWS = 3 * 86400 // REVIEW_S
LAST_DATE_S = 2e11  # Python knows no dates much later, and some systems none before 1970


class SpaceRules(NamedTuple):
    zone: tzinfo
    hours: OpeningHours | None
    empty_after_s: float | None


class Change(Struct, frozen=True, gc=False):
    """A move of the count that is not a crossing's own step.

    The reason is "counting errors", "below zero", "missed crossings", "presence", "no presence", "sensor set aside", or
    the one that was given to `set`.
    """

    t: float
    reason: str
    before: int
    after: int


class Trace(Struct):
    """What a replay did: the count after each move, and the changes among them."""

    counts: list[tuple[float, int]] = []
    changes: list[Change] = []


class Replay(Struct):
    """All that has been concluded from the events up to one moment."""

    t: float = -math.inf  # of the last thing played; all events until then are in
    crossed_t: float = -math.inf  # of the last crossing or mark
    entered_t: float = -math.inf  # of the last entry or mark
    review_t: float = math.inf  # of the next review, which is never while nothing happens
    idle_reviews: int = 0
    count: int = 0
    below: int = 0  # how far the range reaches from the count
    above: int = 0
    corrections: int = 0
    waiting_exits: int = 0  # they found the count at 0, but entries that a door missed may be still to be booked
    # Since the model was last told:
    went_in: int = 0
    went_out: int = 0
    has_hit_floor: bool = False
    model: Model = field(default_factory=Model)
    sensor: PresenceSensor = field(default_factory=PresenceSensor)

    def copy(self) -> "Replay":
        other = copy(self)
        other.model = self.model.copy()
        other.sensor = copy(self.sensor)
        return other

    def move_clock(self, old_t: float, new_t: float) -> None:
        """The moment that was called `old_t`, up to which all has been played, is now called `new_t`."""
        self.t = new_t
        self.crossed_t += new_t - old_t
        self.entered_t += new_t - old_t
        self.sensor.move_clock(new_t - old_t)
        if self.review_t < math.inf:
            self.review_t = _review_after(new_t)

    def play(self, events: Events, settings: SpaceRules, until: float, trace: Trace | None = None) -> bool:
        """Play up to `until`, or only through the next review if that comes first. Returns True after a review."""
        if self.review_t == math.inf:
            first_t = events.first_after(self.t)
            if self.t < self._empty_t(settings) < first_t:
                first_t = self._empty_t(settings)
            if first_t > until:
                return False
            self.review_t = _review_after(first_t)
            self.idle_reviews = 0
            self._play_events(events, settings, first_t, trace)
            self.t = first_t
        self._play_events(events, settings, min(until, self.review_t), trace)
        if until < self.review_t:
            return False
        self._review(events, settings, trace)
        return True

    def _play_events(self, events: Events, settings: SpaceRules, until: float, trace: Trace | None) -> None:
        while events.marks and (mark_t := events.next_mark_t(self.t)) <= until:
            self._play_readings(events, settings, mark_t, trace)
            self.t = mark_t
            self._play_marks(events.marks_at(mark_t), events.missed.end_of(mark_t) <= mark_t, trace)
        if events.readings.said or self.sensor.reading:
            self._play_readings(events, settings, until, trace)
        else:
            self._play_crossings(events, until, trace)

    def _play_readings(self, events: Events, settings: SpaceRules, until: float, trace: Trace | None) -> None:
        """Play the sensor's readings. For speed, the crossings among them catch up only when the count may fall."""
        times = events.readings.times
        heard_t = self.t
        for index in range(bisect_right(times, heard_t), bisect_right(times, until)):
            t = times[index]
            if heard_t < (empty_t := self._empty_t(settings)) <= t:
                self._let_sensor_lower(events, settings, empty_t, trace)
            self.sensor.hear(t, events.readings.said[index])
            heard_t = t
            if self.sensor.has_added or settings.empty_after_s == 0:
                self._let_sensor_lower(events, settings, t, trace)
        if heard_t < (empty_t := self._empty_t(settings)) <= until:
            self._let_sensor_lower(events, settings, empty_t, trace)
        self._play_crossings(events, until, trace)
        self.t = max(self.t, heard_t)

    def _empty_t(self, settings: SpaceRules) -> float:
        return self.sensor.empty_t(self.entered_t, settings.empty_after_s)

    def _let_sensor_lower(self, events: Events, settings: SpaceRules, t: float, trace: Trace | None) -> None:
        self._play_crossings(events, t, trace)
        self.t = t
        if overruled := self._ask_sensor(self.count, settings):
            self._overrule(*overruled, trace)

    def _ask_sensor(self, count: int, settings: SpaceRules) -> tuple[int, str] | None:
        """The count that the sensor lowers this one to, and the reason."""
        if self._empty_t(settings) <= self.t:
            return 0, "no presence"
        if self.sensor.has_added and not self.sensor.state.is_believed:
            return max(count - 1, 0), "sensor set aside"
        return None

    def _overrule(self, count: int, reason: str, trace: Trace | None) -> None:
        self.sensor.has_added = reason == "presence"
        if count != self.count:
            self._change(count, reason, trace)
        self._start_from_count(is_seen=False)

    def _play_crossings(self, events: Events, until: float, trace: Trace | None) -> None:
        entries = events.entries[bisect_right(events.entries, self.t) : bisect_right(events.entries, until)]
        exits = events.exits[bisect_right(events.exits, self.t) : bisect_right(events.exits, until)]
        if not (entries or exits):
            return
        self.t = self.crossed_t = max(entries[-1:] + exits[-1:])
        if entries:
            self.entered_t = entries[-1]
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

    def _exit_at_zero(self, t: float, may_wait: bool, trace: Trace | None) -> None:
        if may_wait:
            self.waiting_exits += 1
            return
        self.corrections += 1
        self.has_hit_floor = True
        if trace:
            trace.changes.append(Change(t, "below zero", -1, 0))

    def _play_marks(self, marks: list[Mark], is_all_booked: bool, trace: Trace | None) -> None:
        self.crossed_t = self.entered_t = self.t
        if not marks[0].is_setting:
            self._book_missed(sum(mark.went_in for mark in marks), sum(mark.went_out for mark in marks), trace)
        if is_all_booked and self.waiting_exits:
            if trace:
                trace.changes.append(Change(self.t, "below zero", -self.waiting_exits, 0))
            self.corrections += self.waiting_exits
            self.waiting_exits = 0
            self.has_hit_floor = True
        for mark in marks:
            if mark.is_setting:
                self._change(mark.number, mark.reason, trace)
                self._start_from_count(is_seen=mark.reason == "set")
                self.sensor.has_added = False
                if mark.number:  # which explains why the sensor is on
                    self.sensor.unexplained_s = 0.0

    def _book_missed(self, went_in: int, went_out: int, trace: Trace | None) -> None:
        balance = self.count - self.waiting_exits + went_in - went_out
        self.went_in += went_in
        self.went_out += went_out
        self.waiting_exits = max(-balance, 0)
        if max(balance, 0) != self.count:
            self._change(max(balance, 0), "missed crossings", trace)

    def _start_from_count(self, is_seen: bool) -> None:
        self.below = self.above = self.waiting_exits = 0
        self.model.set(self._take_period(), is_seen)

    def _take_period(self) -> Any:
        """The crossings that the model has not yet been told of. Waiting exits are kept for a later period."""
        period = ffi.new(
            "occupancy_period *", (self.went_in, self.went_out - self.waiting_exits, self.count, self.has_hit_floor)
        )
        self.went_in = 0
        self.went_out = self.waiting_exits
        self.has_hit_floor = False
        return period

    def _review(self, events: Events, settings: SpaceRules, trace: Trace | None) -> None:
        t = self.t = self.review_t
        since = t - REVIEW_S
        local = datetime.fromtimestamp(min(max(since, 0), LAST_DATE_S), settings.zone)
        period = self._take_period()
        period.half_hour = (local.weekday() * 24 + local.hour) * 2 + local.minute // 30
        period.is_closed = settings.hours is not None and settings.hours.open_share(local, REVIEW_S // 60) == 0
        if events.unobserved.starts or events.missed.starts:
            period.is_untimed = max(events.unobserved.end_of(t), events.missed.end_of(t)) > since
            period.lost = max(events.unobserved.overlap_s(since, t) - events.missed.overlap_s(since, t), 0) / REVIEW_S
        estimate = self.model.review(period)
        count = estimate.count
        self.below = count - estimate.low
        self.above = estimate.high - count

        overruled = None
        if self.sensor.reading is not None:
            self.sensor.review(t, local.hour, self.count, self.crossed_t, self.entered_t)
            overruled = self._ask_sensor(count, settings)
            if not (count or overruled):
                came_on_t = events.readings.came_on_t(t - LEAD_S)
                overruled = (1, "presence") if self.sensor.sees_someone_else(t, self.crossed_t, came_on_t) else None
        if overruled:
            self._overrule(*overruled, trace)
        elif count != self.count:
            self._change(count, "counting errors", trace)

        is_idle = max(self.crossed_t, self.sensor.reading_t) <= since
        self.idle_reviews = self.idle_reviews + 1 if is_idle else 0
        self.review_t = _review_after(t + 1) if self.idle_reviews < MAX_IDLE_REVIEWS else math.inf

    def _change(self, count: int, reason: str, trace: Trace | None) -> None:
        if trace:
            trace.counts.append((self.t, count))
            trace.changes.append(Change(self.t, reason, self.count, count))
        self.count = count


def _review_after(t: float) -> float:
    return ((t - REVIEW_PHASE_S) // REVIEW_S + 1) * REVIEW_S + REVIEW_PHASE_S
