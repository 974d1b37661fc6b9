"""What release 0.1 stored opens whole.

It wrote the files in 0.1/: seven crossings, of which the broker had taken four, and an occupancy set to 12.
"""

import csv
import gzip
import shutil
from pathlib import Path

import pytest

from doorsill.config.file import load
from helpers.pages import served
from helpers.stations import cross, problems, running, totals

FILES = Path(__file__).with_name("0.1")


@pytest.fixture
def path(tmp_path):
    (state := tmp_path / "door-state").mkdir()
    (state / "ledger.sqlite").write_bytes(gzip.decompress((FILES / "ledger.sqlite.gz").read_bytes()))
    shutil.copy(FILES / "totals.json", state)
    return Path(shutil.copy(FILES / "door.toml", tmp_path))


def test_its_ledger_and_configuration_open_whole(path, broker, doorsill):
    heard = broker.listen()
    heard.publish("doorsill/door/line/main", {"in": 5, "out": 2, "ledger": "acd80d02a913557e", "seq": 7}, retain=True)
    with running(path) as station:
        assert (totals(station), station.snapshot().occupancy.count, problems(station)) == ((5, 2), 12, "")
        assert [(it.height_m, it.path) for it in station.recent()] == [(1.75, [(0, 1.8), (0.1, 2.8)])] * 7
        assert station.heat_map().cells[0][:2] == (0.5, 2.1)
        station.change_settings({"mqtt": {"url": broker.url}})
        cross(station, "out")
        station.deliver_pending()
    heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == 8)
    numbers = [(crossing["ledger"], crossing["seq"]) for crossing in heard.payloads("doorsill/door/crossing")]
    assert numbers == [("acd80d02a913557e", seq) for seq in (5, 6, 7, 8)]
    rows = csv.DictReader(doorsill("export", "--config", path, "--by", "day").stdout.splitlines())
    assert next((row["start"][:10], row["in"], row["out"]) for row in rows) == ("2026-12-23", "5", "2")


def test_its_backup_restores_even_after_notepad_and_says_what_it_lacks(path, tmp_path):
    wanted, backup = load(path), (FILES / "backup.toml").read_text().replace("\n", "\r\n").encode("utf-8-sig")
    with served(tmp_path, settings="[[ignore]]\npoints = [[0, 0], [1, 0], [1, 1]]") as (station, client):
        assert "holds no id, name, totals or history" in client.post("/api/restore", backup).text
        for key in ("line", "zone", "ignore", "timezone", "source"):
            assert getattr(load(station.config_path), key) == getattr(wanted, key)
