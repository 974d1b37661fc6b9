"""Follows the lines of other devices that are doors of this one's spaces."""

import time
from collections.abc import Collection, Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from doorsill.config import Role
from doorsill.mqtt.connection import Message
from doorsill.mqtt.link import Link
from doorsill.mqtt.topics import names_in, of_anyone, topic
from doorsill.occupancy.door_account import Count, DoorAccount, LedgerId, LineTotals, Missed
from doorsill.results import Direction
from doorsill.station.recorder import Recorder
from doorsill.station.spaces.devices import Devices
from doorsill.station.spaces.space import Door, DoorCrossing

HEARD_WITHIN_S = 2.0  # a door's retained messages
CATCHING_UP_S = 1.0  # totals may be this far ahead of their crossings before the space is in doubt
MOST_NAMED = 5


class _Step(Struct):
    line: str
    direction: Direction


class _Crossing(_Step):
    ledger: LedgerId
    seq: Count
    time: Count | None = None
    group: int | None = None


class _Version1Mark(Struct):
    """How far doorsill 0.1 had taken a door into the occupancy."""

    ledger: str
    net: int | None = None


class Doors:
    """Five subscriptions serve any number of them, since some brokers allow only ten."""

    def __init__(self, role: Role, link: Link, recorder: Recorder) -> None:
        self.devices = Devices()
        self._role, self._link, self._recorder = role, link, recorder
        self._accounts: dict[Door, DoorAccount] = {}
        self._present_names: dict[Door, str] = {}  # of the lines that their devices have renamed
        self._known_as: dict[Door, list[Door]] = {}  # the other way round
        self._behind_since: dict[Door, float] = {}
        self._watched: set[Door] = set()
        self._configured_at = 0.0
        self._subscribed: set[str] = set()
        self.recall()

    def recall(self) -> None:
        ledger, self._accounts = self._recorder.ledger, {}
        self._marks = ledger.recall("doors", dict[str, _Version1Mark]) or {}
        if self._marks:  # should 0.1 come back, they would be stale
            ledger.remember("doors", None)

    def configure(self) -> None:
        """After the spaces have been."""
        ledger, before = self._recorder.ledger, self._accounts
        doors = [door for door in self._recorder.spaces.doors if door.appliance]
        self._accounts = {door: before.get(door) or self._recall_account(door) for door in doors}
        for door in before.keys() - self._accounts.keys():
            ledger.remember(_key(door), None)
        has_new_doors = bool(self._accounts.keys() - before.keys())
        is_listing = bool(doors) or self._role == "site"
        for levels, hear, qos, is_wanted in (
            ("status", self.devices.hear_status, 0, is_listing),
            ("health", self.devices.hear_health, 0, is_listing),
            ("crossing", self._hear_crossing, 1, bool(doors)),
            ("line/+", self._hear_totals, 1, is_listing),
            ("step", self._hear_step, 0, bool(doors)),
        ):
            if not is_wanted:
                self._link.subscriptions.remove(of_anyone(levels), hear)
                self._subscribed.discard(levels)
            elif levels not in self._subscribed or has_new_doors:
                self._link.subscriptions.add(of_anyone(levels), hear, qos)
                self._subscribed.add(levels)
        if has_new_doors:
            self._configured_at = time.monotonic()

    def tick(self) -> Collection[Door]:
        """Books what will not come any more. Returns the doors that are watched."""
        now, now_unix, watched = time.monotonic(), time.time(), set()
        for door, account in self._accounts.items():
            device = self.devices[door.appliance]
            if account.awaited and account.is_overdue(now_unix, device.is_online and device.health.backlog > 0):
                self._book_missed(door, account)
            if not account.awaited:
                self._behind_since.pop(door, None)
            is_behind = account.awaited and now - self._behind_since.setdefault(door, now) >= CATCHING_UP_S
            line = self._present_names.get(door, door.line)
            if self._link.is_connected and device.watches(line) and line in device.totals and not is_behind:
                watched.add(door)
                if not (account.awaited or device.health.backlog):
                    account.agreed_unix = now_unix
        for door in self._watched.difference(watched).intersection(self._accounts):
            self._remember(door)
        self._watched = watched
        return watched

    def remember_all(self) -> None:
        """At the stop, so that what is missed is booked from then on."""
        for door in self._accounts:
            self._remember(door)

    def problems(self) -> list[str]:
        if time.monotonic() - self._configured_at < HEARD_WITHIN_S:
            return []
        problems, down, behind = [], [], []
        for door, account in self._accounts.items():
            device, line = self.devices[door.appliance], self._present_names.get(door, door.line)
            if account.refused:
                problems.append(f"The door {door.appliance} has totals that no door could count, and they are refused.")
            elif door in self._watched:
                continue
            elif not (self._link.is_connected and device.watches(line)):
                down.append(door.appliance)
            elif line not in device.totals:
                problems.append(f"The door {door.appliance} publishes no line {line!r}; correct its `doors`.")
            elif account.awaited:
                behind.append(door.appliance)
        if down:
            problems.insert(
                0, f"{_the_doors(down)} not counting, so the occupancy may be wrong; the door's own page says why."
            )
        if behind:
            problems.append(f"{_the_doors(behind)} catching up, so the occupancy is not yet right.")
        return problems[:MOST_NAMED]

    def _recall_account(self, door: Door) -> DoorAccount:
        if _topic(door) in self._marks:
            return DoorAccount()
        return self._recorder.ledger.recall(_key(door), DoorAccount) or DoorAccount()

    def _doors_at(self, device_id: str, line: str) -> Iterable[tuple[Door, DoorAccount]]:
        heard = Door(device_id, line)
        doors = (heard, *self._known_as.get(heard, ()))
        return [(door, self._accounts[door]) for door in doors if door in self._accounts]

    def _hear_step(self, message: Message) -> None:
        step = msgspec.json.decode(message.payload, type=_Step)
        for door, _ in () if message.retained else self._doors_at(names_in(message.topic)[0], step.line):
            self._recorder.step(door, step.direction == "in")

    def _hear_crossing(self, message: Message) -> None:
        device_id, crossing = names_in(message.topic)[0], msgspec.json.decode(message.payload, type=_Crossing)
        for door, account in () if message.retained else self._doors_at(device_id, crossing.line):
            now_unix, is_in = time.time(), crossing.direction == "in"
            if account.is_ahead(crossing.ledger, crossing.seq):
                self._book_missed(door, account)
            if account.take_crossing(crossing.ledger, crossing.seq, is_in, now_unix):
                time_unix = self.devices[device_id].our_time(crossing.time) if crossing.time else now_unix
                self._remember(door)
                self._recorder.cross_elsewhere(
                    DoorCrossing(door, time_unix, is_in, crossing.group in (None, crossing.seq))
                )

    def _hear_totals(self, message: Message) -> None:
        device_id, _, line = names_in(message.topic)
        totals = msgspec.json.decode(message.payload, type=LineTotals) if message.payload else None
        self.devices.note_totals(device_id, line, totals)
        if totals is None:
            return
        self._note_names(Door(device_id, line), totals.formerly)
        if lead_s := self.devices[device_id].clock_lead_s:
            totals = replace(totals, time=max(round(totals.time - lead_s * 1000), 0))
        for door, account in self._doors_at(device_id, line):
            mark = self._marks.pop(_topic(door), None)
            if mark and mark.ledger == totals.ledger and mark.net is not None:
                change = totals.went_in - totals.went_out - mark.net - account.since[0] + account.since[1]
                self._recorder.miss(door, Missed(time.time(), time.time(), max(change, 0), max(-change, 0)))
            is_first = account.agreed is None
            account.take_totals(totals, time.time())
            self._remember(door)
            if is_first:  # all that is ever made up for is reckoned from these
                self._recorder.save()

    def _note_names(self, present: Door, former_names: Iterable[str]) -> None:
        """A space may go on naming a line as it was called when the space was set up."""
        if (other := self._present_names.pop(present, None)) is not None:  # the old name is in use again
            self._known_as.get(Door(present.appliance, other), [present]).remove(present)
        formers = [Door(present.appliance, name) for name in former_names if name != present.line]
        if formers := [door for door in formers if door in self._accounts]:
            self._known_as[present] = formers
            self._present_names |= dict.fromkeys(formers, present.line)

    def _book_missed(self, door: Door, account: DoorAccount) -> None:
        missed = account.give_up_waiting(time.time())
        self._remember(door)
        if missed:
            self._recorder.miss(door, missed)

    def _remember(self, door: Door) -> None:
        self._recorder.ledger.remember(_key(door), self._accounts[door])


def _topic(door: Door) -> str:
    return topic(door.appliance, "line", door.line)


def _key(door: Door) -> str:
    return f"door {_topic(door)}"


def _the_doors(device_ids: list[str]) -> str:
    named = list(dict.fromkeys(device_ids))
    if len(named) == 1:
        return f"The door {named[0]} is"
    more = f" and {len(named) - MOST_NAMED} more" if len(named) > MOST_NAMED else ""
    return f"The doors {', '.join(named[:MOST_NAMED])}{more} are"
