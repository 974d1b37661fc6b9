"""The ledger's SQLite file: its tables, how it is opened, and the records in it that carry a checksum."""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from doorsill.errors import DoorsillError
from doorsill.files import decode_or_none
from doorsill.ledger.books import VERSION, Books, LedgerState, Run
from doorsill.results import Direction

T = TypeVar("T")

FILE_NAME = "ledger.sqlite"
# A release refuses a file with a higher number, and a failed update brings that release back. So this stays as it is,
# and the books carry the version.
FILE_VERSION = 1
RESERVE_BYTES = 2 << 20
PATIENCE_MS = 10_000  # with another program's lock, at the start and the stop
BRIEF_PATIENCE_MS = 100  # and in between, when a commit that fails is simply tried again


class TableLayout(NamedTuple):
    columns: str
    row: Any  # the type of a row that is not damaged


TABLES = {
    "memory": TableLayout("(key TEXT PRIMARY KEY, value BLOB NOT NULL)", tuple[str, bytes]),
    "crossing_log": TableLayout(
        """(id INTEGER PRIMARY KEY, ledger TEXT, seq INTEGER, time_ms INTEGER, line TEXT, direction TEXT,
            height_m REAL, group_seq INTEGER, path BLOB)""",
        tuple[int, str, int, int, str, Direction, float | None, int | None, bytes | None],
    ),
    # The sums repeat what is in `quarters`, so that whole days need not be unpacked.
    "days": TableLayout(
        """(device TEXT, series TEXT, day INTEGER, writer TEXT, revision INTEGER, change INTEGER, went_in INTEGER,
            went_out INTEGER, staff_in INTEGER, staff_out INTEGER, observed_ms INTEGER, quarters BLOB,
            UNIQUE (device, series, day, writer))""",
        tuple[str, str, int, str, int, int | None, int, int, int, int, int, bytes],
    ),
    "space_levels": TableLayout(
        "(space TEXT, day INTEGER, quarters BLOB, UNIQUE (space, day))", tuple[str, int, bytes]
    ),
    "space_changes": TableLayout(
        "(space TEXT, time_unix REAL, reason TEXT, before INTEGER, after INTEGER)", tuple[str, float, str, int, int]
    ),
    "space_states": TableLayout(
        """(space TEXT PRIMARY KEY, estimate BLOB, until_unix REAL, inside INTEGER, corrections INTEGER,
            resumed_unix REAL)""",
        tuple[str, bytes | None, float, int, int, float],
    ),
    "space_events": TableLayout(
        "(space TEXT, kind TEXT, start_unix REAL, end_unix REAL, number INTEGER, went_out INTEGER, reason TEXT)",
        tuple[str, str, float, float, int, int, str],
    ),
    "walk_tests": TableLayout("(id INTEGER PRIMARY KEY, test BLOB)", tuple[int, bytes]),
}
_INDEXES = {
    "days_by_change": "days (device, change)",
    "space_changes_index": "space_changes (space, time_unix)",
}


class _Sealed(Struct):
    crc32: int
    value: Raw


class _Versioned(Struct):
    version: int = VERSION


def seal(value: object, beside: Mapping[str, object] = {}) -> bytes:
    """Encode a value with a checksum, since SQLite does not notice a flipped bit within a value."""
    encoded = msgspec.json.encode(value)
    return msgspec.json.encode({**beside, "crc32": zlib.crc32(encoded), "value": Raw(encoded)})


def unseal(stored: bytes, kind: type[T]) -> T | None:
    """Decode what `seal` made, or return None if it is damaged."""
    sealed = decode_or_none(stored, _Sealed)
    return decode_or_none(bytes(sealed.value), kind) if sealed and zlib.crc32(sealed.value) == sealed.crc32 else None


def stored(database: sqlite3.Connection, key: str) -> bytes | None:
    row = database.execute("SELECT CAST(value AS BLOB) FROM memory WHERE key = ?", [key]).fetchone()
    return row[0] if row else None


def store(database: sqlite3.Connection, key: str, value: bytes) -> None:
    database.execute("INSERT INTO memory VALUES (?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", (key, value))


