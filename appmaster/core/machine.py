"""The one way into the core: an event and the time go in, effects come out."""

from collections.abc import Mapping

from appmaster.core import (
    account,
    containers,
    draining,
    events,
    input_changes,
    instances,
    lifecycle,
    prefetch,
    reports,
    requests,
    runnables,
    saving,
    time_limits,
)
from appmaster.core.app import App
from appmaster.core.effects import Effect, Finish, StartAgent, WakeAt
from appmaster.core.timers import WHOLE_APPLICATION
from appmaster.core.types import AppState, Seconds


class Core:
    """`app` is there to be read; only `handle` changes it."""

    def __init__(self, id: str, records: Mapping[str, bytes]) -> None:
        self.app = saving.load(id, records)
        self._wake_at: Seconds | None = None

    def handle(self, event: events.CoreEvent, now: Seconds) -> list[Effect]:
        """One frame: record the fact, then reconcile what it made dirty. Only a `Request` can raise."""
        app = self.app
        app.now = max(app.now, now)
        self._record(event)
        _reconcile(app)
        if (earliest := app.timers.earliest) is not None and earliest != self._wake_at:
            self._wake_at = earliest
            app.effects.append(WakeAt(earliest))
        effects, app.effects = app.effects, []
        return effects

    def take_changes(self) -> dict[str, bytes | None]:
        """The records that changed since the last call. Save them before acting on any effect since."""
        return saving.take_changes(self.app)

    def _record(self, event: events.CoreEvent) -> None:
        app = self.app
        match event:
            case events.AttemptReported():
                reports.attempt_reported(app, event)
            case events.ContainerGranted():
                containers.accept(app, event)
            case events.ContainerEnded():
                reports.container_ended(app, event)
            case events.ContainerExpiring():
                draining.note_expiry(app, event)
            case events.RequestsExplained():
                app.request_reasons = event.reasons
            case events.AgentConnected():
                reports.agent_connected(app, event)
            case events.AgentDisconnected():
                reports.agent_disconnected(app, event.agent)
            case events.AgentSilent():
                reports.agent_silent(app, event.agent)
            case events.TimerFired():
                self._wake_at = None
                _mark_due(app)
            case events.UsageSampled():
                account.note_samples(app, event.attempts)
            case events.NodesChanged():
                reports.nodes_changed(app, event.nodes)
            case events.CapacityChanged():
                app.capacity = event.capacity
                app.dirty_runnables.update(app.short_of_room | app.incomplete_gangs)
            case events.EngineFailed():
                lifecycle.end(app, AppState.FAILED, event.reason)
            case events.MasterStarted():
                _begin(app, event)
            case events.Request():
                requests.apply(app, event)
                prefetch.recall_all(app)


def _begin(app: App, started: events.MasterStarted) -> None:
    app.add_to_history("submitted" if started.epoch == 1 else f"master {started.epoch} has taken over")
    app.started = app.dirty = True
    if app.record.began is None:
        time_limits.start_deadline(app)
    for container in app.running.containers.values():
        runnable = app.running.runnables[container.instance.runnable]
        if not container.agent_seen and container.revision == runnable.revisions.container:
            app.effects.append(StartAgent(container.id, runnable.spec))
    for runnable in app.running.runnables.values():
        app.mark_dirty(runnable)
        app.references_changed(runnable)
    if app.record.state.ended:
        app.effects.append(Finish(app.record.state, app.record.reason))


def _mark_due(app: App) -> None:
    for name, index in app.timers.take_due(app.now):
        if (name, index) == WHOLE_APPLICATION:
            app.dirty = True
        elif runnable := app.running.runnables.get(name):
            app.mark_dirty(runnable, [index] if index in runnable.instances else [])


def _reconcile(app: App) -> None:
    """Instances, then runnables, then the application, until nothing is dirty. Each relies on the last."""
    dirty_instances, dirty_runnables = app.dirty_instances, app.dirty_runnables
    while app.started:
        if dirty_instances:
            # Taken as a batch: picking the first of a large dict again and again is quadratic.
            for id in list(dirty_instances):
                if instance := dirty_instances.get(id):
                    runnable = dirty_runnables[id.runnable] = app.running.runnables[id.runnable]
                    instances.reconcile(app, runnable, instance)
                    dirty_instances.pop(id, None)
            if not dirty_instances:
                dirty_instances.clear()  # a dict that `pop` has emptied keeps its size, and walks slowly
        elif dirty_runnables:
            runnable = dirty_runnables.pop(next(iter(dirty_runnables)))
            input_changes.reconcile(app, runnable)
            runnables.reconcile(app, runnable)
        elif app.dirty:
            app.dirty = False
            lifecycle.reconcile(app)
        else:
            return
