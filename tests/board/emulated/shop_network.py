"""A shop's Wi-Fi and servers, in a network namespace within the emulated board, on the kernel's simulated radios.

They are the real hostapd, dnsmasq, chrony and rsyslog, from the root that `build-servers` makes.
"""

import os
from pathlib import Path

from pi import PATIENCE_S, run

from helpers.broker import wait_for

PROJECT = Path(__file__).resolve().parents[3]
ROOT = "/run/shop"
SERVERS = "198.51.100.1"  # outside the radio's network, so that only the gateway leads there
DNSMASQ = f"""user=root
group=root
no-resolv
no-hosts
pid-file
dhcp-leasefile=/tmp/leases
dhcp-range=192.0.2.100,192.0.2.199,1h
dhcp-option=3
dhcp-option=6
local=/#/
host-record=time.shop.example,logs.shop.example,{SERVERS}
"""
CHRONY = "local stratum 3\nallow\ncmdport 0\nbindcmdaddress /\npidfile /tmp/chrony.pid\n"
RSYSLOG = """module(load="imudp")
module(load="imtcp")
input(type="imudp" port="514")
input(type="imtcp" port="514")
template(name="line" type="string" string="%inputname% %fromhost-ip% %hostname% %app-name% %msg%\\n")
action(type="omfile" file="/tmp/log" template="line")
"""


def load_radios(pi, count):
    """The image leaves the simulated radio out, so it comes from the kernel's package."""
    modules = next(line for line in (PROJECT / "board/pins/kernel.txt").open() if "linux-modules" in line).split()[0]
    package = next(Path(os.environ["CACHE"]).glob(f"downloads/{modules}-*"))
    unpack = f"dpkg-deb --fsys-tarfile '{package}' | tar -xO --wildcards '*/mac80211_hwsim.ko.xz' | xz -d"
    load = f"cat > /run/radio.ko && modprobe mac80211 && insmod /run/radio.ko radios={count} mlo=1"
    pi.ssh(load, input=run("sh", "-c", unpack))


class ShopNetwork:
    log = f"{ROOT}/tmp/log"

    def __init__(self, pi):
        self.pi = pi
        pi.ssh("cat > /data/servers.squashfs", input=Path(os.environ["SERVERS"]).read_bytes())
        load_radios(pi, 2)
        pi.ssh(f"""set -e
            mkdir {ROOT}
            mount -o loop,ro /data/servers.squashfs {ROOT}
            mount -t tmpfs tmp {ROOT}/tmp
            mount --bind /dev {ROOT}/dev
            mount -t proc proc {ROOT}/proc
            ip netns add shop
            iw phy $(cat /sys/class/net/wlan1/phy80211/name) set netns name shop
            ip -n shop link set lo up
            ip -n shop address add 192.0.2.1/24 dev wlan1
            ip -n shop address add {SERVERS}/32 dev lo""")
        self._start("dnsmasq", "--keep-in-foreground --conf-file=", DNSMASQ)
        self._start("chronyd", "-d -x -u root -f ", CHRONY)  # -x leaves alone the clock, which is the board's too
        self._start("rsyslogd", "-n -iNONE -f ", RSYSLOG)

    def start_access_point(self, name, security):
        radio = f"interface=wlan1\nctrl_interface=/tmp/control\nssid2={name.encode().hex()}\nhw_mode=g\nchannel=6"
        self._start("hostapd", "", f"{radio}\nwpa=2\nrsn_pairwise=CCMP\n{security}\n")
        self.pi.ssh("systemctl restart wpa_supplicant@wlan0")  # or it would wait ever longer between its tries

    def start_enterprise_access_point(self, name, certificate, method, user, password):
        """`certificate` is the path of a .pem and a .key, less that ending."""
        for ending in ("pem", "key"):
            self._write(f"server.{ending}", Path(f"{certificate}.{ending}").read_text())
        self._write("users", f'* {method}\n"{user}" MSCHAPV2,TTLS-MSCHAPV2 "{password}" [2]\n')
        files = "eap_user_file=/tmp/users\nserver_cert=/tmp/server.pem\nprivate_key=/tmp/server.key"
        self.start_access_point(name, f"wpa_key_mgmt=WPA-EAP\nieee8021x=1\neap_server=1\n{files}")

    def station(self):
        """What the access point knows of the board, once it has let it in."""
        ask = f"ip netns exec shop chroot {ROOT} /usr/sbin/hostapd_cli -p /tmp/control all_sta"
        known = dict(line.split("=", 1) for line in self.pi.try_ssh(ask).stdout.decode().splitlines() if "=" in line)
        return known if "[AUTHORIZED]" in known.get("flags", "") else None

    def await_station(self):
        story = "journalctl --lines=40 --unit='shop-*' --unit='wpa_supplicant*'"
        return wait_for(self.station, PATIENCE_S, lambda: f"the board to join:\n{self.pi.ssh(story)}")

    def stop(self, program):
        self.pi.try_ssh(f"systemctl stop shop-{program}")

    def close(self):
        self.pi.ssh("systemctl stop 'shop-*' && rmmod mac80211_hwsim && rm /data/servers.squashfs")

    def _write(self, name, text):
        self.pi.ssh(f"cat > {ROOT}/tmp/{name}", input=text.encode())

    def _start(self, program, options, settings):
        self.stop(program)
        self._write(f"{program}.conf", settings)
        command = f"ip netns exec shop chroot {ROOT} /usr/sbin/{program} {options}/tmp/{program}.conf"
        self.pi.ssh(f"systemd-run --collect --unit=shop-{program} {command}")
