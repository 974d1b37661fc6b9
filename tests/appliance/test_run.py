"""`doorsill run`, as a process, against a real mosquitto."""

import contextlib
import glob
import http.client
import json
import random
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from doorsill.appliance.status import read_status
from doorsill.cli.service import open_service
from doorsill.sources.recording import Recording
from doorsill.station.station import Station
from helpers.appliance import LINE, Appliance
from helpers.broker import free_port, wait_for
from helpers.maixsense_emulator import Emulator
from helpers.pages import Client
from helpers.stations import Fed, in_thread, problems, running, totals
from helpers.walkers import walkers

CROSSING, TOTALS, HEALTH, STATUS = (f"doorsill/door/{name}" for name in ("crossing", "line/main", "health", "status"))


@pytest.fixture
def heard(broker):
    return broker.listen()


def final_totals(heard):
    heard.wait(STATUS, lambda status: status == b"offline")
    return heard.last(TOTALS)["in"], heard.last(TOTALS)["out"]


def test_real_people_are_counted_into_the_broker(tmp_path, broker, heard, recordings):
    with Appliance(tmp_path, broker, recordings / "lab-queue", speed=20) as appliance:
        appliance.finish()
    assert final_totals(heard) == (6, 6)
    assert [crossing["seq"] for crossing in heard.payloads(CROSSING)] == list(range(1, 13))
    assert any(1.5 < person["z"] < 2 for heads in heard.payloads("doorsill/door/heads") for person in heads["people"])
    assert not heard.payloads("doorsill/door/grid")
    assert broker.listen(TOTALS).wait(TOTALS)["in"] == 6


def test_a_loop_at_any_speed_drops_no_frame_and_invents_no_crossing(tmp_path, broker, heard):
    cut_short = walkers(("in", "in", "in"), seconds=5.3)  # the third is still on the way when it starts again
    with Appliance(tmp_path, broker, cut_short, loop=True, speed=1000) as appliance:
        heard.wait(CROSSING, lambda crossing: crossing["seq"] >= 20)
        appliance.stop()
    went_in, went_out = final_totals(heard)
    assert went_out == 0 and abs(went_in - 2 * heard.last(HEALTH)["frames"] / 53) <= 2
    assert "down" not in [health["state"] for health in heard.payloads(HEALTH)[:-1]]


@pytest.mark.parametrize("fault, word", [(signal.SIGKILL, "crashed"), (signal.SIGSTOP, "stalled")])
def test_a_crash_or_hang_shows_in_health_and_changes_no_count(tmp_path, broker, heard, fault, word):
    with Appliance(tmp_path, broker, walkers(), speed=2) as appliance:
        heard.wait(CROSSING)
        child = appliance.child()
        child.send_signal(fault)
        health = heard.wait(HEALTH, lambda health: word in str(health["problems"]) and not health["counting"])
        assert health["state"] == "down"
        appliance.finish()
    assert final_totals(heard) == (2, 1) and heard.last(HEALTH)["restarts"] == 1 and not child.is_running()


@pytest.mark.slow
def test_a_stopped_supervisor_holds_up_no_frame_and_a_killed_one_leaves_no_child(tmp_path, broker, heard):
    with Appliance(tmp_path, broker, walkers(), loop=True, speed=1000) as appliance:
        heard.wait(CROSSING)
        child, frames = appliance.child(), Recording(walkers())
        bytes_a_pass = sum(file.stat().st_size for file in walkers().glob("depth/*"))
        appliance.process.send_signal(signal.SIGSTOP)
        before = child.io_counters().read_chars
        wait_for(lambda: child.io_counters().read_chars - before > 12 * bytes_a_pass, timeout=120)
        appliance.process.send_signal(signal.SIGCONT)
        health = heard.wait(HEALTH, lambda health: health["frames"] > 12 * frames.frame_count)
        assert health["restarts"] == 0 and heard.wait(CROSSING, lambda crossing: crossing["seq"] >= 36)
        child.suspend()
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_for(lambda: child.status() == psutil.STATUS_ZOMBIE)
    heard.wait(STATUS, lambda status: status == b"offline")


