"""Settings and the login in real Chromium, at a phone's size and a desktop's."""

import re
import subprocess

from playwright.sync_api import expect

from doorsill.web import gate
from helpers.broker import Broker, free_port, make_certificate, wait_for
from helpers.browser import DESKTOP, PHONE, choose_file, go_to, log_in, on_its_way, press, save, visit
from helpers.clock import BERLIN, HOUR, Clock
from helpers.namespaces import ran_isolated
from helpers.pages import NAMED, PASSWORD, Client, served
from helpers.stations import cross, running


def submit(form):
    form.get_by_role("button", name="Save").click()


def test_only_the_latest_answer_for_what_is_in_the_form_is_shown(tmp_path, browser, device):
    with (
        Broker(tmp_path, {"door": "s3cret"}) as broker,
        served(tmp_path) as (station, client),
        visit(browser, client.url + "#settings", **device) as page,
    ):
        form, answer = page.locator("#broker"), page.locator("#broker-answer")
        form.get_by_label("Address").fill(broker.url.removeprefix("mqtt://"))
        submit(form)
        expect(form.locator("label + .problem")).to_have_text(
            re.compile("^“Address” must look like mqtt://HOST.*/mqtt.$")
        )
        form.get_by_label("Address").fill(broker.url)
        form.get_by_label("User").fill("door")
        page.get_by_label("Time zone").fill("Asia/Tokyo")
        submit(page.locator("#clock"))
        wait_for(lambda: page.wait_for_timeout(20) or station.config().timezone == "Asia/Tokyo")
        expect(page.locator("#toast")).to_have_text("Saved")
        expect(form.get_by_label("User")).to_have_value("door")

        form.get_by_label("Password").fill("s3cret")
        press(page, "Test")
        expect(answer).to_contain_text("accepted")
        form.get_by_label("Password").fill("wrong")
        expect(answer).to_be_hidden()

        held = []
        page.route("**/test-broker", lambda route: held.append(route), times=1)
        form.get_by_label("Password").fill("s3cret")
        press(page, "Test")
        wait_for(lambda: page.wait_for_timeout(20) or held)
        form.get_by_label("Password").fill("wrong")
        submit(form)
        expect(form.get_by_placeholder("unchanged")).to_have_value("")
        press(page, "Test")
        expect(form.locator(".problem")).to_contain_text("password")
        with page.expect_response("**/test-broker") as overtaken:
            held[0].continue_()
        assert overtaken.value.ok
        page.evaluate("new Promise((wake) => setTimeout(wake, 100))")
        expect(answer).to_be_hidden()
        expect(form.locator(".problem")).to_be_visible()


