"""The page as Home Assistant shows an add-on's. Each test has a network of its own, since the port is fixed."""

import os
from contextlib import closing
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from doorsill.web import ingress
from helpers.appliance import Appliance
from helpers.browser import chromium, visit
from helpers.fake_supervisor import FakeSupervisor
from helpers.namespaces import ran_isolated
from helpers.pages import PASSWORD, served

SUPERVISOR = "127.0.0.2"


def ask(source, method, path, headers):
    with closing(HTTPConnection("127.0.0.1", ingress.PORT, source_address=(source, 0))) as link:
        link.request(method, path, b"{}" if method == "POST" else None, headers)
        return link.getresponse()


def test_only_the_supervisors_address_needs_no_login(tmp_path, request, monkeypatch):
    if ran_isolated(request):
        return
    with served(tmp_path), pytest.raises(ConnectionRefusedError):
        ask(SUPERVISOR, "GET", "/", {})
    monkeypatch.setenv("DOORSILL_INGRESS_FROM", SUPERVISOR)
    passed_on = {"Host": "home.example", "X-Ingress-Path": "/api/hassio_ingress/a", "X-Forwarded-For": SUPERVISOR}
    with served(tmp_path, password=PASSWORD) as (_, client):
        assert "DOORSILL_INGRESS_FROM" not in os.environ
        for path in ("/", "/api/settings", "/metrics", "/base.css"):
            assert ask(SUPERVISOR, "GET", path, passed_on).status == 200
            assert ask("127.0.0.1", "GET", path, passed_on).status == 403
        assert "frame-ancestors 'self'" in ask(SUPERVISOR, "GET", "/", passed_on).headers["Content-Security-Policy"]
        assert ask(SUPERVISOR, "POST", "/api/token", passed_on).status == 403
        behind_a_proxy = passed_on | {"X-Doorsill": "1", "Origin": "https://outside.example"}
        assert ask(SUPERVISOR, "POST", "/api/token", behind_a_proxy).status == 200

        own_port = client.get("/", passed_on)
        assert own_port.status == 401 and "frame-ancestors 'none'" in own_port.headers["Content-Security-Policy"]


@pytest.mark.slow
def test_the_page_works_in_a_frame_under_a_prefix(tmp_path, request):
    if ran_isolated(request):
        return
    appliance = Appliance(tmp_path, "", "simulator:door", page=True).start(DOORSILL_INGRESS_FROM=SUPERVISOR)
    with appliance, FakeSupervisor(SUPERVISOR) as supervisor, chromium() as browser:
        assert appliance.page_url
        with visit(browser, supervisor.url) as page:
            frame = page.frame_locator("iframe")
            expect(frame.get_by_text("Counting", exact=True).first).to_be_visible()
            for view in frame.get_by_role("navigation").get_by_role("link").all():
                view.click()
            frame.get_by_role("link", name="Settings", exact=True).click()
            frame.get_by_label("Time zone").fill("Asia/Tokyo")
            frame.locator("#clock").get_by_role("button", name="Save").click()
            expect(frame.locator("#toast")).to_have_text("Saved")
        assert "Asia/Tokyo" in appliance.config.read_text() and supervisor.strays == []
