"""The master, the agent or both die, and the disk fills."""

import os
import signal
from contextlib import suppress

import psutil
import pytest

import appmaster
from appmaster.engines.submission import attach
from appmaster.host.home import read_entry
from tests.agent.harness import CLAIMABLE, UNCLAIMABLE, alive
from tests.support import wait_until

# An overlap of two attempts of one index fails the second at once.
EXCLUSIVE = 'exec 9> "$APPMASTER_DATA_DIR/lock"; flock -n 9 || exit 10\n'
STUBBORN = {
    "command": EXCLUSIVE + CLAIMABLE + UNCLAIMABLE + "trap '' TERM; exec sleep 600",
    "instances": 2,
    "stop": {"grace": "100ms"},
}


class Parts:
    """The processes of the running application `app`, whose runnable `w` has all its instances up."""

    def __init__(self, home, daemons=0):
        self.app = appmaster.connect("app")
        self.folder = home.path / "apps" / self.app.id
        status = self.app.status()
        self.master = psutil.Process(status.master.pid)
        self.instances = [psutil.Process(each.pid) for each in status.runnables[0].instances]
        self.agent = self.instances[0].parent()
        self.guard = self.agent.parent()

        def tree():
            return [each for each in self.agent.children(recursive=True) if each != self.master]

        def is_settled():
            with suppress(psutil.NoSuchProcess):
                return sum(each.name() == "sleep" for each in tree()) >= len(self.instances) * (1 + daemons)

        wait_until(is_settled)
        self.tree = tree()

    def attempts(self):
        return [
            (each.state, each.attempt, each.failures) for each in self.app.status().runnables[0].instances
        ]

    def kill_together(self, *processes):
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                process.send_signal(number)
        wait_until(lambda: not alive(processes))


def start_stubborn(home, **top):
    home.start({"w": STUBBORN}, **top)
    return Parts(home, daemons=5)


@pytest.mark.parametrize(
    ("command", "paused"), [("stop", None), ("kill", None), ("kill", "master"), ("kill", "agent")]
)
def test_nothing_is_left_when_the_command_returns(home, command, paused):
    parts = start_stubborn(home)
    if paused:
        getattr(parts, paused).suspend()
    getattr(parts.app, command)()
    assert alive(parts.tree) == []
    wait_until(lambda: not alive([parts.master, parts.agent, parts.guard]))
    assert parts.app.status().state == {"stop": "stopped", "kill": "killed"}[command]


def test_the_master_and_the_agent_each_replace_the_other_in_turn(home):
    parts = start_stubborn(home)
    for turn, victim in enumerate(["agent", "guard"], 1):
        parts.master.kill()
        wait_until(lambda turn=turn, parts=parts: parts.app.status().master.attempt == turn + 1)
        assert alive(parts.tree) == parts.tree
        parts = Parts(home, daemons=5)

        getattr(parts, victim).kill()
        wait_until(lambda turn=turn, parts=parts: parts.attempts() == [("ready", turn + 1, 0)] * 2)
        assert alive([*parts.tree, parts.master]) == [parts.master]
        parts = Parts(home, daemons=5)


def test_what_an_agent_and_its_guard_leave_is_ended_before_it_is_replaced(home):
    home.start({"w": {"command": EXCLUSIVE + "(setsid sleep 600 &); env -i sleep 600; true"}})
    parts = Parts(home, daemons=1)
    parts.kill_together(parts.guard, parts.agent)
    wait_until(lambda: parts.attempts() == [("ready", 2, 0)])
    assert alive(parts.tree) == []


def test_with_both_gone_it_is_lost_and_a_success_that_no_master_heard_of_still_counts(home):
    command = f"echo ${{self.index}} >> {home.folder}/runs; sleep 600 & wait $!; true"
    home.start({"w": {"kind": "job", "instances": 2, "command": command}})
    wait_until(lambda: all(each["pid"] for each in home.instances("app", "w").values()))
    parts = Parts(home)
    # No new master can start while the store is out of reach.
    store = parts.folder / "state.db"
    store.rename(parts.folder / "aside")
    store.mkdir()
    parts.master.kill()
    parts.instances[0].children()[0].kill()
    wait_until(lambda: any(file.stat().st_size for file in parts.folder.glob("exits/*")))
    wait_until(lambda: not (parts.folder / "master.json").exists())
    assert "unable to open database file" in attach(read_entry(parts.folder)).locate().reason
    assert alive(parts.instances) == parts.instances[1:]

    parts.kill_together(parts.agent, *(each for each in parts.agent.children() if each not in parts.tree))
    wait_until(lambda: not home.processes())
    store.rmdir()
    (parts.folder / "aside").rename(store)
    assert parts.app.status().state == "lost"
    assert [each["state"] for each in home.json("list")] == ["lost"]
    home("resume", "app")
    wait_until(lambda: sorted((home.folder / "runs").read_text().split()) == ["0", "1", "1"])
    assert home.instances("app", "w")[0]["state"] == "succeeded"


def test_a_paused_master_loses_the_lease_and_starts_everything_again_when_it_wakes(home):
    parts = start_stubborn(home, lease="5s")
    parts.master.suspend()
    wait_until(lambda: not alive([parts.agent, *parts.tree]))
    parts.master.resume()
    wait_until(lambda: parts.attempts() == [("ready", 2, 0)] * 2)
    assert "lease ran out" in home("events", "app").stdout


def test_a_paused_agent_is_ended_when_its_lease_is_over(home):
    parts = start_stubborn(home, lease="5s")
    parts.agent.suspend()
    wait_until(lambda: parts.attempts() == [("ready", 2, 0)] * 2)
    assert alive([parts.agent, *parts.tree]) == []


@pytest.mark.parametrize(("part", "message"), [("master", "cannot start"), ("agent", "ended")])
def test_a_part_that_cannot_start_fails_the_application_with_its_last_lines(home, part, message):
    (home.folder / "sitecustomize.py").write_text(
        f"import os, appmaster.bootstrap.{part} as part\n"
        "part.run = lambda *_, **__: (os.write(2, b'broken install'), os._exit(1))"
    )
    spec = home.spec({"w": {"command": "sleep 600"}})
    said = home("run", spec, env={"PYTHONPATH": str(home.folder)}, status=1).stderr
    assert f"{part} {message}" in said
    assert "broken install" in said
    assert home.json("status", "app")["state"] == "failed"


@pytest.mark.parametrize(("command", "state"), [("stop", "stopped"), ("kill", "killed")])
def test_on_a_full_disk_programs_go_on_and_can_be_ended(home, small_disk, command, state):
    done = home.folder / "done"
    flood = f"until [ -e {home.folder}/go ]; do sleep 0.01; done; seq 2000000; touch {done}; exec sleep 600"
    home.start({"w": {"command": flood}})
    (home.folder / "go").touch()
    wait_until(done.exists)
    assert os.statvfs(small_disk).f_bavail == 0
    parts = Parts(home)
    assert parts.attempts() == [("ready", 1, 0)]
    home(command, "app")
    assert alive(parts.tree) == []
    assert home.json("status", "app")["state"] == state
