"""Commands that come over MQTT."""

import logging
from typing import TypeVar

import msgspec
from msgspec import Struct

from doorsill.config.schema import MAX_NAME, Config
from doorsill.errors import DoorsillError
from doorsill.mqtt.connection import Message
from doorsill.mqtt.topics import any_command
from doorsill.station.commands import Commands
from doorsill.station.station import Station

T = TypeVar("T")


log = logging.getLogger(__name__)


class _Occupancy(Struct):
    count: float
    space: str = ""


class _Pause(Struct):
    seconds: float


class MqttCommands:
    def __init__(self, station: Station) -> None:
        self._commands = Commands(station, "MQTT")
        self._subscriptions = station.link.subscriptions
        self._publisher = station.recorder.publisher
        self._link = station.link
        self._pattern = ""
        station.on_configure.append(self._configure)

    def _configure(self, config: Config) -> None:
        if (pattern := any_command(config.id)) != self._pattern:
            self._subscriptions.remove(self._pattern, self._hear)
            self._subscriptions.add(pattern, self._hear, qos=1)
            self._pattern = pattern

    def _hear(self, message: Message) -> None:
        if message.retained and not message.payload:  # it only clears an earlier one
            return
        if not self._link.claim.is_unopposed:  # it is meant for the device that has this id
            return
        command = message.topic.partition("/command/")[2][:MAX_NAME]
        refusal = ""
        try:
            self._carry_out(command, message)
        except DoorsillError as error:
            refusal = str(error)
            log.warning("Ignored the command %r: %s", command, refusal)
        self._publisher.reply(command, refusal)

    def _carry_out(self, command: str, message: Message) -> None:
        if message.retained:
            raise DoorsillError("it is retained, and would repeat at every connection; send it without retain")
        if command == "occupancy":
            occupancy = _decode(message.payload, _Occupancy, "count")
            self._commands.set_occupancy(occupancy.count, occupancy.space)
        elif command == "pause":
            self._commands.pause(_decode(message.payload, _Pause, "seconds").seconds)
        elif command == "relearn":
            self._commands.relearn()
        else:
            raise DoorsillError("there is no such command; use occupancy, pause or relearn")


def _decode(payload: bytes, shape: type[T], key: str) -> T:
    """A bare number stands for `key`."""
    try:
        value = msgspec.json.decode(payload)
        return msgspec.convert(value if isinstance(value, dict) else {key: value}, shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise DoorsillError(f'its payload is malformed; send a number, or {{"{key}": NUMBER}}') from None
