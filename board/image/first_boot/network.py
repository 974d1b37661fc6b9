"""Writes the settings of the links, the radio and the log's forwarding, and checks those that depend on each other."""

import hashlib
import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from doorsill.files import write_atomically
from first_boot.form import WIFI_KEY, wifi_name_bytes

LINK_METRICS = {"eth": 100, "wlan": 600}  # with both up, the cable carries the traffic
PUBLIC_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
WIFI_AUTHORITY = "/etc/wpa_supplicant/authority.pem"


def configure_network(root: Path, settings: Mapping[str, str], problems: list[str]) -> None:
    if any(settings[key] for key in ("address", "dns", "ntp")):
        _links(root / "etc/systemd/network", settings, problems)
    if settings["wifi_name"]:
        _wifi(root, settings, problems)
    if settings["syslog"]:
        (root / "etc/doorsill-syslog.conf").write_text(_syslog(settings["syslog"]))


def _links(folder: Path, settings: Mapping[str, str], problems: list[str]) -> None:
    """Each file is the image's dhcp.network with later lines, which override. Its name sorts first, so it is chosen."""
    address = settings["address"]
    gateway = settings["gateway"] if address else ""
    if gateway and not _can_reach(gateway, address):
        problems.append("gateway is not taken: it must be another address within the network that address gives.")
        gateway = ""
    name_servers = settings["dns"] or gateway
    for link, metric in LINK_METRICS.items():
        lines = ["[Match]", "Name=", f"Name={link}*"]
        if address:
            lines += ["[Network]", f"DHCP={'ipv4' if ':' in address else 'no'}"]
            lines += ["[Address]", f"Address={address}", f"RouteMetric={metric}"]
        if gateway:
            lines += ["[Route]", f"Gateway={gateway}", f"Metric={metric}"]
        for key, servers in (("DNS", name_servers), ("NTP", settings["ntp"])):
            if servers:
                lines += ["[Network]", f"{key}={servers}", "[DHCPv4]", f"Use{key}=no", "[DHCPv6]", f"Use{key}=no"]
        (folder / f"10-{link}.network").write_text((folder / "dhcp.network").read_text() + "\n".join(lines) + "\n")


def _can_reach(gateway: str, address: str) -> bool:
    router = ipaddress.ip_address(gateway)
    own = ipaddress.ip_interface(address)
    return router != own.ip and (router in own.network or (router.version == 6 and router.is_link_local))


def _wifi(root: Path, settings: Mapping[str, str], problems: list[str]) -> None:
    """What the owner typed is written in hexadecimal, so that none of it needs quoting."""
    name = wifi_name_bytes(settings["wifi_name"])
    password = settings["wifi_password"]
    if settings["wifi_user"]:
        if settings["wifi_ca"] and not _copy_authority(root, settings["wifi_ca"], problems):
            return  # rather than give the password to a server that cannot be checked
        ways = [_enterprise(settings)]
    elif re.fullmatch(WIFI_KEY, password):
        ways = [[f"psk={password}"]]
    elif password:
        key = hashlib.pbkdf2_hmac("sha1", password.encode(), name, 4096, 32).hex()
        # Where a network offers both, WPA2 comes first: the Pi's radio has a long record with it, and not with WPA3.
        wpa2 = [f"psk={key}", "priority=1"]
        wpa3 = [f"psk={key}", f"sae_password={password.encode().hex()}", "key_mgmt=SAE WPA-PSK-SHA256 WPA-PSK"]
        ways = [wpa2, [*wpa3, "ieee80211w=2"]]
    else:
        ways = [["key_mgmt=NONE"]]
    lines = [f"country={settings['wifi_country'] or '00'}", "sae_pwe=2"]  # 2 allows both of WPA3's handshakes
    for way in ways:
        lines += ["network={", f"ssid={name.hex()}", "scan_ssid=1", *way, "}"]
    write_atomically(root / "etc/wpa_supplicant/wpa_supplicant-wlan0.conf", "\n".join([*lines, ""]).encode())


def _enterprise(settings: Mapping[str, str]) -> list[str]:
    lines = [
        "key_mgmt=WPA-EAP WPA-EAP-SHA256",
        "ieee80211w=1",
        "eap=PEAP TTLS",
        'phase2="auth=MSCHAPV2"',
        # The board learns the time from this network, so it cannot yet judge a certificate's dates.
        'phase1="tls_disable_time_checks=1"',
        f"identity={settings['wifi_user'].encode().hex()}",
        f"password={settings['wifi_password'].encode().hex()}",
    ]
    if settings["wifi_ca"] or settings["wifi_server"]:
        lines.append(f'ca_cert="{WIFI_AUTHORITY if settings["wifi_ca"] else PUBLIC_AUTHORITIES}"')
    if settings["wifi_server"]:
        lines.append(f'domain_suffix_match="{settings["wifi_server"]}"')
    return lines


def _copy_authority(root: Path, file_name: str, problems: list[str]) -> bool:
    try:
        content = (root / "boot/card" / file_name).read_bytes()
        is_text = b"-----BEGIN" in content
        certificates = (
            x509.load_pem_x509_certificates(content) if is_text else [x509.load_der_x509_certificate(content)]
        )
    except (OSError, ValueError):
        problems.append("Wi-Fi is off: wifi_ca must name a certificate (.pem, .crt or .cer) beside doorsill.txt.")
        return False
    (root / WIFI_AUTHORITY.lstrip("/")).write_bytes(b"".join(it.public_bytes(Encoding.PEM) for it in certificates))
    return True


def _syslog(address: str) -> str:
    """It reads the journal from its start, and waits for a network that is not up yet."""
    url = urlsplit(address)
    return (
        'global(workDirectory="/run/doorsill-syslog")\n'
        'module(load="imjournal" StateFile="position" FileCreateMode="0600")\n'
        f'*.info action(type="omfwd" target="{url.hostname}" port="{url.port}" protocol="{url.scheme}"\n'
        '  template="RSYSLOG_SyslogProtocol23Format" action.resumeRetryCount="-1" action.resumeInterval="5")\n'
    )
