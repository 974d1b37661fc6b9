"""A head office holds what its shops hold."""

import csv
import json
import random
import re
import time
from datetime import date, timedelta
from pathlib import Path

import msgspec
import pytest

from doorsill.config.file import edit
from doorsill.errors import DoorsillError
from doorsill.ledger import days
from doorsill.ledger.days import ALL_LINES, IN, Series, line_series
from doorsill.ledger.tally import Entry, new_writer
from doorsill.local_time import DAY_QUARTERS, QUARTER_S
from doorsill.mqtt.payloads import LineTotals, RowsMessage
from doorsill.web import devices, history, spaces
from doorsill.web.messages import Refusal, Request
from helpers.appliance import LINE
from helpers.broker import Broker, free_port, make_certificate, wait_for
from helpers.marks import rest_slow
from helpers.stations import cross, problems, running, write_config
from helpers.world import Device
from made_up_history import shop_quarters, write_history

SIDE = '[[line]]\nname = "side"\npoints = [[4, 0], [5, 0]]\nrole = "passing"\n'


def get(commands, path, **query):
    """Through the page's routes, without a server, since the test holds the clock."""
    routes = devices.routes(commands) | history.routes(commands) | spaces.routes(commands)
    body = routes[f"GET {path}"](
        Request("GET", path, {k.strip("_"): str(v) for k, v in query.items()}, {}, "", None, 0)
    ).body
    return (body if isinstance(body, bytes) else b"".join(body)).decode()


def shop(world, id, timezone, day_count=40):
    made = Device(world, id, LINE + SIDE, top=f'name = "Shop, {id}"')
    write_history(made.card / "state", [line_series("main"), Series(ALL_LINES)], shop_quarters(day_count))
    made.start().change(timezone=timezone, day_starts_at="05:30")
    return made


def head_office(world):
    return Device(world, "office", "", "site", top="collect = true").start()


@pytest.mark.parametrize("seed", rest_slow(range(3)))
def test_after_kills_of_either_end_and_of_the_broker_its_rows_are_the_shops_own(world, seed):
    chance = random.Random(seed)
    shops = [shop(world, "a", "Asia/Kathmandu", 400), shop(world, "b", "America/New_York")]
    office = head_office(world)
    for _ in range(30):
        victim = chance.choice([*shops, office])
        match chance.randrange(7):
            case 0 | 1:
                victim.kill()
                victim.start()
            case 2:
                world.stop_broker(is_wiped=chance.random() < 0.5) if world.is_broker_up else world.broker.start()
            case _:
                chance.choice(shops).count(chance.randrange(40), 1, chance.choice(["main", "side"]))
        world.wait(chance.choice([0, 0.5, 3]))
    if not world.is_broker_up:
        world.broker.start()
    shops[0].rename_lines(main="side", side="main")
    for one in shops:
        one.commands.pause(3600)  # so that its rows stay as they are
    world.wait(60, 1)
    today = date.today()
    for query in ({"by": "quarter", "from_": today - timedelta(2)}, {"by": "day"}, {"by": "year", "together": "true"}):
        collected = [*csv.reader(get(office.commands, "/devices.csv", **query).splitlines())]
        assert collected[0] == ["start", "device", "name", "line", "in", "out", "observed_s", "length_s"]
        for one, id in zip(shops, "ab", strict=True):
            own = [*csv.reader(get(one.commands, "/counts.csv", **query).splitlines())][1:]
            assert [[start, *rest] for start, device, _, *rest in collected if device == id] == own != []
    assert office.commands.health().state == "ok"
    filled = {"by": "month", "fill": "true", "separator": "semicolon"}
    own = get(shops[0].commands, "/counts.csv", **filled).splitlines()[1:]
    assert get(office.commands, "/devices.csv", device="a", **filled).replace(";a;Shop, a", "").splitlines()[1:] == own


