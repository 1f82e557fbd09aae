import os
import signal
from contextlib import closing

import pytest

from tests.support import wait_until
from tests.support.home import Home
from tests.web.site import Site, fetch


def test_it_says_how_healthy_it_is_what_is_held_up_and_what_is_unused(browser, troubled):
    browser.visit(troubled.link)
    wait_until(lambda: "of 1 GiB" in browser.text("#resources") and "GiB-hours" in browser.text("#account"))
    wait_until(lambda: "Degraded" in browser.text("#health"))
    assert "1 failed, 1 restarting, 2 ready, 2 succeeded" in browser.text("#health")
    wait_until(lambda: "99% of the memory" in browser.text("#unused"))
    for reason in (
        "exit code 10; that code is fatal",
        "exit code 3; restart 2 of 10",
        "waiting for slow to be ready",
    ):
        assert reason in browser.text("#problems")
    assert (browser.count("#order .box"), browser.count("#order .awaited")) == (5, 1)
    assert browser.count("button.cell.failed[data-instance='web.2']") == 1
    assert "worst of 3 instances" in browser.text("#instances")
    assert "100%" in browser.text("#instances")
    assert browser.count("#endpoints code") == 2
    assert "127.0.0.1" in browser.text("#nodes")
    assert browser.complaints() == []


def test_an_instance_has_its_story_and_logs_and_markup_stays_text(browser, troubled):
    browser.visit(troubled.link)
    wait_until(lambda: troubled.markup in browser.text("#problems"))
    browser.click("button.cell[data-instance='crasher.0']")
    wait_until(lambda: browser.text("#log") == f"{troubled.markup}\nattempt 2\n")
    assert "exit code 3; restart 1 of 10" in browser.text("#instance .story")
    browser.click("[data-attempt='1']")
    wait_until(lambda: browser.text("#log") == f"{troubled.markup}\nattempt 1\n")
    assert (browser.count("body script, img"), browser.title) == (0, "app: degraded")
    assert browser.complaints() == []
    assert "script-src 'self'" in fetch(troubled.url)[1]["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("token", "hint"), [("", "For reasons and logs"), ("wrong", "token in this URL is wrong")]
)
def test_without_the_token_it_shows_states_and_how_to_get_more(browser, troubled, token, hint):
    browser.visit(f"{troubled.url}#token={token}&instance=crasher.0")
    wait_until(lambda: hint in browser.text("#instance") and "appmaster ui app" in browser.text("#token"))
    assert "waiting for slow" in browser.text("#problems")
    assert "hush" not in browser.page_source


def test_it_follows_the_application_through_a_restart_of_the_master(browser, home):
    command = f"echo first; until [ -e {home.folder}/go ]; do sleep 0.05; done; echo sécond; sleep 600"
    site = Site(home, home.start({"web": {"command": command}}))
    browser.visit(f"{site.link}&instance=web.0")
    wait_until(lambda: "Healthy" in browser.text("#health") and browser.text("#log") == "first\n")

    os.kill(home.json("status", site.app)["master"]["pid"], signal.SIGKILL)
    (home.folder / "go").touch()
    home("scale", site.app, "web=3")
    wait_until(lambda: browser.count("button.cell.ready") == 3 and browser.text("#log") == "first\nsécond\n")
    assert "attempt 2" in browser.text(".top")
    assert browser.text("#outage") == ""


def test_an_ended_application_opens_with_its_reason_events_logs_and_account(browser, home):
    job = {"kind": "job", "command": "echo it went wrong; exit 10", "resources": {"memory": "64MiB"}}
    home("run", home.spec({"job": job}), status=1)
    browser.visit(f"{Site(home, 'app').link}&instance=job.0")
    wait_until(lambda: "The application has failed: " in browser.text("#ending"))
    wait_until(lambda: browser.text("#log") == "it went wrong\n")
    assert "exit code 10" in browser.text("#instance .story")
    assert "job" in browser.text("#account")
    assert browser.complaints() == []


@pytest.mark.hadoop
def test_the_public_page_works_through_the_resource_managers_proxy(browser, cluster, tmp_path):
    with closing(Home(tmp_path, "yarn")) as home:
        app = home.start({"web": {"command": "echo hush; sleep 600"}}, name="dashboard")
        tracking_url = cluster.rest(f"apps/{app}")["app"]["trackingUrl"]
        assert f"/proxy/{app}/" in tracking_url
        browser.visit(f"{tracking_url}#instance=web.0")
        wait_until(lambda: "Healthy" in browser.text("#health") and "appmaster ui" in browser.text("#token"))
        wait_until(lambda: "of the memory" in browser.text("#unused"))
        assert browser.complaints() == []
        assert "hush" not in browser.page_source
        assert 'appmaster_instances{runnable="web",state="ready"} 1' in fetch(f"{tracking_url}metrics")[2]

        browser.hide()
        home("stop", app)
        wait_until(lambda: "The application was stopped" in browser.text("#ending"))
