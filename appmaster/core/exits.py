"""What an exit means: success, another attempt or failure, and if the instance or its node is to blame."""

from appmaster.core import account, attempts, containers, gangs, outputs, placement, reasons, rollout, updates
from appmaster.core.app import App
from appmaster.core.effects import AttemptEnded
from appmaster.core.output_table import StoredOutputs
from appmaster.core.reasons import Code, Reason, because
from appmaster.core.records import Attempt, InstanceRecord, Retries
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import Cause, Exit, InstanceState, Seconds
from appmaster.spec.model import RestartPolicy

AGAINST_INSTANCE = {
    Cause.TIMED_OUT,
    Cause.EXITED,
    Cause.FAILED_PROBE,
    Cause.OUT_OF_MEMORY,
    Cause.OUTPUTS_NOT_STORED,
}
AGAINST_NODE = {Cause.EXITED, Cause.FAILED_PROBE, Cause.NOT_STARTED, Cause.NODE_LOST, Cause.DISK_FAILED}
SUCCEEDED = "succeeded"
STABLE: Seconds = 60.0  # a service that was ready for this long gets its whole restart limit back
MOST_FAILED_STARTS = 10
# A shortage on the host may pass, so a start is tried this often and at most this far apart: ten minutes.
MOST_SHORTAGE_TRIES, SHORTAGE_PAUSE = 150, 4.0


def attempt_ended(app: App, instance: InstanceRecord, attempt: Attempt, exit: Exit) -> None:
    runnable, container = (
        app.running.runnables[instance.id.runnable],
        app.running.containers[attempt.container],
    )
    was_outgoing, last = attempt is instance.outgoing, instance.last
    attempts.detach(app, instance, attempt)
    if consumed := account.book_attempt(app, runnable, attempt, exit):
        last.run_time = consumed.seconds
    if container.lost and not is_success(runnable.spec.restart, exit):
        exit = container.lost
    app.effects.append(AttemptEnded(instance.id, attempt.serial, exit.cause, exit.code))
    last.peak_memory = max(last.peak_memory, exit.peak_memory or 0)
    is_passed_on = container.instance != instance.id  # to a prefetched index
    if (was_outgoing or container.lost or exit.cause is Cause.NOT_STARTED) and not is_passed_on:
        containers.release(app, container)
    if was_outgoing:
        return
    last.exit, last.outcome = exit, reasons.of_exit(exit)
    if is_success(runnable.spec.restart, exit):
        has_its_inputs = attempt.inputs == runnable.record.inputs or not runnable.is_job
        if attempt.revisions.work == runnable.revisions.work and has_its_inputs:
            outputs.note_stored(
                app, runnable, instance.id.number, StoredOutputs(attempt.serial, exit.outputs_size)
            )
            _succeed(app, runnable, instance)
    elif attempt.stop and not container.lost and exit.cause is not Cause.TIMED_OUT:
        last.outcome = attempt.stop.reason
    elif not app.is_ending and not runnable.record.gang.restart:
        _retry_or_fail(app, runnable, instance, attempt, attempt.host, exit)


def empty_container_ended(app: App, instance: InstanceRecord, host: str, exit: Exit) -> None:
    runnable = app.running.runnables[instance.id.runnable]
    if exit.cause is Cause.NOT_STARTED:
        instance.last.exit, instance.last.outcome = exit, reasons.of_exit(exit)
        _retry_or_fail(app, runnable, instance, None, host, exit)
    elif exit.cause in AGAINST_NODE:
        placement.blame(app, runnable, host, started=False)


def is_success(policy: RestartPolicy, exit: Exit) -> bool:
    return exit.cause is Cause.EXITED and policy.when != "always" and exit.code in policy.success


def cause_label(policy: RestartPolicy, exit: Exit) -> str:
    """As users see it. A success is a cause of its own, or a job at work would look like a crash loop."""
    return SUCCEEDED if is_success(policy, exit) else exit.cause


