"""The walk test in real Chromium, at a phone's size and a desktop's."""

import re
import shutil
import zipfile

import pytest
from playwright.sync_api import expect

from doorsill.appliance import clips
from doorsill.appliance.saved_clip import SavedClip
from doorsill.cli.service import open_service
from doorsill.counting import scoring
from doorsill.sources.recording import Recording
from doorsill.station import walk_tests
from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.browser import (
    DESKTOP,
    assert_prints_on_one_sheet,
    downloaded,
    drag,
    go_to,
    is_uncovered,
    middle,
    press,
    visit,
)
from helpers.pages import Client, served
from helpers.stations import cross, in_thread, keep_watching
from helpers.walkers import walkers


@pytest.fixture
def patient(monkeypatch):
    """However slow the machine, every tap is in time; and a finished test closes soon."""
    monkeypatch.setattr(scoring, "WINDOW_S", 300)
    monkeypatch.setattr(walk_tests, "WINDOW_S", 0)


def start(page, with_clip=False):
    page.get_by_label("Save the depth pictures").set_checked(with_clip)
    press(page, "Start")
    expect(page.locator("#tap-in:enabled")).to_be_visible()


def test_a_test_outlasts_a_reload_and_a_second_finish_and_prints(tmp_path, browser, device, patient):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#walk", **device) as page:
        start(page)
        page.locator("#tap-in").click(click_count=11)
        press(page, "Undo last tap")
        page.reload()
        expect(page.locator("#tap-in")).to_contain_text("you 10 · counted 0")
        cross(station, *["in"] * 9, "out")
        expect(page.locator("#tap-out")).to_contain_text("counted 1")
        finish = middle(page.locator("#walk-finish"))
        page.mouse.click(*finish)
        expect(page.locator("#certificate")).to_be_visible()
        page.mouse.click(*finish)
        expect(page.locator("#walk-score b")).to_have_text(["80%", "9", "1", "1"])
        assert len(client.json("/api/walk-tests")) == 1 and not client.json("/api/live")["walk_test"]

    with served(tmp_path) as (_, client), visit(browser, client.url + "#walk", **device) as page:
        expect(page.locator("#walk-tests button")).to_contain_text(["80%"])
        page.evaluate("() => { scrollTo = async () => ({}); }")  # as in newer browsers
        with page.expect_response("**/api/walk-test?*"):
            page.locator("#walk-tests button").click()
        expect(page.locator("#walk-tests button")).to_have_attribute("aria-pressed", "true")
        assert page.evaluate("document.getElementById('toast').value") == ""
        page.get_by_role("link", name="Certificate").click()
        expect(page.locator("#about")).to_contain_text(re.compile(r"PlaceFront doorLinemainDate20\d\d-.*doorsill \d"))
        expect(page.locator("#sheet .figures b")).to_have_text(["80%", "49% to 94.4%"])
        assert " ".join(page.inner_text("#tally tbody").split()) == "In 10 9 1 0 Out 0 0 0 1 Both 10 9 1 1"
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        expect(page.locator("#sheet")).to_contain_text("cancel only if")
        assert_prints_on_one_sheet(page)


def test_the_buttons_never_move_and_finish_asks(tmp_path, browser, device, patient):
    def places():
        return [page.locator(f"#{name}").bounding_box() for name in ("tap-in", "tap-out", "walk-undo")]

    with served(tmp_path) as (station, client), visit(browser, client.url + "#walk", **device) as page:
        start(page)
        before = places()
        page.context.set_offline(True)
        expect(page.locator("#problems")).to_be_visible()
        page.locator("#tap-out").click()
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert places() == before
        page.context.set_offline(False)
        expect(page.locator("#problems")).to_be_hidden()
        assert places() == before and is_uncovered(page.locator("#tap-out"))

        page.evaluate("window.confirm = (question) => void (window.asked = question); null")
        press(page, "Finish")
        page.locator("#tap-in").click()
        wait_for(lambda: page.wait_for_timeout(20) or len(station.walk_test().taps) == 2)
        assert "cannot be continued" in page.evaluate("asked") and station.walk_test().end_t is None


def test_a_second_phones_late_taps_change_no_certificate_and_it_is_told(tmp_path, browser, patient):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#walk", **DESKTOP) as page:
        start(page)
        page.context.set_offline(True)
        page.locator("#tap-in").dblclick()
        expect(page.locator("#walk-status")).to_contain_text("unless another phone finishes the test first")
        test = station.walk_test()
        station.note_taps(test.id, [], end_t=test.now_t)
        wait_for(lambda: not station.walk_test().is_open)
        page.context.set_offline(False)
        for place in ("#toast", "#walk-caveats"):
            expect(page.locator(place)).to_contain_text("2 taps came after the test was finished")
        page.get_by_role("link", name="Certificate").click()
        expect(page.locator("#tally tbody tr").last.locator("td")).to_have_text(["Both", "0", "0", "0", "0"])


def test_taps_made_offline_keep_their_time_on_the_devices_clock(tmp_path, browser, device, patient):
    with served(tmp_path) as (station, client), visit(browser, client.url + "#walk", **device) as page:
        page.evaluate("const real = Date.now; window.aheadMs = 7e6; Date.now = () => real() + window.aheadMs; null")
        start(page)
        page.context.set_offline(True)
        expect(page.locator("#state")).to_have_text("Not connected")
        for _ in range(2):
            page.locator("#tap-in").click()
            cross(station, "in")
            page.evaluate("aheadMs += 16000")
            station.call(
                lambda tests=station.station.recorder.walk_tests: setattr(tests, "_zero_at", tests._zero_at - 16)
            )
        press(page, "Finish")
        expect(page.locator("#walk-status")).to_contain_text("Your taps are kept")
        cross(station, "out")  # after the end, which the device has yet to hear of
        page.goto("about:blank")  # as a phone may drop a page while it is locked
        assert not station.walk_test().taps
        page.context.set_offline(False)
        page.goto(client.url + "#walk")
        expect(page.locator("#certificate")).to_be_visible()
        expect(page.locator("#walk-score b").first).to_have_text(re.compile("100%|50%"))
        test = station.walk_test()
        assert [tap.t for tap in test.taps] == pytest.approx([count.t for count in test.counts[:2]], abs=7)
        assert test.score().by_direction["in"] == scoring.Row(right=2, missed=0, false=0)


