"""Places the appliances that the site file does not, each by a neighbour that is already placed; checks the rest."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from doorsill.fusion.matching import Pairs, Sightings, agree, match
from doorsill.fusion.placement import Placement, as_points
from doorsill.fusion.timeline import Tick
from doorsill.vision.grid import Grid, top_table

MEMORY_TICKS = 3000  # with someone in view: five minutes of walking
CHECK_TICKS = 600  # the same, before a given place is checked
PATIENCE_S = 120  # of people in view, before an appliance is said to overlap nothing
CLEAR_PERCENT = 50
CUT_WEIGHT = 0.2  # a head at the picture's edge is roughly placed, but a thin overlap has no others
MOST_SUITORS = 8  # the neighbours tried for each appliance, so that a large site is not tried pair by pair
NEARBY_M = 10.0
ORIGIN = Placement((0.0, 0.0), 0.0)


class Link(Struct, frozen=True):
    """Kept in the neighbour's frame, so that whoever moves the neighbour moves this one too."""

    neighbour: str
    placement: Placement
    final: bool = False


class _Log:
    """The tops that one appliance has seen lately."""

    def __init__(self) -> None:
        self.entries: deque[tuple[int, int, bytes]] = deque(maxlen=MEMORY_TICKS)
        self.has_news = False
        self.busy_s = 0
        self._latest: Grid | None = None
        self._sightings: Sightings | None = None

    def add(self, tick: int, t: float, grid: Grid) -> None:
        self.busy_s += not self.entries or self.entries[-1][1] != int(t)
        self.entries.append((tick, int(t), grid.tops))
        self._latest, self._sightings, self.has_news = grid, None, True

    def sightings(self) -> Sightings:
        assert self._latest
        if not self._sightings:
            ticks, seconds, tops = zip(*self.entries, strict=True)
            x, y, z, score, _, cut = top_table(b"".join(tops)).T
            counts = np.array([len(packed) for packed in tops]) * len(x) // sum(map(len, tops))
            self._sightings = Sightings(
                np.repeat(ticks, counts),
                np.repeat(seconds, counts),
                x / 1000 + 1j * (y / 1000),
                z / 1000,
                score >= CLEAR_PERCENT,
                np.where(cut, CUT_WEIGHT, 1.0),
                as_points(self._latest.corners()),
            )
        return self._sightings