def test_without_a_camera_it_says_so_feeds_the_watchdog_and_refuses_a_twin(tmp_path, broker, heard, doorsill):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        appliance = Appliance(tmp_path, broker, f"serial:{tmp_path}/unplugged")
        with appliance.start(NOTIFY_SOCKET=str(tmp_path / "notify")):
            assert "unplugged" in heard.wait(HEALTH, lambda health: health["state"] == "down")["problems"][0]
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            wait_for(lambda: (status := read_status(appliance.state)) and status.state == "down")
            twin = doorsill("run", "--config", appliance.config, timeout=60)
            assert twin.returncode == 1 and "in use by another doorsill" in twin.stderr
            assert heard.last(STATUS) == b"online"

            appliance.config.write_text(appliance.config.read_text() + "colour = 1")
            appliance.process.send_signal(signal.SIGHUP)
            wait_for(lambda: "The old settings stay" in appliance.said)
            Appliance(tmp_path, broker, walkers(), speed=100)
            appliance.process.send_signal(signal.SIGHUP)
            appliance.finish()
    assert final_totals(heard) == (2, 1) and read_status(appliance.state) is None


def test_no_floor_is_reported_and_a_typed_pose_mends_it(tmp_path, broker, heard):
    blank = shutil.copytree(walkers(()), tmp_path / "blank")
    for file in blank.glob("depth/*"):
        Image.fromarray(np.zeros((120, 212), np.uint16)).save(file)
    with Appliance(tmp_path, broker, blank, loop=True, speed=10) as appliance:
        assert not heard.wait(HEALTH, lambda health: "sees no floor" in str(health["problems"]))["counting"]
        text = appliance.config.read_text()
        appliance.config.write_text(text.replace("[source]", "[source]\nheight_m = 2.5\ntilt_deg = 35"))
        appliance.process.send_signal(signal.SIGHUP)
        assert heard.wait(HEALTH, lambda health: health["condition"] != "no floor")["restarts"] == 0


@pytest.mark.parametrize(
    "source, settings, named",
    [
        ("absent", LINE, "absent does not exist"),
        ("absent", LINE + "colour = 1", "unknown key `colour`"),
        ("absent", LINE.replace("-1.6", "1.6"), "zero length"),
    ],
)
def test_a_mistake_ends_it_with_one_line(tmp_path, broker, doorsill, source, settings, named):
    done = doorsill("run", "--config", Appliance(tmp_path, broker, source, settings).config, timeout=60)
    assert done.returncode == 1 and named in done.stderr and done.stderr.count("\n") == 1, done.stderr


def test_a_cameras_pose_is_kept_for_the_next_run(tmp_path, broker):
    floor_mm = np.random.default_rng(1).normal(2200, 5, (100, 100))
    with Emulator(tmp_path / "tty", lambda _: floor_mm) as sensor:
        appliance = Appliance(tmp_path, broker, f"serial:{sensor.path}")
        for yaw_deg in (0, 7):
            with appliance:
                pose = wait_for(lambda: (status := read_status(appliance.state)) and status.camera.pose)
                appliance.stop()
            assert pose.yaw_deg == yaw_deg
            (appliance.state / "status.json").unlink()
            with Station(appliance.config, "appliance") as station:
                mount = station.ledger.recall("mount", dict)
                assert mount["pose"]["height_m"] == pytest.approx(2.2, abs=0.03)
                mount["pose"]["yaw_deg"] = 7  # as a knock would leave it
                station.ledger.remember("mount", mount)


def test_preview_clip_and_new_lines_need_no_restart(tmp_path, broker):
    path = Appliance(tmp_path, broker, walkers(), loop=True, speed=4).config
    with open_service(path, "appliance") as service, in_thread(service.station, service.producer):
        station, supervisor = Fed(service.station), service.producer
        preview = wait_for(lambda: (preview := station.call(supervisor.preview)) and preview.heads and preview)
        depth = np.frombuffer(preview.depth, np.uint16).reshape(preview.camera.height, preview.camera.width)
        assert 0 <= preview.heads[0].u < depth.shape[1] and depth.any()
        assert abs(station.call(supervisor.camera_state).pose.height_m - 2.5) < 0.1

        main = {"name": "main", "points": [(-1.6, 2.3), (1.6, 2.3)]}
        station.change_settings({"line": [main, {"name": "flipped", "points": main["points"][::-1]}]})
        test = station.start_walk_test("main", with_clip=True)
        wait_for(lambda: totals(station, "flipped")[1] >= 2)
        station.note_taps(test.id, [], end_t=0)
        wait_for(lambda: not station.walk_test().clip.is_open)
        clip = Recording(supervisor.clips.folder_of(test.id))
        assert clip.camera.width == 212 and len(list(clip.frames())) == clip.frame_count > 5

        station.relearn()
        before = totals(station)
        wait_for(lambda: totals(station) > before)
        assert station.health().details.restarts == 0


