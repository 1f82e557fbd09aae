"""The YARN engine beside DistributedShell and Skein, on a cluster of their own."""

import json
import os
import random
import time
import urllib.request
from collections import defaultdict
from functools import partial

from appmaster.host import processes
from tests.bench.arena import Arena, await_deaths, memory
from tests.bench.figures import US, Limit, Row, Samples, Size, megabytes, say, seconds
from tests.bench.network import leave_network
from tests.bench.submitters import JVM, SHELL, SKEIN, Programs
from tests.cluster.hadoop import Cluster
from tests.cluster.settings import Options
from tests.cluster.zookeeper import class_path

CONTAINERS = 10
INDEXES, PARALLEL = 2000, 8
KILLS = 3
SETTLE = 3.0
PEERS = [SHELL, SKEIN]
SETTINGS = {
    "yarn.resourcemanager.scheduler.class": (
        "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler"
    ),
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "100",
    "yarn.resourcemanager.scheduler.monitor.enable": "false",
    "yarn.scheduler.minimum-allocation-mb": "64",
    "yarn.scheduler.capacity.node-locality-delay": "0",
    "yarn.scheduler.capacity.schedule-asynchronously.enable": "false",
    "yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled": "true",
    "yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "100",
    "yarn.nodemanager.vmem-check-enabled": "false",  # a JVM reserves more than its container allows
    "yarn.nodemanager.admin-env": f"JAVA_TOOL_OPTIONS={JVM},MALLOC_ARENA_MAX=1",
}


def measure(size: Size) -> list[Row]:
    programs, samples, indexes = Programs(), Samples(), size.of(INDEXES)
    class_path()  # fetched while there is a network
    leave_network()  # Skein's master listens on every interface
    with Arena() as arena:
        cluster = Cluster(arena.folder / "cluster")
        try:
            say("yarn: starting the cluster")
            cluster.up(Options(overrides=SETTINGS))
            _publish_class_path(cluster, programs.class_path)
            arena.environment |= cluster.environment
            programs.prepare(arena)
            submitters = {SHELL: programs.shell, SKEIN: programs.skein, US: programs.appmaster}
            live_once = partial(_live_once, cluster, arena)
            for name in PEERS:
                live_once(submitters[name](arena, CONTAINERS))  # warms the cluster's JVMs
            samples.add("cold", US, live_once(programs.appmaster(arena, CONTAINERS)))
            for run in range(size.runs):
                say(f"yarn: run {run + 1} of {size.runs}")
                for name, submit in submitters.items():
                    examine = partial(_examine, cluster, arena, name, samples)
                    samples.add("start", name, live_once(submit(arena, CONTAINERS), examine))
                samples.add("index", US, arena.run(*programs.short_tasks(arena, indexes, PARALLEL)) / indexes)
                time.sleep(SETTLE)
        finally:
            cluster.down()
    medians = samples.medians
    return [
        Row(f"submit → {CONTAINERS} running", seconds, medians("start"), [Limit(0.75, PEERS)]),
        Row("the same with nothing staged, once", seconds, medians("cold")),
        Row("master's memory (RSS)", megabytes, medians("master rss")),
        Row("master's memory (PSS)", megabytes, medians("master pss")),
        Row("an agent's memory (RSS)", megabytes, medians("agent rss"), [Limit(50e6)]),
        Row("an agent's memory (PSS)", megabytes, medians("agent pss")),
        Row("kill -9 → replacement running", seconds, medians("kill"), [Limit(0.25, [SKEIN])]),
        Row(
            f"{indexes:,} trivial indexes, {PARALLEL} at a time: each",
            seconds,
            medians("index"),
            [Limit(0.018)],
        ),
    ]


def _publish_class_path(cluster: Cluster, jars: list[str]) -> None:
    """The peers' clients read from here where their masters find Hadoop."""
    site = cluster.conf_dir / "yarn-site.xml"
    paths = ",".join([str(cluster.conf_dir), *jars])
    added = f"<property><name>yarn.application.classpath</name><value>{paths}</value></property>"
    site.write_text(site.read_text().replace("</configuration>", f"{added}</configuration>"))


def _live_once(cluster: Cluster, arena: Arena, command: list[object], examine=lambda: None) -> float:
    """Returns the time from the command until all instances have reported."""
    arena.instances.clear()
    took = arena.start(CONTAINERS, *command)
    examine()
    handles = [os.pidfd_open(pid) for pids in _containers(cluster).values() for pid in pids]
    (application,) = cluster.rest("apps?states=RUNNING")["apps"]["app"]
    url = f"http://{cluster.active_resource_manager().address}/ws/v1/cluster/apps/{application['id']}/state"
    kill = json.dumps({"state": "KILLED"}).encode()
    request = urllib.request.Request(url, kill, {"Content-Type": "application/json"}, method="PUT")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
    await_deaths(handles)
    time.sleep(SETTLE)
    return took


def _examine(cluster: Cluster, arena: Arena, name: str, samples: Samples) -> None:
    time.sleep(SETTLE)
    master, *others = (pids.difference(arena.instances) for pids in _containers(cluster).values())
    for kind in ("rss", "pss"):
        samples.add(f"master {kind}", name, memory(master, kind))
        if name == US:
            samples.add(f"agent {kind}", name, *(memory(agent, kind) for agent in others))
    for _ in range(KILLS if name != SHELL else 0):  # it replaces nothing that has failed
        time.sleep(random.random())
        samples.add("kill", name, arena.kill_one())


def _containers(cluster: Cluster) -> dict[str, set[int]]:
    """The processes of each container, the master's first."""
    found = defaultdict(set)
    for node in cluster.node_managers:
        for process in node.offspring():
            if container := processes.variable(process.pid, "CONTAINER_ID"):
                found[container].add(process.pid)
    return dict(sorted(found.items()))
