"""History in real Chromium, at a phone's size and a desktop's."""

import codecs
import csv
import datetime
import html
import re
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from doorsill.ledger.days import IN, line_series
from helpers.appliance import LINE
from helpers.browser import DESKTOP, downloaded, press, visit
from helpers.clock import BERLIN
from helpers.pages import NAMED, served
from helpers.stations import cross

NAME = "Tür 東/1"
LAST_YEAR = datetime.date.today().year - 1
CLOCKS_GO_BACK = max(day for n in range(1, 32) if (day := datetime.date(LAST_YEAR, 10, n)).weekday() == 6)
TWO_LINES = LINE + LINE.replace("main", NAME)


def watched(station, first_day, hours, without=()):
    """One in and none out in each quarter of those hours."""
    midnight_unix = datetime.datetime.combine(first_day, datetime.time(), ZoneInfo("Europe/Berlin")).timestamp()
    series, ledger = line_series(station.config().line[0].key), station.station.ledger

    def book():
        for start_unix in (midnight_unix + 900 * number for number in range(4 * hours) if number // 4 not in without):
            ledger.history.count(series, start_unix, {IN: 1})
            ledger.history.observe(frozenset([series]), start_unix, start_unix + 900)

    station.call(book)
    station.save()


def totals_in(download):
    rows = [row for row in csv.DictReader(download.path().read_text("utf-8-sig").splitlines()) if row["in"]]
    return {row["line"] for row in rows}, sum(int(row["in"]) for row in rows), sum(int(row["out"]) for row in rows)


def test_it_follows_the_counts_and_the_csv_is_the_charts(tmp_path, browser, device):
    with (
        served(tmp_path, settings=TWO_LINES) as (station, client),
        visit(browser, client.url + "#history", **device) as page,
    ):
        expect(page.locator("#period")).to_contain_text("not observed")
        press(page, "Year")  # so that midnight may pass
        cross(station, "out")
        for line in ("main", NAME):
            cross(station, "in", line=line, person=10**6)
        expect(page.locator("#period")).to_contain_text(re.compile(r": 1 in, 1 out; \d+ \w+ not observed"))
        expect(page.locator("#crossings button")).to_have_count(3)
        assert totals_in(downloaded(page, "CSV")) == ({"All lines"}, 1, 1)
        page.get_by_label("Line", exact=True).last.select_option(NAME)
        expect(page.locator("#period")).to_contain_text(": 1 in, 0 out")
        download = downloaded(page, "CSV")
        assert totals_in(download) == ({NAME}, 1, 0)
        assert re.fullmatch(r"counts-Tür-東-1-\d{4}-01-01-to-\d{4}-12-31\.csv", download.suggested_filename)


def test_a_typed_day_a_calendar_month_a_missing_hour_and_the_autumns_two(tmp_path, browser, device):
    def type_day(day):
        page.locator("#period").click()
        page.get_by_label("A day in it").click(position={"x": 16, "y": 20})
        page.keyboard.type(f"{day:%m%d%Y}")

    def read_bar(number, of):
        box = page.locator("#chart").bounding_box()
        page.locator("#chart").hover(position={"x": 44 + (box["width"] - 44) * (number + 0.5) / of, "y": 100})
        return page.locator("#readout").inner_text()

    with (
        served(tmp_path, top=f"{NAMED}\n{BERLIN}") as (station, client),
        visit(browser, client.url + "#history", locale="en-US", **device) as page,
    ):
        watched(station, CLOCKS_GO_BACK - datetime.timedelta(6), 169, without=[40])
        expect(page.locator("#period")).to_contain_text("not observed")
        page.locator("#history-line").select_option("main")
        type_day(datetime.date(LAST_YEAR, 9, 5))
        expect(page.locator("#period")).to_have_text(f"Sep 5, {LAST_YEAR}: not observed")
        expect(page.locator("#history-problem, #toast").filter(visible=True)).to_have_count(0)
        press(page, "Month")
        expect(page.locator("#period")).to_contain_text(re.compile(rf"^Sep 1\s.\s30, {LAST_YEAR}"))
        press(page, "Later")
        expect(page.locator("#period")).to_contain_text(re.compile(rf"^Oct 1\s.\s31, {LAST_YEAR}: 672 in"))

        type_day(CLOCKS_GO_BACK)
        press(page, "Week")
        expect(page.locator("#period")).to_contain_text("672 in, 0 out; 60 minutes not observed")
        assert page.evaluate("document.querySelector('#chart .gap').getBBox().width") >= 8
        press(page, "Day")
        expect(page.locator("#period")).to_contain_text(": 100 in, 0 out")
        assert "02:00 CEST: 4 in" in read_bar(2, 25) and "02:00 CET: 4 in" in read_bar(3, 25)


@pytest.mark.slow
def test_a_spreadsheet_reads_the_names_as_they_are(tmp_path, browser):
    subprocess.run([Path(__file__).parents[2] / "scripts/apt-install", "gnumeric"], check=True)
    with (
        served(tmp_path, settings=TWO_LINES) as (station, client),
        visit(browser, client.url + "#history", **DESKTOP) as page,
    ):
        cross(station, "in", line=NAME)
        page.locator("#history-line").select_option(NAME)
        expect(page.locator("#csv")).to_have_attribute("href", re.compile("line=T"))
        downloaded(page, "CSV").save_as(saved := tmp_path / "counts.csv")
        assert client.get("/counts.csv").body.startswith(b"start,line,")  # as scripts have always had it
    assert saved.read_bytes().startswith(codecs.BOM_UTF8)  # all that Excel goes by
    subprocess.run(["ssconvert", saved, sheet := tmp_path / "sheet.html"], check=True, capture_output=True)
    cells = [html.unescape(cell).strip() for cell in re.findall(r"<td[^>]*>(.*?)</td>", sheet.read_text("utf-8"), re.S)]
    assert cells[:3] == ["start", "line", "in"] and cells[cells.index("minute") + 2] == NAME


def test_the_clocks_go_back_while_the_page_is_open(tmp_path, browser, monkeypatch):
    summer_ends = datetime.datetime.combine(CLOCKS_GO_BACK, datetime.time(1), datetime.timezone.utc).timestamp()
    wall, real = SimpleNamespace(start=None), time.time
    # The wall clock stands just before the change, and runs once the page has shown the first crossing.
    monkeypatch.setattr(time, "time", lambda: summer_ends - 1 + (real() - wall.start if wall.start else 0))
    with (
        served(tmp_path, top=f"{NAMED}\n{BERLIN}") as (station, client),
        visit(browser, client.url + "#history", locale="en-US", **DESKTOP) as page,
    ):
        cross(station, "in")
        expect(page.locator("#crossings small")).to_have_text(["02:59:59 CEST"])
        wall.start = real() - 1
        cross(station, "in", "in")
        expect(page.locator("#crossings small")).to_have_text(
            [re.compile(r"02:0\d:\d\d CET")] * 2 + [re.compile("CEST")]
        )
        expect(page.locator("#period")).to_contain_text(": 3 in, 0 out")
        assert client.json("/api/live")["passed_today"] == [3, 0]
        rows = list(csv.DictReader(downloaded(page, "CSV").path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == 25
    assert [(row["start"][11:], row["in"]) for row in rows[2:4]] == [("02:00:00+02:00", "1"), ("02:00:00+01:00", "2")]


def test_days_from_half_past_five_count_no_hour_twice(tmp_path, browser):
    monday = CLOCKS_GO_BACK + datetime.timedelta(8)
    with (
        served(tmp_path, top=f'{NAMED}\n{BERLIN}\nday_starts_at = "05:30"') as (station, client),
        visit(browser, client.url + "#history", locale="en-US", **DESKTOP) as page,
    ):
        watched(station, monday, 8 * 24)
        page.locator("#history-line").select_option("main")
        page.get_by_label("A day in it").fill(str(monday))
        for span, quarters in (("Day", 96), ("Week", 7 * 96)):
            press(page, span)
            expect(page.locator("#period")).to_contain_text(f": {quarters} in, 0 out")
            assert totals_in(downloaded(page, "CSV")) == ({"main"}, quarters, 0)
        expect(page.locator("#chart")).to_contain_text("MonTueWed")


def test_counts_only_takes_the_chosen_path_off_the_screen(tmp_path, browser):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#history", **DESKTOP) as page:
        cross(station, "in")
        page.locator("#crossings button").click()
        expect(page.locator("#history .route")).to_be_attached()
        station.change_settings({"counts_only": True})
        expect(page.locator("#history .route")).to_have_count(0)
