"""The image's first-boot program, run on a folder that stands for the device's root."""

import codecs
import shutil
import ssl
import sys
from contextlib import closing
from operator import methodcaller
from pathlib import Path

import pytest

from doorsill.board.board import Board
from doorsill.config import file as config_file
from doorsill.config.schema import MqttConfig
from doorsill.errors import DoorsillError
from doorsill.mqtt.connection import Connection
from doorsill.web.credentials import Credentials
from helpers.broker import Broker, make_certificate

BOARD = Path(__file__).resolve().parents[2] / "board"
sys.path.insert(0, str(BOARD / "image"))

from first_boot.__main__ import main  # noqa: E402

SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43
SETTINGS = {
    "name": "front-door",
    "password": 'sésame#1 = "open"',
    "wifi_name": "IEEE",
    "wifi_password": "password",
    "wifi_country": "DE",
    "time_zone": "Europe/Berlin",
    "broker": "mqtts://broker.example.org:8883",
    "broker_user": "door",
    "broker_password": "broker:secret",
    "ssh_key": SSH_KEY,
    "door_2": "Back door, orbbec:CP12",
}


def filled(**settings):
    """The file as it is shipped, with values typed in."""
    text = (BOARD / "image/doorsill.txt").read_text()
    for key, value in settings.items():
        assert f"\n{key} =\n" in text
        text = text.replace(f"\n{key} =\n", f"\n{key} = {value}\n")
    return text


class Device:
    def __init__(self, root):
        self.root, self.file, self.home = root, root / "boot/card/doorsill.txt", root / "var/lib/doorsill"
        for folder in ("boot/card", "data/system", "run"):
            (root / folder).mkdir(parents=True)
        for role in ("appliance", "aggregator"):
            (self.home / role).mkdir(parents=True)
            shutil.copy(BOARD / f"package/files/usr/share/doorsill/{role}.toml", self.home / role / "doorsill.toml")

    def start(self, content=None):
        """Returns the report."""
        if content is not None:
            self.file.write_bytes(content.encode() if isinstance(content, str) else content)
        shutil.rmtree(self.root / "etc", ignore_errors=True)
        for folder in ("ssh", "wpa_supplicant", "mosquitto"):
            (self.root / "etc" / folder).mkdir(parents=True)
        shutil.copytree(BOARD / "image/files/etc/systemd/network", self.root / "etc/systemd/network")
        main(self.root)
        report = self.file.with_name("doorsill-problems.txt")
        return report.read_text() if report.exists() else ""

    def text(self, path):
        return (self.root / path).read_text()

    def config(self, role="appliance"):
        return config_file.load(self.home / role / "doorsill.toml")

    def doors(self):
        board = Board(self.config())
        return {board.settings(key).id: board.settings(key).source.uri for key in board.door_keys()}

    def admits(self, password):
        return Credentials(self.config().state_dir).is_password(password)


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def typed_loosely(_):
    return "\n".join(f"  {key.replace('_', ' ').title()}:\t\u201c{value}\u201d " for key, value in SETTINGS.items())


