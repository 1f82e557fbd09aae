"""What a cluster does to an application. These tests have the whole cluster to themselves."""

import json
import shlex
import sys
import sysconfig
from pathlib import Path

import psutil
import pytest

import appmaster
from tests.support import wait_until
from tests.yarn.support import (
    HOSTS,
    SLEEP,
    amended_configuration,
    await_return,
    home_on,
    make_virtualenv,
    pids,
    processes_of,
    report,
    staging,
)

pytestmark = [pytest.mark.hadoop, pytest.mark.timeout(900)]  # the wait for the cluster counts too


@pytest.fixture
def home(whole_cluster, tmp_path):
    with home_on(whole_cluster, tmp_path) as home:
        yield home


def test_an_application_outlasts_each_fault_of_the_cluster(whole_cluster, home, tmp_path):
    cluster = whole_cluster
    # A second copy of an index would find its lock taken, and fail for good.
    locked = f"exec flock --no-fork --nonblock --conflict-exit-code 10 {tmp_path}/$APPMASTER_RUNNABLE {SLEEP}"
    on = {
        f"on{index}": {"command": locked, "instances": 0, "placement": {"hosts": [host], "relax_after": "5s"}}
        for index, host in enumerate(HOSTS)
    }
    app = home.start({**on, "pool": {"command": SLEEP, "instances": 0}}, lease="40s")
    safe = home.json("status", app)["master"]["host"]
    (doomed,) = set(HOSTS) - {safe}
    node, name = cluster.node_manager(doomed), f"on{HOSTS.index(doomed)}"

    def survives(fault):
        home("scale", app, f"{name}=1", "--wait")
        before = home.instances(app, name)[0]
        assert before["host"] == doomed
        fault()
        after = await_return(home, app, name, before)
        assert (after["host"], after["failures"]) == (safe, 0)
        assert "replaced, and not counted" in home("events", app, name).stdout
        home("scale", app, f"{name}=0", "--wait")
        wait_until(lambda: not set(processes_of(cluster, app)) & node.offspring(), "the node to be clear")
        cluster.heal()
        wait_until(
            lambda: all(one["usable"] for one in home.json("nodes", app)["nodes"]), "the node's return"
        )

    survives(node.break_disk)
    survives(node.kill)  # its containers run on, so they must be stopped first
    survives(node.crash)

    home("scale", app, "pool=2", "--wait")
    before = pids(home, app, "pool")
    cluster.active_resource_manager().restart()
    home("scale", app, "pool=3", "--wait")
    assert before.items() < pids(home, app, "pool").items()

    cluster.zookeeper.wipe()
    wait_until(
        lambda: home("scale", app, "pool=2", status=None).returncode == 0, "the state to be saved again"
    )
    psutil.Process(home.json("status", app)["master"]["pid"]).kill()
    home("scale", app, "pool=3", "--wait", "--timeout", "120")
    assert before.items() < pids(home, app, "pool").items()
    wait_until(lambda: report(cluster, app)["runningContainers"] == 4)


def test_on_small_nodes_cores_are_kept_for_a_later_runnable_and_a_large_one_waits(whole_cluster, home):
    runnables = {
        "worker": {"command": SLEEP, "instances": 6, "min_instances": 1, "resources": {"cpus": 2}},
        "gate": {"kind": "job", "final": False, "command": "true"},
        "head": {"command": SLEEP, "after": ["gate"], "resources": {"cpus": 4}},
        "large": {"command": SLEEP, "instances": 0, "resources": {"memory": "3GiB"}},
    }

    def large():
        return list(home.instances(app, "large").values())

    try:
        whole_cluster.resize_nodes(memory_mib=8192, cores=8)  # the queue gets 12 cores
        app = home.start(runnables, wait=False)
        home("wait", app, "head=1", "worker=3", "--timeout", 120)
        home("scale", app, "worker=1", "--wait")
        before = pids(home, app, "head")

        whole_cluster.resize_nodes(memory_mib=3000, cores=128)
        home("scale", app, "large=2")
        wait_until(lambda: ["YARN refuses it for now" in one["reason"] for one in large()] == [True] * 2)
        assert "maximum allowed allocation" in large()[0]["reason"]

        whole_cluster.resize_nodes(memory_mib=8192, cores=128)
        home("wait", app, "large=2", "--timeout", 120)
        assert pids(home, app, "head") == before
    finally:
        whole_cluster.active_resource_manager().restart()


def test_preemption_is_not_counted_and_a_failed_localisation_is_explained(home, tmp_path):
    (tmp_path / "data").write_text(str(tmp_path))
    hog = {"command": SLEEP, "resources": {"memory": "2500MiB"}, "restart": {"limit": 0}}
    needy = {"command": SLEEP, "instances": 0, "files": ["data"]}
    app = home.start({"hog": hog, "needy": needy}, yarn={"queue": "spare"})
    before = home.instances(app, "hog")[0]
    urgent = {"one": {"kind": "job", "command": "true", "resources": {"memory": "1500MiB"}}}
    home("run", home.spec(urgent, "urgent", yarn={"queue": "urgent"}), "--engine", "yarn")
    assert await_return(home, app, "hog", before)["failures"] == 0
    assert "preempted" in home("events", app, "hog").stdout

    folder = staging().folder
    (held,) = (name for name in folder.list("holds") if name.startswith(f"{app}+files"))
    folder.delete(archive := held.partition("+")[2])
    home("scale", app, "needy=1")
    wait_until(lambda: archive in home("events", app, "needy").stdout)


def test_nodes_need_no_python_and_logs_are_read_after_aggregation(whole_cluster, home, tmp_path):
    prefix = make_virtualenv(tmp_path / "venv")
    home.variables["PATH"] = f"{prefix}/bin:{home.variables['PATH']}"
    hidden = [str(prefix), sysconfig.get_path("stdlib"), sys.prefix, str(Path(appmaster.__file__).parent)]
    hidden += [] if sys.base_prefix.startswith("/usr") else [sys.base_prefix]
    hide = "".join(f"mount -t tmpfs none {shlex.quote(path)} && " for path in hidden) + 'exec "$@"'
    aggregation = {"yarn.log-aggregation-enable": True}
    home.variables |= amended_configuration(whole_cluster, tmp_path / "conf", aggregation)
    definitions = {
        node: (node.folder / "definition.json").read_text() for node in whole_cluster.node_managers
    }
    try:
        for node, definition in definitions.items():
            command, environment, endpoint = json.loads(definition)
            bare = ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh", *command]
            node.kill()
            node.define([*bare, "-Dyarn.log-aggregation-enable=true"], environment, endpoint)
        whole_cluster.heal()

        spec = home.spec({"job": {"kind": "job", "instances": 2, "command": "greet && seq 30000"}})
        live = home("run", spec, "--engine", "yarn").stdout
        assert (live.count("shipped /"), live.count("\n")) == (2, 2 * 30_001)
        app = home.json("status", "app")["id"]
        wait_until(lambda: not any((node.folder / "logs" / app).exists() for node in definitions))
        assert sorted(home("logs", app).stdout.splitlines()) == sorted(live.splitlines())
        assert report(whole_cluster, app)["finalStatus"] == "SUCCEEDED"
    finally:
        for node, definition in definitions.items():
            node.kill()
            (node.folder / "definition.json").write_text(definition)
