"""New coordinates for a frame in which nothing has really moved. Its shapes and its heat map are carried along."""

from collections import Counter

import numpy as np
from msgspec import Struct

from doorsill.fusion.anchors import AGREE_M, Node, Standing, is_within
from doorsill.fusion.placement import ORIGIN, SAME_PLACE_M, Placement, as_corners, as_points
from doorsill.fusion.pose_graph import Fits
from doorsill.shapes import Polygon
from doorsill.vision.arrays import Points


class Renumbering(Struct, frozen=True):
    frame: int
    move: Placement  # the old coordinates, in the new
    names: frozenset[str]  # the appliances that it moves
    new_frame: int

    def carry(self, nodes: dict[str, Node], points: Points) -> Points:
        """Convert points to the new coordinates. Each goes with the appliance whose view is nearest to it."""
        nearest_m = np.full(len(points), np.inf)
        is_carried = np.zeros(len(points), bool)
        for name, node in nodes.items():
            if place := node.placement or node.prior:
                apart_m = abs(points - place.carry(as_points(node.footprint or [(0, 0)])).mean())
                is_carried[apart_m < nearest_m] = self._moves(name, node)
                nearest_m = np.minimum(nearest_m, apart_m)
        return np.where(is_carried, self.move.carry(points), points)

    def carry_shape(self, nodes: dict[str, Node], shape: Polygon) -> Polygon:
        """Convert a whole shape as its middle goes, to the millimetre."""
        points = as_points(shape)
        middle = points.mean(keepdims=True)
        if abs(self.carry(nodes, middle) - self.move.carry(middle)) > 0 or self.move == ORIGIN:
            return shape
        return as_corners(self.move.carry(points).round(3))

    def guesses(self, nodes: dict[str, Node]) -> dict[str, Placement]:
        """What the site file should now say of the appliances that it gives an unpinned place."""
        guessed = {
            name: node for name, node in nodes.items() if node.given and not (node.is_pinned or node.is_given_anew)
        }
        return {
            name: self.move @ node.placement
            for name, node in guessed.items()
            if name in self.names and node.placement and node.standing is Standing.ANCHORED
        }

    def apply(self, nodes: dict[str, Node]) -> None:
        for name, node in nodes.items():
            if self._moves(name, node):
                node.prior = node.prior and self.move @ node.prior
                node.placement = node.placement and self.move @ node.placement
                if node.is_given_anew and is_within(SAME_PLACE_M, node.prior, node.given):
                    node.prior = node.given
                node.frame = node.frame and self.new_frame
                # A pin is asked for until a neighbour has measured it, since the camera may really have been moved.
                node.is_given_anew &= node.is_pinned or node.standing is not Standing.ANCHORED

    def _moves(self, name: str, node: Node) -> bool:
        return name in self.names or node.frame == self.frame


def overruling_pin(name: str, nodes: dict[str, Node], frames: dict[str, int]) -> str | None:
    """Another appliance whose pin already gives the coordinates of this one's frame."""
    mates = (other for other, frame in frames.items() if other != name and frame == frames[name])
    return next((other for other in mates if nodes[other].is_at_pin), None)


def renumberings(nodes: dict[str, Node], frames: dict[str, int], firm_fits: Fits) -> list[Renumbering]:
    """At most one for each frame. `frames` has that of each placed appliance.

    A new pin asks for one, and so do new places for all of a frame's anchors at once. So does a fit that joins two
    frames: the one with no pin, or else the smaller, takes the other's coordinates.
    """
    moves: dict[int, tuple[Placement, int]] = {}
    linked = {name for pair in firm_fits for name in pair}
    untouched = {node.frame for node in nodes.values() if not node.is_given_anew or node.placement is None}
    for name in sorted(frames, key=lambda name: not nodes[name].is_pinned):
        node = nodes[name]
        if not (frames[name] and node.is_given_anew and node.given and node.placement):
            continue
        if node.standing is Standing.ANCHORED:
            is_asked = node.is_pinned or node.frame not in untouched
        else:
            is_asked = node.is_pinned and name in linked
        is_there = is_within(SAME_PLACE_M, node.placement, node.given)
        if is_asked and not is_there and not overruling_pin(name, nodes, frames):
            moves.setdefault(frames[name], (node.given @ node.placement.inverse(), frames[name]))

    sizes = Counter(frames.values())
    pinned = {frame for name, frame in frames.items() if nodes[name].is_at_pin}
    for pair, fit in firm_fits.items():
        own, other = (nodes[name].placement for name in pair)
        if own and other and frames[pair[0]] != frames[pair[1]]:
            loser, winner = sorted((frames[name] for name in pair), key=lambda it: (it in pinned, sizes[it], -it))
            fitted = other @ fit.placement
            move = ORIGIN if is_within(AGREE_M, fitted, own) else fitted @ own.inverse()
            moves.setdefault(loser, (move if loser == frames[pair[0]] else move.inverse(), winner))

    members = {name: frames.get(name, node.frame) for name, node in nodes.items()}
    return [
        Renumbering(frame, move, frozenset(name for name in nodes if members[name] == frame), new_frame)
        for frame, (move, new_frame) in moves.items()
    ]
