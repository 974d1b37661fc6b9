"""Nothing is sent that nobody asked for, and a counts-only device keeps and tells nothing of anyone."""

import signal
import sqlite3
from contextlib import closing

from doorsill.ledger.crossings import encode_path
from doorsill.results import Person, Result
from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.pages import Client
from helpers.stations import cross, running, write_config
from helpers.walkers import walkers

GRID, HEALTH = "doorsill/door/grid", "doorsill/door/health"


def test_grids_are_sent_only_while_they_are_wanted(tmp_path, broker):
    heard = broker.listen()

    def grids_during_a_pass():
        def frames():
            return heard.wait("doorsill/door/line/main")["in"]

        first = frames()
        wait_for(lambda: frames() > first)  # any that were on their way have come
        before = len(heard.payloads(GRID))
        wait_for(lambda: frames() > first + 2)
        return len(heard.payloads(GRID)) - before

    with Appliance(tmp_path, broker, walkers(), loop=True, speed=10) as appliance:
        heard.publish("doorsill/hall/wants", {"grids": ["another"]}, retain=True)
        heard.publish("doorsill/rubbish/wants", "[")
        assert grids_during_a_pass() == 0 and heard.payloads("doorsill/door/heads")
        heard.publish("doorsill/hall/wants", {"grids": ["another", "door"]}, retain=True)
        assert grids_during_a_pass() > 20
        heard.publish("doorsill/hall/wants", "", retain=True)
        assert grids_during_a_pass() == 0

        heard.publish("doorsill/hall/wants", {"grids": ["door"]}, retain=True)
        appliance.config.write_text("counts_only = true\n" + appliance.config.read_text())
        appliance.process.send_signal(signal.SIGHUP)
        heard.wait(HEALTH, lambda health: "set to counts only" in str(health["problems"]))
        assert grids_during_a_pass() == 0


def test_a_camera_needs_no_line_of_its_own_while_a_site_has_its_grids(tmp_path, broker):
    heard = broker.listen()
    with Appliance(tmp_path, broker, walkers(), "", loop=True):
        heard.publish("doorsill/hall/wants", {"grids": ["door"]}, retain=True)
        heard.wait(HEALTH, lambda health: health["state"] == "ok")
        heard.publish("doorsill/hall/wants", "", retain=True)
        heard.wait(HEALTH, lambda health: "No line is drawn" in str(health["problems"]))


def test_an_empty_room_sends_only_its_health(tmp_path, broker):
    heard = broker.listen()
    with Appliance(tmp_path, broker, walkers((), seconds=60), speed=20) as appliance:
        appliance.finish()
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    assert sum(len(it.payload) for it in heard.messages if it.topic.startswith("doorsill/")) < 2000


def test_counts_only_publishes_and_stores_no_position_height_or_path(tmp_path, broker):
    heard = broker.listen()
    heard.publish("doorsill/hall/wants", {"grids": ["door"]}, retain=True)
    with Appliance(tmp_path, broker, walkers(), top="counts_only = true", loop=True, speed=10, page=True) as appliance:
        heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] >= 3)
        client = Client(appliance.page_url)
        assert "counts only" in client.post("/api/walk-test/start", {"line": "main", "with_clip": True}).text
        assert client.json("/api/heat")["cells"] == [] == client.json("/api/crossings")[0]["path"]
        appliance.stop()
    assert not heard.payloads("doorsill/door/heads") and not heard.payloads(GRID)
    assert {key for it in heard.payloads("doorsill/door/crossing") for key in it} == {
        "ledger",
        "seq",
        "time",
        "line",
        "direction",
        "group",
        "key",
    }
    with closing(sqlite3.connect(appliance.state / "ledger.sqlite")) as ledger:
        assert ledger.execute("SELECT DISTINCT height_m, path FROM crossing_log").fetchall() == [(None, None)]
        assert not ledger.execute("SELECT * FROM memory WHERE key = 'heat'").fetchall()


def test_switching_to_counts_only_erases_what_was_kept_even_of_a_backlog(tmp_path, broker):
    heard, path_cm = broker.listen(), encode_path([(0.0, 1.8), (0.1, 2.8)])

    def stored():
        return b"".join(file.read_bytes() for file in (tmp_path / "door-state").iterdir())

    with running(write_config(tmp_path)) as station:
        for _ in range(2):
            station.take(Result([], [Person(1, 24.7, 24.7, 1.7)], [], {}, []))
        cross(station, *["in"] * 300)
    with running(write_config(tmp_path)) as station:
        assert path_cm in stored() and b"[[123,123," in stored()
        station.change_settings({"counts_only": True, "mqtt": {"url": broker.url}})
        assert path_cm not in stored() and b"[[123,123," not in stored() and not station.heat_map().cells
        station.deliver_pending()
    heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == 300)
    assert not any("height_m" in crossing for crossing in heard.payloads("doorsill/door/crossing"))
