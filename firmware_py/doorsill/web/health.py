"""The health, in the words that the page shows."""

import math
from collections.abc import Sequence

from msgspec import Struct

from doorsill.errors import sentence
from doorsill.station.alerts.alerts import BROKER, COUNTING
from doorsill.station.snapshot import Snapshot

MOST_ALERTS = 10
STATES = {
    "ok": ("good", "Counting"),
    "warning": ("warn", "Needs a look"),
    "starting": ("warn", "Starting"),
    "paused": ("warn", "Paused"),
    "down": ("bad", "Not counting"),
}


class ShownHealth(Struct, frozen=True):
    level: str
    summary: str
    problems: list[str]
    facts: list[tuple[str, str]]
    counting: bool
    paused: bool


def describe_health(snapshot: Snapshot, role_facts: Sequence[tuple[str, str]]) -> ShownHealth:
    health = snapshot.health
    facts = [*role_facts]
    if not snapshot.config.mqtt.url:
        facts.append(("Broker", "none set"))
    elif health.broker:
        facts.append(("Broker", "connected"))
    else:
        waiting = f"; crossings waiting: {health.backlog:,}" if health.backlog else ""
        facts.append(("Broker", f"not connected{waiting}"))
    if health.paused_s:
        facts.append(("Paused", f"{math.ceil(health.paused_s / 60)} min more"))
    alerts = [text for key, text in health.alerts.items() if key not in (COUNTING, BROKER)]  # those are problems too
    facts += [("Alert", text) for text in alerts[:MOST_ALERTS]]
    if len(alerts) > MOST_ALERTS:
        facts.append(("Alert", "There are more; a receiver of pushes is told of each."))
    facts += [("Id", snapshot.config.id), ("Version", health.version)]
    problems = [sentence(problem) for problem in health.problems]
    return ShownHealth(*STATES[health.state], problems, facts, health.counting, paused=health.paused_s > 0)
