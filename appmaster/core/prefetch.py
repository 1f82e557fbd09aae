"""Prefetching: an agent gets a job's next indexes ahead, so that short ones wait for no master in between.

They queue behind an attempt in its container, and are saved with that container. To everything else they are
still queued. The agent starts the first when the attempt exits with 0, and says so in the report of that
exit. Any other report of the attempt means that the agent has dropped them all, so none waits behind a
failure, or for longer than `attempts.SHORT`.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from appmaster.core import attempts, exits, inputs, placement, reasons, references
from appmaster.core.app import App
from appmaster.core.effects import MOST_PREFETCHED, Recall
from appmaster.core.events import AttemptReported
from appmaster.core.records import Attempt, Container, GivenValues, InstanceRecord, LastAttempt
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import Cause, Exit, InstanceId, Phase


def extend(app: App, runnable: RunnableState, instance: InstanceRecord, attempt: Attempt) -> None:
    container = app.running.containers[attempt.container]
    if not (_is_worthwhile(app, runnable) and _may_follow(app, runnable, instance, attempt, container)):
        return
    queue = container.prefetched
    while len(queue) < MOST_PREFETCHED and (index := runnable.admissible.lowest) >= 0:
        if index in runnable.instances:
            return  # it has run before, and takes the usual way, with its back-off and its placement
        after, serial = next(reversed(queue), attempt.serial), app.next_serial()
        queue[serial] = index
        runnable.prefetched = runnable.prefetched.plus(index)
        app.container_changed(container)
        follower, its_attempt = _follower(app, runnable, attempt, serial, index)
        attempts.send_launch(app, runnable, follower, its_attempt, runnable.record.reference_values, after)


def _is_worthwhile(app: App, runnable: RunnableState) -> bool:
    """A prefetched index keeps the container from all others, so nobody else may be waiting for room."""
    others_wait = app.requests or app.incomplete_gangs or app.short_of_room.keys() - {runnable.name}
    parallel = runnable.spec.parallel
    too_many = parallel and len(runnable.active) > parallel
    return not (others_wait or too_many or runnable.order.blocker or app.updating or app.is_ending)


def _may_follow(
    app: App, runnable: RunnableState, instance: InstanceRecord, attempt: Attempt, container: Container
) -> bool:
    return (
        attempt.reported.phase is Phase.LAUNCHED
        and not (attempt.stop or instance.outgoing or container.lost or container.leave_at)
        and container.agent in app.connected
        and attempt.revisions == runnable.revisions
        and attempt.inputs == inputs.current_digest(app, runnable)
        and attempt.values.applied == references.current_digest(app, runnable)
        and not placement.must_leave(app, runnable, instance, container.host)
    )


def _follower(
    app: App, runnable: RunnableState, before: Attempt, serial: int, index: int
) -> tuple[InstanceRecord, Attempt]:
    attempt = Attempt(
        serial=serial,
        number=1,
        container=before.container,
        host=before.host,
        revisions=before.revisions,
        began=app.now,
        values=GivenValues(before.values.applied, reloads=before.values.reloads),
        inputs=before.inputs,
        own_address=before.own_address,
    )
    last = LastAttempt(1, before.host, before.container, run_id=attempts.run_id(runnable, index))
    id = InstanceId(runnable.name, index)
    instance = InstanceRecord(
        id, since=app.now, active=True, container=before.container, attempt=attempt, last=last
    )
    return instance, attempt


def note_report(
    app: App, runnable: RunnableState, instance: InstanceRecord, attempt: Attempt, report: AttemptReported
) -> None:
    """Call it before the rest of the report is recorded."""
    container = app.running.containers[attempt.container]
    runnable.last_was_short = bool(
        report.exit
        and attempt.reported.phase is Phase.LAUNCHED
        and attempts.quiet_time(runnable, instance.id.number)
        and exits.is_success(runnable.spec.restart, report.exit)
    )
    if report.followed_by in container.prefetched:
        _pass_on(app, runnable, instance, attempt, container, report.followed_by)
    else:
        app.drop_prefetched(container)


def _pass_on(
    app: App, runnable: RunnableState, old: InstanceRecord, ended: Attempt, container: Container, serial: int
) -> None:
    """The container and the place among the active instances go to the index that the agent has started."""
    index = container.prefetched.pop(serial)
    new, attempt = _follower(app, runnable, ended, serial, index)
    old.container, old.active, old.rolling = "", False, False
    container.instance = new.id
    runnable.instances[index] = runnable.in_state[new.state][index] = new
    runnable.prefetched = runnable.prefetched.minus(index)
    runnable.set_active(runnable.active.minus(old.id.number).plus(index))
    runnable.live.add(index)
    app.running.by_serial[serial] = new, attempt
    app.container_changed(container)
    app.instance_changed(new)
    if container.lost:
        attempts.begin_stop(app, new, attempt, reasons.of_exit(container.lost))
    elif attempt.inputs != runnable.record.inputs:
        attempts.begin_stop(app, new, attempt, reasons.because(reasons.Code.INPUTS_CHANGED))


def is_waiting(app: App, serial: int) -> bool:
    """Whether it is prefetched, and not known to have started."""
    return any(serial in container.prefetched for container in _containers_with_queues(app))


def _containers_with_queues(app: App) -> Iterator[Container]:
    for runnable in app.running.runnables.values():
        for instance in runnable.active_instances() if runnable.prefetched else ():
            if (container := app.running.containers.get(instance.container)) and container.prefetched:
                yield container


def recall_all(app: App) -> None:
    """After a user's request, which may have made some of them unwanted or outdated."""
    app.effects += [Recall(each.agent, each.id) for each in _containers_with_queues(app)]


def excuse_container_end(runnable: RunnableState, container: Container, exit: Exit) -> Exit:
    """The exit to record. With prefetched indexes nobody knows which one ran, so it counts against none."""
    if not container.prefetched or exit.cause not in exits.AGAINST_INSTANCE:
        return exit
    runnable.may_prefetch = False  # so that the next time, the culprit is known
    return replace(exit, cause=Cause.AGENT_LOST)
