"""`make test-container`: each image's root, alone and as an add-on beside a stand-in for the Supervisor.

It runs in a network namespace that holds only loopback, which the containers share.
"""

import json
import os
import shutil
import subprocess
import tarfile
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from helpers.broker import Broker, wait_for
from helpers.doorway_film import A010, assert_counts_a_walk, doorway, pictures
from helpers.fake_supervisor import PREFIX, TOKEN, FakeSupervisor
from helpers.maixsense_emulator import Emulator
from helpers.pages import PASSWORD, Client

DIST = Path(__file__).resolve().parents[3] / "dist"
VERSION = os.environ["VERSION"]
SUPERVISOR = "172.30.32.2"
PATIENCE_S = 300
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module", autouse=True)
def network():
    assert not subprocess.check_output(["ip", "address", "show", "up"]), "run `make test-container`"
    for command in ("link set lo up", f"address add {SUPERVISOR}/32 dev lo"):
        subprocess.run(["ip", *command.split()], check=True)


class Container:
    """An image's root, command and environment, run by chroot with no other capability and no engine."""

    def __init__(self, folder):
        self.data, self.log, self._store = folder / "data", folder / "log", folder / "store"
        self.data.mkdir()

    def buildah(self, *arguments):
        store = ["--root", self._store / "images", "--runroot", self._store / "run", "--storage-driver=vfs"]
        return subprocess.check_output(["buildah", *store, *arguments], text=True).strip()

    def unpack(self, image):
        name = self.buildah("from", "--quiet", image)
        self.root = Path(self.buildah("mount", name))
        self.image = json.loads(self.buildah("inspect", name))["OCIv1"]
        (self.root / "etc/hosts").write_text(f"127.0.0.1 localhost\n{SUPERVISOR} supervisor\n")

    def command(self, command, environment):
        mounts = 'mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" && mount --bind "$1" "$0/data"'
        variables = [*self.image["config"]["Env"], *map("=".join, environment.items()), "QEMU_CPU=cortex-a72"]
        inside = ["setpriv", "--bounding-set=-all,+sys_chroot", "chroot", self.root, "env", "-i", *variables, *command]
        return ["unshare", "--mount", "sh", "-c", f'{mounts} && shift && exec "$@"', self.root, self.data, *inside]

    def output(self, *command, **environment):
        return subprocess.check_output(self.command(command, environment), text=True)

    @contextmanager
    def running(self, **environment):
        with self.log.open("w") as log:
            process = subprocess.Popen(self.command(self.image["config"]["Cmd"], environment), stdout=log, stderr=log)
        try:
            wait_for(lambda: "The page is at" in self.log.read_text() or process.poll(), PATIENCE_S)
            assert process.poll() is None
            yield
        finally:
            process.terminate()
            process.wait()
            print(self.log.read_text())
        assert process.returncode == 0

    def close(self):
        shutil.rmtree(self._store)


@pytest.fixture
def container(tmp_path):
    with closing(Container(tmp_path)) as made:
        yield made


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_counts_from_a_maixsense_and_keeps_its_counts(container, tmp_path, arch):
    archive = DIST / f"doorsill-{VERSION}-container-{arch}.tar"
    container.unpack(f"docker-archive:{archive}")
    assert container.image["architecture"] == arch
    assert f"doorsill:{VERSION}" in container.buildah("images", "--format={{.Name}}:{{.Tag}}")
    libraries = "import pyrealsense2, pyorbbecsdk, rosbags.highlevel, sqlite3, ssl, ctypes, lzma, bz2, uuid"
    container.output("/opt/doorsill/bin/python", "-c", libraries)
    listed = {it["name"] for it in json.loads(Path(f"{archive}.cdx.json").read_bytes())["components"]}
    assert {"libc6", "openssl", "python", "numpy"} <= listed

    with container.running():
        assert "nobody can open the page" in container.log.read_text()
    film, line = pictures(A010, tmp_path, every=2), doorway(A010).line
    with (
        Broker(tmp_path, {"door": "s3cret"}) as broker,
        Emulator(tmp_path / "tty", lambda _: next(film), fps=7.5) as sensor,
    ):
        heard = broker.listen(prepare=lambda client: client.username_pw_set("door", "s3cret"))
        given = {
            "NAME": "shop",
            "PASSWORD": PASSWORD,
            "CAMERA": f"serial:{sensor.path.resolve()}",
            "BROKER": broker.url,
        }
        given |= {"BROKER_USER": "door", "BROKER_PASSWORD": "s3cret"}
        with container.running(**{f"DOORSILL_{name}": value for name, value in given.items()}):
            page = Client("https://127.0.0.1:8443/")
            assert page.get("/").status == 401 and page.log_in().status == 200
            assert page.post("/api/settings", {"line": [{"points": [line.start, line.end]}]}).status == 200
            totals = assert_counts_a_walk(A010, tmp_path, heard, "shop", PATIENCE_S)
        heard.wait("doorsill/shop/status", lambda status: status == b"offline")
        with container.running():
            assert page.log_in().status == 200
            assert assert_counts_a_walk(A010, tmp_path, heard, "shop", PATIENCE_S) > totals


@pytest.mark.parametrize("role", ["appliance", "aggregator"])
def test_as_an_add_on(container, tmp_path, role):
    with tarfile.open(DIST / f"doorsill-{VERSION}-home-assistant.tar") as archive:
        archive.extractall(tmp_path, filter="data")
    add_on = YAML().load(tmp_path / "doorsill/config.yaml")
    assert add_on["version"] == VERSION and add_on["ingress"] and set(add_on["options"]) <= set(add_on["schema"])
    assert all((tmp_path / f"doorsill/root-{arch}.tar.gz").exists() for arch in add_on["arch"])
    build = ["build", "--pull-never", "--isolation=chroot", "--build-arg=BUILD_ARCH=amd64", "--tag=add-on"]
    container.buildah(*build, tmp_path / "doorsill")
    container.unpack("localhost/add-on")
    (container.data / "options.json").write_text(json.dumps({"role": role, "name": "hall"}))
    environment = {**add_on["environment"], "SUPERVISOR_TOKEN": TOKEN, "TZ": "Asia/Tokyo"}

    def get(address, port, path):
        with closing(HTTPConnection(address, port)) as link:
            link.request("GET", path)
            return link.getresponse().status

    with FakeSupervisor(SUPERVISOR) as supervisor:
        with container.running(**environment):
            assert "names no broker" in container.log.read_text()
            assert get(SUPERVISOR, 80, f"{PREFIX}/api/settings") == 200
            assert get("127.0.0.1", 8099, "/api/settings") == 403
            with pytest.raises(ConnectionRefusedError):
                get(SUPERVISOR, 8443, "/")
        broker = Broker(tmp_path, {"addons": "first"})
        for password in ("first", "renewed"):
            subprocess.run(["mosquitto_passwd", "-b", broker.folder / "passwords", "addons", password], check=True)
            supervisor.broker = {"host": "127.0.0.1", "port": broker.port, "username": "addons", "password": password}
            with broker, container.running(**environment):
                heard = broker.listen(
                    prepare=lambda client, password=password: client.username_pw_set("addons", password)
                )
                heard.wait("doorsill/hall/status", lambda status: status == b"online")
                heard.wait("homeassistant/device/hall/config")
    assert "+0900" in container.output("date", "+%z", **environment)
