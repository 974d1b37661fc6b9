"""Set-up and Live in real Chromium, at a phone's size and a desktop's."""

import itertools
import math

import numpy as np
import pytest
from playwright.sync_api import expect

from doorsill.config.file import load
from doorsill.fusion.placement import Placement
from doorsill.sources import open_source
from doorsill.vision.sight import Sight
from doorsill.web.role import RolePage
from helpers.appliance import LINE, Appliance
from helpers.broker import free_port, wait_for
from helpers.browser import DESKTOP, PHONE, drag, go_to, is_uncovered, middle, on_its_way, overlap, press, save, visit
from helpers.pages import Client, served
from helpers.sites import aggregator, entries
from helpers.stations import cross, totals

TWO_LINES = """
# The street door.
[[line]]
name = "front"  # since May
points = [[-1.6, 2.3], [1.6, 2.3]]

# The yard door.
[[line]]
name = "back"
points = [[-1.6, 3.3], [1.6, 3.3]]

# The queue.
[[zone]]
name = "till"
points = [[-1, 0], [1, 0], [1, 1.5], [-1, 1.5]]
"""


def boxes(page, selector):
    """Found and measured in one go, since the plan is redrawn all the time."""
    measure = "(selector) => [...document.querySelectorAll(selector)].map((it) => it.getBoundingClientRect().toJSON())"
    return page.evaluate(measure, selector)


def suggest(page, folder, walks):
    def is_suggested():
        with page.expect_response("**/suggest") as answer:
            press(page, "Suggest")
        return answer.value.ok or page.wait_for_timeout(1000)

    expect(page.locator("#setup .walked").nth(walks - 1)).to_be_attached()
    with page.expect_response(lambda it: it.url.endswith("/coverage") and it.request.post_data_json["line"]) as checked:
        wait_for(is_suggested)  # on a busy machine the page sees only part of each walk
    assert checked.value.json() == {}
    press(page, "Where the arrow points")
    save(page)
    expect(page.locator("#warnings")).to_be_hidden()
    return load(folder / "door.toml").line[0].shape()


@pytest.mark.slow
def test_suggest_takes_walks_out_and_back(tmp_path, browser, device, recordings):
    with (
        Appliance(tmp_path, "", recordings / "lab-queue", "", loop=True, speed=1.5, page=True) as appliance,
        visit(browser, appliance.page_url + "#setup", **device) as page,
    ):
        line = suggest(page, tmp_path, 4)
        assert 1 < line.start[1] < 3.5 and math.dist(line.start, line.end) > 1
        counts = lambda: Client(appliance.page_url).json("/api/live")["lines"][0]  # noqa: E731
        wait_for(lambda: counts()["in"] and counts()["out"])


@pytest.mark.slow
@pytest.mark.parametrize("mount", ["facing", "tof"])
def test_suggest_finds_the_doorway_and_warns_of_nothing(tmp_path, browser, device, mount):
    uri = f"simulator:door?mount={mount}&seed=1"
    true = open_source(uri).line
    with (
        Appliance(tmp_path, "", uri, "", speed=1.5, page=True) as appliance,
        visit(browser, appliance.page_url + "#setup", **device) as page,
    ):
        expect(page.locator("#setup .obstacles path[d^=M]")).to_be_attached()
        line = suggest(page, tmp_path, 8)
    assert math.dist(np.add(line.start, line.end) / 2, np.add(true.start, true.end) / 2) < 0.7


