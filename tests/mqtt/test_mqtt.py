"""A station against a real mosquitto."""

import re
import select
import signal
import socket
import threading
import time

import pytest

import doorsill
from doorsill.config.file import edit
from doorsill.errors import DoorsillError
from doorsill.results import Person, Result, Visit, ZoneCount
from helpers.appliance import LINE
from helpers.broker import Broker, free_port, make_certificate, wait_for
from helpers.stations import cross, problems, running, totals, write_config

ZONE = '[[zone]]\nname = "queue"\npoints = [[0, 0], [1, 0], [1, 1]]\n'


def seqs(heard, id="door"):
    return [crossing["seq"] for crossing in heard.payloads(f"doorsill/{id}/crossing")]


@pytest.mark.parametrize("backlog", [300, pytest.param(20_000, marks=pytest.mark.slow)])
def test_a_backlog_reaches_a_slow_subscriber_whole_in_order_and_with_its_times(tmp_path, broker, backlog):
    heard, path = broker.listen(delay_s=0.002), write_config(tmp_path, broker.url)
    broker.stop()
    with running(path) as station:
        for _ in range(backlog // 100):
            cross(station, *["in"] * 100)
        wait_for(lambda: "cannot be reached" in problems(station))
    counted_by_ms = time.time() * 1000 + 1
    broker.start()
    wait_for(heard.client.is_connected)
    with running(path) as station:
        wait_for(lambda: station.health().backlog == 0, timeout=400)
        heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == backlog)
    assert seqs(heard) == list(range(1, backlog + 1))
    assert max(crossing["time"] for crossing in heard.payloads("doorsill/door/crossing")) <= counted_by_ms
    with running(path) as station:
        cross(station, "out")
        heard.wait("doorsill/door/crossing", lambda crossing: crossing["direction"] == "out")
    assert len(seqs(heard)) == backlog + 1


def test_a_wrong_password_is_named_never_shown_and_loses_nothing(tmp_path, caplog):
    with Broker(tmp_path, users={"anna": "right-secret"}) as broker:
        heard = broker.listen(prepare=lambda client: client.username_pw_set("anna", "right-secret"))
        with running(write_config(tmp_path, broker.url.replace("//", "//anna:wrong-secret@"))) as station:
            cross(station, "in")
            wait_for(lambda: "check the username and password" in caplog.text)
            with pytest.raises(DoorsillError, match="refused the login"):
                station.test_broker()
            station.test_broker(password="right-secret")
            assert not heard.last("doorsill/door/status")
            station.change_settings({"mqtt": {"url": broker.url, "username": "anna", "password": "right-secret"}})
            wait_for(lambda: seqs(heard) == [1] and not problems(station))
    assert "secret" not in caplog.text + str([message.payload for message in heard.messages])


