"""An appliance's part of the page: the camera's view and pictures, relearning, and clips.

What needs Pillow is loaded only once somebody looks.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from doorsill.appliance.health import CameraDetails
from doorsill.appliance.messages import Preview
from doorsill.appliance.supervisor import Supervisor
from doorsill.station.commands import Commands
from doorsill.station.snapshot import Snapshot
from doorsill.vision.camera import Pose
from doorsill.web.messages import Response, Routes, acting
from doorsill.web.role import RolePage, RoleState
from doorsill.web.viewers import Viewers

if TYPE_CHECKING:
    from doorsill.vision.sight import Sight
    from doorsill.web.clips import ClipPage


class CameraPage(RolePage):
    def __init__(self, commands: Commands, supervisor: Supervisor) -> None:
        self._commands = commands
        self._supervisor = supervisor

    def routes(self, viewers: Viewers) -> Routes:
        return {
            "GET /api/picture.png": viewers.share(self._picture),
            "GET /api/obstacles": viewers.share(self._obstacles),
            "POST /api/relearn": acting(lambda _: self._commands.relearn()),
            "GET /api/clip": lambda request: self._clips.describe(request),
            "GET /api/clip.png": lambda request: self._clips.frame(request),
            "GET /api/clip.zip": lambda request: self._clips.download(request),
            "POST /api/clip/replay": lambda request: self._clips.replay(request),
        }

    def state(self, snapshot: Snapshot) -> RoleState:
        from doorsill.web.preview import view_of

        details = snapshot.health.details
        state = self._commands.call(self._supervisor.camera_state)
        assert isinstance(details, CameraDetails)
        facts = [("Camera", f"{details.fps:.0f} frames a second" if details.fps else "no frames")]
        return RoleState(
            facts, view=view_of(state.camera, state.pose) if state.camera else None, unwatched=details.unwatched
        )

    def sight(self) -> Sight | None:
        from doorsill.vision.sight import Sight

        state = self._commands.call(self._supervisor.camera_state)
        return Sight.of_camera(state.camera, state.pose) if state.camera and state.pose else None

    @cached_property
    def _clips(self) -> ClipPage:
        from doorsill.web.clips import ClipPage

        return ClipPage(self._commands, self._supervisor)

    def _picture(self) -> Response:
        from doorsill.web.preview import picture

        return picture(*self._latest())

    def _obstacles(self) -> Response:
        from doorsill.web.preview import obstacles

        return obstacles(*self._latest())

    def _latest(self) -> tuple[Preview | None, Pose | None]:
        return self._commands.call(lambda: (self._supervisor.preview(), self._supervisor.camera_state().pose))
