"""A real HDFS, YARN and ZooKeeper, on loopback or on separate hosts. All its state is in one folder."""

import getpass
import ipaddress
import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tests.cluster import hadoop_hosts, settings, zookeeper
from tests.cluster.cache import CACHE, fetch_jars
from tests.cluster.daemon import JAVA, Daemon
from tests.cluster.hosts import Lab
from tests.cluster.kerberos import USER, Kdc
from tests.cluster.settings import DISKS, RACKS, Options, Settings, write_settings
from tests.cluster.zookeeper import ZooKeeper

DEFAULT_FOLDER = CACHE / "cluster"
MODULES = [
    "common",
    "hdfs",
    "hdfs-client",
    "yarn-server-resourcemanager",
    "yarn-server-nodemanager",
    "yarn-server-timelineservice",
]
JAVA_OPTIONS = [
    "-Xmx512m",
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-exports=java.base/sun.net.dns=ALL-UNNAMED",
    "--add-exports=java.base/sun.net.util=ALL-UNNAMED",
    "--add-exports=java.security.jgss/sun.security.krb5=ALL-UNNAMED",
    "-Dzookeeper.sasl.client=false",
]
LOGGING = """\
log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
"""
# Run as HDFS's superuser, which the tests' user is not.
PREPARE_HDFS = """
import sys, hdfs_native
hdfs, user = hdfs_native.Client(), sys.argv[1]
hdfs.mkdirs("/tmp", 0o1777, True)
hdfs.mkdirs(f"/user/{user}", 0o755, True)
hdfs.set_owner(f"/user/{user}", user)
with hdfs.create("/tmp/ready", hdfs_native.WriteOptions(overwrite=True, replication=1)) as file:
    file.write(b"ready")
"""


def class_path(version: str) -> str:
    artifacts = [f"org.apache.hadoop:hadoop-{module}:{version}" for module in MODULES]
    return f"{fetch_jars(f'hadoop-{version}', artifacts)}/*"


class NodeManager(Daemon):
    @property
    def host(self) -> str:
        return self.folder.name.removeprefix("nodemanager-")

    def break_disk(self, name: str = "") -> None:
        """By default all its disks, so that the node turns unhealthy. A file is put in the folder's place."""
        for disk in (self.folder / each for each in ([name] if name else DISKS)):
            if disk.is_dir():
                disk.rename(disk.with_suffix(".broken"))
                disk.touch()  # permissions would not stop root

    def mend_disk(self) -> None:
        for disk in (self.folder / name for name in DISKS):
            if disk.is_file():
                disk.unlink()
                disk.with_suffix(".broken").replace(disk)


