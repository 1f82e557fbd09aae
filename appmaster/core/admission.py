"""Which queued indexes may ask for a container: by the start order, `parallel`, and the capacity."""

from collections.abc import Callable
from itertools import islice
from math import ceil, floor

from appmaster.core.app import App
from appmaster.core.bitset import Bitset
from appmaster.core.reasons import Code, Reason, because
from appmaster.core.records import InstanceRecord
from appmaster.core.runnable_state import RunnableState
from appmaster.core.types import Capacity, InstanceId
from appmaster.spec import resources
from appmaster.spec.model import MAX_INSTANCES, Runnable
from appmaster.spec.resources import Resources

# No more indexes are admitted while this many requests are pending, so a huge job does not flood the engine.
REQUESTS_AT_ONCE = 1000


def admit(app: App, runnable: RunnableState) -> None:
    app.short_of_room.pop(runnable.name, None)
    blocker, requests = runnable.order.blocker, runnable.requests
    if blocker or len(requests.pending) + len(requests.unplaceable) >= REQUESTS_AT_ONCE:
        runnable.queue_reason = blocker or because(Code.BEHIND_OTHERS)
        return
    count, runnable.queue_reason = _how_many(app, runnable)
    if count <= 0:
        return
    queued = runnable.admissible
    admitted = Bitset.of([queued.lowest] if count == 1 else islice(queued, count))
    for index in admitted:
        instance = runnable.instances.get(index) or InstanceRecord(
            InstanceId(runnable.name, index), since=app.now
        )
        runnable.instances[index] = runnable.in_state[instance.state][index] = instance
        instance.active = True
        app.instance_changed(instance)
    runnable.set_active(runnable.active | admitted)
    if not runnable.record.started:
        runnable.record.started = True
        app.runnable_changed(runnable)


def guarantee(runnable: RunnableState) -> int:
    """How many containers room is kept for."""
    # A job with no room at all would never end, and never make room for what waits for it.
    least = max(runnable.minimum, runnable.is_job)
    return min(least, len(runnable.unfinished), runnable.spec.parallel or runnable.counts.desired)


def footprint(capacity: Capacity, asked: Resources) -> Resources:
    """What one container takes of the capacity."""
    if not (capacity.overhead or capacity.step):
        return asked
    size = resources.total([capacity.defaults | asked, capacity.overhead])
    return size | {
        name: ceil(size[name] / step) * step for name, step in capacity.step.items() if name in size
    }


def shortage(app: App, runnable: RunnableState) -> str:
    """Why the containers that are granted leave no room for one more; empty if they do."""
    return _describe(app, runnable.spec, 1, _taken(app, lambda each: each.container_count), "in use")


def reservation_shortage(app: App, runnable: RunnableState) -> str:
    """Why an instance beyond the runnable's guarantee finds no room."""
    kept = "in use or kept for the min_instances of runnables that have yet to start"
    return shortage(app, runnable) or _describe(app, runnable.spec, 1, _taken(app, _reserved), kept)


def gang_shortage(app: App, gang: RunnableState) -> str:
    """Why the whole gang does not fit beside the others; empty if it does."""

    def claimed(other: RunnableState) -> int:
        if other is gang:
            return 0
        return other.container_count if other.gang_admission.until is None else len(other.unfinished)

    return _describe(app, gang.spec, len(gang.unfinished), _taken(app, claimed), "taken by others")


def lasting_shortage(app: App, spec: Runnable, count: int, beside: dict[str, Resources] | None = None) -> str:
    """Why so many containers would not fit even after every job has ended; empty if they would.

    `beside` is what each service will hold, if that is not what it holds now.
    """
    if app.capacity.elastic:
        return ""
    held = beside if beside is not None else held_by_services(app)
    taken = resources.total(amount for name, amount in held.items() if name != spec.name)
    return _describe(app, spec, count, taken, "held by other services")


def held_by_services(app: App) -> dict[str, Resources]:
    return {
        name: resources.scaled(footprint(app.capacity, each.spec.resources), each.container_count)
        for name, each in app.running.runnables.items()
        if not each.is_job
    }


def _how_many(app: App, runnable: RunnableState) -> tuple[int, Reason]:
    """How many indexes may be admitted now, and why no more."""
    active, queued = len(runnable.active), len(runnable.admissible)
    count, reason = REQUESTS_AT_ONCE, because(Code.BEHIND_OTHERS)
    if (parallel := runnable.spec.parallel) and parallel - active < count:
        count, reason = parallel - active, because(Code.PARALLEL_LIMIT, parallel)
    guaranteed = max(guarantee(runnable) - active, 0)
    if min(queued, count) > guaranteed:
        app.short_of_room[runnable.name] = runnable
        if (fitting := guaranteed + _extras_that_fit(app, runnable)) <= count:
            count, reason = fitting, because(Code.NO_CAPACITY)
    return min(count, queued), reason


def _extras_that_fit(app: App, runnable: RunnableState) -> int:
    total, taken = app.capacity.total, _taken(app, _reserved)
    fitting = [
        floor((total[name] - taken.get(name, 0)) / amount + 1e-9)
        for name, amount in footprint(app.capacity, runnable.spec.resources).items()
        if amount and name in total
    ]
    return max(min(fitting, default=MAX_INSTANCES), 0)


def _reserved(runnable: RunnableState) -> int:
    return max(len(runnable.active), guarantee(runnable))


def _taken(app: App, count_of: Callable[[RunnableState], int]) -> Resources:
    taken: Resources = {}
    for each in app.running.runnables.values():
        resources.add(taken, footprint(app.capacity, each.spec.resources), count_of(each))
    return taken


def _describe(app: App, spec: Runnable, count: int, taken: Resources, how: str) -> str:
    wanted, total = resources.scaled(footprint(app.capacity, spec.resources), count), app.capacity.total
    if not (short := resources.lacking(wanted, total, taken)):
        return ""
    name, show = short.name, short.format
    rest = f", with {show(taken[name])} {how}" if taken.get(name) else ""
    return f"it needs {show(wanted[name])}, and the capacity for {name} is {show(total[name])}{rest}"