@pytest.mark.slow
def test_clock_steps_of_two_weeks_change_no_count(tmp_path, broker, heard, doorsill):
    subprocess.run([Path(__file__).parents[2] / "scripts/apt-install", "libfaketime"], check=True)
    clock = tmp_path / "clock"
    clock.write_text("+0")
    fake = {"LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0], "FAKETIME_NO_CACHE": "1"}
    fake |= {"FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    reset = f'[occupancy]\nreset_at = "{time.strftime("%H:%M", time.localtime(time.time() + 6 * 3600))}"'
    with Appliance(tmp_path, broker, walkers(("in",) * 3), LINE + reset, speed=1.5).start(**fake) as appliance:
        for seq, offset in ((1, "+14d"), (2, "-14d")):
            heard.wait(CROSSING, lambda crossing, seq=seq: crossing["seq"] >= seq)
            clock.with_suffix(".new").write_text(offset)
            clock.with_suffix(".new").replace(clock)
        appliance.finish()
    assert final_totals(heard) == (3, 0) and heard.last("doorsill/door/occupancy")["count"] == 3
    assert [round((c["time"] / 1000 - time.time()) / 86400) for c in heard.payloads(CROSSING)] == [0, 14, -14]
    rows = [row.split(",") for row in doorsill("export", "--config", appliance.config).stdout.splitlines()[1:]]
    assert sum(int(row[2] or 0) for row in rows) == 3 and sum(float(row[4]) for row in rows) < 120


@pytest.mark.parametrize("kills", [5, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(2400)])])
def test_kills_and_outages_leave_exactly_the_true_count(tmp_path, broker, heard, kills):
    """The recording goes on from where each kill cut it off, so every person must be there once, in turn."""
    chance, broker_is_up, directions = random.Random(4), True, ("in", "out", "in", "in", "out", "out", "in")
    appliance = Appliance(tmp_path, broker, walkers(directions), loop=True, speed=1000)
    copy = appliance.state / "totals.json"

    def saved_totals():
        return copy.read_bytes().partition(b'"totals"')[2].partition(b"}")[0]

    for kill in range(kills):
        if kill % 5 in (2, 3) or chance.random() < 0.1:
            (broker.stop if broker_is_up else broker.start)()
            broker_is_up = not broker_is_up
        with appliance:
            if chance.random() < 0.7:  # the others die while starting, or while sending a backlog
                wait_for(lambda: "Running as" in appliance.said)
                before = saved_totals()
                wait_for(lambda before=before: saved_totals() != before)
                time.sleep(chance.uniform(0, 0.15))
            else:
                time.sleep(chance.uniform(0, 0.8))
        assert "ledger" not in appliance.said and "Traceback" not in appliance.said
    if not broker_is_up:
        broker.start()
    wait_for(heard.client.is_connected)
    with Appliance(tmp_path, broker, walkers(directions), speed=1000) as last:  # to the end of the pass
        last.finish()
    went_in, went_out = json.loads(copy.read_bytes())["totals"]["main"]
    heard.wait(TOTALS, lambda line: (line["in"], line["out"]) == (went_in, went_out))
    heard.wait(CROSSING, lambda crossing: crossing["seq"] == went_in + went_out)
    crossings = {}
    for crossing in heard.payloads(CROSSING):
        assert crossings.setdefault(crossing["seq"], crossing) == crossing
    passes = len(crossings) // len(directions)
    assert list(crossings) == list(range(1, len(crossings) + 1)) and len(crossings) > kills / 2
    assert (went_in, went_out) == (passes * directions.count("in"), passes * directions.count("out"))
    each = [(crossing["direction"], crossing["height_m"]) for crossing in crossings.values()]
    assert each == each[: len(directions)] * passes
    assert len({crossing["ledger"] for crossing in crossings.values()}) == 1
    firsts = [message for message in heard.messages if message.topic == TOTALS]
    for direction in ("in", "out"):
        published = [line[direction] for line, m in zip(heard.payloads(TOTALS), firsts, strict=True) if not m.dup]
        assert published == sorted(published)


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_a_day_sped_up_is_counted_exactly_in_flat_memory(tmp_path, broker):
    """Three people pass every three minutes; between them, frames are three seconds apart."""
    frames, day = sorted(walkers().glob("depth/*")), tmp_path / "day"
    (day / "depth").mkdir(parents=True)
    shutil.copy(walkers() / "camera.json", day)
    group = [(n / 10, frame) for n, frame in enumerate(frames)] + [(t, frames[t % 7]) for t in range(10, 180, 3)]
    shots = [(start + t, frame) for start in range(0, 86400, 180) for t, frame in group]
    for number, (_, frame) in enumerate(shots):
        (day / "depth" / f"{number}.png").symlink_to(frame)
    (day / "times.txt").write_text("".join(f"{t:.1f}\n" for t, _ in shots))
    heard, memory_mb = broker.listen(TOTALS), []
    with Appliance(tmp_path, broker, day, speed=1e6, page=True) as appliance:
        for hour in range(1, 24):
            heard.wait(TOTALS, lambda line, hour=hour: line["out"] >= 20 * hour, timeout=300)
            memory_mb.append(appliance.memory_mb())
            urllib.request.urlopen(appliance.page_url + "counts.csv").read()
        appliance.finish()
    print([round(size, 1) for size in memory_mb])
    heard.wait(TOTALS, lambda line: (line["in"], line["out"]) == (960, 480))
    # pathlib interns the name of each frame, so Python's table of such strings may double once in half a day.
    # And in its first real hour, the service keeps about 1.5 kB for each crossing, in case the clock is set.
    *hourly_mb, largest_mb = sorted(np.diff(np.maximum.accumulate(memory_mb)[11:]))
    assert max(memory_mb) < 150 and sum(hourly_mb) < 2 and largest_mb < 5


