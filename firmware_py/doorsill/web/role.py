"""The part of the page that differs between an appliance and a site."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from doorsill.config.schema import Config
from doorsill.results import ALL_WATCHED, Unwatched
from doorsill.station.backup import Backup
from doorsill.station.commands import Commands
from doorsill.station.restore import RestoreOptions
from doorsill.station.snapshot import Snapshot
from doorsill.web.messages import Routes
from doorsill.web.viewers import Viewers

if TYPE_CHECKING:
    from doorsill.vision.sight import Sight


class RoleState(Struct, frozen=True):
    facts: Sequence[tuple[str, str]] = ()  # rows of the health table
    view: Struct | None = None  # a camera's
    site: Struct | None = None
    unwatched: Unwatched = ALL_WATCHED


class RolePage:
    """The base of both parts, with nothing to show."""

    def routes(self, viewers: Viewers) -> Routes:
        return {}

    def state(self, snapshot: Snapshot) -> RoleState:
        return RoleState()

    def further_doors(self) -> Mapping[str, Config]:
        """The settings of this board's further doors, for a backup."""
        return {}

    def restore(self, commands: Commands, backup: Backup, options: RestoreOptions) -> list[str]:
        return commands.restore(backup, options)

    def sight(self) -> Sight | None:
        """Where people are in view, or None until that is known."""
        return None
