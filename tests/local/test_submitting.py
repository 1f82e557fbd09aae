"""What the local engine refuses, and the surroundings that it must work in."""

import os
import socket
import subprocess
import sys
import tarfile

import pytest

import appmaster
from appmaster.errors import SpecError, UsageError
from appmaster.host.home import list_entries
from tests.support import wait_until

SLEEPER = {"command": "sleep 600"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resources": {"memory": "60TiB"}}, "memory: 60 TiB can never fit"),
        (
            {"resources": {"cpus": 2}, "instances": 3, "gang": True},
            "gang of 3 with 2 CPUs each can never fit",
        ),
        ({"placement": {"hosts": ["far"], "strict": True}}, "only this machine, not far"),
        ({"placement": {"racks": ["/r"], "strict": True}}, "only this machine, not /r"),
        ({"placement": {"spread": "require"}, "instances": 2}, "cannot keep instances apart"),
    ],
)
def test_what_one_machine_can_never_run_is_refused(home, keys, message):
    spec = appmaster.validate({"name": "app", "runnables": {"w": SLEEPER | keys}})
    with pytest.raises(SpecError, match=f"runnables.w.*{message}"):
        appmaster.start(spec, capacity="cpus=4")
    assert list_entries() == []


def test_a_submission_that_fails_half_way_leaves_nothing(home):
    (home.folder / "data").touch()
    spec = appmaster.validate(home.spec({"w": SLEEPER | {"files": ["data"]}}))
    (home.folder / "data").unlink()
    with pytest.raises(UsageError, match="cannot read"):
        appmaster.start(spec)
    assert os.listdir(home.path / "apps") == []


def test_preferences_are_ignored_and_this_machine_may_be_demanded(home):
    far = {"hosts": ["far"], "spread": "prefer"}
    here = {"hosts": ["localhost"], "strict": True}
    home.start({"a": SLEEPER | {"instances": 2, "placement": far}, "b": SLEEPER | {"placement": here}})


def test_instances_wait_for_capacity_and_take_it_when_it_is_freed(home):
    sized = SLEEPER | {"resources": {"cpus": 1}, "min_instances": 1}
    home.start({"a": sized | {"instances": 2}, "b": sized | {"instances": 0}}, "--capacity", "cpus=2")
    home("scale", "app", "b=1")
    assert home.instances("app", "b")[0]["state"] in ("requested", "waiting")
    home("scale", "app", "a=1")
    home("wait", "app", "b=1")


def test_it_works_in_a_deep_home_with_odd_names_and_imports_nothing_from_the_current_folder(home):
    home.variables["APPMASTER_HOME"] = os.path.join("d" * 120, "é %41?#")
    for name in ("grpc", "asyncio", "sqlite3"):
        (home.folder / f"{name}.py").write_text("raise SystemExit('imported from the current folder')")
    home.variables["PYTHONSAFEPATH"] = "1"  # as for the installed command
    home.start({"w": {"command": "appmaster set greeting hello; sleep 600"}})
    assert home("get", "app", "w.0", "greeting", "--after", "0").stdout.strip() == "hello"
    os.kill(home.json("status", "app")["master"]["pid"], 9)
    home("scale", "app", "w=2", "--wait")
    home("stop", "app")


def pack(home, scripts):
    folder = home.folder / "packed/bin"
    folder.mkdir(parents=True)
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o700)
    with tarfile.open(home.folder / "packed.tar", "w") as archive:
        archive.add(folder, "bin")


def test_a_packed_conda_prefix_learns_its_place_once(home):
    fill_in = 'echo ran >> "${0%/*}/runs"; sed -i "s|PLACEHOLDER|${0%/*}|" "${0%/*}/tool"'
    pack(home, {"python": 'exec sh "$@"', "conda-unpack": fill_in, "tool": "cat PLACEHOLDER/runs"})
    home.start({"w": SLEEPER}, environment="packed.tar")
    runnables = {"w": SLEEPER, "job": {"kind": "job", "command": ["tool"], "final": True}}
    home("update", "app", home.spec(runnables, environment="packed.tar"))
    home("wait", "app")
    assert home("logs", "app", "job.0").stdout == "ran\n"


def test_a_conda_prefix_that_cannot_be_finished_starts_nothing(home):
    pack(home, {"python": 'exec sh "$@"', "conda-unpack": "echo no room >&2; exit 1"})
    refusal = home("start", home.spec({"w": SLEEPER}, environment="packed.tar"), status=2)
    assert "conda-unpack failed:\nno room" in refusal.stderr
    assert home.json("list", "--all") == []


def test_an_instance_has_the_submitters_environment_and_a_packed_one_first(home):
    pack(home, {"tool": "env"})
    spec = home.spec({"w": {"kind": "job", "command": ["tool"]}}, environment="packed.tar")
    given = {"GRPC_VERBOSITY": "NONE", "APPMASTER_PORT_OUTER": "1"}
    home("run", spec, env=given)
    seen = dict(line.partition("=")[::2] for line in home("logs", "app", "w.0").stdout.splitlines())
    assert seen["GRPC_VERBOSITY"] == "NONE"
    for name in ("MALLOC_ARENA_MAX", "GRPC_ENABLE_FORK_SUPPORT", "PYTHONPATH", "APPMASTER_PART"):
        assert seen.get(name) == home.environ.get(name)
    assert "APPMASTER_PORT_OUTER" not in seen


def test_an_update_cannot_change_what_the_agent_read_at_its_start(home):
    home.start({"w": SLEEPER})
    refusal = home(
        "update", "app", home.spec({"w": SLEEPER}, discovery={"zookeeper": "127.0.0.1:1"}), status=2
    )
    assert "discovery.zookeeper cannot change while app runs" in refusal.stderr


def test_prune_deletes_everything_but_data(home):
    command = "mkdir -p sealed/x; chmod 0 sealed; touch $APPMASTER_DATA_DIR/kept"
    home("run", home.spec({"w": {"kind": "job", "command": command, "data": "volumes"}}))
    wait_until(lambda: not home.processes())
    home("prune", "--yes")
    assert os.listdir(home.path / "apps") == []
    assert (home.folder / "volumes/w.0/kept").exists()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("appmaster.engines.local.engine", "asyncio grpc google kazoo sqlite3 tenacity"),
        ("appmaster.agent.service", "appmaster.core.machine google kazoo sqlite3 tenacity yaml"),
    ],
)
def test_the_start_imports_nothing_slow_that_it_does_not_need(module, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    )
    assert set(unwanted.split()).isdisjoint(loaded.split())


def test_ctrl_c_while_the_master_and_the_agent_load_leaves_nothing(home, monkeypatch):
    def send_and_interrupt(*arguments, send=socket.send_fds):
        send(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(socket, "send_fds", send_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        appmaster.start({"name": "app", "runnables": {"w": {"command": "sleep 600"}}})
    assert (home.processes(), home.json("list", "--all")) == ([], [])


def test_a_start_that_is_refused_leaves_no_process_loading(home):
    home("start", "missing.yaml", status=2)
    assert home.processes() == []


def test_resume_does_not_take_unchanged_files_for_a_new_version(home):
    def spec(*values):
        return home.spec(
            {"t": {"kind": "job", "matrix": {"x": list(values)}, "command": "true", "files": ["f"]}}
        )

    (home.folder / "f").touch()
    home("run", spec(1, 2))
    assert "warning" not in home("resume", "app", spec(1, 2, 3)).stderr
