"""A real Slurm on separate hosts: a login host with the controller, and three nodes. It needs root.

Debian's packages and two users are laid over /usr and /etc inside the lab, so this machine stays as it is.
It uses no cgroups. `folder/home` is the ordinary user's, and all hosts share it; /var/tmp is each host's own.
"""

import compileall
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import psutil

from tests.cluster import slurm_packages
from tests.cluster.cache import CACHE
from tests.cluster.daemon import wait_until_dead
from tests.cluster.hosts import ENVIRONMENT, Lab, Machine, Word
from tests.support.waiting import wait_until

DEFAULT_FOLDER = CACHE / "slurm-cluster"
DEFAULT_VERSION = "22.05"
NODES = ("n1", "n2", "n3")
USER = "alice"
ROOT = Path(__file__).parents[2]
_IDS = {"slurm": 64030, USER: 64031}
_SETTINGS = {
    "ClusterName": "test",
    "SlurmctldHost": "login",
    "SlurmUser": "slurm",
    "AuthType": "auth/munge",
    "StateSaveLocation": "/var/tmp/controller",
    "SlurmctldPidFile": "/var/tmp/controller/pid",
    "SlurmctldLogFile": "/var/tmp/controller/log",
    "SlurmdSpoolDir": "/var/tmp/slurmd",
    "SlurmdPidFile": "/var/tmp/slurmd.pid",
    "MailProg": "/bin/true",
    "MpiDefault": "none",
    "ProctrackType": "proctrack/linuxproc",
    "TaskPlugin": "task/none",
    "JobAcctGatherType": "jobacct_gather/linux",  # with these three, memory is limited by sampling
    "JobAcctGatherParams": "OverMemoryKill",
    "JobAcctGatherFrequency": "task=1",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_CPU_Memory",
    "DefMemPerCPU": "256",
    "SlurmdParameters": "config_overrides",  # the nodes' sizes are believed
    "GresTypes": "gpu",
    "PreemptType": "preempt/partition_prio",
    "PreemptMode": "REQUEUE",
    "ReturnToService": "2",
    # Slurm's own defaults are made for patient people.
    "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1",
    "AuthInfo": "cred_expire=10",
    "SlurmdTimeout": "15",
    "KillWait": "8",
}
_LAYOUT = """\
NodeName=n[1-2] CPUs=64 RealMemory=65536
NodeName=n3 CPUs=64 RealMemory=65536 Gres=gpu:fake:4
PartitionName=main Nodes=ALL Default=YES MaxTime=60 PriorityTier=2 PreemptMode=OFF
PartitionName=scavenge Nodes=ALL MaxTime=60 PriorityTier=1 PreemptMode=REQUEUE
"""


class SlurmCluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.lab = Lab(self.folder / "lab")
        self.home, self.logs = self.folder / "home", self.folder / "logs"
        path = f"{Path(sys.executable).parent}:{ENVIRONMENT['PATH']}"
        self.environment = {"HOME": str(self.home), "USER": USER, "LOGNAME": USER, "PATH": path}

    def up(
        self,
        version: str = DEFAULT_VERSION,
        settings: Mapping[str, str] = {},
        *,
        detach: bool = False,
        visible: Sequence[Path] = (),
    ) -> Self:
        """It ends with the calling process, unless it is to `detach`. The user can read `visible` too."""
        if self.lab.process:
            raise RuntimeError(f"a cluster runs in {self.folder} already")
        packages = slurm_packages.unpacked(version)
        self._configure(version, {**_SETTINGS, **settings})
        compileall.compile_dir(ROOT / "appmaster", quiet=2)  # the user cannot, and would on every start
        gpus = "for n in 0 1 2 3; do mknod -m 666 /var/tmp/gpu$n c 1 3 2>/dev/null || :; done"
        hosts = [Machine(name, ["/var/tmp"], setup=gpus, own_pids=False) for name in ("login", *NODES)]
        self.lab.up(hosts, setup=self._mounts(packages, visible), detach=detach)
        try:
            munged = [
                "munged",
                "--foreground",
                "--force",
                "--pid-file=/run/munge/pid",
                "--seed-file=/run/munge/seed",
            ]
            self.lab.spawn(*munged, log=self.logs / "munged.log")
            wait_until(lambda: not self.lab.run("munge", "-n", check=False).returncode, "munged")
            self.start_controller()
            for node in NODES:
                self._start_slurmd(node)
            self.wait_until_idle()
        except BaseException:
            self.down()
            raise
        return self

    def down(self) -> None:
        self.lab.down()

    def prefix(self, cwd: Word = "") -> list[str]:
        """What goes before a command to run it on the login host as the user. It keeps the environment."""
        become = ["setpriv", "--reuid", USER, "--regid", USER, "--init-groups"]
        return [*self.lab["login"]._enter(), *become, "env", "-C", str(cwd or self.home)]

    def run(self, *argv: Word, cwd: Word = "", env: Mapping[str, str] = {}, **options: Any) -> str:
        """On the login host, as the user. Returns the output."""
        variables = {**self.environment, **env}
        return self.lab["login"].run(*argv, user=USER, env=variables, cwd=cwd or self.home, **options).stdout

    def administer(self, *argv: Word) -> str:
        return self.lab["login"].run(*argv).stdout

    def new_folder(self, name: str) -> Path:
        """An empty one in the user's home."""
        shutil.rmtree(folder := self.home / name, ignore_errors=True)
        folder.mkdir()
        os.chown(folder, _IDS[USER], _IDS[USER])
        return folder

    def jobs(self, *flags: str) -> list[dict[str, str]]:
        """Those that `squeue` lists."""
        lines = self.administer("squeue", "--noheader", "--format=%i|%j|%T|%N|%Z", *flags).splitlines()
        rows = (
            dict(zip(("id", "name", "state", "nodes", "token"), line.split("|"), strict=True))
            for line in lines
        )
        return [row | {"token": os.path.basename(row["token"])} for row in rows]

    def calls(self) -> int:
        """How many requests the user has made of the controller since it started."""
        found = re.search(rf"{USER}\s*\(\s*\d+\)\s*count:(\d+)", self.administer("sdiag"))
        return int(found[1]) if found else 0

    def last_completion(self) -> float:
        """When a job last ended, in seconds since 1970."""
        log = self.lab["login"].disk(_SETTINGS["SlurmctldLogFile"]).read_text()
        return datetime.fromisoformat(re.findall(r"\[(\S+)\] _job_complete: .* done", log)[-1]).timestamp()

    def start_controller(self) -> None:
        login = self.lab["login"]
        login.run("install", "--directory", "--owner=slurm", _SETTINGS["StateSaveLocation"])
        login.spawn("slurmctld", "-D", log=self.logs / "slurmctld.log")
        wait_until(lambda: not login.run("sinfo", check=False).returncode, "the controller")

    def stop_controller(self) -> None:
        """In order, so that it forgets no job."""
        daemons = []
        for process in self.lab["login"].processes():
            with suppress(psutil.NoSuchProcess):
                if process.name().startswith("slurmctld"):
                    process.terminate()
                    daemons.append(process)
        for daemon in daemons:
            wait_until_dead(daemon)

    def kill_node(self, node: str) -> None:
        self.lab[node].power_off()

    def start_node(self, node: str) -> None:
        self.lab[node].power_on()
        self._start_slurmd(node)

    def wait_until_idle(self) -> None:
        def is_idle() -> bool:
            return self.administer("sinfo", "-h", "-p", "main", "-o", "%t %D") == f"idle {len(NODES)}\n"

        wait_until(is_idle, f"idle nodes; see {self.logs}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.down()

    def _start_slurmd(self, node: str) -> None:
        self.lab[node].run("sh", "-c", "rm -rf /var/tmp/slurmd; mkdir /var/tmp/slurmd")
        self.lab[node].spawn("slurmd", "-D", "-b", log=self.logs / f"{node}.log")  # -b: it has rebooted

    def _configure(self, version: str, settings: Mapping[str, str]) -> None:
        etc = self.folder / "etc"
        for folder in (etc, self.logs, self.home):
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (etc / "slurm", etc / "munge", self.logs, self.home):
            folder.mkdir(parents=True)
        self.folder.chmod(0o755)
        os.chown(self.home, _IDS[USER], _IDS[USER])
        users = {name: f"{name}:x:{id}:{id}::{self.home}:/bin/sh\n" for name, id in _IDS.items()}
        groups = {name: f"{name}:x:{id}:\n" for name, id in _IDS.items()}
        for file, ours in (("passwd", users), ("group", groups)):
            lines = Path("/etc", file).read_text().splitlines(keepends=True)
            (etc / file).write_text(
                "".join([*(x for x in lines if x.split(":")[0] not in ours), *ours.values()])
            )
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (etc / "munge/munge.key").write_bytes(os.urandom(128))
        (etc / "munge/munge.key").chmod(0o600)
        (etc / "munge").chmod(0o700)
        lines = [f"{name}={value}\n" for name, value in settings.items() if value]
        (etc / "slurm/slurm.conf").write_text("".join(lines) + _LAYOUT)
        (etc / "slurm/gres.conf").write_text("NodeName=n3 Name=gpu Type=fake File=/var/tmp/gpu[0-3]\n")
        # slurmd loads a cgroup plugin even if nothing uses it. Before 24.05 none can be chosen, but v1 idles.
        (etc / "slurm/cgroup.conf").write_text(
            f"CgroupPlugin={'cgroup/v1' if version < '24' else 'disabled'}\n"
        )

    def _mounts(self, packages: Path, visible: Sequence[Path]) -> str:
        lines = [
            "mount -n -t tmpfs -o mode=755 tmpfs /run; mkdir /run/munge",
            "mount -n -t tmpfs -o ro tmpfs /sys/fs/cgroup",  # so that no daemon can touch this machine's
            f"mount -n -t overlay overlay -o lowerdir={shlex.quote(str(self.folder))}/etc:/etc /etc",
            f"mount -n -t overlay overlay -o lowerdir={shlex.quote(str(packages))}/usr:/usr /usr",
        ]
        return "\n".join(
            [*lines, *_reveal({ROOT, Path(sys.prefix), Path(sys.base_prefix), self.folder, *visible})]
        )


def _reveal(paths: set[Path]) -> list[str]:
    """Commands that let any user reach these folders, and nothing else of the private ones around them."""
    closed = {
        path: [each for each in path.resolve().parents if not each.stat().st_mode & 1] for path in paths
    }
    hidden = list(enumerate(sorted(path.resolve() for path in paths if closed[path]), 100))
    lines = [f"exec {number}<{shlex.quote(str(path))}" for number, path in hidden]
    for cover in {parents[-1] for parents in closed.values() if parents}:
        lines.append(f"mount -n -t tmpfs -o mode=755 tmpfs {shlex.quote(str(cover))}")
    for number, path in hidden:
        quoted = shlex.quote(str(path))
        lines.append(
            f"mkdir -p {quoted}; mount -n -c --bind /proc/self/fd/{number} {quoted}; exec {number}<&-"
        )
    return lines


def main(action: str, folder: Path, version: str, settings: Mapping[str, str], command: list[str]) -> None:
    """For `scripts/cluster --slurm`."""
    cluster = SlurmCluster(folder)
    if action == "up":
        cluster.up(version, settings, detach=True)
        print(
            f"{cluster.run('sinfo', '--version').strip()} is up: use `scripts/cluster run --slurm`.",
            file=sys.stderr,
        )
    elif action == "down":
        cluster.down()
    else:
        compileall.compile_dir(ROOT / "appmaster", quiet=2)
        cwd = Path.cwd() if Path.cwd().is_relative_to(ROOT) else cluster.home
        variables = ENVIRONMENT | cluster.environment | {"TERM": os.environ.get("TERM", "dumb")}
        sys.exit(subprocess.call([*cluster.prefix(cwd), *(command or ["bash"])], env=variables))
