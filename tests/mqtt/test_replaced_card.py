"""Whatever happens to the state folder, the broker's totals never fall and no ledger and seq is used twice."""

import re
import shutil

import pytest

from helpers.appliance import LINE
from helpers.broker import wait_for
from helpers.pages import served
from helpers.stations import cross, running, totals, write_config

TOTALS, CROSSING = "doorsill/door/line/main", "doorsill/door/crossing"


@pytest.fixture
def heard(broker):
    return broker.listen("doorsill/#")


def visit(folder, url, *directions, settings=LINE):
    with running(write_config(folder, url, settings)) as station:
        for direction in directions:
            cross(station, direction)
        if url:
            station.deliver_pending()


def numbers(heard):
    return {(crossing["ledger"], crossing["seq"]) for crossing in heard.payloads(CROSSING)}


def check(heard, went_in, went_out):
    """The totals are these, none has fallen, and a subscriber that drops repeats has counted the same."""
    heard.wait(TOTALS, lambda line: (line["in"], line["out"]) == (went_in, went_out))
    wait_for(lambda: len(numbers(heard)) >= went_in + went_out)  # totals go ahead of their crossings
    for direction in ("in", "out"):
        published = [line[direction] for line in heard.payloads(TOTALS) if line]
        assert published == sorted(published)
    crossings = {}
    for crossing in heard.payloads(CROSSING):
        assert crossings.setdefault((crossing["ledger"], crossing["seq"]), crossing) == crossing
    assert sorted(it["direction"] for it in crossings.values()) == ["in"] * went_in + ["out"] * went_out


@pytest.mark.parametrize("waiting_in_the_copy", [False, True])
@pytest.mark.parametrize("counted_offline", [0, 30])
def test_an_older_copy_is_put_back(tmp_path, broker, heard, waiting_in_the_copy, counted_offline):
    state = tmp_path / "door-state"
    visit(tmp_path, broker.url, "in", "out")
    visit(tmp_path, "" if waiting_in_the_copy else broker.url, "in", "out")
    shutil.copytree(state, tmp_path / "copy")
    visit(tmp_path, broker.url, *["in", "out"] * 8)
    shutil.rmtree(state)
    (tmp_path / "copy").rename(state)
    visit(tmp_path, "", *["in"] * counted_offline)
    visit(tmp_path, broker.url, "in", "in", "out")
    visit(tmp_path, broker.url, "out")
    check(heard, 12 + counted_offline, 12)
    first, *_, last = heard.payloads(CROSSING)
    assert last["ledger"] != first["ledger"] and last["seq"] == counted_offline + 4


def test_an_empty_card_goes_on_even_with_a_line_that_is_drawn_later(tmp_path, broker, heard):
    visit(tmp_path, broker.url, "in", "in", "out")
    shutil.rmtree(tmp_path / "door-state")
    visit(tmp_path, broker.url, settings="")
    visit(tmp_path, broker.url, "in")
    check(heard, 3, 1)


def test_metrics_wait_for_the_broker_and_a_building_loses_nobody(tmp_path, broker, heard):
    site = write_config(tmp_path, broker.url, '[[appliance]]\nid = "door"\ndoors = ["main"]\n', id="site")
    with running(site, "site") as building:
        building.deliver_pending()
        visit(tmp_path, broker.url)
        visit(tmp_path, broker.url, "in", "in")
        with served(tmp_path, mqtt=f'url = "{broker.url}"') as (station, client):  # with another state folder
            cross(station, "in")
            row = 'doorsill_crossings_total{direction="in",line="main"} '
            assert wait_for(lambda: client.get("/metrics").text.partition(row)[2]).startswith("3.0")
            wait_for(lambda: building.snapshot().occupancy.count == 3)
            cross(station, "out")
            wait_for(lambda: building.snapshot().occupancy.count == 2)
            station.start_from_zero()
            heard.wait(TOTALS, lambda line: line["in"] == 0)
            cross(station, "in", "in")
            wait_for(lambda: building.snapshot().occupancy.count == 4)


@pytest.mark.parametrize("on_an_empty_card", [False, True])
def test_starting_from_zero_is_asked_for_by_name(tmp_path, broker, heard, doorsill, on_an_empty_card):
    visit(tmp_path, broker.url, "in", "in", "out")
    if on_an_empty_card:
        shutil.rmtree(tmp_path / "door-state")
    path = write_config(tmp_path, broker.url)
    assert doorsill("start-from-zero", "--config", path).returncode == 0
    visit(tmp_path, broker.url, "out")
    with running(path) as station:
        station.deliver_pending()
        assert "in use" in doorsill("start-from-zero", "--config", path).stderr
        assert totals(station) == (0, 1) and station.snapshot().lines[0].today[0] == (0 if on_an_empty_card else 2)
    heard.wait(TOTALS, lambda line: (line["in"], line["out"], line["seq"]) == (0, 1, 1))
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    assert len(numbers(heard)) == 4


@pytest.mark.parametrize("damage", ["a page of crossings", "a page of history", "cut short"])
def test_what_can_be_read_of_a_damaged_backlog_is_delivered(tmp_path, broker, heard, damage):
    visit(tmp_path, broker.url, "out")
    with running(write_config(tmp_path)) as station:
        for _ in range(6):
            cross(station, *["in"] * 100)
    ledger = tmp_path / "door-state" / "ledger.sqlite"
    pages = [ledger.read_bytes()[at : at + 4096] for at in range(0, ledger.stat().st_size, 4096)]
    of_crossings = [number for number, page in enumerate(pages) if len(re.findall(rb"[0-9a-f]{8}in", page)) > 20]
    of_history = next(number for number, page in enumerate(pages) if re.search(rb"line [0-9a-f]{8}", page))
    if damage == "cut short":
        del pages[of_crossings[-1] :]
    else:
        pages[of_crossings[2] if damage == "a page of crossings" else of_history] = b"\xff" * 4096
    ledger.write_bytes(b"".join(pages))
    with running(write_config(tmp_path, broker.url)) as station:
        cross(station, "out")
        station.deliver_pending()
        assert "was damaged" in str(station.health().problems)
    heard.wait(TOTALS, lambda line: (line["in"], line["out"]) == (600, 2))
    heard.wait(CROSSING, lambda crossing: crossing["ledger"] != heard.payloads(CROSSING)[0]["ledger"])
    first, *salvaged, last = heard.payloads(CROSSING)
    seqs = [crossing["seq"] for crossing in salvaged]
    assert {crossing["ledger"] for crossing in salvaged} == {first["ledger"]} and last["ledger"] != first["ledger"]
    assert seqs == sorted(set(seqs)) and set(seqs) <= set(range(2, 602))
    assert len(seqs) >= (600 if "history" in damage else 480)
