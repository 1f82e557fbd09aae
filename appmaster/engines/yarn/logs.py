"""Instances' output without a master: from the NodeManagers, or from HDFS once YARN has aggregated it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from appmaster.engines.yarn.aggregated_logs import AggregatedLogs
from appmaster.engines.yarn.cluster_client import ClusterClient
from appmaster.engines.yarn.container_index import MASTER, ContainerEntry
from appmaster.engines.yarn.node_web import PARALLEL, NodeWeb
from appmaster.errors import AppmasterError, NotFoundError, UnavailableError
from appmaster.hadoop.ids import format_application, parse_application, parse_container
from appmaster.hadoop.proto.yarn_pb2 import RUNNING, ApplicationId
from appmaster.link.log_chunks import LogChunk, LogQuery
from appmaster.link.logs import read_fetched


def read_logs(
    cluster: ClusterClient, entries: list[ContainerEntry], query: LogQuery, warn: Callable[[str], None]
) -> Iterator[LogChunk]:
    # A NodeManager's port is plain HTTP at most sites, so it is asked only for what the master cannot give.
    entries = [
        each for each in entries if each.runnable != MASTER and each.container not in query.live_agents
    ]
    entries = [
        entry for entry in entries if not entry.runnable or query.target.runnable in (None, entry.runnable)
    ]
    web = NodeWeb(cluster)
    missing: dict[str, dict[str, str]] = {}  # by application, each container with its node
    with ThreadPoolExecutor(PARALLEL) as pool:
        listings = list(pool.map(lambda entry: web.log_sizes(entry.web_address, entry.container), entries))
    found_any = False
    for entry, sizes in zip(entries, listings, strict=True):
        whole = yield from read_fetched(sizes, partial(web.log, entry.web_address, entry.container), query)
        if sizes and whole:
            found_any = True
        else:
            application = format_application(parse_container(entry.container).app_attempt_id.application_id)
            missing.setdefault(application, {})[entry.container] = entry.web_address

    problems: dict[str, list[str]] = {}  # by application
    for application, containers in missing.items():
        aggregated = AggregatedLogs(cluster, parse_application(application))
        wanted = set(containers)
        for container, files in aggregated.read():
            if container in wanted:
                containers.pop(container, None)
                found_any = True
                yield from read_fetched({name: len(data) for name, data in files.items()}, files.get, query)
        if containers:
            problems[application] = aggregated.problems

    silent = web.problems.keys() & {node for each in missing.values() for node in each.values()}
    for node in sorted(silent):
        warn(f"the logs on {node} are missing: {web.problems[node]}")
    # A follower has had the output from the master.
    shows_nothing = not (found_any or query.cursors or query.follow)
    for application, reasons in problems.items():
        # Before the end, a container without logs is one that has yet to start.
        if (reasons or (shows_nothing and not silent)) and _has_ended(
            cluster, parse_application(application)
        ):
            _explain_missing(application, reasons, warn, is_error=shows_nothing)


def _explain_missing(
    application: str, reasons: list[str], warn: Callable[[str], None], is_error: bool
) -> None:
    command = f"`yarn logs -applicationId {application}`"
    if not reasons:
        warn(f"found no logs of {application}; unless YARN has deleted them, {command} has them")
    elif is_error:
        raise AppmasterError(f"The aggregated logs are out of reach: {reasons[0]}. Read them with {command}.")
    else:
        warn(f"some logs may be missing: {reasons[0]}; read them with {command}")


def _has_ended(cluster: ClusterClient, id: ApplicationId) -> bool:
    try:
        return cluster.ask(lambda manager: manager.report(id)).yarn_application_state > RUNNING
    except NotFoundError:
        return True
    except UnavailableError:
        return False
