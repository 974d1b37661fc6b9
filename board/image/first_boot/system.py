"""Writes the system's own files from the settings. /etc is in memory, so this happens at every start."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path

from doorsill.files import write_atomically
from doorsill.mqtt.topics import HOME_ASSISTANT_BIRTH

OWN_USER = "doorsill-itself"
DEVICE_USER = "device"
DASHBOARD_USER = "dashboard"
SERVICES = {"appliance": "doorsill.service", "aggregator": "doorsill-aggregator.service"}


def roles(settings: Mapping[str, str]) -> list[str]:
    return list(SERVICES) if settings["role"] == "both" else [settings["role"] or "appliance"]


def configure_system(root: Path, settings: Mapping[str, str]) -> None:
    """Also lists, in /run/doorsill-services, the services that are to run."""
    etc = root / "etc"
    services = [SERVICES[role] for role in roles(settings)]
    (etc / "hostname").write_text(f"{settings['name'] or 'doorsill'}\n")
    (etc / "localtime").unlink(missing_ok=True)
    (etc / "localtime").symlink_to(f"/usr/share/zoneinfo/{settings['time_zone'] or 'Etc/UTC'}")
    if settings["ssh_key"]:
        (etc / "ssh/authorized_keys").write_text(settings["ssh_key"] + "\n")
        services.append("ssh.service")
    if settings["syslog"]:
        services.append("doorsill-syslog.service")
    write_atomically(etc / "doorsill-update-url", settings["update_url"].encode())
    if settings["update_url"]:
        services.append("doorsill-web-update.timer")
    if not settings["broker"]:
        _own_broker(etc / "mosquitto", settings)
        services.append("mosquitto.service")
    (root / "run/doorsill-services").write_text("\n".join(services) + "\n")


def _own_broker(folder: Path, settings: Mapping[str, str]) -> None:
    logins = {OWN_USER: (settings["own_broker_password"], ["readwrite #"])}
    if settings["device_password"]:
        logins[DEVICE_USER] = settings["device_password"], ["readwrite #"]
    if settings["broker_password"]:
        rights = ["read #"]
        if settings["dashboard_commands"] == "yes":
            rights += ["write doorsill/+/command/#", f"write {HOME_ASSISTANT_BIRTH}"]
        logins.setdefault(settings["broker_user"] or DASHBOARD_USER, (settings["broker_password"], rights))
    passwords = rules = ""
    for user, (password, rights) in logins.items():
        passwords += f"{user}:{_hash(password)}\n"
        rules += f"user {user}\n" + "".join(f"topic {right}\n" for right in rights)
    write_atomically(folder / "logins", passwords.encode())
    (folder / "rights").write_text(rules, encoding="utf-8")
    (folder / "own.conf").write_text(
        f"listener 1883 {'' if len(logins) > 1 else '127.0.0.1'}\n"
        "allow_anonymous false\npassword_file /run/mosquitto/logins\nacl_file /run/mosquitto/rights\n"
        "max_packet_size 1000000\npersistence true\npersistence_location /var/lib/mosquitto/\n"
    )


def _hash(password: str) -> str:
    """As mosquitto_passwd writes it."""
    salt, rounds = secrets.token_bytes(12), 1000
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, rounds)
    return f"$7${rounds}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"
