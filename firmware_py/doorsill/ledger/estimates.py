"""What the ledger holds of a space's estimate: a snapshot, the events since, its changes and its levels."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from doorsill.ledger import levels
from doorsill.ledger.database import TABLES
from doorsill.ledger.ledger import Ledger
from doorsill.occupancy.occupancy import Change, Quarter

ESTIMATE_TABLES = ("space_states", "space_events")


class EstimateEvent(NamedTuple):
    """One call to the estimate. `StoredEstimate` has the kinds."""

    kind: str
    start_unix: float
    end_unix: float = 0.0
    number: int = 0  # the change, those who went in, the count, or 1 for present
    went_out: int = 0
    reason: str = ""


class SavedEstimate(NamedTuple):
    estimate: bytes | None  # None where only the count is known
    until_unix: float
    inside: int
    corrections: int
    resumed_unix: float  # when the events that follow it begin


class EstimateRecords:
    """All that is written here waits for the ledger's next commit."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self._ledger = ledger
        self._key = key

    def snapshot(self) -> SavedEstimate | None:
        rows = self._ledger.query("SELECT * FROM space_states WHERE space = ?", [self._key], TABLES["space_states"].row)
        return SavedEstimate(*rows[0][1:]) if rows else None

    def add(self, event: EstimateEvent) -> None:
        self._ledger.write_later("INSERT INTO space_events VALUES (?, ?, ?, ?, ?, ?, ?)", (self._key, *event))

    def replace(self, snapshot: SavedEstimate, events: Iterable[EstimateEvent] = ()) -> None:
        self._ledger.write_later("DELETE FROM space_events WHERE space = ?", [self._key])
        self._ledger.write_later("REPLACE INTO space_states VALUES (?, ?, ?, ?, ?, ?)", (self._key, *snapshot))
        for event in events:
            self.add(event)

    def revise(
        self, from_unix: float, until_unix: float, quarters: Iterable[Quarter], changes: Iterable[Change]
    ) -> None:
        """Replace the stored levels and changes of that time, which a late crossing may have altered."""
        write = self._ledger.write_later
        key = self._key
        self._ledger.later(
            partial(levels.write, space=key, quarters=[(it.number, it.peak, it.person_s) for it in quarters])
        )
        write("DELETE FROM space_changes WHERE space = ? AND time_unix BETWEEN ? AND ?", (key, from_unix, until_unix))
        for it in changes:
            write("INSERT INTO space_changes VALUES (?, ?, ?, ?, ?)", (key, it.t, it.reason, it.before, it.after))


def read_events(ledger: Ledger) -> dict[str, list[EstimateEvent]]:
    """Read all spaces' events at once. An index by space would cost the card a page for each at every commit."""
    events = defaultdict(list)
    for key, *event in ledger.query("SELECT * FROM space_events ORDER BY rowid", [], TABLES["space_events"].row):
        events[key].append(EstimateEvent(*event))
    return events


def forget_estimates(ledger: Ledger, keys: Collection[str]) -> None:
    """Delete the estimates of these spaces, but not their history."""
    for key in keys:
        for table in ESTIMATE_TABLES:
            ledger.write_later(f"DELETE FROM {table} WHERE space = ?", [key])
