"""A site's page in real Chromium, on the real aggregator with three self-aligned appliances."""

import pytest
from playwright.sync_api import expect

from doorsill.config.file import load
from doorsill.fusion.placement import Placement
from helpers.broker import wait_for
from helpers.browser import DESKTOP, drag, go_to, middle, press, save, visit
from helpers.grids import assert_near, wander
from helpers.pages import Client
from helpers.sites import aggregator, empty_floor, entries, replay

ROW = {"a": Placement((0, 0), 0), "b": Placement((3, 0.2), 97), "c": Placement((6, -0.1), -170)}
NO_DATA = "\N{EN DASH}"
SHAPES = """
[[line]]
name = "west"
points = [[0, 1.5], [0, -1.5]]
[[line]]
name = "east"
points = [[6.5, 1.5], [6.5, -1.5]]
[[zone]]
name = "desk"
points = [[6, -1], [7, -1], [7, 1], [6, 1]]
[[zone]]
name = "lobby"
points = [[1, -1], [3, -1], [3, 1], [1, 1]]
"""


def places(heard):
    appliances = Client(heard.page_url).json("/api/live")["site"]["appliances"]
    return {it["id"]: Placement(tuple(it["position"]), it["heading_deg"]) for it in appliances if it["position"]}


def walk_until_placed(heard, run):
    replay(heard, ROW, wander(run, 8, 10, 4, 40), run)
    wait_for(lambda: len(found := places(heard)) == 3 and all(found[n].distance_m(ROW[n]) < 0.05 for n in ROW))
    heard.wait("doorsill/hall/health", lambda health: len(health["silent"]) == 3)


@pytest.mark.slow
def test_only_the_appliance_that_is_changed_moves(tmp_path, broker, browser):
    with (
        aggregator(tmp_path, broker, entries(dict.fromkeys(ROW)) + SHAPES, page=True) as heard,
        visit(browser, heard.page_url + "#setup", **DESKTOP) as page,
    ):
        press(page, "3 · c")
        expect(page.get_by_label("x (m)")).to_have_value("")
        expect(page.locator("#setup .mount", has_text="not placed")).to_have_count(2)
        walk_until_placed(heard, 1)
        before = places(heard)

        press(page, "Fit")
        x, y = middle(page.locator("#setup .mount path").first)
        metre_px = (middle(page.locator("#setup .mount path").last)[0] - x) / 6
        drag(page, (x, y), (x + 0.8 * metre_px, y))
        save(page)
        assert places(heard) == before | {"a": places(heard)["a"]}
        assert_near(places(heard)["a"], Placement((0.8, 0), 0))
        expect(page.locator("#setup .mount", has_text="1 (in doubt)")).to_be_visible()

        press(page, "east")
        press(page, "Delete")
        press(page, "1 · a")
        press(page, "Align by walking")
        expect(page.locator("#toast")).to_contain_text("walk about")
        saved = load(tmp_path / "site.toml")
        assert len(saved.line) == 2 and saved.appliance[0].position
        save(page)
        assert len(load(tmp_path / "site.toml").line) == 1
        walk_until_placed(heard, 2)
        before = places(heard)

        press(page, "3 · c")
        page.get_by_label("Pin this place").check()
        save(page)
        assert load(tmp_path / "site.toml").appliance[2].pinned
        for chip in ("2 · b", "1 · a"):
            press(page, chip)
            press(page, "Remove")
            save(page)
            assert_near(places(heard)["c"], before["c"], 0.02)
            expect(page.locator("#setup .zone.unwatched", has_text="lobby")).to_be_visible()

        press(page, "1 · c")
        Client(heard.page_url).post("/api/settings", {"appliance": [{"id": "c", "doors": ["main"]}]})
        expect(page.locator("#placement")).to_be_hidden()


