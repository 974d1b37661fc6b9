"""Spaces, their reports and signs, in real Chromium."""

import contextlib
import datetime
import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from doorsill.station.remote import lines
from doorsill.web.assets import FOLDER
from doorsill.web.credentials import Credentials
from helpers.appliance import LINE
from helpers.broker import wait_for
from helpers.browser import DESKTOP, PHONE, assert_prints_on_one_sheet, go_to, log_in, press, visit
from helpers.marks import rest_slow
from helpers.pages import PASSWORD, served
from helpers.sites import aggregator
from helpers.stations import cross, keep_watching, running, write_config

NAME = "<b>Café & co"


def card(page, name):
    return page.locator(".space", has=page.get_by_role("heading", name=name, exact=True))


@pytest.mark.parametrize("device", rest_slow([PHONE, DESKTOP]), ids=["phone", "desktop"])
def test_a_room_is_set_up_corrected_reported_and_deleted(tmp_path, browser, device):
    with (
        served(tmp_path, settings=LINE + LINE.replace("main", "stairs")) as (station, client),
        keep_watching(station),
        visit(browser, client.url + "#spaces", **device) as page,
    ):
        press(page, "Add a room, floor or building")
        page.get_by_label("Space's name").fill(NAME)
        press(page, "Add a door")
        page.locator(".door").last.get_by_label("Line").fill("stairs")
        page.locator(".door").last.get_by_label("leads out").check()
        page.get_by_label("Capacity").fill("40")
        page.get_by_label("Reset to 0 at").fill("03:00")
        page.get_by_label("Opening hours").fill("Mon 9-5")
        press(page, "Save")
        expect(page.locator("#space-form .problem")).to_contain_text("write them like")
        page.get_by_label("Opening hours").fill("daily 0-24\n")
        press(page, "Save")
        expect(card(page, NAME)).to_contain_text("0of 40")
        (space,) = station.config().space
        assert [(door.line, door.reversed) for door in space.doors] == [("main", False), ("stairs", True)]
        assert (space.capacity, space.reset_at, space.hours) == (40, "03:00", ("daily 0-24",))

        cross(station, "in", "in", "in")
        card(page, NAME).get_by_role("button", name="Edit").click()
        page.get_by_label("Correct its count").fill("41")
        press(page, "Save")
        expect(card(page, NAME)).to_contain_text("41of 40: full")
        assert station.config().space == (space,) and page.evaluate("document.body.scrollWidth <= innerWidth")

        card(page, NAME).get_by_role("link", name="Report").click()
        expect(page.get_by_role("heading", name=NAME)).to_be_visible()
        for span in ("Day", "Month", "Year", "Week"):
            press(page, span)
            expect(page.locator("#figures thead")).to_contain_text(f"This {span.lower()}")
            for row, figure in (("Visits while open", "3"), ("Groups", "3"), ("Most inside", "41")):
                expect(page.get_by_role("row", name=row).get_by_role("cell").nth(1)).to_have_text(figure)
        assert page.evaluate("document.body.scrollWidth <= innerWidth")
        assert_prints_on_one_sheet(page)
        press(page, "Earlier")
        expect(page.locator("#figures thead")).to_contain_text("The chosen week")
        expect(page.get_by_role("row", name="Visits").get_by_role("cell").nth(1)).to_have_text("–")  # noqa: RUF001
        press(page, "Day")
        page.get_by_label("A day in it").fill(str(datetime.date.today() + datetime.timedelta(3)))
        expect(page.locator("#caveats")).to_contain_text("The chosen day has not begun.")
        expect(page.locator("#caveats")).not_to_contain_text("is not over")

        go_to(page, "Back")
        card(page, NAME).get_by_role("button", name="Edit").click()
        press(page, "Delete")
        expect(page.locator(".space")).to_have_count(1)


