"""What must outlast a power cut: totals, crossings, history, and how far the broker has been told."""

import contextlib
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from doorsill.config.labels import distinct_names
from doorsill.errors import DoorsillError
from doorsill.ledger import days, recovery, retention
from doorsill.ledger.books import LedgerState, ShortTallies, Tallies, random_id
from doorsill.ledger.crossings import StoredCrossing, encode_path, read_crossings
from doorsill.ledger.database import (
    FILE_NAME,
    PATIENCE_MS,
    RESERVE_BYTES,
    checked_rows,
    is_damage,
    seal,
    store,
    stored,
    transaction,
)
from doorsill.ledger.pending import PendingHistory
from doorsill.ledger.tally import Totals, totals_of
from doorsill.migrations import ledger as migration
from doorsill.results import Crossing

T = TypeVar("T")

KEPT_UNSAVED = 50_000  # while the disk refuses them; further crossings are in the totals and the history only
KEPT_WRITES = 500_000
KEPT_THIS_RUN = 100_000
KEPT_RUNS = 64  # someone who last had rows from an earlier run is sent them all again
LOW_DISK_BYTES = 10 << 20
NOTICE_S = 7 * 86400

Write = Callable[[sqlite3.Connection], object]


@dataclass
class _Unsaved:
    history: PendingHistory = field(default_factory=PendingHistory)
    crossings: list[StoredCrossing] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    memory: dict[str, bytes] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())


