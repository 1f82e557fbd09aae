"""Slurm's faults. Each test's instances may not fail even once, so an exit that is counted shows."""

import json

import pytest

from tests.slurm.support import NEVER_COUNT, SERVICE
from tests.support import wait_until

WEB = {"web": SERVICE | NEVER_COUNT | {"instances": 2}}
# It saves its work at TERM and exits 0, which is no success: it has not finished.
# Slurm may signal `sleep` before the shell, so the shell must outlive it.
CAREFUL = """
    trap 'sleep 0.5; echo saved >> "$FOLDER/journal"; exit 0' TERM
    echo started >> "$FOLDER/journal"
    while :; do sleep 1000 & wait; done
"""


def epoch(home, app):
    """None while no master answers."""
    printed = home("status", app, "--json", status=None).stdout
    return json.loads(printed)["master"]["attempt"] if printed else None


def test_a_cancelled_master_has_a_successor_and_an_agent_replaces_both(home, slurm):
    app = home.start(WEB)
    for number, victims in ((2, 1), (3, 2)):
        jobs = wait_until(lambda: len(found := home.jobs("master")) == 2 and found, "a successor")
        slurm.run("scancel", *reversed(sorted((job["id"] for job in jobs), key=int)[:victims]))
        wait_until(lambda n=number: epoch(home, app) == n, timeout=120)
    home.await_attempt(app, "web", 1)
    home("kill", app)
    assert slurm.jobs() == []


@pytest.mark.parametrize("how", ["scancel", "preemption"])
def test_a_pilot_that_slurm_ends_is_replaced_uncounted(home, slurm, how):
    journal = home.file("journal")
    runnables = WEB | {"train": {"kind": "job", "command": CAREFUL, **NEVER_COUNT}}
    section = {"partition": "scavenge", "master": {"where": "here"}}
    app = home.start(runnables, env={"FOLDER": str(home.folder)}, slurm=section)
    wait_until(journal.read_text)
    if how == "scancel":
        slurm.run("scancel", *(job["id"] for job in home.jobs("pilot")))
    else:
        slurm.run("srun", "--nodes=3", "--exclusive", "true")

    home.await_attempt(app, "web", 2)
    assert home.await_attempt(app, "train", 2)[0]["cause"] == "preempted"
    wait_until(lambda: journal.read_text().count("started") > 1)
    assert journal.read_text() == "started\nsaved\nstarted\n"


def test_a_node_dies_with_the_master_and_a_pilot(home, slurm):
    app = home.start(WEB, node_timeout="10s")
    host = home.json("status", app)["master"]["host"]
    assert {each["host"] for each in home.instances(app, "web").values()} == {host}
    wait_until(lambda: len(home.jobs("master")) == 2, "a successor")
    slurm.kill_node(host)
    slurm.administer("scontrol", "update", f"NodeName={host}", "State=down", "Reason=dead")  # spares the wait

    home("wait", app, "web=2", "--timeout=100")
    assert host not in {each["host"] for each in home.await_attempt(app, "web", 2).values()}
    home("stop", app)
    # First, since a node that has registered again may be back in service, and then cannot be resumed.
    slurm.administer("scontrol", "update", f"NodeName={host}", "State=resume")
    slurm.start_node(host)


def test_while_the_controller_is_down_nothing_is_given_up(home, slurm):
    app = home.start(WEB)
    slurm.stop_controller()
    slurm.run("kill", "-9", home.json("status", app)["master"]["pid"])
    wait_until(lambda: epoch(home, app) == 2)
    home("scale", app, "web=3")
    wait_until(lambda: "Slurm cannot be asked now" in home.instances(app, "web")[2]["reason"])

    slurm.start_controller()
    home.await_attempt(app, "web", 1)
    assert (len(home.jobs("master")), len(home.jobs("pilot"))) == (2, 2)


def test_an_sbatch_that_times_out_and_submits_is_not_repeated(home):
    (home.folder / "bin").mkdir()
    script = """#!/bin/sh
    case $1 in --test-only) exec /usr/bin/sbatch "$@";; esac
    /usr/bin/sbatch "$@" > /dev/null
    echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1
    """
    home.file("bin/sbatch", script, 0o755)
    home.variables["PATH"] = f"{home.folder}/bin:{home.variables['PATH']}"
    app = home.start(WEB)
    wait_until(lambda: len(home.jobs("master")) == 2, "a successor")
    home("stop", app)
    assert sorted(job["token"][:5] for job in home.jobs("", "--states=all", f"--name={app}")) == [
        "maste",
        "maste",
        "pilot",
    ]


def test_with_all_its_jobs_cancelled_it_is_lost_and_can_be_resumed(home, slurm):
    app = home.start(WEB)
    wait_until(lambda: len(home.jobs("master")) == 2, "a successor")

    def all_are_cancelled():
        """The master may replace its successor in between."""
        slurm.run("scancel", "--state=PENDING", f"--name={app}")
        slurm.run("scancel", f"--name={app}")
        return not slurm.jobs()

    wait_until(all_are_cancelled)
    home("wait", app, status=1)
    assert home.json("status", app)["state"] == "lost"
    home("resume", app, "--wait")
    home.await_attempt(app, "web", 2)
