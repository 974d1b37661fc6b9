"""Keeps a broker up to date, through every outage: retained state, the ledger's crossings in order, and its rows."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec

from doorsill.config.schema import MqttConfig
from doorsill.errors import DoorsillError
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import HANGS_UP, Connection
from doorsill.mqtt.id_claim import IdClaim, IdIsTaken
from doorsill.mqtt.outbox import LONG_BACKLOG, SILENCE_S, STALLED_S, Outbox, Retained
from doorsill.mqtt.pace import LARGE_BYTES, Pace
from doorsill.mqtt.row_sender import RowSender
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import topic

FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 5.0
ASK_FOR_ID_EVERY_S = 10.0
STEADY_S = 30.0  # by then the broker has also given up any connection of an earlier run, and published its will
PROVEN_S = 10.0  # a rate that the broker has taken this much of is not what it minds
UPKEEP_S = 1.0  # for pings, retries and messages that were ignored
GOODBYE_S = 3.0
# Waking costs more than reading a grid does, so a large site lets them gather. It is well within the wait of a tick.
MANY_GRIDS, GATHER_S = 8, 0.045
RIVAL = "Another device has the same id, and is keeping silent; give it an id of its own."

log = logging.getLogger(__name__)


@dataclass
class _Session:
    connection: Connection
    outbox: Outbox
    started_at: float
    may_have_will_of_another: bool = True


class Link:
    """A part of the station's loop. Only connecting waits for the network, so a thread does that and calls `wake`."""

    def __init__(self, ledger: Ledger, wake: Callable[[], None]) -> None:
        self.subscriptions = Subscriptions()
        self.rows = RowSender(ledger, self.subscriptions)
        self.claim = IdClaim("", ledger, self.subscriptions, self._want)
        self.on_claimed: Callable[[bool], None] = lambda is_ours: None
        self.former_ids: Collection[str] = ()  # whose topics are to be cleared, unless another device has them
        self.wanted_grids: Collection[str] = ()
        self.connections = 0
        self._ledger = ledger
        self._wake = wake
        self._id = ""
        self._config = MqttConfig(url="")
        # With one client id, two devices that share an id would throw each other off the broker.
        self._client_suffix = secrets.token_hex(2)
        self._retained: dict[str, Retained] = {}
        self._pace = Pace()
        self._attempt: Future[Connection] | None = None
        self._session: _Session | None = None
        self._failure = ""
        self._was_cut_off = False  # the last connection ended soon, with something on its way
        self._retry_s = FIRST_RETRY_S
        self._due_at = self._gathers_until = math.inf

    @property
    def is_connected(self) -> bool:
        """Whether there is a connection on which the id has been found to be ours."""
        return self._session is not None and self.claim.is_held

    @property
    def is_checking_totals(self) -> bool:
        """Whether the broker may yet turn out to hold higher totals than the ledger."""
        return bool(self._config.url) and not (self.claim.is_held or self._failure)

    @property
    def is_settled(self) -> bool:
        """Whether the broker has acknowledged all that there is to send."""
        is_sent = self._session and self.claim.is_held and self._session.outbox.is_empty
        return bool(is_sent) and not self._ledger.undelivered_count and self.rows.due_at == math.inf

    def problems(self) -> list[str]:
        if not self._session:
            return [self._failure] if self._failure else []
        refused = self._session.outbox.problems
        first_refused = refused.get(topic(self._id, "crossing")) or next(iter(refused.values()), "")
        first_subscription = next(iter(self.subscriptions.problems.values()), "")
        others = [
            self._failure,
            first_refused,
            first_subscription,
            RIVAL * (self.is_connected and self.claim.has_rival),
        ]
        return [*self._session.connection.shortcomings(), *filter(None, others)]

    def configure(self, station_id: str, config: MqttConfig) -> None:
        if (station_id, _login(config)) == (self._id, _login(self._config)):
            return
        self._leave()
        if station_id != self._id:
            self._retained = {topic(station_id, "status"): Retained(b"online")}
        self._id = self.rows.station_id = station_id
        self._config = config
        self._pace = Pace()
        self._failure = ""
        self.claim.close()
        self.claim = IdClaim(station_id, self._ledger, self.subscriptions, self._want)
        self._due_at = 0.0

    def retain(self, name: str, payload: bytes, expiry_s: int = 0) -> None:
        """Publish a retained message, now and after each reconnection. An empty payload removes the topic."""
        self._retained[name] = Retained(payload, expiry_s)
        if self._session:
            self._session.outbox.retain(name, self._retained[name])
            self._due_at = 0.0

    def retained_under(self, *levels: str) -> set[str]:
        return {name for name in self._retained if name.startswith(topic(self._id, *levels) + "/")}

    def forget_removed(self) -> None:
        self._retained = {name: retained for name, retained in self._retained.items() if retained.payload}

    def repeat(self) -> None:
        """Publish every retained message again."""
        for name, retained in self._retained.items():
            self.retain(name, retained.payload, retained.expiry_s)

    def deliver(self) -> None:
        """Call it when the ledger has new crossings or rows to send."""
        if self._session:
            self._due_at = 0.0

    def send(self, name: str, payload: bytes) -> None:
        """Publish at QoS 0 if that is possible now, and otherwise drop the message."""
        if self._session and self.claim.is_unopposed and not self._session.connection.is_backed_up:
            self._session.connection.publish(name, payload)

    def send_if_free(self, name: str, payload: bytes) -> None:
        """As `send`, for heads and grids, which are dropped whenever they would delay a crossing."""
        if self._session and self.claim.is_unopposed:
            self._session.outbox.send_if_free(name, payload)

    def ask_for_rows(self, cursors: Mapping[str, str]) -> None:
        self._want(self._id, {"rows": cursors})

    def file(self) -> tuple[int, bool] | None:
        connection = self._session and self._gathers_until == math.inf and self._session.connection
        return (connection.fileno(), connection.is_backed_up) if connection and connection.fileno() >= 0 else None

    def due_at(self) -> float:
        has_news = self.subscriptions.is_changed if self._session else self._attempt and self._attempt.done()
        return 0.0 if has_news else min(self._due_at, self._gathers_until)

    def work(self, is_readable: bool) -> None:
        is_readable |= self._gathers_until < math.inf
        self._gathers_until = math.inf
        try:
            if self._session:
                self._serve(self._session, is_readable)
            elif self._attempt:
                attempt = self._attempt
                self._attempt = None
                self._begin(attempt.result())
            else:
                self._connect()
        except IdIsTaken as error:
            self.claim.end()
            self._leave()
            self._failure = str(error)
            self._due_at = time.monotonic() + ASK_FOR_ID_EVERY_S
            self.on_claimed(False)
        except Exception as error:  # whatever the network does, counting goes on
            self._failure = str(error) if isinstance(error, DoorsillError) else f"MQTT failed ({error!r})."
            self._retry_s = min(self._retry_s * 1.5, LONGEST_RETRY_S)
            if self._session:
                self._learn_from(self._session)
                self._end(self._session)
            self._due_at = time.monotonic() + self._retry_s

    def close(self) -> None:
        """Send what can be sent in a moment, and disconnect. If "offline" does not get through, the will says it."""
        give_up_at = time.monotonic() + GOODBYE_S
        self._serve_until(give_up_at, lambda: self.is_settled or self._has_only_a_long_wait())
        if self.is_connected:
            self.retain(topic(self._id, "status"), b"offline")
            self._serve_until(give_up_at, lambda: not self._session or self._session.outbox.is_answered)
        if self._session and self.claim.is_held:
            if self._session.outbox.is_answered:
                self._session.connection.close()
            self._end(self._session)
        self._leave()

    def _has_only_a_long_wait(self) -> bool:
        is_troubled = self.problems() and (self._failure or self.claim.is_held)
        return bool(is_troubled) or self._ledger.undelivered_count > LONG_BACKLOG

    def _serve_until(self, give_up_at: float, is_done: Callable[[], bool]) -> None:
        while self._session and not is_done() and (now := time.monotonic()) < give_up_at:
            self.rows.hurry()
            self.work(self._session.connection.wait(min(self.due_at(), self.rows.due_at, give_up_at) - now))

    def _want(self, station_id: str, fields: Mapping[str, object]) -> None:
        """Publish on `wants`. The wanted grids go along, since each message there replaces the last."""
        if self._session:
            payload = msgspec.json.encode({"grids": [*self.wanted_grids], **fields})
            self._session.connection.publish(topic(station_id, "wants"), payload)

    def _connect(self) -> None:
        self._due_at = math.inf
        if not self._config.url:
            return
        attempt = self._attempt = Future[Connection]()
        arguments = self._config, f"doorsill-{self._id}-{self._client_suffix}", topic(self._id, "status")

        def connect() -> None:
            try:
                attempt.set_result(Connection(*arguments))
            except Exception as error:
                attempt.set_exception(error)
            self._wake()

        threading.Thread(target=connect, name="connect", daemon=True).start()

    def _begin(self, connection: Connection) -> None:
        outbox = Outbox(connection, self._ledger, self._pace, topic(self._id, "crossing"))
        self._session = _Session(connection, outbox, time.monotonic())
        self.connections += 1
        self.claim.begin(self.former_ids)
        self.repeat()

    def _serve(self, session: _Session, is_readable: bool) -> None:
        connection = session.connection
        outbox = session.outbox
        claim = self.claim
        if is_readable:
            connection.read()
        answers = connection.answers
        messages = connection.messages
        connection.answers = []
        connection.messages = []
        for packet_id, refusal in answers:
            outbox.take_answer(packet_id, refusal)
            self.subscriptions.take_answer(connection, packet_id, refusal)
        for message in messages:
            self.subscriptions.pass_on(message)
        connection.keep_up()
        if outbox.is_ignored or outbox.silent_s > STALLED_S:
            raise DoorsillError(f"{connection.name} has stopped answering; check the network, and see its log.")
        if claim.advance():
            self._failure = ""
            self.on_claimed(True)
        self._pace.relax_if_due()
        self.subscriptions.keep_up(connection, self._pace.barred, one_at_a_time=self._was_cut_off)
        self._due_at = min(claim.due_at, time.monotonic() + UPKEEP_S)
        if claim.is_held:
            self._send_due(session)
        if messages and len(self.wanted_grids) >= MANY_GRIDS and outbox.is_free:
            self._gathers_until = time.monotonic() + GATHER_S

    def _send_due(self, session: _Session) -> None:
        outbox = session.outbox
        now = time.monotonic()
        if self.claim.has_rival:
            session.may_have_will_of_another = True
        elif session.may_have_will_of_another and now - session.started_at > STEADY_S:
            session.may_have_will_of_another = self._was_cut_off = False
            self.retain(status := topic(self._id, "status"), self._retained[status].payload)
        # What the broker has told us must be on disk before its totals are overwritten.
        with_counts = self._ledger.saved.books is self._ledger.state.books
        self._due_at = min(self._due_at, outbox.send_due(with_counts))
        if (
            with_counts
            and outbox.is_free
            and now >= self.rows.due_at
            and (payload := self.rows.next_message(outbox.max_bytes))
        ):
            outbox.send_once(topic(self._id, "rows"), payload)
        if with_counts and outbox.is_free:
            self._due_at = min(self._due_at, self.rows.due_at)

    def _learn_from(self, session: _Session) -> None:
        """Work out from a lost connection whether the broker has a limit that it does not tell, and keep under it.

        It has one if it drops a message, or twice hangs up as soon as one is sent. A network that stalls shows nothing.
        """
        connection = session.connection
        outbox = session.outbox
        pace = self._pace
        is_steady = time.monotonic() - session.started_at > STEADY_S
        pattern = self.subscriptions.first_ungranted if connection.hang_up else ""
        is_cut_off = bool(pattern or outbox.sent) and outbox.silent_s < SILENCE_S and not outbox.is_ignored
        has_happened_twice = is_cut_off and self._was_cut_off
        unusual = (it for it in outbox.sent if it.size_bytes > LARGE_BYTES or not it.topic.startswith("doorsill/"))
        suspect = next(unusual, None)
        if has_happened_twice and not outbox.sent:
            pace.bar(pattern, connection.subscription_refusal(pattern, HANGS_UP))
        elif has_happened_twice and suspect and suspect.retained:
            pace.bar(suspect.topic, connection.hang_up_at(suspect.topic, suspect.size_bytes))
        elif has_happened_twice and suspect:
            pace.keep_well_under(suspect.size_bytes)
        elif (has_happened_twice or outbox.is_ignored) and outbox.answered_count < pace.rate_per_s * PROVEN_S:
            pace.slow_down()
            log.info("The broker is now sent at most %.0f messages a second.", pace.rate_per_s)
        self._was_cut_off = is_cut_off and not is_steady
        if is_steady:
            self._retry_s = FIRST_RETRY_S

    def _leave(self) -> None:
        if self._attempt:
            self._attempt.add_done_callback(_close_unwanted)
            self._attempt = None
        if self._session:
            if self.claim.is_held:
                self._session.connection.publish(topic(self._id, "status"), b"offline", retain=True)
            self._session.connection.close()
            self._end(self._session)

    def _end(self, session: _Session) -> None:
        session.connection.abandon()
        self.claim.end()
        self.subscriptions.start_over()
        self._session = None


def _close_unwanted(attempt: Future[Connection]) -> None:
    if not attempt.exception():
        attempt.result().close()


def _login(config: MqttConfig) -> tuple[str, ...]:
    return config.url, config.username, config.password, config.ca, config.certificate, config.key