def test_the_table_compares_like_with_like_and_a_dismissed_device_keeps_its_history(world):
    door, office = shop(world, "a", "UTC"), head_office(world)
    door.change(day_starts_at="")
    world.wait(6)
    by_day = shop_quarters(40)[IN].reshape(40, -1).sum(axis=1).tolist()
    yesterday = date.fromordinal(719_163 + int(world.wall_s // 86400) - 1)

    def compared(days_back, day_count):
        last = yesterday - timedelta(days_back)
        return json.loads(get(office.commands, "/api/devices/visits", from_=last - timedelta(day_count - 1), to=last))

    week = compared(0, 7)["a"]
    assert (week["period"], week["before"]["count"]) == (
        {"count": sum(by_day[-7:]), "observed": 1},
        sum(by_day[-14:-7]),
    )
    assert week["change"] == pytest.approx(sum(by_day[-7:]) / sum(by_day[-14:-7]) - 1, abs=1e-4)
    assert compared(28, 7)["a"]["change"] is None and compared(50, 7)["a"]["period"] is None

    with pytest.raises(DoorsillError, match="is running"):
        office.commands.dismiss("a")
    door.stop()
    world.wait(2)
    office.commands.dismiss("a")
    office.restart()
    world.wait(4)
    assert office.commands.devices() == () and compared(0, 7) == {}
    assert get(office.commands, "/devices.csv", device="a", by="day").count('"Shop, a",main') >= 40
    with pytest.raises(Refusal, match="id 'b'"):
        get(office.commands, "/devices.csv", device="b")
    door.start()
    world.wait(4)
    assert [row.name for row in office.commands.devices()] == ["Shop, a"]


def write_the_manuals_acl(folder):
    manual = (Path(__file__).parents[2] / "docs" / "guide.md").read_text()
    (folder / "acl").write_text(re.search(r"```\n(pattern .*?)```", manual, re.S)[1])
    return f"acl_file {folder}/acl"


@pytest.mark.parametrize("first_id", ["shop-1", "made-up"])
def test_a_shop_that_moves_to_the_chains_broker_is_not_nagged_about_what_it_left_behind(tmp_path, broker, first_id):
    path = write_config(tmp_path, broker.url, id=first_id)
    with running(path) as door:
        door.deliver_pending()
    with Broker(tmp_path, {"shop-1": "p"}, write_the_manuals_acl(tmp_path)) as strict:
        edit(path, {"id": "shop-1", "mqtt": {"url": strict.url, "username": "shop-1", "password": "p"}})
        with running(path) as door:
            wait_for(lambda: "refuses messages on homeassistant" in problems(door))
            door.change_settings({"mqtt": {"url": strict.url, "username": "shop-1", "discovery": False}})
            cross(door, "in")
            door.deliver_pending(timeout=20)
            assert problems(door) == ""


def test_a_building_on_the_chains_broker_is_told_that_it_may_not_read_its_doors(tmp_path):
    space = '[[space]]\nname = "shop"\ndoors = [{line = "main"}, {appliance = "back"}]\n'
    login = 'username = "shop-1"\npassword = "p"\ndiscovery = false\n'
    with Broker(tmp_path, {"shop-1": "p"}, write_the_manuals_acl(tmp_path)) as strict:
        path = write_config(tmp_path, strict.url, login + LINE + space, id="shop-1")
        with running(path) as door:
            wait_for(lambda: "back is not counting, or cannot be heard" in problems(door))
            strict.stop()
            wait_for(lambda: "Without the broker" in problems(door))
            assert "not counting" not in problems(door)
            strict.start()


def test_doctor_tries_the_broker_under_the_id_that_was_made_up(tmp_path, doorsill):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/id").write_text("doorsill-1234\n")
    with Broker(tmp_path, {"doorsill-1234": "p"}, write_the_manuals_acl(tmp_path)) as strict:
        mqtt = f'[mqtt]\nurl = "{strict.url}"\nusername = "doorsill-1234"\npassword = "p"\ndiscovery = false\n'
        (path := tmp_path / "door.toml").write_text(f'state_dir = "state"\ncollect = true\n{mqtt}')
        assert re.search(r"ok +broker", doorsill("doctor", "--config", path).stdout)


def test_the_manuals_broker_for_a_chain_lets_the_office_collect_and_no_shop_read_another(tmp_path):
    write_the_manuals_acl(tmp_path)
    make_certificate(tmp_path, "broker")
    port = free_port()
    listener = f"listener {port} 127.0.0.1\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n"

    def settings(id, rest=LINE, top=""):
        login = f'username = "{id}"\npassword = "p"\nca = "broker.pem"\ndiscovery = false\n'
        return write_config(tmp_path, f"mqtts://127.0.0.1:{port}", login + rest, top, id)

    users = dict.fromkeys(["shop-1", "shop-2", "office"], "p")
    with Broker(tmp_path, users, f"{listener}acl_file {tmp_path}/acl") as broker:
        neighbour = broker.listen(prepare=lambda client: client.username_pw_set("shop-2", "p"))
        with running(settings("shop-1")) as door, running(settings("office", "", "collect = true"), "site") as office:
            cross(door, "in", "in", "out")
            wait_for(lambda: ",shop-1,main,2,1," in get(office, "/devices.csv", by="year"))
            assert problems(door) == problems(office) == ""
            door.test_broker()
            office.test_broker()
        assert {message.topic.rpartition("/")[2] for message in neighbour.messages} == {"wants"}


@pytest.mark.parametrize("rows_come_first", [False, True])
def test_rows_that_come_after_a_gap_are_not_counted_beside_what_was_heard(tmp_path, broker, rows_come_first):
    """The door is switched off before it can be asked for the rest."""
    door, writer = broker.listen("nothing"), new_writer("card", round(time.time() * 1000) + 60_000)
    day, quarter = divmod(int(time.time() // QUARTER_S), DAY_QUARTERS)
    quarters = days.no_quarters()
    quarters[days.IN, quarter] = 2
    rows = RowsMessage("run/5", "run/6", [days.Row("line k", day, writer, 1, days.pack(quarters))], 0)

    def tell_totals(went_in):
        totals = LineTotals(went_in, 0, "ledger", went_in, key="k", card="card", writers={writer: Entry(went_in)})
        door.publish("doorsill/back/line/main", msgspec.json.encode(totals).decode(), retain=True)

    def tell_rows():
        door.publish("doorsill/back/rows", msgspec.json.encode(rows).decode())
        query = "SELECT day FROM days WHERE writer = ?"
        ledger = building.station.ledger
        wait_for(lambda: building.save() or building.call(lambda: ledger.query(query, [writer], tuple[int])))

    space = '[[space]]\nname = "shop"\ndoors = [{appliance = "back"}]\n'
    with running(write_config(tmp_path, broker.url, space, id="site"), "site") as building:
        building.deliver_pending()
        tell_totals(0)
        wait_for(lambda: building.call(lambda: building.station.remote.devices["back"].lines))
        if rows_come_first:
            tell_rows()
        tell_totals(2)
        wait_for(lambda: building.spaces()[1].count == 2)
        if not rows_come_first:
            tell_rows()
        assert ",shop,2,0," in get(building, "/spaces.csv", by="year")
