"""The commands on a live application. All tests share one, and each changes only its own runnable."""

import base64
import re
import socket
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.support import wait_until

AWKWARD = "a  b 'c' \"d\" $HOME `id` \\n {{PWD}} <LOG_DIR> <CPS> % ; é ☃\nsecond line"
BLOB = bytes(range(256)) * 9000
SLEEP = "sleep 1000"
PYTHON = {"memory": "512MiB"}
SHOW = 'printf "%s\\0%s\\0" "$1" "$AWKWARD" > seen; printf "\\377 raw\\n"; exec sleep 1000'


def runnables(version="1"):
    return {
        "web": {
            "command": [sys.executable, "-m", "http.server", "-b", "${self.host}", "${self.port.http}"],
            "ports": ["http"],
            "ready": {"port": "http"},
            "resources": PYTHON,
            "files": ["blob.bin", {"source": "page.txt", "template": True}],
        },
        "exact": {
            "command": ["sh", "-c", SHOW, "sh", AWKWARD],
            "env": {"AWKWARD": AWKWARD},
            "ready": {"command": "test -s seen"},
            "commands": {"echo": {"run": "cat"}, "break": {"run": "echo oh dear; exit 3"}},
        },
        "talker": {
            "command": [sys.executable, "talker.py"],
            "files": [str(Path(__file__).with_name("talker.py"))],
            "resources": PYTHON,
        },
        "pool": {"command": SLEEP, "instances": 0},
        "spare": {"command": SLEEP, "instances": 0},
        "phoenix": {"command": 'echo "attempt $APPMASTER_ATTEMPT"; exec sleep 1000'},
        "ring": {
            "command": 'echo "peers ${ring.all.peer}"; exec sleep 1000',
            "instances": 2,
            "ports": ["peer"],
            "gang": True,
            "stop": {"drain": 0},
        },
        "versioned": {
            "command": 'test "$VERSION" != bad || { echo no good; exit 10; }; touch up; exec sleep 1000',
            "env": {"VERSION": version},
            "ready": {"command": 'test -e up -a "$VERSION" != bad'},
        },
    }


@pytest.fixture(scope="module")
def app(home):
    (home.folder / "blob.bin").write_bytes(BLOB)
    (home.folder / "page.txt").write_text("port ${self.port.http}")
    app = home.start(runnables(), name="live")
    home("get", app, "talker.0", "port", "--after", 0, "--timeout", 60)
    return app


def pids(home, app):
    runnables = home.json("status", app)["runnables"]
    return {(one["name"], each["index"]): each["pid"] for one in runnables for each in one["instances"]}


def test_status_has_every_key_with_its_type(home, app, engine):
    status = home.json("status", "live")
    assert (status["id"], status["name"], status["engine"], status["state"]) == (
        app,
        "live",
        engine,
        "running",
    )
    assert {key: type(value) for key, value in status["master"].items()} == {
        "host": str,
        "pid": int,
        "attempt": int,
        "address": str,
        "version": str,
        "protocol": int,
    }
    (web,) = (one for one in status["runnables"] if one["name"] == "web")
    assert [web[key] for key in ("kind", "desired", "ready", "succeeded", "failed")] == [
        "service",
        1,
        1,
        0,
        0,
    ]
    (instance,) = web["instances"]
    assert [instance[key] for key in ("index", "state", "reason", "attempt", "exit_code")] == [
        0,
        "ready",
        "",
        1,
        None,
    ]
    assert instance["run_id"].endswith("-0")
    assert all(instance[key] for key in ("container_id", "host", "pid", "workdir"))
    assert list(instance["ports"]) == ["http"]
    with urllib.request.urlopen(status["metrics_url"]) as page:
        assert b'appmaster_instances{runnable="web",state="ready"} 1.0' in page.read()
    assert f"http={instance['ports']['http']}" in home("status", app).stdout


def test_it_is_listed_and_its_name_is_taken(home, app, engine):
    # A master that takes two seconds to answer is listed as `unknown`.
    wait_until(lambda: [(one["id"], one["state"]) for one in home.json("list")] == [(app, "running")])
    assert app in home("start", "live.yaml", "--engine", engine, status=1).stderr


