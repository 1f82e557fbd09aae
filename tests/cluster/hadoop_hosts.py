"""Which separate host runs which daemon of the Hadoop cluster, and what each host can see."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.cluster.hosts import Host, Machine
from tests.support.processes import known_as

EDGE, MASTER, ZOOKEEPER = "edge", "master", "zookeeper"
NODES = {"node1": "/rack-a", "node2": "/rack-a", "node3": "/rack-b"}
DEBIAN_NODE = "node1"  # on that host, its own name resolves to 127.0.1.1
DAEMONS = {
    MASTER: ["resourcemanager-1", "namenode-1", "datanode", "yarn-zookeeper"],
    ZOOKEEPER: ["zookeeper"],
    **{node: [f"nodemanager-{node}"] for node in NODES},
}
OBSERVED = "observed"  # the one folder that all hosts can write to, for the journals and locks of tests


def machines(folder: Path, jars: Sequence[Path]) -> list[Machine]:
    """Makes the folders that they mount. The edge node sees this machine's files; the others do not."""
    private = sorted({"/tmp", "/var/tmp", str(Path.home()), str(folder)})
    # As if an administrator had installed them, for tests whose instances use appmaster's Python API.
    python = {Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2] / "appmaster"}
    software = [path for path in {*jars, *python} if any(map(path.is_relative_to, private))]
    read_only = "\n".join(f"mount -n -o remount,bind,ro {shlex.quote(str(path))}" for path in software)
    found = [Machine(EDGE)]
    for name, daemons in DAEMONS.items():
        own = [folder / each for each in (*daemons, OBSERVED)]
        for path in own:
            path.mkdir(exist_ok=True)
        shared = {str(path): str(path) for path in (*software, *own)}
        found.append(Machine(name, private, shared, debian_hosts_line=name == DEBIAN_NODE, setup=read_only))
    return found


def entering(edge: Host) -> list[str]:
    """The start of a command line that runs with the edge node's network and names.

    Unlike `Host.command`, it keeps this machine's pids, so that a test there can signal any host's processes.
    """
    names = 'for name in hosts resolv.conf; do mount -n --bind "$0/$name" /etc/$name; done; exec "$@"'
    namespaces = ["nsenter", "--target", str(edge.process.pid), "--net", "--uts", "unshare", "--mount"]
    return [*namespaces, "sh", "-ec", names, str(edge.folder)]


def pid_outside(host: Host, pid: int) -> int | None:
    """The pid on this machine of what has `pid` on the host; None if there is no such process."""
    return next((process.pid for process in known_as(pid, host.processes())), None)
