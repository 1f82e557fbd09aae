"""Records as a snapshot and the commits since, on a back end that can compare and swap one small value.

That value is the head. It names the chunks that hold the snapshot and the commits, so a commit counts from
the moment that the head moves, and a master that was replaced changes nothing. A chunk is never rewritten,
and its name holds its writer's epoch, so two masters never write the same one.
"""

import struct
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Protocol, TypeVar

from msgspec import Struct, json, msgpack
from msgspec.structs import replace
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from appmaster.errors import AppmasterError, OutcomeUnknownError, UnavailableError
from appmaster.store import FORMAT, Changes, FencedError, Records, check_format, in_present_format, state_lost

LONGEST_JOURNAL = 1000  # chunks
SMALLEST_JOURNAL = 1 << 18  # bytes; beyond this, the commits may grow as large as their snapshot
_ENTRY_RECORDS = 2000  # of a snapshot. Encoding more at once would hold up the master's other threads.
_LENGTH = struct.Struct(">I")
_decode_changes = msgpack.Decoder(dict[str, bytes | None]).decode

T = TypeVar("T")
Version = object  # of the head, as the back end counts


class ConflictError(UnavailableError):
    """Somebody else has moved the head meanwhile."""


class Backend(Protocol):
    """Every call blocks. An outage raises `UnavailableError` within seconds."""

    location: str  # for messages
    chunk_size: int
    on_disconnect: Callable[[], None]  # set by the journal; call it when the data may have been lost

    def read_head(self) -> tuple[bytes, Version | None]:
        """Empty if there is no head."""

    def swap_head(self, version: Version | None, head: bytes, chunks: Mapping[str, bytes]) -> Version:
        """Write the chunks, and then the head if it still has this version; else raise `ConflictError`."""

    def read_chunks(self, names: Sequence[str]) -> list[bytes]:
        """Raises `ConflictError` if one is gone."""

    def list_chunks(self) -> list[str]: ...

    def delete_chunks(self, names: Sequence[str]) -> None: ...

    def delete(self) -> None: ...

    def close(self) -> None: ...


class _Head(Struct, frozen=True):
    format: int = FORMAT
    epoch: int = 0
    first: int = 0
    end: int = 0
    writer: int = 0  # the epoch of the master that wrote the chunks from `first` up to `end`
    compressed: bool = False  # each entry in those chunks

    def chunk(self, number: int) -> str:
        return f"{self.writer}-{number}" if self.writer else str(number)

    @property
    def chunks(self) -> list[str]:
        return [self.chunk(number) for number in range(self.first, self.end)]


