"""The client's side of an engine. Every call blocks. `submission` has the order in which they come."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from appmaster.core.types import AppState
from appmaster.engines.manifest import FILE, Manifest, read_manifest
from appmaster.errors import RefusedError
from appmaster.host.home import Entry
from appmaster.link.address import Address
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.packaging import Packager, Progress
from appmaster.spec.model import Spec
from appmaster.spec.resources import Resources
from appmaster.store import Records, Store

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews
    from appmaster.engines.catalog import Catalog
    from appmaster.engines.doctor import Examination
    from appmaster.packaging.artifacts import ArtifactReader


class AppLocation(Struct, frozen=True):
    alive: bool  # a master runs, or one is on its way
    address: Address | None = None  # the master may not listen yet
    state: AppState | None = None  # when it is not alive: how it ended, unless the records say so
    reason: str = ""  # for that state, or what an application with no address waits for
    ended_at: float | None = None  # seconds since 1970, if the engine knows
    queued: bool = False  # it waits for its first master, so there is nobody to ask


class AppHandle(Protocol):
    """What it takes to reach and read an application. A process inside it has no more than this."""

    id: str
    name: str
    engine: str

    def locate(self) -> AppLocation:
        """Not alive means that neither the master nor an agent is left."""

    def records(self) -> Records:
        """What was saved last. Raises `StateLostError` if that is gone."""

    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]:
        """The output past the query's cursors that can be had without the master. It never follows."""

    def local_path(self, workdir: str) -> Path | None:
        """An instance's working directory, if it is on this host."""

    def outputs(self) -> "ArtifactReader":
        """Where its jobs' outputs are. This is asked only after its end: until then the master reads them."""


class Deployment(ABC):
    """An application that has an entry in this home. It is an `AppHandle`."""

    shared_files: tuple[str, ...] = (FILE,)  # of the entry: all that another home needs to drive it

    def __init__(self, entry: Entry) -> None:
        self.id, self.name, self.engine = entry.id, entry.name, entry.engine
        self.entry = entry

    @cached_property
    def manifest(self) -> Manifest:
        path = self.entry.folder / FILE
        return (not path.exists() and self._manifest_of_format_1()) or read_manifest(path)

    def records(self) -> Records:
        with closing(self.store()) as store:
            return store.read()

    def local_path(self, workdir: str) -> Path | None:
        return None

    def outputs(self) -> "ArtifactReader":
        raise RefusedError(f"the engine {self.engine} has no place for the outputs of {self.name}")

    def catalog(self) -> "Catalog | None":
        """Where it is listed, by its manifest."""
        return None

    def stage_runtime(self, progress: Progress) -> str:
        """Put appmaster itself where the nodes get it, and return its name there; empty if they have it."""
        return ""

    def _manifest_of_format_1(self) -> Manifest | None:
        return None

    @abstractmethod
    def locate(self) -> AppLocation: ...

    @abstractmethod
    def logs(self, query: LogQuery, warn: Callable[[str], None]) -> Iterator[LogChunk]: ...

    @abstractmethod
    def store(self) -> Store: ...

    @abstractmethod
    def packager(self) -> Packager: ...

    @abstractmethod
    def submitting(self) -> AbstractContextManager[None]:
        """During the block it counts as alive. `submit` is called inside."""

    @abstractmethod
    def plan(self, spec: Spec, runtime: str) -> Any:
        """What `submit` is to send, as a value. This changes nothing."""

    @abstractmethod
    def submit(self, request: Any) -> None:
        """Return once the first master is on its way."""

    @abstractmethod
    def prepare_resume(self, saved: "SavedViews", spec: Spec) -> None:
        """Refuse if it cannot go on with this spec, and otherwise end whatever is left of it."""

    @abstractmethod
    def kill(self) -> None:
        """Return when nothing is left. This needs no master and no successful write."""

    @abstractmethod
    def delete(self) -> None:
        """Delete all that an ended application left, except `data` folders."""


class Engine(Protocol):
    """One is created for each operation, so it may keep what `check` has learnt for `register`."""

    def capacity(self, given: Resources | None) -> Resources:
        """What an instance must fit into, as far as that is known without asking a cluster.

        `given` is from `--capacity`, which an engine may refuse.
        """

    def check(self, spec: Spec, capacity: Resources | None, existing: Deployment | None) -> Spec:
        """Refuse what can never run here, and fill in this engine's defaults.

        `existing` is the application that is updated or resumed with the spec.
        """

    def preview(self, spec: Spec) -> dict[str, str]:
        """What a start of the spec that was just checked would send, as texts by title, with no secret."""

    def register(
        self, spec: Spec, progress: Progress, previous: Deployment | None, *, new_spec: bool
    ) -> Manifest:
        """Get an id and secrets for the spec that was just checked. A resume may keep the previous id.

        `new_spec` is False for a resume with no spec, which takes nothing from the caller's surroundings.
        """

    def catalog(self) -> "Catalog | None":
        """The user's own, from their surroundings; after `check`, the one that the spec will be listed in."""

    def attach(self, entry: Entry) -> Deployment: ...

    def examine(self, spec: Spec) -> "Examination":
        """The steps of `doctor`."""
