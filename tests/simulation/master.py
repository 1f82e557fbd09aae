"""The shell around the real core and pool: it saves, then acts, and can crash between any two steps."""

from functools import partial

from appmaster.core import effects, events
from appmaster.core.machine import Core
from appmaster.core.records import encode
from appmaster.engines.pool import Pool, PoolEffect, ReleaseAllocation, StartAllocation
from appmaster.errors import AppmasterError
from tests.simulation import invariants
from tests.simulation.leases import Leadership


class Master:
    def __init__(self, world, spec):
        self.store, self.history = {"spec": encode(spec)}, []
        self.core, self.up, self.finished = None, False, None
        self.epoch = self.frames = 0
        self.leadership = self.host = None
        self._world, self._clock = world, world.clock

    @property
    def app(self):
        return self.core.app

    def boot(self, resume=None):
        if self.up:
            return
        self.epoch += 1
        self.core, self.up, self.finished = Core("app", self.store), True, None
        containers = self.app.running.containers.values()
        self._pool, self._flush_at = Pool(containers, grows=self._world.cluster.grows), None
        self._unsaved = {}
        self._held, self._wires, self._ordered = [], {}, {}
        # A new master's clock can be an hour off either way.
        self._skew = self._clock.random.choice((-3600, 3600)) if self._clock.chance(0.1) else 0
        self._skew = max(self._skew, self.app.now - self._clock.now)
        self._resume = resume or getattr(self, "_resume", None)
        if self._resume:
            self.post(self._resume)
        self.leadership = Leadership(self._world, self.epoch, self.app)
        self.leadership.detector.doubt(self.host)
        self.host = (
            self._clock.random.choice(list(self._world.cluster.nodes)) if self._clock.turmoil else None
        )
        self._world.cluster.start(dict.fromkeys(each.agent for each in containers if not each.lost))
        self._flush()
        self.post(events.MasterStarted(self.epoch))
        for agent in self._world.cluster.agents.values():
            self._clock.after(self._clock.lag(), agent.dial)
        self.leadership.start(self._obey_verdicts, self._pool.__contains__)

    def replace(self):
        """The cluster starts another, though this one may only be cut off."""
        if self.up:
            old = self.leadership
            self.crash(down_for=0)
            old.alive = True

    def crash(self, down_for=None):
        if self.up:
            self.up = self.leadership.alive = False
            for agent in self._world.cluster.agents.values():
                agent.hang_up()
            self._clock.after(self._clock.random.uniform(0, 3) if down_for is None else down_for, self.boot)

    def post(self, event, first=None):
        """`first` is called once the frame is saved. Returns the refusal of a request."""
        if not self.up:
            return None
        try:
            caused = self.core.handle(event, self._clock.now + self._skew)
        except AppmasterError as refusal:
            assert isinstance(event, events.Request)
            return refusal
        self.frames += 1
        self._world.trace(event, caused)
        if self._world.checked:
            invariants.check(self.app)
            self._unsaved |= self.core.take_changes()
            invariants.check_saved(self.app, _applied(self.store, self._unsaved))
        self._after_save(first or (lambda: None))
        for effect in caused:
            if isinstance(effect, PoolEffect):
                self.tell_pool(effect)
            self._held.append(effect)
        return None

    def _after_save(self, step):
        if not self._held:
            self._later(self._clock.lag(), self._save)
        self._held.append(step)

    def tell_pool(self, input):
        if self.up:
            self._pool.handle(input, self._clock.now)
            self._flush_by(self._clock.now)

    def _flush_by(self, at):
        if at is not None and (self._flush_at is None or at < self._flush_at):
            self._flush_at = at
            self._later(at - self._clock.now, lambda: self._flush_at == at and self._flush())

    def _flush(self):
        self._flush_at = None
        for output in self._pool.take_outputs(self._clock.now + 1e-6):
            if isinstance(output, events.CoreEvent):
                self.post(output)
            else:
                self._after_save(partial(self._call_allocator, output))
        self._flush_by(self._pool.wake_at)

    def _call_allocator(self, call):
        if isinstance(call, StartAllocation) and call.allocation not in self._pool:
            return
        if isinstance(call, ReleaseAllocation):
            if call.allocation in self._pool:
                return
            self._dismiss(call.allocation)
        self._world.cluster.perform(call)

    def _dismiss(self, id):
        if wire := self._wires.get(id):
            wire.send(lambda agent: agent.die(), self._world.cluster.agents[id])

    def admit(self, agent, wire, hello):
        self._wires[agent.id] = wire
        self.leadership.detector.heard(agent.id, self._clock.now)
        self.post(hello, lambda: self._ordered.update({agent.id: (agent, wire)}))
        if agent.id not in self._pool and self._world.cluster.grows:
            self._after_save(partial(self._dismiss, agent.id))

    def notice_hang_up(self, agent, wire):
        def notice():
            if self._wires.get(agent.id) is wire:
                del self._wires[agent.id]
                self.post(events.AgentDisconnected(agent.id))

        if self.up:
            self._later(self._clock.lag(), notice)

    def _later(self, delay, action):
        epoch = self.epoch
        self._clock.after(delay, lambda: self.up and self.epoch == epoch and action())

    def _save(self):
        if not self.leadership.reaches_store():
            return self._later(0.5, self._save)
        if self._clock.chance(0.004):
            return self.crash()
        _apply(self.store, self._unsaved | self.core.take_changes())
        self._unsaved = {}
        if self._world.checked:
            invariants.check_rebuilt(self.app, self.store)
        self._world.promises.note_saved(self.app)
        steps, self._held = self._held, []
        for step in steps:
            if self._clock.chance(0.001):
                return self.crash()
            if isinstance(step, effects.Effect):
                self._perform(step)
            else:
                step()
        return None

    def _perform(self, effect):
        match effect:
            case effects.Order():
                agent, wire = self._ordered.get(effect.agent, (None, None))
                if wire:
                    wire.send(agent.obey, effect)
            case effects.WakeAt():
                self._wake = effect
                delay = effect.at - self._skew - self._clock.now + 1e-6
                self._later(delay, lambda: self._wake is effect and self.post(events.TimerFired()))
            case effects.Transition():
                self.history.append(effect)
                self._world.tell(effect)
            case effects.Finish():
                self._world.promises.check_end(effect)
                self.finished = effect
            case effects.RunnableForgotten():
                self._world.promises.note_forgotten(effect.runnable)
            case effects.RequestContainer():
                self._world.tell_request(effect)

    def _obey_verdicts(self, verdicts):
        for agent in verdicts.silent:
            self.post(events.AgentSilent(agent))
        for agent in verdicts.ended:  # the event only brings about a save, which proves leadership
            self.post(events.TimerFired(), partial(self._world.cluster.abandon, agent))


def _apply(records, changes):
    for key, value in changes.items():
        if value is None:
            records.pop(key, None)
        else:
            records[key] = value
    return records


def _applied(records, changes):
    return _apply(dict(records), changes)
