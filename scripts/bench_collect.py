"""A head office collects a chain's history, and then follows it.

The shops are one made-up ledger, which the real code for sending rows sends under each shop's id.
"""

import importlib
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import psutil
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from doorsill.ledger.days import ALL_LINES, IN, Series, line_series
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt.connection import Message
from doorsill.mqtt.payloads import RowLabels
from doorsill.mqtt.row_sender import RowSender
from doorsill.mqtt.subscriptions import Subscriptions
from made_up_history import shop_quarters, write_history

sys.path.append(str(Path(__file__).parents[1] / "tests"))
brokers = importlib.import_module("helpers.broker")

SHOPS, YEARS = 250, 3
MEASURED_S = 120
CROSSING_EVERY_S = 30.0  # at each shop
HEALTH_EVERY_S = 10.0
SERIES = (line_series("main"), Series(ALL_LINES))


class Chain:
    def __init__(self, ledger: Ledger, port: int) -> None:
        self.crossing_count = 0
        self._ledger, self._subscriptions = ledger, Subscriptions()
        self._senders = [RowSender(ledger, self._subscriptions) for _ in range(SHOPS)]
        for number, sender in enumerate(self._senders):
            sender.station_id = f"shop-{number}"
            sender.about = RowLabels("Europe/Berlin", lines=ledger.state.books.labels.line)
        self._health_at = self._crossing_at = 0.0
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = self._hear
        self._client.connect("127.0.0.1", port)
        self._client.subscribe("doorsill/+/wants")

    def run(self, seconds: float) -> None:
        end_at = time.monotonic() + seconds
        while (now := time.monotonic()) < end_at:
            if now >= self._health_at:
                self._health_at = now + HEALTH_EVERY_S
                self._say_all("health", state="ok", counting=True, role="appliance", version="0.3.0")
            if now >= self._crossing_at:
                self._crossing_at = now + CROSSING_EVERY_S
                self._cross()
            for sender in self._senders:
                if now >= sender.due_at and (payload := sender.next_message(1e6)):
                    self._client.publish(f"doorsill/{sender.station_id}/rows", payload, qos=1)
            self._client.loop(0.01)

    def _cross(self) -> None:
        self.crossing_count += 1
        for series in SERIES:
            self._ledger.history.count(series, time.time(), {IN: 1})
        self._ledger.commit()
        count, writer = self.crossing_count, self._ledger.state.run.writer
        fields = {"in": count, "out": 0, "writers": {writer: {"in": count}}}
        self._say_all("line/main", ledger="a", seq=count, key="main", card="a", **fields)

    def _say_all(self, levels: str, **fields: object) -> None:
        payload = json.dumps(fields | {"time": round(time.time() * 1000)})
        for sender in self._senders:
            self._client.publish(f"doorsill/{sender.station_id}/{levels}", payload, retain=True)

    def _hear(self, _client: Client, _: object, message: MQTTMessage) -> None:
        self._subscriptions.pass_on(Message(message.topic, bytes(message.payload), False))


def _visits(url: str, first: date, last: date) -> list[int]:
    with urllib.request.urlopen(f"{url}api/devices/visits?from={first}&to={last}") as answer:
        return [it["period"]["count"] if it["period"] else 0 for it in json.load(answer).values()]


def _measure(chain: Chain, url: str, process: psutil.Process, past_visits: int, folder: Path) -> None:
    today, began_at = date.today(), time.monotonic()
    ever = today - timedelta(YEARS * 365 + 2), today + timedelta(1)
    while _visits(url, *ever) != [past_visits + chain.crossing_count] * SHOPS:
        chain.run(20)
    size_mb = sum(file.stat().st_size for file in folder.glob("ledger.sqlite*")) / 1e6
    print(
        f"{SHOPS} shops with {YEARS} years each: whole in {time.monotonic() - began_at:.0f} s, {size_mb:.0f} MB on disk"
    )
    chain.run(30)
    before_s = sum(process.cpu_times()[:2])
    chain.run(MEASURED_S)
    load = (sum(process.cpu_times()[:2]) - before_s) / MEASURED_S
    print(f"  then, at {SHOPS / CROSSING_EVERY_S:.0f} crossings a second: {load:.1%} of a core")
    began_at, before_s = time.perf_counter(), sum(process.cpu_times()[:2])
    _visits(url, date(today.year - 1, 1, 1), date(today.year - 1, 12, 31))
    elapsed_s, busy_s = time.perf_counter() - began_at, sum(process.cpu_times()[:2]) - before_s
    print(f"  a year's table: {elapsed_s * 1000:.0f} ms, of which {busy_s * 1000:.0f} ms of a core")
    print(f"  memory: {process.memory_info().rss / 1e6:.0f} MB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, brokers.Broker(scratch) as broker:
        folder, quarters = Path(scratch), shop_quarters(YEARS * 365)
        write_history(folder / "shop", SERIES, quarters)
        settings = (
            f'state_dir = "office"\ncollect = true\n[mqtt]\nurl = "{broker.url}"\n[web]\nlisten = "127.0.0.1:0"\n'
        )
        (folder / "office.toml").write_text(settings)
        command = [sys.executable, "-m", "doorsill", "aggregate", "--config", str(folder / "office.toml")]
        with (
            closing(Ledger(folder / "shop")) as ledger,
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as office,
        ):
            assert office.stdout
            try:
                url, chain = office.stdout.readline().split()[-1], Chain(ledger, broker.port)
                _measure(chain, url, psutil.Process(office.pid), int(quarters[IN].sum()), folder / "office")
            finally:
                office.terminate()


if __name__ == "__main__":
    main()
