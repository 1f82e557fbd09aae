"""Finding out whether an attempt is ready, and whether it still is."""

import asyncio
import os
import socket
import string
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from appmaster.agent.commands import CommandRunner, is_shortage
from appmaster.agent.workspace import Workspace
from appmaster.host.sockets import connect
from appmaster.spec.model import Probe
from appmaster.spec.text import expand, redact

_COMMANDS_AT_ONCE = 48  # of one runnable
_SLOT_TIME = 0.5  # seconds; a slower command is probably idle, so its slot goes to the next


class Miss(NamedTuple):
    why: str
    counts: bool = True  # False if the host had no process or descriptor left to probe with


class ProbeLoad:
    """Throttles one runnable's probes, so that they leave the CPU to the attempts that are starting."""

    def __init__(self, busy: set["ProbeLoad"]) -> None:
        self.slots = asyncio.Semaphore(_COMMANDS_AT_ONCE)
        self._busy = busy  # the loads of all runnables that have an attempt which is not ready yet
        self._cost = 0.0  # CPU seconds to probe each of this runnable's unready attempts once

    def add(self, cost: float) -> None:
        self._cost += cost
        (self._busy.add if self._cost > 1e-9 else self._busy.discard)(self)

    @property
    def pause(self) -> float:
        """Probing takes a tenth of a core, in equal shares, so one runnable does not slow another's."""
        return self._cost * len(self._busy) * 10


class ProbeLoads:
    def __init__(self) -> None:
        self._loads: dict[str, ProbeLoad] = {}
        self._busy: set[ProbeLoad] = set()

    def of(self, runnable: str) -> ProbeLoad:
        return self._loads.get(runnable) or self._loads.setdefault(runnable, ProbeLoad(self._busy))


class Prober:
    def __init__(self, probe: Probe, workspace: Workspace, commands: CommandRunner, load: ProbeLoad) -> None:
        self._probe = probe
        self._workspace = workspace
        self._commands = commands
        self._load = load

    async def until_ready(self, on_miss: Callable[[str], None]) -> str:
        """Probe rapidly until ready. Returns the reason on a timeout, and otherwise an empty string."""
        cost = 0.003 if self._probe.command else 0.0003
        began = time.monotonic()
        why = "its probe gave no answer"
        self._load.add(cost)
        try:
            async with asyncio.timeout(self._probe.timeout) as limit:
                while miss := await self._try():
                    waited = time.monotonic() - began
                    why = miss.why + (
                        await self._loopback_hint() if waited > 1 and "refuses" in miss.why else ""
                    )
                    on_miss(why)
                    # Readiness is seen late by at most a tenth of the time that it took.
                    pause = max(min(waited / 10, self._probe.interval, 0.5), self._load.pause)
                    pause = min(pause, self._probe.timeout / 4)
                    if not miss.counts:
                        limit.reschedule((limit.when() or 0) + pause)
                    await asyncio.sleep(pause)
        except TimeoutError:
            return f"not ready after {self._probe.timeout:g} s: {why}"
        finally:
            self._load.add(-cost)
        return ""

    async def until_failed(self) -> str:
        misses = 0
        while True:
            # On a grid, so that many probes share the agent's wake-ups, which cost more than the probes.
            interval = self._probe.interval
            await asyncio.sleep(interval - (time.monotonic() + interval) % (interval / 10))
            miss = await self._try()
            misses = misses + miss.counts if miss else 0
            if miss and misses >= self._probe.failures:
                return f"{miss.why}, {misses} times in a row" if misses > 1 else miss.why

    async def _try(self) -> Miss | None:
        if self._probe.command:
            return await self._run_command()
        host, port = self._workspace.values["self.host"], self._port
        subject, limit = f"port {port} ({self._probe.port})", self._probe.probe_timeout
        try:
            why = await self._probe_port(port, asyncio.get_running_loop().time() + limit)
        except TimeoutError:
            why = f"gives no answer within {limit:g} s at {host}:{port}"
        except ConnectionRefusedError:
            why = f"refuses connections at {host}:{port}"
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            return Miss(f"{subject} cannot be reached at {host}:{port}: {cause}", not is_shortage(error))
        return Miss(f"{subject} {why}") if why else None

    @property
    def _port(self) -> int:
        return int(self._workspace.values[f"self.port.{self._probe.port}"])

    async def _loopback_hint(self) -> str:
        """A remedy, if the program listens on a loopback address and not on the one that others use."""
        for address in (
            {"::1", "127.0.0.1"} - {self._workspace.values["self.host"]} if self._probe.port else ()
        ):
            with suppress(OSError):
                _, writer = await asyncio.wait_for(asyncio.open_connection(address, self._port), 0.5)
                writer.close()
                return f", but takes them at {address}: have the program listen on ${{self.host}}"
        return ""

    async def _run_command(self) -> Miss | None:
        await self._load.slots.acquire()
        release = asyncio.get_running_loop().create_future()
        release.add_done_callback(lambda _: self._load.slots.release())
        timer = asyncio.get_running_loop().call_later(_SLOT_TIME, release.cancel)
        try:
            outcome = await self._commands.run(self._probe.command, self._probe.probe_timeout)
        finally:
            timer.cancel()
            release.cancel()
        if not outcome.error:
            return None
        return Miss(
            f"its probe command fails ({' '.join(outcome.error.split())[:200]})", not outcome.shortage
        )

    async def _probe_port(self, port: int, deadline: float) -> str:
        values = self._workspace.values
        host = values["self.host"]
        async with asyncio.timeout_at(deadline):
            connection = await connect(host, port)
        with connection:
            if not self._probe.path:
                return ""
            path = quote(os.fsencode(expand(self._probe.path, values)), safe=string.punctuation)
            async with asyncio.timeout_at(deadline):
                status = await _get(connection, f"{host}:{port}", path)
            await _read_the_rest(connection)
            if status and status < 400:
                return ""
            answer = f"status {status}" if status else "no HTTP response"
            return f"answers GET {redact(self._probe.path, values)} with {answer}"


async def _get(connection: socket.socket, authority: str, path: str) -> int | None:
    """The status of the response; None if what comes is not HTTP."""
    import h11  # slow to import, and most agents never need it

    http, loop = h11.Connection(h11.CLIENT), asyncio.get_running_loop()
    headers = [("Host", authority), ("User-Agent", "appmaster-probe"), ("Connection", "close")]
    await loop.sock_sendall(connection, http.send(h11.Request(method="GET", target=path, headers=headers)))
    with suppress(h11.RemoteProtocolError):
        while not isinstance(answer := http.next_event(), h11.ConnectionClosed):
            if isinstance(answer, h11.Response):
                return answer.status_code
            if answer is h11.NEED_DATA:
                http.receive_data(await loop.sock_recv(connection, 1 << 16))
    return None


async def _read_the_rest(connection: socket.socket) -> None:
    """Servers log an error when a client hangs up on their answer."""
    with suppress(OSError):
        async with asyncio.timeout(0.1):
            for _ in range(16):
                if not await asyncio.get_running_loop().sock_recv(connection, 1 << 16):
                    return
