"""`make test-deb`: each package in a bare Debian, which stands in for the systems that it serves."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

DIST = Path(__file__).resolve().parents[3] / "dist"
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(
    params=[("jetpack6", "arm64", "bookworm"), ("jetpack7", "arm64", "trixie"), ("", "amd64", "bookworm")],
    ids=lambda names: "-".join(filter(None, names)),
)
def root(request, tmp_path):
    systems, arch, suite = request.param
    cached = Path(os.environ["CACHE"]) / f"bare-{suite}-{arch}.tar"
    if not cached.exists():
        options = ["--mode=root", f"--arch={arch}", "--variant=apt", "--skip=check/qemu", "--skip=cleanup/apt/lists"]
        subprocess.run(["mmdebstrap", *options, suite, tmp_path / "bare.tar"], check=True)
        shutil.move(tmp_path / "bare.tar", cached)
    root = tmp_path / "root"
    root.mkdir()
    subprocess.run(["tar", "-xf", cached, "-C", root, "--numeric-owner"], check=True)
    shutil.copy("/etc/hosts", root / "etc")
    package = max((it for it in DIST.glob(f"*_{arch}.deb") if systems in it.name), key=os.path.getmtime)
    shutil.copy(package, root / "doorsill.deb")
    shutil.copy(f"{package}.cdx.json", root / "components.json")
    subprocess.run(["mount", "-t", "proc", "proc", root / "proc"], check=True)
    yield root
    subprocess.run(["umount", root / "proc"], check=True)
    shutil.rmtree(root)


def test_installs_counts_and_keeps_the_ledger(recordings, root):
    def shell(command):
        environment = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive", "QEMU_CPU": "cortex-a72"}
        done = subprocess.run(["chroot", root, "sh", "-ec", command], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shell("apt-get update && apt-get install --yes --no-install-recommends /doorsill.deb")
    shell("for tool in gcc pip python3; do if command -v $tool; then exit 1; fi; done")
    shell("/opt/doorsill/bin/python -c 'import pyrealsense2, rosbags.highlevel, sqlite3, ssl, cryptography.x509'")
    assert "no Orbbec camera is connected" in shell("doorsill record --source orbbec /tmp/nothing 2>&1 || true")
    assert [path.name for path in root.glob("opt/**/libOrbbecSDK*")] == ["libOrbbecSDK.so.2"]
    assert shell("systemctl is-enabled doorsill doorsill-aggregator || true").split() == ["enabled", "disabled"]
    shell("systemd-analyze verify --man=no doorsill.service doorsill-aggregator.service")

    shell("test -x /usr/lib/doorsill/raise-usb-memory")
    listed = {it["name"]: it["version"] for it in json.loads((root / "components.json").read_bytes())["components"]}
    versions = "import platform, numpy, ssl; print(platform.python_version(), numpy.__version__, ssl.OPENSSL_VERSION)"
    running = shell(f"/opt/doorsill/bin/python -c '{versions}'")
    assert running.startswith(f"{listed['python']} {listed['numpy']} OpenSSL {listed['openssl']}")

    shutil.copytree(recordings / "lab-queue", root / "recording")
    settings = root / "var/lib/doorsill/appliance/doorsill.toml"
    with settings.open("a") as file:
        file.write('[source]\nuri = "/recording"\nspeed = 100\n[mqtt]\nurl = ""\n')
        file.write("[[line]]\npoints = [[-1.6, 2.3], [1.6, 2.3]]\n")
    settings.write_text(settings.read_text().replace("127.0.0.1:8080", "127.0.0.1:0"))
    doorsill = f"runuser -u doorsill -- doorsill {{}} --config /{settings.relative_to(root)}".format

    def totals():
        rows = [row.split(",") for row in shell(doorsill("export")).splitlines()[1:]]
        return [sum(int(row[column] or 0) for row in rows) for column in (2, 3)]

    shell(doorsill("run"))
    assert totals() == [6, 6]

    shell("systemctl disable doorsill && dpkg --install /doorsill.deb")
    assert shell("systemctl is-enabled doorsill || true").strip() == "disabled"
    assert totals() == [6, 6]

    shell("dpkg --purge doorsill")
    assert not (root / "opt/doorsill").exists()
    shell("dpkg --install /doorsill.deb")
    assert shell("systemctl is-enabled doorsill").strip() == "enabled"
    assert totals() == [6, 6]
