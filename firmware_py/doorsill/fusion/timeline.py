"""Sorts grids into ticks, whatever the network and the appliances' clocks do.

A live appliance's clock is tied to ours by its quickest recent grid. Replayed recordings share the recording's
clock, however fast they play, and wait for each other.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from doorsill.vision.grid import TICK_S, Grid

HOLD_S = 0.3  # how long a tick waits for late grids
REPLAY_HOLD_S = 3.0  # how long it waits for a replay that has fallen behind, or is yet to start
LEND_S = 0.15  # a grid stands in for a missing one this far away
RESYNC_S = 1.0  # an appliance whose every grid is late for this long has another clock or a slower path
DRIFT = 0.001  # the most that two clocks differ in rate
MAX_LEAP_S = 30.0
MAX_PENDING = 1000  # ticks

Tick = tuple[float, dict[str, Grid]]
_Timed = tuple[float, Grid]


@dataclass
class _Clock:
    run: int | None = None
    ended_run: int | None = None
    offset_s: float = 0.0  # site time less its own
    newest: float = -math.inf  # in site time
    heard: float = -math.inf
    late_since: float | None = None


@dataclass
class _Pending:
    opened: float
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
        self._replay_started = -math.inf

    @property
    def is_empty(self) -> bool:
        return not self._pending

    def rename(self, names: list[str]) -> None:
        self._clocks = {name: self._clocks.get(name) or _Clock() for name in names}

    def add(self, name: str, grid: Grid, now: float) -> bool:
        """False if it came too late to use, as every repeat of a used one does."""
        clock = self._clocks[name]
        if grid.run == clock.ended_run and now - clock.heard < RESYNC_S:
            return False
        t = self._site_time(clock, grid, now)
        index = round(t / TICK_S)
        if index <= self._done:
            if clock.late_since is None:
                clock.late_since = now
            return False
        clock.late_since, clock.heard, clock.newest = None, now, max(clock.newest, t)
        grids = self._pending.setdefault(index, _Pending(now)).grids
        if name not in grids or abs(t - index * TICK_S) < abs(grids[name][0] - index * TICK_S):
            grids[name] = t, grid
        return True

    def _site_time(self, clock: _Clock, grid: Grid, now: float) -> float:
        measured_s = now + self._lead_s - grid.t
        if grid.run != clock.run:
            clock.run, clock.ended_run, clock.offset_s = grid.run, clock.run, measured_s
            if grid.replayed:
                shared_s = self._replay_offset_s
                if shared_s is None or not self._done * TICK_S - grid.t < shared_s < measured_s + MAX_LEAP_S:
                    shared_s, self._replay_started = round(measured_s / TICK_S) * TICK_S, now
                clock.offset_s = self._replay_offset_s = shared_s
        elif clock.late_since is not None and now - clock.late_since > RESYNC_S:
            clock.offset_s = max(clock.offset_s, measured_s)
        elif not grid.replayed:
            clock.offset_s = min(measured_s, clock.offset_s + DRIFT * min(now - clock.heard, MAX_LEAP_S))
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
            t = sum(time for time, _ in fresh.values()) / len(fresh)
            upcoming = self._pending[index + 1].grids if index + 1 in self._pending else {}
            lent = {}
            for name in self._clocks.keys() - fresh.keys():
                near = [timed for timed in (self._used.get(name), upcoming.get(name)) if timed]
                if near and abs((nearest := min(near, key=lambda timed: abs(timed[0] - t)))[0] - t) < LEND_S:
                    lent[name] = nearest
            self._used, self._done = fresh, index
            grids = lent | fresh
            yield t, {name: grids[name][1] for name in self._clocks if name in grids}

    def _is_due(self, index: int, now: float) -> bool:
        waited_s = now - self._pending[index].opened
        if waited_s < HOLD_S or self._replay_offset_s is None or waited_s > REPLAY_HOLD_S:
            return waited_s >= HOLD_S
        return all(
            clock.newest > index * TICK_S or now - max(clock.heard, self._replay_started) > REPLAY_HOLD_S
            for clock in self._clocks.values()
        )
