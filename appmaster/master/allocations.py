"""Passes messages between the pool and the core, and between the pool and the allocator."""

import asyncio
import logging
from functools import partial

from appmaster.core.effects import CancelRequest, RequestContainer
from appmaster.core.events import CoreEvent
from appmaster.engines.allocator import AllocationEnded, Allocator, AllocatorEvent
from appmaster.engines.pool import AllocatorCall, Pool, PoolEffect, ReleaseAllocation, StartAllocation
from appmaster.master.agents import Agents
from appmaster.master.loop import Loop

log = logging.getLogger(__name__)


class Allocations:
    def __init__(self, loop: Loop, allocator: Allocator, agents: Agents) -> None:
        self.pool = Pool(loop.app.running.containers.values(), grows=allocator.grows)
        self._loop, self._allocator, self._agents = loop, allocator, agents
        self._flush_is_due = False
        self._timer: asyncio.TimerHandle | None = None

    def handle(self, input: PoolEffect | AllocatorEvent) -> None:
        if isinstance(input, AllocationEnded) and input.allocation in self.pool:
            log.warning("%s has ended (%s): %s", input.allocation, input.cause, input.detail)
        self.pool.handle(input, self._loop.now)
        if not self._flush_is_due:
            self._flush_is_due = True
            asyncio.get_running_loop().call_soon(self.flush)

    def flush(self) -> None:
        self._flush_is_due = False
        for output in self.pool.take_outputs(self._loop.now):
            if isinstance(output, CoreEvent):
                self._loop.post(output)
                continue
            # A cancel also goes at once, or the allocator would go on looking until the save.
            if isinstance(output, CancelRequest):
                self._allocator.cancel(output.request)
            self._loop.after_save(partial(self._call_allocator, output))
        if self._timer:
            self._timer.cancel()
        if (at := self.pool.wake_at) is not None:
            self._timer = asyncio.get_running_loop().call_later(at - self._loop.now, self.flush)

    def _call_allocator(self, call: AllocatorCall) -> None:
        """While the call waited for the save, its allocation may have gone, or been granted anew."""
        match call:
            case RequestContainer():
                self._allocator.request(call)
            case CancelRequest():
                self._allocator.cancel(call.request)
            case StartAllocation() if call.allocation in self.pool:
                self._allocator.start_agent(call.allocation, call.runnable)
            case ReleaseAllocation() if call.allocation not in self.pool:
                self._agents.dismiss(call.allocation)
                self._allocator.release(call.allocation)
