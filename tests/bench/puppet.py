"""An agent without processes: every order takes effect at once."""

from msgspec.structs import replace

from appmaster.core.effects import Launch, Stop
from appmaster.core.events import AgentConnected, AttemptReported
from appmaster.core.types import Cause, Exit, Phase


class Puppet:
    def __init__(self, id: str) -> None:
        self.id = id
        self.attempts: dict[int, AttemptReported] = {}

    def describe(self) -> AgentConnected:
        return AgentConnected(self.id, tuple(self.attempts.values()))

    def obey(self, order: object) -> list[AttemptReported]:
        if isinstance(order, Launch):
            running = AttemptReported(
                self.id,
                order.serial,
                Phase.RUNNING,
                pid=100_000 + order.serial,
                ports={"http": 20_000 + order.serial % 10_000},
                workdir=f"/data/1/yarn/usercache/someone/appcache/{order.container}/work/{order.instance}",
                values_digest=order.values_digest,
            )
            ready = self.attempts[order.serial] = replace(running, phase=Phase.READY)
            return [running, ready]
        if isinstance(order, Stop) and order.serial in self.attempts:
            return [self.end(order.serial, Exit(Cause.STOPPED, 143))]
        return []

    def end(self, serial: int, exit: Exit) -> AttemptReported:
        return replace(self.attempts.pop(serial), phase=Phase.EXITED, exit=exit)
