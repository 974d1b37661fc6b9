"""Keeps a site's places and clocks up to date, from the people who walk through its overlaps."""

import math
from collections.abc import Iterable, Iterator

from doorsill.fusion.anchors import RESTART_M
from doorsill.fusion.matching import Quality
from doorsill.fusion.overlaps import FIRST_WAIT_S, LONGEST_SEARCH_WAIT_S
from doorsill.fusion.placement import as_points
from doorsill.fusion.places import Places
from doorsill.fusion.pose_graph import components
from doorsill.fusion.timeline import Tick
from doorsill.vision.grid import Grid

PATIENCE_S = 120  # of people in view, before an appliance is said to overlap nothing
MISTAKEN_LAG_S = 0.15  # a fit whose lag changes by more had taken a shift along the flow for a lag
GUESSES_SETTLE_AFTER_S = 120.0  # until then, another overlap may show that another guess was the wrong one


class Alignment:
    """`now` is any steady clock, in seconds."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._heard: dict[str, tuple[int, bytes]] = {}  # each one's latest run and footprint
        self._settle_at = math.inf
        self.start_again()

    def start_again(self) -> None:
        """Drop the work in progress. Call it when the owner has changed the places."""
        self._heard = {}
        self._work: Iterator[bool] = iter(())
        self._round_at = -math.inf

    def overlaps_nothing(self, name: str) -> bool:
        overlaps = self._places.overlaps
        return overlaps.views[name].walks.busy_s() > PATIENCE_S and not any(name in pair for pair in overlaps.fits)

    def doubted(self) -> set[str]:
        """The appliances that may be anywhere, whatever the plan shows."""
        places = self._places
        return places.to_seek | (places.nodes.keys() - places.placements.keys())

    def observe(self, tick: Tick) -> None:
        views = self._places.overlaps.views
        for name, grid in tick.grids.items():
            if self._heard.get(name) != (grid.run, grid.footprint):
                self._look_for_signs(name, grid)
            if not grid.degraded:
                views[name].walks.add(tick.stamps[name], grid.tops)

    def step(self, now: float) -> bool:
        """Do the next piece of work, which takes some milliseconds. False once there is none."""
        if next(self._work, False):
            return True
        if now < self._round_at:
            return False
        self._round_at = now + FIRST_WAIT_S
        self._work = self._round(now)
        return True

    def catch_up(self, now: float) -> None:
        while self.step(now):
            pass

    def rehearse(self, ticks: Iterable[Tick]) -> None:
        """Learn what these ticks can teach, before they are played again to be counted."""
        places = self._places
        now = 0.0
        for tick in ticks:
            now = tick.t
            self.observe(tick)
            self.catch_up(now)
            if len(components(places.nodes, places.overlaps.fits_of(Quality.SURE))) == 1:
                break
        placed = None
        while placed != places.placements.keys():  # each one that is placed may place the next of a chain
            placed = places.placements.keys()
            now += LONGEST_SEARCH_WAIT_S
            self.catch_up(now)
        for _ in places.nodes:  # there are no more frames than that
            if pending := places.pending():
                places.renumber(pending[0])
        for name, node in places.nodes.items():
            places.overlaps.watch_afresh(name, node)
        self.start_again()

    def _look_for_signs(self, name: str, grid: Grid) -> None:
        """Note any sign that a camera has been moved: a restart, or a new pose, which shows as a new footprint."""
        self._heard[name] = grid.run, grid.footprint
        node = self._places.nodes[name]
        footprint = tuple(grid.corners()) or node.footprint
        shift_m = RESTART_M if node.run not in (None, grid.run) else 0.0
        if node.footprint:
            corner_shifts_m = abs(as_points(footprint)[:, None] - as_points(node.footprint)).min(axis=1)
            shift_m = max(shift_m, float(corner_shifts_m.max()))
        if shift_m:
            self._places.note_sign(name, shift_m)
        is_new_view = shift_m or footprint != node.footprint
        node.run = grid.run
        node.footprint = footprint
        if is_new_view:
            self._places.overlaps.watch_afresh(name, node)

    def _round(self, now: float) -> Iterator[bool]:
        """Survey the overlaps once, with a pause after each job, and then solve for the places."""
        places = self._places
        before = dict(places.overlaps.fits)
        contradiction = None
        for contradiction in places.overlaps.survey(now, places.nodes, self.doubted()):
            if contradiction:
                break
            yield True
        if contradiction:
            places.note_contradiction(contradiction)
        fits = places.overlaps.fits
        new = [pair for pair, fit in fits.items() if fit is not before.get(pair)]
        for pair in new:
            if pair in before and abs(fits[pair].lag_s - before[pair].lag_s) > MISTAKEN_LAG_S:
                places.note_mistaken(pair)
        if new or fits.keys() != before.keys():
            places.solve()
            places.note_measured([pair for pair in new if fits[pair].quality >= Quality.FIRM])
        self._anchor_newcomers(now)

    def _anchor_newcomers(self, now: float) -> None:
        """Anchor the appliances whose places are now sure, or they would follow a neighbour that slowly slips."""
        places = self._places
        sure = {name for pair in places.overlaps.fits_of(Quality.SURE) for name in pair}
        newcomers = {name for name in places.counting if not places.nodes[name].frame}
        if newcomers.isdisjoint(sure):
            self._settle_at = math.inf
        elif now < self._settle_at:
            self._settle_at = min(self._settle_at, now + GUESSES_SETTLE_AFTER_S)
            places.settle({name for name in newcomers & sure if places.frames[name]})
        else:
            places.settle(newcomers)