def test_an_endpoint_serves_its_files_and_templates(home, app):
    (endpoint,) = home("endpoints", app, "web.http").stdout.split()
    with urllib.request.urlopen(f"http://{endpoint}/page.txt") as page:
        assert page.read().decode() == f"port {endpoint.rpartition(':')[2]}"


def test_the_report_measures_each_instance(home, app):
    def measured():
        report = home.json("report", app)
        instance = next(one for one in report["runnables"] if one["name"] == "web")["instances"][0]
        return instance["used"]["memory_bytes"] and (instance, report)

    instance, report = wait_until(measured)
    assert 1 << 20 < instance["used"]["memory_bytes"] <= instance["peak_memory_bytes"]
    assert instance["allocated"]["memory_bytes"] >= 512 << 20
    assert (instance["log_level"], instance["debug_port"]) == ("INFO", None)
    assert report["totals"]["used"]["memory_bytes"] > report["master"]["used"]["memory_bytes"] > 0
    assert "web.0" in home("report", app).stdout


def test_nodes_count_what_lives_on_them(home, app):
    host = home.instances(app, "web")[0]["host"]
    (node,) = (node for node in home.json("nodes", app)["nodes"] if node["host"] == host)
    assert [use["live"] for use in node["runnables"] if use["name"] == "web"] == [1]
    assert host in home("nodes", app).stdout


def test_commands_environment_and_output_arrive_byte_for_byte(home, app):
    assert home("fetch", app, "exact.0", "seen", text=False).stdout == f"{AWKWARD}\0{AWKWARD}\0".encode()
    assert wait_until(lambda: home("logs", app, "exact.0", text=False).stdout) == b"\xff raw\n"


def test_fetch_brings_a_large_file_and_stays_inside(home, app):
    assert home("fetch", app, "web.0", "blob.bin", text=False).stdout == BLOB
    assert "absent.txt" in home("fetch", app, "web.0", "absent.txt", status=1).stderr
    outside = home("fetch", app, "web.0", home.folder / "page.txt", status=None)
    assert (outside.returncode != 0, outside.stdout) == (True, "")
    assert "outside" in outside.stderr


def test_scale_and_remove_keep_the_rules_for_indexes(home, app):
    def ready():
        return [index for index, one in home.instances(app, "pool").items() if one["state"] == "ready"]

    home("scale", app, "pool=3", "--wait")
    assert ready() == [0, 1, 2]
    home("remove", app, "pool.1", "--wait")
    assert ready() == [0, 2]
    assert "nothing" in home("scale", app, "pool=1", "nothing=1", status=1).stderr
    home("scale", app, "pool=+1")
    home("wait", app, "pool=3")
    assert ready() == [0, 1, 2]
    home("scale", app, "pool=-2", "--wait")
    assert ready() == [0]


def test_a_crash_and_a_restart_each_begin_an_attempt_with_its_own_log(home, app):
    wait_until(lambda: home("logs", app, "phoenix").stdout)
    home.process(home.instances(app, "phoenix")[0]).kill()
    wait_until(lambda: "attempt 2" in home("logs", app, "phoenix").stdout)
    assert home.instances(app, "phoenix")[0]["exit_code"] == 137
    home("restart", app, "phoenix.0", "--wait")
    instance = home.instances(app, "phoenix")[0]
    assert (instance["state"], instance["attempt"]) == ("ready", 3)
    wait_until(lambda: home("logs", app, "phoenix.0").stdout == "attempt 1\nattempt 2\nattempt 3\n")
    assert home("logs", app, "phoenix", "--attempt", 2).stdout == "phoenix.0 | attempt 2\n"
    assert "the latest is attempt 3" in home("logs", app, "phoenix", "--attempt", 4, status=1).stderr
    events = home.json_lines("events", app, "phoenix.0")
    assert [event["attempt"] for event in events if event["state"] == "ready"] == [1, 2, 3]
    assert any("137" in event["reason"] for event in events)


