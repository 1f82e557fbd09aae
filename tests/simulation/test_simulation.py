"""A quick seeded set of simulated runs, and the proof that they can fail."""

import pytest

from tests.simulation.planting import plant
from tests.simulation.trial import Trial

# Each is a slip that a careful person could make: module, function, the right code, the wrong code.
BUGS = {
    "replaces an instance on a cut-off node at once": (
        "core.reports",
        "container_ended",
        "if event.confirmed:",
        "if True:",
    ),
    "applies a repeated request twice": (
        "core.requests",
        "apply",
        "if is_applied(app, request):",
        "if False:",
    ),
    "keeps a container that nobody asked for": (
        "core.containers",
        "accept",
        "(grant.request)):\n        app.effects.append(ReleaseContainer(grant.container))\n",
        "(grant.request)):\n",
    ),
    "does not repeat a stop that was lost": (
        "core.reports",
        "_catch_up",
        "attempts.repeat_stop(attempt)",
        "pass",
    ),
    "stops all levels at once": (
        "core.lifecycle",
        "_stop_next_level",
        "runnable.order.level >= level and ",
        "",
    ),
    "forgets a success when scaling down": (
        "core.runnables",
        "set_wanted",
        "record.failed &= wanted",
        "record.failed &= wanted; record.succeeded &= wanted",
    ),
    "does not save that a gang restarts": ("core.gangs", "restart", "app.runnable_changed(runnable)", "pass"),
    "gives a GPU out twice": ("engines.pool", "_free_gpus", " if position not in taken", ""),
    "keeps a new version's outputs through a rollback": (
        "core.updates",
        "_go_back_to_successes",
        "outputs.keeps_versions_apart(runnable)",
        "False",
    ),
    "keeps a success whose inputs have changed": (
        "core.updates",
        "change_inputs",
        "app.updating, Bitset()",
        "app.updating, job.record.succeeded",
    ),
    "admits an index that an agent has been given ahead": (
        "core.admission",
        "admit",
        "runnable.admissible",
        "runnable.queued",
    ),
    "overfills an allocation": ("spec.resources", "lacking", "taken.get(name, 0) + amount", "amount"),
}
# To save time, the search for a rare bug begins at a seed that is known to catch it.
FIRST_SEEDS = {
    "forgets a success when scaling down": 233,
    "keeps a new version's outputs through a rollback": 248,
    "keeps a success whose inputs have changed": 285,
}


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_promises_hold_under_random_faults(first):
    for seed in range(first, first + 50):
        print(f"scripts/simulate --replay {seed}")
        assert Trial(seed).run() > 0


def test_some_runs_have_several_agents_that_each_host_several_containers():
    trials = (Trial(seed) for seed in range(40))
    shared = [each for each in trials if each.world.cluster.containers_per_allocation > 1]
    assert any(
        each.run() and each.world.promises.most_on_one_agent > 1 < len(each.world.cluster.agents)
        for each in shared
    )


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    plant(monkeypatch, *BUGS[bug])
    with pytest.raises(AssertionError) as caught:
        for seed in range(FIRST_SEEDS.get(bug, 0), 2000):  # it ends at the first catch
            Trial(seed).run()
    print(f"seed {seed}: {caught.value}")
