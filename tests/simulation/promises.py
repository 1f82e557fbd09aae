"""What users are promised, checked against the simulated processes and not against the core's own view."""

from appmaster.core import dependencies, effects, inputs
from appmaster.core.reasons import Code
from appmaster.core.types import Phase
from appmaster.spec.revisions import revisions_of


class Promises:
    def __init__(self, world):
        self._world = world
        self._succeeded = {}  # runnable -> its revision, and the indexes whose success was saved
        self._updated = set()  # since the last save, which may cover an update and its reversal
        self._began = None
        # Launches that may have been on their way when a success came back that an update had set aside.
        self._overtaken = set()
        self._combinations = {}  # instance -> the values that it first ran with
        self._serials = set()
        self.most_on_one_agent = 0
        self.cpu_used = self._cpu_acknowledged = 0.0

    def note_frame(self, app):
        self._updated.update(app.update.reached if app.update else ())

    def note_saved(self, app):
        self._world.outputs.check_saved(app)
        updated, self._updated = self._updated, set()
        known, self._succeeded = self._succeeded, {}
        resumed, self._began = self._began != app.record.began, app.record.began
        self._combinations = {id: each for id, each in self._combinations.items() if id.runnable in known}
        for name, runnable in app.running.runnables.items():
            revision, indexes = known.get(name, (None, set()))
            # Only an update that reaches a job may run it again, or a change of what it waited for.
            if runnable.spec.inputs or (resumed and _follows_a_matrix(app, runnable)):
                updated.add(name)
            rerun = revision != runnable.revisions.work or name in updated
            succeeded = set(runnable.record.succeeded) | (set() if rerun else indexes)
            for index in runnable.live & (succeeded - indexes) if app.update else ():
                self._overtaken.update(each.serial for each in runnable.instances[index].live_attempts)
            self._succeeded[name] = runnable.revisions.work, succeeded

    def note_forgotten(self, name):
        """The same save may bring a new runnable of that name, whose indexes stand for other values."""
        self._combinations = {id: each for id, each in self._combinations.items() if id.runnable != name}

    def note_acknowledged(self, process):
        """An exit on an allocation that was given up may come too late for the account."""
        if process.agent.id in self._world.cluster.allocations and (consumed := process.report.exit.consumed):
            self._cpu_acknowledged += consumed.seconds

    def check_account(self, app):
        """No attempt counts twice, and none is missing whose end the master has heard of."""
        accounts = [
            app.record.removed_account,
            *(each.record.account for each in app.running.runnables.values()),
        ]
        booked = sum(each.used.get("cpus", 0) for each in accounts)
        assert self._cpu_acknowledged - 0.01 <= booked <= self.cpu_used + 0.01, f"the account has {booked} s"

    def check_start(self, new):
        id, runnable, host = new.instance, new.runnable, new.agent.host
        assert new.launch.serial not in self._serials, f"the serial of {id} was used before"
        self._serials.add(new.launch.serial)
        peers = [each for each in self._world.live.values() if each.instance.runnable == id.runnable]
        twins = [each for each in peers if each.instance == id]
        allowed = id.runnable in self._world.starting_first
        assert len(twins) <= allowed, f"{id} runs twice at once"
        revision, succeeded = self._succeeded.get(id.runnable, (None, ()))
        was_on_its_way = new.launch.serial in self._overtaken  # and its stop is right behind it
        assert revision != revisions_of(runnable).work or id.number not in succeeded or was_on_its_way, (
            f"{id} runs after its success"
        )
        if size := self._world.cluster.allocations.get(new.agent.id):
            hosted = [new, *(each for each in self._world.live.values() if each.agent is new.agent)]
            taken = sum(each.runnable.resources.get("memory", 0) for each in hosted)
            assert taken <= size.size["memory"], f"{new.agent.id} runs more than it has room for"
            self.most_on_one_agent = max(self.most_on_one_agent, len(hosted))
        self._check_gpus(new)
        self._world.outputs.check_start(new)
        values = self._combinations.setdefault(id, new.launch.matrix)
        assert values == new.launch.matrix, f"{id} stood for {values}, and now for {new.launch.matrix}"
        if runnable.parallel:
            assert len(peers) < runnable.parallel, (
                f"more than {runnable.parallel} of {id.runnable} run at once"
            )
        if runnable.gang:
            assert all(each.launch.attempt == new.launch.attempt for each in peers), (
                "two rounds of a gang overlap"
            )
        if runnable.placement.strict:
            assert host in runnable.placement.hosts, f"{id} runs outside its strict placement"
        if runnable.placement.spread == "require" and not runnable.data:
            assert all(each.agent.host != host for each in peers), f"two of {id.runnable} share {host}"
        for reference in runnable.references:
            assert new.values[reference.key] or reference.field == "all", f"{id} lacks {reference.key}"

    def _check_gpus(self, new):
        """On a cluster each allocation has devices of its own. A laptop's agents all have the same ones."""
        cluster, gpus = self._world.cluster, set(new.launch.gpus)
        assert len(gpus) == new.runnable.resources.get("gpus", 0), f"{new.instance} has the GPUs {gpus}"
        if allocation := cluster.allocations.get(new.agent.id):
            assert gpus <= set(range(allocation.size["gpus"])), f"{new.agent.id} has no GPUs {gpus}"
        for other in self._world.live.values() if gpus else ():
            if other.agent is new.agent or not cluster.grows:
                assert gpus.isdisjoint(other.launch.gpus), f"{new.instance} has a GPU of {other.instance}"

    def check_stop(self, app, order):
        """In the application's stop, nothing is stopped under a dependent that still runs."""
        instance, attempt = app.running.by_serial.get(order.serial, (None, None))
        if attempt and attempt.stop.reason.code is Code.APPLICATION_STOPPING:
            for other in self._world.live.values():
                runnable = app.running.runnables.get(other.instance.runnable)
                waits = runnable and instance.id.runnable in runnable.spec.after
                assert not waits, f"{instance.id} is stopped before {other.instance}"

    def check_end(self, finish: effects.Finish):
        assert not self._world.live, (
            f"{[str(each.instance) for each in self._world.live.values()]} outlive the end"
        )

    def check_nothing_left(self):
        cluster = self._world.cluster
        assert not (cluster.grows and cluster.allocations), (
            f"allocations have leaked: {list(cluster.allocations)}"
        )
        assert not cluster.requests, "requests have leaked"
        for agent in cluster.agents.values():
            assert not (agent.wire and agent.wire.open and (agent.processes or agent.ports)), (
                "an agent holds on"
            )

    def check_at_peace(self, app):
        """Once all has settled, exactly the wanted processes run, with the right version and addresses."""
        live = sorted(self._world.live.values(), key=lambda each: each.instance)
        for name, runnable in app.running.runnables.items():
            own = [each for each in live if each.instance.runnable == name]
            if not runnable.is_job:
                assert [each.instance.number for each in own] == list(runnable.unfinished), (
                    f"{name} is incomplete"
                )
            for process in own:
                assert process.launch.revision == runnable.revisions.process, (
                    f"{process.instance} is of an old version"
                )
                assert process.report.phase is Phase.READY or runnable.is_job
                assert runnable.record.inputs == inputs.INCOMPLETE or process.launch.inputs == inputs.of(
                    app, runnable
                ), f"{process.instance} has old inputs"
                assert not runnable.spec.gang or process.launch.count == runnable.counts.desired
                for reference in runnable.references.used if runnable.spec.on_change != "ignore" else ():
                    providers = [each for each in live if each.instance.runnable == reference.owner]
                    truth = _true_value(reference, providers)
                    assert not truth or process.values[reference.key] == truth, (
                        f"{process.instance} is miswired"
                    )


def _follows_a_matrix(app, job):
    awaited = [each for each in dependencies.of(app, job) if each.is_job]
    return job.is_job and any(each.spec.matrix or _follows_a_matrix(app, each) for each in awaited)


def _true_value(reference, providers):
    addresses = [(each.agent.host, each.report.ports["p"]) for each in providers]
    if reference.field == "all":
        return ",".join(f"{host}:{port}" for host, port in addresses)
    return addresses and str(addresses[0][reference.field == "port"])
