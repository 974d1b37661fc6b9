"""Where each of a site's appliances is, from the fits between them, their anchors and what the owner says.

One rule keeps the shapes on the real floor. Before anything changes, the appliances that agree are anchored where they
are. Afterwards, an appliance counts only if `vote` can place it by those anchors.
"""

from collections.abc import Collection

from msgspec import Struct

from doorsill.errors import DoorsillError
from doorsill.fusion.anchors import AGREE_M, NEW_POSE_M, Node, Standing, is_within, looks_moved, vote
from doorsill.fusion.matching import Fit, Quality, assumed_fit
from doorsill.fusion.overlaps import Contradiction, Overlaps
from doorsill.fusion.placement import ORIGIN, SAME_PLACE_M, Placement
from doorsill.fusion.pose_graph import Fits, Pair, Prior, Solved, adjust, chain, components
from doorsill.fusion.renumbering import Renumbering, overruling_pin, renumberings

SAME_LAG_S = 0.01  # a smaller change is noise
AT_ANCHOR_M = 0.08  # an anchor is not moved by less, or the noise of the fits would make the frame creep
MOST_REMOVED = 256


class SavedFit(Struct, frozen=True):
    pair: Pair
    placement: Placement
    lag_s: float


class SavedPlaces(Struct, frozen=True):
    places: dict[str, Node] = {}
    removed: dict[str, Node] = {}
    fits: list[SavedFit] = []


