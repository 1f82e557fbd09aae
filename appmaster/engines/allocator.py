"""The master's side of an engine: getting allocations, starting their agents and giving them back."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from appmaster.core.effects import RequestContainer
from appmaster.core.events import CoreEvent
from appmaster.core.types import AppState, Cause
from appmaster.link.address import Address
from appmaster.link.master_record import Register
from appmaster.packaging.artifacts import ArtifactReader
from appmaster.spec.model import Runnable, Spec
from appmaster.spec.resources import Resources
from appmaster.store import Records, Store


class Allocation(Struct, frozen=True):
    """What a cluster grants. It has one agent, which connects under the same id."""

    id: str
    host: str
    # CPUs or memory that are left out have no limit. Its GPUs are the first `gpus` that its agent sees.
    size: Resources
    # It is sized for one container of the runnable that it was requested for, and has only that one's files.
    dedicated: bool = False
    gang: str | None = None  # if set, it hosts only this gang's members; "" is for all that are in no gang
    linger: float | None = None  # seconds that it is kept while idle; the same for all of an engine's


class AllocationGranted(Struct, frozen=True):
    allocation: Allocation
    request: int | None = None  # None if nobody asked for it, as when it has outlived the last master


class AllocationEnded(Struct, frozen=True):
    allocation: str
    cause: Cause
    detail: str = ""
    confirmed: bool = True  # False if its processes may still run, as on a node that is only cut off


class AllocationExpiring(Struct, frozen=True):
    """It is time to leave it: nothing more is started there."""

    allocation: str
    left: float  # seconds until the cluster ends it


AllocatorEvent = AllocationGranted | AllocationExpiring | AllocationEnded | CoreEvent
"""Any of these may come twice. An event for the core, such as `NodesChanged`, is passed on as it is."""


class MasterHost(Struct, frozen=True):
    """Where this master runs."""

    host: str  # under which others reach it
    listen_on: str = ""  # the address to listen on, if that is not `host`
    socket: str = ""  # listen on this Unix socket; else on TCP, with `key_file`
    key_file: str = ""
    port_range: tuple[int, int] | None = None  # inclusive
    fixed_port: int = 0  # if set, gRPC listens here on every address, as in a network of its own
    resources: Resources = {}  # allocated to it
    outputs: Callable[[], ArtifactReader] | None = (
        None  # opens the folder of `AgentConfig.outputs`; it may block
    )
    sees_workdirs: bool = False  # it can read every instance's working directory itself


class Startup(NamedTuple):
    """What a master tells its allocator, once it listens."""

    spec: Spec
    epoch: int
    address: Address
    web_url: str
    expected: Mapping[str, str]  # the allocations that hold a container in the records -> their hosts
    post: Callable[[AllocatorEvent], None]
    save: Callable[[str, bytes | None], None]  # a record of the engine's own; it goes with the next commit
    must_stay_ready: Callable[[], Mapping[str, int]] = dict  # by service, while the cluster moves instances


class Allocator(Protocol):
    """Calls come from the master's event loop. Those that are not async return at once, and never raise."""

    @property
    def grows(self) -> bool:
        """Whether it takes requests. If not, its allocations come unasked, and are kept while idle."""

    @property
    def renewed_files(self) -> dict[str, bytes]:
        """Credentials for running agents, by path. Each renewal is a new dict."""

    @property
    def confirmed(self) -> float:
        """The last `time.monotonic()` at which the engine is known to have started no later master."""

    @property
    def master_register(self) -> Register | None:
        """Holds the `MasterRecord` that agents read. None if they are all on the master's host."""

    def take_over(self) -> tuple[Store, int, Records]:
        """The store, with the result of its `take_over`. This blocks, and is called first."""

    def master_host(self, spec: Spec) -> MasterHost: ...

    async def start(self, startup: Startup) -> None:
        """Tell clients where the master is, and from now on post what the cluster does.

        Before returning, post the capacity, the nodes if they are known, and `AllocationGranted` for
        each allocation that is known to be there. Post `AllocationEnded` for an expected one as soon as
        it is known to be gone. An earlier master's requests are void.
        """

    def agent_changed(self, allocation: str, connected: bool) -> None:
        """It may come before `start`. Afterwards, an agent with no granted allocation is sent away."""

    def request(self, request: RequestContainer) -> None:
        """Ask for an allocation that can hold this container. One allocation may serve several requests."""

    def cancel(self, request: int) -> None: ...

    def start_agent(self, allocation: str, runnable: Runnable) -> None:
        """If that fails, post `AllocationEnded`. A new master repeats it where no agent ever connected."""

    def release(self, allocation: str) -> None:
        """Its agent has been told to quit."""

    def abandon(self, allocation: str) -> None:
        """Its agent has timed out: end it if possible, and post a confirmed `AllocationEnded`."""

    def report_progress(self, fraction: float) -> None: ...

    async def finish(self, state: AppState, reason: str) -> None:
        """The agents were told to quit. Return when nothing is left; the master then exits."""
