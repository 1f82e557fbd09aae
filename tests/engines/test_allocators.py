"""What every `Allocator` promises. Its engine starts a real master process, which the test then drives."""

import os
import shutil
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Listener
from pathlib import Path

import psutil
import pytest

from appmaster.core.effects import RequestContainer
from appmaster.core.events import CapacityChanged, NodesChanged
from appmaster.core.types import AppState, InstanceId
from appmaster.engines.allocator import AllocationEnded, AllocationGranted
from tests.agent.harness import alive
from tests.kubernetes.support import KubernetesHome
from tests.slurm.support import SlurmHome
from tests.support import wait_until
from tests.support.home import Home

MEMORY = 200 << 20
CLUSTERS = [
    pytest.param("yarn", marks=pytest.mark.hadoop),
    "slurm",
    pytest.param("kubernetes", marks=pytest.mark.kubernetes),
]


class Driver:
    """As a master does, it tells the allocator of each agent that comes or goes."""

    def __init__(self, home, listener):
        self._home, self._listener = home, listener
        self._pids = {}  # of the agents, by allocation
        self.events = []

    def next_master(self, expected=None):
        self._master = self._listener.accept()
        status, self.epoch, spec, self.grows = self._master.recv()
        self.master = self._home.process(status)
        self.runnable, self.events = spec.runnables["w"], []
        for allocation in self._pids:
            self.call("agent_changed", allocation, True)
        self.call("start", expected or {})

    def call(self, *call):
        self._master.send(call)
        while (message := self._receive()) != "done":
            self.events.append(message)

    def expect(self, kind, condition=lambda event: True):
        def found():
            self._catch_up()
            return [each for each in self.events if isinstance(each, kind) and condition(each)]

        self.events.remove(event := wait_until(found, kind.__name__, timeout=90)[0])
        return event

    def allocate(self, id):
        """An allocation, and the first process of its agent."""
        if self.grows:
            self.call("request", RequestContainer(id, InstanceId("w", id), self.runnable, "r"))
        grant = self.expect(AllocationGranted)
        assert grant.request in (id, None)
        self.call("cancel", id)
        self.call("start_agent", allocation := grant.allocation.id, self.runnable)
        wait_until(lambda: self._catch_up() or allocation in self._pids, "the agent to start", timeout=90)
        agent = self._home.process({"container_id": allocation, "pid": self._pids[allocation]})
        wait_until(agent.children, "the agent to get going")
        return grant.allocation, agent

    def _catch_up(self):
        for file in (self._home.folder / "agents").iterdir():
            pid, allocation = file.name.split()
            if allocation not in self._pids:
                self._pids[allocation] = int(pid)
                self.call("agent_changed", allocation, True)
        while self._master.poll():
            self.events.append(self._master.recv())

    def _receive(self):
        assert self._master.poll(90), f"the allocator says no more than {self.events}"
        return self._master.recv()


@pytest.fixture(params=["local", *CLUSTERS])
def home(request, tmp_path):
    if request.param == "slurm":
        home = SlurmHome(request.getfixturevalue("slurm"))
    elif request.param == "kubernetes":
        tmp_path.chmod(0o755)
        home = KubernetesHome(tmp_path, request.getfixturevalue("shared_namespace"))
    else:
        if request.param == "yarn":
            request.getfixturevalue("cluster")
        home = Home(tmp_path, request.param)
    with closing(home):
        yield home


@pytest.fixture
def driver(home):
    (agents := home.folder / "agents").mkdir()
    shutil.copy(Path(__file__).with_name("remote_control.py"), home.folder / "sitecustomize.py")
    python = home.folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{home.folder}" exec "{sys.executable}" "$@"\n')
    section = {home.engine: {"python": str(python)}} if home.engine in ("yarn", "kubernetes") else {}
    spec = home.spec({"w": {"command": "true", "resources": {"memory": MEMORY >> 20}}}, **section)
    folder = os.open(home.folder, os.O_PATH)
    with Listener(f"/proc/self/fd/{folder}/control") as listener:
        for path in (agents, python, home.folder / "control"):
            path.chmod(0o777)  # a cluster runs them as another user
        home("start", spec, "--engine", home.engine, env={"PYTHONPATH": str(home.folder)})
        driver = Driver(home, listener)
        driver.next_master()
        yield driver
    os.close(folder)


def test_an_allocation_from_its_grant_to_each_of_its_ends(driver, home):
    assert driver.epoch == 1
    assert CapacityChanged in map(type, driver.events)
    hosts = {node.host for each in driver.events if isinstance(each, NodesChanged) for node in each.nodes}

    first, agent = driver.allocate(1)
    assert first.size["memory"] >= MEMORY
    assert first.host in hosts or home.engine == "kubernetes"  # a namespace's user may not list the nodes
    for process in (*agent.children(), agent):
        with suppress(psutil.NoSuchProcess):  # the guard exits by itself once its child has
            process.kill()
    driver.call("agent_changed", first.id, False)
    assert driver.expect(AllocationEnded, lambda end: end.allocation == first.id).confirmed
    driver.call("release", first.id)

    second, agent = driver.allocate(2)
    assert second.id != first.id
    driver.call("abandon", second.id)
    assert driver.expect(AllocationEnded, lambda end: end.allocation == second.id).confirmed
    driver.call("release", second.id)
    wait_until(lambda: not alive([agent]), "the abandoned agent to end")


def test_the_next_master_is_told_what_has_survived_and_leaves_nothing(driver, home):
    kept, agent = driver.allocate(1)
    driver.master.kill()
    driver.next_master({kept.id: kept.host, "never-there-1": kept.host})
    assert driver.epoch == 2 and alive([agent])
    assert AllocationGranted(kept) in driver.events
    assert driver.expect(AllocationEnded).allocation == "never-there-1"
    assert AllocationEnded not in map(type, driver.events)

    driver.call("finish", AppState.STOPPED, "enough")
    wait_until(lambda: not alive([agent, driver.master]) and not home.json("list"), "the end")
