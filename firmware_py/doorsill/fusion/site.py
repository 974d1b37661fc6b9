"""From grids to people and crossings: what `aggregate` and `fuse` share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from doorsill.counting.counter import Counter
from doorsill.errors import DoorsillError
from doorsill.fusion.alignment import Alignment
from doorsill.fusion.field import Field, Weights
from doorsill.fusion.placement import Placement
from doorsill.fusion.places import Places, SavedPlaces
from doorsill.fusion.timeline import Tick, Timeline
from doorsill.results import Result
from doorsill.shapes import Line, Polygon, Zone
from doorsill.vision.grid import TICK_S

MAX_AREA_M2 = 250_000  # a larger site was typed in centimetres or millimetres
VIEW_M = 12.4  # the furthest that a grid reaches from its appliance


class Plan(Struct, frozen=True):
    """What the owner has said of a site."""

    places: dict[str, Placement | None]  # a first guess for each appliance, or None
    lines: Sequence[Line] = ()
    zones: Sequence[Zone] = ()
    ignored: Sequence[Zone] = ()
    pinned: frozenset[str] = frozenset()  # those whose places are no guess
    weights: Weights = Weights()

    def __post_init__(self) -> None:
        positions = [place.position for place in self.places.values() if place] or [(0, 0)]
        width_m, length_m = np.ptp(positions, axis=0) + 2 * VIEW_M
        if width_m * length_m > MAX_AREA_M2:
            raise DoorsillError(
                f"the appliances span {width_m:.0f} by {length_m:.0f} m, but a site covers at most "
                f"{MAX_AREA_M2:,} m²; give each position in metres, or run one aggregator for each area"
            )

    def outlines(self) -> set[Polygon]:
        """The points of every shape."""
        return {line.points for line in self.lines} | {area.points for area in (*self.zones, *self.ignored)}


class Moment(NamedTuple):
    t: float
    result: Result
    watchers: list[str]  # the appliances that had a sure place and a clear view


class Site:
    """Add grids to `timeline`, take `moments`, and give `alignment` steps to work in."""

    def __init__(self, plan: Plan, places: Places | None = None) -> None:
        self.plan = plan
        self.places = places or Places(SavedPlaces())
        self.alignment = Alignment(self.places)
        self.timeline = Timeline([*plan.places])
        self._counter = Counter(())
        self._empty_the_floor()
        self.configure(plan)

    def configure(self, plan: Plan) -> None:
        """Take a changed plan. Nobody's track is lost."""
        before = self.plan
        self.plan = plan
        if plan.outlines() != before.outlines():
            self.places.settle()
        self.places.configure(plan.places, plan.pinned, has_shapes=bool(plan.outlines()))
        self.alignment.start_again()
        self.timeline.rename([*plan.places])
        self._is_counting_lines: bool | None = None
        if (len(plan.places), plan.weights) != (len(before.places), before.weights):
            self._empty_the_floor()

    def moments(self, now: float) -> Iterator[Moment]:
        """Fuse and count each tick that is due. With a future weight, each result is that of the tick before."""
        self.timeline.correct(self.places.lags_s)
        for tick in self.timeline.ticks(now):
            if moment := self._update(tick):
                yield moment

    def finish(self) -> Result:
        """The grids have stopped: settle what that settles."""
        self._empty_the_floor()
        return self._counter.finish()

    def _empty_the_floor(self) -> None:
        self.field = Field(len(self.plan.places), self.plan.weights)
        self._placements: dict[str, Placement] | None = None
        self._previous_t: float | None = None

    def _follow_places(self) -> None:
        places = self.places
        self._placements = places.placements
        self.field.place(places.placements, places.groups)
        # People are shown on a floor that is adrift, so that the owner can check its shapes, but they are not counted.
        if self._is_counting_lines != (not places.is_adrift):
            self._is_counting_lines = not places.is_adrift
            lines, zones = (self.plan.lines, self.plan.zones) if self._is_counting_lines else ((), ())
            self._counter.configure(lines, zones, self.plan.ignored)

    def _update(self, tick: Tick) -> Moment | None:
        self.alignment.observe(tick)
        if self.places.placements is not self._placements:
            self._follow_places()
        lags_s = self.places.lags_s
        grids = [(name, grid, tick.stamps[name] - lags_s[name] - tick.t) for name, grid in tick.grids.items()]
        previous_t = self._previous_t
        self._previous_t = tick.t
        tops = self.field.update(TICK_S if previous_t is None else tick.t - previous_t, grids)
        t = previous_t if self.plan.weights.future else tick.t
        if t is None:
            return None
        watchers = [name for name, grid in tick.grids.items() if name in self.places.counting and not grid.degraded]
        return Moment(t, self._counter.update(tops, t), watchers)
