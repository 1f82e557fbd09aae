"""A master against the real scheduler and NodeManagers."""

import random
import time

import pytest

from appmaster.hadoop import site
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.credentials import Credentials
from appmaster.hadoop.demands import Demand
from appmaster.hadoop.errors import (
    AttemptOverError,
    AuthenticationError,
    ConfigurationError,
    DemandRefusedError,
    RemoteError,
)
from appmaster.hadoop.ids import format_application, format_container
from appmaster.hadoop.launch import launch_context
from appmaster.hadoop.proto import yarn_pb2 as yarn
from appmaster.hadoop.resources import custom_resources
from appmaster.hadoop.scheduler import Scheduler
from tests.cluster.hadoop import Cluster
from tests.cluster.settings import GPU, RACKS, Options
from tests.hadoop.support import SLEEP, changed, container_logs, master, outlast, until
from tests.support.relay import Relay

pytestmark = pytest.mark.hadoop
SCHEDULER = "yarn.resourcemanager.scheduler.address"
PIECES = [
    "{{",
    "}}",
    "{",
    "}",
    "<LOG_DIR>",
    "<CPS>",
    "<ADD_OPENS>",
    "$HOME",
    "${A}",
    "$(id)",
    "`id`",
    *"\"'\\\n !#*é😀",
]


def has_printed(cluster, container):
    output = f"nodemanager-*/logs/*/{format_container(container.id)}/stdout"
    return any(path.read_text() for path in cluster.folder.glob(output))


def scheduler_relay(config):
    return Relay(*site.resource_managers(config, "scheduler.address"))


@pytest.mark.parametrize("protection", ["authentication", "integrity", "privacy"])
async def test_text_reaches_the_process_byte_for_byte(cluster, config, protection):
    """The secret makes the request longer than one wrapped frame."""
    seeded = random.Random(protection)
    texts = ["", *PIECES, *("".join(seeded.choices(PIECES, k=6)) for _ in range(100))]
    context = launch_context(
        ["sh", "-c", 'printf "%s\\0" "$@"; env -0 >&2', "sh", *texts],
        {f"V{number}": text for number, text in enumerate(texts)},
        {},
        Credentials(secrets={"padding": bytes(200_000)}),
    )
    async with master(config, changed(config, {"hadoop.rpc.protection": protection})) as am:
        status = await am.run(context)
    assert status.exit_status == 0, status.diagnostics
    logs = container_logs(cluster, status.container_id)
    assert (logs / "stdout").read_bytes().decode().split("\0")[:-1] == texts
    environment = dict(
        line.split("=", 1) for line in (logs / "stderr").read_bytes().decode().split("\0")[:-1]
    )
    assert [environment[f"V{number}"] for number in range(len(texts))] == texts


@pytest.mark.parametrize(("protection", "readable"), [("integrity", True), ("privacy", False)])
async def test_a_changed_reply_is_thrown_away_and_asked_for_again(config, protection, readable):
    async with (
        scheduler_relay(config) as relay,
        master(
            config, changed(config, {SCHEDULER: relay.address, "hadoop.rpc.protection": protection})
        ) as am,
    ):
        relay.tamper = True
        assert (await am.scheduler.allocate()).node_count == 2
        assert relay.connections >= 2
        assert (b"allocate" in relay.seen) == readable


async def test_bad_credentials_fail_at_once(config):
    async with master(config) as am:
        with pytest.raises(
            ConfigurationError, match=r"hadoop.rpc.protection is secrecy .* offers authentication"
        ):
            await Scheduler(changed(config, {"hadoop.rpc.protection": "secrecy"}), am.token).allocate()
        wrong = type(am.token)()
        wrong.CopyFrom(am.token)
        wrong.password = b"wrong"
        with pytest.raises(AuthenticationError, match="Mismatched response"):
            await Scheduler(config, wrong).allocate()

        await am.client.kill(am.id, "Now.")
        with pytest.raises(AttemptOverError):
            await am.beat_until(lambda: False)
        with pytest.raises(AttemptOverError):
            await Scheduler(config, am.token).allocate()


async def test_lost_replies_lose_and_repeat_nothing(cluster, config):
    async with scheduler_relay(config) as relay:
        relay.lose_reply_to = b"registerApplicationMaster"
        async with master(config, changed(config, {SCHEDULER: relay.address})) as am:
            am.scheduler.want(1, Demand(count=3, memory_mib=64))
            while am.scheduler.wanted(1):
                relay.lose_reply_to = b"allocate"
                await am.beat()
            await am.settles_at(cluster, 3)
            assert len({format_container(container.id) for container in am.granted}) == len(am.granted) == 3
            assert relay.lost >= 3


