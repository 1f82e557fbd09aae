"""From chunks of output, which may overlap and end anywhere, to lines."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from appmaster.client.results import LogLine
from appmaster.core.types import InstanceId
from appmaster.link.log_chunks import LogChunk
from appmaster.spec.units import format_size
from appmaster.v1 import appmaster_pb2 as pb

MAX_LINE = 1 << 20  # output with no newline is held back up to here, then passed on as a line


def from_message(chunk: pb.LogChunk) -> LogChunk:
    instance = InstanceId(chunk.runnable, chunk.index)
    flags = chunk.skipped, chunk.unfinished, chunk.ended
    return LogChunk(instance, chunk.attempt, chunk.serial, chunk.offset, chunk.data, chunk.time, *flags)


def unseen(
    chunks: Iterable[LogChunk], cursors: dict[int, int], warn: Callable[[str], None]
) -> Iterator[LogChunk]:
    """Yield only the output past `cursors`, and advance them."""
    for chunk in chunks:
        if (gap := chunk.offset - cursors.get(chunk.serial, 0)) > 0:
            if not chunk.skipped:
                what = f"{format_size(gap)} of the output of {chunk.instance}, attempt {chunk.attempt}"
                warn(f"{what}, is missing: it was rotated out of the log, or the disk had no room for it")
            cursors[chunk.serial] = chunk.offset
        seen = max(cursors.get(chunk.serial, 0) - chunk.offset, 0)
        if seen < len(chunk.data):
            cursors[chunk.serial] = chunk.offset + len(chunk.data)
            yield replace(chunk, offset=chunk.offset + seen, data=chunk.data[seen:]) if seen else chunk
        elif (chunk.unfinished or chunk.ended) and not seen:
            yield chunk


def whole(chunks: Iterable[LogChunk], *, early: bool = False) -> Iterator[LogChunk]:
    """The same output, in chunks that each end with a newline. A line has the time of its last byte.

    With `early`, a line that waits long for its newline is passed on in pieces, which end with none.
    """
    unfinished: dict[InstanceId, tuple[LogChunk, bytearray]] = {}  # the latest chunk, and what is held back

    def finish(instance: InstanceId) -> LogChunk:
        last, text = unfinished.pop(instance)
        return replace(last, data=bytes(text) + b"\n")

    for chunk in chunks:
        held = unfinished.get(chunk.instance)
        if not held and chunk.data.endswith(b"\n"):
            yield chunk
            continue
        last, text = held or (chunk, bytearray())
        if not chunk.data:
            if not held or last.serial != chunk.serial:
                continue
            if chunk.ended:
                yield finish(chunk.instance)
            elif early and text:
                yield replace(last, data=bytes(text))
                text.clear()
            continue
        # The rest of that line never comes after a new attempt, or after rotation has dropped it.
        if held and (last.serial, last.offset + len(last.data)) != (chunk.serial, chunk.offset):
            yield finish(chunk.instance)
            text = bytearray()
        complete, newline, rest = chunk.data.rpartition(b"\n")
        if newline:
            yield replace(chunk, data=bytes(text) + complete + newline)
            text.clear()
        text += rest
        unfinished[chunk.instance] = chunk, text
        if len(text) >= MAX_LINE:
            yield finish(chunk.instance)
        elif not text:
            del unfinished[chunk.instance]
    yield from map(finish, list(unfinished))


def split(chunk: LogChunk) -> Iterator[LogLine]:
    """The lines of a chunk from `whole`."""
    name, texts = str(chunk.instance), chunk.data[:-1].decode(errors="replace").split("\n")
    return (LogLine(name, chunk.attempt, text, chunk.time or None) for text in texts)
