"""How each of a site's appliances is doing, as `health` and the page tell it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from doorsill.fusion.anchors import Standing
from doorsill.fusion.places import Places
from doorsill.fusion.site import Site
from doorsill.results import Unwatched
from doorsill.shapes import Point
from doorsill.vision.grid import Grid

SILENT_S = 3.0
REFUSAL_SHOWN_S = 10.0
LATE_SHARE = 0.3  # of recent grids; more late ones than this are a fault of the network
RECENT_GRIDS = 50

ApplianceState = Literal["ok", "degraded", "silent", "aligning", "no overlap", "door"]
Naming = Callable[[str], str]  # what a sentence calls an appliance, by its id

PROBLEMS = {
    "silent": "No grids come from {}; check power, network and camera.",
    "degraded": "Little can be seen by {}; look for sunlight or a covered lens.",
    "aligning": "No place is known for {}; walk about where views overlap, or give position and heading_deg.",
    "no overlap": "No overlap with a placed appliance was found for {}; give position and heading_deg, or doors.",
    "late": "Many grids from {} come too late to use; check the network.",
}
# Why an appliance that is on the plan does not count.
DOUBTS = {
    Standing.DISPUTED: "One of {} has been moved; walk through each overlap, and if that does not show which, "
    "choose Align by walking for the one that was moved.",
    Standing.ADRIFT: "The lines and areas were drawn for other appliances than {}; "
    "check them against people walking in Set-up, and then choose Keep this place.",
}
ANY_DOUBT = "The place of {} is in doubt; walk about where views overlap, or check it and choose Keep this place."


class AlignedPlace(Struct, frozen=True):
    x: float
    y: float
    heading_deg: float


class SiteDetails(Struct, frozen=True):
    """An aggregator's further fields of `health`."""

    appliances: Mapping[str, ApplianceState]
    silent: tuple[str, ...]
    aligned: Mapping[str, AlignedPlace]
    unwatched: Unwatched


class ApplianceView(Struct, frozen=True):
    id: str
    state: ApplianceState
    position: Point | None = None
    heading_deg: float | None = None
    aligned: bool = False  # placed from people walking, not by the file
    agrees: bool = False  # people walking have matched its view with a neighbour's
    in_doubt: bool = False  # it is on the plan, but counts nothing
    footprint: tuple[Point, ...] = ()  # at head height, in its own floor frame


class SiteView(Struct, frozen=True):
    appliances: list[ApplianceView]
    cell_m: float
    cells: list[tuple[float, float, float]]  # x, y and probability
    others: list[str]  # the ids of the cameras that are online on the broker, but not in the site file
    names: dict[str, str]  # of both, by id, where they have one


@dataclass
class Member:
    """What has been heard from one appliance."""

    name: str
    joined_at: float
    latest: Grid | None = None
    heard_at: float = -math.inf
    late_share: float = 0.0
    refusal: str = ""
    refused_at: float = -math.inf

    def hear(self, grid: Grid, in_time: bool, now: float) -> None:
        self.latest = grid
        if in_time:
            self.heard_at = now
        self.late_share += ((0 if in_time else 1) - self.late_share) / RECENT_GRIDS

    def state(self, site: Site, now: float) -> ApplianceState:
        if not self.latest or now - self.heard_at > SILENT_S:
            return "silent"
        if self.name not in site.places.counting:
            return "no overlap" if site.alignment.overlaps_nothing(self.name) else "aligning"
        return "degraded" if self.latest.degraded else "ok"


def problems_of(
    members: Iterable[Member], states: dict[str, ApplianceState], places: Places, now: float, label: Naming
) -> list[str]:
    """A sentence for each kind of trouble, naming those who have it."""
    sentences: dict[str, list[str]] = {}
    for member in members:
        state = states[member.name]
        sentence = PROBLEMS.get("late" if state == "ok" and member.late_share > LATE_SHARE else state)
        if state != "silent" and places.is_in_doubt(member.name):
            standing = Standing.ADRIFT if places.is_adrift else places.nodes[member.name].standing
            sentence = DOUBTS.get(standing, ANY_DOUBT)
        if sentence and (member.latest or now - member.joined_at > SILENT_S):
            sentences.setdefault(sentence, []).append(member.name)
        if now - member.refused_at < REFUSAL_SHOWN_S:
            sentences.setdefault(f"A grid from {{}} was refused: {member.refusal}.", []).append(member.name)
    if len(sentences.get(DOUBTS[Standing.DISPUTED], ())) == 1:  # its rival has been removed, or is silent
        sentences.setdefault(ANY_DOUBT, []).extend(sentences.pop(DOUBTS[Standing.DISPUTED]))
    return [sentence.format(", ".join(map(label, names))) for sentence, names in sentences.items()]


def missed_pins_of(places: Places, label: Naming = repr) -> list[str]:
    sentences = []
    for name, holder in places.missed_pins().items():
        if holder:
            sentences.append(
                f"People walking contradict the pins of {label(holder)} and {label(name)}; "
                "unpin or correct whichever is wrong."
            )
        else:
            sentences.append(f"{label(name)} has been moved from its pin, and counts where it is now; unpin it.")
    return sentences
