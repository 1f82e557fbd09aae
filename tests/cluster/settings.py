"""Hadoop's settings for the test cluster. Listeners default to all interfaces, so each is named here."""

from pathlib import Path
from xml.sax.saxutils import escape

import msgspec

from tests.cluster.cache import free_port
from tests.cluster.daemon import MARK
from tests.cluster.hadoop_hosts import MASTER, NODES
from tests.cluster.kerberos import REALM, Kdc

Settings = dict[str, object]

# A node's name is its address, which every process can resolve without a change to /etc/hosts.
RACKS = {"127.0.0.2": "/rack-a", "127.0.0.3": "/rack-b"}
DISKS = ["local", "local2"]  # of a node; on loopback it has only the first
NAME_SERVICE = "testfs"
GPU = "yarn.io/gpu"  # only a number that the scheduler counts: there is no device and no plugin


class Options(msgspec.Struct, frozen=True):
    version: str = "3.4.2"
    kerberos: bool = False
    ha: bool = False
    token_lifetime: int = 7 * 24 * 3600  # seconds; a token needs renewing after half of it
    overrides: dict[str, str] = {}  # for every Hadoop daemon
    site: dict[str, str] = {}  # for every Hadoop daemon, and for clients
    bare: bool = False  # no HDFS and no nodes, for tests that need only a ResourceManager
    hosts: bool = False  # on separate hosts, in place of loopback

    @property
    def racks(self) -> dict[str, str]:
        """Each node with its rack."""
        return NODES if self.hosts else RACKS

    @property
    def master(self) -> str:
        """The host of the ResourceManager and of HDFS."""
        return MASTER if self.hosts else "localhost"

    def is_before(self, *version: int) -> bool:
        return tuple(map(int, self.version.split("."))) < version

    @property
    def ids(self) -> list[str]:
        """Of the ResourceManagers, and of the NameNodes."""
        return ["1", "2"] if self.ha else ["1"]


def write_settings(path: Path, settings: Settings) -> None:
    properties = "".join(
        f"  <property><name>{name}</name><value>{escape(_text(value))}</value></property>\n"
        for name, value in settings.items()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"<configuration>\n{properties}</configuration>\n")


def site_files(options: Options, zookeeper: str) -> dict[str, Settings]:
    """What users see in HADOOP_CONF_DIR. Each call picks new ports."""
    core: Settings = {"hadoop.zk.address": zookeeper}
    hdfs: Settings = {"dfs.replication": 1}
    yarn: Settings = {}
    for id in options.ids:
        rm, nn = (f".rm{id}", f".{NAME_SERVICE}.nn{id}") if options.ha else ("", "")
        yarn[f"yarn.resourcemanager.hostname{rm}"] = options.master
        for service in ["", "scheduler.", "resource-tracker.", "admin.", "webapp."]:
            yarn[f"yarn.resourcemanager.{service}address{rm}"] = f"{options.master}:{free_port()}"
        for service in ["rpc", "http"]:
            hdfs[f"dfs.namenode.{service}-address{nn}"] = f"{options.master}:{free_port()}"
    core["fs.defaultFS"] = f"hdfs://{NAME_SERVICE if options.ha else hdfs['dfs.namenode.rpc-address']}"
    if options.ha:
        yarn |= {
            "yarn.resourcemanager.ha.enabled": True,
            "yarn.resourcemanager.ha.rm-ids": "rm1,rm2",
            "yarn.resourcemanager.cluster-id": "test",
        }
        hdfs |= {
            "dfs.nameservices": NAME_SERVICE,
            f"dfs.ha.namenodes.{NAME_SERVICE}": "nn1,nn2",
            f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": (
                "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
            ),
        }
    if options.hosts:
        yarn["yarn.log-aggregation-enable"] = True
    if options.kerberos:
        core |= {
            "hadoop.security.authentication": "kerberos",
            "hadoop.security.authorization": True,
            "hadoop.rpc.protection": "privacy",
        }
        hdfs |= {
            "dfs.namenode.kerberos.principal": f"hdfs/_HOST@{REALM}",
            "dfs.datanode.kerberos.principal": f"hdfs/_HOST@{REALM}",
            "dfs.block.access.token.enable": True,
            "dfs.data.transfer.protection": "privacy",
            "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",  # the default, 3DES, crawls
        }
        yarn |= {
            "yarn.resourcemanager.principal": f"yarn/_HOST@{REALM}",
            "yarn.nodemanager.principal": f"yarn/localhost@{REALM}",
        }
    return {"core-site.xml": core, "hdfs-site.xml": hdfs, "yarn-site.xml": yarn | options.site}


