"""Background work in the master and the agent. Any failure ends the process; threads start up front."""

import asyncio
import gc
import logging
import os
import sys
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn, TypeVar

from appmaster.errors import AppmasterError

log = logging.getLogger(__name__)
T = TypeVar("T")
_tasks: set[asyncio.Task[Any]] = set()  # the loop holds its tasks only weakly


def background(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """If the work raises, the process dies."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_check)
    return task


def prepare_process(threads: int) -> None:
    """Call it on the event loop, once the program is imported."""
    gc.freeze()
    gc.set_threshold(5000)
    gc.enable()
    sys.setswitchinterval(0.001)  # a commit's thread waits this long for a busy loop, several times over
    _die_on_errors()
    asyncio.get_running_loop().set_default_executor(start_threads(threads))


def _die_on_errors() -> None:
    """End the process on an uncaught error in a loop callback or a thread."""

    def on_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        callback = getattr(context.get("handle"), "_callback", None)
        owner = getattr(callback, "__module__", None) or ""
        if "exception" in context and owner.startswith("appmaster"):  # libraries' errors may be harmless
            die(context["exception"])
        loop.default_exception_handler(context)

    asyncio.get_running_loop().set_exception_handler(on_loop_error)
    threading.excepthook = lambda failure: die(failure.exc_value or failure.exc_type())


def die(error: BaseException) -> NoReturn:
    """Log and exit. A dead master or agent is replaced; a half-working one would hang the application."""
    try:
        if isinstance(error, AppmasterError):
            log.error("cannot go on: %s", error)
        else:
            log.error("a bug in appmaster", exc_info=error)
    finally:
        os._exit(1)


def start_threads(count: int) -> ThreadPoolExecutor:
    """A pool that has all its threads from the start: later, the user's limit of processes may be reached."""
    pool, all_started = ThreadPoolExecutor(count), threading.Event()
    for _ in range(count):
        pool.submit(all_started.wait)
    all_started.set()
    return pool


def _check(task: asyncio.Task[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        die(error)
