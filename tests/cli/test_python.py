"""The Python client, and the API inside an instance."""

import enum
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import psutil
import pytest

import appmaster
from appmaster.client import results
from appmaster.core import saving
from appmaster.engines.local.deployment import LocalDeployment
from appmaster.engines.submission import attach
from appmaster.host.home import list_entries
from appmaster.v1 import appmaster_pb2 as pb
from tests.support import wait_until

SHOP = {"name": "shop", "runnables": {"web": {"command": "echo up; exec sleep 1000", "ports": ["http"]}}}


def test_a_with_block_starts_scales_and_stops(home):
    with appmaster.start(SHOP) as app:
        app.wait_ready()
        assert app.scale("web", 3, wait=True).runnable("web").ready == 3
        assert len(app.endpoints("web.http")) == 3
        assert "web.2" in str(app.report())
        assert appmaster.connect("shop").id == app.id
        assert [summary.ready for summary in appmaster.applications()] == [3]
        with pytest.raises(TimeoutError, match="4 ready of web"):
            app.wait_for({"web": 4}, timeout=0.1)
        with pytest.raises(appmaster.UsageError):
            app.scale("web", -1)
    assert home.processes() == []
    assert app.status().to_dict()["state"] == "stopped"
    assert sorted((line.instance, line.text) for line in app.logs()) == [(f"web.{n}", "up") for n in range(3)]
    with pytest.raises(appmaster.RefusedError):
        app.scale("web", 1)


def test_an_exception_in_the_block_stops_it_too(home):
    with pytest.raises(ZeroDivisionError), appmaster.start(appmaster.validate(SHOP, name="other")) as app:
        app.wait_for({"web": 1})
        raise ZeroDivisionError
    assert [(one.name, one.state) for one in appmaster.applications(all=True)] == [("other", "stopped")]
    assert home.processes() == []


def test_a_name_means_the_live_application_else_the_latest(home):
    first = appmaster.start(SHOP)
    first.stop()
    second = appmaster.start(SHOP)
    second.stop()
    assert appmaster.connect("shop").id == second.id
    with first.resume() as resumed:
        assert appmaster.connect("shop").id == resumed.id
        with pytest.raises(appmaster.RefusedError, match="already running"):
            second.resume()
        assert [summary.id for summary in appmaster.prune()] == [second.id]


def test_connections_are_not_leaked(home):
    with appmaster.start(SHOP) as app:
        app.wait_ready()
        before = psutil.Process().num_fds()
        for _ in range(50):
            appmaster.connect("shop").status()
        assert psutil.Process().num_fds() < before + 10


def test_an_instance_that_uses_the_api_exits_by_itself(home):
    script = "import appmaster; me = appmaster.current(); me.on_command('x', print); me.set('who', me)"
    runnables = {
        "python": {"kind": "job", "command": [sys.executable, "-c", script], "instances": 2},
        "shell": {"kind": "job", "command": "appmaster set offset -1"},
    }
    assert home("run", home.spec(runnables)).stdout == ""
    assert home("get", "app", "python.1", "who").stdout == "python.1\n"
    assert home.json("get", "app", "shell.0", "offset") == {"value": "-1", "version": 1}
    assert "not running" in home("get", "app", "shell.0", "offset", "--after", 1, status=1).stderr


def test_outside_an_instance_there_is_no_current_one(home):
    for call in (appmaster.current, appmaster.connect):
        with pytest.raises(appmaster.UsageError, match="inside an instance"):
            call()


def test_every_export_exists():
    assert all(getattr(appmaster, name) for name in appmaster.__all__)


@pytest.mark.parametrize("name", sorted(set(dir(results)) & set(pb.DESCRIPTOR.message_types_by_name)))
def test_a_result_has_every_field_of_its_message(name):
    fields = {field.name for field in msgspec.structs.fields(getattr(results, name))}
    assert fields == set(getattr(pb, name).DESCRIPTOR.fields_by_name)