SAVED = {
    "plain": str.encode,
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Notepad, Unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Notepad, big endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "with a comment": lambda text: text.replace("= DE", "= de  # Germany"),
    "typed loosely": typed_loosely,
    "added below the empty lines": lambda text: filled() + text,
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_settings_are_taken_and_secrets_removed(device, save):
    assert device.start(save(filled(**SETTINGS))) == ""
    for _ in range(2):
        mqtt = device.config().mqtt
        assert (mqtt.url, mqtt.username, mqtt.password) == (SETTINGS["broker"], "door", "broker:secret")
        assert (device.config().id, device.config().web.listen) == ("front-door", "0.0.0.0:443")
        assert device.admits(SETTINGS["password"])
        assert device.doors() == {"front-door-back-door": "orbbec:CP12"}
        assert device.text("etc/hostname") == "front-door\n"
        assert str((device.root / "etc/localtime").readlink()).endswith("/Europe/Berlin")
        assert device.text("etc/ssh/authorized_keys") == SSH_KEY + "\n"
        # The key for this name and password is a test vector of IEEE 802.11.
        wifi = device.text("etc/wpa_supplicant/wpa_supplicant-wlan0.conf")
        assert "country=DE" in wifi and "psk=f42c6fc52df0ebef9ebb4b90b38a5f902e83fe1b135a70e23aed762e9710a12e" in wifi
        assert "mosquitto" not in device.text("run/doorsill-services")

        left = device.file.read_text()
        assert left.count("password = (taken)") == 3 and "front-door" in left
        assert "sésame" not in left + device.text("data/system/settings.json") and "broker:secret" not in left
        assert device.start() == ""


def test_untouched_file_counts_and_lets_nobody_in(device):
    assert device.start(filled()) == ""
    first = device.config()
    assert first.web.address[0] == "127.0.0.1"
    assert device.text("run/doorsill-services").split() == ["doorsill.service", "mosquitto.service"]
    assert "listener 1883 127.0.0.1\n" in device.text("etc/mosquitto/own.conf")
    device.start()
    assert device.config() == first

    other = Device(device.root / "other")
    other.start(filled())
    assert other.config().id != first.id and other.config().mqtt.password != first.mqtt.password


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (b"pasword = hunter2-hunter2", "not understood"),
        (b"hunter2-hunter2", "not understood"),
        (b"password = hunter2", "8 to 256"),
        (b"password = hunter2-caf\xe9", "UTF-8"),
        (b"password = (taken)", "write it again"),
        (b"password = hunter2-one\npassword = hunter2-two", "twice"),
        (b"password = hunter2-hunter2\nbroker_password = hunter2-hunter2", "must differ"),
        (b"password = hunter2 # for the page", "quotes"),
        (b"broker_password = hunter2-hunter2\ndevice_password = hunter2-hunter2", "must differ"),
        (b"dashboard_commands = always", "yes or no"),
        (b"name = Front Door", "hyphens"),
        (b"time_zone = ../../etc/shadow", "Europe/London"),
        (b"broker = http://example.org", "mqtt://HOST"),
        (b"broker = mqtt://door:hunter2@example.org", "broker_password"),
        (b"wifi_name = shop", "wifi_country"),
        (b"wifi_country = Germany", "two letters"),
        (b"wifi_name = " + "\U0001f6aa".encode() * 9, "32 bytes"),
        (b"wifi_name = caf\xe9", "UTF-8"),
        (b"wifi_password = hunter2", "8 to 63"),
        (b"wifi_user = door", "wifi_password is needed"),
        (b"wifi_server = radius.example.org", "wifi_user is needed"),
        (b'wifi_server = a"b', "radius.example.org"),
        (b"wifi_ca = ../../etc/shadow", "beside doorsill.txt"),
        (b"address = 192.168.1.20", "/24"),
        (b"address = 192.168.1.0/24", "/24"),
        (b"address = 192.168.1.300/24", "/24"),
        (b"gateway = 192.168.1.1", "address is needed"),
        (b"gateway = router", "in digits"),
        (b"address = 192.168.1.20/24\ngateway = 192.168.2.1", "within the network"),
        (b"dns = 192.168.1.1, dns.example.org", "in digits"),
        (b"ntp = ntp://time.example.org", "time.example.org"),
        (b"ntp = 192.168.1.300", "time.example.org"),
        (b"syslog = tls://logs.example.org", "tcp://HOST"),
        (b'syslog = logs" x="', "tcp://HOST"),
        (b"syslog = logs:99999", "tcp://HOST"),
        (b"update_url = ftp://example.org/a.raucb", "address of a bundle"),
        (b"update_url = https://example.org/updates/", "address of a bundle"),
        (b"update_url = https://me:hunter2@example.org/a.raucb", "login"),
        (b"role = counter", "aggregator"),
        (b"camera = kinect", "realsense"),
        (b"camera = serial:socket://bridge", "HOST:PORT"),
        (b"door_2 = orbbec:1", "a name and one camera"),
        (b"door_2 = back, realsense", "a name and one camera"),
        (b"door_2 = back, serial:/etc/shadow", "serial:/dev/ttyUSB0"),
        (b"door_5 = back, orbbec:1", "door_4"),
        (b"camera = orbbec:1\ndoor_2 = back, orbbec:1", "belongs to"),
        (b"door_2 = back, orbbec:1\ndoor_3 = Back, orbbec:2", "door_3 is not taken"),
        (b"ssh_key = -----BEGIN OPENSSH PRIVATE KEY-----", ".pub"),
        (b"ssh_key = " + SSH_KEY[:40].encode(), ".pub"),
    ],
)
def test_mistake_is_reported_and_the_rest_taken(device, line, named):
    report = device.start(b"broker_user = door\n" + line)
    assert named in report and "hunter2" not in report
    assert line.splitlines()[-1] in device.file.read_bytes()
    assert '"broker_user":"door"' in device.text("data/system/settings.json")
    assert device.start(filled()) == ""


