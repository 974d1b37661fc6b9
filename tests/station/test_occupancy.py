"""Occupancy and history, under a clock that the test turns."""

import csv
import datetime
import shutil
from zoneinfo import ZoneInfo

import pytest

from doorsill.occupancy.sensor_payloads import Reading
from doorsill.results import Person, Result
from helpers.appliance import LINE
from helpers.clock import BERLIN, DAY, HOUR
from helpers.stations import cross, running, totals, write_config

RESET = LINE + '[occupancy]\nreset_at = "02:30"\n'


@pytest.fixture
def export(doorsill):
    def run(path, *options):
        done = doorsill("export", "--config", path, *options)
        assert done.returncode == 0, done.stderr
        return list(csv.DictReader(done.stdout.splitlines()))

    return run


def test_two_leave_while_occupancy_is_zero(tmp_path, export):
    path = write_config(tmp_path)
    with running(path) as station:
        for direction in ("out", "out", "in"):
            cross(station, direction)
    with running(path) as station:
        assert totals(station) == (1, 2)
        assert (station.snapshot().occupancy.count, station.health().corrections) == (1, 2)
        station.set_occupancy(40)
        assert (station.snapshot().occupancy.count, totals(station)) == (40, (1, 2))
    rows = [(row["reason"], row["before"], row["after"]) for row in export(path, "--corrections")]
    assert rows == [("below zero", "-1", "0")] * 2 + [("set", "1", "40")]


def test_only_chosen_lines_count_and_one_passage_counts_once(tmp_path):
    lines = LINE + LINE.replace("main", "adults") + LINE.replace("main", "aisle") + "occupancy = false"
    with running(write_config(tmp_path, settings=lines)) as station:
        cross(station, "in", "in", line="aisle")
        for direction, inside in (("in", 1), ("out", 0), ("in", 1)):
            for line in ("main", "adults"):
                cross(station, direction, line=line, person=7)
            assert station.snapshot().occupancy.count == inside
        assert station.health().corrections == 0


