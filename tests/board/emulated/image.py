"""`make test-image`: one card, from flashing to falling back. The tests run in order, each on the last one's card."""

import base64
import http.client
import json
import os
import random
import shutil
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from pi import HOST_BRIDGE, HOST_BROKER, HOST_WEB, HOST_WEBSOCKET, PATIENCE_S, Pi, run
from shop_network import SERVERS, ShopNetwork, load_radios

from doorsill.simulator.scenes import build_scene
from doorsill.sources.writer import RecordingWriter
from helpers.broker import Broker, Listener, free_port, make_certificate, wait_for
from helpers.doorway_film import A010, assert_counts_a_walk, doorway, pictures
from helpers.maixsense_emulator import Emulator
from helpers.pages import Client
from helpers.serial_bridge import Bridge
from helpers.web_server import WebServer
from released import released_image

PROJECT = Path(__file__).resolve().parents[3]
PASSWORD, BROKER_PASSWORD, WIFI_PASSWORD = "open sesame#1", "for the broker", "for the radio"
SETTINGS = "/var/lib/doorsill/appliance/doorsill.toml"
AT_THE_BROKER = f"broker = {HOST_BROKER}\nbroker_user = gate\nbroker_password = {BROKER_PASSWORD}"
STOP_LOOKING = "systemctl stop doorsill"  # under emulation, the search for an absent camera takes a whole core
WIFI_NAME = "Café\u00a0\U0001f469\u200d\U0001f373"
ZERO_2_W_MB = 512 - 64  # less what its firmware keeps for graphics
TOTALS = "doorsill/gate/line/main"
pytestmark = pytest.mark.timeout(3600)


@pytest.fixture(scope="module")
def websocket_port():
    return free_port()


@pytest.fixture(scope="module")
def heard(tmp_path_factory, websocket_port):
    websockets = f"listener {websocket_port} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4"
    with Broker(tmp_path_factory.mktemp("broker"), {"gate": BROKER_PASSWORD}, websockets) as broker:
        yield broker.listen("doorsill/#", prepare=lambda client: client.username_pw_set("gate", BROKER_PASSWORD))


@pytest.fixture(scope="module")
def web():
    with WebServer() as server:
        yield server


@pytest.fixture(scope="module")
def pi(tmp_path_factory, heard, web, websocket_port):
    with closing(Pi(tmp_path_factory.mktemp("pi"), os.environ["IMAGE"], heard.client.port)) as pi:
        pi.servers |= {HOST_WEB: web.port, HOST_WEBSOCKET: websocket_port}
        yield pi


@pytest.fixture(scope="module")
def shop(pi):
    return ShopNetwork(pi)


def as_notepad_saves(pi, settings):
    text = f"{settings}\nssh_key = {pi.key.with_suffix('.pub').read_text()}"
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def put_on_the_card(pi, name, content):
    pi.ssh(f"/usr/lib/doorsill/write-card dd of=/boot/card/{name} status=none", input=content)


def go_on_with(pi, settings):
    """Do what a start does with the file, but keep the simulated radios, which a start would lose."""
    put_on_the_card(pi, "doorsill.txt", as_notepad_saves(pi, settings))
    pi.ssh("""set -e
        rm -f /etc/systemd/network/10-*
        /usr/lib/doorsill/write-card /opt/doorsill/bin/python -I -m first_boot
        ! cat /boot/card/doorsill-problems.txt 2>/dev/null || exit 1
        networkctl reload
        systemctl restart wpa_supplicant@wlan0 $(grep syslog /run/doorsill-services)""")


def restart_with(pi, settings):
    """Take the card out, save the file, and put it back."""
    pi.cut_power()
    pi.write("doorsill.txt", as_notepad_saves(pi, settings))
    pi.power_on()
    pi.wait_until("systemctl is-active doorsill")


def connect(pi, port):
    trusting = ssl._create_unverified_context()
    return http.client.HTTPSConnection("127.0.0.1", pi.ports[port], context=trusting, timeout=PATIENCE_S)


def open_page(pi, password, port=443):
    """The status of the page, after a browser's login."""
    page, headers = connect(pi, port), {"X-Doorsill": "1", "Content-Type": "application/json"}
    page.request("POST", "/api/login", json.dumps({"password": password}), headers)
    cookie = page.getresponse().getheader("Set-Cookie", "").partition(";")[0]
    page = connect(pi, port)
    page.request("GET", "/", headers={"Cookie": cookie})
    return page.getresponse().status


