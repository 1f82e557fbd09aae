"""One run of an instance, from its ports to the end of its last process."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from appmaster.agent.commands import CommandRunner, Outcome, StartError, not_started
from appmaster.agent.context import AgentContext
from appmaster.agent.hints import hint
from appmaster.agent.meter import TreeMeter
from appmaster.agent.output import Log
from appmaster.agent.probes import Prober
from appmaster.agent.reporter import Reporter
from appmaster.agent.trees import Tree
from appmaster.agent.workspace import Workspace
from appmaster.core.effects import Launch, Reload
from appmaster.core.events import AttemptReported
from appmaster.core.types import Cause, Exit, Phase, Ports
from appmaster.errors import RefusedError
from appmaster.host import cgroups
from appmaster.host.logs import LogId
from appmaster.host.tasks import background
from appmaster.spec.model import MAX_PAYLOAD, Runnable
from appmaster.spec.units import format_size

if TYPE_CHECKING:
    from appmaster.agent.transfers import Transfers

_ON_CHANGE_TIMEOUT = 30.0
_READY_TIMEOUT = 10.0
_KILLED = 128 + signal.SIGKILL
_DATA_CHECK_SECONDS = 1.0


class AttemptRunner:
    # Both are set once the attempt's ports are assigned.
    _workspace: Workspace
    _commands: CommandRunner

    def __init__(
        self,
        launch: Launch,
        runnable: Runnable,
        context: AgentContext,
        tell: Callable[[AttemptReported], None],
    ) -> None:
        self.container = launch.container
        self.reporter = Reporter(context.config.id, launch, tell)
        self._launch = launch
        self._runnable = runnable
        self._context = context
        self._latest: Launch | Reload = launch  # has the latest values
        self._announced: Ports = {}
        self._log = Log(context.logs, LogId(*launch.instance, launch.attempt, launch.serial))
        self._tree: Tree | None = None
        self._outcome: Exit | None = None  # set once the agent starts to end the attempt
        self._held = asyncio.Event() if launch.hold else None
        self._ready = asyncio.Event()
        self._probing: asyncio.Task[None] | None = None
        self._reloading: asyncio.Task[None] | None = None
        self._is_stopping = False
        self._preparing_stop: asyncio.Task[None] | None = None
        self._transfers: Transfers | None = None
        if runnable.outputs or runnable.inputs:
            from appmaster.agent import transfers  # most agents never need it

            self._transfers = transfers.Transfers(context.config, runnable, launch)
        self.life = background(self._run_and_report())

    @property
    def report(self) -> AttemptReported:
        return self.reporter.report

    @property
    def commands(self) -> CommandRunner | None:
        """What starts further processes, while the main one runs."""
        return self._commands if self._tree and not self._tree.has_exited() else None

    def launch_again(self, launch: Launch) -> None:
        if self._held and not self._held.is_set() and not launch.hold:
            self._launch = self._latest = launch
            self._held.set()

    def reload(self, order: Reload) -> None:
        self._latest = order
        if self._tree and (self._reloading is None or self._reloading.done()):
            self._reloading = background(self._reload())

    def announce(self, ports: Ports) -> None:
        self._announced = ports
        self._publish()

    def stop(self, drain: float, outcome: Exit) -> None:
        if self._transfers:  # outputs that are being stored get the grace period too
            grace = drain + self._runnable.stop.grace
            asyncio.get_running_loop().call_later(grace, self._transfers.interrupt, outcome)
        if self._tree is None:
            self.kill(outcome)
        elif not self._is_stopping and not self._tree.gone.done():
            self._is_stopping = True
            if self._probing or self._announced or drain or self._runnable.stop.command:
                self._preparing_stop = background(self._prepare_and_terminate(self._tree, drain, outcome))
            else:
                self._terminate(self._tree, outcome)

    def kill(self, outcome: Exit) -> None:
        self._set_outcome(outcome)
        if self._transfers:
            self._transfers.interrupt(outcome)
        if self._tree:
            self._tree.kill()
        elif self._held:
            self._held.set()

    async def end_within_grace(self) -> None:
        """For a process that has had its TERM from elsewhere."""
        await asyncio.wait([self.life], timeout=self._runnable.stop.grace if self._tree else 0)

    async def act(self, name: str, payload: bytes, timeout: float) -> Outcome:
        if self._tree is None or self._tree.has_exited():
            return Outcome(error="the instance is not running")
        if (action := self._runnable.commands.get(name)) is None:
            return Outcome(error=f"this version of {self._runnable.name} has no command {name}")
        if action.signal:
            self._tree.signal(_signal_number(action.signal))
            return Outcome()
        outcome = await self._commands.run(action.run, timeout, payload)
        return Outcome(error="its reply is over 1 MiB") if len(outcome.output) > MAX_PAYLOAD else outcome

    async def _run_and_report(self) -> None:
        try:
            exit = await self._run()
        except StartError as error:
            exit = error.exit
        except RefusedError as error:
            exit = Exit(Cause.NOT_STARTED, detail=str(error))
        except OSError as error:
            what = f"cannot write {error.filename}" if error.filename else "cannot prepare it"
            exit = not_started(what, error)
        if hasattr(self, "_workspace"):
            self._workspace.remove_scripts()
            if self._workspace.needs_tidying:
                await asyncio.to_thread(self._workspace.tidy)
            if self._runnable.kind == "job":
                self._workspace.remove_empty_folders(self._context.spare_folders)
        self._context.ports.end_attempt(self.report.serial)
        self.reporter.exit(exit)

    async def _run(self) -> Exit:
        await self._context.spawning.take()
        if self._outcome:
            return self._outcome
        ports = self._context.ports.assign(self._launch, self._runnable)
        self._workspace = Workspace(self._context.settings, self._runnable, self._launch, ports)
        self._commands = CommandRunner(
            self._context.trees, self.report.serial, self._workspace, self._context.apptainer
        )
        if self._workspace.is_scratch:
            self._context.scratch.folders[self.container] = Path(self._workspace.folder)
        self._workspace.make_folders(self._context.spare_folders)
        self.reporter.note(ports=ports, workdir=self._workspace.folder, gpus=self._workspace.gpus)
        if self._transfers:
            await asyncio.to_thread(self._workspace.remove_leftovers)
        if has_files := self._workspace.has_files:
            await asyncio.to_thread(self._workspace.copy_files)
        if self._transfers and self._runnable.inputs:
            await self._transfers.fetch_inputs(Path(self._workspace.folder))
        if self._workspace.image:
            await self._get_image()
        if self._held and not self._held.is_set():
            self.reporter.update(phase=Phase.RESERVED)
            await self._held.wait()
        if has_files or self._held or self._transfers:
            await self._context.spawning.take()
        self._workspace.launch = self._launch
        return self._outcome or await self._execute()

    async def _get_image(self) -> None:
        if pull := self._context.apptainer.pull(self._workspace.image):
            while not pull.done() and not self._outcome:  # a stop does not wait for a download
                await asyncio.wait([pull], timeout=0.2)
            if not self._outcome and (error := pull.result()):
                raise RefusedError(error)

    async def _execute(self) -> Exit:
        context, runnable, serial = self._context, self._runnable, self.report.serial
        self._workspace.values.update(self._latest.values)
        self._workspace.write_templates()
        watching_data = self._watch_data() if context.config.data_is_temporary and not runnable.data else None
        oom_kills = cgroups.oom_kills() if "memory" in runnable.resources else None
        tree, (pipe,) = self._commands.start(runnable.command, self._log.write)
        self._tree, self._commands.main_pid = tree, tree.leader.pid
        meter = TreeMeter(serial, tree, runnable, self._workspace.gpus, self._on_memory_exceeded)
        context.sampler.add(meter)
        self.reporter.update(
            phase=Phase.RUNNING, pid=tree.leader.pid, values_digest=self._latest.values_digest
        )
        if runnable.ready or context.endpoints.covers(self.report.ports):
            self._probing = background(self._probe())
        else:
            self._ready.set()
            self._publish()
            self.reporter.update(phase=Phase.READY)

        code = await tree.gone

        if watching_data:
            watching_data.cancel()
            self.reporter.note(holds_data=self._workspace.holds_data())
        # A program that grows fast meets its container's limit before the next sample shows it.
        if (
            not self._outcome
            and code == _KILLED
            and oom_kills is not None
            and cgroups.oom_kills() > oom_kills
        ):
            self._outcome = Exit(Cause.OUT_OF_MEMORY, detail="the kernel killed it at its container's limit")
        if not self._outcome and await context.eviction.explains_exit():
            self._outcome = Exit(Cause.AGENT_LOST)
        outcome = self._outcome = self._outcome or Exit(Cause.EXITED)
        context.sampler.remove(meter)
        consumed = meter.finish()
        pipe.close()
        if self._probing:
            self._probing.cancel()
        self._publish()
        await self._commands.close()
        for task in (self._reloading, self._preparing_stop):
            if task:
                task.cancel()
        self._log.end()
        if (
            self._transfers
            and runnable.outputs
            and outcome.cause == Cause.EXITED
            and code in runnable.restart.success
        ):
            self._workspace.remove_scripts()
            outcome = await self._transfers.store_outputs(Path(self._workspace.folder))
        went_well = outcome.cause == Cause.STOPPED or (outcome.cause == Cause.EXITED and code == 0)
        if went_well and runnable.kind == "job":
            context.logs.retire(self._log.id)
        tail = "" if went_well else self._workspace.hide_secrets(self._log.tail)
        detail = "; ".join(filter(None, (outcome.detail or hint(runnable, code, tail), self._log.loss)))
        return Exit(
            outcome.cause,
            code,
            detail,
            tail,
            int(consumed.peak.get("memory", 0)) or None,
            consumed=consumed,
            outputs_size=outcome.outputs_size,
        )

    def _watch_data(self) -> asyncio.Task[None]:
        """Report the first file in the data folder. The exit would be too late if the agent is killed."""

        async def watch() -> None:
            while not self.report.holds_data and self.report.phase != Phase.EXITED:
                await asyncio.sleep(_DATA_CHECK_SECONDS)
                self.reporter.update(holds_data=self._workspace.holds_data())

        self.reporter.note(holds_data=self._workspace.holds_data())
        return background(watch())

    async def _probe(self) -> None:
        probe = self._runnable.ready
        load = self._context.probe_loads.of(self._runnable.name)
        prober = probe and Prober(probe, self._workspace, self._commands, load)
        failure = prober and await prober.until_ready(lambda miss: self.reporter.update(probe_miss=miss))
        if not failure:
            self._ready.set()
            self._publish()
            await self._context.endpoints.flush()  # dependents may look it up in discovery at once
            self.reporter.update(phase=Phase.READY, probe_miss="")
            failure = prober and await prober.until_failed()
        if failure:
            self.stop(0.0, Exit(Cause.FAILED_PROBE, detail=failure))

    def _publish(self) -> None:
        """Bring discovery up to date."""
        serving = self._ready.is_set() and not self._is_stopping and not self._outcome
        ports = self.report.ports | self._announced if serving else {}
        self._context.endpoints.publish(self.report.serial, self._runnable.name, ports)

    def _on_memory_exceeded(self, memory: int) -> None:
        limit = format_size(self._runnable.resources["memory"])
        detail = f"over its memory limit of {limit}: it used {format_size(memory)}"
        self.kill(Exit(Cause.OUT_OF_MEMORY, detail=detail))

    async def _prepare_and_terminate(self, tree: Tree, drain: float, outcome: Exit) -> None:
        policy = self._runnable.stop
        if self._probing:
            self._probing.cancel()
        if outcome.cause != Cause.STOPPED:
            self._set_outcome(outcome)
        self._publish()
        await self._context.endpoints.flush()
        if drain:
            await asyncio.sleep(drain)
        self._set_outcome(outcome)
        if policy.command and not tree.has_exited():
            self._log_outcome(
                "the stop command", await self._commands.run(policy.command, max(policy.grace, 1.0))
            )
        self._terminate(tree, outcome)

    def _terminate(self, tree: Tree, outcome: Exit) -> None:
        policy = self._runnable.stop
        self._set_outcome(outcome)
        tree.terminate(_signal_number(policy.signal))
        asyncio.get_running_loop().call_later(policy.grace, tree.kill)

    def _set_outcome(self, outcome: Exit) -> None:
        """A process that ended by itself a moment ago keeps its own outcome: a job may have succeeded."""
        if not self._outcome and not (self._tree and self._tree.has_exited()):
            self._outcome = outcome

    async def _reload(self) -> None:
        name = self._runnable.on_change
        while (latest := self._latest).values_digest != self.report.values_digest and not self._outcome:
            self._workspace.values.update(latest.values)
            try:
                self._workspace.write_templates()
            except OSError as error:
                self._log_outcome("rewriting the templates", Outcome(error=str(error)))
            else:
                if name in self._runnable.commands:
                    # A signal would kill a program that has yet to set up its handler.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._ready.wait(), _READY_TIMEOUT)
                    self._log_outcome(
                        f"the on_change command {name}", await self.act(name, b"", _ON_CHANGE_TIMEOUT)
                    )
            self.reporter.update(values_digest=latest.values_digest)

    def _log_outcome(self, what: str, outcome: Outcome) -> None:
        """Write a `stop` or `on_change` command's output to the instance's log, as no caller awaits it."""
        failure = f"appmaster: {what} failed: {outcome.error}\n" if outcome.error else ""
        if said := outcome.output + failure.encode(errors="replace"):
            self._log.write(said)


def _signal_number(name: str) -> int:
    return signal.Signals[f"SIG{name}"]
