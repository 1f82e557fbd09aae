"""`report` against what a job says that it has cost."""

import json
import sys
from pathlib import Path

from pytest import approx

PROGRAM = Path(__file__).with_name("known_cost.py")


def test_the_account_of_a_job_is_within_five_percent_after_its_end(home):
    job = {
        "kind": "job",
        "instances": 2,
        "command": [sys.executable, "-S", PROGRAM.name, "100", "1", "9"],
        "files": [str(PROGRAM)],
        "resources": {"cpus": 1, "memory": "1GiB"},
    }
    app = home.start({"work": job}, wait=False)
    home("wait", app)
    costs = [json.loads(home("logs", app, f"work.{index}").stdout) for index in range(2)]
    seconds, report = sum(each["seconds"] for each in costs), home.json("report", app)
    lifetime = report["totals"]["lifetime"]
    assert report["runnables"][0]["lifetime"] == lifetime and lifetime["attempts"] == 2
    assert lifetime["run_seconds"] == approx(seconds, rel=0.05)
    assert lifetime["used"]["cpu_seconds"] == approx(sum(each["cpu"] for each in costs), rel=0.05)
    assert lifetime["peak"]["memory_bytes"] == approx(costs[0]["memory"], rel=0.05)
    # The program does not know how fast its memory grew, only from when it was all there.
    least, most = (sum(each["memory"] * each[span] for each in costs) for span in ("full", "seconds"))
    assert 0.95 * least < lifetime["used"]["memory_byte_seconds"] < 1.05 * most
    # A container is held for a while before its process starts, and after it has ended.
    events = [each["time"] for each in home.json_lines("events", app)]
    assert seconds * 0.99 < lifetime["allocated"]["cpu_seconds"] < 2 * (events[-1] - events[0])
    assert "set resources.memory to 192MiB" in home("report", app).stdout
