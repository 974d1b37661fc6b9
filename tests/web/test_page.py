"""The page in real Chromium, on the real demo."""

import csv
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from doorsill.config.file import load
from helpers.broker import Broker, wait_for
from helpers.browser import DESKTOP, PHONE, choose_file, downloaded, drag, go_to, middle, press, save, visit
from helpers.pages import PASSWORD, served
from helpers.stations import cross

NAME = "<b>=1+1"


@contextmanager
def demo(folder, *options):
    log = folder / "demo.log"
    command = [sys.executable, "-m", "doorsill", "demo", "--listen", "127.0.0.1:0", "--keep", folder, *options]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield wait_for(lambda: re.search(r"The page is at (\S+)", log.read_text()), 120, log.read_text)[1]
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


def lifetime(page, name):
    cells = page.locator("#totals tr", has_text=name).locator("td")
    expect(cells.first).to_have_text(name)
    return [int(text) for text in cells.all_inner_texts()[3:]]


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.parametrize("device", [PHONE, pytest.param(DESKTOP, marks=pytest.mark.slow)], ids=["phone", "desktop"])
def test_draw_a_line_see_it_count_flip_it_and_restart(tmp_path, browser, device):
    def drawn():
        return load(tmp_path / "demo-door.toml").line[1]

    with demo(tmp_path) as url, visit(browser, url, **device) as page:
        expect(page.locator("#live-picture .head").first).to_be_visible()
        go_to(page, "Set-up")
        expect(page.locator("#pose")).to_contain_text("m high")
        x, y = middle(page.locator("#setup .line path"))
        press(page, "Line")
        drag(page, (x - 90, y - 12), (x + 90, y - 12))
        page.get_by_label("Name", exact=True).fill(NAME)
        save(page)
        start, end = drawn().points
        assert start[0] < -0.7 < 0.7 < end[0]

        go_to(page, "Live")
        wait_for(lambda: sum(lifetime(page, NAME)), 120)
        go_to(page, "Set-up")
        press(page, "Flip")
        save(page)
        assert drawn().points == (end, start)
        go_to(page, "Live")
        before = lifetime(page, NAME)

    with demo(tmp_path) as url, visit(browser, url, **device) as page:
        assert all(now >= then for now, then in zip(lifetime(page, NAME), before, strict=True))
        assert (drawn().name, drawn().points) == (NAME, (end, start))
        for view in ("Live", "Set-up", "Walk test", "Settings", "History"):
            go_to(page, view)
            assert_fits(page)
        page.locator("#crossings button", has_text=NAME).first.click()
        expect(page.locator("#history .route")).to_be_attached()
        expect(page.locator("#history .label", has_text=NAME)).to_be_attached()
        assert not page.locator("b", has_text="=1+1").count()
        page.locator("#history-line").select_option(NAME)
        press(page, "Year")
        rows = list(csv.DictReader(downloaded(page, "CSV").path().read_text("utf-8-sig").splitlines()))
        assert sum(int(row["in"]) + int(row["out"]) for row in rows if row["line"] == NAME and row["in"]) >= sum(before)


@pytest.mark.slow
def test_the_rest_of_an_installation(tmp_path, browser):
    def saved():
        return load(tmp_path / "demo-door.toml")

    with demo(tmp_path) as url, visit(browser, url, **PHONE) as page:
        go_to(page, "Set-up")
        expect(page.locator("#setup .obstacles path[d^=M]")).to_be_attached()
        expect(page.locator("#setup .walked").nth(3)).to_be_attached()
        press(page, "Suggest")
        expect(page.get_by_label("Name", exact=True)).to_have_value("line 1")
        save(page)
        (x0, y0), (x1, y1) = saved().line[1].points
        assert x1 < 0 < x0 and abs(y1 - y0) < 0.3 * (x0 - x1) and 1 < y0 < 4
        expect(page.locator("#warnings")).to_be_hidden()
        page.evaluate("scrollTo(0, 0)")
        drag(page, middle(page.locator("#setup .line path:first-child").last), middle(page.locator("#setup .mount")))
        expect(page.locator("#warnings")).to_contain_text("line 1")
        press(page, "Discard")
        expect(page.locator("#warnings")).to_be_hidden()

        page.get_by_text("Type in the height and tilt").click()
        page.get_by_label("Height (m)").fill("2.6")
        page.get_by_label("Tilt").fill("33")
        press(page, "Use these")
        expect(page.locator("#pose")).to_have_text("2.60 m high, tilted 33° (typed in)")


@pytest.mark.slow
def test_a_sites_appliances_are_dragged_turned_and_aligned(tmp_path, browser):
    def last():
        return load(tmp_path / "demo-hall.toml").appliance[-1]

    with demo(tmp_path, "--hall") as url, visit(browser, url, **DESKTOP) as page:
        expect(page.locator("#facts td", has_text="watching")).to_have_count(3)
        expect(page.locator("#live .shade[d^=M]").first).to_be_attached()
        expect(page.locator("#live .person").first).to_be_attached()
        go_to(page, "Set-up")
        before = last()
        x, y = middle(page.locator("#setup .mount path").last)
        drag(page, (x, y), (x + 30, y))
        drag(page, middle(page.locator("#setup .handle")), (x + 130, y))
        save(page)
        assert last().position[0] > before.position[0] + 0.1
        assert last().heading_deg == pytest.approx(-90, abs=3)
        dragged = last()
        press(page, "Align by walking")
        expect(page.locator("#toast")).to_contain_text("walk about")
        assert last() == dragged
        press(page, "Remove")
        save(page)
        press(page, f"Add {before.id}")
        save(page)
        assert last().id == before.id


