"""One backup, restored on a new card, gives the same device."""

import io
import zipfile

import pytest
from msgspec.structs import replace

from doorsill.config.changes import as_written
from doorsill.config.file import load
from doorsill.web.credentials import Credentials
from helpers.appliance import LINE
from helpers.broker import Broker, free_port, make_certificate, wait_for
from helpers.pages import PASSWORD, served
from helpers.stations import cross, problems, running, totals, write_config

ROOM = '[[space]]\nname = "room"\ndoors = [{line = "main", reversed = true}]\n'
SETTINGS = (
    LINE
    + ROOM
    + '[occupancy]\nreset_at = "03:00"\n[source]\nuri = "serial:/dev/ttyUSB0"\nheight_m = 3\ntilt_deg = 90\n'
)


@pytest.fixture
def cards(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    return tmp_path / "old", tmp_path / "new"


def history(client):
    return [row.split(",")[1:4] for row in client.get("/counts.csv?by=day").text.splitlines()[1:]]


def test_a_new_card_becomes_the_device_and_keeps_what_it_counted_meanwhile(cards, broker):
    old, new = cards
    heard, mqtt = broker.listen(), f'url = "{broker.url}"'
    with served(old, mqtt=mqtt, settings=SETTINGS) as (station, client):
        cross(station, "in", "in", "out")
        station.set_occupancy(40)
        station.set_occupancy(9, "room")
        wanted, backup = station.config(), client.get("/api/backup.zip").body
        cross(station, "in")  # which only the broker knows of
        station.deliver_pending()
    with served(new, mqtt=mqtt, top='id = "spare"') as (station, client):
        cross(station, "out")
        station.deliver_pending()
        for _ in range(2):
            assert client.post("/api/restore", backup).text == "[]"
            station.deliver_pending()
            assert (totals(station), history(client)) == ((3, 2), [["main", "2", "2"]])
        assert station.config() == replace(wanted, state_dir=str(new / "state"))
        assert as_written(station.config()) == as_written(load(station.config_path))
        assert [space.count for space in station.spaces()] == [40, 9]
        assert ",room,1,2," in client.get("/spaces.csv").text
        heard.publish("doorsill/door/command/occupancy", "7")
        wait_for(lambda: station.snapshot().occupancy.count == 7)
        assert station.config_path.read_text().startswith("# Kept.")
    published = [(line["in"], line["out"]) for line in heard.payloads("doorsill/door/line/main")]
    assert published == sorted(published) and published[-1] == (3, 2)
    assert len({(it["ledger"], it["seq"]) for it in heard.payloads("doorsill/door/crossing")}) == 5
    late = broker.listen()
    late.wait("homeassistant/device/door/config")
    assert not [message.topic for message in late.messages if "spare" in message.topic]


def test_an_older_backup_on_the_same_device_brings_back_the_settings_and_lowers_nothing(tmp_path):
    with served(tmp_path) as (station, client):
        cross(station, "in")
        backup, ledger = client.get("/api/backup.zip").body, station.station.ledger.saved.run.ledger
        cross(station, "in", "in")
        client.post("/api/settings", {"line": []})
        assert client.post("/api/restore", backup).status == 200
        assert (totals(station), history(client)) == ((3, 0), [["main", "3", "0"]])
        assert (station.snapshot().occupancy.count, station.station.ledger.saved.run.ledger) == (3, ledger)


@pytest.mark.parametrize("passwords", [False, True])
def test_tls_comes_along_and_secrets_only_if_asked_for(cards, doorsill, passwords):
    old, new = cards
    make_certificate(old, "a")
    port = free_port()
    listener = f"listener {port} 127.0.0.1\ncertfile {old}/a.pem\nkeyfile {old}/a.key\ncafile {old}/a.pem\n"
    login = 'username = "door"\npassword = "s3cret"\nca = "a.pem"\ncertificate = "a.pem"\nkey = "a.key"\n'
    path = write_config(old, f"mqtts://127.0.0.1:{port}", login + LINE)
    with running(path) as station:
        cross(station, "in")  # it is never delivered from here
    Credentials(old / "door-state").set_password(PASSWORD)
    made = doorsill("backup", old / "b.zip", "--config", path, *["--passwords"] * passwords)
    assert made.returncode == 0 and (old / "b.zip").stat().st_mode & 0o077 == 0, made.stderr
    assert "never overwritten" in doorsill("backup", old / "b.zip", "--config", path).stderr
    with zipfile.ZipFile(old / "b.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert [secret in content for secret in (b"s3cret", b"PRIVATE KEY", b"scrypt")] == [passwords] * 3

    with Broker(old, {"door": "s3cret"}, listener) as broker:
        heard = broker.listen(prepare=lambda client: client.username_pw_set("door", "s3cret"))
        for name in ("a.pem", "a.key"):
            (old / name).unlink()
        (path := new / "doorsill.toml").write_text('state_dir = "state"\n')
        said = doorsill("restore", old / "b.zip", "--config", path).stdout
        assert ("type the broker's again" in said, "certificate is left out" in said) == (not passwords,) * 2
        assert Credentials(new / "state").has_password() == passwords
        with running(path) as station:
            if not passwords:
                wait_for(lambda: "refused the login" in problems(station))
                station.change_settings(
                    {"mqtt": {"url": station.config().mqtt.url, "username": "door", "password": "s3cret"}}
                )
            assert heard.wait("doorsill/door/crossing")["seq"] == heard.wait("doorsill/door/line/main")["in"] == 1


def repacked(backup, /, prefix="", **changes):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(backup)) as old, zipfile.ZipFile(packed, "w") as new:
        for name in old.namelist():
            if content := changes.get(name.partition(".")[0], bytes)(old.read(name)):
                new.writestr(prefix + name, content)
    return packed.getvalue()


def test_a_wrong_file_gets_one_line_and_changes_nothing(cards):
    old, new = cards
    with served(old, settings='[[appliance]]\nid = "a"\n', role="site") as (_, client):
        of_a_site = client.get("/api/backup.zip").body
    with served(old) as (station, client):
        cross(station, "in")
        good = client.get("/api/backup.zip").body
    wrong = {
        b"": "not made by Back up",
        b"\x89PNG": "not made by Back up",
        (old / "door.toml").read_bytes(): "not made by Back up",
        good[: len(good) // 2]: "incomplete",
        good[:600] + bytes(100) + good[700:]: "damaged",
        repacked(good, ledger=lambda _: None): "incomplete",
        repacked(good, ledger=lambda file: file[:8192] + b"\xff" * 9000 + file[17192:]): "damaged",
        repacked(good, backup=lambda text: text.replace(b"backup = 3", b"backup = 4")): "newer doorsill",
        repacked(good, backup=lambda text: text.replace(b"-1.6", b"1.6")): "zero length",
        zipfile.ZipFile(io.BytesIO(good)).read("backup.toml"): "the whole zip file",
        of_a_site: "of an aggregator",
    }
    with served(new, top='id = "spare"') as (station, client):
        saved = station.config_path.read_text()
        for content, cause in wrong.items():
            response = client.post("/api/restore", content)
            assert (response.status, response.text.count("\n")) == (400, 1) and cause in response.text, response.text
        assert (station.config_path.read_text(), totals(station), problems(station)) == (saved, (0, 0), "")
        by_notepad = repacked(good, "backup/", backup=lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        assert client.post("/api/restore", by_notepad).status == 200 and totals(station) == (1, 0)
    assert not list((new / "state").glob("scratch*"))


def test_the_page_names_no_file_and_no_address_through_a_backup(tmp_path):
    (tmp_path / "secret").write_text("not for the page")
    named = f'[settings.source]\nuri = "{tmp_path}"\n[settings.web]\nlisten = "0.0.0.0:1"\nkey = "{tmp_path}/secret"\n'
    with served(tmp_path) as (station, client):
        before, good = station.config(), client.get("/api/backup.zip").body
        crafted = repacked(
            good, backup=lambda text: text.replace(b'[settings.web]\nlisten = "127.0.0.1:0"\n', named.encode())
        )
        remarks = client.post("/api/restore", crafted).text
        assert "The source stays" in remarks and "The page stays" in remarks
        assert as_written(load(station.config_path)) == as_written(before)


def test_a_building_on_a_new_card_makes_up_for_what_its_other_doors_counted_since_the_backup(cards, broker, tmp_path):
    old, new = cards
    space = '[[space]]\nname = "shop"\ndoors = [{line = "main"}, {appliance = "back"}]\n'
    mqtt = f'url = "{broker.url}"'
    with running(write_config(tmp_path, broker.url, id="back")) as back:
        back.deliver_pending()
        with served(old, mqtt=mqtt, settings=LINE + space) as (station, client):
            station.deliver_pending()
            cross(station, "in", "in")
            cross(back, "in", "in", "in")
            wait_for(lambda: station.spaces()[1].count == 5)
            backup = client.get("/api/backup.zip").body
            cross(back, "in")
            wait_for(lambda: station.spaces()[1].count == 6)
        cross(back, "in", "in", "in", "out")
        with served(new, mqtt=mqtt, top='id = "spare"') as (station, client):
            assert client.post("/api/restore", backup).status == 200
            station.deliver_pending()
            cross(back, "in", "in")
            wait_for(lambda: station.spaces()[1].count == 10, what=station.spaces)
