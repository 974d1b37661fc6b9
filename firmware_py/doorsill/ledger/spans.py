"""Which doors each space has had, and when. Its history is read from the rows of those doors."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from doorsill.local_time import QUARTER_S

SPANS_KEY = "spans"  # in the ledger's memory
STOPPED_KEY = "stopped"  # the last moment up to which the spaces were saved


class DoorSpan(Struct, frozen=True, omit_defaults=True):
    """One line of another device, as a door from the quarter `first` up to `beyond`.

    With no `device`, it stands for all of this device's own lines, whose visits are in the space's own rows.
    """

    device: str
    name: str  # as the settings have it
    sign: int  # -1 if its "in" leads out
    added_unix: float
    first: int = 0
    beyond: int = 0  # 0 while it still is one
    keys: tuple[str, ...] = ()  # the line that had this name, and any that were drawn in its place

    @property
    def key(self) -> str:
        """The key of the line that is the door now, or "" while that is not known."""
        return self.keys[-1] if self.keys else ""


DoorSpans = dict[str, list[DoorSpan]]  # by the name of the space's series
Doors = Mapping[tuple[str, str], int]  # signs, by device and name


def spans_after(before: Sequence[DoorSpan], doors: Doors, now_unix: float, has_own_past: bool) -> list[DoorSpan]:
    """Update a space's spans to these doors. A new door brings its past along, unless that could count twice."""
    spans = []
    quarter = int(now_unix // QUARTER_S)
    for span in before:
        if span.beyond:
            spans.append(span)
        elif sign := doors.get((span.device, span.name)):
            spans.append(replace(span, sign=sign))
        else:
            spans.append(replace(span, beyond=quarter + 1))
    first = quarter + 1 if has_own_past or any(span.beyond for span in spans) else 0
    present = {(span.device, span.name) for span in spans if not span.beyond}
    return spans + [DoorSpan(*door, sign, now_unix, first) for door, sign in doors.items() if door not in present]
