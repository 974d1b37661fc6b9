"""What one connection still has to send, and what it has sent until the broker answers."""

import math
import time
from collections import deque
from dataclasses import dataclass

import msgspec

from doorsill.config.labels import distinct_names
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import QUOTA, Connection
from doorsill.mqtt.pace import Pace
from doorsill.mqtt.payloads import CrossingEvent

RETRY_S = 5.0
SILENCE_S = 4.0  # without an answer, a message was dropped or the network has stalled
LATE_ANSWER_S = 1.0  # a broker may answer a message this much later than a round trip that was sent after it
STALLED_S = 12.0  # and then a new connection may fare better
SLOWEST_LINK_BYTES_PER_S = 1000
LONG_BACKLOG = 100  # the state does not wait behind more crossings than this
# Heads and grids get no answer, so they could fill a slow link unnoticed. The broker is therefore pinged after every
# so many bytes of them, and they are dropped while its answer is overdue.
ROUND_TRIP_EVERY_BYTES, ON_A_QUICK_LINK_BYTES = 2000, 10_000
QUICK_S = 0.05
OVERDUE_S = 0.5
GIVEN_UP_S = 30.0
TOPIC_BYTES = 200  # are allowed for in each packet, with its header


@dataclass(frozen=True, slots=True)
class Retained:
    payload: bytes  # an empty one removes the topic
    expiry_s: int = 0


@dataclass(slots=True)
class Sent:
    packet_id: int
    topic: str
    size_bytes: int
    sent_at: float
    retained: Retained | None
    crossing_id: int
    refusal: str | None = None  # None until the broker answers, and "" if it took the message
    overtaken_at: float = math.inf  # when a round trip that left after it first came back


