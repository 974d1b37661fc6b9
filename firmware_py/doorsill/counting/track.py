"""One moving top: where it is going, how tall it is, and whether it is a person."""

from __future__ import annotations

import math
import struct
from collections import deque
from typing import Any

from doorsill._native import ffi, lib
from doorsill.counting.lines import Passage
from doorsill.results import Head
from doorsill.shapes import Point

SURE_BELIEF = 0.5  # three verdicts in four are for a person
KNOWN_AFTER_S = 0.15  # by then a track knows more than its last top
STANDING_AFTER_S = 0.5  # longer than a hand or a foot passes for a person
TRAIL_STEP_M, TRAIL_POINTS = 0.15, 24
MOVED_M = 0.35  # more than anyone or anything sways
WALKING_FOR_S = 0.7  # after it last moved that far
HURRY = 1.8  # someone unseen may have walked this much faster

NativeTop = Any  # a pointer to a DsTop
_ESTIMATE = struct.Struct("7d?")  # the start of a DsEstimate; estimate.c asserts its layout


class Track:
    """Its place, velocity, beliefs and height are copies from `estimate`, which cext/tracker/api.h explains."""

    x: float
    y: float
    vx: float
    vy: float
    belief: float
    lately: float
    height_m: float
    looks_human: bool

    def __init__(self, top: Head, native_top: NativeTop, t: float, interval_s: float) -> None:
        self.id = 0  # given once it is a person
        self.has_moved = self.has_walked = False  # at all, and while it was sure to be a person
        self.owner: Track | None = None  # whose load it is
        self.carried_s = 0.0
        self.neighbours: list[Head] | None = None  # when it first looked human; emptied once its origin is settled
        self.first_top = self.top = top
        self.born_t = self.seen_t = self.rested_t = t
        self.trail = deque([(top.x, top.y)], TRAIL_POINTS)
        self.passage = Passage(top.x, top.y, t)
        self._rest = (top.x, top.y)
        self.estimate = ffi.new("DsEstimate *")
        self._bytes = ffi.buffer(self.estimate, _ESTIMATE.size)
        lib.ds_start_estimate(self.estimate, native_top, t, interval_s)
        self._copy_estimate()

    @property
    def speed_m_s(self) -> float:
        return math.hypot(self.vx, self.vy)

    @property
    def is_walking(self) -> bool:
        return self.has_moved and self.seen_t - self.rested_t < WALKING_FOR_S

    @property
    def is_known_thing(self) -> bool:
        return self.belief < SURE_BELIEF and self.seen_t - self.born_t > KNOWN_AFTER_S and not self.is_walking

    @property
    def is_standing(self) -> bool:
        return self.belief > SURE_BELIEF and not self.owner and self.seen_t - self.born_t > STANDING_AFTER_S

    def distance_m(self, other: Track) -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def place_at(self, t: float) -> Point:
        return self.x + self.vx * (t - self.seen_t), self.y + self.vy * (t - self.seen_t)

    def see(self, top: Head, native_top: NativeTop, t: float, interval_s: float) -> None:
        lib.ds_update_estimate(self.estimate, native_top, t, interval_s)
        self._copy_estimate()
        self.top, self.seen_t = top, t
        place = self.x, self.y
        if math.dist(place, self.trail[-1]) >= TRAIL_STEP_M:
            self.trail.append(place)
            if math.dist(place, self._rest) >= MOVED_M:
                self._rest, self.rested_t, self.has_moved = place, t, True
                self.has_walked |= self.belief > SURE_BELIEF  # a coat stand is carried in as a doubtful thing

    def detour_m(self, later: Track) -> float:
        """How far `later` began from where this one could have got to unseen, walking on or stopping."""
        dx, dy = later.first_top.x - self.x, later.first_top.y - self.y
        vx, vy = (self.vx + later.vx) / 2, (self.vy + later.vy) / 2
        nearest_s = (dx * vx + dy * vy) / (vx * vx + vy * vy + 1e-6)
        walked_s = max(min(nearest_s, HURRY * (later.born_t - self.seen_t)), 0)
        return math.hypot(dx - vx * walked_s, dy - vy * walked_s)

    def lead_m(self, later: Track) -> float:
        """How far this one, which must be moving, had got beyond where `later` began."""
        return ((self.x - later.first_top.x) * self.vx + (self.y - later.first_top.y) * self.vy) / self.speed_m_s

    def carry_on_from(self, earlier: Track) -> None:
        self.id, self.passage, self.owner = earlier.id, earlier.passage, None
        self.neighbours = []
        self.estimate.is_proved |= earlier.estimate.is_proved
        earlier.id, earlier.looks_human = 0, False
        self.trail = deque([*earlier.trail, *self.trail], TRAIL_POINTS)
        if math.dist(self._rest, earlier._rest) < MOVED_M:
            self._rest, self.rested_t = earlier._rest, earlier.rested_t
            self.has_moved, self.has_walked = earlier.has_moved, earlier.has_walked
        else:
            self.rested_t, self.has_moved, self.has_walked = self.seen_t, True, True

    def _copy_estimate(self) -> None:
        values = _ESTIMATE.unpack(self._bytes)
        self.x, self.y, self.vx, self.vy, self.belief, self.lately, self.height_m, self.looks_human = values
