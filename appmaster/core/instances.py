"""Reconciling one instance: the next step from what it has towards what is wanted of it."""

from appmaster.core import (
    attempts,
    containers,
    dependencies,
    draining,
    exits,
    gangs,
    jobs,
    placement,
    prefetch,
    references,
    rollout,
    time_limits,
)
from appmaster.core.app import App
from appmaster.core.reasons import Code, Reason, because
from appmaster.core.records import Attempt, InstanceRecord
from appmaster.core.runnable_state import RunnableState, set_membership
from appmaster.core.types import InstanceState, Phase

ENDED_KEPT = 1000  # records per runnable, of succeeded and of failed instances; the rest are just bits
Status = tuple[InstanceState, Reason | None]


def reconcile(app: App, runnable: RunnableState, instance: InstanceRecord) -> None:
    index = instance.id.number
    runnable.order.blocked.discard(index)
    runnable.stop_delayed.discard(index)
    state, reason = (_advance if instance.active else _status_at_rest)(app, runnable, instance)
    app.transition(runnable, instance, state, reason)
    _update_lookups(app, runnable, instance)
    if not instance.active:
        if index not in runnable.record.wanted:
            app.forget_instance(runnable, instance)
        elif state is not InstanceState.WAITING and len(ended := runnable.in_state[state]) > ENDED_KEPT:
            oldest = next(iter(ended.values()))
            if state is not InstanceState.STOPPED and not oldest.active:
                app.forget_instance(runnable, oldest)


def _advance(app: App, runnable: RunnableState, instance: InstanceRecord) -> Status:
    wanted = instance.id.number in runnable.unfinished
    if not wanted or runnable.stopping or runnable.record.gang.restart:
        for attempt in instance.live_attempts:
            if not attempt.stop:
                attempts.begin_stop(app, instance, attempt, _why_stop(runnable, instance))
    draining.advance(app, runnable, instance)
    if instance.outgoing:
        rollout.hand_over(app, runnable, instance, instance.outgoing)
    if instance.attempt:
        time_limits.enforce_timeout(app, runnable, instance, instance.attempt)
        status = _status_of_attempt(app, instance, instance.attempt)
    elif wanted and not app.is_ending and (instance.finished or not jobs.is_superseded(app, runnable)):
        status = _prepare(app, runnable, instance)
    else:
        status = _deactivate(app, runnable, instance)
    if instance.outgoing or (instance.attempt and instance.attempt.stop):
        attempts.send_stops(app, runnable, instance)
    elif instance.attempt and runnable.last_was_short and runnable.may_prefetch:
        prefetch.extend(app, runnable, instance, instance.attempt)
    if runnable.references.used or runnable.references.reloading:
        references.reload(app, runnable, instance)
    if instance.outgoing and instance.outgoing.serves:
        return InstanceState.READY, because(Code.BEING_REPLACED, str(status[0]), status[1])
    return status


def _why_stop(runnable: RunnableState, instance: InstanceRecord) -> Reason:
    record, index = runnable.record, instance.id.number
    if index not in record.wanted:
        return because(Code.REMOVED_BY_UPDATE if record.removed or runnable.spec.matrix else Code.SCALED_DOWN)
    if index in runnable.abandoned:
        return because(Code.TOO_MANY_FAILURES)
    if runnable.stopping:
        return because(Code.APPLICATION_STOPPING)
    if index in record.succeeded:
        return because(Code.ALREADY_SUCCEEDED)
    return record.gang.restart or instance.last.outcome or because(Code.FAILED_EARLIER)


def _status_of_attempt(app: App, instance: InstanceRecord, attempt: Attempt) -> Status:
    if stop := attempt.stop:
        container = app.running.containers[attempt.container]
        if container.agent in app.connected:
            return InstanceState.STOPPING, stop.reason
        remark = Code.AWAITS_LEASE if container.lost else Code.AGENT_SILENT
        return InstanceState.STOPPING, stop.reason.with_remark(remark, container.host)
    if attempt.reported.phase is Phase.READY:
        return InstanceState.READY, None
    if attempt.reported.phase is Phase.RUNNING:
        return InstanceState.RUNNING, _with_last_outcome(
            instance, Code.AWAITS_PROBE, attempt.reported.probe_miss
        )
    if attempt.awaits_gang:
        return InstanceState.STARTING, _with_last_outcome(instance, Code.GANG_AWAITS_PORTS)
    return InstanceState.STARTING, _with_last_outcome(instance, Code.STARTING, attempt.number)


