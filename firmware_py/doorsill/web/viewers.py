"""Limits how many may watch the page at once, and has them share each answer."""

import threading
import time
from collections.abc import Callable
from http import HTTPStatus

from doorsill.web.messages import Refusal, Request, Response, Route

MAX_VIEWERS = 8
VIEWER_GONE_S = 3.0
FRESH_S = 0.08


class Viewers:
    def __init__(self) -> None:
        self._seen_at: dict[str, float] = {}
        self._lock = threading.Lock()
        self._changes = 0

    def share(self, make: Callable[[], Response]) -> Route:
        """A route that makes its response at most once in FRESH_S, for all viewers."""
        lock = threading.Lock()
        response = Response()
        stale_at = 0.0
        changes = 0

        def route(request: Request) -> Response:
            nonlocal response, stale_at, changes
            self._admit(request)
            with lock:
                changes_now = self._changes
                if time.monotonic() >= stale_at or changes != changes_now:
                    response = make()
                    stale_at = time.monotonic() + FRESH_S
                    changes = changes_now
                return response

        return route

    def refresh_after(self, change: Route) -> Route:
        """Wrap a route that changes something, so that no shared response from before the change is served after it."""

        def route(request: Request) -> Response:
            response = change(request)
            with self._lock:
                self._changes += 1
            return response

        return route

    def _admit(self, request: Request) -> None:
        viewer = request.client + request.query.get("viewer", "")
        with self._lock:
            now = time.monotonic()
            self._seen_at = {other: at for other, at in self._seen_at.items() if now - at < VIEWER_GONE_S}
            if viewer not in self._seen_at and len(self._seen_at) >= MAX_VIEWERS:
                message = f"{MAX_VIEWERS} others are watching; wait for one to leave"
                raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)
            self._seen_at[viewer] = now
