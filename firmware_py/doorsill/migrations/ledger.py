"""Takes over a ledger of release 0.1 or 0.2, and keeps it fit for 0.2 to come back to after a failed update.

Their history stays in its own tables, which this release reads again whenever one of them has run. It tells that by
`tally`, in the table `memory`: they write it without `is_copy`.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from doorsill.config.labels import Label, distinct_names, doors_crc, key_named
from doorsill.files import decode_or_none
from doorsill.ledger import days, levels
from doorsill.ledger.books import LedgerState, Tallies
from doorsill.ledger.database import TableLayout, checked_rows, store, stored, transaction
from doorsill.ledger.days import (
    ALL_LINES,
    GROUPS_IN,
    IN,
    OBSERVED_MS,
    OUT,
    UNGROUPED,
    Series,
    line_series,
    space_series,
)
from doorsill.ledger.spans import SPANS_KEY, STOPPED_KEY, DoorSpans
from doorsill.ledger.tally import EARLIER, Totals, continued_to, totals_of
from doorsill.local_time import DAY_QUARTERS, QUARTER_S
from doorsill.results import Direction
from doorsill.shapes import Point

T = TypeVar("T")
Floats = NDArray[np.float64]

LONGEST_TRIAL_S = 2 * 3600
OLD_TABLES = {
    "history": TableLayout(
        """(line TEXT, quarter INTEGER, went_in INTEGER, went_out INTEGER, observed_s REAL,
            PRIMARY KEY (line, quarter)) WITHOUT ROWID""",
        tuple[str, int, int, int, float],
    ),
    "space_history": TableLayout(
        """(space TEXT, quarter INTEGER, went_in INTEGER, went_out INTEGER, observed_s REAL, groups INTEGER,
            peak INTEGER, person_s REAL, PRIMARY KEY (space, quarter)) WITHOUT ROWID""",
        tuple[str, int, int, int, float, int | None, int | None, float | None],
    ),
    "crossings": TableLayout(
        "(seq INTEGER PRIMARY KEY, time_ms INTEGER, line TEXT, direction TEXT, height_m REAL, path BLOB)",
        tuple[int, int, str, Direction, float | None, bytes | None],
    ),
    "followers": TableLayout("(seq INTEGER PRIMARY KEY, behind INTEGER)", tuple[int, int]),
    "owed": TableLayout(
        "(ledger TEXT, seq INTEGER, time_ms INTEGER, line TEXT, direction TEXT, height_m REAL, group_seq INTEGER)",
        tuple[str, int, int, str, Direction, float | None, int | None],
    ),
    "corrections": TableLayout(
        "(time_ms INTEGER, reason TEXT, before INTEGER, after INTEGER)", tuple[int, str, int, int]
    ),
}


class _Tally(Struct):
    ledger: str
    seq: int
    delivered: int
    totals: dict[str, Totals]
    version: int = 1
    notice: tuple[float, str] = (0.0, "")
    first_ledger: str = ""
    offered: int = 0
    closed_ledgers: tuple[str, ...] = ()
    from_zero: bool = False
    is_copy: bool = False


class _Lines(Struct):
    ends: dict[str, tuple[Point, Point]] = {}
    renamed: dict[str, str] = {}  # present names by former ones


class _Spaces(Struct):
    saved_unix: float = 0.0
    doors: dict[str, list[tuple[str, str]]] = {}


class _Occupancy(Struct):
    """Release 0.1's count."""

    count: int = 0
    corrections: int = 0
    next_reset_s: float | None = None
    is_copy: bool = False


class _DoorMark(Struct):
    """How far a building had taken another device's line: `net` in 0.1, and the rest in 0.2."""

    ledger: str = ""
    net: int | None = None
    agreed: dict[str, object] | None = None
    since: Totals = (0, 0)


def is_due(database: sqlite3.Connection) -> bool:
    """Whether an earlier release has run since this one did."""
    old = _recall(database, "tally", _Tally)
    return bool(old and not old.is_copy)


