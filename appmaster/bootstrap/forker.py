"""Imports what a master and an agent have in common, and forks into both. See `engines/forker.py`."""

import ctypes
import gc
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

from appmaster.bootstrap.__main__ import main
from appmaster.engines import programs

# None of them may start a thread.
_COMMON = (
    *("core.leases", "engines.app_folder", "engines.kept_exits", "host.logfile", "host.ports"),
    *("host.processes", "host.tasks", "link.agent_config", "link.channels", "link.logs", "link.messages"),
)


def fork_as_asked() -> list[str]:
    """Returns only in a child, with its command."""
    gc.disable()
    with suppress(Exception):  # a child meets the same error, and has a log for it
        for name in _COMMON:
            import_module(f"appmaster.{name}")
    gc.freeze()  # a collection would write to every object, and so end the sharing of its page
    request, descriptors, _, _ = socket.recv_fds(caller := socket.socket(fileno=0), 1 << 16, 16)
    folder, children = marshal.loads(request)
    os.dup2(os.open(os.devnull, os.O_RDONLY), caller.detach())
    os.chdir(folder)
    for (command, mark), output, kept in zip(children, descriptors[::2], descriptors[1::2], strict=True):
        _show_as(command, mark)  # before the fork, so that it can be found from its first moment
        if not os.fork():
            os.setsid()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # as for any program in the background
            os.dup2(output, 1)
            os.dup2(output, 2)
            for other in set(descriptors) - {kept}:
                os.close(other)
            return list(command)
    os._exit(0)


def _show_as(command: list[str], mark: str) -> None:
    """Overwrite the arguments and the variable that /proc shows, as servers do that set their title."""
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_void_p
    room = sum(len(os.fsencode(word)) + 1 for word in sys.orig_argv)
    # If the last byte is not 0, the kernel shows no more than the first string.
    title = os.fsencode(" ".join(command))[: room - 2].ljust(room - 1, b"\0") + b" "
    ctypes.memmove(ctypes.c_void_p.in_dll(libc, "program_invocation_name"), title, room)
    room = len(os.environ[programs.MARK])
    ctypes.memmove(libc.getenv(programs.MARK.encode()), mark.encode().ljust(room, b"\0"), room)


if __name__ == "__main__":
    main(*programs.arguments_of(fork_as_asked()))
