"""What a master knows of the cluster: its nodes, and how much of it the application can count on."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from math import gcd

from appmaster.core.types import Capacity, ClusterNode
from appmaster.engines.yarn.queue_share import free_for, guaranteed, is_fair
from appmaster.engines.yarn.recent_minimum import RecentMinimum
from appmaster.engines.yarn.sizes import AGENT_MEMORY, MIB, UNSTATED_MEMORY
from appmaster.errors import AppmasterError
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.identity import Identity
from appmaster.hadoop.proto import yarn_pb2 as yarn
from appmaster.hadoop.resource_manager import ResourceManager
from appmaster.spec import resources
from appmaster.spec.resources import Resources

_CONNECT_TIMEOUT = 5.0


class ClusterInfo:
    def __init__(self, config: Configuration, label: str, master_size: Resources) -> None:
        self.counts_only_memory = True  # as CapacityScheduler does by default
        self.is_fair = False
        self._config, self._master_size = config, master_size
        self._partition = label  # the label that our requests have, if any
        self._exclusive_labels: set[str] = set()
        self._nodes: dict[str, ClusterNode] = {}
        self._health_reports: dict[str, str] = {}
        self._share: Resources = {}  # what the queue gives us, without the master's own container
        self._with_headroom, self._with_free_room = RecentMinimum(), RecentMinimum()
        self._step = int(config.get("yarn.scheduler.minimum-allocation-mb") or 1024)

    async def look(self, identity: Identity, queue: str, held: Resources) -> tuple[ClusterNode, ...]:
        """Read the queue, and return the nodes that are new. `held` is what our containers have.

        With expired credentials it learns nothing. Nodes are then learnt as they change.
        """
        with suppress(AppmasterError), ResourceManager(self._config, identity) as manager:
            own_queue = await manager.queue(queue) or yarn.QueueInfo()
            self._partition = self._partition or own_queue.defaultNodeLabelExpression
            reports = await manager.nodes()
            if any(node.node_labels for node in reports):
                self._exclusive_labels = {label.name for label in await manager.labels() if label.isExclusive}
            share = guaranteed(own_queue, self._partition, reports)
            resources.add(share, self._master_size, -1)
            if is_fair(own_queue):
                self._step = self._step if self.is_fair else _fair_step(self._config)
                self.is_fair = True
                free = await free_for(manager, own_queue, reports)
                share = _largest(share, self._with_free_room.update(resources.total([held, free])))
            self._share = share
            # Changes of a known node come with the heartbeat, which may be newer than these reports.
            return self.note([node for node in reports if node.nodeId.host not in self._nodes])
        return ()

    def other_hosts(self, host: str) -> list[str]:
        """A few usable nodes besides this one."""
        return list(islice((name for name, node in self._nodes.items() if name != host and node.usable), 2))

    def note(self, reports: Iterable[yarn.NodeReport]) -> tuple[ClusterNode, ...]:
        changed = {}
        # A NodeManager that restarts on another port is gone and running at once.
        for report in sorted(filter(self._is_ours, reports), key=lambda it: it.node_state == yarn.NS_RUNNING):
            host = report.nodeId.host
            unhealthy = report.node_state == yarn.NS_UNHEALTHY
            self._health_reports[host] = (
                f"{host} is unhealthy: {report.health_report[:300]}" if unhealthy else ""
            )
            changed[host] = ClusterNode(host, report.rackName, report.node_state == yarn.NS_RUNNING)
        self._nodes |= changed
        return tuple(changed.values())

    def rack(self, host: str) -> str:
        return self._nodes[host].rack if host in self._nodes else "/default-rack"

    def is_usable(self, host: str) -> bool:
        return host in self._nodes and self._nodes[host].usable

    def health_report(self, host: str) -> str:
        """What a node that has taken itself out of service says is wrong."""
        return self._health_reports.get(host, "")

    def capacity(self, held: Resources, headroom: Resources, granted: Iterable[yarn.Container]) -> Capacity:
        """`held` is what our containers have, and `headroom` what the scheduler says it would add."""
        self._step = gcd(self._step, *(container.resource.memory for container in granted))
        step: Resources = {"memory": self._step * MIB, "cpus": 1}
        # Beyond a queue's guarantee, CapacityScheduler shows one step at a time, and waiting for each would
        # be slow. One step is safe: while room is kept for another runnable, nothing else fits into it.
        next_step = {name: min(size, headroom.get(name, 0)) for name, size in step.items()}
        lasting = self._with_headroom.update(resources.total([held, headroom]))
        total = _largest(lasting, resources.total([held, next_step]), self._share)
        return Capacity(
            {"memory": total["memory"]} if self.counts_only_memory else total,
            overhead={"memory": AGENT_MEMORY},
            step=step,
            elastic=True,
            defaults={"memory": UNSTATED_MEMORY, "cpus": 1},
        )

    def _is_ours(self, node: yarn.NodeReport) -> bool:
        """A node with a label that is not exclusive also takes requests without a label."""
        if self._partition:
            return self._partition in node.node_labels
        return self._exclusive_labels.isdisjoint(node.node_labels)


async def silent_among(addresses: set[str]) -> set[str]:
    """The `host:port` addresses that take no connection."""

    async def connect(address: str) -> None:
        host, _, port = address.rpartition(":")
        with suppress(OSError):
            _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), _CONNECT_TIMEOUT)
            writer.close()
            silent.remove(address)

    silent = set(addresses)
    await asyncio.gather(*map(connect, addresses))
    return silent


def _largest(*vectors: Resources) -> Resources:
    largest: Resources = {}
    for vector in vectors:
        resources.raise_to(largest, vector)
    return largest


def _fair_step(config: Configuration) -> int:
    """FairScheduler rounds a container's MiB up to this, not to a multiple of the minimum."""
    older = config.get("yarn.scheduler.increment-allocation-mb")
    step = config.get("yarn.resource-types.memory-mb.increment-allocation") or older
    return int(step) if step.isdigit() else 1024
