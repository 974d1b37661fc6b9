"""All that has happened to a space, in the order of its own times, whichever order it was told in."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct, field

from doorsill.occupancy.sensor_payloads import Reading

time_of = attrgetter("t")


class Mark(Struct, frozen=True, order=True, gc=False):
    """A count that was set, or a share of the crossings that a door missed. At one moment, the setting comes last."""

    t: float
    is_setting: bool
    went_in: int = 0
    went_out: int = 0
    reason: str = ""
    number: int = 0


class Times(array):  # type: ignore[type-arg]  # array takes no subscript before Python 3.12
    """Moments in rising order, at 8 bytes each."""

    def __new__(cls, times: Iterable[float] = ()) -> "Times":
        return super().__new__(cls, "d", sorted(times))  # type: ignore[return-value]

    def first_after(self, t: float) -> float:
        index = bisect_right(self, t)
        return float(self[index]) if index < len(self) else math.inf

    def last_until(self, t: float) -> float:
        index = bisect_right(self, t)
        return float(self[index - 1]) if index else -math.inf


class Spans(Struct):
    """A union of stretches of time, ends included."""

    starts: Times = field(default_factory=Times)
    ends: Times = field(default_factory=Times)

    def add(self, start: float, end: float) -> None:
        first, last = bisect_left(self.ends, start), bisect_right(self.starts, end)
        if first < last:
            start, end = min(start, self.starts[first]), max(end, self.ends[last - 1])
        self.starts[first:last] = array("d", [start])
        self.ends[first:last] = array("d", [end])

    def end_of(self, t: float) -> float:
        """The end of the last stretch to have started by then."""
        index = bisect_right(self.starts, t)
        return float(self.ends[index - 1]) if index else -math.inf

    def overlap_s(self, start: float, end: float) -> float:
        indices = range(bisect_right(self.ends, start), bisect_left(self.starts, end))
        return sum(min(end, self.ends[index]) - max(start, self.starts[index]) for index in indices) if indices else 0.0

    def forget_before(self, t: float) -> None:
        gone = bisect_left(self.ends, t)
        del self.starts[:gone], self.ends[:gone]


class Readings(Struct):
    """What a presence sensor has said, and when."""

    times: Times = field(default_factory=Times)
    said: list[Reading] = []

    def add(self, t: float, reading: Reading) -> None:
        """Insert a reading. Of several at one moment, "present" outranks "absent", which outranks "offline"."""
        index = bisect_left(self.times, t)
        if index == len(self.times) or self.times[index] != t:
            self.times.insert(index, t)
            self.said.insert(index, reading)
        elif reading is Reading.PRESENT or self.said[index] is Reading.OFFLINE:
            self.said[index] = reading

    def came_on_t(self, t: float) -> float:
        """The time of the last "present" until then, if at most one other reading has followed it."""
        stop = bisect_right(self.times, t)
        indices = range(max(stop - 2, 0), stop)
        return max((self.times[index] for index in indices if self.said[index] is Reading.PRESENT), default=-math.inf)

    def forget_before(self, t: float) -> None:
        gone = bisect_left(self.times, t)
        del self.times[:gone], self.said[:gone]


class Events(Struct):
    entries: Times = field(default_factory=Times)
    exits: Times = field(default_factory=Times)
    readings: Readings = field(default_factory=Readings)
    marks: list[Mark] = []
    missed: Spans = field(default_factory=Spans)
    unobserved: Spans = field(default_factory=Spans)

    def next_mark_t(self, t: float) -> float:
        index = bisect_right(self.marks, t, key=time_of)
        return self.marks[index].t if index < len(self.marks) else math.inf

    def marks_at(self, t: float) -> list[Mark]:
        return self.marks[bisect_left(self.marks, t, key=time_of) : bisect_right(self.marks, t, key=time_of)]

    def first_after(self, t: float) -> float:
        kinds = (self.entries, self.exits, self.readings.times, self.unobserved.starts)
        return min(self.next_mark_t(t), *(times.first_after(t) for times in kinds))

    def last_t(self) -> float:
        kinds = (self.entries, self.exits, self.readings.times, self.unobserved.ends)
        return max(self.marks[-1].t if self.marks else -math.inf, *(times.last_until(math.inf) for times in kinds))

    def forget_before(self, t: float, margin_s: float) -> None:
        """Drop earlier events. Spans and readings stay for a margin, since a review looks back at them."""
        for times in (self.entries, self.exits):
            del times[: bisect_left(times, t)]
        del self.marks[: bisect_left(self.marks, t, key=time_of)]
        for looked_at in (self.readings, self.missed, self.unobserved):
            looked_at.forget_before(t - margin_s)
