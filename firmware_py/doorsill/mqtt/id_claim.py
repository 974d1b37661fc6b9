"""Before anything is published under an id, finds out whether it is free, and what the broker holds of it.

The broker may know of more than a replaced card does. Or the id is another device's, and then this one stays silent.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping

import msgspec

from doorsill.config.labels import Label, key_named
from doorsill.errors import DoorsillError
from doorsill.ledger import merging
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.tally import EARLIER, Entry
from doorsill.mqtt.connection import Message
from doorsill.mqtt.payloads import MAX_LINES, Claim, LineNames, LineTotals, Wants
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import any_line, names_in, of_anyone, topic

# Nothing marks the end of the retained messages, or of the answers. A cluster sends them late, but then all together.
FIRST_ARRIVES_S = 1.5
NEXT_ARRIVES_S = 0.4
RIVAL_RETURNS_S = 8.0  # after the broker has restarted
GIVE_UP_S = 12.0  # on a broker that refuses the subscription three times
RIVAL_LAPSES_S = 35.0  # it asks every 10 s
TAKE_OVER_AFTER_S = 6 * 3600.0  # by then, this is no slip but a replacement

SILENT = "Counting goes on, but nothing is published"


class IdIsTaken(DoorsillError):
    pass


class IdClaim:
    """A device asks for its id on that id's `wants` topic, by calling `want`. One that holds the id answers there."""

    def __init__(
        self,
        station_id: str,
        ledger: Ledger,
        subscriptions: Subscriptions,
        want: Callable[[str, Mapping[str, object]], None],
    ) -> None:
        self.is_held = False
        self.due_at = math.inf
        self.retained: dict[str, LineTotals] = {}  # by name
        self.ids_in_use: set[str] = set()  # by other devices, among those that were asked about
        self._id = station_id
        self._ledger = ledger
        self._subscriptions = subscriptions
        self._want = want
        self._made_at = self._begun_at = self._answers_due_at = time.monotonic()
        self._rival_at = -math.inf
        self._has_asked = self._has_given_way = False
        self._names: set[str] = set()
        self._fetched: set[str] = set()
        self._former_ids: Collection[str] = ()
        subscriptions.add(of_anyone("wants"), self._hear_claim)

    @property
    def has_rival(self) -> bool:
        return time.monotonic() - self._rival_at < RIVAL_LAPSES_S

    @property
    def is_unopposed(self) -> bool:
        """Whether no other device has claimed the id. Heads, steps and commands need no more than that."""
        return not self._has_given_way

    @property
    def is_settled(self) -> bool:
        """Whether this device has had the id for so long that it cannot be a typing mistake."""
        return time.monotonic() - self._made_at > TAKE_OVER_AFTER_S

    def begin(self, former_ids: Collection[str]) -> None:
        """Start asking for the id. Call it on each new connection."""
        self._begun_at = time.monotonic()
        self.due_at = self._begun_at + GIVE_UP_S
        self.retained = {}
        self.ids_in_use = set()
        self._fetched = set()
        self._has_asked = False
        self._former_ids = former_ids
        self._names = {it.name for it in self._ledger.state.books.labels.line.values() if it.state == "in use"}
        self._subscriptions.add(any_line(self._id), self._hear_totals)
        self._subscriptions.add(topic(self._id, "lines"), self._hear_names)

    def advance(self) -> bool:
        """Return True at the moment when the id becomes ours. Raise IdIsTaken if it is another device's."""
        if self._id in self.ids_in_use:
            self._has_given_way = True
            raise IdIsTaken(f"Another device is running with the id {self._id!r}. {SILENT}; give each its own id.")
        if self.is_held:
            return False
        now = time.monotonic()
        subscriptions = self._subscriptions
        is_listening = all(subscriptions.is_granted(it) for it in (any_line(self._id), of_anyone("wants")))
        if not self._has_asked and (is_listening or now >= self.due_at):
            self._ask(now)
        if now < self.due_at:
            return False
        # Some brokers send nothing retained to a wildcard.
        unheard = self._names - self.retained.keys() - self._fetched
        self._fetched |= unheard
        subscriptions.fetch(topic(self._id, "line", name) for name in unheard)
        if any(subscriptions.is_fetching(topic(self._id, "line", name)) for name in self._fetched):
            self.due_at = now + NEXT_ARRIVES_S
            return False
        self._take_retained()
        self.end(is_held=True)
        return True

    def end(self, is_held: bool = False) -> None:
        self.is_held = is_held
        self.due_at = math.inf
        self._has_given_way &= not is_held
        self._subscriptions.remove(topic(self._id, "lines"), self._hear_names)
        if not is_held or self._subscriptions.is_granted(any_line(self._id)):  # or it stays, so that health names it
            self._subscriptions.remove(any_line(self._id), self._hear_totals)

    def close(self) -> None:
        self.end()
        self._subscriptions.remove(of_anyone("wants"), self._hear_claim)

    @property
    def _run(self) -> str:
        """Our rank among those who ask at once. The lowest wins: one that never gave way, and then the oldest."""
        return f"{self._has_given_way:d}{self._ledger.first_writer.partition('-')[2]}"

    def _say(self, station_id: str, claim: Claim) -> None:
        self._want(station_id, {"claim": claim, "run": self._run})

    def _ask(self, now: float) -> None:
        self._has_asked = True
        self._say(self._id, "asks")
        for former_id in self._former_ids:
            self._say(former_id, "leaves")
        round_trip_s = min(now - self._begun_at, FIRST_ARRIVES_S)
        self._answers_due_at = now + round_trip_s + (RIVAL_RETURNS_S if self._has_given_way else NEXT_ARRIVES_S)
        self.due_at = max(self._answers_due_at, 0 if self.retained else now + round_trip_s + FIRST_ARRIVES_S)

    def _take_retained(self) -> None:
        """Merge the broker's retained totals into the ledger, unless they are another device's."""
        books = self._ledger.state.books
        labels = {}
        tallies = {}
        # What an earlier release said of this very ledger is in the books already.
        heard = {
            name: it for name, it in self.retained.items() if it.card or it.seq > books.taken_over.get(it.ledger, -1)
        }
        for name, line in heard.items():
            key = (line.key if line.card else key_named(books.labels.line, name) if books.taken_over else "") or name
            labels[key] = Label(name, entity_id=line.entity or name, formerly=line.formerly, merged=line.merged)
            tallies[key] = line.writers if line.card else {EARLIER: Entry(line.went_in, line.went_out)}
        last_seqs = {it.ledger: it.seq for it in sorted(heard.values(), key=lambda it: it.seq)}
        cards = frozenset(it.card for it in heard.values())
        zeroed_ms = max([0, *(it.zeroed for it in heard.values())])
        copy = merging.OutsideCopy(labels, tallies, cards, last_seqs, zeroed_ms)
        if merging.is_another_devices(self._ledger, copy) and not self.is_settled:
            self._has_given_way = True
            raise IdIsTaken(
                f"The broker has another device's totals under the id {self._id!r}, and this one has counted as "
                f"{books.counted_as!r}. {SILENT}; correct the id. To replace that device, restore its backup or "
                "leave this one running for six hours."
            )
        merging.take_from_broker(self._ledger, copy)

    def _hear_claim(self, message: Message) -> None:
        claimed_id = names_in(message.topic)[0]
        if message.retained or claimed_id not in (self._id, *self._former_ids):
            return
        wants = msgspec.json.decode(message.payload, type=Wants)
        if not wants.claim or wants.run[1:] == self._run[1:]:
            return
        if claimed_id != self._id:
            self.ids_in_use |= {claimed_id} if wants.claim == "holds" else set()
            return
        is_stronger = {"holds": self.is_held and self._run < wants.run, "asks": self.is_held or self._run < wants.run}
        if wants.claim == "leaves" or is_stronger[wants.claim]:
            self._say(self._id, "holds")
        else:
            self.ids_in_use.add(self._id)
        if wants.claim != "leaves":
            self._rival_at = time.monotonic()

    def _hear_names(self, message: Message) -> None:
        self._names.update(msgspec.json.decode(message.payload, type=LineNames).names)

    def _hear_totals(self, message: Message) -> None:
        if message.payload and len(self.retained) < MAX_LINES and not self.is_held:
            self.retained[names_in(message.topic)[-1]] = msgspec.json.decode(message.payload, type=LineTotals)
            if self._has_asked:
                next_at = min(time.monotonic() + NEXT_ARRIVES_S, self._begun_at + 2 * GIVE_UP_S)
                self.due_at = max(next_at, self._answers_due_at)
