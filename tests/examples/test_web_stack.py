import json
import os
import shutil
import urllib.request
from pathlib import Path

import pytest

from tests.examples.running import example, kill_and_await_return
from tests.support import wait_until
from tests.support.needs import lacking


@pytest.fixture
def postgres(home):
    """Puts its programs on PATH. The server refuses root, so root is given another id in a namespace."""
    if not (found := shutil.which("postgres")):
        lacking("postgres on PATH")
    programs = Path(found).resolve().parent
    (wrappers := home.folder / "bin").mkdir()
    for name in ("initdb", "postgres") if os.geteuid() == 0 else ():
        command = f"unshare --map-user 1000 --map-group 1000 {programs / name}"
        (wrappers / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (wrappers / name).chmod(0o755)
    home.variables["PATH"] = f"{wrappers}:{programs}:{home.variables['PATH']}"


def test_workers_follow_the_queue_and_no_job_is_lost_with_the_database(home, postgres):
    def jobs(data=None):
        address = home("endpoints", "web-stack", "api.http").stdout.split()[0]
        with urllib.request.urlopen(f"http://{address}/jobs", data) as answer:
            return json.load(answer)

    def workers_ever_ready():
        events = home.json_lines("events", "web-stack", "worker")
        return {event["instance"] for event in events if event["state"] == "ready"}

    home.variables["DB_PASSWORD"] = "it's a $ecret"
    home("start", *example("web-stack", f"runnables.db.data={home.folder}/data"), "--wait")
    assert home.instances("web-stack", "migrate")[0]["state"] == "succeeded"

    assert jobs(b"three short words\n" * 100)["waiting"] == 100
    wait_until(lambda: len(workers_ever_ready()) == 3)  # three run for only a few seconds
    wait_until(lambda: jobs()["done"])
    kill_and_await_return(home, "web-stack", "db", 0)
    home("wait", "web-stack", "--ready")

    wait_until(lambda: not jobs()["waiting"])
    assert [jobs()[key] for key in ("done", "words")] == [100, 300]
    home("wait", "web-stack", "worker=0", "--timeout", 60)
    assert "jobs wait, so worker=3" in home("logs", "web-stack", "scaler").stdout
