"""An agent and its processes, as far as a master can tell."""

from msgspec.structs import replace

from appmaster.core import effects
from appmaster.core.events import AgentConnected, AttemptReported
from appmaster.core.types import Cause, Consumption, Exit, Phase
from tests.simulation.clock import Wire
from tests.simulation.leases import AgentLease

MISHAPS = (
    Exit(Cause.EXITED, 1),
    Exit(Cause.EXITED, 137),
    Exit(Cause.EXITED, 0),
    Exit(Cause.OUT_OF_MEMORY, 137),
    Exit(Cause.FAILED_PROBE, 143),
)


class Process:
    def __init__(self, agent, launch, runnable, report):
        self.agent, self.launch, self.runnable, self.report = agent, launch, runnable, report
        self.instance, self.values = launch.instance, launch.values
        self.stopping, self.began = False, None
        self.silent, self.prefetched = bool(launch.quiet_for), []

    def take_report(self):
        self.silent, self.prefetched = False, []
        return self.report

    @property
    def alive(self):
        return self.report.phase in (Phase.RUNNING, Phase.READY)

    def says(self, word):
        """A spec scripts its processes through `env`: SLOW is never ready, BROKEN crashes, STUCK hangs."""
        return word in self.runnable.env


class Agent:
    def __init__(self, world, id, host):
        self.id, self.host = id, host
        self.alive, self.cut_off, self.wire = True, False, None
        self.processes = {}
        self.ports = {}
        self._world, self._clock = world, world.clock
        self._definitions = {}
        self.lease = AgentLease(world, self)
        self.dial()

    def check_wire(self):
        if self.lease.reaches_master(self.lease.master):
            self.dial()
        else:
            self.hang_up()

    def dial(self):
        """Only the store can tell it of a new master."""
        master, lease = self._world.master, self.lease
        if not master.up or (self.wire and self.wire.open):
            return
        if lease.reaches_store():
            lease.master = master.leadership
        if lease.master is master.leadership and lease.reaches_master(lease.master):
            self.wire, self._definitions = Wire(self._clock), {}
            reports = tuple(process.take_report() for process in reversed(self.processes.values()))
            hello = AgentConnected(self.id, reports, tuple(self.ports))
            self.wire.send(lambda wire: master.admit(self, wire, hello), self.wire)

    def hang_up(self):
        if self.wire and self.wire.open:
            self.wire.open = False
            self._world.master.notice_hang_up(self, self.wire)
            self._clock.after(self._clock.lag(), self.dial)

    def die(self):
        self.alive = False
        self.hang_up()
        for process in list(self.processes.values()):
            self.end(process, Exit(Cause.AGENT_LOST))

    def obey(self, order):
        process = self.processes.get(getattr(order, "serial", None))
        match order:
            case effects.Define():
                self._definitions[order.revision] = order.runnable
            case effects.Launch(after=0):
                self._launch(order, process)
            case effects.Launch():
                for each in self._running_in(order.container):
                    if each.silent and order.after == [each.launch, *each.prefetched][-1].serial:
                        each.prefetched.append(order)
            case effects.Recall():
                for each in self._running_in(order.container):
                    each.prefetched = []
            case effects.Stop() if not process:
                self._send(AttemptReported(self.id, order.serial, Phase.EXITED, exit=Exit(Cause.STOPPED)))
            case effects.Stop() if not process.stopping and not process.report.exit:
                process.stopping = True
                self._world.say(f"stop {process.instance}{f' after {order.drain:g} s' * bool(order.drain)}")
                if not process.says("STUCK"):
                    delay = order.drain + self._clock.lag()
                    self._clock.after(
                        delay, self.end, process, Exit(order.outcome.cause, 143, order.outcome.detail)
                    )
            case effects.Reload() if process and process.alive:
                process.values = process.values | order.values
                self._world.say(f"reload {process.instance}{_listed(order.values)}")
                self._clock.after(0.05, self._reloaded, process, order.values_digest)
            case effects.Acknowledge() if process and process.report.exit:
                del self.processes[order.serial]
                self._world.promises.note_acknowledged(process)
            case effects.Vacate():
                self.ports.pop(order.container, None)

    def end(self, process, exit):
        if not process.report.exit:
            if self._world.live.pop(process.report.serial, None):
                seconds = self._clock.now - process.began
                exit = replace(exit, consumed=exit.consumed or Consumption(seconds, {"cpus": seconds}))
                self._world.promises.cpu_used += seconds
            exit, queue = self._world.outputs.exit_of(process, exit), process.prefetched
            followed_by = queue[0].serial if queue and (exit.cause, exit.code) == (Cause.EXITED, 0) else 0
            process.take_report()
            self._update(process, phase=Phase.EXITED, exit=exit, followed_by=followed_by)
            if followed_by:
                self._launch(queue[0], None)
                self.processes[followed_by].prefetched = queue[1:]

    def _running_in(self, container):
        return [each for each in self.processes.values() if each.alive and each.launch.container == container]

    def _end_silence(self, process):
        if process.silent:
            self._send(process.take_report())

    def make_ready(self, process):
        if process.report.phase is Phase.RUNNING:
            self._update(process, phase=Phase.READY)

    def _reloaded(self, process, values_digest):
        if process.alive:
            self._update(process, values_digest=values_digest)

    def _launch(self, order, process):
        if process and (process.report.phase is not Phase.RESERVED or order.hold):
            return
        runnable = self._definitions[order.revision]
        held = self.ports.setdefault(order.container, {})
        for name in runnable.ports:
            held[name] = held.get(name) or order.ports.get(name) or next(self._world.port_numbers)
        ports = {name: held[name] for name in runnable.ports}
        report = AttemptReported(
            self.id, order.serial, Phase.RESERVED, ports=ports, values_digest=order.values_digest
        )
        process = self.processes[order.serial] = Process(self, order, runnable, report)
        if order.quiet_for:
            self._clock.after(order.quiet_for, self._end_silence, process)
        if self._clock.chance(0.02):
            self.end(process, Exit(Cause.NOT_STARTED, detail="a port is taken"))
        elif self._clock.now < self._world.shortage_until:
            self.end(process, Exit(Cause.NOT_STARTED, detail="no process is left", shortage=True))
        elif order.hold:
            self._send(report)
        else:
            self._start(process)

    def _start(self, process):
        world, clock, launch = self._world, self._clock, process.launch
        world.promises.check_start(process)
        world.live[launch.serial], process.began = process, clock.now
        where = f" on {self.host}" * (len(world.cluster.nodes) > 1)
        version = "".join(f" {text[0]}" for name, text in process.runnable.env.items() if name == "V")
        given = ", prefetched" * bool(launch.after) + _listed(launch.values)
        given += "".join(f" inputs/{job}.{index}" for job, each in launch.inputs.items() for index in each)
        world.say(f"start {launch.instance}{version}, attempt {launch.attempt}{where}{given}")
        self._update(process, phase=Phase.RUNNING, pid=launch.serial)
        if process.says("BROKEN"):
            clock.after(0.2, self.end, process, Exit(Cause.EXITED, 1))
        elif not process.says("SLOW"):
            clock.after(0.1 + clock.lag(), self.make_ready, process)
        if clock.chance(0.15):
            clock.after(clock.random.uniform(0, 5), self.end, process, clock.random.choice(MISHAPS))
        if clock.chance(0.005):
            clock.after(0.1, self.end, process, Exit(Cause.EXITED, 10))
        if process.says("TAKES"):
            takes = float(process.runnable.env["TAKES"][0])
            takes += 1 if launch.quiet_for > takes and clock.chance(0.05) else 0
            clock.after(takes, self.end, process, Exit(Cause.EXITED, 0))

    def _update(self, process, **changes):
        process.report = replace(process.report, **changes)
        if not process.silent:
            self._send(process.report)

    def _send(self, report):
        if self.wire and self.alive:
            self.wire.send(self._world.master.post, report)
            if self._clock.chance(0.05):
                self.wire.send(self._world.master.post, report)
            # What was in a broken connection's buffer can still be read after the new one's report.
            if self._clock.chance(0.02) and report.phase is not Phase.READY:
                self._clock.after(self._clock.random.uniform(3, 10), self._world.master.post, report)


def _listed(values):
    return "".join(f" {key}={value}" for key, value in sorted(values.items()))
