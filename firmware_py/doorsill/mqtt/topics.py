"""The names of MQTT topics."""

import functools
import re
from urllib.parse import quote, unquote

from doorsill.config.schema import MqttConfig

HOME_ASSISTANT_BIRTH = "homeassistant/status"  # whatever its discovery prefix


@functools.lru_cache(maxsize=1024)
def topic(station_id: str, *levels: str) -> str:
    """Join the levels of a topic. Each is escaped, so that a user's name stays one level, and different from others."""
    escaped = (re.sub(r"[/+#%\s]", lambda match: quote(match[0], safe=""), name) for name in (station_id, *levels))
    return "/".join(["doorsill", *escaped])


@functools.lru_cache(maxsize=1024)
def names_in(name: str) -> tuple[str, ...]:
    """The id and the levels that `topic` was given."""
    return tuple(unquote(level) for level in name.split("/")[1:])


def of_anyone(levels: str) -> str:
    return f"doorsill/+/{levels}"


def birth_topics(config: MqttConfig) -> set[str]:
    return {HOME_ASSISTANT_BIRTH, f"{config.discovery_prefix}/status"} if config.discovery else set()


def any_line(station_id: str) -> str:
    return f"{topic(station_id, 'line')}/+"


def any_command(station_id: str) -> str:
    return f"{topic(station_id, 'command')}/#"
