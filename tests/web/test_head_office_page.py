"""The table of devices, pushes and public spaces, in real Chromium."""

import json
from datetime import date, timedelta

from playwright.sync_api import expect

from doorsill.ledger.days import ALL_LINES, Series, line_series
from doorsill.web.credentials import Credentials
from helpers.appliance import LINE
from helpers.browser import PHONE, downloaded, go_to, press, visit
from helpers.pages import PASSWORD, basic, served
from helpers.receiver import Receiver
from helpers.stations import cross, keep_watching, running, write_config
from made_up_history import shop_quarters, write_history

SPACES = "".join(
    f'[[space]]\nname = "{name}"\ndoors = [{{line = "main"}}]\npublic = {json.dumps(name == "café")}\n'
    for name in ("café", "office")
)


def test_a_head_office_is_set_up_on_the_page(tmp_path, broker, browser):
    write_history(tmp_path / "shop-state", [line_series("main"), Series(ALL_LINES)], shop_quarters(30))
    office = served(tmp_path, mqtt=f'url = "{broker.url}"', settings="", role="site", top='id = "office"')
    with Receiver() as receiver, office as (_, client), visit(browser, client.url + "#spaces", **PHONE) as page:
        row = page.get_by_role("row", name="<i>Shop")
        with (
            running(write_config(tmp_path, broker.url, top='name = "<i>Shop"', id="shop")) as shop,
            keep_watching(shop),
        ):
            page.get_by_label("Collect every device's history").click()
            page.get_by_label("From", exact=True).fill(str(date.today() - timedelta(10)))
            expect(row.get_by_role("cell").nth(4)).to_contain_text("%")
            assert page.evaluate("document.body.scrollWidth <= innerWidth")
            assert downloaded(page, "All devices' CSV").path().read_text().count("shop,<i>Shop,main") == 7
        row.get_by_role("button", name="Dismiss").click()
        expect(row).to_be_hidden()

        go_to(page, "Settings")
        press(page, "Add a receiver")
        form = page.locator("#push")
        form.get_by_label("Receiver").fill(receiver.url)
        form.get_by_label("Headers").fill("X-Key: a:b")
        press(page, "Test the receiver")
        expect(form).to_contain_text("took a test message")
        form.get_by_role("button", name="Save").click()
        expect(form.get_by_label("Headers")).to_have_attribute("placeholder", "unchanged")
        receiver.fate = lambda body: 401
        press(page, "Test the receiver")
        expect(form).to_contain_text("answers 401")
        assert {headers["X-Key"] for headers in receiver.headers} == {"a:b"}


def test_a_public_space_and_nothing_else_is_read_with_no_login_from_another_site(tmp_path, browser):
    (other := tmp_path / "other").mkdir()
    with served(tmp_path, password=PASSWORD, settings=LINE + SPACES) as (station, client), keep_watching(station):
        cross(station, "in", "in")
        for path in ("/spaces.json", "/sign", "/sign?space=office", "/spaces.json?space=door", "/sign?space=none"):
            assert client.get(path).status == 401
        for path in ("/spaces.csv?space=caf%C3%A9", "/api/report?space=caf%C3%A9", "/devices.csv"):
            assert client.get(path).status == 401
        assert client.get("/devices.csv", basic(Credentials(tmp_path / "state").new_token())).status == 200
        (other / "index.html").write_text(f'<iframe src="{client.url}sign?space=café"></iframe>', "utf-16")
        with visit(browser, (other / "index.html").as_uri()) as page:
            expect(page.frame_locator("iframe").locator("#count")).to_have_text("2")
            cross(station, "in")
            expect(page.frame_locator("iframe").locator("#count")).to_have_text("3")
            read = "async (address) => (await fetch(address)).json()"
            (space,) = page.evaluate(read, f"{client.url}spaces.json?space=café")
            assert (space["name"], space["count"]) == ("café", 3)
