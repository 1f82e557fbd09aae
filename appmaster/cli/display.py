"""Progress on standard error: a live region on a terminal, plain lines elsewhere."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from appmaster.cli import streams
from appmaster.cli.streams import STDERR, STDOUT
from appmaster.client import cells
from appmaster.client.cells import warning
from appmaster.client.layout import Line, Page, Span, Table
from appmaster.client.observer import Observer
from appmaster.client.results import status as status_page

if TYPE_CHECKING:
    from appmaster.cli.live_view import LiveView
    from appmaster.client.results import Status

TICK = 0.1
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Notices(Observer):
    """Prints progress as plain lines, for commands that normally do not wait."""

    def progress(self, what: str, done: int, total: int) -> None:
        streams.tell([[what]])

    def notice(self, text: str) -> None:
        streams.tell([warning(text)])


class Display(Observer):
    """Shows progress from a separate thread, so that a stalled terminal blocks no caller."""

    def __init__(self, *, live: bool = True) -> None:
        self._live = live and streams.is_terminal(STDERR)
        self._shares_screen = self._live and streams.is_terminal(STDOUT)
        self._lines: deque[Line | Table] = deque(maxlen=1000)
        self._status: Status | None = None
        self._step: tuple[str, int, int] | None = None
        self._unfinished: Page = []
        self._changes = Changes()
        self._live_view: LiveView | None = None
        self._screen = threading.Lock()
        self._closing, self._changed = threading.Event(), threading.Event()
        self._painter = threading.Thread(target=self._paint_until_closed, daemon=True)

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._begin_closing()
        self._painter.join()

    def _begin_closing(self) -> None:
        self._closing.set()
        self._changed.set()

    def progress(self, what: str, done: int, total: int) -> None:
        if self._status:  # the status is more informative than the step
            return
        if not self._live and (not self._step or self._step[0] != what):
            self.say([what, f" ({cells.size(total)})" if total else ""])
        self._step = what, done, total
        self._changed.set()

    def status(self, status: Status) -> None:
        self._status, self._step = status, None
        self._changed.set()

    def notice(self, text: str) -> None:
        self.say(warning(text))

    def say(self, *lines: Line | Table) -> None:
        self._lines.extend(lines)
        self._changed.set()

    def conclude(self, status: Status) -> None:
        """Leave the outcome of a wait on the screen."""
        self.status(status)
        if status.ended:
            self.say(
                status_page.headline(status), *cells.quote(status.log_tail if status.exit_status else "")
            )
        elif self._live:
            self.say(*status_page.overview(status))

    @property
    def show_unfinished(self) -> Callable[[Page], None] | None:
        """What shows instances' unfinished lines in the live region, if their output goes to this screen."""
        return self._set_unfinished if self._shares_screen else None

    def _set_unfinished(self, lines: Page) -> None:
        self._unfinished = lines
        self._changed.set()

    def output(self, data: bytes | str) -> None:
        """Whole lines for standard output. They scroll by above the live region."""
        if not self._shares_screen:
            streams.write(data)
            return
        with self._screen:
            if self._live_view:
                self._live_view.clear()
            streams.write(data)
        self._changed.set()

    def _paint_until_closed(self) -> None:
        with suppress(OSError):  # the terminal has hung up
            while self._changed.wait() and not self._closing.wait(TICK):
                self._changed.clear()
                self._paint(last=False)
                if self._closing.is_set() or self._changes.is_behind or (self._live and self._is_busy):
                    self._changed.set()
            self._paint(last=True)

    @property
    def _is_busy(self) -> bool:
        """Only then does the spinner turn, so that an idle application costs nothing to show."""
        status = self._status
        return not (status and status.settled) or any(
            each.ready for each in status.runnables if each.kind == "job"
        )

    def _paint(self, last: bool) -> None:
        lines: Page = [self._lines.popleft() for _ in range(len(self._lines))]
        if not self._live and self._status:
            lines = [*lines, *self._changes.since_last(self._status, last)]
        picture = [*self._unfinished, *self._live_page()] if self._live and not last else []
        if picture and not self._live_view:
            from appmaster.cli.live_view import LiveView

            self._live_view = LiveView(STDERR, transient=True)
        with self._screen:
            if self._live_view and (lines or last):
                self._live_view.close() if last else self._live_view.clear()
            if lines:
                streams.tell(lines)
            if self._live_view and not last:
                self._live_view.draw(picture) if picture else self._live_view.clear()

    def _live_page(self) -> Page:
        frame = SPINNER[int(time.monotonic() / TICK) % len(SPINNER)]
        spinner = Span(f"{frame} ", "busy") if self._is_busy else Span("● ", "good")
        if step := self._step:
            what, done, total = step
            amount = f"  {cells.bar(done / total)} {cells.size(done)} of {cells.size(total)}" if total else ""
            return [[spinner, what, amount]]
        if status := self._status:
            return [
                [spinner, *status_page.headline(status)],
                *status_page.remarks(status),
                *status_page.runnables(status),
            ]
        return []


class Changes:
    """A line for each runnable that has changed. One that keeps changing is mentioned ever less often."""

    SHORTEST, LONGEST = 0.2, 15.0

    def __init__(self) -> None:
        self._printed: dict[str, tuple[Line, float, float]] = {}  # line, time, gap before the next
        self.is_behind = False  # a change is yet to be mentioned

    def since_last(self, status: Status, last: bool) -> list[Line]:
        lines: dict[str, Line] = {f"warning {text}": warning(text) for text in status.warnings}
        if not status.ended:  # the command itself prints the final state
            repeated = any(status.reason == one.reason for one in status.runnables)
            lines[""] = status_page.headline(replace(status, reason="") if repeated else status)
            for one in status.runnables:
                lines[one.name] = [
                    f"  {one.name}: {status_page.counts(one)}",
                    one.reason and f": {one.reason}",
                ]
        now = time.monotonic()
        news, self.is_behind = [], False
        for key, line in lines.items():
            told, when, gap = self._printed.get(key, (None, -math.inf, 0.0))
            if line != told and (last or now - when >= gap):
                busy = now - when < 2 * gap + 1
                self._printed[key] = line, now, min(1.5 * gap, self.LONGEST) if busy else self.SHORTEST
                news.append(line)
            elif line != told:
                self.is_behind = True
        return news
