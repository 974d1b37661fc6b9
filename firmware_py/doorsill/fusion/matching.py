"""How one appliance's floor and clock lie on another's, from heads that both saw walking."""

import cmath
import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorsill.fusion.placement import Placement, covers
from doorsill.fusion.walks import Indices, Rows, Walks, within
from doorsill.vision.arrays import Floats, Points

SAME_HEIGHT_M = 0.18  # real cameras disagree by 10 cm
HEIGHT_SPREAD_M = 0.07  # but by nearly the same for everyone
SAME_VELOCITY_M_S = 0.5
PASSING_M_S = 1.0  # heads whose velocities differ by more are two people's
MATCH_M = 0.25
CLOSE_M = 0.12  # in a crush, anything matches within MATCH_M
CHANCE_STEPS_M = (0.45, 0.45j, -0.45, -0.45j)  # what matches this far off does so by chance
LEAST_SPREAD_M = 0.04  # of one look
MOST_LOOKS = 60  # more would not shrink the errors that all looks share

LAGS_S = (0.0, 0.25, -0.25, 0.5, -0.5)
MOST_LAG_S = 0.7
HEADING_STEP_DEG = 4
NEAR_M = 1.3  # how wrong a typed or dragged place is taken to be, at first
NEAR_DEG = 12
VOTE_M = 0.15
MOST_VOTERS = 6000
FURTHER_GUESSES = 1  # beyond the best for each lag
# How fits are ranked.
LEAST_MISS_M = 0.015  # a closer match is luck
LAG_COST_PER_S = 0.5  # clocks are more often right than wrong
CLEARLY_BETTER = 1.15  # times the merit

MOST_ROUNDS = 20
SETTLED_STEP = 0.002  # in metres, radians and seconds alike
SURE_M = 0.03  # a fit that further people move by less than this
# Keeps a fit near its start wherever the heads say nothing: x, y, heading and lag.
DAMPING = np.diag(np.array([0.3, 0.3, 0.05, 0.2]) ** -2)

FIRST_LOOKS = 5  # enough to correct a guess
FIRM_LOOKS = 16  # enough to place an appliance,
FIRM_S = 8  # over this long, since two strangers can keep in step for a while
MOST_DOUBT_DEG = 3.0
# Levels of agreement, as Cohen's kappa.
CONTRADICTED = 0.25
AGREED = 0.55
BEYOND_DOUBT = 0.8
RECENT_LOOKS = 10  # the least that can contradict a fit
RECENT_S = 3.0
FITTED_LOOKS = 400  # older heads are left out, so that a fit follows a slight knock
FITTED_S = 20.0


class CameraWalks(NamedTuple):
    walks: Walks
    footprint: Points


class Quality(IntEnum):
    ROUGH = 1  # good enough to correct a guess
    FIRM = 2  # good enough to place an appliance by
    SURE = 3  # as good as it will get


class Fit(NamedTuple):
    """One appliance in the frame of another. What the other stamps t, it stamps t + lag_s."""

    placement: Placement
    lag_s: float
    information: Floats = DAMPING  # the inverse covariance of x, y, heading in radians and lag
    centre: complex = 0j  # of the matched heads, in its own frame
    looks: float = 0.0
    quality: Quality = Quality.ROUGH
    miss_m: float = MATCH_M  # the median distance between the matched heads


def assumed_fit(placement: Placement, lag_s: float) -> Fit:
    """A fit that was stored before a restart. It stands until people have walked again."""
    return Fit(placement, lag_s, 100 * DAMPING, looks=MOST_LOOKS, quality=Quality.SURE)


def _pairs(own: Rows, other: Walks, lag_s: float) -> tuple[Indices, Rows, Floats]:
    """Pair each row with all that the other saw just then. Returns our indices, their rows, and our delay."""
    rows = other.rows()
    i, j = within(own["t"] - lag_s, rows["t"], 0.51 * other.interval_s)
    return i, rows[j], own["t"][i] - rows["t"][j]


class _HeadPairs(NamedTuple):
    ours: Rows
    theirs: Rows
    later_s: Floats
    looks: Floats

    def only(self, which: NDArray[np.bool_]) -> "_HeadPairs":
        return _HeadPairs(self.ours[which], self.theirs[which], self.later_s[which], self.looks[which])


