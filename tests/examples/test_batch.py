import re
from collections import Counter

from tests.examples.running import example
from tests.support import wait_until


def test_the_client_reaches_every_back_end(home):
    output = home("run", *example("web")).stdout
    assert re.findall(r"127\.0\.0\.1:\d+ is backend (\d), version 1", output) == ["0", "1", "2"]
    assert home.processes() == []


def test_of_500_shards_only_the_failed_one_runs_twice(home):
    output = home("run", *example("shards")).stdout

    assert Counter(map(int, re.findall(r"shard (\d+) (?:has|fails)", output))) == Counter([*range(500), 137])
    assert sum(map(int, re.findall(r"has (\d+) primes", output))) == 41_538  # below 500,000
    (shards,) = home.json("status", "shards")["runnables"]
    assert (shards["succeeded"], shards["failed"]) == (500, 0)


def test_a_killed_rank_restarts_the_gang_which_finishes_from_its_checkpoint(home):
    steps = 500  # ten seconds, so that the kill comes before the end
    data = home.folder / "data"
    overrides = f"runnables.rank.env.STEPS={steps}", f"runnables.rank.data={data}"
    run = home.spawn("run", *example("allreduce", *overrides))
    # No command line here: on a busy machine, the job could end while one starts.
    wait_until((data / "rank.0" / "checkpoint.json").exists)
    (rank,) = (process for process in home.processes() if process.environ().get("APPMASTER_INDEX") == "2")
    rank.kill()

    output, progress = run.communicate()
    assert run.returncode == 0, progress
    starts = Counter(map(int, re.findall(r"starting from step (\d+)", output)))
    assert starts == {0: 4, max(starts): 4}
    assert max(starts) >= 10
    assert re.findall(r"the total is (\d+)", output) == [str(sum(range(steps + 1)) * (1 + 2 + 3 + 4))] * 4
