"""From a login node: which jobs it submits, what it says while it waits, and what Slurm gets to see."""

import os
import stat
from contextlib import suppress

import pytest

from tests.cluster.slurm import NODES
from tests.slurm.support import SERVICE, SlurmHome
from tests.support import wait_until
from tests.support.processes import command_lines

SECRET = "hunter2-for-nobody"


def reason(home, app, runnable):
    return home.instances(app, runnable)[0]["reason"]


def test_pilots_follow_the_demand_within_max_jobs(home):
    runnables = {
        "web": SERVICE | {"instances": 5},
        "extra": SERVICE | {"instances": 0, "resources": {"cpus": 8}},
    }
    app = home.start(runnables | {"last": SERVICE | {"instances": 0}}, slurm={"max_jobs": 3})
    assert len(home.jobs("pilot")) == 1

    home("scale", app, "extra=2", "--wait")
    assert len(home.jobs("pilot")) == 2
    home("scale", app, "last=1")
    wait_until(lambda: "slurm.max_jobs (3)" in reason(home, app, "last"))

    home("scale", app, "extra=0", "last=0")
    wait_until(lambda: len(home.jobs("pilot")) == 1, "the idle pilot to go back")
    home("stop", app)
    assert home.cluster.jobs() == []


def test_a_gang_gets_its_nodes_in_one_job_and_shows_slurms_reason(home, slurm):
    blocker = home.slurm("sbatch", "--parsable", "--nodelist=n2", "--exclusive", "--wrap=sleep 1000").strip()
    ring = SERVICE | {"gang": True, "instances": 3, "resources": {"cpus": 40}, "ports": ["peer"]}
    app = home.start({"ring": ring}, wait=False, slurm={"interface": "eth0"})
    wait_until(lambda: home.json("status", app)["runnables"] and "(Resources)" in reason(home, app, "ring"))
    assert [job["state"] for job in home.jobs("pilot")] == ["PENDING"]

    slurm.run("scancel", blocker)
    home("wait", app, "--ready")
    assert [job["nodes"] for job in home.jobs("pilot")] == ["n[1-3]"]
    hosts = {each.partition(":")[0] for each in home("endpoints", app, "ring.peer").stdout.split()}
    assert hosts == {slurm.lab[node].address for node in NODES}


@pytest.fixture
def own_name_is_loopback(slurm):
    """On n2, as Debian sets a host up."""
    node = slurm.lab["n2"]
    before = (hosts := node.path("/etc/hosts")).read_text()
    hosts.write_text(before.replace(node.address, "127.0.1.1"))
    yield node
    hosts.write_text(before)


def test_placement_is_honoured(home, own_name_is_loopback):
    runnables = {
        "apart": SERVICE | {"instances": 3, "placement": {"spread": "require"}},
        "pinned": SERVICE | {"placement": {"hosts": ["n2"], "strict": True}, "ports": ["http"]},
    }
    app = home.start(runnables, slurm={"master": {"where": "here"}})
    assert {each["host"] for each in home.instances(app, "apart").values()} == set(NODES)
    assert home.instances(app, "pinned")[0]["host"] == "n2"
    assert home("endpoints", app, "pinned").stdout.startswith(f"{own_name_is_loopback.address}:")
    assert (home.json("status", app)["master"]["host"], home.jobs("master")) == ("login", [])


def test_a_queued_master_says_why_and_can_be_stopped(home):
    app = home.start({"web": SERVICE}, wait=False, slurm={"options": ["--begin=now+1hour"]})
    assert "is pending (BeginTime)" in home.json("status", app)["reason"]
    assert home.json("stop", app)["state"] == "killed"


def test_slurm_and_other_users_see_no_secret(home, slurm):
    staging = home.folder / "a 100%j $(odd) 'place'"
    web = {"command": 'echo "$HIDDEN $INHERITED"; exec sleep 1000', "env": {"HIDDEN": "${env.TOKEN}"}}
    spec = home.spec({"web": web}, slurm={"staging_dir": str(staging)})
    variables = {"TOKEN": SECRET, "INHERITED": SECRET}
    app = home("start", spec, "--engine=slurm", "--wait", env=variables).stdout.strip()
    assert wait_until(lambda: home("logs", app, "web.0").stdout) == f"{SECRET} {SECRET}\n"

    stored = [
        path
        for host in slurm.lab.hosts.values()
        for path in host.disk("/var/tmp").rglob("*")
        if path.is_file()
    ]
    assert {"environment", "script", "slurm_script"} <= {path.name for path in stored}
    arguments = command_lines(each for node in NODES for each in slurm.lab[node].processes())
    seen = b"".join(map(os.fsencode, arguments.values()))
    for path in stored:
        with suppress(FileNotFoundError):  # the controller replaces its files by renaming
            seen += path.read_bytes()
    assert not [each for each in (SECRET.encode(), b"PRIVATE KEY") if each in seen]
    assert stat.S_IMODE((staging / app).stat().st_mode) == 0o700
    assert len(list((staging / app).glob("jobs/*/job.log"))) == 2


def test_another_home_finds_it(home, slurm):
    app = home.start({"web": SERVICE})
    other = SlurmHome(slurm)
    other.variables |= {"APPMASTER_ENGINE": "slurm", "APPMASTER_CATALOG": home.variables["APPMASTER_CATALOG"]}
    assert [each["id"] for each in other.json("list")] == [app]
    assert "already running" in other("start", other.spec({"web": SERVICE}), status=1).stderr
    other("stop", "app")
    assert home.json("status", app)["state"] == "stopped"


def test_a_site_that_refuses_the_flag_for_memory(home):
    home(
        "run",
        home.spec({"j": {"kind": "job", "command": "true"}}, slurm={"options": ["--mem="]}),
        "--engine=slurm",
    )


def test_a_preference_to_spread_does_not_wait_for_a_busy_node(home, slurm):
    blocker = home.slurm("sbatch", "--parsable", "--nodelist=n2", "--exclusive", "--wrap=sleep 1000").strip()
    app = home.start({"web": SERVICE | {"instances": 3, "placement": {"spread": "prefer"}}})
    home("wait", app, "web=3")
    slurm.run("scancel", blocker)
    assert {each["host"] for each in home.instances(app, "web").values()} == {"n1", "n3"}
