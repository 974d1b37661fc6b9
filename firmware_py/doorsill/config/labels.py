"""Which line, zone or space is which. Each has a key for life, and its name is only a label.

The page sends the keys back with its changes. A file holds names alone, so there the same name means the same thing.
"""

import hashlib
import math
import secrets
import zlib
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.schema import MAX_NAME, AreaConfig, Config, DoorConfig, LineConfig, SpaceConfig
from doorsill.shapes import Point

NEW = "new"  # the key of what has just been made on the page
SAME_PLACE_M = 0.5  # a line is often nudged in the same edit as it is renamed
KEPT_FORMER_NAMES = 8
DELETED = " (deleted)"

LabelledEntry = LineConfig | AreaConfig | SpaceConfig
Named = TypeVar("Named", LineConfig, AreaConfig, SpaceConfig)


class Label(Struct, frozen=True, omit_defaults=True):
    name: str
    state: Literal["in use", "deleted", "elsewhere"] = "in use"  # the last was never set up on this card
    entity_id: str = ""  # names a line's entities in Home Assistant, where that is not its key
    formerly: tuple[str, ...] = ()  # its earlier names
    merged: tuple[str, ...] = ()  # the keys of lines that turned out to be this one
    # By these it is recognised when it is renamed in the file:
    points: tuple[Point, ...] = ()
    doors_crc: int = 0


class Labels(Struct, frozen=True):
    """The labels, by key. None is ever removed, since history and totals may refer to it."""

    salt: str = ""  # this card's
    line: dict[str, Label] = {}
    zone: dict[str, Label] = {}
    space: dict[str, Label] = {}


def with_keys(config: Config, labels: Labels) -> Config:
    """Gives each line, zone and space its key, and each door of a space the present name of its line."""
    # Cards merge their lines' counts by key, so no other card may have given the same one to another line.
    lines = _with_keys(config.line, labels.line, labels.salt)
    spaces = [
        replace(space, doors=tuple(_keyed_door(door, config.id, lines, labels.line) for door in space.doors))
        for space in config.space
    ]
    return replace(
        config,
        line=lines,
        zone=_with_keys(config.zone, labels.zone),
        space=_with_keys(spaces, labels.space),
        ignore=tuple(replace(area, key="") for area in config.ignore),
    )


def labels_after(labels: Labels, config: Config) -> Labels:
    """The labels as they are once `config`, which must have its keys, is in use."""
    lines = _relabelled(labels.line, config.line)
    for key in (line.key for line in config.line if line.key not in labels.line):
        if lines[key].name not in (label.entity_id or other for other, label in lines.items()):
            lines[key] = replace(lines[key], entity_id=lines[key].name)
    return Labels(labels.salt, lines, _relabelled(labels.zone, config.zone), _relabelled(labels.space, config.space))


def present_key(labels: Mapping[str, Label], key: str) -> str:
    """The key that a line has now, if this one was merged into another."""
    return next((other for other, label in labels.items() if key in label.merged), key)


def key_named(labels: Mapping[str, Label], name: str) -> str | None:
    """The key of whatever has that name, or else once had it."""
    in_use = {key: label for key, label in labels.items() if label.state == "in use"}
    found = [key for key, label in in_use.items() if label.name == name]
    found += [key for key, label in [*labels.items()][::-1] if label.name == name]
    found += [key for key, label in in_use.items() if name in label.formerly]
    return found[0] if found else None


def distinct_names(labels: Mapping[str, Label]) -> dict[str, str]:
    """A name for each key. Where a name has been given again, the deleted thing is marked as such."""
    names = {key: label.name for key, label in labels.items() if label.state == "in use"}
    for key, label in [*labels.items()][::-1]:
        name = label.name
        while key not in names and name in names.values():
            name += DELETED
        names.setdefault(key, name)
    return names


def apart_m(one: Sequence[Point], other: Sequence[Point]) -> float:
    """The mean distance between their points, whichever way round each is drawn."""
    if not one or len(one) != len(other):
        return math.inf
    return min(sum(map(math.dist, one, points)) for points in (other, other[::-1])) / len(one)


