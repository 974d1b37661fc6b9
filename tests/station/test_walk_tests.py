"""Walk tests on the device, with its clocks turned by the test."""

import contextlib
import io

import pytest
from msgspec.structs import replace

from doorsill.counting.scoring import Row
from doorsill.errors import DoorsillError
from doorsill.ledger import history
from doorsill.station.backup import read_backup, write_backup
from doorsill.station.restore import RestoreOptions
from doorsill.station.walk_tests import MAX_TAPS, Tap
from doorsill.web.walk_tests import find_test
from helpers.clock import HOUR
from helpers.stations import cross, running, write_config

MAIN = {"name": "main", "points": [[-1.6, 2.3], [1.6, 2.3]]}


def test_late_and_repeated_taps_and_a_clock_step_change_nothing(tmp_path, clock):
    with running(write_config(tmp_path), ticking=False) as station:
        cross(station)
        test = station.start_walk_test("main", with_clip=False)
        for _ in range(3):
            clock.run(station, 16, 1, watched=True)
            cross(station, "in")
            clock.wall_s += HOUR
        clock.run(station, 16, 1, watched=True)
        cross(station, "out")  # after the end
        taps = [Tap("in", 16 * number + 0.4, str(number)) for number in (1, 2, 3)]
        station.note_taps(test.id, [*taps, Tap("out", 5, "slip"), Tap("out", 5, "slip", is_undone=True)], end_t=50)
        station.note_taps(test.id, [*taps, Tap("out", 5, "slip"), Tap("out", 64, "late")], end_t=64)
        station.tick()
        station.note_taps(test.id, [Tap("in", 16.4, "1", is_undone=True)], None)
        test = station.walk_test()
        assert (test.score().total, test.end_t, test.is_open, test.unwatched_s) == (Row(3, 0, 0), 50, False, 0)
        assert test.late_count() == 2  # the tap after the end, and the undoing after the close


@pytest.mark.parametrize("since", ["nothing", "another test", "a restart"])
def test_taps_that_come_after_the_close_are_kept_and_never_scored(tmp_path, clock, since):
    late = [Tap("in", 3, "a"), Tap("in", 4, "b"), Tap("in", 4, "b", is_undone=True), Tap("out", 5, "c")]
    with contextlib.ExitStack() as stack:
        station = stack.enter_context(running(write_config(tmp_path), ticking=False))
        test_id = station.start_walk_test("main", with_clip=False).id
        clock.run(station, 10, 1)
        station.note_taps(test_id, [Tap("in", 1, "own")], end_t=10)
        clock.run(station, 10, 1)
        closed = find_test(station, test_id)
        if since == "another test":
            station.start_walk_test("main", with_clip=False)
        elif since == "a restart":
            stack.close()
            station = stack.enter_context(running(write_config(tmp_path), ticking=False))
        for _ in range(2):
            station.note_taps(test_id, late, end_t=6)
        test = find_test(station, test_id)
        assert test.late_count() == 2 and replace(test, late_taps=()) == closed
        for unknown in (1, 10**30):
            with pytest.raises(DoorsillError, match="no such walk test"):
                station.note_taps(unknown, late, None)


def test_it_tells_of_a_pause_a_moved_line_and_being_left_running(tmp_path, clock):
    with running(write_config(tmp_path), ticking=False) as station:
        cross(station)
        test = station.start_walk_test("main", with_clip=False)
        station.change_settings({"line": [MAIN | {"name": "front"}]})
        station.pause(20)
        clock.run(station, 30, 1, watched=True)
        cross(station, "in", line="front")
        station.note_taps(test.id, [Tap("in", 30, "a")], None)
        assert not station.walk_test().was_line_changed
        assert station.walk_test().unwatched_s == pytest.approx(20, abs=1)
        station.change_settings({"line": [MAIN | {"name": "front", "min_height_m": 1}]})
        clock.run(station, HOUR)
        cross(station, "out", line="front")
        clock.run(station, 4 * HOUR)
        test = station.walk_test()
        assert test.was_line_changed and test.was_abandoned and not test.is_open
        assert (test.score().total, test.line.name) == (Row(1, 0, 0), "front")


def test_it_ends_at_the_most_taps(tmp_path, clock):
    with running(write_config(tmp_path), ticking=False) as station:
        test = station.start_walk_test("main", with_clip=False)
        clock.run(station, HOUR)
        station.note_taps(test.id, [Tap("in", t, str(t)) for t in range(MAX_TAPS + 5)], None)
        assert (len(station.walk_test().taps), station.walk_test().end_t) == (MAX_TAPS, MAX_TAPS - 1)


def test_a_backup_holds_the_tests(tmp_path, clock):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in (old, new, old / "scratch", new / "scratch"):
        folder.mkdir()
    with running(write_config(old), ticking=False) as station:
        station.note_taps(station.start_walk_test("main", with_clip=False).id, [Tap("in", 0, "a")], end_t=0)
        clock.run(station, 10, 1)
        station.start_walk_test("main", with_clip=False)
        write_backup(backup := io.BytesIO(), station.config(), "appliance", {}, False, old / "scratch")
        kept = list(history.walk_tests(station.ledger_path))
    (new / "backup.zip").write_bytes(backup.getvalue())
    with running(write_config(new), ticking=False) as station:
        station.restore(read_backup(new / "backup.zip", new / "scratch"), RestoreOptions())
    with running(new / "door.toml", ticking=False) as station:
        assert len(kept) == 1 and list(history.walk_tests(station.ledger_path)) == kept
        assert station.walk_test() is None
