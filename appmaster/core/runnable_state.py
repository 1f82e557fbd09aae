"""One runnable with its instances, and the lookups that spare a frame from walking through them.

Only `spec`, `record`, `instances`, `combinations`, `outputs` and `nodes.records` are saved.
The rest is derived.
"""

from collections import Counter

from msgspec import Struct, field

from appmaster.core.bitset import Bitset
from appmaster.core.combinations import CombinationTable
from appmaster.core.output_table import OutputPages
from appmaster.core.reasons import Reason
from appmaster.core.records import Attempt, InstanceRecord, NodeRecord, RunnableRecord
from appmaster.core.types import InstanceState, Seconds
from appmaster.spec.model import Runnable
from appmaster.spec.revisions import revisions_of
from appmaster.spec.text import Reference


class PendingRequest(Struct, gc=False):
    """A container that was requested and is not granted yet."""

    id: int
    instance: InstanceRecord
    revision: str  # `Revisions.container`
    since: Seconds  # of the first request, however often it was widened
    hosts: tuple[str, ...]
    racks: tuple[str, ...]


class Requests(Struct):
    """Owned by `containers`. The keys are indexes."""

    pending: dict[int, PendingRequest] = {}
    by_host: dict[str, dict[int, PendingRequest]] = {}  # those that name exactly one host
    unplaceable: set[int] = set()  # placement allows them no host


class NodeHistory(Struct):
    """Owned by `placement`."""

    records: dict[str, NodeRecord] = {}
    containers: Counter[str] = field(default_factory=Counter)  # by host
    idle: dict[str, None] = {}  # hosts that the runnable has used and left, the most recent last
    blacklist_ends: Seconds = 0.0  # from when no node is blacklisted


class StartOrder(Struct):
    """The runnable's place among the others. Owned by `dependencies`."""

    level: int = 0  # one above the highest that it waits for
    dependents: list["RunnableState"] = []
    consumers: list["RunnableState"] = []  # the dependents that refer to its addresses
    blocker: Reason | None = None  # the dependency that it waits for
    blocked: set[int] = set()  # active instances that wait for `blocker`
    # A dependency leaves these once it is found in order, and comes back when it changes. Looking at every
    # dependency after each change would cost their number squared.
    maybe_unmet: set[str] = set()
    maybe_hopeless: set[str] = set()


class ReferenceState(Struct):
    """The runnable's references to others. Owned by `references`."""

    used: list[Reference] = []
    to_lowest: set[str] = set()  # the runnables whose `.host` or `.port` it uses
    digest: str = ""  # of their values; empty while those must be worked out again
    changing_since: Seconds | None = None
    settles_at: Seconds = 0.0
    reloading: set[int] = set()  # instances whose `on_change` command is due or running


class Restarts(Struct):
    """Owned by `rollout`."""

    outdated: set[int] = set()
    rolling: set[int] = set()  # see `InstanceRecord.rolling`
    moving: set[int] = set()  # their outgoing attempts are in expiring containers. Owned by `draining`.


class GangAdmission(Struct):
    """Owned by `gang_admission`."""

    until: Seconds | None = None  # the gang asks for containers until then; None while it asks for none
    not_before: Seconds = 0.0
    give_backs: int = 0  # in a row


class Counts(Struct, frozen=True):
    """Of the indexes in a `RunnableRecord`."""

    desired: int
    succeeded: int
    failed: int


