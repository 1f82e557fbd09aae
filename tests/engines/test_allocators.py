"""What every `Allocator` promises. Its engine starts a real master process, which the test then drives."""

import os
import signal
import sys
import uuid
from contextlib import closing, suppress
from multiprocessing.connection import Listener
from pathlib import Path

import psutil
import pytest

import appmaster
from appmaster.core.effects import RequestContainer
from appmaster.core.events import CapacityChanged, NodesChanged
from appmaster.core.types import AppState, InstanceId
from appmaster.engines.allocator import AllocationEnded, AllocationGranted
from appmaster.engines.submission import attach
from appmaster.host.home import list_entries
from tests.agent.harness import alive
from tests.support import wait_until
from tests.support.home import Home

MEMORY = 200 << 20


class Driver:
    def __init__(self, listener, agents):
        self._listener, self._agents, self._seen = listener, agents, set()
        self.events = []

    def next_master(self, expected=None):
        self._master = self._listener.accept()
        self.pid, self.epoch, spec, self.grows = self._master.recv()
        self.runnable, self.events = spec.runnables["w"], []
        self.call("start", expected or {})

    def call(self, *call):
        self._master.send(call)
        while (message := self._receive()) != "done":
            self.events.append(message)

    def expect(self, kind, condition=lambda event: True):
        while not (found := [each for each in self.events if isinstance(each, kind) and condition(each)]):
            self.events.append(self._receive())
        self.events.remove(found[0])
        return found[0]

    def request(self, id):
        self.call("request", RequestContainer(id, InstanceId("w", id), self.runnable, "r"))

    def allocate(self, id):
        """An allocation, and the first process of its agent."""
        if self.grows:
            self.request(id)
        grant = self.expect(AllocationGranted)
        assert grant.request == (id if self.grows else None)
        self.call("start_agent", grant.allocation.id, self.runnable)
        (pid,) = wait_until(lambda: set(os.listdir(self._agents)) - self._seen, "the agent to start")
        self._seen.add(pid)
        agent = psutil.Process(int(pid))
        wait_until(agent.children, "the agent to get going")
        return grant.allocation, agent

    def _receive(self):
        assert self._master.poll(90), f"the allocator says no more than {self.events}"
        return self._master.recv()


@pytest.fixture(params=["local", pytest.param("yarn", marks=pytest.mark.hadoop)])
def engine(request):
    if request.param == "yarn":
        request.getfixturevalue("cluster")
    return request.param


@pytest.fixture
def driver(engine, tmp_path):
    (agents := tmp_path / "agents").mkdir()
    variables = {
        "PYTHONPATH": str(Path(__file__).with_name("remote_control")),
        "REMOTE_CONTROL": uuid.uuid4().hex,
        "REMOTE_CONTROL_AGENTS": str(agents),
    }
    python = tmp_path / "python"
    exports = " ".join(f"{name}='{value}'" for name, value in variables.items())
    python.write_text(f'#!/bin/sh\nexport {exports}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    runnable = {"command": "true", "resources": {"memory": MEMORY >> 20}}
    with (
        Listener(f"\0{variables['REMOTE_CONTROL']}") as listener,
        closing(Home(tmp_path, engine)) as home,
        home.entered(),
    ):
        os.environ.update(variables)
        app = appmaster.start(
            {"name": "app", "runnables": {"w": runnable}, "yarn": {"python": str(python)}}, engine=engine
        )
        driver = Driver(listener, agents)
        try:
            driver.next_master()
            yield driver
        finally:
            attach(next(entry for entry in list_entries() if entry.id == app.id)).kill()


def test_an_allocation_from_its_grant_to_each_of_its_ends(driver):
    assert driver.epoch == 1
    assert {type(each) for each in driver.events} >= {NodesChanged, CapacityChanged}
    hosts = {node.host for node in driver.expect(NodesChanged).nodes}

    first, agent = driver.allocate(1)
    assert first.host in hosts and first.size["memory"] >= MEMORY
    for process in (*agent.children(), agent):
        with suppress(psutil.NoSuchProcess):  # the guard exits by itself once its child has
            process.kill()
    assert driver.expect(AllocationEnded, lambda end: end.allocation == first.id).confirmed
    driver.call("release", first.id)

    second, agent = driver.allocate(2)
    assert second.id != first.id
    driver.call("abandon", second.id)
    assert driver.expect(AllocationEnded, lambda end: end.allocation == second.id).confirmed
    driver.call("release", second.id)
    wait_until(lambda: not alive([agent]), "the abandoned agent to end")


def test_the_next_master_is_told_what_has_survived_and_leaves_nothing(driver):
    kept, agent = driver.allocate(1)
    os.kill(driver.pid, signal.SIGKILL)
    driver.next_master({kept.id: kept.host, "never-there": kept.host})
    assert driver.epoch == 2 and alive([agent])
    assert AllocationGranted(kept) in driver.events
    assert [each.allocation for each in driver.events if isinstance(each, AllocationEnded)] == ["never-there"]

    driver.call("finish", AppState.STOPPED, "enough")
    (entry,) = list_entries()
    wait_until(lambda: not attach(entry).locate().alive and not alive([agent]), "the end")
