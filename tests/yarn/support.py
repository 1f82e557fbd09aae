"""What the tests on the real clusters share."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from appmaster.engines.yarn.cluster_client import ClusterClient
from appmaster.engines.yarn.deployment import KERBEROS_PACKAGES
from appmaster.hadoop.config import Configuration
from appmaster.packaging.runtime import runtime_archive
from appmaster.packaging.staging import Staging
from tests.cluster.fixtures import plain_cluster
from tests.cluster.settings import RACKS, write_settings
from tests.support import wait_until
from tests.support.home import Home
from tests.support.processes import command_lines

SLEEP = "sleep 1000"
HOSTS = list(RACKS)


class EdgeHome(Home):
    """On a cluster of separate hosts, whose processes have other pids here and see none of our folders."""

    def __init__(self, cluster, folder):
        super().__init__(folder, "yarn", cluster.on_edge)
        self._cluster = cluster

    def process(self, status, pid=None):
        found = self._cluster.pid_of(status["host"], pid := pid or status["pid"])
        assert found, f"{status['host']} has no process {pid}"
        return psutil.Process(found)

    def observed_folder(self):
        return Path(tempfile.mkdtemp(dir=self._cluster.observed))


def contract_home_on_yarn(folder):
    cluster = plain_cluster()  # the one that a fixture has put into the environment
    return EdgeHome(cluster, folder) if cluster.options.hosts else Home(folder, "yarn")


@contextmanager
def home_on(cluster, folder):
    # As on a busy cluster, someone else holds appmaster's own archive, so that no test has to ship it again.
    staging("others").put(runtime_archive(KERBEROS_PACKAGES * cluster.options.kerberos), lambda *_: None)
    with closing(Home(folder, "yarn")) as home:
        yield home


def staging(application="", staging_dir=""):
    cluster = ClusterClient(Configuration.load(), "", "")
    return Staging(cluster.staging_folder(staging_dir), cluster.user.name, application)


def amended_configuration(cluster, folder, settings):
    """The environment of a user whose yarn-site.xml has these settings on top."""
    shutil.copytree(cluster.conf_dir, folder)
    (folder / "yarn-site.xml").rename(folder / "original.xml")
    write_settings(folder / "yarn-site.xml", settings)
    include = '<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="original.xml"/>'
    text = (folder / "yarn-site.xml").read_text().replace("<configuration>", include)
    (folder / "yarn-site.xml").write_text(text)
    return {"HADOOP_CONF_DIR": str(folder)}


def make_virtualenv(prefix):
    """With a module `mine`, and a console script `greet` as pip writes them."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    (prefix / f"lib/python{sysconfig.get_python_version()}/site-packages/mine.py").write_text(
        "WORD = 'shipped'"
    )
    script = prefix / "bin/greet"
    script.write_text(
        f"#!{prefix}/bin/python\nimport mine, sqlite3, ssl, sys\nprint(mine.WORD, sys.prefix)\n"
    )
    script.chmod(0o755)
    return prefix


def report(cluster, app):
    return cluster.rest(f"apps/{app}")["app"]


def pids(home, app, runnable):
    return {index: instance["pid"] for index, instance in home.instances(app, runnable).items()}


def await_return(home, app, runnable, before):
    """The status of the instance that `before` was the status of, once a later attempt is ready."""

    def back():
        now = home.instances(app, runnable)[before["index"]]
        return now["attempt"] > before["attempt"] and now["state"] == "ready" and now

    return wait_until(back, f"{runnable}.{before['index']} to return", timeout=120)


def processes_of(cluster, app):
    found = []
    for process in (process for node in cluster.node_managers for process in node.offspring()):
        try:
            if app.removeprefix("application") in process.environ().get("CONTAINER_ID", ""):
                found.append(process)
        except psutil.Error:
            continue
    return found


def exposed_texts(cluster, app):
    """All that other users might see of the application: its logs, its command lines and YARN's report."""
    texts = {"report": str(report(cluster, app)).encode()}
    for node in cluster.node_managers:
        texts |= {
            path: path.read_bytes() for path in (node.folder / "logs" / app).rglob("*") if path.is_file()
        }
    texts |= {pid: line.encode() for pid, line in command_lines(processes_of(cluster, app)).items()}
    return texts | {daemon.log: daemon.log.read_bytes() for daemon in cluster.daemons}
