"""An application that runs for longer than Slurm's time limit.

`python -m tests.slurm.time_limit [LIMIT DURATION]`, both in minutes, runs it on a cluster of its own.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.cluster.slurm import SlurmCluster
from tests.slurm.support import NEVER_COUNT, SlurmHome, version_under_test

PARALLEL, TASK_SECONDS = 4, 4
_NOTE = 'note() { echo "$1 $APPMASTER_INDEX" >> "$JOURNAL"; }\n'
_WEB = (
    _NOTE + "trap 'note down; exit' TERM; sleep 1; note up; touch up.$APPMASTER_ATTEMPT; "
    "while :; do sleep 86400 & wait; done"
)
_TASK = _NOTE + f"note start; sleep {TASK_SECONDS}; note done"


def run(home, limit, seconds):
    """Asserts the promises, by a journal that the processes keep themselves. Returns what happened."""
    journal, tasks = home.file("journal"), round(seconds / TASK_SECONDS) * PARALLEL
    ready = {"command": "test -e up.$APPMASTER_ATTEMPT"}
    runnables = {
        "web": {"command": _WEB, "instances": 3, "ready": ready, "stop": {"grace": "2s"}},
        "sweep": {
            "kind": "job",
            "command": _TASK,
            "instances": tasks,
            "parallel": PARALLEL,
            "after": ["web"],
        },
    }
    runnables = {name: each | NEVER_COUNT for name, each in runnables.items()}
    spec = home.spec(runnables, env={"JOURNAL": str(journal)}, slurm={"time": f"{limit}m"})
    calls = home.cluster.calls()
    home("run", spec, "--engine=slurm", timeout=2 * seconds + 120)

    notes = [line.split() for line in journal.read_text().splitlines()]
    for what in ("start", "done"):
        assert sorted(int(index) for word, index in notes if word == what) == list(range(tasks)), what
    words = [word for word, _ in notes]
    up, fewest = 3, 3
    for word in words[words.index("start") : len(words) - words[::-1].index("done")]:
        up += {"up": 1, "down": -1}.get(word, 0)
        fewest = min(fewest, up)
    assert 0 < fewest < 3, "the service never moved, or was left with no instance"
    app = home.json("status", "app")["id"]
    jobs = Counter(path.name.partition("-")[0] for path in (home.path / "slurm" / app / "jobs").iterdir())
    masters = 1 + sum("has taken over" in each["reason"] for each in home.json_lines("events", app))
    assert masters > 1 and home.cluster.jobs() == []
    assert "TIMEOUT" not in {job["state"] for job in home.cluster.jobs("--states=all", f"--name={app}")}
    return (
        f"{tasks} indexes ran once each; {words.count('up') - 3} moves left at least {fewest} of 3 ready; "
        f"{masters} masters, {jobs['pilot']} pilots, {home.cluster.calls() - calls} calls to Slurm"
    )


if __name__ == "__main__":
    limit, minutes = map(int, sys.argv[1:] or (2, 10))
    folder = Path(tempfile.mkdtemp(prefix="time-limit-"))
    print(f"its logs are in {folder}")
    with SlurmCluster(folder).up(version_under_test()) as cluster:
        home = SlurmHome(cluster)
        print(run(home, limit, 60 * minutes))
        home.close()