def test_a_building_joins_a_door_that_is_on_the_broker(tmp_path, browser, broker):
    with (
        served(tmp_path, mqtt=f'url = "{broker.url}"', settings="", role="site", top='id = "site"') as (site, client),
        visit(browser, client.url + "#spaces", **PHONE) as page,
    ):
        with running(write_config(tmp_path, broker.url, id="north")) as north, keep_watching(north):
            expect(page.get_by_role("row", name="north")).to_contain_text("ok")
            wait_for(lambda: site.devices()[0].lines)
            card(page, "site").get_by_role("button", name="Edit").click()
            press(page, "Add a door")
            page.locator(".door").get_by_label("Device").fill("north")
            page.locator(".door").get_by_label("Line").fill("main")
            page.get_by_label("Reset to 0 at").fill("04:30")
            press(page, "Save")
            expect(card(page, "site")).to_contain_text("0inside")
            assert (site.config().appliance[0].doors, site.config().occupancy.reset_at) == (("main",), "04:30")
            cross(north, "in", "in")
            go_to(page, "Live")
            for figure in ("#occupancy", "#today-in"):
                expect(page.locator(figure)).to_have_text("2")
        expect(page.locator("#state")).to_have_text("Not counting")
        expect(page.locator("#occupancy")).not_to_have_text("2")
        go_to(page, "Spaces")
        expect(page.get_by_role("row", name="north")).to_contain_text("offline")
        expect(card(page, "site")).to_contain_text("uncertain")


def test_a_form_keeps_what_it_does_not_show(tmp_path, browser):
    hidden = "public = true\nempty_after_s = 100\n"
    settings = f'{LINE}{LINE.replace("main", "street")}role = "passing"\n[occupancy]\n{hidden}'
    settings += f'[[space]]\nname = "hall"\ndoors = [{{line = "main"}}]\n{hidden}'
    with (
        served(tmp_path, settings=settings) as (station, client),
        visit(browser, client.url + "#spaces", **PHONE) as page,
    ):
        before = station.config()
        for name, label, text in (("Front door", "Its JSON field", "state.pir"), ("hall", "Empty after (min)", "2.5")):
            card(page, name).get_by_role("button", name="Edit").click()
            page.get_by_label(label).fill(text)
            page.locator("#space-form").get_by_role("button", name="Save").dblclick()
            expect(page.locator("#space-dialog")).to_be_hidden()
        occupancy = replace(before.occupancy, presence_field="state.pir")
        assert station.config() == replace(
            before, occupancy=occupancy, space=(replace(before.space[0], empty_after_s=150),)
        )


def test_a_space_is_made_public_and_private_again(tmp_path, browser):
    settings = f'{LINE}[[space]]\nname = "hall"\ndoors = [{{line = "main"}}]\n'
    with (
        served(tmp_path, settings=settings, password=PASSWORD) as (_, client),
        visit(browser, client.url + "#spaces", **PHONE) as page,
    ):
        log_in(page)
        for is_public in (True, False):
            card(page, "hall").get_by_role("button", name="Edit").click()
            page.get_by_label("Public").set_checked(is_public)
            press(page, "Save")
            expect(page.locator("#space-dialog")).to_be_hidden()
            assert (client.get("/spaces.json?space=hall").status == 200) == is_public


def test_a_plain_door_offers_the_others_by_name(tmp_path, browser, broker):
    def add_door(typed):
        page.locator(".door").last.get_by_label("Device").fill(typed)
        page.locator(".door").last.get_by_label("Line").fill("main")
        press(page, "Save")

    with contextlib.ExitStack() as stack:
        for device_id, name in (("d1", "North door"), ("d2", "Yard"), ("d3", "Yard")):
            other = stack.enter_context(
                running(write_config(tmp_path, broker.url, top=f'name = "{name}"', id=device_id))
            )
            stack.enter_context(keep_watching(other))
        stack.enter_context(running(write_config(tmp_path, broker.url, settings="", id="aggregator"), "site"))
        station, client = stack.enter_context(served(tmp_path, mqtt=f'url = "{broker.url}"'))
        page = stack.enter_context(visit(browser, client.url + "#spaces", **DESKTOP))
        press(page, "Add a room, floor or building")
        page.get_by_label("Space's name").fill("hall")
        page.locator(".door").get_by_label("Device").focus()
        expect(page.locator("#devices tbody tr")).to_have_count(4)
        expect(page.locator("#door-devices option")).to_have_count(3)
        offered = page.locator("#door-devices option").evaluate_all("(all) => all.map(({ value }) => value)")
        assert offered == ["North door", "Yard (d2)", "Yard (d3)"]

        page.evaluate("window.confirm = () => false; null")
        for typed, said in (("Yard", "Several devices are called “Yard”"), ("Nord", "No device called “Nord”")):
            add_door(typed)
            expect(page.locator("#space-form .problem")).to_contain_text(said)
        add_door("north door")
        expect(card(page, "hall")).to_contain_text("0inside")
        assert station.config().space[0].doors[0].appliance == "d1"
        card(page, "hall").get_by_role("button", name="Edit").click()
        expect(page.locator(".door").get_by_label("Device")).to_have_value("North door")

        station.change_settings({"space": [{"name": "hall", "doors": [{"appliance": "North door"}]}]})  # as in a file
        expect(page.locator("#problems")).to_contain_text("the name 'North door' in place of the id 'd1'")


