"""What a space has learnt, and what it believes of the count: the state of cext/occupancy."""

from collections.abc import Callable
from typing import Any

from doorsill._native import ffi, lib

REVIEW_S: int = lib.OCCUPANCY_REVIEW_S


class Model:
    def __init__(self, state: Any = None) -> None:
        """Start afresh, or from a C state, or from what `fields()` gave."""
        self._state = ffi.new("occupancy_state *", state)
        if state is None:
            lib.occupancy_start(self._state)

    def copy(self) -> "Model":
        return Model(self._state[0])

    def review(self, period: Any) -> Any:
        return lib.occupancy_review(self._state, period)

    def set(self, period: Any, is_seen: bool) -> None:
        lib.occupancy_set(self._state, period, is_seen)

    def is_valid(self) -> bool:
        return bool(lib.occupancy_is_valid(self._state))

    def fields(self) -> Any:
        """The state as dictionaries, lists and numbers, under the names that cext/occupancy/api.h gives them."""
        return _read_state(self._state[0])


def _reader(kind: Any) -> Callable[[Any], Any]:
    """A function that turns a C struct or array of that type into plain values."""
    if kind.kind == "array":
        if kind.item.kind == "primitive":
            return list
        read_item = _reader(kind.item)
        return lambda items: list(map(read_item, items))
    names = [name for name, _ in kind.fields]
    nested = {name: _reader(field.type) for name, field in kind.fields if field.type.kind in ("array", "struct")}

    def read_struct(struct: Any) -> dict[str, Any]:
        fields = {name: getattr(struct, name) for name in names}
        for name, read in nested.items():
            fields[name] = read(fields[name])
        return fields

    return read_struct


_read_state = _reader(ffi.typeof("occupancy_state"))
