"""A snapshot as Prometheus metrics. What is not known is left out, and never given as 0."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from doorsill.station.remote.devices import DeviceRow
from doorsill.station.snapshot import Snapshot
from doorsill.station.spaces.space import SpaceState

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

FROM_HEALTH = {
    "counting": (GaugeMetricFamily, "doorsill_counting", "1 while people are being counted, at every door."),
    "broker": (GaugeMetricFamily, "doorsill_broker_connected", "1 while the MQTT broker is connected."),
    "backlog": (GaugeMetricFamily, "doorsill_undelivered_crossings", "Crossings that the broker has yet to take."),
    "fps": (GaugeMetricFamily, "doorsill_frames_per_second", "The camera's recent frame rate."),
    "frames": (CounterMetricFamily, "doorsill_frames", "Frames processed."),
    "dropped": (CounterMetricFamily, "doorsill_dropped_frames", "Frames that the camera took but that never came."),
    "restarts": (CounterMetricFamily, "doorsill_camera_restarts", "Times that the camera's process was restarted."),
}


@dataclass
class _SnapshotCollector(Collector):
    snapshot: Snapshot
    spaces: Sequence[SpaceState]
    devices: Sequence[DeviceRow]

    def collect(self) -> Iterator[Metric]:
        now = self.snapshot
        health = self.snapshot.health
        about = {"id": now.config.id, "role": now.role, "version": health.version}
        yield InfoMetricFamily("doorsill", "Which counter this is.", about)
        crossings = CounterMetricFamily("doorsill_crossings", "Lifetime crossings.", labels=["line", "direction"])
        for line in now.lines:
            if line.published:
                crossings.add_metric([line.name, "in"], line.published[0])
                crossings.add_metric([line.name, "out"], line.published[1])
        yield crossings
        yield from self._of_spaces()
        zones = GaugeMetricFamily("doorsill_zone_people", "People in a zone that is watched.", labels=["zone"])
        for name, zone in now.zones.items():
            if zone is not None:
                zones.add_metric([name], zone.count)
        yield zones
        yield GaugeMetricFamily("doorsill_problems", "Problems that the page shows.", len(health.problems))
        is_in_doubt = any(space.uncertain and space.has_doors for space in self.spaces)
        fields = health.fields() | {"counting": health.counting and not is_in_doubt}
        for key, (family, name, meaning) in FROM_HEALTH.items():
            if isinstance(value := fields.get(key), int | float):
                yield family(name, meaning, float(value))

    def _of_spaces(self) -> Iterator[Metric]:
        own, *others = self.spaces
        if not own.uncertain:
            yield GaugeMetricFamily("doorsill_occupancy", "People inside.", own.count)
        people = GaugeMetricFamily(
            "doorsill_space_people", "People in a space whose doors are watched.", labels=["space"]
        )
        for space in others:
            if not space.uncertain:
                people.add_metric([space.name], space.count)
        yield people
        counting = GaugeMetricFamily("doorsill_device_counting", "1 while another device counts.", labels=["device"])
        for device in self.devices:
            counting.add_metric([device.id], device.counting)
        yield counting


def exposition(snapshot: Snapshot, spaces: Sequence[SpaceState], devices: Sequence[DeviceRow]) -> bytes:
    return generate_latest(_SnapshotCollector(snapshot, spaces, devices))
