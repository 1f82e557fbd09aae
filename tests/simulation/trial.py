"""One seeded run: a while of faults and requests, then calm, in which all must come right, then the end."""

import itertools
import random

from appmaster.api.saved import SavedViews
from appmaster.api.status import status_of
from appmaster.core import dependencies, events, runnables
from appmaster.core.reasons import Code
from appmaster.core.types import AppState, Cause, Target
from tests.simulation import specs
from tests.simulation.agent import MISHAPS
from tests.simulation.leases import STORE
from tests.simulation.world import World

PATIENCE = 3000.0  # virtual seconds; it covers a blacklisting and the longest series of back-offs


class Trial:
    def __init__(self, seed, verbose=False, checked=True):
        self._random = random.Random(seed)
        self._nodes = self._random.choice((1, 1, 3, 8))
        self._crowded = self._random.random() < 0.2
        memory = 64 << 30
        if self._crowded:
            each = self._random.choice((2, 4))
            self._runnables, memory = (
                specs.crowded_runnables(self._random, each * self._nodes),
                each * 100 << 20,
            )
        else:
            self._runnables = specs.random_runnables(self._random, self._nodes)
        if verbose:
            print(f"{self._nodes} nodes", *self._runnables.items(), sep="\n")
        self._top = {"deadline": self._random.choice((20, 200))} if self._random.random() < 0.1 else {}
        spec = specs.checked(self._runnables, **self._top)
        self.world = World(
            spec, seed=seed, nodes=self._nodes, memory=memory, checked=checked, verbose=verbose
        )
        self._clock, self._master, self._cluster = self.world.clock, self.world.master, self.world.cluster
        self._ids = itertools.count(1)
        self._unanswered = 0
        self._counts = {name: one.instances for name, one in spec.runnables.items()}  # as acknowledged
        self._updates = self._random.random() < 0.5 and not self._crowded
        if self._nodes > 1:
            self._cluster.tells_nodes = self._random.random() < 0.8
            self._cluster.tells_capacity = self._random.random() < 0.7
            self._cluster.containers_per_allocation = self._random.choice((1, 1, 2, 4))

    def run(self):
        clock, master = self._clock, self._master
        clock.turmoil = self._random.choice((0.3, 1.0, 2.0))
        master.boot()
        for _ in range(self._random.randint(5, 60)):
            clock.run(self._random.choice((0.01, 0.1, 0.5, 2)))
            (self._fault if self._crowded else self._random.choice((self._fault, self._request)))()
            if (master.finished and master.finished.state is not AppState.SUCCEEDED) or clock.chance(0.01):
                self._resume()
        if self._random.random() < 0.2:
            self._ask(events.StopRequested)
            clock.run(1)
            self._fault()

        clock.turmoil = 0.0
        for host, node in self._cluster.nodes.items():
            if not node.usable:
                self._cluster.restore_node(host)
        self._await(lambda: not self._unanswered, "requests are not answered")
        clock.run(2 * specs.TIMEOUTS["lease"])
        self._await(self._is_calm, "it does not settle")
        if not master.finished:
            self.world.promises.check_at_peace(master.app)
        if not self._updates:
            counts = {
                name: runnable.counts.desired for name, runnable in master.app.running.runnables.items()
            }
            assert counts == self._counts, f"acknowledged {self._counts}, but it has {counts}"
        self._ask(events.StopRequested)
        self._await(lambda: master.finished, "it does not stop")
        clock.run(5)
        self.world.promises.check_nothing_left()
        self.world.promises.check_account(master.app)
        assert SavedViews("app", "app", "simulated", master.store).status().state == master.finished.state
        return master.frames

    def _await(self, condition, complaint):
        for _ in range(int(PATIENCE / 5)):
            self._clock.run(5)
            if self._master.up and condition():
                return
        status = status_of(self._master.app, 0, {}, brief=True)
        raise AssertionError(f"{complaint}: {status.state}, {[each.reason for each in status.runnables]}")

    def _is_calm(self):
        """Ended, or every runnable is settled, or waits for something that only a user can bring."""
        app = self._master.app
        for runnable in status_of(app, app.now, {}, brief=False).runnables:
            assert sum(runnable.states.values()) == len(runnable.instances), runnable
        if self._master.finished:
            return True
        if app.is_ending:
            return False
        stranded = set()
        for name, runnable in app.running.runnables.items():
            failed = {other.name for other in dependencies.of(app, runnable) if other.has_too_many_failures}
            if (blocker := runnable.order.blocker) and (
                blocker.code is Code.AWAITS_ADDRESS or (stranded | failed).intersection(runnable.spec.after)
            ):
                stranded.add(name)
        if stranded:
            self._ask(events.StopRequested)
            return False
        return not app.updating and all(
            runnables.is_steady(runnable)
            and not runnable.queued
            and len(runnable.serving)
            == (0 if runnable.is_job else len(runnable.unfinished))
            == len(runnable.active)
            for runnable in app.running.runnables.values()
        )

    def _fault(self):
        pick, cluster, clock = self._random.choice, self._cluster, self._clock
        agents = [agent for agent in cluster.agents.values() if agent.alive]
        match pick(
            (
                "master",
                "master",
                "process",
                "process",
                "link",
                "cut",
                "partition",
                "agent",
                "allocation",
                "time limit",
                "node",
                "shortage",
            )
        ):
            case "shortage":
                self.world.shortage_until = clock.now + pick((1, 14))
            case "master":
                self._master.crash()
            case "process" if self.world.live:
                process = pick(list(self.world.live.values()))
                process.agent.end(process, pick(MISHAPS))
            case "link" if agents:
                pick(agents).hang_up()
            case "cut" if agents:
                self.world.cut_off(pick(agents), pick((2, 10, 45)))
            case "partition" if self._nodes > 1:
                self._partition()
            case "agent" if agents:
                cluster.kill_agent(pick(agents))
            case "allocation" if cluster.allocations and self._nodes > 1:
                cluster.end_allocation(
                    pick(list(cluster.allocations)), pick((Cause.PREEMPTED, Cause.DISK_FAILED))
                )
            case "time limit" if cluster.allocations and self._nodes > 1:
                cluster.expire(pick(list(cluster.allocations)), pick((1, 8, 40)))
            case "node" if self._nodes > 1:
                host = pick(list(cluster.nodes))
                cluster.lose_node(host, cut_off=pick((True, False)))
                clock.after(self._random.uniform(1, 40), cluster.restore_node, host)

    def _partition(self):
        """Cut any of the links between the master, the store and the hosts, each for a time of its own."""
        pick, leadership = self._random.choice, self._master.leadership
        links = [(leadership, STORE), *itertools.product(self._cluster.nodes, (leadership, STORE))]
        for link in links:
            if self._random.random() < 0.5:
                self.world.network.cut(*link, pick((5, 18, 30, 70)))
        if self._random.random() < 0.5:
            self._clock.after(pick((0, 3, 12)), self._master.replace)

    def _request(self):
        pick = self._random.choice
        name = pick(list(self._runnables))
        match pick(("scale", "scale", "remove", "restart", "restart", "update", "update")):
            case "scale" if self._counts.get(name, 0) + self._unanswered < 6 or self._updates:
                step = pick((-2, -1, 1, 1))
                count = (
                    events.Count(pick((0, 1, 2, 4))) if self._updates else events.Count(step, relative=True)
                )
                self._ask(events.ScaleRequested, {name: count}, change=(name, step))
            case "remove":
                self._ask(events.RemoveRequested, Target(name, pick((0, 1, 2))), change=(name, -1))
            case "restart":
                self._ask(events.RestartRequested, pick((Target(), Target(name), Target(name, pick((0, 1))))))
            case "update" if self._updates:
                self._ask(events.UpdateRequested, self._new_spec())

    def _new_spec(self):
        self._runnables = specs.changed(self._random, self._runnables, self._nodes, next(self._ids))
        spec = specs.checked(self._runnables, **self._top)
        self.world.starting_first |= {
            name for name, each in spec.runnables.items() if each.rollout.start_first
        }
        return spec

    def _resume(self):
        """After its end, or after the master and all agents died together."""
        master = self._master
        master.crash(down_for=1e9)
        for agent in list(self._cluster.agents.values()):
            self._cluster.kill_agent(agent)
        spec = self._new_spec() if self._updates and self._random.random() < 0.5 else None
        master.boot(events.ResumeRequested(spec, request_id=f"r{next(self._ids)}"))

    def _ask(self, kind, *arguments, change=None):
        """As a client does: again and again under one id, until a master answers."""
        request = kind(*arguments, request_id=f"r{next(self._ids)}")
        self._unanswered += 1
        answered = False

        def answer(applied):
            nonlocal answered
            if not answered:
                answered = True
                self._unanswered -= 1
                if applied and change and not self._updates:
                    self._counts[change[0]] += change[1]

        def reply():
            if self._random.random() >= self._clock.turmoil / 20:  # else it is lost on its way
                answer(applied=True)

        def attempt():
            if not answered:
                if self._master.post(request, reply):
                    answer(applied=False)
                self._clock.after(4, attempt)

        attempt()
