"""One server process. Its folder is all its state, so any process can control it, not only its parent."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from tests.cluster.hosts import Host

# A test server lives for minutes and shares two cores: start-up time counts, peak speed does not.
JAVA = [
    "java",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Xms32m",
    "-Djava.net.preferIPv4Stack=true",
]

# In the environment of a server and of all that it starts, with the server's folder as its value.
MARK = "APPMASTER_TEST_SERVER"


class Daemon:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"

    def define(self, command: list[str], environment: dict[str, str], endpoint: tuple[str, int]) -> None:
        """Record how to start the server, and the address that it listens on once it is up."""
        self.folder.mkdir(parents=True, exist_ok=True)
        environment = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", MARK: str(self.folder), **environment}
        (self.folder / "definition.json").write_text(json.dumps([command, environment, endpoint]))

    def place_on(self, machine: "Host") -> None:
        """From now on the server runs on that host, which must see the server's folder."""
        (self.folder / "machine.json").write_text(json.dumps([str(machine.lab.folder), machine.name]))

    def launch(self) -> None:
        """Start without waiting, so that several servers can start side by side."""
        assert self.process is None, f"{self.folder.name} is running already"
        command, environment, _ = self._definition
        if machine := self.machine:
            machine.spawn(*command, log=self.log, env=environment, cwd=self.folder)
            self._note_pid(_await_process(machine, command))
            return
        with self.log.open("ab") as log:
            child = psutil.Popen(
                command,
                env=environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._note_pid(child.pid)

    def start(self) -> None:
        self.launch()
        self.wait_until_listening()

    def wait_until_listening(self) -> None:
        self.wait_until(self._is_listening, f"listen on {self.address}")

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 240) -> None:
        """Fails at once, with the end of the log, if the server dies meanwhile."""
        deadline = time.monotonic() + timeout
        while not condition():
            if self.process is None or time.monotonic() > deadline:
                tail = self.log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{self.folder.name} did not {what}. The end of {self.log}:\n{tail}")
            time.sleep(0.1)

    def kill(self) -> None:
        """As kill -9, and returns once the ports are free. Safe to repeat."""
        if process := self.process:
            process.kill()
            wait_until_dead(process)

    def crash(self) -> None:
        """As the loss of its machine: what the server started, such as containers, dies with it."""
        self.kill()
        while survivors := self.offspring():
            # All are frozen first, or an agent could see its instance die, and report a crash.
            for step in (psutil.Process.suspend, psutil.Process.kill):
                for process in survivors:
                    with suppress(psutil.NoSuchProcess):
                        step(process)
            for process in survivors:
                wait_until_dead(process)

    def offspring(self) -> set[psutil.Process]:
        """The live processes that the server started, directly or not, orphans included."""
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == str(self.folder):
                    found |= {process, *process.children(recursive=True)}
        return found - {self.process}

    def restart(self) -> None:
        self.kill()
        self.start()

    def pause(self) -> None:
        """Freeze the server: its connections stay open and get no answer."""
        process = self.process

        def is_frozen() -> bool:
            with suppress(psutil.NoSuchProcess):  # a thread has ended
                threads = [psutil.Process(thread.id) for thread in process.threads()]
                return all(thread.status() == psutil.STATUS_STOPPED for thread in threads)
            return False

        process.suspend()
        self.wait_until(is_frozen, "freeze")  # a thread runs on until the signal reaches it

    def resume(self) -> None:
        self.process.resume()

    def listeners(self) -> set[tuple[str, int]]:
        """The TCP and UDP addresses that the server accepts traffic on."""
        with suppress(psutil.Error):
            if process := self.process:
                return {tuple(socket.laddr) for socket in process.net_connections() if not socket.raddr}
        return set()

    def network(self) -> AbstractContextManager[None]:
        """Sockets that are made in the block can reach the server's `endpoint`."""
        if not (machine := self.machine):
            return nullcontext()
        if not machine.process:
            raise ConnectionError(f"{machine.name} is powered off")
        return machine.network()

    @property
    def machine(self) -> "Host | None":
        """The separate host that the server runs on; None if it runs on this machine."""
        from tests.cluster.hosts import Lab

        with suppress(FileNotFoundError):
            lab, name = json.loads((self.folder / "machine.json").read_text())
            return Lab(Path(lab))[name]
        return None

    @property
    def endpoint(self) -> tuple[str, int]:
        return tuple(self._definition[2])

    @property
    def address(self) -> str:
        return "{}:{}".format(*self.endpoint)

    @property
    def process(self) -> psutil.Process | None:
        return recorded_process(self.folder)

    @property
    def _definition(self) -> list:
        return json.loads((self.folder / "definition.json").read_text())

    def _note_pid(self, pid: int) -> None:
        (self.folder / "pid").write_text(f"{pid} {_start_ticks(pid)}")

    def _is_listening(self) -> bool:
        if not self.machine:
            return self.endpoint in self.listeners()
        with suppress(OSError), self.network(), socket.create_connection(self.endpoint, timeout=5):
            return True
        return False


def _await_process(machine: "Host", command: list[str]) -> int:
    """The pid, on this machine, of a command that was just spawned on the host."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        for process in machine.processes():
            with suppress(psutil.Error):
                if process.cmdline() == command:
                    return process.pid
        time.sleep(0.02)
    raise RuntimeError(f"{command[-1]} did not start on {machine.name}")


def wait_until_dead(process: psutil.Process) -> None:
    while not has_ended(process):
        time.sleep(0.01)
    # Reaps our own child. Another's child is not ours to wait for: its parent may never reap it.
    with suppress(psutil.Error):
        process.wait(0)


def has_ended(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        # The first thread turns into a zombie while the others still hold the sockets.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    return True


def recorded_process(folder: Path) -> psutil.Process | None:
    """The process that the folder's `pid` file names, if that very one still runs."""
    with suppress(OSError, psutil.NoSuchProcess):
        pid, ticks = map(int, (folder / "pid").read_text().split())
        process = psutil.Process(pid)
        if _start_ticks(pid) == ticks and not has_ended(process):
            return process
    return None


def _start_ticks(pid: int) -> int:
    """Tells a process from a later one with its pid. Unlike a time of day, it survives a clock change."""
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])
