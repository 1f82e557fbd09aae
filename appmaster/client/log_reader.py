"""Reading instances' output: from files, from the engine, and from live agents through the master."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from appmaster.client import lines, results
from appmaster.client.connection import QUIET, TIMEOUT, Deadline, EndedError, SilenceError
from appmaster.client.log_merge import merged
from appmaster.client.reader import Reader
from appmaster.core.bitset import Bitset
from appmaster.core.types import InstanceId, Target
from appmaster.errors import NotFoundError, UsageError, VersionError
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.spec.units import parse_duration
from appmaster.v1 import appmaster_pb2 as pb

Since = float | str | datetime
"""Seconds back from now, a duration such as `10m`, or a time such as `2025-06-01T14:30`."""
MAX_TAIL = 2**31 - 1


class _LogCall(Struct):
    query: LogQuery  # its cursors advance
    deadline: Deadline
    warn: Callable[[str], None]
    caught_up: bool = False  # all that was printed before the call has been read
    ended: bool = False  # the application has
    live_agents: frozenset[str] = frozenset()  # as the master last said


class LogReader(Reader):
    def logs(
        self,
        target: str = "all",
        *,
        attempt: int | None = None,
        follow: bool = False,
        tail: int | None = None,
        since: Since | None = None,
        timeout: float | None = None,
    ) -> Iterator[results.LogLine]:
        """Standard output and error, line by line and by time. `follow` goes on until the application ends.

        `tail` is the number of last lines of each instance.
        """
        chunks = self.output(
            target, attempt=attempt, follow=follow, tail=tail, since=since, timed=True, timeout=timeout
        )
        for chunk in lines.whole(chunks):
            yield from lines.split(chunk)

    def output(
        self,
        target: str = "all",
        *,
        attempt: int | None = None,
        follow: bool = False,
        tail: int | None = None,
        since: Since | None = None,
        timed: bool = False,
        timeout: float | None = None,
    ) -> Iterator[LogChunk]:
        """As `logs`, but one instance's bytes as they were written. With `timed`, each chunk has its time."""
        if tail is not None and not 0 <= tail <= MAX_TAIL:
            raise UsageError(f"{tail} is not a number of lines: use 0 to {MAX_TAIL:,}")
        query = LogQuery(Target.parse(target), attempt, follow, {}, timed, tail, _moment(since))
        call = _LogCall(query, Deadline(timeout), cache(self._observer.notice))
        yield from self._output_so_far(call)
        if follow and not call.ended:
            yield from self._unseen(call, self._later_output(call))
        if not query.cursors and (query.target.runnable or attempt):
            _check_exists(self.status(timeout=timeout), query)

    def _output_so_far(self, call: _LogCall) -> Iterator[LogChunk]:
        """Unlike later output, this can be put in order."""
        follow, tail, several = call.query.follow, call.query.tail, call.query.target.index is None
        query = replace(call.query, follow=False, timed=call.query.timed or several)
        while True:
            chunks = self._unseen(call, self._read_once(call, query))
            yield from merged(chunks, tail, end_lines=several and not follow) if several or tail else chunks
            if call.caught_up:
                return
            self._check_time(call.deadline, follow)
            with suppress(EndedError):
                self._reach(call.deadline, follow)

    def _read_once(self, call: _LogCall, query: LogQuery) -> Iterator[LogChunk]:
        """It waits only briefly for the master, since merged output is held back meanwhile."""
        try:
            if self._queued(0):
                yield from self._from_engine(call, query)
            if not self._queued(0 if call.query.follow else call.deadline.left):
                self._master.reach(min(call.deadline.left, QUIET))
                before = self._ask_live_agents(call)
                yield from self._from_engine(call, query)
                yield from self._from_agents(query, call.deadline)
                if before - self._ask_live_agents(call):  # one has gone, perhaps before it answered
                    yield from self._from_engine(call, query)
        except SilenceError:
            yield from self._from_engine(call, query)
            return
        except EndedError:
            call.ended = True
            yield from self._handle.logs(query, call.warn)
        call.caught_up = True

    def _later_output(self, call: _LogCall) -> Iterator[LogChunk]:
        query, deadline = replace(call.query, tail=None, since=0.0), call.deadline
        with suppress(EndedError):
            while True:
                self._reach(deadline, True)
                with suppress(SilenceError):
                    if call.live_agents - self._ask_live_agents(call):
                        yield from self._from_engine(call, query)
                    yield from self._from_agents(query, deadline)
                    if self._await_end(Deadline(min(deadline.left, TIMEOUT))):
                        break
                self._check_time(deadline, True)
                yield from self._from_engine(call, query)  # an agent may be gone by now
        yield from self._handle.logs(query, call.warn)

    def _ask_live_agents(self, call: _LogCall) -> frozenset[str]:
        with suppress(VersionError):  # the engine then gives all logs
            call.live_agents = frozenset(self._master.call("GetAgents", pb.Empty(), QUIET).ids)
        return call.live_agents

    def _from_engine(self, call: _LogCall, query: LogQuery) -> Iterator[LogChunk]:
        return self._handle.logs(replace(query, live_agents=call.live_agents), call.warn)

    def _from_agents(self, query: LogQuery, deadline: Deadline) -> Iterator[LogChunk]:
        request = pb.LogsRequest(
            target=str(query.target),
            attempt=query.attempt,
            follow=query.follow,
            cursors=query.cursors,
            timed=query.timed,
            tail=query.tail,
            since=query.since,
        )
        for batch in self._master.stream("StreamLogs", request, deadline):
            yield from map(lines.from_message, batch.chunks)

    def _unseen(self, call: _LogCall, chunks: Iterable[LogChunk]) -> Iterator[LogChunk]:
        return lines.unseen(chunks, call.query.cursors, self._observer.output_missing)


def _moment(since: Since | None) -> float:
    """In seconds since 1970; 0 for no limit."""
    if isinstance(since, str):
        try:
            since = datetime.fromisoformat(since) if "-" in since else parse_duration(since)
        except (ValueError, UsageError):
            raise UsageError(
                f"{since!r} is neither a duration nor a time: write 10m or 2025-06-01T14:30"
            ) from None
    if isinstance(since, datetime):
        return max(since.timestamp(), 0.0)
    return 0.0 if since is None else max(time.time() - since, 0.0)


def _check_exists(status: results.Status, query: LogQuery) -> None:
    """Raise if the query matches nothing, so that empty output always means nothing was printed."""
    target = query.target
    runnables = [status.runnable(target.runnable)] if target.runnable else status.runnables
    attempts = [
        one.attempt
        for each in runnables
        for one in each.instances
        if target.covers(InstanceId(each.name, one.index))
    ]
    if target.has_indexes and not attempts and not target.among(Bitset().resized(runnables[0].desired)):
        raise NotFoundError(f"there is no {target}, and no log of an earlier one")
    if query.attempt and attempts and query.attempt > max(attempts):
        raise NotFoundError(
            f"there is no log of attempt {query.attempt}; the latest is attempt {max(attempts)}"
        )
