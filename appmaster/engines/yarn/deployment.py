"""One application on YARN, as its client sees it."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import json
from msgspec.structs import replace

from appmaster.core.types import KILLED_ON_REQUEST, AppState
from appmaster.engines.engine import AppLocation, Deployment
from appmaster.engines.manifest import Manifest
from appmaster.engines.yarn.cluster_client import ClusterClient
from appmaster.engines.yarn.container_index import ContainerEntry, container_entries
from appmaster.engines.yarn.ending import Ending
from appmaster.engines.yarn.exit_status import gist
from appmaster.engines.yarn.queues import explained_refusal
from appmaster.engines.yarn.section import section_of
from appmaster.engines.yarn.settings import YarnSettings
from appmaster.errors import AppmasterError, NotFoundError, RefusedError, StateLostError
from appmaster.hadoop.config import Configuration
from appmaster.hadoop.ids import parse_application, parse_container
from appmaster.hadoop.proto import yarn_pb2 as yarn
from appmaster.host import locks
from appmaster.host.files import write_atomically
from appmaster.host.home import Entry, delete_entry
from appmaster.link.address import Address
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.packaging import Progress
from appmaster.spec.model import Spec
from appmaster.store import Records, Store

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.engines.yarn.catalog import HdfsCatalog
    from appmaster.packaging.artifacts import ArtifactStore
    from appmaster.packaging.staging import Staging

_SUBMITTING = "submitting"  # a lock
_KEY = "key.pem"
_OUTCOMES = {yarn.APP_SUCCEEDED: AppState.SUCCEEDED, yarn.APP_KILLED: AppState.KILLED}
_FASTEST_RESTART = 3.0  # seconds, fewer than it takes to start a master and then restart the ResourceManager
KERBEROS_PACKAGES = ("gssapi", "decorator", "puresasl")


class SubmitRequest(NamedTuple):
    context: yarn.ApplicationSubmissionContext
    runtime: str


class YarnDeployment(Deployment):
    shared_files = (*Deployment.shared_files, _KEY)

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry)
        self._folder = entry.folder
        self._ending = Ending(entry, self.catalog)
        self._yarn_id = parse_application(entry.id)
        self._seen_queued = -math.inf  # when `locate` last found it waiting for its first master

    @cached_property
    def cluster(self) -> ClusterClient:
        settings = self._settings
        config = Configuration(settings.hadoop, f"the Hadoop configuration that {self.id} was submitted with")
        if not os.path.exists(settings.keytab):  # on another machine, the user's own ticket serves
            return ClusterClient(config, "", "", settings.user)
        return ClusterClient(config, settings.principal, settings.keytab, settings.user)

    def locate(self) -> AppLocation:
        if end := self._ending.known():
            return end
        try:
            report = self.cluster.ask(lambda manager: manager.report(self._yarn_id))
        except (NotFoundError, StateLostError) as error:
            if locks.is_held(self._folder / _SUBMITTING):
                return AppLocation(alive=True, reason="its files are being shipped", queued=True)
            return self._ending.fetch() or AppLocation(alive=False, state=AppState.LOST, reason=str(error))
        state, reason = report.yarn_application_state, "\n".join(gist(report.diagnostics))
        if state == yarn.RUNNING and report.rpc_port > 0:
            return AppLocation(True, Address(f"{report.host}:{report.rpc_port}", str(self._folder / _KEY)))
        if state <= yarn.RUNNING:
            why = " ".join(reason.partition("Details :")[0].split()).rstrip(".")
            reason = f"waiting for the master's container{why and ': '}{why}"
            # A ResourceManager that has just restarted knows of no container either, so the records decide.
            # A client that polls would have seen such a restart, and need not read them every time.
            polls = time.monotonic() - self._seen_queued < _FASTEST_RESTART
            has_containers = report.app_resource_Usage.num_used_containers > 0
            queued = not has_containers and (polls or not self._has_had_a_master())
            self._seen_queued = time.monotonic() if queued else -math.inf
            return AppLocation(True, reason=reason, queued=queued)
        outcome = _OUTCOMES.get(report.final_application_status, AppState.FAILED)
        end = AppLocation(False, None, outcome, reason, report.finishTime / 1000 or None)
        self._await_nodes()
        self._ending.note(end)
        return end

    def records(self) -> Records:
        if self._ending.known():
            with suppress(OSError):
                return self._ending.records(self.store)
        # They are empty if another home has seen the end first.
        return super().records() or self._ending.records(self.store)

    def catalog(self) -> "HdfsCatalog | None":
        from appmaster.engines.yarn.catalog import HdfsCatalog

        return HdfsCatalog(self.cluster, self._settings.catalog) if self._settings.catalog else None

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        from appmaster.engines.yarn.logs import read_logs

        return read_logs(self.cluster, container_entries(self.records()), query, warn)

    def store(self) -> Store:
        from appmaster.store.journal import Journal
        from appmaster.store.zookeeper import ZooKeeperBackend

        access = self._settings.state
        if access.sasl:
            from appmaster.engines.yarn.tickets import sasl_options, teach_kazoo

            teach_kazoo()
            self.cluster.user  # noqa: B018  (logging in says to run kinit, if that is due)
            sasl = sasl_options(keytab=self.cluster.keytab, principal=self.cluster.keytab_principal)
            access = replace(access, sasl=sasl)
        return Journal(ZooKeeperBackend(access, self._settings.state_path))

    def packager(self) -> "Staging":
        from appmaster.packaging.staging import Staging

        folder, user = self.cluster.folder(self._settings.staging), self.cluster.user.name
        return Staging(folder, user, self.id, self._settings.outputs)

    def outputs(self) -> "ArtifactStore":
        return self.cluster.folder(self._settings.outputs_url)

    def stage_runtime(self, progress: Progress) -> str:
        if self._settings.python:
            return ""
        from appmaster.packaging.runtime import runtime_archive

        packages = ("hdfs_native", *KERBEROS_PACKAGES * self.cluster.is_secure)
        return self.packager().put(runtime_archive(packages), progress)

    @contextmanager
    def submitting(self) -> Iterator[None]:
        from appmaster.link.keys import new_key

        lock = locks.acquire(self._folder / _SUBMITTING)
        try:
            write_atomically(self._folder / _KEY, new_key(), durable=True)
            yield
        finally:
            os.close(lock)

    def plan(self, spec: Spec, runtime: str) -> SubmitRequest:
        from appmaster.engines.yarn.submit_request import submission_context

        return SubmitRequest(submission_context(self.id, spec), runtime)

    def submit(self, request: SubmitRequest) -> None:
        from appmaster.engines.yarn.submit_request import master_launch

        launch = master_launch(
            self.cluster, self.manifest, request.runtime, (self._folder / _KEY).read_bytes()
        )
        request.context.am_container_spec.CopyFrom(launch)
        with explained_refusal(self.cluster, request.context.queue):
            self.cluster.ask(lambda manager: manager.submit(request.context))

    def prepare_resume(self, saved: "SavedViews", spec: Spec) -> None:
        old = saved.app.spec
        moves = section_of(spec).staging_dir != section_of(old).staging_dir
        if moves and any(each.outputs for each in old.runnables.values()):
            raise RefusedError(
                f"the outputs of {self.name} are in {self._settings.staging}: do not change `staging_dir`"
            )
        self.kill()

    def kill(self) -> None:
        if not self._ending.known():
            with suppress(NotFoundError, StateLostError):
                self.cluster.ask(lambda manager: manager.kill(self._yarn_id, KILLED_ON_REQUEST))
            self.locate()

    def delete(self) -> None:
        with suppress(StateLostError):  # with no manifest, nothing was staged or saved
            self.packager().release()
            with closing(self.store()) as store:
                store.delete()
            if catalog := self.catalog():
                catalog.discard(self.id)
        delete_entry(self.entry)

    @cached_property
    def _settings(self) -> YarnSettings:
        return self.manifest.settings_as(YarnSettings)

    def _containers(self) -> list[ContainerEntry]:
        with suppress(StateLostError):
            return container_entries(self.records())
        return []

    def _has_had_a_master(self) -> bool:
        ids = (parse_container(entry.container) for entry in self._containers())
        return any(each.app_attempt_id.application_id == self._yarn_id for each in ids)

    def _await_nodes(self) -> None:
        """YARN calls an application ended before its nodes have killed the containers."""
        from appmaster.engines.yarn.node_web import NodeWeb

        with suppress(AppmasterError):
            NodeWeb(self.cluster).await_end(self.id, {entry.web_address for entry in self._containers()})

    def _manifest_of_format_1(self) -> Manifest | None:
        try:
            receipt = json.decode((self._folder / "receipt.json").read_bytes())
        except FileNotFoundError:
            return None
        old = receipt["briefing"]
        fields = {
            "id": self.id,
            "name": self.name,
            "engine": self.engine,
            "web_token": old["web_token"],
            "discovery": {
                "access": old["state"] | {"secret": old["discovery_secret"]},
                "path": receipt["discovery"]["path"],
            },
            "settings": old | {"keytab": receipt["settings"].get("keytab", "")},
        }
        return msgspec.convert(fields, Manifest)
