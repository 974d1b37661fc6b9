"""The difference between two configurations, merged into a third."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from doorsill.config.schema import Config, Keyed
from doorsill.errors import DoorsillError

Table = TypeVar("Table", bound=Struct)


class Conflict(DoorsillError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} changed meanwhile, in another tab or in the file; discard this change and redo it")


def as_written(table: Struct) -> dict[str, object]:
    """Convert settings to the file's shape. Defaults are left out, since an older release refuses new keys."""
    written = {field.name: _written(getattr(table, field.name), field) for field in msgspec.structs.fields(table)}
    if isinstance(table, Keyed):
        del written["key"]
    return {key: value for key, value in written.items() if value not in (None, {})}


def merged(base: Table, wanted: Table, current: Table, within: str = "") -> Table:
    """`current` with the changes that lead from `base` to `wanted`. What both have changed, differently, is refused."""
    values: dict[str, object] = {}
    for name in base.__struct_fields__:
        before, ours, theirs = (getattr(table, name) for table in (base, wanted, current))
        if ours in (before, theirs):
            continue
        if isinstance(ours, Struct):
            values[name] = merged(before, ours, theirs, f"{name}.")
        elif theirs == before:
            values[name] = ours
        elif isinstance(base, Config) and isinstance(ours, tuple):
            values[name] = _merged_entries(name, before, ours, theirs)
        else:
            raise Conflict(f"`{within}{name}` has")
    return msgspec.structs.replace(current, **values)


def differences(current: Struct, wanted: Struct) -> dict[str, object]:
    """What `edit` must change in a file that holds `current`."""
    changes: dict[str, object] = {}
    for field in msgspec.structs.fields(current):
        before = getattr(current, field.name)
        after = getattr(wanted, field.name)
        if _written(before, field) != _written(after, field):
            changes[field.name] = differences(before, after) if isinstance(after, Struct) else _written(after, field)
    return changes


def _merged_entries(
    kind: str, base: Sequence[Struct], wanted: Sequence[Struct], current: Sequence[Struct]
) -> tuple[Struct, ...]:
    before, ours, theirs = (_by_identity(entries) for entries in (base, wanted, current))
    entries = []
    for key in theirs | ours:
        old = before.get(key)
        our = ours.get(key)
        their = theirs.get(key)
        if our != old and their not in (old, our):
            changed = old or our
            assert changed
            raise Conflict(f"{kind} {getattr(changed, _naming_key(changed))!r} has")
        if entry := their if our == old else our:
            entries.append(entry)
    return tuple(entries)


def _by_identity(entries: Sequence[Struct]) -> dict[tuple[str, int], Struct]:
    """Index entries by key, or else by name. Ignored areas may share a name, so namesakes are also numbered."""
    named: dict[tuple[str, int], Struct] = {}
    for entry in entries:
        name = getattr(entry, "key", "") or getattr(entry, _naming_key(entry))
        named[name, sum(other == name for other, _ in named)] = entry
    return named


def _naming_key(entry: Struct) -> str:
    return next(key for key in ("name", "id", "line", "url") if key in entry.__struct_fields__)


def _written(value: object, field: msgspec.structs.FieldInfo) -> object:
    """A value as the file has it, or None for a default."""
    if isinstance(value, Struct):
        return as_written(value)
    if isinstance(value, tuple) and value and isinstance(value[0], Struct):
        naming_key = _naming_key(value[0])
        return [{naming_key: getattr(entry, naming_key)} | as_written(entry) for entry in value]
    return None if value == field.default else value
