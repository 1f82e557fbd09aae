"""What must hold after every frame: each lookup agrees with the records, and the records are all saved."""

from collections import Counter

from appmaster.core import dependencies, jobs, runnables, saving, services
from appmaster.core.records import encode
from appmaster.core.types import AppState, InstanceState

AT_REST = (InstanceState.SUCCEEDED, InstanceState.FAILED, InstanceState.STOPPED)


def check(app):
    if not app.started:
        return
    running = app.running
    assert not (app.dirty_instances or app.dirty_runnables or app.dirty)
    if app.record.state is AppState.STARTING:
        assert not all(map(runnables.is_up, running.runnables.values())), "it is up, and still starting"
    owned, serials = {}, set()
    for runnable in running.runnables.values():
        _check_runnable(app, runnable)
        for instance in runnable.instances.values():
            _check_instance(runnable, instance)
            held = [instance.container, instance.outgoing and instance.outgoing.container]
            owned |= {container: instance.id for container in held if container}
            serials.update(attempt.serial for attempt in instance.live_attempts)
    assert owned == {id: container.instance for id, container in running.containers.items()}
    assert serials == set(running.by_serial)
    assert len(app.requests) == sum(len(each.requests.pending) for each in running.runnables.values())
    assert not app.record.state.ended or not (running.containers or app.requests)


def _check_runnable(app, runnable):
    record, instances = runnable.record, runnable.instances.items()
    assert not record.failed - record.wanted and not record.failed & record.succeeded
    assert runnable.unfinished == record.wanted - record.succeeded - record.failed - runnable.abandoned
    assert set(runnable.active) == {index for index, each in instances if each.active}
    assert runnable.queued == runnable.unfinished - runnable.active
    assert runnable.live == {index for index, each in instances if each.live_attempts}
    assert set(runnable.serving) == set(runnable.in_state[InstanceState.READY])
    assert runnable.restarts.rolling == {index for index, each in instances if each.rolling}
    busy = (
        runnable.restarts.outdated
        | runnable.restarts.moving
        | runnable.stop_delayed
        | runnable.references.reloading
    )
    assert busy | runnable.unreachable <= runnable.live
    assert runnable.order.blocker == dependencies.blocker(app, runnable)
    for each in dependencies.of(app, runnable):
        unmet = (jobs if each.is_job else services).why_awaited(each, runnable)
        hopeless = not each.is_job and not services.can_satisfy(each, runnable)
        assert not unmet or each.name in runnable.order.maybe_unmet
        assert not hopeless or each.name in runnable.order.maybe_hopeless
    assert not runnable.order.blocked or runnable.order.blocker
    hosts = Counter(
        each.host for each in app.running.containers.values() if each.instance.runnable == runnable.name
    )
    assert runnable.nodes.containers == hosts
    prefetched = [
        index
        for each in app.running.containers.values()
        if each.instance.runnable == runnable.name and each.prefetched
        for index in each.prefetched.values()
    ]
    assert sorted(prefetched) == list(runnable.prefetched) and runnable.instances.keys().isdisjoint(
        prefetched
    )
    assert not runnable.queued or app.is_ending or runnable.queue_reason


def _check_instance(runnable, instance):
    index = instance.id.number
    requested = index in runnable.requests.pending
    assert runnable.in_state[instance.state][index] is instance
    assert instance.reason or instance.state is InstanceState.READY, f"{instance.id} gives no reason"
    assert instance.active or index in runnable.record.wanted
    assert instance.active or not (instance.container or instance.live_attempts or requested)
    assert not (instance.active and instance.state in AT_REST)
    assert not (instance.container and requested)
    assert not instance.attempt or instance.attempt.container == instance.container
    assert (instance.state is InstanceState.REQUESTED) <= requested


def check_saved(app, records):
    """The records have all that the core knows, and nothing else."""
    known = _records_of(app)
    for key, record in known.items():
        assert records.get(key) == encode(record), f"{key} has changed, and was not saved"
    assert len(records) == len(known) + len(app.applied) + 1, set(records) - set(known)


def check_rebuilt(app, records):
    """A new master would begin with the same state."""
    rebuilt = saving.load(app.id, records)
    assert _records_of(rebuilt) == _records_of(app), "the records are read back differently"
    assert (list(rebuilt.applied), rebuilt.record.serial) == (list(app.applied), app.record.serial)
    for name, runnable in app.running.runnables.items():
        assert _derived(rebuilt.running.runnables[name]) == _derived(runnable), (
            f"{name} is rebuilt differently"
        )


def _records_of(app):
    known = {"spec": app.spec} | ({"update": app.update} if app.update else {})
    known |= {f"container/{id}": container for id, container in app.running.containers.items()}
    for name, runnable in app.running.runnables.items():
        known |= {f"definition/{name}": runnable.spec, f"runnable/{name}": runnable.record}
        known |= {f"matrices/{name}": runnable.combinations.matrices} if runnable.spec.matrix else {}
        known |= {f"outputs/{name}/{number}": page for number, page in runnable.outputs.items()}
        known |= {f"instance/{each.id}": each for each in runnable.instances.values()}
        known |= {f"node/{name}/{host}": each for host, each in runnable.nodes.records.items()}
    return known


def _derived(runnable):
    indexes = runnable.counts, runnable.active, runnable.prefetched
    return runnable.revisions, indexes, runnable.serving, runnable.nodes.containers
