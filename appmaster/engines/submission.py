"""The one sequence that starts, resumes and updates an application on any engine. Refusals come first."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack
from msgspec.structs import replace

from appmaster.discovery.paths import default_path
from appmaster.engines import catalog, registry
from appmaster.engines.engine import Deployment, Engine
from appmaster.engines.images import check_images
from appmaster.engines.manifest import FILE, Manifest
from appmaster.errors import AppmasterError, RefusedError, StateLostError
from appmaster.host import home
from appmaster.host.files import write_atomically
from appmaster.packaging import Packager, Progress
from appmaster.spec.model import Discovery, Spec
from appmaster.spec.resources import Resources
from appmaster.store import Records

if TYPE_CHECKING:
    from appmaster.api.saved import SavedViews

INSTEAD_OF_START = "stop it, or give this one another name with --name"
INSTEAD_OF_RESUME = "only one that has ended, or is lost, can be resumed"


class Options(Struct, frozen=True):
    progress: Progress
    warn: Callable[[str], None]
    capacity: Resources | None = None
    drop_data: bool = False  # resume although data folders were deleted


def attach(entry: home.Entry) -> Deployment:
    return registry.create(entry.engine).attach(entry)


def submit(engine_name: str, spec: Spec, options: Options) -> Deployment:
    engine, spec = _checked(engine_name, spec, options.capacity)
    catalog.refuse_second(engine_name, engine.catalog(), spec.name, INSTEAD_OF_START, options.warn)

    def first_records(packager: Packager) -> tuple[Spec, Records]:
        staged = packager.stage(spec, options.progress)
        return staged, {"spec": msgpack.encode(staged)}

    return _start(
        engine, engine.register(spec, options.progress, None, new_spec=True), None, first_records, options
    )


def preview(engine_name: str, spec: Spec, capacity: Resources | None) -> tuple[Spec, dict[str, str]]:
    """Refuse what `submit` would refuse. Returns the spec with the engine's defaults, and its requests."""
    engine, spec = _checked(engine_name, spec, capacity)
    return spec, engine.preview(spec)


def resume(old: Deployment, new: Spec | None, drop_overrides: bool, options: Options) -> Deployment:
    """With no `new` spec, it goes on with the one that it had."""
    from appmaster.core import change_checks, events, plans, resuming, temporary_data
    from appmaster.core.types import AppState
    from appmaster.store import requests

    if successor := catalog.successor_of(old):
        raise RefusedError(
            f"{old.id} has been continued as {successor}, and does not know what has "
            "succeeded since. Resume that one."
        )
    engine, saved = registry.create(old.engine), _saved(old)
    spec = _with_discovery(new, saved.app.spec.discovery) if new else saved.app.spec
    if new:
        change_checks.check_resume(saved.app, spec, drop_overrides)
    check_images(spec, old.engine)
    if saved.app.record.state is AppState.SUCCEEDED and not (new and resuming.adds_work(saved.app, spec)):
        raise RefusedError(
            f"{old.name} has succeeded, so there is nothing to resume. Start it anew, "
            "or give a spec that adds work to a final job or to a job that one waits for."
        )
    if not options.drop_data:
        temporary_data.check_resume(saved.app, spec)
    spec = engine.check(spec, options.capacity, old)
    catalog.refuse_second(old.engine, engine.catalog(), old.name, INSTEAD_OF_RESUME, options.warn)
    old.prepare_resume(saved, spec)

    def first_records(packager: Packager) -> tuple[Spec, Records]:
        if (missing := packager.inherit(old.id, saved.app.spec)) and not new:
            raise StateLostError(f"{missing} is gone or damaged. Resume with the spec, to ship it again.")
        staged = packager.stage(spec, options.progress, saved.app.spec) if new else spec
        for warning in plans.resume_warnings(saved.app, staged) if new else ():
            options.warn(warning)
        records = old.records()
        request = events.ResumeRequested(staged if new else None, same_id=manifest.id == old.id)
        return staged, records | {next(requests.new_keys(records)): requests.encode(request)}

    manifest = engine.register(spec, options.progress, old, new_spec=bool(new))
    resumed = _start(engine, manifest, old, first_records, options)
    if resumed.id != old.id:
        catalog.note_successor(old, resumed.id)
    return resumed


def stage_update(deployment: Deployment, spec: Spec, progress: Progress, *, dry_run: bool) -> Spec:
    """Check a new spec against the engine, and put its files where containers get them."""
    saved, packager = _saved(deployment), deployment.packager()
    spec = _with_discovery(spec, saved.app.spec.discovery)
    check_images(spec, deployment.engine)
    spec = registry.create(deployment.engine).check(spec, None, deployment)
    if not dry_run and (in_use := saved.definitions_in_use()):
        packager.keep_only(in_use)
    return packager.stage(spec, progress, saved.app.spec, dry_run=dry_run)


def _checked(engine_name: str, spec: Spec, capacity: Resources | None) -> tuple[Engine, Spec]:
    engine = registry.create(engine_name)
    check_images(spec, engine_name)
    return engine, engine.check(_with_discovery(spec, Discovery()), capacity, None)


def _start(
    engine: Engine,
    manifest: Manifest,
    previous: Deployment | None,
    first_records: Callable[[Packager], tuple[Spec, Records]],
    options: Options,
) -> Deployment:
    same_entry = previous.entry if previous and previous.id == manifest.id else None
    # The entry comes first, so that `prune` finds whatever a submitter that is killed leaves behind.
    deployment = engine.attach(same_entry or home.create_entry(manifest.id, manifest.name, manifest.engine))
    deployment.manifest = manifest
    try:
        with deployment.submitting():
            write_atomically(deployment.entry.folder / FILE, manifest.encode(), durable=True)
            spec, records = first_records(deployment.packager())
            request = deployment.plan(spec, deployment.stage_runtime(options.progress))
            with catalog.claim(deployment, INSTEAD_OF_RESUME if previous else INSTEAD_OF_START, options.warn):
                with closing(deployment.store()) as store:
                    store.create(records)
                deployment.submit(request)
    except BaseException as error:
        if not same_entry:
            with suppress(AppmasterError):
                deployment.kill()
                deployment.delete()
        if isinstance(error, OSError):
            raise AppmasterError(
                f"cannot start {manifest.name} in {deployment.entry.folder}: {error.strerror}"
            ) from error
        raise
    return deployment


def _saved(deployment: Deployment) -> "SavedViews":
    from appmaster.api.saved import SavedViews

    return SavedViews(deployment.id, deployment.name, deployment.engine, deployment.records())


def _with_discovery(spec: Spec, earlier: Discovery) -> Spec:
    """What a spec leaves open stays as it was, so `--zookeeper` need not be repeated."""
    default = Discovery(path=default_path(spec.name))
    return replace(spec, discovery=spec.discovery.or_else(earlier).or_else(default))
