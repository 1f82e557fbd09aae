"""Starting a master and an agent from one Python, so that they share its imports' time and memory.

That Python is `bootstrap/forker.py`. It need not know the application yet, so a command can start it first
of all, and read the spec meanwhile. Import little here.
"""

import errno
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Sequence

from appmaster.engines import programs

Child = tuple[list[str], str]  # its command, and the value of its `programs.MARK`
_ROOM = "-" * 250  # a process can change what /proc shows of it only within the space that it began with
_started_early: list["Forker"] = []


class Forker:
    def __init__(self) -> None:
        environment = {name: value for name, value in os.environ.items() if name != programs.MARK}
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "appmaster.bootstrap.forker", _ROOM],
                cwd="/",
                env=environment | programs.variables() | {programs.MARK: _ROOM},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self, folder: str, children: list[Child], descriptors: Sequence[int]) -> None:
        """Each child gets two of the descriptors: one for its output, and one to keep open."""
        try:
            socket.send_fds(self._socket, [marshal.dumps((folder, children))], descriptors)
            if self._process.wait():
                raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        finally:
            self.discard()  # after Ctrl-C too: until it has forked, `kill` would not find it

    def discard(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


def start_early() -> None:
    _started_early.append(Forker())


def take() -> Forker:
    return _started_early.pop() if _started_early else Forker()


def discard_unused() -> None:
    while _started_early:
        _started_early.pop().discard()
