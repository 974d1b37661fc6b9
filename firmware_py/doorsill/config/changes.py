"""The difference between two configurations, merged into a third."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from doorsill.config.schema import Config, Keyed
from doorsill.errors import DoorsillError


class Conflict(DoorsillError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} changed meanwhile, in another tab or in the file; discard this change and redo it")


def as_written(table: Struct) -> dict[str, object]:
    """In the file's shape. Defaults are left out, so that an older release, which refuses new keys, still reads it."""
    written = {field.name: _written(getattr(table, field.name), field) for field in msgspec.structs.fields(table)}
    if isinstance(table, Keyed):
        del written["key"]
    return {key: value for key, value in written.items() if value not in (None, {})}


def merged_changes(base: Struct, wanted: Struct, current: Struct, within: str = "") -> dict[str, object]:
    """What `edit` must change in `current`. A key or a named entry that both have changed, differently, is refused."""
    changes: dict[str, object] = {}
    for field in msgspec.structs.fields(base):
        before, ours, theirs = (getattr(table, field.name) for table in (base, wanted, current))
        if ours in (before, theirs):
            continue
        if isinstance(ours, Struct):
            changes[field.name] = merged_changes(before, ours, theirs, f"{field.name}.")
        elif isinstance(base, Config) and isinstance(ours, tuple):
            entries = ours if theirs == before else _merged_entries(field.name, before, ours, theirs)
            changes[field.name] = _written(entries, field)
        elif theirs == before:
            changes[field.name] = _written(ours, field)
        else:
            raise Conflict(f"`{within}{field.name}` has")
    return changes


def _merged_entries(
    kind: str, base: Sequence[Struct], wanted: Sequence[Struct], current: Sequence[Struct]
) -> tuple[Struct, ...]:
    before, ours, theirs = (_by_name(entries) for entries in (base, wanted, current))
    merged = []
    for key in theirs | ours:
        old, our, their = before.get(key), ours.get(key), theirs.get(key)
        if our != old and their not in (old, our):
            raise Conflict(f"{kind} {key[0]!r} has")
        if entry := their if our == old else our:
            merged.append(entry)
    return tuple(merged)


def _by_name(entries: Sequence[Struct]) -> dict[tuple[str, int], Struct]:
    """Ignored areas may share a name, so each is also numbered among its namesakes."""
    named: dict[tuple[str, int], Struct] = {}
    for entry in entries:
        name = getattr(entry, _naming_key(entry))
        named[name, sum(other == name for other, _ in named)] = entry
    return named


def _naming_key(entry: Struct) -> str:
    return next(key for key in ("name", "id", "line") if key in entry.__struct_fields__)


def _written(value: object, field: msgspec.structs.FieldInfo) -> object:
    """None for a default."""
    if isinstance(value, Struct):
        return as_written(value)
    if isinstance(value, tuple) and value and isinstance(value[0], Struct):
        naming_key = _naming_key(value[0])
        return [{naming_key: getattr(entry, naming_key)} | as_written(entry) for entry in value]
    return None if value == field.default else value
