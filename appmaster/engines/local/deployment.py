"""One local application, as its client sees it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from appmaster.core.types import KILLED_ON_REQUEST, AppState
from appmaster.engines.engine import AppLocation, Deployment
from appmaster.engines.local import daemons
from appmaster.engines.local.layout import HOST, PROGRAMS, Layout, LocalSettings, Program
from appmaster.engines.manifest import FILE, Manifest
from appmaster.errors import AppmasterError, StateLostError
from appmaster.host import data_folders, home, locks
from appmaster.host.files import write_atomically
from appmaster.link.agent_config import AgentConfig
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.packaging import Packager
from appmaster.packaging.shared_folder import SharedFolder
from appmaster.spec.model import Runnable, Spec
from appmaster.store import Store

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.packaging.artifacts import ArtifactStore


class SubmitRequest(NamedTuple):
    agent: AgentConfig
    with_data: list[Runnable]


class LocalDeployment(Deployment):
    def __init__(self, entry: home.Entry) -> None:
        super().__init__(entry)
        self._layout = Layout(entry.folder)
        self._locks: dict[Program, int] = {}

    def locate(self) -> AppLocation:
        layout = self._layout
        if not daemons.is_alive(layout):
            if ending := layout.ending():
                return AppLocation(False, None, *ending)
            gone = "its master and its agent are both gone: `resume` continues it, `kill` ends it"
            return AppLocation(False, None, AppState.LOST, gone + layout.evidence("master"))
        if address := layout.address():
            return AppLocation(True, address)
        if (layout.folder / "submission").exists() and not (layout.folder / FILE).exists():
            return AppLocation(
                True, reason="its master was of appmaster 0.1, and has died: `kill`, then `resume`"
            )
        reason = f"the master is starting{layout.evidence('master')}"
        return AppLocation(True, reason=reason, queued=layout.queued_mark.exists())

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        from appmaster.host.logs import list_logs
        from appmaster.link.logs import read_chunks

        return read_chunks(self._layout.logs, list_logs(self._layout.logs), query)

    def local_path(self, workdir: str) -> Path:
        return Path(workdir)

    def outputs(self) -> "ArtifactStore":
        from appmaster.packaging.folder_store import FolderStore

        return FolderStore(self._layout.outputs)

    def store(self) -> Store:
        from appmaster.store.sqlite import SqliteStore

        return SqliteStore(self._layout.store)

    def packager(self) -> Packager:
        return SharedFolder(self._layout.folder)

    @contextmanager
    def submitting(self) -> Iterator[None]:
        """Holds the master's and the agent's locks, until `submit` hands them over."""
        layout = self._layout
        with ExitStack() as stack:
            for program in PROGRAMS:
                self._locks[program] = locks.acquire(layout.lock(program))
                stack.callback(os.close, self._locks[program])
            if not layout.store.exists():
                layout.queued_mark.touch()
            layout.master_file.unlink(missing_ok=True)
            yield

    def plan(self, spec: Spec, runtime: str) -> SubmitRequest:
        agent = AgentConfig(
            id=daemons.new_agent_id(),
            app_id=self.id,
            app_name=self.name,
            host=HOST,
            lease=spec.lease,
            environment=self.manifest.settings_as(LocalSettings).environment,
            discovery=self.manifest.discovery,
        )
        return SubmitRequest(agent, [each for each in spec.runnables.values() if each.data])

    def submit(self, request: SubmitRequest) -> None:
        layout = self._layout
        for runnable in request.with_data:
            with suppress(OSError):  # the instance meets the same obstacle, and reports it
                data_folders.claim(
                    runnable, data_folders.Owner(self.name, self.id, str(layout.folder)), take_over=True
                )
        write_atomically(layout.agent_config, request.agent.encode())
        layout.permit()
        daemons.spawn_both(layout, self._locks)

    def prepare_resume(self, saved: "SavedViews", spec: Spec) -> None:
        for runnable, instance in saved.instances_with_data(spec):
            if not os.path.isdir(path := f"{data_folders.folder_of(runnable, self.id)}/{instance}"):
                raise StateLostError(data_folders.gone(path, str(instance)))
        # With their lock files deleted, a master and an agent that still run look gone.
        self._kill_all()

    def kill(self) -> None:
        self._layout.end(AppState.KILLED, KILLED_ON_REQUEST)
        # The master or the agent may have been restarting the other just as the end was marked.
        for _ in range(3):
            self._kill_all()
            if not daemons.is_alive(self._layout):
                return
        raise AppmasterError(
            f"{self.id} has processes that cannot be killed from here: kill it as the user, "
            "and on the machine, that started it"
        )

    def delete(self) -> None:
        if daemons.may_have_strays(self._layout):
            daemons.kill_strays(self._layout)
        home.delete_entry(self.entry)

    def _kill_all(self) -> None:
        daemons.kill_master(self._layout)
        daemons.kill_agent(self._layout)
        daemons.kill_strays(self._layout)

    def _manifest_of_format_1(self) -> Manifest | None:
        try:
            submission = msgspec.msgpack.decode((self._layout.folder / "submission").read_bytes())
            agent = json.loads(self._layout.agent_config.read_bytes())
        except (OSError, ValueError):
            return None
        capacity = {name: limit for name in ("cpus", "memory") if (limit := submission["capacity"].get(name))}
        fields = {
            "id": self.id,
            "name": self.name,
            "engine": self.engine,
            "web_token": submission["web_token"],
            "discovery": agent.get("discovery"),
            "settings": {"capacity": capacity, "environment": agent.get("environment", {})},
        }
        return msgspec.convert(fields, Manifest)