def _head_pairs(heads: Rows, other: Walks, lag_s: float) -> _HeadPairs:
    """As `_pairs`, but only with heads of about the same height."""
    i, theirs, later_s = _pairs(heads, other, lag_s)
    ours = heads[i]
    pairs = _HeadPairs(ours, theirs, later_s, np.minimum(ours["looks"], theirs["looks"]).astype(float))
    return pairs.only(theirs["head"] & (abs(ours["z"] - theirs["z"]) < SAME_HEIGHT_M))


def _likeness(ours: Rows, theirs: Rows) -> Floats:
    """A weight for each pair. In a crowd, the likest height is the best hint of who is who."""
    return np.asarray(1 / (1 + (2 * (ours["z"] - theirs["z"]) / HEIGHT_SPREAD_M) ** 2))


def _heads(view: CameraWalks) -> Rows:
    rows = view.walks.rows()
    return np.compress(rows["head"], rows)


def _heads_over(own: CameraWalks, other: CameraWalks, placement: Placement, margin_m: float) -> Rows:
    heads = _heads(own)
    return heads[covers(other.footprint, placement.carry(heads["at"]), margin_m)]


def _latest(heads: Rows, looks: float, span_s: float) -> Rows:
    """The latest heads that are worth so many looks and cover so long a time, or else all of them."""
    enough = np.cumsum(heads["looks"][::-1])[::-1] >= looks
    if not enough.any():
        return heads
    start_t = min(heads["t"][enough][-1], heads["t"][-1] - span_s)
    return heads[int(np.searchsorted(heads["t"], start_t)) :]


def can_search(view: CameraWalks) -> bool:
    return bool(_heads(view)["looks"].sum() >= FIRM_LOOKS)


def could_overlap(own: CameraWalks, other: CameraWalks, guess: Placement) -> bool:
    """Whether enough people have walked near the floor that both would see."""
    ways = (own, other, guess), (other, own, guess.inverse())
    return all(_heads_over(*way, NEAR_M / 2)["looks"].sum() >= FIRST_LOOKS for way in ways)


