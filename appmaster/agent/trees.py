"""Process trees: a process that the agent starts, and all its descendants, even daemonized ones.

The agent is a subreaper, so a process whose parent dies becomes its child. A tree is gone when its leader
and every orphan that it claims have been reaped. A child's pid is safe to signal until then.
"""

import asyncio
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from resource import struct_rusage

from appmaster.host import processes
from appmaster.host.processes import TREE_MARK, Process
from appmaster.spec.model import SHELLS

_REAPED_AT_ONCE = 100  # so that the master works on the first exits while the rest are collected


class Tree:
    def __init__(self, leader: "subprocess.Popen[bytes]", mark: str, owner: int, clues: list[str]) -> None:
        self.leader = leader
        self.mark = mark
        self.owner = owner  # the attempt's serial
        self.clues = clues  # a process with one of these files open belongs to this tree
        self.is_wrapped = False  # the leader is a container's runtime, and the user's program is its child
        self.sessions = {leader.pid}
        self.orphans: set[int] = set()
        self.gone: asyncio.Future[int] = asyncio.get_running_loop().create_future()  # the exit code
        # The kernel's figures for the processes that were reaped, and for all that those had waited for.
        self.reaped_cpu = 0.0  # seconds
        self.reaped_resident = 0  # the most bytes that any one of them had
        self._stop_signal = 0  # while set, what outlives the leader gets this signal instead of KILL
        self._signalled: set[int] = set()  # pids and negated process groups already sent the stop signal

    @property
    def roots(self) -> list[int]:
        return [self.leader.pid, *self.orphans] if self.leader.returncode is None else list(self.orphans)

    def has_exited(self) -> bool:
        """Whether the leader has exited, even if it is not reaped yet."""
        return self.leader.returncode is not None or bool(
            os.waitid(os.P_PID, self.leader.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        )

    def signal(self, number: int) -> None:
        """Signal only the user's program."""
        if self.leader.returncode is None:
            _send(self._program(), number)

    def terminate(self, number: int) -> None:
        """Ask the leader to stop, and later whatever outlives it.

        A server stops its own workers. A shell forwards no signals, so its whole group is signalled.
        """
        if self.leader.returncode is None:
            is_alone = not (self.orphans or processes.may_have_children(self.leader.pid))
            members, program = [] if is_alone else self._members(), self._program()
            self._stop_signal = number
            if not _is_shell(program):
                self._send_stop_signal(program)
            elif not self.is_wrapped:
                self._send_stop_signal(-program)
            else:  # the runtime is in the group too, and would pass the signal on a second time
                for pid in filter(self._is_in_group, (process.pid for process in members[1:])):
                    self._send_stop_signal(pid)

    def kill(self) -> None:
        self._stop_signal = 0
        for process in self._members():
            process.kill()

    def note_reaped(self, usage: struct_rusage) -> None:
        self.reaped_cpu += usage.ru_utime + usage.ru_stime
        self.reaped_resident = max(self.reaped_resident, usage.ru_maxrss << 10)

    def end_orphans(self) -> None:
        if not self._stop_signal:
            self.kill()
            return
        for pid in self.orphans - self._signalled:
            if -os.getpgid(pid) not in self._signalled:
                self._send_stop_signal(-pid if _is_shell(pid) and os.getpgid(pid) == pid else pid)

    def _program(self) -> int:
        """A runtime's other children, which serve the image's files, have process groups of their own."""
        family = processes.family([self.leader.pid]) if self.is_wrapped else []
        return next(filter(self._is_in_group, (process.pid for process in family[1:])), self.leader.pid)

    def _is_in_group(self, pid: int) -> bool:
        with suppress(ProcessLookupError):
            return os.getpgid(pid) == self.leader.pid
        return False

    def _send_stop_signal(self, target: int) -> None:
        self._signalled.add(target)
        _send(target, self._stop_signal)

    def _members(self) -> list[Process]:
        # Once their parents are dead, the session may be all that ties these processes to the tree.
        members = processes.family(self.roots)
        self.sessions.update(process.session for process in members)
        return members


class Trees:
    def __init__(self, prefix: str, work: Sequence[str]) -> None:
        self._work = tuple(f"{folder}/" for folder in work)  # each folder in these is one instance's alone
        self._prefix = prefix  # of this agent's marks
        self._numbers = count(1)
        self._by_mark: dict[str, Tree] = {}
        self._by_clue: dict[str, Tree] = {}
        self._leaders: dict[int, Tree] = {}
        self._orphans: dict[int, Tree] = {}
        self._strays: set[int] = set()  # orphans that no tree claims
        self._ending: set[Tree] = set()  # trees whose leader has been reaped
        self.spared = 0  # a master that we restarted is our child, and in no tree

    def spawn(
        self,
        owner: int,
        argv: Sequence[str],
        environment: Mapping[str, str],
        folder: str,
        streams: tuple[int, int, int],
    ) -> Tree:
        mark = f"{self._prefix}{next(self._numbers)}"
        leader = subprocess.Popen(
            argv,
            env={**environment, TREE_MARK: mark},
            cwd=folder,
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            start_new_session=True,
        )
        clues = [f"pipe:[{os.fstat(streams[1]).st_ino}]"]
        if folder.startswith(self._work) and folder not in self._by_clue:
            clues.append(folder)
        tree = Tree(leader, mark, owner, clues)
        self._by_clue.update(dict.fromkeys(clues, tree))
        self._by_mark[mark] = self._leaders[leader.pid] = tree
        return tree

    def reap(self) -> None:
        """Collect dead children, end what their trees left behind, and announce the trees that are gone."""
        with suppress(ChildProcessError):
            for _ in range(_REAPED_AT_ONCE):
                if not (dead := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
                    break
                tree = self._tree_of_dead(dead.si_pid)
                pid, status, usage = os.wait4(dead.si_pid, 0)
                self._note_exit(pid, status)
                if tree:
                    tree.note_reaped(usage)
            else:
                asyncio.get_running_loop().call_soon(self.reap)
        if self._ending or self._strays:
            self.adopt()
        for tree in list(self._ending):
            if tree.orphans:
                tree.end_orphans()
            else:
                self._ending.remove(tree)
                del self._by_mark[tree.mark]
                for clue in tree.clues:
                    self._by_clue.pop(clue, None)
                tree.gone.set_result(tree.leader.returncode)

    def kill_all(self) -> None:
        """Blocks until nothing is alive, strays included."""
        me = os.getpid()
        processes.kill_all(lambda: processes.family(set(processes.children(me, me)) - {self.spared}))
        self.reap()

    def adopt(self) -> None:
        """Give each new orphan to its tree."""
        me = os.getpid()
        for pid in set(processes.children(me, me)).difference(self._leaders, self._orphans):
            orphan = processes.inspect(pid)
            if orphan is None or pid == self.spared or not orphan.kill(0):
                continue
            mark = processes.variable(pid, TREE_MARK)
            if tree := self._by_mark.get(mark) or self._guess_tree(orphan):
                self._strays.discard(pid)
                self._orphans[pid] = tree
                tree.orphans.add(pid)
                continue
            self._strays.add(pid)
            if mark.startswith(self._prefix) or not self._by_mark:  # its tree has ended
                for process in processes.family([pid]):
                    process.kill()

    def _guess_tree(self, orphan: Process) -> Tree | None:
        """Guess the tree of an orphan that has cleared or overwritten its environment."""
        if tree := self._leaders.get(orphan.session):
            return tree
        for tree in self._ending:
            if orphan.session in tree.sessions:
                return tree
        for file in processes.open_files(orphan.pid):
            if tree := self._by_clue.get(file):
                return tree
        # If only one attempt is running, the orphan belongs either to that attempt or to an ended one.
        trees = iter(self._by_mark.values())
        oldest = next(trees, None)
        return oldest if oldest and all(tree.owner == oldest.owner for tree in trees) else None

    def _tree_of_dead(self, pid: int) -> Tree | None:
        """Call it before the process is reaped: one that died with its parent was never adopted."""
        if tree := self._leaders.get(pid) or self._orphans.get(pid):
            return tree
        orphan = None if pid == self.spared or pid in self._strays else processes.inspect(pid)
        return self._guess_tree(orphan) if orphan else None

    def _note_exit(self, pid: int, status: int) -> None:
        if tree := self._leaders.pop(pid, None):
            code = os.waitstatus_to_exitcode(status)
            tree.leader.returncode = code if code >= 0 else 128 - code
            self._ending.add(tree)
        elif tree := self._orphans.pop(pid, None):
            tree.orphans.remove(pid)
        else:
            self._strays.discard(pid)


def _send(target: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _is_shell(pid: int) -> bool:
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")) in SHELLS
    except OSError:
        return False
