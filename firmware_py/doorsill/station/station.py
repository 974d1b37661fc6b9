"""Runs the loop: a producer, the link to the broker, and once a second the upkeep and the health."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec.structs import replace

import doorsill
from doorsill.config import Check, Config, Role, load
from doorsill.errors import DoorsillError
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.announcements import Announcements
from doorsill.mqtt.link import Link
from doorsill.mqtt.publisher import Publisher
from doorsill.station.health import Health, ProblemLog, state_of
from doorsill.station.loop import Loop
from doorsill.station.process import claim, default_id, notify_systemd
from doorsill.station.producer import Producer
from doorsill.station.recorder import Recorder
from doorsill.station.settings import Settings
from doorsill.station.spaces.presence_sensors import PresenceSensors
from doorsill.station.spaces.remote_lines import Doors
from doorsill.station.spaces.space import Door

TICK_S = 1.0
BROKER_PATIENCE_S = 15.0
NO_LINE = "No line is drawn, so nobody is counted; draw one on the page, or add a [[line]]."

log = logging.getLogger(__name__)


class Station:
    """A context manager. Other threads may call `stop`, and reach the rest through `Commands`."""

    def __init__(self, path: str | Path, role: Role, check: Check | None = None) -> None:
        config = load(path, role)
        state_dir = Path(config.state_dir)
        with contextlib.ExitStack() as opened:
            opened.enter_context(claim(state_dir))
            config = replace(config, id=config.id or default_id(state_dir))
            self.ledger = opened.enter_context(contextlib.closing(Ledger(state_dir)))
            self.loop = opened.enter_context(contextlib.closing(Loop()))
            self._opened = opened.pop_all()
        self.settings = Settings(Path(path).absolute(), role, config, check)
        self.link = Link(self.ledger, self.loop.wake)
        self.recorder = Recorder(self.ledger, Publisher(self.link), config)
        self.link.on_totals_checked = self.recorder.save
        self.producer = Producer()
        self.on_configure: list[Callable[[Config], None]] = []
        self.doors = Doors(role, self.link, self.recorder)
        self._presence = PresenceSensors(self.link.subscriptions, self.recorder)
        self._announcements = Announcements(role, self.link, self.ledger)
        self._problem_log = ProblemLog()
        self._watched_doors: Collection[Door] = ()
        self._tick_at = 0.0
        self._was_watching = self._is_stopping = False

    def __enter__(self) -> "Station":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        if lost := self.ledger.unsaved_count:
            cause = f"{self.ledger.path} cannot be written ({self.ledger.failure})"
            raise DoorsillError(f"{lost} crossings are lost, since {cause}; free some space or check the disk")

    def run(self, producer: Producer) -> None:
        """Until it is stopped, or the producer's recording ends."""
        self.start(producer)
        try:
            while not (self._is_stopping or producer.has_ended):
                self.loop.step((self.link, producer, self))
            self.deliver_pending()
        finally:
            self.finish()
        if producer.failure:
            raise DoorsillError(producer.failure)

    def start(self, producer: Producer) -> None:
        self.loop.claim()
        self.producer, config = producer, self.settings.config
        producer.start(config)
        self.configure()
        log.info("Running as %s, with its state in %s", config.id, config.state_dir)
        notify_systemd(b"READY=1")

    def stop(self) -> None:
        """From any thread, or a signal handler."""
        self._is_stopping = True
        self.loop.wake()

    def finish(self) -> None:
        notify_systemd(b"STOPPING=1")
        self._is_stopping = True
        self.producer.stop(is_final=True)
        self.recorder.lose_sight()
        self._watched_doors = ()
        self.doors.remember_all()
        self.recorder.tick(())
        self.recorder.remember_heat()
        self.recorder.save_all()
        self._publish_health()
        self.loop.refuse_calls()
        self.link.close()

    def configure(self) -> None:
        """Have every part take the settings that are now in use."""
        config = self.settings.config
        self.link.configure(config.id, config.mqtt)
        for part in (self.recorder.publisher, self.recorder, self._announcements, self.producer):
            part.configure(config)
        self.doors.configure()
        self._presence.configure()
        for configure in self.on_configure:
            configure(config)
        self.recorder.save()
        self.tick_soon()

    def reload(self) -> None:
        if self._is_stopping:
            return
        self.settings.reload()
        if not self.settings.problem:
            self.configure()
            log.info("Read %s again", self.settings.path)

    def recall(self) -> None:
        """Have every part read again what it has stored."""
        self.recorder.recall(self.settings.config)
        self.doors.recall()
        self.producer.start(self.settings.config)

    def deliver_pending(self) -> None:
        """Wait until the broker has everything, or has taken nothing for a while."""
        backlog, progress_at = self.ledger.undelivered_count, time.monotonic()
        if self.producer.failure and not backlog:
            return
        while self.settings.config.mqtt.url and not (self._is_stopping or self.link.is_settled):
            if self.ledger.undelivered_count != backlog:
                backlog, progress_at = self.ledger.undelivered_count, time.monotonic()
            elif time.monotonic() - progress_at > BROKER_PATIENCE_S:
                log.warning("%d crossings are not delivered; they are sent at the next start.", backlog)
                return
            self.loop.step((self.link, self))

    def health(self) -> Health:
        config, recorder, produced = self.settings.config, self.recorder, self.producer.health()
        doors = recorder.spaces.doors
        blinding = [*produced.problems, *self.doors.problems()]
        problems = [*blinding, *self.ledger.problems(), *self.link.problems(), *filter(None, [self.settings.problem])]
        problems += [*recorder.spaces.problems(), *self._presence.problems()]
        if not (doors or config.zone or produced.feeds_a_site):
            problems.append(NO_LINE)
        is_paused = recorder.pause.left_s > 0 and not self._is_stopping
        is_counting = is_partly_counting = recorder.is_watching
        others = sum(1 for door in doors if door.appliance)
        if others and self.settings.role == "site" and all(appliance.doors for appliance in config.appliance):
            is_counting = len(self._watched_doors) == others and not is_paused  # it has nothing but doors
            is_partly_counting = is_counting or bool(self._watched_doors and problems)
        is_blind = bool(blinding) or self._is_stopping
        return Health(
            state_of(
                is_counting=is_partly_counting, is_paused=is_paused, is_blind=is_blind, has_problems=bool(problems)
            ),
            is_counting,
            tuple(problems),
            broker=self.link.is_connected,
            backlog=self.ledger.undelivered_count + self.ledger.unsaved_count,
            paused_s=math.ceil(recorder.pause.left_s),
            corrections=recorder.spaces.own.state().corrections,
            version=doorsill.__version__,
            details=produced.details,
        )

    def tick_soon(self) -> None:
        self._tick_at = 0.0

    def file(self) -> None:
        return None

    def due_at(self) -> float:
        return self._tick_at if self.recorder.is_watching == self._was_watching else 0.0

    def work(self, is_readable: bool) -> None:
        self._tick_at, self._was_watching = time.monotonic() + TICK_S, self.recorder.is_watching
        self.recorder.follow_clock()
        self._watched_doors = self.doors.tick()
        self.recorder.tick(self._watched_doors)
        self._announcements.tick()
        self._publish_health()
        notify_systemd(b"WATCHDOG=1")

    def _publish_health(self) -> None:
        health = self.health()
        self._problem_log.note(health, self._is_stopping)
        self.recorder.publisher.health(health.fields())
        self.producer.note_health(health)
