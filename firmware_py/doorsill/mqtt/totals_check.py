"""Before any total or crossing goes to a broker, asks what it holds. It may know more than a replaced card does."""

import logging
import math
import time
from functools import partial

import msgspec

from doorsill.errors import DoorsillError
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.succession import follow_broker, is_ahead
from doorsill.mqtt.connection import Message
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.mqtt.topics import any_line, names_in
from doorsill.occupancy.door_account import LineTotals

# Nothing marks the end of the retained messages. A cluster sends them late, but then all together.
FIRST_ARRIVES_S = 1.5
NEXT_ARRIVES_S = 0.2
GIVE_UP_S = 12.0  # on a broker that refuses the subscription three times
MOST_LINES = 1000

log = logging.getLogger(__name__)


class TotalsCheck:
    """One for each connection."""

    def __init__(self, station_id: str, ledger: Ledger, subscriptions: Subscriptions) -> None:
        self.is_done = False
        self._ledger, self._subscriptions = ledger, subscriptions
        self._pattern = any_line(station_id)
        self._retained: dict[str, LineTotals] = {}
        self._started_at = time.monotonic()
        self._is_granted = False
        self._decide_at = self._started_at + GIVE_UP_S
        subscriptions.add(self._pattern, self._hear)

    @property
    def due_at(self) -> float:
        return math.inf if self.is_done else self._decide_at

    def advance(self) -> bool:
        """True at the moment when it is done."""
        now = time.monotonic()
        if not self._is_granted and self._subscriptions.is_granted(self._pattern):
            self._is_granted = True
            if self.is_done:
                self.close()
            elif not self._retained:
                self._decide_at = now + FIRST_ARRIVES_S + min(now - self._started_at, FIRST_ARRIVES_S)
        if now < self.due_at:
            return False
        try:
            self._follow()
        except DoorsillError:  # health tells of the disk
            self._decide_at = now + FIRST_ARRIVES_S
            return False
        self.is_done = self._ledger.is_offering = True
        if self._is_granted:  # or it stays, so that health names the refusal
            self._subscriptions.remove(self._pattern, self._hear)
        return True

    def close(self) -> None:
        self._subscriptions.remove(self._pattern, self._hear)

    def _follow(self) -> None:
        ledger = self._ledger
        if is_ahead(self._retained.values(), ledger.saved):
            ledger.rewrite(partial(follow_broker, self._retained, ledger.crossings_this_run))
            log.info("The broker knew this id from another ledger. Totals go on under %s.", ledger.saved.ledger)

    def _hear(self, message: Message) -> None:
        if message.payload and len(self._retained) < MOST_LINES and not self.is_done:
            self._retained[names_in(message.topic)[-1]] = msgspec.json.decode(message.payload, type=LineTotals)
            self._decide_at = min(time.monotonic() + NEXT_ARRIVES_S, self._started_at + 2 * GIVE_UP_S)
