"""The real `doorsill aggregate`, and made-up appliances for it."""

import contextlib
import itertools
import re
import shutil
import subprocess
import sys
import threading
import time

import msgspec
import numpy as np

from doorsill.cli.service import open_service
from doorsill.fusion.placement import Placement, as_points
from doorsill.mqtt.connection import Message
from doorsill.mqtt.topics import topic
from doorsill.station.backup import read_backup, write_backup
from doorsill.station.commands import Commands
from doorsill.station.restore import RestoreOptions
from doorsill.vision.grid import encode
from helpers.broker import wait_for
from helpers.clock import Clock
from helpers.grids import grid_of, wander


def entries(places):
    """A site file's appliances. Those whose place is None are left to align themselves."""
    text = ""
    for name, place in places.items():
        text += f'[[appliance]]\nid = "{name}"\n'
        if place:
            text += f"position = {[*map(float, place.position)]}\nheading_deg = {place.heading_deg}\n"
    return text


@contextlib.contextmanager
def aggregator(folder, broker, settings=None, page=False, python=sys.executable):
    """Yields a listener once the aggregator is subscribed, and stops it as systemd would.

    Without `settings`, it starts again on the file that is there.
    """
    path, log = folder / "site.toml", folder / "site.log"
    if settings is not None:
        listen = "127.0.0.1:0" if page else ""
        head = f'id = "hall"\nstate_dir = "state"\n[mqtt]\nurl = "{broker.url}"\n[web]\nlisten = "{listen}"\n'
        path.write_text(head + settings)
    heard = broker.listen("doorsill/hall/#")
    command = [python, "-m", "doorsill", "aggregate", "--config", path]
    with log.open("w") as said, subprocess.Popen(command, stdout=said, stderr=said) as process:
        try:
            heard.pid = process.pid
            wait_for(lambda: heard.last("doorsill/hall/status") == b"online" or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            heard.wait("doorsill/hall/health", lambda health: health["broker"])
            heard.page_url = (found := re.search(r"The page is at (\S+)", log.read_text())) and found[1]
            yield heard
        finally:
            process.terminate()
            process.wait(30)
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def replay(heard, places, walk, run=1):
    """As fast as the broker takes it."""
    for t, people in walk:
        for name, place in places.items():
            heard.client.publish(topic(name, "grid"), encode(grid_of(t, people, place, run, replayed=True)))


@contextlib.contextmanager
def empty_floor(heard, names):
    """Live grids from each appliance, for as long as it is in the list."""
    ended = threading.Event()

    def send():
        while not ended.wait(0.1):
            for name in [*names]:
                heard.client.publish(topic(name, "grid"), encode(grid_of(time.monotonic(), run=0)))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        ended.set()
        sender.join()


class PowerCut(BaseException):
    """Nothing catches it."""


class Hall:
    """The real aggregator with its file and ledger, in this process, on a clock that `walk` turns; and the real floor.

    `cameras` has where each really is. The site's coordinates start as the real floor's.
    """

    def __init__(self, folder, monkeypatch, cameras, settings):
        self.cameras, self.runs = dict(cameras), dict.fromkeys(cameras, 1)
        self.folder, self.path = folder / "hall", folder / "hall" / "site.toml"
        self.folder.mkdir()
        self.path.write_text('id = "hall"\nstate_dir = "state"\n[mqtt]\nurl = ""\n[web]\nlisten = ""\n' + settings)
        self._clock, self._random, self._walks = Clock(monkeypatch), np.random.default_rng(0), itertools.count(1)
        monkeypatch.setattr(time, "thread_time", lambda: 0.0)  # aligning has all the time that it wants
        self.start()

    def start(self):
        self._running = contextlib.ExitStack()
        service = self._running.enter_context(open_service(self.path, "site"))
        self.station, self.aggregator = service.station, service.producer
        self.commands = Commands(self.station, "the test")
        self.station.start(self.aggregator)
        self.wait()

    def stop(self):
        self.station.finish()
        self._running.close()

    def restart(self):
        self.stop()
        self.start()

    def cut_power(self):
        """Only what is on the disk now is there at the next start."""
        kept = shutil.copytree(self.folder, self.folder.with_name("kept"))
        self._running.close()
        shutil.rmtree(self.folder)
        kept.rename(self.folder)
        self.start()

    def back_up(self):
        self.restart()  # so that the heat map is on the disk
        with (self.folder.parent / "backup.zip").open("wb") as file:
            write_backup(file, self.commands.config(), "site", {}, False, self.folder.parent)

    def restore(self):
        self.commands.restore(read_backup(self.folder.parent / "backup.zip", self.folder.parent), RestoreOptions())
        self.wait()

    def walk(self, walk):
        for tick, (_, people) in enumerate(walk):
            self._clock.monotonic_s += 0.1
            self._clock.wall_s += 0.1
            for name, place in self.cameras.items():
                seen = [(point + complex(*self._random.normal(0, 0.03, 2)), z) for point, z in people]
                grid = encode(grid_of(self._clock.monotonic_s, seen, place, self.runs[name]))
                self.station.link.subscriptions.pass_on(Message(topic(name, "grid"), grid, False))
            self.aggregator.work(False)
            if tick % 10 == 9:
                self.station.work(False)

    def wait(self, seconds=2):
        self.walk((0, []) for _ in range(10 * seconds))

    def wander(self, seconds=25, width_m=10):
        self.walk(wander(next(self._walks), 8, width_m, 4, seconds))
        self.wait(4)
        return self

    def move(self, name, by, restarts):
        self.cameras[name] @= by
        self.runs[name] += restarts
        self.wait()

    def entries(self):
        return {it["id"]: it for it in msgspec.to_builtins(self.commands.config().appliance)}

    def save(self, entries):
        self.commands.change_settings({"appliance": [*entries.values()]})
        self.wait()

    def give(self, name, place, pinned=False):
        entry = {"id": name, "position": place.position, "heading_deg": place.heading_deg, "pinned": pinned}
        self.save(self.entries() | {name: entry})

    def align(self, name):
        self.aggregator.realign(name)
        self.wait()

    def keep(self, name):
        self.aggregator.keep_place(name)
        self.wait()

    def health(self):
        return self.commands.snapshot().health

    def places(self, state=None):
        """As the plan shows them."""
        views = [it for it in self.aggregator.view().appliances if it.position and state in (None, it.state)]
        return {it.id: Placement(it.position, it.heading_deg) for it in views}

    def counts(self, walk):
        """The crossings of each line during this walk."""
        before = self.commands.snapshot().lines
        self.walk(walk)
        self.wait(4)
        after = self.commands.snapshot().lines
        return [sum(new.lifetime) - sum(old.lifetime) for old, new in zip(before, after, strict=True)]

    def on_the_floor(self, name, points):
        """Where points of the site really are, to this camera."""
        return (self.cameras[name] @ self.places()[name].inverse()).carry(as_points(points))
