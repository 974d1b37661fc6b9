"""Motion and presence sensors, on whatever topic they have."""

from doorsill.mqtt.connection import Message
from doorsill.mqtt.subscriptions import Subscriptions
from doorsill.occupancy.sensor_payloads import Reading, read_presence
from doorsill.station.recorder import Recorder
from doorsill.station.spaces.space import Space


class PresenceSensors:
    def __init__(self, subscriptions: Subscriptions, recorder: Recorder) -> None:
        self._subscriptions, self._recorder = subscriptions, recorder
        self._spaces: dict[str, list[Space]] = {}  # by topic
        self._is_understood: dict[str, bool] = {}

    def configure(self) -> None:
        """After the spaces have been."""
        before, self._spaces = self._spaces, self._recorder.spaces.with_presence()
        for name in before.keys() - self._spaces.keys():
            self._subscriptions.remove(name, self._hear)
            self._is_understood.pop(name, None)
        for name, spaces in self._spaces.items():
            if spaces != before.get(name):
                self._subscriptions.add(name, self._hear)

    def problems(self) -> list[str]:
        remedy = 'name a topic that says ON and OFF, or {"occupancy": true}'
        return [
            f"The presence sensor on {name} is not understood; {remedy}."
            for name, it in self._is_understood.items()
            if not it
        ][:1]

    def _hear(self, message: Message) -> None:
        is_present = {Reading.PRESENT: True, Reading.ABSENT: False}.get(read_presence(message.payload))
        # A sensor may also say other things on its topic, such as how its battery is.
        self._is_understood[message.topic] = is_present is not None or self._is_understood.get(message.topic, False)
        if is_present is not None:
            for space in self._spaces.get(message.topic, ()):
                self._recorder.spaces.note_presence(space, is_present)
            self._recorder.spaces.publish()
