"""Reaching a master: over a Unix socket that only the user can enter, or over mutual TLS."""

from pathlib import Path

import grpc

from appmaster.link.address import TLS_NAME
from appmaster.link.address import Address as Address

MAX_ANSWER = 256 << 20
MAX_REQUEST = 32 << 20  # twice the largest spec; gRPC refuses more before the master holds it
# gRPC lets a stream's window grow to many MB, which every stalled reader would then hold in the master or
# in an agent's container. These have a fixed one.
_FIXED_WINDOW = (("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 512 << 10))
SERVING = (
    *_FIXED_WINDOW,
    ("grpc.max_receive_message_length", MAX_REQUEST),
    ("grpc.so_reuseport", 0),
    # All agents dial a new master at once. By default, gRPC cancels calls at random once 1,000 wait,
    # and any call that has waited for 30 s.
    ("grpc.server_max_unrequested_time_in_server", 600),
    ("grpc.server.max_pending_requests", 200_000),
    ("grpc.server.max_pending_requests_hard_limit", 200_000),
    # A client that has vanished, as a laptop does when it sleeps, must not keep its `exec` alive.
    ("grpc.keepalive_time_ms", 300_000),
    ("grpc.keepalive_timeout_ms", 60_000),
)
_DIALING = (
    ("grpc.max_receive_message_length", MAX_ANSWER),
    ("grpc.enable_http_proxy", 0),
    ("grpc.ssl_target_name_override", TLS_NAME),
    # Without this, a new channel inherits the back-off of an old one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
)


def open_channel(address: Address) -> grpc.Channel:
    # A stream is read by its caller's thread, which saves a hand-over for each message, and idle wake-ups.
    options = (*_DIALING, ("SingleThreadedUnaryStream", 1))
    if not address.key_file:
        return grpc.insecure_channel(address.target, options)
    return grpc.secure_channel(address.target, _credentials(address), options)


def open_async_channel(address: Address) -> grpc.aio.Channel:
    if not address.key_file:
        return grpc.aio.insecure_channel(address.target, _DIALING + _FIXED_WINDOW)
    return grpc.aio.secure_channel(address.target, _credentials(address), _DIALING + _FIXED_WINDOW)


def listen(server: grpc.Server | grpc.aio.Server, address: Address) -> int:
    """Returns the port; raises RuntimeError if the address is taken."""
    if address.target.startswith("unix:"):
        return server.add_insecure_port(address.target)
    pem = Path(address.key_file).read_bytes()
    credentials = grpc.ssl_server_credentials([(pem, pem)], pem, require_client_auth=True)
    return server.add_secure_port(address.target, credentials)


def _credentials(address: Address) -> grpc.ChannelCredentials:
    pem = Path(address.key_file).read_bytes()
    return grpc.ssl_channel_credentials(pem, pem, pem)
