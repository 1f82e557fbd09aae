"""Commands that show an application."""

import time

import click

from appmaster.cli import parameters as takes
from appmaster.cli.fetching import fetch
from appmaster.cli.parameters import connect
from appmaster.cli.streams import LONGEST_SLEEP, show, show_json, tell, until_interrupted, write
from appmaster.client.results.items import event_line, summary_table
from appmaster.client.results.properties import property_table
from appmaster.core.types import Target
from appmaster.engines import registry
from appmaster.errors import NotFoundError


@click.command("list")
@click.option("-a", "--all", "everything", is_flag=True, help="Those that have ended too.")
@click.option("--engine", type=click.Choice(registry.NAMES), help="Yours on that cluster, from any machine.")
@takes.as_json
def list_(everything: bool, engine: str | None, as_json: bool) -> None:
    """List the live applications."""
    from appmaster.client import catalog

    summaries = catalog.applications(all=everything, engine=engine)
    if as_json:
        show_json(summaries)
    elif summaries:
        show(summary_table(summaries))
    else:
        tell([["No applications." if everything else "No application is running; --all shows ended ones."]])


@click.command()
@takes.app
@takes.watch
@takes.timeout
@takes.as_json
def status(app: str, watch: bool, timeout: float | None, as_json: bool) -> None:
    """Show each instance's state, and why it is not ready."""
    if watch:
        from appmaster.cli.watching import watch_status

        watch_status(app, timeout, as_json)
    else:
        now = connect(app).status(timeout=timeout)
        show_json(now) if as_json else show(now.page())


@click.command()
@takes.app
@takes.watch
@takes.timeout
@takes.as_json
def report(app: str, watch: bool, timeout: float | None, as_json: bool) -> None:
    """Show the CPU and memory that are used, against what is allocated."""
    if watch:
        from appmaster.cli.watching import watch_report

        watch_report(app, timeout, as_json)
    else:
        now = connect(app).report(timeout=timeout)
        show_json(now) if as_json else show(now.page())


@click.command()
@takes.app
@takes.optional_target
@takes.follow
@click.option("--attempt", type=click.IntRange(1, 2**31 - 1), metavar="N", help="Only this attempt, from 1.")
@click.option("-n", "--tail", type=int, metavar="N", help="Only the last N lines of each instance.")
@click.option("--since", metavar="WHEN", help="Only newer lines: 10m, or 2025-06-01T14:30.")
@click.option("-t", "--timestamps", is_flag=True, help="Put its time before each line.")
@takes.timeout
@takes.as_json
def logs(
    app: str,
    target: str,
    follow: bool,
    attempt: int | None,
    tail: int | None,
    since: str | None,
    timestamps: bool,
    timeout: float | None,
    as_json: bool,
) -> None:
    """Print instances' output.

    Unless TARGET is one instance, lines are merged by time, and each comes after its instance's name.
    """
    from appmaster.cli import output
    from appmaster.cli.display import Display

    several, timed = Target.parse(target).index is None, timestamps or as_json
    chunks = connect(app).output(
        target, attempt=attempt, follow=follow, tail=tail, since=since, timed=timed, timeout=timeout
    )
    with until_interrupted(follow), Display(live=follow and several and not as_json) as display:
        if as_json:
            printed = output.as_json(chunks)
        elif several or timestamps:
            labels = output.Labels(() if several else None, timestamps=timestamps)
            printed = output.prefixed(chunks, labels, display.show_unfinished)
        else:
            printed = output.bare(chunks)
        for data in printed:
            display.output(data)


@click.command()
@takes.app
@takes.optional_target
@takes.follow
@takes.timeout
@takes.as_json
def events(app: str, target: str, follow: bool, timeout: float | None, as_json: bool) -> None:
    """Tell the story of every state change and its cause."""
    application = connect(app)
    runnables = [] if as_json else application.status(brief=True, timeout=timeout).runnables
    width = max([len("(app)"), *(len(f"{one.name}.{one.desired}") for one in runnables)])
    with until_interrupted(follow):
        for event in application.events(target, follow=follow, timeout=timeout):
            show_json(event, one_line=True) if as_json else show([event_line(event, width)])


@click.command()
@takes.app
@click.argument("service", default="", metavar="[RUNNABLE[.PORT]]", shell_complete=takes.complete_service)
@takes.timeout
@takes.as_json
def endpoints(app: str, service: str, timeout: float | None, as_json: bool) -> None:
    """Print the ready endpoints, one host:port a line."""
    found = connect(app).describe_endpoints(service, timeout=timeout)
    show_json(found) if as_json else write("".join(f"{endpoint}\n" for endpoint in found))


@click.command()
@takes.app
@takes.timeout
@takes.as_json
def spec(app: str, timeout: float | None, as_json: bool) -> None:
    """Print the spec that it runs now, which `update` takes back.

    Hidden values are left as references.
    """
    from appmaster.spec.origin import as_yaml

    document = connect(app).spec(timeout=timeout)
    show_json(document) if as_json else write(as_yaml(document).encode())


@click.command()
@takes.app
@takes.timeout
@takes.as_json
def nodes(app: str, timeout: float | None, as_json: bool) -> None:
    """Show where instances run and have failed, and who is blacklisted."""
    history = connect(app).nodes(timeout=timeout)
    show_json(history) if as_json else show(history.page())


@click.command()
@takes.app
@takes.target
@click.argument("key")
@click.option(
    "--after", type=click.IntRange(0, 2**63 - 1), metavar="VERSION", help="Wait for a newer version."
)
@takes.timeout
@takes.as_json
def get(app: str, target: str, key: str, after: int | None, timeout: float | None, as_json: bool) -> None:
    """Print a property that an instance has set, or a table for a runnable. --json adds versions."""
    found = connect(app).get(target, key, after=after, timeout=timeout)
    if as_json:
        show_json(found)
    elif not isinstance(found, list):
        write(f"{found.value}\n".encode())
    elif found:
        show(property_table(found, key))
    else:
        raise NotFoundError(f"no instance of {target} has set {key!r}")


@click.command()
@takes.app
@click.option("--port", type=click.IntRange(0, 65535), help="Serve it from here, on this port.")
@takes.timeout
@takes.as_json
def ui(app: str, port: int | None, timeout: float | None, as_json: bool) -> None:
    """Print the dashboard's URL, with the token that opens its logs.

    On a cluster, and after the end, it serves the page on this machine's loopback until Ctrl-C.
    """
    application = connect(app)
    url = application.ui(port=port, timeout=timeout)
    with until_interrupted(application.serves_ui):
        show_json({"url": url}, one_line=application.serves_ui) if as_json else write(f"{url}\n")
        if application.serves_ui:
            tell([["Serving the dashboard until Ctrl-C."]])
            while True:
                time.sleep(LONGEST_SLEEP)


COMMANDS = [list_, status, report, logs, events, endpoints, spec, nodes, get, fetch, ui]
