"""What runs where, looked up from any side."""

from graphlib import TopologicalSorter

from appmaster.core.bitset import Bitset
from appmaster.core.records import Attempt, Container, InstanceRecord
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import InstanceId, Target
from appmaster.errors import NotFoundError


class RunningContainers:
    """An index belongs to the slot, not to the container: a retry of shard 7 comes back as shard 7."""

    def __init__(self) -> None:
        self.runnables: dict[str, RunnableState] = {}  # in start order
        self.containers: dict[str, Container] = {}
        self.by_agent: dict[str, dict[str, Container]] = {}
        self.by_serial: dict[int, tuple[InstanceRecord, Attempt]] = {}

    def instance(self, instance: InstanceId) -> InstanceRecord:
        return self.runnables[instance.runnable].instances[instance.number]

    def agent_of(self, attempt: Attempt) -> str:
        return self.containers[attempt.container].agent

    def find(self, name: str) -> RunnableState:
        """The runnable that a user names."""
        if name not in self.runnables or self.runnables[name].record.removed:
            raise NotFoundError(f"there is no runnable {name!r}; there are: {', '.join(self.runnables)}")
        return self.runnables[name]

    def select(self, target: Target) -> list[RunnableState]:
        """The runnables that a user's target touches."""
        if target.runnable is None:
            return list(self.runnables.values())
        runnable = self.find(target.runnable)
        wanted = runnable.record.wanted
        if (absent := target.first_outside(wanted)) is not None:
            have = f"its indexes are {wanted}" if wanted else "it has no instances"
            raise NotFoundError(f"there is no {runnable.name}.{absent}; {have}")
        return [runnable]

    def add(self, container: Container) -> None:
        self.containers[container.id] = container
        self.by_agent.setdefault(container.agent, {})[container.id] = container
        runnable = self.runnables[container.instance.runnable]
        if container.prefetched:
            runnable.prefetched |= Bitset.of(container.prefetched.values())
        nodes = runnable.nodes
        nodes.containers[container.host] += 1
        nodes.idle.pop(container.host, None)

    def remove(self, container: Container) -> None:
        del self.containers[container.id]
        del self.by_agent[container.agent][container.id]
        if not self.by_agent[container.agent]:
            del self.by_agent[container.agent]
        nodes = self.runnables[container.instance.runnable].nodes
        nodes.containers[container.host] -= 1
        if not nodes.containers[container.host]:
            del nodes.containers[container.host]
            nodes.idle[container.host] = None

    def sort(self) -> None:
        """Order the runnables so that each is one level above the highest that it waits for."""
        runnables = self.runnables
        waits = {
            name: [each for each in one.spec.after if each in runnables] for name, one in runnables.items()
        }
        for name in TopologicalSorter(waits).static_order():
            runnable = runnables[name]
            runnable.order.level = max((runnables[each].order.level + 1 for each in waits[name]), default=0)
            runnable.order.dependents, runnable.order.consumers = [], []
            runnable.order.maybe_unmet, runnable.order.maybe_hopeless = set(waits[name]), set(waits[name])
            referred = {reference.owner for reference in runnable.references.used}
            for dependency in waits[name]:
                runnables[dependency].order.dependents.append(runnable)
                if dependency in referred:
                    runnables[dependency].order.consumers.append(runnable)
        self.runnables = dict(sorted(runnables.items(), key=lambda item: item[1].order.level))