def test_areas_are_drawn_reshaped_and_deleted(tmp_path, browser):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#setup", **DESKTOP) as page:
        x, y = middle(page.locator("#setup .line path"))
        for tool, top in (("Ignore", y + 60), ("Zone", y - 170)):
            press(page, tool)
            drag(page, (x - 100, top), (x + 100, top + 100))
        drag(page, (x, y - 170), (x, y - 200))
        save(page)
        assert [len(area.points) for area in station.config().zone + station.config().ignore] == [5, 4]
        page.get_by_label("Name", exact=True).fill("")
        press(page, "Save changes")
        expect(page.locator("#shape .problem")).to_contain_text("needs a name")
        page.evaluate("scrollTo(0, 0)")
        page.mouse.click(x, y + 100)
        press(page, "Delete")
        press(page, "Discard")
        assert page.locator("#shapes button").all_inner_texts() == ["main", "zone 1", "ignored 1"]
        page.mouse.click(x, y + 100)
        press(page, "Delete")
        save(page)
        assert not station.config().ignore


def test_two_tabs_keep_both_their_changes_or_one_is_told(tmp_path, browser):
    with (
        served(tmp_path) as (station, client),
        visit(browser, client.url + "#setup", **DESKTOP) as first,
        visit(browser, client.url + "#setup", **DESKTOP) as second,
    ):

        def edit_in_both(change_second):
            for page in (first, second):
                press(page, "main")
            press(first, "Flip")
            change_second()
            save(first)
            press(second, "Save changes")

        def draw_a_line():
            press(second, "Line")
            x, y = middle(second.locator("#setup-plan svg"))
            drag(second, (x - 80, y + 90), (x + 80, y + 90))

        edit_in_both(draw_a_line)
        expect(second.locator("#toast")).to_have_text("Saved")
        assert [(line.name, line.points[0][0] > 0) for line in station.config().line] == [
            ("main", True),
            ("line 1", False),
        ]
        expect(first.get_by_role("button", name="line 1")).to_be_visible()
        edit_in_both(lambda: press(second, "Delete"))
        expect(second.locator("#toast")).to_contain_text("line 'main' has changed meanwhile")
        assert station.config().line[0].points[0][0] < 0


def test_log_in_and_change_every_setting(tmp_path, browser, monkeypatch):
    monkeypatch.setenv("DOORSILL_UPDATE_DIR", str(tmp_path))

    with (
        Broker(tmp_path, {"door": "s3cret"}) as broker,
        served(tmp_path, 'listen = "0.0.0.0:0"', PASSWORD) as (station, client),
        visit(browser, client.url + "#settings", ignore_https_errors=True, **PHONE) as page,
    ):
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Log in")
        expect(page.locator("#update")).to_be_visible()
        backup = downloaded(page, "Back up").path()

        form = page.locator("#broker")
        form.get_by_label("Address").fill(broker.url)
        form.get_by_label("User").fill("door")
        press(page, "Test")
        expect(form.locator(".problem")).to_contain_text("password")
        form.get_by_label("Password").fill("s3cret")
        press(page, "Test")
        expect(form.locator("output")).to_contain_text("accepted")
        form.get_by_role("button", name="Save").click()
        expect(form.get_by_placeholder("unchanged")).to_have_value("")
        wait_for(lambda: station.health().broker)
        choose_file(page, "Restore", backup)
        expect(page.locator("#toast")).to_have_text("Restored")
        assert not station.config().mqtt.url
        page.get_by_label("Time zone").fill("Asia/Tokyo")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text("Saved")
        assert station.config().timezone == "Asia/Tokyo"

        page.get_by_label("Counts only").click()
        expect(page.get_by_label("Counts only")).to_be_checked()
        assert station.config().counts_only
        cross(station, "in")
        press(page, "Start the totals from 0")
        expect(page.locator("#toast")).to_have_text("The totals start from 0")
        assert station.snapshot().lines[0].lifetime == (0, 0)

        press(page, "Make a token")
        expect(page.locator("#token")).to_be_visible()
        assert client.get("/metrics", {"Authorization": f"Bearer {page.inner_text('#token')}"}).status == 200
        choose_file(page, "Install a signed update", backup)
        wait_for(lambda: page.wait_for_timeout(50) or (tmp_path / "update.raucb").exists())
        (tmp_path / "status").write_text("Refused: not signed\n")
        expect(page.locator("#update-message")).to_have_text("Refused: not signed")

        for label, text in {
            "Current password": PASSWORD,
            "New password": "another one",
            "again": "another one",
        }.items():
            page.get_by_label(label).fill(text)
        press(page, "Set password")
        expect(page.locator("#toast")).to_have_text("Password set")
        press(page, "Log out")
        expect(page.get_by_role("button", name="Log in")).to_be_visible()
        assert client.log_in("another one").status == 200
