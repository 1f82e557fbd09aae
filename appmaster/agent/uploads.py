"""Bulk answers: logs and files. Each is read only as fast as its reader takes it."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from appmaster.agent.output import Log, LogFolder
from appmaster.core.types import InstanceId
from appmaster.errors import AppmasterError
from appmaster.host.file_pieces import printable
from appmaster.host.logs import CHUNK, list_logs
from appmaster.host.workdirs import read_matching
from appmaster.link.log_chunks import LogChunk
from appmaster.link.logs import asks_for, read_chunks
from appmaster.link.messages import Part, SendFiles, SendLogs

Upload = AsyncGenerator[Part, None]


async def file_parts(order: SendFiles) -> Upload:
    yield Part(order.ticket)
    pieces = read_matching(Path(order.workdir), order.patterns)
    try:
        while piece := await asyncio.to_thread(next, pieces, None):
            yield Part(order.ticket, piece=piece)
        yield Part(order.ticket, complete=True)
    except (AppmasterError, OSError) as error:
        yield Part(order.ticket, error=printable(str(error)))


class LogUploads:
    def __init__(self, folder: LogFolder) -> None:
        self._folder = folder
        self._wakers: set[asyncio.Event] = set()
        self._finishing = False

    def finish(self) -> None:
        """No more output will come: followers end when they have it all."""
        self._finishing = True
        for waker in self._wakers:
            waker.set()

    async def parts(self, order: SendLogs) -> Upload:
        query = replace(order.query, cursors=dict(order.query.cursors))
        grown: dict[int, Log] = {}
        waker = asyncio.Event()

        def follow(log: Log) -> None:
            if asks_for(query, log.id):
                grown[log.id.serial] = log
                waker.set()

        if order.query.follow:
            self._folder.followers.add(follow)
            self._wakers.add(waker)
        try:
            yield Part(order.ticket)
            logs = await asyncio.to_thread(list_logs, self._folder.path)
            ended: list[Log] = []
            while True:
                chunks = chain(read_chunks(self._folder.path, logs, query), map(_end_mark, ended))
                while batch := _take(chunks, query.cursors):
                    yield Part(order.ticket, logs=batch)
                for log in ended:
                    query.cursors.pop(log.id.serial, None)
                query = replace(query, tail=None, since=0.0)
                if not order.query.follow or (self._finishing and not grown):
                    return
                while not (grown or self._finishing):
                    waker.clear()
                    await waker.wait()
                logs = {log.id: list(log.offsets) for log in grown.values()}
                ended = [log for log in grown.values() if log.ended]
                grown.clear()
        except OSError as error:
            yield Part(order.ticket, error=f"cannot read the logs: {error}")
        finally:
            self._folder.followers.discard(follow)
            self._wakers.discard(waker)


def _end_mark(log: Log) -> LogChunk:
    """It shows a last line that has no newline, and a loss on a disk with no room even for an empty file."""
    runnable, number, attempt, serial = log.id
    return LogChunk(InstanceId(runnable, number), attempt, serial, log.printed, b"", ended=True)


def _take(chunks: Iterator[LogChunk], cursors: dict[int, int]) -> list[LogChunk]:
    """Take enough chunks for one message, and advance the cursors."""
    batch = []
    size = 0
    for chunk in chunks:
        batch.append(chunk)
        cursors[chunk.serial] = chunk.offset + len(chunk.data)
        size += len(chunk.data) + 1024  # a file costs time, however little it holds
        if size >= CHUNK:
            break
    return batch
