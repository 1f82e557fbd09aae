"""`image` through Apptainer, on a node and as an ordinary user."""

import os
import shutil
import subprocess

import psutil

from tests.support import wait_until
from tests.support.images import apptainer_variables, registry
from tests.support.processes import command_lines


def test_the_tree_in_an_image_is_measured_and_ended(home, slurm, tmp_path):
    with registry() as (name, _):
        pull = ["apptainer", "--silent", "pull", home.folder / "box.sif", f"docker://{name}"]
        subprocess.run(pull, env=os.environ | apptainer_variables(tmp_path), check=True)
    # Not through links: Apptainer looks for the libraries of its helpers beside them.
    home.variables["PATH"] += f":{os.path.dirname(os.path.realpath(shutil.which('apptainer')))}"
    home.variables["APPTAINER_UNSQUASH"] = "1"  # where only root may use FUSE
    script = (
        "ls /inside; (env -i setsid sleep 86401 &); yes | head -c 40000000 | tail -c 40000000 | sleep 1000"
    )
    app = home.start({"web": {"command": script}}, image="box.sif")
    assert wait_until(lambda: home("logs", app, "web.0").stdout) == "/inside\n"
    wait_until(lambda: (home.json("report", app)["runnables"][0]["used"]["memory_bytes"] or 0) > 40e6)

    running = command_lines(slurm.lab[home.instances(app, "web")[0]["host"]].processes())
    (daemon,) = (psutil.Process(pid) for pid, line in running.items() if line == "sleep 86401")
    home("stop", app)
    assert not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE
