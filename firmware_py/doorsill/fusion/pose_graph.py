"""Pose-graph adjustment: places appliances so that every fit between them holds, as near their priors as can be.

Leaving a prior costs in proportion to the distance, not to its square. So one wrong prior gives way, and those that
agree with each other hold the group still.
"""

import cmath
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from doorsill.fusion.matching import Fit
from doorsill.fusion.placement import LEVER_M, ORIGIN, Placement
from doorsill.vision.arrays import Floats, Points

Pair = tuple[str, str]
Fits = dict[Pair, Fit]  # of the first name in the second's frame

# In nats a metre. A heavier prior would bend the fits, so any further weight decides only where the whole group lies.
MOST_BENDING = 30.0
SMOOTH_M = 0.005  # nearer to a prior than this, the cost is a square after all
STILL_M = 0.03  # the heaviest prior is met exactly, unless the others pull it further than this
LAG_SPREAD_S = 0.2  # of clocks, before anyone has walked
ROUNDS = 2
RIGID_ROUNDS = 25


class Prior(NamedTuple):
    placement: Placement
    weight: float  # the nats that each metre from it costs


class Solved(NamedTuple):
    placement: Placement
    lag_s: float  # by which its grids are stamped too late


def components(names: Iterable[str], pairs: Iterable[Pair]) -> list[list[str]]:
    """The groups that the pairs connect. In each, every name but the first comes after one of its neighbours."""
    neighbours: dict[str, list[str]] = {name: [] for name in names}
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
    groups = []
    left = set(neighbours)
    for first in neighbours:
        if first in left:
            left.remove(first)
            group = [first]
            for name in group:
                group += [other for other in neighbours[name] if other in left]
                left.difference_update(neighbours[name])
            groups.append(group)
    return groups


def chain(group: list[str], fits: Fits) -> dict[str, Placement]:
    """The layout of one of the `components`, in the frame of its first, by a spanning tree of its fits."""
    steps: dict[str, list[tuple[str, Placement]]] = {name: [] for name in group}
    for (own, other), fit in fits.items():
        steps[other].append((own, fit.placement))
        steps[own].append((other, fit.placement.inverse()))
    layout = {group[0]: ORIGIN}
    for name in group:
        for other, step in steps[name]:
            if other not in layout:
                layout[other] = layout[name] @ step
    return layout


def poses_of(places: Iterable[Placement]) -> Points:
    """A row of origins and a row of turns."""
    return np.array([(place.origin, place.turn) for place in places]).T


def adjust(layout: dict[str, Placement], fits: Fits, priors: dict[str, Prior], first_lag_s: float) -> dict[str, Solved]:
    """Gauss-Newton over each appliance's x, y, heading and lag, from the layout. At least one must have a prior."""
    if not fits:
        return {name: Solved(prior.placement, first_lag_s) for name, prior in priors.items()}
    wanted = [priors.get(name) or Prior(place, 0.0) for name, place in layout.items()]
    weights = np.array([prior.weight for prior in wanted])
    prior_poses = poses_of(prior.placement for prior in wanted)
    numbers = {name: number for number, name in enumerate(layout)}
    ends = np.array([(numbers[own], numbers[other]) for own, other in fits])
    unknowns = (4 * ends[:, :, None] + np.arange(4)).reshape(-1, 8)
    information = np.array([fit.information for fit in fits.values()])

    lags_s = np.zeros(len(layout))
    (origins, turns), away_m = _move_to_priors(poses_of(layout.values()), prior_poses, weights)
    for _ in range(ROUNDS):
        pull = np.minimum(weights, MOST_BENDING) / away_m
        stiffness = np.column_stack([pull, pull, pull * LEVER_M**2, np.full(len(layout), LAG_SPREAD_S**-2)])
        away = origins - prior_poses[0]
        residuals = np.column_stack([away.real, away.imag, np.angle(turns / prior_poses[1]), lags_s])
        gradient = (stiffness * residuals).ravel()
        hessian = np.diag(stiffness.ravel())
        misses, jacobians = _linearise(fits, origins[ends.T], turns[ends.T], lags_s[ends.T])
        weighted = jacobians.transpose(0, 2, 1) @ information
        np.add.at(gradient, unknowns, (weighted @ misses[:, :, None])[:, :, 0])
        np.add.at(hessian, (unknowns[:, :, None], unknowns[:, None]), weighted @ jacobians)
        dx, dy, turned, later_s = np.linalg.solve(hessian, -gradient).reshape(-1, 4).T
        poses = np.array([origins + dx + 1j * dy, turns * np.exp(1j * turned)])
        (origins, turns), away_m = _move_to_priors(poses, prior_poses, weights)
        lags_s += later_s

    places = [Placement.of(origin, turn) for origin, turn in zip(origins, turns, strict=True)]
    heaviest = int(weights.argmax())
    if places[heaviest].distance_m(wanted[heaviest].placement) < STILL_M:
        back = wanted[heaviest].placement @ places[heaviest].inverse()
        places = [back @ place for place in places]
        places[heaviest] = wanted[heaviest].placement
    return dict(zip(layout, map(Solved, places, (lags_s - lags_s[0] + first_lag_s).tolist()), strict=True))


def _move_to_priors(poses: Points, prior_poses: Points, weights: Floats) -> tuple[Points, Floats]:
    """Move the poses as one rigid body, by Weiszfeld's iteration. Also returns how far each then is from its prior."""
    origins, turns = poses
    prior_origins, prior_turns = prior_poses
    shares = weights / weights.sum()
    for _ in range(RIGID_ROUNDS):
        centre = shares @ origins
        prior_centre = shares @ prior_origins
        twists = (prior_origins - prior_centre) * (origins - centre).conj() + LEVER_M**2 * prior_turns / turns
        turn = cmath.rect(1, cmath.phase(shares @ twists))
        origins = prior_centre + turn * (origins - centre)
        turns = turn * turns
        away_m = np.sqrt(abs(origins - prior_origins) ** 2 + abs(LEVER_M * (turns - prior_turns)) ** 2 + SMOOTH_M**2)
        shares = weights / away_m
        shares /= shares.sum()
    return np.array([origins, turns]), away_m


def _linearise(fits: Fits, origins: Points, turns: Points, lags_s: Floats) -> tuple[Floats, Floats]:
    """How far each pair is from its fit, and how that changes with their eight unknowns.

    Each array has a row for the fits' first appliances, and a row for their second.
    """
    fitted_origins, fitted_turns = poses_of(fit.placement for fit in fits.values())
    at = (origins[0] - origins[1]) / turns[1]
    shift = at - fitted_origins
    twist = np.angle(turns[0] / turns[1] / fitted_turns)
    later_s = lags_s[0] - lags_s[1] - [fit.lag_s for fit in fits.values()]
    cos, sin = turns[1].real, turns[1].imag
    zero = np.zeros(len(fits))
    one = np.ones(len(fits))
    jacobians = [
        [cos, sin, zero, zero, -cos, -sin, at.imag, zero],
        [-sin, cos, zero, zero, sin, -cos, -at.real, zero],
        [zero, zero, one, zero, zero, zero, -one, zero],
        [zero, zero, zero, one, zero, zero, zero, -one],
    ]
    return np.column_stack([shift.real, shift.imag, twist, later_s]), np.array(jacobians).transpose(2, 0, 1)
