"""The master's side of the YARN engine: one loop that talks to the scheduler, with an id for each request."""

import asyncio
import logging
import os
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from appmaster.core.effects import RequestContainer
from appmaster.core.events import CapacityChanged, NodesChanged
from appmaster.core.types import AppState, Capacity, Cause
from appmaster.engines.allocator import AllocationEnded, MasterHost, Startup
from appmaster.engines.manifest import Manifest
from appmaster.engines.yarn import layout
from appmaster.engines.yarn.cluster_client import complete
from appmaster.engines.yarn.cluster_info import ClusterInfo, silent_among
from appmaster.engines.yarn.container_index import MASTER, ContainerIndex, container_entries
from appmaster.engines.yarn.containers import Containers
from appmaster.engines.yarn.exit_status import ending
from appmaster.engines.yarn.master_watch import WatchSettings, replacement_for
from appmaster.engines.yarn.renewal import CredentialRenewer
from appmaster.engines.yarn.requests import OpenRequests
from appmaster.engines.yarn.section import section_of
from appmaster.engines.yarn.settings import YarnSettings
from appmaster.engines.yarn.sizes import master_size, resources_of
from appmaster.errors import AppmasterError, UnavailableError
from appmaster.hadoop import site
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.identity import User, uses_kerberos
from appmaster.hadoop.ids import format_container, parse_container
from appmaster.hadoop.proto import calls_pb2 as calls
from appmaster.hadoop.proto import yarn_pb2 as yarn
from appmaster.hadoop.scheduler import Scheduler, SchedulerNews
from appmaster.host.addresses import listening_address
from appmaster.host.tasks import background
from appmaster.link.agent_config import AgentConfig, Remote, ZooKeeperPath
from appmaster.packaging.artifacts import ArtifactReader
from appmaster.spec.model import Runnable, Spec
from appmaster.store import Records, Store
from appmaster.store.journal import Journal
from appmaster.store.zookeeper import ZooKeeperBackend
from appmaster.store.zookeeper_register import ZooKeeperRegister

log = logging.getLogger(__name__)
# Seconds between calls to the scheduler, which has no call that waits.
_EAGER, _WAITING, _IDLE = 0.02, 0.25, 1.0
# Seconds to wait for ZooKeeper. If a later master gave up, that would end the running instances.
_FIRST_TIMEOUT, _LATER_TIMEOUT = 10.0, 300.0
_FAIR_SHARE_SECONDS = 10.0  # between looks at what is free, which FairScheduler's headroom does not tell
_FINAL = {AppState.SUCCEEDED: yarn.APP_SUCCEEDED, AppState.FAILED: yarn.APP_FAILED}


