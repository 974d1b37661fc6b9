"""The ledger on a bad disk."""

import contextlib
import random
import resource
import shutil
import sqlite3
import subprocess

import pytest

from doorsill.errors import DoorsillError
from helpers.broker import Broker, wait_for
from helpers.namespaces import ran_isolated
from helpers.pages import served
from helpers.stations import cross, problems, running, totals, write_config


def test_a_crossing_keeps_its_height_and_path_and_frames_write_nothing(tmp_path):
    path = write_config(tmp_path)
    with running(path) as station:
        cross(station, "in", "out")
    with running(path, ticking=False) as station:
        newest = station.recent()[0]
        assert (newest.seq, newest.direction, newest.height_m, newest.path) == (2, "out", 1.75, [(0, 1.8), (0.1, 2.8)])
        before = {file: file.read_bytes() for file in (tmp_path / "door-state").glob("*[!mk]")}
        for _ in range(1000):
            cross(station)
            station.tick()
        assert len(before) >= 3 and before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize("damage", ["garbage", "empty", "truncated", "page", "missing", "older"])
def test_a_damaged_ledger_is_set_aside_and_totals_go_on(tmp_path, damage):
    path, ledger = write_config(tmp_path), tmp_path / "door-state" / "ledger.sqlite"
    with running(path) as station:
        cross(station, "in")
    older = ledger.read_bytes()
    with running(path) as station:
        cross(station, "in", "in", "out")
    good = ledger.read_bytes()
    bad = {
        "garbage": random.Random(1).randbytes(9000),
        "empty": b"",
        "truncated": good[:6000],
        "page": good[: 3 * 4096] + b"\xff" * 4096 + good[4 * 4096 :],
        "older": older,
    }.get(damage)
    ledger.unlink() if bad is None else ledger.write_bytes(bad)
    with running(path) as station:
        cross(station, "in")
        assert totals(station) == (4, 1) and station.recent()[0].seq == 1
        if damage == "page":
            assert station.snapshot().occupancy.count == 3 and station.snapshot().lines[0].today == (4, 1)
    with running(path) as station:
        assert totals(station) == (4, 1) and "The ledger" in problems(station)
    assert [file.read_bytes() for file in ledger.parent.glob("damaged-*.sqlite")] == [bad] * (bad is not None)


def test_with_every_file_damaged_totals_go_on_from_the_brokers(tmp_path, broker):
    path, heard = write_config(tmp_path, broker.url), broker.listen()
    with running(path) as station:
        cross(station, "in", "in", "out")
        station.deliver_pending()
    for file in (tmp_path / "door-state").iterdir():
        file.write_bytes(b"\xfe" * 5000)
    with running(path) as station:
        cross(station, "in")
        heard.wait("doorsill/door/line/main", lambda line: (line["in"], line["out"]) == (3, 1))
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    published = [line["in"] for line in heard.payloads("doorsill/door/line/main")]
    assert published == sorted(published)
    first, *_, last = heard.payloads("doorsill/door/crossing")
    assert last["seq"] == 1 and last["ledger"] != first["ledger"]


def test_damage_while_running_loses_no_count(tmp_path):
    with running(write_config(tmp_path)) as station:
        cross(station, "in")
        ledger = tmp_path / "door-state" / "ledger.sqlite"
        with contextlib.closing(sqlite3.connect(ledger)) as other:
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with ledger.open("r+b") as file:
            file.write(b"\xfe" * 40_000)
        cross(station, "in")
        wait_for(lambda: station.recent())
        assert totals(station) == (2, 0) and "was damaged" in problems(station)