def doors_page(pi, action=None, **change):
    """The doors by their keys, after any change."""
    client = Client(f"https://127.0.0.1:{pi.ports[443]}/")
    client.log_in(PASSWORD)
    if action:
        answer = client.post(f"/api/doors/{action}", change)
        assert answer.status == 200, answer.text
    return {door["key"]: door for door in client.json("/api/doors")["doors"]}


def request(pi, path, password=None, method="GET", body=None):
    page = connect(pi, 443)
    login = {"Authorization": "Basic " + base64.b64encode(f"any:{password}".encode()).decode()} if password else {}
    page.request(method, path, body, login)
    with page.getresponse() as answer:
        return answer.status, answer.read().decode()


def configure(pi, changes):
    edit = f"import pathlib, doorsill.config.file as c; c.edit(pathlib.Path({SETTINGS!r}), {changes!r})"
    pi.ssh("runuser -u doorsill -- /opt/doorsill/bin/python", input=edit.encode())


def totals(heard):
    return [(message["in"], message["out"]) for message in heard.payloads(TOTALS)]


def take_recording(pi, folder):
    """Returns its true counts."""
    pi.ssh(STOP_LOOKING)
    scene = build_scene("abreast", "facing", 0)
    with closing(RecordingWriter(folder / "recording", scene.camera)) as writer:
        for depth, t in scene.frames():
            writer.add(depth, t, wait=True)
    pi.ssh("tar -xC /data && chmod -R a+rX /data/recording", input=run("tar", "-cC", folder, "recording"))
    configure(pi, {"line": [{"points": [scene.line.start, scene.line.end]}]})
    true = tuple(sum(crossing.direction == way for crossing in scene.crossings) for way in ("in", "out"))
    assert min(true) > 0
    return true


def count_recording_once(pi):
    """The service ends with the recording, and stays so."""
    configure(pi, {"source": {"uri": "/data/recording"}})
    once = "mkdir /run/systemd/system/doorsill.service.d && printf '[Service]\\nRestart=no' > $_/once.conf"
    pi.ssh(f"{once} && systemctl daemon-reload && systemctl restart doorsill")
    pi.wait_until("systemctl show --value --property=ActiveState doorsill | grep -qxE 'inactive|failed'")
    result = pi.ssh("systemctl show --value --property=Result doorsill")
    assert result == "success", pi.ssh("journalctl --unit doorsill --lines 40")


def await_verdict(pi, word):
    pi.wait_until(f"grep -q '^{word}' /var/lib/doorsill/update/status")


def bundle_of(slot, key=None, version="test"):
    bundle = slot.with_suffix(".raucb")
    run("board/image/build-bundle", slot, version, key or os.environ["UPDATE_KEY"], bundle, cwd=PROJECT)
    return bundle


def upload(pi, bundle):
    assert request(pi, "/api/update", PASSWORD, method="PUT", body=Path(bundle).read_bytes())[0] == 200


def look_now(pi):
    pi.try_ssh("systemctl start doorsill-web-update")


def await_outcome(pi, heard, words):
    """Of the last look for an update, as the page and health give it. Returns whether it is a problem."""
    pi.wait_until(f"grep -qF '{words}' /run/doorsill-update.json && systemctl is-active doorsill")
    assert words in json.loads(request(pi, "/api/update", PASSWORD)[1])["from_web"]
    health = heard.wait("doorsill/gate/health", lambda it: words in it.get("update", ""), PATIENCE_S)
    return health["update"] in health["problems"]


def slot_without_root(pi, folder):
    slot = folder / "slot.img"
    run("mkfs.vfat", "-C", slot, 80 * 1024)
    for name in ("config.txt", "cmdline.txt", "kernel8.img", "initrd.img"):
        (folder / name).write_bytes(pi.read(2, name))
        run("mcopy", "-i", slot, folder / name, "::")
    return slot


def assert_nothing_lost(pi, heard, before):
    """The device, just restarted, still has its settings and publishes the totals that it had."""
    pi.wait_until("systemctl is-active doorsill")
    wait_for(lambda: len(totals(heard)) > len(before), PATIENCE_S, "the totals")
    assert totals(heard)[-1] == before[-1]
    assert request(pi, "/metrics", PASSWORD)[0] == 200