def take_over(database: sqlite3.Connection, state: LedgerState, copy: bytes) -> LedgerState:
    """Add all that an earlier release has counted since this one last ran. `copy` is the content of totals.json."""
    old = _recall(database, "tally", _Tally)
    newer = decode_or_none(copy, _Tally)
    if newer and not newer.is_copy and (old is None or (newer.ledger == old.ledger and newer.seq > old.seq)):
        old = newer
    if old is None or old.is_copy:
        return state
    for name, table in OLD_TABLES.items():
        database.execute(f"CREATE TABLE IF NOT EXISTS {name} {table.columns}")
    books = state.books
    lines = _recall(database, "lines", _Lines) or _Lines()
    labels = dict(books.labels.line)
    named = {name: key for key, name in distinct_names(labels).items()}

    def key_of(name: str) -> str:
        if name not in named:
            formerly = tuple(former for former, present in lines.renamed.items() if present == name)
            known = (key_named(books.labels.line, it) for it in (name, *formerly))
            named[name] = next(filter(None, known), name)
            if named[name] in labels and formerly:
                labels[named[name]] = replace(labels[named[name]], name=name)
            elif named[name] not in labels:
                is_gone = lines.ends and name not in lines.ends
                labels[named[name]] = Label(
                    name, "deleted" if is_gone else "in use", formerly=formerly, points=lines.ends.get(name, ())
                )
        return named[name]

    own = state.everything()
    for name in dict.fromkeys([*old.totals, *lines.ends]):
        own[key_of(name)] = continued_to(own.get(key_of(name), {}), old.totals.get(name, (0, 0)))
    # Its history is by the names that lines had when they got their keys.
    _take_history(database, lambda name: name if name in books.labels.line else key_of(name))
    last_id, delivered_id = _take_crossings(database, old, state, key_of)
    spaces = _take_spaces(database)
    books = replace(
        books,
        card=books.card if state.run.writer else (old.first_ledger or old.ledger)[:8],
        labels=replace(books.labels, line=labels, space=spaces | books.labels.space),
        own=own,
        heard={},
        taken_over=books.taken_over | dict.fromkeys(old.closed_ledgers, 2**53) | {old.ledger: old.seq},
        zeroed_ms=books.zeroed_ms + old.from_zero,
        is_zero_unpublished=old.from_zero,
    )
    numbers = {"ledger": old.ledger, "seq": old.seq, "last_id": last_id, "delivered_id": delivered_id}
    state = LedgerState(books, replace(state.run, **numbers, counted={}, notice=old.notice))
    prepare_for_fallback(database, state, own)
    return state


def old_tally(state: LedgerState, tallies: Tallies) -> dict[str, object]:
    """The totals and the last seq, in the form that release 0.2 reads."""
    run = state.run
    names = distinct_names(state.books.labels.line)
    totals = {names.get(key, key): totals_of(tally) for key, tally in tallies.items()}
    numbers = {"ledger": run.ledger, "seq": run.seq, "delivered": run.seq, "offered": run.seq}
    return numbers | {"totals": totals, "first_ledger": state.books.card, "is_copy": True}


