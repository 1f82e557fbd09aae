"""One application on the real cluster. Each test changes only its own runnable; the last ones end it."""

import asyncio
import json
import os
import signal
import stat
import sys
from pathlib import Path

import grpc
import psutil
import pytest
from kazoo.exceptions import NoAuthError

import appmaster
from appmaster.discovery import session
from appmaster.discovery.access import Access
from appmaster.engines.yarn.node_web import NodeWeb
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.identity import log_in
from appmaster.hadoop.ids import parse_application
from appmaster.hadoop.resource_manager import ResourceManager
from appmaster.link.address import TLS_NAME
from appmaster.link.keys import new_key
from tests.support import wait_until
from tests.support.processes import command_lines
from tests.yarn.support import HOSTS, SLEEP, await_return, exposed_texts, home_on, pids, processes_of, report

pytestmark = pytest.mark.hadoop

PORTS = range(21_400, 21_440)
PASSWORD = "correct-horse-battery"
THREADS = """import ssl, threading, time
for _ in range(32): threading.Thread(target=lambda: (bytearray(9999), time.sleep(1000))).start()"""
GREEDY = "import mmap, time; reserved = mmap.mmap(-1, 8 << 30); time.sleep(1000)"
RUNNABLES = {
    "pool": {"command": f"echo hello; exec {SLEEP}", "instances": 2, "env": {"PASSWORD": "${env.PASSWORD}"}},
    "web": {"command": SLEEP, "instances": 0, "ports": ["http"], "resources": {"memory": "200MiB"}},
    "apart": {"command": SLEEP, "instances": 0, "placement": {"spread": "require"}},
    "racked": {"command": SLEEP, "instances": 0, "placement": {"racks": ["/rack-b"], "strict": True}},
    "astray": {"command": SLEEP, "instances": 0, "placement": {"hosts": ["nowhere"], "strict": True}},
    "threads": {"command": [sys.executable, "-c", THREADS], "instances": 0, "restart": {"limit": 0}},
    "greedy": {"command": [sys.executable, "-c", GREEDY], "instances": 0},
    "huge": {"command": SLEEP, "instances": 0, "resources": {"memory": "3GiB"}},
}


@pytest.fixture(scope="module")
def cluster(module_cluster):
    return module_cluster


@pytest.fixture(scope="module")
def home(cluster, tmp_path_factory):
    with home_on(cluster, tmp_path_factory.mktemp("live")) as home:
        home.variables["PASSWORD"] = PASSWORD
        yield home


@pytest.fixture(scope="module")
def app(home):
    # `contested` has 4 GiB, so that no test here starves the others.
    settings = {"port_range": f"{PORTS[0]}-{PORTS[-1]}", "queue": "spare", "tags": ["Live"]}
    return home.start(RUNNABLES, name="live", yarn=settings)


@pytest.fixture
def manifest(home, app):
    return json.loads((home.path / "apps" / app / "manifest.json").read_text())


def test_yarn_knows_it_by_its_id_name_and_tags(cluster, app):
    known = report(cluster, app)
    assert (known["name"], known["state"], known["applicationTags"]) == ("live", "RUNNING", "live")


def test_live_output_is_not_read_over_the_node_managers_plain_http(home, app, monkeypatch):
    asked = []
    monkeypatch.setattr("appmaster.client.log_reader.QUIET", 60)  # a slow master must not count as gone
    monkeypatch.setattr(NodeWeb, "_get", lambda _self, _node, path: asked.append(path) or b"")
    with home.entered():
        reader = appmaster.connect(app)
        wait_until(lambda: [line.text for line in reader.logs("pool")] == ["hello", "hello"])
    assert asked == []


def test_quick_scaling_leaves_exactly_the_containers_wanted(cluster, home, app):
    with home.entered():
        application = appmaster.connect(app)
        for count in (500, 1, 3):
            application.scale("pool", count)
    home("wait", app, "pool=3")

    def only_ours():
        known = report(cluster, app)
        return known["runningContainers"] == 4 and not known.get("resourceRequests")

    def sleepers():
        return sum(line.startswith("sleep ") for line in command_lines(processes_of(cluster, app)).values())

    wait_until(only_ours)
    wait_until(lambda: sleepers() == 3)


def test_instances_outlive_a_killed_master_and_scaling_works_again(home, app):
    before, master = pids(home, app, "pool"), home.json("status", app)["master"]
    os.kill(master["pid"], signal.SIGKILL)
    home("scale", app, "pool=+1", "--wait", "--timeout", "120")
    after = pids(home, app, "pool")
    assert len(after) == len(before) + 1 and before.items() <= after.items()
    assert home.json("status", app)["master"]["attempt"] == master["attempt"] + 1
    home("scale", app, "pool=1", "--wait")


def test_a_container_holds_the_agent_on_top_and_ports_stay_in_range(cluster, home, app):
    home("scale", app, "web=1", "--wait")
    status = home.json("status", app)
    assert int(status["master"]["address"].rpartition(":")[2]) in PORTS
    assert home.instances(app, "web")[0]["ports"]["http"] in PORTS
    listening = psutil.Process(status["master"]["pid"]).net_connections()
    assert all(one.laddr.port in PORTS for one in listening if one.status == psutil.CONN_LISTEN)
    web = next(one for one in home.json("report", app)["runnables"] if one["name"] == "web")
    assert web["instances"][0]["allocated"]["memory_bytes"] >= (200 + 50) << 20


