"""How each of a site's appliances is doing, for `health` and for the page."""

import math
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from doorsill.counting.shapes import Point
from doorsill.fusion.alignment import Alignment
from doorsill.vision.grid import Grid

SILENT_S = 3.0
FAULT_SHOWN_S = 10.0
LATE_SHARE = 0.3

State = Literal["ok", "degraded", "silent", "aligning", "no overlap", "door"]

PROBLEMS: dict[State, str] = {
    "silent": "is silent, so its floor is unwatched; look at its own health",
    "degraded": "can see little, so its floor is unwatched; look at its own health",
    "aligning": "is not placed yet; walk about where its view overlaps a neighbour's, or give its position",
    "no overlap": "overlaps no placed appliance, so it is left out; give its position and heading_deg, or its doors",
}


class ApplianceView(Struct):
    id: str
    state: State
    position: Point | None
    heading_deg: float | None
    aligned: bool  # placed from people walking, not by the file
    footprint: list[Point]  # at head height, in its own floor frame


class SiteView(Struct):
    appliances: list[ApplianceView]
    cell_m: float
    cells: list[tuple[float, float, float]]  # x, y and probability, where that is 0.02 or more
    others: list[str]  # the ids that are online on the broker but not in the site file


@dataclass
class Member:
    """What has been heard from one appliance."""

    name: str
    latest: Grid | None = None
    heard: float = -math.inf
    late_share: float = 0.0
    refusal: str = ""
    refused: float = -math.inf

    def hear(self, grid: Grid, in_time: bool, now: float) -> None:
        self.latest = grid
        self.heard = now if in_time else self.heard
        self.late_share += 0.02 * ((not in_time) - self.late_share)

    def state(self, alignment: Alignment, now: float) -> State:
        if not self.latest or now - self.heard > SILENT_S:
            return "silent"
        if self.name not in alignment.placements:
            return "no overlap" if alignment.overlaps_nothing(self.name) else "aligning"
        return "degraded" if self.latest.degraded else "ok"

    def problem(self, state: State, now: float) -> str | None:
        if now - self.refused < FAULT_SHOWN_S:
            return f"a grid from appliance {self.name!r} was refused: {self.refusal}"
        if state == "ok" and self.late_share > LATE_SHARE:
            return f"many grids from appliance {self.name!r} come too late to use; check its network"
        return f"appliance {self.name!r} {PROBLEMS[state]}" if state in PROBLEMS else None

    def footprint(self) -> list[Point]:
        return self.latest.corners() if self.latest else []
