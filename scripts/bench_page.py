"""The page: what viewers cost, and how soon history and metrics answer."""

import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

from doorsill.ledger.days import line_series
from doorsill.station.walk_tests import MAX_TAPS
from made_up_history import shop_quarters, write_history

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers.appliance import Appliance  # type: ignore[import-not-found]
from helpers.broker import wait_for  # type: ignore[import-not-found]
from sources.test_live_sensors import with_camera  # type: ignore[import-not-found]

LINES = ("main", "side")
VIEWERS = 5
WATCH_S = 8
POLL_S = 0.1
CLIP_S = 20


@contextmanager
def appliance(days: int) -> Iterator[tuple[str, psutil.Process]]:
    """On the SDK's software camera, since only a live source can drop frames."""
    lines = "".join(f'[[line]]\nname = "{name}"\npoints = [[-1, 2], [1, 2]]\n' for name in LINES)
    with tempfile.TemporaryDirectory() as folder:
        running = Appliance(folder, "", "realsense", lines, page=True)
        write_history(running.state, map(line_series, LINES), shop_quarters(days))
        Path(folder, "walk").touch()
        running.start(**with_camera("realsense", Path(folder)))
        try:
            yield urlsplit(running.page_url).netloc, psutil.Process(running.process.pid)
        finally:
            running.stop()


def fetch(connection: HTTPConnection, path: str, posted: object = None) -> bytes:
    if posted is None:
        connection.request("GET", path)
    else:
        connection.request("POST", path, json.dumps(posted), {"X-Doorsill": "1"})
    response = connection.getresponse()
    body = response.read()
    if response.status >= 300:
        raise RuntimeError(f"{path}: {body.decode()}")
    return body


def median_ms(connection: HTTPConnection, path: str, posted: object = None) -> float:
    def once() -> float:
        start_s = time.perf_counter()
        fetch(connection, path, posted)
        return time.perf_counter() - start_s

    return 1000 * statistics.median(once() for _ in range(3))


def watch(address: str, viewer: int) -> None:
    """Ask for what the live view asks for, as often."""
    with closing(HTTPConnection(address)) as connection:
        start_s = time.monotonic()
        for poll in range(round(WATCH_S / POLL_S)):
            time.sleep(max(0, start_s + (poll + viewer / VIEWERS) * POLL_S - time.monotonic()))
            for path in ("live", "picture.png", "obstacles")[: 2 if poll % 10 else 3]:
                fetch(connection, f"/api/{path}?viewer={viewer}")


def report_viewers(address: str, process: psutil.Process) -> None:
    def reading() -> tuple[float, ...]:
        with closing(HTTPConnection(address)) as connection:
            metrics = dict(re.findall(r"^(\w+) (\S+)$", fetch(connection, "/metrics").decode(), re.M))
        frames = (float(metrics.get(f"doorsill_{name}_total", 0)) for name in ("frames", "dropped_frames"))
        return time.monotonic(), sum(process.cpu_times()[:2]), *frames

    wait_for(lambda: reading()[2] > 90, what="frames")
    print(f"{'viewers':>7} {'frames/s':>9} {'dropped':>8} {'CPU of the serving process':>27} {'its PSS':>8}")
    for viewers in (0, 1, VIEWERS):
        before = reading()
        with ThreadPoolExecutor(VIEWERS) as pool:
            watching = [pool.submit(watch, address, viewer) for viewer in range(viewers)]
            time.sleep(WATCH_S)
        for viewer in watching:
            viewer.result()
        seconds, cpu_s, frames, dropped = np.subtract(reading(), before)
        pss_mb = process.memory_full_info().pss / 1e6
        print(f"{viewers:7} {frames / seconds:9.1f} {dropped:8.0f} {cpu_s / seconds:27.1%} {pss_mb:5.0f} MB")


def report_answers(address: str, stored: str) -> None:
    with closing(HTTPConnection(address)) as connection:
        today = date.fromisoformat(json.loads(fetch(connection, "/api/live"))["today"])
        paths = {
            "the page": "/",
            "/metrics": "/metrics",
            "a day's chart": f"/api/history?from={today}&to={today}",
            "a year's chart": f"/api/history?from={today - timedelta(364)}&to={today}&by=day",
            "/counts.csv": "/counts.csv",
        }
        times = (f"{name} {median_ms(connection, path):.0f} ms" for name, path in paths.items())
        print(f"{stored} of {len(LINES)} lines:", ", ".join(times))


def report_walk_test(address: str) -> None:
    """With a few taps and then with the most that a test takes."""
    with closing(HTTPConnection(address)) as connection:
        test = json.loads(fetch(connection, "/api/walk-test/start", {"line": LINES[0], "with_clip": True}))["id"]
        for count in (20, MAX_TAPS):
            time.sleep(CLIP_S / 2)
            taps = [{"id": str(n), "direction": "in", "t": n * CLIP_S / MAX_TAPS / 2} for n in range(count)]
            fetch(connection, "/api/walk-test/taps", {"test": test, "taps": taps})
            tap_ms = median_ms(connection, "/api/walk-test/taps", {"test": test, "taps": taps[:1]})
            print(f"A walk test with {count} taps: one more is saved and scored in {tap_ms:.0f} ms")
        fetch(connection, "/api/walk-test/taps", {"test": test, "end_t": CLIP_S})
        wait_for(lambda: not json.loads(fetch(connection, f"/api/walk-test?test={test}"))["is_recording"])
        frame_ms = median_ms(connection, f"/api/clip.png?test={test}&t=5")
        replay_ms = median_ms(connection, "/api/clip/replay", {"test": test, "line": [{"points": [[-1, 2], [1, 2]]}]})
        clip = json.loads(fetch(connection, f"/api/clip?test={test}"))
        about = f"{clip['last_t']:.0f} s at {clip['view']['width']}x{clip['view']['height']}"
        print(f"Its clip of {about}: a picture {frame_ms:.0f} ms, a replay {replay_ms / 1000:.1f} s")


def main() -> None:
    with appliance(days=1) as (address, process):
        report_viewers(address, process)
        report_answers(address, "A day")
        report_walk_test(address)
    with appliance(days=730) as (address, _):
        report_answers(address, "Two years")


if __name__ == "__main__":
    main()
