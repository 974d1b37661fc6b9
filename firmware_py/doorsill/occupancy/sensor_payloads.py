"""Reads what a motion or presence sensor publishes."""

import enum
import re

import msgspec

MAX_PAYLOAD_BYTES = 65536

# The first of these that holds a known word is taken. The vague ones come last, since a lamp has a "state" too.
USUAL_FIELDS = (
    *("presence", "occupancy", "occupied", "motion"),
    *("presence_state", "motion_state"),  # Tuya, through Zigbee2MQTT
    *("switch1", "switch1.action"),  # Tasmota
    *("state", "value"),  # Z-Wave JS uses the second
)


class Reading(enum.Enum):
    PRESENT = "present"
    ABSENT = "absent"
    OFFLINE = "offline"
    NOT_UNDERSTOOD = "not understood"


_WORDS = {
    Reading.PRESENT: (
        *("on", "true", "yes", "occupied", "detected", "present", "presence", "active"),
        *("motion", "move", "moving", "movement", "small", "medium", "large", "small_move", "large_move"),
        *("static", "stationary", "still", "motionless", "peaceful"),  # a radar's words for someone who sits
    ),
    Reading.ABSENT: (
        *("off", "false", "no", "unoccupied", "vacant", "clear", "absent", "inactive"),
        *("none", "nobody", "idle", "no_motion", "no_presence", "not_present", "not_detected"),
    ),
    Reading.OFFLINE: ("offline", "unavailable", "unknown"),
}
_READINGS = {word: reading for reading, words in _WORDS.items() for word in words}


def read_presence(payload: bytes, field: str = "") -> Reading:
    """A bare word or whole number, or a JSON object that has one under `field` or else under one of the usual fields.

    `field` may be a path with dots, such as "radar.target". Letter case never matters. This raises nothing.
    """
    if len(payload) > MAX_PAYLOAD_BYTES:
        return Reading.NOT_UNDERSTOOD
    text = payload.decode("utf-8-sig", "replace").strip().lower()
    if not text:  # how a bridge clears the topic of a sensor that was renamed or removed
        return Reading.OFFLINE
    if not text.startswith("{"):
        return _read_word(text.strip('"'))
    try:
        fields = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return Reading.NOT_UNDERSTOOD
    for path in [field.strip().lower()] if field.strip() else USUAL_FIELDS:
        reading = _read_word(_look_up(fields, path))
        if reading is not Reading.NOT_UNDERSTOOD:
            return reading
    return Reading.NOT_UNDERSTOOD


def _look_up(fields: object, path: str) -> object:
    if not isinstance(fields, dict):
        return None
    if path in fields:
        return fields[path]
    first, dot, rest = path.partition(".")
    return _look_up(fields.get(first), rest) if dot else None


def _read_word(value: object) -> Reading:
    if not isinstance(value, str | int | float):
        return Reading.NOT_UNDERSTOOD
    word = re.sub("[ -]", "_", str(value).strip().lower())
    # A number of people, as from Frigate, or Z-Wave's code for an event, which is 8 for motion.
    if number := re.fullmatch(r"(\d{1,4})(\.0+)?", word):
        return Reading.PRESENT if int(number[1]) else Reading.ABSENT
    return _READINGS.get(word, Reading.NOT_UNDERSTOOD)
