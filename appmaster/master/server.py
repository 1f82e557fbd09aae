"""The gRPC server: our service, the agents' links, reflection and health."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from appmaster.api.codes import code_of
from appmaster.engines.allocator import MasterHost
from appmaster.errors import AppmasterError, UnavailableError, VersionError
from appmaster.link import channels
from appmaster.link.address import Address
from appmaster.master.agents import Agents
from appmaster.master.service import Service
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.version import VERSION

_SERVICE = pb.DESCRIPTOR.services_by_name["AppMaster"]
Context = grpc.aio.ServicerContext[Any, Any]


async def start(host: MasterHost, service: Service, agents: Agents) -> tuple[grpc.aio.Server, Address]:
    methods = {method.name: _handler(service, method) for method in _SERVICE.methods}
    server = grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler(_SERVICE.full_name, methods),
            agents.handler(),
            service.tunnels.handler(),
        ],
        options=channels.SERVING,
    )
    checks = health.aio.HealthServicer()
    await checks.set(_SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        (_SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME), server
    )
    address = _listen(server, host)
    await server.start()
    return server, address


def _listen(server: grpc.aio.Server, host: MasterHost) -> Address:
    if host.socket:
        address = Address(f"unix:{host.socket}")
        channels.listen(server, address)
        return address
    if host.fixed_port:
        channels.listen(server, Address(f"[::]:{host.fixed_port}", host.key_file))
        return Address(f"{host.host}:{host.fixed_port}", host.key_file)
    first, last = host.port_range or (0, 0)
    for port in range(first, last + 1):
        try:
            port = channels.listen(server, Address(f"{host.listen_on or host.host}:{port}", host.key_file))
        except RuntimeError:
            continue
        return Address(f"{host.host}:{port}", host.key_file)
    raise UnavailableError(f"the master can listen on no port of {host.host} from {first} to {last}")


def _handler(service: Service, method: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
    """The method `GetStatus` is `service.get_status`; our errors become status codes."""
    serve: Callable[[Any], Any] = getattr(service, re.sub("(?<=.)(?=[A-Z])", "_", method.name).lower())

    async def once(request: Any, context: Context) -> Any:
        try:
            _check_fields(request)
            return await serve(request)
        except AppmasterError as error:
            await _abort(context, error)

    async def stream(request: Any, context: Context) -> AsyncIterator[Any]:
        try:
            if not method.client_streaming:
                _check_fields(request)
            async with aclosing(serve(request)) as responses:
                async for response in responses:
                    yield response
        except AppmasterError as error:
            await _abort(context, error)

    sides = ("stream" if many else "unary" for many in (method.client_streaming, method.server_streaming))
    make: Callable[..., grpc.RpcMethodHandler[Any, Any]] = getattr(
        grpc, f"{'_'.join(sides)}_rpc_method_handler"
    )
    request = getattr(pb, method.input_type.name)
    return make(stream if method.server_streaming else once, request.FromString, _encode)


def _encode(response: Message | bytes) -> bytes:
    """A response that can be large comes encoded already."""
    return response if isinstance(response, bytes) else response.SerializeToString()


def _check_fields(request: Any) -> None:
    """Refuse fields from a later version: protobuf would ignore them, and half the request with them."""
    if len(unknown := UnknownFieldSet(request)):
        raise VersionError(
            f"the master runs appmaster {VERSION}, which does not know field {unknown[0].field_number} of "
            f"{request.DESCRIPTOR.name}; `stop` and `resume` give it the caller's version"
        )


async def _abort(context: Context, error: AppmasterError) -> None:
    # The message travels in a header, and clients drop a call whose headers exceed 8 kB.
    await context.abort(code_of(error), str(error).encode()[:2000].decode(errors="ignore"))