def test_image_holds_no_identity(pi, tmp_path):
    assert run("sha256sum", "--check", Path(os.environ["IMAGE"]).name + ".sha256", cwd=PROJECT / "dist")
    (tmp_path / "root").write_bytes(pi.read(2, "root.squashfs"))
    run("unsquashfs", "-dest", tmp_path / "files", tmp_path / "root", "etc", "var", "root")
    files = [path for path in (tmp_path / "files").rglob("*") if path.is_file() and not path.is_symlink()]
    assert len(files) > 100 and not [path for path in files if b"PRIVATE KEY-----" in path.read_bytes()]
    assert (tmp_path / "files/etc/machine-id").read_text() == ""
    assert all(line.split(":")[1][0] in "*!" for line in (tmp_path / "files/etc/shadow").open())


def test_overlay_gives_the_kernels_own_tree_for_the_later_pi_5(pi, tmp_path):
    for name in ("bcm2712-rpi-5-b.dtb", "bcm2712-d-rpi-5-b.dtb", "overlays/bcm2712d0.dtbo"):
        (tmp_path / Path(name).name).write_bytes(pi.read(2, name))
    run("fdtoverlay", "-i", "bcm2712-rpi-5-b.dtb", "-o", "ours.dtb", "bcm2712d0.dtbo", cwd=tmp_path)

    def hardware(tree):
        lines = run("dtc", "--sort", "-O", "dts", tmp_path / tree).decode().splitlines()
        return [line for line in lines if not any(name in line for name in ("5-model-b", "model =", "line-names"))]

    assert hardware("ours.dtb") == hardware("bcm2712-d-rpi-5-b.dtb")


def test_with_no_password_it_runs_and_lets_nobody_in(pi):
    pi.has_old_bootloader = True
    restart_with(pi, "")
    listening = [line.split()[3] for line in pi.ssh("ss --no-header --listening --tcp --numeric").splitlines()]
    assert {"127.0.0.1:8080", "127.0.0.1:1883"} <= set(listening)
    assert [address for address in listening if not address.startswith("127.") and not address.endswith(":22")] == []


def test_system_is_an_appliance(pi):
    assert pi.ssh("findmnt --noheadings --output FSTYPE /") == "squashfs"
    assert int(pi.ssh("df --output=size --block-size=1M /data | tail -1")) > 6000
    assert pi.ssh("cat /sys/class/watchdog/watchdog0/state /sys/class/watchdog/watchdog0/timeout") == "active\n60"
    pi.ssh("systemctl is-active systemd-timesyncd && ! test -e /var/log/journal")
    pi.ssh("runuser -u doorsill -- /opt/doorsill/bin/python -c 'import pyrealsense2, rosbags.highlevel'")
    assert pi.ssh("systemctl --failed --no-legend") == ""


def test_has_what_a_pi_5_needs(pi):
    assert pi.ssh("od -An -tx1 /proc/device-tree/chosen/bootloader/partition") == "00 00 00 00"
    assert pi.ssh("readlink /dev/card/booted") == "2"
    pi.has_old_bootloader = False
    pi.ssh("test -d /sys/module/irq_bcm2712_mip")  # nothing in this machine asks for it
    nvram = "/usr/lib/firmware/brcm/brcmfmac43455-sdio"
    addresses = pi.ssh(f"grep -h ^macaddr {nvram}.txt {nvram}.raspberrypi,5-model-b.txt")
    assert addresses.split() == ["macaddr=00:90:4c:c5:12:38"] * 2
    built_unix = (PROJECT / "build/board/slot.img").stat().st_mtime
    assert abs(int(pi.ssh("date +%s")) - built_unix) < 3600
    pi.ssh("udevadm verify /usr/lib/udev/rules.d/70-doorsill.rules")
    assert pi.ssh("grep -c SAE_OFFLOAD_STA /usr/sbin/wpa_supplicant") == "1"


def test_supply_is_watched_and_usb_has_memory(pi):
    """There is no firmware here to ask, so the monitor must say that, and not that all is well."""
    assert pi.ssh("cat /sys/class/hwmon/*/name") == "rpi_volt"
    assert b"No such device" in pi.try_ssh("cat /sys/class/hwmon/*/in0_lcrit_alarm").stderr
    limit = "/sys/module/usbcore/parameters/usbfs_memory_mb"
    for before, after in ((1000, "1000"), (0, "0"), (16, "128")):
        assert pi.ssh(f"echo {before} > {limit} && /usr/lib/doorsill/raise-usb-memory && cat {limit}") == after