def test_crossings_that_the_brokers_rules_refuse_are_kept(tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("topic read #\n")
    with Broker(tmp_path, settings=f"acl_file {rules}") as broker:
        heard = broker.listen()
        with running(write_config(tmp_path, broker.url)) as station:
            cross(station, "in", "in")
            wait_for(lambda: "refuses messages on doorsill/door/crossing" in problems(station))
            with pytest.raises(DoorsillError, match="refuses messages"):
                station.test_broker()
            assert station.health().backlog == 2
            rules.write_text("topic readwrite #\n")
            broker.stop()
            broker.start()
            wait_for(lambda: seqs(heard) == [1, 2] and not problems(station))


def test_tls_verifies_the_broker_and_presents_a_client_certificate(tmp_path):
    for name, address in (("broker", "127.0.0.1"), ("client", "127.0.0.1"), ("other", "127.0.0.2")):
        make_certificate(tmp_path, name, address)
    ports = {"broker": free_port(), "other": free_port()}
    listeners = "".join(
        f"listener {port} 127.0.0.1\ncertfile {tmp_path}/{name}.pem\nkeyfile {tmp_path}/{name}.key\n"
        f"cafile {tmp_path}/client.pem\nrequire_certificate true\n"
        for name, port in ports.items()
    )
    url, good = f"mqtts://127.0.0.1:{ports['broker']}", {"ca": "broker.pem", "certificate": "client.pem"}
    good["key"] = "client.key"
    with Broker(tmp_path, settings=listeners) as broker, running(write_config(tmp_path, url)) as station:
        heard = broker.listen()
        cross(station, "in")
        wait_for(lambda: "certificate that is not trusted" in problems(station))
        for changes, reason in [
            ({"ca": "other.pem"}, "not trusted"),
            ({"ca": "other.pem", "url": f"mqtts://127.0.0.1:{ports['other']}"}, "mismatch"),
            ({"ca": "absent.pem"}, "absent.pem cannot be read"),
            ({"ca": "broker.key"}, "holds no certificate"),
            ({"certificate": "", "key": ""}, "client certificate"),
            ({"key": "other.key"}, "no PEM pair"),
            ({"url": broker.url.replace("mqtt", "mqtts")}, "check its port"),
            (dict.fromkeys(good, "") | {"url": url.replace("mqtts", "mqtt")}, "mqtts://"),
        ]:
            with pytest.raises(DoorsillError, match=reason):
                settings = good | changes
                station.test_broker(**settings | {key: settings[key] and str(tmp_path / settings[key]) for key in good})
        edit(station.config_path, {"mqtt": good})
        station.call(station.station.reload)
        wait_for(lambda: seqs(heard) == [1])


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_websockets_carry_a_backlog_and_commands(tmp_path, scheme):
    make_certificate(tmp_path, "broker")
    port, is_secure = free_port(), scheme == "wss"
    listener = f"listener {port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n"
    listener += f"certfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n" * is_secure
    path = write_config(tmp_path, f"{scheme}://127.0.0.1:{port}", 'ca = "broker.pem"\n' * is_secure + LINE)
    with Broker(tmp_path, settings=listener) as broker:
        heard = broker.listen()
        with running(path) as station:
            cross(station, *["in"] * 500)
            wait_for(lambda: seqs(heard) == list(range(1, 501)), what=station.health)
            for count in range(30):  # several come in one frame
                heard.client.publish("doorsill/door/command/occupancy", str(count))
            wait_for(lambda: station.snapshot().occupancy.count == 29)
            station.test_broker()
            with pytest.raises(DoorsillError, match="ws://"):
                station.test_broker(url=f"mqtt://127.0.0.1:{port}", ca="")
            broker.stop()
            cross(station, "out")
            broker.start()
            heard.wait("doorsill/door/line/main", lambda line: line["out"] == 1)


def test_commands_are_obeyed_and_malformed_or_retained_ones_refused(tmp_path, broker, caplog):
    heard = broker.listen()
    heard.publish("doorsill/door/command/occupancy", "99", retain=True)

    def reply(command, payload, retain=False):
        before = len(heard.payloads("doorsill/door/reply"))
        heard.publish(f"doorsill/door/command/{command}", payload, retain)
        return wait_for(lambda: heard.payloads("doorsill/door/reply")[before:])[0]

    with running(write_config(tmp_path, broker.url)) as station:
        assert "retained" in heard.wait("doorsill/door/reply")["message"]
        cross(station, "in")
        assert not reply("occupancy", "98", retain=True)["ok"]
        for payload in ("", "many", "-1", "1.5", "1e999", "true", b"\xff", '{"n": 1}', "[" * 100_000, "9" * 300):
            assert not reply("occupancy", payload)["ok"]
        assert not reply("pause", "1e9")["ok"] and "no such command" in reply("dance", "1")["message"]
        assert station.snapshot().occupancy.count == 1 and "malformed" in caplog.text
        assert reply("occupancy", {"count": 12})["ok"]
        heard.wait("doorsill/door/occupancy", lambda occupancy: occupancy["count"] == 12)
        assert reply("pause", "600")["ok"]
        assert not heard.wait("doorsill/door/health", lambda health: health["state"] == "paused")["counting"]
        cross(station, "in")
        assert reply("pause", {"seconds": 0})["ok"]
        cross(station, "out")
        assert (totals(station), station.snapshot().occupancy.count) == ((1, 1), 11)


def test_any_name_stays_one_level_and_a_removed_line_leaves_the_broker(tmp_path, broker):
    names = {"a/b": "a%2Fb", "a%2Fb": "a%252Fb", "#": "%23", "+ Tür": "%2B%20Tür", "👩\u200d🔧\xa0": "👩\u200d🔧%C2%A0"}
    path = write_config(tmp_path, broker.url, "".join(LINE.replace("main", name) for name in names), id="shop #1")
    heard = broker.listen("doorsill/+/line/+")
    with running(path) as station:
        for name, level in names.items():
            cross(station, "in", line=name)
            heard.wait(f"doorsill/shop%20%231/line/{level}", lambda line: line["in"] == 1)
    with running(write_config(tmp_path, broker.url, LINE.replace("main", "#"), id="shop #1")):
        heard.wait("doorsill/shop%20%231/line/a%2Fb", lambda payload: payload == b"")
    late = broker.listen("doorsill/+/line/+")
    assert late.wait("doorsill/shop%20%231/line/%23")["in"] == len(late.messages) == 1


def test_heads_are_limited_and_quiet_and_a_zone_with_no_data_is_null(tmp_path, broker):
    heard = broker.listen()
    with running(write_config(tmp_path, broker.url, ZONE)) as station:
        assert heard.wait("doorsill/door/zone/queue")["count"] is None
        began_s = time.monotonic()
        for _ in range(2000):
            station.take(Result([], [Person(1, 0.8, 0.23456, 1.7)], [], {"queue": ZoneCount(1, 7.0)}, []))
        allowed = 1 + (time.monotonic() - began_s) * 13
        assert heard.wait("doorsill/door/zone/queue", lambda zone: zone["count"] == 1)["dwell_s"] == 7
        assert station.heat_map().cells[0][:2] == (0.9, 0.3)
        for visits in ([Visit("queue", 1, 7.5)], *[[]] * 2000):
            station.take(Result([], [], [], {"queue": ZoneCount(0, 0.0)}, visits))
    heard.wait("doorsill/door/status", lambda status: status == b"offline")
    *occupied, last = [heads["people"] for heads in heard.payloads("doorsill/door/heads")]
    assert last == [] and all(occupied) and len(occupied) <= allowed
    assert occupied[0] == [{"id": 1, "x": 0.8, "y": 0.235, "z": 1.7}]
    assert heard.last("doorsill/door/visit")["dwell_s"] == 7.5
    assert heard.last("doorsill/door/zone/queue")["count"] is None


def test_a_new_broker_gets_the_state_and_the_old_one_a_goodbye(tmp_path, broker):
    with Broker(tmp_path) as other, running(write_config(tmp_path, broker.url)) as station:
        old, new = broker.listen(), other.listen()
        cross(station, "in")
        old.wait("doorsill/door/crossing")
        station.change_settings({"mqtt": {"url": other.url}})
        cross(station, "in")
        old.wait("doorsill/door/status", lambda status: status == b"offline")
        new.wait("doorsill/door/line/main", lambda line: line["in"] == 2)
        new.wait("homeassistant/device/door/config")
        wait_for(lambda: {*seqs(old), *seqs(new)} == {1, 2})


def test_a_broker_that_refuses_mqtt_5_is_spoken_to_in_3(tmp_path, broker):
    def refuse_5_then_relay(front):
        with front.accept()[0] as first:
            assert b"MQTT\x05" in first.recv(999)
            first.sendall(b"\x20\x02\x00\x01")
        with front.accept()[0] as near, socket.create_connection(("127.0.0.1", broker.port)) as far:
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(9999):
                (far if ready is near else near).sendall(data)

    heard = broker.listen()
    with socket.create_server(("127.0.0.1", 0)) as front:
        threading.Thread(target=refuse_5_then_relay, args=[front], daemon=True).start()
        with running(write_config(tmp_path, f"mqtt://127.0.0.1:{front.getsockname()[1]}")) as station:
            cross(station, "in")
            wait_for(lambda: seqs(heard) == [1] and station.health().backlog == 0)
    assert re.search(r"as doorsill-door-\w+ \(p2", (broker.folder / "log").read_text())


def test_a_frozen_broker_holds_up_neither_counting_nor_stopping(tmp_path, broker):
    path, heard = write_config(tmp_path, broker.url), broker.listen()
    try:
        with running(path) as station:
            heard.wait("doorsill/door/status")
            broker.process.send_signal(signal.SIGSTOP)
            for _ in range(150):
                cross(station, "in")
                station.call(lambda: station.station.recorder.publisher.grid(bytes(100_000)))
            assert station.health().backlog == 150
    finally:
        broker.process.send_signal(signal.SIGCONT)
    with running(path):
        wait_for(lambda: set(seqs(heard)) == set(range(1, 151)))


def test_a_buildings_occupancy_is_exact_across_repeats_and_restarts(tmp_path, broker):
    doors = "".join(f'[[appliance]]\nid = "{id}"\ndoors = ["main"]\n' for id in ("north", "south"))
    site, heard = write_config(tmp_path, broker.url, doors, id="building"), broker.listen()

    def holds(count):
        heard.wait("doorsill/building/occupancy", lambda occupancy: occupancy["count"] == count)

    with running(write_config(tmp_path, broker.url, id="north")) as north:
        cross(north, "in", "in")  # before the building was watched
        north.deliver_pending()
        with running(site, "site") as building:
            wait_for(lambda: "south is not counting, or cannot be heard" in problems(building))
            with running(write_config(tmp_path, broker.url, id="south")) as south:
                cross(north, "in", "in", "in")
                holds(3)
                cross(south, "out")
                holds(2)
        cross(north, "in", "in", "in", "out")
        north.deliver_pending()
        with running(site, "site") as building:
            holds(4)
            for repeat in [*heard.payloads("doorsill/north/crossing"), "nonsense", {"seq": -1}]:
                heard.publish("doorsill/north/crossing", repeat)
            cross(north, "out")
            holds(3)
            north.deliver_pending()
            assert building.snapshot().occupancy.count == 3 and building.health().corrections == 0


def test_a_paused_building_keeps_its_occupancy_and_commands_are_logged(tmp_path, broker, caplog):
    caplog.set_level("INFO")
    heard, site = (
        broker.listen(),
        write_config(tmp_path, broker.url, '[[appliance]]\nid = "door"\ndoors = ["main"]', id="site"),
    )
    with running(write_config(tmp_path, broker.url)) as door, running(site, "site") as building:
        cross(door)
        wait_for(lambda: building.health().state == "ok" or cross(door))
        door.deliver_pending()
        heard.publish("doorsill/site/command/pause", "900")
        assert heard.wait("doorsill/site/reply")["ok"] and "Command from MQTT: pause for 900 s" in caplog.text
        cross(door, "in", "in")
        door.deliver_pending()
        heard.publish("doorsill/site/command/pause", "0")
        wait_for(lambda: not building.health().paused_s)
        cross(door, "in")
        wait_for(lambda: building.snapshot().occupancy.count)
        door.deliver_pending()
        assert building.snapshot().occupancy.count == 1
    assert heard.last("doorsill/site/health")["version"] == doorsill.__version__
