"""What the core saves. A new field with a default needs no new format; any other change needs a migration.

Where a part of a record belongs to one module, its docstring names that module.
"""

import zlib
from functools import lru_cache
from typing import NamedTuple, TypeVar

from msgspec import Struct, field, msgpack

from appmaster.core.bitset import Bitset
from appmaster.core.output_table import OutputPages
from appmaster.core.reasons import Reason
from appmaster.core.types import (
    AppState,
    Consumption,
    Exit,
    InstanceId,
    InstanceState,
    Phase,
    Ports,
    Seconds,
    UpdateState,
)
from appmaster.spec import resources
from appmaster.spec.differences import Difference
from appmaster.spec.model import Matrix, Spec
from appmaster.spec.resources import Resources
from appmaster.spec.revisions import Revisions


class Record(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Records form no cycles, so the garbage collector is spared tens of thousands of them."""


class Account(Record):
    """Owned by `account`. `allocated` and `used` are amounts times seconds."""

    allocated: Resources = {}
    used: Resources = {}
    peak: Resources = {}  # of any one attempt
    attempts: int = 0
    run_time: Seconds = 0.0
    longest_run: Seconds = 0.0

    def add_attempt(self, consumed: Consumption) -> None:
        self.add(Account({}, consumed.used, consumed.peak, 1, consumed.seconds, consumed.seconds))

    def add(self, other: "Account") -> None:
        resources.add(self.allocated, other.allocated)
        resources.add(self.used, other.used)
        resources.raise_to(self.peak, other.peak)
        self.attempts += other.attempts
        self.run_time += other.run_time
        self.longest_run = max(self.longest_run, other.longest_run)


class Evidence(Record):
    """What the attempts of one version have needed, for advice on `resources`. Owned by `account`."""

    work: str = ""  # `Revisions.work`
    longest_run: Seconds = 0.0
    peak: Resources = {}

    def add_attempt(self, consumed: Consumption) -> None:
        self.longest_run = max(self.longest_run, consumed.seconds)
        resources.raise_to(self.peak, consumed.peak)


class AppRecord(Record):
    state: AppState = AppState.STARTING
    reason: str = ""
    log_tail: str = ""
    outcome: AppState | None = None  # set from the moment that the application begins to stop
    serial: int = 0  # the last number given to an attempt or a request
    now: Seconds = 0.0
    began: Seconds | None = None  # the start of the first master, or the last `resume`
    removed_account: Account = field(default_factory=Account)  # of the runnables that updates have removed


class Retries(Record):
    """Owned by `exits`."""

    failures: int = 0
    failed_starts: int = 0  # containers in a row in which the instance could not be started
    not_before: Seconds = 0.0
    avoid_host: str = ""  # where the last start failed
    needs_fresh_allocation: bool = False  # an attempt has run into the end of one. Owned by `draining`.


class Reported(Record):
    """What the agent last said of an attempt. Owned by `reports`."""

    phase: Phase = Phase.LAUNCHED
    pid: int = 0
    ports: Ports = {}
    workdir: str = ""
    gpus: tuple[str, ...] = ()  # their ids on its host
    probe_miss: str = ""
    started_at: Seconds | None = None
    ready_at: Seconds | None = None
    consumed: Consumption | None = None  # as last sampled


class GivenValues(Record):
    """Which values of its references an attempt has, by their digest. Owned by `references`."""

    applied: str = ""
    sent: str = ""  # with a reload that is not done yet
    reloads: bool = False  # the attempt's `on_change` is a command


class StopOrder(Record):
    """Owned by `attempts`."""

    reason: Reason
    latest: Seconds  # when to stop waiting for dependents to reload without this attempt
    sent: bool = False


class Attempt(Record):
    serial: int
    number: int
    container: str
    host: str
    revisions: Revisions
    began: Seconds
    values: GivenValues
    workspace: int = 0  # attempts with the same number share a working directory
    reported: Reported = field(default_factory=Reported)
    stop: StopOrder | None = None
    announced: Ports = {}
    awaits_gang: bool = False  # it starts once all members have their ports
    restart_requested: bool = False
    inputs: str = ""  # the digest of those that it was given
    own_address: str = ""  # if its container has one, apart from its host's

    @property
    def address(self) -> str:
        return self.own_address or self.host

    @property
    def serves(self) -> bool:
        return self.reported.phase is Phase.READY and not self.stop

    @property
    def endpoints(self) -> Ports:
        return self.reported.ports | self.announced


class LastAttempt(Record):
    """What is kept of an instance's latest attempt, also after its end."""

    number: int = 0
    host: str = ""
    container: str = ""
    ports: Ports = {}
    run_id: str = ""
    workspace: int = 0
    workdir: str = ""
    exit: Exit | None = None  # of the last attempt that ended
    outcome: Reason | None = None  # such as "exit code 1; restart 2 of 10"
    peak_memory: int = 0  # over all attempts
    run_time: Seconds | None = None  # of the last attempt that ran


class InstanceRecord(Record):
    id: InstanceId
    state: InstanceState = InstanceState.WAITING
    reason: Reason | None = None
    since: Seconds = 0.0
    active: bool = False  # it has been admitted, and holds or seeks a container
    container: str = ""
    attempt: Attempt | None = None
    outgoing: Attempt | None = None  # under `start_first`, it serves until `attempt` is ready
    rolling: bool = False  # it was taken down in a rolling restart, and is not back yet
    finished: bool = False  # a gang member that exited well; that counts once all have
    retries: Retries = field(default_factory=Retries)
    last: LastAttempt = field(default_factory=LastAttempt)

    @property
    def serving(self) -> Attempt | None:
        if self.attempt and self.attempt.serves:
            return self.attempt
        return self.outgoing if self.outgoing and self.outgoing.serves else None

    @property
    def live_attempts(self) -> list[Attempt]:
        attempts = [self.attempt] if self.attempt else []
        return [*attempts, self.outgoing] if self.outgoing else attempts

    @property
    def log_tail(self) -> str:
        return self.last.exit.log_tail if self.last.exit else ""


class Container(Record):
    id: str
    agent: str  # also the id of the allocation that it is a part of
    host: str
    resources: Resources
    instance: InstanceId
    revision: str  # `Revisions.container`
    granted: Seconds | None  # until its first launch
    gpus: tuple[int, ...] = ()  # positions among its allocation's GPUs
    since: Seconds | None = None  # when it was granted; None once it is in the account
    agent_seen: bool = False
    leave_at: Seconds | None = None  # the cluster takes it back soon after. Owned by `draining`.
    lost: Exit | None = None  # the cluster has given it up, but its process may still run
    inherited_lease: Seconds = 0.0  # its agent's, if that was started before a resume; owned by `leases`
    prefetched: dict[int, int] = {}  # serial -> index, in their order. Owned by `prefetch`.


class LogLevels(Record):
    """Those that `log-level` has set. A change makes a new one, since a restore point may share the old."""

    of_all: str = ""
    by_index: dict[int, str] = {}


class Trial(Record):
    """Of a new version of a service. Owned by `rollout`."""

    pending: bool = False  # its first batch has not been ready yet
    first_batch_until: Seconds = 0.0  # no more instances are replaced before then
    last_batch_until: Seconds = 0.0  # and the update is not done before then


class GangRecord(Record):
    """Owned by `gangs`."""

    restart: Reason | None = None  # why all members are stopping
    retries: Retries = field(default_factory=Retries)


class RunnableRecord(Record):
    wanted: Bitset = field(default_factory=Bitset)
    succeeded: Bitset = field(default_factory=Bitset)  # may hold indexes that are no longer wanted
    failed: Bitset = field(default_factory=Bitset)
    ever_wanted: bool = False
    started: bool = False  # an instance has been admitted since the start or the last `resume`
    removed: bool = False  # by an update; it is forgotten once its instances have ended
    run_base: str = ""
    inputs: str = ""  # the digest of those that its successes were made from. Owned by `input_changes`.
    reference_values: dict[str, str] = {}  # the last known value of each
    data_hosts: dict[int, str] = {}  # index -> the host that has its `data`
    temporary_data: Bitset = field(default_factory=Bitset)  # owned by `temporary_data`
    log_levels: LogLevels = field(default_factory=LogLevels)
    trial: Trial = field(default_factory=Trial)
    gang: GangRecord = field(default_factory=GangRecord)
    account: Account = field(default_factory=Account)
    evidence: Evidence = field(default_factory=Evidence)


class NodeRecord(Record):
    """How one runnable has fared on one node. Owned by `placement`."""

    runnable: str
    host: str
    last_used: Seconds = 0.0
    failed: int = 0
    failed_to_start: int = 0
    recent_failures: list[Seconds] = []
    blacklisted_until: Seconds = 0.0


class Step(NamedTuple):
    """One line of an update's plan."""

    runnable: str
    action: str
    keys: list[str]
    description: str
    changes: tuple[Difference, ...] = ()
    losses: tuple[str, ...] = ()


class RestorePoint(Record):
    """A runnable as it was before an update changed it. Owned by `updates`."""

    wanted: Bitset = field(default_factory=Bitset)
    succeeded: Bitset = field(default_factory=Bitset)
    failed: Bitset = field(default_factory=Bitset)
    data_hosts: dict[int, str] = {}
    log_levels: LogLevels = field(default_factory=LogLevels)
    matrices: tuple[Matrix, ...] = ()  # `CombinationTable.matrices`
    inputs: str = ""
    outputs: OutputPages = {}


class Update(Record):
    number: int
    previous: Spec | None  # to go back to; None once the update is over
    state: UpdateState = UpdateState.ROLLING
    reason: str = ""
    log_tail: str = ""
    reached: dict[str, RestorePoint] = {}  # the runnables that it has changed
    # A request that is repeated gets the plan that it began with.
    request_id: str = ""
    steps: list[Step] = []


T = TypeVar("T")


@lru_cache(64)  # a record is saved whole, though most of its bitsets are as before
def _pack_bitset(bitset: Bitset) -> bytes:
    return zlib.compress(bitset.bits.to_bytes((bitset.bits.bit_length() + 7) // 8, "little"), 1)


def _unpack_bitset(_: type, packed: bytes) -> Bitset:
    return Bitset(int.from_bytes(zlib.decompress(packed), "little"))


encode = msgpack.Encoder(enc_hook=_pack_bitset).encode


def decode(data: bytes, kind: type[T]) -> T:
    return msgpack.decode(data, type=kind, dec_hook=_unpack_bitset)
