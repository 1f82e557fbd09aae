"""Logs by time, of a live application and of an ended one."""

import select
import time
from datetime import datetime

import pytest

from tests.support import wait_until

SAY = {"run": "cat >> said; kill -USR1 $(cat pid)"}
ECHO = "trap 'mv said old; cat old' USR1; echo $$ > pid; while :; do sleep 1000 & wait $!; kill $!; done"
SPEAKER = {"command": ECHO, "ready": {"command": "test -s pid"}, "commands": {"say": SAY}}
TURNS = [("pair.0", "one"), ("pair.1", "two"), ("pair.0", "three"), ("pair.1", "four")]


@pytest.fixture(scope="module")
def app(home):
    app = home.start({"pair": SPEAKER | {"instances": 2}, "bar": SPEAKER}, name="talk")
    for instance, word in TURNS:
        home("send", app, instance, "say", "--data", f"{word}\n")
        wait_until(lambda: word in home("logs", app, instance).stdout)  # noqa: B023
    return app


def read_until(process, end):
    seen = b""
    while not seen.endswith(end):
        assert select.select([process.stdout], [], [], 60)[0], seen
        seen += (data := process.stdout.read1())
        assert data, seen
    return seen


def test_a_follower_gets_the_tail_and_then_unfinished_lines(home, app):
    home("send", app, "bar", "say", "--data", "old\nlast\n")
    wait_until(lambda: "last" in home("logs", app, "bar").stdout)
    follower = home.spawn("logs", app, "bar", "-f", "--tail", 1, text=False)
    assert read_until(follower, b"\n") == b"bar.0 | last\n"
    for said, shown in [("10%", b"bar.0 | 10%"), ("\r20%", b"\r20%"), ("\ndone\n", b"\nbar.0 | done\n")]:
        home("send", app, "bar", "say", "--data", said)
        assert read_until(follower, shown[-4:]) == shown


@pytest.mark.parametrize("ended", [False, True])
def test_lines_have_times_and_can_be_chosen_by_them(home, app, ended):
    if ended:
        home("stop", app)
    lines = home.json_lines("logs", app, "pair")
    assert [(line["instance"], line["text"]) for line in lines] == TURNS
    times = [line["time"] for line in lines]
    assert time.time() - 3600 < times[0] < times[1] < times[2] < times[3] < time.time()
    clocks = [datetime.fromtimestamp(each + 0.0005).isoformat(" ", "milliseconds") for each in times]

    assert home("logs", app, "pair.0-1", "--tail", 1).stdout == "pair.0 | three\npair.1 | four\n"
    assert home("logs", app, "pair.1", "--tail", 1).stdout == "four\n"
    assert home("logs", app, "pair.1", "--timestamps").stdout == f"{clocks[1]} two\n{clocks[3]} four\n"
    recent = home("logs", app, "pair", "--since", clocks[2], "--timestamps")
    assert (recent.stdout, recent.stderr) == (f"{clocks[2]} pair.0 | three\n{clocks[3]} pair.1 | four\n", "")
    assert len(home.json_lines("logs", app, "pair", "--since", "1h")) == 4
    assert home("logs", app, "pair", "--since", "0s").stdout == ""