def _with_keys(entries: Sequence[Named], labels: Mapping[str, Label], salt: str | None = None) -> tuple[Named, ...]:
    """Give each entry a key: the one that it came with, that of its name, that of its place, or else a new one.

    Without a salt, a new entry's key is its name, if that is free.
    """
    keys: dict[str, str] = {}  # by name
    free = dict(labels)

    def give(entry: Named, key: str | None) -> None:
        if key and entry.name not in keys and key not in keys.values():
            keys[entry.name] = key
            free.pop(key, None)

    # Of two that came with one key, as after copying, the one that has kept its name is the original.
    for entry in sorted(entries, key=lambda it: it.key not in labels or labels[it.key].name != it.name):
        if entry.key != NEW:
            give(entry, present_key(labels, entry.key))
    typed = [entry for entry in entries if entry.key != NEW]
    for entry in typed:
        give(entry, key_named({key: it for key, it in free.items() if it.name == entry.name}, entry.name))
    gone = {key: label for key, label in free.items() if label.state == "in use"}
    typed = [entry for entry in typed if entry.name not in keys]
    pairs = [(_unlikeness_m(entry, label), entry, key) for entry in typed for key, label in gone.items()]
    for unlikeness_m, entry, key in sorted(pairs, key=lambda pair: pair[0]):
        if unlikeness_m <= SAME_PLACE_M:
            give(entry, key)
    for entry in entries:
        give(entry, key_named({key: it for key, it in free.items() if it.state == "elsewhere"}, entry.name))
        if salt is None and entry.name not in (*labels, NEW):
            give(entry, entry.name)
        if entry.key != NEW:  # the same each time that the file is read
            give(entry, hashlib.sha256(f"{salt} {len(labels)} {entry.name}".encode()).hexdigest()[:8])
        give(entry, _random_key())
    return tuple(replace(entry, key=keys[entry.name]) for entry in entries)


def _keyed_door(door: DoorConfig, own_id: str, lines: Sequence[LineConfig], labels: Mapping[str, Label]) -> DoorConfig:
    if door.appliance not in ("", own_id):
        return replace(door, key="")
    names = {line.key: line.name for line in lines}
    key = present_key(labels, door.key)
    is_untouched = door.line == names.get(key) or (key in labels and door.line == labels[key].name)
    if not is_untouched:
        key = next((line.key for line in lines if line.name == door.line), key_named(labels, door.line) or "")
    if key in names:
        return replace(door, key=key, line=names[key])
    if door.line in names.values():  # a new line has taken the name, but not the place in this space
        return replace(door, key="", line=door.line[: MAX_NAME - len(DELETED)] + DELETED)
    return replace(door, key=key)


def _relabelled(labels: Mapping[str, Label], entries: Sequence[LabelledEntry]) -> dict[str, Label]:
    after = {key: replace(it, state="deleted") if it.state == "in use" else it for key, it in labels.items()}
    for entry in entries:
        before = labels.get(entry.key, Label(entry.name))
        formerly = [name for name in dict.fromkeys([*before.formerly, before.name]) if name != entry.name]
        after[entry.key] = replace(
            _label_of(entry),
            entity_id=before.entity_id,
            formerly=tuple(formerly[-KEPT_FORMER_NAMES:]),
            merged=before.merged,
        )
    return after


def _label_of(entry: LabelledEntry) -> Label:
    if isinstance(entry, SpaceConfig):
        doors = sorted(("", door.key) if door.key else (door.appliance, door.line) for door in entry.doors)
        return Label(entry.name, doors_crc=doors_crc(doors))
    return Label(entry.name, points=entry.points)


def doors_crc(doors: Sequence[tuple[str, str]]) -> int:
    return zlib.crc32(repr(doors).encode())


def _unlikeness_m(entry: LabelledEntry, label: Label) -> float:
    now = _label_of(entry)
    if entry.name in label.formerly or (now.doors_crc and now.doors_crc == label.doors_crc):
        return 0.0
    return apart_m(now.points, label.points)


def _random_key() -> str:
    return secrets.token_hex(4)