class Places:
    placements: dict[str, Placement]  # of those that are fused; it is replaced, never changed
    lags_s: dict[str, float]  # likewise
    counting: Collection[str]  # those of them whose places can be trusted
    groups: dict[str, int]  # equal for those that agree with each other
    frames: dict[str, int]  # for each of `placements`, the frame of the anchors that hold it, or 0

    def __init__(self, saved: SavedPlaces) -> None:
        self.nodes = dict(saved.places)
        self.removed = dict(saved.removed)  # they keep their anchors, in case they come back
        self.overlaps = Overlaps({fit.pair: assumed_fit(fit.placement, fit.lag_s) for fit in saved.fits})
        self.to_seek: set[str] = set()  # the owner doubts their guesses
        self.has_new_frame = False  # nothing that was measured before belongs on this floor
        for name, node in self.nodes.items():
            self.overlaps.watch_afresh(name, node)
        self.solve()

    @property
    def is_adrift(self) -> bool:
        return any(node.standing is Standing.ADRIFT for node in self.nodes.values())

    def saved(self) -> SavedPlaces:
        firm = self.overlaps.fits_of(Quality.FIRM)
        return SavedPlaces(
            self.nodes, self.removed, [SavedFit(pair, fit.placement, fit.lag_s) for pair, fit in firm.items()]
        )

    def outline(self) -> object:
        """A summary of the places that changes with any news, but not when they are only refined."""
        nodes = self.nodes.values()
        states = [
            (it.standing, it.frame, it.run, it.is_given_anew, not it.disturbed_m, not it.footprint) for it in nodes
        ]
        return states, [*self.placements], [*self.overlaps.fits_of(Quality.FIRM)]

    def is_in_doubt(self, name: str) -> bool:
        """Whether an appliance is on the plan, but may not be where that shows it."""
        return name not in self.counting and self.nodes[name].shown is not None

    def missed_pins(self) -> dict[str, str | None]:
        """The appliances that walking puts away from their pins, each with the pin that overrules it, if one does."""
        missed = {}
        for name in self.placements:
            node = self.nodes[name]
            if node.is_pinned and not node.is_at_pin:
                holder = overruling_pin(name, self.nodes, self.frames)
                if holder or not node.is_given_anew:
                    missed[name] = holder
        return missed

    def retyped(self, given: dict[str, Placement | None], pinned: Collection[str]) -> dict[str, Placement]:
        """The places that the owner has newly typed or pinned."""
        known = {name: self.nodes.get(name) or Node() for name in given}
        return {
            name: place
            for name, place in given.items()
            if place and (place != known[name].given or (name in pinned and not known[name].is_pinned))
        }

    def pending(self) -> list[Renumbering]:
        return renumberings(self.nodes, self.frames, self.overlaps.fits_of(Quality.FIRM))

    # What the owner does.

    def configure(self, given: dict[str, Placement | None], pinned: Collection[str], has_shapes: bool) -> None:
        """Take the site file's appliances."""
        said = {name: (place, name in pinned) for name, place in given.items()}
        if said != {name: (node.given, node.is_pinned) for name, node in self.nodes.items()}:
            self.settle()
        self._set_members([*given], has_shapes)
        retyped = self.retyped(given, pinned)
        for name, node in self.nodes.items():
            place, is_pinned = said[name]
            if (place, is_pinned) != (node.given, node.is_pinned):
                node.is_given_anew = False
            node.given = place
            node.is_pinned = is_pinned
        for name, place in retyped.items():
            self._give_place(name, place)
        self._choose_origin(has_shapes)
        self.solve()
        self._release_dragged(retyped)

    def realign(self, name: str) -> None:
        """Place an appliance afresh, since the owner says that it has moved. Its anchor is kept, in case it has not."""
        node = self.nodes[name]
        if node.is_pinned:
            raise DoorsillError("this camera is pinned; unpin it and save, and then align it")
        if len(self.nodes) == 1:
            raise DoorsillError("this camera has no neighbour to be aligned with, so it keeps its place")
        self.settle()
        mates = [other for other, it in self.nodes.items() if node.frame and it.frame == node.frame and other != name]
        if node.standing is Standing.DISPUTED and not node.placement:
            # Where walking cannot decide between two, this does.
            rivals = [it for it in mates if len(mates) == 1 or (min(it, name), max(it, name)) in self.overlaps.fits]
            if len(rivals) == 1 and self.nodes[rivals[0]].standing is Standing.DISPUTED:
                self._vouch(self.nodes[rivals[0]], self.nodes[rivals[0]].prior)
        if mates:
            node.standing = Standing.RELEASED
        self.to_seek.add(name)
        self._start_over(name)
        self.solve()

    def confirm(self, name: str) -> None:
        """Have an appliance count, since the owner says that it is where the plan shows it."""
        if self.is_adrift:
            self._found_frame()
        elif name not in self.placements:
            self._vouch(self.nodes[name], self.nodes[name].shown)
        self.solve()

    def renumber(self, renumbering: Renumbering) -> None:
        self.settle()
        renumbering.apply(self.nodes | self.removed)
        self.solve()

    # What the appliances and the people show.

    def note_sign(self, name: str, shift_m: float) -> None:
        """Note a sign that an appliance may have moved: it has restarted, or found a new pose."""
        self.settle()
        node = self.nodes[name]
        if node.frame:
            node.disturbed_m = max(node.disturbed_m, shift_m)

    def note_contradiction(self, contradiction: Contradiction) -> None:
        """Drop all fits of both appliances, since an old fit would vouch for one that has moved."""
        self.solve()
        self.settle()
        one, other = (self.nodes[name] for name in contradiction.pair)
        for node, neighbour in ((one, other), (other, one)):
            if node.frame and not looks_moved([neighbour], beside=[node]):
                node.standing = Standing.RELEASED if looks_moved([node], beside=[neighbour]) else Standing.DISPUTED
        for name in contradiction.pair:
            self.overlaps.unlink(name)
            self.overlaps.views[name].walks.forget_before(contradiction.since)
        self.solve()

    def note_mistaken(self, pair: Pair) -> None:
        """A pair's old fit was wrong, so their anchors disagree though neither has moved. Release the later one."""
        members = [node for name, node in self.nodes.items() if name in pair]
        first, later = sorted(members, key=lambda node: not node.is_pinned)
        if first.standing is later.standing is Standing.ANCHORED:
            later.standing = Standing.RELEASED

    def note_measured(self, pairs: Collection[Pair]) -> None:
        """These pairs have a new firm fit, which `solve` has used. Clear their signs of a move, and their new pins."""
        backed = {name for pair in self._used if self._holders.issuperset(pair) for name in pair}
        for name, other in (way for pair in pairs for way in (pair, pair[::-1])):
            self.to_seek.discard(name)
            node = self.nodes[name]
            # One that holds the frame with others has been measured only if this fit is to one of them.
            if node.placement and (name not in backed or other in self._holders):
                if node.disturbed_m and node.standing is Standing.ANCHORED:
                    _follow(node, node.placement, node.frame)
                node.disturbed_m = 0.0
                node.is_given_anew &= node.is_pinned and not node.is_at_pin

    def settle(self, names: Collection[str] | None = None) -> None:
        """Anchor each appliance that agrees with a neighbour, where it is now. `names` limits that to some of them."""
        for group in components(self.nodes, (pair for pair, fit in self._used.items() if fit.quality >= Quality.FIRM)):
            chosen = [name for name in group if names is None or name in names]
            if chosen and len(group) > 1 and not self._holders.isdisjoint(group) and not self.is_adrift:
                frame = self.frames[group[0]] or self._unused_frame()
                self.frames |= dict.fromkeys(group, frame)
                for name in chosen:
                    node = self.nodes[name]
                    if node.placement and not self._stays_at_pin(name):
                        _follow(node, node.placement, frame)

    def solve(self) -> None:
        """Work out every placement from the fits, held in place by the priors that win the vote."""
        self._used = self._usable_fits()
        self._holders: set[str] = set()  # those whose priors decide where their group lies
        self.frames = {}
        solved: dict[str, Solved] = {}
        for group in components(self.nodes, self._used):
            members = set(group)
            fits = {pair: fit for pair, fit in self._used.items() if pair[0] in members}
            layout = chain(group, fits)
            if priors := vote(self.nodes, layout):
                solved |= adjust(layout, fits, priors, self.nodes[group[0]].lag_s)
                self._holders |= priors.keys()
                self.frames |= dict.fromkeys(group, self.nodes[next(iter(priors))].frame)
                self._clear_suspects(fits, priors)
        for name, node in self.nodes.items():
            _take(node, solved.get(name))
        self.lags_s = {name: node.lag_s for name, node in self.nodes.items()}
        self.placements = {}
        for name, node in self.nodes.items():
            if node.placement:
                is_at_pin = node.is_at_pin or self._stays_at_pin(name)
                self.placements[name] = node.given if node.given and is_at_pin else node.placement
        self.counting = () if self.is_adrift else self.placements
        agreed = [pair for pair, fit in self.overlaps.fits.items() if _agree(fit, *map(self.placements.get, pair))]
        numbers = {name: number for number, name in enumerate(self.nodes)}
        self.groups = {name: numbers[group[0]] for group in components(self.nodes, agreed) for name in group}

    def _set_members(self, names: list[str], has_shapes: bool) -> None:
        for name in self.nodes.keys() - set(names):
            node = self.nodes[name]
            self.overlaps.forget(name)
            if node.prior and node.footprint and node.standing is not Standing.ADRIFT:
                standing = Standing.RELEASED if node.frame else Standing.GUESSED
                self.removed[name] = Node(standing, node.prior, node.frame, footprint=node.footprint, run=node.run)
        before = self.nodes
        self.nodes = {}
        for name in names:
            self.nodes[name] = before.get(name) or (self.removed.pop(name, Node()) if has_shapes else Node())
            if name not in before:
                self.overlaps.watch_afresh(name, self.nodes[name])
        self.removed = dict([*self.removed.items()][-MOST_REMOVED:])

    def _give_place(self, name: str, place: Placement) -> None:
        node = self.nodes[name]
        node.is_given_anew = True
        has_agreed = any(
            other.frame == node.frame for other in (self.nodes | self.removed).values() if other is not node
        )
        if not node.frame or not (has_agreed or len(self.nodes) == 1):
            if not is_within(SAME_PLACE_M, place, node.placement or node.prior):
                self._start_over(name)
            node.guess(place)
            node.is_given_anew = node.is_pinned
        elif is_within(AGREE_M, place, node.prior):
            if node.standing is not Standing.ANCHORED:
                self._vouch(node, node.prior)
            node.is_given_anew = not is_within(SAME_PLACE_M, place, node.placement or node.prior)
        elif node.disturbed_m > NEW_POSE_M:
            self._vouch(node, place)
            self._start_over(name)
        else:  # only people who walk from now on can tell whether it has been moved
            self.overlaps.watch_afresh(name, node)

    def _release_dragged(self, retyped: dict[str, Placement]) -> None:
        """Release anchored appliances that have a new place and no pin. They may have moved, or only been dragged."""
        moves = {renumbering.frame: renumbering.move for renumbering in self.pending()}
        for name, place in retyped.items():
            node = self.nodes[name]
            if node.frame and node.prior and node.is_given_anew and not node.is_pinned:
                if not is_within(AGREE_M, place, moves.get(node.frame, ORIGIN) @ node.prior):
                    node.standing = Standing.RELEASED
                    self._start_over(name)
                elif node.frame not in moves:
                    node.is_given_anew = False
        if retyped:
            self.solve()

    def _choose_origin(self, has_shapes: bool) -> None:
        """Where nothing has a place, the first appliance's floor frame becomes the site's."""
        for node in self.nodes.values():
            if node.standing is Standing.ADRIFT and any(it.prior for it in self.nodes.values() if it is not node):
                node.guess(None)
        if self.nodes and not any(node.prior for node in self.nodes.values()):
            first = next(iter(self.nodes.values()))
            first.standing = Standing.ADRIFT
            first.prior = ORIGIN
        if self.is_adrift and not (has_shapes and self.removed):
            self._found_frame()

    def _found_frame(self) -> None:
        self.has_new_frame = bool(self.removed)
        self.removed = {}
        for node in self.nodes.values():
            if node.standing is Standing.ADRIFT:
                node.anchor(ORIGIN, self._unused_frame())

    def _vouch(self, node: Node, place: Placement | None) -> None:
        """Anchor an appliance on the owner's word. The further it is from its old anchor, the sooner it gives way."""
        if place and node.prior:
            node.disturbed_m = place.distance_m(node.prior)
            node.anchor(place, node.frame or self._unused_frame())
            node.is_given_anew &= node.is_pinned

    def _start_over(self, name: str) -> None:
        self.overlaps.unlink(name)
        self.overlaps.watch_afresh(name, self.nodes[name])

    def _unused_frame(self) -> int:
        return 1 + max(node.frame for node in (*self.nodes.values(), *self.removed.values()))

    def _stays_at_pin(self, name: str) -> bool:
        """Whether a pin stands on the owner's word alone, since it has never agreed with the others."""
        node = self.nodes[name]
        return node.is_pinned and not node.frame and bool(overruling_pin(name, self.nodes, self.frames))

    def _usable_fits(self) -> Fits:
        """The fits to solve with. A rough one never moves an anchor, and one between two frames must wait."""
        usable = {}
        groups = {name: [name] for name in self.nodes}
        frames = {name: node.frame * (node.standing is Standing.ANCHORED) for name, node in self.nodes.items()}
        for (own, other), fit in sorted(self.overlaps.fits.items(), key=lambda item: item[1].quality < Quality.FIRM):
            is_rough = fit.quality < Quality.FIRM
            if frames[own] and frames[other] and (is_rough or frames[own] != frames[other]):
                continue
            nodes = self.nodes[own], self.nodes[other]
            if is_rough and nodes[0].frame and nodes[1].frame and not _agree(fit, nodes[0].prior, nodes[1].prior):
                continue
            usable[own, other] = fit
            if groups[own] is not groups[other]:
                joined = groups[own] + groups[other]
                groups |= dict.fromkeys(joined, joined)
                frames |= dict.fromkeys(joined, frames[own] or frames[other])
        return usable

    def _clear_suspects(self, fits: Fits, priors: dict[str, Prior]) -> None:
        """Trust two anchors again once a firm fit bears them out."""
        for pair, fit in fits.items():
            if fit.quality >= Quality.FIRM and all(name in priors and self.nodes[name].frame for name in pair):
                for name in pair:
                    self.nodes[name].standing = Standing.ANCHORED


def _agree(fit: Fit, own: Placement | None, other: Placement | None) -> bool:
    """Whether two places put the heads of their overlap where the fit does."""
    if not (own and other):
        return False
    fitted = other @ fit.placement
    return abs(own.origin - fitted.origin + (own.turn - fitted.turn) * fit.centre) < AGREE_M


def _follow(node: Node, place: Placement, frame: int) -> None:
    is_at_anchor = node.frame and is_within(AT_ANCHOR_M, place, node.prior)
    node.anchor(node.prior if node.prior and is_at_anchor else place, frame)


def _take(node: Node, solved: Solved | None) -> None:
    """Give a node its solved place and lag. Changes that are only noise are left out, so that the plan stays still."""
    if not solved:
        node.placement = None
        return
    if solved.placement == node.prior or not is_within(SAME_PLACE_M, solved.placement, node.placement):
        node.placement = solved.placement
    if abs(solved.lag_s - node.lag_s) > SAME_LAG_S:
        node.lag_s = solved.lag_s