class RunnableState:
    def __init__(self, spec: Runnable, record: RunnableRecord) -> None:
        self.name = spec.name
        self.record = record
        self.instances: dict[int, InstanceRecord] = {}
        self.combinations = CombinationTable()
        self.outputs: OutputPages = {}  # owned by `outputs`

        self.active = Bitset()
        self.prefetched = Bitset()  # queued indexes that an agent has been given ahead
        self.last_was_short = False  # the latest report was of a success within `attempts.SHORT`
        self.may_prefetch = True
        self.in_state: dict[InstanceState, dict[int, InstanceRecord]] = {state: {} for state in InstanceState}
        self.serving: dict[int, Attempt] = {}
        self.live: set[int] = set()  # instances that have an attempt
        self.unreachable: set[int] = set()  # live instances whose agent is not connected
        self.stop_delayed: set[int] = set()  # instances whose stop waits for dependents to reload

        self.requests = Requests()
        self.nodes = NodeHistory()
        self.order = StartOrder()
        self.references = ReferenceState()
        self.restarts = Restarts()
        self.gang_admission = GangAdmission()

        self.queue_reason: Reason | None = None  # why the queued indexes are not admitted
        self.stopping = False  # the application's stop has come down to this runnable's level
        self.lifecycle_inputs: tuple[object, ...] = ()
        self.define(spec)
        self.recount()

    def define(self, spec: Runnable) -> None:
        self.spec, self.revisions = spec, revisions_of(spec)
        self.references.used = [reference for reference in spec.references if reference.owner != spec.name]
        self.references.to_lowest = {each.owner for each in self.references.used if each.field != "all"}
        self.references.digest = ""

    def recount(self) -> None:
        record = self.record
        self.unfinished = record.wanted - record.succeeded - record.failed
        desired, failed = len(record.wanted), len(record.failed)
        self.counts = Counts(desired, desired - failed - len(self.unfinished), failed)
        self.outputs_digest = ""  # empty until `inputs` works it out again
        self.abandoned = Bitset()  # not to run, since the job is past its `max_failures`
        if self.spec.max_failures and self.has_too_many_failures:
            self.abandoned, self.unfinished = self.unfinished, Bitset()
        self.set_active(self.active)

    def count_under(self, new: Runnable) -> int:
        """Under a new definition, a scaled count stays, unless `instances` has changed."""
        stays = self.spec.instances == new.instances and not (self.record.removed or new.matrix)
        return self.counts.desired if stays else new.instances

    def wanted_under(self, new: Runnable) -> Bitset:
        if new.matrix:
            return self.combinations.indexes_of(new.matrix)
        return (Bitset() if self.spec.matrix else self.record.wanted).resized(self.count_under(new))

    def set_active(self, active: Bitset) -> None:
        self.active, self.queued = active, self.unfinished - active

    @property
    def admissible(self) -> Bitset:
        return self.queued - self.prefetched if self.prefetched else self.queued

    @property
    def is_job(self) -> bool:
        return self.spec.kind == "job"

    @property
    def done(self) -> bool:
        return not self.unfinished and not self.has_too_many_failures

    @property
    def allowed_failures(self) -> int:
        limit = self.spec.max_failures
        if not limit.endswith("%"):
            return int(limit or 0)
        whole, _, decimals = limit[:-1].partition(".")  # in whole numbers, since 29% of 100 must be 29
        return self.counts.desired * int(whole + decimals) // int("100" + "0" * len(decimals))

    @property
    def has_too_many_failures(self) -> bool:
        return bool(self.counts.failed) and self.counts.failed > self.allowed_failures

    @property
    def has_failed(self) -> bool:
        """Nothing of it is left to run, and not all went well."""
        return self.has_too_many_failures and not self.unfinished

    @property
    def minimum(self) -> int:
        wish = self.spec.min_instances
        return self.counts.desired if wish is None else min(wish, self.counts.desired)

    @property
    def container_count(self) -> int:
        return self.nodes.containers.total()

    def active_instances(self) -> list[InstanceRecord]:
        return [self.instances[index] for index in self.active]

    def log_level(self, index: int) -> str:
        levels = self.record.log_levels
        return levels.by_index.get(index) or levels.of_all or self.spec.log_level


def set_membership(indexes: set[int], index: int, member: object) -> None:
    if member:
        indexes.add(index)
    else:
        indexes.discard(index)