def _guesses(heads: Rows, other: Walks, near: Placement | None) -> list[Fit]:
    """A Hough transform: at each lag and heading, every pair votes for the shift that would join it."""
    if near:
        headings_deg = near.heading_deg + np.arange(-NEAR_DEG, NEAR_DEG + 1, HEADING_STEP_DEG)
    else:
        headings_deg = np.arange(0.0, 360, HEADING_STEP_DEG)
    turns = np.exp(1j * np.radians(headings_deg)).astype(np.complex64)
    heads = heads[:: len(_head_pairs(heads, other, 0).looks) // MOST_VOTERS + 1]
    centre = complex(heads["at"].mean())
    peaks = []
    best_of_each_lag = []
    for lag_s in LAGS_S:
        ours, theirs, later_s, looks = _head_pairs(heads, other, lag_s)
        target = theirs["at"] + theirs["velocity"] * (later_s - lag_s)
        can_vote = abs(turns[:, None] * ours["velocity"] - theirs["velocity"]) < SAME_VELOCITY_M_S
        if near:
            can_vote &= abs(near.carry(ours["at"]) - target) < NEAR_M
        heading, pair = np.nonzero(can_vote)
        if not len(pair):
            continue
        weights = looks * _likeness(ours, theirs)
        shifts = target[pair] - turns[heading] * (ours["at"][pair] - centre)
        low = complex(shifts.real.min(), shifts.imag.min())
        x, y = ((shifts - low) / VOTE_M).view(float).astype(np.intp).reshape(-1, 2).T
        shape = len(turns), x.max() + 2, y.max() + 2
        votes = np.bincount(np.ravel_multi_index((heading, x, y), shape), weights[pair], math.prod(shape))
        votes = votes.reshape(shape)
        votes = votes[:, 1:] + votes[:, :-1]
        votes = votes[:, :, 1:] + votes[:, :, :-1]
        most = votes.max(axis=(1, 2))
        for best in np.flatnonzero((most >= np.roll(most, 1)) & (most >= np.roll(most, -1))):
            column, row = divmod(int(votes[best].argmax()), votes.shape[2])
            origin = low + complex(column + 1, row + 1) * VOTE_M - turns[best] * centre
            guess = Fit(Placement.of(origin, turns[best]), lag_s)
            if best == most.argmax():
                best_of_each_lag.append(guess)
            else:
                peaks.append((most[best], guess))
    return best_of_each_lag + [fit for _, fit in sorted(peaks, key=lambda peak: -peak[0])[:FURTHER_GUESSES]]


def _misses(pairs: _HeadPairs, place: Placement, lag_s: float) -> Points:
    velocity = (place.turn * pairs.ours["velocity"] + pairs.theirs["velocity"]) / 2
    return np.asarray(place.carry(pairs.ours["at"]) - pairs.theirs["at"] - velocity * (pairs.later_s - lag_s))


def _normal_equations(pairs: _HeadPairs, place: Placement, lag_s: float) -> tuple[Floats, Floats, _HeadPairs]:
    """The information and the slope of the cost, with Cauchy weights; and the pairs that are near enough to count."""
    turned = place.turn * pairs.ours["at"]
    turned_velocity = place.turn * pairs.ours["velocity"]
    velocity = (turned_velocity + pairs.theirs["velocity"]) / 2
    apart_s = pairs.later_s - lag_s
    misses = _misses(pairs, place, lag_s)
    # One pair of strangers who pass each other would say more of the lag than all who walk the same way.
    near = (abs(misses) < MATCH_M) & (abs(turned_velocity - pairs.theirs["velocity"]) < PASSING_M_S)
    spread_m = max(float(np.median(abs(misses[near]))), LEAST_SPREAD_M) if near.any() else MATCH_M
    looks = pairs.looks * near * MOST_LOOKS / max(pairs.looks @ near, MOST_LOOKS)
    weights = looks / (1 + abs(misses / (2 * spread_m)) ** 2) / spread_m**2
    ones = np.ones(len(misses))
    slopes = np.array([ones, 1j * ones, 1j * turned, velocity])
    weighted = slopes.conj() * weights
    information = (weighted @ slopes.T).real
    slope = (weighted @ misses).real
    # At one speed a lag is just like a shift. Only true differences of velocity tell them apart, and jitter does not.
    jitter = weights * abs(velocity - turned_velocity) ** 2
    of_lag_alone = 1 / np.linalg.inv(information + DAMPING)[3, 3] - DAMPING[3, 3]
    share = min(of_lag_alone / (jitter.sum() + 1e-9), 1)
    information[3, 3] -= share * jitter.sum()
    slope[3] += share * jitter @ apart_s
    return information, slope, pairs.only(near)


def refine(own: CameraWalks, other: CameraWalks, start: Fit) -> Fit | None:
    """Gauss-Newton over the pairs that a fit nearly joins. None if there are too few."""
    heads = _latest(_heads_over(own, other, start.placement, NEAR_M / 2), FITTED_LOOKS, FITTED_S)
    place = start.placement
    lag_s = start.lag_s
    paired_at_s = math.inf
    for _ in range(MOST_ROUNDS):
        if abs(lag_s - paired_at_s) > other.walks.interval_s / 2:
            paired_at_s = lag_s
            pairs = _head_pairs(heads, other.walks, lag_s)
            pairs = pairs.only(abs(place.carry(pairs.ours["at"]) - pairs.theirs["at"]) < NEAR_M / 2)
        information, slope, matched = _normal_equations(pairs, place, lag_s)
        if (looks := float(matched.looks.sum())) < FIRST_LOOKS:
            return None
        slope[3] += DAMPING[3, 3] * lag_s  # clocks are more often right than wrong
        step = np.linalg.solve(information + DAMPING, -slope).tolist()
        place = Placement.of(place.origin + complex(*step[:2]), place.turn * cmath.rect(1, step[2]))
        lag_s += step[3]
        if max(map(abs, step)) < SETTLED_STEP:
            break
    doubt_deg = math.degrees(np.linalg.inv(information[:3, :3] + DAMPING[:3, :3] / 100)[2, 2] ** 0.5)
    seconds = len(np.unique(np.floor(matched.ours["t"])))
    if looks < FIRM_LOOKS or seconds < FIRM_S or doubt_deg > MOST_DOUBT_DEG:
        quality = Quality.ROUGH
    elif start.quality >= Quality.FIRM and looks >= MOST_LOOKS and place.distance_m(start.placement) < SURE_M:
        quality = Quality.SURE
    else:
        quality = Quality.FIRM
    miss_m = float(np.median(abs(_misses(matched, place, lag_s))))
    return Fit(place, lag_s, information, complex(matched.ours["at"].mean()), looks, quality, miss_m)


def search(own: CameraWalks, other: CameraWalks, near: Placement | None, least: float = AGREED) -> Fit | None:
    """The best fit near a guess, or a firm one anywhere. None unless the heads agree with it at least so well."""
    heads = _heads_over(own, other, near, NEAR_M) if near else _heads(own)
    if not len(heads) or not (near or (can_search(own) and can_search(other))):
        return None
    fits = [fit for guess in _guesses(heads, other.walks, near) if (fit := refine(own, other, guess))]
    fits = [fit for fit in fits if (near or fit.quality >= Quality.FIRM) and abs(fit.lag_s) < MOST_LAG_S]
    rated = [(_agreement(own, other, fit), fit) for fit in fits]
    agreed = [(_merit(fit, agreement), fit) for agreement, fit in rated if agreement >= least]
    best = max(agreed, key=lambda one: one[0])[1] if agreed else None
    return reconsider(own, other, best) if best and not near else best


def reconsider(own: CameraWalks, other: CameraWalks, fit: Fit) -> Fit:
    """A firm fit, or a clearly better one near it.

    For people who all walk one way, a wrong lag and a shift along their way cancel, and `refine` cannot leave such a
    fit. It sees everyone who walks the other way twice.
    """
    rival = search(own, other, fit.placement)
    if not rival or rival.quality < Quality.FIRM:
        return fit
    merit, rival_merit = (_merit(it, _agreement(own, other, it)) for it in (fit, rival))
    return rival if rival_merit > CLEARLY_BETTER * merit else fit


def _merit(fit: Fit, agreement: float) -> float:
    """Rank a fit. Its looks count for little, since sliding two views further over each other gives more of them."""
    sharpness = math.log(MATCH_M / max(fit.miss_m, LEAST_MISS_M))
    return agreement * math.sqrt(min(fit.looks, MOST_LOOKS)) * sharpness / (1 + LAG_COST_PER_S * abs(fit.lag_s))


def _directions(own: CameraWalks, other: CameraWalks, fit: Fit) -> list[tuple[Rows, Walks, Fit]]:
    """For each of the two, the heads that its neighbour should have seen too, that neighbour, and the fit."""
    directions = []
    for seer, checker, way in ((own, other, fit), (other, own, Fit(fit.placement.inverse(), -fit.lag_s))):
        heads = _heads_over(seer, checker, way.placement, 0)
        t = heads["t"] - way.lag_s
        directions.append((heads[(checker.walks.since <= t) & (t <= checker.walks.latest)], checker.walks, way))
    return directions


def _confirmed(heads: Rows, checker: Walks, fit: Fit) -> float:
    """Cohen's kappa: 1 if the checker saw every one of these heads, and 0 if no more than by chance."""
    i, theirs, later_s = _pairs(heads, checker, fit.lag_s)
    misses = fit.placement.carry(heads["at"][i]) - theirs["at"] - theirs["velocity"] * (later_s - fit.lag_s)
    # People who march in step would match a pace apart, but for their heights.
    taller_m = heads["z"][i] - theirs["z"]
    has_height = theirs["head"] & ~(theirs["cut"] | heads["cut"][i])
    matched_m = taller_m[has_height & (abs(misses) < MATCH_M) & (abs(taller_m) < SAME_HEIGHT_M)]
    bias_m = np.median(matched_m) if len(matched_m) else 0.0
    alike = ~has_height | (abs(taller_m - bias_m) < HEIGHT_SPREAD_M)

    def share(step_m: complex, reach_m: float) -> float:
        seen = np.zeros(len(heads), bool)
        seen[i[alike & (abs(misses - step_m) < reach_m)]] = True
        return float(np.average(seen, weights=heads["looks"]))

    kappas = []
    for reach_m in (CLOSE_M, MATCH_M):
        chance = sum(share(step_m, reach_m) for step_m in CHANCE_STEPS_M) / len(CHANCE_STEPS_M)
        kappas.append((share(0, reach_m) - chance) / (1.01 - chance))
    return max(kappas)


def _agreement(own: CameraWalks, other: CameraWalks, fit: Fit) -> float:
    """How well the heads confirm a fit, in the better direction, since much may be hidden from one of the two."""
    enough = (FIRM_LOOKS if fit.quality >= Quality.FIRM else FIRST_LOOKS) / 2
    kappas = [_confirmed(*way) for way in _directions(own, other, fit) if way[0]["looks"].sum() >= enough]
    return max(kappas, default=0.0)


def check(own: CameraWalks, other: CameraWalks, fit: Fit) -> tuple[list[float], float]:
    """How well the latest heads confirm a fit, in each direction that has enough; and the time that they start at."""
    kappas = []
    since = -math.inf
    for heads, checker, way in _directions(own, other, fit):
        if heads["looks"].sum() >= RECENT_LOOKS:
            recent = _latest(heads, RECENT_LOOKS, RECENT_S)
            kappas.append(_confirmed(recent, checker, way))
            since = max(since, recent["t"][0])
    return kappas, since
