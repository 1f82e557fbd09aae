"""The small types that events, effects and records share."""

import re
from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from appmaster.core.bitset import Bitset
from appmaster.errors import UsageError
from appmaster.spec.resources import Resources

Seconds = float
Ports = dict[str, int]
KILLED_ON_REQUEST = "killed on request"
_RANGE = r"[0-9]{1,9}(?:-[0-9]{1,9})?"


class InstanceId(NamedTuple):
    runnable: str
    number: int  # its index; a tuple has an `index` already

    def __str__(self) -> str:
        return f"{self.runnable}.{self.number}"

    @classmethod
    def parse(cls, text: str) -> "InstanceId":
        target = Target.parse(text)
        if target.runnable is None or target.index is None:
            raise UsageError(f"{text!r} is not one instance: write it like worker.0")
        return cls(target.runnable, target.index)


class Target(Struct, frozen=True, omit_defaults=True):
    """`all`, `worker`, `worker.2`, or ranges as `status` prints them: `worker.0-4,7`."""

    runnable: str | None = None
    index: int | None = None  # set if the target is one instance
    ranges: tuple[tuple[int, int], ...] = ()  # the first and last index of each, if it is several

    @classmethod
    def parse(cls, text: str) -> "Target":
        if text == "all":
            return cls()
        found = re.fullmatch(rf"([\w-]+)(?:\.({_RANGE}(?:,{_RANGE})*))?", text)
        if not found:
            raise UsageError(f"{text!r} is not a target: write worker, worker.2, worker.0-4 or all")
        if found[2] is None or found[2].isdigit():
            return cls(found[1], int(found[2]) if found[2] else None)
        ranges = tuple((int(ends[0]), int(ends[-1])) for ends in (r.split("-") for r in found[2].split(",")))
        for first, last in ranges:
            if first > last:
                raise UsageError(f"the range {first}-{last} in {text!r} is backwards: write {last}-{first}")
        return cls(found[1], ranges=ranges)

    def __str__(self) -> str:
        ranges = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in self._named)
        return f"{self.runnable}.{ranges}" if ranges else self.runnable or "all"

    @property
    def has_indexes(self) -> bool:
        """Whether it names instances, as opposed to whole runnables."""
        return bool(self._named)

    def covers(self, instance: InstanceId) -> bool:
        return self.runnable in (None, instance.runnable) and (
            not self._named or any(first <= instance.number <= last for first, last in self._named)
        )

    def among(self, indexes: Bitset) -> Bitset:
        """Those of a runnable's `indexes` that it covers."""
        return indexes & self._below(indexes.bits.bit_length()) if self._named else indexes

    def first_outside(self, indexes: Bitset) -> int | None:
        """The lowest index that it names and that is not in `indexes`."""
        end = indexes.bits.bit_length()
        if holes := self._below(end) - indexes:
            return holes.lowest
        return min((max(first, end) for first, last in self._named if last >= end), default=None)

    @property
    def _named(self) -> tuple[tuple[int, int], ...]:
        return self.ranges if self.index is None else ((self.index, self.index),)

    def _below(self, end: int) -> Bitset:
        """The indexes that it names, up to `end`: a typed range may have a billion."""
        bits = 0
        for first, last in self._named:
            if first < end:
                bits |= (1 << min(last + 1, end)) - (1 << first)
        return Bitset(bits)


class InstanceState(StrEnum):
    WAITING = "waiting"
    REQUESTED = "requested"
    STARTING = "starting"
    RUNNING = "running"
    READY = "ready"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"


class AppState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    DEGRADED = "degraded"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"
    KILLED = "killed"
    LOST = "lost"

    @property
    def ended(self) -> bool:
        return self not in (AppState.STARTING, AppState.RUNNING, AppState.DEGRADED, AppState.STOPPING)


class UpdateState(StrEnum):
    ROLLING = "rolling"
    ROLLING_BACK = "rolling_back"
    DONE = "done"
    ROLLED_BACK = "rolled_back"


class Phase(IntEnum):
    """How far an attempt has come. It never goes back."""

    LAUNCHED = 0  # the agent knows of it, at most
    RESERVED = 1  # it has its ports and no process: a gang member waits here for the others
    RUNNING = 2
    READY = 3
    EXITED = 4  # and nothing of its process tree is left


class Cause(StrEnum):
    """Why an attempt or a container ended."""

    EXITED = "exited"  # by itself, or by a signal that was not ours, before we began to end it
    STOPPED = "stopped"
    FAILED_PROBE = "failed_probe"
    OUT_OF_MEMORY = "out_of_memory"
    OUTPUTS_NOT_STORED = "outputs_not_stored"  # one is missing, or the store did not take them
    TIMED_OUT = "timed_out"
    NOT_STARTED = "not_started"  # the host's fault: a taken port, a failed localisation, a full disk
    PREEMPTED = "preempted"
    NODE_LOST = "node_lost"
    DISK_FAILED = "disk_failed"
    AGENT_LOST = "agent_lost"  # it died, or its lease ran out


class Consumption(Struct, frozen=True, array_like=True, gc=False):
    """What an attempt's processes have used since its start. What was never measured is left out."""

    seconds: Seconds = 0.0
    used: Resources = {}  # each amount times the seconds for which it was used
    peak: Resources = {}


class Exit(Struct, frozen=True):
    cause: Cause
    code: int | None = None  # 128+N for signal N; 127 or 126 if the program is missing or not executable
    detail: str = ""  # one line: "port 80 (http) is taken", "over its memory limit of 512 MiB"
    log_tail: str = ""  # its last lines of output, unless it exited with 0 or was stopped
    peak_memory: int | None = None
    shortage: bool = False  # it was not started for want of processes, memory, descriptors or disk space
    consumed: Consumption | None = None  # None if it had no process, or its agent could not tell
    outputs_size: int = 0  # of the archive that a success has stored


STOPPED = Exit(Cause.STOPPED)


class ClusterNode(Struct, frozen=True):
    host: str
    rack: str = ""
    usable: bool = True


class Capacity(Struct, frozen=True):
    """All that the application may hold, including what it holds already."""

    total: Resources = {}  # a resource that is left out has no limit
    overhead: Resources = {}  # what the engine adds to every container
    step: Resources = {}  # a container's size is rounded up to a multiple of this
    elastic: bool = False  # the total may grow, so what does not fit today is not refused
    defaults: Resources = {}  # what the engine takes for a resource that a runnable does not state
    shared_data: bool = False  # every node sees the `data` folders, so an instance is not tied to one
