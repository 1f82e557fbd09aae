"""Carves the core's containers, each with GPUs of its own, out of an allocator's allocations.

The oldest request that fits gets the room, a service's before a job's, also that of a container which was
just released. What fits nowhere is asked of the allocator, and what stays idle goes back. Like the core, the
pool does no I/O and reads no clock. It saves nothing: a new master rebuilds it from the core's containers.
"""

import heapq
from collections import OrderedDict
from collections.abc import Iterable
from itertools import count, islice
from typing import NamedTuple

from msgspec import Struct

from appmaster.core.effects import CancelRequest, ReleaseContainer, RequestContainer, StartAgent
from appmaster.core.events import ContainerEnded, ContainerExpiring, ContainerGranted, CoreEvent, NodesChanged
from appmaster.core.records import Container
from appmaster.core.types import ClusterNode, Seconds
from appmaster.engines.allocator import (
    Allocation,
    AllocationEnded,
    AllocationExpiring,
    AllocationGranted,
    AllocatorEvent,
)
from appmaster.spec import resources
from appmaster.spec.model import Runnable
from appmaster.spec.resources import Resources

IDLE: Seconds = 1.0  # how long an empty allocation is kept, while no request waits for the cluster
DECLINED: Seconds = 1.0  # how long an allocation is not offered again to a runnable that did not take it

PoolEffect = RequestContainer | CancelRequest | StartAgent | ReleaseContainer


class StartAllocation(Struct, frozen=True):
    """Start the allocation's agent."""

    allocation: str
    runnable: Runnable


class ReleaseAllocation(Struct, frozen=True):
    allocation: str


AllocatorCall = RequestContainer | CancelRequest | StartAllocation | ReleaseAllocation
"""To be made only once the frames that led to it are saved."""
Output = CoreEvent | AllocatorCall


class _Purpose(NamedTuple):
    """Containers with the same purpose can use the same dedicated allocation."""

    runnable: str
    revision: str


class _Demand(NamedTuple):
    """Requests with the same demand fit in the same places, so only the oldest of them is ever tried."""

    purpose: _Purpose
    hosts: tuple[str, ...]
    racks: tuple[str, ...]
    gang: str
    fresh: bool


class _Held(Struct):
    id: str
    allocation: Allocation | None = None  # None until the allocator has confirmed a recovered one
    purpose: _Purpose | None = None  # of its first container
    containers: dict[str, Resources] = {}
    used: Resources = {}
    gpus: dict[str, tuple[int, ...]] = {}  # by container, if it has any
    started: bool = False
    ended: bool = False
    expiring: bool = False
    declined_by: set[str] = set()  # runnables
    full_for: set[_Purpose] = set()  # remembered until a container leaves, so that searches skip it