class Ledger:
    """Changes gather in memory until `commit`, and stay there for as long as the disk refuses them.

    `state` includes them; `saved` is what is on disk, and only that may be published. It has no lock, since only the
    station's loop calls it. Others read the file through `history`.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.failure = ""  # why the disk refuses writes
        self.commits = self.rows_last_written = 0
        self.history_this_run: PendingHistory | None = None  # kept while the clock may yet be set, to move it
        self._unsaved = _Unsaved()
        self._has_new_memory = False
        self._short: ShortTallies | None = None
        try:
            self._placeholder.unlink(missing_ok=True)
            self._database, self.saved = recovery.open_ledger(self.path)
            self._inode = os.stat(self.path).st_ino
        except (sqlite3.Error, OSError) as error:
            raise DoorsillError(f"{self.path}: {error}; make sure that its folder is writable and has room") from None
        self.state = self.saved
        self.published = self._tallies(self.saved)
        self.begin_writer()
        self.first_writer = self.state.run.writer
        self.history_this_run = PendingHistory()
        self._first_id = self.state.run.last_id + 1
        self.commit()

    def begin_writer(self, carried: Mapping[str, Totals] = {}) -> None:
        """Count under a new writer from now on, which starts from the `carried` totals."""
        state = self.state.with_new_writer(round(time.time() * 1000))
        self.state = LedgerState(state.books, replace(state.run, counted=dict(carried)))
        self.history_this_run = None
        runs = self.recall("runs", dict[str, int]) or {}
        self._runs = dict([*runs.items()][-KEPT_RUNS:]) | {state.run.writer: self.read(days.last_change, 0)}
        self.remember("runs", self._runs)

    def change_books(self, **changes: Any) -> None:
        if any(getattr(self.state.books, name) != value for name, value in changes.items()):
            self.state = LedgerState(replace(self.state.books, **changes), self.state.run)

    @property
    def totals(self) -> dict[str, Totals]:
        """Each line's totals by its name, including crossings that the disk has refused."""
        tallies = self._tallies(self.state)
        return {
            name: totals_of(tallies.get(key, {})) for key, name in distinct_names(self.state.books.labels.line).items()
        }

    @property
    def history(self) -> PendingHistory:
        return self._unsaved.history

    def add(self, key: str, crossing: Crossing, time_unix: float, group_seq: int, counts_only: bool) -> None:
        """Add a crossing to the totals and the log. `group_seq` is the seq of the first person in its group."""
        run = self.state.run
        went_in, went_out = run.counted.get(key, (0, 0))
        totals = (went_in + 1, went_out) if crossing.direction == "in" else (went_in, went_out + 1)
        run = replace(run, counted=run.counted | {key: totals})
        if len(self._unsaved.crossings) < KEPT_UNSAVED:
            run = replace(run, seq=run.seq + 1, last_id=run.last_id + 1)
            height_m, path = (None, None) if counts_only else (round(crossing.height_m, 2), encode_path(crossing.path))
            numbers = (run.last_id, run.ledger, run.seq, round(time_unix * 1000))
            self._unsaved.crossings.append(StoredCrossing(*numbers, key, crossing.direction, height_m, group_seq, path))
        self.state = LedgerState(self.state.books, run)

    def add_undelivered(self, crossings: Sequence[StoredCrossing]) -> None:
        """Add crossings from another card's backlog to the log, with their own seq. The totals have them already."""
        last_id = self.state.run.last_id
        self._unsaved.crossings += (it._replace(id=last_id + place) for place, it in enumerate(crossings, 1))
        self._change_run(last_id=last_id + len(crossings))
        self._first_id = self.state.run.last_id + 1

    def number_anew(self, count: int) -> None:
        """Begin a new ledger id, and move up to `count` of the last undelivered crossings to it."""
        run = self.state.run
        ledger_id = random_id()
        last_kept = run.seq - min(count, run.seq, run.last_id - run.delivered_id)
        self.write_later(
            """UPDATE crossing_log SET ledger = ?1, seq = seq - ?2, group_seq = max(group_seq - ?2, 1)
               WHERE ledger = ?3 AND seq > ?2""",
            (ledger_id, last_kept, run.ledger),
        )
        self._change_run(ledger=ledger_id, seq=run.seq - last_kept)

    def later(self, write: Write) -> None:
        """Run `write` in the next commit, after that commit's history and crossings."""
        if len(self._unsaved.writes) < KEPT_WRITES:
            self._unsaved.writes.append(write)

    def write_later(self, statement: str, values: Sequence[object]) -> None:
        self.later(lambda database: database.execute(statement, values))

    def read(self, reader: Callable[[sqlite3.Connection], T], otherwise: T) -> T:
        """Run `reader` on what is committed. If that fails, return `otherwise`, and health says why."""
        with self._guarded():
            return reader(self._database)
        return otherwise

    def query(self, statement: str, values: Sequence[object], row: Any) -> list[Any]:
        return self.read(lambda database: checked_rows(database.execute(statement, values).fetchall(), row), [])

    def remember(self, key: str, value: object) -> None:
        """Store a value as JSON in the table `memory`, within a few seconds."""
        self._unsaved.memory[key] = msgspec.json.encode(value)
        self._has_new_memory = True

    def remember_unhurried(self, key: str, value: object) -> None:
        """As `remember`, but only with the next commit that is due anyway. A power cut may lose it."""
        self._unsaved.memory[key] = msgspec.json.encode(value)

    def recall(self, key: str, kind: type[T]) -> T | None:
        """Return what was remembered, or None. What cannot be decoded is kept under another key, and reported."""
        found = self._unsaved.memory.get(key) or self.read(lambda database: stored(database, key), None)
        if found is None or found == b"null":
            return None
        try:
            return msgspec.json.decode(found, type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            self._unsaved.memory |= {f"unreadable {key}": found, key: b"null"}
            self._note(f"The ledger's {key!r} cannot be read ({error}), so it starts afresh; check the disk.")
            return None

    @property
    def unsaved_count(self) -> int:
        """How many crossings a stop would lose."""
        now = self.state.run
        saved = self.saved.run
        saved_count = sum(map(sum, saved.counted.values())) if saved.writer == now.writer else 0
        return sum(map(sum, now.counted.values())) - saved_count

    @property
    def undelivered_count(self) -> int:
        return max(self.saved.run.last_id - self.state.run.delivered_id, 0)

    @property
    def has_news(self) -> bool:
        """Whether there is more to commit than observed time."""
        return self.state != self.saved or self._has_new_memory

    def undelivered(self, after_id: int, limit: int) -> list[StoredCrossing]:
        """The oldest crossings that are saved, but that the broker has not acknowledged."""
        first_id = max(after_id, self.state.run.delivered_id)
        found = self.read(lambda database: read_crossings(database, first_id, limit), None)
        if found == [] and first_id == self.state.run.delivered_id:  # they were lost with a damaged file
            self.acknowledge(self.saved.run.last_id)
        return found or []

    def acknowledge(self, crossing_id: int) -> None:
        self._change_run(delivered_id=crossing_id)

    def change_after(self, cursor: str) -> int:
        """Convert a cursor to the number of the last change of history that its holder has.

        A cursor names the run that gave it, since a copy of the card numbers its changes as the original does.
        """
        writer, _, change = cursor.partition("/")
        writers = [*self._runs]
        if writer not in writers or not change.isdecimal():
            return 0
        return min([int(change[:18]), *(self._runs[later] for later in writers[writers.index(writer) + 1 :])])

    def cursor_at(self, change: int) -> str:
        return f"{self.saved.run.writer}/{change}"

    def problems(self) -> list[str]:
        noticed_unix, notice = self.state.run.notice
        problems = [notice] if notice and abs(time.time() - noticed_unix) < NOTICE_S else []
        if self.failure:
            problems.append(
                f"{self.path} cannot be written ({self.failure}). Counting goes on, but counts are held in memory "
                "and not published; free some space or check the disk, and do not restart."
            )
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self.path.parent).free < LOW_DISK_BYTES:
                problems.append(f"The disk of {self.path.parent} is full or nearly so; free some space.")
        return problems

    def commit(self) -> None:
        """Sync all changes to disk, in one transaction."""
        if not (self._unsaved or self.failure or self.state != self.saved):
            return
        self._change_run(delivered_id=retention.last_given_up(self.state.run))
        with self._guarded():
            if "is full" in self.failure:
                retention.make_room(self._database, self.state.run)
            tallies = self._tallies(self.state)
            changes_before = self._database.total_changes
            with transaction(self._database):
                self._write(tallies)
            self.rows_last_written = self._database.total_changes - changes_before
            if self.history_this_run is not None:
                self.history_this_run.add_own(self._unsaved.history)
                if len(self.history_this_run) > KEPT_THIS_RUN:
                    self.history_this_run = None
            self.failure = ""
            self._unsaved = _Unsaved()
            self._has_new_memory = False
            self.saved = self.state
            self.published = tallies
            self.commits += 1
            recovery.write_copy(self.path, self.saved, tallies)

    def move_this_run(self, jump_s: float) -> bool:
        """Move all since the start by the `jump_s` by which the clock was set. Returns False if it is too late."""
        self.commit()
        if self.history_this_run is None or self.failure:
            self.history_this_run = None
            return False
        moved = PendingHistory()
        writer = self.state.run.writer
        moved.add_own(self.history_this_run, jump_s)
        self.history_this_run = PendingHistory()
        self.later(lambda database: days.clear_writer(database, writer))
        self.later(lambda database: moved.write(database, writer))
        update = "UPDATE crossing_log SET time_ms = time_ms + ? WHERE id >= ?"
        self.write_later(update, (round(jump_s * 1000), self._first_id))
        self.history_this_run.add_own(moved)
        return True

    def check_file(self) -> None:
        """Put the file back if it has been removed, or all that SQLite writes would be gone at the stop."""
        with contextlib.suppress(OSError):
            if os.stat(self.path).st_ino == self._inode:
                return
        with self._guarded():
            self._database = recovery.write_again(self.path, self._database)
            self._inode = os.stat(self.path).st_ino
            self._note(f"The ledger {self.path} was removed or replaced while in use. It has been put back, whole.")
            self.commit()

    def tidy(self) -> None:
        with self._guarded():
            retention.drop_oldest(self._database)
            migration.end_trial(self._database)

    def erase_details(self) -> None:
        """Erase all heights and paths: from the file, from its log, and with any damaged file that was set aside."""
        self._unsaved.memory.pop("heat", None)
        self.later(retention.erase_details)
        self.later(migration.erase_details)
        self.commit()
        with self._guarded():
            retention.scrub(self._database)
            for damaged in self.path.parent.glob(recovery.DAMAGED_FILES):
                damaged.unlink()

    def close(self) -> None:
        self.check_file()
        with self._guarded():
            self._database.execute(f"PRAGMA busy_timeout = {PATIENCE_MS}")
        self.commit()
        self._database.close()
        with contextlib.suppress(OSError):  # hold the place of SQLite's log, so that a full disk lets it start again
            self._placeholder.write_bytes(bytes(RESERVE_BYTES // 2))

    @property
    def _placeholder(self) -> Path:
        return self.path.with_name("reserve")

    def _change_run(self, **changes: Any) -> None:
        self.state = LedgerState(self.state.books, replace(self.state.run, **changes))

    def _note(self, notice: str) -> None:
        self._change_run(notice=(time.time(), notice))

    def _tallies(self, state: LedgerState) -> Tallies:
        if not (self._short and self._short.books is state.books):
            self._short = ShortTallies(state.books, state.run.writer)
        return self._short.with_run(state.run)

    def _write(self, tallies: Tallies) -> None:
        database = self._database
        unsaved = self._unsaved
        state = self.state
        database.executemany("INSERT INTO crossing_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", unsaved.crossings)
        unsaved.history.write(database, state.run.writer)
        for write in unsaved.writes:
            write(database)
        for key, value in unsaved.memory.items():
            store(database, key, value)
        if state.books is not self.saved.books:
            store(database, "books", seal(state.books))
        store(database, "run", seal(state.run))
        retention.drop_delivered(database, state.run)
        migration.prepare_for_fallback(database, state, tallies)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Catch a failure of the disk, and repair a damaged file, so that counting goes on."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
            self.failure = str(error)
            if is_damage(error):
                with contextlib.suppress(sqlite3.Error, OSError):
                    self._database.close()
                    self._database, repaired = recovery.start_again(self.path, self.saved, str(error), is_running=True)
                    self._inode = os.stat(self.path).st_ino
                    self._change_run(notice=repaired.run.notice)
                    self.begin_writer()
