"""Sampling what process trees use, at a pace that keeps its own cost low."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from appmaster.agent.meter import SHORTEST_CPU_WINDOW, Reading, SampleRequest, TreeMeter
from appmaster.agent.trees import Trees
from appmaster.host import gpus, processes
from appmaster.host.processes import Process
from appmaster.host.tasks import start_threads
from appmaster.link.messages import Usage


class Pace(NamedTuple):
    """The pause between samples grows with their cost, within bounds."""

    shortest: float
    longest: float
    share: float  # of one core


_FREQUENT = Pace(0.25, 0.5, 0.004)
_OCCASIONAL = Pace(2.0, math.inf, 0.001)
_LONGEST_CPU_WINDOW = 5.0  # seconds; a rate over more is stale


class Sampler:
    def __init__(self, trees: Trees) -> None:
        self.meters: set[TreeMeter] = set()
        self._frequent: set[TreeMeter] = set()
        self._has_frequent = asyncio.Event()
        self._trees = trees
        self._lock = asyncio.Lock()
        self._thread = start_threads(1)  # dedicated, so that file copies cannot delay limit checks

    def add(self, meter: TreeMeter) -> None:
        self.meters.add(meter)
        if meter.needs_frequent_samples(time.monotonic()):
            self._frequent.add(meter)
            self._has_frequent.set()

    def remove(self, meter: TreeMeter) -> None:
        self.meters.remove(meter)
        self._frequent.discard(meter)

    async def watch(self, *, frequent: bool) -> None:
        """Keep sampling the trees that need frequent samples, or else the others."""
        pace = _FREQUENT if frequent else _OCCASIONAL
        cost = 0.0
        while True:
            if frequent and not self._frequent:
                self._has_frequent.clear()
                await self._has_frequent.wait()
            await asyncio.sleep(min(max(pace.shortest, cost / pace.share), pace.longest))
            began, now = time.thread_time(), time.monotonic()
            self._frequent = {each for each in self._frequent if each.needs_frequent_samples(now)}
            ours = self._frequent if frequent else self.meters - self._frequent
            meters = [each for each in ours if each.may_have_changed(now)]
            cost = time.thread_time() - began
            cost += await self._sample(meters, exact=False)

    async def measure(self) -> list[Usage]:
        meters = list(self.meters)
        await self._sample(meters, exact=True)
        if unsure := [meter for meter in meters if not 0 < meter.window <= _LONGEST_CPU_WINDOW]:
            await asyncio.sleep(SHORTEST_CPU_WINDOW)
            await self._sample(unsure, exact=False)
        return [meter.usage for meter in meters]

    async def _sample(self, meters: Sequence[TreeMeter], *, exact: bool) -> float:
        """Returns the processor time that it took."""
        if not meters:
            return 0.0
        async with self._lock:
            began = time.thread_time()
            self._trees.adopt()
            queries = [meter.query(exact=exact) for meter in meters]
            cost = time.thread_time() - began
            readings, spent = await asyncio.get_running_loop().run_in_executor(
                self._thread, _read_all, queries
            )
            for meter, reading in zip(meters, readings, strict=True):
                if reading.summed and meter in self.meters:
                    meter.record(reading)
            return cost + spent


def _read_all(queries: list[SampleRequest]) -> tuple[list[Reading], float]:
    began = time.thread_time()
    readings = [_read(query) for query in queries]
    # Processes are read one by one, so a page can count twice while they come and go. Look again.
    suspects = [
        number
        for number, reading in enumerate(readings)
        if len(reading.members) > 1 and (reading.memory or 0) > queries[number].limit
    ]
    if suspects:
        time.sleep(0.1)
    for number in suspects:
        first = readings[number]
        readings[number] = first._replace(memory=_proportional_memory(processes.survivors(first.members)))
    return readings, time.thread_time() - began


def _read(query: SampleRequest) -> Reading:
    members = processes.family(query.roots)
    now = time.monotonic()
    summed = sum(processes.held_memory(process.pid) for process in members)
    cpu = query.reaped_cpu + sum(process.cpu_ticks for process in members) / processes.TICKS
    if len(members) == 1 and summed <= query.limit:
        memory: int | None = summed
    else:
        memory = _proportional_memory(members) if summed > query.known else None
    return Reading(now, members, cpu, summed, memory, gpus.usage(query.gpus))


def _proportional_memory(members: list[Process]) -> int:
    """Proportional memory (PSS): a plain sum would count pages that forked workers share many times."""
    sizes = {process.pid: process.resident for process in members if process.blocked}
    # A child of exactly its blocked parent's size is between vfork and exec, with no memory of its own.
    owners = (process.pid for process in members if process.resident != sizes.get(process.parent))
    return sum(map(processes.proportional_memory, owners))
