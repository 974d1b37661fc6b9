"""Several doors on one board, through the real `doorsill run` and its page's API."""

import csv
import shutil
import socket
import subprocess

import psutil
import pytest
from msgspec.structs import replace

from doorsill.board.board import Board as BoardFiles
from doorsill.board.reservations import reserved_by, taken
from doorsill.config import file as config_file
from doorsill.config.schema import WebConfig
from doorsill.errors import DoorsillError
from doorsill.web.credentials import Credentials
from helpers.appliance import Appliance
from helpers.boards import LINE, Board
from helpers.broker import wait_for
from helpers.pages import PASSWORD
from helpers.usb_bus import D435, GEMINI_335, UsbBus
from helpers.walkers import walkers
from released import released_python

WALKED = {"name": "main", "points": [[-1.6, 2.3], [1.6, 2.3]]}


def is_ok(door):
    return door["state"] == "ok"


def says(words):
    return lambda door: words in str(door["problems"])


def process_of(board, key):
    wanted = f"--config={board.file(key)}"
    return next(child for child in psutil.Process(board.first.process.pid).children() if wanted in child.cmdline())


def test_each_camera_is_a_door_and_no_fault_spreads(tmp_path, broker):
    heard = broker.listen("doorsill/#")
    with Board(tmp_path, broker) as board:
        Credentials(board.first.state).set_password(PASSWORD)
        front, settings = board.plug("b"), board.first.config.read_bytes()
        board.start().client.log_in()
        board.door("", is_ok)
        back = board.plug("a")
        assert [camera["uri"] for camera in board.listing()["free"]] == [back.uri]
        assert "belongs to the door door" in board.add("Back", front.uri).text
        assert board.add("Back door", back.uri).status == 200
        assert board.listing()["free"] == [] and board.first.config.read_bytes() == settings

        page = board.client_of("back-door")
        assert page.get("/api/settings").status == 401 and page.log_in().status == 200
        assert page.get("/doors").headers["Location"] == f"//127.0.0.1:{board.client.port}/doors"
        assert page.post("/api/settings", {"line": [LINE], "day_starts_at": "05:00"}).status == 200
        heard.wait("doorsill/door-back-door/health", is_ok)
        assert board.client.post("/api/settings", {"timezone": "Asia/Tokyo"}).status == 200
        wait_for(lambda: page.json("/api/settings")["timezone"] == "Asia/Tokyo")
        assert page.json("/api/settings")["day_starts_at"] == "05:00"

        # With its own camera gone, the first door must not take the only one that is left.
        killed = process_of(board, "back-door")
        front.unplug()
        board.door("", says("this door's camera is not connected"))
        assert board.door("back-door", is_ok) and process_of(board, "back-door") == killed
        front.plug()
        board.door("", is_ok)

        killed.kill()
        wait_for(lambda: "back-door: It crashed" in board.first.said)
        board.door("back-door", is_ok)

        # Nothing outlives the first door, and each finds its own camera again.
        orphans = psutil.Process(board.first.process.pid).children(recursive=True)
        board.first.kill()
        wait_for(lambda: not any(it.is_running() and it.status() != psutil.STATUS_ZOMBIE for it in orphans))
        board.start().client.log_in()
        assert [board.door(key, is_ok)["camera"] for key in ("", "back-door")] == [front.uri, back.uri]
        board.first.stop()
    assert heard.wait("doorsill/door-back-door/status", lambda status: status == b"offline")


