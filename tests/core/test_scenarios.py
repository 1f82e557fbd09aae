"""Behaviour as transcripts: each file in scenarios/ has a spec, then commands (>) and what follows from each.

After a change of behaviour, run with REWRITE=1 and read the difference before you accept it.
"""

import copy
import os
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from appmaster.api.nodes import nodes_of
from appmaster.api.status import status_of
from appmaster.core import events, outputs, plans, summary
from appmaster.core.types import Cause, Exit, Target
from appmaster.errors import RefusedError, UsageError
from tests.simulation.specs import checked
from tests.simulation.world import World

SCENARIOS = sorted((Path(__file__).parent / "scenarios").glob("*.txt"))
MOMENT = 0.9  # each command is followed by this much time: less than the first back-off


class Player:
    """One method for each command."""

    def __init__(self, runnables, nodes=1, memory=65536, hidden=(), **top):
        self.top = top
        self.runnables = {name: {"command": ["x"]} | one for name, one in runnables.items()}
        self.world = World(checked(self.runnables, **top), nodes=nodes, memory=memory << 20)
        self.master, self.cluster, self.say = self.world.master, self.world.cluster, self.world.say
        self.cluster.tells_nodes, self.cluster.tells_capacity = (
            "nodes" not in hidden,
            "capacity" not in hidden,
        )

    def play(self, line):
        self.world.transcript.clear()
        quiet = line.endswith(" ...")
        command, *words = line.removesuffix(" ...").split(
            maxsplit=1 if line.startswith(("update", "resume")) else -1
        )
        getattr(self, command.replace("-", "_"))(*words)
        self.world.clock.run(MOMENT)
        return [] if quiet else [f"  {told}" for told in self.world.transcript]

    def ask(self, request):
        if refusal := self.master.post(request):
            self.say(f"refused: {refusal}")

    def start(self):
        self.master.boot()

    def wait(self, seconds):
        self.world.clock.run(float(seconds))

    def once_prefetched(self, command, *words):
        """That command, while the report of the next prefetched start is still on its way."""
        told = self.world.transcript
        assert self.world.clock.run(MOMENT, until=lambda: any("prefetched" in line for line in told))
        getattr(self, command)(*words)

    def scale(self, *wishes):
        pairs = (wish.split("=") for wish in wishes)
        self.ask(events.ScaleRequested({name: events.Count(int(n), n[0] in "+-") for name, n in pairs}))

    def remove(self, target):
        self.ask(events.RemoveRequested(Target.parse(target)))

    def restart(self, target):
        self.ask(events.RestartRequested(Target.parse(target)))

    def log_level(self, target, level):
        self.ask(events.LogLevelRequested(Target.parse(target), level))

    def levels(self):
        for runnable in status_of(self.master.app, 0, {}, brief=False).runnables:
            self.say(f"{runnable.name}: {' '.join(each.log_level for each in runnable.instances)}")

    def stop(self):
        self.ask(events.StopRequested())

    def update(self, changes):
        request = events.UpdateRequested(self._changed(changes))
        with suppress(RefusedError, UsageError):  # the request tells it
            for step in plans.plan(self.master.app, request):
                losses = "".join(f"; loses {loss}" for loss in step.losses)
                self.say(f"plan: {step.action} {step.runnable} {step.keys}: {step.description}{losses}")
        self.ask(request)

    def _changed(self, changes):
        new = copy.deepcopy(self.runnables)
        for name, keys in yaml.safe_load(changes).items():
            new[name] = keys and {"command": ["x"]} | new.get(name, {}) | keys
        return checked({name: one for name, one in new.items() if one}, **self.top)

    def shortage(self, seconds):
        self.world.shortage_until = self.world.clock.now + float(seconds)

    def lose_all(self):
        self.master.crash(down_for=1e9)
        for agent in list(self.cluster.agents.values()):
            self.cluster.kill_agent(agent)

    def resume(self, changes=None):
        self.master.crash(down_for=1e9)
        self.master.boot(events.ResumeRequested(changes and self._changed(changes), request_id="resume"))

    def resume_under_its_id(self):
        self.master.crash(down_for=1e9)
        self.master.boot(events.ResumeRequested(same_id=True, request_id="resume"))

    def exit(self, instance, code, cause="exited"):
        process = self.world.process(instance)
        process.agent.end(process, Exit(Cause(cause), int(code)))

    def exit_running(self, code):
        self.exit(self._only_running(), code)

    def end_running_container(self, cause):
        self.end_container(self._only_running(), cause)

    def _only_running(self):
        (process,) = self.world.live.values()
        return str(process.instance)

    def ready(self, instance):
        process = self.world.process(instance)
        process.agent.make_ready(process)

    def end_container(self, instance, cause):
        self.cluster.end_allocation(self.world.process(instance).agent.id, Cause(cause))

    def expire(self, seconds):
        for allocation in list(self.cluster.allocations):
            self.cluster.expire(allocation, float(seconds))

    def lose_node(self, host, how=""):
        self.cluster.lose_node(host, cut_off=how == "cut-off")

    def power_off(self, host):
        self.cluster.power_off(host)

    def restore_node(self, host):
        self.cluster.restore_node(host)

    def break_agents(self):
        self.cluster.broken_agents = True

    def kill_master(self, down_for="0.1"):
        self.master.crash(float(down_for))

    def kill_agent(self, instance):
        self.cluster.kill_agent(self.world.process(instance).agent)

    def status(self):
        app = self.master.app
        status = status_of(app, app.now, {}, brief=False)
        ending = f", exit status {summary.exit_status(app, app.record.state)}" * app.record.state.ended
        self.say(f"{status.state}{ending}{', settled' * status.settled}")
        for runnable in status.runnables:
            for each in runnable.instances:
                self.say(f"{runnable.name}.{each.index} {each.state}{f': {each.reason}' * bool(each.reason)}")

    def combinations(self):
        for runnable in status_of(self.master.app, 0, {}, brief=False).runnables:
            for each in runnable.instances if runnable.matrix_keys else ():
                values = " ".join(f"{key}={each.matrix[key]}" for key in runnable.matrix_keys)
                self.say(f"{runnable.name}.{each.index} {each.state}: {values}")

    def outputs(self):
        for name, job in self.master.app.running.runnables.items():
            for index, stored in outputs.stored(job, job.record.wanted).items():
                self.say(f"{name}.{index} has the outputs of serial {stored.serial}")

    def nodes(self):
        for node in nodes_of(self.master.app, self.master.app.now).nodes:
            for use in node.runnables:
                banned = ", blacklisted" * use.blacklisted
                self.say(f"{node.host} {use.name}: {use.live} live, {use.failed} failed{banned}")


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path):
    expected = path.read_text()
    head, _, script = expected.partition("---\n")
    player, lines = Player(**yaml.safe_load(head)), []
    for line in script.splitlines():
        if not line.startswith("  "):
            lines += [line, *(player.play(line[2:]) if line.startswith("> ") else ())]
    seen = f"{head}---\n" + "".join(f"{line}\n" for line in lines)
    if os.environ.get("REWRITE"):
        path.write_text(seen)
    assert seen == expected
