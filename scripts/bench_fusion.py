"""The grid on an appliance, a tick with 2 to 128 appliances, and the aggregator behind a real mosquitto."""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from accuracy_fusion import Film, hall_film
from doorsill import Detector
from doorsill.cli.private_broker import private_broker
from doorsill.config.file import load
from doorsill.fusion.site import Site
from doorsill.mqtt.topics import topic
from doorsill.site.plan import plan_of
from doorsill.vision.evidence import GridEncoder
from doorsill.vision.grid import TICK_S, decode, encode
from released import released_python
from workloads import walkers

HALL_PITCH_M = 7.0
FIRST_TICK, WARM_UP, TICKS = 80, 150, 150  # of a film of 45 s, which is busy from then on
LAPS = 3
# The same loop as in `_time_ticks`, for the released main.
RELEASED_TICKS = f"""
import pathlib, pickle, sys, time
from doorsill.config.file import load
from doorsill.fusion.site import Site
from doorsill.site.plan import plan_of
from doorsill.vision.grid import TICK_S, decode
site, ticks = Site(plan_of(load(pathlib.Path(sys.argv[1])))), pickle.load(sys.stdin.buffer)
for number, payloads in enumerate(ticks):
    if number == {WARM_UP}:
        start_s = time.thread_time()
    for name, payload in payloads.items():
        site.timeline.add(name, decode(payload), number * TICK_S)
    list(site.moments(float("inf")))
print(time.thread_time() - start_s)
"""


def write_site(folder: Path, scene: Film, halls: int, url: str = "") -> tuple[Path, list[dict[str, bytes]]]:
    """A site file for copies of one hall side by side, each with its line, and each tick's live grids."""
    text = f'id = "site"\nstate_dir = "state-{halls}"\n[mqtt]\nurl = "{url}"\n[web]\nlisten = ""\n'
    ticks: list[dict[str, bytes]] = [{} for _ in range(WARM_UP + TICKS)]
    for hall in range(halls):
        shift = np.array(divmod(hall, 8)) * HALL_PITCH_M
        ends = (np.array([scene.hall.line.start, scene.hall.line.end]) + shift).tolist()
        text += f'[[line]]\nname = "{hall}"\npoints = {ends}\n'
        for name, place in scene.places.items():
            position = (place.position + shift).tolist()
            text += f'[[appliance]]\nid = "{hall}-{name}"\nposition = {position}\nheading_deg = {place.heading_deg}\n'
            for tick, grid in zip(ticks, map(decode, scene.payloads[name][FIRST_TICK:]), strict=False):
                grid.replayed = False
                tick[f"{hall}-{name}"] = encode(grid)
    (folder / "site.toml").write_text(text)
    return folder / "site.toml", ticks


def time_encoder() -> None:
    work = walkers(848, 480)
    detector = Detector(work.camera)
    detect, encoder = work.warmed(detector.detect), GridEncoder(detector)
    spent_s, sizes = 0.0, []
    for number, depth in enumerate([*work.busy] * 3):
        detect(depth)
        start_s = time.thread_time()
        sizes.append(len(encoder.encode(number * TICK_S) or b""))
        spent_s += time.thread_time() - start_s
    print(f"one grid of 848x480 with four people: {spent_s / len(sizes) * 1e6:.0f} µs, {np.mean(sizes):.0f} bytes")


def _time_ticks(path: Path, ticks: list[dict[str, bytes]]) -> tuple[float, int]:
    """The seconds from the grids' bytes to people and crossings, and the people seen. Aligning has its own budget."""
    site, people, start_s = Site(plan_of(load(path))), 0, 0.0
    for number, payloads in enumerate(ticks):
        if number == WARM_UP:
            people, start_s = 0, time.thread_time()
        for name, payload in payloads.items():
            site.timeline.add(name, decode(payload), number * TICK_S)
        people += sum(len(moment.result.people) for moment in site.moments(np.inf))
    return time.thread_time() - start_s, people


def time_ticks(folder: Path, scene: Film, halls: int, title: str = "") -> float:
    """Returns the milliseconds of a tick."""
    path, ticks = write_site(folder, scene, halls)
    ours, released = [], []
    for _ in range(LAPS):
        ticks_s, people = _time_ticks(path, ticks)
        ours.append(ticks_s)
        command = [str(released_python()), "-c", RELEASED_TICKS, str(path)]
        released.append(float(subprocess.check_output(command, input=pickle.dumps(ticks))))
    count, tick_ms, released_ms = len(ticks[0]), min(ours) * 1000 / TICKS, min(released) * 1000 / TICKS
    cost = f"{tick_ms:6.2f} ms a tick, {tick_ms / count:.3f} each; released {released_ms:6.2f} ms"
    print(f"{count:4} appliances, {halls:2} lines, {people / TICKS:3.0f} people: {cost}", title)
    return tick_ms


def time_aggregator(folder: Path, scene: Film, halls: int, url: str, python: str) -> float:
    """Returns its share of a core."""
    path, ticks = write_site(folder, scene, halls, url)
    heard: dict[str, bytes] = {}
    counts: Counter[str] = Counter()

    def hear(name: str, payload: bytes) -> None:
        heard[name], counts[name] = payload, counts[name] + 1

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: hear(message.topic, bytes(message.payload))
    client.connect(urlsplit(url).hostname or "", urlsplit(url).port or 0)
    client.subscribe(topic("site") + "/#")
    client.loop_start()
    command = [python, "-m", "doorsill", "aggregate", "--config", str(path)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while heard.get(topic("site", "status")) != b"online" and child.poll() is None:
            time.sleep(0.1)
        process = psutil.Process(child.pid)
        start_s, cpu_before_s = time.monotonic(), sum(process.cpu_times()[:2])
        for number, payloads in enumerate(ticks[:TICKS]):
            for index, (name, payload) in enumerate(payloads.items()):  # spread out, as real ones are
                time.sleep(max(start_s + (number + index / len(payloads) / 2) * TICK_S - time.monotonic(), 0))
                client.publish(topic(name, "grid"), payload)
        share = (sum(process.cpu_times()[:2]) - cpu_before_s) / (time.monotonic() - start_s)
        states = Counter(json.loads(heard[topic("site", "health")])["appliances"].values())
        memory_mb = process.memory_info().rss / 1e6
        child.terminate()
    client.disconnect()
    print(
        f"{len(ticks[0]):4} appliances through mosquitto: {share:.1%} of a core, {memory_mb:.0f} MB "
        f"({states['ok']} ok, {counts[topic('site', 'crossing')]} crossings)"
    )
    shutil.rmtree(folder / f"state-{halls}")
    return float(share)


def main() -> None:
    time_encoder()
    with tempfile.TemporaryDirectory() as name:
        folder, facing = Path(name), hall_film("facing", 3000, 45)
        time_ticks(folder, hall_film("overhead", 3000, 45), 1, "(the paper's layout)")
        ticks_ms = {halls: time_ticks(folder, facing, halls) for halls in (1, 4, 16, 32, 64)}
        print(f"16 times the appliances, people and lines cost {ticks_ms[64] / ticks_ms[4]:.1f} times as much")
        for halls in (32, 64):
            shares = []
            for python in (sys.executable, str(released_python())):
                with private_broker(folder) as url:
                    shares.append(time_aggregator(folder, facing, halls, url, python))
            print(f"     which is {shares[0] / shares[1]:.2f} of the second, the release")


if __name__ == "__main__":
    main()
