"""The C tracker, with its memory owned by Python. cext/tracker/api.h explains what it finds."""

import struct
from collections.abc import Iterable
from itertools import count, starmap
from typing import Any

from msgspec import Struct

from doorsill._native import ffi, lib
from doorsill.results import Direction, Head, Person
from doorsill.shapes import MAX_LINE_POINTS, Line, Point
from doorsill.vision.native import NativeList, heads_of

assert MAX_LINE_POINTS == lib.DS_MAX_LINE_POINTS

_PERSON = struct.Struct("i4x3d48x")  # the start of a DsPerson; counter.c asserts its layout
_PASS = struct.Struct("3di?")  # a DsPass, with which a DsCrossing and a DsPassing start
_POINT = struct.Struct("2d")


class Pass(Struct, gc=False):
    """When and where a line was stepped over."""

    line: Line
    direction: Direction
    t: float
    place: Point


class Tracker:
    def __init__(self, must_walk: bool) -> None:
        self._handle = ffi.gc(lib.ds_tracker_new(must_walk), lib.ds_tracker_free)
        self.findings = lib.ds_findings(self._handle)
        self._people = self.findings.people
        self._crossings = self.findings.crossings
        self._heads = self.findings.heads
        self._lines: dict[int, Line] = {}  # by key
        self._keys = count()

    def set_lines(self, lines: Iterable[Line]) -> None:
        """One that has not changed keeps the crossings that are in progress."""
        keys = {line: key for key, line in self._lines.items()}
        self._lines = {keys[line] if line in keys else next(self._keys): line for line in lines}
        rows = [(key, len(line.points), line.points) for key, line in sorted(self._lines.items())]
        lib.ds_set_lines(self._handle, rows, len(rows))

    def track(self, tops: NativeList, t: float, interval_s: float) -> None:
        lib.ds_track(self._handle, tops.items, tops.count, t, interval_s)

    def give_up_all(self) -> None:
        lib.ds_give_up_all(self._handle)

    def people(self) -> list[Person]:
        if not (number := self._people.count):
            return []
        return list(starmap(Person, _PERSON.iter_unpack(ffi.buffer(self._people.items, number * _PERSON.size))))

    def heads(self) -> list[Head]:
        return heads_of(self._heads)

    def crossings(self) -> list[tuple[Pass, Any]]:
        """Each with its DsCrossing."""
        return self._with_passes(self._crossings) if self._crossings.count else []

    def join_group(self, crossing: Any) -> int:
        group: int = lib.ds_join_group(self._handle, crossing)
        return group

    def follow(self, movers: NativeList, tops: NativeList) -> list[tuple[Pass, Any]]:
        """The passings that these movers complete, each with its DsPassing."""
        if not lib.ds_follow_movers(self._handle, movers.items, movers.count, tops.items, tops.count):
            return []
        return self._with_passes(self.findings.passings)

    def _with_passes(self, found: NativeList) -> list[tuple[Pass, Any]]:
        passes = []
        items = found.items
        for index in range(found.count):
            item = items + index
            t, x, y, key, is_in = _PASS.unpack_from(ffi.buffer(item))
            if line := self._lines.get(key):
                passes.append((Pass(line, "in" if is_in else "out", t, (x, y)), item))
        return passes


def path_of(crossing: Any) -> list[Point]:
    return list(_POINT.iter_unpack(ffi.buffer(crossing.path, crossing.path_count * _POINT.size)))
