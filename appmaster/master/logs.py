"""One reader's stream of logs, gathered from all agents that have any of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

import grpc

from appmaster.errors import UnavailableError
from appmaster.host.tasks import background
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.link.messages import SendLogs
from appmaster.master.agents import AgentLink, Agents


class LogStream:
    def __init__(self, agents: Agents, query: LogQuery, over: asyncio.Event) -> None:
        self._agents, self._query, self._over = agents, query, over
        # Short, so that a reader that stalls holds back the agents' uploads and fills no memory here.
        self._batches: asyncio.Queue[list[LogChunk] | None] = asyncio.Queue(2)

    async def batches(self) -> AsyncIterator[list[LogChunk]]:
        gathering = background(self._gather())
        try:
            while (batch := await self._batches.get()) is not None:
                yield batch
        finally:
            gathering.cancel()

    async def _gather(self) -> None:
        asked: set[AgentLink] = set()
        async with asyncio.TaskGroup() as pumps:
            while True:
                changed, links = self._agents.changed.next, set(self._agents.links.values())
                asked &= links
                for link in links - asked:
                    if link.may_have_logs(self._query.target):
                        asked.add(link)
                        pumps.create_task(self._pump(link.agent))
                if not self._query.follow or self._over.is_set():
                    break
                await changed.wait()
        await self._batches.put(None)

    async def _pump(self, agent: str) -> None:
        parts = self._agents.download(agent, lambda ticket: SendLogs(ticket, self._query))
        # An agent whose connection breaks is asked again when it is back.
        with suppress(UnavailableError, grpc.RpcError, grpc.aio.BaseError):
            async with aclosing(parts):
                async for part in parts:
                    if part.logs:
                        await self._batches.put(part.logs)
                        self._query.cursors.update(
                            (log.serial, log.offset + len(log.data)) for log in part.logs
                        )
