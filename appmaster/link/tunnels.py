"""Two-way streams between a master and an agent, for `exec` and `forward`.

The master orders one with `OpenExec` or `OpenForward`, and the agent dials it on its own channel. Each has
its own flow control, so a busy or stalled one holds up no order.
"""

from msgspec import Struct, msgpack

SERVICE = "appmaster.internal.Tunnels"
TUNNEL = f"/{SERVICE}/Tunnel"
LARGEST_PIECE = 256 << 10


class Piece(Struct, frozen=True, omit_defaults=True):
    """One message, either way. The agent's first has the ticket, and the error if nothing could be opened."""

    ticket: int = 0
    data: bytes = b""
    stderr: bytes = b""
    end: bool = False  # the sender has no more data, but still takes some
    terminal: tuple[int, int] | None = None  # its new rows and columns
    exit_status: int | None = None
    error: str = ""


decode_piece = msgpack.Decoder(Piece).decode
