"""Two helpers for the agent's event loop: pacing many callers, and handling signals."""

import asyncio
import os
import signal
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

_TURNS = 8


class Turns:
    """Admits a few callers per loop iteration, so that mass starts do not delay orders and exits."""

    def __init__(self) -> None:
        self._queue: deque[asyncio.Future[None]] = deque()
        self._left = _TURNS

    @property
    def waiting(self) -> int:
        return len(self._queue)

    async def take(self) -> None:
        loop = asyncio.get_running_loop()
        if self._left == _TURNS:
            loop.call_soon(self._next_iteration)
        if self._left:
            self._left -= 1
        else:
            self._queue.append(turn := loop.create_future())
            await turn

    def _next_iteration(self) -> None:
        admitted = min(len(self._queue), _TURNS)
        for _ in range(admitted):
            self._queue.popleft().set_result(None)
        self._left = _TURNS - admitted
        if admitted:
            asyncio.get_running_loop().call_soon(self._next_iteration)


def handle_signals(handlers: Mapping[signal.Signals, Callable[[], None]]) -> None:
    """Install handlers, and ensure that children start with no signal ignored or blocked.

    The loop's own mechanism loses signals once a few hundred are pending, as when all instances exit.
    """
    loop = asyncio.get_running_loop()
    pending: set[int] = set()
    reading, writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)

    def note(number: int, _frame: object) -> None:
        pending.add(number)
        with suppress(BlockingIOError):
            os.write(writing, b"\0")

    def dispatch() -> None:
        os.read(reading, 65536)
        for number, handler in handlers.items():
            if number in pending:
                pending.discard(number)
                handler()

    # Only the main thread runs `note`, so a signal delivered to another thread must wake it.
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    loop.add_reader(reading, dispatch)
    for number in signal.valid_signals():
        if number in handlers or signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, note)  # unlike "ignore", a handler does not outlast exec
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