def test_two_phones_share_one_test_and_a_restart_does_not_end_it(tmp_path, browser, patient):
    with (
        served(tmp_path) as (station, client),
        keep_watching(station),
        visit(browser, client.url + "#walk", **DESKTOP) as first,
        visit(browser, client.url, **DESKTOP) as second,
    ):
        start(first)
        first.locator("#tap-in").click()
        second.get_by_role("link", name="A walk test is running").click()
        second.locator("#tap-out").click()
        cross(station, "in", "out")
        expect(first.locator("#walk-score b")).to_have_text(["100%", "2", "0", "0"])
        assert "running already" in client.post("/api/walk-test/start", {"line": "main"}).text
    with served(tmp_path) as (station, client), visit(browser, client.url + "#walk", **DESKTOP) as page:
        expect(page.locator("#walk-caveats")).to_contain_text("The line was not watched for")
        page.locator("#tap-in").click()
        press(page, "Finish")
        expect(page.locator("#walk-score b")).to_have_text(["66.6%", "2", "1", "0"])


@pytest.mark.slow
def test_a_clip_goes_on_in_sight_and_is_played_replayed_and_counted(tmp_path, browser, device, doorsill):
    with (
        Appliance(tmp_path, "", walkers(), loop=True, speed=2, page=True) as appliance,
        visit(browser, appliance.page_url + "#walk", **device) as page,
    ):
        expect(page.locator("#walk-plan .seen")).to_be_attached()
        start(page, with_clip=True)
        go_to(page, "History")
        page.reload()
        page.get_by_role("link", name="A walk test is running, and recording pictures").click()
        expect(page.locator("#tap-out")).to_contain_text(re.compile("counted [2-9]"))
        press(page, "Finish")

        last = page.locator("#disagreements button").last
        minutes, seconds = re.match(r"(\d+):(\d+) false", last.inner_text()).groups()
        expect(page.locator("#clip-picture p")).to_be_hidden()
        with page.expect_response("**/clip.png*") as shown:
            last.click()
        assert shown.value.ok
        expect(page.locator("#clip-play")).to_have_text("Play")
        disagreement_t = 60 * int(minutes) + int(seconds)
        assert float(shown.value.url.rpartition("=")[2]) > disagreement_t - 3.5
        assert float(page.locator("#clip-time").input_value()) > disagreement_t + 1

        press(page, "Replay with these lines")
        expect(page.locator("#replayed p")).to_contain_text(re.compile(r"main: .* 0 missed, [1-9]\d* false"))
        page.locator("#clip-plan").scroll_into_view_if_needed()
        x, y = middle(page.locator("#clip-plan .line path"))
        drag(page, (x - 20, y), (x - 20, y + 2 * (middle(page.locator("#clip-plan .mount"))[1] - y)))
        expect(page.locator("#replayed p")).to_have_count(0)
        press(page, "Replay with these lines")
        expect(page.locator("#replayed p")).to_contain_text("0 missed, 0 false")
        press(page, "Discard")

        expect(page.locator("#clip-zip")).to_have_text("Download the recording")
        with zipfile.ZipFile(downloaded(page, "Download the recording").path()) as clip:
            clip.extractall(tmp_path / "clip")
        assert (tmp_path / "clip/camera.json").exists()
        counted = doorsill("count", tmp_path / "clip", "--config", tmp_path / "clip/lines.toml")
        assert re.search(r"main.*[1-9]", counted.stdout), counted.stderr


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["the camera restarted", "a clip may last"])
def test_a_clip_that_is_cut_short_says_so(tmp_path, browser, device, monkeypatch, cause):
    monkeypatch.setattr(walk_tests, "WINDOW_S", 0)
    path = Appliance(tmp_path, "", walkers(), loop=True, page=True).config
    with (
        open_service(path, "appliance") as service,
        in_thread(service.station, service.producer),
        visit(browser, service.page_url + "#walk", **device) as page,
    ):
        expect(page.locator("#walk-plan .seen")).to_be_attached()
        start(page, with_clip=True)
        wait_for(lambda: len(service.station.recorder.walk_tests.latest.clip.clock) >= 2)
        if "camera" in cause:
            service.producer._child._process.kill()
        else:
            monkeypatch.setattr(clips, "LONGEST_CLIP_S", 1)
        expect(page.locator("#walk-caveats")).to_contain_text(re.compile(rf"stops early, at 0:\d\d, since {cause}"))
        expect(page.locator("#walk-status")).not_to_contain_text("recording")
        assert not Client(service.page_url).json("/api/live")["walk_test"]["is_recording"]
        press(page, "Finish")
        expect(page.locator("#clip-zip")).to_have_text("Download the recording (not whole)")
        press(page, "Replay with these lines")
        expect(page.locator("#replayed p")).to_contain_text("main")


def test_a_clip_that_a_power_cut_ended_in_mid_frame_is_still_a_recording(tmp_path):
    folder = shutil.copytree(walkers(), tmp_path / "clip")
    whole = Recording(folder).frame_count
    with (folder / "times.txt").open("a") as times:
        times.write("98.000000\n99.0")
    assert len(SavedClip(folder).times_s) == Recording(folder).frame_count == whole
