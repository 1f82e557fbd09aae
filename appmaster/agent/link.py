"""The connection to whichever master is current: one connection at a time, and the lease that it renews."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Protocol

import grpc

from appmaster.agent.uploads import Upload
from appmaster.core.effects import Acknowledge
from appmaster.core.events import AttemptReported
from appmaster.core.leases import Lease, ping_interval
from appmaster.host.tasks import background
from appmaster.link import messages
from appmaster.link.address import Address
from appmaster.link.agent_config import AgentConfig
from appmaster.link.channels import open_async_channel
from appmaster.link.master_record import MasterRecord
from appmaster.version import VERSION

log = logging.getLogger(__name__)
_LARGEST_BATCH = 8 << 20  # bytes, well below what a master takes
_LONGEST_SILENCE = 18.0  # seconds. Then it dials again, since the same address may lead to a new master.
_GATHERING = 0.05  # the most seconds by which a report waits for others
_BROKEN = (grpc.RpcError, asyncio.InvalidStateError)


class Listener(Protocol):
    @property
    def busy(self) -> bool:
        """Many more reports are about to come."""

    def hello(self, epoch: int) -> messages.Hello: ...

    def end(self, status: int) -> None: ...

    def obey(self, message: messages.ToAgent) -> None: ...

    def on_silence(self) -> None:
        """Called after each connection that fails or ends."""


class Locator(Protocol):
    on_move: Callable[[], None]  # called when the master's address has changed
    on_record: Callable[[MasterRecord, float], None]  # with the time at which the read began

    def find(self) -> Address | None: ...

    def search(self) -> None:
        """The master does not answer, so keep reading the masters' record."""

    def stop_searching(self) -> None: ...


