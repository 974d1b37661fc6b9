"""What a station says on each topic, and how often."""

import math
import time
from collections.abc import Mapping, Sequence

import msgspec

from doorsill.config.labels import Label
from doorsill.config.schema import Config
from doorsill.ledger.books import LedgerState, Tallies
from doorsill.ledger.tally import totals_of
from doorsill.mqtt.link import Link
from doorsill.mqtt.payloads import TRUSTED_S, LineTotals
from doorsill.mqtt.topics import topic
from doorsill.results import Direction, Person, Visit, ZoneCount

HEADS_EVERY_S = 0.08  # lets ten a second through when they come unevenly
HEALTH_EVERY_S = 10.0
DWELL_STEP_S = 5
_ALWAYS_CHANGING = ("fps", "frames", "dropped", "backlog", "paused_s")  # fields of health that are no news

Fields = Mapping[str, object]


def now_ms() -> int:
    return round(time.time() * 1000)


class Publisher:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._config = Config()
        self._said: dict[tuple[str, ...], object] = {}  # by topic: the part of its payload whose change is news
        self._heads_at = self._health_at = -math.inf
        self._has_said_heads = False

    def configure(self, config: Config) -> None:
        self._config = config
        self._said = {}

    def totals(self, saved: LedgerState, tallies: Tallies) -> None:
        """Publish each line's totals that have changed. Pass only what is on disk."""
        self._link.deliver()
        books = saved.books
        run = saved.run
        names = {line.name for line in self._config.line}
        for line in self._config.line:
            tally = tallies.get(line.key, {})
            label = books.labels.line.get(line.key, Label(line.name))
            if self._said.get(("line", line.name)) != (news := (tally, run.ledger, label)):
                self._said["line", line.name] = news
                totals = LineTotals(
                    *totals_of(tally),
                    run.ledger,
                    run.seq,
                    now_ms(),
                    formerly=tuple(name for name in label.formerly if name not in names),
                    key=line.key,
                    entity="" if (label.entity_id or line.key) == line.name else label.entity_id or line.key,
                    merged=label.merged,
                    card=books.card,
                    writers=tally,
                    zeroed=books.zeroed_ms,
                )
                self._link.retain(topic(self._config.id, "line", line.name), msgspec.json.encode(totals))

    def space(self, name: str, fields: Fields) -> None:
        """Publish a space's state. The device's own space has the name ""."""
        self._retain(("space", name) if name else ("occupancy",), fields, news=fields)

    def step(self, line: str, direction: Direction) -> None:
        self._send("step", {"line": line, "direction": direction})

    def zones(self, zones: Mapping[str, ZoneCount | None]) -> None:
        for name, zone in zones.items():
            if zone is None:
                self._retain(("zone", name), {"count": None, "dwell_s": None}, news=None)
            else:
                fields = {"count": zone.count, "dwell_s": round(zone.dwell_s)}
                self._retain(("zone", name), fields, news=(zone.count, zone.dwell_s // DWELL_STEP_S))

    def visit(self, visit: Visit) -> None:
        self._send("visit", {"zone": visit.zone, "id": visit.id, "dwell_s": round(visit.dwell_s, 1)})

    def reply(self, command: str, refusal: str) -> None:
        self._send("reply", {"command": command, "ok": not refusal, "message": refusal or "done"})

    def heads(self, people: Sequence[Person]) -> None:
        """Publish who is in view. When the last person has gone, one empty list says so."""
        if not people or self._config.counts_only:
            if self._has_said_heads:
                self._has_said_heads = False
                self._send("heads", {"people": []})
        elif (now := time.monotonic()) - self._heads_at >= HEADS_EVERY_S:
            self._heads_at = now
            self._has_said_heads = True
            rounded = [Person(it.id, _to_mm(it.x), _to_mm(it.y), _to_mm(it.z)) for it in people]
            self._link.send_if_free(topic(self._config.id, "heads"), _payload({"people": rounded}))

    def grid(self, payload: bytes) -> None:
        if not self._config.counts_only:
            self._link.send_if_free(topic(self._config.id, "grid"), payload)

    def health(self, fields: Fields) -> None:
        if time.monotonic() - self._health_at >= HEALTH_EVERY_S:
            self._health_at = time.monotonic()
            self._said.pop(("health",), None)
        news = {key: it for key, it in fields.items() if key not in _ALWAYS_CHANGING}
        self._retain(("health",), fields, news, expiry_s=TRUSTED_S if fields["counting"] else 0)

    def wants(self, appliance_ids: Sequence[str]) -> None:
        """Ask these appliances for their grids, or with none, stop asking."""
        self._link.wanted_grids = appliance_ids
        self._link.retain(topic(self._config.id, "wants"), _payload({"grids": appliance_ids}) if appliance_ids else b"")

    def _send(self, level: str, fields: Fields) -> None:
        self._link.send(topic(self._config.id, level), _payload(fields))

    def _retain(self, levels: tuple[str, ...], fields: Fields, news: object, expiry_s: int = 0) -> None:
        if levels not in self._said or self._said[levels] != news:
            self._said[levels] = news
            self._link.retain(topic(self._config.id, *levels), _payload(fields), expiry_s)


def _to_mm(length_m: float) -> float:
    return round(length_m * 1000) / 1000  # three times as fast as rounding to three places


def _payload(fields: Fields) -> bytes:
    return msgspec.json.encode({**fields, "time": now_ms()})