def test_unsaved_shapes_outlast_a_reload_and_comments_stay_with_their_lines(tmp_path, browser, device):
    with (
        served(tmp_path, settings=TWO_LINES) as (station, client),
        visit(browser, client.url + "#setup", **device) as page,
    ):
        press(page, "front")
        press(page, "Delete")
        page.evaluate("scrollTo(0, 0)")
        x, y = middle(page.locator("#setup-plan svg"))
        press(page, "Line")
        drag(page, (x - 80, y), (x + 80, y))
        for control in (page.get_by_label("Name", exact=True), page.locator("#flip"), page.locator("#save")):
            wait_for(lambda control=control: is_uncovered(control))
        page.reload()
        expect(page.locator("#shapes button")).to_have_text(["back", "line 1", "till"])
        save(page)
        page.reload()
        expect(page.locator("#shapes button")).to_have_count(3)
        expect(page.locator("#unsaved")).to_be_hidden()
        text = station.config_path.read_text()
    assert '# The yard door.\n[[line]]\nname = "back"' in text and "# The queue.\n[[zone]]" in text
    assert "street" not in text and "May" not in text


def test_a_line_is_renamed_moved_and_limited_and_keeps_all_that_it_had(tmp_path, browser, device):
    space = '[[space]]\nname = "hall"\ndoors = [{line = "main"}]\n'
    with (
        served(tmp_path, settings=LINE + space) as (station, client),
        visit(browser, client.url + "#setup", **device) as page,
    ):
        cross(station, "in", "in", "out")
        x, y = middle(page.locator("#setup .line path"))
        drag(page, (x - 60, y), (x - 60, y - 130))
        page.get_by_label("Name", exact=True).fill("Tür")
        page.get_by_text("Who counts").click()
        page.get_by_label("Shortest").fill("140")
        press(page, "Save changes")
        expect(page.locator("#shape .problem")).to_have_text("Line 'Tür': heights are in metres, from 0 to 3.")
        page.get_by_label("Shortest").fill("1.4")
        page.get_by_label("Tallest").fill("1.2")
        press(page, "Save changes")
        expect(page.locator("#shape .problem")).to_contain_text("make “Shortest (m)” less than “Tallest (m)”.")
        page.get_by_label("Tallest").fill("")
        page.get_by_label("Counts towards the occupancy").uncheck()
        page.get_by_label("Who crosses it").select_option("staff")
        page.reload()
        save(page)
        (line,) = station.config().line
        assert (line.name, line.min_height_m, line.max_height_m, line.occupancy) == ("Tür", 1.4, None, False)
        assert line.role == "staff"
        assert line.points[0][1] > 2.9 and station.config().space[0].doors[0].line == "Tür"
        cross(station, "in", line="Tür")
        assert totals(station, "Tür") == (3, 1) and station.spaces()[1].count == 2
        assert [sums[:2] for period in station.periods("year") for sums in period.sums.values()] == [(3, 1)]


def test_a_corner_is_removed_and_crossed_edges_are_refused(tmp_path, browser, device):
    def corners():
        return [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes(page, "#setup .handle")]

    with (
        served(tmp_path, settings=TWO_LINES) as (station, client),
        visit(browser, client.url + "#setup", **device) as page,
    ):
        press(page, "till")
        page.evaluate("scrollTo(0, 0)")
        plan = page.locator("#setup-plan").bounding_box()
        assert not any(overlap(plan, box) for box in boxes(page, "#setup button"))
        first, second, third, *_ = corners()
        drag(page, first, (second[0] + 30, (second[1] + third[1]) / 2))
        press(page, "Save changes")
        expect(page.locator("#shape .problem")).to_have_text("Two edges of 'till' cross; move or remove a corner.")
        page.evaluate("scrollTo(0, 0)")
        page.mouse.click(*corners()[0])
        press(page, "Remove corner")
        expect(page.locator("#remove-corner")).to_be_hidden()
        save(page)
        assert station.config().zone[0].points == ((1, 0), (1, 1.5), (-1, 1.5))