def common(options: Options, folder: Path, kdc: Kdc) -> Settings:
    """What every daemon has on top of the site files."""
    settings: Settings = {
        "hadoop.security.group.mapping": "org.apache.hadoop.security.NullGroupsMapping",
        "hadoop.http.max.threads": 16,
        "net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
        "net.topology.table.file.name": folder / "racks",
        "ipc.client.connect.retry.interval": 200,
        "yarn.resource-types": GPU,
        "dfs.heartbeat.interval": 1,
        "dfs.client.failover.sleep.base.millis": 100,
        "yarn.resourcemanager.connect.retry-interval.ms": 200,
        "yarn.client.failover-sleep-max-ms": 500,
    }
    if not options.kerberos:
        # The client chooses among these, so one cluster tests all three.
        return settings | {"hadoop.rpc.protection": "authentication,integrity,privacy"}
    return settings | {
        "dfs.namenode.keytab.file": kdc.keytab("hdfs"),
        "dfs.datanode.keytab.file": kdc.keytab("hdfs"),
        "dfs.web.authentication.kerberos.principal": f"HTTP/localhost@{REALM}",
        "dfs.web.authentication.kerberos.keytab": kdc.keytab("HTTP"),
        "yarn.resourcemanager.keytab": kdc.keytab("yarn"),
        "yarn.nodemanager.keytab": kdc.keytab("yarn"),
        "yarn.acl.enable": True,
        "yarn.admin.acl": "yarn,dr.who",  # the second is whoever asks the REST API
        # Otherwise a DataNode wants a privileged port or HTTPS.
        "ignore.secure.ports.for.testing": True,
        **{
            f"{service}.delegation.token.{key}": milliseconds
            for service in ["dfs.namenode", "yarn.resourcemanager"]
            for key, milliseconds in [
                ("max-lifetime", options.token_lifetime * 1000),
                ("renew-interval", options.token_lifetime * 500),
            ]
        },
    }


def name_node(options: Options, id: str, shared_edits: Path) -> Settings:
    settings: Settings = {
        "dfs.namenode.safemode.extension": 0,
        "dfs.namenode.datanode.registration.ip-hostname-check": False,
        "dfs.namenode.edits.noeditlogchannelflush": True,
    }
    if options.ha:
        settings |= {
            "dfs.ha.namenode.id": f"nn{id}",
            "dfs.namenode.shared.edits.dir": shared_edits.as_uri(),
            "dfs.ha.standby.checkpoints": False,
        }
    return settings


def data_node(host: str) -> Settings:
    return {
        "dfs.datanode.hostname": host,
        **{f"dfs.datanode.{key}address": f"{host}:{free_port()}" for key in ["", "ipc.", "http."]},
    }


