"""The calls of `interfaces` on YARN, Slurm and Kubernetes, and the commands that start and end."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.calls import timed
from tests.bench.figures import Row, Samples, Size, say, seconds
from tests.bench.interfaces import CALLS, web_servers
from tests.bench.programs import install_appmaster
from tests.cluster.hadoop import Cluster
from tests.cluster.settings import Options
from tests.cluster.slurm import SlurmCluster
from tests.kubernetes.support import KubernetesHome, Namespace, running_cluster
from tests.slurm.support import SlurmHome, version_under_test
from tests.support.home import COMMAND, Home

SIZES = (1, 10, 100)


def measure(size: Size) -> list[Row]:
    programs, samples, times = install_appmaster(), Samples(), {}
    for open_home in (_on_yarn, _on_slurm, _on_kubernetes):
        with TemporaryDirectory(prefix="bench-") as folder, open_home(Path(folder)) as home, closing(home):
            prefix = home.command[: -len(COMMAND)]
            home.command = [*prefix, programs / "appmaster"]
            _live_once(home, 1, [])  # uploads appmaster
            for count in (max(size.of(each), 1) for each in SIZES):
                say(f"interfaces: {count} instances on {home.engine}")
                timer = [*prefix, programs / "python", "-P", CALLS, "bench.yaml", str(size.runs)]
                times = _live_once(home, count, timer)
                for title, values in times.items():
                    samples.add(title, f"{home.engine} {count}", *values)
    return [Row(title, seconds, samples.medians(title)) for title in times]


def _live_once(home: Home, count: int, timer: list) -> dict[str, list[float]]:
    def once(*words: object) -> list[float]:
        return [timed(home, *words, timeout=300)]

    runnables = web_servers(count)
    runnables["web"]["resources"] = {"cpus": 0.01, "memory": "16MiB"}  # so that a hundred fit
    spec = home.spec(runnables, "bench")
    times = {"start --wait: command": once("start", spec, "--engine", home.engine, "--wait", "--timeout=3m")}
    if timer:
        times |= json.loads(subprocess.check_output(timer, env=home.environ, cwd=home.folder))
    return times | {
        "stop: command": once("stop", "bench"),
        "status after the end: command": once("status", "bench"),
        "logs after the end: command": once("logs", "bench"),
        "prune: command": once("prune", "--yes"),
    }


@contextmanager
def _on_yarn(folder: Path) -> Iterator[Home]:
    cluster = Cluster(folder / "cluster")
    try:
        cluster.up(Options(overrides={"yarn.nodemanager.resource.memory-mb": "16384"}))
        home = Home(folder, "yarn")
        home.variables |= cluster.environment
        yield home
    finally:
        cluster.down()


@contextmanager
def _on_slurm(folder: Path) -> Iterator[Home]:
    with SlurmCluster(folder).up(version_under_test()) as cluster:
        yield SlurmHome(cluster)


@contextmanager
def _on_kubernetes(folder: Path) -> Iterator[Home]:
    """The pods run this machine's Python, and so unpack nothing."""
    with running_cluster(folder / "cluster") as cluster:
        namespace = Namespace(cluster)
        namespace.share(folder)
        yield KubernetesHome(folder, namespace)
