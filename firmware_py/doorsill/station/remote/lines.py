"""Follows other devices: the history of those that are collected, and the lines that are doors of our spaces."""

import math
import time
from collections import deque
from collections.abc import Collection
from functools import partial

import msgspec

from doorsill.config.labels import present_key
from doorsill.config.schema import Config, Role
from doorsill.ledger.tally import Totals, totals_of
from doorsill.migrations.ledger import missed_in_update
from doorsill.mqtt.connection import Message
from doorsill.mqtt.link import Link
from doorsill.mqtt.outbox import LONG_BACKLOG
from doorsill.mqtt.payloads import CrossingEvent, LineTotals, RowsMessage, StepEvent
from doorsill.mqtt.topics import names_in, of_anyone, topic
from doorsill.station.recorder import Recorder
from doorsill.station.remote.account import Account, Stamp
from doorsill.station.remote.collector import Collector
from doorsill.station.remote.devices import Device, Devices
from doorsill.station.remote.missed import drop_heard, heard_series, make_up
from doorsill.station.spaces.visits import Door, Passage

HEARD_WITHIN_S = 2.0  # a door's retained messages
FETCH_EVERY_S = 30.0
CATCHING_UP_S = 1.0  # totals may be this far ahead of their crossings before the space is in doubt
# A backlog comes after its totals, so a difference is made up for only once nothing has come of it for this long.
QUIET_S = 3.0
PATIENT_S = 40.0  # or this long, if the door says that more is coming, or has been asked for its rows
LOOK_FOR_S = 300.0
MOST_NAMED = 5

DOWN = "not counting, so the occupancy may be wrong; the door's own page says why."
UNHEARD = (
    "not counting, or cannot be heard, so the occupancy may be wrong; check the power and the network there, "
    "that it is the same broker, and that this device's login may read other doors."
)
BEHIND = "catching up, so the occupancy is not yet right."


