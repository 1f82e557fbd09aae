"""Starting and ending the master and the agent.

Each holds a lock for its life. Whoever starts one takes the lock first and hands it over, so there is no
moment at which a starting process looks dead; and waiting for the lock is waiting for its death.
"""

import errno
import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from appmaster.engines import forker, programs
from appmaster.engines.local.layout import Layout, Program
from appmaster.host import locks, processes
from appmaster.host.processes import TREE_MARK

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_AGENT_TIMEOUT = 2.0
_census = processes.Census()


def new_agent_id() -> str:
    return f"agent-{os.urandom(4).hex()}"


def spawn_both(layout: Layout, held: Mapping[Program, int]) -> None:
    """Start them detached from us and our terminal, and give each its lock."""
    children, descriptors = [], []
    with ExitStack() as stack:
        for program, lock in held.items():
            children.append((_command(layout, program), f"{layout.id}/{program}"))
            descriptors += [output := _open_log(layout, program), lock]
            stack.callback(os.close, output)
        forker.take().fork(str(layout.folder), children, descriptors)


def spawn(layout: Layout, program: Program, lock: int) -> int:
    """Start one alone, without waiting for its imports, and return its pid."""
    environment = {**os.environ, **programs.variables(), programs.MARK: f"{layout.id}/{program}"}
    output = _open_log(layout, program)
    try:
        # The shell exits at once, so the caller is left with no child to reap.
        pid = subprocess.check_output(
            ["/bin/sh", "-c", '"$@" >&2 & echo $!', "sh", *_command(layout, program)],
            cwd=layout.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        )
    except subprocess.CalledProcessError:
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN)) from None
    finally:
        os.close(output)
    return int(pid)


def _command(layout: Layout, program: Program) -> list[str]:
    return programs.command(program, "local", str(layout.folder))


def _open_log(layout: Layout, program: Program) -> int:
    log = layout.log(program)
    with suppress(OSError):
        if log.stat().st_size:
            log.replace(f"{log}.old")
    try:
        return os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError:
        return os.open(os.devnull, os.O_WRONLY)


def on_death(layout: Layout, program: Program, callback: Callable[[int], object]) -> None:
    """Call back from a thread, with the lock, as soon as it is dead."""

    from appmaster.host import tasks  # it imports asyncio, which a client does not need

    def wait() -> None:
        try:
            lock = locks.acquire(layout.lock(program))
        except FileNotFoundError:  # the application's folder was deleted, so nothing will be restarted
            lock = os.open(os.devnull, os.O_RDONLY)
        callback(lock)

    _waiter().submit(wait).add_done_callback(lambda done: (error := done.exception()) and tasks.die(error))


@cache
def _waiter() -> "ThreadPoolExecutor":
    from appmaster.host.tasks import start_threads

    return start_threads(1)


def is_alive(layout: Layout) -> bool:
    return locks.is_held(layout.lock("master")) or locks.is_held(layout.lock("agent"))


def is_alive_in(folder: str) -> bool:
    return is_alive(Layout(Path(folder)))


def kill_master(layout: Layout) -> None:
    _kill_marked(programs.MARK, f"{layout.id}/master")


def kill_agent(layout: Layout) -> None:
    """End it with all its processes. It is asked first, since only it can take its endpoints out at once."""
    asked = [processes.inspect(pid) for pid in processes.marked(programs.MARK, f"{layout.id}/agent")]
    living = [process for process in asked if process and process.kill(signal.SIGTERM)]
    for process in living:
        process.kill(signal.SIGCONT)
    deadline = time.monotonic() + _AGENT_TIMEOUT
    while living and time.monotonic() < deadline:
        time.sleep(0.002)
        living = processes.survivors(living)
    # Children first: while the agent lives they are all in its tree, whatever they did to their environment.
    stuck = {process.pid for process in living}
    for process in living:
        process.kill(signal.SIGSTOP)

    def is_ours(pid: int) -> bool:
        return pid not in stuck and processes.variable(pid, programs.MARK) != f"{layout.id}/master"

    processes.kill_all(lambda: [process for process in processes.family(stuck) if is_ours(process.pid)])
    processes.kill_all(lambda: processes.survivors(living))


def may_have_strays(layout: Layout) -> bool:
    """Cheap to ask of many applications in a row."""
    ending = layout.ending()
    return not ending or _census.has_any(layout.id, ended_at=ending[2])


def kill_strays(layout: Layout) -> None:
    """End what was left when an agent and its guard died together."""
    prefix = f"{layout.id}/"

    def find() -> list[processes.Process]:
        # A master that the agent restarted has the agent's limits too.
        limited = processes.with_limit_mark(layout.id)
        pids = {pid for pid in limited if not processes.variable(pid, programs.MARK).startswith(prefix)}
        return processes.family(pids.union(processes.marked(TREE_MARK, prefix)))

    processes.kill_all(find)


def _kill_marked(name: str, prefix: str) -> None:
    processes.kill_all(lambda: processes.family(processes.marked(name, prefix)))


class RestartBudget:
    """Bounds restarts."""

    def __init__(self, restarts: int = 20, seconds: float = 60.0) -> None:
        self._seconds = seconds
        self._times: deque[float] = deque(maxlen=restarts)

    def spend(self) -> bool:
        now = time.monotonic()
        exhausted = len(self._times) == self._times.maxlen and now - self._times[0] < self._seconds
        self._times.append(now)
        return not exhausted
