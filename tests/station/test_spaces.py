"""Rooms and buildings, on an appliance and on an aggregator, against a real mosquitto."""

import csv
import itertools
import random
import time

import pytest

from doorsill.config.file import load
from doorsill.errors import DoorsillError
from doorsill.results import Crossing, Result, Step
from doorsill.station import recorder
from doorsill.station.spaces import space
from helpers.appliance import LINE
from helpers.broker import wait_for
from helpers.marks import rest_slow
from helpers.pages import PASSWORD, basic, served
from helpers.stations import cross, keep_watching, problems, running, totals, write_config

STAIRS = '[[line]]\nname = "stairs"\npoints = [[-1, 6], [1, 6]]\noccupancy = false\n'
ROOM = '[[space]]\nname = "<room> #1"\ndoors = [{line = "main"}, {line = "stairs", reversed = true}]\ncapacity = 2\n'
ROOM_TOPIC = "doorsill/door/space/<room>%20%231"
BUILDING = """
[[space]]
name = "building"
doors = [{appliance = "north", line = "main"}, {appliance = "south", line = "main", reversed = true}]
"""


def state(station, name):
    return next(space for space in station.spaces() if space.name == name)


def sums(client, query=""):
    rows = csv.DictReader(client.get(f"/spaces.csv?by=month{query}").text.splitlines())
    return {row["space"]: tuple(int(row[key] or -1) for key in ("in", "out", "groups", "peak")) for row in rows}


def keep_seeing(station, until):
    return wait_for(lambda: cross(station) or until(), what=station.health)


def test_a_room_with_two_doors_on_an_appliance(tmp_path, broker, doorsill):
    heard, arguments = broker.listen(), {"mqtt": f'url = "{broker.url}"', "settings": LINE + STAIRS + ROOM}
    with served(tmp_path, **arguments) as (station, client):
        assert heard.wait(ROOM_TOPIC)["uncertain"]
        cross(station, "in", "in", "in")
        cross(station, "in", line="stairs")
        said = heard.wait(ROOM_TOPIC, lambda room: room["count"] == 2)
        assert said["low"] <= 2 <= said["high"] and said["occupied"] and said["full"] and not said["uncertain"]
        assert "full" not in heard.wait("doorsill/door/occupancy", lambda own: own["count"] == 3)
        heard.publish("doorsill/door/command/occupancy", {"count": 1, "space": "<room> #1"})
        assert not heard.wait(ROOM_TOPIC, lambda room: room["count"] == 1)["full"]
        heard.publish("doorsill/door/command/occupancy", {"count": 1, "space": "attic"})
        assert "no space 'attic'" in heard.wait("doorsill/door/reply", lambda reply: not reply["ok"])["message"]
    assert heard.wait(ROOM_TOPIC, lambda room: room["uncertain"])["count"] == 1
    with served(tmp_path, **arguments) as (station, client):
        assert [(space["name"], space["count"]) for space in client.json("/spaces.json")] == [
            ("door", 3),
            ("<room> #1", 1),
        ]
        assert sums(client) == {"door": (3, 0, 3, 3), "<room> #1": (3, 1, 3, 3)}
        (room,) = client.json("/api/settings")["space"]
        assert client.post("/api/settings", {"space": [room | {"name": "hall"}]}).status == 200
        assert state(station, "hall").count == 1 and sums(client, "&space=hall") == {"hall": (3, 1, 3, 3)}
        heard.wait(ROOM_TOPIC, lambda payload: payload == b"")
        assert '{line = "stairs", reversed = true}' in station.config_path.read_text()
    rows = doorsill("export", "--config", station.config_path, "--corrections").stdout.splitlines()
    assert [row.split(",")[1:] for row in rows[1:]] == [["set", "2", "1", "hall"]]
    assert ",hall,3,1,3,3," in doorsill("export", "--config", station.config_path, "--spaces", "--by", "week").stdout


