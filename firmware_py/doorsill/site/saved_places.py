"""Keeps a site's places in the ledger: whole for this release, and as links for release 0.1 to fall back on."""

from msgspec import Struct

from doorsill.fusion.alignment import ORIGIN, Remembered
from doorsill.fusion.placement import Placement
from doorsill.ledger.ledger import Ledger

PLACES_KEY, LINKS_KEY = "places", "alignment"


class _OldLink(Struct, frozen=True):
    """An appliance's place in a neighbour's frame."""

    neighbour: str
    placement: Placement
    final: bool = False


class _Stored(Struct, frozen=True):
    places: dict[str, Remembered]
    links: dict[str, _OldLink]  # as written beside them; any others are newer, from release 0.1 or its backup


def recall_places(ledger: Ledger, given: dict[str, Placement | None]) -> dict[str, Remembered]:
    stored, links = ledger.recall(PLACES_KEY, _Stored), ledger.recall(LINKS_KEY, dict[str, _OldLink]) or {}
    if stored and stored.links == links:
        return stored.places
    placed = _anchors(given)
    neighbours: dict[str, list[str]] = {name: [] for name in given}
    while ready := [name for name in links.keys() & given.keys() - placed.keys() if links[name].neighbour in placed]:
        for name in ready:
            neighbour = links[name].neighbour
            placed[name] = placed[neighbour] @ links[name].placement
            neighbours[name].append(neighbour)
            neighbours[neighbour].append(name)
    return {
        name: Remembered(place, given[name], is_settled=bool(neighbours[name]), neighbours=tuple(neighbours[name]))
        for name, place in placed.items()
    }


def remember_places(ledger: Ledger, given: dict[str, Placement | None], places: dict[str, Remembered]) -> None:
    placed = {name: known.placement for name, known in places.items() if known.placement}
    anchors = [name for name in _anchors(given) if name in placed]
    links = {}
    if anchors:
        for name in sorted(placed.keys() - set(anchors)):
            nearest = min(anchors, key=lambda anchor: abs(placed[anchor].origin - placed[name].origin))
            links[name] = _OldLink(nearest, placed[nearest].inverse() @ placed[name], final=True)
    ledger.remember(PLACES_KEY, _Stored(places, links))
    ledger.remember(LINKS_KEY, links)


def _anchors(given: dict[str, Placement | None]) -> dict[str, Placement]:
    """What links hang on: the given places or, with none, the first appliance."""
    return {name: place for name, place in given.items() if place} or dict.fromkeys([*given][:1], ORIGIN)
