"""What the core wants done. The master saves first, then does these in order. Each is safe to repeat."""

from msgspec import Struct

from appmaster.core.output_table import StoredOutputs
from appmaster.core.types import STOPPED, AppState, Cause, Exit, InstanceId, Ports, Seconds
from appmaster.spec.model import Runnable

MOST_PREFETCHED = 8  # `Launch` orders that wait in one container


class Effect(Struct, frozen=True, tag=True, omit_defaults=True, gc=False):
    pass


class RequestContainer(Effect, frozen=True):
    """Ask for one container on one of `hosts`, else in one of `racks`; anywhere if both are empty.

    The engine never relaxes this: the core cancels it and asks again.
    """

    request: int
    instance: InstanceId
    runnable: Runnable
    revision: str  # `Revisions.container`
    hosts: tuple[str, ...] = ()
    racks: tuple[str, ...] = ()
    fresh: bool = False  # it must be in an allocation that has all of its time ahead


class CancelRequest(Effect, frozen=True):
    request: int


class StartAgent(Effect, frozen=True):
    """See that the container has its agent, with the runnable's files at hand."""

    container: str
    runnable: Runnable


class ReleaseContainer(Effect, frozen=True):
    """Give the container back. The core has forgotten it, and expects no answer."""

    container: str


class WakeAt(Effect, frozen=True):
    """Send `TimerFired` at this time, in place of any earlier `WakeAt`."""

    at: Seconds


class Finish(Effect, frozen=True):
    """Nothing is left running."""

    state: AppState
    reason: str


class Order(Effect, frozen=True):
    """Sent to an agent as it is. If the agent is away the order is dropped, and given again on its return."""

    agent: str


class Define(Order, frozen=True):
    """Comes once per connection, before the first `Launch` of that revision."""

    revision: str
    runnable: Runnable


class Launch(Order, frozen=True):
    serial: int
    container: str
    instance: InstanceId
    revision: str
    attempt: int
    count: int
    run_id: str
    log_level: str
    workspace: int = 0  # attempts of an instance share a working directory while this stays the same
    ports: Ports = {}  # those to prefer, if the container has none under that name yet
    values: dict[str, str] = {}  # of references to runnables, and `self.local_index`, by key
    values_digest: str = ""
    gpus: tuple[int, ...] = ()  # positions among the GPUs that the agent sees
    has_data: bool = False  # an earlier attempt has made its `data` folder, so that must be there
    matrix: dict[str, str] = {}  # the index's combination
    inputs: dict[str, dict[int, StoredOutputs]] = {}  # by job and index
    hold: bool = False  # stay at RESERVED until the same serial is launched again without `hold`
    quiet_for: Seconds = 0.0  # for so long, report nothing but an exit
    after: int = 0  # prefetched: start once this serial exits with 0 within its `quiet_for`, else never


class Recall(Order, frozen=True):
    """Drop the container's prefetched launches."""

    container: str


class Reload(Order, frozen=True):
    """Rewrite the templates and run the `on_change` command. Report `values_digest` even if either fails."""

    serial: int
    values: dict[str, str]
    values_digest: str


class Stop(Order, frozen=True):
    """Run the stop sequence. An unknown serial is reported as stopped."""

    serial: int
    drain: Seconds = 0.0
    outcome: Exit = STOPPED  # to report, unless the attempt has ended by itself


class Publish(Order, frozen=True):
    """Put these announced ports into discovery, beside the attempt's own."""

    serial: int
    ports: Ports


class Acknowledge(Order, frozen=True):
    """The exit is saved: the agent may forget the attempt."""

    serial: int


class Vacate(Order, frozen=True):
    """The container is given back: free its ports."""

    container: str


class Notice(Effect, frozen=True):
    """For the history, the metrics and the master's bookkeeping; no decision depends on it."""


class Transition(Notice, frozen=True):
    instance: InstanceId | None  # None: the application
    before: str
    after: str
    reason: str
    attempt: int = 0
    reason_code: str = ""


class AttemptEnded(Notice, frozen=True):
    instance: InstanceId
    serial: int
    cause: Cause
    code: int | None


class Allocated(Notice, frozen=True):
    runnable: str
    took: Seconds  # asked -> granted


class StartedUp(Notice, frozen=True):
    runnable: str
    took: Seconds  # granted (or launched again) -> ready


class Forgotten(Notice, frozen=True):
    """The instance has no record any more."""

    instance: InstanceId
    has_result: bool = False  # it still counts as succeeded or failed


class RunnableForgotten(Notice, frozen=True):
    runnable: str
