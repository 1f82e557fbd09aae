"""Discovery as an application's users see it."""

import getpass
import os
import signal
import subprocess
from pathlib import Path

import appmaster
from tests.cluster.daemon import JAVA
from tests.cluster.zookeeper import class_path
from tests.discovery.reading import published
from tests.support import wait_until

WEB = {"web": {"command": "sleep 600", "instances": 2, "ports": ["http", "admin"]}}


def ports(home):
    return {instance["ports"]["http"] for instance in home.instances("app", "web").values()}


def test_curator_lists_the_endpoints_under_the_default_path(home, zookeeper):
    home.start(WEB, "--zookeeper", zookeeper.address)
    program = Path(__file__).with_name("ListEndpoints.java")
    base = f"/appmaster/{getpass.getuser()}/app/services"
    listed = subprocess.run(
        [*JAVA, "-cp", class_path(), program, zookeeper.address, base], capture_output=True, text=True
    )
    assert sorted(listed.stdout.splitlines()) == sorted(
        f"web.{name} 127.0.0.1:{port}"
        for instance in home.instances("app", "web").values()
        for name, port in instance["ports"].items()
    ), listed.stderr
    assert home.json("report", "app")["services"] == ["web.admin", "web.http"]


def test_endpoints_stay_while_the_master_restarts_and_go_with_a_kill(home, zookeeper):
    discovery = {"zookeeper": zookeeper.address, "path": "/app"}
    home.start(WEB, discovery=discovery)
    wait_until(lambda: set(published(zookeeper, "web.http")) == ports(home))
    before = published(zookeeper, "web.http")
    os.kill(home.json("status", "app")["master"]["pid"], signal.SIGKILL)
    wait_until(lambda: home.json("status", "app")["master"]["attempt"] == 2)
    assert published(zookeeper, "web.http") == before
    home("kill", "app")
    home.start(WEB, discovery=discovery)
    assert set(published(zookeeper, "web.http")) == ports(home)  # ready means published


def test_an_outage_is_shown_and_holds_up_neither_scaling_nor_stopping(home, zookeeper):
    home.start(WEB, discovery={"zookeeper": zookeeper.address, "path": "/app"})
    app = appmaster.connect("app")
    zookeeper.kill()
    wait_until(lambda: "cannot be reached" in str(app.status().warnings))
    app.scale("web", 3, wait=True)
    zookeeper.start()
    wait_until(lambda: len(published(zookeeper, "web.http")) == 3 and not app.status().warnings)
    zookeeper.pause()
    home("stop", "app", "--timeout", "30")
    wait_until(lambda: not home.processes())