def test_a_gang_knows_its_members_and_restarts_as_one(home, app):
    def peers(attempt):
        lines = [line["text"] for line in home.json_lines("logs", app, "ring", "--attempt", attempt)]
        return len(lines) == 2 and lines

    before = home.instances(app, "ring")
    addresses = ",".join(home("endpoints", app, "ring.peer").stdout.split())
    assert re.findall(r":(\d+)", addresses) == [str(one["ports"]["peer"]) for one in before.values()]
    assert wait_until(lambda: peers(1)) == [f"peers {addresses}"] * 2
    home.process(before[1]).kill()
    wait_until(lambda: home.instances(app, "ring")[0]["attempt"] == 2)
    wait_until(lambda: peers(2))
    home("wait", app, "ring=2")
    assert home.instances(app, "ring")[0]["pid"] != before[0]["pid"]


def test_send_brings_back_replies_and_errors(home, app):
    (home.folder / "payload").write_bytes(BLOB[:100_000])
    (reply,) = home.json("send", app, "exact", "echo", "--data", "@payload")
    assert (reply["instance"], base64.b64decode(reply["reply_base64"])) == ("exact.0", BLOB[:100_000])
    assert "exact.0" in home("send", app, "exact.0", "break", status=1).stderr
    assert home("send", app, "talker", "reverse", "--data", "drawer").stdout == "talker.0 | reward\n"
    assert "ValueError: not today" in home("send", app, "talker", "refuse", status=1).stderr
    assert "unheard" in home("send", app, "talker", "unheard", status=1).stderr


def test_properties_have_versions_that_can_be_awaited(home, app):
    home("send", app, "talker", "note", "--data", "first")
    assert home.json("get", app, "talker.0", "note") == {"value": "first", "version": 1}
    waiter = home.spawn("get", app, "talker.0", "note", "--after", 1)
    assert "timed out" in home("get", app, "talker.0", "note", "--after", 1, "--timeout", 3, status=1).stderr
    home("send", app, "talker", "note", "--data", "second")
    assert waiter.communicate(timeout=60)[0] == "second\n"
    assert "unset" in home("get", app, "talker.0", "unset", status=1).stderr
    assert home.instances(app, "talker")[0]["progress"] == 0.25


def test_the_log_level_reaches_pythons_logging(home, app):
    def heard():
        home("send", app, "talker", "whisper", "--data", "loud")
        return "DEBUG loud" in home("logs", app, "talker").stdout

    home("send", app, "talker", "whisper", "--data", "quiet")
    home("log-level", app, "talker", "debug")
    wait_until(heard)
    assert "quiet" not in home("logs", app, "talker").stdout
    assert home.instances(app, "talker")[0]["log_level"] == "DEBUG"


def test_an_instance_announces_a_port_and_scales_its_application(home, app):
    host, _, port = home("endpoints", app, "talker.admin").stdout.strip().rpartition(":")
    assert port == home("get", app, "talker.0", "port").stdout.strip()
    socket.create_connection((host, port)).close()
    home("send", app, "talker", "grow", "--data", "1")
    home("wait", app, "spare=1", "--timeout", 60)


def test_an_update_rolls_only_what_changed_and_a_broken_one_goes_back(home, app):
    before = pids(home, app)
    assert home.json("update", app, home.spec(runnables(), "live"), "--dry-run")["steps"] == []

    second = home.spec(runnables("2"), "live").rename(home.folder / "second.yaml")
    assert "versioned" in home("update", app, second, "--dry-run").stdout
    assert pids(home, app) == before
    home("update", app, second, "--wait")
    after = pids(home, app)
    assert [name for name in before if after[name] != before[name]] == [("versioned", 0)]

    failure = home("update", app, home.spec(runnables("bad"), "live"), "--wait", status=1).stderr
    assert "rolled back" in failure
    assert "no good" in failure
    home("wait", app, "--ready")
    assert home.json("update", app, second, "--dry-run")["steps"] == []


def test_instances_and_calls_outlive_the_master(home, app):
    before, master = pids(home, app), home.json("status", app)["master"]
    home.process(master).kill()
    home("wait", app, "--ready")
    assert home.json("status", app)["master"]["attempt"] == master["attempt"] + 1
    assert pids(home, app) == before
    wait_until(
        lambda: (
            home("send", app, "talker", "reverse", "--data", "ab", status=None).stdout == "talker.0 | ba\n"
        )
    )