def test_the_token_reads_the_spaces_and_the_sign_keeps_a_name_as_text(tmp_path, doorsill):
    with served(tmp_path, password=PASSWORD, settings=LINE + STAIRS + ROOM) as (station, client):
        token = doorsill("password", "--config", station.config_path, "--token").stdout.strip()
        paths = ("/spaces.json", "/spaces.csv?by=quarter", "/sign", "/sign?space=%3Croom%3E+%231")
        assert {client.get(path).status for path in paths} == {401}
        assert {client.get(path, basic(token)).status for path in paths} == {200}
        assert "<room>" not in client.get(paths[-1], basic(token)).text
        assert [client.get(f"{path}?space=attic", basic(token)).status for path in ("/sign", "/spaces.csv")] == [
            404
        ] * 2


def test_the_headline_counts_a_person_once_and_one_watched_line_hides_no_outage(tmp_path):
    with served(tmp_path, settings=LINE + LINE.replace("main", "twin")) as (station, client):
        for person, line in itertools.product((1, 2), ("main", "twin")):
            cross(station, "in", line=line, person=person)
        station.save()
        assert client.json("/api/live")["passed_today"] == [2, 0]

        def observed(line=""):
            return sum(
                float(row["observed_s"]) for row in csv.DictReader(client.get(line or "/spaces.csv").text.splitlines())
            )

        station.take(Result([], [], [], {}, []), unwatched_lines={"twin"})
        wait_for(lambda: state(station, "door").uncertain, 2.5)
        before, main_before = observed(), observed("/counts.csv?line=main")
        wait_for(
            lambda: (
                station.take(Result([], [], [], {}, []), unwatched_lines={"twin"})
                or observed("/counts.csv?line=main") > main_before + 1.5
            )
        )
        assert observed() == before and "doorsill_counting 0.0" in client.get("/metrics").text
        assert sum(row["in"] for row in client.json("/api/history")["rows"]) == 2


def test_people_who_crossed_together_share_a_group_on_the_broker_and_in_the_history(tmp_path, broker):
    heard = broker.listen()
    for _ in range(2):  # a counter's own numbers begin again
        with served(tmp_path, mqtt=f'url = "{broker.url}"') as (station, client):
            for person, group in enumerate((1, 2, 1, 1, 3)):
                station.take(Result([], [], [Crossing("main", "in", person, 0.0, 1.7, [], group)], {}, []))
            station.deliver_pending()
            booked = sums(client)["door"]
    heard.wait("doorsill/door/crossing", lambda crossing: crossing["seq"] == 10)
    assert [crossing["group"] for crossing in heard.payloads("doorsill/door/crossing")] == [
        1,
        2,
        1,
        1,
        5,
        6,
        7,
        6,
        6,
        10,
    ]
    assert booked[::2] == (10, 6)


@pytest.mark.parametrize("where", ["doorsill/door/occupancy", "doorsill/site/space/room"])
def test_occupied_comes_on_at_the_line_and_goes_off_if_they_turn_back(tmp_path, broker, monkeypatch, where):
    monkeypatch.setattr(space, "STEP_HOLDS_S", 5)  # so that a stalled machine puts out no light
    heard, room = broker.listen(), '[[space]]\nname = "room"\ndoors = [{appliance = "door"}]\n'
    with (
        running(write_config(tmp_path, broker.url)) as door,
        running(write_config(tmp_path, broker.url, room, id="site"), "site"),
    ):

        def stand_past_the_line():
            door.take(Result([], [], [], {}, [], [Step("main", "in")]))
            time.sleep(0.6)

        keep_seeing(door, lambda: (said := heard.last(where)) and not said["uncertain"])
        assert not any(said["occupied"] for said in heard.payloads(where))
        stand_past_the_line()
        assert heard.wait(where, lambda said: said["occupied"])["count"] == 0
        wait_for(lambda: stand_past_the_line() or len(heard.payloads("doorsill/door/step")) > 10)
        assert [said["occupied"] for said in heard.payloads(where)].count(True) == 1 and heard.last(where)["occupied"]
        keep_seeing(door, lambda: not heard.last(where)["occupied"])


