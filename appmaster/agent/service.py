"""The agent: carries out the master's orders, reports on attempts, and kills all processes at exit."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import assert_never

from msgspec.structs import replace

from appmaster.agent.attempt import AttemptRunner
from appmaster.agent.commands import Outcome
from appmaster.agent.context import AgentContext
from appmaster.agent.exec_session import execute
from appmaster.agent.link import Locator, MasterLink
from appmaster.agent.loop import handle_signals
from appmaster.agent.notice import end_in_order
from appmaster.agent.tunnels import Tunnels, forward
from appmaster.agent.uploads import LogUploads, file_parts
from appmaster.core import effects
from appmaster.core.events import AgentConnected, AttemptReported
from appmaster.core.types import STOPPED, Cause, Exit, Phase
from appmaster.engines.agent_hooks import AgentHooks
from appmaster.engines.watchdog import Watchdog
from appmaster.host.files import write_atomically
from appmaster.host.guard import Guard
from appmaster.host.processes import set_limit_mark
from appmaster.host.tasks import background
from appmaster.link import messages
from appmaster.link.agent_config import AgentConfig
from appmaster.spec.model import Runnable

log = logging.getLogger(__name__)
_LOST = Exit(Cause.AGENT_LOST)
_UPLOAD_TIMEOUT = 3.0  # after `Quit`; a reader that is slower finds the rest in the files


class Agent:
    def __init__(
        self, config: AgentConfig, guard: Guard, locator: Locator, hooks: AgentHooks | None = None
    ) -> None:
        self.id = config.id
        self._guard = guard
        self._config = config
        self._context = AgentContext(config)
        self._logs = LogUploads(self._context.logs)
        self._tunnels = Tunnels()
        self._link = MasterLink(config, self, locator)
        self._instances = set(islice(self._context.logs.instances, messages.MOST_LISTED + 1))  # for `Hello`
        self._runnables: dict[str, Runnable] = {}  # by revision
        self._attempts: dict[int, AttemptRunner] = {}  # until they have exited
        self._by_container: dict[str, AttemptRunner] = {}  # the same attempts, by container
        self._exits: dict[int, AttemptReported] = {}  # exit reports, until they are acknowledged
        self._status: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._watchdog: Watchdog | None = None
        self._hooks = hooks
        self._has_notice = False
        self._context.logs.on_output = hooks.on_output if hooks else None

    async def run(self, watchdog: Watchdog | None) -> int:
        """Returns the exit status, once no process of an attempt is left."""
        context = self._context
        set_limit_mark(self._config.app_id)
        handle_signals({signal.SIGCHLD: context.trees.reap, signal.SIGTERM: self._on_terminate})
        if self._config.evicted_by_signals:
            context.eviction.watch()
        self._watchdog = watchdog
        log.info("%s of %s starts on %s", self.id, self._config.app_id, self._config.host)
        link_task = background(self._link.run())
        background(self._keep_lease())
        background(context.sampler.watch(frequent=True))
        background(context.sampler.watch(frequent=False))

        status = await self._status

        if status:
            link_task.cancel()
        context.trees.kill_all()
        if self._attempts:
            await asyncio.wait([attempt.life for attempt in self._attempts.values()], timeout=1.0)
        if status:
            self.on_silence()
        context.endpoints.close()
        context.spare_folders.clear()
        self._logs.finish()
        if not status and (streams := [*self._link.uploads, *self._tunnels.tasks.values()]):
            await asyncio.wait(streams, timeout=_UPLOAD_TIMEOUT)
        context.trees.kill_all()  # a command may have started meanwhile
        if self._hooks:
            # The master that said `Quit` may have been evicted since. At any other end, none is expected.
            await asyncio.to_thread(self._hooks.save_logs, 0 if status else self._hooks.time_to_report)
        return status

    @property
    def busy(self) -> bool:
        return self._context.spawning.waiting > 20

    @property
    def has_work(self) -> bool:
        return bool(self._attempts)

    def hello(self, epoch: int) -> messages.Hello:
        context = self._context
        reports = (
            *(each.reporter.report_and_drop_prefetched() for each in self._attempts.values()),
            *self._exits.values(),
        )
        report = AgentConnected(
            self.id, reports, tuple({*context.ports.containers, *context.scratch.folders}), self._config.host
        )
        return messages.Hello(report, epoch, tuple(self._instances))

    def on_silence(self) -> None:
        if self._watchdog:
            self._watchdog.on_silence(self._exits)

    def obey(self, message: messages.ToAgent) -> None:
        if self._status.done() or (isinstance(message, effects.Launch) and not self._takes_launches):
            return
        match message:
            case effects.Launch(after=0):
                self._launch(message)
            case effects.Launch():
                if attempt := self._by_container.get(message.container):
                    attempt.reporter.prefetch(message)
            case effects.Recall():
                if attempt := self._by_container.get(message.container):
                    attempt.reporter.prefetched.clear()
            case effects.Stop():
                self._stop(message)
            case effects.Acknowledge():
                self._exits.pop(message.serial, None)
            case effects.Vacate():
                self._context.ports.vacate(message.container)
                self._context.scratch.vacate(message.container)
                if attempt := self._by_container.get(message.container):
                    attempt.kill(STOPPED)
            case effects.Define():
                self._runnables[message.revision] = message.runnable
            case effects.Reload():
                if attempt := self._attempts.get(message.serial):
                    attempt.reload(message)
            case effects.Publish():
                if attempt := self._attempts.get(message.serial):
                    attempt.announce(message.ports)
            case messages.Welcome():
                self._runnables.clear()
                if self._watchdog:
                    self._watchdog.on_welcome()
            case messages.Measure():
                background(self._measure(message, self._link.sender()))
            case messages.RunAction():
                background(self._act(message, self._link.sender()))
            case messages.SendLogs():
                self._link.upload(self._logs.parts(message))
            case messages.SendFiles():
                self._link.upload(file_parts(message))
            case messages.OpenExec():
                attempt = self._attempts.get(message.serial)
                serve = partial(execute, attempt.commands if attempt else None, message)
                self._tunnels.open(self._link.channel, message.ticket, serve)
            case messages.OpenForward():
                self._tunnels.open(
                    self._link.channel, message.ticket, partial(forward, self._config.host, message.port)
                )
            case messages.CloseTunnel():
                self._tunnels.close(message.ticket)
            case messages.Renew():
                for path, content in message.files.items():
                    with suppress(OSError):  # the old files may stay valid until the next renewal
                        write_atomically(Path(path), content)
            case messages.Quit():
                log.info("the master has told it to quit")
                self.end(0)
            case messages.Ping():
                pass
            case _:
                assert_never(message)

    def _launch(self, order: effects.Launch) -> None:
        if attempt := self._attempts.get(order.serial):
            attempt.launch_again(order)
        elif order.serial not in self._exits:
            attempt = AttemptRunner(order, self._runnables[order.revision], self._context, self._on_report)
            self._attempts[order.serial] = self._by_container[order.container] = attempt
            if len(self._instances) <= messages.MOST_LISTED:
                self._instances.add(order.instance)

    def _launch_prefetched(self, first: effects.Launch, *rest: effects.Launch) -> None:
        self._context.scratch.vacate(first.container)
        self._launch(first)
        self._attempts[first.serial].reporter.prefetched += rest

    @property
    def _takes_launches(self) -> bool:
        return not (self._status.done() or self._context.eviction.has_begun or self._has_notice)

    def _stop(self, order: effects.Stop) -> None:
        if attempt := self._attempts.get(order.serial):
            attempt.stop(order.drain, order.outcome)
        else:
            unknown = AttemptReported(self.id, order.serial, Phase.EXITED, exit=STOPPED)
            self._on_report(self._exits.get(order.serial, unknown))

    def _on_report(self, report: AttemptReported) -> None:
        if self._hooks:
            self._hooks.on_ready(any(each.report.phase is Phase.READY for each in self._attempts.values()))
        prefetched: list[effects.Launch] = []
        if report.exit:
            attempt = self._attempts.pop(report.serial, None)
            if attempt and self._by_container.get(attempt.container) is attempt:
                del self._by_container[attempt.container]
            if report.exit.cause == Cause.AGENT_LOST:
                return  # the engine reports our exit; an earlier report would bring new launches here
            if (
                attempt
                and (report.exit.cause, report.exit.code) == (Cause.EXITED, 0)
                and self._takes_launches
            ):
                prefetched = attempt.reporter.prefetched
            if prefetched:
                report = replace(report, followed_by=prefetched[0].serial)
                self._launch_prefetched(*prefetched)
            self._exits[report.serial] = report
            if not self._link.connected:
                self.on_silence()
        self._link.report(report, can_wait=len(prefetched) > effects.MOST_PREFETCHED // 2)

    async def _measure(self, order: messages.Measure, send: Callable[[messages.FromAgent], None]) -> None:
        send(messages.Measured(order.ticket, await self._context.sampler.measure()))

    async def _act(self, order: messages.RunAction, send: Callable[[messages.FromAgent], None]) -> None:
        outcome = Outcome(error="the instance is not running")
        if attempt := self._attempts.get(order.serial):
            outcome = await attempt.act(order.name, order.payload, order.timeout)
        send(messages.ActionDone(order.ticket, outcome.output, outcome.error))

    async def _keep_lease(self) -> None:
        lease = self._link.lease
        while (left := lease.ends - time.monotonic()) > 0:
            await asyncio.sleep(left)
        log.error("its lease ran out: %s", lease.why_it_ends)
        self.end(1)

    def _on_terminate(self) -> None:
        async def end_after_the_instances() -> None:
            await asyncio.gather(*(attempt.end_within_grace() for attempt in self._attempts.values()))
            self.end(143)

        if self._hooks:
            if not self._has_notice:
                self._has_notice = True
                background(end_in_order(self._attempts, self._hooks, lambda: self.end(143)))
        elif self._config.evicted_by_signals:  # they have had a TERM too, and may want to save a checkpoint
            self._context.eviction.begin()
            background(end_after_the_instances())
        else:
            self.end(143)

    def spare(self, pid: int) -> None:
        self._guard.spare(pid)
        self._context.trees.spared = pid

    def end(self, status: int) -> None:
        if not self._status.done():
            self._status.set_result(status)
            for attempt in self._attempts.values():
                attempt.kill(_LOST)
