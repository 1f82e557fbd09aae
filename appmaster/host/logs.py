"""The files that hold attempts' output: one flat folder of segments, each named by where it starts.

A segment has the bytes as written. It is never renamed, so a reader's offset stays valid however the log
rotates. Beside each is a `.times` file with a record for each read of the agent: the position in the
segment, and the milliseconds since 1970. Records have a fixed width, so that they can be searched.
"""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

CHUNK = 256 << 10
UNFINISHED_AFTER = 0.5  # seconds, until a line without its newline is worth showing
TIME_RECORD = b"%08d %013d\n"
_RECORD_BYTES = len(TIME_RECORD % (0, 0))
_RECORDS_AT_ONCE = 4096
_STDIO_BUFFER = 4096
_SEGMENT = re.compile(r"([\w-]+)\.([0-9]+)\.([0-9]+)\.([0-9]+)\.([0-9]+)\.log")


class LogId(NamedTuple):
    runnable: str
    number: int  # the instance's index
    attempt: int
    serial: int

    def segment(self, offset: int) -> str:
        """The name of the file whose first byte is at `offset` in the attempt's output."""
        return f"{self.runnable}.{self.number}.{self.attempt}.{self.serial}.{offset}.log"

    def times(self, offset: int) -> str:
        """The name of the file with the times of that segment."""
        return self.segment(offset).removesuffix("log") + "times"


def group_segments(names: Iterable[str]) -> dict[LogId, list[int]]:
    """The logs among these file names, oldest first, each with its segments' offsets in order."""
    logs: dict[LogId, list[int]] = {}
    for name in names:
        if found := _SEGMENT.fullmatch(name):
            index, attempt, serial, offset = map(int, found.groups()[1:])
            logs.setdefault(LogId(found[1], index, attempt, serial), []).append(offset)
    return {log: sorted(logs[log]) for log in sorted(logs, key=lambda log: log.serial)}


def list_logs(folder: Path) -> dict[LogId, list[int]]:
    try:
        return group_segments(os.listdir(folder))
    except FileNotFoundError:
        return {}


class LogFiles(Protocol):
    """Where log files lie. Rotation may delete one at any moment."""

    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    def read(self, name: str, position: int, length: int) -> bytes:
        """Empty if there is no such file."""


class FolderFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def size(self, name: str) -> int | None:
        try:
            return os.stat(f"{self._folder}/{name}").st_size
        except FileNotFoundError:
            return None

    def read(self, name: str, position: int, length: int) -> bytes:
        try:
            file = os.open(f"{self._folder}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            return os.pread(file, length, position)
        finally:
            os.close(file)


class Times:
    """The records of one segment, as a sequence of (position, seconds) that is read on demand."""

    def __init__(self, files: LogFiles, name: str) -> None:
        self._files, self._name = files, name
        self._count = (files.size(name) or 0) // _RECORD_BYTES

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[int, float]:
        return next(self._read(index, 1), (0, 0.0))

    def last_at(self, position: int) -> int:
        """The index of the record for the byte at `position`."""
        return max(bisect_right(self, position, key=lambda record: record[0]) - 1, 0)

    def starting_at(self, position: int) -> Iterator[tuple[int, float]]:
        for first in range(self.last_at(position) if position else 0, self._count, _RECORDS_AT_ONCE):
            yield from self._read(first, _RECORDS_AT_ONCE)

    def _read(self, first: int, count: int) -> Iterator[tuple[int, float]]:
        data = self._files.read(self._name, first * _RECORD_BYTES, count * _RECORD_BYTES)
        # After a crash of the host, a file may end in zero bytes.
        return ((int(at), int(when) / 1000) for at, when in re.findall(rb"(\d{8}) (\d{13})\n", data))


class StoredLog:
    """One attempt's output as it was when this was made, so reading ends even if the program never does."""

    def __init__(self, files: LogFiles, id: LogId, offsets: Sequence[int]) -> None:
        self.id, self._files = id, files
        sizes = ((start, files.size(id.segment(start))) for start in offsets)
        self._segments = [(start, size) for start, size in sizes if size is not None]
        self.exists = bool(self._segments)
        self.end = sum(self._segments[-1]) if self._segments else 0

    @property
    def has_times(self) -> bool:
        return any(self._times(start) for start, _ in self._segments)

    def read(self, cursor: int, *, timed: bool) -> Iterator[tuple[int, bytes, float]]:
        """The output from `cursor` on: offset, data and, if `timed` and known, its time.

        An empty segment marks how much was printed before it. It gives empty data, so that the loss shows.
        """
        for start, size in self._segments:
            if not size and start > cursor:
                yield start, b"", 0.0
            position = max(cursor - start, 0)
            if position >= size:
                continue
            records = self._times(start).starting_at(position) if timed else iter(())
            when, (next_at, next_when) = 0.0, next(records, (size, 0.0))
            while data := self._read(start, position, min(position + CHUNK, size)):
                base, end = position, position + len(data)
                while position < end:
                    while next_at <= position:
                        when, (next_at, next_when) = next_when, next(records, (size, 0.0))
                    until = min(next_at, end)
                    yield start + position, data[position - base : until - base], when
                    position = until

    def backwards(self) -> Iterator[tuple[int, bytes]]:
        """Blocks with their offsets, from the end."""
        for start, size in reversed(self._segments):
            for end in range(size, 0, -CHUNK):
                position = max(end - CHUNK, 0)
                yield start + position, self._read(start, position, end)

    def first_since(self, since: float) -> int | None:
        """The offset of the first line that was read at `since` or later. None if none is known as older."""
        found = self.end
        for start, size in reversed(self._segments):
            times = self._times(start)
            older = bisect_left(times, since, key=lambda record: record[1])
            if older < len(times):
                found = start + self._line_start(start, min(times[older][0], size))
            if older:
                return found
        return None

    def is_unfinished(self, now: float) -> bool:
        """Whether the program has left its last line without a newline for a while."""
        start, size = self._segments[-1] if self._segments else (0, 0)
        if not size or self._read(start, size - 1, size) == b"\n":
            return False
        if not (times := self._times(start)):
            return True
        if (size - times[times.last_at(size - 1)][0]) % _STDIO_BUFFER == 0:
            return False  # a full buffer was flushed: the program means to go on with that line
        _, began = times[times.last_at(self._line_start(start, size))]
        return now - began >= UNFINISHED_AFTER

    def _line_start(self, start: int, position: int) -> int:
        low = max(position - CHUNK, 0)
        return low + self._read(start, low, position).rfind(b"\n") + 1

    def _times(self, start: int) -> Times:
        return Times(self._files, self.id.times(start))

    def _read(self, start: int, position: int, end: int) -> bytes:
        return self._files.read(self.id.segment(start), position, end - position) if position < end else b""


def find_last_lines(backwards: Iterable[tuple[int, bytes]], count: int) -> tuple[int | None, int]:
    """Where the last `count` lines of a log begin. If it has no more, None and how many are still wanted."""
    is_empty = True
    for offset, data in backwards:
        if not count:
            return offset + len(data), 0
        if is_empty and data:
            data, is_empty = data.removesuffix(b"\n"), False
        if (newlines := data.count(b"\n")) >= count:
            return offset + len(data.rsplit(b"\n", count)[0]) + 1, 0
        count -= newlines
    return None, count if is_empty else count - 1