class RemoteLines:
    """Six subscriptions serve any number of devices, since some brokers allow only ten."""

    def __init__(self, role: Role, link: Link, recorder: Recorder) -> None:
        self._role = role
        self._link = link
        self._recorder = recorder
        self._ledger = recorder.ledger
        self.devices = Devices(self._ledger)
        self.collector = Collector(link, self._ledger, self.devices, self._take_rows)
        self._config = Config()
        self._accounts: dict[Door, Account] = {}
        self._news_at: dict[Door, float] = {}  # of the doors whose tally is ahead
        self._behind_since: dict[Door, float] = {}
        self._watched: set[Door] = set()
        self._early: deque[Message] = deque(maxlen=LONG_BACKLOG)  # crossings that came before their line's totals
        self._followed: set[str] = set()
        self._subscribed: set[str] = set()
        self._configured_at = self._ticked_at = self._fetch_at = 0.0
        self._connections = 0
        self._looking_until = math.inf  # finite while the owner is choosing a door
        self._has_first_totals = False

    def recall(self) -> None:
        self._accounts = {}
        self._news_at = {}
        self.devices.recall()
        self.collector.start_over()

    def configure(self, config: Config) -> None:
        """Call it after the spaces have been configured, since they say which lines are doors."""
        self._config = config
        before = set(self._accounts)
        self._bind()
        self._subscribe()
        for door in self._accounts.keys() - before:
            if totals := self.devices[door.device].totals.get(door.key):
                self._take_totals(door, totals)
            self.collector.hurry(door.device)
        self._configured_at = time.monotonic()
        self._fetch_at = self._configured_at + HEARD_WITHIN_S / 2

    def look_for_devices(self) -> None:
        """Listen for other devices for a while. It is not for good, since a broker may forbid a plain door to."""
        self._looking_until = time.monotonic() + LOOK_FOR_S
        self._subscribe()

    def tick(self) -> Collection[Door]:
        """Count the missed crossings that will not come any more. Returns the doors that are being watched."""
        now = time.monotonic()
        now_unix = time.time()
        watched = set()
        if now >= self._looking_until:
            self._stop_looking()
        self.collector.tick()
        self._fetch_unheard(now)
        if self._has_first_totals:  # all that is ever made up for is reckoned from them
            self._has_first_totals = False
            self._recorder.save()
        for door, news_at in list(self._news_at.items()):
            device = self.devices[door.device]
            is_more_coming = device.is_online and (device.health.backlog > 0 or device.sends_rows)
            if now - news_at >= (PATIENT_S if is_more_coming else QUIET_S):
                self._settle(door)
        for door, account in self._accounts.items():
            device = self.devices[door.device]
            is_behind = now - self._behind_since.get(door, math.inf) >= CATCHING_UP_S
            if self._link.is_connected and door.key in device.totals and device.watches(door.key) and not is_behind:
                watched.add(door)
                if door not in self._news_at and not device.health.backlog:
                    account.complete_unix = now_unix
        for door in self._watched.difference(watched).intersection(self._accounts):
            self._remember(door)
        if (elapsed_s := now - self._ticked_at) < QUIET_S:  # other devices' own rows say when they were watching
            without_rows = (door for door in watched & self._watched if not self.devices[door.device].sends_rows)
            self._ledger.history.observe(frozenset(map(heard_series, without_rows)), now_unix - elapsed_s, now_unix)
        self._watched = watched
        self._ticked_at = now
        return watched

    def totals(self, door: Door) -> Totals:
        """That line's lifetime ins and outs, as last heard."""
        return totals_of(self._accounts[door].tally)

    def remember_all(self) -> None:
        """Store every account at the stop, so that whoever is missed next is booked after this moment."""
        for door in self._accounts:
            self._remember(door)

    def problems(self) -> list[str]:
        if time.monotonic() - self._configured_at < HEARD_WITHIN_S and not self._watched:
            return []
        problems: list[str] = []
        troubles: dict[str, list[str]] = {DOWN: [], UNHEARD: [], BEHIND: []}  # the names of the doors that have each
        for span in self._recorder.spaces.remote_spans():
            device = self.devices[span.device]
            door = Door(span.device, span.key)
            if door in self._accounts and self._accounts[door].refused_total:
                problems.append(f"The door {device.name} has totals that no door could count, and they are refused.")
            elif door in self._watched:
                continue
            elif not self._link.is_connected:
                problems.append("Without the broker the other doors cannot be heard, so the occupancy may be wrong.")
            elif not (device.status or device.has_health) and (meant := self._id_named(device.id)):
                problems.append(f"A door gives the name {device.id!r} in place of the id {meant!r}; choose it again.")
            elif not device.is_online:
                troubles[UNHEARD].append(device.name)
            elif not device.health.counting:
                troubles[DOWN].append(device.name)
            elif not device.has_line(door.key):
                problems.append(f"The door {device.name} has no line {span.name!r}; choose another for that door.")
            elif door.key not in device.totals:
                troubles[UNHEARD].append(device.name)
            elif device.record.about.roles.get(door.key) == "passing":
                problems.append(f"Line {span.name!r} of {device.name} is for passers-by; take it out of the doors.")
            else:
                troubles[BEHIND if device.watches(door.key) else DOWN].append(device.name)
        problems[:0] = (f"{_the_doors(names)} {trouble}" for trouble, names in troubles.items() if names)
        if silent := [self.devices[it].name for it in self.collector.unanswering()]:
            remedy = "let this user read doorsill/+/rows, and the doors doorsill/+/wants"
            problems.append(f"{_the_doors(silent)} sending no history; {remedy}.")
        return [*dict.fromkeys(problems)][:MOST_NAMED]

    def _subscribe(self) -> bool:
        """Subscribe to what the settings need. Returns whether the other devices are listened to at all."""
        has_doors = bool(self._recorder.spaces.remote_spans())
        is_listing = has_doors or self._config.collect or self._role == "site" or self._looking_until < math.inf
        for levels, hear, qos, is_wanted in (
            ("status", self._hear_status, 0, is_listing),
            ("health", self._hear_health, 0, is_listing),
            ("crossing", self._hear_crossing, 1, has_doors),
            ("line/+", self._hear_totals, 1, is_listing),
            ("step", self._hear_step, 0, has_doors),
            ("rows", self.collector.hear, 1, has_doors or self._config.collect),
        ):
            if not is_wanted:
                self._link.subscriptions.remove(of_anyone(levels), hear)
                self._subscribed.discard(levels)
            elif levels not in self._subscribed:
                self._link.subscriptions.add(of_anyone(levels), hear, qos)
                self._subscribed.add(levels)
        return is_listing

    def _stop_looking(self) -> None:
        self._looking_until = math.inf
        if not self._subscribe():  # or they would all seem to be offline
            self.devices.forget_unstored()

    def _id_named(self, name: str) -> str | None:
        return next((it.id for it in self.devices if it.health.name.casefold() == name.casefold()), None)

    def _bind(self) -> None:
        """Finds the line that each door means, and gives each an account."""
        spaces = self._recorder.spaces
        replaced = spaces.bind(lambda span: _keys_now(self.devices[span.device], span.name, span.keys))
        before = self._accounts
        self._accounts = {}
        for door in spaces.remote_doors():
            device = self.devices[door.device]
            account = before.get(door) or self._ledger.recall(_account_key(door), Account)
            if account is None:
                spans = (it for it in spaces.remote_spans() if it.device == door.device and door.key in it.keys)
                since_unix = min(span.added_unix for span in spans)
                account = Account(since_unix, since_unix)
            if door in replaced and account.stamp is None:  # nothing that it has counted came before it was a door
                account.stamp = Stamp()
            for old in (Door(door.device, key) for key in device.lines[door.key].merged):
                if other := before.pop(old, None) or self._ledger.recall(_account_key(old), Account):
                    account.join(other)
                    self._ledger.remember(_account_key(old), None)
            self._accounts[door] = account
            self.devices.remember(device)
        for door in before.keys() - self._accounts.keys():
            self._news_at.pop(door, None)
            self._behind_since.pop(door, None)
            if door not in replaced.values():
                self._ledger.remember(_account_key(door), None)
        self._follow()

    def _follow(self) -> None:
        followed = {span.device for span in self._recorder.spaces.remote_spans()}
        if self._config.collect:
            followed |= {it.id for it in self.devices if it.is_online or self.devices.is_stored(it.id)}
        self._followed = followed - {self._config.id}
        self.collector.follow(self._followed)

    def _forget_totals_of_last_connection(self) -> None:
        if self._connections != self._link.connections:
            self._connections = self._link.connections
            self._fetch_at = time.monotonic() + HEARD_WITHIN_S / 2
            for device in self.devices:
                device.totals.clear()

    def _fetch_unheard(self, now: float) -> None:
        """Ask by name for the doors' retained messages that no wildcard has brought."""
        self._forget_totals_of_last_connection()
        if now < self._fetch_at or not self._link.is_connected:
            return
        self._fetch_at = now + FETCH_EVERY_S
        topics = []
        for span in self._recorder.spaces.remote_spans():
            device = self.devices[span.device]
            if not (device.status and device.has_health):
                topics += [topic(device.id, "status"), topic(device.id, "health")]
            if span.key not in device.totals:
                name = device.lines[span.key].name if span.key in device.lines else span.name
                topics.append(topic(device.id, "line", name))
        self._link.subscriptions.fetch(topics)

    def _hear_status(self, message: Message) -> None:
        if (device := self.devices.hear_status(message)).status == b"online":
            self.collector.hurry(device.id)

    def _hear_health(self, message: Message) -> None:
        device = self.devices.hear_health(message)
        if self._config.collect and device.is_online and device.id not in (*self._followed, self._config.id):
            self._follow()
        if device.id in self._followed:
            self.devices.remember(device)

    def _hear_step(self, message: Message) -> None:
        step = msgspec.json.decode(message.payload, type=StepEvent)
        device = self.devices[names_in(message.topic)[0]]
        door = Door(device.id, device.key_of(step.line) or "")
        if door in self._accounts and not message.retained:
            self._recorder.step(door, step.direction == "in")

    def _hear_crossing(self, message: Message) -> None:
        crossing = msgspec.json.decode(message.payload, type=CrossingEvent)
        device = self.devices[names_in(message.topic)[0]]
        key = present_key(device.lines, crossing.key) if crossing.key else device.key_of(crossing.line)
        if device.id in self._followed and key not in device.lines:
            self._early.append(message)
        door = Door(device.id, key or "")
        if door in self._accounts and not message.retained and self._accounts[door].take_crossing(crossing):
            time_unix = device.our_time(crossing.time) if crossing.time else time.time()
            is_visit = door.key not in device.record.about.roles
            passage = Passage(
                door, time_unix, crossing.direction == "in", crossing.group in (None, crossing.seq), is_visit
            )
            self._ledger.history.count(heard_series(door), time_unix, passage.amounts())
            self._recorder.cross_elsewhere(passage)
            self._note_progress(door)

    def _hear_totals(self, message: Message) -> None:
        self._forget_totals_of_last_connection()
        device_id, _, name = names_in(message.topic)
        device = self.devices[device_id]
        lines = device.lines
        if not message.payload:
            return device.note_cleared(name)
        totals = msgspec.json.decode(message.payload, type=LineTotals)
        if device_id in self._followed:
            self.collector.note_merged_keys(
                device, {totals.key or name: totals.merged if totals.card else totals.formerly}
            )
        door = Door(device_id, device.note_totals(name, totals))
        if device.lines is not lines and device_id in self._followed:
            self._bind()
            for _ in range(len(self._early)):
                self._hear_crossing(self._early.popleft())
        if door in self._accounts:
            self._take_totals(door, totals)

    def _take_totals(self, door: Door, totals: LineTotals) -> None:
        account = self._accounts[door]
        device = self.devices[door.device]
        is_first = account.stamp is None
        account.take_totals(totals, time.time())
        if is_first:
            topics = [topic(door.device, "line", name) for name in (device.lines[door.key].name, *totals.formerly)]
            counts = totals.went_in, totals.went_out
            account.add_missed(
                self._ledger.read(
                    partial(missed_in_update, topics=topics, ledger_id=totals.ledger, totals=counts), (0, 0)
                )
            )
        self._note_progress(door)
        self._has_first_totals |= is_first

    def _take_rows(self, device: Device, rows: RowsMessage, is_complete: bool) -> None:
        if not is_complete:  # the rest may never come, and until then these must not be counted twice
            for door in (Door(device.id, key) for key in device.lines):
                if rows.rows and (account := self._accounts.get(door)):
                    self._ledger.later(partial(drop_heard, door=door, account=account))
            return
        if rows.about:
            self._bind()
        stamp = Stamp(rows.ledger, rows.seq, rows.time)
        for key, own in rows.writers.items():
            if account := self._accounts.get(door := Door(device.id, key)):
                account.take_rows(own, rows.card, stamp)
                self._settle(door, has_rows=True)
                self._ledger.later(partial(drop_heard, door=door, account=account))
                if key not in device.totals and device.has_line(key):
                    self._link.subscriptions.fetch([topic(device.id, "line", device.lines[key].name)])

    def _note_progress(self, door: Door) -> None:
        """Settle the account if nothing more is to come, and otherwise start waiting for the rest."""
        account = self._accounts[door]
        now = time.monotonic()
        if not any(account.missing) or account.has_last_crossing:
            self._settle(door)
        else:
            self._news_at[door] = now
            self._behind_since.setdefault(door, now)
            self._remember(door)

    def _settle(self, door: Door, has_rows: bool = False) -> None:
        """Add whoever is missing to the spaces' counts and to the history."""
        self._news_at.pop(door, None)
        self._behind_since.pop(door, None)
        make_up(self._recorder, self.devices[door.device], door, self._accounts[door], has_rows)
        self._remember(door)  # last, so that no commit has the account without the people

    def _remember(self, door: Door) -> None:
        self._ledger.remember_unhurried(_account_key(door), self._accounts[door])


def _keys_now(device: Device, name: str, keys: tuple[str, ...]) -> tuple[tuple[str, ...], bool]:
    """A door stays with its line through renames. Once that is deleted, the name says which line takes its place.

    Returns the keys, with the present one last, and whether that one counts for a space.
    """
    present = next((key for key in reversed(keys) if device.has_line(key)), None)
    present = present or next((key for key, it in device.lines.items() if set(it.merged) & set(keys)), None)
    present = present or device.key_of(name)
    if not (present and device.has_line(present)):
        return keys, False
    return (*(key for key in keys if key != present), present), device.record.about.roles.get(present) != "passing"


def _account_key(door: Door) -> str:
    return f"account {topic(door.device, door.key)}"


def _the_doors(names: list[str]) -> str:
    named = list(dict.fromkeys(names))
    if len(named) == 1:
        return f"The door {named[0]} is"
    more = f" and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
    return f"The doors {', '.join(named[:MOST_NAMED])}{more} are"
