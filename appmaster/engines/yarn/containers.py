"""A master's containers: starting their agents, giving them back, and knowing that they have ended."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from appmaster.core.types import Cause
from appmaster.engines.allocator import Allocation, AllocationEnded, AllocationGranted, AllocatorEvent
from appmaster.engines.yarn.container_index import ContainerIndex
from appmaster.engines.yarn.sizes import resources_of
from appmaster.errors import AppmasterError
from appmaster.hadoop.ids import format_container
from appmaster.hadoop.proto import yarn_pb2 as yarn
from appmaster.hadoop.scheduler import Scheduler
from appmaster.spec import resources
from appmaster.spec.resources import Resources

Spawn = Callable[[Coroutine[Any, Any, None]], None]
_FLUSH_SECONDS = 0.5  # for an agent to send its last lines of output before YARN kills it
_RELEASE_SECONDS = 1.0  # a released container counts this long at most


class Containers:
    def __init__(
        self,
        scheduler: Scheduler,
        index: ContainerIndex,
        post: Callable[[AllocatorEvent], None],
        spawn: Spawn,
    ) -> None:
        self.held: dict[str, yarn.Container] = {}
        self.total: Resources = {}  # of the containers that YARN still counts
        self._scheduler, self._index, self._post, self._spawn = scheduler, index, post, spawn
        self._counted: dict[str, Resources] = {}
        self._started: set[str] = set()

    def take(self, container: yarn.Container, request: int | None) -> None:
        size = resources_of(container.resource)
        allocation = Allocation(self._hold(container), container.nodeId.host, size, dedicated=True)
        self._post(AllocationGranted(allocation, request))

    def adopt(self, container: yarn.Container) -> None:
        """Take a container that has outlived an earlier master. The pool releases it if no record has it."""
        self._note_started(container, "")
        self.take(container, None)

    def start(
        self, id: str, runnable: str, context: Callable[[yarn.Container], yarn.ContainerLaunchContext]
    ) -> None:
        if container := self.held.get(id):
            self._note_started(container, runnable)
            self._spawn(self._start(container, context(container)))

    def release(self, id: str) -> float:
        """Returns in how many seconds the scheduler should be told."""
        if not (container := self.held.pop(id, None)):
            return 0
        # A restarted ResourceManager never reports the end of a container that had not been started.
        asyncio.get_running_loop().call_later(_RELEASE_SECONDS, self._stop_counting, id)
        if id not in self._started:
            self._scheduler.release(container.id)
            return 0
        self._started.remove(id)
        self._index.note_ended(id)
        asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self._scheduler.release, container.id)
        return _FLUSH_SECONDS

    def ended(self, event: AllocationEnded, node_answers: bool) -> None:
        self._stop_counting(event.allocation)
        self._post(event)
        if not event.confirmed and event.allocation in self.held:
            self._spawn(self._confirm(event, node_answers))

    def _hold(self, container: yarn.Container) -> str:
        id = format_container(container.id)
        self.held[id] = container
        if id not in self._counted:
            self._counted[id] = resources_of(container.resource)
            resources.add(self.total, self._counted[id])
        return id

    def _stop_counting(self, id: str) -> None:
        resources.add(self.total, self._counted.pop(id, {}), -1)

    def _note_started(self, container: yarn.Container, runnable: str) -> None:
        if (id := format_container(container.id)) not in self._started:
            self._started.add(id)
            self._index.note_running(id, container.node_http_address, runnable)

    async def _start(self, container: yarn.Container, context: yarn.ContainerLaunchContext) -> None:
        id, nodes = format_container(container.id), self._scheduler.node_managers
        try:
            if container.HasField("container_token"):
                await nodes.start(container, context)
            elif not await nodes.status(container):
                self._post(AllocationEnded(id, Cause.AGENT_LOST, "the last master died before starting it"))
        except AppmasterError as error:
            self._post(AllocationEnded(id, Cause.NOT_STARTED, str(error), confirmed=False))

    async def _confirm(self, event: AllocationEnded, was_running_there: bool) -> None:
        """Ask the NodeManager whether it has ended. After a restart, it forgets containers that still run."""
        while container := self.held.get(event.allocation):
            with suppress(AppmasterError):
                status = await self._scheduler.node_managers.status(container)
                if status.state == yarn.C_COMPLETE if status else was_running_there:
                    self._post(replace(event, confirmed=True))
                    return
                if not status:
                    return
                was_running_there = True
            await asyncio.sleep(0.2)
