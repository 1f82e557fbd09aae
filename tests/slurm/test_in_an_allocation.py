"""Started under `sbatch` or `salloc`, it uses that job's nodes."""

from tests.slurm.support import NEVER_COUNT, SERVICE
from tests.support import wait_until


def test_a_batch_job_runs_it_on_its_nodes_and_submits_nothing(home, slurm):
    command = 'echo "$(hostname) [${SLURM_PROCID-}] [$CUDA_VISIBLE_DEVICES]"'
    gang = {"kind": "job", "gang": True, "command": command}
    runnables = {
        "wide": gang | {"instances": 2, "resources": {"cpus": 2}},
        "each": {"kind": "job", "command": "true", "instances": 20, "after": ["wide"]},
    }
    run = home.in_job("run", home.spec(runnables), "--engine", "slurm")
    flags = "--wait", "--parsable", "--nodelist=n1,n2", "--cpus-per-task=2", "--mem=1G", "--output=out"
    job = home.slurm("sbatch", "--nodes=2", *flags, "--wrap", run).strip()

    lines = [
        line.partition(" | ")[2] for line in (home.folder / "out").read_text().splitlines() if " | " in line
    ]
    assert sorted(lines) == ["n1 [] []", "n2 [] []"]
    assert home.json("status", "app")["state"] == "succeeded"
    assert max(int(each["id"]) for each in slurm.jobs("--states=all")) == int(job)
    wait_until(lambda: not slurm.jobs())  # `sbatch` returns while the job is completing


def test_it_divides_the_gpus_and_refuses_what_the_job_lacks(home, slurm):
    def run(resources):
        train = {"kind": "job", "gang": True, "instances": 2, "resources": resources}
        spec = home.spec({"train": train | {"command": "echo $CUDA_VISIBLE_DEVICES"}})
        command = home.in_job("run", spec, "--engine", "slurm")
        return home.slurm(
            "salloc", "--gres=gpu:2", "--cpus-per-task=2", "sh", "-c", f"{command} 2>&1 || true"
        )

    assert {"train.0 | 0", "train.1 | 1"} <= set(run({"gpus": 1}).splitlines())
    assert "3 GPUs is more than any node of job" in run({"gpus": 3})
    assert "a gang of 2 can never start" in run({"cpus": 2})
    wait_until(lambda: not slurm.jobs())  # `salloc` returns while the job is completing


def test_it_outlives_its_agent_and_master_and_is_resumed_after_its_job(home, slurm):
    home.slurm("salloc", "--no-shell", "--job-name=mine", "--cpus-per-task=2", "--mem=1G")
    (job,) = slurm.jobs()
    spec = home.spec({"web": SERVICE | NEVER_COUNT})
    app = home("start", spec, "--engine=slurm", "--wait", env={"SLURM_JOB_ID": job["id"]}).stdout.strip()
    assert home.slurm("srun", f"--jobid={job['id']}", "echo", "beside it", timeout=30) == "beside it\n"

    slurm.run("kill", "-9", home.json("status", app)["master"]["pid"])
    wait_until(lambda: home.json("status", app)["master"]["attempt"] == 2)
    pid = home.await_attempt(app, "web", 1)[0]["pid"]
    slurm.run("sh", "-c", f"kill -9 $(awk '/^PPid/ {{print $2}}' /proc/{pid}/status)")
    home.await_attempt(app, "web", 2)

    slurm.run("scancel", job["id"])
    home("wait", app, status=1)
    assert f"job {job['id']} has ended" in home.json("status", app)["reason"]
    refusal = home("resume", app, env={"SLURM_JOB_ID": job["id"]}, status=1).stderr
    assert "that job is not running" in refusal
    home("resume", app, spec, "--wait")
    assert len(home.jobs("pilot")) == 1


def test_each_task_of_an_array_has_only_its_own_node(home, slurm):
    run = home.in_job("run", home.spec({"j": {"kind": "job", "command": "hostname"}}), "--engine=slurm")
    script = f'{run} --name "task$SLURM_ARRAY_TASK_ID" && hostname && touch done.$SLURM_ARRAY_TASK_ID'
    script += "; until [ -e done.1 ]; do sleep 0.1; done"  # the last task has the array's id
    home.slurm("sbatch", "--array=0-1", "--exclusive", "--output=out.%a", "--wrap", script)
    wait_until(lambda: not slurm.jobs())
    for task in (0, 1):
        lines = (home.folder / f"out.{task}").read_text().splitlines()
        assert f"j.0 | {lines[-1]}" in lines
