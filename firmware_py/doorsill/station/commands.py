"""All that the page, MQTT and other threads may ask of a station. The loop does it, while the caller waits."""

import contextlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from doorsill.config.changes import Conflict
from doorsill.config.editable import refuse_bad_areas, with_edits
from doorsill.config.labels import key_named
from doorsill.config.schema import Config
from doorsill.errors import DoorsillError
from doorsill.ledger.collected import StoredDevice
from doorsill.ledger.heat import HeatMap
from doorsill.ledger.history import OWN_SPACE, of_all_lines, of_line, reading_history
from doorsill.ledger.merging import start_from_zero
from doorsill.ledger.tally import Totals, totals_of
from doorsill.station.backup import Backup
from doorsill.station.remote.devices import DeviceRow
from doorsill.station.restore import RestoreOptions, restore
from doorsill.station.snapshot import LineCounts, Snapshot
from doorsill.station.spaces.space import SpaceState
from doorsill.station.station import Station
from doorsill.station.walk_tests import Tap, WalkTest

T = TypeVar("T")

log = logging.getLogger(__name__)


class Commands:
    """`origin` names whoever gives the commands, for the log."""

    def __init__(self, station: Station, origin: str) -> None:
        self.role = station.settings.role
        self.config_path = station.settings.path
        self.ledger_path = station.ledger.path
        self.call = station.loop.call
        self._station = station
        self._origin = origin
        self._today: tuple[object, dict[str, Totals]] = (None, {})  # for which day and totals, and the counts

    def snapshot(self) -> Snapshot:
        return self.call(self._snapshot)

    def config(self, revision: str | None = None) -> Config:
        """The settings in use, or those of an earlier revision."""
        return self.call(lambda: self._station.settings.at(revision))

    def heat_map(self) -> HeatMap:
        return self.call(lambda: self._station.recorder.heat.map())

    def spaces(self) -> tuple[SpaceState, ...]:
        return self.call(lambda: self._station.recorder.spaces.states())

    def space_key(self, name: str, is_address: bool) -> str | None:
        """Find a space by its name or key. In an address, such as a sign's, the key wins, so it outlasts renames."""

        def find() -> str | None:
            labels = {
                key: it for key, it in self._station.ledger.state.books.labels.space.items() if it.state == "in use"
            }
            by_key = name if name in labels else None
            by_name = key_named(labels, name)
            own = OWN_SPACE if name in ("", self._station.settings.config.id) else None
            return (by_key or by_name if is_address else by_name or by_key) or own

        return self.call(find)

    def devices(self) -> tuple[DeviceRow, ...]:
        return self.call(lambda: self._station.remote.devices.rows(self._station.settings.config.id))

    def look_for_devices(self) -> None:
        self.call(self._station.remote.look_for_devices)

    def stored_devices(self) -> list[StoredDevice]:
        return self.call(self._station.stored_devices)

    def dismiss(self, device_id: str) -> None:
        self.order(f"dismiss {device_id!r:.70}", lambda: self._station.remote.devices.dismiss(device_id))

    def save(self) -> None:
        """Commit everything, for a caller who is about to read the ledger's file."""
        self.call(self._station.recorder.save_all)

    def set_occupancy(self, count: float, space: str = "") -> None:
        what = f"set the occupancy{f' of {space!r:.70}' if space else ''} to {count:g}"
        self.order(what, lambda: self._station.recorder.spaces.set_count(count, space))

    def pause(self, seconds: float) -> None:
        self.order(f"pause for {seconds:g} s", lambda: self._station.recorder.pause.set(seconds))

    def relearn(self) -> None:
        self.order("relearn", lambda: self._station.producer.relearn())

    def start_from_zero(self) -> None:
        self.order(
            "start the totals from 0", lambda: start_from_zero(self._station.ledger, self._station.link.is_connected)
        )

    def walk_test(self) -> WalkTest | None:
        """The latest walk test since the start, if there is one."""
        return self.call(self._station.recorder.walk_tests.now)

    def start_walk_test(self, line: str, with_clip: bool) -> WalkTest:
        def start() -> WalkTest:
            prepare_clip = self._station.producer.prepare_clip if with_clip else None
            return self._station.recorder.walk_tests.start(self._station.settings.config, line, prepare_clip)

        return self.order(f"start a walk test{' with a clip' if with_clip else ''}", start)

    def note_taps(self, test_id: int, taps: Sequence[Tap], end_t: float | None) -> None:
        def note() -> None:
            self._station.recorder.walk_tests.note(test_id, taps, end_t)
            self._station.recorder.save()

        self.call(note)

    def change_settings(
        self,
        edits: Mapping[str, object],
        revision: str | None = None,
        broker_files: Mapping[str, str] | None = None,
        before: Mapping[str, object] | None = None,
    ) -> None:
        """Apply `edits`, as `with_edits` takes them, which were made to the settings of that revision.

        A restart forgets old revisions, so the page also sends `before`: what the edited keys held when it read them.
        """
        try:
            base = self.config(revision)
        except Conflict:
            # A made-up past could get a stored secret sent to another address.
            if before is None or {"mqtt", "push"} & {*edits, *before}:
                raise
            base = with_edits(self.config(), before, self.role)
        wanted = with_edits(base, edits, self.role, broker_files)
        refuse_bad_areas(base, wanted)
        self.order(f"change the settings ({', '.join(edits)})", lambda: self._change(base, wanted))

    def carry_shapes(self, edits: Mapping[str, object]) -> None:
        """Give a site's shapes new coordinates, even those that could not be drawn so today."""
        base = self.config()
        self.call(lambda: self._change(base, with_edits(base, edits, self.role)))

    def _change(self, base: Config, wanted: Config) -> None:
        self._station.settings.change(base, wanted, self._station.settings.config.id)
        self._station.configure()

    def restore(self, backup: Backup, options: RestoreOptions, names_files: bool = False) -> list[str]:
        """Restore, and return what is left for the owner to do. Paths and addresses need `names_files`."""
        remarks = restore(self._station, backup, options, names_files)
        self.order("restore a backup", lambda: None)
        return remarks

    def order(self, what: str, work: Callable[[], T]) -> T:
        """Do something that changes the state: save it, publish it, and log it."""

        def do() -> T:
            self._station.recorder.follow_clock()
            result = work()
            self._station.recorder.save_all()
            self._station.tick_soon()
            log.info("Command from %s: %s", self._origin, what)
            return result

        return self.call(do)

    def _snapshot(self) -> Snapshot:
        station = self._station
        today = self._count_today()
        ledger = station.ledger
        recorder = station.recorder
        config = station.settings.config
        totals = ledger.totals
        is_certain = not station.link.is_checking_totals
        lines = tuple(
            LineCounts(
                line.name,
                lifetime=totals.get(line.name, (0, 0)),
                today=today.get(line.key, (0, 0)),
                published=totals_of(ledger.published.get(line.key, {})) if is_certain else None,
            )
            for line in config.line
        )
        return Snapshot(
            self.role,
            config,
            station.settings.revision,
            lines,
            today.get(""),
            recorder.spaces.own.state(),
            recorder.zones(),
            tuple(recorder.people),
            station.health(),
            recorder.walk_tests.latest,
        )

    def _count_today(self) -> dict[str, Totals]:
        """Today's ins and outs by the line's key. Those of all lines, with each person once, are under ""."""
        config = self._station.settings.config
        ledger = self._station.ledger
        calendar = config.calendar
        start_unix = calendar.period_start(time.time(), "day")
        if self._today[0] != (key := (start_unix, ledger.commits)):
            subjects = {line.key: of_line(line.key) for line in config.line} | {"": of_all_lines()}
            # Health tells of a ledger that cannot be read.
            with contextlib.suppress(DoorsillError), reading_history(ledger.path) as history:
                (today,) = history.periods(subjects, start_unix, start_unix + 1, "day", calendar)
                self._today = key, {name: sums[:2] for name, sums in today.sums.items()}
        return self._today[1]
