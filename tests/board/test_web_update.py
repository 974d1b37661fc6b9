"""The image's nightly look for an update, with the real curl and RAUC, on a folder that stands for the device's root.

Only the installation is played: `make test-image` has the real one.
"""

import functools
import os
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from doorsill.station import board_health as health
from helpers.web_server import WebServer

PROJECT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(PROJECT / "board/image"))

import web_update  # noqa: E402

pytestmark = pytest.mark.slow  # it installs RAUC
RUNNING = "0.9.0 20270101000000"
INSTALLER = '#!/bin/sh\necho >> "$ROOT/installs"\nexit "$(cat "$ROOT/status")"\n'


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    tools = ["rauc", "squashfs-tools", "dosfstools", "mtools", "curl"]
    subprocess.run([PROJECT / "scripts/apt-install", *tools], check=True)
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "foreign"):
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=updates"
        subprocess.run([*request.split(), "-keyout", name, "-out", name], cwd=folder, check=True, capture_output=True)
    return folder


@functools.cache
def bundle(keys, version, build="20270101000000", key="ours"):
    slot, out = keys / "slot.img", keys / "out.raucb"
    slot.unlink(missing_ok=True)
    subprocess.run(["/usr/sbin/mkfs.vfat", "-C", slot, "1024"], check=True, capture_output=True)
    for name, content in (("release.txt", f"0 {build}\n".encode()), ("filling", os.urandom(50_000))):
        subprocess.run(["mcopy", "-i", slot, "-", f"::{name}"], input=content, check=True)
    subprocess.run(["board/image/build-bundle", slot, version, keys / key, out], cwd=PROJECT, check=True)
    return out.read_bytes()


class Device:
    def __init__(self, root, keys, url):
        self.root = root
        for folder in ("data/system", "boot/slot", "etc/rauc", "run", "bin"):
            (root / folder).mkdir(parents=True)
        settings = (PROJECT / "board/image/files/etc/rauc/system.conf").read_text()
        (root / "etc/rauc/system.conf").write_text(
            settings.replace("=/etc", f"={root}/etc").replace("=/data", f"={root}/data")
        )
        shutil.copy(keys / "ours", root / "etc/rauc/certificate.pem")
        (root / "bin/doorsill-update").write_text(INSTALLER)
        (root / "bin/doorsill-update").chmod(0o755)
        (root / "boot/slot/release.txt").write_text(RUNNING + "\n")
        (root / "etc/doorsill-update-url").write_text(url)

    def look(self, installer_status=0):
        """Whether it began to install."""
        (self.root / "installs").unlink(missing_ok=True)
        (self.root / "status").write_text(str(installer_status))
        web_update.main("look", self.root)
        return (self.root / "installs").exists()

    def restart(self, tried=None, running=None):
        if tried:
            with (self.root / "data/system/updates-tried").open("a") as file:
                print(tried, file=file)
        (self.root / "boot/slot/release.txt").write_text(running or RUNNING)
        (self.root / "run/doorsill-update.json").unlink(missing_ok=True)
        web_update.main("report", self.root)


@pytest.fixture
def server():
    with WebServer() as running:
        yield running


@pytest.fixture
def device(tmp_path, keys, server, monkeypatch):
    monkeypatch.setenv("ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(health, "UPDATE_OUTCOME", tmp_path / "run/doorsill-update.json")
    return Device(tmp_path, keys, f"http://127.0.0.1:{server.port}/doorsill.raucb?token=s3cret")


def outcome():
    return health.details()["update"]


@pytest.mark.parametrize(
    ("version", "build", "is_taken"),
    [
        ("0.10.0", "20260101000000", True),
        ("0.9.0", "20270102000000", True),
        ("0.9.0", "20270101000000", False),
        ("0.9.0", "20261231000000", False),
        ("0.9.0rc1", "20280101000000", False),
        ("0.8.9", "20280101000000", False),
        ("0.1.0", "", False),
    ],
)
def test_only_a_newer_release_is_taken(device, server, keys, version, build, is_taken):
    server.offer(bundle(keys, version, build))
    assert device.look() == is_taken and version in outcome() and health.problems() == []
    if not is_taken:
        assert not device.look() and server.downloads == 1
        assert not list(device.root.glob("data/system/*.raucb"))


@pytest.mark.parametrize("gives_etag", [True, False])
def test_one_that_failed_is_a_problem_until_a_newer_is_installed(device, server, keys, gives_etag):
    server.offer(bundle(keys, "1.0"), gives_etag=gives_etag)
    assert device.look()
    device.restart(tried="1.0 20270101000000")
    for _ in range(2):
        assert health.problems() == [outcome()] and "1.0 (build 20270101000000) from 127.0.0.1 failed" in outcome()
        assert not device.look()
    server.offer(bundle(keys, "1.0", "20270202000000"), gives_etag=gives_etag)
    assert device.look()
    device.restart(tried="1.0 20270202000000", running="1.0 20270202000000")
    assert outcome().startswith("Installed 1.0") and health.problems() == [] and not device.look()


def test_one_that_rauc_refuses_is_not_tried_again_but_one_that_a_power_cut_stopped_is(device, server, keys):
    server.offer(bundle(keys, "1.0"))
    assert device.look()
    device.restart()
    assert "not installed yet" in outcome()
    assert device.look(installer_status=1) and "failed" in health.problems()[0]
    assert not device.look()


def test_what_is_not_a_whole_signed_bundle_changes_nothing_and_warns_on_the_third_night(device, server, keys):
    whole = bundle(keys, "1.0")
    nights = [
        ({"content": None}, "404"),
        ({"content": whole, "cut_at": 30_000}, "remaining"),
        ({"content": b"<html>Log in to use this network</html>"}, "not a whole bundle"),
        ({"content": bundle(keys, "1.0", key="foreign")}, "signature"),
        ({"content": whole, "cut_at": 30_000, "gives_length": False}, "not a whole bundle"),
    ]
    for night, (offer, words) in enumerate(nights, 1):
        server.offer(**offer)
        assert not device.look() and "s3cret" not in outcome()
        assert words in outcome().replace("missing", "remaining") and bool(health.problems()) == (night >= 3)
        assert not list(device.root.glob("data/system/*.raucb"))
    server.offer(whole)
    assert device.look() and health.problems() == []


def test_the_ledger_keeps_its_room(device, server, keys, monkeypatch):
    monkeypatch.setattr(web_update, "SPARE_BYTES", 1 << 60)
    server.offer(bundle(keys, "1.0"))
    assert not device.look() and "size" in outcome()


def test_a_server_that_gives_only_dates_is_not_asked_for_the_file_twice(device, keys, tmp_path, capfd):
    (tmp_path / "doorsill.raucb").write_bytes(bundle(keys, "0.8.9"))
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        (tmp_path / "etc/doorsill-update-url").write_text(f"http://127.0.0.1:{files.server_port}/doorsill.raucb")
        assert not device.look() and not device.look()
        files.shutdown()
    assert '" 304 ' in capfd.readouterr().err and "older" in outcome()
