"""The private protocol between a master and its agents: MessagePack over gRPC. Agents always dial.

`LINK` is one stream each way, of lists of messages. The agent begins with `Hello` and the master with
`Welcome`. `UPLOAD` carries one bulk answer on a stream of its own, so that flow control on logs or a
file never holds up an order.

Both ends of `LINK` send `VERSION_METADATA`, and talk to nobody who has another protocol.
"""

from collections.abc import Iterable

from msgspec import Struct, msgpack

from appmaster.core.effects import Acknowledge, Define, Launch, Publish, Recall, Reload, Stop, Vacate
from appmaster.core.events import AgentConnected, AttemptReported
from appmaster.core.types import Consumption, InstanceId
from appmaster.host.file_pieces import Piece
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.spec.resources import Resources
from appmaster.version import PROTOCOL, VERSION

SERVICE = "appmaster.internal.Agents"
LINK = f"/{SERVICE}/Link"
UPLOAD = f"/{SERVICE}/Upload"
VERSION_METADATA = (("appmaster-protocol", str(PROTOCOL)), ("appmaster-version", VERSION))
MOST_LISTED = 16  # an agent that has run more instances than this is asked for every log


def other_version(metadata: Iterable[tuple[str, str | bytes]]) -> str:
    """The other end's version if it has another protocol; else empty."""
    theirs = dict(iter(metadata))  # gRPC's own type would pass for a mapping, which it is not
    return (
        ""
        if theirs.get("appmaster-protocol") == str(PROTOCOL)
        else str(theirs.get("appmaster-version", "0.1"))
    )


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Hello(Message, frozen=True):
    report: AgentConnected
    epoch: int = 0  # the highest that the agent has seen; a master below it is stale, and exits
    instances: tuple[InstanceId, ...] = ()  # those that it may have logs of, up to one past `MOST_LISTED`


class Welcome(Message, frozen=True):
    epoch: int  # the agent hangs up on one below the highest that it has seen


class Ping(Message, frozen=True):
    """Sent with `Hello`, then ten times a lease. Its echo renews the lease from `sent`, the agent's time."""

    sent: float


class Measure(Message, frozen=True):
    ticket: int


class Usage(Struct, frozen=True, array_like=True):
    """Of one attempt's whole process tree."""

    serial: int
    used: Resources = {}  # what is not measured yet is left out
    consumed: Consumption = Consumption()

    @property
    def peak_memory(self) -> int:
        return int(self.consumed.peak.get("memory", 0))


class Measured(Message, frozen=True):
    ticket: int
    usage: list[Usage]


class RunAction(Message, frozen=True):
    """Carry out an entry of the runnable's `commands`. It is always answered."""

    ticket: int
    serial: int
    name: str
    payload: bytes = b""
    timeout: float = 30.0


class ActionDone(Message, frozen=True):
    ticket: int
    reply: bytes = b""
    error: str = ""


class SendLogs(Message, frozen=True):
    """Upload logs until they, or with `follow` the stream, end."""

    ticket: int
    query: LogQuery


class SendFiles(Message, frozen=True):
    ticket: int
    workdir: str  # as the agent reported it
    patterns: tuple[str, ...]


class OpenExec(Message, frozen=True):
    """Dial a tunnel, and run a user's command at its end."""

    ticket: int
    serial: int
    command: tuple[str, ...]
    env: dict[str, str] = {}
    terminal: tuple[int, int] | None = None  # rows and columns; None for pipes


class OpenForward(Message, frozen=True):
    """Dial a tunnel, and connect it to this port of the agent's host."""

    ticket: int
    port: int


class CloseTunnel(Message, frozen=True):
    ticket: int


class Renew(Message, frozen=True):
    """Replace these private files: they hold credentials that are about to expire."""

    files: dict[str, bytes]


class Quit(Message, frozen=True):
    """The agent is no longer needed: finish the uploads, leave nothing behind, and exit."""


class Part(Struct, frozen=True, omit_defaults=True):
    """One message of an upload. The first is sent at once, and may hold just the ticket."""

    ticket: int
    logs: list[LogChunk] = []
    piece: Piece | None = None
    complete: bool = False  # after the last piece: a connection that breaks also just ends the upload
    error: str = ""


FromAgent = Hello | Ping | AttemptReported | Measured | ActionDone
_Order = Define | Launch | Recall | Reload | Stop | Publish | Acknowledge | Vacate
_Question = Measure | RunAction | SendLogs | SendFiles | OpenExec | OpenForward
ToAgent = Welcome | Ping | Renew | Quit | CloseTunnel | _Order | _Question

encode = msgpack.encode
decode_from_agent = msgpack.Decoder(list[FromAgent]).decode
decode_to_agent = msgpack.Decoder(list[ToAgent]).decode
decode_part = msgpack.Decoder(Part).decode
