"""Reading an application's state: from its master while it lives, and from its records afterwards."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from appmaster.client import results
from appmaster.client.connection import TIMEOUT, Connection, Deadline, EndedError, SilenceError, pause
from appmaster.client.observer import Observer
from appmaster.client.results import convert
from appmaster.core.types import Target
from appmaster.engines.engine import AppHandle, AppLocation
from appmaster.errors import StateLostError, UnavailableError, UsageError
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.version import PROTOCOL, VERSION

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.client.fetching import Fetch

BRIEF_QUEUE = 5.0  # a first master is awaited this long, before the application counts as queued


class Reader:
    """The calls of `Application` that change nothing.

    For a call that only reads, `timeout` bounds the wait for a master that does not answer.
    """

    def __init__(self, handle: AppHandle, observer: Observer | None = None) -> None:
        self._handle = handle
        self._observer = observer or Observer()
        self._master = Connection(handle, self._observer)
        self._served_ui = ""  # its URL

    @property
    def id(self) -> str:
        return self._handle.id

    @property
    def name(self) -> str:
        return self._handle.name

    @property
    def engine(self) -> str:
        return self._handle.engine

    def status(self, *, brief: bool = False, timeout: float | None = None) -> results.Status:
        """`brief` leaves out the instances."""
        request = pb.StatusRequest(brief=brief)
        try:
            status = self._queued(timeout_or_default(timeout)) or self._master.call(
                "GetStatus", request, timeout_or_default(timeout)
            )
        except EndedError as end:
            status = self._saved(end.where).status()
        if warning := version_warning(status):
            status.warnings.append(warning)
        return convert(status, results.Status)

    def watch(self, *, brief: bool = False, timeout: float | None = None) -> Iterator[results.Status]:
        """The status now and after each change, until the application ends or `timeout` has passed."""
        return self._watch(Deadline(timeout), brief=brief)

    def report(self, *, timeout: float | None = None) -> results.Report:
        """What is allocated and what is used."""
        try:
            report = self._master.call("GetReport", pb.Empty(), timeout_or_default(timeout))
        except EndedError as end:
            report = self._saved(end.where).report()
        return convert(report, results.Report)

    def nodes(self, *, timeout: float | None = None) -> results.Nodes:
        """The placement history."""
        try:
            nodes = self._master.call("GetNodes", pb.Empty(), timeout_or_default(timeout))
        except EndedError as end:
            nodes = self._saved(end.where).nodes()
        return convert(nodes, results.Nodes)

    def spec(self, *, timeout: float | None = None) -> dict[str, Any]:
        """The spec that it runs now, as it was written, with `--set` applied. `update` takes it back."""
        try:
            found = self._master.call("GetSpec", pb.Empty(), timeout_or_default(timeout))
        except EndedError as end:
            found = self._saved(end.where).spec()
        if scaled := " ".join(f"{name}={count}" for name, count in sorted(found.scaled.items())):
            self._observer.notice(f"it has been scaled since, which an update keeps: {scaled}")
        return msgspec.json.decode(found.json, type=dict[str, Any])

    def endpoints(self, service: str = "", *, timeout: float | None = None) -> list[str]:
        """`host:port` of each ready instance: for `web.http`, for every port of `web`, or for all."""
        return [str(endpoint) for endpoint in self.describe_endpoints(service, timeout=timeout)]

    def describe_endpoints(
        self, service: str = "", *, timeout: float | None = None
    ) -> list[results.Endpoint]:
        found = self._master.call(
            "GetEndpoints", pb.EndpointsRequest(service=service), timeout_or_default(timeout)
        )
        return [convert(endpoint, results.Endpoint) for endpoint in found.endpoints]

    def ui(self, *, port: int | None = None, timeout: float | None = None) -> str:
        """The dashboard's URL, with the token that opens its logs and events.

        On a cluster, after the end, or with a `port`, this process serves it on loopback until it exits.
        """
        if port is None and not self._served_ui:
            with suppress(EndedError):
                if not self._queued(timeout_or_default(timeout)):
                    url: str = self._master.call("GetDashboard", pb.Empty(), timeout_or_default(timeout)).url
                    if "#token=" in url:
                        return url
        if port or not self._served_ui:
            from appmaster.client.ui import serve

            self._served_ui = serve(self._handle, self._saved, port or 0)
        return self._served_ui

    @property
    def serves_ui(self) -> bool:
        """Whether the URL from `ui` needs this process."""
        return bool(self._served_ui)

    def get(self, instance: str, key: str, *, after: int | None = None, timeout: float | None = None) -> Any:
        """The `Property` that an instance has set. With `after`, wait for a version above that one.

        For a runnable or a range, it is `get_all`.
        """
        if Target.parse(instance).index is None:
            if after is not None:
                raise UsageError("`after` waits for one instance's property: name it like worker.0")
            return self.get_all(instance, key, timeout=timeout)
        request = pb.GetPropertyRequest(instance=instance, key=key, after=after)
        deadline = Deadline(timeout_or_default(timeout) if after is None else timeout)
        try:
            while True:
                self._master.reach(deadline.left)
                with suppress(SilenceError):
                    return convert(self._master.call_once("GetProperty", request, deadline), results.Property)
                if not deadline.left:
                    raise deadline.missed(f"a version of {key!r} above {after or 0} from {instance}")
        except EndedError as end:
            found = self._saved(end.where).get(instance, key)
            if after is not None and found.version <= after:
                raise
            return convert(found, results.Property)

    def get_all(
        self, target: str, key: str, *, timeout: float | None = None
    ) -> list[results.InstanceProperty]:
        """The property of each instance of a runnable or a range that has set it, with its `matrix`."""
        request, found, saved = pb.GetPropertiesRequest(target=target, key=key), [], None
        while True:
            try:
                if not saved:
                    page = self._master.call("GetProperties", request, timeout_or_default(timeout))
            except EndedError as end:
                saved = self._saved(end.where)
            if saved:
                page = saved.get_all(request)
            for each in page.properties:
                matrix = {name: each.matrix[name] for name in page.matrix_keys if name in each.matrix}
                found.append(results.InstanceProperty(each.instance, matrix, each.value, each.version))
            if not page.next_index:
                return found
            request.first_index = page.next_index

    def events(
        self, target: str = "all", *, follow: bool = False, timeout: float | None = None
    ) -> Iterator[results.Event]:
        """Every state change and its cause, oldest first. `follow` goes on until the application ends."""
        Target.parse(target)
        request = pb.EventsRequest(target=target, follow=follow)
        deadline = Deadline(timeout)

        def batches() -> Iterator[pb.Events]:
            try:
                while follow or not self._queued(deadline.left):
                    self._reach(deadline, follow)
                    with suppress(SilenceError):
                        yield from self._master.stream("StreamEvents", request, deadline)
                        return
                    self._check_time(deadline, follow)
            except EndedError as end:
                yield self._saved(end.where).events(Target.parse(target), request.after)

        for batch in batches():
            if batch.missing:
                self._observer.notice(batch.missing)
            for event in batch.events:
                request.after = event.sequence
                yield convert(event, results.Event)

    def fetch(self, instance: str, path: str | os.PathLike[str], *, timeout: float | None = None) -> bytes:
        """A file among the instance's outputs, or else in its working directory."""
        return b"".join(self.fetch_chunks(instance, path, timeout=timeout))

    def fetch_chunks(
        self, instance: str, path: str | os.PathLike[str], *, timeout: float | None = None
    ) -> Iterator[bytes]:
        return self._fetch(timeout).one_file(instance, os.fspath(path))

    def fetch_to(
        self,
        folder: str | os.PathLike[str],
        target: str = "all",
        *paths: str | os.PathLike[str],
        timeout: float | None = None,
    ) -> list[Path]:
        """Write `folder/<instance>/…`: the outputs, or these files and patterns. Returns what it wrote."""
        return self._fetch(timeout).to_folder(target, [os.fspath(each) for each in paths], Path(folder))

    def _fetch(self, timeout: float | None) -> Fetch:
        from appmaster.client.fetching import Fetch

        return Fetch(self._handle, self._master, self._observer, self._saved, timeout)

    def _watch(
        self, deadline: Deadline, *, brief: bool = True, master_timeout: float = math.inf
    ) -> Iterator[results.Status]:
        request = pb.StatusRequest(brief=brief)
        try:
            while True:
                if queued := self._queued(0):
                    yield convert(queued, results.Status)
                    self._queued(min(deadline.left, 1))
                else:
                    first = self._master.call("GetStatus", request, min(deadline.left, master_timeout))
                    with suppress(SilenceError):
                        for message in chain([first], self._master.stream("WatchStatus", request, deadline)):
                            status = convert(message, results.Status)
                            yield status
                            if status.ended:
                                return
                if not deadline.left:
                    return
        except EndedError as end:
            yield convert(self._saved(end.where).status(), results.Status)

    def _reach(self, deadline: Deadline, follow: bool) -> None:
        self._master.reach(deadline.left if follow else min(deadline.left, TIMEOUT))

    def _check_time(self, deadline: Deadline, follow: bool) -> None:
        if not deadline.left:
            raise deadline.missed(f"{self.name} to end" if follow else "the master's answer")

    def _await_end(self, deadline: Deadline) -> bool:
        """Whether the application ended completely before the deadline."""
        began = time.monotonic()
        while True:
            with suppress(UnavailableError):
                if not self._handle.locate().alive:
                    return True
            if not deadline.left:
                return False
            time.sleep(pause(time.monotonic() - began))

    def _queued(self, timeout: float) -> pb.Status | None:
        """The status of an application whose first master has yet to come, as on a full cluster."""
        began = time.monotonic()
        while (reason := self._master.queued()) is not None:
            waited = time.monotonic() - began
            if waited >= min(timeout, BRIEF_QUEUE):
                return pb.Status(
                    id=self.id, name=self.name, engine=self.engine, state="starting", reason=reason
                )
            time.sleep(pause(waited))
        return None

    def _saved(self, where: AppLocation) -> SavedViews:
        from appmaster.api.saved import SavedViews

        try:
            records = self._handle.records()
        except StateLostError as error:  # status, kill and prune must still work
            self._observer.notice(str(error))
            records = {}
        return SavedViews(self.id, self.name, self.engine, records, where.state, where.reason, where.ended_at)


def version_warning(status: pb.Status) -> str:
    """A warning if the master speaks another protocol version; otherwise empty."""
    if not status.master.pid or status.master.protocol == PROTOCOL:
        return ""
    theirs = status.master.version or "0.1"
    return (
        f"the master of {status.name} runs appmaster {theirs}, and this is "
        f"{'another build' if theirs == VERSION else VERSION}, so it cannot be updated from here. "
        "`stop` it, and `resume` it with the spec"
    )


def timeout_or_default(timeout: float | None) -> float:
    return TIMEOUT if timeout is None else timeout
