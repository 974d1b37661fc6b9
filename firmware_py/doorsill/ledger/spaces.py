"""What the ledger holds of one space: a snapshot of its estimate, the events since, its changes and its history."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from doorsill.ledger.database import SPACE_TABLES
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.tally import Tally
from doorsill.occupancy.occupancy import Change, Quarter


class Event(NamedTuple):
    """One call to the estimate."""

    kind: Literal["crossing", "missed", "set", "presence", "unobserved"]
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


class SpaceRecords:
    """All that is written here waits for the ledger's next commit."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self._ledger, self._key = ledger, key

    def read(self) -> tuple[SavedEstimate | None, list[Event]]:
        snapshots = self._ledger.query("SELECT * FROM space_states WHERE space = ?", [self._key])
        events = self._ledger.query("SELECT * FROM space_events WHERE space = ? ORDER BY rowid", [self._key])
        return SavedEstimate(*snapshots[0][1:]) if snapshots else None, [Event(*row[1:]) for row in events]

    def add(self, event: Event) -> None:
        self._ledger.write_later("INSERT INTO space_events VALUES (?, ?, ?, ?, ?, ?, ?)", (self._key, *event))

    def replace(self, snapshot: SavedEstimate) -> None:
        self.forget()
        self._ledger.write_later("INSERT INTO space_states VALUES (?, ?, ?, ?, ?, ?)", (self._key, *snapshot))

    def forget(self) -> None:
        """Its history stays."""
        for table in ("space_states", "space_events"):
            self._ledger.write_later(f"DELETE FROM {table} WHERE space = ?", [self._key])

    def revise(
        self, from_unix: float, until_unix: float, quarters: Iterable[Quarter], changes: Iterable[Change]
    ) -> None:
        """A late crossing changes what the estimate was from its time on."""
        write, key = self._ledger.write_later, self._key
        for quarter in quarters:
            update = "UPDATE space_history SET peak = ?, person_s = ? WHERE space = ? AND quarter = ?"
            write(update, (quarter.peak, quarter.person_s, key, quarter.number))
        write("DELETE FROM space_changes WHERE space = ? AND time_unix BETWEEN ? AND ?", (key, from_unix, until_unix))
        for change in changes:
            write(
                "INSERT INTO space_changes VALUES (?, ?, ?, ?, ?)",
                (key, change.t, change.reason, change.before, change.after),
            )

    def fill_from_lines(self, signs: Mapping[str, int]) -> None:
        """For the time before this space was set up, or while an older release ran, sum its lines' own history.

        That knows nothing of groups or of the count.
        """
        if not signs:
            return
        doors = ", ".join(["(?, ?)"] * len(signs))
        for outside in ("> coalesce((SELECT max(quarter) {}), -1)", "< (SELECT min(quarter) {})"):
            self._ledger.write_later(
                f"""WITH doors(line, sign) AS (VALUES {doors})
                    INSERT INTO space_history SELECT ?, quarter, sum(iif(sign > 0, went_in, went_out)),
                        sum(iif(sign > 0, went_out, went_in)), min(observed_s),
                        iif(sum(iif(sign > 0, went_in, went_out)), NULL, 0), NULL, NULL
                    FROM doors CROSS JOIN history USING (line)
                    WHERE quarter {outside.format("FROM space_history WHERE space = ?")} GROUP BY quarter""",
                (*(part for door in signs.items() for part in door), self._key, self._key),
            )


def rename_space(old_key: str, new_key: str, database: sqlite3.Connection, tally: Tally) -> Tally:
    for table in SPACE_TABLES:
        database.execute(f"UPDATE OR REPLACE {table} SET space = ? WHERE space = ?", (new_key, old_key))
    return tally
