"""One application on Kubernetes, as its client sees it. It keeps its id through a resume."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from appmaster.core.types import KILLED_ON_REQUEST, AppState
from appmaster.engines.engine import AppLocation, Deployment
from appmaster.engines.kubernetes import ending, layout, objects, pod_status
from appmaster.engines.kubernetes.api import NOT_FOUND, Api, Object, ignoring
from appmaster.engines.kubernetes.archives import Archives
from appmaster.engines.kubernetes.catalog import SecretsCatalog
from appmaster.engines.kubernetes.login import Login, UnknownContextError, kubeconfig, log_in
from appmaster.engines.kubernetes.pods import Pods
from appmaster.engines.kubernetes.settings import KubernetesSettings, Root
from appmaster.engines.kubernetes.state import SecretsBackend
from appmaster.engines.kubernetes.tunnel import tunnel
from appmaster.engines.manifest import FILE
from appmaster.errors import RefusedError, StateLostError, UnavailableError
from appmaster.host import locks
from appmaster.host.files import write_atomically
from appmaster.host.home import delete_entry
from appmaster.link.address import Address
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.packaging import Packager, Progress
from appmaster.spec.model import Spec
from appmaster.store import Store, state_lost
from appmaster.store.journal import Journal

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.engines.kubernetes.file_client import VolumeFolder
    from appmaster.engines.kubernetes.packagers import VolumePackager
    from appmaster.engines.kubernetes.volume import Volume

_SUBMITTING = "submitting"  # a lock
_HTTP_CLIENT = ("httpx", "httpcore", "idna", "certifi")  # the master needs these on top of the usual runtime
_LONGEST_STUCK = 60.0  # seconds for the first master's node to get past a failed pull
_LONGEST_END, _LONGEST_OUTAGE = 120.0, 20.0


class KubernetesDeployment(Deployment):
    shared_files = (FILE, layout.KEY)
    progress: Progress = staticmethod(lambda step, done, total: None)

    @cached_property
    def settings(self) -> KubernetesSettings:
        return self.manifest.settings_as(KubernetesSettings)

    @cached_property
    def user(self) -> Login:
        section, server = self.settings.section, self.settings.server
        try:
            if (user := log_in(section.context, section.namespace)).api.server == server:
                return user
        except UnknownContextError:
            pass  # on another machine, the context may have another name
        if (user := log_in("", section.namespace)).api.server == server:
            return user
        raise RefusedError(
            f"{self.id} runs at {server}, which is neither the context {section.context} nor the current one "
            f"in {kubeconfig()}. Set KUBECONFIG to the file that it was submitted with."
        )

    def catalog(self) -> SecretsCatalog:
        root = None
        with suppress(StateLostError):
            root = self._root
        return SecretsCatalog(self._api, self.settings.user, root)

    def locate(self) -> AppLocation:
        try:
            api = self._api
        except StateLostError as error:  # the manifest is gone, or not written yet
            return self._without_objects(str(error))
        replica_set = api.get("ReplicaSet", self.id)
        if replica_set and not ending.ending_of(replica_set):
            return self._find_master(replica_set)
        if any(ending.live_pods(api, self._labels, component) for component in ("master", "agent")):
            return AppLocation(True, reason="its pods are ending")
        why = f"its ReplicaSet is gone from the namespace {api.namespace}"
        return ending.ending_of(replica_set) or self._without_objects(why)

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        give_up = time.monotonic() + _LONGEST_OUTAGE
        while True:  # the reader's cursors drop what comes twice
            try:
                yield from self._stored_logs(query)
                return
            except (UnavailableError, StateLostError) as error:
                if isinstance(error, StateLostError) or time.monotonic() > give_up:
                    warn(f"the logs of ended pods are missing: {error}")
                    return
                time.sleep(0.5)

    def store(self) -> Store:
        return Journal(SecretsBackend(self._api, self._root))

    def packager(self) -> Packager:
        from appmaster.engines.kubernetes.packagers import SecretsPackager

        return (
            self._staging()
            if self.settings.section.volume
            else SecretsPackager(Archives(self._api, self._root))
        )

    def outputs(self) -> "VolumeFolder":
        return self._on_volume(f"{layout.APPS}/{self.id}/{layout.OUTPUTS}")

    def stage_runtime(self, progress: Progress) -> str:
        if self.settings.section.python:
            return ""
        from appmaster.packaging.runtime import runtime_archive

        return " ".join(Archives(self._api, self._root).put(runtime_archive(_HTTP_CLIENT), progress))

    @contextmanager
    def submitting(self) -> Iterator[None]:
        from appmaster.link.keys import new_key

        lock, key = locks.acquire(self.entry.folder / _SUBMITTING), self.entry.folder / layout.KEY
        try:
            if not key.exists():
                write_atomically(key, new_key(), durable=True)
                # Before the root exists, so that `prune` finds the root if this process is killed.
                write_atomically(self.entry.folder / FILE, self.manifest.encode(), durable=True)
                self._api.create(objects.root_object(self._labels))
                self._api.create(objects.private_files(self._root, {layout.KEY: key.read_bytes()}))
            yield
            self._api.delete_all("Pod", self._labels.selector("files"))
        finally:
            os.close(lock)

    def plan(self, spec: Spec, runtime: str) -> list[Object]:
        settings = replace(self.settings, runtime=tuple(runtime.split()))
        files = {
            layout.KEY: (self.entry.folder / layout.KEY).read_bytes(),
            layout.MANIFEST: replace(self.manifest, settings=msgspec.to_builtins(settings)).encode(),
            layout.DISCOVERY: msgspec.json.encode(self.manifest.discovery),
        }
        pods = Pods(self._root, settings.section, settings.runtime)
        return [objects.private_files(self._root, files), *objects.master_objects(pods, spec)]

    def submit(self, request: list[Object]) -> None:
        self._api.delete("ReplicaSet", self.id)  # that of the run before a resume, with its ending
        for each in request:
            self._api.apply(each)

    def prepare_resume(self, saved: "SavedViews", spec: Spec) -> None:
        self.kill()

    def kill(self) -> None:
        try:
            api, root = self._api, self._labels
        except StateLostError:  # with no manifest, nothing was made
            return
        ending.stop_masters(api, root, AppState.KILLED, KILLED_ON_REQUEST)
        # A master ends the agents itself, to take their logs. One that does not is not waited for.
        deadline = time.monotonic() + ending.LAST_WORDS + 5
        while ending.live_pods(api, root, "master") and time.monotonic() < deadline:
            time.sleep(0.2)
        if not all(ending.end_pods(api, root, component, _LONGEST_END) for component in ("master", "agent")):
            raise UnavailableError(f"the pods of {self.id} are being deleted, but some have not ended yet")
        api.delete_all("PodDisruptionBudget", root.selector("budget"))

    def delete(self) -> None:
        with suppress(StateLostError):  # the root is gone, and with it all that it owned
            api, root = self._api, self._root
            if self.settings.section.volume and self._has_used_the_volume():
                self._staging().release()
                self._on_volume(layout.APPS).delete(self.id)
            # At once, so that a submission that follows does not count on an archive that is about to go.
            Archives(api, root).release(lambda name: False)
            with ignoring(NOT_FOUND):
                api.delete("ConfigMap", self.id, preconditions={"uid": root.uid})
        delete_entry(self.entry)

    @property
    def _api(self) -> Api:
        return self.user.api

    @property
    def _labels(self) -> Root:
        """Enough of the root to find objects, with no call."""
        return Root(self.id, self.name)

    @cached_property
    def _root(self) -> Root:
        if not (root := self._api.get("ConfigMap", self.id)):
            raise state_lost(f"the ConfigMap {self.id} in the namespace {self._api.namespace}")
        return Root(self.id, self.name, root["metadata"]["uid"])

    @cached_property
    def _volume(self) -> "Volume":
        from appmaster.engines.kubernetes.volume import Volume

        def pods() -> Pods:
            return Pods(self._root, self.settings.section, self.stage_runtime(self.progress).split())

        return Volume(self.user, self._labels, str(self.entry.folder / layout.KEY), pods)

    def _stored_logs(self, query: LogQuery) -> Iterator[LogChunk]:
        from appmaster.engines.kubernetes.saved_logs import SavedLogs

        yield from SavedLogs(self._api, self._labels).read(query)
        if self.settings.section.volume:
            # A master that is on its way is asked afterwards, and no pod need be started meanwhile.
            files = self._volume.through("master") if self.locate().alive else self._volume.connect()
            if files:
                yield from files.call(
                    "logs", f"{layout.APPS}/{self.id}/{layout.LOGS}", query, answer=LogChunk
                )

    def _on_volume(self, folder: str) -> "VolumeFolder":
        from appmaster.engines.kubernetes.file_client import VolumeFolder

        return VolumeFolder(self._volume.connect, self.settings.section.volume, folder)

    def _staging(self) -> "VolumePackager":
        from appmaster.engines.kubernetes.file_client import OWNER
        from appmaster.engines.kubernetes.packagers import VolumePackager

        return VolumePackager(self._on_volume(layout.STAGING), OWNER, self.id)

    def _has_used_the_volume(self) -> bool:
        """If no pod ever ran, another would not either, and the application could never be deleted."""
        return self._volume.was_reached() or ending.has_had_a_master(self._api.get("ReplicaSet", self.id))

    def _find_master(self, replica_set: Object) -> AppLocation:
        api, is_first = self._api, not ending.has_had_a_master(replica_set)
        masters = [
            pod for pod in api.find("Pod", self._labels.selector("master")) if not pod_status.is_deleted(pod)
        ]
        for pod in masters:
            if pod_status.is_running(pod) and not is_first:
                target = tunnel(self.user, pod_status.name_of(pod), layout.MASTER_PORT)
                return AppLocation(True, Address(target, str(self.entry.folder / layout.KEY)))
            failure = pod_status.last_failure(pod)
            if pod_status.age(pod, api.now) > _LONGEST_STUCK:
                failure = failure or pod_status.stuck(pod)
            if failure and is_first:  # Kubernetes would try for ever
                ending.stop_masters(api, self._labels, AppState.FAILED, f"The master cannot start: {failure}")
        refusals = [each["message"] for each in replica_set["status"].get("conditions", ())]
        troubles = [
            *(pod_status.waits_for(pod) or pod_status.last_failure(pod) for pod in masters),
            *refusals,
        ]
        why = next(
            filter(None, troubles), "" if replica_set["spec"]["replicas"] else "its ReplicaSet is scaled to 0"
        )
        return AppLocation(True, reason=f"waiting for the master's pod{why and ': '}{why}", queued=is_first)

    def _without_objects(self, why: str) -> AppLocation:
        if locks.is_held(self.entry.folder / _SUBMITTING):
            return AppLocation(alive=True, reason="its files are being shipped", queued=True)
        return AppLocation(alive=False, state=AppState.LOST, reason=why)
