"""Brokers with limits: a real mosquitto where it has that limit, and behind a relay that has it where not."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from doorsill.errors import DoorsillError
from doorsill.mqtt import id_claim, subscriptions
from helpers.broker import Broker, wait_for
from helpers.stations import cross, problems, running, write_config
from helpers.strict_broker import StrictBroker

CROSSING, TOTALS = "doorsill/door/crossing", "doorsill/door/line/main"
# Settings of mosquitto, and limits of the relay.
STRICT = {
    "receive maximum": ("max_inflight_messages 10", {"in_flight": 10}),
    "ten in flight, untold": ("", {"in_flight": 10, "only_version_3": True}),
    "drops past 100 a second": ("", {"per_second": 100}),
    "no retain": ("retain_available false", {}),
    "small packets": ("max_packet_size 2000", {}),
    "small packets, untold": ("", {"max_bytes": 2000, "only_version_3": True}),
}


def pass_backlog(folder, name, backlog):
    """Returns how many connections it took."""
    settings, limits = STRICT[name]
    folder = folder / name
    folder.mkdir()
    with running(write_config(folder)) as station:
        for _ in range(backlog // 100):
            cross(station, *["in"] * 100)
    with Broker(folder, settings=settings) as broker, StrictBroker(broker, **limits) as strict:
        heard = broker.listen("doorsill/#")
        with running(write_config(folder, strict.url)) as station:
            wait_for(lambda: station.health().backlog == 0, 30 + backlog / 40, lambda: (name, station.health()))
            heard.wait(CROSSING, lambda crossing: crossing["seq"] == backlog)
            assert {crossing["seq"] for crossing in heard.payloads(CROSSING)} == set(range(1, backlog + 1)), name
            assert len(heard.payloads(CROSSING)) < backlog + 100, name
            heard.wait(TOTALS, lambda line: line["in"] == backlog)
    return strict.connections


@pytest.mark.parametrize("backlog", [400, pytest.param(20_000, marks=pytest.mark.slow)])
def test_a_backlog_passes_each_strict_broker_whole(tmp_path, backlog):
    with ThreadPoolExecutor(len(STRICT)) as pool:
        connections = dict(
            zip(STRICT, pool.map(lambda name: pass_backlog(tmp_path, name, backlog), STRICT), strict=True)
        )
    assert connections["receive maximum"] == connections["ten in flight, untold"] == 1
    assert max(connections.values()) <= 3, connections


def test_a_crossing_that_is_dropped_is_never_taken_for_delivered(tmp_path, broker):
    heard = broker.listen(CROSSING)
    with StrictBroker(broker, per_second=30) as strict, running(write_config(tmp_path, strict.url)) as station:
        station.deliver_pending()
        cross(station, *["in"] * 120)

        def is_through():
            """The grids use up the broker's allowance, and bring a round trip several times a second."""
            backlog = station.health().backlog
            wait_for(lambda: set(range(1, 121 - backlog)) <= {it["seq"] for it in heard.payloads(CROSSING)})
            station.call(lambda: station.station.link.send_if_free("doorsill/door/grid", bytes(999)))
            return not backlog

        wait_for(is_through, 90)
    wait_for(lambda: len({crossing["seq"] for crossing in heard.payloads(CROSSING)}) == 120)


@pytest.mark.parametrize(
    "settings, remedy, backlog",
    [
        ("retain_available false", "allow them (retain_available)", 0),
        ("max_qos 0", "allow that (max_qos)", 1),
        ("message_size_limit 2000", "raise its limit (message_size_limit)", 0),
        ("max_packet_size 2000", "raise its limit (max_packet_size) to", 0),
    ],
)
def test_what_a_broker_lacks_is_named_by_health_and_by_the_test_alike(tmp_path, settings, remedy, backlog):
    with Broker(tmp_path, settings=settings) as broker, running(write_config(tmp_path, broker.url)) as station:
        heard = broker.listen("doorsill/#")
        wait_for(lambda: remedy in problems(station), what=station.health)
        cross(station, "in")
        heard.wait(TOTALS, lambda line: line["in"] == 1)
        wait_for(lambda: station.health().backlog == backlog)
        with pytest.raises(DoorsillError) as refusal:
            station.test_broker()
        assert station.health().problems == (str(refusal.value),)


