"""The master at full size, and through a long job. Only the cluster and the processes are simulated."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from statistics import quantiles

from appmaster.spec.loader import load
from appmaster.spec.model import Spec
from appmaster.v1 import appmaster_pb2 as pb
from tests.bench.arena import Arena, memory
from tests.bench.core import service
from tests.bench.figures import US, Limit, Row, Samples, Size, megabytes, rate, say, seconds
from tests.bench.stage import BRIEF, PER_AGENT, Stage
from tests.cluster.zookeeper import ZooKeeper

SCALINGS = 500
CALLERS, CALLS = 32, 200
FLAT = 1.1
EARLY = "a quarter in"


class DurableZooKeeper(ZooKeeper):
    """As in production: it syncs each write to disk, and has ZooKeeper's default heap."""

    def configure(self, *java_options: str) -> None:
        super().configure("-Xmx1000m", *java_options)
        settings = self.folder / "zoo.cfg"
        settings.write_text(settings.read_text().replace("forceSync=no", "forceSync=yes"))


def measure(size: Size) -> list[Row]:
    containers, indexes, samples = size.of(100_000), size.of(100_000), Samples()

    async def play(zookeeper: str) -> None:
        for run in range(size.runs):
            say(f"scale: run {run + 1} of {size.runs}")
            await _hold(zookeeper, containers, samples)
        say("scale: the long job")
        await _work_through(zookeeper, indexes, samples)

    with Arena() as arena, DurableZooKeeper(arena.folder / "zookeeper") as server:
        asyncio.run(play(server.address))
    medians, job = samples.medians, f"job of {indexes:,}"
    return [
        Row(
            f"start → {containers:,} ready on {containers // PER_AGENT:,} agents",
            seconds,
            medians("start"),
            [Limit(30)],
        ),
        Row("peak memory (RSS)", megabytes, medians("peak"), [Limit(1e9)]),
        Row("scale by one, median", seconds, medians("p50")),
        Row("scale by one, 99th percentile", seconds, medians("p99"), [Limit(0.1)]),
        Row("the same during a full status", seconds, medians("p99 busy"), [Limit(0.1)]),
        Row("status of every instance", seconds, medians("full")),
        Row("report, which asks every agent", seconds, medians("report")),
        Row("small calls, master on one core", rate, medians("calls"), [Limit(2000, at_least=True)]),
        Row("kill -9 → all heard again, and a change saved", seconds, medians("recovery"), [Limit(15)]),
        Row(f"{job}: indexes", rate, medians("indexes")),
        Row(f"{job}: memory (RSS) at the end", megabytes, medians("memory"), [Limit(FLAT, [EARLY])]),
        Row(f"{job}: saved state at the end", megabytes, medians("state"), [Limit(FLAT, [EARLY])]),
    ]


@asynccontextmanager
async def _staged(zookeeper: str, spec: Spec, agents: int) -> AsyncIterator[Stage]:
    with Arena() as arena, closing((stage := Stage(arena, zookeeper, spec, agents)).store):
        await stage.start_master()
        try:
            yield stage
        finally:
            await stage.kill_master()


async def _hold(zookeeper: str, containers: int, samples: Samples) -> None:
    def is_whole(status: pb.Status) -> bool:
        """A warning would count the instances whose agent is away."""
        return status.settled and status.runnables[0].ready == containers and not status.warnings

    began = time.monotonic()
    async with _staged(zookeeper, service(containers), containers // PER_AGENT) as stage:
        await stage.until(is_whole)
        samples.add("start", US, time.monotonic() - began)

        percentiles = await _scale_down_and_up(stage)
        samples.add("p50", US, percentiles[49])
        samples.add("p99", US, percentiles[98])
        reading = asyncio.create_task(_read_status_for_ever(stage))
        samples.add("p99 busy", US, (await _scale_down_and_up(stage))[98])
        reading.cancel()
        await stage.until(is_whole)
        samples.add("full", US, await _timed(stage.status(pb.StatusRequest())))
        samples.add("report", US, await _timed(stage.report(pb.Empty())))
        peak, launches = _peak_memory(stage.master.pid), stage.launches

        began = time.monotonic()
        await stage.kill_master()
        await stage.start_master()
        await stage.until(is_whole)
        assert stage.launches == launches, "the recovery has restarted instances"
        await stage.scale(_by(-1))
        samples.add("recovery", US, time.monotonic() - began)

        samples.add("calls", US, await _call_rate(stage))
        samples.add("peak", US, max(peak, _peak_memory(stage.master.pid)))


async def _scale_down_and_up(stage: Stage) -> list[float]:
    """Returns the percentiles of the calls' times."""
    return quantiles([await _timed(stage.scale(_by(-((-1) ** number)))) for number in range(SCALINGS)], n=100)


async def _read_status_for_ever(stage: Stage) -> None:
    while True:
        await stage.raw_status(pb.StatusRequest())


async def _call_rate(stage: Stage) -> float:
    async def call() -> None:
        for _ in range(CALLS):
            await stage.status(BRIEF)

    core = {min(os.sched_getaffinity(0))}
    for thread in os.listdir(f"/proc/{stage.master.pid}/task"):
        os.sched_setaffinity(int(thread), core)
    return CALLERS * CALLS / await _timed(asyncio.gather(*(call() for _ in range(CALLERS))))


async def _work_through(zookeeper: str, indexes: int, samples: Samples) -> None:
    shard = {"command": ["x"], "kind": "job", "instances": indexes, "parallel": 8, "final": False}
    # A service with no instances keeps the master there to be measured.
    spec = load({"name": "bench", "runnables": {"shard": shard, "stay": {"command": ["x"], "instances": 0}}})
    began = time.monotonic()
    async with _staged(zookeeper, spec, 8) as stage:
        for quarter in (1, 2, 3, 4):
            await stage.until(lambda status, due=indexes * quarter // 4: status.runnables[0].succeeded >= due)
            if column := {1: EARLY, 4: US}.get(quarter):
                samples.add("memory", column, memory([stage.master.pid], "rss"))
                samples.add("state", column, sum(len(k) + len(v) for k, v in stage.store.read().items()))
        samples.add("indexes", US, indexes / (time.monotonic() - began))
        assert stage.launches == indexes, "an index has run twice"


def _by(change: int) -> pb.ScaleRequest:
    return pb.ScaleRequest(changes={"web": change}, request_id=os.urandom(8).hex())


async def _timed(call) -> float:
    began = time.monotonic()
    await call
    return time.monotonic() - began


def _peak_memory(pid: int) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