@pytest.mark.slow
def test_a_pin_is_saved_as_typed_and_carries_a_line_of_the_same_draft_along(tmp_path, broker, browser):
    guesses = ROW | {"c": Placement((6.4, -0.1), -170)}
    with (
        aggregator(tmp_path, broker, entries(guesses) + SHAPES, page=True) as heard,
        visit(browser, heard.page_url + "#setup", **DESKTOP) as page,
    ):
        walk_until_placed(heard, 1)
        press(page, "west")
        press(page, "Flip")
        press(page, "3 · c")
        for label, typed in (("x (m)", "6.4"), ("y (m)", "-0.1"), ("Heading (°)", "-170")):
            page.get_by_label(label).fill(typed)
        page.get_by_label("Pin this place").focus()
        page.wait_for_timeout(300)  # for the page to fill the fields again
        page.get_by_label("Pin this place").check()
        save(page)
        saved = wait_for(lambda: (config := load(tmp_path / "site.toml")).zone[0].points[0][0] > 6.3 and config)
        assert (saved.appliance[2].position, saved.appliance[2].heading_deg) == ((6.4, -0.1), -170)
        assert saved.line[0].points[0] == pytest.approx((0.4, -1.5), abs=0.15)

        press(page, "Align by walking")
        expect(page.locator("#toast")).to_contain_text("is pinned")
        press(page, "1 · a")
        expect(page.locator("#keep-place")).to_be_hidden()
        press(page, "Align by walking")
        press(page, "Keep this place")
        expect(page.locator("#keep-place")).to_be_hidden()
        assert_near(places(heard)["a"], Placement((0.4, 0), 0), 0.15)


def test_cameras_are_offered_by_name_and_aggregators_never(tmp_path, broker, browser):
    devices = {
        "a": {"name": "West <b>end</b>", "role": "appliance"},
        "b": {"name": "Stairs", "role": "appliance"},
        "c": {"name": "Stairs"},
        "nameless": {"name": ""},
        "head-office": {"name": "Head office", "role": "site"},
        "older": {"appliances": {}},
    }
    with (
        aggregator(tmp_path, broker, entries({"a": None}), page=True) as heard,
        visit(browser, heard.page_url + "#setup", **DESKTOP) as page,
    ):
        for device, health in devices.items():
            heard.publish(f"doorsill/{device}/status", b"online")
            heard.publish(f"doorsill/{device}/health", health)
        expect(page.locator("#others button")).to_have_text(["Add Stairs (b)", "Add Stairs (c)", "Add nameless"])
        press(page, "Add Stairs (c)")
        save(page)
        expect(page.locator("#shapes button")).to_have_text(["1 · West <b>end</b>", "2 · Stairs (c)"])
        assert [it.id for it in load(tmp_path / "site.toml").appliance] == ["a", "c"]
        expect(page.locator("body")).to_contain_text("No grids come from 'West <b>end</b>' (a), 'Stairs' (c);")


@pytest.mark.slow
def test_what_a_silent_camera_covers_is_marked_also_after_a_restart(tmp_path, broker, browser):
    def expect_marks(heard):
        with visit(browser, heard.page_url, **DESKTOP) as page:
            expect(page.locator("#totals tr", has_text="unwatched")).to_have_text(
                [f"east unwatched{NO_DATA}{NO_DATA}00"]
            )
            expect(page.locator("#zones tr", has_text="unwatched")).to_have_text([f"desk unwatched{NO_DATA}"])
            expect(page.locator("#live-plan .unwatched")).to_have_count(2)
            expect(page.locator("#problems")).to_contain_text("line 'east', zone 'desk'")
            go_to(page, "Set-up")
            expect(page.locator("#setup .silent .seen")).to_be_visible()

    sending = [*ROW]
    with aggregator(tmp_path, broker, entries(ROW) + SHAPES, page=True) as heard, empty_floor(heard, sending):
        heard.wait("doorsill/hall/health", lambda health: health["state"] == "ok")
        sending.remove("c")
        expect_marks(heard)
    with aggregator(tmp_path, broker) as heard, empty_floor(heard, sending):
        expect_marks(heard)