@pytest.mark.slow
def test_a_full_size_camera_fits_a_small_board(tmp_path, broker, heard):
    with Appliance(tmp_path, broker, walkers(("in",), size=(848, 480)), loop=True, speed=3, page=True) as appliance:
        heard.wait(CROSSING, lambda crossing: crossing["seq"] >= 3)
        urllib.request.urlopen(appliance.page_url + "metrics").read()
        print(memory_mb := appliance.memory_mb())
    assert memory_mb < 150


def test_a_stop_while_the_page_is_read_is_clean(tmp_path):
    appliance = Appliance(tmp_path, f"mqtt://127.0.0.1:{free_port()}", walkers(), loop=True, speed=1000, page=True)

    def read_until_it_stops(url):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while True:
                urllib.request.urlopen(url).read()

    for _ in range(4):
        with appliance, ThreadPoolExecutor(4) as pool:
            client = Client(appliance.page_url)
            for path in ("api/crossings", "api/crossings", "api/history", "metrics"):
                pool.submit(read_until_it_stops, client.url + path)
            before = client.json("/api/live")["lines"][0]["in"]
            wait_for(lambda client=client, before=before: client.json("/api/live")["lines"][0]["in"] > before)
            appliance.stop()
    with running(appliance.config) as station:
        assert station.health().backlog == sum(totals(station)) >= 4 and "ledger" not in problems(station)
    assert not list(appliance.state.glob("damaged*"))


def test_after_a_camera_is_unplugged_a_recording_is_counted_whole(tmp_path, broker, heard):
    floor_mm = np.random.default_rng(1).normal(2200, 5, (100, 100))
    with (
        Emulator(tmp_path / "tty", lambda _: floor_mm) as sensor,
        Appliance(tmp_path, broker, f"serial:{sensor.path}", page=True) as appliance,
    ):
        client = Client(appliance.page_url)
        wait_for(lambda: float(client.get("/metrics").text.partition("\ndoorsill_frames_total ")[2].split()[0]) > 40)
        sensor.unplug()
        frames = heard.wait(HEALTH, lambda health: health["state"] == "down")["frames"]
        Appliance(tmp_path, broker, walkers(), speed=100)
        appliance.process.send_signal(signal.SIGHUP)
        appliance.finish()
    assert final_totals(heard) == (2, 1) and heard.last(HEALTH)["frames"] == frames + Recording(walkers()).frame_count


def test_a_file_of_unknown_length_is_counted_once_across_a_crash(tmp_path, broker, heard):
    """A RealSense file does not say how many frames it has."""
    (tmp_path / "sitecustomize.py").write_text(
        "from doorsill.sources.recording import Recording\n"
        "Recording.frame_count = property(lambda _: None, lambda *_: None)\n"
    )
    with Appliance(tmp_path, broker, walkers(), speed=2).start(PYTHONPATH=str(tmp_path)) as appliance:
        heard.wait(CROSSING)
        appliance.child().kill()
        appliance.finish()
    assert final_totals(heard) == (2, 1) and heard.last(HEALTH)["restarts"] == 1


def test_a_backup_is_restored_while_a_recording_plays_and_counts_nobody_twice(tmp_path, broker, heard):
    with Appliance(tmp_path, broker, walkers(("in", "in", "in", "out")), speed=2, page=True) as appliance:
        client = Client(appliance.page_url)
        heard.wait(CROSSING)
        assert client.post("/api/restore", client.get("/api/backup.zip").body).status == 200
        appliance.finish()
    assert final_totals(heard) == (3, 1) and heard.last("doorsill/door/occupancy")["count"] == 2