def test_list_of_components_is_that_of_the_running_system(pi):
    listing = json.loads(Path(os.environ["IMAGE"] + ".cdx.json").read_bytes())
    versions = {(it["purl"].partition("/")[0], it["name"]): it["version"] for it in listing["components"]}
    for name, version in map(str.split, pi.ssh("dpkg-query --show").splitlines()):
        assert versions["pkg:deb", name.partition(":")[0]] == version or name == "wpasupplicant"
    assert pi.ssh("wpa_supplicant -v").split()[1].lstrip("v") in versions["pkg:deb", "wpasupplicant"]
    assert ("pkg:deb", f"linux-binary-{pi.ssh('uname -r')}") in versions
    assert pi.ssh("/opt/doorsill/bin/python --version") == f"Python {versions['pkg:conda', 'python']}"
    assert ("pkg:pypi", "pyrealsense2") in versions


def test_takes_the_first_boot_file(pi, heard):
    restart_with(
        pi,
        f"Name = Gate\npassword = {PASSWORD}\ntime_zone = Asia/Tokyo\ncolour = red\n"
        f"wifi_name = shop\nwifi_password = {WIFI_PASSWORD}\nwifi_country = JP\n"
        f"{AT_THE_BROKER}\nupdate_url = {HOST_WEB}/doorsill.raucb",
    )
    heard.wait("doorsill/gate/status", lambda status: status == b"online", PATIENCE_S)
    assert pi.ssh("hostname; date +%Z") == "gate\nJST"
    pi.wait_until("resolvectl mdns eth0 | grep -q yes")
    assert "10.0.2.15" in pi.ssh("resolvectl query gate.local")
    pi.wait_until("grep -q 10.0.2.15 /boot/card/doorsill-address.txt")
    assert pi.read(1, "doorsill-address.txt").split() == [b"https://10.0.2.15/"]
    assert pi.read(1, "doorsill-problems.txt").startswith(b"Line 4: not understood")
    start, size = pi.extent(1)
    with open(pi.card, "rb") as card:
        card.seek(start)
        partition = card.read(size)
    assert b"Asia/Tokyo" in partition
    assert not any(secret.encode() in partition for secret in (PASSWORD, BROKER_PASSWORD, WIFI_PASSWORD))


def test_page_needs_its_password(pi):
    for path in ("/", "/metrics", "/counts.csv"):
        assert request(pi, path)[0] == 401
    assert open_page(pi, BROKER_PASSWORD) == 401
    assert open_page(pi, PASSWORD) == 200


def test_radio_does_not_doze(pi):
    pi.ssh(STOP_LOOKING)
    load_radios(pi, 1)
    pi.wait_until("systemctl is-active wpa_supplicant@wlan0")
    assert pi.ssh("iw dev wlan0 get power_save") == "Power save: off"
    pi.ssh("rmmod mac80211_hwsim")


def test_name_survives_two_links_on_one_network(pi):
    """The links lead to a switch in a namespace, from which the name is asked for."""
    # The test's own way in gets a name that the image does not publish on.
    way_in = "[Match]\nName=way-in\n[Network]\nDHCP=yes\nKeepConfiguration=yes\n"
    pi.ssh("cat > /run/systemd/network/00-way-in.network && networkctl reload", input=way_in.encode())
    pi.ssh("cat > /run/ask.py", input=Path(__file__).with_name("ask_for_name.py").read_bytes())
    pi.try_ssh("ip link set eth0 name way-in")
    pi.wait_until("networkctl status way-in | grep -q 00-way-in")
    pi.ssh("""set -e
        ip netns add lan
        ip -n lan link add switch up type bridge mcast_snooping 0
        ip -n lan address add 169.254.0.1/16 dev switch
        ip -n lan route add 224.0.0.0/4 dev switch""")

    def plug(link):
        pi.ssh(
            f"ip link add {link} type veth peer to-{link} netns lan && ip -n lan link set to-{link} master switch up"
        )

    def only_answer_is_from(link):
        address = f"$(ip -4 -oneline address show {link} | grep -oP 'inet \\K[0-9.]+' || echo none)"
        pi.wait_until(f'[ "$(ip netns exec lan /opt/doorsill/bin/python -I /run/ask.py gate.local)" = {address} ]')

    plug("wlan1")
    only_answer_is_from("wlan1")
    plug("eth0")
    only_answer_is_from("eth0")
    pi.ssh("ip -n lan link set to-eth0 down")
    only_answer_is_from("wlan1")
    pi.ssh("ip -n lan link set to-eth0 up")
    only_answer_is_from("eth0")
    assert "conflict" not in pi.ssh("journalctl --unit systemd-resolved").lower()

    # The kernel gives such a link a random address, as it does a Pi 5's radio. udev makes it the same every time.
    address = pi.ssh("cat /sys/class/net/wlan1/address")
    pi.ssh("ip link delete wlan1")
    plug("wlan1")
    pi.wait_until(f"grep -q {address} /sys/class/net/wlan1/address")
    pi.ssh("ip link delete wlan1 && ip link delete eth0")


