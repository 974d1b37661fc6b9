"""The text of doorsill.txt: what it sets, what is wrong with it, and the same text without its secrets."""

import base64
import codecs
import re
import zoneinfo
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from doorsill.board.board import MAX_DOORS, key_of
from doorsill.board.reservations import one_camera
from doorsill.config import MqttConfig
from doorsill.errors import DoorsillError
from doorsill.web.credentials import MAX_PASSWORD_LENGTH, MIN_PASSWORD_LENGTH

TAKEN = "(taken)"
SECRETS = ("password", "wifi_password", "broker_password", "device_password")
FREE_TEXT = (*SECRETS, "wifi_name", "broker_user")
DOORS = tuple(f"door_{number}" for number in range(2, MAX_DOORS + 1))
COMMENT = re.compile(r"\s+#.*")
QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
SETTING = re.compile(r"\s*([A-Za-z][\w -]*?)\s*[=:](.*)")


def _matching(pattern: str, remedy: str, tidy: Callable[[str], str] = str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, tidy(value), re.ASCII):
            raise DoorsillError(remedy)
        return tidy(value)

    return check


def _wifi_name(value: str) -> str:
    if len(value.encode()) > 32:
        raise DoorsillError("is longer than a network's name can be")
    return value


def _time_zone(value: str) -> str:
    for zone in zoneinfo.available_timezones():
        if zone.lower() == value.lower().replace(" ", "_"):
            return zone
    raise DoorsillError("is not a known zone; write one such as Europe/London or America/New_York")


def _broker(value: str) -> str:
    if "@" in value:
        raise DoorsillError("must not hold a login; put that in broker_user and broker_password")
    remedy = DoorsillError("must look like mqtt://HOST:1883 or mqtts://HOST:8883")
    if re.search(r"\s", value):
        raise remedy
    try:
        return MqttConfig(value if "://" in value else f"mqtt://{value}").url
    except DoorsillError:
        raise remedy from None


def _camera(value: str) -> str:
    if re.fullmatch(r"(?i)realsense|orbbec|serial:/dev/\S+", value, re.ASCII):
        return value
    try:
        return one_camera(value)
    except DoorsillError:
        raise DoorsillError(
            "must be empty, realsense, orbbec, either with :SERIAL, serial:/dev/DEVICE or serial:socket://HOST:PORT"
        ) from None


def _door(value: str) -> str:
    if not (parts := re.fullmatch(r"(?i)(.+?)[\s,;]+((realsense|orbbec|serial) *:.*)", value)):
        raise DoorsillError("needs a name and one camera, such as: back door, realsense:123456789012")
    try:
        key_of(parts[1])
        return f"{parts[1]}, {one_camera(parts[2])}"
    except DoorsillError as error:
        raise DoorsillError(f"is not taken: {error}") from None


def _ssh_key(value: str) -> str:
    kind, _, rest = value.partition(" ")
    encoded = rest.strip().partition(" ")[0]
    try:
        key = base64.b64decode(encoded, validate=True)
    except ValueError:
        key = b""
    if len(key) < 51 or not key[4:].startswith(kind.encode()):
        raise DoorsillError("must be the whole line of a .pub file, which starts like ssh-ed25519 AAAA")
    return f"{kind} {encoded}"


# Each returns the value in its proper form, or says what it must be. No message repeats a value: it may be a secret.
CHECKS: dict[str, Callable[[str], str]] = {
    "name": _matching(
        r"[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?",
        "may have up to 50 letters a-z, digits and hyphens, such as front-door",
        lambda value: value.lower().removesuffix(".local"),
    ),
    "password": _matching(
        f".{{{MIN_PASSWORD_LENGTH},{MAX_PASSWORD_LENGTH}}}",
        f"must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters",
    ),
    "wifi_name": _wifi_name,
    "wifi_password": _matching(r".{8,63}|[0-9a-fA-F]{64}", "must have 8 to 63 characters"),
    "wifi_country": _matching(
        r"[A-Z]{2}", "must be two letters, such as GB, DE or US", lambda value: value.upper().replace("UK", "GB")
    ),
    "time_zone": _time_zone,
    "broker": _broker,
    "broker_user": _matching(r"[^:#][^:]{0,255}", "must have at most 256 characters, no colon, and no # in front"),
    "broker_password": _matching(r".{1,1024}", "must have at most 1024 characters"),
    "dashboard_commands": _matching(r"yes|no", "must be yes or no", str.lower),
    "device_password": _matching(r".{8,1024}", "must have 8 to 1024 characters"),
    "role": _matching(r"appliance|aggregator|both", "must be appliance, aggregator or both", str.lower),
    "camera": _camera,
    **dict.fromkeys(DOORS, _door),
    "ssh_key": _ssh_key,
}
_KEYS = {key.replace("_", ""): key for key in CHECKS}


@dataclass
class Form:
    lines: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # "" where a line is left empty
    places: dict[str, list[int]] = field(default_factory=dict)  # indices of the lines that gave each key a value
    problems: list[str] = field(default_factory=list)

    def refuse(self, key: str, reason: str) -> None:
        """Report a key, and leave it as it was before."""
        self.values.pop(key, None)
        self.problems.append(f"Line {self.places[key][-1] + 1}: {key} {reason}.")

    def without_secrets(self) -> bytes | None:
        """The file to write back, or None if no secret was taken. A refused one stays, for its owner to correct."""
        taken = {i: key for key in SECRETS if self.values.get(key, "") not in ("", TAKEN) for i in self.places[key]}
        if not taken:
            return None
        lines = [f"{taken[i]} = {TAKEN}" if i in taken else line for i, line in enumerate(self.lines)]
        return "\r\n".join(lines).encode(errors="surrogateescape")


def read_form(content: bytes, known: Mapping[str, str]) -> Form:
    """`known` has the secrets that were taken before."""
    # Notepad's "Unicode" is UTF-16.
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    form = Form(re.split(r"\r\n|\r|\n", text))
    written: dict[str, set[str]] = {}
    unclear: set[str] = set()
    for index, line in enumerate(form.lines):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        match = SETTING.fullmatch(line)
        key = match and _KEYS.get(re.sub(r"[ _-]", "", match[1].lower()))
        if not (match and key):
            form.problems.append(
                f"Line {index + 1}: not understood. Write KEY = VALUE with one of: {', '.join(CHECKS)}."
            )
            continue
        value = (match[2] if key in FREE_TEXT else COMMENT.sub("", match[2])).strip()
        if len(value) > 1 and value[0] + value[-1] in QUOTES:
            value = value[1:-1]
        elif COMMENT.search(value) or value.startswith("# "):
            unclear.add(key)
        form.values[key] = ""
        if value:
            written.setdefault(key, set()).add(value)
            form.places.setdefault(key, []).append(index)

    for key, values in written.items():
        value, *others = values - {TAKEN} or values
        try:
            if key in unclear:
                raise DoorsillError('has a # that may start a comment; remove that, or put the value in "quotes"')
            if others:
                raise DoorsillError("is given twice; keep one line")
            if not value.isprintable():
                raise DoorsillError("has a character that cannot be read; type it again, and save the file as UTF-8")
            if value == TAKEN and not known.get(key):
                raise DoorsillError("was taken by another card, not this one; write it again")
            form.values[key] = value if value == TAKEN and key in SECRETS else CHECKS[key](value)
        except DoorsillError as error:
            form.refuse(key, str(error))
    return form
