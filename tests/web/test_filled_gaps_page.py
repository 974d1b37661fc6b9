"""Filled gaps, the choice of separator and alerts, in real Chromium."""

import csv
import datetime

import numpy as np
from playwright.sync_api import expect

from doorsill.ledger.days import ALL_LINES, Series, space_series
from doorsill.local_time import DAY_QUARTERS
from doorsill.station.alerts import alerts
from helpers.browser import downloaded, press, visit
from helpers.building import FIRST_DAY, UTC, opened, put_counts
from helpers.pages import NAMED, served

TUESDAY = FIRST_DAY + datetime.timedelta(16)


def put_five_weeks(station):
    """200 come each day between 10:00 and 15:00. That Tuesday's five hours, 3% of its week, were not observed."""
    counts, is_observed = np.zeros((2, 35, DAY_QUARTERS), int), np.ones((35, DAY_QUARTERS), bool)
    counts[:, :, 40:60], is_observed[16, 40:60] = 10, False
    with opened(station.ledger_path) as database:
        for series in (Series(ALL_LINES), space_series("")):
            put_counts(database, series, (counts * is_observed).reshape(2, -1), is_observed.ravel())


def test_a_report_shows_no_gap_as_a_fall_and_a_chart_marks_what_is_filled(tmp_path, browser, device):
    with served(tmp_path, top=f"{NAMED}\n{UTC}") as (station, client):
        put_five_weeks(station)
        with visit(browser, f"{client.url}report.html?span=week&day={TUESDAY}", locale="en-US", **device) as page:
            visits, filled = (page.locator("#figures tbody tr").nth(row).locator("td") for row in (0, 1))
            expect(visits).to_have_text(["Visits", "1,200", "1,400", "\N{EN DASH}"])
            expect(filled).to_have_text(["Visits, with gaps filled", "1,400", "1,400now 0%", "\N{EN DASH}"])
            assert page.evaluate("document.querySelector('#chart .filled-in').getBBox().height") > 50
            press(page, "Year")
            expect(visits.nth(1)).to_have_text("6,800")
            (year,) = csv.DictReader(client.get("/spaces.csv?by=year&fill=true&to=2025-12-31").text.splitlines())
            assert (year["start"][:10], year["in"]) == ("2025-01-01", "6800")
            expect(filled.nth(1)).to_have_text(f"{int(year['estimated_in']):,}")

        with visit(browser, client.url + "#history", locale="de-DE", **device) as page:
            page.get_by_label("A day in it").fill(str(TUESDAY))
            press(page, "Week")
            expect(page.locator("#period")).to_contain_text("with gaps filled, about 1.400 in, 1.400 out")
            text = downloaded(page, "CSV").path().read_text("utf-8-sig")
            assert f";All lines;;;0;3600;40;40;{TUESDAY};10;0\n" in text and ";3600,0;" in text
            page.locator("#history").get_by_label("Separator").select_option("comma")
            page.reload()
            expect(page.locator("#period")).to_contain_text("not observed")
            assert downloaded(page, "CSV").path().read_text("utf-8-sig").startswith("start,line,")


def test_the_page_shows_an_alert(tmp_path, browser, device, monkeypatch):
    monkeypatch.setattr(alerts, "is_synchronised", lambda: False)
    monkeypatch.setattr(alerts, "RAISE_AFTER_S", 0)
    with served(tmp_path) as (_, client), visit(browser, client.url + "#live", **device) as page:
        expect(page.locator("#facts")).to_contain_text("AlertIts clock has not been set")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