class YarnAllocator:
    grows = True

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        assert manifest.discovery
        self.confirmed = 0.0
        self._manifest, self._discovery = manifest, manifest.discovery
        self._settings = manifest.settings_as(YarnSettings)
        self.master_register = ZooKeeperRegister(
            self._settings.state, self._settings.address_path, readers=self._discovery.access
        )
        self._config = Configuration(self._settings.hadoop, "the submitter's Hadoop configuration")
        self._credentials = CredentialRenewer(self._settings, self._config)
        self._scheduler = Scheduler(self._config, self._credentials.master_token)
        self._host = os.environ["NM_HOST"]
        self._key = Path(layout.KEY).read_bytes()
        self._capacity = Capacity()
        self._progress = 0.0
        self._woken = asyncio.Event()
        self._last_change = 0.0
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def renewed_files(self) -> dict[str, bytes]:
        return self._credentials.renewed_files

    def take_over(self) -> tuple[Store, int, Records]:
        store = Journal(ZooKeeperBackend(self._settings.state, self._settings.state_path))
        is_first = parse_container(os.environ["CONTAINER_ID"]).app_attempt_id.attemptId == 1
        try:
            epoch, records = Retrying(
                retry=retry_if_exception_type(UnavailableError),
                stop=stop_after_delay(_FIRST_TIMEOUT if is_first else _LATER_TIMEOUT),
                wait=wait_fixed(1),
                reraise=True,
            )(store.take_over)
        except AppmasterError as error:
            if is_first or not isinstance(error, UnavailableError):
                complete(self._give_up(f"on {self._host}: {error}"))
            raise
        self._earlier_containers = container_entries(records)
        return store, epoch, records

    def master_host(self, spec: Spec) -> MasterHost:
        size, ports = resources_of(master_size(spec)), section_of(spec).port_range
        return MasterHost(
            self._host,
            listen_on=listening_address(self._host),
            key_file=layout.KEY,
            port_range=ports,
            resources=size,
            outputs=self._open_outputs,
        )

    async def start(self, startup: Startup) -> None:
        self._startup, self._post, self._section = startup, startup.post, section_of(startup.spec)
        own_size = resources_of(master_size(startup.spec))
        self._cluster_info = ClusterInfo(self._config, self._section.node_label, own_size)
        self._requests = OpenRequests(self._scheduler, self._cluster_info.rack, self._post)
        self._replacement = replacement_for(
            self._manifest.id, self._settings.user, self._config, startup.spec
        )
        self._index = ContainerIndex(self._earlier_containers, startup.save)
        self._index.note_running(
            os.environ["CONTAINER_ID"], f"{self._host}:{os.environ['NM_HTTP_PORT']}", MASTER
        )
        self._containers = Containers(self._scheduler, self._index, self._post, self._spawn)
        target = startup.address.target
        answer = await self._scheduler.register(self._host, int(target.rpartition(":")[2]), startup.web_url)
        if self._credentials.can_renew:
            await self._credentials.renew()
            self._spawn(self._credentials.keep_renewing())
        self._cluster_info.counts_only_memory = calls.CPU not in answer.scheduler_resource_types
        await self._look_at_cluster(answer.queue)
        if self._cluster_info.is_fair:
            self._spawn(self._keep_looking(answer.queue))
        for container in answer.containers_from_previous_attempts:
            self._containers.adopt(container)
        known = await self._allocate() | self._containers.held.keys()
        gone = {id: host for id, host in startup.expected.items() if id not in known}
        await self._report_lost(gone, listed_all=answer.HasField("maximumCapability"))
        self._spawn(self._keep_allocating())

    def agent_changed(self, allocation: str, connected: bool) -> None:
        """The ResourceManager tells of containers' starts and ends."""

    def request(self, request: RequestContainer) -> None:
        self._requests.add(request)
        self._wake()

    def cancel(self, request: int) -> None:
        self._requests.cancel(request)
        self._wake()

    def start_agent(self, allocation: str, runnable: Runnable) -> None:
        def context(granted: yarn.Container) -> yarn.ContainerLaunchContext:
            config = self._agent_config(allocation, granted.nodeId.host, runnable)
            files = {layout.AGENT: config.encode(), layout.KEY: self._key, **self._credentials.agent_files}
            managers = [each.host for each in site.resource_managers(self._config)]
            peers = [*self._cluster_info.other_hosts(granted.nodeId.host), *managers]
            return self._settings.launch(
                "agent", files, self._credentials.tokens, runnable.bundle, runnable.environment, peers
            )

        self._containers.start(allocation, runnable.name, context)

    def release(self, allocation: str) -> None:
        asyncio.get_running_loop().call_later(self._containers.release(allocation) + 0.001, self._wake)

    def abandon(self, allocation: str) -> None:
        self._post(AllocationEnded(allocation, Cause.AGENT_LOST, "its agent has timed out"))

    def report_progress(self, fraction: float) -> None:
        self._progress = fraction

    async def finish(self, state: AppState, reason: str) -> None:
        for task in self._tasks:
            task.cancel()
        await self._credentials.cancel_manager_tokens()
        # A stop that was asked for is no failure.
        await self._scheduler.finish(_FINAL.get(state, yarn.APP_SUCCEEDED), f"{state}: {reason}")

    async def _give_up(self, reason: str) -> None:
        """End the application, since another master would fare no better."""
        await self._scheduler.register("", -1)
        await self._scheduler.finish(yarn.APP_FAILED, f"The master cannot start {reason}")

    def _agent_config(self, id: str, host: str, runnable: Runnable) -> AgentConfig:
        access = replace(self._discovery.access, sasl=self._credentials.agent_sasl)
        watch = WatchSettings(ZooKeeperPath(access, self._settings.address_path), self._replacement)
        return AgentConfig(
            id=id,
            app_id=self._manifest.id,
            app_name=self._manifest.name,
            host=host,
            lease=self._startup.spec.lease,
            node_timeout=self._startup.spec.node_timeout,
            remote=Remote(self._startup.address, to_builtins(watch)),
            prefixes={runnable.environment: layout.ENVIRONMENT} if runnable.environment else {},
            outputs=self._settings.outputs_url,
            hadoop=self._settings.hadoop if runnable.outputs or runnable.inputs else {},
            inherit=True,
            environment={} if uses_kerberos(self._config) else {"HADOOP_USER_NAME": self._settings.user},
            port_range=self._section.port_range,
            discovery=ZooKeeperPath(access, self._discovery.path),
        )

    def _open_outputs(self) -> ArtifactReader:
        from appmaster.hadoop.hdfs import HdfsFolder

        # With a keytab the master logs in itself, since its container's tokens lapse.
        identity = self._credentials.identity
        user = identity if isinstance(identity, User) else None
        return HdfsFolder(self._config, user, self._settings.outputs_url)

    def _wake(self) -> None:
        self._last_change = time.monotonic()
        self._woken.set()

    async def _look_at_cluster(self, queue: str) -> None:
        held = dict(self._containers.total)
        if nodes := await self._cluster_info.look(self._credentials.identity, queue, held):
            self._post(NodesChanged(nodes))

    async def _keep_looking(self, queue: str) -> None:
        while True:
            await asyncio.sleep(_FAIR_SHARE_SECONDS)
            await self._look_at_cluster(queue)

    async def _keep_allocating(self) -> None:
        while True:
            waited = time.monotonic() - self._last_change
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_EAGER + waited / 20, _WAITING) if self._requests else _IDLE):
                    await self._woken.wait()
            self._woken.clear()
            await self._allocate()

    async def _report_lost(self, gone: Mapping[str, str], listed_all: bool) -> None:
        """A container that YARN no longer lists may still run, on a node whose NodeManager is silent."""
        nodes = {id: self._index.earlier.get(id, "") for id in gone}
        silent = await silent_among(set(nodes.values()) - {""})
        for id, host in gone.items():
            sure = listed_all and self._cluster_info.is_usable(host) and nodes[id] not in silent
            cause = Cause.AGENT_LOST if sure else Cause.NODE_LOST
            self._post(AllocationEnded(id, cause, "its container ended while no master ran", sure))

    async def _allocate(self) -> set[str]:
        """Returns the containers whose end it has posted."""
        try:
            sent = time.monotonic()
            self._post_news(news := await self._requests.allocate(self._progress))
            self.confirmed = sent
            return {format_container(status.container_id) for status in news.completed}
        except UnavailableError as outage:
            log.warning("%s; the instances run on meanwhile", outage)
        return set()

    def _post_news(self, news: SchedulerNews) -> None:
        containers = self._containers
        if nodes := self._cluster_info.note(news.changed_nodes):
            self._post(NodesChanged(nodes))
        for container in news.survivors:
            containers.adopt(container)
        for container in news.granted:
            containers.take(container, container.allocation_request_id)
        for status in news.completed:
            event, ours = ending(status), containers.held.get(format_container(status.container_id))
            lost = event.cause is Cause.NODE_LOST
            report = self._cluster_info.health_report(ours.nodeId.host) if ours and lost else ""
            containers.ended(replace(event, detail=report or event.detail), bool(report) or not lost)
        capacity = self._cluster_info.capacity(containers.total, resources_of(news.headroom), news.granted)
        if capacity != self._capacity:
            self._capacity = capacity
            self._post(CapacityChanged(capacity))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """If the work fails, as when YARN has ended this attempt, the master dies and may be replaced."""
        task = background(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


connect = YarnAllocator