@pytest.mark.parametrize(
    "on, off", [("ON", "off"), ('{"battery": 9, "occupancy": true}', '{"occupancy": false}'), ("1", "0")]
)
def test_a_presence_sensor_is_followed(tmp_path, broker, on, off):
    heard = broker.listen()
    heard.publish("sensors/a room", "21.5 °C", retain=True)
    with running(write_config(tmp_path, broker.url, LINE + '[occupancy]\npresence = "sensors/a room"')) as station:
        wait_for(lambda: "sensors/a room is not understood" in problems(station))
        heard.publish("sensors/a room", on)
        heard.wait("doorsill/door/occupancy", lambda said: said["occupied"])
        heard.publish("sensors/a room", off)
        assert not problems(station)


@pytest.mark.parametrize("seed", rest_slow(range(3)))
def test_a_building_ends_the_same_whatever_was_down_and_in_whichever_order_it_came_back(tmp_path, broker, seed):
    """People come in by the north door and leave by the south one."""
    chance, heard = random.Random(seed), broker.listen()

    def pass_by(door, count, online=True):
        with running(write_config(tmp_path, broker.url if online else "", id=door)) as station:
            for _ in range(count):
                cross(station, "in")
            if online:
                station.deliver_pending()

    def building():
        return served(tmp_path, mqtt=f'url = "{broker.url}"', settings=BUILDING, role="site", top='id = "site"')

    for door in ("north", "south"):
        pass_by(door, 3)  # before the building was set up
    with building() as (site, _):
        wait_for(lambda: len(site.devices()) == 2 and all(device.lines for device in site.devices()))
        pass_by("north", 5)
        wait_for(lambda: state(site, "building").count == 5)
    pass_by("north", 50, online=seed == 0)
    pass_by("south", 52, online=seed == 1)
    with building() as (site, client):
        for door in chance.sample(["north", "south"], 2):
            pass_by(door, 0)
        assert state(site, "building").uncertain and "doorsill_counting 0.0" in client.get("/metrics").text
        with running(write_config(tmp_path, broker.url, id="north")) as north:
            keep_seeing(north, lambda: site.health().state == "warning")
            assert not site.health().counting and "The door south is not counting" in problems(site)
            with running(write_config(tmp_path, broker.url, id="south")) as south:
                keep_seeing(north, lambda: cross(south) or site.health().state == "ok")
                assert "doorsill_counting 1.0" in client.get("/metrics").text
                with keep_watching(north), keep_watching(south):
                    said = heard.wait("doorsill/site/space/building", lambda said: not said["uncertain"])
        assert (said["count"], sums(client)["building"][:2]) == (3, (58, 55))  # with those from before it was set up
        rows = client.json("/api/devices")["devices"]
        assert [(row["id"], row["went_in"], row["disagreement"]) for row in rows] == [
            ("north", 58, 1),
            ("south", 55, 1),
        ]
        assert all(row["version"] and abs(row["heard_unix"] - time.time()) < 600 for row in rows)


def test_a_renamed_line_keeps_its_totals_its_history_and_its_place(tmp_path, broker):
    room = '[[space]]\nname = "room"\ndoors = [{appliance = "door", line = "main"}]\n'
    site_path, arguments = write_config(tmp_path, broker.url, room, id="site"), {"mqtt": f'url = "{broker.url}"'}
    with running(site_path, "site") as site, served(tmp_path, settings=LINE + room, **arguments) as (door, client):
        keep_seeing(door, lambda: not state(site, "room").uncertain)
        cross(door, "in", "in")
        client.post("/api/settings", {"line": [{"name": "front", "points": [[-1.5, 2.4], [1.6, 2.3]]}]})
        cross(door, "in", line="front")
        cross(door, "in")  # it was on its way
        keep_seeing(door, lambda: state(site, "room").count == 4 and not problems(site))
        assert (totals(door, "front"), state(door, "room").count, problems(door)) == ((4, 0), 4, "")
        assert client.get("/counts.csv?by=day").text.count(",front,4,0,") == 1
    with served(tmp_path, settings=LINE.replace("main", "gate") + room, **arguments) as (door, _):  # by hand
        cross(door, "out", line="gate")
        with running(site_path, "site") as site:
            keep_seeing(door, lambda: state(site, "room").count == state(door, "room").count == 3)


