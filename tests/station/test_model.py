"""Owners' actions and accidents, mixed at random and with no pause, against what must always hold.

The model knows each crossing by a number, and each card, backup and retained message as the set of those that it has
been told of. docs/architecture.md has the six rules. DOORSILL_MODEL_SEEDS=FIRST-LAST runs other seeds.
"""

import itertools
import json
import os
import random
from collections import Counter
from dataclasses import dataclass, field

import msgspec
import pytest

from helpers.marks import rest_slow
from helpers.world import Device

FIRST, LAST = map(int, os.environ.get("DOORSILL_MODEL_SEEDS", "0-5").split("-"))
ACTIONS = 70
NAMES = ("line 1", "line 2", "front", "side")
LINES = "".join(f'[[line]]\nname = "line {n}"\npoints = [[0, {n * 2}], [1, {n * 2}]]\n' for n in (1, 2))
ROOM = '[[space]]\nname = "room"\ndoors = [{line = "line 1"}]\n'
BUILDING = '[[space]]\nname = "building"\ndoors = [{appliance = "door", line = "line 1"}, {appliance = "other"}]\n'


@dataclass
class Knowledge:
    counted: set = field(default_factory=set)
    zeroed: set = field(default_factory=set)
    in_history: set = field(default_factory=set)
    zero_number: int = 0
    is_zero_unpublished: bool = False

    def copy(self):
        return Knowledge(
            {*self.counted}, {*self.zeroed}, {*self.in_history}, self.zero_number, self.is_zero_unpublished
        )


