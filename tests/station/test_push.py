"""Pushes, to a real web server."""

import csv
import io
import itertools
import random
import threading
import zipfile

import pytest

from doorsill.config.file import load
from doorsill.errors import DoorsillError
from doorsill.ledger.days import line_series
from doorsill.station.push import feeds, pushes
from helpers.appliance import LINE, Appliance
from helpers.broker import make_certificate, wait_for
from helpers.marks import rest_slow
from helpers.pages import served
from helpers.receiver import Receiver
from helpers.stations import cross, problems, running, write_config
from helpers.walkers import walkers
from helpers.world import Device
from made_up_history import shop_quarters, write_history

SIDE = '[[line]]\nname = "side"\npoints = [[4, 0], [5, 0]]\n'
SECRET = "Bearer s3cret"


@pytest.fixture
def receiver():
    with Receiver() as running_receiver:
        yield running_receiver


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(feeds, "COUNTS_EVERY_S", 0)
    monkeypatch.setattr(feeds, "LOOK_FOR_COUNTS_EVERY_S", 0)
    for name in ("LOOK_EVERY_S", "FIRST_RETRY_S", "LONGEST_RETRY_S"):
        monkeypatch.setattr(pushes, name, 0.02)


def push(receiver, more=""):
    return f'[[push]]\nurl = "{receiver.url}"\nheaders = {{Authorization = "{SECRET}"}}\n{more}'


def own_rows(text):
    rows = csv.DictReader(text.splitlines())
    found = {(it.get("device", "door"), it["start"], it["line"]): it for it in rows if it["in"]}
    return {key: (int(it["in"]), int(it["out"]), float(it["observed_s"])) for key, it in found.items()}


def held(receiver):
    return {key: values for key, values in receiver.rows.items() if any(values)}


def keep_up(world, device, seconds):
    for _ in range(seconds):
        world.wait(1, 1)
        while (part := device.station.pushes).due_at() <= world.monotonic_s or threads_that_post():
            for thread in threads_that_post():
                thread.join()
            part.work(False)


def threads_that_post():
    return [thread for thread in threading.enumerate() if thread.name == "push"]


@pytest.mark.parametrize("seed", rest_slow(range(3)))
def test_through_failures_restarts_and_renames_a_receiver_ends_with_the_doors_rows(world, receiver, doorsill, seed):
    chance = random.Random(seed)
    door = Device(world, "door", LINE + SIDE + push(receiver))
    write_history(door.card / "state", [line_series("main")], shop_quarters(20))
    receiver.fate = lambda body: chance.choice([200, 200, 200, 500, "deaf", "mute"])
    door.start()
    for _ in range(25):
        names = [line.name for line in door.commands.config().line]
        match chance.randrange(6):
            case 0:
                door.kill()
                door.start()
            case 1:
                door.rename_lines(**dict(zip(names, chance.sample(["main", "side", "=front"], 2), strict=True)))
            case _:
                door.count(chance.randrange(3), 1, chance.choice(names))
        world.wall_s += 400
        world.monotonic_s += 400
        keep_up(world, door, chance.choice([1, 2, 7]))
    receiver.fate = lambda body: 200
    door.commands.pause(3600)  # so that its rows stay as they are
    keep_up(world, door, 130)
    expected = own_rows(doorsill("export", "--config", door.path, "--by", "quarter").stdout.replace("'=", "="))
    assert held(receiver) == expected and len(expected) > 1900 and door.problems() == ""
    assert {headers["Authorization"] for headers in receiver.headers} == {SECRET}


def test_only_what_changes_is_sent_and_the_quarter_in_progress_once_a_minute(world, receiver):
    door = Device(world, "door", LINE + push(receiver), top='name = "Front"').start()
    for _ in range(18):
        door.count(1)
        keep_up(world, door, 10)
    counts = [body for body in receiver.bodies if "counts" in body]
    assert [len(body["counts"]) for body in counts] == [1, 1, 1]
    assert all(later["time"] - body["time"] >= 60_000 for body, later in itertools.pairwise(counts))
    assert (counts[0]["device"], counts[0]["name"], counts[0]["counts"][0]["length_s"]) == ("door", "Front", 900)
    assert [space["count"] for space in receiver.all_of("spaces")] == list(range(1, 19))


