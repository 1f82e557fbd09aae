"""The Kubernetes engine beside an Indexed Job and a Deployment, on a cluster of their own."""

import os
import select
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.bench.calls import timed
from tests.bench.figures import US, Limit, Row, Samples, Size, say, seconds
from tests.cluster.kubernetes import CLAIM
from tests.cluster.kubernetes_packages import DEBIAN
from tests.kubernetes.support import KubernetesHome, Namespace, running_cluster

TASKS, PARALLEL = 300, 8
JOB, DEPLOYMENT = "Indexed Job", "Deployment"
_MOUNT = "/appmaster/volume"
_REPORT = f"echo $$ > {_MOUNT}/started; exec sleep 3600"


def measure(size: Size) -> list[Row]:
    samples, tasks = Samples(), size.of(TASKS)
    with (
        TemporaryDirectory(prefix="bench-") as folder,
        running_cluster(Path(folder, "cluster")) as cluster,
    ):
        namespace = Namespace(cluster)
        with closing(KubernetesHome(Path(folder), namespace)) as home:
            job = {"kind": "job", "command": ["true"], "instances": tasks, "parallel": PARALLEL}
            spec = home.spec({"task": job}, "tasks", kubernetes={"image": DEBIAN})
            samples.add("cold", US, timed(home, "run", spec, "--engine=kubernetes"))
            for run in range(size.runs):
                say(f"kubernetes: run {run + 1} of {size.runs}")
                samples.add("tasks", US, timed(home, "run", spec, "--engine=kubernetes"))
                if not run:  # it takes minutes, and varies little
                    samples.add("tasks", JOB, timed(_run_job, namespace, tasks))
                _kill_both(home, samples)
    medians = samples.medians
    return [
        Row(f"{tasks:,} trivial tasks, {PARALLEL} at a time", seconds, medians("tasks"), [Limit(0.2, [JOB])]),
        Row("the same with appmaster not yet uploaded, once", seconds, medians("cold")),
        Row("kill -9 → replacement running", seconds, medians("kill"), [Limit(0.1, [DEPLOYMENT])]),
    ]


def _run_job(namespace: Namespace, tasks: int) -> None:
    template = {"spec": _pod(["true"]) | {"restartPolicy": "Never"}}
    spec = {"completionMode": "Indexed", "completions": tasks, "parallelism": PARALLEL, "template": template}
    namespace.cluster.apply(_object(namespace, "batch/v1", "Job", spec))
    namespace.kubectl("wait", "job/peer", "--for=condition=Complete", "--timeout=1h")


def _kill_both(home: KubernetesHome, samples: Samples) -> None:
    """Each is killed only once, since the kubelet delays every restart but the first by 10 s or more."""
    namespace = home.namespace
    namespace.kubectl("delete", "job", "peer", "--ignore-not-found", "--cascade=foreground")
    (fifo := namespace.volume / "started").unlink(missing_ok=True)
    os.mkfifo(fifo)
    fifo.chmod(0o666)
    with open(fifo, "r+b", buffering=0) as starts:

        def await_start() -> None:
            assert select.select([starts], [], [], 120)[0], "nothing has started"
            starts.read(100)

        def kill() -> float:
            await_start()
            time.sleep(3)
            (victim,) = (
                each for each in namespace.cluster.pod_processes() if each.cmdline() == ["sleep", "3600"]
            )
            victim.kill()
            return timed(await_start)

        section = {"image": DEBIAN, "volume": CLAIM}
        app = home.start({"service": {"command": _REPORT}}, name="service", kubernetes=section)
        samples.add("kill", US, kill())
        home("kill", app)

        labels, pod = {"app": "peer"}, _pod(["sh", "-c", _REPORT.replace("$", "$$")])
        pod["volumes"] = [{"name": "work", "persistentVolumeClaim": {"claimName": CLAIM}}]
        pod["containers"][0]["volumeMounts"] = [{"name": "work", "mountPath": _MOUNT}]
        template = {"metadata": {"labels": labels}, "spec": pod | {"terminationGracePeriodSeconds": 1}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        namespace.cluster.apply(_object(namespace, "apps/v1", "Deployment", spec))
        samples.add("kill", DEPLOYMENT, kill())
        namespace.kubectl("delete", "deployment", "peer", "--cascade=foreground")


def _object(namespace: Namespace, version: str, kind: str, spec: dict) -> dict:
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": "peer", "namespace": namespace.name},
        "spec": spec,
    }


def _pod(command: list[str]) -> dict:
    restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return {
        "containers": [{"name": "main", "image": DEBIAN, "command": command, "securityContext": restricted}],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65534,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