def test_joins_wpa2_and_wpa3_under_any_name(pi, shop):
    go_on_with(pi, f"wifi_name = {WIFI_NAME}\nwifi_password = {WIFI_PASSWORD}")
    password = f"wpa_passphrase={WIFI_PASSWORD}"
    for security, agreed in (
        ("wpa_key_mgmt=WPA-PSK", "2"),
        ("wpa_key_mgmt=SAE\nieee80211w=2\nsae_pwe=1", "8"),
        ("wpa_key_mgmt=SAE\nieee80211w=2\nsae_pwe=0", "8"),
        ("wpa_key_mgmt=SAE WPA-PSK\nieee80211w=1", "2"),
    ):
        shop.start_access_point(WIFI_NAME, f"{password}\n{security}")
        assert shop.await_station()["AKMSuiteSelector"] == f"00-0f-ac-{agreed}"  # 2 is WPA2, and 8 is WPA3
    pi.wait_until("ip address show wlan0 | grep -q 192.0.2.1[0-9][0-9]")


def test_joins_wpa_enterprise_only_if_the_server_is_the_right_one(pi, shop, tmp_path):
    for name in ("radius.shop.example", "another"):
        make_certificate(tmp_path, name)
        put_on_the_card(pi, f"{name}.pem", (tmp_path / f"{name}.pem").read_bytes())
    user = "SHOP\\door"
    login = f"wifi_name = staff\nwifi_user = {user}\nwifi_password = s3cret\n"

    def offer(method):
        shop.start_enterprise_access_point("staff", tmp_path / "radius.shop.example", method, user, "s3cret")

    for method, checks in (("TTLS", ""), ("PEAP", "wifi_ca = radius.shop.example.pem\nwifi_server = shop.example")):
        go_on_with(pi, login + checks)
        offer(method)
        assert shop.await_station()["dot1xAuthSessionUserName"] == user
    for checks, reason in (
        ("wifi_ca = another.pem\nwifi_server =", "self.signed"),
        ("wifi_ca = radius.shop.example.pem\nwifi_server = other.example", "suffix mismatch"),
    ):
        go_on_with(pi, login + checks)
        offer("PEAP")
        run_now = "_SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID wpa_supplicant@wlan0)"
        pi.wait_until(f"journalctl {run_now} | grep -q 'TLS-CERT-ERROR.*{reason}'")
        assert shop.station() is None


@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_takes_a_fixed_address_and_reaches_its_time_and_log_servers_by_name(pi, shop, protocol):
    """The servers are beyond the gateway. What was logged before there was a network arrives too."""
    shop.stop("hostapd")
    pi.wait_until("! ip address show wlan0 | grep -q 192.0.2")
    go_on_with(
        pi,
        f"wifi_name = shop\nwifi_password = {WIFI_PASSWORD}\nwifi_user =\nwifi_ca =\nwifi_server =\n"
        f"address = 192.0.2.20/24\ngateway = 192.0.2.1\ndns = {SERVERS}\n"
        f"ntp = time.shop.example\nsyslog = {protocol}://logs.shop.example",
    )
    pi.ssh(f"logger --tag early before the network, by {protocol}")
    shop.start_access_point("shop", f"wpa_passphrase={WIFI_PASSWORD}\nwpa_key_mgmt=WPA-PSK")
    pi.wait_until(f"grep -q '^im{protocol} 192.0.2.20 gate early.*before the network, by {protocol}' {shop.log}")
    pi.wait_until(f"timedatectl timesync-status | grep -q '{SERVERS} (time.shop.example)'")
    pi.wait_until("timedatectl show --property=NTPSynchronized | grep -q yes")
    pi.wait_until("grep -q 192.0.2.20 /boot/card/doorsill-address.txt")
    if protocol == "tcp":
        go_on_with(pi, "address =\ngateway =\ndns =\nntp =\nsyslog =")
        shop.close()


def test_delivers_the_counts_of_a_recording(pi, heard, tmp_path):
    true = take_recording(pi, tmp_path)
    count_recording_once(pi)
    heard.wait(TOTALS, lambda total: (total["in"], total["out"]) == true)


