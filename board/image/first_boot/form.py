"""The text of doorsill.txt: what it sets, what is wrong with it, and the same text without its secrets."""

import base64
import codecs
import ipaddress
import re
import zoneinfo
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from doorsill.board.board import MAX_DOORS, key_of
from doorsill.board.reservations import one_camera
from doorsill.config.schema import MqttConfig
from doorsill.errors import DoorsillError
from doorsill.uris import DEVICE_KINDS, USB_MAKES
from doorsill.web.credentials import MAX_PASSWORD_LENGTH, MIN_PASSWORD_LENGTH

TAKEN = "(taken)"
SECRETS = ("password", "wifi_password", "broker_password", "device_password")
FREE_TEXT = (*SECRETS, "wifi_name", "wifi_user", "broker_user")
# Others chose these, so they may hold what shows as nothing or as a space, such as the joiner within an emoji.
ANY_CHARACTERS = ("wifi_name", "wifi_user", "wifi_password")
UNDECODED = re.compile("[\ud800-\udfff\ufffd]")
WIFI_KEY = r"[0-9a-fA-F]{64}"
HOST_NAME = r"([a-z0-9_]([a-z0-9_-]{0,62})\.)*[a-z][a-z0-9-]{0,62}\.?"
SYSLOG_PORT = 514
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


def wifi_name_bytes(name: str) -> bytes:
    """A name is any bytes. One that is not UTF-8 is written as hex:436166e9."""
    in_hex = re.fullmatch(r"hex:((?:[0-9a-fA-F]{2})+)", name)
    return bytes.fromhex(in_hex[1]) if in_hex else name.encode()


def _wifi_name(value: str) -> str:
    if len(wifi_name_bytes(value)) > 32:
        raise DoorsillError("is longer than the 32 bytes that a network's name can have")
    return value


def _address(value: str) -> str:
    with suppress(ValueError):
        own = ipaddress.ip_interface(re.sub(r"\s*/\s*|\s+", "/", value))
        edges = (own.network.network_address, own.network.broadcast_address)
        is_host = own.ip not in edges or own.network.num_addresses == 2
        if is_host and not (own.ip.is_loopback or own.ip.is_multicast or "%" in value):
            return str(own)
    raise DoorsillError("must be this device's address and its network's size, such as 192.168.1.20/24")


def _ip_address(value: str) -> str:
    with suppress(ValueError):
        if "%" not in value:
            return str(ipaddress.ip_address(value))
    raise DoorsillError("takes addresses in digits, such as 192.168.1.1")


def _host(value: str) -> str:
    if re.fullmatch(HOST_NAME, value.lower(), re.ASCII):
        return value.lower()
    try:
        return _ip_address(value)
    except DoorsillError:
        raise DoorsillError("takes names or addresses, such as time.example.org or 192.168.1.1") from None


def _several(check: Callable[[str], str]) -> Callable[[str], str]:
    return lambda value: " ".join(map(check, re.findall(r"[^\s,;]+", value)))


def _syslog(value: str) -> str:
    with suppress(ValueError, DoorsillError):
        url = urlsplit(value if "://" in value else f"udp://{value}")
        host = _host(url.hostname or "")
        if url.scheme in ("udp", "tcp") and not (url.path.strip("/") or url.query or url.username):
            return f"{url.scheme}://{f'[{host}]' if ':' in host else host}:{url.port or SYSLOG_PORT}"
    raise DoorsillError("must look like HOST, HOST:514 or tcp://HOST:514")


def _update_url(value: str) -> str:
    if re.match(r"[^/]*//[^/]*@", value):
        raise DoorsillError("must not hold a login; a bundle is signed, and holds no secret")
    with suppress(ValueError):
        url = urlsplit(value)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.path.rpartition("/")[2]:
            return url._replace(path=quote(url.path, safe="/%:@!$&'()*+,;=")).geturl()
    raise DoorsillError("must be the address of a bundle, such as https://example.org/doorsill.raucb")


def _time_zone(value: str) -> str:
    for zone in zoneinfo.available_timezones():
        if zone.lower() == value.lower().replace(" ", "_"):
            return zone
    raise DoorsillError("is not a known zone; write one such as Europe/London or America/New_York")


def _broker(value: str) -> str:
    if "@" in value:
        raise DoorsillError("must not hold a login; put that in broker_user and broker_password")
    remedy = DoorsillError("must look like mqtt://HOST:1883, mqtts://HOST:8883 or wss://HOST/PATH")
    if re.search(r"\s", value):
        raise remedy
    try:
        return MqttConfig(value if "://" in value else f"mqtt://{value}").url
    except DoorsillError:
        raise remedy from None


def _camera(value: str) -> str:
    if value.lower() in USB_MAKES or re.fullmatch(r"(?i)serial:/dev/\S+", value, re.ASCII):
        return value
    try:
        return one_camera(value)
    except DoorsillError:
        raise DoorsillError(
            "must be empty, realsense, orbbec, either with :SERIAL, serial:/dev/DEVICE or serial:socket://HOST:PORT"
        ) from None


def _door(value: str) -> str:
    if not (parts := re.fullmatch(rf"(?i)(.+?)[\s,;]+(({'|'.join(DEVICE_KINDS)}) *:.*)", value)):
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
    "wifi_password": _matching(r".{1,128}", "must have at most 128 characters"),
    "wifi_user": _matching(r".{1,253}", "must have at most 253 characters"),
    "wifi_ca": _matching(r"[^/\\]+", "must be the name of a file beside doorsill.txt"),
    "wifi_server": _matching(HOST_NAME, "must be a name such as radius.example.org", str.lower),
    "wifi_country": _matching(
        r"[A-Z]{2}", "must be two letters, such as GB, DE or US", lambda value: value.upper().replace("UK", "GB")
    ),
    "address": _address,
    "gateway": _ip_address,
    "dns": _several(_ip_address),
    "ntp": _several(_host),
    "syslog": _syslog,
    "update_url": _update_url,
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
            if UNDECODED.search(value) or not (value.isprintable() or key in ANY_CHARACTERS):
                raise DoorsillError("has a character that cannot be read; type it again, and save the file as UTF-8")
            if value == TAKEN and key in SECRETS and not known.get(key):
                raise DoorsillError("was taken by another card, not this one; write it again")
            form.values[key] = value if value == TAKEN and key in SECRETS else CHECKS[key](value)
        except DoorsillError as error:
            form.refuse(key, str(error))
    return form
