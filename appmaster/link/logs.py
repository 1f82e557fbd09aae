"""Answering a `LogQuery` from log files."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from appmaster.core.types import InstanceId
from appmaster.host.logs import FolderFiles, LogFiles, LogId, StoredLog, find_last_lines, group_segments
from appmaster.link.log_chunks import LogChunk, LogQuery


def asks_for(query: LogQuery, log: LogId) -> bool:
    return query.target.covers(InstanceId(log.runnable, log.number)) and query.attempt in (None, log.attempt)


def read_chunks(folder: Path, logs: Mapping[LogId, Sequence[int]], query: LogQuery) -> Iterator[LogChunk]:
    """What the query asks for of `logs`, past its cursors."""
    for stored, start in _starts(FolderFiles(folder), logs, query):
        reached = max(start, query.cursors.get(stored.id.serial, 0))
        for chunk in _chunks(stored, start, query):
            reached = chunk.offset + len(chunk.data)
            yield chunk
        # A log that was deleted since it was listed ends in a gap. If its size is not known, it had a byte.
        listed = logs[stored.id]
        if reached < (end := stored.end if stored.exists or not listed else max(listed[-1], 1)):
            runnable, number, attempt, serial = stored.id
            yield LogChunk(InstanceId(runnable, number), attempt, serial, end, b"")


def read_fetched(
    sizes: Mapping[str, int], fetch: Callable[[str], bytes | None], query: LogQuery
) -> Generator[LogChunk, None, bool]:
    """The same, from files that can only be fetched whole. Returns whether every file could be had.

    A log is left at its first missing segment, so that another copy of it can go on from there.
    """
    files, logs = _FetchedFiles(sizes, fetch), group_segments(sizes)
    for stored, start in _starts(files, logs, query):
        later = {stored.id.segment(offset) for offset in logs[stored.id][1:]}  # the first may be rotated away
        for chunk in _chunks(stored, start, query):
            if not later.isdisjoint(files.missing):
                break
            yield chunk
    return not files.missing


class _FetchedFiles:
    def __init__(self, sizes: Mapping[str, int], fetch: Callable[[str], bytes | None]) -> None:
        self.missing: set[str] = set()
        self._sizes, self._fetch = sizes, lru_cache(8)(fetch)

    def size(self, name: str) -> int | None:
        return self._sizes.get(name)

    def read(self, name: str, position: int, length: int) -> bytes:
        if (data := self._fetch(name)) is None:
            self.missing.add(name)
        return (data or b"")[position : position + length]


def _starts(
    files: LogFiles, logs: Mapping[LogId, Sequence[int]], query: LogQuery
) -> Iterator[tuple[StoredLog, int]]:
    """Each log that is asked for, with the offset at which `tail` and `since` make it begin."""
    by_instance: dict[tuple[str, int], list[LogId]] = {}
    for log in logs:
        if asks_for(query, log):
            by_instance.setdefault(log[:2], []).append(log)
    for attempts in by_instance.values():
        found, lines, reached_older = [], query.tail, False
        for log in reversed(attempts):
            stored, start = StoredLog(files, log, logs[log]), None
            if log.serial not in query.cursors:
                if lines == 0:
                    start = stored.end
                elif lines:
                    start, lines = find_last_lines(stored.backwards(), lines)
                if query.since and start != stored.end:
                    recent = stored.first_since(query.since)
                    if recent is None and reached_older and not stored.has_times:
                        recent = stored.end
                    reached_older |= recent is not None
                    start = max(start or 0, recent or 0)
            found.append((stored, start or 0))
        yield from reversed(found)


def _chunks(stored: StoredLog, start: int, query: LogQuery) -> Iterator[LogChunk]:
    runnable, number, attempt, serial = stored.id
    instance, cursor = InstanceId(runnable, number), max(start, query.cursors.get(serial, 0))
    if start:
        yield LogChunk(instance, attempt, serial, start, b"", skipped=True)
    for offset, data, when in stored.read(cursor, timed=query.timed):
        yield LogChunk(instance, attempt, serial, offset, data, when)
        cursor = offset + len(data)
    if start < stored.end == cursor and stored.is_unfinished(time.time()):
        yield LogChunk(instance, attempt, serial, cursor, b"", unfinished=True)