def test_network_settings_are_taken_as_people_type_them_and_go_when_emptied(device):
    typed = {
        "address": "192.168.1.20 / 255.255.255.0",
        "gateway": "192.168.1.1  # the router",
        "ntp": "Time.example.org, 192.168.1.2",
        "syslog": "Logs.example.org",
        "update_url": "HTTPS://example.org/new systems/doorsill.raucb?token=a%2Fb",
    }
    assert device.start(filled(**typed)) == ""
    for link in ("eth", "wlan"):
        lines = device.text(f"etc/systemd/network/10-{link}.network").splitlines()
        assert {"Address=192.168.1.20/24", "Gateway=192.168.1.1", "DNS=192.168.1.1", "DHCP=no"} <= set(lines)
        assert "NTP=time.example.org 192.168.1.2" in lines
    assert 'target="logs.example.org" port="514" protocol="udp"' in device.text("etc/doorsill-syslog.conf")
    assert device.text("etc/doorsill-update-url") == "https://example.org/new%20systems/doorsill.raucb?token=a%2Fb"
    assert {"doorsill-syslog.service", "doorsill-web-update.timer"} < set(device.text("run/doorsill-services").split())

    assert "/24" in device.start(filled(**typed | {"address": "192.168.1.21"}))
    assert "Address=192.168.1.20/24" in device.text("etc/systemd/network/10-eth.network")
    assert device.start(filled(dns="192.168.1.53; 2001:DB8::1")) == ""
    links = device.text("etc/systemd/network/10-eth.network")
    assert "DNS=192.168.1.53 2001:db8::1" in links and "DHCP=no" not in links
    assert device.start(filled()) == "" and not list(device.root.glob("etc/systemd/network/10-*"))
    assert device.text("run/doorsill-services").split() == ["doorsill.service", "mosquitto.service"]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *((name, name.encode()) for name in ("Caf\xe9\xa0Noir", "\U0001f469\u200d\U0001f373\U0001faff", "(taken)")),
        ('" #1\xa0"', " #1\xa0".encode()),
        ("hex:436166E900", b"Caf\xe9\0"),
    ],
    ids=ascii,
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_wifi_may_have_any_name(device, typed, name, encoding):
    text = filled(wifi_name=typed, wifi_password="with\xa0a gap", wifi_country="FR")
    for content in (text.encode(encoding), None):
        assert device.start(content) == ""
        assert f"ssid={name.hex()}\n" in device.text("etc/wpa_supplicant/wpa_supplicant-wlan0.conf")


def test_enterprise_wifi_stays_off_while_its_authority_cannot_be_read(device):
    wifi = device.root / "etc/wpa_supplicant/wpa_supplicant-wlan0.conf"
    text = filled(wifi_name="staff", wifi_country="GB", wifi_user="door", wifi_password="short", wifi_ca="ca.cer")
    assert "Wi-Fi is off" in device.start(text) and not wifi.exists()
    make_certificate(device.root, "ca")
    pem = device.text("ca.pem")
    for content in (ssl.PEM_cert_to_DER_cert(pem), pem.replace("\n", "\r\n").encode("utf-8-sig")):
        device.file.with_name("ca.cer").write_bytes(content)
        assert device.start() == "" and "authority.pem" in wifi.read_text()
        assert device.text("etc/wpa_supplicant/authority.pem") == pem
    assert "short" not in device.file.read_text()


def test_missing_or_huge_file_keeps_the_settings(device):
    device.start(filled(name="gate"))
    assert "plain text" in device.start(b"name = other\n" * 10_000)
    device.file.unlink()
    assert "doorsill.txt" in device.start()
    assert device.config().id == "gate"


def test_doubled_extension_is_taken(device):
    stray = device.file.with_name("doorsill.txt.txt")
    stray.write_text(filled(password="correct horse"))
    assert device.start(filled()) == ""
    assert device.admits("correct horse") and not stray.exists() and "horse" not in device.file.read_text()


def test_changes_on_the_page_stay_until_the_file_changes(device):
    device.start(filled(broker="one.example.org", password="correct horse"))
    config_file.edit(device.home / "appliance/doorsill.toml", {"mqtt": {"url": "mqtt://two.example.org"}})
    device.start()
    assert device.config().mqtt.url == "mqtt://two.example.org"
    device.start(filled(broker="three.example.org", password="battery staple"))
    assert device.config().mqtt.url == "mqtt://three.example.org"
    assert device.admits("battery staple") and not device.admits("correct horse")


