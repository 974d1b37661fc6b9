"""Tries all that a station will ask of a broker, on a connection of its own."""

import contextlib
import secrets

from doorsill.config.schema import Config, Role
from doorsill.errors import DoorsillError
from doorsill.mqtt import home_assistant
from doorsill.mqtt.connection import HANGS_UP, Connection
from doorsill.mqtt.topics import any_command, any_line, birth_topics, of_anyone, topic


def try_broker(config: Config, station_id: str, role: Role) -> None:
    """Raise a DoorsillError with the problem that health would name, if there is one."""
    if not config.mqtt.url:
        raise DoorsillError("No broker is set; give its url.")
    with contextlib.closing(Connection(config.mqtt, f"doorsill-{secrets.token_hex(6)}")) as connection:
        if shortcomings := connection.shortcomings():
            raise DoorsillError(" ".join(shortcomings))
        name = topic(station_id, "test")
        for payload in (b"{}", b""):  # the second removes the first
            if refusal := _answer(connection, connection.publish(name, payload, qos=1, retain=True)):
                raise DoorsillError(connection.refusal(name, refusal))
        patterns = [any_line(station_id), any_command(station_id), of_anyone("wants"), *birth_topics(config.mqtt)]
        for pattern in patterns + [of_anyone("status"), of_anyone("rows")] * (role == "site"):
            if refusal := _answer(connection, connection.subscribe(pattern, qos=0)):
                raise DoorsillError(connection.subscription_refusal(pattern, refusal))
        if config.mqtt.discovery:
            size_bytes = len(home_assistant.discovery(station_id, role, config))
            _try_discovery(connection, home_assistant.discovery_topic(station_id, config), size_bytes)


def _try_discovery(connection: Connection, real_topic: str, size_bytes: int) -> None:
    """Send a message as large as discovery, on a topic beside it that Home Assistant does not read."""
    if problem := connection.too_large(real_topic, size_bytes):
        raise DoorsillError(problem)
    test_topic = real_topic.removesuffix("config") + "test"
    if refusal := _answer(connection, connection.publish(test_topic, b"{}".ljust(size_bytes), qos=1)):
        is_told = refusal != HANGS_UP
        raise DoorsillError(
            connection.refusal(real_topic, refusal) if is_told else connection.hang_up_at(real_topic, size_bytes)
        )


def _answer(connection: Connection, packet_id: int) -> str:
    """Wait for the answer to a packet, and return why it was refused, or "". Some brokers refuse by hanging up."""
    connection.wait_until(lambda: packet_id in dict(connection.answers))
    if packet_id not in dict(connection.answers) and connection.fileno() >= 0:
        raise DoorsillError(f"{connection.name} took the login, and then stopped answering; see its log.")
    return dict(connection.answers).get(packet_id, HANGS_UP)
