"""The master's side of the agent connections: orders, reports, leases, and requests with replies."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import grpc

from appmaster.core import leases
from appmaster.core.effects import Launch, Order
from appmaster.core.events import AgentDisconnected, AgentSilent, AttemptReported
from appmaster.core.types import InstanceId, Target
from appmaster.engines.allocator import Allocator
from appmaster.errors import UnavailableError
from appmaster.host.tasks import background
from appmaster.link import messages
from appmaster.link.messages import FromAgent, Hello, Part, Ping, Quit, Renew, ToAgent, Welcome
from appmaster.master.loop import Loop
from appmaster.master.notifier import Notifier
from appmaster.master.publisher import keep_published
from appmaster.version import VERSION

log = logging.getLogger(__name__)
SILENT_AFTER = 11  # seconds; agents ping at least every 4
Question = Callable[[int], ToAgent]
"""Builds a request to an agent from a ticket, the number that matches the reply to the request."""


class AgentLink:
    """One connection of one agent."""

    def __init__(self, hello: Hello) -> None:
        self.agent = hello.report.agent
        self.closed = False
        self.silence = 0  # in seconds, counted one by one so that a pause of the master does not add to it
        self._instances = set(hello.instances)
        self.answers: set[asyncio.Future[Any]] = set()
        self.renewed_files: dict[str, bytes] = {}
        self._outbox: list[ToAgent] = []
        self._woken = asyncio.Event()

    def send(self, message: ToAgent) -> None:
        if not self.closed:
            self._outbox.append(message)
            self._woken.set()

    def note_instance(self, instance: InstanceId) -> bool:
        """Returns whether the agent may now have logs that it could not have had before."""
        is_new = len(self._instances) <= messages.MOST_LISTED and instance not in self._instances
        if is_new:
            self._instances.add(instance)
        return is_new

    def may_have_logs(self, target: Target) -> bool:
        return len(self._instances) > messages.MOST_LISTED or any(map(target.covers, self._instances))

    def close(self) -> None:
        self.closed = True
        self._woken.set()
        for answer in self.answers:
            if not answer.done():
                answer.set_exception(UnavailableError("the connection to its agent broke"))

    async def batches(self) -> AsyncIterator[list[ToAgent]]:
        while await self._woken.wait() and not self.closed:
            self._woken.clear()
            batch, self._outbox = self._outbox, []
            yield batch


class Agents:
    def __init__(self, loop: Loop, allocator: Allocator, epoch: int) -> None:
        self.links: dict[str, AgentLink] = {}
        self.changed = Notifier()
        self.is_wanted: Callable[[str], bool] = lambda agent: True
        self._loop, self._allocator, self._epoch = loop, allocator, epoch
        # The links that the core knew of when it gave the order that is being carried out now.
        self._ordered: dict[str, AgentLink] = {}
        self._detector = leases.FailureDetector(loop.app, has_record=allocator.master_register is not None)
        self._tickets = itertools.count(1)
        self._answers: dict[int, asyncio.Future[Any]] = {}

    @property
    def _confirmed(self) -> float:
        return max(self._loop.confirmed, self._allocator.confirmed)

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Link": grpc.stream_stream_rpc_method_handler(
                self._serve, messages.decode_from_agent, messages.encode
            ),
            "Upload": grpc.stream_unary_rpc_method_handler(self._receive, messages.decode_part),
        }
        return grpc.method_handlers_generic_handler(messages.SERVICE, methods)

    def give(self, order: Order) -> None:
        if to := self._ordered.get(order.agent):
            to.send(cast(ToAgent, order))
            if isinstance(order, Launch) and to.note_instance(order.instance):
                self.changed.fire()

    def dismiss(self, agent: str) -> None:
        if to := self.links.get(agent):
            to.send(Quit())

    async def ask(self, agent: str, question: Question) -> Any:
        if not (to := self.links.get(agent)):
            raise UnavailableError("its agent is not connected")
        ticket = next(self._tickets)
        answer = self._answers[ticket] = asyncio.get_running_loop().create_future()
        to.answers.add(answer)
        to.send(question(ticket))
        try:
            return await answer
        finally:
            del self._answers[ticket]
            to.answers.discard(answer)

    async def download(self, agent: str, question: Question) -> AsyncGenerator[Part, None]:
        """The parts of the upload that answers the question; closing this ends the upload."""
        first, rest, done = await self.ask(agent, question)
        try:
            yield first
            async for part in rest:
                yield part
        finally:
            done.set()

    async def watch_leases(self) -> None:
        while True:
            now = time.monotonic()
            verdicts = self._detector.check(now, self.is_wanted)
            for agent in verdicts.silent:
                log.warning("%s is silent, and is given up unless it answers again", agent)
                self._loop.post(AgentSilent(agent))
            for agent in verdicts.ended:
                log.warning("%s has timed out, so its processes have ended", agent)
                self._loop.if_still_master(partial(self._allocator.abandon, agent))
            if self._detector.needs_proof(self._confirmed, now):
                self._loop.confirm()
            await asyncio.sleep(self._detector.interval)

    async def publish(self, target: str) -> None:
        if register := self._allocator.master_register:
            await keep_published(register, target, self._epoch, self._detector)
            self._loop.confirm()  # a newer master exists, so this commit fails and ends the process

    async def watch_silence(self) -> None:
        """Drop silent links: a frozen agent keeps its connection open, and would otherwise look idle."""
        while True:
            await asyncio.sleep(1)
            for each in list(self.links.values()):
                each.silence += 1
                if each.silence > SILENT_AFTER:
                    self._drop(each)

    async def pass_on_renewed_files(self) -> None:
        while True:
            await asyncio.sleep(5)
            files = self._allocator.renewed_files
            for each in self.links.values() if files else ():
                if each.renewed_files is not files:
                    each.renewed_files = files
                    each.send(Renew(files))

    async def dismiss_all(self, timeout: float) -> None:
        """Tell all to quit, and give them time to finish their uploads."""
        self.is_wanted = lambda agent: False
        for agent in self.links:
            self.dismiss(agent)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self.links:
                    await self.changed.next.wait()

    async def _serve(
        self, batches: AsyncIterator[list[FromAgent]], context: grpc.aio.ServicerContext[Any, Any]
    ) -> AsyncIterator[list[ToAgent]]:
        if version := messages.other_version(context.invocation_metadata() or ()):
            refusal = f"the master runs appmaster {VERSION}, and the agent {version}"
            log.error("an agent is refused: %s", refusal)
            await context.abort(grpc.StatusCode.UNIMPLEMENTED, refusal)
        await context.send_initial_metadata(messages.VERSION_METADATA)
        batches = aiter(batches)
        hello, *rest = await anext(batches, [None])
        if not isinstance(hello, Hello):
            return
        if hello.epoch > self._epoch:
            self._loop.confirm()  # a newer master exists, so this commit fails and ends the process
            return
        connection = self._admit(hello)
        self._handle_batch(connection, cast(list[FromAgent], rest))
        reader = background(self._read(connection, batches))
        try:
            async for batch in connection.batches():
                yield batch
        finally:
            reader.cancel()
            self._drop(connection)

    def _admit(self, hello: Hello) -> AgentLink:
        agent = hello.report.agent
        if agent in self.links:
            self.links[agent].close()
        connection = self.links[agent] = AgentLink(hello)
        log.info("%s has connected", agent)
        connection.send(Welcome(self._epoch))
        self._allocator.agent_changed(agent, True)
        if not self.is_wanted(agent):
            self._loop.after_save(partial(connection.send, Quit()))  # its last exit may be unsaved yet
        # Use the link only once the core has seen the report: the core counts earlier orders as lost.
        self._loop.post(hello.report, lambda: self._ordered.update({agent: connection}))
        self.changed.fire()
        return connection

    def _drop(self, connection: AgentLink) -> None:
        connection.close()
        if self.links.get(connection.agent) is connection:
            del self.links[connection.agent]
            log.info("%s has disconnected", connection.agent)
            self._allocator.agent_changed(connection.agent, False)
            self._loop.post(AgentDisconnected(connection.agent), lambda: self._forget(connection.agent))
            self.changed.fire()

    def _forget(self, agent: str) -> None:
        self._ordered.pop(agent, None)

    async def _read(self, connection: AgentLink, batches: AsyncIterator[list[FromAgent]]) -> None:
        try:
            with suppress(grpc.RpcError, grpc.aio.BaseError):
                async for batch in batches:
                    if not connection.closed:
                        self._handle_batch(connection, batch)
        finally:
            connection.close()

    def _handle_batch(self, connection: AgentLink, batch: list[FromAgent]) -> None:
        self._detector.heard(connection.agent, time.monotonic())
        connection.silence = 0
        for message in batch:
            if isinstance(message, AttemptReported):
                self._loop.post(message)
            elif isinstance(message, Ping):
                connection.send(Ping(leases.renewal(message.sent, time.monotonic(), self._confirmed)))
            elif not isinstance(message, Hello):
                self._answer(message.ticket, message)

    def _answer(self, ticket: int, value: object) -> bool:
        answer = self._answers.get(ticket)
        if not answer or answer.done():
            return False
        answer.set_result(value)
        return True

    async def _receive(
        self, parts: AsyncIterator[Part], context: grpc.aio.ServicerContext[Any, Any]
    ) -> bytes:
        parts, done = aiter(parts), asyncio.Event()
        if (first := await anext(parts, None)) and self._answer(first.ticket, (first, parts, done)):
            await done.wait()
        return b""