def test_an_instance_whose_container_was_killed_returns_to_its_node(home, app):
    for _ in range(2):
        before = home.instances(app, "web")[0]
        psutil.Process(before["pid"]).parent().kill()
        after = await_return(home, app, "web", before)
        assert (after["host"], after["failures"]) == (before["host"], 0)
        assert after["container_id"] != before["container_id"]
    home("scale", app, "web=0", "--wait")


def test_a_required_spread_never_puts_two_on_one_node(home, app):
    home("scale", app, "apart=3")
    wait_until(lambda: [one["state"] for one in home.instances(app, "apart").values()].count("ready") == 2)
    *placed, left_over = sorted(home.instances(app, "apart").values(), key=lambda one: one["state"])
    assert sorted(one["host"] for one in placed) == HOSTS
    assert "spread is required" in left_over["reason"]
    home("scale", app, "apart=0", "--wait")


def test_a_strict_rack_is_kept_and_a_strict_host_that_does_not_exist_is_named(home, app):
    home("scale", app, "racked=2", "--wait")
    assert [one["host"] for one in home.instances(app, "racked").values()] == [HOSTS[1]] * 2
    home("scale", app, "racked=0", "astray=1")
    reason = home.instances(app, "astray")[0]["reason"]
    assert "nowhere is no usable node" in reason and HOSTS[0] in reason
    home("scale", app, "astray=0")


def test_a_wait_for_capacity_shows_with_its_age(home, app):
    home("scale", app, "huge=3")
    wait_until(lambda: home.instances(app, "huge")[2]["age_seconds"] > 1)
    waiting = home.instances(app, "huge")[2]
    assert waiting["state"] == "requested" and "waiting for a container with 3 GiB" in waiting["reason"]
    home("scale", app, "huge=0", "--wait")


def test_the_virtual_memory_check_spares_an_ordinary_program_and_is_explained_to_a_greedy_one(home, app):
    home("scale", app, "threads=1", "--wait")
    home("scale", app, "greedy=1")
    # By its second death YARN has looked at the other twice, and has dropped its allowance for new processes.
    wait_until(lambda: home.instances(app, "greedy")[0]["failures"] >= 2)
    assert "Raise resources.memory" in home("events", app, "greedy").stdout
    assert home.instances(app, "threads")[0]["state"] == "ready"
    home("scale", app, "threads=0", "greedy=0", "--wait")


def test_a_client_without_the_key_gets_nothing(home, app):
    target = home.json("status", app)["master"]["address"]
    ours, other = (home.path / "apps" / app / "key.pem").read_bytes(), new_key()
    options = [("grpc.ssl_target_name_override", TLS_NAME), ("grpc.enable_http_proxy", 0)]

    def ask(*pems):
        credentials = grpc.ssl_channel_credentials(*pems)
        with (
            grpc.secure_channel(target, credentials, options)
            if pems
            else grpc.insecure_channel(target, options[1:]) as channel
        ):
            return channel.unary_unary("/appmaster.v1.AppMaster/GetStatus")(b"", timeout=30)

    assert app.encode() in ask(ours, ours, ours)
    for pems in [(), (ours,), (ours, other, other)]:
        with pytest.raises(grpc.RpcError) as refusal:
            ask(*pems)
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_no_secret_is_where_others_can_look(cluster, home, app, manifest):
    key = (home.path / "apps" / app / "key.pem").read_text().splitlines()[1]
    secrets = [
        key,
        PASSWORD,
        manifest["settings"]["state"]["secret"],
        manifest["discovery"]["access"]["secret"],
        manifest["web_token"],
    ]
    texts = exposed_texts(cluster, app) | {"status": home("status", app, "--json").stdout.encode()}
    assert any(str(place).endswith("launch_container.sh") for place in texts)
    assert [(place, one) for place, text in texts.items() for one in secrets if one.encode() in text] == []

    container = Path(psutil.Process(home.instances(app, "pool")[0]["pid"]).parent().cwd())
    for path in [*(container / "private").iterdir(), *(home.path / "apps" / app).iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    client = session.connect(
        Access(manifest["settings"]["state"]["hosts"], manifest["discovery"]["access"]["secret"])
    )
    try:
        with pytest.raises(NoAuthError):
            client.get_children(manifest["settings"]["state_path"])
    finally:
        session.disconnect(client)


def test_a_kill_through_yarn_is_told_and_prune_leaves_nothing(cluster, home, app, manifest):
    async def kill(config):
        with ResourceManager(config, log_in(config)) as manager:
            await manager.kill(parse_application(app), "the queue is needed")

    asyncio.run(kill(Configuration.load()))
    status = home.json("status", app)
    assert status["state"] == "killed" and "the queue is needed" in status["reason"]
    assert processes_of(cluster, app) == []
    assert "ready" in home("events", app, "pool").stdout

    home("prune", "--yes")
    client = session.connect(Access(manifest["settings"]["state"]["hosts"]))
    try:
        assert not client.exists(manifest["settings"]["state_path"])
    finally:
        session.disconnect(client)