def _with_last_outcome(instance: InstanceRecord, code: Code, *values: str | int) -> Reason:
    outcome = instance.last.outcome
    return Reason(code, values, outcome and because(Code.AFTER_EXIT, outcome))


def _prepare(app: App, runnable: RunnableState, instance: InstanceRecord) -> Status:
    """Get the instance a container, and launch an attempt once nothing is in the way."""
    index = instance.id.number
    if instance.finished:
        return InstanceState.WAITING, because(Code.GANG_MEMBER_FINISHED)
    container = app.running.containers.get(instance.container)
    if container and (
        container.revision != runnable.revisions.container
        or container.leave_at is not None
        or placement.must_leave(app, runnable, instance, container.host)
    ):
        containers.release(app, container)
        container = None
    if app.now < (not_before := gangs.retries_of(runnable, instance).not_before):
        app.timers.set(instance.id, not_before)
        return InstanceState.WAITING, instance.last.outcome or because(Code.GANG_BACKOFF)
    # No container is requested before it can be used: the room may be what a dependency needs.
    if blocker := dependencies.blocker(app, runnable):
        containers.cancel_request(app, runnable, index)
        runnable.order.blocked.add(index)
        return InstanceState.WAITING, blocker
    if not container:
        if gangs.may_request(app, runnable):
            return containers.request(app, runnable, instance)
        containers.cancel_request(app, runnable, index)
        return InstanceState.WAITING, because(Code.GANG_NO_ROOM)
    if container.agent not in app.connected:
        return InstanceState.STARTING, because(Code.AWAITS_AGENT, container.host)
    if draining.must_wait(app, runnable, instance):
        return InstanceState.STARTING, because(Code.AWAITS_MOVE, container.host)
    if runnable.spec.gang:  # `gangs` launches all members at once
        return InstanceState.STARTING, _with_last_outcome(instance, Code.GANG_INCOMPLETE)
    attempts.launch(app, runnable, instance, instance.last.number + 1)
    return InstanceState.STARTING, _with_last_outcome(instance, Code.STARTING, instance.last.number)


def _deactivate(app: App, runnable: RunnableState, instance: InstanceRecord) -> Status:
    """Give back all that the instance holds."""
    containers.cancel_request(app, runnable, instance.id.number)
    if instance.container:
        containers.release(app, app.running.containers[instance.container])
    if instance.outgoing:
        return _status_of_attempt(app, instance, instance.outgoing)
    instance.active = instance.rolling = instance.finished = False
    runnable.set_active(runnable.active.minus(instance.id.number))
    app.dirty_runnables.update(app.short_of_room)
    app.instance_changed(instance)
    return _status_at_rest(app, runnable, instance)


def _status_at_rest(app: App, runnable: RunnableState, instance: InstanceRecord) -> Status:
    index, record, last = instance.id.number, runnable.record, instance.last
    if index in record.succeeded:
        if last.exit and not exits.is_success(runnable.spec.restart, last.exit):
            return InstanceState.SUCCEEDED, because(Code.SUCCEEDED_EARLIER, last.outcome)
        return InstanceState.SUCCEEDED, last.outcome or because(Code.FINISHED)
    if index in record.failed:
        return InstanceState.FAILED, last.outcome or because(Code.FAILED_EARLIER)
    if index not in record.wanted or index in runnable.abandoned:
        return InstanceState.STOPPED, _why_stop(runnable, instance)
    if app.is_ending:
        return InstanceState.STOPPED, because(Code.APPLICATION_STOPPED)
    return InstanceState.WAITING, because(Code.QUEUED)


def _update_lookups(app: App, runnable: RunnableState, instance: InstanceRecord) -> None:
    index = instance.id.number
    rollout.track(app, runnable, instance)
    draining.track(app, runnable, instance)
    if attempt := instance.attempt or instance.outgoing:
        runnable.live.add(index)
        set_membership(runnable.unreachable, index, app.running.agent_of(attempt) not in app.connected)
    elif index in runnable.live:
        for indexes in (runnable.live, runnable.unreachable, runnable.references.reloading):
            indexes.discard(index)
