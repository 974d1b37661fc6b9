"""Merges a backup's ledger into this one, a piece at a time, so that counting goes on between the pieces."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from doorsill.config.labels import present_key
from doorsill.ledger import days, levels
from doorsill.ledger.books import LedgerState
from doorsill.ledger.crossings import read_crossings
from doorsill.ledger.database import stored
from doorsill.ledger.days import Row, line_series
from doorsill.ledger.estimates import ESTIMATE_TABLES
from doorsill.ledger.ledger import Ledger

ROWS_AT_ONCE = 2000
# What a ledger remembers of its card and its present run, and not of the place.
_OF_THE_CARD = (
    "books",
    "run",
    "runs",
    "tally",
    "alerts",
    "announced",
    "next labels",
    "pause",
    "playback",
    "push",
    "reserve",
    "walk test",
)

Piece = Callable[[Ledger], object]


def is_new_card(ledger: Ledger, backup: LedgerState) -> bool:
    """Whether the backup is of another card, whose place this one has yet to take."""
    books = ledger.state.books
    return backup.books.card not in (books.card, *books.restored_cards)


def history_pieces(backup: sqlite3.Connection) -> Iterator[Piece]:
    """Yield the steps that merge a backup's history. Run them after `join_lines`, which settles the lines' keys."""
    found = backup.execute("SELECT device, series, day, writer, revision, quarters FROM days")
    while rows := found.fetchmany(ROWS_AT_ONCE):
        yield partial(_take_days, rows=rows)
    found = backup.execute("SELECT * FROM space_levels")
    while rows := found.fetchmany(ROWS_AT_ONCE // 10):
        yield partial(Ledger.later, write=partial(levels.merge, rows=rows))
    tests = backup.execute("SELECT * FROM walk_tests").fetchall()
    yield lambda ledger: ledger.later(
        lambda ours: ours.executemany("INSERT OR IGNORE INTO walk_tests VALUES (?, ?)", tests)
    )
    found = backup.execute("SELECT * FROM space_changes")
    while rows := found.fetchmany(ROWS_AT_ONCE):
        yield partial(Ledger.later, write=partial(_add_changes, rows=rows))


def take_backlog(ledger: Ledger, backup: sqlite3.Connection, state: LedgerState) -> None:
    """Queue the crossings that were undelivered in the backup, unless they are here already."""
    ledger.commit()
    last_seqs = dict(ledger.query("SELECT ledger, max(seq) FROM crossing_log GROUP BY ledger", [], tuple[str, int]))
    labels = ledger.state.books.labels.line
    after_id = state.run.delivered_id
    while crossings := read_crossings(backup, after_id, 10 * ROWS_AT_ONCE):
        after_id = crossings[-1].id
        unknown = (it for it in crossings if it.seq > last_seqs.get(it.ledger, 0))
        ledger.add_undelivered([it._replace(line=present_key(labels, it.line)) for it in unknown])
        ledger.commit()


def take_place(ledger: Ledger, backup: sqlite3.Connection) -> None:
    """Give a new card what the old one had learnt: its camera's pose, its spaces' counts, and so on."""
    ledger.write_later("DELETE FROM memory WHERE key GLOB 'account *'", [])
    for key, value in backup.execute("SELECT key, CAST(value AS BLOB) FROM memory").fetchall():
        if key not in _OF_THE_CARD:
            ledger.write_later("REPLACE INTO memory VALUES (?, ?)", (key, value))
    for table in ESTIMATE_TABLES:
        rows = backup.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        ledger.later(partial(_replace_rows, table=table, rows=rows))
    ledger.commit()


def take_coordinates(ledger: Ledger, backup: sqlite3.Connection) -> None:
    """Restore a site's places too if its coordinates have changed, since its shapes are now the backup's."""
    if stored(backup, "coordinates") != ledger.read(lambda ours: stored(ours, "coordinates"), None):
        for key in ("coordinates", "places", "alignment", "heat"):
            ledger.write_later("REPLACE INTO memory VALUES (?, ?)", (key, stored(backup, key) or b"null"))
        ledger.commit()


def deliver_again(ledger: Ledger) -> None:
    """Send this card's logged crossings again, since nobody has heard of them under the restored id."""
    (first_id,) = ledger.query("SELECT coalesce(min(id), 0) FROM crossing_log", [], tuple[int])[0]
    run = ledger.state.run
    if first_id:
        ledger.state = LedgerState(ledger.state.books, replace(run, delivered_id=min(run.delivered_id, first_id - 1)))


def _take_days(ledger: Ledger, rows: list[tuple[str, str, int, str, int, bytes]]) -> None:
    labels = ledger.state.books.labels.line
    names = {line_series(old).name: line_series(key).name for key, label in labels.items() for old in label.merged}
    for device, series, *rest in rows:
        row = Row(series if device else names.get(series, series), *rest)  # type: ignore[arg-type]
        ledger.later(partial(days.merge, device=device, rows=[row]))


def _add_changes(database: sqlite3.Connection, rows: list[tuple[object, ...]]) -> None:
    same = "SELECT * FROM space_changes WHERE space = ?1 AND time_unix = ?2 AND reason = ?3"
    new = [row for row in rows if not database.execute(same, row[:3]).fetchone()]
    database.executemany("INSERT INTO space_changes VALUES (?, ?, ?, ?, ?)", new)


def _replace_rows(database: sqlite3.Connection, table: str, rows: list[tuple[object, ...]]) -> None:
    database.execute(f"DELETE FROM {table}")
    for row in rows:
        database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
