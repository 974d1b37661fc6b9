"""Runs the loop: a producer, the link to the broker, and once a second the upkeep and the health."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

import doorsill
from doorsill.config.file import Check, load
from doorsill.config.labels import Label
from doorsill.config.schema import Config, Role
from doorsill.errors import DoorsillError
from doorsill.ledger import merging
from doorsill.ledger.books import all_merged
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.ledger import Ledger
from doorsill.local_time import system_zone_name
from doorsill.mqtt.announcements import Announcements
from doorsill.mqtt.link import Link
from doorsill.mqtt.payloads import MAX_LINES, RowLabels
from doorsill.mqtt.publisher import Publisher
from doorsill.station import board_health
from doorsill.station.alerts.alerts import Alerts
from doorsill.station.health import Health, ProblemLog, state_of
from doorsill.station.loop import Loop, Part
from doorsill.station.process import claim, default_id, notify_systemd, stored_id
from doorsill.station.producer import Producer
from doorsill.station.push.pushes import Pushes
from doorsill.station.recorder import Recorder
from doorsill.station.remote.lines import RemoteLines
from doorsill.station.settings import Settings
from doorsill.station.spaces.presence_sensors import PresenceSensors
from doorsill.station.spaces.visits import Door

TICK_S = 1.0
PATIENCE_S = 15.0
NO_LINE = "No line is drawn, so nobody is counted; draw one in Set-up, or add one to the file."

log = logging.getLogger(__name__)


class Station:
    """One running device. Use it as a context manager. Other threads may call `stop`, and otherwise use `Commands`."""

    def __init__(self, path: str | Path, role: Role, check: Check | None = None) -> None:
        config = load(path, role)
        state_dir = Path(config.state_dir)
        with contextlib.ExitStack() as opened:
            opened.enter_context(claim(state_dir))
            config = replace(config, id=config.id or default_id(state_dir))
            self.ledger = opened.enter_context(contextlib.closing(Ledger(state_dir)))
            self.loop = opened.enter_context(contextlib.closing(Loop()))
            self._opened = opened.pop_all()
        self.settings = Settings(Path(path).absolute(), role, config, check, self.ledger)
        self.link = Link(self.ledger, self.loop.wake)
        self.recorder = Recorder(self.ledger, Publisher(self.link), self.settings.config)
        self.link.on_claimed = self._note_claim
        self.producer = Producer()
        self.on_configure: list[Callable[[Config], None]] = []
        self.on_tick: list[Callable[[], None]] = []
        self.remote = RemoteLines(role, self.link, self.recorder)
        self.alerts = Alerts(self.ledger, self.recorder, self.remote.devices)
        self._presence = PresenceSensors(self.link, self.recorder)
        self._announcements = Announcements(role, self.link, self.ledger)
        self.pushes = Pushes(
            self.ledger,
            self.loop.wake,
            alerts=lambda: self.alerts.active,
            spaces=lambda: self.recorder.spaces.states(),
            stored_devices=lambda: self.stored_devices(with_others=self.settings.config.collect),
        )
        self._problem_log = ProblemLog()
        self.use_id(config.id)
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
        """Run the loop until it is stopped, or until the producer's recording ends."""
        self.start(producer)
        try:
            while not (self._is_stopping or producer.has_ended):
                self.loop.step((self.link, producer, self, self.pushes))
            self.deliver_pending()
            self._push_pending()
        finally:
            self.finish()
        if producer.failure:
            raise DoorsillError(producer.failure)

    def start(self, producer: Producer) -> None:
        self.loop.claim()
        self.producer = producer
        config = self.settings.config
        producer.start(config)
        self.configure()
        log.info("Running as %s, with its state in %s", config.id, config.state_dir)
        notify_systemd(b"READY=1")

    def stop(self) -> None:
        """Ask the loop to end. Any thread or signal handler may call it."""
        self._is_stopping = True
        self.loop.wake()

    def finish(self) -> None:
        notify_systemd(b"STOPPING=1")
        self._is_stopping = True
        self.producer.stop(is_final=True)
        self.recorder.lose_sight()
        self._watched_doors = ()
        self.remote.remember_all()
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
        self.link.rows.about = _about(config, self.ledger)
        for part in (self.recorder.publisher, self.recorder, self._announcements, self.producer, self.remote):
            part.configure(config)
        self._presence.configure()
        self.pushes.configure(config)
        for configure in self.on_configure:
            configure(config)
        self.recorder.save()
        self.tick_soon()

    def use_id(self, station_id: str) -> None:
        if merging.use_id(self.ledger, station_id):
            self._announcements.disown()
        if not self.ledger.state.books.counted_as:
            self.count_as(station_id)

    def use_keys(self) -> None:
        """Look up the lines' keys again, since a broker or a backup may have known a line by another."""
        config = self.settings.config
        problem = self.settings.problem
        self.settings.use(config)
        self.settings.problem = problem
        if self.settings.config != config:
            self.configure()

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
        self.remote.recall()
        self.producer.start(self.settings.config)

    def deliver_pending(self) -> None:
        """Wait until the broker has everything, or has taken nothing for a while."""
        if self.producer.failure and not self.ledger.undelivered_count:
            return
        if not self._wait(
            (self.link, self),
            until=lambda: self.link.is_settled or not self.settings.config.mqtt.url,
            progress=lambda: self.ledger.undelivered_count,
        ):
            log.warning(
                "%d crossings are not delivered; they are sent at the next start.", self.ledger.undelivered_count
            )

    def _push_pending(self) -> None:
        """Once a recording has ended, wait until the receivers of pushes have everything too."""
        self.recorder.save_all()
        self.pushes.hurry()
        self._wait((self.link, self, self.pushes), lambda: self.pushes.is_settled, lambda: self.pushes.taken_count)

    def _wait(self, parts: Sequence[Part], until: Callable[[], bool], progress: Callable[[], int]) -> bool:
        """Run these parts of the loop. Returns False if it gave up, since `progress` had stood still."""
        give_up_at = time.monotonic() + PATIENCE_S
        while not (self._is_stopping or until()):
            if time.monotonic() > give_up_at:
                return False
            before = progress()
            self.loop.step(parts)
            if progress() != before:
                give_up_at = time.monotonic() + PATIENCE_S
        return True

    def stored_devices(self, with_others: bool = True) -> list[StoredDevice]:
        """The devices whose history is here, with this one first."""
        config = self.settings.config
        labels = self.ledger.state.books.labels
        own = StoredDevice(config.id, config.shown_name, config.calendar, labels.line, "")
        return [own, *self.remote.devices.stored_devices()] if with_others else [own]

    def health(self) -> Health:
        config = self.settings.config
        recorder = self.recorder
        produced = self.producer.health()
        blinding = [*produced.problems, *self.remote.problems()]
        problems = [*blinding, *self.ledger.problems(), *self.link.problems(), *filter(None, [self.settings.problem])]
        problems += [*recorder.spaces.problems(), *self._presence.problems(), *board_health.problems()]
        problems += [*self.settings.warnings, *self.pushes.problems()]
        if not (recorder.spaces.has_doors or config.line or config.zone or config.collect or produced.feeds_a_site):
            problems.append(NO_LINE)
        is_paused = recorder.pause.left_s > 0 and not self._is_stopping
        is_counting = is_partly_counting = recorder.is_watching
        others = [Door(span.device, span.key) for span in recorder.spaces.remote_spans()]
        has_no_camera = self.settings.role == "site" and all(appliance.doors for appliance in config.appliance)
        if has_no_camera and (others or config.collect):
            is_counting = (
                all(door in self._watched_doors for door in others) and self.link.is_connected and not is_paused
            )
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
            name=config.name,
            role=self.settings.role,
            alerts=self.alerts.for_health(),
            details=produced.details,
            board=board_health.details(),
        )

    def tick_soon(self) -> None:
        self._tick_at = 0.0

    def file(self) -> None:
        return None

    def due_at(self) -> float:
        return self._tick_at if self.recorder.is_watching == self._was_watching else 0.0

    def work(self, is_readable: bool) -> None:
        """The tick: once a second, do the upkeep and publish the health."""
        self._tick_at = time.monotonic() + TICK_S
        self._was_watching = self.recorder.is_watching
        self.recorder.follow_clock()
        self._watched_doors = self.remote.tick()
        self.recorder.tick(self._watched_doors)
        self._announcements.tick()
        if self.ledger.state.books.heard and self.link.is_connected and self.link.claim.is_settled:
            books = self.ledger.state.books
            self.ledger.change_books(own=all_merged(books.own, books.heard), heard={})
        self._publish_health()
        for tick in self.on_tick:
            tick()
        notify_systemd(b"WATCHDOG=1")

    def _note_claim(self, is_ours: bool) -> None:
        """The broker has shown whether the id is this device's, or another's."""
        if not is_ours:
            return self._announcements.disown()
        self.count_as(self.settings.config.id)
        self.use_keys()
        self._announcements.configure(self.settings.config)
        self.recorder.save()
        self._publish_health()

    def count_as(self, station_id: str) -> None:
        """Note whose counts this card holds. A made-up id is not noted, since the owner may replace it."""
        is_chosen = station_id != stored_id(Path(self.settings.config.state_dir))
        self.ledger.change_books(counted_as=station_id if is_chosen else "")

    def _publish_health(self) -> None:
        health = self.health()
        if not self._is_stopping and self.alerts.tick(self.settings.config, health):
            health = self.health()
        self._problem_log.note(health, self._is_stopping)
        self.recorder.publisher.health(health.fields())
        self.producer.note_health(health)


def _about(config: Config, ledger: Ledger) -> RowLabels:
    labels = {key: it for key, it in ledger.state.books.labels.line.items() if it.state != "elsewhere"}
    lines = {
        key: Label(it.name, it.state, formerly=it.formerly, merged=it.merged)
        for key, it in [*labels.items()][-MAX_LINES:]
    }
    roles: dict[str, str] = {line.key: line.role for line in config.line if line.role != "visitors"}
    return RowLabels(config.timezone or system_zone_name(), config.day_starts_at, lines, roles)