def prepare_for_fallback(database: sqlite3.Connection, state: LedgerState, tallies: Tallies) -> None:
    """Write the totals for 0.2 to go on from, and in the first hour the backlog too. Call it in each commit."""
    store(database, "tally", msgspec.json.encode(old_tally(state, tallies)))
    if _is_on_trial(database):
        run = state.run
        names = distinct_names(state.books.labels.line)
        database.execute("DELETE FROM owed WHERE rowid <= ?", [run.delivered_id])
        newest = database.execute("SELECT coalesce(max(rowid), ?) FROM owed", [run.delivered_id]).fetchone()[0]
        query = "SELECT line, id, ledger, seq, time_ms, direction, height_m, group_seq FROM crossing_log WHERE id > ?"
        database.executemany(
            """INSERT INTO owed (line, rowid, ledger, seq, time_ms, direction, height_m, group_seq)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            ((names.get(key, key), *rest) for key, *rest in database.execute(query, [newest])),
        )


def end_trial(database: sqlite3.Connection) -> None:
    """Stop keeping the backlog for 0.2. This release has run for an hour, so the update will not be undone."""
    if _is_on_trial(database):
        with transaction(database):
            database.execute("DROP TABLE owed")
            database.execute("DELETE FROM memory WHERE key = 'doors' OR key LIKE 'door doorsill/%'")


def erase_details(database: sqlite3.Connection) -> None:
    if _is_on_trial(database):
        database.execute("DELETE FROM owed")


def drop_old_tables(database: sqlite3.Connection) -> None:
    """Drop the earlier releases' tables from a backup, which only this release and later ones read."""
    for name in (*OLD_TABLES, "quarters"):
        database.execute(f"DROP TABLE IF EXISTS {name}")


def missed_in_update(database: sqlite3.Connection, topics: Iterable[str], ledger_id: str, totals: Totals) -> Totals:
    """How many crossed another device's line after an earlier release of this building last heard of it."""
    for topic in topics:
        mark = _recall(database, f"door {topic}", _DoorMark)
        mark = mark or (_recall(database, "doors", dict[str, _DoorMark]) or {}).get(topic)
        if mark and mark.ledger == ledger_id and mark.agreed:
            taken = msgspec.convert([mark.agreed.get("in", 0), mark.agreed.get("out", 0)], Totals)
            return max(totals[0] - taken[0] - mark.since[0], 0), max(totals[1] - taken[1] - mark.since[1], 0)
        if mark and mark.ledger == ledger_id and mark.net is not None:
            change = totals[0] - totals[1] - mark.net
            return max(change, 0), max(-change, 0)
    return 0, 0


def _take_history(database: sqlite3.Connection, key_of: Callable[[str], str]) -> None:
    names = defaultdict(list)
    for (name,) in checked_rows(database.execute("SELECT DISTINCT line FROM history").fetchall(), tuple[str]):
        names[key_of(name)].append(name)
    for key, of_line in names.items():
        rows = [row[1:] for name in of_line for row in _rows(database, "history", "WHERE line = ?", name)]
        numbers, went_in, went_out, observed_s = np.array(rows).T
        channels = {IN: went_in, OUT: went_out, UNGROUPED: went_in + went_out, OBSERVED_MS: observed_s * 1000}
        _put_days(database, line_series(key), numbers, channels)
    for (name,) in checked_rows(database.execute("SELECT DISTINCT space FROM space_history").fetchall(), tuple[str]):
        rows = [row[1:] for row in _rows(database, "space_history", "WHERE space = ?", name)]
        numbers, went_in, went_out, observed_s, groups, _, _ = np.array(rows, float).T
        channels = {IN: went_in, OUT: went_out, OBSERVED_MS: observed_s * 1000}
        channels |= {GROUPS_IN: np.nan_to_num(groups), UNGROUPED: went_in * np.isnan(groups)}
        _put_days(database, Series(ALL_LINES) if name == "\n" else space_series(name), numbers, channels)
        levels.write(database, name, [(row[0], row[5], row[6] or 0) for row in rows if row[5] is not None])


def _put_days(database: sqlite3.Connection, series: Series, numbers: Floats, channels: Mapping[int, Floats]) -> None:
    day_numbers, places = np.unique(numbers.astype(int) // DAY_QUARTERS, return_inverse=True)
    quarters = days.no_quarters(len(day_numbers) * DAY_QUARTERS)
    for channel, values in channels.items():
        np.add.at(
            quarters[channel], places * DAY_QUARTERS + numbers.astype(int) % DAY_QUARTERS, values.round().astype(int)
        )
    for day, of_day in zip(day_numbers.tolist(), np.split(quarters, len(day_numbers), axis=1), strict=True):
        if 0 <= day <= days.LAST_DAY:
            days.put(database, series._replace(writer=EARLIER), day, of_day)


def _take_crossings(
    database: sqlite3.Connection, old: _Tally, state: LedgerState, key_of: Callable[[str], str]
) -> tuple[int, int]:
    """Move the old crossings into the log. Returns the id of the last, and of the last that was delivered."""
    behind = dict(_rows(database, "followers"))
    numbered = [
        (old.ledger, seq, time_ms, key_of(line), direction, height_m, max(seq - behind.get(seq, 0), 1), path)
        for seq, time_ms, line, direction, height_m, path in _rows(database, "crossings")
    ]
    last_id = state.run.last_id
    delivered_id = state.run.delivered_id
    waiting = set(database.execute("SELECT ledger, seq FROM crossing_log WHERE id > ?", [delivered_id]))
    delivered = [] if waiting else [row for row in numbered if row[1] <= old.delivered]
    owed = [(*row[:3], key_of(row[3]), *row[4:], None) for row in _rows(database, "owed") if row[:2] not in waiting]
    rows = [*delivered, *owed, *(row for row in numbered if row[1] > old.delivered)]
    insert = "INSERT INTO crossing_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
    database.executemany(insert, ((number, *row) for number, row in enumerate(rows, last_id + 1)))
    for name in ("crossings", "followers", "owed"):
        database.execute(f"DELETE FROM {name}")
    return last_id + len(rows), delivered_id if waiting else last_id + len(delivered)


def _take_spaces(database: sqlite3.Connection) -> dict[str, Label]:
    """Take over the spaces, and return their labels. Their estimates' tables have not changed since 0.2."""
    now_unix = time.time()
    old = _recall(database, "spaces", _Spaces) or _Spaces()
    database.execute("INSERT INTO space_changes SELECT '', time_ms / 1000.0, reason, before, after FROM corrections")
    database.execute("DELETE FROM corrections")
    if (first := _recall(database, "occupancy", _Occupancy)) and not first.is_copy:
        count = 0 if first.next_reset_s is not None and now_unix >= first.next_reset_s else first.count
        database.execute("DELETE FROM space_events WHERE space = ''")
        database.execute(
            "REPLACE INTO space_states VALUES ('', NULL, ?1, ?2, ?3, ?1)", (now_unix, count, first.corrections)
        )
        if count != first.count:
            database.execute("INSERT INTO space_changes VALUES ('', ?, 'daily reset', ?, 0)", (now_unix, first.count))
    database.execute("DELETE FROM memory WHERE key = 'occupancy' OR key LIKE 'account %'")
    # It has booked other devices' lines by itself, and has made up for the time of a trial too.
    stopped_unix = _recall(database, STOPPED_KEY, float) or 0
    spans = {
        name: [
            replace(span, beyond=span.beyond or int(stopped_unix // QUARTER_S) + 1)
            for span in of_series
            if stopped_unix - span.added_unix > LONGEST_TRIAL_S
        ]
        for name, of_series in (_recall(database, SPANS_KEY, DoorSpans) or {}).items()
    }
    store(database, SPANS_KEY, msgspec.json.encode(spans))
    store(database, STOPPED_KEY, msgspec.json.encode(old.saved_unix))
    return {name: Label(name, doors_crc=doors_crc(sorted(doors))) for name, doors in old.doors.items() if name}


def _is_on_trial(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'owed'").fetchone())


def _rows(database: sqlite3.Connection, name: str, where: str = "", *values: str) -> Any:
    return checked_rows(database.execute(f"SELECT * FROM {name} {where}", values).fetchall(), OLD_TABLES[name].row)


def _recall(database: sqlite3.Connection, key: str, kind: type[T]) -> T | None:
    return decode_or_none(stored(database, key), kind)