def test_absurd_totals_and_a_doors_wrong_clock_spoil_nothing(tmp_path, broker):
    heard = broker.listen()
    with served(tmp_path, mqtt=f'url = "{broker.url}"', settings=BUILDING, role="site") as (site, client):
        site.deliver_pending()
        wrong_ms = round(time.time() - 40 * 86400) * 1000
        heard.publish("doorsill/north/status", "online")
        for later_ms in (0, 1000):
            heard.publish("doorsill/north/health", {"counting": True, "time": wrong_ms + later_ms})
        heard.publish("doorsill/north/line/main", {"in": 0, "out": 0, "ledger": "a", "seq": 0})
        for seq, time_ms in ((1, wrong_ms), (2, 2**45)):
            heard.publish(
                "doorsill/north/crossing",
                {"ledger": "a", "seq": seq, "line": "main", "direction": "in", "time": time_ms},
            )
        heard.publish("doorsill/north/line/main", {"in": 2**53, "out": 0, "ledger": "a", "seq": 2**53})
        wait_for(lambda: "totals that no door could count" in problems(site))
        assert state(site, "building").count == 2 == sums(client)["building"][0]


@pytest.mark.parametrize(
    "text, named",
    [
        ("[[space]]\nname = 'a'\ndoors = []", "`doors` of space 'a'"),
        ("[[space]]\nname = 'a'\ndoors = [{line = 'x'}, {line = 'x', reversed = true}]", "same door twice"),
        ("[[space]]\nname = 'a'\ndoors = [{}]\n" * 2, "'a' is given twice"),
        ("[occupancy]\nhours = ['Mon 9-5']", "Mon-Fri 09:00-20:00"),
        ("[occupancy]\npresence = 'sensors/#'", "without + or #"),
        ("[occupancy]\ncapacity = 0", "occupancy.capacity"),
        ("day_starts_at = '05:10'", "quarter of an hour"),
    ],
)
def test_a_mistake_in_a_space_is_named(tmp_path, text, named):
    (tmp_path / "door.toml").write_text(text)
    with pytest.raises(DoorsillError) as refusal:
        load(tmp_path / "door.toml")
    assert named in str(refusal.value)


def test_a_door_that_is_no_line_is_named(tmp_path):
    with running(write_config(tmp_path, settings=LINE + ROOM)) as station:
        cross(station, "in")
        assert "has the door 'stairs', but there is no such line" in problems(station)
        assert state(station, "<room> #1").uncertain


@pytest.mark.parametrize(("doors", "is_saved_soon"), [(2, True), (200, False)])
def test_a_building_of_many_doors_spares_its_card(tmp_path, broker, monkeypatch, doors, is_saved_soon):
    monkeypatch.setattr(recorder, "SAVE_NEWS_AFTER_S", 0)
    heard = broker.listen()
    site = "".join(f'[[appliance]]\nid = "door{number}"\ndoors = ["main"]\n' for number in range(doors))

    def everyone_counts(went_in):
        for number in range(doors):
            totals = {"in": went_in, "out": 0, "ledger": "1", "seq": went_in}
            heard.publish(f"doorsill/door{number}/line/main", totals, retain=True)
            heard.publish(f"doorsill/door{number}/crossing", totals | {"line": "main", "direction": "in"})
        wait_for(lambda: building.snapshot().occupancy.count == went_in * doors)

    for number in range(doors):
        heard.publish(f"doorsill/door{number}/line/main", {"in": 0, "out": 0, "ledger": "1", "seq": 0}, retain=True)
    with running(write_config(tmp_path, broker.url, site, id="site"), "site") as building:
        building.deliver_pending()
        ledger = building.station.recorder.ledger
        wait_for(lambda: building.call(lambda: building.tick() or not ledger.has_news))
        everyone_counts(1)
        building.save()
        commits = ledger.commits
        everyone_counts(2)
        if is_saved_soon:
            wait_for(lambda: ledger.commits > commits)
        else:
            building.call(building.tick)
            assert ledger.commits == commits
