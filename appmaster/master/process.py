"""A master's life cycle: take over the store, wire up the parts, and exit when the core finishes."""

import asyncio
import logging
import os
from collections.abc import Callable

from appmaster.core import effects, services, summary
from appmaster.core.events import MasterStarted
from appmaster.core.machine import Core
from appmaster.engines.allocator import Allocator, Startup
from appmaster.engines.manifest import Manifest
from appmaster.host.tasks import background
from appmaster.link.agent_config import ZooKeeperPath
from appmaster.master import server
from appmaster.master.agents import Agents
from appmaster.master.allocations import Allocations
from appmaster.master.live_views import LiveViews
from appmaster.master.loop import Loop
from appmaster.master.service import Service
from appmaster.master.web.port import WebPort
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.version import PROTOCOL, VERSION

log = logging.getLogger(__name__)
SHUTDOWN_GRACE = (
    3.0  # seconds for agents to finish their uploads, and for clients to read their last messages
)


class MasterProcess:
    def __init__(self, manifest: Manifest, allocator: Allocator) -> None:
        self._manifest, self._allocator = manifest, allocator
        store, self._epoch, records = allocator.take_over()
        log.info("master %d of %s starts, with appmaster %s", self._epoch, manifest.id, VERSION)
        self._loop = Loop(Core(manifest.id, records), store, records)
        self._host = allocator.master_host(self._loop.app.spec)
        self._agents = Agents(self._loop, allocator, self._epoch)
        self._allocations = Allocations(self._loop, allocator, self._agents)
        self._views = LiveViews(manifest, self._host, self._loop, self._agents)
        self._web = WebPort(self._views, records)
        self._views.web_url = self._web.url
        self._finish: asyncio.Future[effects.Finish] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        """Returns when the application has ended. If any part raises, the master dies, and is replaced."""
        parts = [
            asyncio.create_task(part)
            for part in (
                self._serve(),
                self._loop.run(self._allocations, self._perform),
                self._agents.watch_leases(),
                self._agents.watch_silence(),
                self._agents.pass_on_renewed_files(),
                self._report_progress(),
                self._web.run(),
            )
        ]
        ended, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()

    async def _serve(self) -> None:
        loop, views, allocations = self._loop, self._views, self._allocations
        await loop.wait_until_saved()  # a pending resume must be applied before anyone can ask for the status
        grpc_server, address = await server.start(self._host, Service(views, self._web), self._agents)
        log.info("it listens at %s and %s", address.target, views.web_url)
        background(self._agents.publish(address.target))
        views.master = pb.Master(
            host=self._host.host,
            pid=os.getpid(),
            attempt=self._epoch,
            address=address.target,
            version=VERSION,
            protocol=PROTOCOL,
        )
        # Skip lost containers: the engine would not find them, and would wrongly confirm their end.
        expected = {each.agent: each.host for each in loop.app.running.containers.values() if not each.lost}
        await self._allocator.start(
            Startup(
                loop.app.spec,
                self._epoch,
                address,
                views.web_url,
                expected,
                allocations.handle,
                loop.save,
                lambda: services.must_stay_ready(loop.app),
            )
        )
        allocations.flush()
        self._agents.is_wanted = allocations.pool.__contains__
        loop.post(MasterStarted(self._epoch))
        if discovery := self._manifest.discovery:
            await asyncio.to_thread(
                self._watch_discovery, discovery, asyncio.get_running_loop().call_soon_threadsafe
            )

        finish = await self._finish
        await self._agents.dismiss_all(SHUTDOWN_GRACE)
        views.end()
        await self._web.finish()
        await self._allocator.finish(finish.state, finish.reason)
        await grpc_server.stop(SHUTDOWN_GRACE)

    def _watch_discovery(
        self, discovery: ZooKeeperPath, call_soon: Callable[[Callable[[], None]], object]
    ) -> None:
        from appmaster.discovery.watch import ServiceWatch  # kazoo is slow to import

        def changed() -> None:
            call_soon(self._loop.saved.fire)

        self._views.discovery = ServiceWatch(self._loop.app.spec.discovery, changed, discovery.access.sasl)

    def _perform(self, effect: effects.Effect) -> None:
        match effect:
            case effects.Order():
                self._agents.give(effect)
            case effects.Finish() if not self._finish.done():
                self._finish.set_result(effect)

    async def _report_progress(self) -> None:
        while True:
            await self._loop.saved.next.wait()
            await asyncio.sleep(0.5)
            self._allocator.report_progress(summary.progress(self._loop.app))
