"""Debian's Chromium, driven as a user drives it. Its headless shell takes a third of the whole browser's CPU."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from helpers.broker import wait_for
from helpers.pages import PASSWORD

PATIENCE_MS = 90_000
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = shutil.which("chromium-headless-shell")
        assert path, "install chromium-headless-shell"
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-sync", "--no-first-run"])


@contextmanager
def visit(browser, url, **device):
    """A script's error, or anything that the page's security policy blocks, fails the test."""
    faults = []
    with browser.new_context(**device) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        yield page
    faults = [fault for fault in faults if "Failed to load resource" not in fault]  # tests provoke refusals
    assert not faults, faults[:3]


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def log_in(page):
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    press(page, "Log in")


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()


def middle(locator):
    """The plan is redrawn all the time, so an element may be gone between being found and being measured."""
    measure = "([element]) => element?.isConnected && element.getBoundingClientRect().toJSON()"
    box = wait_for(lambda: (box := locator.evaluate_all(measure)) and box["width"] and box, what=str(locator))
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    """With a finger where there is a touch screen, and otherwise with the mouse."""
    path = [[a + (b - a) * step / 4 for a, b in zip(start, end, strict=True)] for step in range(5)]
    if page.evaluate("navigator.maxTouchPoints"):
        screen = page.context.new_cdp_session(page)
        for step, (x, y) in enumerate(path):
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=4)
        page.mouse.up()


def save(page):
    press(page, "Save changes")
    expect(page.locator("#unsaved")).to_be_hidden()


@contextmanager
def on_its_way(page, path):
    """Yields a function that waits for the page's next post there. The device gets it once the block ends."""
    held = []
    page.route(
        f"**/api/{path}", lambda route: held.append(route) if route.request.method == "POST" else route.fallback()
    )
    yield lambda: wait_for(lambda: page.wait_for_timeout(20) or held)
    for route in held:
        route.continue_()
    page.unroute(f"**/api/{path}")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value


def choose_file(page, button, path):
    with page.expect_file_chooser() as chooser:
        press(page, button)
    chooser.value.set_files(path)


def is_uncovered(locator):
    """Whether a finger would reach its top, middle and bottom, with no scrolling."""
    return locator.evaluate("""(element) => {
        const { left, top, width, height } = element.getBoundingClientRect();
        const at = (share) => document.elementFromPoint(left + width / 2, top + share * height);
        return [0.1, 0.5, 0.9].every((share) => element.contains(at(share)));
    }""")


def overlap(one, other):
    return all(
        one[start] < other[start] + other[size] and other[start] < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def assert_prints_on_one_sheet(page):
    margin = dict.fromkeys(("top", "right", "bottom", "left"), "12mm")
    for paper, is_landscape in (("A4", False), ("Letter", False), ("A4", True)):
        assert page.pdf(format=paper, landscape=is_landscape, margin=margin).count(b"/Type /Page\n") == 1, paper
