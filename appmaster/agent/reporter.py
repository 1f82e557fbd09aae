"""When an attempt's changes are reported, and the launches that are prefetched behind it meanwhile."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from appmaster.core.effects import Launch
from appmaster.core.events import AttemptReported
from appmaster.core.types import Exit, Phase


class Reporter:
    """Any report but an exit drops the prefetched launches: see `core/prefetch.py`."""

    def __init__(self, agent: str, launch: Launch, send: Callable[[AttemptReported], None]) -> None:
        self.report = AttemptReported(agent, launch.serial, Phase.LAUNCHED)
        self.prefetched: list[Launch] = []
        self._send = send
        self._quiet_timer = (
            asyncio.get_running_loop().call_later(launch.quiet_for, self._report_now)
            if launch.quiet_for
            else None
        )

    def prefetch(self, launch: Launch) -> None:
        last = self.prefetched[-1] if self.prefetched else self.report
        if self._quiet_timer and launch.after == last.serial:
            self.prefetched.append(launch)

    def note(self, **changes: object) -> None:
        """For the next report."""
        self.report = replace(self.report, **changes)

    def update(self, **changes: object) -> None:
        report = replace(self.report, **changes)
        if report != self.report and self.report.phase != Phase.EXITED:
            self.report = report
            if not self._quiet_timer:
                self._send(report)

    def exit(self, exit: Exit) -> None:
        self._cancel_timer()
        self.note(phase=Phase.EXITED, probe_miss="", exit=exit)
        self._send(self.report)

    def report_and_drop_prefetched(self) -> AttemptReported:
        """For a master that is to hear of it now, and will then count the prefetched launches as dropped."""
        self._cancel_timer()
        self.prefetched.clear()
        return self.report

    def _report_now(self) -> None:
        self._send(self.report_and_drop_prefetched())

    def _cancel_timer(self) -> None:
        if self._quiet_timer:
            self._quiet_timer.cancel()
            self._quiet_timer = None