def test_no_total_falls_through_three_power_cuts(pi, heard):
    configure(pi, {"source": {"loop": True}})
    pi.ssh("systemctl start doorsill")
    moments = random.Random(0)
    for cut in range(4):
        reached = max(map(sum, totals(heard)))
        heard.wait(TOTALS, lambda total, reached=reached: total["in"] + total["out"] > reached + 1, PATIENCE_S)
        if cut < 3:
            time.sleep(moments.random() * (cut % 2))  # on the heels of a crossing, or somewhat later
            pi.cut_power()
            pi.power_on()

    pi.wait_until("true")
    configure(pi, {"source": {"uri": "realsense"}})
    pi.ssh("systemctl restart doorsill")

    def all_delivered():
        numbers = {crossing["seq"] for crossing in heard.payloads("doorsill/gate/crossing")}
        return numbers == set(range(1, sum(totals(heard)[-1]) + 1))

    wait_for(all_delivered, PATIENCE_S, "every crossing")
    for column in zip(*totals(heard), strict=True):
        assert list(column) == sorted(column)
    crossings = {tuple(crossing.items()) for crossing in heard.payloads("doorsill/gate/crossing")}
    assert len(crossings) == sum(totals(heard)[-1]), "a number was used for two crossings"


def test_refuses_unsigned_and_foreign_bundles(pi, tmp_path):
    key = tmp_path / "key.pem"
    run("openssl", "req", "-x509", "-noenc", "-subj", "/CN=doorsill updates", "-keyout", key, "-out", key)
    foreign = bundle_of(slot_without_root(pi, tmp_path), key)
    signed = foreign.read_bytes()
    unsigned = tmp_path / "unsigned.raucb"
    unsigned.write_bytes(signed[: -8 - int.from_bytes(signed[-8:], "big")])
    starts = pi.starts[:]
    for bundle in (unsigned, foreign):
        pi.ssh("rm /var/lib/doorsill/update/status")
        upload(pi, bundle)
        await_verdict(pi, "Refused")
        assert "signature" in request(pi, "/api/update", PASSWORD)[1].lower()
    assert pi.starts == starts and b"kernel8" not in run("mdir", "-i", pi.drive(3))


