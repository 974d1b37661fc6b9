"""The alerts that are raised now. Each has a key that stays the same from its raising to its clearing."""

import math
import time

from doorsill.config.schema import Config
from doorsill.ledger.ledger import Ledger
from doorsill.station.alerts.review import BALANCE, Review
from doorsill.station.clock import is_synchronised
from doorsill.station.health import Health
from doorsill.station.recorder import Recorder
from doorsill.station.remote.devices import Device, Devices

MEMORY_KEY = "alerts"
LOOK_EVERY_S = 5.0
RAISE_AFTER_S = 300.0  # longer than a restart or an update takes
CLEAR_AFTER_S = 60.0
COUNTING, BROKER, CLOCK = PASSING_KINDS = "counting", "broker", "clock"  # these may come and go within minutes
LONGEST_TEXT = 400
MOST_PASSED_ON = 32  # of one device
MOST_IN_HEALTH = 50  # brokers limit the size of a message

Texts = dict[str, str]  # by key


class Alerts:
    """The key of another device's alert is its id, a slash, and the key that it has there."""

    def __init__(self, ledger: Ledger, recorder: Recorder, devices: Devices) -> None:
        self._ledger = ledger
        self._recorder = recorder
        self._devices = devices
        self.active: Texts = ledger.recall(MEMORY_KEY, Texts) or {}
        self._review = Review(ledger, self.active)
        self._differs_since: dict[str, float] = {}  # of those that are about to be raised or cleared
        self._looked_at = -math.inf
        self._is_clock_set = False

    def for_health(self) -> Texts:
        """The alerts to publish, with this device's own first."""
        keys = sorted(self.active, key=lambda key: "/" in key)
        return {key: self.active[key] for key in keys[:MOST_IN_HEALTH]}

    def tick(self, config: Config, health: Health) -> bool:
        """Raise and clear alerts. Returns whether any have changed."""
        now = time.monotonic()
        if now - self._looked_at < LOOK_EVERY_S:
            return False
        self._looked_at = now
        found = self._of_itself(config, health) | self._review.tick(config) | self._of_others(config, health.broker)
        before = self.active
        differs_since = {}
        active = {key: found.get(key, text) for key, text in before.items()}
        for key in sorted(found.keys() ^ before.keys()):
            since = self._differs_since.get(key, now)
            patience_s = RAISE_AFTER_S if key in found else CLEAR_AFTER_S
            if key.rpartition("/")[2] in PASSING_KINDS and now - since < patience_s:
                differs_since[key] = since
            elif key in found:
                active[key] = found[key]
            else:
                del active[key]
        self.active = active
        self._differs_since = differs_since
        if active.keys() != before.keys():
            self._ledger.remember(MEMORY_KEY, active)
            self._recorder.save()
        return active != before

    def _of_itself(self, config: Config, health: Health) -> Texts:
        found = {}
        has_own_sight = health.role == "appliance" or config.line or config.zone
        unwatched = getattr(getattr(health.details, "unwatched", None), "lines", ())
        if health.state == "paused":  # which shows neither a fault nor its end
            found = {key: text for key, text in self.active.items() if key == COUNTING}
        elif has_own_sight and not health.counting:
            found[COUNTING] = " ".join(["It is not counting.", *health.problems[:1]])[:LONGEST_TEXT]
        elif unwatched:
            found[COUNTING] = f"Line {unwatched[0]!r} is not being counted; the device's page says why."
        if config.mqtt.url and not health.broker:
            found[BROKER] = "It cannot reach its broker; the device's page says why."
        # A clock that has lost its time server still keeps good time.
        self._is_clock_set = self._is_clock_set or is_synchronised()
        if not self._is_clock_set:
            found[CLOCK] = "Its clock has not been set by a time server, so counts may land in the wrong hours."
        return found

    def _of_others(self, config: Config, has_broker: bool) -> Texts:
        spans = self._recorder.spaces.remote_spans()
        doors = {span.device for span in spans}
        lost = {it.device: it.name for it in spans if not any(map(self._devices[it.device].has_line, it.keys))}
        watched = doors | {appliance.id for appliance in config.appliance}
        if config.collect:
            watched |= {it.id for it in self._devices if self._devices.is_stored(it.id)}
        watched.discard(config.id)
        heard = {it for it in watched if has_broker and self._devices[it].is_online}
        unheard = watched - heard
        # Of a device that cannot be heard nothing new is known, so what was raised stays so.
        found = {key: text for key, text in self.active.items() if "/" in key and key.partition("/")[0] in unheard}
        for device_id in watched if has_broker else ():
            device = self._devices[device_id]
            for key, text in self._of_device(device, lost.get(device_id)).items():
                if key != BALANCE or device_id not in doors:  # people may rightly leave by another of our doors
                    found[f"{device_id}/{key}"] = f"{device.name}: {text[:LONGEST_TEXT]}"
        return found

    def _of_device(self, device: Device, lost_line: str | None) -> Texts:
        if not device.is_online:
            return {COUNTING: "It is silent; check its power and its network."}
        health = device.health
        # Only its own, or two that watch each other would pass an alert back and forth for ever. And it has a broker.
        own = [(key, text) for key, text in health.alerts.items() if "/" not in key and key != BROKER]
        found = dict(own[:MOST_PASSED_ON])
        if not health.counting and health.state != "paused" and health.role != "site":
            found.setdefault(COUNTING, "It is not counting; its own page says why.")
        if lost_line:
            found.setdefault(COUNTING, f"It has no line {lost_line!r}, which is a door of a space here.")
        if device.clock_lead_s and self._is_clock_set:
            found.setdefault(CLOCK, "Its clock is wrong, so counts may land in the wrong hours.")
        return found