def test_a_swipe_scrolls_a_handle_moves_and_a_flat_zone_is_refused(tmp_path, browser):
    with (
        served(tmp_path, settings=TWO_LINES) as (station, client),
        visit(browser, client.url + "#setup", **PHONE) as page,
    ):
        x, y = middle(page.locator("#setup .zone polygon"))
        for is_selected in (False, True):
            expect(page.get_by_role("button", name="till")).to_have_attribute("aria-pressed", str(is_selected).lower())
            drag(page, (x + 35, y + 20), (x + 35, y - 60))
            wait_for(lambda: page.evaluate("scrollY") > 0)
            expect(page.locator("#unsaved")).to_be_hidden()
            page.reload()
            page.evaluate("history.scrollRestoration = 'manual'")
            press(page, "till")
            page.evaluate("scrollTo(0, 0)")
        x, y = middle(page.locator("#setup .zone polygon"))
        drag(page, (x, y), (x, y - 30))
        save(page)
        corners = np.array(station.config().zone[0].points)
        assert corners[0, 1] > 0.2 and np.ptp(corners, axis=0) == pytest.approx([2, 1.5], abs=0.011)

        press(page, "Zone")
        page.evaluate("scrollTo(0, 0)")
        drag(page, (x - 60, y), (x + 60, y))
        press(page, "Save changes")
        expect(page.locator("#shape .problem")).to_have_text("'zone 1' has no area; drag its corners apart.")


def test_suggest_draws_one_line_and_asks_which_side_is_inside(tmp_path, browser, monkeypatch):
    monkeypatch.setattr(RolePage, "sight", lambda _: Sight.of_heads([((-5, 0), (5, 0), (5, 5), (-5, 5))]))
    with served(tmp_path) as (station, client), visit(browser, client.url + "#setup", **PHONE) as page:
        cross(station, "in", "in", "in")
        with on_its_way(page, "suggest") as is_sent:
            page.locator("#suggest").dblclick()
            is_sent()
            press(page, "Suggest")
        question = page.get_by_role("group", name="Which side of “line 1” is inside?")
        expect(question).to_be_visible()
        with page.expect_response("**/suggest") as answer:
            press(page, "Suggest")
        points = answer.value.json()
        page.reload()
        page.evaluate("window.confirm = (question) => void (window.asked = question); null")
        press(page, "Save changes")
        assert "point to the inside?" in page.evaluate("asked") and len(station.config().line) == 1
        press(page, "The other side")
        expect(question).to_be_hidden()
        save(page)
        assert [list(map(list, line.points)) for line in station.config().line[1:]] == [points[::-1]]


def test_a_draft_outlasts_another_change_and_a_restart_unless_they_clash(tmp_path, browser):
    web = f'listen = "127.0.0.1:{free_port()}"'
    moved = TWO_LINES.replace("3.3", "3.9")
    with visit(browser, "about:blank", **DESKTOP) as page:
        with served(tmp_path, web, settings=TWO_LINES) as (_, client):
            page.goto(client.url + "#setup")
            press(page, "front")
            page.get_by_label("Name", exact=True).fill("street")
        with served(tmp_path, web, settings=moved, top='id = "door"\nname = "Shop"') as (station, _):
            save(page)
            assert [(line.name, line.points[0][1]) for line in station.config().line] == [
                ("street", 2.3),
                ("back", 3.9),
            ]
            press(page, "back")
            press(page, "Flip")
        with served(tmp_path, web, settings=TWO_LINES.replace("front", "street")):
            press(page, "Save changes")
            expect(page.locator("#toast")).to_contain_text("line 'back' has changed meanwhile")


def test_a_made_up_past_cannot_send_the_brokers_password_elsewhere(tmp_path):
    with served(tmp_path, mqtt='url = ""\nusername = "door"\npassword = "s3cret"') as (station, client):
        edits = {"mqtt": {"url": f"mqtt://127.0.0.1:{free_port()}"}, "before": {"mqtt": {"url": ""}}, "revision": "old"}
        assert client.post("/api/settings", edits).status == 409 and not station.config().mqtt.url