class Alignment:
    """With no position given at all, the first appliance's floor frame is the site's."""

    def __init__(self, given: dict[str, Placement | None], links: dict[str, Link]) -> None:
        self.links = dict(links)
        self._logs: dict[str, _Log] = {}
        self._anchors: dict[str, Placement] = {}
        self._unchecked: list[str] = []
        self.disputes: dict[str, str] = {}  # a sentence for each given place that people walking contradict
        self._tick = 0
        self._turns: deque[str] = deque()
        self.configure(given)

    def configure(self, given: dict[str, Placement | None]) -> None:
        anchors = {name: place for name, place in given.items() if place} or dict.fromkeys([*given][:1], ORIGIN)
        if anchors != self._anchors:
            self._anchors, self._unchecked, self.disputes = anchors, [*anchors], {}
            self._logs |= {name: _Log() for name in anchors}
        self._loose = [name for name in given if name not in self._anchors]
        self.links = {
            name: link for name, link in self.links.items() if name in self._loose and link.neighbour in given
        }
        self._logs = {name: self._logs.get(name) or _Log() for name in given}
        self._place()

    def forget(self, name: str) -> None:
        """For an appliance that has been moved: what it saw from its old place no longer holds."""
        self.links = {other: link for other, link in self.links.items() if name not in (other, link.neighbour)}
        if name in self._logs:
            self._logs[name] = _Log()
        self._place()

    def _place(self) -> None:
        placed = dict(self._anchors)
        while ready := [name for name, link in self.links.items() if name not in placed and link.neighbour in placed]:
            for name in ready:
                placed[name] = placed[self.links[name].neighbour] @ self.links[name].placement
        self.placements = placed
        self.learning = [name for name in self._loose if name not in placed or not self.links[name].final]

    def observe(self, tick: Tick) -> None:
        t, grids = tick
        self._tick += 1
        for name, grid in grids.items():
            log = self._logs[name]
            is_wanted = self.learning or len(log.entries) < CHECK_TICKS
            if is_wanted and grid.footprint and (top_table(grid.tops)[:, 4] > 0).any():  # not a coat stand alone
                log.add(self._tick, t, grid)

    def overlaps_nothing(self, name: str) -> bool:
        return name not in self.placements and self._logs[name].busy_s > PATIENCE_S

    def step(self) -> None:
        """Work on the next appliance that needs it, for some tens of milliseconds."""
        if due := [name for name in self._unchecked if len(self._logs[name].entries) >= CHECK_TICKS]:
            self._unchecked.remove(due[0])
            self._check(due[0])
        if not self._turns:
            self._turns.extend(self.learning)
        name = self._turns.popleft() if self._turns else None
        if name not in self.learning or not (log := self._logs[name]).has_news:
            return
        log.has_news = False
        if name in self.placements or self._attach(name, set()):
            self._refine(name, final=len(log.entries) == MEMORY_TICKS)

    def solve(self, ticks: Iterable[Tick]) -> None:
        """Place, for good, all that these ticks can place, and share the errors out round every loop."""
        for tick in ticks:
            self.observe(tick)
        tried: set[tuple[str, str]] = set()
        while [name for name in self.learning if name not in self.placements and self._attach(name, tried)]:
            pass
        for name in [name for name in self.placements if name in self.learning] * 3:
            self._refine(name, final=False)
        while self._unchecked:
            self._check(self._unchecked.pop())
        self.learning = []

    def _check(self, name: str) -> None:
        """Places that are out by 0.35 m between them would count everyone in the overlap twice."""
        if not self._logs[name].entries:
            return
        own, here = self._logs[name].sightings(), self._anchors[name]
        for other, seen in self._nearby(name).items():
            is_given = other in self._anchors and other not in self.disputes
            if is_given and agree(own.moved(here), seen) is False and (fit := match(own, seen)):
                x, y, heading_deg = fit.placement.rounded()
                self.disputes[name] = (
                    f"The places of {name!r} and {other!r} disagree, so people may count twice; if {other!r} is right, "
                    f"give {name!r} position = [{x}, {y}] and heading_deg = {heading_deg}."
                )
                return

    def _nearby(self, name: str) -> dict[str, Sightings]:
        """What the placed appliances round this one saw, in the site's frame."""
        here = self.placements[name]
        return {
            other: self._logs[other].sightings().moved(there)
            for other, there in self.placements.items()
            if other != name and self._logs[other].entries and abs(there.origin - here.origin) < NEARBY_M
        }

    def _attach(self, name: str, tried: set[tuple[str, str]]) -> bool:
        if not self._logs[name].entries:
            return False
        own = self._logs[name].sightings()
        others = {other: log.sightings() for other, log in self._logs.items() if other != name and log.entries}
        suitors = [*others]
        if len(suitors) > MOST_SUITORS:
            suitors = sorted(others, key=lambda other: -own.kinship(others[other]))[:MOST_SUITORS]
        suitors = [other for other in suitors if other in self.placements and (name, other) not in tried]
        tried.update((name, other) for other in suitors)
        fits = {other: fit for other in suitors if (fit := match(own, others[other]))}
        if fits:
            neighbour = min(fits, key=lambda other: fits[other].doubt_deg)
            self.links[name] = Link(neighbour, fits[neighbour].placement)
            self._place()
        return bool(fits)

    def _refine(self, name: str, final: bool) -> None:
        """Fit against every placed appliance nearby, not only the one that it was first placed by."""
        here, others = self.placements[name], [*self._nearby(name).values()]
        if others and self._logs[name].entries and (fit := Pairs(self._logs[name].sightings(), others).refine(here)):
            neighbour = self.links[name].neighbour
            self.links[name] = Link(neighbour, self.placements[neighbour].inverse() @ fit.placement, final)
            self._place()
