"""Views of a running application, with the details that only its master has, and streams of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING

from appmaster.api.endpoints import endpoints_of
from appmaster.api.report import account_of, report_of
from appmaster.api.status import encode_with_instances
from appmaster.api.turns import STEPS_AT_ONCE, Steps, read_in_turns
from appmaster.api.views import Views
from appmaster.core import summary
from appmaster.core.types import Seconds, Target
from appmaster.engines.allocator import MasterHost
from appmaster.engines.manifest import Manifest
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.master.agents import Agents
from appmaster.master.logs import LogStream
from appmaster.master.loop import Loop
from appmaster.master.usage import UsagePoller
from appmaster.v1 import appmaster_pb2 as pb

if TYPE_CHECKING:
    from appmaster.discovery.watch import ServiceWatch

WATCH_PAUSE = 0.05  # between two messages of a stream


class LiveViews(Views):
    def __init__(self, manifest: Manifest, host: MasterHost, loop: Loop, agents: Agents) -> None:
        super().__init__(manifest.engine, loop.app, loop.history, loop.properties)
        self.host, self.loop, self.agents = host, loop, agents
        self.master = pb.Master()
        self.web_url = ""
        # HTTP is in clear, so only a master that is reached from its own machine alone takes a token.
        self.web_token = manifest.web_token if host.socket else ""
        self.discovery: ServiceWatch | None = None
        self.over = asyncio.Event()  # the application has ended, and its agents have gone
        self.usage = UsagePoller(agents, host.resources)

    @property
    def now(self) -> Seconds:
        return self.loop.now

    @property
    def last_event(self) -> int:
        return self.loop.saved_history

    def status(self, *, brief: bool = False) -> pb.Status:
        status = super().status(brief=brief)
        status.master.CopyFrom(self.master)
        if self.web_url:
            status.dashboard_url, status.metrics_url = self.web_url, f"{self.web_url}metrics"
        if self.loop.store_problem:
            status.warnings.append(
                f"changes are on hold, since they cannot be saved: {self.loop.store_problem}"
            )
        if self.discovery and self.discovery.problem:
            status.warnings.append(f"discovery is down: {self.discovery.problem}")
        if warning := summary.unreachable_warning(self.app):
            status.warnings.append(warning)
        return status

    async def encoded_status(self, *, brief: bool) -> bytes:
        """In a large application, events are handled meanwhile: an instance may be newer than the counts."""
        status = self.status(brief=True)
        if brief:
            return status.SerializeToString()
        steps = encode_with_instances(status, self.app, self.now, self.properties.progress)
        return await read_in_turns(steps, is_long=len(self.app.running.containers) > STEPS_AT_ONCE)

    async def watch(self, *, brief: bool) -> AsyncIterator[bytes]:
        while True:
            saved, began, is_last = self.loop.saved.next, self.now, self.app.record.state.ended
            status = await self.encoded_status(brief=brief)
            cost = self.now - began
            yield status
            if is_last:
                return
            # However large the application, a watcher takes a small share of the loop.
            await self._pause(max(WATCH_PAUSE, 10 * cost))
            await saved.wait()

    async def _pause(self, seconds: Seconds) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.over.wait(), seconds)

    def account(self) -> Steps[pb.Report]:
        return account_of(self.app, self.usage.latest, self.now)

    async def report(self) -> pb.Report:
        measurement = await self.usage.measure()
        if self.discovery:
            services = set(self.discovery.services)
        else:
            services = {endpoint.service for endpoint in endpoints_of(self.app).endpoints}
        return await read_in_turns(report_of(self.app, measurement, self.now, services))

    async def stream_events(self, target: Target, after: int, *, follow: bool) -> AsyncIterator[pb.Events]:
        while True:
            saved, is_last, until = self.loop.saved.next, self.over.is_set(), self.last_event
            events = self.events(target, after)
            if events.events or events.missing:
                yield events
            if is_last or not follow:
                return
            after = max(after, until)
            await self._pause(WATCH_PAUSE)
            await saved.wait()

    def logs(self, query: LogQuery) -> AsyncIterator[list[LogChunk]]:
        return LogStream(self.agents, query, self.over).batches()

    def end(self) -> None:
        self.over.set()
        self.loop.saved.fire()
        self.agents.changed.fire()