def test_a_bent_line_is_drawn_whole_and_stays_a_line(tmp_path, browser):
    bent = "[[line]]\npoints = [[-1, 1], [-1, 2], [2, 2]]\n"
    with served(tmp_path, settings=bent) as (station, client), visit(browser, client.url + "#setup", **DESKTOP) as page:
        press(page, "main")
        expect(page.locator("#setup .handle")).to_have_count(3)
        (box,) = boxes(page, "#setup .line path:first-child")
        assert box["width"] == pytest.approx(3 * box["height"], rel=0.05)
        x, y = box["x"] + box["width"] / 2, box["y"]
        drag(page, (x, y), (x, y - box["height"] / 10))
        save(page)
        assert [y for _, y in station.config().line[0].points] == pytest.approx([1.1, 2.1, 2.1], abs=0.02)


def test_a_height_in_centimetres_gets_a_plain_sentence_by_its_field(tmp_path, browser, device):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#setup", **device) as page:
        page.get_by_text("Type in the height and tilt").click()
        page.get_by_label("Height (m)").fill("240")
        press(page, "Use these")
        problem = page.locator("#mount .row + .problem")
        expect(problem).to_have_text("“Height (m)” must be at most 10.")
        expect(page.get_by_label("Height (m)")).to_have_attribute("aria-invalid", "true")
        page.get_by_label("Height (m)").fill("2.4")
        expect(problem).to_be_hidden()
        press(page, "Use these")
        expect(problem).to_have_text("Give both “Height (m)” and “Tilt (°)”, or no pose at all.")
        page.get_by_label("Tilt").fill("40")
        press(page, "Use these")
        expect(page.locator("#toast")).to_have_text("Saved")
        assert station.config().source.pose == (2.4, 40, 0)
        assert not overlap(page.locator("#toast").bounding_box(), page.locator("nav").bounding_box())


def test_a_cameras_wrong_heading_gets_one_too(tmp_path, browser, broker):
    with (
        aggregator(tmp_path, broker, entries({"east": Placement((0, 0), 0)}), page=True) as heard,
        visit(browser, heard.page_url + "#setup", **PHONE) as page,
    ):
        press(page, "1 · east")
        page.get_by_label("Heading").fill("400")
        press(page, "Save changes")
        expect(page.locator("#placement .problem")).to_have_text(
            "“Heading (°)” of appliance 'east' must be at most 360."
        )


def test_the_occupancy_is_corrected_while_paused(tmp_path, browser, device):
    with served(tmp_path) as (_, client), visit(browser, client.url, **device) as page:
        expect(page.locator("#totals td").first).to_have_text("main")
        expect(page.locator("#occupancy")).to_have_text("\N{EN DASH}")
        press(page, "Pause 15 min")
        for count in ("12", "0"):
            page.get_by_label("Really inside").fill(count)
            press(page, "Correct")
            expect(page.locator("#occupancy")).to_have_text(count)
        expect(page.locator("#occupancy-caption")).to_have_text("inside, uncertain")
        assert not overlap(*boxes(page, "#correct .row :is(input, button)"))


def test_names_stay_whole_and_apart_and_an_outage_stays_in_sight(tmp_path, browser, device):
    names = ["Haupteingangsbereich", "Lieferanteneingang Nord", "children"]
    lines = "".join(LINE.replace("main", name) for name in names)
    with served(tmp_path, settings=lines) as (station, client), visit(browser, client.url, **device) as page:
        cross(station, *["in", "out"] * 600, line=names[0])
        expect(page.locator("#totals td").nth(1)).to_have_text("600")
        pieces = """() => {
            const range = new Range();
            range.selectNodeContents(document.querySelector("#totals td"));
            return range.getClientRects().length;
        }"""
        assert page.evaluate(pieces) == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        labels = boxes(page, "#live-plan .label")
        assert len(labels) == 4 and not any(overlap(*pair) for pair in itertools.combinations(labels, 2))

        go_to(page, "Settings")
        page.context.set_offline(True)
        expect(page.locator("#problems")).to_have_text("The device does not answer.")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert page.evaluate("scrollY") > 100 and is_uncovered(page.locator("#problems"))
