"""A private APPMASTER_HOME, and the command line that runs in it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from tests.support.waiting import wait_until

SCRIPTS = Path(sys.executable).parent
COMMAND = [sys.executable, "-m", "appmaster"]
MARKER = "APPMASTER_TEST_HOME"  # every local process that stems from a test inherits it


class Home:
    """`home("status", "web")` runs a command, checks its exit status and returns the finished process.

    `folder` is the commands' working directory, and a place for specs and other files.
    """

    def __init__(self, folder, engine="local", prefix=()):
        """`prefix` goes before every command, to run it on another host."""
        self.command = [*prefix, *COMMAND]
        self.folder = folder
        self.engine = engine
        self.path = folder / "home"
        self.variables = {
            "APPMASTER_HOME": str(self.path),
            MARKER: str(self.path),
            "PATH": f"{SCRIPTS}:{os.environ['PATH']}",
        }
        if engine in (
            "yarn",
            "slurm",
        ):  # tests run side by side as one user, and their applications share names
            self.variables["APPMASTER_CATALOG"] = f".catalogs/{os.urandom(8).hex()}"
        self._spawned = []

    @property
    def environ(self):
        # A test cluster's ZooKeeper must not leak into tests that are about running without one.
        unwanted = ["APPMASTER_ZOOKEEPER"] if self.engine != "yarn" else []
        unwanted.append("APPMASTER_ENGINE")
        unwanted.append("PYTHONUNBUFFERED")  # some machines export it, users' shells do not
        return {key: value for key, value in os.environ.items() if key not in unwanted} | self.variables

    def __call__(self, *arguments, status=0, env=None, text=True, timeout=150, **keywords):
        """`status=None` accepts any."""
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            **self._settings(
                env, text, {} if "input" in keywords else {"stdin": subprocess.DEVNULL}, keywords
            ),
            timeout=timeout,
        )
        story = f"{arguments} exited {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert status in (None, done.returncode), story
        assert "a bug in appmaster" not in str(done.stderr), story
        assert '/cli/__init__.py", line' not in str(done.stderr), story
        return done

    def spawn(self, *arguments, env=None, text=True, **keywords):
        """Start a command, with pipes for its output."""
        settings = self._settings(env, text, {"stdin": subprocess.DEVNULL}, keywords)
        self._spawned.append(subprocess.Popen([*self.command, *map(str, arguments)], **settings))
        return self._spawned[-1]

    def json(self, *arguments, **keywords):
        return json.loads(self(*arguments, "--json", **keywords).stdout)

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").stdout.split("\n") if line]

    def spec(self, runnables, name="app", **top):
        """Write a spec, and return its path."""
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"name": name, "runnables": runnables, **top}, sort_keys=False))
        return path

    def start(self, runnables, *flags, name="app", wait=True, **top):
        """Start an application on this home's engine, and return its id."""
        flags = ["--engine", self.engine, *flags, *(["--wait"] if wait else [])]
        return self("start", self.spec(runnables, name, **top), *flags).stdout.strip()

    def runnable(self, app, name):
        """From `status --json`."""
        runnables = wait_until(lambda: self.json("status", app)["runnables"], "its first master")
        (found,) = (one for one in runnables if one["name"] == name)
        return found

    def instances(self, app, runnable):
        """By index."""
        return {instance["index"]: instance for instance in self.runnable(app, runnable)["instances"]}

    def process(self, status, pid=None):
        """That of an instance's or the master's `status`, or another pid of the same host."""
        return psutil.Process(pid or status["pid"])

    def observed_folder(self):
        """A new folder that both the test and instances see."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def processes(self):
        """The live local processes that stem from this home."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get(MARKER) == str(self.path):
                    found.append(process)
        return found

    @contextmanager
    def entered(self):
        """Point the Python API of this very process at it."""
        before, inside = dict(os.environ), self.environ
        os.environ.clear()
        os.environ.update(inside)
        try:
            yield self
        finally:
            os.environ.clear()
            os.environ.update(before)

    def close(self):
        """Kill its applications, and fail if that leaves any process."""
        for process in self._spawned:
            with process:
                process.kill()
        try:
            if self.engine != "local" or self.processes():
                for application in self.json("list"):
                    self("kill", application["id"])
            if self.engine != "local":
                self("prune", "--yes")
        finally:
            deadline = time.monotonic() + 5
            while (left := self.processes()) and time.monotonic() < deadline:
                time.sleep(0.05)
            names = []
            for process in left:
                with suppress(psutil.Error):
                    names.append(f"{process.pid} {process.cmdline()}")
                    process.kill()
        assert not names, f"processes were left behind: {names}"

    def _settings(self, env, text, defaults, keywords):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return {
            "env": self.environ | (env or {}),
            "text": text,
            "cwd": self.folder,
            **pipes,
            **defaults,
            **keywords,
        }
