from contextlib import closing

import pytest

from tests.examples.running import DASK_ANSWER, example
from tests.support.home import Home


@pytest.mark.hadoop
@pytest.mark.timeout(600)  # the first run packs and uploads the whole virtualenv
def test_the_unchanged_example_gives_the_right_answer_on_a_secure_cluster(secure_cluster, tmp_path):
    """`tests/yarn/test_hosts.py` runs it without Kerberos."""
    with closing(Home(tmp_path, "yarn")) as home:
        assert DASK_ANSWER in home("run", *example("dask"), "--engine=yarn", timeout=540).stdout

        # An attempt that YARN killed for its virtual memory would have been replaced quietly.
        runnables = home.json("status", "dask")["runnables"]
        # A worker has had no attempt if its node was still unpacking when the driver ended.
        assert max(instance["attempt"] for runnable in runnables for instance in runnable["instances"]) == 1
