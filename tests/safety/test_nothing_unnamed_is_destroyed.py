"""No command destroys what the user did not name."""

import os
import signal
from pathlib import Path

import psutil

import appmaster
from tests.safety.support import QUICK, SLEEPER, agent_of, job, runnable, status
from tests.support import wait_until
from tests.support.home import Home


def test_a_job_that_an_update_adds_does_not_end_the_application(home):
    home.start({"web": SLEEPER})
    pid = home.instances("app", "web")[0]["pid"]
    home("update", "app", home.spec({"web": SLEEPER, "backfill": job("echo done")}), "--wait")
    assert (status(home)["state"], runnable(home, "backfill")["succeeded"]) == ("running", 1)
    assert home.instances("app", "web")[0]["pid"] == pid
    assert home.json("update", "app", "app.yaml")["steps"] == []

    plan = home("update", "app", home.spec({"web": SLEEPER, "backfill": job("echo done", final=True)})).stdout
    assert "stop everything once these have succeeded: backfill" in plan
    home("wait", "app")


def test_a_failed_job_that_nothing_waits_for_stops_nothing_and_fails_the_end(home):
    home.start({"web": SLEEPER, "side": job("exit 10", final=False)}, wait=False)
    wait_until(lambda: status(home)["state"] == "degraded" and runnable(home, "web")["ready"])
    end = home.json("stop", "app")
    assert (end["state"], end["exit_status"]) == ("failed", 1)
    assert end["reason"].startswith("side.0 failed")


def test_a_data_folder_belongs_to_one_name(home):
    spec = home.spec(
        {"db": {"command": 'touch "$APPMASTER_DATA_DIR/${self.app_name}"; sleep 600', "data": "data"}}
    )
    prod = home("start", spec, "--name", "prod", "--wait").stdout.strip()
    for _ in ("while it runs", "and after its end"):
        refusal = home("start", spec, "--name", "dev", status=1).stderr
        assert f"{home.folder}/data holds the data of db for the application prod ({prod})" in refusal
        home("stop", "prod")
    assert [each["name"] for each in home.json("list", "--all")] == ["prod"]

    home("start", spec, "--name", "prod", "--wait")
    home("start", spec, "--name", "dev", "--wait", "--set", "runnables.db.data=data/${self.app_name}")
    wait_until((home.folder / "data/dev/db.0/dev").exists)
    assert os.listdir(home.folder / "data/db.0") == ["prod"]
    assert "prod" in home("update", "dev", spec, "--drop-overrides", status=1).stderr


def test_one_name_in_two_homes_does_not_share_a_data_folder(home):
    spec = home.spec({"db": SLEEPER | {"data": "data"}})
    first = home("start", spec).stdout.strip()
    (home.folder / "other").mkdir()
    other = Home(home.folder / "other")
    try:
        assert f"in use by {first}" in other("start", spec, status=1).stderr
        home("stop", "app")
        other("start", spec, "--wait")
    finally:
        other.close()


def test_overrides_are_repeated_or_dropped_by_name(home):
    spec = home.spec({"web": SLEEPER | {"env": {"DB": "dev"}, "rollout": QUICK}})
    override = ("--set", "runnables.web.env.DB=prod")
    home("start", spec, *override, "--wait")
    for flags in ([], ["--dry-run"]):
        assert "--set for runnables.web.env.DB" in home("update", "app", spec, *flags, status=1).stderr
    assert home.json("update", "app", spec, *override)["steps"] == []
    home("stop", "app")
    assert "runnables.web.env.DB" in home("resume", "app", spec, status=1).stderr
    home("resume", "app", "--wait")
    assert "web.env.DB: prod → dev" in home("update", "app", spec, "--drop-overrides", "--wait").stdout
    assert home.json("update", "app", spec)["steps"] == []


def test_another_applications_spec_is_refused(home):
    shop, blog = home.spec({"web": SLEEPER}, "shop"), home.spec({"posts": SLEEPER}, "blog")
    home("start", shop, "--name", "prod")
    assert "named blog, but prod runs one named shop" in home("update", "prod", blog, status=1).stderr
    assert home.json("update", "prod", shop)["steps"] == []
    home("stop", "prod")
    assert "named blog" in home("resume", "prod", blog, status=1).stderr


def test_going_back_loses_nothing_that_the_instance_wrote(home):
    def ship(**files):
        for name, text in files.items():
            (home.folder / name).write_text(text)
        return home.spec({"web": {"command": "sh main", "files": list(files)}})

    good = "for f in db notes old; do echo more >> $f; done; echo mine > own; echo up; exec sleep 600"
    home("start", ship(main=good, db="db\n", notes="notes\n", old="old\n"), "--wait")
    wait_until(lambda: "up" in home("logs", "app").stdout)
    workdir = Path(home.instances("app", "web")[0]["workdir"])

    bad = "cat db notes own; exit 1"
    home("update", "app", ship(main=bad, db="db\n", notes="new notes\n", own="shipped\n"), "--wait", status=1)
    assert home("logs", "app", "web.0", "--attempt", "2").stdout == "db\nmore\nnew notes\nshipped\n"
    wait_until(lambda: home("logs", "app").stdout.count("up") == 2)
    for name in ("db", "notes", "old"):
        assert (workdir / name).read_text() == f"{name}\nmore\nmore\n"
    assert (workdir / "main").read_text() == good


def test_more_memory_keeps_a_jobs_successes(home):
    command = "echo ${self.index} >> $RUNS; test ${self.index} != 5 || test ${self.memory} = 128 || sleep 600"

    def shards(memory):
        env = {"RUNS": str(home.folder / "runs")}
        return {"shard": job(command, instances=6, env=env, resources={"memory": memory})}

    home.start(shards(64), wait=False)
    wait_until(
        lambda: runnable(home, "shard")["succeeded"] == 5 and "5" in (home.folder / "runs").read_text()
    )
    (step,) = home.json("update", "app", home.spec(shards(128)))["steps"]
    assert step["changes"] == [{"key": "resources.memory", "old": "64 MiB", "new": "128 MiB"}]
    assert (step["description"], step["losses"]) == ("restart what runs; 5 successes kept", [])
    home("wait", "app")
    assert sorted((home.folder / "runs").read_text().split()) == [*"012345", "5"]


def test_a_plan_shows_values_and_losses_and_hides_what_is_hidden(home):
    def runnables(word):
        return {"web": SLEEPER, "seed": job(f"echo {word}", final=False, env={"TOKEN": "${env.TOKEN}"})}

    home("start", home.spec(runnables("one")), env={"TOKEN": "first secret"})
    wait_until(lambda: runnable(home, "seed")["succeeded"])
    plan = home(
        "update", "app", home.spec(runnables("two")), "--dry-run", env={"TOKEN": "next secret"}
    ).stdout
    assert plan.splitlines()[-3:] == [
        "seed.command: echo one → echo two",
        "seed.env.TOKEN: ${env.TOKEN} → ${env.TOKEN} (with another hidden value)",
        "seed loses 1 success",
    ]
    assert "secret" not in plan


def test_leaving_the_block_of_connect_stops_nothing(home):
    home.start({"web": SLEEPER})
    with appmaster.connect("app") as app:
        pass
    assert app.status().state == "running"


def test_prune_leaves_a_lost_application_unless_it_is_named(home):
    home.start({"web": SLEEPER})
    parts = [psutil.Process(status(home)["master"]["pid"]), agent_of(home, "web")]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for part in parts:
            part.send_signal(number)
    wait_until(lambda: status(home)["state"] == "lost")
    assert home.json("prune", "--yes") == []
    assert len(home.json("prune", "app", "--yes")) == 1