class Model:
    """A line is known by where it lies, which no action changes."""

    def __init__(self, world, seed):
        self.world, self.chance, self.log = world, random.Random(seed), []
        self.door, self.other = Device(world, "door", LINES + ROOM), Device(world, "other")
        self.building, self.twin = Device(world, "site", BUILDING, "site"), Device(world, "twin")
        self.crossings, self.places, self.zeros = [], itertools.count(6, 2), itertools.count(1)
        self.card, self.on_broker = Knowledge(), {}
        self.backups, self.images, self.building_backups = [], [], []
        self.others_count = 0
        self.copies_put_back = 0
        self.heard = world.broker.listen("doorsill/door/#")
        self.start_door()
        for device in (self.other, self.building):
            device.start()
        world.wait(4)

    def start_door(self):
        link = self.door.start().station.link
        retain, on_claimed = link.retain, link.on_claimed

        def note_published(name, payload, expiry_s=0):
            if payload and (line := name.partition("/line/")[2].replace("%20", " ")) in self.lines():
                self.on_broker.setdefault(self._mark(json.loads(payload), line), (self.lines()[line], self.card.copy()))
            retain(name, payload, expiry_s)

        def note_heard(is_ours):
            for name, totals in link.claim.retained.items() if is_ours else ():
                fields = msgspec.to_builtins(totals)
                place, known = self.on_broker[self._mark(fields, name)]
                theirs = {it for it in known.counted if self.crossings[it][0] == place}
                is_before_zero = self.card.is_zero_unpublished and self.heard_zero(link) < self.card.zero_number
                self.card.counted |= theirs
                self.card.zeroed |= theirs if is_before_zero else theirs & known.zeroed
            if is_ours:
                self.card.zero_number, self.card.is_zero_unpublished = (
                    max(self.card.zero_number, self.heard_zero(link)),
                    False,
                )
            on_claimed(is_ours)

        link.retain, link.on_claimed = note_published, note_heard
        self.door.station.configure()

    def heard_zero(self, link):
        marks = (self._mark(msgspec.to_builtins(it), name) for name, it in link.claim.retained.items())
        return max((self.on_broker[mark][1].zero_number for mark in marks), default=0)

    @staticmethod
    def _mark(payload, name):
        return name, payload["time"], payload["ledger"], payload["key"], payload["seq"], payload["in"]

    def lines(self):
        return {line.name: line.points[0][1] for line in self.door.station.settings.config.line}

    def sums(self, numbers, place):
        counts = Counter(self.crossings[it][1] for it in numbers if self.crossings[it][0] == place)
        return counts["in"], counts["out"]

    def count(self):
        name, place = self.chance.choice(sorted(self.lines().items()))
        went_in, went_out = self.chance.choice([(1, 0), (1, 0), (3, 1), (0, 1), (120, 0)])
        numbers = set(range(len(self.crossings), len(self.crossings) + went_in + went_out))
        self.crossings += [(place, "in")] * went_in + [(place, "out")] * went_out
        self.card.counted |= numbers
        self.card.in_history |= numbers
        self.door.count(went_in, went_out, name)

    def count_at_the_other(self):
        self.others_count += 1
        self.other.count()

    def pass_time(self):
        self.world.wait(self.chance.choice([0.5, 0.5, 1, 2, 3, 6]))

    def restart(self):
        self.chance.choice([self.door.stop, self.door.kill])()
        self.start_door()

    def back_up(self):
        self.backups.append((self.door.back_up(), self.card.copy()))

    def restore(self):
        if self.backups:
            backup, known = self.chance.choice(self.backups)
            self.card.counted |= known.counted
            self.card.zeroed |= known.zeroed
            self.card.in_history |= known.in_history
            self.card.zero_number = max(self.card.zero_number, known.zero_number)
            self.copies_put_back += self.copies_put_back > 0  # it may be a backup of that old copy
            self.door.restore(backup)
            once = self.door.totals(), self.door.history()
            self.door.restore(backup)
            assert (self.door.totals(), self.door.history()) == once

    def replace_card(self):
        """A new card knows its lines by name alone, so their names must have reached the broker."""
        if self.world.is_broker_up and not self.twin.station:
            link = self.door.station.link
            self.world.wait(0.5)
            self.world.wait(0 if link.is_connected else 12)
            while link.is_connected and link._session.outbox.unsent:
                self.world.wait(0.5)
            self.door.kill()
            self.door.replace_card()
            self.card = Knowledge()
            self.start_door()
            for action in self.chance.sample([self.count, self.restart, self.start_from_0], self.chance.randrange(3)):
                action()
            self.world.wait(2)

    def copy_card(self):
        self.images.append((self.door.image(), self.card.copy()))

    def put_a_copy_back(self):
        if self.images and not self.twin.station:
            image, known = self.chance.choice(self.images)
            self.door.kill()
            self.door.put_back(image)
            self.card = known.copy()
            self.copies_put_back += 1
            self.start_door()

    def damage_the_ledger(self):
        self.door.stop()
        (self.door.card / "state" / "ledger.sqlite").write_bytes(self.chance.randbytes(9000))
        self.card.in_history = set()
        self.start_door()

    def start_from_0(self):
        self.card.zeroed |= self.card.counted
        self.card.zero_number, self.card.is_zero_unpublished = next(self.zeros), not self.door.station.link.is_connected
        self.door.commands.start_from_zero()

    def rename(self):
        self.door.rename_lines(**dict(zip(self.lines(), self.chance.sample(NAMES, len(self.lines())), strict=True)))

    def draw_another(self):
        """In the place of one that is no door of the building."""
        kept = [line for line in self.door.settings()["line"] if line["points"][0][1] == 2]
        # A line that only the broker knows of is the one that its name means, as on a new card.
        labels = self.door.station.ledger.state.books.labels.line.values()
        taken = {kept[0]["name"], *(label.name for label in labels if label.state == "elsewhere")}
        name, place = self.chance.choice([it for it in NAMES if it not in taken] or ["back"]), next(self.places)
        self.door.change(line=[*kept, {"key": "new", "name": name, "points": [[0, place], [1, place]]}])

    def rename_the_room(self):
        (room,) = self.door.settings()["space"]
        before = self.door.inside(room["name"]), self.door.visits()[room["name"]][:2]
        self.door.change(space=[room | {"name": (name := self.chance.choice(["room", "hall"]))}])
        assert (self.door.inside(name), self.door.visits()[name][:2]) == before

    def stop_or_start_the_broker(self):
        if self.world.is_broker_up:
            self.world.stop_broker()
        else:
            self.world.broker.start()

    def restart_the_building(self):
        if self.building.station:
            self.chance.choice([self.building.stop, self.building.kill])()
        if self.chance.random() < 0.6:
            self.building.start()

    def back_up_or_restore_the_building(self):
        if self.building.station and self.building_backups and self.chance.random() < 0.5:
            self.building.restore(self.chance.choice(self.building_backups))
        elif self.building.station:
            self.building_backups.append(self.building.back_up())

    def run_a_twin(self):
        """A clone of the card, or the other door under this one's id. It counts, and is then taken away."""
        self.world.deliver()  # or the door may not know that it has lost the broker, and the twin would come first
        if self.door.station.link.is_connected and self.world.is_broker_up:
            self.twin.put_back(self.chance.choice([self.door, self.other]).image())
            self.twin.set_id("door")
            self.twin.start().count(1000, line=self.twin.commands.config().line[0].name)
            self.world.wait(self.chance.choice([1, 4]))
            self.twin.stop()

    def check(self):
        totals, history = self.door.totals(), self.door.history()
        for name, place in self.lines().items():
            assert totals[name] == self.sums(self.card.counted - self.card.zeroed, place), name
            assert history[name][:2] == self.sums(self.card.in_history, place), name
        assert self.other.totals() == {"main": (self.others_count, 0)}

    def check_when_all_is_connected(self):
        world = self.world
        if not world.is_broker_up:
            world.broker.start()
        if not self.building.station:
            self.building.start()
        world.wait(10)
        world.wait(50, 2)
        self.check()
        retained = world.retained("doorsill/#")
        for name, totals in self.door.totals().items():
            line = retained[f"doorsill/door/line/{name.replace(' ', '%20')}"]
            assert (line["in"], line["out"]) == totals
        assert retained["doorsill/door/status"] == b"online" and self.building.problems() == ""
        # The building may know more than the door, of cards that were lost, but never of anyone twice.
        went_in, went_out, _ = self.building.visits()["building"]
        least, most = (self.sums(it, 2) for it in (self.card.in_history, range(len(self.crossings))))
        assert least[0] <= went_in - self.others_count <= most[0] and least[1] <= went_out <= most[1]
        events = self.building.station.ledger.query("SELECT * FROM space_events WHERE space = 'building'", [], tuple)
        entered = sum(max(number, 0) for _, kind, _, _, number, _, _ in events if kind.startswith("remote"))
        assert self.sums(self.card.counted, 2)[0] <= entered - self.others_count <= most[0]
        # The broker shows only the newest numbers, so a second old copy of the card may use some again.
        seen = {}
        for crossing in self.heard.payloads("doorsill/door/crossing") if self.copies_put_back < 2 else ():
            what = crossing["time"], crossing["direction"]
            assert seen.setdefault((crossing["ledger"], crossing["seq"]), what) == what

    def play(self):
        weights = {self.count: 9, self.pass_time: 6, self.count_at_the_other: 2, self.restart: 2, self.restore: 2}
        weights |= {self.stop_or_start_the_broker: 2, self.back_up: 2, self.rename: 2, self.restart_the_building: 2}
        rare = [self.replace_card, self.copy_card, self.put_a_copy_back, self.damage_the_ledger, self.start_from_0]
        rare += [self.draw_another, self.rename_the_room, self.back_up_or_restore_the_building, self.run_a_twin]
        weights |= dict.fromkeys(rare, 1)
        for action in self.chance.choices([*weights], [*weights.values()], k=ACTIONS):
            self.log.append(action.__name__)
            action()
            self.check()
        self.check_when_all_is_connected()


@pytest.mark.parametrize("seed", rest_slow(range(FIRST, LAST + 1), 2))
def test_what_must_always_hold(world, seed):
    model = Model(world, seed)
    try:
        model.play()
    except AssertionError as error:
        raise AssertionError(f"{error}\nafter {', '.join(model.log)}") from error
