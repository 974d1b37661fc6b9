"""The CSV files as a spreadsheet wants them."""

import csv

import pytest

from helpers.appliance import LINE
from helpers.clock import BERLIN, HOUR
from helpers.pages import served
from helpers.stations import cross, running, write_config

NAME = "=a;b.c"
SETTINGS = LINE.replace("main", NAME) + '[occupancy]\nhours = ["Mon-Sun 09:00-10:00"]\n'


@pytest.fixture
def export(tmp_path, clock, doorsill):
    """Of a morning on which one comes at 08:30, before it opens, and two at 09:00. Each stays for half an hour."""
    path = write_config(tmp_path, settings=SETTINGS, top=BERLIN)
    clock.set(2026, 12, 31, 8, 30)
    with running(path, ticking=False) as station:
        for directions in (["in"], ["out", "in", "in"], ["out", "out"]):
            cross(station, *directions, line=NAME)
            clock.run(station, HOUR / 2, 2, watched=True)
        station.set_occupancy(1)
    return lambda *options: doorsill("export", "--config", path, "--to", "2026-12-31", *options).stdout


def test_each_file_keeps_its_columns_and_gains_plain_ones(export):
    for options, last in (
        (["--by", "quarter", "--from", "2026-12-31"], ["2026-12-31", "23", "45"]),
        (["--by", "year", "--spaces"], ["2026-01-01", "0", "0"]),
        (["--corrections"], ["2026-12-31", "10", "0"]),
    ):
        plain, sheet = export(*options), export(*options, "--spreadsheet")
        assert sheet[0] == "\N{BYTE ORDER MARK}"
        plain_rows, sheet_rows = (list(csv.reader(text.splitlines())) for text in (plain, sheet[1:]))
        assert [row[: len(plain_rows[0])] for row in sheet_rows] == plain_rows
        assert sheet_rows[0][-3:] == ["date", "hour", "minute"] and sheet_rows[-1][-3:] == last
    (day,) = csv.DictReader(export("--spaces", "--spreadsheet", "--by", "day").splitlines())
    assert (day["in"], day["visits_while_open"], day["mean_stay_s"]) == ("3", "2", "1800")
    for separator, mark, observed_s in (("semicolon", ";", "5400,0"), ("tab", "\t", "5400.0")):
        (row,) = csv.DictReader(export("--by", "day", "--separator", separator).splitlines(), delimiter=mark)
        assert (row["line"], row["observed_s"]) == (f"'{NAME}", observed_s)


def test_the_server_takes_the_same_choices(tmp_path):
    with served(tmp_path) as (_, client):
        for path in ("/counts.csv", "/spaces.csv"):
            head = client.get(f"{path}?spreadsheet=true&separator=semicolon&by=year").text.splitlines()[0]
            assert head.startswith("\N{BYTE ORDER MARK}start;") and head.endswith(";date;hour;minute")
            refused = client.get(f"{path}?separator=pipe")
            assert refused.status == 400 and "comma, semicolon, tab" in refused.text
