"""`appmaster.v1.AppMaster`: each method turns a message into a request or a reading, and nothing more."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from appmaster.api.endpoints import endpoints_of
from appmaster.core import events, plans, prefetch
from appmaster.core.records import decode
from appmaster.core.types import InstanceId, Target
from appmaster.errors import NotFoundError, RefusedError, UsageError, VersionError
from appmaster.host.tasks import background
from appmaster.link.log_chunks import LogQuery
from appmaster.master import files
from appmaster.master.commands import CommandRouter
from appmaster.master.live_views import LiveViews
from appmaster.master.tunnels import Tunnels
from appmaster.master.web.port import WebPort
from appmaster.spec.model import Spec
from appmaster.v1 import appmaster_pb2 as pb
from appmaster.version import PROTOCOL, VERSION


class Service:
    def __init__(self, views: LiveViews, web: WebPort) -> None:
        self._web = web
        self._views, self._loop, self._app = views, views.loop, views.app
        self._commands = CommandRouter(views.app, views.agents)
        self.tunnels = Tunnels(views.loop, views.agents)
        self._log_level_task: asyncio.Task[None] | None = None

    async def get_status(self, request: pb.StatusRequest) -> bytes:
        return await self._views.encoded_status(brief=request.brief)

    def watch_status(self, request: pb.StatusRequest) -> AsyncIterator[bytes]:
        return self._views.watch(brief=request.brief)

    async def get_report(self, _: pb.Empty) -> pb.Report:
        return await self._views.report()

    async def get_endpoints(self, request: pb.EndpointsRequest) -> pb.Endpoints:
        return endpoints_of(self._app, request.service)

    async def get_agents(self, _: pb.Empty) -> pb.Agents:
        coming = {each.agent for each in self._app.running.containers.values() if not each.agent_seen}
        return pb.Agents(ids=coming.union(link.agent for link in self._views.agents.links.values()))

    async def get_nodes(self, _: pb.Empty) -> pb.Nodes:
        return self._views.nodes()

    async def get_dashboard(self, _: pb.Empty) -> pb.Dashboard:
        url, token = self._views.web_url, self._views.web_token
        return pb.Dashboard(url=f"{url}#token={token}" if token else url)

    async def read_dashboard(self, request: pb.DashboardRequest) -> pb.DashboardContent:
        body, kind = await self._web.read(request.path, request.query)
        return pb.DashboardContent(body=body, content_type=kind)

    async def get_spec(self, _: pb.Empty) -> pb.SpecDocument:
        return self._views.spec()

    def stream_events(self, request: pb.EventsRequest) -> AsyncIterator[pb.Events]:
        return self._views.stream_events(
            Target.parse(request.target or "all"), request.after, follow=request.follow
        )

    async def stream_logs(self, request: pb.LogsRequest) -> AsyncIterator[pb.Logs]:
        target = Target.parse(request.target or "all")
        if not request.cursors:  # a resumed stream may name a runnable that an update has removed
            self._app.running.select(Target(target.runnable))
        attempt = request.attempt if request.HasField("attempt") else None
        tail = request.tail if request.HasField("tail") else None
        cursors = dict(request.cursors)
        query = LogQuery(target, attempt, request.follow, cursors, request.timed, tail, request.since)
        async for batch in self._views.logs(query):
            logs = pb.Logs()
            for chunk in batch:
                name, index = chunk.instance
                logs.chunks.add(
                    runnable=name,
                    index=index,
                    attempt=chunk.attempt,
                    serial=chunk.serial,
                    offset=chunk.offset,
                    data=chunk.data,
                    time=chunk.time,
                    skipped=chunk.skipped,
                    unfinished=chunk.unfinished,
                    ended=chunk.ended,
                )
            yield logs

    def fetch(self, request: pb.FetchRequest) -> AsyncIterator[pb.FileChunk]:
        target = Target(*InstanceId.parse(request.instance))
        return files.serve(
            self._views,
            target,
            lambda fetcher: (pb.FileChunk(data=each) for each in fetcher.one_file(request.path)),
        )

    def fetch_files(self, request: pb.FetchFilesRequest) -> AsyncIterator[pb.FilePiece]:
        target = Target.parse(request.target or "all")
        return files.serve(
            self._views, target, lambda fetcher: fetcher.files(list(request.paths), request.after)
        )

    async def scale(self, request: pb.ScaleRequest) -> pb.Status:
        if both := set(request.counts) & set(request.changes):
            raise UsageError(f"{min(both)} has both a count and a change")
        counts = {name: events.Count(count) for name, count in request.counts.items()}
        counts |= {name: events.Count(change, relative=True) for name, change in request.changes.items()}
        return await self._change(events.ScaleRequested(counts, request_id=request.request_id))

    async def remove(self, request: pb.TargetRequest) -> pb.Status:
        return await self._change(
            events.RemoveRequested(Target.parse(request.target), request_id=request.request_id)
        )

    async def restart(self, request: pb.TargetRequest) -> pb.Status:
        return await self._change(
            events.RestartRequested(Target.parse(request.target), request_id=request.request_id)
        )

    async def stop(self, request: pb.StopRequest) -> pb.Status:
        return await self._change(
            events.StopRequested(request.reason[:1000]) if request.reason else events.StopRequested()
        )

    async def prepare_for_kill(self, _: pb.Empty) -> pb.Empty:
        await self._web.prepare_for_kill()
        return pb.Empty()

    async def update(self, request: pb.UpdateRequest) -> pb.Plan:
        if request.protocol != PROTOCOL:
            raise VersionError(
                f"the master runs appmaster {VERSION}, and could misread a spec from another version: "
                "update with that version, or `stop` and `resume` with the spec"
            )
        try:
            spec = decode(request.spec, Spec)
        except msgspec.DecodeError as error:
            raise UsageError(f"the spec is not as `appmaster update` sends it: {error}") from None
        last = self._app.update
        change = events.UpdateRequested(spec, request.drop_overrides, request_id=request.request_id)
        repeated = request.request_id and last and last.request_id == request.request_id
        steps = last.steps if last and repeated else plans.plan(self._app, change)
        plan = pb.Plan(
            steps=[step._asdict() | {"changes": [each._asdict() for each in step.changes]} for step in steps]
        )
        if request.dry_run:
            return plan
        under_way = steps or repeated or self._app.updating
        await self._loop.submit(change)
        if any("log_level" in step.keys for step in steps) and (
            not self._log_level_task or self._log_level_task.done()
        ):
            self._log_level_task = background(self._tell_updated_log_levels())
        if under_way and self._app.update:
            plan.number = self._app.update.number
        return plan

    async def _tell_updated_log_levels(self) -> None:
        """Keep sending log levels during an update: runnables change one by one, and may roll back."""
        self._commands.tell_log_levels()
        while self._app.updating:
            await self._loop.saved.next.wait()
            self._commands.tell_log_levels()

    async def set_log_level(self, request: pb.LogLevelRequest) -> pb.Empty:
        await self._loop.submit(events.LogLevelRequested(Target.parse(request.target), request.level))
        self._commands.tell_log_levels()
        return pb.Empty()

    async def send(self, request: pb.SendRequest) -> pb.Replies:
        return await self._commands.send(request)

    async def get_property(self, request: pb.GetPropertyRequest) -> pb.Property:
        properties = self._loop.properties
        while properties.version(id := self._instance(request.instance), request.key) <= request.after:
            if not request.HasField("after"):
                break
            if self._views.over.is_set():
                raise RefusedError(f"the application ended before {id} set {request.key!r} again")
            await self._loop.saved.next.wait()
        found = properties.get(id, request.key)
        if not self._loop.store_problem:
            await self._loop.sync()  # or a crash could give this version to another value
        return pb.Property(value=found.value, version=found.version)

    async def get_properties(self, request: pb.GetPropertiesRequest) -> pb.Properties:
        page = self._views.get_all(request)
        if not self._loop.store_problem:
            await self._loop.sync()
        return page

    async def set_property(self, request: pb.SetPropertyRequest) -> pb.Property:
        id = InstanceId.parse(request.instance)
        # A prefetched index may call before the report of its start has come.
        while (runnable := self._app.running.runnables.get(id.runnable)) and id.number in runnable.prefetched:
            await self._loop.saved.next.wait()
        if not runnable or id.number not in runnable.instances:
            raise NotFoundError(f"{id} is not running")
        self._loop.check_store()
        new = self._loop.properties.set(id, request.key, request.value)
        await self._loop.sync()
        return pb.Property(version=new.version)

    async def announce(self, request: pb.AnnounceRequest) -> pb.Empty:
        while prefetch.is_waiting(self._app, request.serial):
            await self._loop.saved.next.wait()
        await self._loop.submit(events.AnnounceRequested(request.serial, request.name, request.port))
        return pb.Empty()

    def attach(self, messages: AsyncIterator[pb.FromInstance]) -> AsyncIterator[pb.ToInstance]:
        return self._commands.attach(messages)

    def exec(self, inputs: AsyncIterator[pb.ExecInput]) -> AsyncIterator[pb.ExecOutput]:
        return self.tunnels.exec(inputs)

    def forward(self, inputs: AsyncIterator[pb.ForwardInput]) -> AsyncIterator[pb.ForwardOutput]:
        return self.tunnels.forward(inputs)

    async def _change(self, request: events.Request) -> pb.Status:
        await self._loop.submit(request)
        return self._views.status(brief=True)

    def _instance(self, text: str) -> InstanceId:
        id = InstanceId.parse(text)
        self._app.running.select(Target(*id))
        return id