async def test_quick_changes_of_mind_leave_no_surplus(cluster, config):
    async with master(config) as am:
        seeded = random.Random(1)
        for _ in range(20):
            am.scheduler.want(1, Demand(count=seeded.choice([0, 1, 20]), memory_mib=64))
            await am.beat()
            while am.granted:
                am.scheduler.release(am.granted.pop().id)
            time.sleep(seeded.random() / 10)  # so that containers and counts cross on their way
        assert len(await am.get(3)) == 3
        await am.settles_at(cluster, 3)


async def test_placement_and_blacklist(cluster, config):
    def hosts(containers):
        return {container.nodeId.host for container in containers}

    async with master(config) as am:
        for host, rack in RACKS.items():
            assert hosts(await am.get(2, hosts={host: rack}, reach="hosts")) == {host}
            assert hosts(await am.get(2, racks=(rack,), reach="racks")) == {host}
            am.scheduler.blacklist = set(RACKS) - {host}
            assert hosts(await am.get(2)) == {host}
            am.scheduler.blacklist.clear()
        am.scheduler.want(1, Demand(count=1, memory_mib=64, hosts={"gone": "/rack-z"}, reach="hosts"))
        await am.beat()
        await am.get(hosts=RACKS)
        await am.settles_at(cluster, 13)


def large_cluster_without(*avoided):
    """The real nodes and 998 that exist only by name, which the scheduler does not mind."""
    absent = {f"worker-{number:04}.hadoop.example.invalid": f"/rack-{number % 25}" for number in range(998)}
    return {host: rack for host, rack in (RACKS | absent).items() if host not in avoided}


async def test_a_thousand_demands_that_avoid_one_node_of_a_thousand_make_a_small_call(cluster, config):
    avoided, allowed = RACKS
    demand = Demand(count=1, memory_mib=64, hosts=large_cluster_without(avoided), reach="hosts")
    async with (
        scheduler_relay(config) as relay,
        master(config, changed(config, {SCHEDULER: relay.address})) as am,
    ):
        am.scheduler.blacklist = set(RACKS)  # nothing is granted yet
        for id in range(1000):
            am.scheduler.want(id, demand)
        await am.beat()
        assert len(relay.seen) < 100_000
        rows = cluster.rest(f"apps/{format_application(am.id)}")["app"]["resourceRequests"]
        assert {row["numContainers"] for row in rows} == {1000}

        for id in range(1000):
            if id % 100:
                am.scheduler.want(id, None)
        am.scheduler.blacklist.clear()
        await am.settles_at(cluster, 10)
        await am.beat_until(lambda: len(am.granted) == 10)
        assert [(one.allocation_request_id, one.nodeId.host) for one in am.granted] == [
            (id, allowed) for id in range(0, 1000, 100)
        ]


async def test_demands_that_each_avoid_another_node_are_spread_over_calls(cluster, config):
    async with (
        scheduler_relay(config) as relay,
        master(config, changed(config, {SCHEDULER: relay.address})) as am,
    ):
        for id, avoided in enumerate(list(large_cluster_without())[:20]):
            hosts = large_cluster_without(avoided)
            am.scheduler.want(id, Demand(count=1, memory_mib=64, hosts=hosts, reach="hosts"))

        def all_granted_with_small_calls():
            assert len(relay.seen) < 1 << 20
            relay.seen = b""
            return len(am.granted) == 20

        await am.beat_until(all_granted_with_small_calls)
        hosts = {container.allocation_request_id: container.nodeId.host for container in am.granted}
        assert sorted(hosts) == list(range(20))
        assert [hosts[1], hosts[0]] == list(RACKS)


async def test_each_of_several_merged_demands_is_refused_by_its_own_id(config):
    async with master(config) as am:
        for id in range(3):
            am.scheduler.want(id, Demand(count=1, memory_mib=5000, hosts=large_cluster_without()))
        for id in range(3):
            with pytest.raises(DemandRefusedError) as caught:
                await am.beat()
            assert (caught.value.demand_id, am.scheduler.wanted(id)) == (id, 0)
        assert len(await am.get()) == 1


async def test_an_impossible_demand_is_dropped_and_the_rest_goes_through(cluster, config):
    async with master(config) as am:
        [unwanted] = await am.get()
        am.scheduler.release(unwanted.id)
        for id in range(6):
            am.scheduler.want(id, Demand(count=1, memory_mib=5000 if id == 4 else 64))
        with pytest.raises(DemandRefusedError, match="memory:4096") as caught:
            await am.beat_until(lambda: False)
        assert caught.value.demand_id == 4
        await am.beat_until(lambda: len(am.granted) == 6)
        await am.settles_at(cluster, 5)


