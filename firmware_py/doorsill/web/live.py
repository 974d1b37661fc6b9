"""The Live tab: what it asks for ten times a second, and its buttons. Nothing here runs unless it is asked."""

import time

from msgspec import Struct
from msgspec.structs import astuple

from doorsill.station.commands import Commands
from doorsill.station.walk_tests import WalkTest
from doorsill.web.health import describe_health
from doorsill.web.messages import Response, Routes, acting, json_response
from doorsill.web.role import RolePage
from doorsill.web.viewers import Viewers


class _Occupancy(Struct):
    count: int
    space: str = ""


class _Pause(Struct):
    seconds: int


def _walk_test(test: WalkTest | None) -> dict[str, object] | None:
    """What the Live tab shows of a walk test, or None unless one is running."""
    if not test or test.end_t is not None:
        return None
    return {"id": test.id, "is_recording": bool(test.clip and test.clip.is_open)}


def _state(commands: Commands, role_page: RolePage) -> Response:
    now = commands.snapshot()
    own = role_page.state(now)
    lines = [
        {
            "name": it.name,
            "in": it.lifetime[0],
            "out": it.lifetime[1],
            "today_in": it.today[0],
            "today_out": it.today[1],
        }
        for it in now.lines
    ]
    return json_response(
        {
            "name": now.config.shown_name,
            "revision": now.revision,
            "today": now.config.calendar.day_of(time.time()),
            "passed_today": now.today,
            "health": describe_health(now, own.facts),
            "occupancy": now.occupancy.shown_count,
            "uncertain": now.occupancy.uncertain,
            "lines": lines,
            "zones": [{"name": name, "count": zone and zone.count} for name, zone in now.zones.items()],
            "people": now.people,
            "view": own.view,
            "site": own.site,
            "unwatched": own.unwatched,
            "walk_test": _walk_test(now.walk_test),
        }
    )


def routes(commands: Commands, role_page: RolePage, viewers: Viewers) -> Routes:
    return {
        "GET /api/live": viewers.share(lambda: _state(commands, role_page)),
        "POST /api/occupancy": acting(lambda request: commands.set_occupancy(*astuple(request.json(_Occupancy)))),
        "POST /api/pause": acting(lambda request: commands.pause(request.json(_Pause).seconds)),
        "POST /api/start-from-zero": acting(lambda _: commands.start_from_zero()),
    }
