"""Opens the ledger whatever has happened to it, and saves what can be saved."""

import contextlib
import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from doorsill.files import overwrite_json, read_or_empty
from doorsill.ledger.books import Books, LedgerState, Run, Tallies, all_merged, random_id
from doorsill.ledger.database import (
    BRIEF_PATIENCE_MS,
    TABLES,
    TableLayout,
    add_tables,
    check_whole,
    checked_rows,
    connect,
    is_damage,
    open_file,
    read_state,
    refuse_newer,
    reserve,
    seal,
    store,
    transaction,
    unseal,
)
from doorsill.migrations import ledger as migration

COPY_NAME = "totals.json"
DAMAGED_FILES = "damaged-*.sqlite*"
GIVE_UP_AFTER = 3000  # failures in a row, while stepping over bad pages

Opened = tuple[sqlite3.Connection, LedgerState]


class _TotalsFile(Struct):
    """A second copy of the totals, beside the ledger, so that damage to either leaves the other."""

    books: Books
    run: Run


def write_copy(path: Path, state: LedgerState, tallies: Tallies) -> None:
    books = replace(state.books, own=tallies, heard={}) if not state.books.heard else state.books
    overwrite_json(path.with_name(COPY_NAME), seal(_TotalsFile(books, state.run), migration.old_tally(state, tallies)))


def open_ledger(path: Path) -> Opened:
    written = read_or_empty(path.with_name(COPY_NAME))
    copy = unseal(written, _TotalsFile)
    try:
        state = None
        is_missing = True
        if path.exists():
            with contextlib.closing(open_file(path, "ro")) as database:
                refuse_newer(database, path)
                check_whole(database)
                is_missing = not database.execute("SELECT * FROM sqlite_master").fetchall()
                state = None if is_missing else read_state(database)
        is_older = copy and state and copy.books.card == state.books.card and copy.run.last_id > state.run.last_id
        if is_older or (is_missing and written):
            raise sqlite3.DatabaseError("its newest counts are missing")
        return _prepare(connect(path), state or LedgerState.blank(), written)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if not (is_damage(error) or _has_bad_header(path, error)):
            raise
        return start_again(path, LedgerState(copy.books, copy.run) if copy else None, str(error))


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the ledger for reading, from any thread or process, without changing the file.

    A ledger on a read-only card, or one that an earlier release wrote last, is read through a temporary copy.
    """
    with contextlib.closing(open_file(path, "ro")) as database:
        try:
            refuse_newer(database, path)
            is_ready = not migration.is_due(database)
        except sqlite3.OperationalError:  # SQLite cannot make its index beside the file
            is_ready = False
        if is_ready:
            yield database
            return
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(folder, path.name + suffix))
        with contextlib.closing(connect(Path(folder, path.name))) as database:
            refuse_newer(database, path)
            bring_up_to_date(database)
            yield database


def bring_up_to_date(database: sqlite3.Connection) -> LedgerState:
    """Migrate a copy of a ledger, which any release may have written."""
    return _prepare(database, read_state(database) or LedgerState.blank(), b"", with_reserve=False)[1]


def start_again(path: Path, last: LedgerState | None, reason: str, is_running: bool = False) -> Opened:
    """Set a damaged ledger aside, and begin a new one with what can still be read of it."""
    aside = _set_aside(path)
    database = connect(path)
    with transaction(database):
        add_tables(database)
        for name, table in (TABLES | migration.OLD_TABLES).items():
            _salvage(aside, database, name, table)
        stored = None
        with contextlib.suppress(sqlite3.DatabaseError):
            stored = read_state(database)
        # Its rows may be numbered again, so whoever holds a cursor must be sent them all.
        database.execute("DELETE FROM memory WHERE key IN ('books', 'run', 'runs')")
    state = last or stored or LedgerState.blank()
    if last and stored and not is_running:  # the copy lists only the newest writers
        state = LedgerState(replace(last.books, own=all_merged(last.books.own, stored.own())), last.run)
    fate = f"was damaged ({reason}) and is kept as {aside}" if aside.exists() else f"{path} was missing"
    start = "their last copy" if last or stored else "what the broker retains, or else from 0"
    notice = (time.time(), f"The ledger {fate}. Totals go on from {start}; check the disk.")
    last_id = max(state.run.last_id, database.execute("SELECT coalesce(max(id), 0) FROM crossing_log").fetchone()[0])
    if is_running:
        database.execute("DELETE FROM crossing_log WHERE id > ?", [state.run.last_id])
    database, state = _prepare(
        database,
        LedgerState(state.books, replace(state.run, last_id=last_id)),
        read_or_empty(path.with_name(COPY_NAME)),
    )
    # The copy is not synced, so the last numbers that were used may not be known.
    state = LedgerState(state.books, replace(state.run, ledger=random_id(), seq=0, notice=notice))
    store(database, "run", seal(state.run))
    return database, state


def write_again(path: Path, removed: sqlite3.Connection) -> sqlite3.Connection:
    """Write a ledger that was removed or replaced to its path again, from the connection that still has it open."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(draft)) as rescued:
        removed.backup(rescued)
    removed.close()
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    _set_aside(path)
    draft.rename(path)
    database = connect(path)
    database.execute(f"PRAGMA busy_timeout = {BRIEF_PATIENCE_MS}")
    return database


