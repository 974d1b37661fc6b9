"""Starts the container: carries the add-on's options, or the DOORSILL_ variables, into /data/doorsill.toml.

What is given is applied at every start. What is not given is left to the page.
"""

import http.client
import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from doorsill.config.file import edit, load
from doorsill.config.schema import Config, Role
from doorsill.errors import DoorsillError
from doorsill.files import write_atomically
from doorsill.web.credentials import Credentials

FILE = Path("/data/doorsill.toml")
ADD_ON_OPTIONS = Path("/data/options.json")
OPTIONS = ("role", "name", "camera", "password", "broker", "broker_user", "broker_password")
ROLES: dict[str, tuple[Role, str]] = {"appliance": ("appliance", "run"), "aggregator": ("site", "aggregate")}
NEW_FILE = b'state_dir = "state"\n\n[mqtt]\nurl = ""\n'
SUPERVISOR_PATIENCE_S = 20


def main() -> None:
    token = os.environ.pop("SUPERVISOR_TOKEN", "")
    if token:
        options = json.loads(ADD_ON_OPTIONS.read_bytes())
    else:
        options = {name: os.environ.pop(f"DOORSILL_{name.upper()}", "") for name in OPTIONS}
    given = {name: value for name, value in options.items() if value}
    if (role_name := given.get("role", "appliance").lower()) not in ROLES:
        raise DoorsillError("the role must be appliance or aggregator")
    role, command = ROLES[role_name]

    if not FILE.exists():
        write_atomically(FILE, NEW_FILE)
    current = load(FILE, role)
    credentials = Credentials(current.state_dir)
    if "password" in given:
        credentials.set_password(given["password"])
    changes = _changes(given)
    if not credentials.has_password():
        changes["web"] = {"listen": "127.0.0.1:8080"}
        if not token:
            print("doorsill: nobody can open the page until DOORSILL_PASSWORD is set", file=sys.stderr)
    elif current.web.listen == Config().web.listen:
        changes["web"] = {"listen": "0.0.0.0:8443"}
    if token and (broker := _supervisors_broker(token)) and current.mqtt.url in ("", broker["url"]):
        changes["mqtt"] = broker
    edit(FILE, changes, role)
    os.execv("/usr/bin/doorsill", ["doorsill", command, "--config", str(FILE)])


def _changes(given: dict[str, str]) -> dict[str, object]:
    changes: dict[str, object] = {}
    if "name" in given:
        changes["id"] = given["name"]
    if "camera" in given:
        changes["source"] = {"uri": given["camera"]}
    if "broker" in given:
        url = given["broker"] if "://" in given["broker"] else f"mqtt://{given['broker']}"
        changes["mqtt"] = {"url": url, "username": given.get("broker_user"), "password": given.get("broker_password")}
    return changes


def _supervisors_broker(token: str) -> dict[str, Any] | None:
    """That of the Mosquitto add-on, with the login that Home Assistant keeps for add-ons."""
    try:
        with closing(http.client.HTTPConnection("supervisor", timeout=SUPERVISOR_PATIENCE_S)) as supervisor:
            supervisor.request("GET", "/services/mqtt", headers={"Authorization": f"Bearer {token}"})
            service = json.load(supervisor.getresponse())["data"]
        url = f"{'mqtts' if service.get('ssl') else 'mqtt'}://{service['host']}:{service['port']}"
    except (OSError, http.client.HTTPException, ValueError, KeyError):
        print("doorsill: Home Assistant names no broker; start its Mosquitto add-on, then this one", file=sys.stderr)
        return None
    return {"url": url, "username": service.get("username"), "password": service.get("password")}


if __name__ == "__main__":
    try:
        main()
    except (DoorsillError, OSError) as error:
        sys.exit(f"doorsill: {error}")
