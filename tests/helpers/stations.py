"""A station in the test's own process, fed by hand."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from doorsill.cli.service import check_for
from doorsill.ledger.crossings import newest_crossings
from doorsill.ledger.history import reading_history
from doorsill.mqtt.broker_test import try_broker
from doorsill.results import Crossing, Result, Unwatched
from doorsill.station.commands import Commands
from doorsill.station.mqtt_commands import MqttCommands
from doorsill.station.producer import Producer
from doorsill.station.station import Station
from helpers.appliance import LINE
from helpers.broker import wait_for

_ids = itertools.count(1)


def write_config(folder, url="", settings=LINE, top="", id="door"):
    path = folder / f"{id}.toml"
    head = f'id = "{id}"\nstate_dir = "{id}-state"\n{top}\n[web]\nlisten = ""\n[mqtt]\nurl = "{url}"\n'
    path.write_text(head + settings)
    return path


class Fed(Commands):
    """A station's commands, and the few things more that a test does in the place of a producer."""

    def __init__(self, station):
        super().__init__(station, "the test")
        self.station = station

    def take(self, result, unwatched_lines=()):
        self.call(lambda: self.station.recorder.take(result, 0.0, unwatched=Unwatched.of(unwatched_lines, ())))
        self.call(lambda: self.station.due_at() or self.tick())  # as the loop would, when it begins to see

    def tick(self):
        self.station.work(False)

    def health(self):
        return self.snapshot().health

    def recent(self, limit=50):
        with reading_history(self.ledger_path) as history:
            return newest_crossings(history.database, limit)

    def periods(self, by, end=None):
        self.save()
        with reading_history(self.ledger_path) as history:
            return list(history.periods(history.lines(self.config()), None, end, by, self.config().calendar))

    def test_broker(self, **mqtt):
        config = replace(self.config(), mqtt=replace(self.config().mqtt, **mqtt))
        try_broker(config, config.id, self.role)

    def deliver_pending(self, timeout=60):
        wait_for(lambda: self.call(lambda: self.station.link.is_settled), timeout, self.health)


@contextlib.contextmanager
def in_thread(station, producer):
    """The loop runs for as long as the block does."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(station.loop.claim).result()
        ended = pool.submit(station.run, producer)
        try:
            yield
        finally:
            station.stop()
            ended.result()


@contextlib.contextmanager
def running(path, role="appliance", ticking=True):
    """Without `ticking` there is no loop, and the test calls `tick`."""
    with Station(path, role, check_for(role)) as station:
        MqttCommands(station)
        if ticking:
            with in_thread(station, Producer()):
                yield Fed(station)
        else:
            station.start(Producer())
            yield Fed(station)
            station.finish()


def cross(station, *directions, line="main", person=None):
    """With no direction, a frame in which nobody crosses."""
    path = [(0.0, 1.8), (0.1, 2.8)]
    crossings = [Crossing(line, direction, person or next(_ids), 0.0, 1.75, path) for direction in directions]
    station.take(Result([], [], crossings, {}, []))


def totals(station, line="main"):
    return next(counts.lifetime for counts in station.snapshot().lines if counts.name == line)


def problems(station):
    return " ".join(station.health().problems)


@contextlib.contextmanager
def keep_watching(station):
    """Frames of an empty doorway come for as long as the block runs."""
    done = threading.Event()

    def watch():
        while not done.is_set():
            cross(station)
            done.wait(0.2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield
        finally:
            done.set()
