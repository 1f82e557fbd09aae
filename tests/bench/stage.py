"""A real master with its ZooKeeper store, and puppet agents that each dial it over mutual TLS."""

import asyncio
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import grpc
from msgspec import json, msgpack, to_builtins

from appmaster.core.effects import Launch
from appmaster.core.types import Cause, Consumption, Exit
from appmaster.discovery.access import Access
from appmaster.engines.manifest import FILE, Manifest
from appmaster.link import messages
from appmaster.link.address import Address
from appmaster.link.channels import open_async_channel
from appmaster.link.keys import new_key
from appmaster.spec.model import Spec
from appmaster.v1 import appmaster_pb2 as pb
from tests.bench.arena import PATIENCE, Arena
from tests.bench.paper_cluster import ADDRESS, Settings
from tests.bench.programs import ROOT
from tests.bench.puppet import Puppet

PER_AGENT = 50  # containers
PING = 4.0
USED = {"cpus": 0.5, "memory": 1 << 28}
_PATH = "/appmaster.v1.AppMaster/"
BRIEF = pb.StatusRequest(brief=True)


class Stage:
    def __init__(self, arena: Arena, zookeeper: str, spec: Spec, agents: int) -> None:
        self.launches = 0
        self._arena = arena
        self._jobs = {name for name, runnable in spec.runnables.items() if runnable.kind == "job"}
        self._puppets = [Puppet(f"n{number}") for number in range(agents)]
        self._links: list[asyncio.Task] = []
        key = arena.write("key.pem", new_key().decode())
        room, id = {"memory": (PER_AGENT + 1) * 512 << 20}, arena.folder.name
        settings = Settings(Access(zookeeper, "secret"), [each.id for each in self._puppets], room, str(key))
        manifest = Manifest(
            id=id,
            name=spec.name,
            engine="paper",
            web_token="",
            discovery=None,
            settings=to_builtins(settings),
        )
        (arena.folder / FILE).write_bytes(manifest.encode())
        arena.environment |= {"PYTHONPATH": str(ROOT), "MALLOC_ARENA_MAX": "1"}  # the second as on YARN
        self.store = settings.store(id)
        self.store.create({"spec": msgpack.encode(spec)})

    async def start_master(self) -> None:
        """All agents dial at the same moment, as soon as it has an address."""
        file = self._arena.folder / ADDRESS
        file.unlink(missing_ok=True)
        self.master = self._arena.spawn(sys.executable, "-m", "tests.bench.paper_cluster", file.parent)
        while not file.exists():
            if self.master.poll() is not None:
                raise self._arena.failure("The master did not start")
            await asyncio.sleep(0.005)
        address = json.decode(file.read_bytes(), type=Address)
        self._control = open_async_channel(address)
        self.status = self._method("GetStatus", pb.StatusRequest)
        # Left as bytes, since decoding it would hold up all the puppets.
        self.raw_status = self._control.unary_unary(_PATH + "GetStatus", pb.StatusRequest.SerializeToString)
        self.report = self._method("GetReport", pb.Empty, pb.Report)
        self.scale = self._method("Scale", pb.ScaleRequest)
        self._links = [asyncio.create_task(self._serve(puppet, address)) for puppet in self._puppets]

    async def kill_master(self) -> None:
        self.master.kill()
        self.master.wait()
        for task in self._links:
            task.cancel()
        await asyncio.wait(self._links)
        await self._control.close()

    async def until(self, condition: Callable[[pb.Status], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition(status := await self.status(BRIEF, wait_for_ready=True, timeout=PATIENCE)):
            if time.monotonic() > deadline or any("on hold" in warning for warning in status.warnings):
                raise self._arena.failure(f"The master is stuck at\n{status}")
            await asyncio.sleep(0.02)

    def _method(self, name: str, request: type, response: type = pb.Status) -> Callable:
        return self._control.unary_unary(_PATH + name, request.SerializeToString, response.FromString)

    async def _serve(self, puppet: Puppet, address: Address) -> None:
        while True:
            async with open_async_channel(address) as channel:
                with suppress(grpc.RpcError, asyncio.InvalidStateError):
                    call = channel.stream_stream(messages.LINK, messages.encode, messages.decode_to_agent)(
                        metadata=messages.VERSION_METADATA
                    )
                    outbox = asyncio.Queue()
                    outbox.put_nowait([messages.Hello(puppet.describe()), messages.Ping(0.0)])
                    writer = asyncio.create_task(_write(call, outbox))
                    try:
                        async for orders in call:
                            if reports := [each for order in orders for each in self._obey(puppet, order)]:
                                outbox.put_nowait(reports)
                    finally:
                        writer.cancel()
            await asyncio.sleep(0.1)

    def _obey(self, puppet: Puppet, order: messages.ToAgent) -> list[messages.FromAgent]:
        if isinstance(order, messages.Measure):
            usage = [messages.Usage(serial, USED, Consumption(1.0, USED, USED)) for serial in puppet.attempts]
            return [messages.Measured(order.ticket, usage)]
        reports = puppet.obey(order)[-1:]  # a real agent, too, sends only the latest
        if isinstance(order, Launch):
            self.launches += 1
            if order.instance.runnable in self._jobs:
                reports.append(puppet.end(order.serial, Exit(Cause.EXITED, 0)))
        return reports


async def _write(call: grpc.aio.StreamStreamCall, outbox: asyncio.Queue) -> None:
    """With pings as often as a real agent's."""

    async def ping() -> None:
        await asyncio.sleep(random.uniform(0, PING))
        while True:
            outbox.put_nowait([messages.Ping(0.0)])
            await asyncio.sleep(PING)

    pinging = asyncio.create_task(ping())
    try:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while True:
                await call.write(await outbox.get())
    finally:
        pinging.cancel()
