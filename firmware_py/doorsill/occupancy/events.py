"""All that has happened to a space, in the order of its own times, whichever order it was told in."""

import math
from array import array
from bisect import bisect_left, bisect_right
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct, field

time_of = itemgetter(0)


class Mark(NamedTuple):
    """A count that was set, or a share of the crossings that a door missed. At one moment, the setting comes last."""

    t: float
    is_setting: bool
    went_in: int = 0
    went_out: int = 0
    reason: str = ""
    number: int = 0


class Times(array):  # type: ignore[type-arg]  # array takes no subscript before Python 3.12
    """Moments in rising order, at 8 bytes each."""

    def __new__(cls) -> "Times":
        return super().__new__(cls, "d")  # type: ignore[return-value]

    def first_after(self, t: float) -> float:
        index = bisect_right(self, t)
        return float(self[index]) if index < len(self) else math.inf

    def last_until(self, t: float) -> float:
        index = bisect_right(self, t)
        return float(self[index - 1]) if index else -math.inf

    def packed(self) -> bytes:
        """Every first byte, then every second and so on, which compresses twice as well."""
        plain = self.tobytes()
        return b"".join(plain[place :: self.itemsize] for place in range(self.itemsize))

    @classmethod
    def unpacked(cls, packed: bytes) -> "Times":
        times = cls()
        plain, length = bytearray(len(packed)), len(packed) // times.itemsize
        for place in range(times.itemsize):
            plain[place :: times.itemsize] = packed[place * length : (place + 1) * length]
        times.frombytes(plain)
        if not all(earlier <= later for earlier, later in pairwise(times)):
            raise ValueError("times are out of order")
        return times


class Spans(Struct, array_like=True):
    """A union of stretches of time, ends included."""

    starts: Times = field(default_factory=Times)
    ends: Times = field(default_factory=Times)

    def add(self, start: float, end: float) -> None:
        first, last = bisect_left(self.ends, start), bisect_right(self.starts, end)
        if first < last:
            start, end = min(start, self.starts[first]), max(end, self.ends[last - 1])
        self.starts[first:last], self.ends[first:last] = array("d", [start]), array("d", [end])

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


class Events(Struct, array_like=True):
    entries: Times = field(default_factory=Times)
    exits: Times = field(default_factory=Times)
    sensor_on: Times = field(default_factory=Times)
    sensor_off: Times = field(default_factory=Times)
    marks: list[Mark] = []
    missed: Spans = field(default_factory=Spans)
    unobserved: Spans = field(default_factory=Spans)

    def next_mark_t(self, t: float) -> float:
        index = bisect_right(self.marks, t, key=time_of)
        return self.marks[index].t if index < len(self.marks) else math.inf

    def marks_at(self, t: float) -> list[Mark]:
        return self.marks[bisect_left(self.marks, t, key=time_of) : bisect_right(self.marks, t, key=time_of)]

    def first_after(self, t: float) -> float:
        kinds = (self.entries, self.exits, self.sensor_on, self.sensor_off, self.unobserved.starts)
        return min(self.next_mark_t(t), *(times.first_after(t) for times in kinds))

    def last_t(self) -> float:
        kinds = (self.entries, self.exits, self.sensor_on, self.sensor_off, self.unobserved.ends)
        return max(self.marks[-1].t if self.marks else -math.inf, *(times.last_until(math.inf) for times in kinds))

    def is_present(self, t: float) -> bool:
        """If the sensor said both at one moment, it is on."""
        on_t = self.sensor_on.last_until(t)
        return on_t > -math.inf and on_t >= self.sensor_off.last_until(t)

    def forget_before(self, t: float, margin_s: float) -> None:
        """Spans and the sensor's state are looked back on, so they stay for a margin."""
        for times in (self.entries, self.exits):
            del times[: bisect_left(times, t)]
        del self.marks[: bisect_left(self.marks, t, key=time_of)]
        for times in (self.sensor_on, self.sensor_off):
            del times[: max(bisect_left(times, t - margin_s) - 1, 0)]
        for spans in (self.missed, self.unobserved):
            spans.forget_before(t - margin_s)