def test_the_name_the_days_start_the_token_and_a_wrong_backup(tmp_path, browser, device):
    with (
        served(tmp_path, password=PASSWORD) as (station, client),
        visit(browser, client.url + "#settings", **device) as page,
    ):
        log_in(page)
        page.get_by_label("Its name").fill("Laden <Süd>")
        page.get_by_label("Days begin at").fill("05:00")
        submit(page.locator("#identity"))
        expect(page.locator("#name")).to_have_text("Laden <Süd>")
        submit(page.locator("#clock"))
        wait_for(lambda: page.wait_for_timeout(20) or station.config().day_starts_at == "05:00")
        page.get_by_label("Time zone").fill("Mars")
        submit(page.locator("#clock"))
        expect(page.locator("#clock .problem")).to_contain_text("“Time zone” 'Mars' is unknown")

        tokens = []
        page.on("request", lambda request: request.url.endswith("/api/token") and tokens.append(request))
        with on_its_way(page, "token") as is_sent:
            page.locator("#new-token").dblclick()
            is_sent()
            press(page, "Make a token")
        expect(page.locator("#token")).to_be_visible()
        page.locator("#hide-token").dispatch_event("click", {"detail": 2})  # it has come under the finger
        assert len(tokens) == 1
        bearer = {"Authorization": f"Bearer {page.inner_text('#token')}"}
        go_to(page, "Live")
        go_to(page, "Settings")
        expect(page.locator("#token")).to_have_text("")
        assert client.get("/metrics", bearer).status == 200
        press(page, "Switch it off")
        expect(page.locator("#new-token")).to_have_text("Make a token")
        assert client.get("/metrics", bearer).status == 401

        (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff" + bytes(999))
        for wrong in (tmp_path / "photo.jpg", station.config_path):
            choose_file(page, "Restore", wrong)
            expect(page.locator("#backup .problem")).to_have_text(
                "That file cannot be restored, and nothing was changed: it was not made by Back up, or is incomplete."
            )


def test_a_broker_with_its_own_authority_is_set_up_on_the_page(tmp_path, browser):
    for name in ("broker", "client"):
        make_certificate(tmp_path, name)
    port = free_port()
    listener = f"listener {port} 127.0.0.1\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n"
    listener += f"cafile {tmp_path}/client.pem\nrequire_certificate true\n"
    with (
        Broker(tmp_path, settings=listener) as broker,
        served(tmp_path) as (station, client),
        visit(browser, client.url + "#settings", **PHONE) as page,
    ):
        form, heard = page.locator("#broker"), broker.listen()
        form.get_by_label("Address").fill(f"mqtts://127.0.0.1:{port}")
        press(page, "Test")
        expect(form.locator(".problem")).to_contain_text("not trusted")
        form.get_by_text("Certificates and Home Assistant").click()
        form.get_by_label("Authority's certificate").set_input_files(station.config_path)
        press(page, "Test")
        expect(form.locator(".problem")).to_contain_text("“Authority's certificate” is no PEM file")
        for label, name in {
            "Authority's": "broker.pem",
            "Client cert": "client.pem",
            "Client key": "broker.key",
        }.items():
            form.get_by_label(label).set_input_files(tmp_path / name)
        submit(form)
        expect(form.locator(".problem")).to_contain_text("“Client certificate” and its key are no PEM pair")
        assert not list((tmp_path / "state/tls").iterdir())
        form.get_by_label("Client key").set_input_files(tmp_path / "client.key")
        form.get_by_label("Announce to Home Assistant").uncheck()
        submit(form)
        expect(page.locator("#broker-files")).to_contain_text("Stored: an authority's certificate, a client")
        cross(station, "in")
        heard.wait("doorsill/door/crossing")
        assert not any(message.topic.startswith("homeassistant") and message.payload for message in heard.messages)
        assert "BEGIN" not in client.get("/api/settings").text

        form.get_by_label("Address").fill(broker.url)
        form.get_by_text("Certificates and Home Assistant").click()
        for button in ("Test", "Save"):
            form.get_by_role("button", name=button).click()
            expect(form.locator(".problem")).to_contain_text("so tick “Remove the stored ones”.")
        form.get_by_label("Remove the stored ones").check()
        submit(form)
        expect(page.locator("#broker-files")).to_contain_text("Only for")
        assert not list((tmp_path / "state/tls").iterdir()) and not station.config().mqtt.ca


def test_restore_takes_privacy_or_only_what_is_shared_when_asked(tmp_path, browser):
    def restore():
        with page.expect_response("**/restore?*") as answer:
            choose_file(page, "Restore", backup)
        assert answer.value.ok
        expect(page.get_by_role("checkbox", name="take", checked=True)).to_have_count(0)
        config = station.config()
        return config.name, config.timezone, config.counts_only

    backup = tmp_path / "backup.zip"
    with (
        served(tmp_path, top=f"{NAMED}\n{BERLIN}") as (station, client),
        visit(browser, client.url + "#settings", **PHONE) as page,
    ):
        backup.write_bytes(client.get("/api/backup.zip").body)
        station.change_settings({"name": "Shop", "timezone": "Asia/Tokyo", "counts_only": True})
        page.get_by_label("Take only the settings that devices share").check()
        assert restore() == ("Shop", "Europe/Berlin", True)
        assert restore() == ("Front door", "Europe/Berlin", True)
        page.get_by_label("Also take the backup's passwords, tokens and privacy settings").check()
        assert restore() == ("Front door", "Europe/Berlin", False)


def test_an_expired_login_loses_neither_shapes_nor_taps(tmp_path, browser, monkeypatch):
    with (
        served(tmp_path, password=PASSWORD) as (station, client),
        visit(browser, client.url + "#setup", **PHONE) as page,
    ):
        log_in(page)
        press(page, "main")
        press(page, "Flip")
        go_to(page, "Walk test")
        press(page, "Start")
        expect(page.locator("#tap-in:enabled")).to_be_visible()
        page.context.set_offline(True)
        page.locator("#tap-in").click()
        now = gate.time.monotonic
        monkeypatch.setattr(gate, "time", type("Later", (), {"monotonic": lambda: now() + gate.SESSION_S}))
        page.context.set_offline(False)
        expect(page.get_by_role("button", name="Log in")).to_be_visible()
        assert not station.walk_test().taps
        log_in(page)
        wait_for(lambda: page.wait_for_timeout(20) or station.walk_test().taps)
        expect(page.locator("#unsaved")).to_be_hidden()  # it would lie under the buttons
        go_to(page, "Set-up")
        save(page)
        assert station.config().line[0].points[0][0] > 0


def test_https_on_an_address_that_is_not_loopback(tmp_path, request):
    if ran_isolated(request):
        return
    subprocess.run(["ip", "address", "add", "192.0.2.7/32", "dev", "lo"], check=True)  # in the test's own network
    with (
        served(tmp_path, 'listen = "0.0.0.0:443"', PASSWORD) as (station, _),
        visit(request.getfixturevalue("browser"), "http://192.0.2.7/", ignore_https_errors=True, **PHONE) as page,
    ):
        assert page.url == "https://192.0.2.7/"
        log_in(page)
        go_to(page, "Set-up")
        press(page, "main")
        press(page, "Flip")
        save(page)
        assert station.config().line[0].points[0][0] > 0
        assert [(it["secure"], it["httpOnly"]) for it in page.context.cookies()] == [(True, True)]
        assert Client("https://127.0.0.1:443/").get("/api/live").status == 401


def test_a_reset_time_that_is_changed_after_todays_reset_still_runs_today(tmp_path, browser, device, monkeypatch):
    with (
        served(tmp_path, top=f"{NAMED}\n{BERLIN}") as (station, client),
        visit(browser, client.url + "#spaces", **device) as page,
    ):
        path, before = station.config_path, station.config_path.read_text() + '[occupancy]\nreset_at = "03:00"\n'
        press(page, "Edit")
        page.get_by_label("Reset to 0 at").fill("15:00")
        submit(page.locator("#space-form"))
        expect(page.locator("#space-dialog")).to_be_hidden()
        after = path.read_text()
    with monkeypatch.context() as patch:
        clock = Clock(patch)
        clock.set(2027, 6, 1, 2)
        path.write_text(before.replace('"state"', '"other"'))
        with running(path, ticking=False) as station:
            cross(station, "in")
            clock.run(station, 10 * HOUR)
            cross(station, "in", "in")
        path.write_text(after.replace('"state"', '"other"'))
        with running(path, ticking=False) as station:
            clock.run(station, 2.5 * HOUR)
            assert station.snapshot().occupancy.count == 2
            clock.run(station, HOUR)
            assert station.snapshot().occupancy.count == 0


def test_a_page_out_of_sight_asks_for_nothing(tmp_path, browser, monkeypatch):
    monkeypatch.setenv("DOORSILL_UPDATE_DIR", str(tmp_path))
    hide = """Object.defineProperty(document, "hidden", { value: true });
              document.dispatchEvent(new Event("visibilitychange"));
              window.calls = 0;
              window.fetch = () => Promise.reject(new Error(`call ${++calls}`));
              null;"""
    with served(tmp_path) as (_, client):
        client.post("/api/walk-test/start", {"line": "main"})
        for view in ("live", "setup", "walk", "spaces", "history", "settings"):
            with visit(browser, "about:blank", **DESKTOP) as page:
                page.clock.install()
                page.goto(f"{client.url}#{view}")
                expect(page.locator(f"#{view}")).to_be_visible()
                page.evaluate(hide)
                page.clock.run_for(120_000)
                # An answer that was on its way may still lead to a few. The slowest poll would make sixty.
                assert page.evaluate("calls") < 8, view