def test_a_newer_ledger_is_left_alone(tmp_path):
    with running(write_config(tmp_path)):
        pass
    with contextlib.closing(sqlite3.connect(tmp_path / "door-state" / "ledger.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(DoorsillError, match="newer doorsill"), running(write_config(tmp_path)):
        pass
    assert not list(tmp_path.glob("*/damaged*"))


def test_a_full_disk_keeps_counting_and_publishing_even_over_a_restart(tmp_path, request):
    if ran_isolated(request):
        return
    disk = tmp_path / "door-state"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)

    def fill():
        with contextlib.suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass
        assert shutil.disk_usage(disk).free == 0

    with Broker(tmp_path) as broker:
        path, heard = write_config(tmp_path, broker.url), broker.listen()
        for total in (500, 1000):
            with running(path) as station:
                fill()
                for _ in range(500):
                    cross(station, "in")
                heard.wait("doorsill/door/crossing", lambda crossing, total=total: crossing["seq"] == total)
                heard.wait("doorsill/door/health", lambda health: "is full" in str(health["problems"]))
            fill()


def test_counts_that_cannot_be_written_are_held_back_until_they_are(tmp_path, broker):
    heard, limits = broker.listen(), resource.getrlimit(resource.RLIMIT_FSIZE)
    with running(write_config(tmp_path, broker.url)) as station:
        cross(station, "in")
        heard.wait("doorsill/door/line/main", lambda line: line["in"] == 1)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            cross(station, "in")
            cross(station, "in")
            heard.wait("doorsill/door/health", lambda health: "cannot be written" in str(health["problems"]))
            held = totals(station), heard.last("doorsill/door/line/main")["in"]
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert held == ((3, 0), 1)
        heard.wait("doorsill/door/line/main", lambda line: line["in"] == 3)
        heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == 3)
        assert not problems(station)


def test_a_stop_that_loses_crossings_says_so_and_metrics_never_told_of_them(tmp_path):
    limits, row = resource.getrlimit(resource.RLIMIT_FSIZE), 'doorsill_crossings_total{direction="in",line="main"} 1.0'
    try:
        with pytest.raises(DoorsillError, match="3 crossings are lost"), served(tmp_path) as (station, client):
            cross(station, "in")
            assert row in client.get("/metrics").text
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            cross(station, "in", "in", "in")
            assert totals(station) == (4, 0) and row in client.get("/metrics").text
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with served(tmp_path) as (_, client):
        assert row in client.get("/metrics").text


def test_another_programs_lock_loses_nothing(tmp_path):
    with running(write_config(tmp_path)) as station:
        cross(station, *["in"] * 5000)
        ledger = station.station.ledger
        station.call(lambda: ledger.acknowledge(5000))
        with contextlib.closing(sqlite3.connect(ledger.path)) as other:
            other.execute("BEGIN EXCLUSIVE")
            cross(station, "out")
            assert "locked" in problems(station)
        wait_for(lambda: not problems(station))
        assert len(station.recent(9999)) == 5001


@pytest.mark.parametrize("fate", ["removed", "removed with its log", "replaced"])
def test_a_ledger_that_is_removed_while_in_use_is_put_back(tmp_path, fate):
    path, ledger = write_config(tmp_path), tmp_path / "door-state" / "ledger.sqlite"
    with running(path) as station:
        cross(station, "in")
    shutil.copy(ledger, tmp_path / "older")
    with running(path) as station:
        cross(station, "in")
        for file in ledger.parent.glob("ledger.*" if "log" in fate else ledger.name):
            (tmp_path / "older").replace(file) if fate == "replaced" else file.unlink()
        cross(station, "out")
        wait_for(lambda: "removed or replaced" in problems(station), 5)
        cross(station, "in")
        assert station.snapshot().lines[0].today == (3, 1)
    with running(path) as station:
        assert totals(station) == (3, 1) and [crossing.seq for crossing in station.recent()] == [4, 3, 2, 1]


@pytest.mark.parametrize("key", ["spans", "heat", "pause", "announced"])
def test_stored_state_that_cannot_be_decoded_is_reported_and_kept(tmp_path, key):
    with running(write_config(tmp_path)) as station:
        cross(station, "in")
    with contextlib.closing(sqlite3.connect(station.ledger_path, isolation_level=None)) as ledger:
        ledger.execute("REPLACE INTO memory VALUES (?, ?)", (key, b'"\xff'))
        with running(write_config(tmp_path)) as station:
            assert f"{key!r} cannot be read" in problems(station) and totals(station) == (1, 0)
        assert ledger.execute("SELECT value FROM memory WHERE key = ?", [f"unreadable {key}"]).fetchone() == (b'"\xff',)
