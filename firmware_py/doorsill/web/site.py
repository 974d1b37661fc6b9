"""An aggregator's part of the page: its appliances on the plan, and aligning them."""

from msgspec import Struct

from doorsill.fusion.placement import Placement, as_corners, as_points
from doorsill.shapes import Polygon
from doorsill.site.aggregator import Aggregator
from doorsill.site.roster import SiteDetails, SiteView
from doorsill.station.commands import Commands
from doorsill.station.snapshot import Snapshot
from doorsill.vision.sight import Sight
from doorsill.web.messages import Request, Routes, acting
from doorsill.web.role import RolePage, RoleState
from doorsill.web.viewers import Viewers

APPLIANCE_STATES = {
    "ok": "watching",
    "degraded": "sees poorly",
    "silent": "silent: its floor is unwatched",
    "aligning": "finding its place as people walk",
    "no overlap": "overlaps no other: place it in Set-up",
    "door": "lends its own crossings",
}
IN_DOUBT = "its place is in doubt: see Set-up"


class _Appliance(Struct):
    id: str


class SitePage(RolePage):
    def __init__(self, commands: Commands, aggregator: Aggregator) -> None:
        self._commands = commands
        self._aggregator = aggregator
        aggregator.change_settings = commands.carry_shapes

    def routes(self, viewers: Viewers) -> Routes:
        return {"POST /api/align": acting(self._align), "POST /api/keep-place": acting(self._keep_place)}

    def state(self, snapshot: Snapshot) -> RoleState:
        details = snapshot.health.details
        assert isinstance(details, SiteDetails)
        site = self._commands.call(self._aggregator.view)
        facts = [
            (
                f"{number} · {site.names.get(it.id, it.id)}",
                IN_DOUBT if it.in_doubt and it.state != "silent" else APPLIANCE_STATES[it.state],
            )
            for number, it in enumerate(site.appliances, 1)
        ]
        return RoleState(facts, site=site, unwatched=details.unwatched)

    def sight(self) -> Sight:
        return Sight.of_heads(_footprints(self._commands.call(self._aggregator.view)))

    def _align(self, request: Request) -> None:
        name = request.json(_Appliance).id
        self._commands.order(f"align {name!r:.70} by walking", lambda: self._aggregator.realign(name))

    def _keep_place(self, request: Request) -> None:
        name = request.json(_Appliance).id
        self._commands.order(f"keep the place of {name!r:.70}", lambda: self._aggregator.keep_place(name))


def _footprints(site: SiteView) -> list[Polygon]:
    footprints = []
    for appliance in site.appliances:
        if appliance.position is not None and appliance.heading_deg is not None:
            placed = Placement(appliance.position, appliance.heading_deg).carry(as_points(appliance.footprint))
            footprints.append(as_corners(placed))
    return footprints
