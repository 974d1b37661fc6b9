"""How a ledger goes on from another: from the broker's totals, from a backup, or from 0.

Each function is one transaction, which `Ledger.rewrite` runs. Those that change the totals begin a new ledger id, so
that no id and seq is used twice.
"""

import sqlite3
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from doorsill.ledger.database import CROSSING_EVENTS, QUARTER_S
from doorsill.ledger.tally import Tally, Totals, new_ledger_id, read_tally
from doorsill.occupancy.door_account import LineTotals

KEPT_LEDGER_IDS = 16
# What a backup's ledger remembers of the card that it ran on, and not of the place.
_OF_ONE_RUN = ("tally", "announced", "pause", "playback", "reserve", "walk test")


def is_ahead(retained: Collection[LineTotals], tally: Tally) -> bool:
    """Whether a broker has heard from some other ledger than this, or from a later copy of it."""
    return any(
        line.seq > tally.offered if line.ledger == tally.ledger else line.ledger not in tally.closed_ledgers
        for line in retained
    )


def follow_broker(
    retained: Mapping[str, LineTotals], this_run: int, database: sqlite3.Connection, tally: Tally
) -> Tally:
    """Go on from the broker's totals. The last `this_run` crossings were counted since this process started."""
    retained = {name: line for name, line in retained.items() if line.ledger not in tally.closed_ledgers}
    last_known = tally.offered
    if any(line.ledger == tally.ledger for line in retained.values()):
        # This is an older copy. Whatever waited in it when it was made has since been counted in by the original.
        newest_ms = max(line.time for line in retained.values())
        last_known = max(last_known, min(_last_seq_by(database, newest_ms, tally), tally.seq - this_run))
    theirs = {} if tally.from_zero else {name: (line.went_in, line.went_out) for name, line in retained.items()}
    totals = _going_on_from(theirs, database, last_known, tally)
    closed = _closing(tally, *(line.ledger for line in retained.values()))
    return _begin_after(last_known, database, replace(tally, totals=totals, closed_ledgers=closed))


def follow_backup(made_ms: int, is_other_device: bool, database: sqlite3.Connection, tally: Tally) -> Tally:
    """Go on from the ledger that is attached as `backup`, unless this one is further on already."""
    backup = read_tally(database, "backup")
    # Nothing that another device counted can be in the backup, whatever the clocks said.
    is_other_card = backup.first_ledger != tally.first_ledger
    last_known = 0 if is_other_device and is_other_card else _last_seq_by(database, made_ms, tally)
    totals = _going_on_from(backup.totals, database, last_known, tally)
    if totals == tally.totals and not (is_other_device or is_other_card):
        return tally
    database.execute(
        f"REPLACE INTO memory SELECT key, CAST(value AS BLOB) FROM backup.memory WHERE key NOT IN {_OF_ONE_RUN}"
    )
    for table in ("space_states", "space_events"):
        database.execute(f"DELETE FROM main.{table}")
        database.execute(f"INSERT INTO main.{table} SELECT * FROM backup.{table}")
    database.execute("INSERT INTO owed SELECT * FROM backup.owed")
    _owe(database, "backup", backup, backup.seq)
    closed = _closing(tally, *backup.closed_ledgers)
    # Under the restored id, nobody has heard of the crossings that were counted here.
    last_known = last_known if is_other_device else max(last_known, tally.offered)
    tally = _begin_after(last_known, database, replace(tally, totals=totals, closed_ledgers=closed))
    still_closed = tuple(it for it in tally.closed_ledgers if it != backup.ledger)  # the broker may know more of it
    return replace(tally, closed_ledgers=still_closed, from_zero=backup.from_zero, first_ledger=backup.first_ledger)


def start_from_zero(database: sqlite3.Connection, tally: Tally) -> Tally:
    return _begin_after(tally.seq, database, replace(tally, totals={}, from_zero=True))


