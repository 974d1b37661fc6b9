"""What the page's server says, and what it lets be changed."""

import csv
import io
import json
import re
import time
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import doorsill
from doorsill.ledger.days import ALL_LINES, Series
from doorsill.local_time import DAY_QUARTERS
from doorsill.web import viewers
from helpers.broker import Broker, free_port, wait_for
from helpers.building import UTC, opened, put_counts
from helpers.pages import served
from helpers.stations import cross

AWKWARD = '=1+1,"<b>"\\'
LINE = {"name": AWKWARD, "points": [[0, 1], [1, 1]], "min_height_m": 1.2, "occupancy": False}
ZONE = {"name": "till", "points": [[0, 0], [1, 0], [1, 1]]}


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(x.name, *sorted(x.labels.values())): x.value for family in families for x in family.samples}


def test_metrics_and_csv_hold_the_hour_in_progress_and_no_false_zero(tmp_path):
    with served(tmp_path) as (station, client):
        assert client.post("/api/settings", {"line": [LINE], "zone": [ZONE]}).status == 200
        before = metrics(client)
        assert ("doorsill_info", *sorted(["door", "appliance", doorsill.__version__])) in before
        assert before["doorsill_counting",] == 0
        assert not {("doorsill_zone_people", "till"), ("doorsill_occupancy",)} & before.keys()
        cross(station, "in", "in", "out", line=AWKWARD)
        assert [metrics(client)["doorsill_crossings_total", AWKWARD, way] for way in ("in", "out")] == [2, 1]
        rows = [row for row in csv.DictReader(io.StringIO(client.get("/counts.csv").text)) if row["in"]]
        assert [(row["line"], row["in"], row["out"]) for row in rows] == [(f"'{AWKWARD}", "2", "1")]


def test_what_is_shown_after_a_change_is_never_from_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(viewers, "FRESH_S", 600)
    with served(tmp_path) as (_, client):
        assert client.json("/api/live")["zones"] == []
        client.post("/api/settings", {"zone": [ZONE]})
        assert [zone["name"] for zone in client.json("/api/live")["zones"]] == ["till"]


def test_the_chart_tells_a_gap_from_the_future_and_follows_the_zone(tmp_path):
    with served(tmp_path) as (_, client):
        client.post("/api/settings", {"timezone": "Europe/Berlin"})
        clocks_go_back = max(day for n in range(1, 32) if (day := date(date.today().year - 1, 10, n)).weekday() == 6)
        rows = client.json(f"/api/history?from={clocks_go_back}&to={clocks_go_back}")["rows"]
        assert [row["start"][11:13] for row in rows[:5]] == ["00", "01", "02", "02", "03"]
        assert [row["observed"] for row in rows] == [0] * 25
        later = date.today().year + 2
        assert client.json(f"/api/history?from={later}-01-01&to={later}-01-01&by=day")["rows"][0]["observed"] is None


@pytest.mark.parametrize(
    "query", ["by=fortnight", "from=yesterday", "from=2025-02-02&to=2025-02-01", "to=9999-12-31", "x=1"]
)
def test_a_bad_range_is_refused(tmp_path, query):
    with served(tmp_path) as (_, client):
        assert {client.get(f"{path}?{query}").status for path in ("/counts.csv", "/api/history")} == {400}


def test_bad_settings_change_nothing(tmp_path):
    refused = [
        {"source": {"uri": "/etc"}},
        {"mqtt": {"url": "", "ca": "/etc/passwd"}},
        {"web": {"listen": "0.0.0.0:80"}},
        {"state_dir": "/"},
        {"appliance": [{"id": "a"}]},
        {"timezone": "Mars/Olympus"},
        {"source": {"height_m": 2.5}},
        {"line": [LINE, LINE]},
        {"line": [{"name": "a", "points": [[0, 0], [0, 0]]}]},
        {"line": [LINE | {"name": ""}]},
        {"zone": [ZONE | {"name": "a\nb"}]},
        b"[" * 100_000,
        b'{"timezone": "\xff"}',
    ]
    with served(tmp_path) as (station, client):
        saved = station.config_path.read_text()
        for changes in refused:
            response = client.post("/api/settings", changes)
            assert (response.status, response.text.count("\n")) == (400, 1), response.text
        assert station.config_path.read_text() == saved


@pytest.mark.parametrize(
    "written", ['url = "mqtt://door:s3cret@{}"', 'url = "mqtt://{}"\nusername = "door"\npassword = "s3cret"']
)
def test_the_brokers_password_is_never_sent_back_or_to_another_broker(tmp_path, written):
    users = {"door": "s3cret"}
    with (
        Broker(tmp_path, users) as own,
        Broker(tmp_path, users) as other,
        served(tmp_path, mqtt=written.format(f"127.0.0.1:{own.port}")) as (station, client),
    ):
        for path in ("/api/settings", "/api/live", "/metrics"):
            assert "s3cret" not in client.get(path).text
        same, moved = ({"url": broker.url, "username": "door"} for broker in (own, other))
        assert client.post("/api/test-broker", same).status == 200
        assert client.post("/api/test-broker", moved).status == 400
        assert client.post("/api/test-broker", moved | {"password": "s3cret"}).status == 200
        assert client.post("/api/test-broker", {"url": f"mqtt://127.0.0.1:{free_port()}"}).status == 400
        client.post("/api/settings", {"mqtt": same})
        assert station.config().mqtt.password == "s3cret"
        client.post("/api/settings", {"mqtt": moved})
        assert "s3cret" not in station.config_path.read_text()
        client.post("/api/settings", {"mqtt": {"url": f"mqtt://door:s3cret@127.0.0.1:{other.port}"}})
        wait_for(lambda: station.health().broker)
        assert "s3cret" not in json.dumps(client.json("/api/settings"))


def test_three_years_are_charted_and_filled_in_bounded_memory(tmp_path):
    quarters, today = 3 * 365 * DAY_QUARTERS, int(time.time() // 86400) * DAY_QUARTERS
    is_observed = np.arange(quarters) // 4 % 100 != 50
    with served(tmp_path, top=UTC) as (station, client), opened(station.ledger_path) as database:
        put_counts(database, Series(ALL_LINES), is_observed * [[1], [2]], is_observed, today - quarters)
        status = Path("/proc/self/status")
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
        before_kb = int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1])
        answer = client.get("/api/history?fill=true").text
        assert int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1]) - before_kb < 40_000
    assert answer.count('"in":4,"out":8') == is_observed.sum() // 4
    assert answer.count('"estimated_in":4,"estimated_out":8') >= quarters // 4
