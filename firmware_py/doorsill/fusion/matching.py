"""Finds how one appliance's floor lies on another's, from heads that both saw at the same moments.

Floor points are complex numbers, so a rigid motion is `origin + turn * point`.
"""

import cmath
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from doorsill.fusion.placement import Placement, Points, covers

Indices = NDArray[np.intp]

SAME_HEIGHT_M = 0.18  # real cameras disagree by 10 cm
MATCH_M = 0.25
SPOT_M = 0.2  # matches count once for each spot of this size, so that someone standing still cannot outvote the rest
MAX_VOTERS = 4000
HEADING_STEP_DEG = 4
GUESSES = 8
MIN_SPOTS = 10
MIN_SECONDS = 8  # two strangers can keep in step for a while
MIN_AGREEMENT = 0.6
MAX_DOUBT_DEG = 3.0


@dataclass(frozen=True)
class Sightings:
    """Every top that one appliance saw, in order of time."""

    ticks: Indices
    seconds: Indices
    points: Points
    heights_m: NDArray[np.float64]
    clear: NDArray[np.bool_]  # a head, and not shoulders or a thing
    weights: NDArray[np.float64]
    footprint: Points  # convex, anticlockwise

    def moved(self, to: Placement) -> "Sightings":
        return replace(self, points=to.carry(self.points), footprint=to.carry(self.footprint))

    def kinship(self, other: "Sightings") -> float:
        """The correlation between when each saw heads of each height: a cheap hint that they share some floor."""
        shared = np.intersect1d(self._moments, other._moments, assume_unique=True)
        return len(shared) / math.sqrt(len(self._moments) * len(other._moments) + 1)

    @cached_property
    def _moments(self) -> Indices:
        return np.unique((self.seconds * 100 + (self.heights_m / 0.03).astype(np.intp))[self.clear])


@dataclass(frozen=True)
class Fit:
    placement: Placement
    spots: int
    seconds: int
    doubt_deg: float  # the standard error of the heading


class Pairs:
    """The clear heads of one appliance, each with every head of like height that placed ones saw just then."""

    def __init__(self, own: Sightings, others: list[Sightings]) -> None:
        indices, targets, weights = [], [], []
        for other in others:
            i, j = _simultaneous(own, other)
            alike = own.clear[i] & other.clear[j] & (abs(own.heights_m[i] - other.heights_m[j]) < SAME_HEIGHT_M)
            indices.append(i[alike])
            targets.append(other.points[j[alike]])
            weights.append((own.weights[i] * other.weights[j])[alike])
        index, self._weights = np.concatenate(indices), np.concatenate(weights)
        self._own, self._seconds, self._target = own.points[index], own.seconds[index], np.concatenate(targets)

    def guesses(self) -> list[Placement]:
        """A Hough transform: at each heading, every pair votes for the shift that would join it."""
        voters = np.unique(_spots(self._own) * 1_000_003 + _spots(self._target), return_index=True)[1]
        if len(voters) < MIN_SPOTS:
            return []
        voters = np.sort(voters)[:: len(voters) // MAX_VOTERS + 1]
        own, target = self._own[voters], self._target[voters]
        centre = own.mean()
        peaks = []
        for heading_deg in range(0, 360, HEADING_STEP_DEG):
            turn = cmath.rect(1, math.radians(heading_deg))
            shifts = target - turn * (own - centre)
            low = complex(shifts.real.min(), shifts.imag.min())
            x, y = ((shifts - low) / SPOT_M).view(np.float64).astype(np.intp).reshape(-1, 2).T
            side = max(x.max(), y.max()) + 2
            votes = np.bincount(x * side + y, minlength=side * side).reshape(side, side)
            votes = votes[1:, 1:] + votes[1:, :-1] + votes[:-1, 1:] + votes[:-1, :-1]
            column, row = divmod(int(votes.argmax()), side - 1)
            origin = low + complex(column + 1, row + 1) * SPOT_M - turn * centre
            peaks.append((votes.max(), heading_deg, Placement.of(origin, turn)))
        summits = [peak for n, peak in enumerate(peaks) if peak > max(peaks[n - 1], peaks[(n + 1) % len(peaks)])]
        return [placement for _, _, placement in sorted(summits, reverse=True)[:GUESSES]]

    def refine(self, placement: Placement) -> Fit | None:
        """Least squares over the pairs that a placement nearly joins, again and again."""
        origin, turn = placement.origin, placement.turn
        for _ in range(8):
            near = abs(origin + turn * self._own - self._target) < MATCH_M
            own, target = self._own[near], self._target[near]
            _, spot, visits = np.unique(_spots(own), return_inverse=True, return_counts=True)
            if len(visits) < MIN_SPOTS:
                return None
            misses_m = abs(origin + turn * own - target)
            weights = (
                self._weights[near] / np.sqrt(visits[spot]) / (1 + (misses_m / (2 * np.median(misses_m) + 0.01)) ** 2)
            )
            own_centre, target_centre = np.average(own, weights=weights), np.average(target, weights=weights)
            turn = cmath.rect(1, np.angle(np.sum(weights * (target - target_centre) * (own - own_centre).conj())))
            origin = target_centre - turn * own_centre
        lever_m = math.sqrt(np.sum(abs(own - own_centre) ** 2 / visits[spot]))
        doubt_deg = math.degrees(math.sqrt(np.mean(misses_m**2) / 2) / lever_m)
        return Fit(Placement.of(origin, turn), len(visits), len(np.unique(self._seconds[near])), doubt_deg)


def match(own: Sightings, other: Sightings) -> Fit | None:
    """Where `own` lies in the frame of `other`, or None unless the heads leave no doubt."""
    pairs = Pairs(own, [other])
    fits = [fit for guess in pairs.guesses() if (fit := pairs.refine(guess))]
    for fit in sorted(fits, key=lambda fit: -fit.spots):
        if fit.seconds >= MIN_SECONDS and fit.doubt_deg <= MAX_DOUBT_DEG and agree(own.moved(fit.placement), other):
            return fit
    return None


def agree(one: Sightings, other: Sightings) -> bool | None:
    """Whether both saw most of the heads that both should have; None if those are too few to say."""
    confirmed = np.concatenate([_confirmed(one, other), _confirmed(other, one)])
    return bool(confirmed.mean() >= MIN_AGREEMENT) if len(confirmed) >= MIN_SPOTS else None


def _spots(points: Points) -> Indices:
    return np.rint(points.real / SPOT_M).astype(np.intp) * 1009 + np.rint(points.imag / SPOT_M).astype(np.intp)


def _simultaneous(one: Sightings, other: Sightings) -> tuple[Indices, Indices]:
    first = np.searchsorted(other.ticks, one.ticks)
    counts = np.searchsorted(other.ticks, one.ticks, "right") - first
    i = np.repeat(np.arange(len(counts)), counts)
    return i, np.arange(len(i)) - (np.cumsum(counts) - counts - first)[i]


def _confirmed(one: Sightings, other: Sightings) -> NDArray[np.float64]:
    """For each spot where `other` should have seen the clear heads of `one`, the share that it did see."""
    i, j = _simultaneous(one, other)
    seen = np.zeros(len(one.ticks), bool)
    seen[i[abs(one.points[i] - other.points[j]) < MATCH_M]] = True
    meanwhile = (one.ticks >= other.ticks[0]) & (one.ticks <= other.ticks[-1])
    due = one.clear & meanwhile & covers(other.footprint, one.points)
    _, spot, visits = np.unique(_spots(one.points[due]), return_inverse=True, return_counts=True)
    return np.asarray(np.bincount(spot, seen[due]) / visits)
