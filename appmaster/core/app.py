"""All state of an application, with the marks that say what to reconcile and what to save."""

from collections.abc import Iterable

from appmaster.core.bitset import Bitset
from appmaster.core.combinations import CombinationTable
from appmaster.core.effects import Effect, Forgotten, RunnableForgotten, Transition
from appmaster.core.reasons import Reason
from appmaster.core.records import AppRecord, Container, InstanceRecord, RunnableRecord, Update
from appmaster.core.registry import RunningContainers
from appmaster.core.runnable_state import PendingRequest, RunnableState
from appmaster.core.timers import WHOLE_RUNNABLE, Timers
from appmaster.core.types import AppState, Capacity, ClusterNode, InstanceId, InstanceState, Seconds
from appmaster.spec.model import Runnable, Spec

SETTLE: Seconds = 0.25  # changed addresses apply after this much quiet,
SETTLE_AT_MOST: Seconds = 2.0  # or this long after the first change


class App:
    def __init__(self, id: str, spec: Spec) -> None:
        self.id = id
        self.spec = spec
        self.record = AppRecord()
        self.update: Update | None = None
        self.running = RunningContainers()
        self.applied: dict[str, None] = {}  # digests of recent request ids, the oldest first

        self.started = False  # until `MasterStarted`, facts are recorded and nothing is decided
        self.now: Seconds = 0.0
        self.last_master_seen: Seconds = 0.0  # the time of the last save before this master
        self.nodes: dict[str, ClusterNode] = {}
        self.silent_hosts: dict[str, Seconds] = {}  # when an agent fell silent there, if none connected since
        self.capacity = Capacity()
        self.requests: dict[int, PendingRequest] = {}
        self.request_reasons: dict[str, str] = {}  # see `RequestsExplained`
        self.connected: dict[str, set[str]] = {}  # agent -> the revisions that it has been sent
        self.addresses: dict[str, str] = {}  # connected agent -> where its instances listen
        self.short_of_room: dict[str, RunnableState] = {}  # to reconcile when capacity may have come free
        self.incomplete_gangs: dict[str, RunnableState] = {}  # to reconcile when a container comes or goes
        self.not_up: set[str] = set()  # the runnables that keep a starting application from running
        self.timers = Timers()

        self.effects: list[Effect] = []
        self.unsaved: dict[str, object] = {}  # key -> its record, or None to delete it
        self.unsaved_instances: dict[InstanceId, InstanceRecord | None] = {}  # their keys are made at a save
        self.dirty_instances: dict[InstanceId, InstanceRecord] = {}
        self.dirty_runnables: dict[str, RunnableState] = {}
        self.dirty = False

    @property
    def updating(self) -> Update | None:
        return self.update if self.update and self.update.previous else None

    @property
    def is_ending(self) -> bool:
        return self.record.outcome is not None

    def next_serial(self) -> int:
        self.record.serial += 1
        self.unsaved["app"] = self.record
        return self.record.serial

    def set_spec(self, spec: Spec) -> None:
        self.spec = self.unsaved["spec"] = spec

    def set_update(self, update: Update | None) -> None:
        """Also after any change of it."""
        self.update = self.unsaved["update"] = update

    def set_state(self, state: AppState, reason: str, log_tail: str = "") -> None:
        record = self.record
        if (state, reason) != (record.state, record.reason):
            self.effects.append(Transition(None, record.state, state, reason))
            record.state, record.reason, record.log_tail = state, reason, log_tail
            self.unsaved["app"] = record

    def add_to_history(self, news: str) -> None:
        """For something that changes no state."""
        self.effects.append(Transition(None, self.record.state, self.record.state, news))

    def define(self, spec: Runnable) -> RunnableState:
        """Add a runnable, or give one a new definition."""
        if runnable := self.running.runnables.get(spec.name):
            runnable.define(spec)
        else:
            runnable = self.running.runnables[spec.name] = RunnableState(spec, RunnableRecord())
            # An update may bring back a job that it has removed, together with its successes.
            if self.updating and (restore_point := self.updating.reached.get(spec.name)):
                runnable.combinations = CombinationTable(restore_point.matrices)
        if spec.matrix:
            runnable.combinations.add(spec.matrix)
            self.unsaved[f"matrices/{spec.name}"] = runnable.combinations.matrices
        elif runnable.combinations.matrices:
            runnable.combinations, self.unsaved[f"matrices/{spec.name}"] = CombinationTable(), None
        self.unsaved[f"definition/{spec.name}"] = spec
        return runnable

    def forget_runnable(self, runnable: RunnableState) -> None:
        name = runnable.name
        for by_name in (
            self.running.runnables,
            self.dirty_runnables,
            self.short_of_room,
            self.incomplete_gangs,
        ):
            by_name.pop(name, None)
        self.not_up.discard(name)
        self.record.removed_account.add(runnable.record.account)
        self.unsaved.update(dict.fromkeys(f"outputs/{name}/{page}" for page in runnable.outputs))
        nodes = (f"node/{name}/{host}" for host in runnable.nodes.records)
        self.unsaved.update(dict.fromkeys((f"definition/{name}", f"runnable/{name}", *nodes)))
        if runnable.combinations.matrices:
            self.unsaved[f"matrices/{name}"] = None
        self.effects.append(RunnableForgotten(name))

    def runnable_changed(self, runnable: RunnableState) -> None:
        """After any change of its record: save and reconcile it."""
        self.unsaved[f"runnable/{runnable.name}"] = runnable.record
        self.dirty_runnables[runnable.name] = runnable

    def indexes_changed(self, runnable: RunnableState) -> None:
        """After a change of which indexes are wanted, have succeeded or have failed."""
        was_abandoned = bool(runnable.abandoned)
        runnable.recount()
        if was_abandoned != bool(runnable.abandoned):
            self.mark_dirty(runnable, runnable.instances)
        self.runnable_changed(runnable)
        self._addresses_changed(runnable)
        self.dirty_runnables.update(self.short_of_room)

    def container_changed(self, container: Container) -> None:
        self.unsaved[f"container/{container.id}"] = container

    def drop_prefetched(self, container: Container) -> None:
        """Its agent will never start them, so they may be admitted again."""
        if container.prefetched:
            runnable = self.running.runnables[container.instance.runnable]
            runnable.prefetched -= Bitset.of(container.prefetched.values())
            container.prefetched = {}
            self.container_changed(container)
            self.dirty_runnables[runnable.name] = runnable

    def instance_changed(self, instance: InstanceRecord) -> None:
        """After any change of its record: save and reconcile it."""
        id = instance.id
        self.unsaved_instances[id] = self.dirty_instances[id] = instance
        # `serving` is updated at once, so that no launch in this frame counts on an instance that is gone.
        runnable, index = self.running.runnables[id.runnable], id.number
        if serving := instance.serving:
            if runnable.serving.get(index) is not serving:
                runnable.serving[index] = serving
                self._addresses_changed(runnable)
        elif runnable.serving.pop(index, None):
            self._addresses_changed(runnable)

    def mark_dirty(self, runnable: RunnableState, indexes: Iterable[int] | None = None) -> None:
        """Have the runnable reconciled, with these instances or else with all its active ones."""
        self.dirty_runnables[runnable.name] = runnable
        for index in runnable.active if indexes is None else sorted(indexes):
            instance = runnable.instances[index]
            self.dirty_instances[instance.id] = instance

    def mark_dirty_at(self, runnable: RunnableState, at: Seconds) -> None:
        self.timers.set((runnable.name, WHOLE_RUNNABLE), at)

    def transition(
        self, runnable: RunnableState, instance: InstanceRecord, state: InstanceState, reason: Reason | None
    ) -> None:
        if state is instance.state and reason == instance.reason:
            return
        index = instance.id.number
        text, code = (str(reason), reason.code) if reason else ("", "")
        self.effects.append(Transition(instance.id, instance.state, state, text, instance.last.number, code))
        if state is not instance.state:
            del runnable.in_state[instance.state][index]
            runnable.in_state[state][index] = instance
            instance.state, instance.since = state, self.now
        instance.reason = reason
        self.unsaved_instances[instance.id] = instance

    def forget_instance(self, runnable: RunnableState, instance: InstanceRecord) -> None:
        index = instance.id.number
        del runnable.instances[index], runnable.in_state[instance.state][index]
        self.dirty_instances.pop(instance.id, None)
        self.unsaved_instances[instance.id] = None
        has_result = index in runnable.record.succeeded or index in runnable.record.failed
        self.effects.append(Forgotten(instance.id, has_result))

    def references_changed(self, runnable: RunnableState) -> None:
        """The values of the runnable's references may have changed."""
        references = runnable.references
        references.digest = ""
        if runnable.live and references.used:
            if references.changing_since is None:
                references.changing_since = self.now
            references.settles_at = min(self.now + SETTLE, references.changing_since + SETTLE_AT_MOST)
            self.dirty_runnables[runnable.name] = runnable

    def _addresses_changed(self, runnable: RunnableState) -> None:
        for dependent in runnable.order.dependents:
            self.dirty_runnables[dependent.name] = dependent
            dependent.order.maybe_unmet.add(runnable.name)
            dependent.order.maybe_hopeless.add(runnable.name)
        for consumer in runnable.order.consumers:
            self.references_changed(consumer)