def _prepare(database: sqlite3.Connection, state: LedgerState, copy: bytes, with_reserve: bool = True) -> Opened:
    try:
        with transaction(database):
            add_tables(database)
            state = migration.take_over(database, state, copy)
            store(database, "books", seal(state.books))
            store(database, "run", seal(state.run))
    except BaseException:
        database.close()
        raise
    if with_reserve:
        database.execute(f"PRAGMA busy_timeout = {BRIEF_PATIENCE_MS}")
        reserve(database)
    return database, state


def _has_bad_header(path: Path, error: Exception) -> bool:
    """One byte of the header can mark a file as one that SQLite must not write."""
    return "readonly database" in str(error) and all(os.access(it, os.W_OK) for it in (path, path.parent))


def _set_aside(path: Path) -> Path:
    aside = path.with_name(f"damaged-{time.strftime('%Y%m%d')}-{secrets.token_hex(3)}.sqlite")
    for suffix in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            os.rename(f"{path}{suffix}", f"{aside}{suffix}")
    return aside


def _salvage(path: Path, database: sqlite3.Connection, name: str, table: TableLayout) -> None:
    for row in _readable_rows(path, name, has_rowid="WITHOUT ROWID" not in table.columns):
        with contextlib.suppress(sqlite3.DatabaseError):
            checked_rows([row], table.row)
            database.execute(f"CREATE TABLE IF NOT EXISTS {name} {table.columns}")
            database.execute(f"INSERT OR IGNORE INTO {name} VALUES ({', '.join('?' * len(row))})", row)


def _readable_rows(path: Path, name: str, has_rowid: bool) -> Iterator[tuple[object, ...]]:
    """Yield what can be read of a damaged table. Bad pages are stepped over, in ever longer strides."""
    if not path.exists():
        return
    with contextlib.closing(open_file(path, "ro")) as damaged, contextlib.suppress(sqlite3.Error, ValueError):
        damaged.execute("PRAGMA writable_schema = ON")  # or a file that is cut short cannot be read at all
        damaged.execute(f"SELECT * FROM {name} LIMIT 0")
        if not has_rowid:
            yield from damaged.execute(f"SELECT * FROM {name}")
        after = -(2**62)
        failures = 0
        while has_rowid and failures < GIVE_UP_AFTER:
            try:
                for rowid, *row in damaged.execute(f"SELECT rowid, * FROM {name} WHERE rowid > ?", [after]):
                    yield tuple(row)
                    if rowid > after:
                        after = rowid
                        failures = 0
                return
            except (sqlite3.Error, ValueError):
                failures += 1
                after = max(after, 0) + 1 + failures // 200
