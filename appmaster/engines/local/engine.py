"""The client's side of the local engine: what one machine can run, and a new application's manifest."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import structs
from msgspec.structs import replace

from appmaster.engines import programs
from appmaster.engines.engine import Deployment
from appmaster.engines.local import daemons
from appmaster.engines.local.deployment import LocalDeployment
from appmaster.engines.local.layout import PROGRAMS, Layout, LocalSettings
from appmaster.engines.manifest import Manifest
from appmaster.engines.own_discovery import claim_discovery
from appmaster.errors import UsageError
from appmaster.host import gpus, home
from appmaster.packaging import Progress
from appmaster.spec.model import Placement, Spec
from appmaster.spec.resources import Resources
from appmaster.spec.units import format_gpus

if TYPE_CHECKING:
    from appmaster.engines.doctor import Examination

NAME = "local"


class LocalEngine:
    _id: str
    _capacity: Resources

    def capacity(self, given: Resources | None) -> Resources:
        given = given or {}
        _check_listed(given.get("gpus", 0), os.environ)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return {
            "memory": memory,
            "gpus": given["gpus"] if "gpus" in given else gpus.count(os.environ),
            **given,
        }

    def check(self, spec: Spec, capacity: Resources | None, existing: Deployment | None) -> Spec:
        from appmaster.engines.local import checks  # most commands only attach

        self._id = existing.id if existing else f"{spec.name}-{os.urandom(4).hex()}"
        keeps_capacity = existing and not capacity
        self._capacity = (
            {"gpus": 0, **_settings(existing).capacity}
            if existing and keeps_capacity
            else self.capacity(capacity)
        )
        checks.check(spec, self._id, self._capacity)
        # There is one host, so preferences for others are dropped.
        here = {
            name: replace(each, placement=Placement(spread=each.placement.spread))
            for name, each in spec.runnables.items()
        }
        return replace(spec, runnables=here)

    def preview(self, spec: Spec) -> dict[str, str]:
        import shlex

        folder = str(home.home() / "apps" / self._id)
        return {f"the {each}": shlex.join(programs.command(each, NAME, folder)) for each in PROGRAMS}

    def register(
        self, spec: Spec, progress: Progress, previous: Deployment | None, *, new_spec: bool
    ) -> Manifest:
        if not previous:
            _end_leftovers_of(spec.name)
        discovery = claim_discovery(spec, previous, progress)
        environment: dict[str, str | None] = {**home.submitter_environment()}
        if previous and not new_spec:
            environment = _settings(previous).environment
        if any(each.resources.get("gpus") for each in spec.runnables.values()):
            _check_listed(self._capacity["gpus"], environment)  # a resume may keep one and renew the other
        return Manifest(
            id=self._id,
            name=spec.name,
            engine=NAME,
            web_token=previous.manifest.web_token if previous else os.urandom(16).hex(),
            discovery=discovery,
            settings=structs.asdict(LocalSettings(self._capacity, environment)),
        )

    def catalog(self) -> None:
        """Only this machine can reach its applications."""

    def attach(self, entry: home.Entry) -> LocalDeployment:
        return LocalDeployment(entry)

    def examine(self, spec: Spec) -> "Examination":
        from appmaster.engines.doctor import Examination

        return Examination(
            [], "See that APPMASTER_HOME is on a local disk with room, and that `sleep` is on PATH."
        )


create = LocalEngine


def _settings(deployment: Deployment) -> LocalSettings:
    return deployment.manifest.settings_as(LocalSettings)


def _check_listed(count: float, environment: Mapping[str, str | None]) -> None:
    if (listed := gpus.listed(environment)) is not None and count > len(listed):
        raise UsageError(
            f"the capacity is {format_gpus(count)}, but CUDA_VISIBLE_DEVICES lists {len(listed)}. "
            f"Give --capacity gpus={len(listed)}, or change that variable."
        )


def _end_leftovers_of(name: str) -> None:
    """What a lost predecessor left would run beside the new instances, on the same `data` and fixed ports."""
    earlier = [entry for entry in home.list_entries() if (entry.name, entry.engine) == (name, NAME)]
    if earlier and not daemons.is_alive(layout := Layout(earlier[-1].folder)) and not layout.ending():
        daemons.kill_strays(layout)
