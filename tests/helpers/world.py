"""Real stations and a real mosquitto, stepped by the test under a clock of its own.

Time passes only in `wait`, and only once every message has arrived. So nothing depends on the machine's speed, and one
action can follow another with no pause at all.
"""

import csv
import io
import itertools
import shutil
import signal
import tempfile
import time
from pathlib import Path

from doorsill.config.editable import editable_part
from doorsill.ledger.csv_files import Selection, counts_csv, spaces_csv
from doorsill.local_time import Calendar
from doorsill.results import Crossing, Result
from doorsill.station.backup import read_backup, write_backup
from doorsill.station.producer import Producer
from doorsill.station.restore import RestoreOptions
from doorsill.station.station import Station
from helpers.appliance import LINE
from helpers.broker import Broker, wait_for
from helpers.stations import Fed

NOBODY = Result()
_people, _barriers = itertools.count(1), itertools.count()


class Device:
    """`card` is its folder, with its configuration and its state."""

    def __init__(self, world, name, settings=LINE, role="appliance", id=None, top=""):
        self.world, self.role, self.card = world, role, world.folder / name
        self.station = None
        self.card.mkdir()
        self.path = self.card / "doorsill.toml"
        head = f'id = "{id or name}"\nstate_dir = "state"\ntimezone = "UTC"\n{top}\n[web]\nlisten = ""\n'
        self.path.write_text(f'{head}[mqtt]\nurl = "{world.url}"\n{settings}')
        world.devices.append(self)

    def start(self):
        self.station = Station(self.path, self.role)
        self.commands = Fed(self.station)
        self.station.start(Producer())
        self._barrier, self._heard = f"barrier/{next(_barriers)}", None
        self.station.link.subscriptions.add(self._barrier, lambda message: setattr(self, "_heard", message.payload))
        return self

    def stop(self):
        self.world.run_beside(self)
        self.station.finish()
        self.station.__exit__()
        self.station = None

    def kill(self):
        """What is on the card at this moment stays, and the broker sends the will."""
        copy = self.image()
        link = self.station.link
        if link._attempt and not link._attempt.exception():
            link._attempt.result().abandon()
        if link._session:
            link._session.connection.abandon()
        self.station._opened.close()
        self.station = None
        self.put_back(copy)

    def restart(self):
        self.stop()
        return self.start()

    def image(self):
        return Path(shutil.copytree(self.card, tempfile.mkdtemp(dir=self.world.folder), dirs_exist_ok=True))

    def put_back(self, image):
        shutil.rmtree(self.card)
        shutil.copytree(image, self.card)

    def replace_card(self):
        """The configuration stays."""
        shutil.rmtree(self.card / "state")

    def set_id(self, id):
        self.path.write_text(f'id = "{id}"\n' + self.path.read_text().partition("\n")[2])

    def count(self, went_in=1, went_out=0, line="main"):
        directions = ["in"] * went_in + ["out"] * went_out
        crossings = [Crossing(line, direction, next(_people), 0.0, 1.75, []) for direction in directions]
        self.station.recorder.take(Result([], [], crossings, {}, []), 0.0)

    def settings(self):
        return editable_part(self.commands.config(), self.role)

    def change(self, **edits):
        self.commands.change_settings(edits)

    def rename_lines(self, **new_names):
        self.change(
            line=[line | {"name": new_names.get(line["name"], line["name"])} for line in self.settings()["line"]]
        )

    def back_up(self, passwords=False):
        self.commands.save()
        with tempfile.TemporaryDirectory() as scratch:
            write_backup(packed := io.BytesIO(), self.commands.config(), self.role, {}, passwords, Path(scratch))
        return packed.getvalue()

    def restore(self, backup, **options):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "backup.zip").write_bytes(backup)
            unpacked = read_backup(Path(scratch, "backup.zip"), Path(scratch))
            return self.commands.restore(unpacked, RestoreOptions(**options))

    def totals(self):
        return {line.name: line.lifetime for line in self.commands.snapshot().lines}

    def inside(self, name):
        return next(space.count for space in self.commands.spaces() if space.name == name)

    def problems(self):
        return " ".join(self.commands.health().problems)

    def history(self, by="year"):
        """In, out and observed seconds, by line."""
        return self._sums("line", counts_csv, by)

    def visits(self, by="year"):
        """The same by space."""
        return self._sums("space", lambda *wish: spaces_csv(*wish, "own"), by)

    def _sums(self, column, write, by):
        self.commands.save()
        text = "".join(write(self.commands.ledger_path, Selection(None, None, by, Calendar()), self.commands.config()))
        sums = {}
        for row in csv.DictReader(text.splitlines()):
            more = int(row["in"] or 0), int(row["out"] or 0), float(row["observed_s"])
            sums[row[column]] = tuple(map(sum, zip(sums.get(row[column], (0, 0, 0)), more, strict=True)))
        return sums

    def work(self):
        """Returns whether it had anything to say or to hear."""
        link = self.station.link
        if link._attempt:
            link._attempt.exception()
        is_readable = bool(link._session and link._session.connection.wait(0))
        if is_due := is_readable or link.due_at() <= time.monotonic():
            link.work(is_readable)
        return is_due

    def pass_barrier(self):
        """The broker has then handled all that this device has sent, and sent all that it had for it."""
        link, token, is_sent = self.station.link, str(next(_barriers)).encode(), False
        while link._session and self._heard != token:
            if not is_sent and link.subscriptions.is_granted(self._barrier):
                link._session.connection.publish(self._barrier, token)
                is_sent = True
            link.work(link._session.connection.wait(0 if link.due_at() <= time.monotonic() else 30))