@pytest.mark.slow
def test_a_door_keeps_its_counts_through_removal_and_the_release_still_counts(tmp_path, broker, doorsill):
    heard, recording = broker.listen("doorsill/#"), walkers()
    with Board(tmp_path, broker, "serial:/dev/ttyUSB71") as board:
        files = BoardFiles(config_file.load(board.first.config))
        for number, key in enumerate(("back", "broken")):
            files.add(key, f"serial:/dev/ttyUSB7{number + 2}")
        config_file.edit(board.file("back"), {"source": {"uri": str(recording), "speed": 100}, "line": [WALKED]})
        board.file("broken").write_text("not = toml = at all")
        board.start().door("broken", says("broken/doorsill.toml"))
        board.door("back", says("recording has ended"))
        assert board.client.post("/api/doors/remove", {"key": "back"}).status == 200
        assert "no such door" in board.client.post("/api/doors/remove", {"key": "back"}).text
        (removed,) = board.listing()["removed"]
        rows = csv.DictReader(
            doorsill("export", "--config", board.file("back").with_name("removed.toml")).stdout.split()
        )
        assert sum(int(row["in"] or 0) for row in rows) == 2
        assert board.add("BACK", removed["camera"]).status == 200
        heard.wait("doorsill/door-back/line/main", lambda line: (line["in"], line["out"]) == (4, 2))
        board.first.stop()

    board.file("broken").unlink()  # which would be tried again for ever
    config_file.edit(board.first.config, {"source": {"uri": str(recording), "speed": 100}, "line": [WALKED]})
    subprocess.run([released_python(), "-m", "doorsill", "run", "--config", board.first.config], check=True)
    heard.wait("doorsill/door/line/main", lambda line: (line["in"], line["out"]) == (2, 1))


@pytest.mark.slow
def test_one_backup_holds_all_doors_and_none_can_be_made_into_another(tmp_path, broker, doorsill):
    def counted_board(folder):
        first = Appliance(folder, broker, walkers(), speed=100)
        files = BoardFiles(config_file.load(first.config))
        files.add("back", "orbbec:1")
        config_file.edit(files.file("back"), {"source": {"uri": str(walkers()), "speed": 100}, "line": [WALKED]})
        with first:
            first.finish()
        return first.config, files.file("back")

    def went_in(path):
        return sum(int(row["in"] or 0) for row in csv.DictReader(doorsill("export", "--config", path).stdout.split()))

    first, back = counted_board(tmp_path / "old")
    assert doorsill("backup", backup := tmp_path / "board.zip", "--config", first).returncode == 0
    new = Appliance(tmp_path / "new", "", "", "", id="fresh")
    new_back = new.state / "doors/back/doorsill.toml"
    for path in (new.config, new.config, new_back):  # the last takes its own part
        assert doorsill("restore", backup, "--config", path).stderr == ""
        assert [(config_file.load(it).id, went_in(it)) for it in (new.config, new_back)] == [
            ("door", 2),
            ("door-back", 2),
        ]

    assert doorsill("backup", of_back := tmp_path / "back.zip", "--config", back).returncode == 0
    assert "another door of this board" in doorsill("restore", of_back, "--config", first).stderr
    files = BoardFiles(config_file.load(first))
    side = files.file(files.add("side", "orbbec:2"))
    assert "another door of this board" in doorsill("restore", backup, "--config", side).stderr
    assert (config_file.load(first).id, config_file.load(side).id) == ("door", "door-side")


def test_the_others_go_on_when_the_first_doors_recording_fails(tmp_path, broker):
    heard, first = broker.listen("doorsill/#"), Appliance(tmp_path, broker, tmp_path / "absent")
    files = BoardFiles(config_file.load(first.config))
    files.add("back", "orbbec:1")
    config_file.edit(files.file("back"), {"source": {"uri": str(walkers()), "speed": 100}, "line": [WALKED]})
    with first:
        assert first.process.wait(120) == 1 and "absent does not exist" in first.said
    heard.wait("doorsill/door-back/line/main", lambda line: (line["in"], line["out"]) == (2, 1))


@pytest.fixture
def bus(tmp_path, monkeypatch):
    return UsbBus(tmp_path).install(monkeypatch.setattr)


@pytest.fixture
def files(tmp_path, bus):
    files = BoardFiles(config_file.load(Appliance(tmp_path, "", "").config))
    files.add("back", "orbbec:AB12")
    return files


