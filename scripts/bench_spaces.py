"""A city's buildings on one aggregator, a report over three years, and how soon `occupied` comes on."""

import heapq
import importlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import psutil

from doorsill.ledger.days import space_series
from doorsill.station.recorder import LONGEST_REST_S
from made_up_history import shop_quarters, write_history

sys.path.append(str(Path(__file__).parents[1] / "tests"))
appliances, brokers, scenes = (importlib.import_module(f"helpers.{it}") for it in ("appliance", "broker", "walkers"))

HEALTH_EVERY_S = 10.0
YEARS = 3


class Pace(NamedTuple):
    crossing_every_s: float  # at each door
    measured_s: float


RUSH_HOUR = Pace(5, 30)
ALL_DAY = Pace(50, 3 * LONGEST_REST_S)


def _site_file(folder: Path, url: str, space_count: int, door_count: int) -> Path:
    """Each door is in a room and in a building, and one space in five is a building."""
    buildings = space_count // 5
    rooms = space_count - buildings
    text = f'id = "city"\nstate_dir = "state"\n[mqtt]\nurl = "{url}"\n[web]\nlisten = "127.0.0.1:0"\n'
    for kind, count in (("room", rooms), ("building", buildings)):
        for number in range(count):
            doors = ", ".join(f'{{appliance = "door-{door}"}}' for door in range(number, door_count, count))
            text += f'[[space]]\nname = "{kind} {number}"\ndoors = [{doors}]\nhours = ["Mon-Fri 09:00-20:00"]\n'
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def _be_the_doors(listener: "brokers.Listener", pace: Pace, totals: list[list[int]]) -> None:  # type: ignore[name-defined]
    chance, now = random.Random(0), time.monotonic()
    due = [
        (now + chance.uniform(0, every_s), door, every_s)
        for door in range(len(totals))
        for every_s in (pace.crossing_every_s, HEALTH_EVERY_S)
    ]
    heapq.heapify(due)

    def say(door: int, levels: str, qos: int, retain: bool, **fields: object) -> None:
        payload = json.dumps(fields | {"time": round(time.time() * 1000)})
        listener.client.publish(f"doorsill/door-{door}/{levels}", payload, qos, retain)

    while due[0][0] < now + pace.measured_s:
        at, door, every_s = heapq.heappop(due)
        heapq.heappush(due, (at + every_s, door, every_s))
        time.sleep(max(at - time.monotonic(), 0))
        if every_s == HEALTH_EVERY_S:
            say(door, "health", 1, True, state="ok", counting=True, problems=[], backlog=0, version="0.1.0")
            continue
        direction = "in" if totals[door][0] == totals[door][1] or chance.random() < 0.5 else "out"
        totals[door][direction == "out"] += 1
        seq = sum(totals[door])
        say(door, "step", 0, False, line="main", direction=direction)
        say(door, "crossing", 1, False, ledger="a", seq=seq, line="main", direction=direction, group=seq)
        say(door, "line/main", 1, True, ledger="a", seq=seq, out=totals[door][1], **{"in": totals[door][0]})


def _city(folder: Path, space_count: int, door_count: int, pace: Pace) -> None:
    folder.mkdir()
    write_history(folder / "state", [space_series("room 0")], shop_quarters(YEARS * 365))
    with brokers.Broker(folder) as broker:
        doors, totals = broker.listen("nothing"), [[0, 0] for _ in range(door_count)]
        for door in range(door_count):
            doors.publish(f"doorsill/door-{door}/status", "online", retain=True)
            doors.publish(f"doorsill/door-{door}/line/main", {"in": 0, "out": 0, "ledger": "a", "seq": 0}, retain=True)
        command = [
            sys.executable,
            "-m",
            "doorsill",
            "aggregate",
            "--config",
            str(_site_file(folder, broker.url, space_count, door_count)),
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as running:
            assert running.stdout
            url, process = running.stdout.readline().split()[-1], psutil.Process(running.pid)
            time.sleep(4)
            before_s = sum(process.cpu_times()[:2])
            before_bytes = process.io_counters().write_bytes
            _be_the_doors(doors, pace, totals)
            written_bytes = process.io_counters().write_bytes - before_bytes
            load = (sum(process.cpu_times()[:2]) - before_s) / pace.measured_s
            time.sleep(0.5)
            inside = sum(
                it["count"] for it in json.load(urllib.request.urlopen(url + "spaces.json")) if "room" in it["name"]
            )
            print(
                f"{space_count} spaces, {door_count} doors, "
                f"{door_count / pace.crossing_every_s:.0f} crossings a second: "
                f"{load:.1%} of a core, {process.memory_info().rss / 1e6:.0f} MB; "
                f"{inside} inside, of {sum(went_in - went_out for went_in, went_out in totals)}"
            )
            if pace == ALL_DAY:
                print(f"  written to the card: {written_bytes / pace.measured_s * 86400 / 1e9:.2f} GB a day")
            else:
                _print_answers(url)
            running.terminate()


def _print_answers(url: str) -> None:
    paths = {
        "a year's report": f"api/report?space=room+0&span=year&day={date.today() - timedelta(365)}",
        "a month's": "api/report?space=room+0&span=month",
        f"{YEARS} years of CSV by day": "spaces.csv?space=room+0&by=day",
    }
    for title, path in paths.items():
        began_at = time.perf_counter()
        urllib.request.urlopen(url + path).read()
        print(f"  {title}: {(time.perf_counter() - began_at) * 1000:.0f} ms")


def _occupied(folder: Path) -> None:
    """From the moment on the line, as the later crossing gives it, with each person out again before the next."""
    recording = scenes.walkers(("in", "out") * 6, size=(424, 240), fps=30, gap_s=2.3)
    with brokers.Broker(folder) as broker:
        heard = broker.listen("doorsill/door/#")
        appliances.Appliance(folder, broker, recording).start().finish()
    wall_s, was_occupied, came_on_unix = time.time() - time.monotonic(), False, []
    for message in heard.messages:
        if message.topic == "doorsill/door/occupancy":
            is_occupied = json.loads(message.payload)["occupied"]
            if is_occupied and not was_occupied:
                came_on_unix.append(wall_s + message.timestamp)
            was_occupied = is_occupied
    entries_ms = [it["time"] for it in heard.payloads("doorsill/door/crossing") if it["direction"] == "in"]
    delays_ms = [on_unix * 1000 - entry_ms for on_unix, entry_ms in zip(came_on_unix, entries_ms, strict=True)]
    print(f"From the line to `occupied`: median {statistics.median(delays_ms):.0f} ms, worst {max(delays_ms):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for space_count, door_count in ((10, 25), (100, 250)):
            _city(Path(folder, str(space_count)), space_count, door_count, RUSH_HOUR)
        _occupied(Path(folder))
        _city(Path(folder, "all day"), 100, 250, ALL_DAY)


if __name__ == "__main__":
    main()
