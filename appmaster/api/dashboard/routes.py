"""Which URL gives which view, for a live application and an ended one alike."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, NamedTuple, Protocol
from urllib.parse import parse_qsl

import msgspec

from appmaster.api.dashboard import private, public
from appmaster.api.views import Views
from appmaster.core.types import InstanceId, Seconds
from appmaster.errors import NotFoundError, UsageError
from appmaster.link.log_chunks import LogChunk, LogQuery

ReadLogs = Callable[[LogQuery], AsyncIterator[list[LogChunk]]]
Natural = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


class Content(NamedTuple):
    body: bytes
    type: str = "application/json"


class Source(Protocol):
    views: Views

    async def usage(self, since: Seconds) -> public.Json: ...

    async def wait_for_end(self) -> Seconds | None:
        """Returns None at the end, or earlier with the pause after which the page is to ask again."""

    @property
    def logs(self) -> ReadLogs: ...


class _UrlQuery(msgspec.Struct):
    instance: str = ""
    attempt: Natural | None = None
    after: Natural = 0
    since: float = 0.0
    cursors: str = "{}"


async def read(source: Source, path: str, query: str) -> Content:
    """Whoever calls this has checked that the reader may see what is under /private/."""
    if path == "/private/log":
        return await read_log(source.logs, query)
    return Content(msgspec.json.encode(await _view(source, path, _parse(query))))


async def read_log(read_logs: ReadLogs, query: str) -> Content:
    given = _parse(query)
    try:
        cursors = msgspec.json.decode(given.cursors, type=dict[Natural, Natural])
    except msgspec.DecodeError as error:
        raise UsageError(f"cursors: {error}") from None
    log = await private.log(read_logs, InstanceId.parse(given.instance), given.attempt, cursors)
    return Content(msgspec.json.encode(log))


def _parse(query: str) -> _UrlQuery:
    try:
        return msgspec.convert(dict(parse_qsl(query)), _UrlQuery, strict=False)
    except msgspec.DecodeError as error:
        raise UsageError(str(error)) from None


async def _view(source: Source, path: str, query: _UrlQuery) -> public.Json:
    views = source.views
    match path:
        case "/public/state":
            return await public.state(views)
        case "/public/usage":
            return await source.usage(query.since)
        case "/public/ending" | "/private/ending":
            if (pause := await source.wait_for_end()) is not None:
                return {"ask_again_in": pause}
            reasons = await private.reasons(views) if path == "/private/ending" else None
            return {"state": await public.state(views), "reasons": reasons}
        case "/private/reasons":
            return await private.reasons(views)
        case "/private/instance":
            return await private.instance(views, InstanceId.parse(query.instance), query.after)
    raise NotFoundError("there is no such page; there are / and /metrics")
