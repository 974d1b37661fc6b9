"""The whole appliance, with its ledger, grid, page and a real broker."""

import compileall
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from paho.mqtt.client import MQTTMessage

import doorsill
from doorsill.board.board import MAX_DOORS, Board
from doorsill.config.file import edit, load
from doorsill.counting.people_counter import PeopleCounter
from doorsill.ledger.days import line_series
from doorsill.ledger.history import of_line, reading_history
from doorsill.local_time import Calendar
from doorsill.sources.recording import Recording
from made_up_history import shop_quarters, write_history
from released import released_python

sys.path.append(str(Path(__file__).parents[1] / "tests"))
appliances, brokers, scenes = (
    importlib.import_module(f"helpers.{name}") for name in ("appliance", "broker", "walkers")
)

DAY_S = 86400
MEASURED_S = 12
BOARD_LIMIT_MB = 300
BUSY = {"directions": ("in", "out") * 8, "gap_s": 0.9}
# Each version's Python, and how many threads of its sensing process are its own. The later ones decode PNGs.
VERSIONS = {"released": (released_python, 3), "this": (lambda: sys.executable, 1)}


def _cpu_s(supervisor: psutil.Process, own_threads: int) -> tuple[float, float]:
    def spent_s(process: psutil.Process, count: int | None) -> float:
        threads = sorted(thread.id for thread in process.threads())[:count]
        return sum(int(Path(f"/proc/{process.pid}/task/{n}/schedstat").read_text().split()[0]) for n in threads) / 1e9

    return spent_s(supervisor, None), spent_s(supervisor.children()[0], own_threads)


def _beside_the_release(folder: Path, title: str, recording: Path, with_grids: bool = False) -> None:
    """Both run at once, so that whatever else the machine does falls on both."""
    with ExitStack() as stack:
        broker = stack.enter_context(brokers.Broker(folder))
        heard = broker.listen("doorsill/+/crossing")
        if with_grids:
            heard.publish("doorsill/site/wants", {"grids": ["this"]}, retain=True)
        running = {
            name: appliances.Appliance(folder / title, broker, recording, id=name, page=True) for name in VERSIONS
        }
        for name, appliance in running.items():
            stack.callback(appliance.start(VERSIONS[name][0]()).kill)
        time.sleep(5)
        processes = {name: psutil.Process(appliance.process.pid) for name, appliance in running.items()}
        before = {name: _cpu_s(processes[name], VERSIONS[name][1]) for name in VERSIONS}
        time.sleep(MEASURED_S)
        after = {name: _cpu_s(processes[name], VERSIONS[name][1]) for name in VERSIONS}
        totals = {}
        for name, appliance in running.items():
            supervisor, sensing = 100 * np.subtract(after[name], before[name]) / MEASURED_S
            totals[name] = supervisor + sensing
            parts = f"sensing {sensing:.2f}, supervisor {supervisor:.2f}"
            print(f"{title:18} {name:9} {totals[name]:5.2f}% of a core ({parts}), {appliance.memory_mb():.1f} MB")
        print(f"{title:18} ratio     {totals['this'] / totals['released']:5.2f}")
        if messages := [message for message in heard.messages if message.topic == "doorsill/this/crossing"]:
            _print_delays(recording, running["this"].config, messages)


def _print_delays(recording: Path, config: Path, messages: list[MQTTMessage]) -> None:
    # A crossing's time is when the person was on the line; a replay says how much later its frame began to be counted.
    source = Recording(recording)
    counter, lags_s = PeopleCounter(source.camera, *load(config).shapes()), []
    for depth, t in source.frames():
        began_at = time.perf_counter()
        crossings = counter.update(depth, t).crossings
        lags_s += [t - crossing.t - (time.perf_counter() - began_at) for crossing in crossings]
    wall_s = time.time() - time.monotonic()
    delays_ms = [
        (wall_s + message.timestamp - lag_s) * 1000 - json.loads(message.payload)["time"]
        for message, lag_s in zip(messages, lags_s, strict=False)
    ]
    print(f"{'':18} frame to subscriber: median {statistics.median(delays_ms):.0f} ms, worst {max(delays_ms):.0f} ms")


def _usual_mb(measure_mb: Callable[[], float]) -> float:
    """Each pass of a recording begins with a search for the floor, which takes 12 MB for some seconds."""
    samples_mb = []
    for _ in range(MEASURED_S):
        time.sleep(1)
        samples_mb.append(measure_mb())
    return statistics.median(samples_mb)


def _full_board(folder: Path, recording: Path) -> None:
    with brokers.Broker(folder) as broker:
        heard = broker.listen("doorsill/+/crossing")
        first = appliances.Appliance(folder, broker, recording, loop=True, page=True)
        board = Board(load(first.config))
        for number in range(2, MAX_DOORS + 1):
            path = board.file(board.add(str(number), f"realsense:{number}"))
            edit(path, {"source": {"uri": str(recording), "loop": True}, "line": board.first.line})
        with ExitStack() as stack:
            stack.callback(first.start().stop)
            brokers.wait_for(lambda: len({message.topic for message in heard.messages}) == MAX_DOORS)
            counting_mb = _usual_mb(first.memory_mb)
            for page in (first.page_url, *(f"http://{board.settings(key).web.listen}/" for key in board.door_keys())):
                urllib.request.urlopen(f"{page}api/live").close()
            viewed_mb = _usual_mb(first.memory_mb)
    print(f"{MAX_DOORS} busy doors on one board: {counting_mb:.0f} MB; {viewed_mb:.0f} MB once every page was opened")
    if counting_mb > BOARD_LIMIT_MB:
        sys.exit(f"That is over {BOARD_LIMIT_MB} MB")


def _live(folder: Path) -> None:
    print("848x480 at 30 frames a second")
    released_python()
    compileall.compile_dir(Path(doorsill.__file__).parent, quiet=1)  # as an installed one is
    busy = scenes.walkers(**BUSY, size=(848, 480), fps=30, seconds=20)
    _beside_the_release(folder, "busy", busy)
    _beside_the_release(folder, "calm", scenes.walkers((), size=(848, 480), fps=30, seconds=20))
    _beside_the_release(folder, "busy, in a site", busy, with_grids=True)
    _full_board(folder / "board", busy)


def _history(folder: Path, days: int, line_count: int) -> None:
    folder.mkdir()
    lines, now_s, path = [f"line {n}" for n in range(line_count)], time.time(), folder / "ledger.sqlite"
    write_history(folder, map(line_series, lines), shop_quarters(days))
    text = "".join(f'\n[[line]]\nname = "{name}"\npoints = [[0, 0], [1, 0]]' for name in lines)
    (folder / "door.toml").write_text('state_dir = "."' + text)
    moments = [time.perf_counter()]
    with reading_history(path) as history:
        subjects = {name: of_line(name) for name in lines}
        list(history.periods(subjects, now_s - min(days, 365) * DAY_S, now_s, "day", Calendar()))
    moments.append(time.perf_counter())
    export = [sys.executable, "-m", "doorsill", "export", "--config", str(folder / "door.toml")]
    subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
    print(
        f"{days} days of {line_count} lines, {path.stat().st_size / 1e6:.0f} MB: "
        f"up to a year by day {(moments[1] - moments[0]) * 1000:.0f} ms, "
        f"`export` of all by hour {time.perf_counter() - moments[1]:.2f} s"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _live(Path(folder))
        for days, line_count in ((1, 1), (730, 1), (730, 32)):
            _history(Path(folder) / f"{days}-{line_count}", days, line_count)


if __name__ == "__main__":
    main()
