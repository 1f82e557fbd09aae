"""Instances' output, as `run` and `logs` print it."""

import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from msgspec import json
from msgspec.structs import replace

from appmaster.cli.streams import STDOUT, has_color, is_terminal
from appmaster.client import lines
from appmaster.client.layout import Page, Span
from appmaster.core.types import InstanceId
from appmaster.link.log_chunks import LogChunk

_COLORS = (36, 35, 34, 32, 33, 96, 95, 94)
_MOST_UNFINISHED = 10  # rows of the live region
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Labels:
    """What comes before each line. `names` are the expected names, for alignment; None leaves names out."""

    def __init__(self, names: Iterable[str] | None = (), *, timestamps: bool = False) -> None:
        self._named, self._timestamps = names is not None, timestamps
        self._width = max(map(len, names or ()), default=0)
        self._color = has_color(STDOUT)

    def plain(self, chunk: LogChunk) -> str:
        label = f"{_clock(chunk.time)} " if self._timestamps else ""
        if self._named:
            name = str(chunk.instance)
            self._width = max(self._width, len(name))
            label += f"{name:{self._width}} | "
        return label

    def prefix(self, chunk: LogChunk) -> bytes:
        if not self._color:
            return self.plain(chunk).encode()
        shade = _COLORS[zlib.crc32(chunk.instance.runnable.encode()) % len(_COLORS)]
        return f"\x1b[0;{shade}m{self.plain(chunk)[:-1]}\x1b[0m ".encode()


def prefixed(
    chunks: Iterable[LogChunk], labels: Labels, show_unfinished: Callable[[Page], None] | None = None
) -> Iterator[bytes]:
    """Each line after its label.

    An unfinished line, such as a progress bar, goes to `show_unfinished` until it is complete. Without
    that, it is written as far as it has come, and ended if another instance has something to say.
    """
    pieces = lines.whole(chunks, early=True)
    redraws = is_terminal(STDOUT)
    open_line: InstanceId | None = None
    interrupted: set[InstanceId] = set()
    for chunk in _set_aside(pieces, labels, show_unfinished) if show_unfinished else pieces:
        data, prefix = chunk.data, labels.prefix(chunk)
        if chunk.instance in interrupted:
            interrupted.remove(chunk.instance)
            if not (data := data.removeprefix(b"\n")):  # that line has had its newline
                continue
        start = prefix
        if open_line == chunk.instance:
            start = b""
        elif open_line:
            interrupted.add(open_line)
            start = b"\n" + prefix
        open_line = None if data.endswith(b"\n") else chunk.instance
        text = data[:-1].replace(b"\n", b"\n" + prefix) + data[-1:]
        if redraws:  # a carriage return would overwrite the label
            text = (b"\r" + prefix).join(re.split(rb"\r(?!\n)", text))
        yield start + text


def _set_aside(
    pieces: Iterable[LogChunk], labels: Labels, show: Callable[[Page], None]
) -> Iterator[LogChunk]:
    """Only whole lines. The latest state of each unfinished one is shown meanwhile."""
    begun: dict[InstanceId, LogChunk] = {}

    def rows() -> Page:
        return [
            [
                Span(labels.plain(chunk), "dim"),
                _ESCAPES.sub("", chunk.data.decode(errors="replace")).strip("\r"),
            ]
            for chunk in list(begun.values())[-_MOST_UNFINISHED:]
        ]

    for chunk in pieces:
        earlier = begun.get(chunk.instance)
        data = earlier.data + chunk.data if earlier else chunk.data
        if not data.endswith(b"\n"):
            overwritten = data.rstrip(b"\r").rfind(b"\r") + 1
            begun[chunk.instance] = replace(chunk, data=data[overwritten:])
            show(rows())
        elif earlier:
            del begun[chunk.instance]
            show(rows())
            yield replace(chunk, data=data)
        else:
            yield chunk


def bare(chunks: Iterable[LogChunk]) -> Iterator[bytes]:
    """One instance's bytes as written, except that each attempt begins on a new line."""
    last = None
    for chunk in chunks:
        if chunk.data:
            unfinished = last and last.serial != chunk.serial and not last.data.endswith(b"\n")
            yield b"\n" + chunk.data if unfinished else chunk.data
            last = chunk


def as_json(chunks: Iterable[LogChunk]) -> Iterator[bytes]:
    for chunk in lines.whole(chunks):
        yield b"".join(json.encode(line) + b"\n" for line in lines.split(chunk))


def _clock(moment: float) -> str:
    """Local time, as `events` prints it. Blank for a log that has no times."""
    second, millisecond = divmod(round(moment * 1000), 1000)
    return f"{_second(second)}.{millisecond:03}" if moment else " " * 23


@lru_cache(1)
def _second(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))
