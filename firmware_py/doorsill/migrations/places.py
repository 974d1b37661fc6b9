"""A site's places, as releases 0.1 and 0.2 stored them.

0.1 kept links under "alignment": each appliance's place in a neighbour's frame. 0.2 kept whole places under "places",
with a copy of the links. It trusts those places only while the copy is equal to the links, since otherwise 0.1 has run
after it. This release adds fields to 0.2's record, and never writes links of its own.
"""

import cmath
import math
from typing import Any, Protocol, TypeVar

from msgspec import Struct, convert, to_builtins

from doorsill.shapes import Point

T = TypeVar("T")
Record = dict[str, Any]


class Memory(Protocol):
    def recall(self, key: str, kind: type[T]) -> T | None: ...


class _Place(Struct, frozen=True):
    position: Point = (0.0, 0.0)
    heading_deg: float = 0.0

    def carry(self, inner: "_Place") -> "_Place":
        at = complex(*self.position) + cmath.rect(1, math.radians(self.heading_deg)) * complex(*inner.position)
        return _Place((at.real, at.imag), math.remainder(self.heading_deg + inner.heading_deg, 360))

    def inverse(self) -> "_Place":
        x, y = self.position
        return _Place(heading_deg=-self.heading_deg).carry(_Place((-x, -y)))


class _Link(Struct, frozen=True):
    neighbour: str
    placement: _Place
    final: bool = False


class _Appliance(Struct):
    placement: _Place | None
    given: _Place | None = None
    is_settled: bool = False
    lag_s: float = 0.0
    neighbours: list[str] = []
    footprint: list[Point] = []


class _Stored(Struct):
    places: dict[str, _Appliance]
    links: dict[str, _Link]
    version: int = 0


def upgraded_places(memory: Memory, given: object) -> Record | None:
    """What an earlier release stored last, in today's form. None if today's record is the latest, or there is none.

    `given` has the site file's place of each appliance, or None.
    """
    stored = memory.recall("places", _Stored)
    links = _links(memory)
    if stored and stored.links == links:
        return None if stored.version else _upgraded(stored.places)
    return _upgraded(_chained(links, convert(to_builtins(given), dict[str, _Place | None]))) if links else None


def readable_by_0_2(memory: Memory, record: Record) -> Record:
    """Today's record, with the fields that 0.2 needs after a failed update."""
    places = record["places"]
    for node in places.values():
        node["neighbours"] = []
    for one, other in (fit["pair"] for fit in record["fits"]):
        if "placement" in places[one] and "placement" in places[other]:
            places[one]["neighbours"].append(other)
            places[other]["neighbours"].append(one)
    for node in places.values():
        node["is_settled"] = bool(node["neighbours"]) or "frame" in node
        if not node["neighbours"]:
            node["placement"] = node.get("prior")
    return record | {"links": to_builtins(_links(memory))}


def _links(memory: Memory) -> dict[str, _Link]:
    return memory.recall("alignment", dict[str, _Link]) or {}


def _chained(links: dict[str, _Link], given: dict[str, _Place | None]) -> dict[str, _Appliance]:
    """0.1's links hang on the given places or, with none, on the first appliance."""
    placed = {name: place for name, place in given.items() if place} or dict.fromkeys([*given][:1], _Place())
    appliances = {name: _Appliance(place, given[name]) for name, place in placed.items()}
    while ready := [name for name in given.keys() & links.keys() - placed.keys() if links[name].neighbour in placed]:
        for name in ready:
            link = links[name]
            placed[name] = placed[link.neighbour].carry(link.placement)
            appliances[name] = _Appliance(placed[name], is_settled=True, neighbours=[link.neighbour])
            appliances[link.neighbour].is_settled = True
    return appliances


def _upgraded(appliances: dict[str, _Appliance]) -> Record:
    """Settled places become anchors, in one frame for each group of neighbours."""
    placed = {name: appliance.placement for name, appliance in appliances.items() if appliance.placement}
    pairs = {(min(name, it), max(name, it)) for name in placed for it in appliances[name].neighbours if it in placed}
    frames = {name: number for number, name in enumerate(placed, 1) if appliances[name].is_settled}
    fits = []
    for own, other in sorted(pairs):
        joined = frames.get(own), frames.get(other)
        frames = {name: frames.get(own, frame) if frame in joined else frame for name, frame in frames.items()}
        lag_s = appliances[own].lag_s - appliances[other].lag_s
        fits.append({"pair": (own, other), "placement": placed[other].inverse().carry(placed[own]), "lag_s": lag_s})
    places = {
        name: to_builtins(appliance)
        | {
            "standing": "anchored" if name in frames else "guessed" if name in placed else "unplaced",
            "prior": appliance.placement,
            "frame": frames.get(name, 0),
        }
        for name, appliance in appliances.items()
    }
    return {"places": to_builtins(places), "fits": to_builtins(fits)}