class World:
    def __init__(self, folder, monkeypatch, settings=""):
        self.folder, self.devices = Path(folder), []
        self.broker = Broker(folder, settings=settings).start()
        self.url = self.broker.url
        self.wall_s, self.monotonic_s = float(int(time.time() // 86400) * 86400 + 9 * 3600), 1000.0
        monkeypatch.setattr(time, "time", self._time)
        monkeypatch.setattr(time, "monotonic", lambda: self.monotonic_s)

    def _time(self):
        self.wall_s += 1e-4  # no two things happen at the same moment
        return self.wall_s

    @property
    def running(self):
        return [device for device in self.devices if device.station]

    @property
    def is_broker_up(self):
        return self.broker.process.poll() is None

    def deliver(self):
        """Until nobody has anything more to say at this moment."""
        for _ in range(50):
            was_busy = [device.work() for device in self.running]
            for device in self.running * 2:
                device.pass_barrier()
            if not any(was_busy):
                return

    def wait(self, seconds, step_s=0.5):
        """The doors are watched meanwhile."""
        for _ in range(round(seconds / step_s)):
            self.deliver()
            self.wall_s += step_s
            self.monotonic_s += step_s
            for device in self.running:
                if device.role == "appliance":
                    device.station.recorder.take(NOBODY, 0.0)
                if device.station.due_at() <= self.monotonic_s:
                    device.station.work(False)
        self.deliver()

    def run_beside(self, device):
        """A stop waits a moment for the broker, and meanwhile the clock goes on."""
        link = device.station.link

        def serve_until(give_up_at, is_done):
            while link._session and not is_done() and self.monotonic_s < give_up_at:
                link.rows.hurry()
                link.deliver()
                self.deliver()
                if not is_done():
                    self.wall_s += 0.25
                    self.monotonic_s += 0.25

        link._serve_until = serve_until

    def stop_broker(self, is_wiped=False):
        """As in a power cut: it sends no will, and what it had saved is there again at its start."""
        saved = self.broker.folder / "mosquitto.db"
        saved.unlink(missing_ok=True)
        self.broker.process.send_signal(signal.SIGUSR1)
        wait_for(saved.exists)
        self.broker.process.kill()
        self.broker.process.wait()
        if is_wiped:
            saved.unlink()

    def retained(self, pattern="#"):
        listener = self.broker.listen(pattern)
        listener.client.subscribe("barrier/listener")
        listener.publish("barrier/listener", "passed")
        listener.wait("barrier/listener")
        listener.close()
        return {it.topic: listener.last(it.topic) for it in listener.messages if it.retain}

    def close(self):
        for device in self.running:
            device.kill()
        self.broker.__exit__()
