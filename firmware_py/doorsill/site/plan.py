"""A site's configuration as fusion takes it, and the edits that give it new coordinates."""

from collections.abc import Mapping

from msgspec import to_builtins
from msgspec.structs import replace

from doorsill.config.schema import Config
from doorsill.fusion.field import Weights
from doorsill.fusion.placement import Placement
from doorsill.fusion.site import Plan
from doorsill.shapes import Polygon


def plan_of(config: Config) -> Plan:
    """Convert the settings, or raise a DoorsillError for a site that cannot be fused."""
    fused = [appliance for appliance in config.appliance if not appliance.doors]
    places = {one.id: one.position and Placement(one.position, one.heading_deg or 0.0) for one in fused}
    pinned = frozenset(one.id for one in fused if one.pinned)
    weights = Weights(config.fusion.past_weight, config.fusion.future_weight)
    return Plan(places, *config.shapes(), pinned=pinned, weights=weights)


def edits_for(config: Config, shapes: Mapping[Polygon, Polygon], guesses: Mapping[str, Placement]) -> dict[str, object]:
    """The edits to the settings that move these shapes and guesses. `shapes` has the new points by the old."""
    edits: dict[str, object] = {}
    for kind, entries in (("line", config.line), ("zone", config.zone), ("ignore", config.ignore)):
        if any(entry.points in shapes for entry in entries):
            edits[kind] = to_builtins([replace(it, points=shapes.get(it.points, it.points)) for it in entries])
    appliances = []
    for appliance in config.appliance:
        if appliance.id in guesses:
            x, y, heading_deg = guesses[appliance.id].rounded()
            appliance = replace(appliance, position=(x, y), heading_deg=heading_deg)
        appliances.append(replace(appliance, recording=""))  # which no edit may name, and every edit keeps
    return edits | {"appliance": to_builtins(appliances)} if guesses else edits