class Cluster:
    def __init__(self, folder: Path = DEFAULT_FOLDER) -> None:
        self.folder = folder.resolve()
        self.conf_dir = self.folder / "conf"
        self.kdc = Kdc(self.folder / "kdc")
        self.zookeeper = ZooKeeper(self.folder / "zookeeper")
        # The ResourceManagers have their own, so that a test can take the applications' away.
        self.yarn_zookeeper = ZooKeeper(self.folder / "yarn-zookeeper")
        self.lab = Lab(self.folder / "lab")  # the separate hosts, if it has them
        self.observed = self.folder / hadoop_hosts.OBSERVED
        self._options_file = self.folder / "cluster.json"

    @property
    def options(self) -> Options:
        return msgspec.json.decode(self._options_file.read_bytes(), type=Options)

    @property
    def user(self) -> str:
        return USER if self.options.kerberos else getpass.getuser()

    @property
    def environment(self) -> dict[str, str]:
        """What a user of this cluster exports."""
        exported = {"HADOOP_CONF_DIR": str(self.conf_dir), "APPMASTER_ZOOKEEPER": self.zookeeper.address}
        if self.options.kerberos:
            exported |= {"KRB5_CONFIG": str(self.kdc.settings), "KRB5CCNAME": f"FILE:{self.folder}/tickets"}
            # Its principal has the name, not the address.
            exported["APPMASTER_ZOOKEEPER"] = self.zookeeper.address.replace("127.0.0.1", "localhost")
        return exported

    @property
    def on_edge(self) -> list[str]:
        """The start of a command line that runs where users of this cluster do."""
        return hadoop_hosts.entering(self.lab[hadoop_hosts.EDGE]) if self.options.hosts else []

    def pid_of(self, host: str, pid: int) -> int | None:
        """The pid on this machine of a process that a status shows with that host and pid."""
        return hadoop_hosts.pid_outside(self.lab[host], pid) if self.options.hosts else pid

    @property
    def name_nodes(self) -> list[Daemon]:
        return [Daemon(folder) for folder in sorted(self.folder.glob("namenode-*"))]

    @property
    def resource_managers(self) -> list[Daemon]:
        return [Daemon(folder) for folder in sorted(self.folder.glob("resourcemanager-*"))]

    @property
    def node_managers(self) -> list[NodeManager]:
        return [NodeManager(folder) for folder in sorted(self.folder.glob("nodemanager-*"))]

    @property
    def daemons(self) -> list[Daemon]:
        return [Daemon(path.parent) for path in sorted(self.folder.glob("*/definition.json"))]

    def node_manager(self, host: str) -> NodeManager:
        return NodeManager(self.folder / f"nodemanager-{host}")

    def active_resource_manager(self) -> Daemon | None:
        """One that is slow to answer is asked again, with more patience."""
        for timeout in (5, 30):
            for daemon in self.resource_managers:
                with suppress(OSError):
                    if _get(daemon, "info", timeout)["clusterInfo"]["haState"] == "ACTIVE":
                        return daemon
        return None

    def rest(self, path: str) -> dict:
        """The active ResourceManager's answer to GET /ws/v1/cluster/`path`, such as `apps/<id>`."""
        if daemon := self.active_resource_manager():
            return _get(daemon, path, timeout=60)
        raise ConnectionError("No ResourceManager is active.")

    def up(self, options: Options) -> None:
        """Start an empty cluster, unless the same one is running already."""
        running = [daemon.process is not None for daemon in self.daemons]
        if any(running) and self.options != options:
            raise RuntimeError(
                f"A cluster with other options is running in {self.folder}. Take it down first."
            )
        if running and all(running):
            self.heal()
        else:
            self.down()
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(mode=0o700, parents=True)
            self._options_file.write_bytes(msgspec.json.encode(options))
            try:
                self._configure(options)
                self.heal()
                if self.name_nodes:
                    self._prepare_hdfs()
            except BaseException:
                self.down()
                raise
        if options.kerberos:
            self.kdc.log_in(USER, self.folder / "tickets")

    def down(self) -> None:
        """End every daemon and container. The logs stay until the next `up`."""
        if not self._options_file.exists() and any(self.folder.glob("*")):
            raise RuntimeError(
                f"{self.folder} holds something else than a test cluster. Name another folder."
            )
        self.lab.down()
        for daemon in self.daemons:
            daemon.crash()

    def heal(self) -> None:
        """Undo every fault, start whatever is not running, and wait until the cluster can take work."""
        for host in self.lab.hosts.values() if self.options.hosts else ():
            if not host.process:
                host.power_on()
            host.mend()
        for node in self.node_managers:
            node.mend_disk()
        stopped = [daemon for daemon in self.daemons if daemon.process is None]
        for daemon in self.daemons:
            if daemon.process:
                daemon.resume()
        for daemon in stopped:
            daemon.crash()
            daemon.launch()
        for daemon in stopped:
            daemon.wait_until_listening()
        self._assert_loopback_only()
        if len(self.name_nodes) > 1 and not self.active_name_node():
            # The second, so that clients have to get past a standby.
            self._activate(self.name_nodes[1])
        self.resource_managers[0].wait_until(self._has_all_nodes, "see every node running")
        self._assert_loopback_only()

    def fail_over_hdfs(self) -> None:
        """Kill the active NameNode and make the other one active, on a cluster with high availability."""
        self.active_name_node().kill()
        self._activate(next(daemon for daemon in self.name_nodes if daemon.process))

    @contextmanager
    def labelled(self, host: str, label: str, *, exclusive: bool) -> Iterator[None]:
        """Gives a node a label meanwhile, on a cluster without Kerberos."""
        manager = self.active_resource_manager()
        [node] = (
            node["id"]
            for node in self.rest("nodes?states=RUNNING")["nodes"]["node"]
            if node["nodeHostName"] == host
        )
        _post(manager, "add-node-labels?", {"nodeLabelInfo": [{"name": label, "exclusivity": exclusive}]})
        try:
            _post(manager, f"nodes/{node}/replace-labels?labels={label}", {})
            yield
        finally:
            _post(manager, f"remove-node-labels?labels={label}", {})

    @contextmanager
    def hdfs_full(self, folder: str) -> Iterator[None]:
        self._dfs_admin("-setSpaceQuota", "1k", folder)
        try:
            yield
        finally:
            self._dfs_admin("-clrSpaceQuota", folder)

    def resize_nodes(self, *, memory_mib: int, cores: int) -> None:
        """Without Kerberos only. They have that size, and no GPUs, until the ResourceManager restarts."""
        manager, size = self.active_resource_manager(), {"memory": memory_mib, "vCores": cores}

        def nodes() -> list[dict]:
            return self.rest("nodes?states=RUNNING")["nodes"]["node"]

        for node in nodes():
            _post(manager, f"nodes/{node['id']}/resource?", {"resource": size, "overCommitTimeout": -1})
        manager.wait_until(
            lambda: all(size.items() <= each["totalResource"].items() for each in nodes()), "resize"
        )

    def java(self, conf_dir: Path) -> list[str]:
        """The start of a command line that runs a class with Hadoop's jars and that configuration."""
        return [
            *JAVA,
            *JAVA_OPTIONS,
            *([] if self.options.hosts else [f"-Djdk.net.hosts.file={self.folder}/hosts"]),
            f"-Djava.security.krb5.conf={self.kdc.settings}",
            "-cp",
            f"{conf_dir}:{class_path(self.options.version)}",
        ]

    def _configure(self, options: Options) -> None:
        # With only these names, the nodes' addresses do not turn into `localhost`.
        (self.folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        (self.folder / "racks").write_text(
            "".join(f"{host} {rack}\n" for host, rack in options.racks.items())
        )
        self.observed.mkdir()
        if options.hosts:
            self._boot_hosts()
        if options.kerberos:
            self.kdc.configure(RACKS)
            self.kdc.start()
            sasl = self.kdc.zookeeper_options()
            self.zookeeper.configure(*sasl, "-Dzookeeper.sessionRequireClientSASLAuth=true")
            self.yarn_zookeeper.configure(*sasl)
        else:
            self.zookeeper.configure()
            self.yarn_zookeeper.configure()
        shared: Settings = {}
        for name, values in settings.site_files(options, self.yarn_zookeeper.address).items():
            write_settings(self.conf_dir / name, values)
            shared |= values
        shared |= settings.common(options, self.folder, self.kdc)
        for host in self.lab.hosts.values() if options.hosts else ():
            shutil.copytree(self.conf_dir, host.disk(self.conf_dir))
            shutil.copy(self.folder / "racks", host.disk(self.folder))

        def define(name: str, main: str, own: Settings, address_key: str) -> None:
            self._define(self.folder / name, f"org.apache.hadoop.{main}", shared | own, address_key)

        for id in options.ids:
            define(
                f"resourcemanager-{id}",
                "yarn.server.resourcemanager.ResourceManager",
                settings.resource_manager(options, id, self.folder / f"resourcemanager-{id}"),
                "yarn.resourcemanager.webapp.address" + (f".rm{id}" if options.ha else ""),
            )
        if options.bare:
            return
        for host in options.racks:
            name = f"nodemanager-{host}"
            own = settings.node_manager(options, host, self.folder / name)
            if options.kerberos:
                own |= settings.web_authentication(host, self.kdc)
                stand_in = Path(__file__).with_name("SecureIOUtils.java")
                _run(["javac", "-d", str(self.folder / name), str(stand_in)], {"PATH": os.environ["PATH"]})
            define(name, "yarn.server.nodemanager.NodeManager", own, "yarn.nodemanager.webapp.address")
        own = settings.data_node(options.master)
        define("datanode", "hdfs.server.datanode.DataNode", own, "dfs.datanode.ipc.address")
        for id in options.ids:
            define(
                f"namenode-{id}",
                "hdfs.server.namenode.NameNode",
                settings.name_node(options, id, self.folder / "edits"),
                "dfs.namenode.rpc-address" + (f".{settings.NAME_SERVICE}.nn{id}" if options.ha else ""),
            )
        first, *standbys = self.name_nodes
        format = ["org.apache.hadoop.hdfs.server.namenode.NameNode", "-format", "-force", "-nonInteractive"]
        _run([*self.on_edge, *self.java(first.folder), *format], self._superuser())
        for standby in standbys:
            shutil.copytree(first.folder / "data", standby.folder / "data")

    def _boot_hosts(self) -> None:
        if self.options.kerberos or self.options.ha:
            raise RuntimeError("A cluster of separate hosts has neither Kerberos nor high availability.")
        jars = [Path(each).parent for each in (class_path(self.options.version), zookeeper.class_path())]
        self.lab.up(hadoop_hosts.machines(self.folder, jars), detach=True)
        for host, names in hadoop_hosts.DAEMONS.items():
            for name in names:
                Daemon(self.folder / name).place_on(self.lab[host])

    def _define(self, folder: Path, main: str, values: Settings, address_key: str) -> None:
        values = values | settings.hadoop_defaults(self.options)
        values = values | {"hadoop.tmp.dir": folder / "data"} | self.options.site | self.options.overrides
        host, port = str(values[address_key]).split(":")
        environment = {
            "HADOOP_CONF_DIR": str(self.conf_dir),
            "PATH": f"{Path(_java_home(), 'bin')}:/usr/bin:/bin",
        }
        environment["JAVA_HOME"] = _java_home()
        if self.options.kerberos:
            environment["KRB5_CONFIG"] = str(self.kdc.settings)
        else:
            environment["HADOOP_USER_NAME"] = main.split(".")[3]  # hdfs or yarn
        command = [*self.java(folder), f"-Djava.io.tmpdir={folder}", main]
        daemon = Daemon(folder)
        address = daemon.machine.address if daemon.machine else socket.gethostbyname(host)
        daemon.define(command, environment, (address, int(port)))
        # Each file overrides only the defaults that are loaded before it, so all get everything.
        for name in ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "capacity-scheduler.xml"]:
            write_settings(folder / name, values)
        write_settings(folder / "hadoop-policy.xml", {})
        (folder / "log4j.properties").write_text(LOGGING)
        # The jars lack HDFS's web pages, and its daemons want at least the folders.
        for name in ["hdfs", "datanode"]:
            (folder / "webapps" / name).mkdir(parents=True)

    def _dfs_admin(self, *arguments: str) -> None:
        _run(
            [*self.java(self.conf_dir), "org.apache.hadoop.hdfs.tools.DFSAdmin", *arguments],
            self._superuser(),
        )

    def active_name_node(self) -> Daemon | None:
        """A NameNode starts as a standby, so only a process that we have activated is active."""
        for daemon in self.name_nodes:
            if daemon.process and (daemon.folder / f"activated-{daemon.process.pid}").exists():
                return daemon
        return None

    def _activate(self, name_node: Daemon) -> None:
        admin = ["org.apache.hadoop.hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive"]
        _run([*self.java(name_node.folder), *admin, f"nn{name_node.folder.name[-1]}"], self._superuser())
        (name_node.folder / f"activated-{name_node.process.pid}").touch()

    def _superuser(self) -> dict[str, str]:
        environment = {"PATH": os.environ["PATH"], "HADOOP_CONF_DIR": str(self.conf_dir)}
        if self.options.kerberos:
            return environment | self.kdc.log_in("hdfs/localhost", self.kdc.folder / "hdfs.tickets")
        return environment | {"HADOOP_USER_NAME": "hdfs"}

    def _prepare_hdfs(self) -> None:
        def is_writable() -> bool:
            with self.name_nodes[0].log.open("ab") as log:
                command = [*self.on_edge, sys.executable, "-c", PREPARE_HDFS, self.user]
                return subprocess.run(command, env=self._superuser(), stderr=log).returncode == 0

        Daemon(self.folder / "datanode").wait_until(is_writable, "take a write", timeout=60)

    def _has_all_nodes(self) -> bool:
        with suppress(OSError):
            return self.rest("metrics")["clusterMetrics"]["activeNodes"] == len(self.node_managers)
        return False

    def _assert_loopback_only(self) -> None:
        """Without Kerberos, whoever reaches a daemon can run commands as this user."""
        for daemon in () if self.options.hosts else self.daemons:  # nothing outside reaches those hosts
            for host, port in daemon.listeners():
                if not ipaddress.ip_address(host).is_loopback:
                    self.down()
                    raise RuntimeError(f"{daemon.folder.name} listened on {host}:{port}, beyond loopback.")


def _get(daemon: Daemon, path: str, timeout: float) -> dict:
    return json.loads(_request(daemon, path, None, timeout))


def _post(daemon: Daemon, path_and_query: str, body: dict) -> None:
    _request(daemon, f"{path_and_query}&user.name=yarn", json.dumps(body).encode(), 60)


def _request(daemon: Daemon, path: str, body: bytes | None, timeout: float) -> bytes:
    url = f"http://{daemon.address}/ws/v1/cluster/{path}"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"} if body else {})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with daemon.network(), without_proxy.open(request, timeout=timeout) as answer:
        return answer.read()


def _java_home() -> str:
    return str(Path(shutil.which("java")).resolve().parents[1])


def _run(command: list[str], environment: dict[str, str]) -> None:
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command[-4:])} failed:\n{(done.stdout + done.stderr)[-4000:]}")
