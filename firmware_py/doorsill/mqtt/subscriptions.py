"""What a station listens to, and whether the broker has agreed."""

import functools
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec
from paho.mqtt.matcher import MQTTMatcher

from doorsill.mqtt.connection import Connection, Message

RETRY_S = 5.0
LOG_EVERY_S = 600.0
KEPT_TOPICS = 256  # with who listens to them, since each grid of a site comes ten times a second

Hear = Callable[[Message], None]

log = logging.getLogger(__name__)


class _Request(NamedTuple):
    packet_id: int
    again_at: float  # unless it is granted by then
    is_answered: bool = False


class Subscriptions:
    """Subscriptions outlast a connection, and several listeners may share a pattern."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by pattern
        self.is_changed = False
        self._listeners: dict[str, dict[Hear, int]] = {}  # each with the QoS that it wants
        self._matcher = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._listeners_to = functools.lru_cache(KEPT_TOPICS)(self._match)
        self._requests: dict[str, _Request] = {}
        self._granted: set[str] = set()
        self._to_fetch: dict[str, None] = {}
        self._unlogged = 0
        self._log_at = -math.inf

    def add(self, pattern: str, hear: Hear, qos: int = 0) -> None:
        """Listen to a pattern. The broker sends what it retains there again, even if the pattern is already in use."""
        self._matcher[pattern] = self._listeners.setdefault(pattern, {})
        self._listeners_to.cache_clear()
        self._listeners[pattern][hear] = qos
        self._granted.discard(pattern)
        self._requests.pop(pattern, None)
        self.is_changed = True

    def remove(self, pattern: str, hear: Hear) -> None:
        if hear in self._listeners.get(pattern, ()):
            del self._listeners[pattern][hear]
            self.is_changed = True

    def fetch(self, topics: Iterable[str]) -> None:
        """Subscribe to each for a moment, for its retained message.

        A wildcard is not enough: RabbitMQ gives it none of them, and mosquitto only the first thousand.
        """
        self._to_fetch |= dict.fromkeys(name for name in topics if name not in self._listeners)
        self.is_changed = True

    def is_granted(self, pattern: str) -> bool:
        return pattern in self._granted

    def is_fetching(self, name: str) -> bool:
        return name in self._to_fetch

    @property
    def first_ungranted(self) -> str:
        """The oldest pattern that has been asked for and not granted, or ""."""
        return next(iter(self._requests), "")

    @property
    def is_asking(self) -> bool:
        return any(not request.is_answered for request in self._requests.values())

    def start_over(self) -> None:
        """Call it when the connection is gone, so that every subscription is asked for again."""
        self.problems = {}
        self._requests = {}
        self._granted = set()
        self._to_fetch = {}
        self.is_changed = True

    def keep_up(self, connection: Connection, barred: Mapping[str, str], one_at_a_time: bool) -> None:
        """Ask for what is missing, and give up what nobody listens to."""
        if not (self.is_changed or self._requests or self.problems):
            return
        self.is_changed = False
        now = time.monotonic()
        for pattern in [pattern for pattern, listeners in self._listeners.items() if not listeners]:
            if pattern in self._granted or pattern in self._requests:
                connection.unsubscribe(pattern)
            self._forget(pattern)
        wanted = {pattern: max(listeners.values()) for pattern, listeners in self._listeners.items()}
        self._to_fetch = {name: None for name in self._to_fetch if name not in barred} if barred else self._to_fetch
        if self._to_fetch:  # one at a time, since some brokers allow only ten subscriptions
            wanted.setdefault(next(iter(self._to_fetch)), 0)
        for pattern, qos in wanted.items():
            request = self._requests.get(pattern)
            if pattern in barred:
                self.problems[pattern] = barred[pattern]
            elif pattern not in self._granted and (request is None or now >= request.again_at):
                if one_at_a_time and self.is_asking and request is None:
                    return
                self._requests[pattern] = _Request(connection.subscribe(pattern, qos), now + RETRY_S)

    def take_answer(self, connection: Connection, packet_id: int, refusal: str) -> None:
        pattern = next((pattern for pattern, it in self._requests.items() if it.packet_id == packet_id), None)
        if pattern is None:
            return
        self.is_changed = True
        self._to_fetch.pop(pattern, None)
        if pattern not in self._listeners:
            del self._requests[pattern]
            connection.unsubscribe(pattern)
        elif refusal:
            self._requests[pattern] = self._requests[pattern]._replace(is_answered=True)
            self.problems[pattern] = connection.subscription_refusal(pattern, refusal)
        else:
            self._granted.add(pattern)
            self.problems.pop(pattern, None)
            del self._requests[pattern]

    def pass_on(self, message: Message) -> None:
        for listeners in self._listeners_to(message.topic):
            for hear in list(listeners):
                try:
                    hear(message)
                except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                    if message.payload and self._may_log():
                        log.warning("Ignored a malformed message on %.200r: %.200s", message.topic, error)
                except Exception:  # whatever a stranger publishes, counting goes on
                    if self._may_log():
                        log.exception("A message on %.200r could not be handled", message.topic)

    def _match(self, topic: str) -> list[dict[Hear, int]]:
        return list(self._matcher.iter_match(topic))  # type: ignore[no-untyped-call]

    def _may_log(self) -> bool:
        if time.monotonic() < self._log_at:
            self._unlogged += 1
            return False
        if self._unlogged:
            log.warning("Ignored %d more messages since the last that was logged.", self._unlogged)
        self._unlogged = 0
        self._log_at = time.monotonic() + LOG_EVERY_S
        return True

    def _forget(self, pattern: str) -> None:
        del self._listeners[pattern], self._matcher[pattern]
        self._listeners_to.cache_clear()
        self._granted.discard(pattern)
        self._requests.pop(pattern, None)
        self.problems.pop(pattern, None)
