"""Whether the counts can be trusted, and if not, why."""

import logging
import time
from typing import Literal

import msgspec
from msgspec import Struct

QUIET_START_S = 10.0

HealthState = Literal["ok", "warning", "starting", "paused", "down"]

log = logging.getLogger(__name__)


class Health(Struct, frozen=True):
    state: HealthState
    counting: bool
    problems: tuple[str, ...]
    broker: bool
    backlog: int
    paused_s: int
    corrections: int
    version: str
    name: str
    role: str
    alerts: dict[str, str] = {}  # texts, by key
    details: Struct | None = None  # the producer's
    board: dict[str, object] = {}

    def fields(self) -> dict[str, object]:
        """The payload of `health`, in which the details stand beside the rest."""
        fields = msgspec.structs.asdict(self)
        del fields["details"], fields["board"]
        return fields | (msgspec.structs.asdict(self.details) if self.details else {}) | self.board


def state_of(*, is_counting: bool, is_paused: bool, is_blind: bool, has_problems: bool) -> HealthState:
    if is_paused:
        return "paused"
    if is_counting:
        return "warning" if has_problems else "ok"
    return "down" if is_blind else "starting"


class ProblemLog:
    """Logs each problem once, when it begins."""

    def __init__(self) -> None:
        self._logged: tuple[str, ...] = ()
        self._quiet_until = time.monotonic() + QUIET_START_S

    def note(self, health: Health, is_stopping: bool) -> None:
        # If the start fails, its error is the only line.
        if (health.state == "starting" or is_stopping) and time.monotonic() < self._quiet_until:
            return
        for problem in health.problems:
            if problem not in self._logged:
                log.warning("%s", problem)
        if self._logged and not health.problems:
            log.info("All is well again.")
        self._logged = health.problems
