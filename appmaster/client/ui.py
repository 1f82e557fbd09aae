"""The whole dashboard on this machine's loopback: from the master over gRPC, or from the records."""

import asyncio
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from appmaster.api.dashboard import public, routes
from appmaster.api.saved import SavedViews
from appmaster.api.usage import UsageTotals
from appmaster.api.views import Views
from appmaster.client.connection import Connection, EndedError
from appmaster.client.observer import Observer
from appmaster.core.types import AppState, Seconds
from appmaster.engines.engine import AppHandle, AppLocation
from appmaster.errors import AppmasterError
from appmaster.host.sockets import listen_on_loopback
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.web import server

_MASTER_TIMEOUT = 5.0  # the page gives up after 8 s
_ENDING_PAUSE = 2.0
_STORED_LOG_PAUSE = 10.0  # between two looks for the same output: each asks the cluster's servers


def serve(handle: AppHandle, load_saved: Callable[[AppLocation], SavedViews], port: int) -> str:
    """Returns the URL. It is served on threads of their own, as long as this process lives."""
    listener, token = listen_on_loopback(port), secrets.token_urlsafe(16)
    host, port = listener.getsockname()
    server.start(listener, _Dashboard(handle, load_saved).read, host=host, token=token, threads=16)
    return f"http://{host}:{port}/#token={token}"


class _Quiet(Observer):
    """The page itself shows that the master is away."""

    def notice(self, text: str) -> None:
        pass


class _Dashboard:
    def __init__(self, handle: AppHandle, load_saved: Callable[[AppLocation], SavedViews]) -> None:
        self._handle, self._load_saved = handle, load_saved
        self._master = Connection(handle, _Quiet())
        self._lock = threading.Lock()
        self._saved: tuple[AppLocation, _SavedSource] | None = None
        self._in_vain = LogQuery(), 0.0  # the last query for stored logs that found nothing, and when

    def read(self, path: str, query: str) -> routes.Content:
        try:
            if path.endswith("/ending"):
                return self._ending(path)
            content = self._ask_master(path, query)
        except EndedError as end:
            return asyncio.run(routes.read(self._saved_source(end.where), path, query))
        self._saved = None
        # The master reaches only live agents. What ran in a container that is gone, the engine has.
        if path == "/private/log" and not msgspec.json.decode(content.body)["cursors"]:
            with suppress(AppmasterError):
                return asyncio.run(routes.read_log(self._stored_logs, query))
        return content

    def _ask_master(self, path: str, query: str) -> routes.Content:
        page = self._master.call(
            "ReadDashboard", pb.DashboardRequest(path=path, query=query), _MASTER_TIMEOUT
        )
        return routes.Content(page.body, page.content_type)

    def _ending(self, path: str) -> routes.Content:
        """The end is in the records once the master has gone, so no request has to wait at the master."""
        if AppState(self._master.reach(_MASTER_TIMEOUT).state).ended:
            return self._ask_master(path, "")
        time.sleep(_ENDING_PAUSE)
        return routes.Content(b'{"ask_again_in": 0}')

    def _saved_source(self, where: AppLocation) -> "_SavedSource":
        with self._lock:
            if not (saved := self._saved) or saved[0] != where:
                saved = self._saved = where, _SavedSource(self._load_saved(where), self._stored_logs)
            return saved[1]

    async def _stored_logs(self, query: LogQuery) -> AsyncIterator[list[LogChunk]]:
        last, when = self._in_vain
        if query != last or time.monotonic() - when > _STORED_LOG_PAUSE:
            chunks = list(self._handle.logs(query, lambda warning: None))
            if not any(chunk.data for chunk in chunks):
                self._in_vain = query, time.monotonic()
            yield chunks


@dataclass
class _SavedSource:
    views: Views
    logs: Callable[[LogQuery], AsyncIterator[list[LogChunk]]]

    async def usage(self, since: Seconds) -> public.Json:
        return await public.usage(self.views, UsageTotals(), {}, ())

    async def wait_for_end(self) -> None:
        return None
