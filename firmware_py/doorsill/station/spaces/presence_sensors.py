"""Motion and presence sensors, on whatever topic they have."""

import time
from collections import defaultdict

from doorsill.mqtt.connection import Message
from doorsill.mqtt.link import Link
from doorsill.occupancy.presence import SensorState
from doorsill.occupancy.sensor_payloads import Reading, read_presence
from doorsill.station.recorder import Recorder
from doorsill.station.spaces.space import Space

AVAILABILITY = "/availability"  # where Zigbee2MQTT says that a sensor has gone offline
FIRST_WORD_WITHIN_S = 60.0
MOST_PROBLEMS = 3


class PresenceSensors:
    def __init__(self, link: Link, recorder: Recorder) -> None:
        self._link = link
        self._subscriptions = link.subscriptions
        self._recorder = recorder
        self._spaces: dict[str, list[Space]] = {}  # by topic
        self._fields: dict[Space, str] = {}
        self._is_understood: dict[Space, bool] = {}
        self._listening_at = time.monotonic()

    def configure(self) -> None:
        """Subscribe to the spaces' sensors. Call it after the spaces have been configured."""
        before = self._spaces
        fields = self._fields
        self._spaces = defaultdict(list)
        self._fields = {}
        for space in self._recorder.spaces.all():
            if space.settings.presence:
                self._spaces[space.settings.presence].append(space)
                self._fields[space] = space.settings.presence_field
        for name in before.keys() - self._spaces.keys():
            self._subscriptions.remove(name, self._hear)
            self._subscriptions.remove(name + AVAILABILITY, self._hear_availability)
        for name, spaces in self._spaces.items():
            if spaces != before.get(name) or any(fields[space] != self._fields[space] for space in spaces):
                self._subscriptions.add(name, self._hear)
                self._subscriptions.add(name + AVAILABILITY, self._hear_availability)
                self._is_understood = {it: known for it, known in self._is_understood.items() if it not in spaces}
                self._listening_at = time.monotonic()

    def problems(self) -> list[str]:
        if not self._link.is_connected:
            self._listening_at = time.monotonic()
        found = (self._problem(name, space) for name, spaces in self._spaces.items() for space in spaces)
        return [*dict.fromkeys(filter(None, found))][:MOST_PROBLEMS]

    def _problem(self, name: str, space: Space) -> str:
        if not self._is_understood.get(space, True):
            remedy = "name a topic that says ON and OFF, or the field of its JSON that does (presence_field)"
            return f"The presence sensor on {name} is not understood; {remedy}."
        state = space.estimate.sensor()
        is_early = state is SensorState.SILENT and time.monotonic() - self._listening_at < FIRST_WORD_WITHIN_S
        if state.is_believed or is_early:
            return ""
        return f"The presence sensor on {name} {state.value}, so it is set aside; check the sensor and its topic."

    def _hear(self, message: Message) -> None:
        for space in self._spaces.get(message.topic, ()):
            reading = read_presence(message.payload, self._fields[space])
            is_understood = reading is not Reading.NOT_UNDERSTOOD
            # A sensor may also say other things on its topic, such as how its battery is.
            self._is_understood[space] = is_understood or self._is_understood.get(space, False)
            if is_understood:
                self._recorder.spaces.note_reading(space, reading)
        self._recorder.spaces.publish()

    def _hear_availability(self, message: Message) -> None:
        name = message.topic.removesuffix(AVAILABILITY)
        if message.payload and read_presence(message.payload) is Reading.OFFLINE:
            for space in self._spaces.get(name, ()):
                self._recorder.spaces.note_reading(space, Reading.OFFLINE)
        elif any(space.estimate.sensor() is SensorState.OFFLINE for space in self._spaces.get(name, ())):
            self._subscriptions.add(name, self._hear)  # for what it last said
