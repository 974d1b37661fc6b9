"""An installer's main path in WebKit, which is Safari's engine, and in Firefox."""

import pytest

from doorsill.config.file import load
from doorsill.web.credentials import Credentials
from helpers.appliance import Appliance
from helpers.broker import wait_for
from helpers.other_browsers import firefox, webkit
from helpers.pages import Client
from helpers.walkers import walkers

ENTER = "\ue007"


@pytest.mark.slow
@pytest.mark.parametrize("browser", [webkit, firefox])
def test_log_in_draw_a_line_prove_it_and_read_the_history(tmp_path, browser):
    appliance = Appliance(tmp_path, "", walkers(), "", loop=True, page=True)
    appliance.config.write_text(appliance.config.read_text().replace("[web]\n", "[web]\nhttps = true\n"))
    Credentials(appliance.state).set_password("long enough")
    (tmp_path / "profile").mkdir()
    with appliance, browser(tmp_path / "profile") as window:
        window.open(Client(appliance.page_url).url)
        window.type("[name=password]", "long enough" + ENTER)
        window.middle("#live-picture .head")

        window.click("nav [href='#setup']")
        window.wait_for_text("#pose", "m high")
        window.click("[data-kind=line]")
        x, y = window.middle("#setup-plan")
        window.drag((x - 120, y), (x, y), (x + 120, y))
        window.type("#shape [name=name]", "front")
        window.reload()
        window.click("#save")
        wait_for(lambda: [line.name for line in load(appliance.config).line] == ["front"])
        wait_for(lambda: window.run("return document.getElementById('unsaved').hidden"))

        window.click("nav [href='#walk']")
        window.click("#walk-record")
        window.click("#walk-start")
        window.click("#tap-in")
        window.reload()
        window.wait_for_text("#tap-in", "you 1")
        wait_for(lambda: "counted 0" not in window.text("#tap-out"), 120)
        window.run("window.confirm = () => true")
        window.click("#walk-finish")
        window.click("#disagreements button")
        wait_for(lambda: window.run("return document.querySelector('#clip-picture p').hidden"))
        window.click("#replay")
        window.wait_for_text("#replayed", "front: ")
        assert window.run("return document.documentElement.scrollWidth <= innerWidth")

        window.click("nav [href='#history']")
        window.click("#spans [value=year]")
        window.wait_for_text("#period", " in, ")
        window.click("nav [href='#settings']")
        window.type("#identity [name=name]", "Shop" + ENTER)
        window.wait_for_text("#name", "Shop")
        window.click("nav [href='#walk']")
        window.click("#certificate")
        window.wait_for_text("#about", "Linefront")
