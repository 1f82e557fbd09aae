"""The master's side of the local engine: one allocation, which is this machine, for each agent in turn."""

import asyncio
import logging
import os
import re
import time
from functools import partial
from pathlib import Path

from msgspec import json
from msgspec.structs import replace

from appmaster.core.effects import RequestContainer
from appmaster.core.events import CapacityChanged, EngineFailed, NodesChanged, StopRequested
from appmaster.core.types import AppState, Capacity, Cause, ClusterNode
from appmaster.engines.allocator import Allocation, AllocationEnded, AllocationGranted, MasterHost, Startup
from appmaster.engines.kept_exits import KeptExits
from appmaster.engines.local import daemons
from appmaster.engines.local.layout import HOST, Layout, LocalSettings
from appmaster.engines.manifest import Manifest
from appmaster.errors import UnavailableError
from appmaster.host.files import write_atomically
from appmaster.host.tasks import background
from appmaster.link.agent_config import AgentConfig
from appmaster.packaging.folder_store import FolderStore
from appmaster.spec.model import Runnable, Spec
from appmaster.store import Records, Store
from appmaster.store.sqlite import SqliteStore

log = logging.getLogger(__name__)
_QUIT_TIMEOUT = 6.0


class LocalAllocator:
    grows = False
    master_register = None
    _agent_keeper: asyncio.Task[None]

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self.renewed_files: dict[str, bytes] = {}
        self._layout = Layout(folder)
        self._capacity = manifest.settings_as(LocalSettings).capacity
        self._agent = AgentConfig.read(self._layout.agent_config)
        self._socket = _socket_path(self._layout)

    @property
    def confirmed(self) -> float:
        return time.monotonic()  # this master holds the lock that the next one needs

    def take_over(self) -> tuple[Store, int, Records]:
        store = SqliteStore(self._layout.store)
        return store, *store.take_over()

    def master_host(self, spec: Spec) -> MasterHost:
        outputs = partial(FolderStore, self._layout.outputs)
        return MasterHost(HOST, socket=self._socket, outputs=outputs, sees_workdirs=True)

    async def start(self, startup: Startup) -> None:
        self._post = startup.post
        if self._layout.address() != startup.address:
            write_atomically(self._layout.master_file, json.encode(startup.address))
        self._layout.queued_mark.unlink(missing_ok=True)
        self._post(NodesChanged((ClusterNode(HOST),)))
        self._post(CapacityChanged(Capacity(self._capacity)))
        for agent in startup.expected.keys() - {self._agent.id}:
            self._report_lost(agent, "its agent ended while no master ran")
        self._post(AllocationGranted(Allocation(self._agent.id, HOST, self._capacity)))
        self._agent_keeper = background(self._keep_agent())
        background(self._watch_folder())

    def agent_changed(self, allocation: str, connected: bool) -> None:
        """The agent's lock tells whether it lives."""

    def request(self, request: RequestContainer) -> None:
        """There is nothing more to get."""

    def cancel(self, request: int) -> None:
        """Nothing is ever requested."""

    def start_agent(self, allocation: str, runnable: Runnable) -> None:
        """The agent runs before its allocation is granted."""

    def release(self, allocation: str) -> None:
        """Only a dead agent's allocation is released, and nothing is left of that."""

    def abandon(self, allocation: str) -> None:
        if allocation == self._agent.id:
            background(asyncio.to_thread(daemons.kill_agent, self._layout))

    def report_progress(self, fraction: float) -> None:
        """There is no cluster to tell."""

    async def finish(self, state: AppState, reason: str) -> None:
        self._layout.end(state, reason)
        await asyncio.wait([self._agent_keeper], timeout=_QUIT_TIMEOUT)
        if not self._agent_keeper.done():
            await asyncio.to_thread(daemons.kill_agent, self._layout)
            await self._agent_keeper

    async def _watch_folder(self) -> None:
        """An application that no command can reach must not run on."""
        layout = self._layout
        while layout.may_run or layout.ending():
            unreachable = not (os.path.exists(self._socket) and layout.master_file.exists())
            await asyncio.sleep(2)  # the rest of the folder may be about to go too
            if unreachable and layout.may_run:
                raise UnavailableError(
                    "the master's socket or address was deleted; the next master makes it anew"
                )
        self._post(StopRequested(f"its folder {layout.folder} was deleted"))

    async def _keep_agent(self) -> None:
        """Replace each agent that dies. Returns when one is dead and none is wanted."""
        budget = daemons.RestartBudget()
        while True:
            lock = await self._agent_death()
            try:
                await asyncio.to_thread(daemons.kill_strays, self._layout)
                if self._layout.ending():
                    return
                complaints = self._layout.last_complaints("agent")
                self._report_lost(
                    self._agent.id,
                    f"its agent ended: {complaints[-1].partition(' ERROR ')[2] or complaints[-1]}"
                    if complaints
                    else "its agent died",
                )
                if not self._layout.may_run:  # the folder was deleted
                    return
                log.warning("%s has died", self._agent.id)
                if not budget.spend():
                    self._post(EngineFailed(f"the agent keeps dying{self._layout.evidence('agent')}"))
                    return
                await self._start_agent(lock)
            finally:
                os.close(lock)

    async def _agent_death(self) -> int:
        loop = asyncio.get_running_loop()
        lock: asyncio.Future[int] = loop.create_future()
        daemons.on_death(self._layout, "agent", lambda held: loop.call_soon_threadsafe(lock.set_result, held))
        return await lock

    async def _start_agent(self, lock: int) -> None:
        """A full disk or process table may clear up, so this tries for as long as the application lives."""
        from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

        self._agent = replace(self._agent, id=daemons.new_agent_id())
        retrying = AsyncRetrying(retry=retry_if_exception_type(OSError), wait=wait_exponential(0.1, max=2.0))
        async for attempt in retrying:
            with attempt:
                if self._layout.may_run:
                    write_atomically(self._layout.agent_config, self._agent.encode())
                    daemons.spawn(self._layout, "agent", lock)
                    self._post(AllocationGranted(Allocation(self._agent.id, HOST, self._capacity)))

    def _report_lost(self, agent: str, detail: str) -> None:
        # Exits first: a job that succeeded while no master listened must not count as lost, and run again.
        for report in KeptExits(self._layout.exits / agent).read():
            self._post(report)
        self._post(AllocationEnded(agent, Cause.AGENT_LOST, detail))


connect = LocalAllocator


def _socket_path(layout: Layout) -> str:
    """A socket's path has at most 107 bytes, and gRPC reads it as a URI. Through /proc any folder will do."""
    path = f"{layout.folder}/master.sock"
    if re.fullmatch(r"[\w./-]{1,100}", path, re.ASCII):
        return path
    # The name has a part of the id, or a stale address could lead to another master with the same pid.
    return f"/proc/{os.getpid()}/fd/{os.open(layout.folder, os.O_PATH)}/{layout.id[-8:]}.sock"