class Journal:
    """A `Store`."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._in_doubt = threading.Event()  # set while the back end may not have what `_records` has
        self._closed = False
        self._records: Records = {}
        self._epoch = 0
        self._head = _Head()
        self._version: Version | None = None
        self._next_chunk = 0  # it never goes back: a write that timed out may still arrive
        self._room = 0  # bytes that commits may take before the next snapshot
        backend.on_disconnect = self._in_doubt.set

    def create(self, records: Records) -> None:
        def write() -> None:
            self._read_head()
            self._epoch = self._head.epoch
            self._delete_unused_chunks()
            self._write_snapshot()

        with self._using():
            self._records = dict(records)
            _on_conflict(write)

    def read(self) -> Records:
        with self._using():
            return _on_conflict(self._load)

    def take_over(self) -> tuple[int, Records]:
        def claim() -> None:
            self._records = self._load()
            self._swap(replace(self._head, epoch=self._head.epoch + 1), {})

        with self._using():
            _on_conflict(claim)
            self._epoch, self._room = self._head.epoch, 0
        self._in_doubt.clear()
        threading.Thread(target=self._restore_after_outages, name="store", daemon=True).start()
        return self._epoch, dict(self._records)

    def commit(self, changes: Changes) -> None:
        try:
            with self._using():
                self._commit(changes)
        except UnavailableError as outage:  # perhaps only the answer was lost
            raise OutcomeUnknownError(str(outage)) from outage

    def delete(self) -> None:
        with self._using():
            self._backend.delete()

    def close(self) -> None:
        self._closed = True
        self._in_doubt.set()
        self._backend.close()

    def _commit(self, changes: Changes) -> None:
        _apply(changes, self._records)
        if not self._in_doubt.is_set():
            with suppress(ConflictError):
                entry, head = _encode(changes), self._head
                if len(entry) <= self._room and head.end - head.first < LONGEST_JOURNAL:
                    self._append(head, entry)
                    self._room -= len(entry)
                else:
                    self._write_snapshot()
                return
        self._in_doubt.clear()
        _on_conflict(self._write_afresh)

    def _write_afresh(self) -> None:
        """Whatever became of the last commit, a snapshot replaces it."""
        self._read_head()
        if self._head.epoch > self._epoch:
            raise FencedError(f"master {self._head.epoch} has taken over from this one, number {self._epoch}")
        self._write_snapshot()

    def _restore_after_outages(self) -> None:
        """An idle master must also put its state back into a back end that returns empty."""
        until_it_answers = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            wait=wait_fixed(1),
            stop=lambda _: self._closed,
            reraise=True,
        )
        with suppress(AppmasterError):  # the master's next commit meets the same refusal
            while self._in_doubt.wait() and not self._closed:
                until_it_answers(self.commit, {})

    def _load(self) -> Records:
        self._read_head()
        if not (names := self._head.chunks):
            raise state_lost(self._backend.location)
        stream = memoryview(b"".join(self._backend.read_chunks(names)))
        records: Records = {}
        while stream:
            end = _LENGTH.size + _LENGTH.unpack_from(stream)[0]
            entry = stream[_LENGTH.size : end]
            _apply(_decode_changes(zlib.decompress(entry) if self._head.compressed else entry), records)
            stream = stream[end:]
        return in_present_format(records, self._head.format)

    def _read_head(self) -> None:
        data, version = self._backend.read_head()
        if data:
            check_format(json.decode(data)["format"])
        self._head, self._version = json.decode(data, type=_Head) if data else _Head(), version
        self._next_chunk = max(self._next_chunk, self._head.end)

    def _write_snapshot(self) -> None:
        records, start = iter(self._records.items()), self._next_chunk
        entries = range(len(self._records) // _ENTRY_RECORDS + 1)
        snapshot = b"".join(_encode(dict(islice(records, _ENTRY_RECORDS))) for _ in entries)
        self._append(_Head(FORMAT, self._epoch, start, start, writer=self._epoch, compressed=True), snapshot)
        self._room = max(len(snapshot), SMALLEST_JOURNAL)
        self._delete_unused_chunks()

    def _append(self, head: _Head, data: bytes) -> None:
        size = self._backend.chunk_size
        pieces = [data[start : start + size] for start in range(0, len(data), size)]
        self._next_chunk = head.end + len(pieces)
        chunks = {head.chunk(number): piece for number, piece in enumerate(pieces, head.end)}
        self._swap(replace(head, end=self._next_chunk), chunks)

    def _swap(self, head: _Head, chunks: Mapping[str, bytes]) -> None:
        if self._closed:  # a retry may outlast `close`
            raise UnavailableError(f"{self._backend.location} is closed")
        self._version = self._backend.swap_head(self._version, json.encode(head), chunks)
        self._head = head

    def _delete_unused_chunks(self) -> None:
        """Those of older snapshots and unfinished commits. A later master's are not ours to judge."""
        unused = set(self._backend.list_chunks()).difference(self._head.chunks)
        if ours := [name for name in unused if int(name.rpartition("-")[0] or 0) <= self._epoch]:
            self._backend.delete_chunks(ours)

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (FencedError, UnavailableError):
                self._in_doubt.set()
                raise


def _on_conflict(step: Callable[[], T]) -> T:
    """Run the step again if it has lost a race."""
    return Retrying(retry=retry_if_exception_type(ConflictError), stop=stop_after_attempt(50), reraise=True)(
        step
    )


def _encode(changes: Changes) -> bytes:
    data = zlib.compress(msgpack.encode(dict(changes)), 1)
    return _LENGTH.pack(len(data)) + data


def _apply(changes: Changes, records: Records) -> None:
    for key, value in changes.items():
        if value is None:
            records.pop(key, None)
        else:
            records[key] = value
