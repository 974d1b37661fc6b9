"""The page on a small phone, and with large text, in real Chromium."""

import itertools

from playwright.sync_api import expect

from helpers.appliance import LINE
from helpers.browser import PHONE, go_to, is_uncovered, overlap, press, visit
from helpers.pages import served
from helpers.stations import cross, running, write_config

NAME = "Haupteingang Nord"
SETTINGS = LINE.replace("main", NAME) + '[[space]]\nname = "hall"\ndoors = [{appliance = "north"}]\n'
IS_AS_WIDE = "([name, px]) => document.querySelector(name)?.getBoundingClientRect().width >= px"
SCREENS = ((320, 16), (360, 24), (320, 32))  # the width, and the size of the text
SPACE_PX = 6  # between two tabs' words
WORDS_OF_TABS = """(links) => links.map((link) => {
    const range = new Range();
    range.selectNode(link.lastChild);
    return range.getBoundingClientRect().toJSON();
})"""


def test_tabs_names_and_the_backlog_can_be_read_and_no_problem_covers_the_plan(tmp_path, browser, broker):
    with (
        running(write_config(tmp_path, broker.url, id="north")),  # it sees nothing, which is a problem
        served(tmp_path, mqtt=f'url = "{broker.url}"', settings=SETTINGS) as (station, client),
        visit(browser, client.url, **PHONE) as page,
    ):
        cross(station, "in", line=NAME)
        expect(page.locator("#problems")).to_contain_text("north")
        for width_px, text_px in SCREENS:
            page.set_viewport_size({"width": width_px, "height": 640})
            page.evaluate(f"document.documentElement.style.fontSize = '{text_px}px'")
            tabs = page.locator("nav a").evaluate_all(WORDS_OF_TABS)
            spaced = [tab | {"width": tab["width"] + SPACE_PX} for tab in tabs]
            assert not any(overlap(*pair) for pair in itertools.combinations(spaced, 2))
            assert all(tab["left"] >= 0 and tab["right"] <= width_px for tab in tabs)

            for view, name in (("Live", "#name"), ("History", "#crossings .clipped"), ("Set-up", "#shape [name=name]")):
                go_to(page, view)
                if view == "Set-up" and not page.locator("#shape").is_visible():
                    press(page, NAME)
                page.wait_for_function(IS_AS_WIDE, arg=[name, 4 * text_px])
                assert page.evaluate("document.documentElement.scrollWidth") <= width_px
            page.locator("#setup-plan").evaluate("(plan) => scrollBy(0, plan.getBoundingClientRect().top)")
            assert is_uncovered(page.locator("#setup-plan"))

            go_to(page, "Spaces")
            backlog = page.locator("#devices [data-title=Backlog]")
            expect(backlog).to_be_visible()
            assert page.locator("#devices").evaluate("(table) => table.getBoundingClientRect().right") <= width_px
            go_to(page, "Settings")
            assert page.evaluate("document.documentElement.scrollWidth") <= width_px
