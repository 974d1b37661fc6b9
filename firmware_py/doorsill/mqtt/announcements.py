"""Tells Home Assistant what there is, and takes off the broker what has left the configuration."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.schema import Config, Role
from doorsill.ledger.ledger import Ledger
from doorsill.mqtt import home_assistant
from doorsill.mqtt.connection import Message
from doorsill.mqtt.link import Link
from doorsill.mqtt.payloads import LineNames
from doorsill.mqtt.topics import birth_topics, names_in, topic


class _Announced(Struct):
    """The retained topics and Home Assistant's entities that this device may have left on the broker."""

    topics: set[str] = set()
    platforms: dict[str, str] = {}

    def ids(self) -> set[str]:
        return {names_in(name)[0] for name in self.topics if name.startswith("doorsill/") and name.endswith("/status")}


class Announcements:
    def __init__(self, role: Role, link: Link, ledger: Ledger) -> None:
        self._role = role
        self._link = link
        self._ledger = ledger
        self._announced = ledger.recall("announced", _Announced) or _Announced()
        self._is_removing = False
        self._config = Config()
        self._birth_topics: set[str] = set()

    def configure(self, config: Config) -> None:
        self._config = config
        births = birth_topics(config.mqtt)
        for name in self._birth_topics - births:
            self._link.subscriptions.remove(name, self._hear_birth)
        for name in births - self._birth_topics:
            self._link.subscriptions.add(name, self._hear_birth)
        self._birth_topics = births
        self._link.former_ids = self._announced.ids() - {config.id}
        if self._link.is_connected:
            if self._link.claim.ids_in_use & self._announced.ids():
                self.disown()
            self._announce()

    def disown(self) -> None:
        """Forget what was announced, since the id is another device's, whose topics must not be cleared."""
        self._announced = _Announced()
        self._ledger.remember("announced", self._announced)

    def tick(self) -> None:
        if self._is_removing and self._link.is_settled:
            self._link.forget_removed()
            self._announced = _Announced()
            self._announce()

    def _announce(self) -> None:
        labels = self._ledger.state.books.labels.line
        before = self._announced
        lines = tuple(replace(line, key=labels[line.key].entity_id or line.key) for line in self._config.line)
        config = replace(self._config, line=lines)  # with the keys by which Home Assistant knows them
        now = _Announced({topic(config.id, level) for level in ("status", "health", "occupancy", "lines")})
        now.topics |= {topic(config.id, "line", line.name) for line in config.line}
        now.topics |= {topic(config.id, "zone", zone.name) for zone in config.zone}
        now.topics |= {topic(config.id, "space", space.name) for space in config.space}
        before.topics.update(*(self._link.retained_under(level) for level in ("line", "zone", "space")))
        names = [line.name for line in config.line]
        # Another card may have known a line by another name. One that this card has never had stays for now.
        for name, heard in self._link.claim.retained.items():
            if (label := labels.get(heard.key or name)) and label.state != "elsewhere":
                before.topics.add(topic(config.id, "line", name))
            elif name not in names:
                names.append(name)
        self._link.retain(topic(config.id, "lines"), msgspec.json.encode(LineNames(tuple(names))))
        if config.mqtt.discovery:
            name = home_assistant.discovery_topic(config.id, config)
            self._link.retain(name, home_assistant.discovery(config.id, self._role, config, before.platforms))
            now.topics.add(name)
            now.platforms = home_assistant.platforms(config.id, self._role, config)
        for name in before.topics - now.topics:
            self._link.retain(name, b"")
        self._link.claim.retained = {name: it for name, it in self._link.claim.retained.items() if name in names}
        self._announced = _Announced(before.topics | now.topics, before.platforms | now.platforms)
        self._is_removing = self._announced != now
        self._ledger.remember("announced", self._announced)

    def _hear_birth(self, message: Message) -> None:
        if message.payload == b"online":
            self._link.repeat()
