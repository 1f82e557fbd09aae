"""Recording what agents and the engine tell us."""

from appmaster.core import (
    account,
    attempts,
    containers,
    exits,
    gangs,
    prefetch,
    reasons,
    references,
    rollout,
    temporary_data,
)
from appmaster.core.app import App
from appmaster.core.effects import Acknowledge, Publish, StartedUp, Stop, Vacate
from appmaster.core.events import AgentConnected, AttemptReported, ContainerEnded
from appmaster.core.reasons import Code, because
from appmaster.core.records import Attempt, InstanceRecord
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import Cause, ClusterNode, Consumption, Exit, Phase


def attempt_reported(app: App, report: AttemptReported) -> None:
    known = app.running.by_serial.get(report.serial)
    if report.exit:
        app.effects.append(Acknowledge(report.agent, report.serial))
    if not known:
        if not report.exit:
            app.effects.append(Stop(report.agent, report.serial))
        return
    instance, attempt = known
    reported, last = attempt.reported, instance.last
    if report.phase < reported.phase:
        return
    if attempt is instance.attempt:
        last.ports, last.workdir = report.ports or last.ports, report.workdir or last.workdir
    runnable = app.running.runnables[instance.id.runnable]
    if runnable.is_job:
        prefetch.note_report(app, runnable, instance, attempt, report)
    if attempt is instance.attempt:
        temporary_data.note(app, runnable, instance, report)
    if reported.phase < Phase.RUNNING and report.pid:
        _process_started(app, runnable, instance, attempt)
    if report.exit:
        exits.attempt_ended(app, instance, attempt, report.exit)
        return
    if report.phase is Phase.READY and reported.ready_at is None:
        reported.ready_at = app.now
        app.effects.append(StartedUp(runnable.name, app.now - attempt.began))
        rollout.note_ready(app, runnable, attempt)
    reported.phase, reported.pid, reported.ports = report.phase, report.pid, report.ports
    reported.probe_miss, reported.workdir, reported.gpus = report.probe_miss, report.workdir, report.gpus
    references.note_applied(attempt, report.values_digest)
    app.instance_changed(instance)


def _process_started(app: App, runnable: RunnableState, instance: InstanceRecord, attempt: Attempt) -> None:
    attempt.reported.started_at, attempt.reported.consumed = app.now, Consumption()
    instance.retries.avoid_host, instance.retries.failed_starts = "", 0
    hosts, index = runnable.record.data_hosts, instance.id.number
    if runnable.spec.data and index not in hosts and attempt.revisions.work == runnable.revisions.work:
        hosts[index] = "" if app.capacity.shared_data else attempt.host
        app.runnable_changed(runnable)


def agent_connected(app: App, hello: AgentConnected) -> None:
    """Orders may have been lost while the agent was away, so whatever has not taken effect is given again."""
    agent, running = hello.agent, app.running
    app.connected[agent], app.addresses[agent] = set(), hello.address
    reports = {report.serial: report for report in hello.attempts}
    for serial in sorted(reports):  # a prefetched attempt is known only from the exit before it
        attempt_reported(app, reports[serial])
    for container in list(running.by_agent.get(agent, {}).values()):
        instance = running.instance(container.instance)
        container.agent_seen = True
        app.silent_hosts.pop(container.host, None)
        app.container_changed(container)
        app.instance_changed(instance)
        for attempt in instance.live_attempts:
            if attempt.container == container.id:
                _catch_up(app, agent, instance, attempt, reports.get(attempt.serial))
    app.effects += [Vacate(agent, held) for held in hello.containers if held not in running.containers]


def _catch_up(
    app: App, agent: str, instance: InstanceRecord, attempt: Attempt, report: AttemptReported | None
) -> None:
    runnable = app.running.runnables[instance.id.runnable]
    if not report or (report.phase <= Phase.RESERVED and not attempt.awaits_gang):
        gangs.restart(app, runnable, because(Code.GANG_ORDER_LOST, str(instance.id)))
    if not report:
        never_arrived = attempt is instance.attempt and attempt.reported.phase is Phase.LAUNCHED
        if never_arrived and not app.running.containers[attempt.container].lost:
            attempts.detach(app, instance, attempt)
            instance.last.number -= 1
        else:
            exits.attempt_ended(app, instance, attempt, Exit(Cause.AGENT_LOST))
        return
    attempts.repeat_stop(attempt)
    references.note_applied(attempt, report.values_digest, reconnected=True)
    if attempt.announced:
        app.effects.append(Publish(agent, attempt.serial, attempt.announced))


def agent_disconnected(app: App, agent: str) -> None:
    app.connected.pop(agent, None)
    app.addresses.pop(agent, None)
    for container in app.running.by_agent.get(agent, {}).values():
        app.dirty_instances[container.instance] = app.running.instance(container.instance)


def agent_silent(app: App, agent: str) -> None:
    """The cluster may take many more minutes to notice a dead host, so stop preferring that host now."""
    app.silent_hosts.update((each.host, app.now) for each in app.running.by_agent.get(agent, {}).values())


def container_ended(app: App, event: ContainerEnded) -> None:
    if not (container := app.running.containers.get(event.container)):
        return
    # An agent that dies before it ever connects may do so every time, so that counts as a failed start.
    never_connected = event.cause is Cause.AGENT_LOST and not container.agent_seen
    exit = Exit(Cause.NOT_STARTED if never_connected else event.cause, detail=event.detail)
    instance = app.running.instance(container.instance)
    attempt = next((each for each in instance.live_attempts if each.container == container.id), None)
    if not attempt:
        containers.release(app, container)
        exits.empty_container_ended(app, instance, container.host, exit)
        return
    exit = prefetch.excuse_container_end(app.running.runnables[instance.id.runnable], container, exit)
    container.lost = container.lost or exit
    account.book_container(app, container)
    if event.confirmed:
        exits.attempt_ended(app, instance, attempt, exit)
    else:
        # Replacing it now could run the index twice: its agent must report the exit, or lose its lease.
        app.container_changed(container)
        attempts.begin_stop(app, instance, attempt, reasons.of_exit(exit))
        app.instance_changed(instance)


def nodes_changed(app: App, nodes: tuple[ClusterNode, ...]) -> None:
    app.nodes.update((node.host, node) for node in nodes)
    for runnable in app.running.runnables.values():
        with_hosts = (index for index, pending in runnable.requests.pending.items() if pending.hosts)
        app.mark_dirty(runnable, runnable.requests.unplaceable.union(with_hosts))