def test_a_plain_door_stops_listening_to_the_others(tmp_path, broker, monkeypatch):
    with (
        running(write_config(tmp_path, broker.url, id="north")),
        running(write_config(tmp_path, broker.url)) as station,
    ):
        station.look_for_devices()
        wait_for(station.devices)
        monkeypatch.setattr(lines, "LOOK_FOR_S", 0)
        station.look_for_devices()
        wait_for(lambda: not station.devices())


def test_an_aggregator_with_no_door_of_its_own_warns_of_nothing(tmp_path, browser, broker):
    space = '[[space]]\nname = "shop"\ndoors = [{appliance = "north"}]\n'
    with (
        running(write_config(tmp_path, broker.url, id="north")) as north,
        keep_watching(north),
        aggregator(tmp_path, broker, space, page=True) as heard,
        visit(browser, heard.page_url + "#spaces", **PHONE) as page,
    ):
        expect(card(page, "shop")).to_contain_text("0inside")
        expect(card(page, "hall")).to_contain_text("has no door of its own")
        expect(page.locator("#state")).to_have_text("Counting")
        expect(page.locator("#space-list .warn, #problems li")).to_have_count(0)


def test_a_report_asks_for_the_login_again_and_comes_back(tmp_path, browser):
    with (
        served(tmp_path, password=PASSWORD) as (_, client),
        visit(browser, client.url + "report.html?span=month", **DESKTOP) as page,
    ):
        log_in(page)
        expect(page.locator("#figures thead")).to_contain_text("This month")
        page.context.clear_cookies()
        press(page, "Earlier")
        log_in(page)
        expect(page.locator("#figures thead")).to_contain_text("This month")


def test_the_signs_style_has_only_what_tablets_of_2019_know():
    """Add a word only if Safari 12 and Chrome 71 know it there. `gap`, for one, they know only in a grid."""
    known = """background block break-word center color display font font-size font-variant-numeric font-weight gap grid
        inherit margin min-height padding place-content sans-serif system-ui tabular-nums text-align vh vmin
        word-break"""
    style = re.sub(r"/\*.*?\*/|#[0-9a-f]{3,6}\b", "", (FOLDER / "sign.css").read_text(), flags=re.S)
    for rule in filter(str.strip, style.split("}")):
        selectors, declarations = rule.split("{")
        assert re.fullmatch(r"[\w\s#.,]+", selectors) and "(" not in declarations
        assert set(re.findall(r"[a-z][a-z-]*", declarations)) <= set(known.split())
    assert re.findall(r'(?:href|src)="(.*?)"', (FOLDER / "sign.html").read_text()) == [
        "icon.svg",
        "sign.css",
        "sign.js",
    ]


def test_a_kiosk_shows_the_sign_with_the_token_and_no_number_without_an_answer(tmp_path, browser):
    token = Credentials(tmp_path / "state").new_token()
    with browser.new_context() as context:
        with served(tmp_path, password=PASSWORD, settings=LINE + "[occupancy]\ncapacity = 2") as (station, client):
            page = context.new_page()
            page.add_init_script("delete window.AbortSignal; delete window.AbortController")  # as on an old tablet
            page.goto(client.url.replace("//", f"//sign:{token}@") + "sign")
            expect(page.locator("#verdict")).to_have_text("Not counting")
            with keep_watching(station):
                for verdict in ("Welcome", "Full: please wait"):
                    cross(station, "in")
                    expect(page.locator("#verdict")).to_have_text(verdict)
                expect(page.locator("body")).to_contain_text("2of 2 inside")
        expect(page.locator("#verdict")).to_have_text("Not counting")