def read_state(database: sqlite3.Connection) -> LedgerState | None:
    """Read the totals. Returns None if this release has never written to the file."""
    sealed_books = stored(database, "books")
    sealed_run = stored(database, "run")
    if sealed_books is None and sealed_run is None:
        return None
    books = unseal(sealed_books or b"", Books)
    run = unseal(sealed_run or b"", Run)
    if not (books and run):
        raise sqlite3.DatabaseError("its totals cannot be read")
    return LedgerState(books, run)


def checked_rows(rows: object, row: Any) -> Any:
    try:
        return msgspec.convert(rows, list[row], builtin_types=[bytes])
    except msgspec.ValidationError:
        raise sqlite3.DatabaseError("a row holds what was never written to it") from None


def is_damage(error: Exception) -> bool:
    """Whether the file itself is at fault, and not a full disk, another program's lock or a mistake in this code."""
    if isinstance(error, sqlite3.OperationalError):
        return str(error).startswith(("no such", "unsupported file format", "Could not decode"))
    return type(error) in (sqlite3.DatabaseError, sqlite3.IntegrityError, UnicodeDecodeError)


def open_file(path: Path, mode: Literal["ro", "rwc"]) -> sqlite3.Connection:
    # The writer's is opened by whoever wires the program, and from then on used by the station's loop alone.
    name = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(name, PATIENCE_MS / 1000, uri=True, isolation_level=None, check_same_thread=False)


def refuse_newer(database: sqlite3.Connection, path: Path) -> None:
    file_version = database.execute("PRAGMA user_version").fetchone()[0]
    is_newer = FILE_VERSION < file_version < 256 and (file_version ^ FILE_VERSION).bit_count() > 1  # one bit is damage
    if not is_newer and _columns(database, "memory"):
        is_newer = (unseal(stored(database, "books") or b"", _Versioned) or _Versioned()).version > VERSION
    if is_newer:
        raise DoorsillError(f"{path} was written by a newer doorsill; install that version again")


def check_whole(database: sqlite3.Connection) -> None:
    """Raises unless every page is sound, and every table as it was made."""
    if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict.splitlines()[-1])
    if not database.execute("SELECT * FROM sqlite_master").fetchall():
        return
    is_ours = read_state(database) is not None
    with contextlib.closing(sqlite3.connect(":memory:")) as sound:
        add_tables(sound)
        for name in TABLES:
            if (found := _columns(database, name)) != _columns(sound, name) and (found or is_ours):
                raise sqlite3.DatabaseError(f"its table {name} is not as it was made")


@contextlib.contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN")
        yield


def connect(path: Path) -> sqlite3.Connection:
    """The writer's connection. The file is made if there is none."""
    is_new = not (path.exists() and path.stat().st_size)
    database = open_file(path, "rwc")
    if is_new:  # a power cut now must leave no rollback journal, which a reader cannot get past
        database.execute("PRAGMA journal_mode = MEMORY")
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 128;"
        "PRAGMA cache_size = -500; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;"
    )
    return database


def add_tables(database: sqlite3.Connection) -> None:
    """Create the tables and indexes that the file lacks."""
    for name, table in TABLES.items():
        database.execute(f"CREATE TABLE IF NOT EXISTS {name} {table.columns}")
    for name, index in _INDEXES.items():
        database.execute(f"CREATE INDEX IF NOT EXISTS {name} ON {index}")
    database.execute(f"PRAGMA user_version = {FILE_VERSION}")


def reserve(database: sqlite3.Connection) -> None:
    """Grow the file and its log, then free the pages: SQLite goes on in them when the disk is full."""
    for statement in (
        f"REPLACE INTO memory VALUES ('reserve', zeroblob({RESERVE_BYTES}))",
        "DELETE FROM memory WHERE key = 'reserve'",
    ):
        with contextlib.suppress(sqlite3.OperationalError):
            database.execute(statement)
            database.execute("PRAGMA wal_checkpoint")


def _columns(database: sqlite3.Connection, table: str) -> list[object]:
    """A table's columns and its number of unique constraints, or nothing if there is no such table."""
    unique = "SELECT count(*) FROM pragma_index_list(?) WHERE origin != 'c'"
    columns = database.execute("SELECT * FROM pragma_table_info(?)", [table]).fetchall()
    return columns and [*columns, database.execute(unique, [table]).fetchone()]
