"""python -m first_boot [ROOT]. Each step is on the card before the next, so a power cut only repeats work."""

import errno
import os
import re
import secrets
import sys
from pathlib import Path

import msgspec

from doorsill.errors import DoorsillError
from doorsill.files import write_atomically
from first_boot.form import CHECKS, DOORS, SECRETS, TAKEN, WIFI_KEY, Form, read_form
from first_boot.network import configure_network
from first_boot.services import Services
from first_boot.system import DEVICE_USER, OWN_USER, configure_system, roles

MAX_FILE_BYTES = 65536
MAX_PROBLEMS = 20
SECTOR_BYTES = 512
BROKER_PASSWORDS = ("broker_password", "device_password")
NEEDS = [  # the first is of no use without the second
    ("wifi_name", "wifi_country"),
    ("wifi_password", "wifi_name"),
    ("wifi_user", "wifi_password"),
    ("wifi_ca", "wifi_user"),
    ("wifi_server", "wifi_user"),
    ("gateway", "address"),
]


class Memory(msgspec.Struct):
    """What earlier starts took from the file."""

    format: int = 1
    settings: dict[str, str] = {}
    configured: dict[str, dict[str, object]] = {}


def main(root: Path) -> None:
    card = root / "boot/card"
    store = root / "data/system/settings.json"
    stored = store.read_bytes() if store.exists() else b"{}"
    memory = msgspec.json.decode(stored, type=Memory)
    made = {"made_name": f"doorsill-{secrets.token_hex(3)}", "own_broker_password": secrets.token_hex(16)}
    settings = memory.settings = dict.fromkeys(CHECKS, "") | made | memory.settings
    services = Services(root / "var/lib/doorsill")

    # Windows hides extensions, so "doorsill.txt" typed into its Save box becomes this.
    stray = card / "doorsill.txt.txt"
    form = _read(stray if stray.exists() else card / "doorsill.txt", settings)
    last_camera = settings["camera"]
    _take(form, settings, services)
    if settings["camera"] != last_camera:
        memory.configured.get("appliance", {}).pop("source", None)
    for role in roles(settings):
        try:
            memory.configured[role] = services.configure(role, settings, memory.configured.get(role, {}))
            if role == "appliance":
                before = memory.configured.get("doors", {})
                memory.configured["doors"] = services.configure_doors(settings, before, form.problems)
        except (DoorsillError, OSError) as error:
            form.problems.append(str(error))
    if (encoded := msgspec.json.encode(memory)) != stored:
        write_atomically(store, encoded)
    configure_system(root, settings)
    configure_network(root, settings, form.problems)

    print(*form.problems[:MAX_PROBLEMS], sep="\n")
    try:
        if stray.exists():
            stray.replace(card / "doorsill.txt")
        _answer(card, form)
    except OSError as error:
        print(f"Cannot write to the card's first partition: {error.strerror}")


def _read(path: Path, settings: dict[str, str]) -> Form:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            return Form(problems=[f"doorsill.txt is over {MAX_FILE_BYTES // 1024} kB; save it as plain text."])
        return read_form(path.read_bytes(), settings)
    except OSError as error:
        return Form(problems=[f"doorsill.txt: {error.strerror}; put a text file of that name beside this one."])


def _take(form: Form, settings: dict[str, str], services: Services) -> None:
    def fresh(key: str) -> str:
        return "" if form.values.get(key) == TAKEN else form.values.get(key, "")

    def will_be(key: str) -> str:
        return settings[key] if form.values.get(key, TAKEN) == TAKEN else form.values[key]

    password = fresh("password")
    shared = "must differ from {}, so that one login does not open another"
    for key, other in (BROKER_PASSWORDS[::-1], BROKER_PASSWORDS):
        if fresh(key) and (fresh(key) == password if password else services.is_password(fresh(key))):
            form.refuse(key, shared.format("password"))
        elif fresh(key) and fresh(key) == will_be(other):
            form.refuse(key, shared.format(other))
    if not will_be("broker") and fresh("broker_user") in (OWN_USER, DEVICE_USER):
        form.refuse("broker_user", "names a login that may write counts; give the dashboards another")
    is_shared_key = fresh("wifi_password") and not will_be("wifi_user")
    if is_shared_key and not re.fullmatch(f".{{8,63}}|{WIFI_KEY}", fresh("wifi_password")):
        form.refuse("wifi_password", "must have 8 to 63 characters, unless wifi_user is given")
    if form.values and not form.problems:  # then a door's line is missing because it was deleted
        settings |= dict.fromkeys(DOORS, "")
    kept = {"password", *(key for key in SECRETS if form.values.get(key) == TAKEN)}
    settings |= {key: value for key, value in form.values.items() if key not in kept}
    if password and (same := [key for key in BROKER_PASSWORDS if settings[key] == password]):
        form.refuse("password", shared.format(same[0]))
    elif password:
        try:
            services.set_password(password)
            settings["password"] = TAKEN  # only its hash is kept
        except OSError as error:
            form.refuse("password", f"could not be stored: {error.strerror}")

    for given, needed in NEEDS:
        if settings[given] and not settings[needed]:
            form.problems.append(f"{given} is set, so {needed} is needed too.")
    if settings["broker"] and settings["broker_password"] and not settings["broker_user"]:
        form.problems.append("broker_password is set, so broker_user is needed too.")


def _answer(card: Path, form: Form) -> None:
    report = card / "doorsill-problems.txt"
    if form.problems:
        lines = [*form.problems[:MAX_PROBLEMS], "", "The rest was taken. Correct doorsill.txt and start the Pi again."]
        text = "\r\n".join(lines).encode()
        if not report.exists() or report.read_bytes() != text:
            write_atomically(report, text)
    else:
        report.unlink(missing_ok=True)
    if cleaned := form.without_secrets():
        (card / ".wiping").touch()
        write_atomically(card / "doorsill.txt", cleaned)
    if (card / ".wiping").exists():
        _wipe_free_space(card)


def _wipe_free_space(card: Path) -> None:
    """Every save by an editor leaves the old text in the partition's free space."""
    if card.is_mount():
        with open(card / ".wiping", "wb", buffering=0) as zeros:
            # A large write that fails leaves the last few sectors, and those are the ones freed last.
            for size_bytes in (1 << 20, SECTOR_BYTES):
                try:
                    while True:
                        zeros.write(bytes(size_bytes))
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise
            os.fsync(zeros.fileno())
    (card / ".wiping").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "/"))