def test_cut_and_older_downloads_change_nothing(pi, heard, web, tmp_path):
    older = bundle_of(slot_without_root(pi, tmp_path), version="0.2.9").read_bytes()
    starts = pi.starts[:]
    web.offer(older, cut_at=len(older) // 2)
    look_now(pi)
    assert not await_outcome(pi, heard, "No update could be taken from 10.0.2.102")
    web.offer(older)
    look_now(pi)
    assert not await_outcome(pi, heard, "offers 0.2.9, which is older")
    assert pi.starts == starts and b"kernel8" not in run("mdir", "-i", pi.drive(3))
    assert "raucb" not in pi.ssh("ls /data/system")


def test_takes_a_newer_update_from_the_web_at_night_with_no_camera(pi, heard, web, tmp_path):
    """With the old bootloader from here to the end of the next test: on trial or not, with either slot trusted."""
    pi.has_old_bootloader = True
    before, identity = totals(heard), pi.ssh("cat /etc/machine-id")
    doors_page(pi, "add", name="Back", camera="orbbec:ABSENT")
    (tmp_path / "slot.img").symlink_to(PROJECT / "build/board/slot.img")
    web.offer(bundle_of(tmp_path / "slot.img", version="90.1").read_bytes())
    due = pi.ssh("systemctl show --value --property=NextElapseUSecRealtime doorsill-web-update.timer")
    assert "01:00" <= due.split()[2] < "04:01" and due.endswith("JST")
    pi.ssh(f"date --set '{due} 5 seconds ago'")
    await_verdict(pi, "Installed")
    assert not await_outcome(pi, heard, "Installed 90.1")
    assert pi.starts[-2:] == [2, 3] and pi.ssh("cat /etc/machine-id") == identity
    assert_nothing_lost(pi, heard, before)
    # Only an SDK that has loaded and searched, within the service's sandbox, can say this.
    wait_for(lambda: "no Orbbec camera" in str(doors_page(pi)["back"]["problems"]) or time.sleep(3), PATIENCE_S)
    assert list(doors_page(pi, "remove", key="back")) == [""]


def test_falls_back_from_a_system_that_cannot_start_and_never_tries_it_again(pi, heard, web, tmp_path):
    before = totals(heard)
    web.offer(bundle_of(slot_without_root(pi, tmp_path), version="90.2").read_bytes(), gives_etag=False)
    look_now(pi)
    await_verdict(pi, "Fell back")
    assert await_outcome(pi, heard, "90.2 from 10.0.2.102 failed")
    downloads = web.downloads
    pi.ssh("systemctl start doorsill-web-update && grep -q '^Fell back' /var/lib/doorsill/update/status")
    assert web.downloads == downloads + 1
    assert pi.starts[-3:] == [3, 2, 3] and pi.ssh("readlink /dev/card/booted") == "3"
    pi.has_old_bootloader = False
    assert_nothing_lost(pi, heard, before)


def test_falls_back_from_a_system_that_cannot_count(pi, heard, tmp_path):
    slot, root, files = tmp_path / "slot.img", tmp_path / "root.squashfs", tmp_path / "files"
    shutil.copy(PROJECT / "build/board/slot.img", slot)
    root.write_bytes(pi.read(3, "root.squashfs"))
    # The same system without its C extension: the page still comes up.
    run("unsquashfs", "-no-xattrs", "-dest", files, root)
    next(files.glob("opt/doorsill/lib/*/site-packages/doorsill/_native*")).unlink()
    # The trial lasts only seconds, so it leaves its story on the card.
    (files / "etc/systemd/system/doorsill-trial.service.d").mkdir()
    (files / "etc/systemd/system/doorsill-trial.service.d/log.conf").write_text(
        "[Service]\nStandardOutput=append:/data/log"
    )
    run("mksquashfs", files, root, "-noappend", "-all-root", "-comp", "zstd", "-Xcompression-level", "6")
    shutil.rmtree(files)
    run("mdel", "-i", slot, "::root.squashfs")
    run("mcopy", "-i", slot, root, "::root.squashfs")

    before, starts = totals(heard), len(pi.starts)
    upload(pi, bundle_of(slot))
    await_verdict(pi, "Fell back")
    trial = pi.ssh("cat /data/log")
    assert trial.startswith("Trying") and "_native" in trial
    assert pi.starts[starts:] == [2, 3]
    assert_nothing_lost(pi, heard, before)


def test_watchdog_restarts_a_hung_system(pi):
    starts = len(pi.starts)
    pi.try_ssh("echo 0 > /proc/sys/kernel/panic; echo c > /proc/sysrq-trigger")
    wait_for(lambda: len(pi.starts) > starts, PATIENCE_S, "the watchdog")


def test_counts_from_a_maixsense_on_usb_within_a_pi_zeros_memory(pi, heard, tmp_path):
    """It is found, pulled and plugged in again, with the page open. The cable has a fixed address, and the
    broker is reached by WebSocket.
    """
    line = doorway(A010).line
    pi.wait_until("true")
    configure(pi, {"source": {"uri": None, "loop": None}, "line": [{"points": [line.start, line.end]}]})
    pi.ssh("sync")
    pi.memory_mb, pi.address = ZERO_2_W_MB, "10.0.2.77"
    restart_with(pi, f"address = {pi.address}/24\ngateway = 10.0.2.2\nbroker = {HOST_WEBSOCKET}/mqtt")
    assert "10.0.2.15" not in pi.ssh("ip address")
    pi.wait_until("ss --tcp --numeric | grep -q 10.0.2.103:80")

    def await_health(is_counting, words=""):
        topic = "doorsill/gate/health"
        heard.wait(topic, lambda it: it["counting"] == is_counting and words in str(it["problems"]), PATIENCE_S)

    await_health(False, "no camera is connected")
    film, views, is_done = pictures(A010, tmp_path, every=2), [], threading.Event()
    page = Client(f"https://127.0.0.1:{pi.ports[443]}/")
    page.log_in(PASSWORD)

    def watch():
        while not is_done.wait(1):
            views.extend(page.get(path).status for path in ("/api/live?viewer=1", "/api/picture.png", "/counts.csv"))

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(watch)
        try:
            for _ in range(2):
                with Emulator(tmp_path / "tty", lambda _: next(film), fps=7.5) as sensor:
                    pi.plug_serial_port(sensor.path, "Meta_Sense_Lite")
                    await_health(True)
                    assert pi.ssh("stat --dereference --format=%G /dev/serial/by-id/*") == "dialout"
                    assert_counts_a_walk(A010, tmp_path, heard, "gate", PATIENCE_S)
                    memory = pi.ssh("cat /proc/meminfo /sys/fs/cgroup/system.slice/doorsill.service/memory.stat")
                    pi.pull_serial_port()
                    await_health(False)
                    pi.wait_until("! test -e /dev/serial/by-id")
        finally:
            is_done.set()
        watching.result()
    amounts = {name: int(amount) for name, amount, *_ in map(str.split, memory.splitlines())}
    service_mb, available_mb = (amounts["anon"] + amounts["file_mapped"]) >> 20, amounts["MemAvailable:"] >> 10
    print(f"The service takes {service_mb} MB; {available_mb} of {amounts['MemTotal:'] >> 10} MB are available")
    assert views[-3:].count(200) >= 2 and amounts["SwapTotal:"] == 0 and available_mb > 120
    assert pi.ssh("grep oom_kill /proc/vmstat") == "oom_kill 0"
    pi.memory_mb = 1024


def test_serves_its_own_broker_both_roles_and_a_door_on_a_bridge(pi, tmp_path):
    floor_mm = np.random.default_rng(1).normal(2200, 5, (100, 100))
    sensor = Emulator(tmp_path / "tty", lambda _: floor_mm, uart=True, fps=5, BAUD=5, DISP=4)
    with sensor, Bridge(sensor.path) as bridge:
        pi.servers[HOST_BRIDGE] = int(bridge.uri.rpartition(":")[2])
        own_broker = "broker =\nbroker_user =\nbroker_password = for the dashboard"
        restart_with(pi, f"role = both\n{own_broker}\ndoor_2 = Cellar, serial:{HOST_BRIDGE}")
        pi.wait_until("systemctl is-active doorsill-aggregator")
        own = Listener(pi.ports[1883], prepare=lambda client: client.username_pw_set("dashboard", "for the dashboard"))
        for name in ("gate", "gate-site", "gate-cellar"):
            own.wait(f"doorsill/{name}/status", lambda status: status == b"online", PATIENCE_S)
        wait_for(lambda: any(health["fps"] for health in own.payloads("doorsill/gate-cellar/health")), PATIENCE_S)
        own.close()
        for port in (8443, 8091):
            assert open_page(pi, PASSWORD, port) == 200
            assert open_page(pi, "for the dashboard", port) == 401
        pi.cut_power()


def test_update_from_the_release_keeps_its_counts_and_can_fall_back(pi, heard, tmp_path):
    """From the page of release 0.2, on a card of its own."""
    pi.cut_power()
    with closing(Pi(tmp_path, released_image(Path(os.environ["UPDATE_KEY"])), heard.client.port)) as old:
        restart_with(old, f"name = shop\npassword = {PASSWORD}\n{AT_THE_BROKER}")
        went_in, went_out = take_recording(old, tmp_path)

        def count_and_reach(passes):
            count_recording_once(old)
            total = (passes * went_in, passes * went_out)
            heard.wait("doorsill/shop/line/main", lambda line: (line["in"], line["out"]) == total)
            configure(old, {"source": {"uri": "realsense"}})

        count_and_reach(1)
        before_trial, ledger = old.read(1, "autoboot.txt"), heard.last("doorsill/shop/crossing")["ledger"]
        old.ssh("systemctl start doorsill")
        upload(old, os.environ["BUNDLE"])
        await_verdict(old, "Installed")
        old.ssh("test -e /boot/slot/release.txt")  # which release 0.2 lacks
        count_and_reach(2)
        old.ssh("systemctl start doorsill")
        assert list(doors_page(old, "add", name="Back", camera="orbbec:ABSENT")) == ["", "back"]

        # The card as a power cut would leave it, had all that happened before the verdict.
        old.ssh("touch /data/system/trial && sync")
        old.cut_power()
        old.write("autoboot.txt", before_trial)
        old.power_on()
        await_verdict(old, "Fell back")
        assert old.starts == [2, 3, 2]
        # With a further door, the service goes on after the recording.
        configure(old, {"source": {"uri": "/data/recording"}})
        old.ssh("systemctl restart doorsill")
        total = (3 * went_in, 3 * went_out)
        heard.wait("doorsill/shop/line/main", lambda line: (line["in"], line["out"]) == total, PATIENCE_S)
        wait_for(lambda: heard.last("doorsill/shop/crossing")["seq"] == sum(total), PATIENCE_S)
        crossings = heard.payloads("doorsill/shop/crossing")
        assert {crossing["ledger"] for crossing in crossings} == {ledger}
        assert {crossing["seq"] for crossing in crossings} == set(range(1, 3 * (went_in + went_out) + 1))
