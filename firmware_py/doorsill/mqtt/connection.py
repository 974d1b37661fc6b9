"""One connection to a broker, or the reason why there is none. It has no thread: its owner says when to read."""

import functools
import os
import select
import socket
import ssl
import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from doorsill.config.schema import MqttConfig
from doorsill.errors import DoorsillError

KEEPALIVE_S = 15
ANSWER_S = 5.0
MOST_IN_FLIGHT = 20
UNTOLD_IN_FLIGHT = 10  # MQTT 3 cannot tell us its limit, and this is the lowest that is common
PACKET_OVERHEAD_BYTES = 12
MOST_READ_AT_ONCE = 5000
HANGS_UP, QUOTA = "it hangs up", "Quota exceeded"  # as reasons for a refusal


class Message(Struct, frozen=True, gc=False):
    topic: str
    payload: bytes
    retained: bool


class Connection:
    """One connection, which is never reconnected: paho would send its own queue again, with no bound and no pace.

    Making one waits for the network. After that, only `wait` and `wait_until` do.
    """

    def __init__(self, config: MqttConfig, client_id: str, will_topic: str | None = None) -> None:
        self.name = f"The broker {config.url}"
        self.answers: list[tuple[int, str]] = []  # a packet's id, and why it was refused or ""
        self.messages: list[Message] = []
        self.hang_up = ""  # the reason, once the connection is gone
        # What the broker allows.
        self.in_flight = UNTOLD_IN_FLIGHT
        self.max_bytes = 1 << 28
        self.qos = 1
        self.retains = True
        self._config = config
        self._is_version_5 = True  # only that tells of a message that the broker's rules refuse
        answer = self._connect(client_id, will_topic)
        while self._give_way(answer):
            answer = self._connect(client_id, will_topic)
        if answer is None:
            raise DoorsillError(
                f"{self.name} did not answer as a broker; check its port, mqtt://, mqtts://, ws:// or wss://, "
                "and whether it wants a client certificate."
            )
        if answer in ("Not authorized", "Bad user name or password"):
            raise DoorsillError(f"{self.name} refused the login ({answer}); check the username and password.")
        if answer.is_failure:
            raise DoorsillError(f"{self.name} refused the connection ({answer}); its log may say why.")

    def shortcomings(self) -> list[str]:
        found = []
        if not self.qos:
            found.append(f"{self.name} takes no QoS 1, so crossings are kept here until it does; allow that (max_qos).")
        if not self.retains:
            found.append(
                f"{self.name} keeps no retained messages, so new subscribers get no totals and a replaced card "
                "starts from 0; allow them (retain_available)."
            )
        return found

    def too_large(self, topic: str, size_bytes: int) -> str:
        """Why the broker would refuse a message of this size, or ""."""
        needed_bytes = len(topic.encode()) + size_bytes + PACKET_OVERHEAD_BYTES
        if needed_bytes <= self.max_bytes:
            return ""
        remedy = f"raise its limit (max_packet_size) to {_rounded_up(needed_bytes)}"
        return f"{self.name} takes no packet as large as {topic}; {remedy}."

    def refusal(self, topic: str, reason: str) -> str:
        if reason == "Packet too large":
            return f"{self.name} takes no packet as large as {topic}; raise its limit (message_size_limit)."
        if reason == QUOTA:
            return f"{self.name} refuses messages on {topic} ({reason}); raise this user's quota."
        return f"{self.name} refuses messages on {topic} ({reason}); let this user publish and retain there."

    def subscription_refusal(self, pattern: str, reason: str) -> str:
        return f"{self.name} refuses the subscription to {pattern} ({reason}); let this user subscribe there."

    def hang_up_at(self, topic: str, size_bytes: int) -> str:
        remedy = f"let this user publish there, or raise its limit (message_size_limit) to {_rounded_up(size_bytes)}"
        return f"{self.name} hangs up at {topic}; {remedy}."

    def publish(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False, expiry_s: int = 0) -> int:
        properties = _expiring(expiry_s) if expiry_s and self._is_version_5 else None
        return self._client.publish(topic, payload, min(qos, self.qos), retain and self.retains, properties).mid

    def subscribe(self, pattern: str, qos: int) -> int:
        if self._is_version_5:
            return self._client.subscribe(pattern, options=SubscribeOptions(qos, retainAsPublished=True))[1] or 0
        return self._client.subscribe(pattern, qos)[1] or 0

    def unsubscribe(self, pattern: str) -> int:
        return self._client.unsubscribe(pattern)[1] or 0

    def fileno(self) -> int:
        link = self._client.socket()
        return link.fileno() if link else -1

    @property
    def is_backed_up(self) -> bool:
        """Whether the socket has yet to take some of what was published."""
        return self._client.want_write()

    def read(self) -> None:
        """Take what has come into `answers` and `messages`."""
        # paho also reports each message of QoS 0 as it leaves, which costs time and could pass for an answer.
        self._client.on_publish = self._note_answer
        pending = getattr(self._client.socket(), "pending", None)  # what TLS has read ahead
        for _ in range(MOST_READ_AT_ONCE):
            before = len(self.answers) + len(self.messages)
            self._client.loop_read()
            is_idle = len(self.answers) + len(self.messages) == before
            if is_idle and not (pending and self._client.socket() and pending()):
                break
        self._client.on_publish = None

    def keep_up(self) -> None:
        """Write what is backed up, and ping when it is time. Raises once the connection is gone."""
        if self.is_backed_up:
            self._client.loop_write()
        self._client.loop_misc()
        if self.hang_up or not self._client.socket():
            reason = self.hang_up or "no reason given"
            raise DoorsillError(f"{self.name} hung up ({reason}); if that goes on, check the network, and see its log.")

    def wait(self, seconds: float) -> bool:
        """Wait for up to so long, and return whether there is something to read."""
        if self.fileno() < 0:
            return False
        poll = select.poll()
        poll.register(self, select.POLLIN | (select.POLLOUT if self.is_backed_up else 0))
        return any(events != select.POLLOUT for _, events in poll.poll(max(seconds, 0) * 1000))

    def wait_until(self, is_done: Callable[[], object], seconds: float = ANSWER_S) -> None:
        """Read and write until `is_done`, until the time is up, or until the connection is gone."""
        give_up_at = time.monotonic() + seconds
        while not is_done() and self.fileno() >= 0 and time.monotonic() < give_up_at:
            self.wait(give_up_at - time.monotonic())
            self._client.loop_write()
            self.read()

    def close(self) -> None:
        """Disconnect properly, so that the broker drops the will."""
        self._client.disconnect()
        self.abandon()

    def abandon(self) -> None:
        """Cut the connection, so that the broker publishes the will."""
        if link := self._client.socket():
            link.close()

    def _give_way(self, answer: ReasonCode | None) -> bool:
        """Ask less of a broker that has refused the connection. Returns False if there is no less to ask."""
        if answer in (None, "Unsupported protocol version") and self._is_version_5:
            self._is_version_5 = False
        elif answer == "QoS not supported" and self.qos:
            self.qos = 0
        elif answer == "Retain not supported" and self.retains:
            self.retains = False
        else:
            return False
        return True

    def _connect(self, client_id: str, will_topic: str | None) -> ReasonCode | None:
        config = self._config
        protocol = MQTTv5 if self._is_version_5 else MQTTv311
        transport: Literal["tcp", "websockets"] = "tcp" if config.websocket_path is None else "websockets"
        client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, transport=transport, reconnect_on_failure=False
        )
        client.ws_set_options(config.websocket_path or "")
        self._client = client
        self.hang_up = ""
        answers: list[ReasonCode] = []

        def connected(_: Client, __: object, ___: object, reason: ReasonCode, told: Properties | None) -> None:
            answers.append(reason)
            if self._is_version_5 and not reason.is_failure:
                self._note_limits(told)

        client.on_connect = connected
        client.on_disconnect = lambda _, __, ___, reason, ____: setattr(self, "hang_up", str(reason))
        client.on_subscribe = lambda _, __, packet_id, reasons, ___: self._note_answer(
            _, __, packet_id, reasons[0], None
        )
        client.on_unsubscribe = lambda _, __, packet_id, ___, ____: self.answers.append((packet_id, ""))
        client.on_message = self._note_message
        client.connect_timeout = ANSWER_S
        client.max_inflight_messages = 0  # the outbox keeps to the broker's limit, which paho does not read
        if config.username or config.password:
            client.username_pw_set(config.username, config.password or None)
        if will_topic:
            client.will_set(will_topic, b"offline", self.qos, self.retains)
        if config.tls:
            client.tls_set_context(tls_context(config))
        self._open_socket()
        self.wait_until(lambda: answers)
        if not answers or answers[0].is_failure:
            self.abandon()
        return answers[0] if answers else None

    def _open_socket(self) -> None:
        try:
            self._client.connect(*self._config.address, keepalive=KEEPALIVE_S)
            if isinstance(link := self._client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ssl.SSLCertVerificationError as error:
            reason = f"has a certificate that is not trusted ({error.verify_message})"
            raise DoorsillError(f"{self.name} {reason}; check `ca`, the host's name and this clock.") from None
        except (ssl.SSLError, ConnectionResetError) as error:
            reason = f"broke off the TLS handshake ({getattr(error, 'reason', 'reset')})"
            raise DoorsillError(
                f"{self.name} {reason}; check its port, mqtt:// or mqtts://, and the client certificate."
            ) from None
        except WebsocketConnectionError:
            raise DoorsillError(f"{self.name} did not answer as a WebSocket; check its port and its path.") from None
        except (OSError, ValueError) as error:
            reason = f"cannot be reached ({getattr(error, 'strerror', None) or error})"
            raise DoorsillError(f"{self.name} {reason}; check its address, and that it runs.") from None

    def _note_limits(self, told: Properties | None) -> None:
        self.in_flight = min(getattr(told, "ReceiveMaximum", MOST_IN_FLIGHT), MOST_IN_FLIGHT)
        self.max_bytes = getattr(told, "MaximumPacketSize", self.max_bytes)
        self.qos = min(getattr(told, "MaximumQoS", 1), self.qos)
        self.retains = bool(getattr(told, "RetainAvailable", True)) and self.retains

    def _note_answer(self, _: Client, __: object, packet_id: int, reason: ReasonCode, ___: object) -> None:
        self.answers.append((packet_id, str(reason) if reason.is_failure else ""))

    def _note_message(self, _: Client, __: object, message: MQTTMessage) -> None:
        try:
            self.messages.append(Message(message.topic, bytes(message.payload), bool(message.retain)))
        except UnicodeError:  # no topic of ours is anything but UTF-8
            return


@functools.cache
def _expiring(expiry_s: int) -> Properties:
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    properties.MessageExpiryInterval = expiry_s
    return properties


def tls_context(config: MqttConfig) -> ssl.SSLContext:
    for path in filter(None, (config.ca, config.certificate, config.key)):
        if not os.access(path, os.R_OK):
            raise DoorsillError(f"The broker's TLS file {path} cannot be read; upload it again, or correct its path.")
    try:
        context = ssl.create_default_context(cafile=config.ca or None)
    except OSError:
        raise DoorsillError(f"{config.ca} holds no certificate; give the authority's, as a PEM file.") from None
    try:
        if config.certificate:
            context.load_cert_chain(config.certificate, config.key or None, password="")
    except OSError:
        raise DoorsillError(f"{config.certificate} and its key are no PEM pair without a passphrase.") from None
    return context


def _rounded_up(size_bytes: int) -> int:
    return (size_bytes // 1000 + 1) * 1000
