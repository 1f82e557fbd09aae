"""Commands that begin and end applications."""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from appmaster.cli import parameters as takes
from appmaster.cli.display import Display, Notices
from appmaster.cli.parameters import connect
from appmaster.cli.streams import STDOUT, ReaderGoneError, show, show_json, tell, write
from appmaster.client.results import status as status_page
from appmaster.client.results.items import summary_table
from appmaster.errors import RefusedError

if TYPE_CHECKING:
    from appmaster.client.application import Application
    from appmaster.client.results import Status
    from appmaster.engines.engine import Deployment


@click.command()
@takes.submission
@click.option("--timeout", type=takes.duration, help="Stop it and exit 1 after this long: 30, 500ms, 2m.")
@takes.as_json
def run(
    spec: str,
    engine: str,
    name: str | None,
    overrides: tuple[str, ...],
    zookeeper: str | None,
    capacity: str | None,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Run an application in the foreground.

    Output goes to stdout and progress to stderr. Ctrl-C or TERM stops it in order; a second one kills.
    """
    from appmaster.cli.foreground import Foreground
    from appmaster.client import launch

    checked = launch.validate(
        spec, name=name, overrides=overrides, zookeeper=zookeeper, capacity=capacity, engine=engine
    )
    names = [f"{one.name}.{max(one.instances - 1, 0)}" for one in checked.runnables.values()]
    # The other end of a pipe may print to this terminal at any time, right through a live region.
    with Foreground(live=not stat.S_ISFIFO(os.fstat(STDOUT).st_mode)) as foreground:
        deployment = launch.submit(checked, engine, capacity, foreground)
        succeeded = foreground.supervise(deployment, names, as_json, timeout)
    sys.exit(0 if succeeded else 1)


@click.command()
@takes.submission
@click.option("--dry-run", is_flag=True, help="Print what would be submitted, and change nothing.")
@takes.wait
@takes.timeout
@takes.as_json
def start(
    spec: str,
    engine: str,
    name: str | None,
    overrides: tuple[str, ...],
    zookeeper: str | None,
    capacity: str | None,
    dry_run: bool,
    wait: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Start an application detached, and print its id."""
    from appmaster.client import catalog, launch

    checked = launch.validate(
        spec, name=name, overrides=overrides, zookeeper=zookeeper, capacity=capacity, engine=engine
    )
    if dry_run:
        planned = launch.dry_run(checked, engine=engine, capacity=capacity, observer=Notices())
        if as_json:
            show_json(planned)
        else:
            write(f"{planned}\n")
        return
    with Display() as display:
        deployment = launch.submit(checked, engine, capacity, display)
        _print_id(deployment, display, as_json)
        if wait:
            _await_ready(catalog.application(deployment, display), display, timeout)


@click.command()
@takes.app
@click.argument("spec", type=takes.SPEC, required=False)
@takes.overrides
@takes.drop_overrides
@click.option("--drop-data", is_flag=True, help="Go on without data folders that the cluster has deleted.")
@takes.zookeeper
@takes.capacity
@takes.wait
@takes.timeout
@takes.as_json
def resume(
    app: str,
    spec: str | None,
    overrides: tuple[str, ...],
    drop_overrides: bool,
    drop_data: bool,
    zookeeper: str | None,
    capacity: str | None,
    wait: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Continue a lost, failed, stopped or killed application, and print its id.

    Restart limits start afresh, and indexes that have succeeded are skipped. One that has succeeded needs a
    SPEC that adds work.
    """
    with Display() as display:
        resumed = connect(app, display).resume(
            spec,
            overrides=overrides,
            drop_overrides=drop_overrides,
            drop_data=drop_data,
            zookeeper=zookeeper,
            capacity=capacity,
        )
        _print_id(resumed, display, as_json)
        if wait:
            _await_ready(resumed, display, timeout)


def _print_id(started: Deployment | Application, display: Display, as_json: bool) -> None:
    from msgspec import json

    facts = {"id": started.id, "name": started.name, "engine": started.engine}
    with suppress(ReaderGoneError):
        display.output(json.encode(facts) + b"\n" if as_json else f"{started.id}\n")


def _await_ready(app: Application, display: Display, timeout: float | None) -> None:
    try:
        display.conclude(app.wait_ready(timeout=timeout))
    except KeyboardInterrupt:
        display.say([f"{app.name} goes on; `appmaster stop {app.name}` stops it"])
        raise


@click.command()
@takes.app
@click.argument("counts", nargs=-1, metavar="[RUNNABLE=COUNT]...", shell_complete=takes.complete_count)
@click.option("--ready", is_flag=True, help="Wait until all is ready.")
@takes.timeout
@takes.as_json
def wait(app: str, counts: tuple[str, ...], ready: bool, timeout: float | None, as_json: bool) -> None:
    """Wait for the end, for readiness, or for exactly that many ready.

    After a wait for the end, the exit status is that of `run`.
    """
    wanted = takes.assignments(counts)
    if ready and wanted:
        raise click.UsageError("give --ready or counts, not both")
    for name, count in wanted.items():
        if not count.isdecimal():
            raise click.UsageError(f"{count!r} is not a count for {name}: write it like {name}=3")
    with Display() as display:
        application = connect(app, display)
        if wanted:
            status = application.wait_for(
                {name: int(count) for name, count in wanted.items()}, timeout=timeout
            )
        else:
            status = (application.wait_ready if ready else application.wait)(timeout=timeout)
        display.conclude(status)
    if as_json:
        show_json(status)
    sys.exit(0 if wanted or ready or status.exit_status == 0 else 1)


@click.command()
@takes.app
@takes.timeout
@takes.as_json
def stop(app: str, timeout: float | None, as_json: bool) -> None:
    """Stop an application in order, and return when nothing is left."""
    with Display() as display:
        status = connect(app, display).stop(timeout=timeout)
        display.status(status)
    _show_end(status, as_json)


@click.command()
@takes.app
@takes.as_json
def kill(app: str, as_json: bool) -> None:
    """End an application at once."""
    _show_end(connect(app).kill(), as_json)


def _show_end(status: Status, as_json: bool) -> None:
    if as_json:
        show_json(status)
    else:
        tell([status_page.headline(status)])


@click.command()
@click.argument("apps", nargs=-1, metavar="[APP]...", shell_complete=takes.complete_app)
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@takes.as_json
def prune(apps: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Delete ended applications' state, logs and working directories.

    Folders named by `data` or `workdir` stay. A lost application is deleted only if it is named.
    """
    from appmaster.client import catalog

    to_delete = catalog.prune(apps, dry_run=True, observer=Notices())
    if apps and not to_delete:
        raise RefusedError(f"{' and '.join(apps)} cannot be deleted before the end: `stop` comes first")
    if to_delete:
        (tell if as_json else show)(summary_table(to_delete))
        if not yes:
            click.confirm("Delete their state, logs and working directories?", abort=True, err=True)
        to_delete = catalog.delete(to_delete, Notices())
    if as_json:
        show_json(to_delete)
    else:
        write(
            f"Deleted {len(to_delete)}.\n" if to_delete else "No application has ended: nothing to delete.\n"
        )


COMMANDS = [run, start, wait, stop, kill, resume, prune]