def test_a_refused_retained_message_and_subscription_are_named_and_tried_again(tmp_path, broker):
    heard = broker.listen()
    with StrictBroker(broker) as strict, ExitStack() as stack:
        strict.refused_subscriptions, strict.refused_retained = "command", "door/"
        station = stack.enter_context(running(write_config(tmp_path, strict.url)))
        cross(station, "in")
        wait_for(lambda: "subscription to doorsill/door/command/#" in problems(station) and heard.last(CROSSING))
        wait_for(lambda: "refuses messages on doorsill/door/" in problems(station))
        assert not heard.last(TOTALS)
        with pytest.raises(DoorsillError, match="refuses messages"):
            station.test_broker()
        strict.refused_retained = None
        with pytest.raises(DoorsillError, match="refuses the subscription to doorsill/door/command/#"):
            station.test_broker()
        strict.refused_subscriptions = None
        wait_for(lambda: not problems(station), what=station.health)
        assert heard.wait(TOTALS)["in"] == 1
        heard.publish("doorsill/door/command/occupancy", "7")
        wait_for(lambda: station.snapshot().occupancy.count == 7)


def test_a_broker_that_never_tells_of_its_totals_still_gets_ours(tmp_path, broker, monkeypatch):
    monkeypatch.setattr(id_claim, "GIVE_UP_S", 1)
    monkeypatch.setattr(subscriptions, "RETRY_S", 0.2)
    heard = broker.listen()
    with StrictBroker(broker) as strict:
        strict.refused_subscriptions = "line"
        with running(write_config(tmp_path, strict.url)) as station:
            cross(station, "in")
            heard.wait(TOTALS, lambda line: line["in"] == 1)
            assert "subscription to doorsill/door/line/+" in problems(station)


def test_on_a_slow_link_grids_give_way_to_a_crossing(tmp_path, broker):
    heard, offered = broker.listen("doorsill/#"), 0
    with StrictBroker(broker, bytes_per_s=5000) as strict, running(write_config(tmp_path, strict.url)) as station:
        station.deliver_pending()

        def offer_a_grid():
            nonlocal offered
            offered += 1
            station.call(lambda: station.station.recorder.publisher.grid(bytes(300)))

        wait_for(lambda: offer_a_grid() or offered == 250)  # three times what the link carries
        arrived = len(heard.payloads("doorsill/door/grid"))
        cross(station, "in")
        heard.wait(CROSSING)
    ahead_of_it = len(heard.payloads("doorsill/door/grid")) - arrived
    assert arrived > 20 and ahead_of_it < 45 and strict.connections == 1


def test_an_aggregators_subscriptions_do_not_grow_with_its_doors(tmp_path, broker):
    heard, counts = broker.listen(), []
    for doors in (1, 100):
        site = "".join(f'[[appliance]]\nid = "door {number}"\ndoors = ["a", "b"]\n' for number in range(doors))
        with (
            StrictBroker(broker) as strict,
            running(write_config(tmp_path, strict.url, site, id="site"), "site") as building,
        ):
            building.deliver_pending()
            for went_in in (0, 1):
                totals = {"in": went_in, "out": 0, "ledger": "1", "seq": went_in}
                heard.publish(f"doorsill/door%20{doors - 1}/line/b", totals, retain=True)
            wait_for(lambda: building.snapshot().occupancy.count == len(counts) + 1)
            counts.append(wait_for(lambda: len(strict.subscriptions) < 10 and len(strict.subscriptions)))
    assert counts[0] == counts[1]
