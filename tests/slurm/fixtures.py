"""Each test process has a cluster of its own. Commands run on its login host, as an ordinary user."""

import pytest

from tests.cluster.hosts import why_unavailable
from tests.cluster.slurm import SlurmCluster
from tests.slurm.support import mend, version_under_test
from tests.support.needs import lacking


@pytest.fixture(scope="session")
def session_slurm(tmp_path_factory):
    if lacks := why_unavailable():
        lacking(lacks)
    with SlurmCluster(tmp_path_factory.mktemp("slurm")).up(version_under_test()) as cluster:
        yield cluster


@pytest.fixture
def slurm(session_slurm):
    """The cluster is mended afterwards, and the test must have left no job."""
    yield session_slurm
    left = session_slurm.jobs()
    mend(session_slurm)
    assert left == []
