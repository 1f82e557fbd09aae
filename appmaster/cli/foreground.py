"""`run`: an application that lives as long as the command.

The main thread only reads events from a queue, and never writes or calls the master. So a signal is acted
on at once, whatever is stalled or hung.
"""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar

from appmaster.cli.display import Display
from appmaster.cli.streams import LONGEST_SLEEP, ReaderGoneError
from appmaster.client import catalog
from appmaster.client.layout import Span
from appmaster.core.reasons import Code
from appmaster.errors import AppmasterError

if TYPE_CHECKING:
    from appmaster.client.application import Application
    from appmaster.client.results import Event
    from appmaster.engines.engine import Deployment

FAILURES_SHOWN_A_MINUTE = 20
STALLED = 3.0  # seconds to wait for a stalled reader of stdout, after a signal

T = TypeVar("T")


class StopTrigger(Enum):
    """Why the application is stopped."""

    INTERRUPTED = "interrupted"  # a second interrupt kills
    HUNG_UP = "its terminal hung up"  # a closing terminal sends several, so these never kill
    TIMED_OUT = "its time ran out"
    READER_GONE = "its output was closed"
    BROKEN = "`run` failed"  # the application would be left unsupervised


class Foreground(Display):
    def __init__(self, *, live: bool) -> None:
        super().__init__(live=live)
        self._inbox: SimpleQueue[StopTrigger | None] = SimpleQueue()  # None: a task is done
        self._causes: list[StopTrigger] = []
        self._submitting = True
        self._writing_since = math.inf
        self._output_is_complete = True
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
            signal.signal(number, lambda *_: self._interrupt())
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, lambda *_: self._inbox.put(StopTrigger.HUNG_UP))

    def __exit__(self, *exception: object) -> None:
        self._begin_closing()
        closed = time.monotonic()
        self._wait_for_output(self._painter.is_alive, lambda: closed)

    def _interrupt(self) -> None:
        if self._submitting and not self._inbox.empty():
            raise KeyboardInterrupt  # asked twice: the submission must be stuck
        self._inbox.put(StopTrigger.INTERRUPTED)

    def progress(self, what: str, done: int, total: int) -> None:
        # Nothing runs during an upload, so aborting here leaves nothing behind.
        if done < total and not self._inbox.empty():
            raise KeyboardInterrupt
        super().progress(what, done, total)

    def output_missing(self, text: str) -> None:
        self._output_is_complete = False
        super().output_missing(text)

    def supervise(
        self, deployment: Deployment, names: list[str], as_json: bool, timeout: float | None
    ) -> bool:
        """Wait for the application to end, and return whether it succeeded. `names` align the output."""
        self._submitting = False
        app = catalog.application(deployment, self)
        printing = self._in_thread(lambda: self._print_output(app, names, as_json))
        telling = self._in_thread(lambda: self._print_failures(app))
        if timeout is not None:
            self._in_thread(lambda: self._time_out_after(timeout))

        # Await the most forceful of wait, stop and kill: a kill continues after the master is gone.
        ending = self._in_thread(app.wait)
        while not ending.done():
            if (cause := self._next_trigger(LONGEST_SLEEP)) is None:
                continue
            if cause is StopTrigger.INTERRUPTED and cause in self._causes:
                self.say([Span("killing", "bad")])
                ending = self._in_thread(app.kill)
            elif not self._causes:
                hint = "; once more kills" if cause is StopTrigger.INTERRUPTED else ""
                self.say([Span("stopping", "busy"), f": {cause.value}{hint}"])
                ending = self._in_thread(partial(app.stop, cause.value))
            self._causes.append(cause)
        if ending.exception():
            if not self._causes:
                app.stop(StopTrigger.BROKEN.value)
            return False

        status = ending.result()
        succeeded = status.exit_status == 0 and not {StopTrigger.TIMED_OUT, StopTrigger.BROKEN} & set(
            self._causes
        )
        self._wait_for_output(lambda: not (printing.done() and telling.done()), lambda: self._writing_since)
        if not printing.done():
            self.notice(f"the rest of the output was not read in time; `appmaster logs {app.id}` has it")
        self.conclude(status)
        # Unprinted output is no failure if the user stopped the application.
        printed = not printing.exception() if printing.done() else status.state == "stopped"
        return succeeded and printed and (self._output_is_complete or StopTrigger.READER_GONE in self._causes)

    def _wait_for_output(self, busy: Callable[[], bool], stalled_since: Callable[[], float]) -> None:
        """Wait for a slow reader, such as a pager. After a signal, give up on a stalled one."""
        while busy() and not (self._causes and time.monotonic() - stalled_since() > STALLED):
            if cause := self._next_trigger(0.01):
                self._causes.append(cause)
                if cause is StopTrigger.INTERRUPTED:
                    return

    def _next_trigger(self, timeout: float) -> StopTrigger | None:
        try:
            return self._inbox.get(timeout=timeout)
        except Empty:
            return None

    def _in_thread(self, work: Callable[[], T]) -> Future[T]:
        """Run `work` on a daemon thread, which an executor does not offer."""

        def carry_out() -> None:
            try:
                task.set_result(work())
                self._inbox.put(None)
            except Exception as error:
                self.say([Span("error: ", "bad"), str(error) or repr(error)])
                task.set_exception(error)
                self._inbox.put(StopTrigger.BROKEN)

        task: Future[T] = Future()
        threading.Thread(target=carry_out, daemon=True).start()
        return task

    def _time_out_after(self, seconds: float) -> None:
        time.sleep(seconds)
        self._inbox.put(StopTrigger.TIMED_OUT)

    def _print_output(self, app: Application, names: list[str], as_json: bool) -> None:
        from appmaster.cli import output

        chunks, labels = app.output(follow=True, timed=as_json), output.Labels(names)
        try:
            for data in (
                output.as_json(chunks) if as_json else output.prefixed(chunks, labels, self.show_unfinished)
            ):
                self._writing_since = time.monotonic()
                self.output(data)
                self._writing_since = math.inf
        except ReaderGoneError:
            self._inbox.put(StopTrigger.READER_GONE)

    def _print_failures(self, app: Application) -> None:
        """Print failures and restarts. Reads events, since a restart can fall between two statuses."""
        began, count = time.monotonic(), 0
        with suppress(AppmasterError):  # the final status is printed anyway
            for event in filter(_is_failure_or_restart, app.events(follow=True)):
                if time.monotonic() - began > 60:
                    began, count = time.monotonic(), 0
                count += 1
                if count <= FAILURES_SHOWN_A_MINUTE:
                    what = Span("failed", "bad") if event.state == "failed" else Span("restarts", "busy")
                    self.say([Span(event.instance, "bold"), " ", what, f": {event.reason}"])
                elif count == FAILURES_SHOWN_A_MINUTE + 1:
                    self.say([Span(f"… and more: `appmaster events {app.name}` has them all", "dim")])


def _is_failure_or_restart(event: Event) -> bool:
    again = event.state == "waiting" and event.before in ("starting", "running", "ready", "stopping")
    changed = event.state != event.before and event.reason_code != Code.GANG_MEMBER_FINISHED
    return bool(event.instance) and changed and (again or event.state == "failed")