def merge_history(line: str, made_ms: int, database: sqlite3.Connection, tally: Tally) -> Tally:
    """Take one line's history from the ledger that is attached as `backup`. Taking it twice changes nothing."""
    rows = """FROM backup.history WHERE line = ? AND typeof(quarter) = 'integer'
              AND typeof(went_in + went_out) = 'integer' AND observed_s NOT NULL"""
    # In the quarter in which the backup was made, both ledgers may have counted.
    made_quarter = made_ms // (QUARTER_S * 1000)
    since = """SELECT total(direction = 'in'), total(direction = 'out') FROM crossings
               WHERE line = ? AND time_ms > ? AND time_ms < ?"""
    new_in, new_out = database.execute(since, (line, made_ms, (made_quarter + 1) * QUARTER_S * 1000)).fetchone()
    database.execute(
        f"""INSERT INTO history SELECT line, quarter, went_in + ? * (quarter = ?), went_out + ? * (quarter = ?),
                observed_s + 0 {rows}
            ON CONFLICT (line, quarter) DO UPDATE SET went_in = max(went_in, excluded.went_in),
                went_out = max(went_out, excluded.went_out), observed_s = max(observed_s, excluded.observed_s)""",
        (int(new_in), made_quarter, int(new_out), made_quarter, line),
    )
    database.execute(f"INSERT OR IGNORE INTO quarters SELECT quarter {rows}", [line])
    return tally


def merge_space_history(key: str, database: sqlite3.Connection, tally: Tally) -> Tally:
    """The same for a space. Of a quarter that both have, the fuller stands."""
    database.execute(
        """REPLACE INTO space_history SELECT * FROM backup.space_history AS theirs
           WHERE space = ? AND typeof(quarter + went_in + went_out) = 'integer' AND NOT EXISTS (
               SELECT 1 FROM main.space_history WHERE space = theirs.space AND quarter = theirs.quarter
               AND (went_in + went_out, observed_s) >= (theirs.went_in + theirs.went_out, theirs.observed_s))""",
        [key],
    )
    database.execute("INSERT OR IGNORE INTO quarters SELECT quarter FROM main.space_history WHERE space = ?", [key])
    return tally


def merge_records(database: sqlite3.Connection, tally: Tally) -> Tally:
    """The corrections and the walk tests."""
    database.execute("INSERT OR IGNORE INTO main.walk_tests SELECT * FROM backup.walk_tests")
    for table in ("corrections", "space_changes"):
        database.execute(f"INSERT INTO main.{table} SELECT * FROM backup.{table} EXCEPT SELECT * FROM main.{table}")
    return tally


def rename_line(old: str, new: str, database: sqlite3.Connection, tally: Tally) -> Tally:
    for table in ("history", "crossings", "owed"):
        database.execute(f"UPDATE OR IGNORE {table} SET line = ? WHERE line = ?", (new, old))
    return replace(tally, totals={new if line == old else line: counts for line, counts in tally.totals.items()})


def _last_seq_by(database: sqlite3.Connection, time_ms: int, tally: Tally) -> int:
    query = "SELECT min(seq) FROM crossings WHERE seq > 0 AND time_ms > ?"
    (first_later,) = database.execute(query, [time_ms]).fetchone()
    return int(first_later - 1) if first_later else tally.seq


def _going_on_from(theirs: Totals, database: sqlite3.Connection, last_known: int, tally: Tally) -> Totals:
    """Their totals with the crossings after `last_known`, wherever that is more than ours."""
    query = "SELECT line, sum(direction = 'in'), sum(direction = 'out') FROM crossings WHERE seq > ? GROUP BY line"
    since = {line: (went_in, went_out) for line, went_in, went_out in database.execute(query, [last_known])}
    totals = dict(tally.totals)
    for line, (their_in, their_out) in theirs.items():
        our_in, our_out = totals.get(line, (0, 0))
        new_in, new_out = since.get(line, (0, 0))
        totals[line] = max(our_in, their_in + new_in), max(our_out, their_out + new_out)
    return totals


def _begin_after(last_known: int, database: sqlite3.Connection, tally: Tally) -> Tally:
    """A new ledger, whose crossings are those after `last_known`. The earlier ones stay, at 0 and below."""
    _owe(database, "main", tally, last_known)
    for table in ("crossings", "followers"):
        database.execute(f"UPDATE {table} SET seq = seq - ?", [last_known])
    closed = _closing(tally, tally.ledger)
    return replace(
        tally, ledger=new_ledger_id(), seq=tally.seq - last_known, delivered=0, offered=0, closed_ledgers=closed
    )


def _owe(database: sqlite3.Connection, schema: str, tally: Tally, last_seq: int) -> None:
    database.execute(
        f"INSERT INTO owed {CROSSING_EVENTS.format(schema=schema)} WHERE seq > ? AND seq <= ?",
        (tally.ledger, tally.delivered, last_seq),
    )


def _closing(tally: Tally, *ledger_ids: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*tally.closed_ledgers, *ledger_ids]))[-KEPT_LEDGER_IDS:]
