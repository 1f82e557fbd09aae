"""Processes, as /proc shows them."""

import os
import resource
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_RLIMIT_LOCKS = 10

# An environment variable that identifies a process's owner, even after it is re-parented.
TREE_MARK = "APPMASTER_TREE"  # `<application>/<agent>/<number>`, in all that an agent starts for a user


class Process(NamedTuple):
    pid: int
    alive: bool  # False for a zombie
    blocked: bool  # in the kernel, as while its child is between vfork and exec
    parent: int
    session: int
    threads: int
    started: int  # in ticks since boot; with the pid, identifies a process despite pid reuse
    cpu_ticks: int  # its own, and those of the children that it has waited for
    resident: int  # bytes

    def kill(self, number: int = signal.SIGKILL) -> bool:
        """Returns False if the process is gone, or belongs to another user."""
        now = inspect(self.pid)
        if now is None or now.started != self.started:
            return False
        try:
            os.kill(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True


def inspect(pid: int) -> Process | None:
    fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    threads = int(fields[17])
    # A process whose first thread has ended shows as a zombie while the others still run.
    alive = fields[0] not in b"ZX" or threads > 1
    cpu_ticks = sum(map(int, fields[11:15]))
    parent, session, started, pages = int(fields[1]), int(fields[3]), int(fields[19]), int(fields[21])
    return Process(pid, alive, fields[0] == b"D", parent, session, threads, started, cpu_ticks, pages * _PAGE)


def children(pid: int, thread: int | str) -> list[int]:
    """The children of one thread. A subreaper's main thread also has the adopted orphans."""
    return list(map(int, _read(f"/proc/{pid}/task/{thread}/children").split()))


def may_have_children(pid: int) -> bool:
    """Cheaper than `family`. The folder of a process with one thread has three links."""
    with suppress(OSError):
        return os.stat(f"/proc/{pid}/task").st_nlink != 3 or bool(children(pid, pid))
    return True


def family(roots: Iterable[int]) -> list[Process]:
    """These processes and all their descendants, parents first."""
    found = []
    pids = list(roots)
    for pid in pids:
        if process := inspect(pid):
            found.append(process)
            for thread in _list(f"/proc/{pid}/task") if process.threads > 1 else [str(pid)]:
                pids += children(pid, thread)
    return found


def variable(pid: int, name: str) -> str:
    """A variable from the process's initial environment; empty if it is unset or unreadable."""
    _, _, rest = (b"\0" + _read(f"/proc/{pid}/environ")).partition(f"\0{name}=".encode())
    return os.fsdecode(rest.partition(b"\0")[0])


def marked(name: str, prefix: str) -> list[int]:
    """All processes whose variable `name` starts with `prefix`."""
    return [pid for pid in _all_pids() if variable(pid, name).startswith(prefix)]


def open_files(pid: int) -> list[str]:
    """The targets of the process's descriptors, such as `pipe:[1234]`, then its working directory."""
    targets = []
    for link in (*(f"fd/{descriptor}" for descriptor in _list(f"/proc/{pid}/fd")), "cwd"):
        with suppress(OSError):
            targets.append(os.readlink(f"/proc/{pid}/{link}"))
    return targets


def held_memory(pid: int) -> int:
    """The resident bytes that the kernel cannot reclaim: all but the pages of mapped files."""
    return sum(_kibibytes(_read(f"/proc/{pid}/status"), b"RssAnon", b"RssShmem")) << 10


def proportional_memory(pid: int) -> int:
    """As `held_memory`, where a page that N processes share counts as 1/N. Slow for a large process."""
    rollup = _read(f"/proc/{pid}/smaps_rollup")
    if shares := _kibibytes(rollup, b"Pss_Anon", b"Pss_Shmem"):
        return sum(shares) << 10
    # Before Linux 5.3 there is only the total. A process that we may not inspect has no figures.
    return min([held_memory(pid), *(share << 10 for share in _kibibytes(rollup, b"Pss"))])


def cpu_time(pid: int) -> int | None:
    """CPU time in nanoseconds; None if the process is gone. Fifty times cheaper than reading /proc."""
    try:
        return time.clock_gettime_ns(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
    except OSError:
        return None


def set_limit_mark(app_id: str) -> None:
    """Mark this process and all its descendants in a way that they do not undo.

    A program that sets its title, as nginx does, overwrites the variables that /proc shows. The limit of
    file locks is inherited as well, is not touched by that, and has had no effect since Linux 2.4.
    """
    with suppress(OSError, ValueError):  # a site has lowered the hard limit
        resource.setrlimit(_RLIMIT_LOCKS, (_limit_mark(app_id), resource.getrlimit(_RLIMIT_LOCKS)[1]))


def with_limit_mark(app_id: str) -> list[int]:
    mark = b" %d " % _limit_mark(app_id)
    return [pid for pid in _all_pids() if mark in _read(f"/proc/{pid}/limits")]


class Census:
    """Which applications have marked processes. One reading of /proc answers for all that ended before it."""

    def __init__(self) -> None:
        self._latest: tuple[float, set[str], set[bytes]] = (0.0, set(), set())

    def has_any(self, app_id: str, ended_at: float) -> bool:
        """`ended_at` is in seconds since 1970. False is final; True may be out of date."""
        if self._latest[0] <= ended_at:
            began, pids = time.time(), _all_pids()
            ids = {variable(pid, TREE_MARK).partition("/")[0] for pid in pids}
            self._latest = began, ids, {word for pid in pids for word in _read(f"/proc/{pid}/limits").split()}
        _, ids, limits = self._latest
        return app_id in ids or b"%d" % _limit_mark(app_id) in limits


def _limit_mark(app_id: str) -> int:
    import hashlib  # slow to import, and most commands never need it

    return 1 << 61 | int.from_bytes(hashlib.blake2s(app_id.encode(), digest_size=7).digest())


def _all_pids() -> list[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def _kibibytes(table: bytes, *names: bytes) -> list[int]:
    rests = (table.partition(b"\n%b:" % name)[2] for name in names)
    return [int(rest.split(maxsplit=1)[0]) for rest in rests if rest]


def survivors(group: Iterable[Process]) -> list[Process]:
    """Those that are still alive, as they are now."""
    return [now for old in group if (now := inspect(old.pid)) and now.alive and now.started == old.started]


def kill_all(find: Callable[[], Iterable[Process]]) -> None:
    """Kill the processes from `find`, except the caller. Repeats until none is alive, as they may fork."""
    doomed: list[Process] = []
    while True:
        # A dying process has lost its environment and children, so `find` may no longer see it.
        found = {
            process.pid: process for process in (*survivors(doomed), *find()) if process.pid != os.getpid()
        }
        doomed = [process for process in found.values() if process.alive and process.kill()]
        if not doomed:
            return
        time.sleep(0.002)


def _read(path: str) -> bytes:
    """Empty if the process is gone or unreadable. Uses `os.open`, as `open` is too slow here."""
    data = b""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            while more := os.read(file, 65536):
                data += more
        finally:
            os.close(file)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""
    return data


def _list(path: str) -> list[str]:
    try:
        return os.listdir(path)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return []
