"""The master, the store and two hosts, cut apart in every combination, under the default timeouts.

`promises` fails a run as soon as an index starts while its last process lives.
"""

import itertools

import pytest

from appmaster.core import events
from tests.simulation.leases import STORE
from tests.simulation.planting import plant
from tests.simulation.specs import checked
from tests.simulation.world import World

MASTER, HOSTS = "the master", ("n0", "n1")
LINKS = [(MASTER, STORE), *itertools.product(HOSTS, (MASTER, STORE))]
CUTS = [cut for count in range(len(LINKS) + 1) for cut in itertools.combinations(LINKS, count)]


def running_world(seed=0):
    web = {
        "command": ["x"],
        "instances": 2,
        "resources": {"memory": "1GiB"},
        "placement": {"spread": "prefer"},
    }
    world = World(checked({"web": web}, timeouts={}), seed=seed, nodes=4)
    world.master.boot()
    world.clock.run(20 + world.clock.random.uniform(0, 6))
    assert sorted(each.agent.host for each in world.live.values()) == list(HOSTS)
    return world


def serving(world):
    """The processes that the present master can reach."""
    return [each for each in world.live.values() if each.agent.wire and each.agent.wire.open]


def partition(cut, seconds, replace, seed=0):
    """With `replace`, the cluster starts a new master, which reaches the store and the hosts that do."""
    world = running_world(seed)
    before = {each.agent.host: each for each in world.live.values()}
    for link in cut:
        world.network.cut(*(world.master.leadership if end == MASTER else end for end in link), seconds)
    for host in HOSTS:
        if (host, STORE if replace else MASTER) in cut:
            world.cluster.free[host] = 0  # nothing new can start there
    if replace:
        world.master.replace()
    world.clock.run(90)
    return world, before


@pytest.mark.parametrize("replace", [False, True], ids=["same master", "new master"])
def test_instances_are_back_within_90_seconds_and_only_those_out_of_reach_move(replace):
    for seed, cut in itertools.product(range(3), CUTS):
        world, before = partition(cut, 300, replace, seed)
        has_master = replace or (MASTER, STORE) not in cut
        assert len(serving(world)) == 2 or not has_master, cut
        for host, process in before.items():
            reaches_store, reaches_master = (host, STORE) not in cut, (host, MASTER) not in cut
            stays = reaches_master if has_master and not replace else reaches_store
            assert process.alive == stays, (cut, host)
        world.clock.run(300)
        assert len(serving(world)) == 2, cut


def test_a_cut_of_half_a_minute_ends_nothing():
    for seed, cut, replace in itertools.product(range(3), CUTS, (False, True)):
        world, before = partition(cut, 30, replace, seed)
        assert serving(world) == list(before.values()), (cut, replace)


def test_a_cut_that_is_mended_at_any_moment_runs_nothing_twice():
    for seconds, cut, replace in itertools.product((47, 55, 72, 78), CUTS, (False, True)):
        world, _ = partition(cut, seconds, replace, seconds)
        world.clock.run(seconds)
        assert len(serving(world)) == 2, (cut, seconds, replace)


@pytest.mark.parametrize("with_master", [False, True])
def test_a_host_that_loses_power_costs_90_seconds(with_master):
    world = running_world()
    world.cluster.power_off("n0")
    if with_master:
        world.master.host = "n0"
        world.master.crash(down_for=25)  # until an agent has asked for another
    world.clock.run(90)
    assert len(serving(world)) == 2


@pytest.mark.parametrize(("away", "survivors"), [(580, 2), (600, 0)])
def test_a_master_may_be_away_for_the_lease(away, survivors):
    world = running_world()
    before = list(world.live.values())
    world.master.crash(down_for=away)
    world.clock.run(away + 100)
    assert sum(each.alive for each in before) == survivors


def test_a_host_that_was_silent_is_preferred_again_after_ten_minutes():
    world = running_world()
    (agent,) = (each.agent for each in world.live.values() if each.agent.host == "n0")
    world.cut_off(agent, 100)
    world.clock.run(700)
    world.master.post(events.ScaleRequested({"web": events.Count(4)}))
    world.clock.run(5)
    assert {each.agent.host for each in serving(world)} == set(world.cluster.nodes)


BUGS = {
    "replaces without waiting for the timeout": (
        "FailureDetector._has_ended",
        "now - watched.listed > self.timeout",
        "True",
    ),
    "runs on though it is given up": ("Lease.note_record", " and not given_up", ""),
    "renews leases after it was replaced": ("renewal", "sent - max(now - confirmed, 0.0)", "sent"),
    "times an agent from its silence, and not from the write": (
        "FailureDetector.published",
        "watched.listed = now",
        "watched.listed = watched.heard",
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_runs_an_index_twice(bug, monkeypatch):
    plant(monkeypatch, "core.leases", *BUGS[bug])
    with pytest.raises(AssertionError, match="runs twice at once"):
        for cut, replace in itertools.product(CUTS, (False, True)):
            partition(cut, 300, replace)
        # The master is cut off from the host for good, and from the store for a while.
        world = running_world()
        world.network.cut(world.master.leadership, "n0", 300)
        world.network.cut(world.master.leadership, STORE, 70)
        world.cluster.free["n0"] = 0
        world.clock.run(200)
