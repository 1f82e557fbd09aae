"""One application on Slurm, as its client sees it. Slurm is not asked while the master shows life."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from appmaster.core.types import AppState
from appmaster.engines import programs
from appmaster.engines.app_folder import evidence
from appmaster.engines.engine import AppLocation, Deployment
from appmaster.engines.manifest import FILE
from appmaster.engines.slurm import commands, detached, explanations, scripts
from appmaster.engines.slurm.backoff import Backoff
from appmaster.engines.slurm.commands import Job
from appmaster.engines.slurm.job_request import JobRequest, master_job
from appmaster.engines.slurm.layout import HEARTBEAT, JOB_LOG, Layout, SlurmSettings, new_token
from appmaster.errors import AppmasterError, RefusedError, StateLostError, UnavailableError
from appmaster.host import home, locks, processes
from appmaster.host.files import remove_tree, write_atomically
from appmaster.host.logs import list_logs
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.link.logs import read_chunks
from appmaster.packaging import Packager
from appmaster.packaging.shared_folder import SharedFolder
from appmaster.spec.model import Spec
from appmaster.store import Store

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.engines.catalog import Catalog
    from appmaster.packaging.artifacts import ArtifactStore

_SUBMITTING = "submitting"  # a lock in the entry's folder
_SILENT_MASTER = 60.0  # seconds without a heartbeat, after which a master that is no job counts as dead
_KILL_TIMEOUT = 150.0  # Slurm's defaults allow 30 s from TERM to KILL, and 60 s more for that to work


class SlurmDeployment(Deployment):
    def __init__(self, entry: home.Entry) -> None:
        super().__init__(entry)
        self._polls = Backoff(1.0)
        self._polled: AppLocation | None = None  # Slurm's last answer, while something was left
        self._seen_ending = False
        self._locating = threading.Lock()  # or a thread could read an ending that another is still writing

    @cached_property
    def _settings(self) -> SlurmSettings:
        return self.manifest.settings_as(SlurmSettings)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(Path(self._settings.folder))

    def locate(self) -> AppLocation:
        with self._locating:
            return self._locate()

    def _locate(self) -> AppLocation:
        if locks.is_held(self.entry.folder / _SUBMITTING):
            return AppLocation(True, reason="it is being submitted", queued=True)
        try:
            layout = self._layout
        except StateLostError as error:
            return AppLocation(False, None, AppState.LOST, str(error))
        ending, address = layout.ending(), layout.address()
        if ending and layout.nothing_left.exists():
            return AppLocation(False, None, *ending)
        if not ending and address and layout.has_beaten_within(5 * HEARTBEAT):
            self._polls.reset(1.0)
            self._polled = None
            return AppLocation(True, address)
        if ending and not self._seen_ending:
            self._polls.reset(0.1)  # its jobs are gone within a moment
        self._seen_ending = bool(ending)
        if self._polled and not self._polls.is_due():
            return self._polled
        where = self._ask_slurm()
        self._polls.note_call()
        self._polled = where if where.alive else None
        return where

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        folders = self._layout.agents.glob("*/logs")
        logs = [(log, offsets, folder) for folder in folders for log, offsets in list_logs(folder).items()]
        for log, offsets, folder in sorted(logs, key=lambda each: each[0].serial):
            yield from read_chunks(folder, {log: offsets}, query)

    def local_path(self, workdir: str) -> Path | None:
        """A `workdir` of the user's may be on the node's own disk."""
        return Path(workdir) if Path(workdir).is_relative_to(self._layout.folder.resolve()) else None

    def outputs(self) -> "ArtifactStore":
        from appmaster.packaging.folder_store import FolderStore

        return FolderStore(self._layout.outputs)

    def catalog(self) -> "Catalog":
        from appmaster.engines.folder_catalog import FolderCatalog

        return FolderCatalog(self._settings.catalog)

    def store(self) -> Store:
        from appmaster.store.folder import FolderBackend
        from appmaster.store.journal import Journal

        return Journal(FolderBackend(self._layout.state))

    def packager(self) -> Packager:
        return SharedFolder(self._layout.folder)

    @contextmanager
    def submitting(self) -> Iterator[None]:
        from appmaster.link.keys import new_key

        layout, lock = self._layout, locks.acquire(self.entry.folder / _SUBMITTING)
        try:
            try:
                for folder in (layout.folder.parent, layout.folder, layout.jobs, layout.agents):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise AppmasterError(
                    f"cannot make {error.filename}: {error.strerror}. "
                    "Set slurm.staging_dir to a folder that you and all nodes can write to."
                ) from None
            if not layout.key.exists():
                write_atomically(layout.key, new_key(), durable=True)
            write_atomically(layout.folder / FILE, self.manifest.encode(), durable=True)
            yield
        finally:
            os.close(lock)

    def plan(self, spec: Spec, runtime: str) -> JobRequest:
        return master_job(self._layout, self._settings.section, new_token("master"))

    def submit(self, request: JobRequest) -> None:
        layout = self._layout
        for stale in (layout.nothing_left, layout.master_file, layout.current_master, layout.heartbeat):
            stale.unlink(missing_ok=True)
        layout.permit()
        if self._settings.master_is_a_job:
            self._submit_once(request)
        else:
            layout.heartbeat.touch()
            detached.start(layout, request.token, request.script, {programs.MARK: self._mark})
        self._polls.note_call()
        self._polled = AppLocation(True, reason="the master is starting", queued=not self._has_had_a_master())

    def prepare_resume(self, saved: "SavedViews", spec: Spec) -> None:
        self.kill()

    def kill(self) -> None:
        try:
            layout = self._layout
        except StateLostError:  # with no manifest, its jobs can still be found by their name
            commands.cancel_all(self.id)
            return
        layout.end(AppState.KILLED, "killed on request")
        if not self._settings.master_is_a_job:
            self._kill_master_here()
        polls, deadline = Backoff(0.1), time.monotonic() + _KILL_TIMEOUT
        while not layout.nothing_left.exists():
            # Each time, since the master may have been submitting a job just then.
            if self._settings.allocation:
                commands.cancel(commands.list_steps(self.id))
            else:
                commands.cancel_all(self.id)
            polls.note_call()
            time.sleep(min(polls.left, 5.0))
            if not self._ask_slurm().alive:
                return
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"Slurm has yet to end all jobs of {self.id}: see `squeue -n {self.id}`"
                )

    def delete(self) -> None:
        with suppress(StateLostError):  # with no manifest, nothing was staged
            try:
                remove_tree(self._layout.folder)
            except OSError as error:
                raise AppmasterError(f"cannot delete {error.filename}: {error.strerror}") from None
        home.delete_entry(self.entry)

    @property
    def _mark(self) -> str:
        return f"{self.id}/master"

    def _kill_master_here(self) -> None:
        """One on another host ends by itself, as soon as it sees that the application has ended."""
        find = partial(processes.marked, programs.MARK, self._mark)
        if find():
            processes.kill_all(lambda: processes.family(find()))
            with suppress(OSError):
                self._layout.heartbeat.unlink()

    def _submit_once(self, request: JobRequest) -> None:
        """`sbatch` can time out and submit all the same."""
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        retrying = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            stop=stop_after_attempt(3),
            wait=wait_exponential(2),
            reraise=True,
        )
        for attempt in retrying:
            with attempt:
                in_doubt = attempt.retry_state.attempt_number > 1
                if not (in_doubt and any(job.token == request.token for job in commands.list_jobs(self.id))):
                    try:
                        request.submit(self._layout)
                    except RefusedError as refusal:
                        raise RefusedError(f"Slurm refuses the master's job ({refusal})") from None

    def _has_had_a_master(self) -> bool:
        return self._layout.register.exists()

    def _ask_slurm(self) -> AppLocation:
        layout, settings = self._layout, self._settings
        # Read first: a master that is seen dead now has submitted all that it ever will.
        runs_here = not settings.master_is_a_job and layout.has_beaten_within(_SILENT_MASTER)
        jobs: list[Job] = []
        try:
            if settings.allocation:
                left = runs_here or bool(commands.list_steps(self.id))
            else:
                jobs = commands.list_jobs(self.id)
                left = runs_here or not all(job.ended for job in jobs)
        except (UnavailableError, RefusedError) as outage:
            return AppLocation(True, layout.address(), reason=f"Slurm cannot be asked now ({outage})")
        return self._on_its_way(jobs, runs_here) if left else self._conclude(jobs)

    def _on_its_way(self, jobs: list[Job], runs_here: bool) -> AppLocation:
        """Something is left, and no master is known to be well."""
        layout = self._layout
        address = layout.address() if layout.has_beaten_within(5 * HEARTBEAT) else None
        if layout.ending():
            return AppLocation(True, address, reason="its jobs are ending")
        coming = next((job for job in jobs if job.active and job.token.startswith("master")), None)
        if runs_here or (coming and coming.state != "PENDING"):
            address = layout.address()  # its heartbeat may only be late
        reason = explanations.of_absent_master(coming, runs_here)
        return AppLocation(True, address, reason=reason, queued=not self._has_had_a_master())

    def _conclude(self, jobs: list[Job]) -> AppLocation:
        """Nothing is left. An end that no master could explain is explained now, while Slurm remembers."""
        layout, settings, has_run = self._layout, self._settings, self._has_had_a_master()
        ending = layout.ending()
        if not ending and not has_run and (why := explanations.of_false_start(layout, jobs)):
            layout.end(AppState.FAILED, why)
        elif ending and ending[1].strip() == scripts.KEEPS_DYING:
            why = f"{scripts.KEEPS_DYING}{evidence(layout.jobs / layout.master_token() / JOB_LOG)}"
            layout.end(AppState.LOST if has_run else AppState.FAILED, why)
        if not (ending := layout.ending()):
            return AppLocation(False, None, AppState.LOST, explanations.of_loss(settings, jobs))
        with suppress(OSError):
            layout.nothing_left.touch()
        return AppLocation(False, None, *ending)