def _succeed(app: App, runnable: RunnableState, instance: InstanceRecord) -> None:
    if not gangs.member_finished(runnable, instance):
        record, index = runnable.record, instance.id.number
        record.succeeded, record.failed = record.succeeded.plus(index), record.failed.minus(index)
        app.indexes_changed(runnable)


def _retry_or_fail(
    app: App,
    runnable: RunnableState,
    instance: InstanceRecord,
    attempt: Attempt | None,
    host: str,
    exit: Exit,
) -> None:
    retries, outcome, again = gangs.retries_of(runnable, instance), reasons.of_exit(exit), True
    counted, not_started = exit.cause in AGAINST_INSTANCE, exit.cause is Cause.NOT_STARTED
    if exit.cause in AGAINST_NODE:
        placement.blame(app, runnable, host, started=not not_started)
    if exit.shortage and instance.retries.failed_starts < MOST_SHORTAGE_TRIES:
        tries = _count_failed_start(instance, host)
        retries.not_before = app.now + min(0.25 * 2.0**tries, SHORTAGE_PAUSE)
        outcome = because(Code.HOST_SHORTAGE, outcome)
    elif (attempt and attempt.revisions != runnable.revisions) or (
        (counted or not_started) and updates.roll_back_after(app, runnable, instance)
    ):
        pass  # the next attempt is of another version, so this exit is not held against it
    elif counted:
        ready_at = attempt.reported.ready_at if attempt else None
        if ready_at is not None and app.now - ready_at >= STABLE and not runnable.is_job:
            retries.failures = 0
        outcome = _count_failure(app, runnable.spec.restart, retries, exit)
        again = outcome.code is Code.BACKOFF
    elif not_started:
        tries = _count_failed_start(instance, host)
        retries.not_before = app.now + _backoff(runnable.spec.restart, tries)
        again = tries < (min(MOST_FAILED_STARTS, 2 * len(app.nodes) + 1) if app.nodes else MOST_FAILED_STARTS)
    else:
        outcome = because(Code.NOT_COUNTED, outcome)
    instance.last.outcome = outcome
    if again:
        app.transition(runnable, instance, InstanceState.WAITING, outcome)
        gangs.restart(app, runnable, because(Code.GANG_MEMBER_FAILED, str(instance.id), outcome))
    else:
        _fail(app, runnable, instance)


def _count_failed_start(instance: InstanceRecord, host: str) -> int:
    """A gang's members count these each alone, or one bad node would count once for every member on it."""
    instance.retries.avoid_host = host
    instance.retries.failed_starts += 1
    return instance.retries.failed_starts


def _count_failure(app: App, policy: RestartPolicy, retries: Retries, exit: Exit) -> Reason:
    """The code of the result is `BACKOFF` if there is another attempt."""
    retries.failures += 1
    by_itself, ended = exit.cause is Cause.EXITED, reasons.of_exit(exit)
    if by_itself and exit.code in policy.fatal:
        outcome = because(Code.FATAL_EXIT, ended)
    elif policy.when == "never":
        outcome = because(Code.RESTART_NEVER, ended)
    elif retries.failures > policy.limit:
        outcome = because(Code.RESTART_LIMIT, ended, policy.limit)
    else:
        pause = _backoff(policy, retries.failures)
        retries.not_before = app.now + pause
        outcome = because(Code.BACKOFF, ended, retries.failures, policy.limit, pause)
    return outcome.with_remark(Code.MEANT_TO_END) if by_itself and exit.code in policy.success else outcome


def _backoff(policy: RestartPolicy, failures: int) -> Seconds:
    if failures == 1:
        return 0.0
    return min(policy.first_backoff * 2.0 ** min(failures - 2, 64), policy.max_backoff)


def _fail(app: App, runnable: RunnableState, instance: InstanceRecord) -> None:
    if instance.id.number not in runnable.unfinished:
        return
    runnable.record.failed = runnable.record.failed.plus(instance.id.number)
    gangs.member_failed(app, runnable, instance)
    if instance.rolling:
        rollout.cancel_requested_restarts(app, runnable)
    app.indexes_changed(runnable)
