"""Finds which appliances' views overlap and how, and goes on checking it, a few milliseconds at a time."""

import math
from collections.abc import Collection, Generator, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from doorsill.fusion import matching
from doorsill.fusion.anchors import Node
from doorsill.fusion.matching import CameraWalks, Fit, Quality
from doorsill.fusion.placement import Placement, as_points
from doorsill.fusion.pose_graph import Fits, Pair
from doorsill.fusion.walks import Walks

NEARBY_M = 10.0  # appliances that are further apart share no floor
MOST_CANDIDATES = 8  # the neighbours that are searched for each appliance, so that a large site is not tried pairwise
# Each job waits longer each time that it is done, from the first wait up to its own limit.
FIRST_WAIT_S = 0.3
WAIT_GROWTH = 1.4
LONGEST_SEARCH_WAIT_S = 20.0
LONGEST_REFINING_WAIT_S = 20.0
CHECK_EVERY_S = 2.0  # a camera that is moved without a sign may miscount for this long, once people have shown it


class Contradiction(NamedTuple):
    """People walking no longer bear a firm fit out."""

    pair: Pair
    since: float  # the time of the first heads that showed it


Survey = Generator[Contradiction | None, None, None]


@dataclass
class _Backoff:
    """When to do a job again: after a wait, and only with new evidence."""

    due_at: float = -math.inf
    wait_s: float = FIRST_WAIT_S
    evidence: Hashable = None

    def is_news(self, evidence: Hashable) -> bool:
        before = self.evidence
        self.evidence = evidence
        return evidence != before

    def lengthen(self, now: float, longest_s: float) -> None:
        self.wait_s = min(self.wait_s * WAIT_GROWTH, longest_s)
        self.due_at = now + self.wait_s


