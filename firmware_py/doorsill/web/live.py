"""What the page asks for ten times a second. Nothing here runs unless it is asked, and viewers share the work."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from doorsill.vision.camera import Camera, Pose
from doorsill.vision.coverage import HEAD_HEIGHT_M
from doorsill.web import preview
from doorsill.web.health import describe_health
from doorsill.web.messages import Refusal, Request, Response, Route, Routes
from doorsill.web.settings import revision

if TYPE_CHECKING:
    from doorsill.station import Station

MAX_VIEWERS = 8
VIEWER_GONE_S = 3.0
FRESH_S = 0.08


class _Viewers:
    def __init__(self) -> None:
        self._last_seen: dict[str, float] = {}
        self._lock = threading.Lock()

    def admit(self, request: Request) -> None:
        viewer = request.client + request.query.get("viewer", "")
        with self._lock:
            now = time.monotonic()
            self._last_seen = {other: seen for other, seen in self._last_seen.items() if now - seen < VIEWER_GONE_S}
            if viewer not in self._last_seen and len(self._last_seen) >= MAX_VIEWERS:
                raise Refusal(
                    HTTPStatus.SERVICE_UNAVAILABLE, f"{MAX_VIEWERS} others are watching; wait for one to leave"
                )
            self._last_seen[viewer] = now


def _shared(viewers: _Viewers, make: Callable[[], bytes], content_type: str) -> Route:
    lock = threading.Lock()
    body, stale_at = b"", 0.0

    def route(request: Request) -> Response:
        nonlocal body, stale_at
        viewers.admit(request)
        with lock:
            if time.monotonic() >= stale_at:
                body, stale_at = make(), time.monotonic() + FRESH_S
            return Response(body, content_type, HTTPStatus.OK if body else HTTPStatus.NO_CONTENT)

    return route


def _describe_view(camera: Camera, pose: Pose | None) -> dict[str, Any]:
    view = {"width": camera.width, "height": camera.height, "fx": camera.fx, "pose": pose}
    if pose is None:
        return view
    optics = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]]) @ pose.rotation().T
    return view | {
        "projection": np.column_stack([optics, -pose.height_m * optics[:, 2]]).tolist(),
        "footprint": camera.footprint(pose, HEAD_HEIGHT_M),
        "floor": camera.footprint(pose, 0),
    }


def _state(station: Station) -> bytes:
    now = station.snapshot()
    view: Any = now.view
    state = {
        "name": now.name,
        "revision": revision(station),
        "today": datetime.now(station.config.tzinfo).date(),
        "health": describe_health(now, station.config),
        "occupancy": now.occupancy,
        "lines": [
            {"name": name, **totals, "today_in": now.today[name]["in"], "today_out": now.today[name]["out"]}
            for name, totals in now.lines.items()
        ],
        "zones": [{"name": name, "count": zone and zone.count} for name, zone in now.zones.items()],
        "people": now.people,
    }
    if station.role == "site":
        state["site"] = view
    elif view and view.camera:
        state["view"] = _describe_view(view.camera, view.pose)
    return msgspec.json.encode(state)


def routes(station: Station) -> Routes:
    viewers = _Viewers()
    return {
        "GET /api/live": _shared(viewers, lambda: _state(station), "application/json"),
        "GET /api/picture.png": _shared(viewers, lambda: preview.picture(station), "image/png"),
        "GET /api/obstacles": _shared(viewers, lambda: preview.obstacles(station), "application/json"),
    }
