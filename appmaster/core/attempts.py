"""Launching and stopping attempts."""

from msgspec.structs import replace

from appmaster.core import inputs, references
from appmaster.core.app import App
from appmaster.core.effects import Define, Launch, Recall, Stop
from appmaster.core.reasons import Code, Reason
from appmaster.core.records import Attempt, GivenValues, InstanceRecord, StopOrder
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import STOPPED, Cause, Exit, Seconds
from appmaster.spec.revisions import digest

SHORT: Seconds = 0.1  # a job's attempt that ends within this time is reported only once
DRAIN: Seconds = 2.0  # by default, where others use the runnable's `.all`
RELOAD_TIMEOUT: Seconds = 30.0  # a stop waits no longer than this for dependents' `on_change` commands


def launch(
    app: App, runnable: RunnableState, instance: InstanceRecord, number: int, *, awaits_gang: bool = False
) -> None:
    container, record, last = app.running.containers[instance.container], runnable.record, instance.last
    serial, spec = app.next_serial(), runnable.spec
    if instance.outgoing or last.host != container.host:
        last.ports = {}
    if instance.outgoing:
        last.workspace = serial
    attempt = instance.attempt = Attempt(
        serial=serial,
        number=number,
        container=container.id,
        host=container.host,
        revisions=runnable.revisions,
        began=app.now if container.granted is None else container.granted,
        values=GivenValues(references.current_digest(app, runnable), reloads=spec.on_change in spec.commands),
        workspace=last.workspace,
        awaits_gang=awaits_gang,
        inputs=inputs.current_digest(app, runnable),
    )
    if (address := app.addresses.get(container.agent, "")) != container.host:
        attempt.own_address = address
    app.running.by_serial[serial] = instance, attempt
    runnable.live.add(instance.id.number)
    if container.granted is not None:
        container.granted = None
        app.container_changed(container)
    if not (record.run_base and record.started):  # after `resume`, an instance may be active already
        record.run_base, record.started = record.run_base or digest([app.id, runnable.name, serial]), True
        app.runnable_changed(runnable)
    last.number, last.host, last.container = number, container.host, container.id
    last.run_id = run_id(runnable, instance.id.number)
    app.instance_changed(instance)
    send_launch(app, runnable, instance, attempt, record.reference_values)


def run_id(runnable: RunnableState, index: int) -> str:
    return f"{runnable.record.run_base}-{index}"


def quiet_time(runnable: RunnableState, index: int) -> Seconds:
    """0 where the start itself matters: for its addresses, or for where and whether its data is kept."""
    spec = runnable.spec
    start_matters = spec.ports or spec.data or spec.gang or index in runnable.record.temporary_data
    return SHORT if runnable.is_job and not start_matters else 0.0


def send_launch(
    app: App,
    runnable: RunnableState,
    instance: InstanceRecord,
    attempt: Attempt,
    values: dict[str, str],
    after: int = 0,
) -> None:
    agent, revision, index = app.running.agent_of(attempt), runnable.revisions.process, instance.id.number
    if revision not in app.connected[agent]:
        app.connected[agent].add(revision)
        app.effects.append(Define(agent, revision, replace(runnable.spec, matrix=())))  # it can be large
    app.effects.append(
        Launch(
            agent=agent,
            serial=attempt.serial,
            container=attempt.container,
            instance=instance.id,
            revision=attempt.revisions.process,
            attempt=attempt.number,
            count=runnable.counts.desired,
            run_id=instance.last.run_id,
            log_level=runnable.log_level(index),
            workspace=attempt.workspace,
            ports=instance.last.ports,
            values=values,
            values_digest=attempt.values.applied,
            gpus=app.running.containers[attempt.container].gpus,
            has_data=index in runnable.record.data_hosts,
            matrix=runnable.combinations.values_of(index),
            inputs=inputs.of(app, runnable),
            hold=attempt.awaits_gang,
            quiet_for=quiet_time(runnable, index),
            after=after,
        )
    )


def begin_stop(
    app: App, instance: InstanceRecord, attempt: Attempt, reason: Reason, *, at_once: bool = False
) -> None:
    """The attempt leaves `.all` now. The order to its agent follows in `send_stops`."""
    if not attempt.stop:
        may_wait = attempt.serves and not (at_once or app.is_ending)
        attempt.stop = StopOrder(reason, app.now + RELOAD_TIMEOUT if may_wait else app.now)
        app.instance_changed(instance)


def send_stops(app: App, runnable: RunnableState, instance: InstanceRecord) -> None:
    for attempt in instance.live_attempts:
        if not (stop := attempt.stop) or stop.sent:
            continue
        if app.now < stop.latest and references.has_stale_consumer(runnable):
            runnable.stop_delayed.add(instance.id.number)
            app.timers.set(instance.id, stop.latest)
            continue
        stop.sent = True
        agent, drain = app.running.agent_of(attempt), _drain(runnable, attempt)
        if app.running.containers[attempt.container].prefetched:
            app.effects.append(Recall(agent, attempt.container))
        app.effects.append(Stop(agent, attempt.serial, drain, _outcome(stop.reason)))
        app.instance_changed(instance)


def repeat_stop(attempt: Attempt) -> None:
    """For an order that may have been lost."""
    if attempt.stop:
        attempt.stop.sent = False


def _outcome(reason: Reason) -> Exit:
    if reason.code is Code.TIMED_OUT:
        return Exit(Cause.TIMED_OUT, detail=f"it ran for {reason.values[0]}")
    if reason.code is Code.OUTLASTS_ALLOCATION:
        return Exit(Cause.TIMED_OUT, detail=str(reason))
    return STOPPED


def _drain(runnable: RunnableState, attempt: Attempt) -> Seconds:
    if attempt.reported.ready_at is None:
        return 0.0
    if runnable.spec.stop.drain is not None:
        return runnable.spec.stop.drain
    used = any(
        consumer.live and reference.owner == runnable.name and reference.field == "all"
        for consumer in runnable.order.consumers
        for reference in consumer.references.used
    )
    return DRAIN if used else 0.0


def detach(app: App, instance: InstanceRecord, attempt: Attempt) -> None:
    """The attempt is over, or never reached its agent."""
    del app.running.by_serial[attempt.serial]
    if (container := app.running.containers[attempt.container]).instance == instance.id:
        app.drop_prefetched(container)
    if attempt is instance.attempt:
        instance.attempt = None
    else:
        instance.outgoing = None
    app.instance_changed(instance)
