"""An appliance sends grids only while an aggregator says, on `wants`, that it wants them."""

import time

import msgspec

from doorsill.mqtt.connection import Message
from doorsill.mqtt.payloads import Wants
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import of_anyone

REPEAT_EVERY_S = 10.0
HOLDS_FOR_S = 35.0  # so that an aggregator which dies is soon forgotten, and one lost repeat changes nothing


class GridRequests:
    def __init__(self, subscriptions: Subscriptions) -> None:
        self.has_news = False
        self._requests: dict[str, tuple[float, frozenset[str]]] = {}  # by topic: when it lapses, and whose it wants
        subscriptions.add(of_anyone("wants"), self._hear)

    def are_wanted(self, appliance_id: str) -> bool:
        now = time.monotonic()
        return any(now < lapses_at and appliance_id in ids for lapses_at, ids in self._requests.values())

    def _hear(self, message: Message) -> None:
        now = time.monotonic()
        ids = msgspec.json.decode(message.payload, type=Wants).grids if message.payload else frozenset()
        self._requests = {name: request for name, request in self._requests.items() if request[0] > now}
        self.has_news |= ids != self._requests.get(message.topic, (0, frozenset()))[1]
        self._requests[message.topic] = now + HOLDS_FOR_S, ids
