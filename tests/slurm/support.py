import os
import shlex
import sys

from tests.cluster.slurm import DEFAULT_VERSION, NODES
from tests.support import wait_until
from tests.support.home import Home
from tests.support.processes import command_lines, known_as

SERVICE = {"command": "exec sleep 1000"}
NEVER_COUNT = {"restart": {"limit": 0}}  # with this, an exit that is held against an instance fails it


def version_under_test():
    return os.environ.get("APPMASTER_TEST_SLURM", DEFAULT_VERSION)


class SlurmHome(Home):
    def __init__(self, cluster, name=""):
        folder = cluster.new_folder(name or f"test-{os.urandom(4).hex()}")
        super().__init__(folder, "slurm", cluster.prefix(folder))
        self.cluster = cluster
        self.variables |= cluster.environment

    def in_job(self, *arguments):
        """A command line for a job's script."""
        return shlex.join([sys.executable, "-m", "appmaster", *map(str, arguments)])

    def slurm(self, *command, **options):
        """One of Slurm's commands, with this home's variables."""
        return self.cluster.run(*command, cwd=self.folder, env=self.variables, **options)

    def jobs(self, kind, *flags):
        """Those whose tokens start with `master` or `pilot`."""
        return [job for job in self.cluster.jobs(*flags) if job["token"].startswith(kind)]

    def process(self, status, pid=None):
        (process,) = known_as(pid or status["pid"], self.cluster.lab.processes())
        return process

    def file(self, name, text="", mode=0o666):
        """One that the user can write to."""
        (path := self.folder / name).write_text(text)
        path.chmod(mode)
        return path

    def await_attempt(self, app, runnable, attempt, timeout=60):
        """Returns the instances, once all are ready in that attempt."""

        def back():
            instances = self.instances(app, runnable)
            states = {(each["state"], each["attempt"]) for each in instances.values()}
            assert not any(state == "failed" for state, _ in states), instances
            return states == {("ready", attempt)} and instances

        return wait_until(back, f"attempt {attempt} of {runnable}", timeout)

    def master_log(self, app):
        return "".join(log.read_text() for log in (self.path / "slurm" / app).glob("jobs/master*/job.log"))


def mend(cluster):
    if not any("slurmctld" in line for line in command_lines(cluster.lab["login"].processes()).values()):
        cluster.start_controller()
    for node in NODES:
        if not cluster.lab[node].process:
            cluster.start_node(node)
    cluster.administer("scancel", "--user=alice")
    cluster.wait_until_idle()
