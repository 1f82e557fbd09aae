"""A real agent under a master that does only what a test tells it to."""

import itertools
import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import psutil
from msgspec import json

from appmaster.core.effects import Define, Launch
from appmaster.core.events import AttemptReported
from appmaster.core.types import InstanceId, Phase
from appmaster.host.files import write_atomically
from appmaster.host.logs import list_logs
from appmaster.link import messages
from appmaster.link.address import Address
from appmaster.link.agent_config import AgentConfig
from appmaster.link.channels import SERVING
from appmaster.link.log_chunks import LogQuery
from appmaster.link.logs import read_chunks
from appmaster.spec.loader import load
from tests.support import wait_until


class ScriptedMaster:
    def __init__(self, epoch=1, version=messages.VERSION_METADATA):
        self.version = version
        self.epoch = epoch
        self.echo = True
        self.hellos = []
        self.reports = {}  # the latest, by serial
        self.answers = {}  # by ticket
        self.uploads = {}  # the parts so far, by ticket
        self.ended_uploads = set()
        self.reading = threading.Event()
        self.reading.set()
        self._outbox = queue.Queue()
        methods = {
            "Link": grpc.stream_stream_rpc_method_handler(
                self._serve, messages.decode_from_agent, messages.encode
            ),
            "Upload": grpc.stream_unary_rpc_method_handler(self._receive, messages.decode_part),
        }
        handler = grpc.method_handlers_generic_handler(messages.SERVICE, methods)
        self._server = grpc.server(ThreadPoolExecutor(8), [handler], options=SERVING)
        self.address = Address(f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}")
        self._server.start()

    def send(self, *messages):
        wait_until(lambda: self.hellos, "the agent to connect")
        self._outbox.put(list(messages))

    def close(self):
        self.reading.set()
        self._server.stop(0).wait()

    def _serve(self, batches, context):
        context.send_initial_metadata(self.version)
        outbox = self._outbox = queue.Queue()
        outbox.put([messages.Welcome(self.epoch)])
        context.add_callback(lambda: outbox.put(None))
        threading.Thread(target=self._read, args=(batches, outbox), daemon=True).start()
        return iter(outbox.get, None)

    def _read(self, batches, outbox):
        with suppress(grpc.RpcError):
            for message in itertools.chain.from_iterable(batches):
                if isinstance(message, messages.Hello):
                    self.reports |= {report.serial: report for report in message.report.attempts}
                    self.hellos.append(message)
                elif isinstance(message, AttemptReported):
                    self.reports[message.serial] = message
                elif not isinstance(message, messages.Ping):
                    self.answers[message.ticket] = message
                elif self.echo:
                    outbox.put([message])

    def _receive(self, parts, context):
        for part in parts:
            self.uploads.setdefault(part.ticket, []).append(part)
            self.reading.wait()
        self.ended_uploads.add(part.ticket)
        return b""


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.master = None
        self.guard = None
        self._numbers = itertools.count(1)
        self.replace_master(1)

    def start(self, prelude="", **settings):
        """`prelude` is shell code that runs before the agent does."""
        defaults = {"id": "a1", "app_id": "app-1", "host": "127.0.0.1", "lease": 600.0}
        config = AgentConfig(**defaults | {"environment": {"PATH": os.environ["PATH"]}} | settings)
        (self.folder / "agent.json").write_bytes(config.encode())
        program = (
            "import appmaster.bootstrap.agent as a, appmaster.engines.yarn.node as n;"
            "a.run(a.Path('agent.json'), None, n.open_register)"
        )
        command = [sys.executable, "-c", program]
        self.guard = psutil.Popen(
            ["sh", "-c", f'{prelude}\nexec "$@"', "sh", *command],
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        return self

    @property
    def agent(self):
        wait_until(lambda: self.master.hellos, "the agent to connect")
        return self.guard.children()[0]

    def replace_master(self, epoch):
        if self.master:
            self.master.close()
        self.master = ScriptedMaster(epoch)
        write_atomically(self.folder / "master.json", json.encode(self.master.address))

    def orders(self, runnable, **launch):
        """To run a runnable, given as in a spec or by its command alone. Its name is `w`."""
        serial = next(self._numbers)
        if isinstance(runnable, str | list):
            runnable = {"command": runnable}
        if isinstance(runnable, dict):
            runnable = load({"name": "app", "runnables": {"w": runnable}}).runnables["w"]
        fields = {"container": f"c{serial}", "instance": InstanceId("w", serial), "attempt": 1} | launch
        return (
            Define("a1", f"r{serial}", runnable),
            Launch("a1", serial, revision=f"r{serial}", count=1, run_id="r-0", log_level="INFO", **fields),
        )

    def launch(self, runnable, **launch):
        orders = self.orders(runnable, **launch)
        self.master.send(*orders)
        return orders[1].serial

    def run(self, runnable, **launch):
        """Returns its `Exit` and its output."""
        serial = self.launch(runnable, **launch)
        return self.exit(serial), self.output(serial).decode(errors="replace")

    def report(self, serial, condition):
        def find():
            report = self.master.reports.get(serial)
            return report and condition(report) and report

        return wait_until(find, f"a report on attempt {serial}")

    def reach(self, serial, phase=Phase.READY):
        report = self.report(serial, lambda report: report.phase >= phase)
        assert report.phase == phase, report
        return report

    def exit(self, serial):
        return self.reach(serial, Phase.EXITED).exit

    def ask(self, kind, *arguments):
        ticket = next(self._numbers)
        self.master.send(kind(ticket, *arguments))
        return ticket

    def answer(self, kind, *arguments):
        ticket = self.ask(kind, *arguments)
        return wait_until(lambda: self.master.answers.get(ticket), f"an answer to {kind.__name__}")

    def chunks(self, serial):
        logs = {
            log: offsets for log, offsets in list_logs(self.folder / "logs").items() if log.serial == serial
        }
        return list(read_chunks(self.folder / "logs", logs, LogQuery()))

    def output(self, serial):
        return b"".join(chunk.data for chunk in self.chunks(serial))

    def lines(self, serial, count):
        """Wait until it has printed this many lines."""
        wait_until(lambda: self.output(serial).count(b"\n") >= count, f"{count} lines of output")
        return self.output(serial).decode().splitlines()

    def processes(self, serial, count):
        """Those whose pids it prints, one a line."""
        return [psutil.Process(int(line)) for line in self.lines(serial, count)]

    def close(self):
        if self.guard and self.guard.poll() is None:
            self.guard.terminate()
            self.guard.wait(30)
        self.master.close()


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def python(code):
    return [sys.executable, "-S", "-uc", code]


def daemon(prefix="", redirect=""):
    """Shell code for an orphan that ignores TERM, and prints its pid once it is what it is meant to be."""
    return f"""({prefix} /bin/sh -c 'trap "" TERM; echo $$; exec /bin/sleep 600 {redirect}' &)\n"""


# Each has one tie left to its attempt: the mark, the session, the output pipe, the working directory.
CLAIMABLE = (
    daemon("cd /; setsid", ">&- 2>&-")
    + daemon("cd /; env -i", ">&- 2>&-")
    + daemon("cd /; env -i setsid")
    + daemon("env -i setsid", ">&- 2>&-")
)
UNCLAIMABLE = daemon("cd /; env -i setsid", ">&- 2>&-")
