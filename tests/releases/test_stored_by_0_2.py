"""What release 0.2 stored opens whole.

It wrote the files in 0.2/ with no broker: six days of a shop whose `line 1` was renamed `front` after the third, and a
walk test. The CSV files are its own exports.
"""

import gzip
import shutil
from pathlib import Path

import pytest

from doorsill.ledger.history import walk_tests
from helpers.clock import Clock
from helpers.stations import cross, problems, running, totals, write_config

FILES = Path(__file__).with_name("0.2")
STOPPED_UNIX = 1_798_358_494
DAYS = ("--by", "day", "--from", "2026-12-21", "--to", "2026-12-27")


@pytest.fixture(params=["its card", "its backup"])
def path(tmp_path, request, doorsill):
    if request.param == "its backup":
        path = write_config(tmp_path, settings="", id="new")
        assert doorsill("restore", FILES / "backup.zip", "--config", path).stdout == "Restored door.\n"
        return path
    (state := tmp_path / "door-state").mkdir()
    (state / "ledger.sqlite").write_bytes(gzip.decompress((FILES / "ledger.sqlite.gz").read_bytes()))
    shutil.copy(FILES / "totals.json", state)
    return Path(shutil.copy(FILES / "door.toml", tmp_path))


def test_its_history_is_the_same_before_and_after_the_first_start(path, doorsill):
    for _ in range(2):
        for name, options in (("counts.csv", ()), ("spaces.csv", ("--spaces",))):
            assert doorsill("export", "--config", path, *DAYS, *options).stdout == (FILES / name).read_text()
        with running(path):
            pass


def test_its_totals_backlog_and_walk_test_are_there_and_its_space_keeps_its_door(path, broker):
    heard = broker.listen()
    with running(path) as station:
        assert (totals(station, "front"), totals(station, "side"), problems(station)) == ((243, 192), (48, 0), "")
        assert len(list(walk_tests(station.ledger_path))) == 1
        station.set_occupancy(2, "shop")
        cross(station, "in", line="front")
        assert station.spaces()[1].count == 3
        station.change_settings({"mqtt": {"url": broker.url}})
        station.deliver_pending()
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    crossings = heard.payloads("doorsill/door/crossing")
    assert len({(it["ledger"], it["seq"]) for it in crossings}) == len(crossings) == 484
    ids = {part.get("unique_id") for part in heard.last("homeassistant/device/door/config")["cmps"].values()}
    assert {"doorsill_door_line_front_in", "doorsill_door_space_shop"} <= ids


@pytest.mark.parametrize("path", ["its card"], indirect=True)
def test_its_spaces_go_on_from_what_they_had_learnt(path, monkeypatch):
    Clock(monkeypatch).wall_s = STOPPED_UNIX + 10
    with running(path, ticking=False) as station:
        assert abs(station.spaces()[1].count - 5) <= 2  # it said 5, where in less out is 51