async def test_custom_resources_are_counted(whole_cluster):
    async def has_one_gpu_left():
        return custom_resources((await am.scheduler.allocate()).headroom) == {GPU: 1}

    async with master(Configuration.load()) as am:
        assert custom_resources((await am.client.new_application()).maximumCapability) == {GPU: 2}
        host, rack = next(iter(RACKS.items()))
        on_one_node = {"hosts": {host: rack}, "reach": "hosts"}
        [both] = await am.get(resources={GPU: 2}, **on_one_node)
        assert custom_resources(both.resource) == {GPU: 2}
        await until(has_one_gpu_left)  # the queue has 3 of 4, and is charged only after the grant

        am.scheduler.want(2, Demand(count=1, memory_mib=64, resources={GPU: 1}, **on_one_node))
        # The scheduler reserves a node that it has tried and found too full.
        await am.beat_until(lambda: whole_cluster.rest("metrics")["clusterMetrics"]["containersReserved"])
        assert am.scheduler.wanted(2) == 1
        am.scheduler.release(both.id)
        await am.beat_until(lambda: not am.scheduler.wanted(2))
        assert custom_resources(am.granted[-1].resource) == {GPU: 1}

        am.scheduler.want(6, Demand(count=1, memory_mib=64, resources={GPU: 3}))
        with pytest.raises(DemandRefusedError, match=GPU):
            await am.beat_until(lambda: False)


async def test_start_signal_and_stop(cluster, config):
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep .1; done"
    context = launch_context(["sh", "-c", script], {}, {}, Credentials())
    async with master(config) as am:
        signalled, stopped, garbled = await am.get(3)
        assert await am.nodes.status(stopped) is None
        await am.nodes.stop(stopped)
        await am.nodes.start(stopped, SLEEP)
        for _ in range(2):
            await am.nodes.start(signalled, context)
        with pytest.raises(RemoteError, match="Null resource URL"):
            await am.nodes.start(
                garbled, launch_context(["true"], {}, {"a": yarn.LocalResource()}, Credentials())
            )

        await until(lambda: has_printed(cluster, signalled))
        await am.nodes.signal(signalled, yarn.GRACEFUL_SHUTDOWN)
        await am.nodes.stop(stopped)
        assert [(await am.end_of(container)).exit_status for container in [signalled, stopped]] == [7, -105]
        await am.nodes.stop(stopped)
        await am.nodes.signal(stopped, yarn.GRACEFUL_SHUTDOWN)


async def test_preemption_is_announced(whole_cluster):
    config = Configuration.load()
    async with master(config, queue="spare") as spare, master(config, queue="urgent") as urgent:
        await spare.get(4, memory_mib=1024)
        urgent.scheduler.want(1, Demand(count=1, memory_mib=1024))
        await urgent.beat()
        await spare.beat_until(lambda: spare.completed)
        assert {status.exit_status for status in spare.completed.values()} == {-102}
        assert spare.preempting >= set(spare.completed)
        await urgent.beat_until(lambda: urgent.granted)


async def test_a_restart_of_the_resource_manager_loses_nothing(whole_cluster):
    async with master(Configuration.load()) as am:
        await outlast(am, whole_cluster, whole_cluster.active_resource_manager().restart)


async def test_a_broken_disk_takes_the_node_and_its_containers(whole_cluster):
    async with master(Configuration.load()) as am:
        [container] = await am.get()
        script = "echo ready; exec sleep 600"
        await am.nodes.start(container, launch_context(["sh", "-c", script], {}, {}, Credentials()))
        await until(lambda: has_printed(whole_cluster, container))
        whole_cluster.node_manager(container.nodeId.host).break_disk()
        assert (await am.end_of(container)).exit_status < 0
        await am.beat_until(lambda: am.changed_nodes)
        assert (am.changed_nodes[0].nodeId, am.changed_nodes[0].node_state) == (
            container.nodeId,
            yarn.NS_UNHEALTHY,
        )


async def test_the_masters_token_rolls_over(version, tmp_path):
    """On a ResourceManager of its own, whose key rolls after 16 s and whose old key dies 7.5 s later."""
    quick = {
        "yarn.am.liveness-monitor.expiry-interval-ms": "5000",
        "yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": "16",
    }
    cluster = Cluster(tmp_path / "cluster")
    cluster.up(Options(version, bare=True, overrides=quick))
    try:
        config, log = Configuration.load([cluster.conf_dir]), cluster.resource_managers[0].log
        async with (
            scheduler_relay(config) as relay,
            master(config, changed(config, {SCHEDULER: relay.address})) as am,
        ):
            rolls = log.read_text().count("Rolling master-key for amrm-tokens")
            await am.beat_until(lambda: log.read_text().count("Activating next master key") > rolls)
            with pytest.raises(AuthenticationError, match="Invalid AMRMToken"):
                await Scheduler(config, am.token).allocate()
            relay.lose_reply_to = b"allocate"
            await am.beat()
            assert relay.lost == 1
    finally:
        cluster.down()
