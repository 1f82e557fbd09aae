"""A namespace on the test cluster, and a home whose commands run as a user with rights only there."""

import compileall
import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import psutil

import appmaster
from tests.cluster.kubernetes import CLAIM, KubernetesCluster
from tests.cluster.kubernetes_packages import DEBIAN
from tests.support import wait_until
from tests.support.home import Home
from tests.support.processes import known_as

KINDS = "pods,secrets,configmaps,services,replicasets,poddisruptionbudgets,serviceaccounts,roles,rolebindings"


def running_cluster(folder):
    """A new one, unless APPMASTER_TEST_KUBERNETES names the `--dir` of `scripts/cluster up --kubernetes`."""
    if not (given := os.environ.get("APPMASTER_TEST_KUBERNETES")):
        return KubernetesCluster(folder).up()
    cluster = KubernetesCluster(Path(given))
    assert cluster.lab.process, f"no cluster runs in {given}"
    return nullcontext(cluster)


class Namespace:
    def __init__(self, cluster, role="admin"):
        self.cluster, self.name = cluster, f"test-{os.urandom(4).hex()}"
        self.volume = cluster.volumes / self.name
        self.section = {}  # of the specs that its homes write
        cluster.make_namespace(self.name, role)

    def share(self, folder):
        """Have pods run the Python of the tests, which saves each the unpacking, and write to that folder."""
        package = Path(appmaster.__file__).parent
        compileall.compile_dir(package, quiet=2)  # the pods cannot, and would on every start
        folder.chmod(0o755)
        folders = {
            f"shared-{number}": str(each)
            for number, each in enumerate((folder, package.parent, sys.prefix, sys.base_prefix))
        }
        for name, path in folders.items():
            self.cluster.add_claim(self.name, name, path)
        mounts = [
            {"name": name, "mountPath": path, "readOnly": path != str(folder)}
            for name, path in folders.items()
        ]
        path = {"name": "PATH", "value": f"{sys.prefix}/bin:/usr/bin:/bin"}
        pod = {
            "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in folders],
            "containers": [{"name": "main", "volumeMounts": mounts, "env": [path]}],
        }
        self.section = {"image": DEBIAN, "python": sys.executable, "pod": {"spec": pod}}

    def kubectl(self, *arguments, **keywords):
        """As the administrator."""
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, **keywords)

    def pods(self, **labels):
        """Those that are not being deleted. `component` and `instance` are the standard labels."""
        selector = ",".join(
            f"{'appmaster' if key == 'runnable' else 'app.kubernetes.io'}/{key}={value}"
            for key, value in labels.items()
        )
        found = self.cluster.get("pods", f"--namespace={self.name}", f"--selector={selector}")
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def pods_running(self, variable, value):
        """The names of the pods in which a process has that variable, as this machine sees it."""
        found = set()
        for process in self.cluster.pod_processes():
            with suppress(psutil.Error):
                if (variables := process.environ()).get(variable) == value:
                    found.add(variables["APPMASTER_POD"])
        return found

    def objects(self):
        """All but those that it had from the start."""
        names = set(self.kubectl("get", KINDS, "--output=name").split())
        return {name for name in names if not name.endswith(("/default", "/kube-root-ca.crt", "/alice"))}

    def wait_until_empty(self):
        with suppress(AssertionError):
            wait_until(lambda: not self.objects(), timeout=90)
        assert self.objects() == set()

    def close(self):
        self.cluster.kubectl("delete", "namespace", self.name, "--wait=false")


class KubernetesHome(Home):
    def __init__(self, folder, namespace):
        super().__init__(folder, "kubernetes")
        self.namespace = namespace
        self.variables |= namespace.cluster.environment(namespace.name)

    def spec(self, runnables, name="app", **top):
        needs_volume = any(each.get("outputs") or each.get("data") for each in runnables.values())
        section = (
            self.namespace.section | ({"volume": CLAIM} if needs_volume else {}) | top.pop("kubernetes", {})
        )
        return super().spec(runnables, name, kubernetes=section, **top)

    def process(self, status, pid=None):
        def is_in_its_pod(process):
            variables = process.environ()
            if "container_id" not in status:  # the master
                return variables.get("APPMASTER_POD_IP") == status["host"]
            return f"{status['container_id']}-".startswith(f"{variables.get('APPMASTER_POD')}-")

        for process in known_as(pid or status["pid"], self.namespace.cluster.pod_processes()):
            with suppress(psutil.Error):
                if is_in_its_pod(process):
                    return process
        raise psutil.NoSuchProcess(pid or status["pid"])
