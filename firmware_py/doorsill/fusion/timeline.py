"""Sorts grids into ticks, whatever the network and the appliances' clocks do.

A live appliance's clock is tied to ours by its quickest recent grid. Replayed recordings share the recording's
clock, however fast they play, and wait for each other.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from doorsill.vision.grid import TICK_S, Grid

HOLD_S = 0.3  # how long a tick waits for late grids
REPLAY_HOLD_S = 3.0  # how long it waits for a replay that has fallen behind, or is yet to start
LEND_S = 0.15  # a grid stands in for a missing one this far away
RESYNC_S = 1.0  # an appliance whose every grid is late for this long has another clock or a slower path
DRIFT = 0.001  # the most that two clocks differ in rate
LEAST_SHIFT_S = 0.8 * TICK_S  # so that a slight lag does not part frames that were taken together
MAX_LEAP_S = 30.0  # a clock that jumps further ahead has been set
MAX_PENDING = 1000  # ticks


class Tick(NamedTuple):
    t: float
    grids: dict[str, Grid]
    stamps: dict[str, float]  # when each was captured, in site time but for its appliance's lag


class _Timed(Struct, gc=False):
    t: float
    stamp: float
    grid: Grid


@dataclass
class _Clock:
    run: int | None = None
    ended_run: int | None = None
    offset_s: float = 0.0  # site time less its own
    newest_t: float = -math.inf  # in site time
    heard_at: float = -math.inf
    first_late_at: float | None = None


@dataclass
class _Pending:
    opened_at: float
    grids: dict[str, _Timed] = field(default_factory=dict)


class Timeline:
    """`now` is any steady clock, in seconds. Site time never goes back."""

    def __init__(self, names: list[str]) -> None:
        self._clocks = {name: _Clock() for name in names}
        self._pending: dict[int, _Pending] = {}
        self._used: dict[str, _Timed] = {}
        self._done = -math.inf
        self._lead_s = 0.0  # how far replays have carried site time ahead of `now`
        self._replay_offset_s: float | None = None
        self._replay_started_at = -math.inf
        self._lags_s: dict[str, float] = {}
        self._shifts_s: dict[str, float] = {}
        self._hold_s = HOLD_S

    @property
    def is_empty(self) -> bool:
        return not self._pending

    @property
    def due_at(self) -> float:
        """When the next tick will have waited for late grids. A replay may then still wait for another."""
        return self._pending[min(self._pending)].opened_at + self._hold_s if self._pending else math.inf

    def rename(self, names: list[str]) -> None:
        self._clocks = {name: self._clocks.get(name) or _Clock() for name in names}

    def correct(self, lags_s: dict[str, float]) -> None:
        """Allow for the lag of each appliance's clock, in whole ticks. The field allows for the rest."""
        if lags_s is not self._lags_s:
            self._lags_s = lags_s
            self._shifts_s = {
                name: round(lag_s / TICK_S) * TICK_S for name, lag_s in lags_s.items() if abs(lag_s) > LEAST_SHIFT_S
            }
            shifts_s = [0.0, *self._shifts_s.values()]
            self._hold_s = HOLD_S + max(shifts_s) - min(shifts_s)

    def add(self, name: str, grid: Grid, now: float) -> bool:
        """File a grid under its tick. Returns False if that tick has already been used."""
        clock = self._clocks[name]
        if grid.run == clock.ended_run and now - clock.heard_at < RESYNC_S:
            return False
        stamp = self._site_time(clock, grid, now)
        t = stamp - self._shifts_s.get(name, 0.0)
        index = round(t / TICK_S)
        if index <= self._done:
            if clock.first_late_at is None:
                clock.first_late_at = now
            return False
        clock.first_late_at = None
        clock.heard_at = now
        clock.newest_t = max(clock.newest_t, t)
        if index not in self._pending:
            self._pending[index] = _Pending(now)
        grids = self._pending[index].grids
        if name not in grids or abs(t - index * TICK_S) < abs(grids[name].t - index * TICK_S):
            grids[name] = _Timed(t, stamp, grid)
        return True

    def _site_time(self, clock: _Clock, grid: Grid, now: float) -> float:
        measured_s = now + self._lead_s - grid.t
        if grid.run != clock.run:
            clock.ended_run = clock.run
            clock.run = grid.run
            clock.offset_s = measured_s
            if grid.replayed:
                shared_s = self._replay_offset_s
                if shared_s is None or not self._done * TICK_S - grid.t < shared_s < measured_s + MAX_LEAP_S:
                    shared_s = round(measured_s / TICK_S) * TICK_S
                    self._replay_started_at = now
                clock.offset_s = self._replay_offset_s = shared_s
        elif clock.first_late_at is not None and now - clock.first_late_at > RESYNC_S:
            clock.offset_s = max(clock.offset_s, measured_s)
        elif not grid.replayed:
            clock.offset_s = min(measured_s, clock.offset_s + DRIFT * min(now - clock.heard_at, MAX_LEAP_S))
        if clock.offset_s - measured_s > MAX_LEAP_S:
            clock.offset_s = measured_s
        if grid.replayed:
            self._lead_s = max(self._lead_s, grid.t + clock.offset_s - now)
        return grid.t + clock.offset_s

    def ticks(self, now: float) -> Iterator[Tick]:
        """The ticks that have waited long enough, in order; with an infinite `now`, all of them."""
        for index in sorted(self._pending):
            if not self._is_due(index, now) and len(self._pending) <= MAX_PENDING:
                return
            fresh = self._pending.pop(index).grids
            t = sum(timed.t for timed in fresh.values()) / len(fresh)
            upcoming = self._pending[index + 1].grids if index + 1 in self._pending else {}
            lent = {}
            for name in self._clocks.keys() - fresh.keys():
                near = [timed for timed in (self._used.get(name), upcoming.get(name)) if timed]
                nearest = min(near, key=lambda timed: abs(timed.t - t), default=None)
                if nearest and abs(nearest.t - t) < LEND_S:
                    lent[name] = nearest
            self._used = fresh
            self._done = index
            used = [(name, timed) for name in self._clocks if (timed := fresh.get(name) or lent.get(name))]
            yield Tick(t, {name: timed.grid for name, timed in used}, {name: timed.stamp for name, timed in used})

    def _is_due(self, index: int, now: float) -> bool:
        waited_s = now - self._pending[index].opened_at
        if waited_s < self._hold_s or self._replay_offset_s is None or waited_s > REPLAY_HOLD_S:
            return waited_s >= self._hold_s
        return all(
            clock.newest_t > index * TICK_S or now - max(clock.heard_at, self._replay_started_at) > REPLAY_HOLD_S
            for clock in self._clocks.values()
        )