@pytest.mark.parametrize(
    ("name", "camera", "named"),
    [
        ("side", "/etc/passwd", "must be realsense:SERIAL"),
        ("side", "simulator:door", "must be realsense:SERIAL"),
        ("side", "serial:/etc/passwd", "must be realsense:SERIAL"),
        ("side", "serial:/dev/serial/by-id/../../sda", "must be realsense:SERIAL"),
        ("side", "serial:socket://127.0.0.1:1?logging=debug", "must be realsense:SERIAL"),
        ("side", "serial:socket://127.0.0.1:65536", "must be realsense:SERIAL"),
        ("side", "realsense", "must be realsense:SERIAL"),
        ("side", "", "must be realsense:SERIAL"),
        ("side", " Orbbec:ab12", "belongs to the door back"),
        ("Back!", "orbbec:2", "already"),
        ("../..", "orbbec:2", "a letter or a digit"),
        ("x" * 33, "orbbec:2", "at most 32"),
        ("Site", "orbbec:2", "aggregator"),
    ],
)
def test_a_wrong_door_is_refused_and_leaves_nothing(files, name, camera, named):
    with pytest.raises(DoorsillError, match=named):
        files.add(name, camera)
    assert [path.name for path in files.file("back").parents[1].iterdir()] == ["back"]


def test_a_name_stays_text_and_the_fifth_door_is_refused(files):
    assert files.settings(files.add('../Tür "#1"/+', "orbbec:2")).id == "door-tür-1"
    files.add("third", "Serial:SOCKET://Bridge.local:23")
    with pytest.raises(DoorsillError, match="takes 4 doors"):
        files.add("fourth", "orbbec:4")


def test_no_two_doors_take_one_camera(files, bus, tmp_path):
    back = files.file("back").parent
    first = back.parents[1]
    bus.plug("1-1", GEMINI_335, "AB12")
    for unnamed in ("", "orbbec"):
        with pytest.raises(DoorsillError, match="not connected"), taken(unnamed, first):
            pass
    bus.plug("1-2", GEMINI_335, "CD34")
    with taken("orbbec", first) as uri:
        assert uri == "orbbec:CD34"
    bus.plug("1-0", GEMINI_335, "0000")
    with taken("", first) as uri:
        assert uri == "orbbec:CD34"

    (tmp_path / "link").symlink_to(tmp_path / "tty")
    for one, same in [
        ("orbbec:AB12", "ORBBEC:ab12"),
        (f"serial:{tmp_path}/tty", f"serial:{tmp_path}/link"),
        ("serial:socket://localhost:23", "serial:socket://127.0.0.1:23"),
    ]:
        with taken(one, back), pytest.raises(DoorsillError, match="another door"), taken(same, first):
            pass


def test_a_door_keeps_its_camera_while_it_is_down_and_two_may_swap(files):
    back = files.file("back").parent
    first = back.parents[1]
    with taken("orbbec:CD34", first):
        pass
    with pytest.raises(DoorsillError, match="another door"), taken("orbbec:AB12", first):
        pass
    with taken("orbbec:CD34", back), taken("orbbec:AB12", first):
        assert (reserved_by(first), reserved_by(back)) == ("orbbec:AB12", "orbbec:CD34")


def test_a_realsense_is_one_camera_by_either_of_its_numbers(files, bus, monkeypatch):
    rs = pytest.importorskip("pyrealsense2")
    from helpers.software_realsense import SoftwareCamera

    context, camera = rs.context(), SoftwareCamera("1234")
    monkeypatch.setattr(rs, "context", lambda: context)
    camera.plug(context)
    bus.plug("2-1", D435, "usb1234")
    first = files.file("back").parents[2]
    with taken("realsense:1234", first):
        assert reserved_by(first) == "realsense:usb1234" and files.owner_of("realsense:usb1234") == "door"


def test_a_copied_state_folder_keeps_one_password(files, tmp_path):
    shutil.copytree(files.first.state_dir, tmp_path / "copy", symlinks=True)
    Credentials(tmp_path / "copy/doors/back").set_password(PASSWORD)
    assert Credentials(tmp_path / "copy").is_password(PASSWORD)
    assert not Credentials(files.first.state_dir).has_password()


def test_a_page_keeps_its_port_until_another_program_takes_it(files):
    files.first = replace(files.first, web=WebConfig("127.0.0.1:0"))
    files.add("side", "orbbec:2")
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        address = f"127.0.0.1:{other_program.getsockname()[1]}"
        config_file.edit(files.file("back"), {"web": {"listen": address}})
        for key in ("back", "side"):
            files.place_page(key)
    assert len({address, files.settings("back").web.listen, files.settings("side").web.listen}) == 3
    config_file.edit(files.file("back"), {"web": {"listen": address}})
    files.place_page("back")
    assert files.settings("back").web.listen == address