class Outbox:
    def __init__(self, connection: Connection, ledger: Ledger, pace: Pace, crossing_topic: str) -> None:
        self.unsent: dict[str, Retained] = {}  # only the newest of a topic is sent
        self.sent: deque[Sent] = deque()  # oldest first, as a broker must answer
        self.problems: dict[str, str] = {}  # by topic
        self.answered_count = 0
        self._connection = connection
        self._ledger = ledger
        self._pace = pace
        self._crossing_topic = crossing_topic
        self._refused: dict[str, Retained] = {}
        self._progress_at = 0.0
        self._retry_at = math.inf
        self._crossings_wait_until = 0.0
        self._round_trip: tuple[int, float] | None = None  # its packet's id, and when it left
        self._unconfirmed_bytes = 0
        self._confirm_at_bytes = ROUND_TRIP_EVERY_BYTES

    @property
    def is_answered(self) -> bool:
        """Whether every retained message has been sent, and the broker has answered all that was sent."""
        return not (self.sent or self.unsent)

    @property
    def is_empty(self) -> bool:
        """As `is_answered`, and with nothing refused that is to be tried again."""
        return self.is_answered and not self._refused

    @property
    def silent_s(self) -> float:
        """For how long a message has been unanswered, beyond what the slowest link would take."""
        if not self.sent:
            return 0.0
        ahead_bytes = self.sent[0].size_bytes + self._unconfirmed_bytes
        return time.monotonic() - self._progress_at - ahead_bytes / SLOWEST_LINK_BYTES_PER_S

    @property
    def is_ignored(self) -> bool:
        """Whether the broker has dropped a message. It has answered a later one, so the network is not at fault."""
        is_overtaken = self.sent and time.monotonic() > self.sent[0].overtaken_at + LATE_ANSWER_S
        return bool(is_overtaken) and self.silent_s > SILENCE_S

    @property
    def max_bytes(self) -> float:
        return min(self._pace.max_bytes, self._connection.max_bytes - TOPIC_BYTES)

    @property
    def is_free(self) -> bool:
        """Whether there is room for a message of low priority, with no crossing or state waiting to be sent."""
        has_room = self._room() > 0 and all(sent.retained or sent.crossing_id for sent in self.sent)
        has_sent_all = self._ledger.undelivered_count <= self._crossings_on_their_way() or not self._connection.qos
        return has_room and has_sent_all and not self.unsent

    def retain(self, topic: str, retained: Retained) -> None:
        self.unsent[topic] = retained
        self._refused.pop(topic, None)

    def send_due(self, with_counts: bool) -> float:
        """Send what the pace allows, and return when it allows more. Crossings and totals need `with_counts`."""
        if time.monotonic() >= self._retry_at:
            self.unsent = self._refused | self.unsent
            self._refused = {}
            self._retry_at = math.inf
        if self.silent_s > SILENCE_S / 2 and self.sent[0].overtaken_at == math.inf:
            self._begin_round_trip()
        backlog = self._unsent_crossings() if with_counts else 0
        topics = [topic for topic in self.unsent if with_counts or topic.split("/")[2:3] != ["line"]]
        if not (backlog or topics):
            return math.inf
        if backlog <= LONG_BACKLOG:
            self._send_crossings(backlog)
        for topic in topics[: max(self._room(), 0)]:
            self._send_retained(topic, self.unsent.pop(topic))
        if backlog > LONG_BACKLOG:
            self._send_crossings(backlog)
        return math.inf if self._pace.allowance() else self._pace.next_at

    def send_once(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 1, so that a refusal is known, but never repeat it."""
        if problem := self._problem_with(topic, payload):
            self.problems.setdefault(topic, problem)
        else:
            self._send(topic, payload)

    def send_if_free(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0, or drop the message if it would keep a crossing waiting."""
        if self._pace.is_slowed:
            if self._unsent_crossings() or self.unsent or not self._pace.allowance():
                return
            self._pace.spend()
        if problem := self._problem_with(topic, payload):
            self.problems.setdefault(topic, problem)
            return
        if self._is_congested():
            return
        self.problems.pop(topic, None)
        self._connection.publish(topic, payload)
        self._unconfirmed_bytes += len(topic) + len(payload)
        if self._unconfirmed_bytes >= self._confirm_at_bytes:
            self._begin_round_trip()

    def take_answer(self, packet_id: int, refusal: str) -> None:
        now = time.monotonic()
        if self._round_trip and self._round_trip[0] == packet_id:
            left_at = self._round_trip[1]
            for sent in self.sent:
                if sent.sent_at <= left_at:
                    sent.overtaken_at = min(sent.overtaken_at, now)
            self._confirm_at_bytes = ON_A_QUICK_LINK_BYTES if now - left_at < QUICK_S else ROUND_TRIP_EVERY_BYTES
            self._round_trip = None
            self._unconfirmed_bytes = 0
        for sent in self.sent:
            if sent.packet_id == packet_id:
                sent.refusal = refusal
        # An answer counts only once all before it have theirs, so no crossing is passed over.
        while self.sent and self.sent[0].refusal is not None:
            self._settle(self.sent.popleft())
            self.answered_count += 1
            self._progress_at = now

    def _begin_round_trip(self) -> None:
        """Ping the broker, by leaving a subscription that we never had: that is answered, and nobody else hears it."""
        if self._round_trip is None:
            self._round_trip = self._connection.unsubscribe(self._crossing_topic), time.monotonic()

    def _settle(self, sent: Sent) -> None:
        if not sent.refusal:
            if sent.crossing_id:
                self._ledger.acknowledge(sent.crossing_id)
            if sent.crossing_id or sent.topic != self._crossing_topic:
                self.problems.pop(sent.topic, None)
            return
        if sent.crossing_id and sent.refusal == QUOTA:
            self._pace.slow_down()
        if not sent.retained and sent.refusal == "Packet too large":
            self._pace.keep_well_under(sent.size_bytes)
        self._put_off(sent.topic, sent.retained, self._connection.refusal(sent.topic, sent.refusal))

    def _put_off(self, topic: str, retained: Retained | None, problem: str) -> None:
        """Note why a message was refused, and have it tried again later. A refused removal is given up."""
        if retained and not retained.payload and QUOTA not in problem:  # we left nothing where we may not write
            self.problems.pop(topic, None)
            return
        self.problems[topic] = problem
        self._retry_at = min(self._retry_at, time.monotonic() + RETRY_S)
        if topic == self._crossing_topic:
            for sent in self.sent:  # they will be sent again
                sent.crossing_id = 0
            self._crossings_wait_until = time.monotonic() + RETRY_S
        elif retained and topic not in self.unsent and all(later.topic != topic for later in self.sent):
            self._refused[topic] = retained

    def _crossings_on_their_way(self) -> int:
        return sum(sent.crossing_id > 0 for sent in self.sent)

    def _unsent_crossings(self) -> int:
        if not self._connection.qos or time.monotonic() < self._crossings_wait_until:
            return 0
        return self._ledger.undelivered_count - self._crossings_on_their_way()

    def _room(self) -> int:
        return min(self._connection.in_flight - len(self.sent), self._pace.allowance())

    def _send_crossings(self, backlog: int) -> None:
        if (count := min(backlog, self._room())) <= 0:
            return
        names = distinct_names(self._ledger.saved.books.labels.line)
        for it in self._ledger.undelivered(max([0, *(sent.crossing_id for sent in self.sent)]), count):
            line = names.get(it.line, it.line)
            event = CrossingEvent(line, it.direction, it.ledger, it.seq, it.time_ms, it.height_m, it.group_seq, it.line)
            self._send(self._crossing_topic, msgspec.json.encode(event), crossing_id=it.id)

    def _send_retained(self, topic: str, retained: Retained) -> None:
        if problem := self._problem_with(topic, retained.payload):
            first_problem = self.problems.get(topic, problem)  # or health would keep changing
            self._put_off(topic, retained, first_problem)
        else:
            self._send(topic, retained.payload, retained)

    def _send(self, topic: str, payload: bytes, retained: Retained | None = None, crossing_id: int = 0) -> None:
        now = time.monotonic()
        expiry_s = retained.expiry_s if retained else 0
        packet_id = self._connection.publish(topic, payload, qos=1, retain=bool(retained), expiry_s=expiry_s)
        self._pace.spend()
        if not self.sent:
            self._progress_at = now
        if self._connection.qos:
            self.sent.append(Sent(packet_id, topic, len(payload), now, retained, crossing_id))

    def _problem_with(self, topic: str, payload: bytes) -> str:
        if len(payload) > self._pace.max_bytes:
            return self._connection.refusal(topic, "Packet too large")
        return self._pace.barred.get(topic) or self._connection.too_large(topic, len(payload))

    def _is_congested(self) -> bool:
        if self._connection.is_backed_up:
            return True
        if self._round_trip is None:
            return False
        waited_s = time.monotonic() - self._round_trip[1]
        if waited_s > GIVEN_UP_S:
            self._round_trip = None
        return waited_s > OVERDUE_S and not self._connection.wait(0)  # the answer may be there, unread