def test_a_command_imports_only_what_it_needs(home):
    def imported(*arguments):
        report = home(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    started = imported("start", home.spec(SHOP["runnables"]))
    assert "yaml" in started
    assert not started & {"grpc", "google.protobuf", "rich", "kazoo"}
    home("wait", "app", "--ready")
    assert not imported("status", "app") & {"yaml", "rich", "kazoo", "tenacity", "sqlite3"}


def test_a_waiting_change_also_waits_for_the_follower_that_it_restarts(home):
    follower = {"command": "trap '' TERM; echo ${web.port.http}; exec sleep 1000", "stop": {"grace": "300ms"}}
    with appmaster.start({"name": "shop", "runnables": SHOP["runnables"] | {"follower": follower}}) as app:
        app.wait_ready()
        app.scale("web", 2, wait=True)
        app.remove("web.0", wait=True)
        (instance,) = app.status().runnable("follower").instances
        assert (instance.state, instance.attempt) == ("ready", 2)


def test_an_updated_log_level_reaches_a_live_instance(home):
    script = (
        "import appmaster, logging, time\n"
        "appmaster.current().on_command('level', lambda _: logging.getLogger().level); time.sleep(1000)"
    )
    spec = {"name": "app", "runnables": {"python": {"command": [sys.executable, "-c", script]}}}
    with appmaster.start(spec) as app:
        app.wait_ready()
        app.log_level("python", "DEBUG")
        wait_until(lambda: app.send("python.0", "level")[0].reply == b"10")
        app.update(spec, overrides=["runnables.python.log_level=ERROR"], wait=True)
        wait_until(lambda: app.send("python.0", "level")[0].reply == b"40")
        assert app.status().runnable("python").instances[0].attempt == 1


def test_a_plan_with_no_steps_is_not_waited_for(home):
    with appmaster.start(SHOP) as app:
        app.wait_ready()
        assert app.wait_update(app.update(SHOP), timeout=5).state == "running"


def test_prune_goes_on_past_an_application_that_it_cannot_delete(home, monkeypatch):
    stuck, other = (home.start({"job": {"kind": "job", "command": "true"}}, name=name) for name in "ab")
    for app in (stuck, other):
        home("wait", app)
    delete = LocalDeployment.delete

    def delete_or_refuse(deployment):
        if deployment.id == stuck:
            raise appmaster.UnavailableError("its cluster is away")
        delete(deployment)

    monkeypatch.setattr(LocalDeployment, "delete", delete_or_refuse)
    with pytest.raises(
        appmaster.AppmasterError, match=f"deleted 1 of 2\n{stuck} is kept: its cluster is away"
    ):
        appmaster.prune()
    assert [one["id"] for one in home.json("list", "--all")] == [stuck]


def test_a_resume_is_saved_before_it_returns(home):
    app = appmaster.start(SHOP)
    app.stop()
    app.resume()
    records = attach(list_entries()[0]).records()
    assert not saving.load(app.id, records).record.state.ended


def test_an_update_that_is_repeated_waits_for_the_first_ones_outcome(home):
    old = {"name": "app", "runnables": {"w": {"command": "sleep 1000"}}}
    doomed = {"command": "until test -e fail; do sleep 0.05; done; exit 1", "ready": {"command": "false"}}
    new = old | {"runnables": {"w": doomed}}
    with appmaster.start(old) as app:
        app.wait_ready()
        assert app.wait_update(app.update(new, dry_run=True), timeout=60).update is None
        first, again = app.update(new), app.update(new)
        assert (first.number, again.number, again.steps) == (1, 1, [])
        Path(app.status().runnable("w").instances[0].workdir, "fail").touch()
        with pytest.raises(appmaster.AppmasterError, match="rolled back"):
            app.wait_update(again)


@pytest.mark.parametrize("start_first", [False, True])
def test_after_going_back_an_instance_has_its_own_working_directory_and_old_files(home, start_first):
    version = home.folder / "version"
    w = {
        "command": "cat version >> seen; grep -q 1 version && exec sleep 1000",
        "files": [str(version)],
        "ready": {"command": "grep -q 1 version && test -s seen"},
        "rollout": {"start_first": start_first},
    }
    spec = {"name": "app", "runnables": {"w": w}}
    version.write_text("1")
    with appmaster.start(spec) as app:
        app.wait_ready()
        version.write_text("2")
        with pytest.raises(appmaster.AppmasterError, match="rolled back"):
            app.update(spec, wait=True)
        assert app.fetch("w.0", "version") == b"1"
        wait_until(lambda: app.fetch("w.0", "seen") == (b"1" if start_first else b"121"))


def test_a_command_reaches_its_handler_right_after_the_master_has_died(home):
    script = "import appmaster, time; appmaster.current().on_command('ping', bytes); time.sleep(1000)"
    spec = {"name": "app", "runnables": {"w": {"command": [sys.executable, "-c", script]}}}
    with appmaster.start(spec) as app:
        app.wait_ready()
        wait_until(lambda: app.send("w", "ping", "pong")[0].reply)
        status = app.status()
        pid = status.runnable("w").instances[0].pid
        os.kill(pid, signal.SIGSTOP)  # so that it attaches only after the command has come
        os.kill(status.master.pid, signal.SIGKILL)
        wait_until(lambda: app.status().master.attempt == 2)
        with ThreadPoolExecutor() as pool:
            replies = pool.submit(app.send, "w", "ping", "pong")
            os.kill(pid, signal.SIGCONT)
        assert replies.result()[0].reply == b"pong"


def test_a_new_attempt_does_not_show_the_progress_of_the_last(home):
    command = 'test "$APPMASTER_ATTEMPT" = 1 && appmaster set progress 0.9 && exit 1; exec sleep 1000'
    with appmaster.start({"name": "app", "runnables": {"j": {"kind": "job", "command": command}}}) as app:
        wait_until(lambda: [one for one in app.status().runnable("j").instances if one.attempt == 2])
        os.kill(app.status().master.pid, signal.SIGKILL)
        wait_until(lambda: app.status().master.attempt == 2)
        assert app.status().runnable("j").progress == 0
        assert app.get("j.0", "progress").value == "0.9"


def test_arguments_are_taken_as_they_are_meant_or_refused(home):
    stage = enum.Enum("Stage", {"live": "prod"}, type=str)
    job = {"kind": "job", "command": ["sh", "-c", 'echo "$0" > out', stage.live], "final": False}
    spec = {"name": "shop", "runnables": {"job": job, "w": {"command": "sleep 1000", "after": ["job"]}}}
    for wrong in ({"zookeeper": ["127.0.0.1:1"]}, {"engine": "cloud"}):
        with pytest.raises(appmaster.UsageError):
            appmaster.validate(spec, **wrong)
    with appmaster.start(spec, overrides="runnables.w.instances=2") as app:
        app.wait_for({"w": 2})
        assert app.fetch("job.0", Path("out")) == b"prod\n"
        for call in (
            partial(app.restart, ""),
            partial(app.send, "", "x"),
            partial(app.log_level, "", "INFO"),
        ):
            with pytest.raises(appmaster.UsageError, match="is not a target"):
                call()
        with pytest.raises(appmaster.AppmasterError, match="cannot have 1 ready any more"):
            app.wait_for({"job": 1})
    assert [one.id for one in appmaster.prune("shop")] == [app.id]


HANDLERS = """
import appmaster, os, time
me = appmaster.current()
async def later(payload): return bytearray(payload)
try: me.on_command(5, print)
except appmaster.UsageError: me.on_command("later", later)
if not os.fork():
    try: me.on_command("child", print)
    except appmaster.UsageError as error: print(error, flush=True)
    os._exit(0)
time.sleep(1000)
"""


def test_a_handler_may_be_async_and_a_wrong_registration_spoils_no_other(home):
    with appmaster.start(
        {"name": "app", "runnables": {"w": {"command": [sys.executable, "-c", HANDLERS]}}}
    ) as app:
        wait_until(lambda: any("was forked" in line.text for line in app.logs()))
        assert app.send("w", "later", bytearray(b"ok"))[0].reply == b"ok"