@pytest.mark.parametrize("first_day, hours", [((2027, 3, 27), 23), ((2027, 10, 30), 25)])
def test_a_short_or_long_day_has_one_reset_and_days_add_up(tmp_path, clock, export, first_day, hours):
    clock.set(*first_day, 0, 10)
    path = write_config(tmp_path, settings=RESET, top=BERLIN)
    with running(path, ticking=False) as station:
        for _ in range(48 + hours):
            cross(station, "in")
            clock.run(station, HOUR)
        assert totals(station) == (48 + hours, 0)
        by_hour = station.periods("hour", clock.wall_s - HOUR)
    assert [(period.length_s, period.sums["main"][0]) for period in by_hour] == [(HOUR, 1)] * (48 + hours)
    days = [(int(row["in"]), int(row["length_s"]) // HOUR) for row in export(path, "--by", "day") if row["in"]]
    assert days == [(24, 24), (hours, hours), (24, 24)]
    resets = export(path, "--corrections")
    assert len(resets) == len({row["time"][:10] for row in resets}) == 3


@pytest.mark.parametrize("step_s", [14 * DAY, -14 * DAY])
def test_a_clock_that_jumps_changes_no_count_and_the_next_reset_comes(tmp_path, clock, export, step_s):
    path = write_config(tmp_path, settings=RESET, top=BERLIN)
    with running(path, ticking=False) as station:
        cross(station, "in", "in")
        clock.wall_s += step_s
        clock.run(station, HOUR)
        cross(station, "in")
        assert (totals(station), station.snapshot().occupancy.count) == ((3, 0), 3)
        clock.run(station, DAY)
        assert (totals(station), station.snapshot().occupancy.count) == ((3, 0), 0)
    assert len(export(path, "--corrections")) == 1
    assert sum(int(row["in"] or 0) for row in export(path, "--by", "day")) == 3


@pytest.mark.parametrize("has_battery", [True, False])
def test_a_reset_that_fell_while_it_was_off_is_made_up(tmp_path, clock, has_battery):
    path = write_config(tmp_path, settings=RESET, top=BERLIN)
    with running(path, ticking=False) as station:
        cross(station, "in", "in")
    clock.wall_s += DAY * has_battery
    with running(path, ticking=False) as station:
        cross(station, "in")
        clock.wall_s += DAY * (not has_battery)
        clock.run(station, 60, 1)
        assert station.snapshot().occupancy.count == 1


def test_a_pause_expires_and_is_a_gap_not_a_zero(tmp_path, clock, export):
    path = write_config(tmp_path, top=BERLIN)
    with running(path, ticking=False) as station:
        cross(station)
        clock.run(station, HOUR / 2, 2, watched=True)
        station.pause(1.75 * HOUR)
        cross(station, "in")
        assert station.health().state == "paused"
        clock.run(station, 2.25 * HOUR, 2, watched=True)
        cross(station, "out")
        assert station.snapshot().lines[0].today == (0, 1)
    rows = export(path, "--from", "2027-06-01", "--to", "2027-06-01")[12:15]
    assert [(row["start"][11:], row["in"], row["out"], float(row["observed_s"])) for row in rows] == [
        ("12:00:00+02:00", "0", "0", 1800),
        ("13:00:00+02:00", "", "", 0),
        ("14:00:00+02:00", "0", "1", 1800),
    ]


def test_hours_are_local_and_a_clock_that_once_said_1970_does_not_fill_the_export(tmp_path, clock, export):
    path = write_config(tmp_path, settings=LINE.replace("main", "=1+1,<b>"), top='timezone = "Asia/Kathmandu"')
    for clock.wall_s in (60, 1_700_000_000):
        with running(path, ticking=False) as station:
            cross(station, "in", line="=1+1,<b>")
    rows = [(row["start"], row["line"]) for row in export(path) if row["in"]]
    assert rows == [("1970-01-01T05:00:00+05:30", "'=1+1,<b>"), ("2023-11-15T03:00:00+05:45", "'=1+1,<b>")]
    assert len(export(path)) < 5
    assert len(export(path, "--from", "2023-11-15", "--to", "2023-11-15")) == 24


def test_the_oldest_history_goes_and_the_totals_stay(tmp_path, clock, monkeypatch):
    monkeypatch.setattr("doorsill.ledger.retention.KEPT_DAYS", 2)
    monkeypatch.setattr("doorsill.ledger.retention.KEPT_DELIVERED", 50)
    monkeypatch.setattr("doorsill.ledger.retention.KEPT_UNDELIVERED", 100)
    with running(write_config(tmp_path), ticking=False) as station:
        for _ in range(400):
            cross(station, "in")
            clock.run(station, 900, 900)
        kept = sum(period.sums["main"][0] for period in station.periods("day") if period.sums)
        assert 96 < kept <= 196 and len(station.recent(1000)) == 100 and totals(station) == (400, 0)


@pytest.mark.parametrize("step_s", [14 * HOUR + 100, -2 * DAY])
def test_what_was_counted_before_the_clock_was_set_moves_to_its_true_time(tmp_path, clock, export, step_s):
    path = write_config(tmp_path, top=BERLIN)
    clock.set(2027, 6, 1, 19, 50)
    for directions, is_set in ((["out"], False), (["in", "in"], True)):  # it starts at the time that it was stopped
        with running(path, ticking=False) as station:
            cross(station, *directions)
            clock.run(station, 300 if not is_set else 1200, 2, watched=True)
            if is_set:
                true_unix = clock.wall_s - 1200 + step_s
                clock.wall_s += step_s
                clock.run(station, 600, 2, watched=True)
                assert [crossing.time_ms for crossing in station.recent(2)] == [true_unix * 1000] * 2
    true_day = str(datetime.datetime.fromtimestamp(true_unix, ZoneInfo("Europe/Berlin")).date())
    days = {row["start"][:10]: (row["in"], row["out"], float(row["observed_s"])) for row in export(path, "--by", "day")}
    assert {day: sums for day, sums in days.items() if sums[0]} == {
        "2027-06-01": ("0", "1", 300),
        true_day: ("2", "0", 1800),
    }
    assert [row["in"] for row in export(path, "--from", "2027-06-01", "--to", "2027-06-01")[19:21]] == ["0", ""]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_clock_that_is_set_back_three_minutes_leaves_a_space_what_it_has_learnt(tmp_path, clock, is_running):
    def learnt(station):
        return station.snapshot().occupancy.count, station.snapshot().occupancy.high

    path = write_config(tmp_path, top=BERLIN)
    clock.set(2027, 6, 1, 9)
    with running(path, ticking=False) as station:
        for _ in range(6):  # a shop whose counter misses one exit in five
            for _ in range(8):
                cross(station, *["in"] * 10, *["out"] * 8)
                clock.run(station, HOUR, HOUR, watched=True)
            clock.run(station, 16 * HOUR, HOUR, watched=True)
        cross(station, "in", "in")
        before = learnt(station)
        clock.wall_s -= 180 * is_running
        station.tick()
    clock.wall_s -= 180 * (not is_running)
    with running(path, ticking=False) as station:
        assert learnt(station) == before and before[0] < 20
        for _ in range(8):
            cross(station, *["in"] * 10, *["out"] * 8)
            clock.run(station, HOUR, HOUR, watched=True)
        clock.run(station, 14 * HOUR, HOUR, watched=True)
        assert station.snapshot().occupancy.count < 8  # in less out is 18 more


def test_a_step_of_a_clock_that_was_long_right_moves_nothing(tmp_path, clock, monkeypatch):
    monkeypatch.setattr("doorsill.station.clock.is_synchronised", lambda: True)
    with running(write_config(tmp_path), ticking=False) as station:
        cross(station, "in")
        counted_ms = station.recent()[0].time_ms
        clock.run(station, 2 * HOUR)
        clock.wall_s += DAY
        clock.run(station, HOUR)
        assert station.recent()[0].time_ms == counted_ms


@pytest.mark.parametrize("off_s, step_s, left_s", [(60, 0, 840), (900, 0, 0), (-DAY, 0, 900), (0, HOUR, 0)])
def test_a_pause_outlasts_a_restart_but_not_its_end(tmp_path, clock, off_s, step_s, left_s):
    with running(write_config(tmp_path), ticking=False) as station:
        station.pause(900)
    clock.wall_s += off_s
    with running(write_config(tmp_path), ticking=False) as station:
        clock.wall_s += step_s
        cross(station, "in")
        assert (station.health().paused_s, totals(station)) == (left_s, (0, 0) if left_s else (1, 0))


def test_a_kill_loses_only_a_few_minutes_of_the_heat_map(tmp_path, clock):
    with running(write_config(tmp_path), ticking=False) as station:
        for _ in range(300):
            station.take(Result([], [Person(1, 0.5, 2.1, 1.7)], [], {}, []))
            clock.run(station, 2, 2)
        shutil.copytree(tmp_path / "door-state", tmp_path / "killed-state")
    with running(write_config(tmp_path, id="killed"), ticking=False) as station:
        assert station.heat_map().cells[0][2] >= 600 - 180


def test_a_presence_sensor_that_is_taken_out_of_the_file_has_no_more_say(tmp_path, clock):
    path = write_config(tmp_path, settings=LINE + '[occupancy]\npresence = "sensor"\n')
    with running(path, ticking=False) as station:
        spaces = station.station.recorder.spaces
        spaces.note_reading(spaces.own, Reading.PRESENT)
        clock.run(station, HOUR)
        assert station.snapshot().occupancy.count == 1
    write_config(tmp_path)
    for _ in range(2):
        with running(path, ticking=False) as station:
            station.set_occupancy(0)
            clock.run(station, HOUR)
            assert station.snapshot().occupancy.count == 0
