"""Finding out what went wrong: by keyboard, on a phone, and while the application changes."""

from contextlib import closing

import pytest
from selenium.webdriver import Keys

from appmaster.client.cells import age
from appmaster.spec.units import format_duration, format_hours, format_size
from tests.support import wait_until
from tests.support.home import Home
from tests.web.site import Site

FAILED = [f"shard.{index}" for index in range(5, 10)]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Of 100 shards, 0-4 have succeeded, 5-9 have failed after a long line, and 10-11 run."""
    command = """case $APPMASTER_INDEX in
        [0-4]) exit 0;;
        [5-9]) seq -s ' ' 200; echo "ValueError: shard $APPMASTER_INDEX"; exit 10;;
    esac; exec sleep 600"""
    shard = {
        "kind": "job",
        "command": command,
        "instances": 100,
        "parallel": 2,
        "data": "data",  # so that no index is handed out ahead, and they start in order
        "resources": {"cpus": 0.25, "memory": "640MiB"},
    }
    with closing(Home(tmp_path_factory.mktemp("sweep"))) as home:
        site = Site(home, home.start({"shard": shard}, "--capacity", "cpus=8,memory=4GiB", wait=False))
        site.home = home
        wait_until(lambda: sorted(site.json("public/state")["runnables"][0]["indexes"]["ready"]) == [10, 11])
        yield site


def test_a_failed_shard_opens_by_keyboard_and_the_focus_comes_back(browser, sweep):
    browser.visit(sweep.link)
    wait_until(lambda: browser.count("button.cell.failed") == 5)
    browser.tab_to("and 86 more")  # the last link above the grid
    browser.press(Keys.TAB)
    assert (browser.focus(), browser.count(".cell:focus")) == ("shard.5", 1)
    browser.press(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT, Keys.LEFT, Keys.DOWN)
    assert int(browser.focus().removeprefix("shard.")) > 40
    browser.press(Keys.UP, Keys.ENTER)
    wait_until(lambda: "ValueError: shard 7" in browser.text("#log"))
    assert browser.focus() == "panel"

    browser.tab_to("log")
    browser.press(Keys.ESCAPE)
    wait_until(lambda: browser.focus() == "shard.7")
    browser.press(Keys.END)
    assert (browser.focus(), browser.count(".cell[tabindex='0']")) == ("shard.99", 1)
    assert browser.complaints() == []


def test_and_3_more_leads_to_the_other_failed_shards(browser, sweep):
    browser.visit(sweep.link)
    wait_until(lambda: "and 3 more" in browser.text("#problems"))
    browser.tab_to("and 3 more")
    browser.press(Keys.ENTER)
    assert browser.text("#problems .who").split() == FAILED
    browser.press(Keys.TAB, Keys.ENTER)
    wait_until(lambda: "ValueError: shard 8" in browser.text("#log"))
    browser.press(Keys.TAB, Keys.ENTER)  # Close
    wait_until(lambda: browser.count("#problems [data-instance='shard.8']:focus"))


def test_on_a_phone_a_long_line_hides_neither_the_error_nor_any_figure(browser, sweep):
    with browser.on_a_phone():
        browser.visit(sweep.link)
        wait_until(lambda: browser.text("#problems pre:last-child") == "ValueError: shard 5")
        wait_until(lambda: "longest" in browser.text("#account"))
        assert browser.cut_off("#problems pre:last-child, .gauge > :last-child, figcaption span") == []
        assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_the_page_agrees_with_the_terminal(browser, sweep):
    browser.visit(sweep.link)
    wait_until(lambda: "of 1.2 GiB" in browser.text("#resources"))
    assert "1.2 GiB" in sweep.home("report", sweep.app).stdout
    status = sweep.home("status", sweep.app).stdout
    assert not [words for words in ("10%", "5/100 succeeded", "2 running", "5 failed") if words not in status]
    wait_until(lambda: "5/100 succeeded, 5 failed" in browser.text("#order"))
    assert " ".join(browser.text(".progress").split()) == "10% 5 succeeded + 5 failed"
    assert "2 running" in browser.text("#health")
    assert "ready" not in browser.text("#health") + browser.text("#instances") + status


def test_sizes_and_ages_are_written_as_in_the_terminal(browser, sweep):
    sizes = [0, 1023, 2**20 - 1, 2**45, *range(2**28, 2**32, 2**26), *range(1, 2**31, 7_654_321)]
    ages = [0, 0.003, 0.4, 2.5, 59.96, 119, 120, 179, 3630, 7199, 7200, 200_000, 5e8]
    browser.visit(sweep.link)
    script = """const [sizes, ages] = arguments;
        return import("./format.js").then(({ size, age, duration, hours }) =>
            [...sizes.map(size), ...[age, duration, hours].flatMap((format) => ages.map(format))])"""
    times = [format(each) for format in (age, format_duration, format_hours) for each in ages]
    assert browser.execute_script(script, sizes, ages) == [*map(format_size, sizes), *times]


def test_a_healthy_page_says_that_the_token_is_missing_or_wrong(browser, home):
    site = Site(home, home.start({"web": {"command": "sleep 600"}}))
    browser.visit(site.url)
    wait_until(lambda: "This URL has no token" in browser.text("#token"))
    assert "Healthy" in browser.text("#health")
    browser.visit(f"{site.url}#token=wrong")
    wait_until(lambda: "The token in this URL is wrong" in browser.text("#token"))
    browser.get(site.link)  # as when it is pasted into the same tab
    wait_until(lambda: browser.count("#events") == 1 and browser.count("#token") == 0)


def test_a_finished_rollback_is_named_and_removed_instances_have_a_panel(browser, home):
    web = {"command": "sleep 600", "instances": 2}
    site = Site(home, home.start({"web": web}))
    broken = {"command": "echo '<i>no config</i>'; exit 3", "ready": {"command": "false"}}
    home("update", site.app, home.spec({"web": web, "added": broken}), "--wait", status=1)
    home("scale", site.app, "web=1", "--wait")

    browser.visit(f"{site.link}&instance=web.1")
    wait_until(lambda: "Rolled back" in browser.text("#health"))
    assert "Update 1 was rolled back: added.0 failed: exit code 3" in browser.text("#rollback")
    assert "<i>no config</i>" in browser.text("#rollback")
    wait_until(lambda: "has been removed" in browser.text("#panel"))
    assert "caused by scale" in browser.text(".story")
    assert "caused by a report on web.1" not in browser.text(".story")

    browser.get(f"{site.link}&instance=added.0")
    wait_until(lambda: "exit code 3" in browser.text(".story"))
    assert "has been removed" in browser.text("#panel")
    browser.get(f"{site.link}&instance=web.7")
    wait_until(lambda: "no such instance" in browser.text("#panel"))


def test_a_crash_loop_leaves_the_attempt_that_is_being_read_and_a_phone_shows_every_tab(browser, home):
    command = f"""echo attempt $APPMASTER_ATTEMPT
        until [ -e {home.folder}/go ] && [ $APPMASTER_ATTEMPT -lt 15 ]; do sleep 0.05; done; exit 3"""
    restart = {"limit": 20, "backoff": {"first": "1ms", "max": "1ms"}}
    site = Site(home, home.start({"web": {"command": command, "restart": restart}}))
    with browser.on_a_phone():
        browser.visit(f"{site.link}&instance=web.0")
        wait_until(lambda: browser.text("#log") == "attempt 1\n")
        (home.folder / "go").touch()
        wait_until(lambda: browser.count("[data-attempt='15']"))
        assert (browser.text("#log"), browser.text(".tabs [aria-current]")) == ("attempt 1\n", "1")
        assert browser.cut_off(".tabs > *") == []
        browser.click("[data-attempt='15']")
        wait_until(lambda: browser.text("#log") == "attempt 15\n")


def test_gpus_and_matrix_values_show_once_the_master_reports_them(browser, sweep):
    browser.visit(f"{sweep.link}&instance=shard.10")
    wait_until(lambda: "Pid" in browser.text("#panel") and "CPUs" in browser.text("#resources"))
    assert "GPU" not in browser.text("body")
    # The machine may have no GPU, so the figures are added to the master's answers as they arrive.
    browser.execute_script("""
        const parse = Response.prototype.json;
        Response.prototype.json = async function () {
          const answer = await parse.call(this);
          if (answer.story) Object.assign(answer, { matrix: { lr: "<b>0.1</b>" }, gpus: ["2", "3"] });
          const shares = answer.samples ? [...answer.samples, answer.runnables[0].share] : [];
          for (const { allocated, used, unused = {} } of shares) {
            Object.assign(used, { gpus: 0.5, gpu_memory_bytes: 3 * 2 ** 30 });
            [allocated.gpus, unused.gpus] = [2, 1.5];
          }
          return answer;
        };""")
    wait_until(lambda: "Values\nlr=<b>0.1</b>" in browser.text("dl") and "GPUs\n2, 3" in browser.text("dl"))
    wait_until(lambda: browser.text("[data-name='GPUs']").strip() == "0.5 of 2")
    assert browser.text("[data-name='GPU memory']").strip() == "3 GiB"
    assert (browser.count("figure"), "75% of the GPUs" in browser.text("#unused")) == (4, True)