class Overlaps:
    """The fits between appliances, by their pair of names in alphabetical order."""

    def __init__(self, fits: Fits) -> None:
        self.fits = fits
        self.views: dict[str, CameraWalks] = {}
        self._guesses: dict[Pair, Placement] = {}  # where each search near the plan's places began
        # In site time. A fit from before a restart has neither.
        self._found_t: dict[Pair, float] = {}
        self._confirmed_t: dict[Pair, float] = {}  # of the first of the latest heads that have borne it out
        self._comparing: dict[Pair, _Backoff] = {}
        self._refining: dict[Pair, _Backoff] = {}
        self._searching: dict[str, _Backoff] = {}

    def watch_afresh(self, name: str, node: Node) -> None:
        """Forget whom an appliance has seen so far, since that says nothing of where it is now."""
        self.views[name] = CameraWalks(Walks(), as_points(node.footprint))
        self._hurry(name)

    def unlink(self, name: str) -> None:
        self.fits = {pair: fit for pair, fit in self.fits.items() if name not in pair}
        self._hurry(name)

    def forget(self, name: str) -> None:
        self.unlink(name)
        del self.views[name]

    def fits_of(self, least: Quality) -> Fits:
        return {pair: fit for pair, fit in self.fits.items() if fit.quality >= least}

    def survey(self, now: float, nodes: dict[str, Node], doubted: Collection[str]) -> Survey:
        """Do each job that is due, with a pause after each. The `doubted` may be anywhere, whatever the plan shows."""
        shown = {name: place for name, node in nodes.items() if (place := node.shown)}
        for pair in sorted({*self.fits, *_nearby_pairs(shown)}):
            backoff = self._comparing.setdefault(pair, _Backoff())
            if now < backoff.due_at or not backoff.is_news(self._busy_s(*pair)):
                continue
            if (fit := self.fits.get(pair)) and fit.quality >= Quality.FIRM:
                backoff.lengthen(now, CHECK_EVERY_S)
                yield self._check(now, pair, fit, any(nodes[name].disturbed_m for name in pair))
            elif shown.keys() >= {*pair}:
                self._search_near(now, pair, shown[pair[1]].inverse() @ shown[pair[0]])
                yield None
        linked = {name for pair in self.fits_of(Quality.FIRM) for name in pair}
        for name in [name for name in nodes if name in doubted or name not in linked]:
            backoff = self._searching.setdefault(name, _Backoff())
            is_due = now >= backoff.due_at and backoff.is_news((self._busy_s(name), frozenset(shown)))
            if is_due and matching.can_search(self.views[name]):
                backoff.lengthen(now, LONGEST_SEARCH_WAIT_S)
                yield from self._search_far(name, None if name in doubted else shown.get(name), shown)

    def _accept(self, pair: Pair, fit: Fit) -> None:
        self.fits[pair] = fit
        self._found_t[pair] = self.views[pair[0]].walks.latest

    def _hurry(self, name: str) -> None:
        self._searching.pop(name, None)
        for jobs in (self._comparing, self._refining):
            for pair in [pair for pair in jobs if name in pair]:
                del jobs[pair]

    def _busy_s(self, *names: str) -> tuple[float, ...]:
        return tuple(self.views[name].walks.busy_s() for name in names)

    def _check(self, now: float, pair: Pair, fit: Fit, is_disturbed: bool) -> Contradiction | None:
        own, other = (self.views[name] for name in pair)
        kappas, since = matching.check(own, other, fit)
        # A pallet may hide the overlap from one of the two, so one direction is enough only after a sign of a move.
        if len(kappas) >= (1 if is_disturbed else 2) and max(kappas) < matching.CONTRADICTED:
            return self._contradict(pair, since)
        if max(kappas, default=0) < matching.AGREED:
            return None
        self._confirmed_t[pair] = since
        backoff = self._refining.setdefault(pair, _Backoff(wait_s=CHECK_EVERY_S))
        if now >= backoff.due_at:
            backoff.lengthen(now, CHECK_EVERY_S if is_disturbed else LONGEST_REFINING_WAIT_S)
            better = matching.refine(own, other, fit)
            least_looks = 0 if is_disturbed else min(fit.looks, matching.MOST_LOOKS)
            if better and better.quality >= Quality.FIRM and better.looks >= least_looks:
                is_beyond_doubt = fit.quality is Quality.SURE and max(kappas) >= matching.BEYOND_DOUBT
                self.fits[pair] = better if is_beyond_doubt else matching.reconsider(own, other, better)
        return None

    def _contradict(self, pair: Pair, since: float) -> Contradiction | None:
        """Drop the fits of both appliances that were found since this one was last confirmed: either may have moved.

        If this fit is itself that young, then strangers kept in step for a while, and nothing has moved.
        """
        confirmed_t = self._confirmed_t.get(pair, -math.inf)
        younger = [it for it in self.fits if {*it} & {*pair} and self._found_t.get(it, -math.inf) > confirmed_t]
        for each in [pair] if pair in younger else younger:
            del self.fits[each]
        return Contradiction(pair, since) if pair in self.fits else None

    def _search_near(self, now: float, pair: Pair, guess: Placement) -> None:
        own, other = (self.views[name] for name in pair)
        if pair not in self.fits:  # a rough fit moves the places, and the next search must not wander on from there
            self._guesses[pair] = guess
        guess = self._guesses[pair]
        if not matching.could_overlap(own, other, guess):
            self._comparing[pair].due_at = now + FIRST_WAIT_S
            return
        self._comparing[pair].lengthen(now, LONGEST_SEARCH_WAIT_S)
        self.fits.pop(pair, None)
        if found := matching.search(own, other, guess):
            self._accept(pair, found)

    def _search_far(self, name: str, here: Placement | None, shown: dict[str, Placement]) -> Survey:
        walks = self.views[name].walks
        candidates = [
            other
            for other, there in shown.items()
            if other != name and not (here and abs(there.origin - here.origin) > NEARBY_M)
        ]
        candidates.sort(key=lambda other: -walks.correlation(self.views[other].walks))
        least = matching.BEYOND_DOUBT if here else matching.AGREED  # it takes more to overrule the owner
        for other in candidates[:MOST_CANDIDATES]:
            pair = min(name, other), max(name, other)
            # Even a rough fit where the owner has put it is likelier than a firm one somewhere else.
            if pair in self.fits and (here or self.fits[pair].quality >= Quality.FIRM):
                continue
            if found := matching.search(self.views[pair[0]], self.views[pair[1]], None, least):
                self._accept(pair, found)
            yield None
            if found:
                return


def _nearby_pairs(places: dict[str, Placement]) -> list[Pair]:
    names = sorted(places)
    origins = np.array([places[name].origin for name in names])
    is_near = np.triu(abs(origins[:, None] - origins) < NEARBY_M, 1)
    return [(names[row], names[column]) for row, column in np.argwhere(is_near).tolist()]
