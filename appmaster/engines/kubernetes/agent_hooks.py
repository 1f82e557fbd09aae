"""What an agent does for its pod: output for `kubectl logs`, readiness for drains, and saving its logs."""

import asyncio
import fcntl
import logging
import os
import socket
import threading
from contextlib import closing, suppress
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from appmaster.engines.kubernetes import layout
from appmaster.errors import AppmasterError, UnavailableError
from appmaster.host.logs import LogId
from appmaster.link.address import Address
from appmaster.link.agent_config import AgentConfig

log = logging.getLogger(__name__)


class PodHooks:
    """`AgentHooks`. `keeper` is the file server that takes the logs, unless they are on the volume."""

    time_to_report = float(layout.TIME_TO_REPORT)

    def __init__(self, config: AgentConfig, runnable: str, keeper: Address | None) -> None:
        self._config, self._runnable, self._keeper = config, runnable, keeper
        self._printing: LogId | None = None
        self._listener: socket.socket | None = None
        self._saving = threading.Lock()  # so that saves are sent in the order of their content
        # A container runtime that stops reading must not stop the agent.
        os.set_blocking(1, False)
        with suppress(OSError):
            fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)

    def on_output(self, source: LogId, data: bytes) -> None:
        if source != self._printing:
            heading = f"==> {source.runnable}.{source.number}, attempt {source.attempt} <==\n"
            data, self._printing = b"\n" * bool(self._printing) + heading.encode() + data, source
        with suppress(OSError):
            os.write(1, data)

    def on_ready(self, is_ready: bool) -> None:
        loop = asyncio.get_running_loop()
        if is_ready and not self._listener:
            with suppress(OSError):  # the instance has the port, and then answers the probe itself
                family = socket.AF_INET6 if ":" in self._config.host else socket.AF_INET
                self._listener = socket.create_server((self._config.host, layout.READY_PORT), family=family)
                self._listener.setblocking(False)
                loop.add_reader(self._listener, _answer_probe, self._listener)
        elif self._listener and not is_ready:
            loop.remove_reader(self._listener)
            self._listener.close()
            self._listener = None

    def save_logs(self, timeout: float = 0) -> None:
        if not (self._keeper and self._printing):
            return
        until_it_answers = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            stop=stop_after_delay(timeout),
            wait=wait_fixed(0.5),
            reraise=True,
        )
        try:
            until_it_answers(self._send_logs, self._keeper)
        except AppmasterError as error:
            log.warning("its logs cannot be saved: %s", error)

    def _send_logs(self, keeper: Address) -> None:
        from appmaster.engines.kubernetes.file_client import FileClient, terminated
        from appmaster.engines.kubernetes.log_packing import pack

        with self._saving, closing(FileClient(keeper)) as files:
            data = terminated([pack(Path(self._config.logs))])
            files.ask("save-logs", self._config.id, self._runnable, data=data, timeout=8)


def _answer_probe(listener: socket.socket) -> None:
    with suppress(OSError):
        listener.accept()[0].close()