class Pool:
    def __init__(self, containers: Iterable[Container], *, grows: bool) -> None:
        self._grows = grows
        self._held: dict[str, _Held] = {}
        self._open: dict[str, _Held] = {}  # those that may have room
        self._hosting: dict[str, _Held] = {}  # by container
        self._untaken: dict[str, str] = {}  # containers that the core has yet to start -> their runnables
        self._nodes: dict[str, ClusterNode] = {}
        self._waiting: dict[int, RequestContainer] = {}
        self._queues: dict[_Demand, OrderedDict[int, RequestContainer]] = {}
        self._unasked: dict[int, RequestContainer] = {}  # waiting, and not passed to the allocator yet
        self._idle_until: dict[str, Seconds] = {}  # by allocation, the earliest first
        self._declined_until: dict[str, Seconds] = {}  # likewise
        self._fresh: set[str] = set()  # granted since the last `take_outputs`
        self._changed = False
        self._outputs: list[Output] = []
        for container in containers:
            held = self._held.setdefault(container.agent, _Held(container.agent))
            self._add(
                held,
                container.id,
                container.resources,
                container.gpus,
                _Purpose(container.instance.runnable, container.revision),
            )
            held.started |= container.agent_seen
            held.ended |= bool(container.lost)
            held.expiring |= container.leave_at is not None

    def __contains__(self, allocation: str) -> bool:
        return allocation in self._held

    @property
    def wake_at(self) -> Seconds | None:
        """When to call `take_outputs` again, even if nothing happens."""
        firsts = (next(iter(times.values())) for times in (self._idle_until, self._declined_until) if times)
        return min(firsts, default=None)

    def handle(self, input: PoolEffect | AllocatorEvent, now: Seconds) -> None:
        match input:
            case RequestContainer():
                self._waiting[input.request] = self._unasked[input.request] = input
                self._queues.setdefault(_demand_of(input), OrderedDict())[input.request] = input
                self._changed = True
            case CancelRequest():
                self._stop_waiting(input.request, cancel=True)
            case StartAgent():
                self._start(input)
            case ReleaseContainer():
                self._release(input.container, now)
            case AllocationGranted():
                self._granted(input, now)
            case AllocationExpiring():
                self._expiring(input)
            case AllocationEnded():
                self._ended(input)
            case NodesChanged():
                self._nodes.update((node.host, node) for node in input.nodes)
                self._changed = True
                self._outputs.append(input)
            case _:
                self._outputs.append(input)

    def take_outputs(self, now: Seconds) -> list[Output]:
        """Call it after a batch of inputs, so that a release and the request that follows it meet."""
        for id in _take_due(self._declined_until, now):
            self._held[id].declined_by.clear()
            self._changed = True
        if self._changed:
            self._changed = False
            for held in list(self._open.values()) if self._waiting else ():
                self._fill(held)
                if not self._waiting:
                    break
        self._fresh.clear()
        if self._grows:
            self._outputs += self._unasked.values()
            self._unasked = {}
        # While a request waits, an allocation that is of no use to it may be what keeps the cluster full.
        for id in _take_due(self._idle_until, float("inf") if self._waiting else now):
            self._give_back(self._held[id])
        outputs, self._outputs = self._outputs, []
        return outputs

    def _granted(self, event: AllocationGranted, now: Seconds) -> None:
        allocation = event.allocation
        held = self._held.setdefault(allocation.id, _Held(allocation.id))
        if held.allocation or held.ended:
            return
        held.allocation = allocation
        if not held.containers:
            self._fresh.add(held.id)
        if request := self._waiting.get(event.request or 0):
            self._carve(held, request, cancel=False)
        self._note_room(held, now)

    def _expiring(self, event: AllocationExpiring) -> None:
        if not (held := self._held.get(event.allocation)):
            return
        held.expiring = True
        self._open.pop(held.id, None)
        self._outputs += [ContainerExpiring(id, event.left) for id in held.containers]
        if not held.containers:
            self._give_back(held)

    def _ended(self, event: AllocationEnded) -> None:
        if not (held := self._held.get(event.allocation)):
            return
        held.ended = True
        self._open.pop(held.id, None)
        self._outputs += [
            ContainerEnded(id, event.cause, event.detail, event.confirmed) for id in held.containers
        ]
        if not held.containers:
            self._give_back(held)

    def _start(self, order: StartAgent) -> None:
        self._untaken.pop(order.container, None)
        held = self._hosting.get(order.container)
        if held and not (held.started or held.ended):
            held.started = True
            self._outputs.append(StartAllocation(held.id, order.runnable))

    def _release(self, container: str, now: Seconds) -> None:
        if not (held := self._hosting.pop(container, None)):
            return
        resources.add(held.used, held.containers.pop(container), -1)
        held.gpus.pop(container, None)
        held.full_for.clear()
        # The core did not want it there. Offered again at once, it would be declined for ever.
        if (runnable := self._untaken.pop(container, None)) and self._grows:
            held.declined_by.add(runnable)
            self._declined_until.setdefault(held.id, now + DECLINED)
        self._note_room(held, now)

    def _note_room(self, held: _Held, now: Seconds) -> None:
        """After a grant or a release."""
        allocation = held.allocation
        usable = (
            allocation and not (held.ended or held.expiring) and (held.purpose or not allocation.dedicated)
        )
        if allocation and usable and not (allocation.dedicated and held.containers):
            self._open[held.id], self._changed = held, True
        if not held.containers and not usable:
            self._give_back(held)
        elif allocation and not held.containers and self._grows:
            self._idle_until[held.id] = now + (IDLE if allocation.linger is None else allocation.linger)

    def _fill(self, held: _Held) -> None:
        turns = [self._turn_of(demand) for demand in self._queues if self._suits(held, demand)]
        heapq.heapify(turns)
        while turns and held.id in self._open:
            _, request, demand = heapq.heappop(turns)
            if not self._has_room(held, self._waiting[request]):
                held.full_for.add(demand.purpose)
                continue
            self._carve(held, self._waiting[request], cancel=True)
            if demand in self._queues:
                heapq.heappush(turns, self._turn_of(demand))

    def _turn_of(self, demand: _Demand) -> tuple[bool, int, _Demand]:
        """Services go first, or one that an update replaces would be down while a job's whole queue runs."""
        oldest = next(iter(self._queues[demand].values()))
        return oldest.runnable.kind == "job", oldest.request, demand

    def _suits(self, held: _Held, demand: _Demand) -> bool:
        assert held.allocation
        if demand.purpose in held.full_for:
            return False
        host = held.allocation.host
        node = self._nodes.get(host) or ClusterNode(host)
        return (
            node.usable
            and (not held.allocation.dedicated or held.purpose == demand.purpose)
            and demand.purpose.runnable not in held.declined_by
            and held.allocation.gang in (None, demand.gang)
            and (not demand.fresh or held.id in self._fresh or not self._grows)
            and (host in demand.hosts if demand.hosts else not demand.racks or node.rack in demand.racks)
        )

    def _has_room(self, held: _Held, request: RequestContainer) -> bool:
        assert held.allocation
        return held.allocation.dedicated or not resources.lacking(
            request.runnable.resources, {"gpus": 0, **held.allocation.size}, held.used
        )

    def _carve(self, held: _Held, request: RequestContainer, *, cancel: bool) -> None:
        assert held.allocation
        # A request's id is never used twice, not even by a later master.
        id, size = f"c{request.request}", request.runnable.resources
        if held.allocation.dedicated:
            # Its first container has the name under which the cluster's own tools know it.
            id, size = f"{held.id}-{request.request}" if held.purpose else held.id, held.allocation.size
            self._open.pop(held.id, None)
        self._stop_waiting(request.request, cancel=cancel)
        gpus = _free_gpus(held, int(request.runnable.resources.get("gpus", 0)))
        self._add(held, id, size, gpus, _demand_of(request).purpose)
        self._untaken[id] = request.instance.runnable
        self._outputs.append(ContainerGranted(request.request, id, held.id, held.allocation.host, size, gpus))

    def _add(
        self, held: _Held, container: str, size: Resources, gpus: tuple[int, ...], purpose: _Purpose
    ) -> None:
        self._hosting[container], held.containers[container] = held, size
        if gpus:
            held.gpus[container] = gpus
        held.purpose = held.purpose or purpose
        resources.add(held.used, size)
        self._idle_until.pop(held.id, None)

    def _stop_waiting(self, id: int, *, cancel: bool) -> None:
        if not (request := self._waiting.pop(id, None)):
            return
        queue = self._queues[demand := _demand_of(request)]
        del queue[id]
        if not queue:
            del self._queues[demand]
        if not self._unasked.pop(id, None) and cancel:
            self._outputs.append(CancelRequest(id))

    def _give_back(self, held: _Held) -> None:
        for by_allocation in (self._held, self._open, self._idle_until, self._declined_until):
            by_allocation.pop(held.id, None)
        self._outputs.append(ReleaseAllocation(held.id))


def _demand_of(request: RequestContainer) -> _Demand:
    name = request.instance.runnable
    gang = name if request.runnable.gang else ""
    return _Demand(_Purpose(name, request.revision), request.hosts, request.racks, gang, request.fresh)


def _free_gpus(held: _Held, wanted: int) -> tuple[int, ...]:
    """The lowest positions that no container has. Neighbouring devices often share the faster link."""
    if not wanted:
        return ()
    taken = set().union(*held.gpus.values())
    return tuple(islice((position for position in count() if position not in taken), wanted))


def _take_due(times: dict[str, Seconds], now: Seconds) -> list[str]:
    due = []
    for id, at in times.items():
        if at > now:
            break
        due.append(id)
    for id in due:
        del times[id]
    return due
