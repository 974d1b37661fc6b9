"""/doors in real Chromium, on a phone, with the real `doorsill run`."""

import socket

from playwright.sync_api import expect

from doorsill.web.credentials import Credentials
from helpers.boards import Board
from helpers.browser import PHONE, chromium, log_in, press, visit
from helpers.pages import PASSWORD

NAME = "<b>Back</b> & yard"


def card(page, listed, name):
    return page.get_by_role("list", name=listed, exact=True).get_by_role("listitem").filter(has_text=name)


def test_doors_are_added_opened_removed_and_brought_back(tmp_path, broker):
    with Board(tmp_path, broker) as board, chromium() as browser, socket.socket() as dead_bridge:
        dead_bridge.bind(("127.0.0.1", 0))
        Credentials(board.first.state).set_password(PASSWORD)
        board.plug("front")
        with visit(browser, board.start().client.url + "doors", **PHONE) as page:
            log_in(page)
            expect(card(page, "Doors", "front")).to_contain_text("Counting")
            expect(page.get_by_text("No free camera is plugged in")).to_be_visible()

            back = board.plug("back")
            expect(page.get_by_label("Camera")).to_have_value(back.uri)
            page.get_by_label("Name").fill(NAME)
            press(page, "Add")
            expect(card(page, "Doors", NAME)).to_contain_text("No line is drawn")
            expect(card(page, "Doors", NAME)).not_to_contain_text("[[")

            page.get_by_label("Name").fill("?")
            page.get_by_label("address and port").fill(f"127.0.0.1:{dead_bridge.getsockname()[1]}")
            press(page, "Add")
            expect(page.locator("#toast")).to_contain_text("A door's name needs")

            page.get_by_label("Name").fill("Cellar")
            page.get_by_label("address and port").fill("/etc/passwd:1")
            press(page, "Add")
            expect(page.locator("#toast")).to_contain_text("The camera must be")
            page.get_by_label("address and port").fill(f"127.0.0.1:{dead_bridge.getsockname()[1]}")
            press(page, "Add")
            expect(card(page, "Doors", "Cellar")).to_contain_text("Not counting")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

            other_tab = page.context.new_page()
            other_tab.goto(page.url)
            card(other_tab, "Doors", NAME).get_by_role("link", name="Open").click()
            log_in(other_tab)
            expect(other_tab.locator("body")).to_contain_text(NAME)
            other_tab.goto(other_tab.url.partition("#")[0] + "doors")
            expect(other_tab).to_have_url(page.url)

            page.bring_to_front()
            card(page, "Doors", NAME).get_by_role("button", name="Remove").click()
            expect(page.get_by_label("Camera")).to_have_value(back.uri)
            other_tab.bring_to_front()
            card(other_tab, "Removed doors", NAME).get_by_role("button", name="Bring back").dblclick()
            expect(card(other_tab, "Doors", NAME).get_by_role("link", name="Open")).to_be_visible()
            expect(other_tab.get_by_role("list", name="Removed doors")).to_be_hidden()
            expect(other_tab.locator("#toast.bad")).to_have_count(0)
