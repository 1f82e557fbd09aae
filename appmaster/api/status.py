"""The core's state as a `Status` message."""

from collections.abc import Callable, Mapping

from appmaster.api.turns import Steps, read_at_once
from appmaster.core import exits, gangs, runnables, summary
from appmaster.core.app import App
from appmaster.core.bitset import Bitset
from appmaster.core.reasons import Code, because
from appmaster.core.records import InstanceRecord
from appmaster.core.runnable_state import RunnableState
from appmaster.core.summary import Explainer, Explanation
from appmaster.core.types import AppState, InstanceState, Seconds
from appmaster.spec.matrix import keys_of
from appmaster.spec.units import format_duration
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.varint import varint

MOST_UNRECORDED = 1000  # indexes with no record are listed one by one up to this many, else as ranges
INSTANCES_A_PIECE = 500
_RUNNABLE_TAG = varint(pb.Status.RUNNABLES_FIELD_NUMBER << 3 | 2)  # wire type 2: a length follows
_INACTIVE = (InstanceState.WAITING, InstanceState.SUCCEEDED, InstanceState.FAILED, InstanceState.STOPPED)
Progress = Mapping[int, float]
"""The property `progress` of one runnable's instances, by index."""


def status_of(app: App, now: Seconds, progress: Mapping[str, Progress], *, brief: bool) -> pb.Status:
    record, update, explainer = app.record, app.update, Explainer(app)
    status = pb.Status(
        id=app.id, name=app.spec.name, state=record.state, reason=record.reason, log_tail=record.log_tail
    )
    for name, runnable in app.running.runnables.items():
        _summarise(status.runnables.add(), app, runnable, explainer, progress.get(name, {}))
    unsettled = [each for each in status.runnables if not each.settled]
    status.settled = not (unsettled or app.updating or app.is_ending)
    if record.state is AppState.STARTING and unsettled:
        status.reason, status.log_tail = unsettled[0].reason, unsettled[0].log_tail
    if record.state.ended:
        status.exit_status = summary.exit_status(app, record.state)
    if update:
        status.update.CopyFrom(
            pb.UpdateStatus(
                number=update.number, state=update.state, reason=update.reason, log_tail=update.log_tail
            )
        )
    if brief:
        return status
    return pb.Status.FromString(read_at_once(encode_with_instances(status, app, now, progress)))


def encode_with_instances(
    status: pb.Status, app: App, now: Seconds, progress: Mapping[str, Progress]
) -> Steps[bytes]:
    """Completes a brief status that was just made, and takes its runnables out of it.

    Protobuf's encoder cannot be paused, but pieces that are encoded apart and joined decode as one message.
    """
    explainer, parts = Explainer(app), []
    for message, runnable in zip(status.runnables, list(app.running.runnables.values()), strict=True):
        pieces = []
        for _ in _list_instances(message, app, runnable, explainer, now, progress.get(runnable.name, {})):
            if len(message.instances) == INSTANCES_A_PIECE:
                pieces.append(message.SerializeToString())
                message.Clear()
            yield
        pieces.append(message.SerializeToString())
        parts += [_RUNNABLE_TAG, varint(sum(map(len, pieces))), *pieces]
    del status.runnables[:]
    return b"".join([status.SerializeToString(), *parts])


def _summarise(
    into: pb.RunnableStatus, app: App, runnable: RunnableState, explainer: Explainer, progress: Progress
) -> None:
    counts = runnable.counts
    into.name, into.kind, into.desired = runnable.name, runnable.spec.kind, counts.desired
    into.ready, into.succeeded, into.failed = len(runnable.serving), counts.succeeded, counts.failed
    into.reason, into.log_tail = summary.explain(app, runnable, explainer)
    into.settled = runnables.is_settled(app, runnable)
    into.max_failures = runnable.allowed_failures
    into.after.extend(runnable.spec.after)
    into.matrix_keys.extend(keys_of(runnable.spec.matrix))
    into.states.update(summary.count_by_state(app, runnable).items())
    if counts.desired and (runnable.is_job or progress):
        under_way = sum(share for index, share in progress.items() if index in runnable.live)
        into.progress = min((counts.succeeded + counts.failed + under_way) / counts.desired, 1.0)


