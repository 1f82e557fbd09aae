"""Jobs of many short indexes, which their agent starts one after another without the master."""

import asyncio
import os
import signal
from collections import Counter
from unittest.mock import AsyncMock, Mock

import psutil

import appmaster
from appmaster.master.notifier import Notifier
from appmaster.master.service import Service
from appmaster.store.properties import Properties
from appmaster.v1 import appmaster_pb2 as pb
from tests.recovery.programs import spec
from tests.simulation.specs import checked
from tests.simulation.world import World
from tests.support import wait_until

NOTE = 'echo "$APPMASTER_INDEX" >> "$FOLDER/journal"\n'
ALONE = 'mkdir "$FOLDER/running" || echo overlap >> "$FOLDER/journal"\n{}rmdir "$FOLDER/running"\n'


def start(home, command, **keys):
    (home.folder / "journal").touch()
    return appmaster.start(spec(home, {"task": {"kind": "job", "command": command, **keys}}))


def ran(home):
    return (home.folder / "journal").read_text().split()


def test_they_keep_their_order_through_failures_slow_indexes_and_dead_masters(home, wires):
    trouble = "case $APPMASTER_INDEX.$APPMASTER_ATTEMPT in 30.1) exit 1;; 60.*) sleep 0.5;; esac"
    with wires.around("instance/task.100 ", "instance/task.150 "):
        app = start(home, ALONE.format(NOTE) + trouble, instances=200, parallel=1)
        assert app.wait().state == "succeeded"
    assert ran(home) == [str(index) for index in sorted([*range(200), 30])]


def test_each_index_runs_once_in_a_fresh_folder_and_leaves_only_what_it_wrote(home):
    fresh = 'test -z "$(ls -A)$(ls -A "$APPMASTER_DATA_DIR")" && test "$(pwd -P)" = "$PWD" || exit 10\n'
    leaves = "case $APPMASTER_INDEX in *07) touch kept;; *13) chmod 700 .;; esac"
    app = start(home, f"{fresh}{NOTE}{leaves}", instances=1500, parallel=4)
    assert app.wait().state == "succeeded"
    assert Counter(ran(home)) == Counter(map(str, range(1500)))
    assert app.fetch("task.1407", "kept") == b""
    (folder,) = (home.path / "apps").iterdir()
    assert len(os.listdir(folder / "work")) == 14 and os.listdir(folder / "data") == []


def test_a_dead_agent_loses_no_index(home):
    app = start(home, NOTE, instances=2000, parallel=4)
    wait_until(lambda: len(ran(home)) > 100)
    (agent,) = (each for each in home.processes() if is_agent(each))
    agent.send_signal(signal.SIGKILL)
    assert app.wait().state == "succeeded"
    assert set(ran(home)) == set(map(str, range(2000))) and len(ran(home)) <= 2000 + 4 * 9


async def test_a_call_from_a_prefetched_index_waits_for_the_report_of_its_start():
    world = World(
        checked(
            {
                "task": {
                    "kind": "job",
                    "command": ["x"],
                    "instances": 9,
                    "parallel": 1,
                    "env": {"TAKES": "0.05"},
                }
            }
        )
    )
    world.master.boot()
    task = world.master.app.running.runnables["task"]
    assert world.clock.run(1, until=lambda: 2 in task.prefetched)
    loop = Mock(saved=Notifier(), sync=AsyncMock(), properties=Properties({}))
    service = Service(Mock(loop=loop, app=world.master.app), Mock())
    call = asyncio.create_task(
        service.set_property(pb.SetPropertyRequest(instance="task.2", key="k", value="v"))
    )
    await asyncio.sleep(0)
    assert world.clock.run(1, until=lambda: 2 in task.instances)
    loop.saved.fire()
    assert (await call).version == 1


def is_agent(process):
    """A child has the same command line until it has become the index's program."""
    try:
        return "appmaster.agent" in process.cmdline() and "guard" in process.parent().cmdline()
    except psutil.Error:
        return False
