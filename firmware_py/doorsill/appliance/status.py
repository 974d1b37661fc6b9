"""The status file, through which `doorsill doctor` asks a running appliance."""

from pathlib import Path

import msgspec
from msgspec import Struct

from doorsill.appliance.messages import CameraState
from doorsill.files import decode_or_none, overwrite_json, read_or_empty
from doorsill.station.health import Health, HealthState
from doorsill.station.process import is_claimed

FILE_NAME = "status.json"


class Status(Struct, frozen=True):
    state: HealthState
    counting: bool
    problems: tuple[str, ...]
    camera: CameraState


def read_status(state_dir: Path) -> Status | None:
    """The status of the appliance that is running in that folder, or None if there is none."""
    return decode_or_none(read_or_empty(state_dir / FILE_NAME), Status) if is_claimed(state_dir) else None


class StatusFile:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        self._written: Status | None = None

    def note(self, health: Health, camera: CameraState) -> None:
        status = Status(health.state, health.counting, health.problems, camera)
        if status != self._written:
            self._written = status
            overwrite_json(self._path, msgspec.json.encode(status))