def indexes_at_rest(app: App, runnable: RunnableState) -> dict[InstanceState, Bitset]:
    """The indexes whose state is known without a record."""
    record = runnable.record
    return {
        InstanceState.SUCCEEDED: record.succeeded & record.wanted,
        InstanceState.FAILED: record.failed,
        InstanceState.STOPPED if runnable.abandoned else summary.resting_state(app): runnable.queued
        | runnable.abandoned,
    }


def _list_instances(
    into: pb.RunnableStatus,
    app: App,
    runnable: RunnableState,
    explainer: Explainer,
    now: Seconds,
    progress: Progress,
) -> Steps[None]:
    records = dict(runnable.instances)
    # Most records are of active instances, which are a bitset already.
    at_rest = (index for state in _INACTIVE for index in runnable.in_state[state])
    recorded = runnable.active | Bitset.of(at_rest)
    others: dict[int, tuple[InstanceState, Explanation]] = {}
    for state, indexes in indexes_at_rest(app, runnable).items():
        if len(unrecorded := indexes - recorded) > MOST_UNRECORDED:
            into.ranges[state] = repr(unrecorded)
        elif unrecorded:
            ended = {InstanceState.SUCCEEDED: Code.FINISHED, InstanceState.FAILED: Code.FAILED_EARLIER}.get(
                state
            )
            why = Explanation(ended, str(because(ended))) if ended else explainer.of_queue(runnable)
            others |= dict.fromkeys(unrecorded, (state, why))
    for index in recorded | Bitset.of(others):
        add = into.instances.add  # anew each time, since the caller may clear `into` between steps
        if record := records.get(index):
            instance_status(runnable, record, explainer, now, progress, make=add)
        else:
            (state, why), matrix = others[index], runnable.combinations.values_of(index)
            add(index=index, state=state, reason=why.text, reason_code=why.code, matrix=matrix)
        yield


def run_time(instance: InstanceRecord, now: Seconds) -> Seconds | None:
    """Of the attempt that runs, or else of the last one."""
    since = instance.attempt.reported.started_at if instance.attempt else None
    return instance.last.run_time if since is None else max(now - since, 0.0)


def instance_status(
    runnable: RunnableState,
    instance: InstanceRecord,
    explainer: Explainer,
    now: Seconds,
    progress: Progress,
    make: Callable[..., pb.InstanceStatus] = pb.InstanceStatus,
) -> pb.InstanceStatus:
    """An empty list or map is left out, since it would cost as much as all the other fields."""
    index, age, last = instance.id.number, max(now - instance.since, 0.0), instance.last
    attempt = runnable.serving.get(index) or instance.attempt
    kept_waiting = instance.state is InstanceState.REQUESTED and age >= 1
    reason = explainer.of_instance(
        runnable, instance, f", for {format_duration(round(age))}" if kept_waiting else ""
    )
    return make(
        index=index,
        state=instance.state,
        reason=reason.text,
        reason_code=reason.code,
        attempt=attempt.number if attempt else last.number,
        run_id=last.run_id,
        container_id=attempt.container if attempt else instance.container or last.container,
        host=attempt.host if attempt else last.host,
        pid=(attempt.reported.pid or None) if attempt else None,
        ports=(attempt.endpoints if attempt else last.ports) or None,
        gpus=(attempt and attempt.reported.gpus) or None,
        exit_code=last.exit.code if last.exit else None,
        cause=exits.cause_label(runnable.spec.restart, last.exit) if last.exit else "",
        workdir=(attempt and attempt.reported.workdir) or last.workdir,
        age_seconds=age,
        run_seconds=run_time(instance, now),
        failures=gangs.retries_of(runnable, instance).failures,
        log_level=runnable.log_level(index),
        progress=progress.get(index),
        matrix=runnable.combinations.values_of(index) or None,
    )
