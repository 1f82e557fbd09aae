"""Putting output from several places in order, however much there is of it."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby
from typing import TYPE_CHECKING

from appmaster.core.types import InstanceId
from appmaster.errors import AppmasterError
from appmaster.host.logs import find_last_lines
from appmaster.link.log_chunks import LogChunk

if TYPE_CHECKING:
    import sqlite3

Attempts = dict[int, tuple[InstanceId, int]]  # by serial: the instance, and the attempt's number


def merged(chunks: Iterable[LogChunk], tail: int | None, *, end_lines: bool) -> Iterator[LogChunk]:
    """The chunks by time, and only each instance's last `tail` lines. Each log must come in its own order.

    With `end_lines`, a log that ends without a newline gets one.
    """
    chunks = iter(chunks)
    if (first := next(chunks, None)) is None:
        return
    import sqlite3

    try:
        # A database with no name lives in memory, and spills into a temporary file.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield from _Spool(database, chain([first], chunks)).read(tail, end_lines)
    except sqlite3.OperationalError as error:
        raise AppmasterError(
            f"the logs cannot be merged in a temporary file: {error}. "
            "Ask for less with --tail or --since, or set TMPDIR to a folder with more room"
        ) from None


class _Spool:
    def __init__(self, database: "sqlite3.Connection", chunks: Iterable[LogChunk]) -> None:
        self._database = database
        self._attempts: Attempts = {}
        self._ends: dict[int, int] = {}  # by serial
        self._unfinished: set[tuple[int, int]] = set()  # serial and offset
        database.execute("PRAGMA cache_size = -32768")  # KiB
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("CREATE TABLE chunks (time, serial, offset, data)")
        database.executemany("INSERT INTO chunks VALUES (?, ?, ?, ?)", self._rows(chunks))

    def read(self, tail: int | None, end_lines: bool) -> Iterator[LogChunk]:
        starts = {} if tail is None else self._starts(tail)
        self._database.execute("CREATE INDEX by_time ON chunks (time, serial, offset)")
        for time, serial, offset, data in self._database.execute(
            "SELECT * FROM chunks ORDER BY time, serial, offset"
        ):
            end, start = offset + len(data), max(starts.get(serial, 0), offset)
            if start >= end:
                continue
            instance, attempt = self._attempts[serial]
            if end_lines and end == self._ends[serial] and not data.endswith(b"\n"):
                data += b"\n"
            yield LogChunk(instance, attempt, serial, start, data[start - offset :], time)
            if end == self._ends[serial] and (serial, end) in self._unfinished:
                yield LogChunk(instance, attempt, serial, end, b"", unfinished=True)

    def _rows(self, chunks: Iterable[LogChunk]) -> Iterator[tuple[float, int, int, bytes]]:
        latest: dict[int, float] = {}  # a chunk whose time is lost stays in its place in its log
        for chunk in chunks:
            serial = chunk.serial
            if chunk.unfinished:
                self._unfinished.add((serial, chunk.offset))
                continue
            self._attempts[serial] = chunk.instance, chunk.attempt
            self._ends[serial] = chunk.offset + len(chunk.data)
            latest[serial] = max(chunk.time, latest.get(serial, 0.0))
            yield latest[serial], serial, chunk.offset, chunk.data

    def _starts(self, tail: int) -> dict[int, int]:
        """Each source has sent its own last lines, and an instance may have run in several places."""
        self._database.execute("CREATE INDEX by_log ON chunks (serial, offset)")
        backwards = "SELECT offset, data FROM chunks WHERE serial = ? ORDER BY offset DESC"
        newest_first = sorted(((id, serial) for serial, (id, _) in self._attempts.items()), reverse=True)
        starts = {}
        for _, logs in groupby(newest_first, key=lambda log: log[0]):
            wanted = tail
            for _, serial in logs:
                start, wanted = find_last_lines(self._database.execute(backwards, (serial,)), wanted)
                starts[serial] = start or 0
        return starts