@pytest.mark.parametrize("camera", ["", "realsense", "Orbbec", "orbbec:CP12", "serial:socket://bridge.local:6638"])
def test_camera_follows_its_line_and_stays_as_it_was_restored(device, camera):
    device.start(filled(camera="serial:/dev/ttyUSB0"))
    device.start(filled())
    assert device.start(filled(camera=camera)) == "" and device.config().source.uri == camera
    config_file.edit(device.home / "appliance/doorsill.toml", {"source": {"uri": "realsense:77"}})
    device.start()
    assert device.config().source.uri == "realsense:77"


def test_doors_follow_their_lines_and_changes_on_the_page_stay(device):
    def start(**doors):
        return device.start(filled(name="shop", **doors))

    assert start(door_2="back orbbec:1", door_4="Yard; serial:socket://Yard.local:23") == ""
    assert device.doors() == {"shop-back": "orbbec:1", "shop-yard": "serial:socket://yard.local:23"}
    board = Board(device.config())
    config_file.edit(board.file("back"), {"line": [{"points": [[0, 0], [1, 0]]}]})
    board.remove("yard")
    board.add("side", "orbbec:3")
    assert device.start() == "" and device.doors() == {"shop-back": "orbbec:1", "shop-side": "orbbec:3"}

    assert "belongs to the door side" in start(door_2="back, orbbec:3")
    assert "belongs to the door side" in device.start() and device.doors()["shop-back"] == "orbbec:1"
    assert start(door_2="back, orbbec:2", door_3="side, orbbec:3") == ""
    assert start(door_2="back, orbbec:3", door_3="side, orbbec:2") == ""
    assert device.doors() == {"shop-back": "orbbec:3", "shop-side": "orbbec:2"}

    assert "not understood" in device.start("dor_2 = back, orbbec:3") and len(device.doors()) == 2
    assert device.start("door_3 = side, orbbec:2") == "" and list(device.doors()) == ["shop-side"]
    assert start(door_4="back, orbbec:1") == "" and list(device.doors()) == ["shop-back"]
    assert len(board.settings("back").line) == 1


def test_page_and_broker_never_share_a_password(device):
    device.start(filled(password="correct horse", broker_password="battery staple"))
    assert "must differ" in device.start("broker_password = correct horse")
    assert "must differ" in device.start("password = battery staple")
    assert device.admits("correct horse")


def test_both_roles_keep_apart(device):
    assert device.start(filled(name="hall", role="Both", password="correct horse")) == ""
    site = device.config("aggregator")
    assert (site.id, site.web.listen, site.appliance[0].id) == ("hall-site", "0.0.0.0:8443", "hall")
    assert site.state_dir != device.config().state_dir
    assert "doorsill-aggregator.service" in device.text("run/doorsill-services")


@pytest.mark.parametrize("commands", ["", "Yes"])
def test_on_its_own_broker_a_dashboard_only_reads_unless_it_may_command(device, commands):
    passwords = {
        "password": "correct horse",
        "broker_password": "battery: staple",
        "device_password": "for the neighbours",
    }
    assert device.start(filled(**passwords, dashboard_commands=commands)) == ""
    assert "for the neighbours" not in device.file.read_text()
    own, etc = device.config().mqtt, device.root / "etc/mosquitto"
    rules = [line for line in device.text("etc/mosquitto/own.conf").splitlines() if "/run/" in line or "anon" in line]
    with Broker(device.root, settings="\n".join(rules).replace("/run/mosquitto", str(etc))) as broker:

        def may_write(user, password):
            with closing(Connection(MqttConfig(broker.url, user, password), "test")) as connection:
                names = ("doorsill/door/line/main", "homeassistant/device/door/config", "doorsill/door/command/pause")
                for name in names:
                    connection.publish(name, user.encode(), qos=1)
                connection.wait_until(lambda: len(connection.answers) == len(names), 30)
                return [not refusal for _, refusal in connection.answers]

        heard = broker.listen(prepare=lambda client: client.username_pw_set("dashboard", "battery: staple"))
        assert may_write("dashboard", "battery: staple") == [False, False, bool(commands)]
        assert may_write(own.username, own.password) == may_write("device", "for the neighbours") == [True] * 3
        heard.wait("doorsill/door/line/main", lambda payload: payload == b"device")
        for user, password in ((own.username, own.password), ("device", "for the neighbours")):
            login = methodcaller("username_pw_set", user, password)
            for wanted, topic in (("+/rows", "shop/rows"), ("+/lines", "shop/lines"), ("shop/#", "shop/wants")):
                reader = broker.listen(f"doorsill/{wanted}", prepare=login)  # under a random client id
                reader.publish(f"doorsill/{topic}", "read back")
                reader.wait(f"doorsill/{topic}")
        with pytest.raises(DoorsillError, match="refused the login"):
            may_write("dashboard", "correct horse")
