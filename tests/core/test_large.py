"""Rules that show only with many nodes or many indexes."""

import asyncio
from collections import Counter

from appmaster.api.report import report_of
from appmaster.api.status import INSTANCES_A_PIECE, encode_with_instances, status_of
from appmaster.api.turns import STEPS_AT_ONCE, read_in_turns
from appmaster.api.usage import Measurement
from appmaster.core import events, placement, services
from appmaster.core.types import AppState, Cause, Exit
from appmaster.v1 import appmaster_pb2 as pb
from tests.simulation.specs import checked
from tests.simulation.world import World


def started(nodes=1, **web):
    world = World(checked({"web": {"command": ["x"]} | web}), nodes=nodes, checked=False)
    world.master.boot()
    world.clock.run(1)
    return world


def hosts(world):
    return {process.instance.number: process.agent.host for process in world.live.values()}


def scale(world, count):
    world.master.post(events.ScaleRequested({"web": events.Count(count)}))
    world.clock.run(1)


def test_required_spread_fills_a_thousand_nodes_once_each():
    world = started(1000, instances=1001, placement={"spread": "require"})
    assert len(set(hosts(world).values())) == len(world.live) == 1000
    assert "spread is required" in status_of(world.master.app, 0, {}, brief=True).reason


def test_weights_share_out_instances():
    world = started(1000, instances=600, placement={"hosts": {"n1": 3, "n500": 2, "n999": 1}})
    assert Counter(hosts(world).values()) == {"n1": 300, "n500": 200, "n999": 100}


def test_instances_return_to_nodes_that_were_used_also_under_a_new_master():
    world = started(1000, instances=50, resources={"memory": 100})
    before = hosts(world)
    assert len(set(before.values())) == 50
    for count in (40, 30):
        scale(world, count)
    world.master.crash(down_for=0)
    world.clock.run(1)
    world.cluster.end_allocation(world.process("web.7").agent.id, Cause.PREEMPTED)
    scale(world, 40)
    after = hosts(world)
    assert after[7] == before[7]
    assert {after[index] for index in range(30, 40)} == {before[index] for index in range(30, 40)}


def test_a_program_that_fails_everywhere_blacklists_a_third_of_the_nodes():
    restart = {"limit": 100, "backoff": {"first": "1ms", "max": "1ms"}}
    world = started(1000, instances=400, resources={"memory": 100}, restart=restart)
    for _ in range(9):
        for process in list(world.live.values()):
            process.agent.end(process, Exit(Cause.EXITED, 1))
        world.clock.run(0.5)
    app = world.master.app
    banned = {
        host for host in app.nodes if placement.blacklisted(app.running.runnables["web"], host, app.now)
    }
    assert len(banned) == 333
    assert len(world.live) == 400 and not banned.intersection(hosts(world).values())


def test_a_long_job_keeps_a_bounded_number_of_records():
    world = started(kind="job", instances=5000, parallel=8, env={"TAKES": "0.2"})
    sizes = []
    for done in (2000, 4000):
        assert world.clock.run(
            1e4, until=lambda done=done: world.master.app.running.runnables["web"].counts.succeeded >= done
        )
        sizes.append(sum(map(len, world.master.store.values())))
    assert sizes[1] < 1.05 * sizes[0]
    (web,) = status_of(world.master.app, 0, {}, brief=False).runnables
    assert web.ranges["succeeded"].startswith("0-") and sum(web.states.values()) == 5000
    assert world.clock.run(1e4, until=lambda: world.master.finished)
    assert world.master.finished.state is AppState.SUCCEEDED


def test_a_large_status_and_report_let_events_in_and_a_small_one_is_of_one_moment():
    async def read(world, steps):
        """Once the reading first pauses, nearly all instances go."""
        asyncio.get_running_loop().call_soon(scale, world, 1)
        return await read_in_turns(steps), len(world.live)

    for count, left in ((100, 100), (STEPS_AT_ONCE + 500, 1)):
        world = started(instances=count)
        app = world.master.app
        steps = encode_with_instances(status_of(app, 0, {}, brief=True), app, 0, {})
        encoded, live = asyncio.run(read(world, steps))
        status = pb.Status.FromString(encoded)
        assert ([each.index for each in status.runnables[0].instances], live) == (list(range(count)), left)
        scale(world, count)
        report, live = asyncio.run(read(world, report_of(app, Measurement(), app.now, ())))
        assert len(report.runnables[0].instances) == live == left


def test_a_status_that_is_encoded_in_pieces_has_each_instance_and_each_other_field_once():
    sizes = {"none": 0, "even": 2 * INSTANCES_A_PIECE, "odd": INSTANCES_A_PIECE + 1}
    runnables = {
        name: {"command": ["x"], "instances": size, "after": ["first"]} for name, size in sizes.items()
    }
    world = World(checked({"first": {"command": ["x"]}} | runnables), checked=False)
    world.master.boot()
    world.clock.run(5)
    full, brief = (status_of(world.master.app, 0, {}, brief=brief) for brief in (False, True))
    for runnable in full.runnables:
        assert [each.index for each in runnable.instances] == list(range(sizes.get(runnable.name, 1)))
        del runnable.instances[:]
    assert full == brief


def test_one_runnable_that_refers_to_many_looks_at_each_only_a_few_times(monkeypatch):
    looks = Counter()
    for name in ("why_awaited", "can_satisfy"):
        function = getattr(services, name)
        monkeypatch.setattr(services, name, lambda *args, f=function: looks.update([f]) or f(*args))
    parts = {f"s{number}": {"command": ["x"], "ports": ["p"]} for number in range(200)}
    top = {"command": ["x", *(f"${{{name}.port.p}}" for name in parts)]}
    world = World(checked(parts | {"top": top}), checked=False)
    world.master.boot()
    world.clock.run(5)
    assert len(world.live) == 201 and 200 < looks.total() < 200 * 10