def resource_manager(options: Options, id: str, folder: Path) -> Settings:
    rm, preemption = "yarn.resourcemanager", "yarn.resourcemanager.monitor.capacity.preemption"
    queues = "yarn.scheduler.capacity"
    # The ZooKeeper client of Hadoop 3.2 cannot connect on Java 17.
    store = "FileSystemRMStateStore" if options.is_before(3, 3) else "ZKRMStateStore"
    weight = "" if options.is_before(3, 4) else "w"
    return {
        **({f"{rm}.ha.id": f"rm{id}"} if options.ha else {}),
        "hadoop.zk.timeout-ms": 6000,  # how long a failover takes to begin
        f"{rm}.recovery.enabled": True,
        f"{rm}.store.class": f"org.apache.hadoop.yarn.server.resourcemanager.recovery.{store}",
        f"{rm}.fs.state-store.uri": (folder / "state").as_uri(),
        "yarn.node-labels.enabled": True,
        "yarn.node-labels.fs-store.root-dir": (folder / "labels").as_uri(),
        f"{rm}.work-preserving-recovery.scheduling-wait-ms": 1000,
        f"{rm}.nodemanagers.heartbeat-interval-ms": 100,
        f"{rm}.am.max-attempts": 5,
        "yarn.nm.liveness-monitor.expiry-interval-ms": 10_000,
        "yarn.am.liveness-monitor.expiry-interval-ms": 30_000,
        f"{rm}.am-rm-tokens.master-key-rolling-interval-secs": 91,  # must exceed three of the line above
        **{
            f"{rm}.{pool}.thread-count": 8
            for pool in ["client", "scheduler.client", "resource-tracker.client"]
        },
        "yarn.scheduler.minimum-allocation-mb": 64,
        "yarn.scheduler.maximum-allocation-mb": 4096,
        f"{rm}.scheduler.monitor.enable": True,
        f"{preemption}.monitoring_interval": 500,
        f"{preemption}.max_wait_before_kill": 6000,  # a master that is slow to ask must still hear the notice
        f"{preemption}.total_preemption_per_round": 1,
        f"{preemption}.natural_termination_factor": 1,
        # The default calculator counts memory only, and refuses to start beside a custom resource type.
        f"{queues}.resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        f"{queues}.maximum-am-resource-percent": 1,
        f"{queues}.node-locality-delay": 0,
        f"{queues}.schedule-asynchronously.enable": False,
        f"{queues}.per-node-heartbeat.maximum-offswitch-assignments": 100,
        # Two queues fight over a quarter of the cluster, so that a preemption test disturbs no other.
        f"{queues}.root.queues": "default,contested",
        f"{queues}.root.default.capacity": 75,
        f"{queues}.root.default.maximum-capacity": 75,
        f"{queues}.root.default.disable_preemption": True,
        f"{queues}.root.contested.capacity": 25,
        f"{queues}.root.contested.maximum-capacity": 25,
        f"{queues}.root.contested.queues": "spare,urgent",
        # With a larger guarantee, the unused cores of `spare` would shield its memory from preemption.
        f"{queues}.root.contested.spare.capacity": f"1{weight}",
        f"{queues}.root.contested.spare.user-limit-factor": 100,
        f"{queues}.root.contested.urgent.capacity": f"99{weight}",
    }


def node_manager(options: Options, host: str, folder: Path) -> Settings:
    nm = "yarn.nodemanager"
    # On a host of its own, a NodeManager listens on all interfaces and finds its name itself, as at a site.
    bound, disks = ("0.0.0.0", DISKS) if options.hosts else (host, DISKS[:1])
    return {
        f"{nm}.hostname": bound,
        **{f"{nm}.{key}address": f"{bound}:{free_port()}" for key in ["", "localizer.", "webapp."]},
        f"{nm}.local-dirs": ",".join(str(folder / disk) for disk in disks),
        f"{nm}.log-dirs": folder / "logs",
        f"{nm}.resource.memory-mb": 8192,
        f"{nm}.resource.memory.enforced": False,  # else it leaves both memory checks to cgroups, and has none
        f"{nm}.resource.cpu-vcores": 128,  # one for each of the smallest containers that fit
        **({} if options.kerberos else {f"{nm}.resource-type.{GPU}": 2}),
        f"{nm}.container-manager.thread-count": 8,
        f"{nm}.disk-health-checker.interval-ms": 1000,
        f"{nm}.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        # KRB5_CONFIG stands in for a real node's /etc/krb5.conf.
        f"{nm}.env-whitelist": f"JAVA_HOME,HADOOP_CONF_DIR,PATH,LANG,TZ,KRB5_CONFIG,{MARK}",
    }


def hadoop_defaults(options: Options) -> Settings:
    """Where one kind of cluster keeps Hadoop's own value, so that the tests meet that too."""
    if options.hosts:
        return {
            "yarn.nm.liveness-monitor.expiry-interval-ms": 600_000,
            "yarn.am.liveness-monitor.expiry-interval-ms": 600_000,
            "yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": 86_400,
        }
    if options.kerberos:  # it counts only memory, and so cannot have GPUs
        calculator = "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator"
        return {
            "yarn.resource-types": "",
            "yarn.scheduler.capacity.resource-calculator": calculator,
            # Long enough for an agent to have a silent master replaced first.
            "yarn.am.liveness-monitor.expiry-interval-ms": 60_000,
            "yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": 181,
        }
    return {}


def web_authentication(host: str, kdc: Kdc) -> Settings:
    """A NodeManager's web server demands Kerberos too."""
    return {
        "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
        "hadoop.http.authentication.type": "kerberos",
        "hadoop.http.authentication.kerberos.principal": f"HTTP/{host}@{REALM}",
        "hadoop.http.authentication.kerberos.keytab": kdc.keytab("HTTP"),
    }


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
