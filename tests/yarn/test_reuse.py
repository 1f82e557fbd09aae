"""One container serves one index of a job after another."""

import pytest

from tests.support import wait_until
from tests.support.processes import command_lines
from tests.yarn.support import SLEEP, home_on, processes_of, report

pytestmark = pytest.mark.hadoop

# Each index says what it finds, and then leaves all that it can.
LITTER = """
echo "$CONTAINER_ID finds: $(ls -A . "$HOME" "$APPMASTER_DATA_DIR" | grep litter)$(cat shipped.txt)"
touch litter "$HOME/.litter" "$APPMASTER_DATA_DIR/litter"
echo changed > shipped.txt
setsid sleep 777 &
"""


def test_an_index_sees_nothing_of_the_one_before_and_the_idle_container_goes_back(cluster, tmp_path):
    with home_on(cluster, tmp_path) as home:
        (tmp_path / "shipped.txt").write_text("as shipped")
        job = {"kind": "job", "command": LITTER, "files": ["shipped.txt"], "instances": 6, "parallel": 1}
        app = home.start({"stay": {"command": SLEEP}, "shard": job | {"final": False}})
        wait_until(lambda: {each["state"] for each in home.instances(app, "shard").values()} == {"succeeded"})
        assert "sleep 777" not in command_lines(processes_of(cluster, app)).values()
        wait_until(lambda: report(cluster, app)["runningContainers"] == 2, "only the master's and stay's")
        lines = [line.partition("| ")[2] for line in home("logs", app, "shard").stdout.splitlines()]
        assert [line.partition(" ")[2] for line in lines] == ["finds: as shipped"] * 6
        assert len(set(lines)) < 6, "no container was used twice"
