"""What the core is told. Any of these may come twice, late, or about something it never heard of."""

from msgspec import Struct

from appmaster.core.types import (
    Capacity,
    Cause,
    ClusterNode,
    Consumption,
    Exit,
    Phase,
    Ports,
    Seconds,
    Target,
)
from appmaster.spec.model import Spec
from appmaster.spec.resources import Resources


class CoreEvent(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Request(CoreEvent, frozen=True, kw_only=True):
    """Something that a user asks for. It applies whole, or raises an `AppmasterError` and changes nothing."""

    request_id: str = ""  # a request that is repeated under its id applies once


class Count(Struct, frozen=True):
    value: int
    relative: bool = False


class ScaleRequested(Request, frozen=True):
    counts: dict[str, Count]


class RemoveRequested(Request, frozen=True):
    target: Target


class RestartRequested(Request, frozen=True):
    target: Target


class LogLevelRequested(Request, frozen=True):
    target: Target
    level: str


class AnnounceRequested(Request, frozen=True):
    serial: int
    name: str
    port: int


class UpdateRequested(Request, frozen=True):
    spec: Spec
    drop_overrides: bool = False


class StopRequested(Request, frozen=True):
    reason: str = "stopped on request"


class ResumeRequested(Request, frozen=True):
    spec: Spec | None = None
    same_id: bool = False  # so the agents from before still read the record of this application's masters


class MasterStarted(CoreEvent, frozen=True):
    """The engine has told all that it knows, so decisions begin. Orders and timers are derived again."""

    epoch: int


class TimerFired(CoreEvent, frozen=True):
    """The time of the last `WakeAt` has come."""


class AttemptReported(CoreEvent, frozen=True):
    """All that an agent knows of one attempt. It sends this again whenever any of it changes."""

    agent: str
    serial: int
    phase: Phase
    pid: int = 0
    ports: Ports = {}
    workdir: str = ""
    values_digest: str = ""  # of the last `Launch` or `Reload` that the agent has carried out in full
    probe_miss: str = ""  # why it is not ready: "port 5432 (sql) refuses connections"
    holds_data: bool | None = None  # whether its data folder has files; None unless that folder is temporary
    gpus: tuple[str, ...] = ()  # the ids of those that `Launch` gave by position
    exit: Exit | None = None
    followed_by: int = 0  # with an exit: the prefetched serial that now runs in its container


class AgentConnected(CoreEvent, frozen=True):
    """An attempt that is missing here never reached the agent, and never will."""

    agent: str
    attempts: tuple[AttemptReported, ...] = ()
    containers: tuple[str, ...] = ()  # those that it holds ports or folders for
    address: str = ""  # where its instances listen, which may be other than the name of its host


class AgentDisconnected(CoreEvent, frozen=True):
    agent: str


class AgentSilent(CoreEvent, frozen=True):
    """The master gives it up, unless it answers again soon. Its host may be dead or cut off."""

    agent: str


class UsageSampled(CoreEvent, frozen=True):
    """To be saved, so that the account keeps most of an attempt whose end is never reported."""

    attempts: dict[int, Consumption]  # by serial


class ContainerGranted(CoreEvent, frozen=True):
    request: int  # if that is not pending, the container is released
    container: str
    agent: str  # the id under which the agent that hosts it connects
    host: str
    resources: Resources = {}  # as allocated
    gpus: tuple[int, ...] = ()  # positions among the allocation's GPUs


class ContainerEnded(CoreEvent, frozen=True):
    container: str
    cause: Cause
    detail: str = ""
    confirmed: bool = True  # False if its processes may still run, as on a node that is only cut off


class ContainerExpiring(CoreEvent, frozen=True):
    container: str
    left: Seconds  # until the cluster ends it


class RequestsExplained(CoreEvent, frozen=True):
    reasons: dict[str, str]  # by runnable: why the cluster has yet to grant its containers, in its own words


class NodesChanged(CoreEvent, frozen=True):
    nodes: tuple[ClusterNode, ...]  # those that are new or changed


class CapacityChanged(CoreEvent, frozen=True):
    capacity: Capacity


class EngineFailed(CoreEvent, frozen=True):
    """The engine can run nothing more, so the application fails."""

    reason: str
