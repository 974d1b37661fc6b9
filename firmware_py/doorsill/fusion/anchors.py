"""What ties a site's frame to the real floor.

People walking show only how appliances lie to each other. Where that layout lies under the lines and zones is decided
by a vote. An appliance that has agreed with a neighbour has an *anchor*, which is the place that it had then. Anchors
that still agree with each other have not moved, so the largest camp of them holds the frame, and the rest give way.
Where no camp wins, nothing is guessed.
"""

from collections.abc import Sequence
from enum import Enum

import numpy as np
from msgspec import Struct

from doorsill.fusion.placement import LEVER_M, Placement
from doorsill.fusion.pose_graph import Prior, components, poses_of
from doorsill.shapes import Point
from doorsill.vision.arrays import Floats

AGREE_M = 0.15  # two places are as good as one when they are this near
CAMP_M = 0.2  # anchors agree to this distance; less, and the noise of a fresh fit would part them
RIVAL_M = 0.4  # a fit can creep this far as it is refined, so only a larger step shows that a camera was moved
RESTART_M = 0.03  # a restart is as much a sign of a move as a footprint that shifts this far
NEW_POSE_M = 0.1  # a footprint that shifts this far bears out an owner who says that the camera has been moved
CLEAR_SIGN = 2  # one appliance's sign of a move singles it out once it is this many times another's

# The nats that each metre from a prior costs.
FIRM_WEIGHT = 1000.0  # an anchor or a pin
GUESS_WEIGHT = 10.0
FIRST_FACTOR = 4  # of equals, the first holds its place
CONFIRMED_FACTOR = 10  # unless the fits show two other priors to be right,
CONFIRMED_M = 0.08  # to about this distance


class Standing(Enum):
    """How far an appliance's prior can be trusted."""

    UNPLACED = "unplaced"  # it has none
    GUESSED = "guessed"  # the owner gave it, and people walking may correct it
    ANCHORED = "anchored"  # the shapes are tied to it
    # The next two have an anchor but may have left it, so they count nothing until a vote places them.
    RELEASED = "released"  # the owner dragged it, added it again or asked for it to be aligned, or it was seen to move
    DISPUTED = "disputed"  # it stopped agreeing with a neighbour, and either may have moved
    ADRIFT = "adrift"  # it stands at the origin, because none of the appliances that the shapes were tied to is left


class Node(Struct, omit_defaults=True):
    """All that is known of one appliance's place. It is stored as it is."""

    standing: Standing = Standing.UNPLACED
    prior: Placement | None = None  # its guess or its anchor
    frame: int = 0  # shared by anchors that were measured against each other; 0 with no anchor
    placement: Placement | None = None  # as the fits and the vote have it; None if they do not say
    lag_s: float = 0.0
    given: Placement | None = None  # by the site file
    is_pinned: bool = False
    is_given_anew: bool = False  # and it has yet to be found there
    footprint: tuple[Point, ...] = ()  # at head height, in its own floor frame
    run: int | None = None
    disturbed_m: float = 0.0  # the largest sign of a move since a neighbour last measured its place

    @property
    def shown(self) -> Placement | None:
        """Where the plan has it, whether or not it counts."""
        return self.placement or (self.given if self.is_given_anew else self.prior)

    @property
    def is_at_pin(self) -> bool:
        return self.is_pinned and is_within(AGREE_M, self.placement, self.given)

    def anchor(self, place: Placement, frame: int) -> None:
        self.standing = Standing.ANCHORED
        self.prior = place
        self.frame = frame

    def guess(self, place: Placement | None) -> None:
        self.standing = Standing.GUESSED if place else Standing.UNPLACED
        self.prior = place
        self.frame = 0
        self.placement = None
        self.disturbed_m = 0.0


def is_within(limit_m: float, place: Placement | None, other: Placement | None) -> bool:
    return place is not None and other is not None and place.distance_m(other) < limit_m


def looks_moved(camp: Sequence[Node], beside: Sequence[Node]) -> bool:
    """Whether a camp shows clearly more sign of a move than those beside it. A power cut restarts all alike."""
    return min(node.disturbed_m for node in camp) > CLEAR_SIGN * min(node.disturbed_m for node in beside)


def vote(nodes: dict[str, Node], layout: dict[str, Placement]) -> dict[str, Prior]:
    """The priors that hold a group of linked appliances in place, or none if that cannot be known.

    Anchors that tie become DISPUTED, so that no later restart passes for the sign that decides between them.
    """
    members = sorted((name for name in nodes if name in layout), key=lambda name: not nodes[name].is_pinned)
    voters = [name for name in members if nodes[name].frame]
    if not voters:
        return _priors(nodes, layout, members)

    voters.sort(key=lambda name: (nodes[name].standing is not Standing.ANCHORED, nodes[name].disturbed_m))
    voters = [name for name in voters if nodes[name].frame == nodes[voters[0]].frame]
    apart_m = _disagreements_m(nodes, layout, voters)
    agreeing = [(voters[row], voters[column]) for row, column in np.argwhere(np.triu(apart_m < CAMP_M, 1)).tolist()]
    leader, *rivals = sorted(components(voters, agreeing), key=len, reverse=True)
    winners = [nodes[name] for name in leader]
    if len(leader) == 1 and not _has_standing(winners):
        return {}
    from_leader_m = dict(zip(voters, apart_m[np.isin(voters, leader)].min(axis=0), strict=True))
    for rival in rivals:
        is_creep = _has_standing(winners) and min(from_leader_m[name] for name in rival) < RIVAL_M
        if not (is_creep or _beats(winners, [nodes[name] for name in rival])):
            for name in (*leader, *rival):
                nodes[name].standing = Standing.DISPUTED
            return {}
    return _priors(nodes, layout, leader)


def _has_standing(camp: Sequence[Node]) -> bool:
    return any(node.standing is Standing.ANCHORED for node in camp)


def _beats(camp: Sequence[Node], rival: Sequence[Node]) -> bool:
    """Whether a camp outvotes its rival: by numbers, or else by evidence that all points one way."""
    if len(camp) != len(rival):
        return len(camp) > len(rival)
    if not _has_standing(camp) or looks_moved(camp, rival):
        return False
    return looks_moved(rival, camp) or not _has_standing(rival)


def _priors(nodes: dict[str, Node], layout: dict[str, Placement], names: list[str]) -> dict[str, Prior]:
    """The priors of those of these appliances that have one, weighted by how far each is trusted."""
    places = {name: place for name in names if (place := nodes[name].prior)}
    if not places:
        return {}
    apart_m = _disagreements_m(nodes, layout, [*places])
    np.fill_diagonal(apart_m, np.inf)
    factors = 1 + CONFIRMED_FACTOR * np.exp(-0.5 * (apart_m.min(axis=1) / CONFIRMED_M) ** 2)
    factors[0] += FIRST_FACTOR - 1
    return {
        name: Prior(place, factor * (FIRM_WEIGHT if nodes[name].frame or nodes[name].is_pinned else GUESS_WEIGHT))
        for (name, place), factor in zip(places.items(), factors.tolist(), strict=True)
    }


def _disagreements_m(nodes: dict[str, Node], layout: dict[str, Placement], names: list[str]) -> Floats:
    """For each two appliances, by how far their priors disagree on where the whole layout lies."""
    origins, turns = poses_of(prior @ layout[name].inverse() for name in names if (prior := nodes[name].prior))
    at = np.array([layout[name].origin for name in names])
    twists = turns[:, None] - turns
    shifts = origins[:, None] - origins + twists * (at[:, None] + at) / 2
    return np.asarray(np.hypot(abs(shifts), LEVER_M * abs(twists)))
