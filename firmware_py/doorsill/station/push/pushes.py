"""Sends each receiver what is due, and retries. It runs in the loop, and a thread makes each POST."""

import hashlib
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from doorsill.config.schema import Config, PushConfig
from doorsill.errors import DoorsillError
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.ledger import Ledger
from doorsill.station.push.feeds import Acknowledged, AlertsFeed, CountsFeed, Feed, PushMessage, SpacesFeed
from doorsill.station.push.post import body_of, post
from doorsill.station.spaces.space import SpaceState

STORED_AS = "push"
LOOK_EVERY_S = 1.0
FIRST_RETRY_S, LONGEST_RETRY_S = 2.0, 60.0
SLOW_S = 10.0


@dataclass
class _Turn:
    """When one feed is next tried. Each has its own turn, so that one which is refused does not hold up the others."""

    feed: Feed
    due_at: float = 0.0
    retry_s: float = FIRST_RETRY_S
    failure: str = ""


@dataclass
class _Attempt:
    turn: _Turn
    message: PushMessage
    answer: Future[None]
    started_at: float


@dataclass
class _Receiver:
    settings: PushConfig
    turns: list[_Turn]
    attempt: _Attempt | None = None


class Pushes:
    def __init__(
        self,
        ledger: Ledger,
        wake: Callable[[], None],
        alerts: Callable[[], Mapping[str, str]],
        spaces: Callable[[], Sequence[SpaceState]],
        stored_devices: Callable[[], Sequence[StoredDevice]],
    ) -> None:
        self.taken_count = 0
        self._ledger = ledger
        self._wake = wake
        self._alerts = alerts
        self._spaces = spaces
        self._stored_devices = stored_devices
        self._config = Config()
        self._acknowledged = ledger.recall(STORED_AS, dict[str, Acknowledged]) or {}  # by `_name_of` its receiver
        self._receivers: list[_Receiver] = []

    def configure(self, config: Config) -> None:
        self._config = config
        before = self._receivers
        self._receivers = [
            next((old for old in before if old.settings == settings), None) or self._new_receiver(settings)
            for settings in config.push
        ]
        if gone := self._acknowledged.keys() - set(map(_name_of, config.push)):
            self._acknowledged = {
                name: acknowledged for name, acknowledged in self._acknowledged.items() if name not in gone
            }
            self._ledger.remember(STORED_AS, self._acknowledged)

    def hurry(self) -> None:
        """Send everything now. A recording has ended, so its counts need not wait for their minute."""
        for turn in (turn for receiver in self._receivers for turn in receiver.turns):
            turn.due_at = 0.0
            if isinstance(turn.feed, CountsFeed):
                turn.feed.hurry()

    @property
    def is_settled(self) -> bool:
        return not any(
            it.attempt or any(turn.failure or not turn.due_at for turn in it.turns) for it in self._receivers
        )

    def problems(self) -> list[str]:
        problems = []
        for receiver in self._receivers:
            failure = next((turn.failure for turn in receiver.turns if turn.failure), "")
            if not failure and receiver.attempt and time.monotonic() - receiver.attempt.started_at > SLOW_S:
                failure = f"The receiver at {receiver.settings.host} is slow to answer."
            if failure:
                problems.append(f"{failure} What it has missed is kept for it.")
        return problems

    def file(self) -> None:
        return None

    def due_at(self) -> float:
        return min(map(_due_at, self._receivers), default=math.inf)

    def work(self, is_readable: bool) -> None:
        for receiver in self._receivers:
            if (attempt := receiver.attempt) and attempt.answer.done():
                receiver.attempt = None
                self._settle(attempt.turn, attempt.message, attempt.answer.exception())
            for turn in receiver.turns:
                if not receiver.attempt and turn.due_at <= time.monotonic():
                    self._take_turn(receiver, turn)

    def _new_receiver(self, settings: PushConfig) -> _Receiver:
        acknowledged = self._acknowledged.setdefault(_name_of(settings), Acknowledged())
        feeds: dict[str, Feed] = {
            "alerts": AlertsFeed(acknowledged, self._named_alerts),
            "spaces": SpacesFeed(self._spaces),
            "counts": CountsFeed(acknowledged, self._ledger, self._stored_devices),
        }
        return _Receiver(settings, [_Turn(feed) for kind, feed in feeds.items() if kind in settings.send])

    def _named_alerts(self) -> dict[str, str]:
        """Put this device's name before its own alerts, since a chat shows only the text."""
        name = self._config.shown_name
        return {key: text if "/" in key else f"{name}: {text}" for key, text in self._alerts().items()}

    def _take_turn(self, receiver: _Receiver, turn: _Turn) -> None:
        now = time.monotonic()
        if (message := turn.feed.next_message()) is None:
            turn.due_at = now + LOOK_EVERY_S
            turn.failure = ""
        elif not message.fields:
            message.on_answer(True)
            turn.due_at = 0.0
        else:
            attempt = receiver.attempt = _Attempt(turn, message, Future(), now)
            arguments = attempt.answer, receiver.settings, body_of(self._config, message.fields)
            threading.Thread(target=self._post, args=arguments, name="push", daemon=True).start()

    def _post(self, answer: Future[None], settings: PushConfig, body: bytes) -> None:
        try:
            post(settings, body)
            answer.set_result(None)
        except DoorsillError as error:
            answer.set_exception(error)
        except Exception as error:  # whatever the network does, counting goes on
            answer.set_exception(DoorsillError(f"The push to {settings.host} failed ({type(error).__name__})."))
        self._wake()

    def _settle(self, turn: _Turn, message: PushMessage, error: BaseException | None) -> None:
        message.on_answer(error is None)
        if error:
            turn.failure = str(error)
            turn.due_at = time.monotonic() + turn.retry_s
            turn.retry_s = min(2 * turn.retry_s, LONGEST_RETRY_S)
            return
        self.taken_count += 1
        turn.failure = ""
        turn.retry_s = FIRST_RETRY_S
        turn.due_at = time.monotonic() + LOOK_EVERY_S if isinstance(turn.feed, SpacesFeed) else 0.0
        if isinstance(turn.feed, AlertsFeed):  # rows may be sent twice, but an alert should not
            self._ledger.remember(STORED_AS, self._acknowledged)
            self._ledger.commit()
        elif isinstance(turn.feed, CountsFeed):
            self._ledger.remember_unhurried(STORED_AS, self._acknowledged)


def _due_at(receiver: _Receiver) -> float:
    if receiver.attempt:
        return 0.0 if receiver.attempt.answer.done() else math.inf
    return min(turn.due_at for turn in receiver.turns)


def _name_of(settings: PushConfig) -> str:
    """The name under which a receiver is stored. It is a hash, since its address may be a secret."""
    return hashlib.sha256(settings.url.encode()).hexdigest()[:16]
