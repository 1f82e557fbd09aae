"""What an engine may have each agent do for its allocation. With hooks, an agent takes TERM as notice."""

from typing import Protocol

from appmaster.host.logs import LogId


class AgentHooks(Protocol):
    time_to_report: float  # seconds to wait for a master, once the attempts have ended after a TERM

    def on_output(self, source: LogId, data: bytes) -> None: ...

    def on_ready(self, is_ready: bool) -> None:
        """Whether any attempt here is ready now."""

    def save_logs(self, timeout: float = 0) -> None:
        """The agent is about to end. This may block, and may be called again.

        It tries once, and then for `timeout` seconds.
        """