class MasterLink:
    def __init__(self, config: AgentConfig, listener: Listener, locator: Locator) -> None:
        # This clock stands still while the machine sleeps.
        self.lease = Lease(config.lease, config.node_timeout if config.remote else None, time.monotonic())
        self.connected = False
        self.uploads: set[asyncio.Task[None]] = set()
        self._id = config.id
        self._period = self.lease.timeout / 10
        self._listener = listener
        self._locator = locator
        locator.on_move, locator.on_record = self._disconnect, self._note_record
        self._epoch = 0
        self._last_pong = 0.0  # when a master last answered on this connection
        self._channel: grpc.aio.Channel | None = None
        self._connection: asyncio.Task[None] | None = None
        self._reports: dict[int, AttemptReported] = {}
        self._messages: list[messages.FromAgent] = []
        self._pending = asyncio.Event()
        self._acknowledged = asyncio.Event()

    def report(self, report: AttemptReported, *, can_wait: bool = False) -> None:
        """Replaces the attempt's unsent report. Dropped if disconnected: the next `Hello` has them all."""
        if self._channel:
            if not can_wait:
                self._pending.set()
            elif not self._reports:
                asyncio.get_running_loop().call_later(_GATHERING, self._pending.set)
            self._reports[report.serial] = report

    def sender(self) -> Callable[[messages.FromAgent], None]:
        """A sender bound to the current connection, since a ticket means nothing to the next master."""
        channel = self._channel

        def send(message: messages.FromAgent) -> None:
            if channel is self._channel:
                self._messages.append(message)
                self._pending.set()

        return send

    @property
    def channel(self) -> grpc.aio.Channel:
        """That of the current connection, which an order has just come on."""
        assert self._channel
        return self._channel

    def upload(self, parts: Upload) -> None:
        task = background(_upload(self.channel, parts))
        self.uploads.add(task)
        task.add_done_callback(self.uploads.discard)

    async def run(self) -> None:
        silent_since = time.monotonic()
        try:
            while True:
                if address := self._locator.find():
                    self._connection = background(self._run_connection(address))
                    await asyncio.wait([self._connection])
                if self.connected:
                    log.info("the connection to master %d has ended", self._epoch)
                    self.connected = False
                    silent_since = time.monotonic()
                self._listener.on_silence()
                self._locator.search()
                # Back off gradually: a starting master is found within milliseconds, an absent one is cheap.
                await asyncio.sleep(min(0.003 + (time.monotonic() - silent_since) / 50, self._period, 1.0))
        finally:
            self._disconnect()

    def _note_record(self, record: MasterRecord, read_began: float) -> None:
        self.lease.note_record(self._id in record.given_up, read_began, time.monotonic())

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.cancel()

    async def _run_connection(self, address: Address) -> None:
        async with open_async_channel(address) as channel:
            call: grpc.aio.StreamStreamCall[bytes, bytes] = channel.stream_stream(messages.LINK)(
                metadata=messages.VERSION_METADATA
            )
            self._channel = channel
            self._reports = {}
            self._messages = [self._listener.hello(self._epoch)]
            self._last_pong = time.monotonic()
            helpers = [background(self._ping()), background(self._write(call))]
            try:
                await self._read(call)
            except _BROKEN as error:
                if isinstance(error, grpc.RpcError) and error.code() is grpc.StatusCode.UNIMPLEMENTED:
                    self._give_up(error.details())
            finally:
                self._channel = None
                for task in (*helpers, *self.uploads):
                    task.cancel()

    async def _read(self, call: "grpc.aio.StreamStreamCall[bytes, bytes]") -> None:
        async for data in call:
            if not self.connected and (version := messages.other_version(await call.initial_metadata())):
                self._give_up(f"the master runs appmaster {version}, and the agent {VERSION}")
                return
            if not all(map(self._receive, messages.decode_to_agent(data))):
                return

    def _give_up(self, why: str | None) -> None:
        log.error("cannot go on: %s", why)
        self._listener.end(1)

    def _receive(self, message: messages.ToAgent) -> bool:
        """Returns False if the message comes from a master that has been replaced."""
        if isinstance(message, messages.Ping):
            self._last_pong = time.monotonic()
            self.lease.renew(message.sent, self._last_pong)
            if not self.lease.is_stale(self._last_pong):
                self._locator.stop_searching()
            return True
        if isinstance(message, Acknowledge):
            self._acknowledged.set()
        elif isinstance(message, messages.Welcome):
            if message.epoch < self._epoch:
                return False
            self._epoch = message.epoch
            self.connected = True
            log.info("connected to master %d", self._epoch)
        self._listener.obey(message)
        return True

    async def _ping(self) -> None:
        send = self.sender()
        # A connection can die silently, as when the master's host crashes.
        pause = ping_interval(self.lease.timeout)
        while time.monotonic() - self._last_pong < min(3 * self._period, _LONGEST_SILENCE):
            send(messages.Ping(time.monotonic()))
            await asyncio.sleep(pause)
            now = time.monotonic()
            if now - self._last_pong > 1.5 * pause or self.lease.is_stale(now):
                self._locator.search()
        self._disconnect()

    async def _write(self, call: "grpc.aio.StreamStreamCall[bytes, bytes]") -> None:
        with suppress(*_BROKEN):
            while True:
                await self._pending.wait()
                self._pending.clear()
                batch = [*self._messages, *self._reports.values()]
                has_exits = any(report.exit for report in self._reports.values())
                self._messages, self._reports = [], {}
                self._acknowledged.clear()
                for data in _encode_in_pieces(batch) if batch else ():
                    await call.write(data)
                # Each message costs the master a write to its store, so let further reports gather.
                if self._listener.busy:
                    await asyncio.sleep(_GATHERING)
                elif has_exits:
                    timer = asyncio.get_running_loop().call_later(_GATHERING, self._acknowledged.set)
                    await self._acknowledged.wait()
                    timer.cancel()


def _encode_in_pieces(batch: list[messages.FromAgent]) -> list[bytes]:
    data, half = messages.encode(batch), len(batch) // 2
    if len(data) <= _LARGEST_BATCH or not half:
        return [data]
    return _encode_in_pieces(batch[:half]) + _encode_in_pieces(batch[half:])


async def _upload(channel: grpc.aio.Channel, parts: Upload) -> None:
    call: grpc.aio.StreamUnaryCall[bytes, bytes] = channel.stream_unary(messages.UPLOAD)()
    task = asyncio.current_task()
    assert task

    def on_done(_: object) -> None:
        task.cancel()  # stop now if the log reader has left, not at the next line of output

    call.add_done_callback(on_done)
    try:
        async with aclosing(parts):
            with suppress(*_BROKEN):
                async for part in parts:
                    await call.write(messages.encode(part))
                await call.done_writing()
                await call
    finally:
        call.cancel()
