"""The status file, through which `doorsill doctor` asks a running appliance."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from doorsill.appliance.messages import CameraState
from doorsill.files import overwrite_json
from doorsill.station.health import Health, State
from doorsill.station.process import is_claimed

FILE_NAME = "status.json"


class Status(Struct, frozen=True):
    state: State
    counting: bool
    problems: tuple[str, ...]
    camera: CameraState


def read_status(state_dir: Path) -> Status | None:
    """None unless an appliance is running there."""
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        if is_claimed(state_dir):
            return msgspec.json.decode((state_dir / FILE_NAME).read_bytes(), type=Status)
    return None


class StatusFile:
    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE_NAME
        self._written: Status | None = None

    def note(self, health: Health, camera: CameraState) -> None:
        status = Status(health.state, health.counting, health.problems, camera)
        if status != self._written:
            self._written = status
            overwrite_json(self._path, msgspec.json.encode(status))
