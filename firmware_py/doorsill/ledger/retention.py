"""How much the ledger keeps, and how the rest goes. All is kept by number, so that a wrong clock erases nothing."""

import sqlite3

from doorsill.ledger.books import Run
from doorsill.ledger.database import RESERVE_BYTES, reserve, transaction

KEPT_DAYS = 3 * 366 + 1  # of each device
KEPT_DELIVERED = 100_000
KEPT_DELIVERED_ON_A_FULL_DISK = 1000
KEPT_UNDELIVERED = 1_000_000
KEPT_CHANGES = 100_000  # to the spaces' counts


def last_given_up(run: Run) -> int:
    """The id of the last crossing that need not be sent: it is delivered, or too far back in the backlog."""
    return max(run.delivered_id, run.last_id - KEPT_UNDELIVERED)


def drop_delivered(database: sqlite3.Connection, run: Run) -> None:
    database.execute("DELETE FROM crossing_log WHERE id <= ?", [min(run.delivered_id, run.last_id - KEPT_DELIVERED)])


def make_room(database: sqlite3.Connection, run: Run) -> None:
    """On a full disk, the details of what is delivered give way to new counts."""
    database.execute("DELETE FROM crossing_log WHERE id <= ?", [run.delivered_id - KEPT_DELIVERED_ON_A_FULL_DISK])


def drop_oldest(database: sqlite3.Connection) -> None:
    """Drop the oldest history, and set room aside."""
    newest_to_go = "SELECT DISTINCT day FROM days WHERE device = ? ORDER BY day DESC LIMIT 1 OFFSET ?"
    with transaction(database):
        for (device,) in database.execute("SELECT DISTINCT device FROM days").fetchall():
            for (last_day,) in database.execute(newest_to_go, (device, KEPT_DAYS)).fetchall():
                database.execute("DELETE FROM days WHERE device = ? AND day <= ?", (device, last_day))
        oldest_day = "SELECT min(day) FROM days"
        database.execute(f"DELETE FROM space_levels WHERE day < ({oldest_day})")
        newest = "SELECT max(rowid) FROM space_changes"
        database.execute(f"DELETE FROM space_changes WHERE rowid <= ({newest}) - {KEPT_CHANGES}")
    free_bytes = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    if database.execute(free_bytes).fetchone()[0] < RESERVE_BYTES / 2:
        reserve(database)


def erase_details(database: sqlite3.Connection) -> None:
    database.execute("UPDATE crossing_log SET height_m = NULL, path = NULL WHERE height_m NOT NULL OR path NOT NULL")
    database.execute("DELETE FROM memory WHERE key IN ('heat', 'unreadable heat')")


def scrub(database: sqlite3.Connection) -> None:
    """Empty SQLite's log, in which erased pages would linger."""
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    reserve(database)