def test_an_alert_is_raised_once_and_cleared_once_though_counts_are_refused(world, receiver):
    door = Device(world, "door", top='name = "Shop 1"').start()
    office = Device(world, "office", push(receiver), "site", top="collect = true").start()
    receiver.fate = lambda body: 400 if "counts" in body else 200
    door.count(1)
    keep_up(world, office, 10)
    door.kill()
    keep_up(world, office, 330)
    office.kill()
    keep_up(world, office.start(), 20)
    door.start()
    keep_up(world, office, 90)
    alerts = [alert for alert in receiver.all_of("alerts") if alert["key"] == "door/counting"]
    assert [alert["active"] for alert in alerts] == [True, False] and "Shop 1: It is silent" in alerts[0]["text"]
    assert all(body["text"] for body in receiver.bodies if "alerts" in body) and "answers 400" in office.problems()
    receiver.fate = lambda body: 200
    keep_up(world, office, 70)
    assert sum(went_in for (device, *_), (went_in, *_) in receiver.rows.items() if device == "door") == 1


def test_a_receiver_that_hangs_holds_up_nothing_and_is_named(tmp_path, receiver, hurried, monkeypatch):
    monkeypatch.setattr(pushes, "SLOW_S", 0.2)
    released = threading.Event()
    with Receiver() as stuck, running(write_config(tmp_path, "", LINE + push(stuck) + push(receiver))) as station:
        stuck.fate = lambda body: released.wait() and 200
        cross(station, "in")
        wait_for(lambda: "is slow" in problems(station) and receiver.rows)
        assert "code=" not in problems(station)
        released.set()
        wait_for(lambda: stuck.rows and not problems(station))


def test_the_test_names_each_fault_and_the_headers_stay_secret(tmp_path, receiver):
    for name in ("server", "other"):
        make_certificate(tmp_path, name)
    with Receiver(tmp_path / "server.pem") as secure, Receiver() as stranger:
        settings = LINE + push(receiver, 'send = ["alerts"]\n') + push(secure, 'ca = "server.pem"\nsend = ["alerts"]\n')
        with served(tmp_path, settings=settings) as (station, client):

            def tested(url):
                return client.post("/api/test-push", {"url": url}).text

            assert tested(receiver.url) == tested(secure.url) == tested(stranger.url) == ""
            assert [it.headers[0]["Authorization"] for it in (receiver, secure, stranger)] == [SECRET, SECRET, None]
            assert "not trusted" in tested(secure.url + "2")
            assert "http:// or https://" in tested(receiver.url.replace("http", "https"))
            receiver.fate = lambda body: 307
            assert "answers 307" in tested(receiver.url) and len(receiver.headers) == 2

            shown = client.json("/api/settings")
            assert client.post("/api/settings", {"push": [shown["push"][0], {"url": stranger.url}]}).status == 200
            assert [it.headers for it in load(station.config_path).push] == [{"authorization": SECRET}, {}]
            backup = client.get("/api/backup.zip").body
            with zipfile.ZipFile(io.BytesIO(backup)) as archive:
                assert not any(b"s3cret" in archive.read(name) for name in archive.namelist())
            assert "s3cret" not in str(shown) and client.post("/api/restore?access=true", backup).status == 200
            assert station.config().push[0].headers == {"authorization": SECRET}
            edits = {"push": [{"url": receiver.url, "headers": {"X-Key": "1"}}]}
            assert client.post("/api/settings", edits).status == 200
            assert load(station.config_path).push[0].headers == {"x-key": "1"}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ('url = "example.org/s3cret"', "must look like https://"),
        ('url = "https://example.org:99999/s3cret"', "must look like https://"),
        ('url = "https://example.org/s3cret here"', "no spaces"),
        ('url = "https://a:s3cret@example.org"', "header Authorization"),
        ('url = "https://example.org"\nheaders = {"a b" = "s3cret"}', "header's name"),
        ('url = "https://example.org"\nheaders = {Key = "s3cret\\r\\nX: 1"}', "one line"),
        ('url = "https://example.org"\nheaders = {Host = "s3cret"}', "set by doorsill"),
        ('url = "https://example.org"\nheaders = "s3cret"', "must be a table"),
        ('url = "https://example.org"\nsend = ["count"]', "send"),
        ('url = "https://example.org"\n[[push]]\nurl = "https://example.org"', "same url"),
    ],
)
def test_a_bad_receiver_gets_one_line_without_its_secret(tmp_path, keys, named):
    with pytest.raises(DoorsillError, match=named) as refusal:
        load(write_config(tmp_path, settings=f"[[push]]\n{keys}"))
    assert "s3cret" not in str(refusal.value).replace(str(tmp_path), "") and "\n" not in str(refusal.value)


def test_a_recording_that_ends_is_pushed_whole(tmp_path, receiver, doorsill):
    with Appliance(tmp_path, "", walkers(), LINE + push(receiver), speed=100) as appliance:
        appliance.finish()
    assert [sum(values[way] for values in receiver.rows.values()) for way in (0, 1)] == [2, 1]
