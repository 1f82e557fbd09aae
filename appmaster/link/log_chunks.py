"""A request for logs, and the chunks that answer it: from an agent, a master or an engine."""

from msgspec import Struct

from appmaster.core.types import InstanceId, Target


class LogQuery(Struct, frozen=True):
    target: Target = Target()
    attempt: int | None = None  # None: every attempt whose log is kept
    follow: bool = False
    cursors: dict[int, int] = {}  # serial -> the offset up to which the reader has that log
    timed: bool = False  # cut the output wherever its time changes, and give each chunk that time
    # These two apply to logs that have no cursor yet.
    tail: int | None = None  # only so many of each instance's last lines
    since: float = 0.0  # only lines from this time on, in seconds since 1970
    live_agents: frozenset[str] = frozenset()  # the master has their logs, so an engine may leave them out


class LogChunk(Struct, frozen=True, omit_defaults=True, gc=False):
    instance: InstanceId
    attempt: int
    serial: int
    offset: int  # in all that the attempt ever printed; past the cursor if rotation dropped the start
    data: bytes
    time: float = 0.0  # when the agent read it; 0 if the query is not `timed`, or the log has no times
    # A chunk with one of these flags has no data.
    skipped: bool = False  # what comes before `offset` was not asked for
    unfinished: bool = False  # the line that ends at `offset` has waited long for its newline
    ended: bool = False  # for a follower: the attempt has ended at `offset`
