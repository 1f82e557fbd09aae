"""Serves the volume to clients, and takes the logs of agents that end.

It runs inside the master. While there is no master, a client starts it in a pod of its own.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc
from msgspec import convert, msgpack

from appmaster.api.codes import code_of
from appmaster.engines.kubernetes import layout
from appmaster.engines.kubernetes.file_client import METHOD, FileStatus
from appmaster.errors import AppmasterError, RefusedError, UnavailableError
from appmaster.host.logs import list_logs
from appmaster.link import channels
from appmaster.link.address import Address
from appmaster.link.log_chunks import LogQuery
from appmaster.link.logs import read_chunks
from appmaster.packaging.folder_store import FolderStore

_IDLE = 60.0  # seconds after which a pod that only serves files ends
SaveLogs = Callable[[str, str, bytes], None]  # takes a pod's name, its runnable and its packed logs


class FileServer:
    def __init__(self, save_logs: SaveLogs | None = None) -> None:
        self.last_used = time.monotonic()
        self._volume, self._save_logs = FolderStore(layout.VOLUME), save_logs
        _, service, method = METHOD.split("/")
        handler: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_stream_rpc_method_handler(self._serve)
        self._server = grpc.server(
            ThreadPoolExecutor(8),
            [grpc.method_handlers_generic_handler(service, {method: handler})],
            options=channels.SERVING,
        )
        channels.listen(self._server, Address(f"[::]:{layout.FILES_PORT}", f"{layout.GIVEN}/{layout.KEY}"))
        self._server.start()

    def _serve(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            for reply in self._answer(msgpack.decode(next(requests)), self._upload(requests)):
                self.last_used = time.monotonic()
                yield msgpack.encode(reply)
        except AppmasterError as error:
            context.abort(code_of(error), str(error)[:2000])

    def _upload(self, requests: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in requests:
            self.last_used = time.monotonic()
            if not chunk:
                return
            yield chunk
        raise UnavailableError("the upload has broken off")

    def _answer(self, request: list[Any], data: Iterator[bytes]) -> Iterator[Any]:
        volume = self._volume
        match request:
            case ["ping"]:
                yield None
            case ["stat", name]:
                yield (status := volume.stat(name)) and FileStatus(status.modification_time)
            case ["list", name]:
                yield {
                    each: FileStatus(status.modification_time) for each, status in volume.list(name).items()
                }
            case ["read", name, start]:
                yield from volume.read(name, start)
            case ["write", name, replace]:
                volume.write(name, data, replace=replace)
                yield None
            case ["delete", name]:
                volume.delete(name)
                yield None
            case ["logs", name, query]:
                for pod in volume.list(name):
                    folder = Path(volume.url(name), pod)
                    yield from read_chunks(folder, list_logs(folder), convert(query, LogQuery))
            case ["save-logs", pod, runnable] if self._save_logs:
                self._save_logs(pod, runnable, b"".join(data))
                yield None
            case _:
                raise RefusedError(f"this version of appmaster cannot {request[0]} files")


def serve_until_idle() -> NoReturn:
    server = FileServer()
    while (left := server.last_used + _IDLE - time.monotonic()) > 0:
        time.sleep(left)
    os._exit(0)
